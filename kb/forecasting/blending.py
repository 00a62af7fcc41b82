"""Which forecasters a default model tries, and how a few backtests and earlier evidence weigh them."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from kb.forecasting.backtesting import Backtests
from kb.forecasting.learning import Loss
from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, divide, fill

# The logarithm of each method's loss over that of the fitted ones: its mean on the benchmark's tuning half.
PRIOR_LOG_LOSSES = {
    "last_value": 0.50,
    "last_season": 0.28,
    "recent_mean": 0.48,
    "intermittent": 0.44,
    "trend_boosting": -0.03,  # on the 7 panels with known-ahead columns; without any it is 0.42, as backtests soon tell
    "theta": 0.08,
    "ets": 0.09,
    "mstl": 0.00,
    "lag_regression": -0.09,
    "lag_boosting": -0.09,
    "chronos_bolt_tiny": 0.04,
    "chronos_bolt_small": -0.03,
    "chronos_2": -0.14,  # on its 24 smallest panels
}

_PRIOR_BACKTESTS = 2  # earlier evidence counts as so many backtests
_SHARPNESS = 10  # a weight is the loss to the power of minus this
_LEAST_WEIGHT = 0.03
_LEAST_RELATIVE_LOSS = 1e-6
_MOST_SERIES_FITTED_SINGLY = 300
_MOST_VALUES_FOR_A_TREND = 100_000
_LEAST_INTERMITTENT_ZERO_SHARE = 0.2


def choose_default_methods(panel: Panel) -> list[str]:
    """The methods that a model with no budget backtests and blends."""
    methods = ["last_season", "recent_mean", "lag_regression", "lag_boosting"]
    if panel.n_series <= _MOST_SERIES_FITTED_SINGLY:
        methods += ["theta", "mstl"]
    if np.sum(panel.values == 0) >= _LEAST_INTERMITTENT_ZERO_SHARE * np.sum(~np.isnan(panel.values)):
        methods.append("intermittent")
    if panel.terms and panel.values.size <= _MOST_VALUES_FOR_A_TREND:  # where columns may tell more than the past does
        methods.append("trend_boosting")
    return methods


def measure_losses(
    panel: Panel, backtests: Backtests, forecasts: np.ndarray, loss: Loss = "absolute", quantile: float = 0.5
) -> np.ndarray:
    """Each backtest's loss, shape (backtests,), for forecasts of the shape (backtests, series, steps).

    It is the geometric mean of the pooled loss, in which large series count most, and of the scaled one, in which all
    count alike. Squared errors, which also stand in for Poisson's deviance, are given as their root.
    """
    errors = backtests.actuals - forecasts
    power = 2 if loss in ("squared", "poisson") else 1
    sides = np.where(errors > 0, quantile, 1 - quantile) if loss == "quantile" else 1
    by_series = average(sides * np.abs(errors) ** power, axis=2)
    pooled = average(by_series) ** (1 / power)
    scaled = average(by_series ** (1 / power) / panel.naive_errors)
    return np.sqrt(pooled * fill(scaled, pooled))


def weigh_methods(
    losses: Mapping[str, np.ndarray],
    prior_log_losses: Mapping[str, float] = PRIOR_LOG_LOSSES,
    surcharges: Mapping[str, float] | None = None,
) -> dict[str, float]:
    """The weights of those methods that earn one; they add up to 1.

    `losses` are each method's on the same backtests, shape (backtests,), of which there may be none.
    `surcharges` say what each one's costs are worth, as a share of the loss.
    """
    table = np.array(list(losses.values()), float)
    relative = fill(divide(table, table.max(axis=0)), 1)
    logs = np.log(np.maximum(relative, _LEAST_RELATIVE_LOSS))
    priors = np.array([prior_log_losses[method] for method in losses])
    expected = (logs.sum(axis=1) + _PRIOR_BACKTESTS * priors) / (logs.shape[1] + _PRIOR_BACKTESTS)
    expected += [(surcharges or {}).get(method, 0) for method in losses]
    weights = softmax(-_SHARPNESS * expected)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return {method: float(weight / weights.sum()) for method, weight in zip(losses, weights, strict=True) if weight}
