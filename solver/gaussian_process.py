"""Gaussian process regression with fixed settings: a plane, plus a smooth surface where the data bend."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Kernel:
    """Variances of the plane, the surface and the noise, and the surface's reach in standardised units."""

    plane: float
    surface: float
    reach: float
    noise: float

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        width = max(first.shape[1], 1)
        products = first @ second.T / width
        squares = (first**2).sum(axis=1)[:, None] / width + (second**2).sum(axis=1) / width - 2 * products
        return self.plane * (1 + products) + self.surface * np.exp(-squares / (2 * self.reach**2))


@dataclass(frozen=True, eq=False)
class Fit:
    """A forecast is `kernel(new, points) @ coefficients + means`. `misses` come from fits without the row's group."""

    means: np.ndarray
    coefficients: np.ndarray
    misses: np.ndarray


def fit(kernel: Kernel, points: np.ndarray, outcomes: np.ndarray, groups: np.ndarray) -> Fit:
    """Fit each column of `outcomes` on the rows that know it. A column that none knows has a mean of NaN."""
    covariance = kernel(points, points) + kernel.noise * np.eye(len(points))
    means = np.full(outcomes.shape[1], np.nan)
    coefficients = np.zeros(outcomes.shape)
    misses = np.full(outcomes.shape, np.nan)
    columns_by_rows = defaultdict(list)
    for column, known in enumerate(~np.isnan(outcomes.T)):
        if known.any():
            columns_by_rows[known.tobytes()].append(column)
    for columns in map(np.array, columns_by_rows.values()):
        rows = np.flatnonzero(~np.isnan(outcomes[:, columns[0]]))
        cells = np.ix_(rows, columns)
        precision = np.linalg.inv(covariance[np.ix_(rows, rows)])
        means[columns] = outcomes[cells].mean(axis=0)
        solved = precision @ (outcomes[cells] - means[columns])
        coefficients[cells] = solved
        misses[cells] = solved / np.diag(precision)[:, None]  # right for a group of one
        labels, sizes = np.unique(groups[rows], return_counts=True)
        for group in labels[sizes > 1]:
            inside = np.flatnonzero(groups[rows] == group)
            misses[np.ix_(rows[inside], columns)] = np.linalg.solve(precision[np.ix_(inside, inside)], solved[inside])
    return Fit(means, coefficients, misses)
