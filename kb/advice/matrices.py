"""Characteristics as columns of numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kb.advice.knowledge import Knowledge
from kb.types.characteristics import MEANINGS, is_characterised
from kb.types.datasets import Characteristics
from solver.focusing import combine


def shared_names(knowledge: Knowledge, target: Characteristics | None = None) -> tuple[str, ...]:
    """The characteristics that a quarter of the canonical datasets have, and that the target could have.

    A measure that is undefined on a characterised target stays in, so one fit serves all such targets.
    """
    counts = Counter(name for known in knowledge.characteristics for name in known)
    names = sorted(name for name, count in counts.items() if 4 * count >= len(knowledge))
    if target is None:
        return tuple(names)
    return tuple(name for name in names if name in target or (name in MEANINGS and is_characterised(target)))


def as_matrix(datasets: Sequence[Characteristics], names: Sequence[str]) -> np.ndarray:
    rows = [[known.get(name, np.nan) for name in names] for known in datasets]
    return np.array(rows, dtype=float).reshape(len(datasets), len(names))


def moments(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation over the rows that know it; 0 where none does."""
    known = np.maximum((~np.isnan(matrix)).sum(axis=0), 1)
    means = np.nansum(matrix, axis=0) / known
    deviations = np.sqrt(np.nansum((matrix - means) ** 2, axis=0) / known)
    return means, np.where(deviations > 1e-12 * np.abs(means), deviations, 0.0)


def standardised(matrix: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """A gap, like a constant column, becomes 0."""
    return np.nan_to_num((matrix - means) / np.where(deviations > 0, deviations, np.inf))


def near_mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each column's mean over the neighbours or, if none of them has it, over all datasets."""
    near = combine(weights, values)[0]
    return np.where(np.isnan(near), combine(np.ones(len(weights)), values)[0], near)
