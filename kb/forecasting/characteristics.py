"""What a panel is like, in a few numbers by which similar panels are found."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from kb.forecasting.backtesting import backtest, plan_backtests
from kb.forecasting.blending import measure_losses
from kb.forecasting.forecaster import BASELINES, LAG_REGRESSION, Forecaster
from kb.forecasting.known import compute_effects, estimate_slopes, find_offsets
from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, average_season_around, delay, divide, fill, fold_seasons, take_median

_MOST_SERIES = 500
_KEPT_SEASONS = 10
_LEAST_KEPT_PERIODS = 200
_TREND_WINDOW = 5  # periods, where there is no season
_LANDMARKS = (*BASELINES, LAG_REGRESSION)
_MOST_LANDMARK_SERIES = 100
_MOST_LANDMARK_PERIODS = 20_000
_MOST_LANDMARK_VALUES = 200_000
_LEAST_SKILL = -1.0


@dataclass(frozen=True)
class PanelCharacteristics:
    """Figures of single series are medians over the series. Strengths and shares run from 0 to 1.

    A strength is the share of variance that a part explains, of what the other part leaves (Wang, Smith and Hyndman).
    `persistence` is the correlation of neighbouring periods without the season. `noise` is the mean change from one
    period to the next over the mean size. `size_spread` is the deviation of the series' log10 sizes.
    `known_strength` is the share of the variance of those changes that the known-ahead columns explain.
    A landmark is a quick method's skill in backtests: 1 less its loss over that of the best naive forecast.
    """

    n_series: int
    length: float
    season: int
    long_season: int
    length_in_seasons: float
    horizon: int
    horizon_share: float
    trend_strength: float
    season_strength: float
    long_season_strength: float
    persistence: float
    noise: float
    zero_share: float
    absent_share: float
    size_spread: float
    n_known_terms: int
    known_strength: float
    landmark_last_value: float
    landmark_last_season: float
    landmark_recent_mean: float
    landmark_lag_regression: float


# One command settles its goal several times, and the backtests take some tenths of a second.
_by_horizon: WeakKeyDictionary[Panel, dict[int, PanelCharacteristics]] = WeakKeyDictionary()


def characterise_panel(panel: Panel, horizon: int) -> PanelCharacteristics:
    """The characteristics for forecasts of `horizon` periods. Of a large panel, a sample of the series is measured."""
    known = _by_horizon.setdefault(panel, {})
    if horizon not in known:
        known[horizon] = _characterise(panel, horizon)
    return known[horizon]


def _characterise(panel: Panel, horizon: int) -> PanelCharacteristics:
    lengths = np.sum(~np.isnan(panel.values), axis=1)
    length = float(np.median(lengths))
    n_kept = max(_KEPT_SEASONS * max(panel.season, panel.grid.long_season), _LEAST_KEPT_PERIODS)
    sample = panel.select(np.random.default_rng(0).permutation(panel.n_series)[:_MOST_SERIES])
    sample = replace(sample, values=sample.values[:, -n_kept:], known=sample.known[:, -n_kept:])
    values = sample.values

    trend = average_season_around(values, panel.season if panel.season > 1 else _TREND_WINDOW)
    seasonal, season_strength = _find_season(values - trend, panel.season)
    adjusted = values - seasonal
    long_season = max(panel.grid.long_season, 1)
    centred = adjusted - average(adjusted)[:, None]
    sizes = average(np.abs(values))
    return PanelCharacteristics(
        n_series=panel.n_series,
        length=length,
        season=panel.grid.season,
        long_season=panel.grid.long_season,
        length_in_seasons=length / panel.grid.season,
        horizon=horizon,
        horizon_share=horizon / length,
        trend_strength=_summarise(1 - divide(_variance(adjusted - trend), _variance(adjusted))),
        season_strength=season_strength,
        long_season_strength=_find_season(adjusted - average_season_around(adjusted, long_season), long_season)[1],
        persistence=_summarise(divide(average(centred * delay(centred, 1)), _variance(adjusted))),
        noise=float(fill(take_median(divide(average(np.abs(_changes(adjusted))), sizes), axis=0), 0)),
        zero_share=float(np.sum(panel.values == 0) / lengths.sum()),
        absent_share=float(1 - lengths.sum() / np.sum(panel.source_rows >= 0)),
        size_spread=float(np.std(np.log10(sizes[sizes > 0]))) if (sizes > 0).any() else 0.0,
        n_known_terms=len(panel.terms),
        known_strength=_measure_known_strength(sample),
        **{f"landmark_{method}": skill for method, skill in _measure_landmarks(panel, horizon).items()},
    )


def _measure_landmarks(panel: Panel, horizon: int) -> dict[str, float]:
    """Each quick method's skill on a sample of the series. All are 0 if a naive forecast is perfect, or untested."""
    n_dropped = max(panel.n_periods - _MOST_LANDMARK_PERIODS, 0)
    n_series = min(_MOST_LANDMARK_SERIES, _MOST_LANDMARK_VALUES // (panel.n_periods - n_dropped))
    sample = panel.select(np.random.default_rng(0).permutation(panel.n_series)[:n_series])
    sample = replace(
        sample,
        start=sample.start + n_dropped,
        values=sample.values[:, n_dropped:],
        known=sample.known[:, n_dropped:],
        source_rows=sample.source_rows[:, n_dropped:],
    )
    planned = plan_backtests(sample, horizon)
    has_history = np.array([not np.isnan(sample.values[:, :origin]).all() for origin in planned.origins], bool)
    if not has_history.any():
        return dict.fromkeys(_LANDMARKS, 0.0)
    backtests = replace(planned, origins=planned.origins[has_history], actuals=planned.actuals[has_history])
    losses = {}
    for method in _LANDMARKS:
        forecaster = Forecaster(method, panel.time_column, panel.series_columns, horizon=horizon)
        forecasts = np.array([backtest(forecaster, sample, origin) for origin in backtests.origins])
        losses[method] = float(average(measure_losses(sample, backtests, forecasts), axis=0))
    naive_loss = min(losses[method] for method in BASELINES)
    if not naive_loss > 0:
        return dict.fromkeys(_LANDMARKS, 0.0)
    return {method: float(np.fmax(1 - loss / naive_loss, _LEAST_SKILL)) for method, loss in losses.items()}


def _find_season(detrended: np.ndarray, season: int) -> tuple[np.ndarray, float]:
    """The seasonal part and its strength, which is adjusted for the share of noise that few seasons would explain."""
    n_seasons = np.sum(~np.isnan(detrended), axis=1) / season
    if season == 1 or np.median(n_seasons) < 2:
        return np.zeros(detrended.shape), 0.0
    seasonal = average(fold_seasons(detrended, season))[:, np.arange(detrended.shape[1]) % season]
    left = divide(_variance(detrended - seasonal) * n_seasons, _variance(detrended) * np.maximum(n_seasons - 1, 0))
    return seasonal, _summarise(1 - left)


def _measure_known_strength(panel: Panel) -> float:
    if not panel.terms:
        return 0.0
    values = panel.values + find_offsets(panel.values)[:, None]
    slopes = estimate_slopes(values, panel.known, panel.grid)
    effects = compute_effects(panel.known, panel.known.mean(axis=1, keepdims=True), slopes[:, None])
    lag = panel.season if panel.grid.long_season else 1
    return _summarise(1 - divide(_variance(_changes(values / effects, lag)), _variance(_changes(values, lag))))


def _changes(values: np.ndarray, lag: int = 1) -> np.ndarray:
    return values - delay(values, lag)


def _variance(values: np.ndarray) -> np.ndarray:
    return average((values - average(values)[:, None]) ** 2)


def _summarise(shares: np.ndarray) -> float:
    return float(np.clip(fill(take_median(shares, axis=0), 0), 0, 1))
