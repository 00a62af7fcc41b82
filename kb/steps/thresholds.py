"""The probability from which a row is flagged, chosen on held-out rows."""

import numpy as np

PLATEAU = 0.25  # over the root of the cases: about half the noise of either aim
CLEAR_GAIN = 3  # standard errors, since it is the best of many thresholds


def best_threshold(
    is_case: np.ndarray, probabilities: np.ndarray, aim: str, weights: np.ndarray | None = None
) -> float:
    """The one with the highest "f1", or the highest "youden": the share of cases found less that of false alarms.

    Of those that are nearly as good it is the middle one, which luck moves least. It flags some rows but not all;
    where none does, it is a half.
    """
    weights = np.ones(len(is_case)) if weights is None else weights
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
    worth = f1 if aim == "f1" else youden
    as_good = ends[worth >= worth.max() - PLATEAU / np.sqrt(is_case.sum())]
    last = as_good[len(as_good) // 2]
    return float(falling[last] + falling[last + 1]) / 2


def paying_threshold(
    is_case: np.ndarray, probabilities: np.ndarray, break_even: float, weights: np.ndarray | None = None
) -> float:
    """The probability at which acting breaks even, unless another clearly paid more on these rows."""
    weights = np.ones(len(is_case)) if weights is None else weights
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
