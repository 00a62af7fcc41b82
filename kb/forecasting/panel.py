"""A table's rows as series on one calendar grid, with what had to be mended on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from kb.forecasting.grid import Grid, find_grid, read_clock
from kb.forecasting.keys import spell_keys
from kb.forecasting.known import Term, encode_terms, list_terms
from kb.forecasting.mending import find_absent_zeros, find_stray_times, find_typos, is_last_period_unfinished
from kb.forecasting.smoothing import average, delay, divide, fill, fill_both_ways, fill_forward, smooth
from solver.errors import MetalError, Remedy
from solver.names import quoted

MendKind = Literal["stray time", "closed time", "repeated", "absent zero", "absent", "unfinished", "typo"]

_MOST_CELLS = 100_000_000
_SHARE_WORDS = ("%", "percent", "pct", "share", "occupancy", "utilisation", "utilization", "load factor")
_LEAST_ROWS_AT_CEILING = 3
_LEAST_SILENCE_OF_AN_ENDED_SERIES = 3  # periods


@dataclass(frozen=True, eq=False)
class Mend:
    """The cells that had one kind of fault, as arrays of the same length.

    `rows` are places in the table, or -1 where it had no row. `series` are places in the panel, or -1 for a row that
    was left out before its series was known. `replacements` are NaN where a cell was left out or stays missing.
    """

    kind: MendKind
    rows: np.ndarray
    series: np.ndarray
    times: np.ndarray
    values: np.ndarray
    replacements: np.ndarray

    @staticmethod
    def of_rows(kind: MendKind, is_left_out: np.ndarray, times: pd.Series, y: np.ndarray) -> "Mend":
        """The record of a table's rows that were left out."""
        rows = np.flatnonzero(is_left_out)
        no_series = np.full(len(rows), -1)
        return Mend(kind, rows, no_series, times.iloc[rows].to_numpy(), y[rows], np.full(len(rows), np.nan))


@dataclass(frozen=True, eq=False)
class Panel:
    """`values` has the shape (series, periods), with NaN for missing ones. Its first period is the grid's `start`.

    `keys` are text, shape (series, series columns). `known`, shape (series, periods, terms), is never missing.
    `source_rows` has each cell's row in the table, or else the series' latest before it; -1 before a series' start.
    `n_unfinished` periods follow the last one here: they had rows, but are neither history nor still to come.
    """

    grid: Grid
    start: int
    time_column: str
    series_columns: tuple[str, ...]
    keys: np.ndarray
    values: np.ndarray
    terms: list[Term]
    known: np.ndarray
    source_rows: np.ndarray
    floor: float = -np.inf
    ceiling: float = np.inf
    n_unfinished: int = 0
    mends: tuple[Mend, ...] = ()

    @property
    def n_series(self) -> int:
        return self.values.shape[0]

    @property
    def n_periods(self) -> int:
        return self.values.shape[1]

    @property
    def season(self) -> int:
        """The grid's season, or 1 where the history is shorter."""
        return self.grid.season if self.grid.season <= self.n_periods else 1

    @cached_property
    def naive_errors(self) -> np.ndarray:
        """The unit of each series' scaled errors, shape (series,)."""
        return measure_naive_errors(self.values, self.season)

    @property
    def is_live(self) -> np.ndarray:
        """Whether each series goes on, shape (series,). One that is silent for longer than ever before has ended."""
        periods = np.arange(self.n_periods)
        silences = periods - fill_forward(np.where(np.isnan(self.values), np.nan, periods))
        ended_silences = np.where(np.isnan(self.values[:, 1:]), 0, fill(silences[:, :-1], 0))
        longest = ended_silences.max(axis=1, initial=0)
        return silences[:, -1] <= np.maximum(longest, _LEAST_SILENCE_OF_AN_ENDED_SERIES - 1)

    def fill_missing(self) -> np.ndarray:
        """The values, with those of a season earlier or else the latest for missing ones. NaN stays before a start."""
        if self.grid.long_season:
            return fill_forward(fill(self.values, smooth(self.values, 1, self.season)))
        return fill_forward(self.values)

    def truncate(self, n_periods: int) -> "Panel":
        """The same series in the first periods alone, as a backtest knows them. Some may have no value yet."""
        return replace(
            self,
            values=self.values[:, :n_periods],
            known=self.known[:, :n_periods],
            source_rows=self.source_rows[:, :n_periods],
            n_unfinished=0,
            mends=(),
        )

    def select(self, series: np.ndarray) -> "Panel":
        """The panel of the series at these places, or of those that this mask marks."""
        return replace(
            self,
            keys=self.keys[series],
            values=self.values[series],
            known=self.known[series],
            source_rows=self.source_rows[series],
            mends=(),
        )

    def make_rows(self, X: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The mended table and its target, with a row for each cell that has a value. `X` is the table as read."""
        series, periods = np.nonzero(~np.isnan(self.values))
        rows = X.iloc[self.source_rows[series, periods]].reset_index(drop=True)
        rows[self.time_column] = self.grid.stamp(self.start + periods).astype(X[self.time_column].to_numpy().dtype)
        return rows, self.values[series, periods]

    def make_coming_rows(self, X: pd.DataFrame, horizon: int) -> pd.DataFrame:
        """The series columns and the time of each live series' next `horizon` periods. `X` is the table as read."""
        latest_rows = self.source_rows[self.is_live, -1]
        rows = X[list(self.series_columns)].iloc[np.repeat(latest_rows, horizon)].reset_index(drop=True)
        periods = self.start + self.n_periods + self.n_unfinished + np.arange(horizon)
        rows[self.time_column] = np.tile(self.grid.stamp(periods), len(latest_rows))
        return rows


def read_panel(
    X: pd.DataFrame,
    y: np.ndarray,
    time: str,
    series: Sequence[str] = (),
    known: Sequence[str] = (),
    *,
    grid: Grid | None = None,
    ceiling: float | None = None,
    mends_values: bool = True,
) -> Panel:
    """The panel of these rows, in any order. The grid and the ceiling are found unless they are given.

    Without `mends_values` the rows are taken as mended: no time is a stray, no value a typo, and no absent period 0.
    """
    y = np.where(np.isfinite(y), y, np.nan)
    if np.isnan(y).all():
        raise MetalError("The target has no value to learn from.")
    is_stray = find_stray_times(read_clock(X[time])) if mends_values else X[time].isna().to_numpy()
    if grid is None and X[time][~is_stray].nunique() < 2:
        raise MetalError(f"A forecast needs a history of several periods, and {quoted(time)} has fewer than two.")
    grid = grid or find_grid(X[time][~is_stray])
    if grid is None:
        cause = f"The times in {quoted(time)} are not evenly spaced, as hours, days, weeks or months are."
        raise MetalError(cause, Remedy("If the rows are single sales or events, add them up by period", "every"))
    is_closed = np.zeros(len(X), bool)
    is_closed[~is_stray] = ~grid.is_open(X[time][~is_stray])
    mends = [Mend.of_rows("stray time", is_stray, X[time], y), Mend.of_rows("closed time", is_closed, X[time], y)]

    rows = np.flatnonzero(~is_stray & ~is_closed & ~np.isnan(y))
    if not len(rows):
        raise MetalError(f"No row has both a target and a usable time in {quoted(time)}.")
    panel, counts = _arrange_rows(X, y, rows, grid, time, series, known)
    has_row = (counts > 0) | _mark_cells(panel, X[~is_stray & ~is_closed & np.isnan(y)])
    has_begun = panel.source_rows >= 0
    mends.append(_record("repeated", panel, counts > 1, panel.values))

    is_zero = find_absent_zeros(panel.values, has_row) & has_begun & mends_values
    mends.append(_record("absent zero", panel, is_zero, 0.0))
    panel = replace(panel, values=np.where(is_zero, 0, panel.values))
    is_followed = np.maximum.accumulate(counts[:, ::-1], axis=1)[:, ::-1] > 0
    mends.append(_record("absent", panel, np.isnan(panel.values) & has_begun & is_followed, np.nan))

    if mends_values and is_last_period_unfinished(panel.values, panel.season):
        is_last = np.arange(panel.n_periods) == panel.n_periods - 1
        mends.append(_record("unfinished", panel, (counts > 0) & is_last, np.nan))
        panel = replace(panel.truncate(panel.n_periods - 1), n_unfinished=1)
    if mends_values:
        is_typo, usual = find_typos(panel.values, panel.known, grid)
        mends.append(_record("typo", panel, is_typo, usual))
        panel = replace(panel, values=np.where(is_typo, usual, panel.values))
    return replace(
        panel,
        floor=-np.inf if (panel.values < 0).any() else 0.0,
        ceiling=find_ceiling(panel.values) if ceiling is None else ceiling,
        mends=tuple(mend for mend in mends if len(mend.rows)),
    )


def find_ceiling(values: np.ndarray, name: str = "", *, is_percentage: bool = False) -> float:
    """1 or 100 if the values are shares, and else infinity. `is_percentage` says that they were written with a %.

    Shares are known by that, by the target's name, or by standing at their bound time and again.
    """
    present = values[~np.isnan(values)]
    if not len(present) or present.min() < 0 or present.max() > 100:
        return np.inf
    bound = 1.0 if present.max() <= 1 else 100.0
    is_named = is_percentage or any(word in name.lower() for word in _SHARE_WORDS)
    is_fraction = bound == 1 and (present % 1 != 0).any()
    is_reached = np.sum(present == bound) >= _LEAST_ROWS_AT_CEILING
    return bound if is_named or is_fraction or is_reached else np.inf


def locate_series(keys: np.ndarray, X: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """The place of each row's series among the keys, shape (rows,), or -1 for a new one."""
    numbers, wanted = spell_keys(X, columns)
    if not columns:
        return numbers
    places = pd.MultiIndex.from_arrays(list(keys.T)).get_indexer(pd.MultiIndex.from_arrays(list(wanted.T)))
    return places[numbers]


def _arrange_rows(
    X: pd.DataFrame, y: np.ndarray, rows: np.ndarray, grid: Grid, time: str, series: Sequence[str], known: Sequence[str]
) -> tuple[Panel, np.ndarray]:
    """The unmended panel of these rows, and how many of them each cell has. Several give their mean."""
    kept = X.iloc[rows]
    numbers, keys = spell_keys(kept, series)
    periods = grid.find_periods(kept[time])
    start = int(periods.min())
    shape = (len(keys), int(periods.max()) - start + 1)
    if shape[0] * shape[1] > _MOST_CELLS:
        cause = f"{shape[0]:,} series of {shape[1]:,} periods are more than the limit of {_MOST_CELLS:,} values."
        raise MetalError(cause, Remedy("Add the rows up by a longer period", "every"))
    cells = np.ravel_multi_index((numbers, periods - start), shape)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    own_rows = np.full(shape, np.nan)
    own_rows.flat[cells] = rows
    terms = list_terms(kept, known)
    panel = Panel(
        grid=grid,
        start=start,
        time_column=time,
        series_columns=tuple(series),
        keys=keys,
        values=divide(np.bincount(cells, y[rows], counts.size).reshape(shape), counts),
        terms=terms,
        known=_arrange_known(encode_terms(kept, terms), cells, shape),
        source_rows=fill(fill_forward(own_rows), -1).astype(np.int64),
    )
    return panel, counts


def _record(kind: MendKind, panel: Panel, is_mended: np.ndarray, replacements: np.ndarray | float) -> Mend:
    """The record of these cells of a panel that still has their faults."""
    at = np.nonzero(is_mended)
    values = panel.values[at]
    rows = np.where(np.isnan(values), -1, panel.source_rows[at])
    times = panel.grid.stamp(panel.start + at[1])
    return Mend(kind, rows, at[0], times, values, np.broadcast_to(replacements, is_mended.shape)[at])


def _mark_cells(panel: Panel, X: pd.DataFrame) -> np.ndarray:
    """Whether each cell has one of these rows."""
    is_marked = np.zeros(panel.values.shape, bool)
    if len(X):
        series = locate_series(panel.keys, X, panel.series_columns)
        periods = panel.grid.find_periods(X[panel.time_column]) - panel.start
        is_inside = (series >= 0) & (periods >= 0) & (periods < panel.n_periods)
        is_marked[series[is_inside], periods[is_inside]] = True
    return is_marked


def _arrange_known(encoded: np.ndarray, cells: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The rows' terms by series and period. A missing one is filled, or its absence would tell of a period's 0."""
    known = np.full((shape[0] * shape[1], encoded.shape[1]), np.nan)
    known[cells] = encoded
    return fill(fill_both_ways(known.reshape(*shape, encoded.shape[1])), fill(average(encoded, axis=0), 0))


def measure_naive_errors(values: np.ndarray, season: int) -> np.ndarray:
    """Each series' mean absolute change over one season, shape (series,): the unit of its scaled errors.

    A series that is shorter than a season has its change over one period. One that never changed has NaN.
    """
    changes = fill(average(np.abs(values - delay(values, season))), average(np.abs(values - delay(values, 1))))
    return np.where(changes > 0, changes, np.nan)
