"""What a series' past says of a period ahead, as features on the series' own scale.

An example is a series, an origin and a number of steps. Its features use nothing after the origin.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kb.forecasting.grid import DAYS_IN_A_YEAR
from kb.forecasting.panel import Panel
from kb.forecasting.seasons import SeasonalFactors, look_up
from kb.forecasting.smoothing import (
    average,
    average_season_around,
    average_window,
    delay,
    divide,
    fill,
    fill_forward,
    smooth,
    take_median,
)

_LEVEL_RATES = (1.0, 0.5, 0.2, 0.07, 0.02)
_QUICK = 0.1  # the rates at which errors are smoothed
_SLOW = 0.02
_LEVEL_SHARPNESS = 6  # a level's weight is its past error to the power of minus this
_JUDGED_SHARE_OF_HORIZON = 1 / 3
_LEAST_SPREAD = 1e-3  # of the level
_FIRST_SPREAD = 0.2  # of the level, before there is any error
_SLOPE_RATES = (0.25, 0.08, 0.02)
_SEASONS_LOOKED_BACK = 4
_YEARS_LOOKED_BACK = 3
_MOST_GROWTH = 3.0
_MOST_TELLING_MISS = 4  # times the usual one
_DAMPING = 0.97
_RECENT_PERIODS = 7
_SPREAD_SHIFT = 0.1  # keeps a spread in the periods whose factor is next to 0
_LEAST_TELLING_FACTOR = 0.3
_GROWN_SEASONS = 3  # from here on a series' age is not told, or it would stand in for the date
_GROWN_PERIODS = 12


@dataclass(frozen=True, eq=False)
class Examples:
    """`anchors` are a plain forecast, and `spreads` its usual error. All arrays have the shape (examples,).

    Each of the `rivals` is another plain forecast, in spreads above the anchor. `context` tells which to believe.
    """

    anchors: np.ndarray
    spreads: np.ndarray
    rivals: dict[str, np.ndarray]
    context: dict[str, np.ndarray]

    def stack(self) -> np.ndarray:
        """All features, shape (examples, features)."""
        return np.column_stack([*self.rivals.values(), *self.context.values()]).astype(np.float32)


class Lags:
    """The running statistics of a panel without negative values, from which any example is looked up.

    `spreads` has each origin's usual error, shape (series, periods). It is 0 while a series has shown only zeros.
    """

    def __init__(self, panel: Panel, n_steps: int) -> None:
        values = panel.values
        self._panel = panel
        self._filled = panel.fill_missing()
        self._seasons = SeasonalFactors(panel)
        factors = np.where(np.isnan(values), np.nan, self._seasons.past)
        size = smooth(values, _LEVEL_RATES[-1]) / smooth(factors, _LEVEL_RATES[-1])
        self._levels = [_adjust(smooth(values, rate), smooth(factors, rate), size) for rate in _LEVEL_RATES]

        lead = max(1, round(_JUDGED_SHARE_OF_HORIZON * n_steps))
        errors = np.array([smooth(np.abs(values - delay(each, lead) * factors), _SLOW) for each in self._levels])
        weights = fill(divide(errors.min(axis=0), errors), 1) ** _LEVEL_SHARPNESS
        weights /= weights.sum(axis=0)
        self._level = np.sum(weights * self._levels, axis=0)
        self._quickness = np.tensordot(_LEVEL_RATES, weights, 1)

        misses = values - fill(delay(self._level, lead), delay(self._level, 1)) * factors
        # A new level makes a few huge misses, which say nothing of the noise around it.
        limits = _MOST_TELLING_MISS * delay(smooth(np.abs(misses), _SLOW), lead)
        limits[~(limits > 0)] = np.inf
        misses = np.clip(misses, -limits, limits)
        self._recent_error, usual_error = (smooth(np.abs(misses), rate) for rate in (_QUICK, _SLOW))
        self.spreads = fill((self._recent_error + usual_error) / 2, _FIRST_SPREAD * size) + _LEAST_SPREAD * size
        self._bias = smooth(misses, _QUICK)
        self._share_above = smooth(np.where(np.isnan(misses), np.nan, misses > 0), _SLOW)

        self._season_mean = fill_forward(average_window(values, max(panel.season, 2) - 1))
        changes = self._levels[1] - delay(self._levels[1], 1)
        self._slopes = [smooth(changes, rate) for rate in _SLOPE_RATES]
        yearly_changes = (self._season_mean - delay(self._season_mean, panel.season)) / panel.season
        self._slopes.append(yearly_changes)
        self._common_growth = take_median(divide(self._slopes[1], self._level), axis=0)
        self._common_surprise = take_median(divide(self._levels[0] - self._level, self.spreads), axis=0)

        is_zero = np.where(np.isnan(values), np.nan, values == 0)
        self._zero_share = smooth(is_zero, _LEVEL_RATES[3])
        self._seasonal_zero_share = smooth(is_zero, _LEVEL_RATES[2], panel.season)
        periods = np.arange(panel.n_periods)
        self._silence = periods - fill_forward(np.where(values > 0, periods, np.nan))
        self._age = np.cumsum(~np.isnan(values), axis=1)
        self._adjusted = _adjust(values, factors, size)
        self._adjusted_week = average_season_around(self._adjusted, panel.season)

    def describe(self, series: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> Examples:
        """The examples of these series, origins and steps, which all have the shape (examples,)."""
        at = (series, origins)
        factors = self._seasons.foresee(series, origins, steps)
        level = self._level[at]
        anchors = level * factors
        spreads = self.spreads[at] * np.sqrt((factors + _SPREAD_SHIFT) / (1 + _SPREAD_SHIFT))

        forecasts = {
            f"level at rate {rate}": each[at] * factors for rate, each in zip(_LEVEL_RATES, self._levels, strict=True)
        }
        forecasts["last value"] = self._filled[at]
        forecasts["last but one"] = look_up(self._adjusted, series, origins - 1) * factors
        forecasts["last but two"] = look_up(self._adjusted, series, origins - 2) * factors
        forecasts["mean of the last season"] = self._season_mean[at] * factors
        forecasts["level without season"] = level
        recent = np.column_stack([look_up(self._adjusted, series, origins - lag) for lag in range(_RECENT_PERIODS)])
        forecasts["recent median"] = take_median(recent) * factors
        forecasts["recent bias"] = anchors + self._bias[at]
        damped_steps = (1 - _DAMPING**steps) / (1 - _DAMPING)
        for place, slope in enumerate(self._slopes):
            forecasts[f"trend {place + 1}"] = anchors + slope[at] * factors * damped_steps
        forecasts["trend of all series"] = anchors * (1 + self._common_growth[origins] * damped_steps)
        forecasts |= self._look_seasons_back(series, origins, steps, self._panel.season, "season")
        grid = self._panel.grid
        if grid.is_finer_than_days and grid.long_season:
            forecasts |= self._look_seasons_back(series, origins, steps, grid.long_season, "week")
        elif grid.long_season:
            forecasts |= self._look_years_back(series, origins, steps, anchors)

        last_phase = _step_back(origins, steps, self._panel.season)
        context = {
            "steps": steps,
            "seasonal factor": factors,
            "anchor in spreads": divide(anchors, spreads),
            "level": level,
            "quickness": self._quickness[at],
            "recent error": divide(self._recent_error[at], self.spreads[at]),
            "share above": self._share_above[at],
            "surprise of all series": self._common_surprise[origins],
            "share of zeros": self._zero_share[at],
            "share of zeros in this period": look_up(self._seasonal_zero_share, series, last_phase),
            "silence": self._silence[at],
            "age": np.minimum(self._age[at], max(_GROWN_SEASONS * self._panel.season, _GROWN_PERIODS)),
            **self._read_calendar(origins + steps),
        }
        rivals = {name: divide(forecast - anchors, spreads) for name, forecast in forecasts.items()}
        return Examples(anchors, spreads, rivals, context)

    def _look_seasons_back(
        self, series: np.ndarray, origins: np.ndarray, steps: np.ndarray, season: int, name: str
    ) -> dict[str, np.ndarray]:
        if season == 1:
            return {}
        latest = _step_back(origins, steps, season)
        sources = [latest - back * season for back in range(_SEASONS_LOOKED_BACK)]
        values = np.column_stack([look_up(self._filled, series, source) for source in sources])
        # Each is brought up to date by the growth since the origin's own period of that season.
        earlier = [look_up(self._levels[2], series, origins - (back + 1) * season) for back in range(len(sources))]
        growth = np.clip(divide(self._levels[2][series, origins][:, None], np.column_stack(earlier)), 0, _MOST_GROWTH)
        return {
            f"last {name}": values[:, 0],
            f"mean of last {name}s": average(values),
            f"median of last {name}s": take_median(values),
            f"last {name}, grown": values[:, 0] * growth[:, 0],
            f"median of last {name}s, grown": take_median(values * growth),
        }

    def _look_years_back(
        self, series: np.ndarray, origins: np.ndarray, steps: np.ndarray, anchors: np.ndarray
    ) -> dict[str, np.ndarray]:
        """For days: the anchor, moved as the series moved between the same two days of earlier years."""
        panel = self._panel
        year = DAYS_IN_A_YEAR / panel.grid.period_length
        moves: dict[str, list[np.ndarray]] = {"weekday": [], "date": [], "week": []}
        for years in range(1, _YEARS_LOOKED_BACK + 1):
            by_date = round(years * year)
            by_weekday = round(years * year / panel.season) * panel.season
            before = look_up(self._level, series, origins - by_weekday)
            sources = {
                "weekday": (self._adjusted, by_weekday),
                "date": (self._adjusted, by_date),
                "week": (self._adjusted_week, by_date),
            }
            for name, (table, lag) in sources.items():
                periods = np.where(steps + panel.season <= lag, origins + steps - lag, -1)
                moves[name].append(np.minimum(divide(look_up(table, series, periods), before), _MOST_GROWTH))
        return {f"same {name} of last years": anchors * take_median(np.column_stack(moves[name])) for name in moves}

    def _read_calendar(self, periods: np.ndarray) -> dict[str, np.ndarray]:
        panel = self._panel
        grid = panel.grid
        calendar = {}
        if panel.season > 1:
            calendar["period of the season"] = (panel.start + periods) % panel.season
        if grid.clock == "seconds" and grid.long_season:
            dates = pd.DatetimeIndex(grid.stamp(panel.start + periods))
            if grid.is_finer_than_days:
                calendar["weekday"] = dates.day_of_week.to_numpy()
            else:
                calendar["day of the month"] = dates.day.to_numpy()
            if panel.n_periods * grid.period_length > 2 * DAYS_IN_A_YEAR:
                calendar["day of the year"] = dates.day_of_year.to_numpy()
        return calendar


def _adjust(values: np.ndarray, factors: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The values without their season. Those of a dead period say little, and are pulled to the usual level."""
    lacking = np.maximum(_LEAST_TELLING_FACTOR - factors, 0)
    return (values + lacking * usual) / (factors + lacking)


def _step_back(origins: np.ndarray, steps: np.ndarray, season: int) -> np.ndarray:
    """The latest period up to each origin that has the same place in the season as the period `steps` after it."""
    return origins - (-steps % season)
