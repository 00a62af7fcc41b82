"""The learned distance: datasets are near when the algorithms are expected to rank alike on them."""

from collections.abc import Sequence

import numpy as np

from kb.advice.cache import Arrays
from kb.advice.features import as_matrix, moments, standardised
from kb.advice.knowledge import Characteristics, Knowledge
from kb.criteria import COSTS
from solver import smoothing
from solver.agreement import mean_ranks

_KERNEL = smoothing.Kernel(plane=1.0, surface=1.0, reach=1.0, noise=0.5)


def _features(datasets: Sequence[Characteristics], names: Sequence[str]) -> np.ndarray:
    return np.arcsinh(as_matrix(datasets, names))


def fit_learned(knowledge: Knowledge, names: Sequence[str]) -> Arrays:
    features = _features(knowledge.characteristics, names)
    means, deviations = moments(features)
    points = standardised(features, means, deviations)
    scales = {"accuracy": 1.0} | dict.fromkeys(COSTS, 0.3)
    ranks = np.hstack([scale * mean_ranks(knowledge.values[c]) for c, scale in scales.items() if c in knowledge.values])
    ranks = np.nan_to_num(ranks - moments(ranks)[0])
    fit = smoothing.fit(_KERNEL, points, ranks, knowledge.families)
    return {"means": means, "deviations": deviations, "points": points, "slopes": fit.coefficients, "ranks": ranks}


class LearnedSpace:
    def __init__(self, names: Sequence[str], arrays: Arrays) -> None:
        self._names, self._arrays = names, arrays

    def place(self, datasets: Sequence[Characteristics]) -> np.ndarray:
        arrays = self._arrays
        points = standardised(_features(datasets, self._names), arrays["means"], arrays["deviations"])
        return _KERNEL(points, arrays["points"]) @ arrays["slopes"]

    def to_canonical(self, place: np.ndarray) -> np.ndarray:
        return self.between(place, self._arrays["ranks"])

    def between(self, place: np.ndarray, others: np.ndarray) -> np.ndarray:
        return ((others - place) ** 2).mean(axis=1)
