"""Later rows as the periods of a forecaster's series, read as its history was: added up, and with absent zeros."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kb.delivery.predictor import Predictor
from kb.forecasting.events import add_up_events
from kb.forecasting.grid import read_clock
from kb.forecasting.mending import find_stray_times
from kb.forecasting.summary import PanelSummary
from solver.errors import MetalError, Note
from solver.names import counted, quoted

NO_ROW = -1


@dataclass(frozen=True, eq=False)
class LaterPeriods:
    """`rows` have a series, a time and any known-ahead columns, and `outcomes`, shape (rows,), are NaN where unknown.

    `sources` has each row's place in the table, or `NO_ROW` for a sum of events or a period that had no row.
    """

    rows: pd.DataFrame
    outcomes: np.ndarray
    sources: np.ndarray

    def take(self, chosen: np.ndarray) -> "LaterPeriods":
        return LaterPeriods(self.rows[chosen].reset_index(drop=True), self.outcomes[chosen], self.sources[chosen])


def add_up_later_events(
    panel: PanelSummary, events: pd.DataFrame, amounts: np.ndarray
) -> tuple[LaterPeriods, list[Note]]:
    """The events' sums by series and whole period, and notes on the events that were left out."""
    period = panel.grid.period_name
    try:
        rows, sums, mends = add_up_events(events, amounts, panel.time_column, panel.series_columns, panel.grid)
    except MetalError as error:
        cause = f"{error.cause} That is too few to tell whether a {period} is complete."
        raise MetalError(cause, "Give more rows, or put the history before them") from error
    reasons = {
        "stray time": f"whose {quoted(panel.time_column)} is empty or lies far from all others",
        "unfinished": f"of a first or last {period} that is only partly covered",
    }
    notes = [Note(f"Left out {counted(len(mend.rows), 'row')} {reasons[mend.kind]}.") for mend in mends]
    return LaterPeriods(rows, sums, np.full(len(rows), NO_ROW)), notes


def add_absent_zeros(model: Predictor, later: LaterPeriods) -> LaterPeriods:
    """The periods, with an outcome of 0 wherever a live series has no row in a period that the table covers.

    A table whose series make less than half of the forecast total is an extract, and says nothing of the others.
    """
    panel = model.panel
    assert panel is not None
    series, steps = panel.locate(later.rows)
    covered = np.unique(steps[~find_stray_times(read_clock(later.rows[panel.time_column]))])
    if len(panel.keys) == 1:  # where several series all lack a period, it is the table that lacks it
        covered = np.union1d(covered, np.arange(covered[0], min(covered[-1], panel.n_unfinished + panel.horizon) + 1))
    cells = pd.MultiIndex.from_product([np.flatnonzero(panel.is_live), covered])
    of_series, of_step = (cells.get_level_values(level).to_numpy() for level in (0, 1))
    rows = _make_rows(panel, later.rows, of_series, of_step)
    sizes = np.abs(model.predict(rows)) if len(rows) else np.empty(0)
    is_named = np.isin(of_series, series)
    is_extract = 2 * sizes[is_named].sum() < sizes.sum()
    is_absent = ~cells.isin(pd.MultiIndex.from_arrays([series, steps])) & (is_named | (not is_extract))
    n_absent = int(is_absent.sum())
    return replace(
        later,
        rows=join_rows([later.rows, rows[is_absent]]),
        outcomes=np.append(later.outcomes, np.zeros(n_absent)),
        sources=np.append(later.sources, np.full(n_absent, NO_ROW)),
    )


def join_rows(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The tables one after the other. Categories stay categories, though each table may have levels of its own."""
    symbolic = [name for name, column in tables[0].items() if column.dtype == "category"]
    return pd.concat(tables, ignore_index=True).astype(dict.fromkeys(symbolic, "category"))


def _make_rows(panel: PanelSummary, like: pd.DataFrame, series: np.ndarray, steps: np.ndarray) -> pd.DataFrame:
    """The rows of these places in the keys and these steps, in the types of `like`. Other columns are missing."""
    rows = like[:0].reindex(range(len(series)))
    rows[panel.time_column] = panel.grid.stamp(panel.last_period + steps).astype(like[panel.time_column].dtype)
    for name, keys in zip(panel.series_columns, panel.keys.T, strict=True):
        spelled = pd.Series(keys[series]).mask(keys[series] == "")
        rows[name] = spelled.astype("category" if like[name].dtype == "category" else float)
    return rows
