"""The classical methods, which fit each series on its own. Forecasts have the shape (series, steps).

statsmodels is imported only when one is fitted, so that a saved model opens without it.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from kb.forecasting.naive import forecast_recent_mean
from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, average_season_around, fill, fold_seasons, smooth

_LEAST_LENGTH = 6
_LEAST_KEPT_PERIODS = 120
_KEPT_SEASONS = 10
_KEPT_LONG_SEASONS = 6
_LEAST_LONG_SEASONS = 3  # of two years, half of any new level would be taken for a season
_LONGEST_SMOOTHED_SEASON = 24  # a longer one has too many states to update, and is divided out
_SEASON_TEST_DEVIATIONS = 1.645  # the test of the M4 competition's benchmarks, at 90%
_DAMPING = 0.95
_STARTING_LEVEL_PERIODS = 3
_STARTING_TREND_PERIODS = 10
_AKAIKE_TEMPERATURE = 4  # twice that of Akaike's weights, since a mean of forms beats the likeliest
_SMOOTHING_RATES = (0.05, 0.1, 0.2, 0.3)


def forecast_ets(panel: Panel, n_steps: int) -> np.ndarray:
    """Exponential smoothing with and without a damped trend, weighed by AICc, with a season where a test finds one."""
    return _forecast_each(panel, n_steps, _KEPT_SEASONS * panel.season, lambda y: _ets(y, panel.season, n_steps))


def forecast_theta(panel: Panel, n_steps: int) -> np.ndarray:
    """The Theta method: simple exponential smoothing with half of the long-run slope, on the adjusted series."""
    return _forecast_each(panel, n_steps, _KEPT_SEASONS * panel.season, lambda y: _theta(y, panel.season, n_steps))


def forecast_mstl(panel: Panel, n_steps: int) -> np.ndarray:
    """MSTL, for long seasons and for two at once: each season is repeated, and what is left is smoothed."""
    from statsmodels.tsa.seasonal import MSTL

    def forecast(y: np.ndarray) -> np.ndarray:
        seasons = [panel.season] if 1 < panel.season < len(y) / 2 else []
        if panel.season < panel.grid.long_season < len(y) / _LEAST_LONG_SEASONS:
            seasons.append(panel.grid.long_season)
        if not seasons:
            return _ets(y, 1, n_steps)
        is_logged = y.min() > 0
        scaled = np.log(y) if is_logged else y
        settings = {"seasonal_deg": 0, "inner_iter": 2, "trend_jump": seasons[0] // 2, "low_pass_jump": seasons[0] // 2}
        parts = MSTL(scaled, periods=seasons, stl_kwargs=settings).fit().seasonal.reshape(len(y), -1)
        coming = sum(parts[np.arange(n_steps) % season - season, at] for at, season in enumerate(seasons))
        adjusted = scaled - parts.sum(axis=1)
        if is_logged:
            return _ets(np.exp(adjusted), 1, n_steps) * np.exp(coming)
        return _ets(adjusted, 1, n_steps) + coming

    n_kept = max(_KEPT_SEASONS * panel.season, _KEPT_LONG_SEASONS * panel.grid.long_season)
    return _forecast_each(panel, n_steps, n_kept, forecast)


def forecast_intermittent(panel: Panel, n_steps: int) -> np.ndarray:
    """Teunter, Syntetos and Babai's method: the smoothed chance of a demand times its smoothed size.

    It is the mean over the usual smoothing rates, since a few demands cannot tell which one is best.
    """
    occurs = np.where(np.isnan(panel.values), np.nan, panel.values != 0)
    sizes = np.where(panel.values == 0, np.nan, panel.values)
    demands = [smooth(occurs, rate)[:, -1:] * fill(smooth(sizes, rate)[:, -1:], 0) for rate in _SMOOTHING_RATES]
    return np.repeat(np.mean(demands, axis=0), n_steps, axis=1)


def _forecast_each(panel: Panel, n_steps: int, n_kept: int, forecast: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A series that is too short or constant, or that has ended, gets its recent mean."""
    forecasts = forecast_recent_mean(panel, n_steps)
    histories = panel.fill_missing()[:, -max(n_kept, _LEAST_KEPT_PERIODS) :]
    for series in np.flatnonzero(panel.is_live):
        y = histories[series][~np.isnan(histories[series])]
        if len(y) < _LEAST_LENGTH or not np.ptp(y):
            continue
        size = np.abs(y).mean()
        with warnings.catch_warnings(record=True):  # an optimiser that stops early still gives a usable fit
            found = size * forecast(y / size)
        if np.isfinite(found).all():
            forecasts[series] = found
    return forecasts


def _has_season(y: np.ndarray, season: int) -> bool:
    from statsmodels.tsa.stattools import acf

    if season == 1 or len(y) < 2 * season:
        return False
    # Without its trend a series shows a season that the trend's own correlations would hide.
    correlations = acf(y - average_season_around(y[None], season)[0], nlags=season, fft=True)
    deviation = np.sqrt((1 + 2 * np.sum(correlations[1:-1] ** 2)) / len(y))
    return bool(correlations[-1] > _SEASON_TEST_DEVIATIONS * deviation)


def _find_profile(y: np.ndarray, season: int) -> np.ndarray:
    """The classical decomposition's season, shape (season,): factors if all values are positive, and else terms."""
    levels = average_season_around(y[None], season)
    return average(fold_seasons(y / levels if y.min() > 0 else y - levels, season))[0]


def _forecast_adjusted(
    y: np.ndarray, season: int, n_steps: int, forecast: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The forecast of the series without its season, with the season put back."""
    if not _has_season(y, season):
        return forecast(y)
    past, coming = np.split(np.resize(_find_profile(y, season), len(y) + n_steps), [len(y)])
    return forecast(y / past) * coming if y.min() > 0 else forecast(y - past) + coming


def _theta(y: np.ndarray, season: int, n_steps: int) -> np.ndarray:
    """Hyndman and Billah's form of it, which takes a third of the time of statsmodels' own `ThetaModel`."""
    from statsmodels.tsa.holtwinters import SimpleExpSmoothing

    def forecast(adjusted: np.ndarray) -> np.ndarray:
        model = SimpleExpSmoothing(adjusted, initialization_method="known", initial_level=_start_level(adjusted))
        fit = model.fit(use_brute=False)
        lag = np.sum((1 - fit.params["smoothing_level"]) ** np.arange(len(adjusted)))
        slope = np.polyfit(np.arange(len(adjusted)), adjusted, 1)[0]
        return fit.forecast(n_steps) + slope / 2 * (lag + np.arange(n_steps))

    return _forecast_adjusted(y, season, n_steps, forecast)


def _ets(y: np.ndarray, season: int, n_steps: int) -> np.ndarray:
    if season > _LONGEST_SMOOTHED_SEASON or not _has_season(y, season):
        return _forecast_adjusted(
            y, season, n_steps, lambda adjusted: _smooth_exponentially(adjusted, adjusted, n_steps)
        )
    profile = _find_profile(y, season)
    past = np.resize(profile, len(y))
    kind, adjusted = ("mul", y / past) if y.min() > 0 else ("add", y - past)
    return _smooth_exponentially(y, adjusted, n_steps, seasonal=kind, seasonal_periods=season, initial_seasonal=profile)


def _start_level(adjusted: np.ndarray) -> float:
    return float(adjusted[:_STARTING_LEVEL_PERIODS].mean())


def _smooth_exponentially(y: np.ndarray, adjusted: np.ndarray, n_steps: int, **season: Any) -> np.ndarray:
    """The starting states are read off the adjusted series, since estimating them takes six times as long."""
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    early = adjusted[:_STARTING_TREND_PERIODS]
    slope, intercept = np.polyfit(np.arange(1, len(early) + 1), early, 1)
    flat = ExponentialSmoothing(y, initialization_method="known", initial_level=_start_level(adjusted), **season)
    damped = ExponentialSmoothing(
        y,
        trend="add",
        damped_trend=True,
        initialization_method="known",
        initial_level=intercept,
        initial_trend=slope,
        **season,
    )
    fits = [flat.fit(use_brute=False), damped.fit(use_brute=False, damping_trend=_DAMPING)]
    criteria = np.nan_to_num([fit.aicc for fit in fits], posinf=0, neginf=0)
    return softmax(-criteria / _AKAIKE_TEMPERATURE) @ [fit.forecast(n_steps) for fit in fits]
