"""From which probability on a classifier's predictions are right at a given rate, by its held-out rows.

The stated probabilities only put the rows in order. How often they came true is counted.
"""

from collections.abc import Sequence

import numpy as np

from kb.trials.scoring import ScoredRows
from kb.types.predictions import SureLevel

DEVIATIONS = 1.28  # by which a counted rate must lie above the wanted one, which nine in ten then truly reach
_N_LEVELS = 100


def measure_sure_levels(tested: ScoredRows, deviations: float = DEVIATIONS) -> tuple[SureLevel, ...]:
    """A level for each hundredth of the rows, from all rows to the surest few. None without probabilities."""
    if tested.kind != "probabilities":
        return ()
    classes = tested.classes
    probabilities = select_probabilities(tested.predictions, classes)
    is_right = classes == tested.truth
    cutoffs = np.unique(np.quantile(probabilities, np.arange(_N_LEVELS) / _N_LEVELS))
    cutoffs[0] = 0  # where all rows do, so does a new one that is less sure than any of them
    levels = []
    for cutoff in cutoffs.tolist():
        is_sure = probabilities >= cutoff
        least_rate = _bound_rate(is_right[is_sure], tested.blocks[is_sure], deviations)
        levels.append(SureLevel(cutoff, float(is_sure.mean()), float(is_right[is_sure].mean()), least_rate))
    return tuple(levels)


def find_sure_level(levels: Sequence[SureLevel], rate: float) -> SureLevel | None:
    """The level with the most rows that reaches this rate; None if none does."""
    return next((level for level in levels if level.least_rate >= rate), None)


def select_probabilities(predictions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The probability of the class that each row was given, of shape (rows,)."""
    return predictions[np.arange(len(classes)), classes]


def _bound_rate(is_right: np.ndarray, blocks: np.ndarray, deviations: float) -> float:
    """The low end of Wilson's interval for the share that is right. Rows count less where blocks fail together."""
    rate = is_right.mean()
    count = float(len(is_right))
    squares = np.square(np.bincount(blocks, is_right - rate)).sum()
    if squares:
        count *= min(count * rate * (1 - rate) / squares, 1)
    margin = deviations * np.sqrt(rate * (1 - rate) / count + (deviations / count / 2) ** 2)
    return float((rate + deviations**2 / count / 2 - margin) / (1 + deviations**2 / count))
