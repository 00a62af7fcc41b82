"""An estimator that chooses one setting, and calibrates its probabilities, on rows held out from the training rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import mean_tweedie_deviance
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from kb.steps.splitting import INDEPENDENT, Relation, fit_estimator, inner_folds

TOLERATED_RISE = 1.005  # of the loss from one value to the next, which may be noise
TINY_PROBABILITY = 1e-6
MADE_UP_MISSES = 0.5  # they keep the floor above 0 where all held-out rows are right
FIRST_CALIBRATION = (0.0, -5.0)
CALIBRATION_BOUNDS = ((-7, 7), (-15, 0))


class Wrapper(BaseEstimator):
    """A classifier or a regressor, as its estimator is. Classes are numbered from 0."""

    estimator: Any
    classes_: np.ndarray | None  # None for a regressor

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._predict(X) if self.classes_ is None else self._predict(X).argmax(axis=1)

    @available_if(is_classifier)
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._predict(X)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Tuned(Wrapper):
    """Tries `values` of one setting in turn until they get worse, and then trains on all rows.

    A classifier's scores s become (1 - floor) · softmax(sharpness · s) + floor / classes. `calibration_` holds the
    logarithm of the sharpness and the log odds of the floor. Numbers are judged by the deviance of this `power`.
    """

    def __init__(
        self,
        estimator: Any,
        setting: str | None = None,
        values: Sequence[Any] = (None,),
        n_folds: int = 3,
        power: float = 0,
    ) -> None:
        self.estimator = estimator
        self.setting = setting
        self.values = values
        self.n_folds = n_folds
        self.power = power

    def fit(self, X: np.ndarray, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        self.classes_ = np.unique(y) if is_classifier(self) else None
        folds = inner_folds(X, y, is_classifier(self), self.n_folds, relation)
        tested = np.concatenate([np.flatnonzero(held_out) for _, held_out in folds])
        least_loss = np.inf
        previous_loss = np.inf
        for number, value in enumerate(self.values):
            if number and self.setting == "n_neighbors" and value > len(y) / 2:
                break
            model = clone(self.estimator)
            if self.setting:
                model.set_params(**{self.setting: value})
            scores = np.concatenate(
                [
                    self._scores(
                        fit_estimator(clone(model), X[train], y[train], relation.of_rows(train).weights), X[held_out]
                    )
                    for train, held_out in folds
                ]
            )
            loss, calibration = self._loss_and_calibration(scores, y[tested], relation.of_rows(tested).weights)
            if not number or loss < least_loss:
                least_loss = loss
                self.model_ = model
                self.calibration_ = calibration
            if number and not loss < TOLERATED_RISE * previous_loss:
                break
            previous_loss = loss
        fit_estimator(self.model_, X, y, relation.weights)
        return self

    def _predict(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(self.model_, X)
        return scores if self.classes_ is None else self._calibrate(scores, self.calibration_)

    def _scores(self, model: Any, X: np.ndarray) -> np.ndarray:
        """Numbers of shape (rows,), or else margins or log probabilities of shape (rows, classes)."""
        if self.classes_ is None:
            return model.predict(X)
        if not hasattr(model, "decision_function"):
            return np.log(model.predict_proba(X) + TINY_PROBABILITY)
        margins = model.decision_function(X)
        return np.column_stack([np.zeros(len(margins)), margins]) if margins.ndim == 1 else margins

    def _calibrate(self, scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
        sharpness = np.exp(calibration[0])
        floor = expit(calibration[1])
        return (1 - floor) * softmax(sharpness * scores, axis=1) + floor / scores.shape[1]

    def _loss_and_calibration(
        self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray | None
    ) -> tuple[float, np.ndarray]:
        """The mean squared error or deviance, or the least penalised log loss with the calibration that gives it."""
        if self.power:
            amounts = np.maximum(scores, TINY_PROBABILITY)
            return mean_tweedie_deviance(truth, amounts, sample_weight=weights, power=self.power), np.array([])
        if not is_classifier(self):
            return float(np.average((scores - truth) ** 2, weights=weights)), np.array([])

        def loss(calibration: np.ndarray) -> float:
            of_true_class = self._calibrate(scores, calibration)[np.arange(len(truth)), truth]
            penalty = calibration[0] ** 2 - MADE_UP_MISSES * np.log(expit(calibration[1]))
            return penalty / len(truth) - np.average(np.log(of_true_class), weights=weights)

        best = minimize(loss, FIRST_CALIBRATION, bounds=CALIBRATION_BOUNDS, tol=1e-4)
        return best.fun, best.x
