"""Where datasets lie, by either method, and how far apart."""

from collections.abc import Sequence
from copy import copy
from typing import Protocol

import numpy as np

from kb.advice.cache import cached
from kb.advice.knowledge import Knowledge
from kb.advice.learned import LearnedSpace, fit_learned
from kb.advice.matrices import as_matrix, moments, shared_names
from kb.types.advice import Focusing
from kb.types.characteristics import COUNTS
from kb.types.datasets import Characteristics
from solver.focusing import paper_distances
from solver.names import find_name

_PARTS = 10


class Space(Protocol):
    def place(self, datasets: Sequence[Characteristics]) -> np.ndarray:
        """One row for each dataset."""

    def to_canonical(self, place: np.ndarray) -> np.ndarray:
        """Distances to the datasets that the space was fitted on."""

    def between(self, place: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Distances by the characteristics alone."""


class PaperSpace:
    """Eq. 1, with σ over the canonical datasets."""

    def __init__(self, knowledge: Knowledge, terms: Sequence[tuple[str, float, float]]) -> None:
        known = {*COUNTS, *(name for characteristics in knowledge.characteristics for name in characteristics)}
        terms = terms or [(name, 1.0, 2.0) for name in COUNTS]
        self._names = [find_name(name, sorted(known), "characteristic") for name, _, _ in terms]
        self._weights, self._exponents = np.array([term[1:] for term in terms]).T
        self._canonical = self.place(knowledge.characteristics)
        self._deviations = moments(self._canonical)[1]

    def place(self, datasets: Sequence[Characteristics]) -> np.ndarray:
        return as_matrix(datasets, self._names)

    def to_canonical(self, place: np.ndarray) -> np.ndarray:
        return self.between(place, self._canonical)

    def between(self, place: np.ndarray, others: np.ndarray) -> np.ndarray:
        return paper_distances(place, others, self._deviations, self._weights, self._exponents)


class Geometry:
    """One method's distances on one set of characteristics."""

    def __init__(self, knowledge: Knowledge, focusing: Focusing, target: Characteristics | None = None) -> None:
        self.knowledge = knowledge
        self._terms = focusing.terms
        self.method = focusing.method
        self.names = shared_names(knowledge, target) if self.method == "learned" else ()

    @property
    def key(self) -> tuple:
        return self.knowledge.digest, self.method, self._terms, self.names

    def on(self, knowledge: Knowledge) -> "Geometry":
        """The same characteristics and terms, on other datasets."""
        moved = copy(self)
        moved.knowledge = knowledge
        return moved

    def space(self) -> Space:
        if self.method == "paper":
            return self.fitted_on(self.knowledge)
        return LearnedSpace(self.names, cached(("space", self.key), lambda: fit_learned(self.knowledge, self.names)))

    def fitted_on(self, knowledge: Knowledge) -> Space:
        if self.method == "paper":
            return PaperSpace(knowledge, self._terms)
        return LearnedSpace(self.names, fit_learned(knowledge, self.names))

    def held_out_distances(self, seed: int = 0) -> np.ndarray:
        """From each canonical dataset, in a space fitted without its family; infinite to those left out."""
        return cached(("held out", self.key, seed), lambda: {"distances": self._hold_out(seed)})["distances"]

    def _hold_out(self, seed: int) -> np.ndarray:
        knowledge = self.knowledge
        distances = np.full((len(knowledge), len(knowledge)), np.inf)
        for tested, others in family_splits(knowledge, seed):
            space = self.fitted_on(knowledge.subset(others))
            places = space.place([knowledge.characteristics[position] for position in tested])
            distances[np.ix_(tested, others)] = [space.to_canonical(place) for place in places]
        return distances


def family_splits(knowledge: Knowledge, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    """Ten (tested, others) pairs of positions that never part a family."""
    parts = np.random.RandomState(seed).permutation(len(set(knowledge.families)))[knowledge.families] % _PARTS
    splits = [(np.flatnonzero(parts == part), np.flatnonzero(parts != part)) for part in np.unique(parts)]
    return splits if len(splits) > 1 else []
