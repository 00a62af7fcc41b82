"""What a delivered model keeps of its panel: the series, the calendar, and what ranges and scores need."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kb.forecasting.grid import Grid
from kb.forecasting.panel import Panel, locate_series
from kb.forecasting.ranges import Ranges
from kb.forecasting.scoring import measure_naive_errors


@dataclass(frozen=True, eq=False)
class PanelSummary:
    """The model forecasts `horizon` periods that follow `last_period` and the `n_unfinished` ones after it.

    `keys`, `naive_errors` and the `ranges` have a place for each series. `bounds` are the least and the most that a
    value can be.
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
    ranges: Ranges | None = None

    def locate(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place in `keys`, or -1 for a new series, and its steps after the history. Shapes are (rows,)."""
        times = rows[self.time_column]
        has_time = times.notna().to_numpy()
        steps = np.ones(len(rows), np.int64)
        steps[has_time] = self.grid.find_periods(times[has_time]) - self.last_period
        return locate_series(self.keys, rows, self.series_columns), steps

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
        naive_errors=measure_naive_errors(panel.values, panel.season),
    )
