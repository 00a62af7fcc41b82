"""Forecasts of a panel's own last periods, from which blends and ranges are learned."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from kb.forecasting.forecaster import Forecaster
from kb.forecasting.panel import Panel

N_BACKTESTS = 3

_LEAST_HISTORY_SHARE = 0.5
_LEAST_HISTORY = 3
_LEAST_SPACING = 1 / 3  # of the horizon


@dataclass(frozen=True, eq=False)
class Backtests:
    """`origins` say how many periods each backtest knows, the latest first.

    `actuals` are the values that followed, shape (backtests, series, horizon), with NaN for missing ones.
    """

    origins: np.ndarray
    actuals: np.ndarray


def plan_backtests(panel: Panel, horizon: int, most: int = N_BACKTESTS) -> Backtests:
    """Up to `most` backtests, which lie a horizon apart, or closer in a short history."""
    latest = max(panel.n_periods - horizon, min(_LEAST_HISTORY, panel.n_periods - 1))
    earliest = min(latest, max(_LEAST_HISTORY, round(_LEAST_HISTORY_SHARE * panel.n_periods)))
    spacing = int(np.clip((latest - earliest) // max(most - 1, 1), max(1, int(_LEAST_SPACING * horizon)), horizon))
    origins = np.arange(latest, earliest - 1, -spacing)[:most]
    padded = np.pad(panel.values, ((0, 0), (0, horizon)), constant_values=np.nan)
    return Backtests(origins, np.array([padded[:, origin : origin + horizon] for origin in origins]))


def backtest(forecaster: Forecaster, panel: Panel, origin: int) -> np.ndarray:
    """The forecasts from the first `origin` periods, shape (series, horizon). A series that began later has NaN."""
    past = panel.truncate(origin)
    fitted = clone(forecaster).fit_panel(past)
    begun = np.flatnonzero(~np.isnan(past.values).all(axis=1))
    places, steps = np.divmod(np.arange(len(begun) * forecaster.horizon), forecaster.horizon)
    known = panel.known[begun[places], np.minimum(origin + steps, panel.n_periods - 1)]
    known = known[:, [panel.terms.index(term) for term in fitted.terms_]]
    forecasts = np.full((panel.n_series, forecaster.horizon), np.nan)
    forecasts[begun] = fitted.predict_cells(places, steps + 1, known).reshape(len(begun), -1)
    return forecasts
