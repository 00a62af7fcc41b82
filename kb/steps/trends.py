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
    """Rows encoded for the trend: `features` of shape (rows, features), and the other arrays of shape (rows,).

    The last feature is the time. Entity 0 stands for all that are too rare to know.
    """

    features: np.ndarray
    entities: np.ndarray
    n_entities: int
    values: np.ndarray
    weights: np.ndarray

    @property
    def times(self) -> np.ndarray:
        return self.features[:, -1]

    def part(self, rows: np.ndarray, now: float = 0.0) -> "History":
        """The rows of this mask, with their time rescaled to run from -1 to 0 at `now`."""
        features = self.features[rows]
        features[:, -1] = (features[:, -1] - now) / (1 + now)
        return History(features, self.entities[rows], self.n_entities, self.values[rows], self.weights[rows])

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """Each entity's sum of these values of shape (rows,), with shape (entities,)."""
        return np.bincount(self.entities, weights, self.n_entities)


def fit_linear_forms(history: History) -> list[tuple[np.ndarray, np.ndarray]]:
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


def estimate_corrections(history: History, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each entity's level and slope in the latest residuals, both of shape (corrections, entities).

    The corrections are: none, a level for each of `LEVEL_DECAYS`, and a level with a slope.
    """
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
    """A linear model of the target or its logarithm over time. `entities` are the columns that tell the series apart.

    It is the mean of several forms (decay, penalty, correction and damping), weighted by their backtests. Another model
    learns its residuals, and `fit_corrections` then carries the latest errors of both forward.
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
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        row_weights: np.ndarray | None = None,
        people: np.ndarray | None = None,
        delay: float = 0.0,
    ) -> Self:
        days = as_days(X[self.time])
        self.last_ = days.max()
        self.span_ = np.ptp(days) or 1.0
        keys, key_of_row = np.unique(self._hash_entities(X), return_inverse=True)
        self.keys_ = keys[count_people(key_of_row, len(keys), people) >= LEAST_ROWS]
        self.categories_ = Categories().fit(X[self.categories], relation=Relation(people=people))
        is_dated = X[self.time].dtype.kind == "M"
        self.calendar_ = Calendar(waves=True, in_order=True, has_trend=False).fit(X[[self.time]]) if is_dated else None
        self.shift_ = 0.0 if y.min() > SHIFT_SHARE**2 * y.mean() else SHIFT_SHARE * y.mean()

        backtests = {}
        for is_logged in (False, True) if y.min() >= 0 and y.max() > 0 else (False,):
            self._fit_scale(X, y, is_logged)
            history = self._encode_rows(X, self.scale_target(y), row_weights)
            backtests[is_logged] = self._backtest_losses(history, y, delay / self.span_)
        self._fit_scale(X, y, min(backtests, key=lambda is_logged: backtests[is_logged].min()))
        losses = backtests[self.is_logged_]
        weights = (losses.min() / losses) ** SHARPNESS
        weights /= weights.sum()

        fits = fit_linear_forms(self._encode_rows(X, self.scale_target(y), row_weights))
        coefficients, levels = map(np.array, zip(*fits, strict=True))
        self.coefficients_ = weights.sum(axis=(1, 2)) @ coefficients
        self.levels_ = weights.sum(axis=(1, 2)) @ levels
        self.future_slope_ = weights.sum(axis=1) @ DAMPINGS @ coefficients[:, -1]
        self.correction_weights_ = weights.sum(axis=(0, 2))
        return self

    def scale_target(self, y: np.ndarray) -> np.ndarray:
        """The target as it is modelled: perhaps logged, then centred and scaled."""
        return ((np.log(y + self.shift_) if self.is_logged_ else y) - self.centre_) / self.unit_

    def fitted_values(self, X: pd.DataFrame) -> np.ndarray:
        """The linear part on training rows, of shape (rows,), on the scale of `scale_target`."""
        history = self._encode_rows(X, np.zeros(len(X)))
        return history.features @ self.coefficients_ + self.levels_[history.entities]

    def fit_corrections(
        self, X: pd.DataFrame, y: np.ndarray, others: np.ndarray, row_weights: np.ndarray | None
    ) -> None:
        """Learn the latest errors that are left on the training rows, where another model adds `others`."""
        fitted = self.fitted_values(X) + others
        history = self._encode_rows(X, y, row_weights)
        levels, slopes = estimate_corrections(history, self.scale_target(y) - fitted)
        self.latest_levels_ = self.correction_weights_ @ levels
        self.latest_slopes_ = self.correction_weights_ @ slopes
        self.factor_ = self._smearing_factor(fitted, y, history.weights)

    def forecast(self, X: pd.DataFrame, others: np.ndarray) -> np.ndarray:
        """The target in its own units, where another model adds `others`."""
        history = self._encode_rows(X, others)
        entities = history.entities
        ahead = np.maximum(history.times, 0)
        back = np.minimum(history.times, 0)
        values = history.features[:, :-1] @ self.coefficients_[:-1] + self.levels_[entities] + others
        values += back * self.coefficients_[-1] + ahead * (self.future_slope_ + self.latest_slopes_[entities])
        values += self.latest_levels_[entities] * np.exp(LEVEL_DECAYS[1] * back)
        return self._unscale(values, self.factor_)

    def _fit_scale(self, X: pd.DataFrame, y: np.ndarray, is_logged: bool) -> None:
        """Learn how to scale the target and the features. If the target is logged, so are those never negative."""
        self.is_logged_ = is_logged
        numbers = X[self.numbers]
        self.feature_shifts_ = np.where(numbers.min() > 0, 0, SHIFT_SHARE * numbers.mean())
        self.are_logged_ = is_logged & ((numbers.min() >= 0) & (numbers.max() > 0)).to_numpy()
        self.least_features_ = np.nan_to_num(numbers.min().to_numpy(float)) + self.feature_shifts_
        self.standardised_ = Standardised().fit(self._numeric_features(X))
        values = np.log(y + self.shift_) if is_logged else y
        self.centre_ = values.mean()
        self.unit_ = np.abs(values - self.centre_).mean() or 1.0
        self.largest_ = values.max()

    def _unscale(self, values: np.ndarray, factor: float) -> np.ndarray:
        values = self.centre_ + self.unit_ * values
        if not self.is_logged_:
            return values
        return factor * np.exp(np.minimum(values, self.largest_ + MOST_LOG_RISE)) - self.shift_

    def _smearing_factor(self, fitted: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """The factor that brings a fit of logarithms to the target's mean. A median needs none."""
        if self.power == 1 or not self.is_logged_:
            return 1.0
        return float(weights @ (y + self.shift_) / (weights @ (self._unscale(fitted, 1.0) + self.shift_)))

    def _backtest_losses(self, history: History, y: np.ndarray, delay: float) -> np.ndarray:
        """The loss of each form, of shape (linear fits, corrections, dampings). Each backtest counts alike.

        It learns only from rows that lie `delay` before it, as a share of the span.
        """
        is_sampled = np.random.RandomState(0).uniform(size=len(y)) < MOST_BACKTEST_ROWS / len(y)
        logs = np.zeros((2 * len(DECAYS) * len(FEATURE_PENALTIES), N_CORRECTIONS, len(DAMPINGS)))
        for start, end in BACKTESTS:
            is_past = is_sampled & (history.times <= start - delay)
            is_tested = is_sampled & (history.times > start) & (history.times <= end)
            if is_past.sum() < LEAST_ROWS or not is_tested.any() or not np.ptp(history.times[is_past]):
                continue
            now = history.times[is_past].max()
            past = history.part(is_past, now)
            tested = history.part(is_tested, now)
            for form, (coefficients, levels) in enumerate(fit_linear_forms(past)):
                fitted = past.features @ coefficients + levels[past.entities]
                latest_levels, latest_slopes = estimate_corrections(past, past.values - fitted)
                values = tested.features[:, :-1] @ coefficients[:-1] + (levels + latest_levels)[:, tested.entities]
                values += latest_slopes[:, tested.entities] * tested.times
                values = values[:, None] + np.outer(DAMPINGS, coefficients[-1] * tested.times)
                errors = self._unscale(values, self._smearing_factor(fitted, y[is_past], past.weights)) - y[is_tested]
                relative = np.abs(errors) / (np.abs(y).max() or 1)
                logs[form] += np.log(np.average(relative**self.power, -1, tested.weights) + 1e-30) * 2 / self.power
        return np.exp(logs / len(BACKTESTS))

    def _encode_rows(self, X: pd.DataFrame, values: np.ndarray, weights: np.ndarray | None = None) -> History:
        blocks = [np.clip(self.standardised_.transform(self._numeric_features(X)), -FARTHEST_FEATURE, FARTHEST_FEATURE)]
        if self.categories:
            blocks.append(self.categories_.transform(X[self.categories]))
        if self.calendar_:
            blocks.append(self.calendar_.transform(X[[self.time]]))
        blocks.append((as_days(X[self.time]) - self.last_) / self.span_)
        entities = 1 + pd.Index(self.keys_).get_indexer(self._hash_entities(X))
        weights = np.ones(len(X)) if weights is None else weights / weights.mean()
        return History(np.nan_to_num(np.column_stack(blocks)), entities, 1 + len(self.keys_), values, weights)

    def _numeric_features(self, X: pd.DataFrame) -> np.ndarray:
        numbers = X[self.numbers].to_numpy(float, copy=True)
        logged = self.are_logged_
        shifted = numbers[:, logged] + self.feature_shifts_[logged]
        numbers[:, logged] = np.log(np.maximum(shifted, self.least_features_[logged] / 2))
        return numbers

    def _hash_entities(self, X: pd.DataFrame) -> np.ndarray:
        if not self.entities:
            return np.zeros(len(X), dtype=np.uint64)
        return pd.util.hash_pandas_object(X[self.entities], index=False).to_numpy()


def as_days(column: pd.Series) -> np.ndarray:
    """Dates as days since 1970, and numbers as they are."""
    if column.dtype.kind != "M":
        return column.to_numpy(float)
    return (column.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
