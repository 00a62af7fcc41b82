"""The measures of a model's quality. All that differs between them is here.

A score takes the truth, the answers, and weights with a line for each way to weigh the rows. It gives one value for
each line, so that a single call scores every fold, and the table without each of its blocks.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from kb.types.table import Task

if TYPE_CHECKING:
    from numpy import ndarray

    from kb.types.request import Split

Needs = Literal["labels", "order", "probabilities", "numbers"]

LEAST_PROBABILITY = 1e-6  # or one class that training lacked would decide the whole log loss
LEAST_QUALITY = -1.0  # in a ranking, so that one disaster does not decide a mean


@dataclass(frozen=True)
class TrainingLoss:
    """What models and blends minimise. For classes, the answer that `of_rows` gets is the true class's probability."""

    name: str
    of_rows: Callable[[ndarray, ndarray], ndarray]
    quantile: float | None = None  # of the target that does best as the answer for all rows; None for its mean


def _surprise(truth: ndarray, probability: ndarray) -> ndarray:
    import numpy as np  # here, since the commands' help needs the metrics and must not wait for NumPy

    return -np.log(probability)


LOG = TrainingLoss("log", _surprise)
SQUARED = TrainingLoss("squared", lambda truth, answer: (answer - truth) ** 2)
ABSOLUTE = TrainingLoss("absolute", lambda truth, answer: abs(answer - truth), quantile=0.5)


@dataclass(frozen=True)
class Metric:
    """`aim` says in a client's words what it rewards, and `baseline` what the best answer for all rows is.

    One that needs an `order` gets a class against the rest: whether each row is of it, and the row's score for it.
    `sklearn_name` is the function of `sklearn.metrics` that a script calls. `stand_in` is the criterion that ranks in
    its place where the knowledge base lacks it.
    """

    name: str
    task: Task
    title: str
    aim: str
    meaning: str
    baseline: str
    needs: Needs
    score: Callable[[ndarray, ndarray, ndarray], ndarray]
    sklearn_name: str
    training_loss: TrainingLoss = LOG
    is_loss: bool = False
    is_in_target_units: bool = False
    is_relative_to_spread: bool = False
    weighs_classes_alike: bool = False
    threshold_aim: str | None = None  # what a model's threshold is chosen for, where it has two classes
    least: float = 0.0
    stand_in: str | None = None
    stored_as: str | None = None  # where releases have stored and printed it under another name

    @property
    def key(self) -> str:
        """Where a measurement holds it in its own units."""
        return self.stored_as or self.name

    @property
    def criterion(self) -> str:
        """Where a measurement holds it as the ranking uses it: more is better, and a point is 0.01."""
        return f"{self.name}_skill" if self.is_loss else self.key

    @property
    def sign(self) -> int:
        return -1 if self.is_loss else 1

    @property
    def baseline_phrase(self) -> str:
        return "guessing" if self.needs == "order" else f"always answering the {self.baseline}"

    def baseline_under(self, split: Split | None) -> str:
        """The baseline in words, to follow "beats" or "for"."""
        return "the naive forecast" if split and split.kind == "time" else self.baseline_phrase

    def bounded(self, value: float) -> float:
        return min(max(value, self.least), math.inf if self.is_loss else 1.0)

    def in_own_units(self, quality: float, baseline: float | None) -> float:
        """The value that a quality stands for. A loss's is its skill, 1 - loss / the baseline's: NaN without that."""
        if not self.is_loss:
            return quality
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
    """The weight of the cases, and of the other rows, that each threshold flags, from one that flags none."""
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


def _mae(truth: ndarray, numbers: ndarray, weights: ndarray) -> ndarray:
    return _mean(ABSOLUTE.of_rows(truth, numbers), weights)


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
    sklearn_name="accuracy_score",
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
    sklearn_name="balanced_accuracy_score",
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
    sklearn_name="average_precision_score",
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
    sklearn_name="roc_auc_score",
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
    sklearn_name="log_loss",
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
    sklearn_name="brier_score_loss",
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
    sklearn_name="root_mean_squared_error",
    training_loss=SQUARED,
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
    score=_mae,
    sklearn_name="mean_absolute_error",
    training_loss=ABSOLUTE,
    is_loss=True,
    is_in_target_units=True,
    stand_in="accuracy",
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
    sklearn_name="r2_score",
    training_loss=SQUARED,
    is_relative_to_spread=True,
    least=-math.inf,
    stored_as="accuracy",
)

METRICS = {
    metric.name: metric
    for metric in (ACCURACY, BALANCED_ACCURACY, AVERAGE_PRECISION, ROC_AUC, LOG_LOSS, BRIER, RMSE, MAE, R2)
}


def metrics_of(task: str) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.task == task]


def metric_named(name: str, task: str) -> Metric:
    """The task's metric of that name or stored spelling; failing that, the other task's."""
    return next((metric for metric in metrics_of(task) if metric.key == name), METRICS[name])
