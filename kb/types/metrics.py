"""The measures of a model's quality. All that differs between them is here.

A score function takes the truth, the predictions, and weights of shape (weightings, rows), and returns an array of
shape (weightings,). So a single call scores every fold, or the table without each of its blocks.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from kb.types.losses import ABSOLUTE, LOG, POISSON_DEVIANCE, SQUARED, TWEEDIE_DEVIANCE, Loss, PinballLoss
from kb.types.table import Task

if TYPE_CHECKING:
    from numpy import ndarray

    from kb.types.request import Split

Needs = Literal["labels", "flags", "order", "probabilities", "numbers"]

LEAST_PROBABILITY = 1e-6  # or one class that training lacked would decide the whole log loss
LEAST_QUALITY = -1.0  # in a ranking, so that one disaster does not decide a mean


@dataclass(frozen=True)
class Worth:
    """Acting on a row costs `cost`, and gains `gain` if it is a case. `share` of the rows are cases."""

    gain: float
    cost: float
    share: float = 1.0

    @property
    def break_even(self) -> float:
        """The probability from which acting pays."""
        return self.cost / self.gain


@dataclass(frozen=True)
class Metric:
    """A measure of quality. `aim` says in a client's words what it rewards, and `baseline` names the best constant.

    One that needs an `order` gets a class against the rest: whether each row is of it, and the row's score for it. One
    that needs `flags` gets whether each row is of the positive class, and whether it was given that class. `stand_in`
    is the criterion that ranks in its place where the knowledge base lacks it.
    """

    name: str
    task: Task
    title: str
    aim: str
    meaning: str
    baseline: str
    needs: Needs
    score: Callable[[ndarray, ndarray, ndarray], ndarray]
    loss: Loss = LOG
    is_loss: bool = False
    is_in_target_units: bool = False
    is_relative_to_spread: bool = False
    is_scaled: bool = False  # each error is in the unit of its series, and all series count alike
    weighs_classes_alike: bool = False
    threshold_aim: str | None = None  # what a model's threshold is chosen for, where it has two classes
    least: float = 0.0
    stand_in: str | None = None
    stored_as: str | None = None  # where releases have stored and printed it under another name
    worth: Worth | None = None
    coverage: float | None = None  # the share of outcomes that a model's predictions are calibrated to cover

    @property
    def key(self) -> str:
        """The key under which a measurement holds it in its own units."""
        return self.stored_as or self.name

    @property
    def criterion(self) -> str:
        """The key under which a measurement holds it as the ranking uses it: more is better, and a point is 0.01."""
        return f"{self.name}_skill" if self.is_loss or self.is_profit else self.key

    @property
    def is_profit(self) -> bool:
        return self.needs == "flags"

    @property
    def needs_setting(self) -> bool:
        """Whether it cannot be scored yet, for want of the goal's worth or quantile."""
        return (self.is_profit and not self.worth) or (self.name == "pinball" and not self.coverage)

    @property
    def needs_rule(self) -> bool:
        """Whether it judges the labels that a decision rule gives."""
        return self.needs in ("labels", "flags")

    @property
    def perfect(self) -> float:
        """Its value for a model that makes no mistake."""
        if self.worth:
            return self.worth.share * (self.worth.gain - self.worth.cost)
        return 0.0 if self.is_loss else 1.0

    @property
    def sign(self) -> int:
        return -1 if self.is_loss else 1

    @property
    def baseline_phrase(self) -> str:
        if self.is_profit:
            return self.baseline
        return "guessing" if self.needs == "order" else f"always predicting the {self.baseline}"

    def bounded(self, value: float) -> float:
        """The value, clipped to those that the metric can take."""
        return min(max(value, self.least), math.inf if self.is_loss or self.is_profit else 1.0)

    def in_own_units(self, quality: float, baseline: float | None) -> float:
        """The value that a ranking's quality stands for.

        A loss's quality is its skill, 1 - loss / the baseline's loss, so without a `baseline` the result is NaN.
        """
        if not self.is_loss:
            return quality * self.perfect
        return math.nan if baseline is None else baseline * (1 - quality)


def _mean(values: ndarray, weights: ndarray) -> ndarray:
    return weights @ values.astype(float) / weights.sum(axis=1)


def _accuracy(truth: ndarray, labels: ndarray, weights: ndarray) -> ndarray:
    return _mean(labels == truth, weights)


def _balanced_accuracy(truth: ndarray, labels: ndarray, weights: ndarray) -> ndarray:
    import numpy as np

    recalls = [_mean(labels[truth == label] == label, weights[:, truth == label]) for label in np.unique(truth)]
    return np.nansum(recalls, axis=0) / np.isfinite(recalls).sum(axis=0)


def _counts_above(is_case: ndarray, scores: ndarray, weights: ndarray) -> tuple[ndarray, ndarray]:
    """The weighted true and false positives at each falling threshold, both of shape (weightings, thresholds).

    The first threshold flags no row.
    """
    import numpy as np

    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    weights = weights[:, order]
    flagged = np.pad(weights.cumsum(axis=1)[:, ends], ((0, 0), (1, 0)))
    hits = np.pad((weights * is_case[order]).cumsum(axis=1)[:, ends], ((0, 0), (1, 0)))
    return hits, flagged - hits


def _roc_auc(is_case: ndarray, scores: ndarray, weights: ndarray) -> ndarray:
    hits, false_alarms = _counts_above(is_case, scores, weights)
    areas = (false_alarms[:, 1:] - false_alarms[:, :-1]) * (hits[:, 1:] + hits[:, :-1]) / 2
    return areas.sum(axis=1) / (hits[:, -1] * false_alarms[:, -1])


def _average_precision(is_case: ndarray, scores: ndarray, weights: ndarray) -> ndarray:
    hits, false_alarms = _counts_above(is_case, scores, weights)
    flagged = hits + false_alarms
    precisions = hits / (flagged + (flagged == 0))
    return ((hits[:, 1:] - hits[:, :-1]) * precisions[:, 1:]).sum(axis=1) / hits[:, -1]


def of_true_class(truth: ndarray, probabilities: ndarray) -> ndarray:
    """The probability that each row's true class was given, of shape (rows,). It is never 0."""
    import numpy as np

    shares = probabilities.clip(LEAST_PROBABILITY, 1)
    return shares[np.arange(len(truth)), truth] / shares.sum(axis=1)


def _log_loss(truth: ndarray, probabilities: ndarray, weights: ndarray) -> ndarray:
    return _mean(LOG.of_rows(truth, of_true_class(truth, probabilities)), weights)


def _brier(truth: ndarray, probabilities: ndarray, weights: ndarray) -> ndarray:
    squared_errors = (probabilities**2).sum(axis=1) - 2 * of_true_class(truth, probabilities) + 1
    return _mean(squared_errors, weights) / (2 if probabilities.shape[1] == 2 else 1)


def _rmse(truth: ndarray, numbers: ndarray, weights: ndarray) -> ndarray:
    errors = numbers - truth
    unit = abs(errors).max() or 1  # so that squares stay finite
    return unit * _mean((errors / unit) ** 2, weights) ** 0.5


def _mean_loss(loss: Loss, truth: ndarray, numbers: ndarray, weights: ndarray) -> ndarray:
    return _mean(loss.of_rows(truth, numbers), weights)


def _profit(worth: Worth, is_case: ndarray, is_flagged: ndarray, weights: ndarray) -> ndarray:
    return _mean(is_flagged * (worth.gain * is_case - worth.cost), weights)


def _r2(truth: ndarray, numbers: ndarray, weights: ndarray) -> ndarray:
    import numpy as np

    deviations = truth - truth.mean()
    unit = abs(deviations).max() or 1
    variances = _mean((deviations / unit) ** 2, weights) - _mean(deviations / unit, weights) ** 2
    unexplained = _mean(((numbers - truth) / unit) ** 2, weights)
    return 1 - unexplained / np.where(variances > np.finfo(float).eps, variances, np.nan)


ACCURACY = Metric(
    name="accuracy",
    task="classification",
    title="accuracy",
    aim="The right label",
    meaning="Accuracy is the share of rows that get the right label.",
    baseline="majority class",
    needs="labels",
    score=_accuracy,
)
BALANCED_ACCURACY = Metric(
    name="balanced_accuracy",
    task="classification",
    title="balanced accuracy",
    aim="The right label, all classes counting alike",
    meaning="Balanced accuracy is the share of right labels within each class, averaged over the classes.",
    baseline="majority class",
    needs="labels",
    score=_balanced_accuracy,
    weighs_classes_alike=True,
)
AVERAGE_PRECISION = Metric(
    name="average_precision",
    task="classification",
    title="average precision",
    aim="Finding the rare cases",
    meaning="Average precision is how often a flagged case is a real one, averaged over all thresholds.",
    baseline="majority class",
    needs="order",
    score=_average_precision,
    threshold_aim="f1",
    stand_in="roc_auc",
)
ROC_AUC = Metric(
    name="roc_auc",
    task="classification",
    title="ROC AUC",
    aim="Putting cases in order of likelihood",
    meaning="ROC AUC is how often a real case is scored above another row: 0.5 is guessing, and 1 is perfect.",
    baseline="majority class",
    needs="order",
    score=_roc_auc,
    threshold_aim="youden",
)
LOG_LOSS = Metric(
    name="log_loss",
    task="classification",
    title="log loss",
    aim="Probabilities that can be trusted",
    meaning="Log loss judges probabilities, and punishes being sure and wrong. Lower is better.",
    baseline="class shares",
    needs="probabilities",
    score=_log_loss,
    is_loss=True,
    stand_in="roc_auc",
)
BRIER = Metric(
    name="brier",
    task="classification",
    title="Brier score",
    aim="Probabilities, with gross misses counting less",
    meaning="The Brier score is the mean squared error of the probabilities. Lower is better.",
    baseline="class shares",
    needs="probabilities",
    score=_brier,
    is_loss=True,
    stand_in="roc_auc",
)
RMSE = Metric(
    name="rmse",
    task="regression",
    title="RMSE",
    aim="Small errors, where large ones hurt most",
    meaning="RMSE is the error in the target's units, with large misses counting extra. Lower is better.",
    baseline="mean",
    needs="numbers",
    score=_rmse,
    loss=SQUARED,
    is_loss=True,
    is_in_target_units=True,
    stand_in="accuracy",
)
MAE = Metric(
    name="mae",
    task="regression",
    title="MAE",
    aim="A small error on average",
    meaning="MAE is the mean absolute error, in the target's units. Lower is better.",
    baseline="median",
    needs="numbers",
    score=partial(_mean_loss, ABSOLUTE),
    loss=ABSOLUTE,
    is_loss=True,
    is_in_target_units=True,
    stand_in="accuracy",
)
MASE = replace(
    MAE,
    name="mase",
    title="MASE",
    aim="Small errors, all series counting alike",
    meaning="MASE is each series' mean error over its usual change in a season, averaged. Lower is better.",
    is_in_target_units=False,
    is_scaled=True,
    stand_in=MAE.criterion,
)
R2 = Metric(
    name="r2",
    task="regression",
    title="R²",
    aim="Explaining most of the variation",
    meaning="R² is the share of the target's variation that is explained: 0 is as good as its mean, and 1 is perfect.",
    baseline="mean",
    needs="numbers",
    score=_r2,
    loss=SQUARED,
    is_relative_to_spread=True,
    least=-math.inf,
    stored_as="accuracy",
)

POISSON = Metric(
    name="poisson",
    task="regression",
    title="Poisson deviance",
    aim="Counts, such as of claims or visits",
    meaning="Poisson deviance is the error of a count, allowing for larger counts to scatter more. Lower is better.",
    baseline="mean",
    needs="numbers",
    score=partial(_mean_loss, POISSON_DEVIANCE),
    loss=POISSON_DEVIANCE,
    is_loss=True,
    is_in_target_units=True,
    stand_in="accuracy",
)
TWEEDIE = replace(
    POISSON,
    name="tweedie",
    title="Tweedie deviance",
    aim="Amounts that are often 0, such as claims",
    meaning="Tweedie deviance is the error of an amount that is often 0 and sometimes large. Lower is better.",
    score=partial(_mean_loss, TWEEDIE_DEVIANCE),
    loss=TWEEDIE_DEVIANCE,
)
# It is scored only as `profit_at` prices it.
PROFIT = Metric(
    name="profit",
    task="classification",
    title="profit per row",
    aim="Profit from acting on the right rows",
    meaning="Profit per row is what acting on the flagged rows gains less what it costs, spread over all rows.",
    baseline="acting on all rows or on none",
    needs="flags",
    score=partial(_profit, Worth(math.nan, math.nan)),
    is_in_target_units=True,
    threshold_aim="profit",
    least=-math.inf,
    stand_in="average_precision",
)
# It is scored only at the quantile that `pinball_at` gives it.
PINBALL = Metric(
    name="pinball",
    task="regression",
    title="pinball loss",
    aim="Enough for most outcomes, as with stock",
    meaning="Pinball loss judges a quantile: for 0.9, a shortfall counts nine times a surplus. Lower is better.",
    baseline="same quantile of all rows",
    needs="numbers",
    score=partial(_mean_loss, PinballLoss("pinball", math.nan)),
    loss=PinballLoss("pinball", math.nan),
    is_loss=True,
    is_in_target_units=True,
    stand_in=MAE.criterion,
)
_OF_CLASSES = (ACCURACY, BALANCED_ACCURACY, AVERAGE_PRECISION, ROC_AUC, LOG_LOSS, BRIER, PROFIT)
METRICS = {metric.name: metric for metric in (*_OF_CLASSES, RMSE, MAE, R2, POISSON, TWEEDIE, PINBALL, MASE)}


def describe_baseline(metric: Metric, split: Split | None) -> str:
    """The metric's baseline in words, to follow "beats" or "for"."""
    return "the naive forecast" if split and split.kind == "time" else metric.baseline_phrase


def profit_at(worth: Worth) -> Metric:
    return replace(PROFIT, score=partial(_profit, worth), worth=worth)


def pinball_at(quantile: float) -> Metric:
    loss = replace(PINBALL.loss, quantile=quantile)
    return replace(PINBALL, score=partial(_mean_loss, loss), loss=loss, coverage=quantile)


def metrics_of(task: str) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.task == task]


def metrics_for(
    task: str, worth: Worth | None, least_target: float, quantile: float | None = None, *, is_panel: bool = False
) -> list[Metric]:
    """The task's metrics whose loss allows a target as low as this.

    Profit needs a worth, pinball a quantile, and MASE a panel.
    """
    settled = (
        settle_metric(metric, worth, quantile) for metric in metrics_of(task) if is_panel or not metric.is_scaled
    )
    return [metric for metric in settled if not metric.needs_setting and least_target >= metric.loss.least_target]


def settle_metric(metric: Metric, worth: Worth | None, quantile: float | None) -> Metric:
    """The metric with the goal's worth or quantile in it, if it is one that needs that."""
    if metric is PROFIT and worth:
        return profit_at(worth)
    return pinball_at(quantile) if metric is PINBALL and quantile else metric


def metric_named(name: str, task: str) -> Metric:
    """The task's metric of that name or stored spelling; failing that, the other task's."""
    return next((metric for metric in metrics_of(task) if metric.key == name), METRICS[name])
