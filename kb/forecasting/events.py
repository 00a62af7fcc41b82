"""Single sales or events, added up by period."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kb.forecasting.grid import Grid, read_clock
from kb.forecasting.keys import spell_keys
from kb.forecasting.mending import find_stray_times
from kb.forecasting.panel import Mend
from solver.errors import MetalError, Remedy
from solver.names import quoted

_LEAST_PERIODS = 3
_USUAL_SILENCE_QUANTILE = 0.9
_MOST_UNCOVERED_SHARE = 0.05  # of a whole period, beyond the usual


def add_up_events(
    X: pd.DataFrame, amounts: np.ndarray, time: str, series: Sequence[str], grid: Grid
) -> tuple[pd.DataFrame, np.ndarray, tuple[Mend, ...]]:
    """A row for each series and period from its first event on, each row's sum, and the events that were left out.

    The rows have the series columns and the time. A period without an event has 0. The first and the last period
    are left out if the events cover only a part of them. To count events, give ones as their amounts.
    """
    if X[time].dtype.kind != "M":
        raise MetalError(f"Rows can be added up by period only by their dates, and {quoted(time)} holds none.")
    readings = read_clock(X[time])
    is_stray = find_stray_times(readings)
    periods = np.zeros(len(X), np.int64)
    periods[~is_stray] = _find_holding_periods(readings[~is_stray], grid)
    first, last = _find_whole_periods(readings[~is_stray], grid) if not is_stray.all() else (0, 0)
    n_periods = last - first + 1
    if n_periods < _LEAST_PERIODS:
        cause = f"The dates in {quoted(time)} cover fewer than {_LEAST_PERIODS} whole periods."
        raise MetalError(cause, Remedy("Add the rows up by a shorter period", "every"))
    is_partial = ~is_stray & ((periods < first) | (periods > last))
    is_kept = ~is_stray & ~is_partial

    kept = X[is_kept]
    numbers, keys = spell_keys(kept, series)
    cells = numbers * n_periods + periods[is_kept] - first
    sums = np.bincount(cells, np.nan_to_num(amounts[is_kept]), len(keys) * n_periods).reshape(-1, n_periods)
    has_begun = np.bincount(cells, minlength=sums.size).reshape(sums.shape).cumsum(axis=1) > 0
    of_series, of_period = np.nonzero(has_begun)
    first_rows = np.unique(numbers, return_index=True)[1]
    rows = kept[list(series)].iloc[first_rows[of_series]].reset_index(drop=True)
    rows[time] = grid.stamp(first + of_period)
    mends = (
        Mend.of_rows("stray time", is_stray, X[time], amounts),
        Mend.of_rows("unfinished", is_partial, X[time], amounts),
    )
    return rows, sums[has_begun], tuple(mend for mend in mends if len(mend.rows))


def _find_holding_periods(seconds: np.ndarray, grid: Grid) -> np.ndarray:
    """The period that starts last at or before each time. The grid itself would take the nearest."""
    periods = grid.find_periods(pd.Series(seconds.astype(np.int64).astype("datetime64[s]")))
    return periods - (grid.stamp(periods).astype(np.int64) > seconds)


def _find_whole_periods(seconds: np.ndarray, grid: Grid) -> tuple[int, int]:
    """The first and the last period whose outer edge the events come as close to as they usually do."""
    distinct = np.unique(seconds)
    periods = _find_holding_periods(distinct, grid)
    leads = distinct - grid.stamp(periods).astype(np.int64)
    tails = grid.stamp(periods + 1).astype(np.int64) - distinct
    starts = np.flatnonzero(np.diff(periods, prepend=periods[0] - 1))
    if len(starts) < _LEAST_PERIODS:
        return int(periods[0]), int(periods[-1])
    ends = np.append(starts[1:], len(distinct)) - 1
    usual_lead = np.quantile(leads[starts[1:]], _USUAL_SILENCE_QUANTILE, method="higher")
    usual_tail = np.quantile(tails[ends[:-1]], _USUAL_SILENCE_QUANTILE, method="higher")
    slack = _MOST_UNCOVERED_SHARE * (leads[0] + tails[0])
    return int(periods[0] + (leads[0] > usual_lead + slack)), int(periods[-1] - (tails[-1] > usual_tail + slack))
