"""Which columns tell a table's series apart, and whether it holds series at all."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from kb.forecasting.grid import find_grid, read_clock
from kb.forecasting.mending import find_stray_times

_LEAST_PERIODS = 6
_LEAST_SHARE_OF_PERIODS = 0.5  # of those from the first to the last have a row
LEAST_UNIQUE_SHARE = 0.98  # of the rows are their series' only one in that period
_LEAST_MEAN_LENGTH = 4  # rows for a series
_LEAST_DENSITY = 0.1  # the share of all series' periods that have a row
_LEAST_RECURRING_SHARE = 0.6  # of the later rows belong to a series that has earlier ones
_EARLY_SHARE = 0.75
_MOST_COMBINED_COLUMNS = 10
_MOST_EXHAUSTIVE_SIZE = 2


def propose_series_columns(X: pd.DataFrame, time: str, share: float = 1.0) -> tuple[str, ...] | None:
    """The columns that leave one row for each series and period: none for one series, and None for single events.

    `X` must not hold the target. Of several keys, one that makes the fewest series is taken. Where `X` is a random
    `share` of all rows, the result only says whether they may have a key.
    """
    X = X[~find_stray_times(read_clock(X[time]))]
    grid = find_grid(X[time])
    if grid is None:
        return None
    periods = grid.find_periods(X[time])
    periods -= periods.min()
    n_periods = len(np.unique(periods))
    if n_periods < max(_LEAST_PERIODS, share * _LEAST_SHARE_OF_PERIODS * periods.max()):
        return None
    is_early = periods <= _EARLY_SHARE * periods.max()

    def recurs(codes: np.ndarray) -> bool:
        n_series = codes.max() + 1
        has_early_rows = np.bincount(codes[is_early], minlength=n_series) > 0
        is_dense = len(codes) / share >= n_series * max(_LEAST_MEAN_LENGTH, _LEAST_DENSITY * n_periods)
        return is_dense and has_early_rows[codes[~is_early]].mean() >= _LEAST_RECURRING_SHARE

    coded = {name: _number_values(column) for name, column in X.items() if name != time and _may_be_key(column)}
    coded = {name: codes for name, codes in coded.items() if codes.max() and recurs(codes)}
    # Texts come first, since a price or a flag may also happen to tell two rows apart.
    names = sorted(coded, key=lambda name: (X[name].dtype.kind in "biuf", -coded[name].max()))

    def number_series(key: Sequence[str]) -> np.ndarray:
        return _join_codes([coded[name] for name in key], len(X))

    def count_cells(key: Sequence[str]) -> int:
        return len(pd.unique(number_series(key) * (periods.max() + 1) + periods))

    def is_key(key: Sequence[str]) -> bool:
        return count_cells(key) >= LEAST_UNIQUE_SHARE * len(X) and recurs(number_series(key))

    if is_key(()):
        return ()
    for size in range(1, _MOST_EXHAUSTIVE_SIZE + 1):
        pool = names if size == 1 else names[:_MOST_COMBINED_COLUMNS]
        if keys := [key for key in combinations(pool, size) if is_key(key)]:
            fewest = min(keys, key=lambda key: number_series(key).max())
            return tuple(name for name in X if name in fewest)
    needed = list(names)
    n_cells = count_cells(needed)
    for name in reversed(names):
        others = [other for other in needed if other != name]
        if count_cells(others) >= LEAST_UNIQUE_SHARE * n_cells:
            needed = others
    return tuple(name for name in X if name in needed) if is_key(needed) else None


def spell_keys(X: pd.DataFrame, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the distinct keys, shape (rows,), and those keys as text, shape (keys, columns).

    The keys are sorted, so that the order of the rows changes nothing.
    """
    if not columns:
        return np.zeros(len(X), np.int64), np.empty((1, 0), str)
    spelled = [spell_values(X[name]) for name in columns]
    numbers = _join_codes([codes for codes, _ in spelled], len(X))
    first_rows = np.unique(numbers, return_index=True)[1]
    return numbers, np.column_stack([texts[codes[first_rows]] for codes, texts in spelled])


def spell_values(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the distinct values, and those as sorted text. 7 and 7.0 are both "7"; missing is ""."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts, places = np.unique(np.array([_spell(value) for value in values], str), return_inverse=True)
    return places[codes], texts


def _spell(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _may_be_key(column: pd.Series) -> bool:
    if column.dtype.kind == "f":
        return bool((column.dropna() % 1 == 0).all())
    return True


def _number_values(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, use_na_sentinel=False)[0]


def _join_codes(columns: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    joined = np.zeros(n_rows, np.int64)
    for codes in columns:
        joined = pd.factorize(joined * (codes.max(initial=0) + 1) + codes, sort=True)[0]
    return joined
