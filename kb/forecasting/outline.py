"""A rough picture of each series at any time, for rows inside the history or beyond the horizon."""

from dataclasses import dataclass

import numpy as np

from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import (
    average,
    average_season_around,
    divide,
    fill,
    fill_both_ways,
    fold_seasons,
    take_median,
)

_STRETCHES = 12
_LEAST_STRETCH = 4  # periods, so that a level is a mean and not a value of the history
_PROFILE_SEASONS = 6


@dataclass(frozen=True, eq=False)
class Outline:
    """Each series' level in stretches of `stretch` periods from the first, times a seasonal profile.

    `levels` has the shape (series, stretches + 1), where the last is the level at the end of the forecast.
    `profiles` has the shape (series, season), and starts with the first of the history's `n_periods`.
    """

    stretch: int
    n_periods: int
    levels: np.ndarray
    profiles: np.ndarray

    def look_up(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The values so many steps after the history's last period, which is step 0. Shapes are (rows,)."""
        periods = self.n_periods - 1 + steps
        stretches = np.where(steps <= 0, np.maximum(periods, 0) // self.stretch, -1)
        return self.levels[series, stretches] * self.profiles[series, periods % self.profiles.shape[1]]


def draw_outline(panel: Panel, forecasts: np.ndarray) -> Outline:
    """The outline of a panel without negative values and of its forecasts, shape (series, steps)."""
    grid = panel.grid
    has_weeks = grid.is_finer_than_days and 0 < 2 * grid.long_season <= panel.n_periods
    season = grid.long_season if has_weeks else panel.season
    ratios = divide(panel.values, average_season_around(panel.values, season))
    profiles = fill(take_median(fold_seasons(ratios, season)[:, -_PROFILE_SEASONS:]), 1)
    profiles = fill(divide(profiles, profiles.mean(axis=1, keepdims=True)), 1)

    values = np.hstack([panel.values, forecasts])
    factors = np.where(np.isnan(values), np.nan, profiles[:, np.arange(values.shape[1]) % season])
    stretch = max(_LEAST_STRETCH, -(-panel.n_periods // _STRETCHES))
    means = [average(fold_seasons(each[:, : panel.n_periods], stretch), axis=2) for each in (values, factors)]
    last_level = divide(average(values[:, -season:]), average(factors[:, -season:]))
    levels = np.column_stack([divide(*means), last_level])
    return Outline(stretch, panel.n_periods, fill(fill_both_ways(levels), 0), profiles)
