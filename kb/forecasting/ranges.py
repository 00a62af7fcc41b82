"""Ranges of forecasts and of their totals, from the errors of backtests."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from scipy.stats import t as student

from kb.forecasting.backtesting import Backtests
from kb.forecasting.panel import Panel
from kb.forecasting.smoothing import average, delay, divide, fill, smooth, take_median

_NOISE_PERIODS = 30  # over about so many a series' noise is measured, or over two seasons
_LEVEL_PERIODS = 4  # or over one season
_LEAST_NOISE = 1e-3  # of the level
_FIRST_NOISE = 0.5  # of the level, where a series has one value
_SIZE_POWER = 0.75  # an error grows with the forecast to this power: 0.5 would suit counts, and 1 amounts
_SIZE_SHIFT = 0.3  # of the level, so that a forecast of 0 has a range too
_MOST_HEIGHT = 10
_PRIOR_GROWTH = 0.25
_PRIOR_GROWTH_FORECASTS = 5
_GROWTH_BOUNDS = (0.05, 1.0)
_PRIOR_BACKTESTS = 6  # with so many backtests, a series' own errors count as much as those of all
_MOST_OWN_FACTOR = 10
_MOST_INDEPENDENT_STEPS = 9
_PRIOR_SYMMETRY = 100  # with so many independent errors, half of their lean is believed
_PRIOR_FREEDOM = 2
_PRIOR_TOTALS = 2  # what the errors of single periods say of a total counts as so many backtests
_UNCANCELLED_SHARE = 0.75  # of the periods' absolute errors is usually left in their total
_MOST_SHORTFALL = 2  # noises times the share of zeros: that of a median of 0, where half the periods have demand
_LEAST_NEW_SERIES_FACTOR = 3  # a new series' range reaches at least so many times above and below the typical one
_QUANTILE_LEVELS = np.linspace(0, 1, 401)


@dataclass(frozen=True, eq=False)
class Ranges:
    """An error's scale is its series' `noises` times its `own_factors` times `steps ** growth`, and more for a
    forecast above the series' `levels`. Those arrays have the shape (series,).

    `quantiles` are those of the backtests' errors on that scale, of which about `n_independent` were independent.
    `errors` are the backtests' own, shape (backtests, series, steps), and `past_noises` the noises at their origins.
    `shortfalls`, shape (series,), say in noises how far a period's mean lies above its forecast, as it does above the
    median of rare demand. Forecasts of another quantile than the median are not `is_central`, and a range may lie
    beside them.
    """

    noises: np.ndarray
    own_factors: np.ndarray
    levels: np.ndarray
    growth: float
    quantiles: np.ndarray
    n_independent: float
    bounds: np.ndarray
    errors: np.ndarray
    past_noises: np.ndarray
    shortfalls: np.ndarray
    is_central: bool

    def bound_rows(
        self, predictions: np.ndarray, series: np.ndarray, steps: np.ndarray, coverage: float = 0.8
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's low and high end, shape (rows,). `series` and `steps` are those of `Forecaster.locate`."""
        tail = (1 - coverage) / 2
        below, above = np.interp([tail, 1 - tail], _QUANTILE_LEVELS, self.quantiles)
        lean = (above + below) / 2
        caution = student.ppf(1 - tail, self.n_independent + _PRIOR_FREEDOM) / norm.ppf(1 - tail)
        half_width = caution * (above - below) / 2
        if self.is_central:
            # A lean that is not believed was an error all the same, which may come again on either side.
            doubted = lean * _PRIOR_SYMMETRY / (self.n_independent + _PRIOR_SYMMETRY)
            half_width = np.hypot(half_width, norm.ppf(1 - tail) * doubted)
            lean = np.clip(lean - doubted, -half_width, half_width)
        scales = _scale_errors(self.noises[series], self.levels[series], predictions)
        scales *= self.own_factors[series] * np.maximum(steps, 1) ** self.growth
        lows = predictions + (lean - half_width) * scales
        highs = predictions + (lean + half_width) * scales
        is_new = series < 0
        lows[is_new], highs[is_new] = self._bound_new_series(predictions[is_new], tail)
        return np.clip(lows, *self.bounds), np.clip(highs, *self.bounds)

    def bound_totals(
        self, totals: np.ndarray, groups: np.ndarray, coverage: float = 0.8
    ) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high end of each group's predicted total over the whole horizon, shape (groups,).

        `groups` has each series' place in `totals`, or -1 for one that is in none. Medians of rare demand add up to
        too little, so the range then reaches from their sum to well above it.
        """

        def add_up(of_series: np.ndarray) -> np.ndarray:
            sums = np.zeros((len(totals) + 1, *of_series.shape[1:]))
            np.add.at(sums, groups, fill(of_series, 0))
            return sums[:-1]

        errors = (self.errors - (self.shortfalls * self.past_noises)[..., None]).transpose(1, 0, 2)
        is_tested = ~np.isnan(errors)
        # Each backtest is brought to today's size, which also makes up for series and periods that it lacked.
        tested_noises = add_up(is_tested.mean(axis=2) * self.past_noises.T)
        noises = add_up(self.noises)
        period_errors = add_up(errors) * divide(noises[:, None], tested_noises)[..., None]
        counts = np.sum(tested_noises > 0, axis=1)
        seen = average(period_errors.sum(axis=2) ** 2)
        expected = average((_UNCANCELLED_SHARE * np.abs(period_errors).sum(axis=2)) ** 2)
        deviations = np.sqrt((counts * seen + _PRIOR_TOTALS * expected) / (counts + _PRIOR_TOTALS))
        deviations = fill(deviations, noises * errors.shape[2])
        half_widths = student.ppf((1 + coverage) / 2, counts + _PRIOR_TOTALS) * deviations
        ceilings = self.bounds[1] * errors.shape[2] * np.maximum(add_up(np.ones(len(groups))), 1)
        centres = totals + add_up(self.shortfalls * self.noises) * errors.shape[2]
        lows = np.minimum(centres - half_widths, totals)
        return np.maximum(lows, self.bounds[0]), np.minimum(centres + half_widths, ceilings)

    def _bound_new_series(self, predictions: np.ndarray, tail: float) -> tuple[np.ndarray, np.ndarray]:
        """It may be as small or as large as nearly any other, and more so where the others are few or alike."""
        smallest, largest = np.quantile(self.levels, [tail / 2, 1 - tail / 2])
        multiples = np.outer([1 / _LEAST_NEW_SERIES_FACTOR, _LEAST_NEW_SERIES_FACTOR], predictions)
        return np.minimum(smallest, multiples.min(axis=0)), np.maximum(largest, multiples.max(axis=0))


def fit_ranges(panel: Panel, backtests: Backtests, forecasts: np.ndarray, *, is_central: bool = True) -> Ranges:
    """The ranges of a model of the whole panel, whose `forecasts` have the shape (backtests, series, steps)."""
    noises, levels = _measure_noise(panel)
    origins = backtests.origins - 1
    errors = backtests.actuals - forecasts
    past_noises = noises[:, origins].T
    scaled = divide(errors, _scale_errors(past_noises[..., None], levels[:, origins].T[..., None], forecasts))
    horizon = errors.shape[2]
    growth = _fit_growth(scaled)
    scaled /= np.arange(1, horizon + 1) ** growth

    # A series that erred more than its noise would say gets a wider range. No backtest is judged by its own error.
    sizes = average(np.abs(scaled), axis=2)
    logs = np.log(np.clip(divide(sizes, take_median(sizes.ravel(), axis=0)), 1 / _MOST_OWN_FACTOR, _MOST_OWN_FACTOR))
    sums = np.nansum(logs, axis=0)
    counts = np.sum(~np.isnan(logs), axis=0) + _PRIOR_BACKTESTS
    scaled /= np.exp((sums - fill(logs, 0)) / (counts - 1))[..., None]
    present = scaled[~np.isnan(scaled)]
    if not len(present):
        present = student.ppf(_QUANTILE_LEVELS[1:-1], _PRIOR_FREEDOM)
    return Ranges(
        noises=fill(noises[:, -1], 0),
        own_factors=np.exp(sums / counts),
        levels=fill(levels[:, -1], 0),
        growth=growth,
        quantiles=np.quantile(present, _QUANTILE_LEVELS),
        n_independent=float(len(origins) * np.sqrt(panel.n_series * min(horizon, _MOST_INDEPENDENT_STEPS))),
        bounds=np.array([panel.floor, panel.ceiling]),
        errors=errors,
        past_noises=past_noises,
        shortfalls=_fit_shortfalls(panel, errors, past_noises),
        is_central=is_central,
    )


def _fit_shortfalls(panel: Panel, errors: np.ndarray, past_noises: np.ndarray) -> np.ndarray:
    """Each series' mean error in noises, shape (series,), as far as its share of zeros explains it.

    Any other bias of a few backtests is mostly chance.
    """
    zero_shares = fill(average(np.where(np.isnan(panel.values), np.nan, panel.values == 0)[:, -_NOISE_PERIODS:]), 0)
    mean_errors = zero_shares * average(errors, axis=2)
    explained = np.where(np.isnan(mean_errors), np.nan, zero_shares**2 * past_noises)
    slope = fill(divide(np.nansum(mean_errors), np.nansum(explained)), 0)
    return zero_shares * np.clip(slope, 0, _MOST_SHORTFALL)


def _measure_noise(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each series' usual change and its level at each origin, shape (series, periods)."""
    values = panel.values
    rate = 1 / max(_NOISE_PERIODS, 2 * panel.season)
    sizes = smooth(np.abs(values), rate)
    changes = smooth(np.abs(values - delay(values, 1)), rate)
    seasonal_changes = smooth(np.abs(values - delay(values, panel.season)), rate)
    noises = np.sqrt(changes * fill(seasonal_changes, changes))
    levels = smooth(values, 1 / max(_LEVEL_PERIODS, panel.season))
    return fill(noises, _FIRST_NOISE * sizes) + _LEAST_NOISE * sizes, levels


def _scale_errors(noises: np.ndarray, levels: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
    heights = np.minimum(fill(divide(np.abs(forecasts), np.abs(levels) + noises), 1), _MOST_HEIGHT)
    return noises * (heights + _SIZE_SHIFT) ** _SIZE_POWER


def _fit_growth(scaled: np.ndarray) -> float:
    """The power of the distance with which errors grow, pulled towards the usual one where forecasts are few."""
    sizes = np.abs(scaled).reshape(-1, scaled.shape[2])
    by_step = average(np.sqrt(sizes), axis=0) ** 2  # through the root, a few huge errors decide little
    steps = np.flatnonzero(by_step > 0) + 1
    if len(steps) < 2:
        return _PRIOR_GROWTH
    slope = np.polyfit(np.log(steps), np.log(by_step[steps - 1]), 1)[0]
    weight = len(sizes) / (len(sizes) + _PRIOR_GROWTH_FORECASTS)
    return float(np.clip(weight * slope + (1 - weight) * _PRIOR_GROWTH, *_GROWTH_BOUNDS))
