"""The decision rule, from a model's predictions to the classes or numbers that it gives, chosen on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kb.types.metrics import Metric

PLATEAU = 0.25  # over the root of the cases: about half the noise of either aim
CLEAR_GAIN = 3  # standard errors, since it is the best of many thresholds
WHOLE_ROOM = 0.49  # short of a half, so that no prediction lands on a tie
LEAST_PREDICTION = 1e-9  # of the mean outcome, so that a ratio is finite
MOST_FACTOR = 3  # a quantile that is further off is of the wrong shape, and a shift is safer


@dataclass(frozen=True)
class DecisionRule:
    """Trials, model files, reviews, scripts and ONNX files all decide by this.

    Each class's probability is multiplied by its weight, and the greatest wins. With no weights all count alike.
    A number is left as it is, unless it is a quantile: that is multiplied by `factor` and moved by `shift`, so that it
    covers its share of outcomes, and is made whole or not negative where all of those were.
    """

    class_weights: tuple[float, ...] = ()
    factor: float = 1.0
    shift: float = 0.0
    is_whole: bool = False
    is_never_negative: bool = False

    def numbers(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's number. Both arrays have the shape (rows,)."""
        numbers = self.factor * predictions + self.shift
        numbers = np.round(numbers) if self.is_whole else numbers
        return np.maximum(numbers, 0) if self.is_never_negative else numbers

    def classes(self, predictions: np.ndarray) -> np.ndarray:
        """Each row's class as its index, of shape (rows,), from predictions of shape (rows, classes)."""
        weighted = predictions * self.class_weights if self.class_weights else predictions
        return weighted.argmax(axis=1)

    def threshold(self, positive: int) -> float:
        """The probability above which the positive one of two classes wins."""
        if not self.class_weights:
            return 0.5
        return self.class_weights[1 - positive] / sum(self.class_weights)


LIKELIEST_CLASS = DecisionRule()


def threshold_rule(threshold: float, positive: int) -> DecisionRule:
    """The rule for two classes under which the positive one wins if its probability is above the threshold."""
    return DecisionRule((threshold, 1 - threshold) if positive else (1 - threshold, threshold))


def default_rule(metric: Metric, class_sizes: Sequence[float], positive: int | None, kind: str) -> DecisionRule:
    """The rule for the metric that needs no held-out rows. One that is about finding cases favours rare classes.

    `kind` says what the predictions are, and only probabilities are weighted.
    """
    if kind != "probabilities" or not (metric.weighs_classes_alike or metric.threshold_aim):
        return LIKELIEST_CLASS
    if metric.worth and positive is not None:
        return threshold_rule(metric.worth.break_even, positive)
    return DecisionRule(tuple(min(class_sizes) / size for size in class_sizes))


def covering_rule(truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray, metric: Metric) -> DecisionRule:
    """The rule under which the metric's share of these outcomes lies at or below their predictions.

    A model for a quantile covers less of new rows than of its own. A shift makes up for that, or a factor where that
    has the lower loss. Whole outcomes leave some room, since any number that rounds to the same one does as well.
    """
    assert metric.coverage is not None
    level = float(np.clip(metric.coverage + (metric.coverage - 0.5) / len(truth), 0, 1))  # as in conformal prediction
    plain = DecisionRule(is_whole=bool((truth == np.floor(truth)).all()), is_never_negative=bool(truth.min() >= 0))
    ends = truth + np.array([[-WHOLE_ROOM], [WHOLE_ROOM]]) * plain.is_whole

    def nearest(neutral: float, needed: np.ndarray) -> float:
        least, most = (np.quantile(each, level, weights=weights, method="inverted_cdf") for each in needed)
        return float(np.clip(neutral, least, most))

    rules = [replace(plain, shift=nearest(0, ends - predictions))]
    if plain.is_never_negative:
        factor = nearest(1, ends / np.maximum(predictions, LEAST_PREDICTION * (truth.mean() or 1)))
        rules += [replace(plain, factor=factor)] if 1 / MOST_FACTOR < factor < MOST_FACTOR else []
    return min(rules, key=lambda rule: weights @ metric.loss.of_rows(truth, rule.numbers(predictions)))


def best_threshold(is_case: np.ndarray, probabilities: np.ndarray, aim: str, weights: np.ndarray) -> float:
    """The threshold with the highest `aim`: "f1", or "youden", which is the true less the false positive rate.

    Of those that are nearly as good it is the middle one, which noise moves least. It flags some rows but not all;
    where none does, it is a half. All arrays have the shape (rows,).
    """
    order = np.argsort(-probabilities)
    falling = probabilities[order]
    ends = np.flatnonzero(np.diff(falling))
    if not (len(ends) and 0 < is_case.sum() < len(is_case)):
        return 0.5
    cases = weights[is_case].sum()
    flagged = np.cumsum(weights[order])[ends]
    hits = np.cumsum((weights * is_case)[order])[ends]
    f1 = 2 * hits / (flagged + cases)
    youden = hits / cases - (flagged - hits) / (weights.sum() - cases)
    merit = f1 if aim == "f1" else youden
    as_good = ends[merit >= merit.max() - PLATEAU / np.sqrt(is_case.sum())]
    last = as_good[len(as_good) // 2]
    return float(falling[last] + falling[last + 1]) / 2


def paying_threshold(is_case: np.ndarray, probabilities: np.ndarray, break_even: float, weights: np.ndarray) -> float:
    """The threshold for profit: `break_even`, unless another clearly paid more on these rows."""
    order = np.argsort(-probabilities)
    falling = np.concatenate([[1.0], probabilities[order], [0.0]])
    profits = np.append(0, np.cumsum((weights * (is_case - break_even))[order]))
    variances = np.append(0, np.cumsum(weights[order] ** 2)) * break_even * (1 - break_even)
    usual = np.count_nonzero(probabilities > break_even)
    counts = np.flatnonzero(np.diff(falling))
    best = counts[profits[counts].argmax()]
    if profits[best] - profits[usual] <= CLEAR_GAIN * np.sqrt(abs(variances[best] - variances[usual])):
        return break_even
    return float(falling[best] + falling[best + 1]) / 2
