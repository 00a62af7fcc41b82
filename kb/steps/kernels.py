"""Radial basis features that keep no training row."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import euclidean_distances

from kb.steps.features import LEAST_ROWS

POOL_FACTOR = 10  # rows to choose among, for each centre


class RadialBasis(TransformerMixin, BaseEstimator):
    """Nyström's features of a kernel. Each centre is the mean of a few rows near each other, and no two share a row."""

    def __init__(self, n_centres: int = 300, kernel: str = "rbf") -> None:
        self.n_centres = n_centres
        self.kernel = kernel

    def fit(self, X: np.ndarray, y: object = None) -> Self:
        n_centres = max(min(self.n_centres, len(X) // LEAST_ROWS), 1)
        pool = X[np.random.RandomState(0).permutation(len(X))[: POOL_FACTOR * n_centres]]
        is_taken = np.arange(len(pool)) < n_centres  # the first rows each begin a centre
        centres = []
        for first, distances in enumerate(euclidean_distances(pool[:n_centres], pool)):
            nearest = np.argsort(np.where(is_taken, np.inf, distances))[: LEAST_ROWS - 1]
            is_taken[nearest] = True
            centres.append(pool[[first, *nearest]].mean(axis=0))
        self.features_ = Nystroem(self.kernel, n_components=n_centres, random_state=0).fit(np.array(centres))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Each row's kernel features, with shape (rows, centres)."""
        return self.features_.transform(X)
