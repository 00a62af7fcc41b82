"""Each series' seasonal factors, as they were known at each origin."""

from dataclasses import dataclass

import numpy as np

from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, average_season_around, average_window, delay, divide, fill, smooth

_SLOW_RATE = 0.12  # for each season
_FAST_RATE = 0.4
_POOLED_RATE = 0.25
_LEAST_POOLED_SERIES = 3
_LEAST_BLURRED_SEASON = 24
_BLUR = 2  # periods on each side
_TRUSTED_SEASONS = 8  # over so many an estimate's worth is judged
_LEAST_TRUSTED_PERIODS = 150
_PRIOR_TRUST = 0.25
_PRIOR_PERIODS = 6
_LEAST_FACTOR = 0.01


@dataclass(frozen=True, eq=False)
class _Estimate:
    """`factors` are known `lateness` periods after their own. `trust` is the share by which they correct the others."""

    season: int
    lateness: int
    factors: np.ndarray
    trust: np.ndarray


class SeasonalFactors:
    """A mix of several estimates: the whole panel's, the series' own old and recent ones, and the week's of hours.

    Each corrects those before it as far as that has paid in the series' own past.
    `past` has each period's factor as it was foreseen, shape (series, periods).
    """

    def __init__(self, panel: Panel) -> None:
        self._estimates: list[_Estimate] = []
        self.past = np.ones(panel.values.shape)
        season = panel.season
        if season == 1:
            return
        ratios = _divide_by_level(panel.values, season)
        lateness = season // 2
        if panel.n_series >= _LEAST_POOLED_SERIES:
            pooled = smooth(average(ratios, axis=0)[None], _POOLED_RATE, season)
            self._add(ratios, np.broadcast_to(pooled, ratios.shape), season, lateness)
        slow = smooth(ratios, _SLOW_RATE, season)
        if season >= _LEAST_BLURRED_SEASON:
            self._add(ratios, average_window(slow, _BLUR, _BLUR), season, lateness + _BLUR)
        self._add(ratios, slow, season, lateness)
        self._add(ratios, smooth(ratios, _FAST_RATE, season), season, lateness)
        week = panel.grid.long_season
        if panel.grid.is_finer_than_days and season < week < panel.n_periods:
            ratios = _divide_by_level(panel.values, week)
            self._add(ratios, smooth(ratios, _POOLED_RATE, week), week, week // 2)
        self.past = np.maximum(self.past, _LEAST_FACTOR)

    def foresee(self, series: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The factor of the period that lies `steps` after each origin, shape (examples,)."""
        factors = np.ones(len(series))
        for estimate in self._estimates:
            n_seasons = -(-(steps + estimate.lateness) // estimate.season)
            proposed = look_up(estimate.factors, series, origins + steps - n_seasons * estimate.season)
            factors += fill(estimate.trust[series, origins] * (proposed - factors), 0)
        return np.maximum(factors, _LEAST_FACTOR)

    def _add(self, ratios: np.ndarray, factors: np.ndarray, season: int, lateness: int) -> None:
        corrections = delay(factors, season) - self.past
        products = corrections * (ratios - self.past)
        squares = np.where(np.isnan(products), np.nan, corrections**2)
        rate = 1 / max(_TRUSTED_SEASONS * season, _LEAST_TRUSTED_PERIODS)
        agreements = smooth(products, rate)
        sizes = smooth(squares, rate)
        counts = np.cumsum(~np.isnan(products), axis=1)
        own = np.clip(divide(agreements, sizes), 0, 1)
        common = _shrink(average(own, axis=0), counts.sum(axis=0), _PRIOR_TRUST)
        trust = fill(delay(_shrink(own, counts, common), lateness), _PRIOR_TRUST)
        self._estimates.append(_Estimate(season, lateness, factors, trust))
        self.past = self.past + fill(fill(delay(trust, 1), _PRIOR_TRUST) * corrections, 0)


def look_up(table: np.ndarray, series: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The cells of a table of the shape (series, periods), with NaN for a period before the first."""
    return np.where(periods >= 0, table[series, np.maximum(periods, 0)], np.nan)


def _shrink(trust: np.ndarray, counts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    return (counts * fill(trust, prior) + _PRIOR_PERIODS * prior) / (counts + _PRIOR_PERIODS)


def _divide_by_level(values: np.ndarray, season: int) -> np.ndarray:
    return divide(values, average_season_around(values, season))
