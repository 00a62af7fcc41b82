"""Which rows get the positive class: by the model's own rule, by a threshold, or as the likeliest so many."""

from collections.abc import Sequence

import numpy as np

from kb.trials.decisions import decided


def top_rows(scores: np.ndarray, count: int) -> np.ndarray:
    """Whether each row is among those with the highest scores. Of equal ones, the earlier rows are."""
    is_flagged = np.zeros(len(scores), dtype=bool)
    is_flagged[np.argsort(-scores, kind="stable")[:count]] = True
    return is_flagged


def with_flags(
    answers: np.ndarray, class_weights: Sequence[float], positive: int, is_flagged: np.ndarray
) -> np.ndarray:
    """Each row's class, as its place: the positive one if it is flagged, or else the rule's pick of the others."""
    others = answers.copy()
    others[:, positive] = -np.inf
    return np.where(is_flagged, positive, decided(others, class_weights))
