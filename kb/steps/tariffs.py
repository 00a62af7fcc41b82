"""A tariff as an actuary builds one: numbers in bands, and a factor for each band and level."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import lsq_linear
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin

BAND_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)  # of the rows, below each edge
LEAST_BAND_ROWS = 15
EDGE_DIGITS = 2  # counted from the size of the column's spread
NEWTON_STEPS = 25
MOST_HALVINGS = 20
FIRST_SPREAD = 0.1
LEAST_SPREAD = 1e-3
LEAST_DISPERSION = 1e-6
SETTLED_STEP = 1e-3  # in the logarithm of a factor
LARGEST_LOGARITHM = 50


class Bands(TransformerMixin, BaseEstimator):
    """For each round edge of a column, whether a number reaches it. A penalty then keeps neighbouring bands alike.

    A missing value counts as the median. With `flags_gaps` it also has a feature of its own.
    """

    def __init__(self, flags_gaps: bool = True) -> None:
        self.flags_gaps = flags_gaps

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        numbers = pd.DataFrame(np.asarray(X, dtype=float))
        self.edges_ = [self._edges(column.dropna().to_numpy()) for _, column in numbers.items()]
        self.median_ = numbers.median().fillna(0).to_numpy()
        self.has_gaps_ = numbers.isna().any().to_numpy() & self.flags_gaps
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        numbers = np.asarray(X, dtype=float)
        filled = np.where(np.isnan(numbers), self.median_, numbers)
        reached = [column[:, None] >= edges for column, edges in zip(filled.T, self.edges_, strict=True)]
        return np.hstack([*reached, np.isnan(numbers[:, self.has_gaps_])], dtype=float)

    def _edges(self, values: np.ndarray) -> np.ndarray:
        if not len(values) or not np.ptp(values):
            return np.zeros(0)
        shares = [share for share in BAND_SHARES if min(share, 1 - share) * len(values) >= LEAST_BAND_ROWS]
        edges = np.quantile(values, shares or [0.5], method="higher")
        if edges.min() == values.min():  # such as a flag that is rarely set
            edges = np.append(edges, values[values > values.min()].min())
        spread = np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(values)
        edges = np.unique(np.round(edges, EDGE_DIGITS - 1 - int(np.floor(np.log10(spread)))))
        return edges[(edges > values.min()) & (edges <= values.max())]


class LogLinear(RegressorMixin, BaseEstimator):
    """A generalised linear model with a logarithmic link, for the deviance of this `power`, fitted by Newton's method.

    The coefficients are taken to scatter round 0, by as much as makes the rows likeliest (MacKay's evidence). One whose
    `directions` is 1 is never negative, and one with -1 never positive.
    """

    def __init__(self, power: float = 1, directions: Sequence[int] | None = None) -> None:
        self.power = power
        self.directions = directions

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        mean = np.average(y, weights=weights) or 1.0
        y = y / mean
        terms = np.column_stack([np.ones(len(y)), X])
        directions = np.append(0, self.directions or np.zeros(X.shape[1]))
        bounds = (np.where(directions > 0, 0, -np.inf), np.where(directions < 0, 0, np.inf))
        variance = FIRST_SPREAD**2
        found = np.zeros(terms.shape[1])
        for _ in range(NEWTON_STEPS):
            penalties = np.append(0, np.full(X.shape[1], self._dispersion(y, terms @ found, weights) / variance))
            step, root = self._newton_step(terms, y, weights, found, penalties, bounds)
            found = np.clip(found + step, *bounds)
            # Each coefficient counts as far as the rows, and not the penalty, have settled it.
            settled = 1 - penalties * np.diag(cho_solve((root, False), np.eye(len(found))))
            n_settled = settled[1:][found[1:] != 0].sum()
            variance = max(found[1:] @ found[1:] / max(n_settled, 1), LEAST_SPREAD**2)
            if np.abs(step).max() < SETTLED_STEP:
                break
        self.intercept_ = float(found[0] + np.log(mean))
        self.coef_ = found[1:]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.exp(self.intercept_ + X @ self.coef_)

    def _newton_step(
        self,
        terms: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        start: np.ndarray,
        penalties: np.ndarray,
        bounds: tuple[np.ndarray, np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """A step within the bounds that does not raise the penalised loss, and the Cholesky root of the curvature."""

        def loss(coefficients: np.ndarray) -> float:
            return weights @ self._losses(y, terms @ coefficients) + penalties @ coefficients**2 / 2

        slopes, curvatures = self._derivatives(y, terms @ start)
        scaled = terms * np.sqrt(weights * curvatures)[:, None]
        root = cholesky(scaled.T @ scaled + np.diag(penalties))
        gradient = terms.T @ (weights * slopes) + penalties * start
        aim = root @ start - solve_triangular(root, gradient, trans="T")
        step = lsq_linear(root, aim, bounds, method="bvls").x - start
        before = loss(start)
        shares = 0.5 ** np.arange(MOST_HALVINGS)
        return step * next((share for share in shares if loss(start + share * step) <= before), 0), root

    def _dispersion(self, y: np.ndarray, logarithms: np.ndarray, weights: np.ndarray) -> float:
        """Pearson's: the rows' variance over their mean to the power."""
        means = np.exp(logarithms)
        return max(np.mean(weights * (y - means) ** 2 / means**self.power), LEAST_DISPERSION)

    def _losses(self, y: np.ndarray, logarithms: np.ndarray) -> np.ndarray:
        """Half of each row's deviance, but for a constant."""
        means = np.exp(np.clip(logarithms, -LARGEST_LOGARITHM, LARGEST_LOGARITHM))
        if self.power == 1:
            return means - y * logarithms
        return means ** (2 - self.power) / (2 - self.power) - y * means ** (1 - self.power) / (1 - self.power)

    def _derivatives(self, y: np.ndarray, logarithms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and the second of each row's loss, by its logarithm."""
        expected = np.exp((2 - self.power) * logarithms)
        observed = y * np.exp((1 - self.power) * logarithms)
        return expected - observed, (2 - self.power) * expected + (self.power - 1) * observed
