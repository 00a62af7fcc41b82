"""The lines that a panel adds to a script: its rows are mended, its errors scaled, and its forecasts bounded."""

import math

from kb.forecasting.grid import DAY
from kb.recipes.calls import Call, Source, Written
from kb.trials.rows import Rows
from kb.types.request import Goal

METHODS_OF_STATSMODELS = ("ets", "theta", "mstl")  # they import it only when they are fitted

SCALING = """tested = np.concatenate([test for _, test in folds])
scored = scored.with_series(cells.series[tested], cells.panel.naive_errors)
"""
PREDICTING = """    rows = read(path)
    predictions = np.clip(rule.numbers(predict_blend(model, weights, rows)), panel.floor, panel.ceiling)
    is_on_grid = rows[TIME_COLUMN].notna().to_numpy(copy=True)
    is_on_grid[is_on_grid] = panel.grid.is_on(rows[TIME_COLUMN][is_on_grid])
    return np.where(is_on_grid, predictions, np.nan)  # a time that names no period has no forecast"""

_ADDING_UP = """
X, y, _ = add_up_events(X, y, TIME_COLUMN, SERIES_COLUMNS, {grid})"""
_MENDING = """
panel = {panel}
X, y = panel.make_rows(X[{columns!r}])  # a row for each value of the mended series
cells = PanelCells(panel, {horizon}, *np.nonzero(~np.isnan(panel.values)))
shuffled = np.random.RandomState(0).permutation(len(y))
X, y, cells = X.iloc[shuffled], y[shuffled], cells.of_rows(shuffled)"""
_USED = {
    "kb.forecasting.grid.read_clock",
    "kb.trials.panel_folds.PanelCells",
}


def write_mending(rows: Rows, goal: Goal, source: Source) -> tuple[str, Written]:
    """The code that turns the file's `X` and `y` into these rows of a `panel` and its `cells`; and their times."""
    assert rows.cells is not None
    panel = rows.cells.panel
    source.constants["TIME_COLUMN"] = panel.time_column
    source.constants["SERIES_COLUMNS"] = list(panel.series_columns)
    source.constants["KNOWN_AHEAD"] = list(dict.fromkeys(name for name, _ in panel.terms))
    source.paths |= _USED
    settings: dict[str, object] = {"ceiling": Written("np.inf") if math.isinf(panel.ceiling) else panel.ceiling}
    code = ""
    if goal.every:
        settings["grid"] = Call("kb.forecasting.grid.parse_period", goal.every)
        source.paths.add("kb.forecasting.events.add_up_events")
        code = _ADDING_UP.format(grid=source.of(settings["grid"]))
    arguments = map(Written, ["X", "y", "TIME_COLUMN", "SERIES_COLUMNS", "KNOWN_AHEAD"])
    call = Call("kb.forecasting.panel.read_panel", *arguments, **settings)
    code += _MENDING.format(panel=source.of(call), columns=list(rows.attributes), horizon=rows.cells.horizon)
    in_days = "" if panel.grid.clock == "numbers" else f" / {DAY}"
    return code, Written(f"read_clock(X[TIME_COLUMN]){in_days}")
