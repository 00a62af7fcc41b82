"""What a delivered model keeps of its panel: the series, the calendar, and what ranges and scores need."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kb.forecasting.grid import Grid
from kb.forecasting.panel import Panel, locate_series
from kb.forecasting.ranges import Ranges


@dataclass(frozen=True, eq=False)
class PanelSummary:
    """The model forecasts `horizon` periods that follow `last_period` and the `n_unfinished` ones after it.

    `keys`, `is_live`, `naive_errors` and the `ranges` have a place for each series. `bounds` are the least and the most
    that a value can be. `absent_is_zero` says that the history's periods without a row were taken for 0.
    `naive_forecasts`, shape (series, steps), are those of the backtests' best baseline, and repeat after their steps.
    """

    time_column: str
    series_columns: tuple[str, ...]
    keys: np.ndarray
    grid: Grid
    last_period: int
    n_unfinished: int
    horizon: int
    bounds: np.ndarray
    naive_errors: np.ndarray
    is_live: np.ndarray
    absent_is_zero: bool
    ranges: Ranges | None = None
    naive_forecasts: np.ndarray | None = None

    def names_period(self, rows: pd.DataFrame) -> np.ndarray:
        """Whether each row has a time that names a whole period of the grid, shape (rows,)."""
        times = rows[self.time_column]
        is_on = times.notna().to_numpy(copy=True)
        is_on[is_on] = self.grid.is_on(times[is_on])
        return is_on

    def locate(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place in `keys`, or -1 for a new series, and its steps after the history. Shapes are (rows,)."""
        steps = self.grid.count_periods_after(self.last_period, rows[self.time_column])
        return locate_series(self.keys, rows, self.series_columns), steps

    def forecast_naively(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The baseline's forecast for places in `keys` and steps after the history. Shapes are (rows,)."""
        assert self.naive_forecasts is not None
        return self.naive_forecasts[series, (steps - 1) % self.naive_forecasts.shape[1]]

    def bound_rows(self, rows: pd.DataFrame, predictions: np.ndarray, coverage: float) -> np.ndarray:
        """The low and the high end of each row's range, shape (rows, 2)."""
        assert self.ranges is not None
        return np.column_stack(self.ranges.bound_rows(predictions, *self.locate(rows), coverage))


def summarise_panel(panel: Panel, horizon: int) -> PanelSummary:
    """The summary without ranges, which need backtests."""
    return PanelSummary(
        time_column=panel.time_column,
        series_columns=panel.series_columns,
        keys=panel.keys,
        grid=panel.grid,
        last_period=panel.start + panel.n_periods - 1,
        n_unfinished=panel.n_unfinished,
        horizon=horizon,
        bounds=np.array([panel.floor, panel.ceiling]),
        naive_errors=panel.naive_errors,
        is_live=panel.is_live,
        absent_is_zero=any(mend.kind == "absent zero" for mend in panel.mends),
    )
