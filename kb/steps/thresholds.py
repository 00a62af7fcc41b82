"""The probability from which a row is flagged, chosen on held-out rows."""

import numpy as np

PLATEAU = 0.25  # over the root of the cases: about half the noise of either aim


def best_threshold(is_case: np.ndarray, probabilities: np.ndarray, aim: str) -> float:
    """The one with the highest "f1", or the highest "youden": the share of cases found less that of false alarms.

    Of those that are nearly as good it is the middle one, which luck moves least. It flags some rows but not all;
    where none does, it is a half.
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
    as_good = ends[worth >= worth.max() - PLATEAU / np.sqrt(n_cases)]
    last = as_good[len(as_good) // 2]
    return float(falling[last] + falling[last + 1]) / 2
