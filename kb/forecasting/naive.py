"""The forecasts that need no model. Each has the shape (series, steps)."""

import numpy as np

from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average_window, fill, fill_forward, smooth

_LEAST_RECENT_PERIODS = 4


def forecast_last_value(panel: Panel, n_steps: int) -> np.ndarray:
    """Each series' latest value."""
    return np.repeat(fill_forward(panel.values)[:, -1:], n_steps, axis=1)


def forecast_last_season(panel: Panel, n_steps: int) -> np.ndarray:
    """Each series' latest value in the same period of the season, or else its latest value."""
    last_season = smooth(panel.values, 1, panel.season)[:, -panel.season :]
    return fill(last_season[:, np.arange(n_steps) % panel.season], forecast_last_value(panel, n_steps))


def forecast_recent_mean(panel: Panel, n_steps: int) -> np.ndarray:
    """Each series' mean over as many periods as are forecast, and over a few at least."""
    means = fill_forward(average_window(panel.values, max(n_steps, _LEAST_RECENT_PERIODS) - 1))
    return np.repeat(means[:, -1:], n_steps, axis=1)
