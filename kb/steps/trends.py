"""What a forecaster would fit first: a trend, each entity's level and a linear part, in the form that backtests best.

Time runs from -1 at the first training row to 0 at the last.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from kb.steps.features import LEAST_ROWS, Calendar, Categories, Standardised, count_people
from kb.steps.splitting import Relation

# Under a decay d, a row's weight falls by the factor e^d over the whole span.
DECAYS = (0, 6)
LEVEL_DECAYS = (5, 15, 60)
FEATURE_PENALTIES = (1e-4, 0.05, 1e6)  # for each row; the last leaves the features out
DAMPINGS = (0.0, 0.5, 1.0)  # the share of the trend that goes on
BACKTESTS = ((-0.25, 0.0), (-0.4, -0.1))
MOST_BACKTEST_ROWS = 10_000
SHARPNESS = 6  # a form's weight is its backtests' loss to the power of minus this
LEVEL_PULL = 0.3  # towards no correction, in rows of the last day
SLOPE_PULL = 0.02
SHIFT_SHARE = 0.05  # of the mean, which is added before a logarithm where the target comes near 0
MOST_LOG_RISE = 2.0  # beyond the largest training value
FARTHEST_FEATURE = 8  # deviations
N_CORRECTIONS = len(LEVEL_DECAYS) + 2


@dataclass(frozen=True, eq=False)
class History:
    """Rows as numbers. The last of `features` is the time, and entity 0 stands for all that are too rare to know."""

    features: np.ndarray
    entities: np.ndarray
    n_entities: int
    values: np.ndarray
    weights: np.ndarray

    @property
    def times(self) -> np.ndarray:
        return self.features[:, -1]

    def part(self, rows: np.ndarray, now: float = 0.0) -> "History":
        """These rows, on a clock that shows 0 at `now`."""
        features = self.features[rows]
        features[:, -1] = (features[:, -1] - now) / (1 + now)
        return History(features, self.entities[rows], self.n_entities, self.values[rows], self.weights[rows])

    def sums(self, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.entities, weights, self.n_entities)


def linear_fits(history: History) -> list[tuple[np.ndarray, np.ndarray]]:
    """The coefficients and the entities' levels for each decay and penalty, without and with a trend.

    It is a ridge regression, with the levels eliminated from its equations. They are shrunken by noise over signal.
    """
    X = history.features
    y = history.values
    sizes = history.sums(np.ones(len(y)))
    means = (history.sums(y) / np.maximum(sizes, 1))[history.entities]
    shrinkage = np.clip(np.var(y - means) / (np.var(means) + 1e-12), 1e-3, 1e3)
    fits = []
    for decay in DECAYS:
        weights = history.weights * np.exp(decay * history.times)
        weights /= weights.mean()
        centre = weights @ X / len(y)
        level = weights @ y / len(y)
        weighted = (X - centre) * weights[:, None]
        totals = history.sums(weights) + shrinkage
        feature_sums = np.column_stack([history.sums(column) for column in weighted.T])
        value_sums = history.sums(weights * (y - level))
        gram = weighted.T @ (X - centre) - feature_sums.T @ (feature_sums / totals[:, None])
        moments = weighted.T @ (y - level) - feature_sums.T @ (value_sums / totals)
        for penalty, time_penalty in product(FEATURE_PENALTIES, (FEATURE_PENALTIES[-1], FEATURE_PENALTIES[0])):
            penalties = len(y) * np.append(np.full(X.shape[1] - 1, penalty), time_penalty)
            coefficients = np.linalg.solve(gram + np.diag(penalties), moments)
            levels = (value_sums - feature_sums @ coefficients) / totals
            fits.append((coefficients, levels + level - centre @ coefficients))
    return fits


def corrections(history: History, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each entity's level and slope in the latest residuals, by each way to tell them: none, levels, or a line."""
    levels = np.zeros((N_CORRECTIONS, history.n_entities))
    slopes = np.zeros_like(levels)
    times = history.times
    for way, decay in enumerate(LEVEL_DECAYS, start=1):
        weights = history.weights * np.exp(decay * times)
        common = weights @ residuals / weights.sum()
        levels[way] = common + history.sums(weights * (residuals - common)) / (history.sums(weights) + LEVEL_PULL)
    weights = history.weights * np.exp(LEVEL_DECAYS[0] * times)
    middles = history.sums(weights * times) / (history.sums(weights) + 1e-12)
    offsets = times - middles[history.entities]
    slopes[-1] = history.sums(weights * offsets * residuals) / (history.sums(weights * offsets**2) + SLOPE_PULL)
    levels[-1] = levels[-2]
    return levels, slopes


class Trend(BaseEstimator):
    """It models the target or its logarithm, as the weighted mean of all forms. `entities` tell the series apart.

    Another model learns what it leaves, and `follow` then carries the latest of both models' errors forward.
    """

    def __init__(
        self, time: str, entities: list[str], numbers: list[str], categories: list[str], power: int = 2
    ) -> None:
        self.time = time
        self.entities = entities
        self.numbers = numbers
        self.categories = categories
        self.power = power

    def fit(
        self, X: pd.DataFrame, y: np.ndarray, row_weights: np.ndarray | None = None, people: np.ndarray | None = None
    ) -> Self:
        days = as_days(X[self.time])
        self.last_ = days.max()
        self.span_ = np.ptp(days) or 1.0
        keys, key_of_row = np.unique(self._keys(X), return_inverse=True)
        self.keys_ = keys[count_people(key_of_row, len(keys), people) >= LEAST_ROWS]
        self.categories_ = Categories().fit(X[self.categories], relation=Relation(people=people))
        is_dated = X[self.time].dtype.kind == "M"
        self.calendar_ = Calendar(waves=True, in_order=True, has_trend=False).fit(X[[self.time]]) if is_dated else None
        self.shift_ = 0.0 if y.min() > SHIFT_SHARE**2 * y.mean() else SHIFT_SHARE * y.mean()

        backtests = {}
        for is_logged in (False, True) if y.min() >= 0 and y.max() > 0 else (False,):
            self._take_scale(X, y, is_logged)
            backtests[is_logged] = self._backtested(self._history(X, self.scaled(y), row_weights), y)
        self._take_scale(X, y, min(backtests, key=lambda is_logged: backtests[is_logged].min()))
        losses = backtests[self.is_logged_]
        weights = (losses.min() / losses) ** SHARPNESS
        weights /= weights.sum()

        fits = linear_fits(self._history(X, self.scaled(y), row_weights))
        coefficients, levels = map(np.array, zip(*fits, strict=True))
        self.coefficients_ = weights.sum(axis=(1, 2)) @ coefficients
        self.levels_ = weights.sum(axis=(1, 2)) @ levels
        self.future_slope_ = weights.sum(axis=1) @ DAMPINGS @ coefficients[:, -1]
        self.correction_weights_ = weights.sum(axis=(0, 2))
        return self

    def scaled(self, y: np.ndarray) -> np.ndarray:
        """The target as it is modelled."""
        return ((np.log(y + self.shift_) if self.is_logged_ else y) - self.centre_) / self.unit_

    def fitted(self, X: pd.DataFrame) -> np.ndarray:
        """The linear part on training rows."""
        history = self._history(X, np.zeros(len(X)))
        return history.features @ self.coefficients_ + self.levels_[history.entities]

    def follow(self, X: pd.DataFrame, y: np.ndarray, others: np.ndarray, row_weights: np.ndarray | None) -> None:
        """Learn the latest errors that are left on the training rows, where another model adds `others`."""
        fitted = self.fitted(X) + others
        history = self._history(X, y, row_weights)
        levels, slopes = corrections(history, self.scaled(y) - fitted)
        self.latest_levels_ = self.correction_weights_ @ levels
        self.latest_slopes_ = self.correction_weights_ @ slopes
        self.factor_ = self._factor(fitted, y, history.weights)

    def forecast(self, X: pd.DataFrame, others: np.ndarray) -> np.ndarray:
        """The target in its own units, where another model adds `others`."""
        history = self._history(X, others)
        entities = history.entities
        ahead = np.maximum(history.times, 0)
        back = np.minimum(history.times, 0)
        values = history.features[:, :-1] @ self.coefficients_[:-1] + self.levels_[entities] + others
        values += back * self.coefficients_[-1] + ahead * (self.future_slope_ + self.latest_slopes_[entities])
        values += self.latest_levels_[entities] * np.exp(LEVEL_DECAYS[1] * back)
        return self._unscaled(values, self.factor_)

    def _take_scale(self, X: pd.DataFrame, y: np.ndarray, is_logged: bool) -> None:
        """With the target, the features that are never negative are logged too."""
        self.is_logged_ = is_logged
        numbers = X[self.numbers]
        self.feature_shifts_ = np.where(numbers.min() > 0, 0, SHIFT_SHARE * numbers.mean())
        self.are_logged_ = is_logged & ((numbers.min() >= 0) & (numbers.max() > 0)).to_numpy()
        self.least_features_ = np.nan_to_num(numbers.min().to_numpy(float)) + self.feature_shifts_
        self.standardised_ = Standardised().fit(self._numbers(X))
        values = np.log(y + self.shift_) if is_logged else y
        self.centre_ = values.mean()
        self.unit_ = np.abs(values - self.centre_).mean() or 1.0
        self.largest_ = values.max()

    def _unscaled(self, values: np.ndarray, factor: float) -> np.ndarray:
        values = self.centre_ + self.unit_ * values
        if not self.is_logged_:
            return values
        return factor * np.exp(np.minimum(values, self.largest_ + MOST_LOG_RISE)) - self.shift_

    def _factor(self, fitted: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """What brings a fit of logarithms to the mean. A median needs none."""
        if self.power == 1 or not self.is_logged_:
            return 1.0
        return float(weights @ (y + self.shift_) / (weights @ (self._unscaled(fitted, 1.0) + self.shift_)))

    def _backtested(self, history: History, y: np.ndarray) -> np.ndarray:
        """The loss by linear fit, correction and damping. Each backtest counts alike, however large its errors."""
        is_sampled = np.random.RandomState(0).uniform(size=len(y)) < MOST_BACKTEST_ROWS / len(y)
        logs = np.zeros((2 * len(DECAYS) * len(FEATURE_PENALTIES), N_CORRECTIONS, len(DAMPINGS)))
        for start, end in BACKTESTS:
            is_past = is_sampled & (history.times <= start)
            is_tested = is_sampled & (history.times > start) & (history.times <= end)
            if is_past.sum() < LEAST_ROWS or not is_tested.any() or not np.ptp(history.times[is_past]):
                continue
            now = history.times[is_past].max()
            past = history.part(is_past, now)
            tested = history.part(is_tested, now)
            for form, (coefficients, levels) in enumerate(linear_fits(past)):
                fitted = past.features @ coefficients + levels[past.entities]
                latest_levels, latest_slopes = corrections(past, past.values - fitted)
                values = tested.features[:, :-1] @ coefficients[:-1] + (levels + latest_levels)[:, tested.entities]
                values += latest_slopes[:, tested.entities] * tested.times
                values = values[:, None] + np.outer(DAMPINGS, coefficients[-1] * tested.times)
                errors = self._unscaled(values, self._factor(fitted, y[is_past], past.weights)) - y[is_tested]
                relative = np.abs(errors) / (np.abs(y).max() or 1)
                logs[form] += np.log(np.average(relative**self.power, -1, tested.weights) + 1e-30) * 2 / self.power
        return np.exp(logs / len(BACKTESTS))

    def _history(self, X: pd.DataFrame, values: np.ndarray, weights: np.ndarray | None = None) -> History:
        blocks = [np.clip(self.standardised_.transform(self._numbers(X)), -FARTHEST_FEATURE, FARTHEST_FEATURE)]
        if self.categories:
            blocks.append(self.categories_.transform(X[self.categories]))
        if self.calendar_:
            blocks.append(self.calendar_.transform(X[[self.time]]))
        blocks.append((as_days(X[self.time]) - self.last_) / self.span_)
        entities = 1 + pd.Index(self.keys_).get_indexer(self._keys(X))
        weights = np.ones(len(X)) if weights is None else weights / weights.mean()
        return History(np.nan_to_num(np.column_stack(blocks)), entities, 1 + len(self.keys_), values, weights)

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        numbers = X[self.numbers].to_numpy(float, copy=True)
        logged = self.are_logged_
        shifted = numbers[:, logged] + self.feature_shifts_[logged]
        numbers[:, logged] = np.log(np.maximum(shifted, self.least_features_[logged] / 2))
        return numbers

    def _keys(self, X: pd.DataFrame) -> np.ndarray:
        if not self.entities:
            return np.zeros(len(X), dtype=np.uint64)
        return pd.util.hash_pandas_object(X[self.entities], index=False).to_numpy()


def as_days(column: pd.Series) -> np.ndarray:
    """Dates as days since 1970, and numbers as they are."""
    if column.dtype.kind != "M":
        return column.to_numpy(float)
    return (column.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
