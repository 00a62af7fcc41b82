"""The one rule from a model's answers to its labels. It is data, which a model file and a script carry."""

from collections.abc import Sequence

import numpy as np

from kb.types.metrics import Metric


def class_weights(metric: Metric, class_sizes: Sequence[float], positive: int | None, gives: str) -> tuple[float, ...]:
    """What each class's probability is multiplied by before the greatest wins; nothing where all count the same.

    This needs no held-out rows. A goal that is about finding cases gives the rare classes their due.
    """
    if not ((metric.weighs_classes_alike or metric.threshold_aim) and gives == "probabilities"):
        return ()
    if metric.worth and positive is not None:
        return as_class_weights(metric.worth.break_even, positive)
    return tuple(min(class_sizes) / size for size in class_sizes)


def as_class_weights(threshold: float, positive: int) -> tuple[float, float]:
    """The weights of two classes under which the positive one wins if its probability is above the threshold."""
    return (threshold, 1 - threshold) if positive else (1 - threshold, threshold)


def threshold_of(weights: Sequence[float], positive: int) -> float:
    """The reverse of `as_class_weights`. With no weights it is a half."""
    return weights[1 - positive] / sum(weights) if weights else 0.5


def decided(answers: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    """Each row's class, as its place."""
    return (answers * weights if weights else answers).argmax(axis=1)
