"""The one way from distances to a ranking. Advice, the calibration of reliability and validation all call `rank`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kb.advice.ideal import IdealScores
from kb.advice.knowledge import Knowledge
from kb.types.advice import Focusing
from kb.types.characteristics import RELATIONS
from kb.types.datasets import Characteristics
from solver.focusing import Focus, focus_on

_FIXED_RANKING_FAMILIES = 15  # for related rows, the fixed ranking counts as much as so many measured families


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
    basis = _flatten_focus(focus, candidates, ideal.knowledge, find_fixed_share(ideal.knowledge, target, focusing))
    usable = np.isfinite(candidates.distances[: len(basis)])
    return FocusedRanking(focus, basis, ideal.recommend(basis, target, usable)[0])


def find_fixed_share(knowledge: Knowledge, target: Characteristics, focusing: Focusing) -> float:
    """The share of an advice that is the fixed ranking: the mean over all datasets, whether near or not.

    It is 0 for independent rows. Few datasets of related rows were measured, and noisily, so their neighbours mislead.
    """
    relation = next((name for name in RELATIONS.values() if target.get(name)), None)
    if relation is None or focusing.method != "learned":
        return 0.0
    is_alike = np.array([bool(known.get(relation)) for known in knowledge.characteristics])
    n_families = len(set(knowledge.families[is_alike]))
    return _FIXED_RANKING_FAMILIES / (_FIXED_RANKING_FAMILIES + n_families)


def _flatten_focus(focus: Focus, candidates: Candidates, knowledge: Knowledge, fixed_share: float) -> np.ndarray:
    """The basis: a weight for each canonical dataset, shape (datasets,).

    A canonical neighbour gives `fixed_share` of its weight to all usable ones. A recommended one's basis has done so.
    """
    basis = np.zeros(len(knowledge))
    trust = (np.isfinite(candidates.distances) * candidates.ratings)[: len(basis)]
    for position, weight in zip(focus.indices, focus.weights, strict=True):
        if position < len(basis):
            basis[position] += (1 - fixed_share) * weight
            basis += fixed_share * weight * trust / trust.sum()
        else:
            basis += weight * candidates.bases[position]
    return basis
