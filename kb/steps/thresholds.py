"""The probability from which a row is flagged, chosen on held-out rows."""

import numpy as np


def best_threshold(is_case: np.ndarray, probabilities: np.ndarray, aim: str) -> float:
    """The one with the highest "f1", or the highest "youden": the share of cases found less that of false alarms.

    It lies halfway between two rows' probabilities, and flags some rows but not all. With no such cut it is a half.
    """
    order = np.argsort(-probabilities)
    falling = probabilities[order]
    ends = np.flatnonzero(np.diff(falling))
    n_cases = is_case.sum()
    if not (len(ends) and 0 < n_cases < len(is_case)):
        return 0.5
    flagged = ends + 1
    hits = np.cumsum(is_case[order])[ends]
    if aim == "f1":
        worth = 2 * hits / (flagged + n_cases)
    else:
        worth = hits / n_cases - (flagged - hits) / (len(is_case) - n_cases)
    last = ends[worth.argmax()]
    return float(falling[last] + falling[last + 1]) / 2
