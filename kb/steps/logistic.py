"""Logistic regression that keeps some features monotone, as a credit scorecard must."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

MOST_ITERATIONS = 300


class MonotoneLogistic(ClassifierMixin, BaseEstimator):
    """For two classes, with the ridge penalty of scikit-learn's `LogisticRegression(C=C)`.

    A coefficient whose `directions` is 1 is never negative, and one with -1 never positive.
    """

    def __init__(self, C: float = 1.0, directions: Sequence[int] | None = None) -> None:
        self.C = C
        self.directions = directions

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_ = np.unique(y)
        is_case = y == self.classes_[-1]
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        shares = weights / weights.sum()
        penalty = 1 / (self.C * weights.sum())

        def loss_and_gradient(found: np.ndarray) -> tuple[float, np.ndarray]:
            slopes = found[1:]
            margins = found[0] + X @ slopes
            errors = shares * (expit(margins) - is_case)
            loss = shares @ (np.logaddexp(0, margins) - is_case * margins) + penalty * slopes @ slopes / 2
            return loss, np.append(errors.sum(), errors @ X + penalty * slopes)

        directions = np.append(0, self.directions or np.zeros(X.shape[1]))
        bounds = np.column_stack([np.where(directions > 0, 0, -np.inf), np.where(directions < 0, 0, np.inf)])
        options = {"maxiter": MOST_ITERATIONS}
        found = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x
        self.intercept_ = found[:1]
        self.coef_ = found[None, 1:]
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.intercept_[0] + X @ self.coef_[0]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.where(self.decision_function(X) > 0, self.classes_[-1], self.classes_[0])
