"""What a panel is like, in a few numbers by which similar panels are found."""

from dataclasses import dataclass, replace

import numpy as np

from kb.forecasting.known import compute_effects, estimate_slopes, find_offsets
from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, average_season_around, delay, divide, fill, fold_seasons, take_median

_MOST_SERIES = 500
_KEPT_SEASONS = 10
_LEAST_KEPT_PERIODS = 200
_TREND_WINDOW = 5  # periods, where there is no season


@dataclass(frozen=True)
class PanelCharacteristics:
    """Figures of single series are medians over the series. Strengths and shares run from 0 to 1.

    A strength is the share of variance that a part explains, of what the other part leaves (Wang, Smith and Hyndman).
    `persistence` is the correlation of neighbouring periods without the season. `noise` is the mean change from one
    period to the next over the mean size. `size_spread` is the deviation of the series' log10 sizes.
    `known_strength` is the share of the variance of those changes that the known-ahead columns explain.
    """

    n_series: int
    length: float
    season: int
    n_seasons: float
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


def characterise_panel(panel: Panel, horizon: int) -> PanelCharacteristics:
    """The characteristics for forecasts of `horizon` periods. Of a large panel, a sample of the series is measured."""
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
        n_seasons=length / panel.grid.season,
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
    )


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
