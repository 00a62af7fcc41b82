"""Which columns tell apart the series in a table in time order, such as a shop and a product."""

from itertools import combinations

import numpy as np
import pandas as pd

from kb.steps.features import LEAST_ROWS

_MOST_ROWS = 100_000
_MOST_COLUMNS = 8
_NEARLY_ALL = 0.9  # of the rows are their entity's only one at that time
_LEAST_KNOWN = 0.6  # the share of the later rows whose entity has earlier ones
_EARLY_SHARE = 0.75
_LEAST_DENSITY = 0.1  # the share of all times at which an entity has a row


def find_entity_columns(
    attributes: pd.DataFrame, labels: np.ndarray, times: np.ndarray, n_rows: int
) -> tuple[str, ...] | None:
    """The fewest columns that identify a series, so that each series has one row at a time.

    The result is empty for a single series, and None if the rows are unrelated events. The rows may be a sample of a
    table of `n_rows`. Of several keys, the one with the fewest entities is taken.
    """
    attributes = attributes.iloc[:_MOST_ROWS]
    labels = labels[:_MOST_ROWS]
    times = times[:_MOST_ROWS]
    moments = pd.factorize(times)[0]
    if moments.max() + 1 >= _NEARLY_ALL * len(times):
        return ()
    is_early = times <= np.quantile(times, _EARLY_SHARE, method="lower")
    if is_early.all():
        is_early = times < times.max()

    def recurs(codes: np.ndarray) -> bool:
        is_known = np.isin(codes[~is_early], codes[is_early])
        is_dense = n_rows >= _LEAST_DENSITY * codes.max() * moments.max()
        return is_dense and _NEARLY_ALL * LEAST_ROWS * codes.max() < len(codes) and is_known.mean() >= _LEAST_KNOWN

    def error(codes: np.ndarray) -> float:
        sums = np.bincount(codes[is_early], labels[is_early] - labels.mean(), codes.max() + 1)
        means = sums / np.maximum(np.bincount(codes[is_early], minlength=codes.max() + 1), 1)
        return np.abs(labels - labels.mean() - means[codes])[~is_early].mean()

    coded = {
        name: pd.factorize(column, use_na_sentinel=False)[0]
        for name, column in attributes.items()
        if column.dtype == "category" or column.dtype.kind == "f"
    }
    recurring = [name for name, codes in coded.items() if codes.max() and recurs(codes)]
    likeliest = sorted(recurring, key=lambda name: (attributes[name].dtype != "category", error(coded[name])))
    for names in ([(name,) for name in recurring], combinations(likeliest[:_MOST_COLUMNS], 2)):
        keys = {each: _combine_codes(*(coded[name] for name in each)) for each in names}
        fitting = [
            each
            for each, codes in keys.items()
            if _combine_codes(codes, moments).max() + 1 >= _NEARLY_ALL * len(codes) and recurs(codes)
        ]
        if fitting:
            return min(fitting, key=lambda each: keys[each].max())
    return None


def _combine_codes(first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
    """A code for each row's pair of codes. All arrays have the shape (rows,)."""
    return first if second is None else pd.factorize(first * (second.max() + 1) + second)[0]
