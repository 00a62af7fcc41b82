"""The one way from distances to a ranking. Advice, the calibration of reliability and validation all call `rank`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kb.advice.ideal import IdealScores
from kb.types.advice import Focusing
from kb.types.datasets import Characteristics
from solver.focusing import Focus, focus_on


@dataclass(frozen=True, eq=False)
class Candidates:
    """The datasets that a target may lean on: the canonical ones in their order, then any recommended ones.

    One that it may not use is infinitely far. `bases` holds, by position, the basis of each usable recommended one.
    """

    distances: np.ndarray
    reliability: np.ndarray | float = 1.0
    ratings: np.ndarray | float = 1.0
    bases: Mapping[int, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FocusedRanking:
    """`basis` has a weight for each canonical dataset, and `scores` a score for each algorithm."""

    focus: Focus
    basis: np.ndarray
    scores: np.ndarray


def rank(ideal: IdealScores, target: Characteristics, candidates: Candidates, focusing: Focusing) -> FocusedRanking:
    """Eqs. 3 to 5. A recommended neighbour passes its weight on to its own basis, so no chain can loop."""
    focus = focus_on(
        candidates.distances, focusing.n_neighbours, candidates.reliability, candidates.ratings, focusing.threshold
    )
    basis = np.zeros(len(ideal.knowledge))
    for position, weight in zip(focus.indices, focus.weights, strict=True):
        if position < len(basis):
            basis[position] += weight
        else:
            basis += weight * candidates.bases[position]
    usable = np.isfinite(candidates.distances[: len(basis)])
    return FocusedRanking(focus, basis, ideal.recommend(basis, target, usable)[0])
