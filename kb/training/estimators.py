"""Estimators that choose their own settings on rows held out from the training rows.

Model files name these classes and scripts carry copies of them, so they keep their names and import nothing of METAL's.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if


def inner_folds(X: np.ndarray, y: np.ndarray, classifies: bool, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks of the rows to train on and to hold out: up to `most` fifths, and fewer where a fit is dear."""
    order = np.random.RandomState(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")] if classifies else order
    parts = np.argsort(order) % (10 if len(y) > 20_000 else 5)
    if classifies:
        parts[np.bincount(y)[y] == 1] = -1  # every model must learn every class
    work = len(y) * max(X.shape[1] * (y.max() if classifies else 1), 25)
    for part in np.unique(parts[parts >= 0])[: int(np.clip(300_000 // work, 1, most))]:
        yield parts != part, parts == part


class Wrapper(BaseEstimator):
    """A classifier or a regressor, as its estimator is. Classes are numbered from 0."""

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._answers(X).argmax(axis=1) if is_classifier(self) else self._answers(X)

    @available_if(is_classifier)
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._answers(X)

    def _answers(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class EarlyStopped(Wrapper):
    """The mean of a few boosters, each stopped by other held-out rows. The first `n_categories` columns are codes."""

    def __init__(self, estimator: Any, n_categories: int = 0, n_models: int = 5) -> None:
        self.estimator, self.n_categories, self.n_models = estimator, n_categories, n_models

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, self.models_, X = np.unique(y) if is_classifier(self) else None, [], self._typed(X)
        codes, library = list(range(self.n_categories)), self._library()
        settings: dict[str, dict[str, Any]] = {
            "xgboost": {
                "enable_categorical": True,
                "feature_types": ["q" if at >= len(codes) else "c" for at in range(X.shape[1])],
            },
            "sklearn": {"categorical_features": codes or None},
        }
        for train, held_out in inner_folds(X, y, is_classifier(self), self.n_models):
            pair = X[held_out], y[held_out]
            arguments: dict[str, dict[str, Any]] = {
                "lightgbm": {"eval_X": pair[0], "eval_y": pair[1], "categorical_feature": codes},
                "xgboost": {"eval_set": [pair], "verbose": False},
                "catboost": {"eval_set": pair, "cat_features": codes},
                "sklearn": {"X_val": pair[0], "y_val": pair[1]},
            }
            model = clone(self.estimator).set_params(**settings.get(library, {}), **self._pace(X, y))
            self.models_.append(model.fit(X[train], y[train], **arguments[library]))
            getattr(model, "evals_result_", {}).clear()  # a learning curve is slow to save
        return self

    def _answers(self, X: np.ndarray) -> np.ndarray:
        method, X = "predict_proba" if is_classifier(self) else "predict", self._typed(X)
        return np.mean([getattr(model, method)(X) for model in self.models_], axis=0, dtype=float)

    def _pace(self, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
        """Fewer and longer steps where a round is dear: on many rows or columns, or with a tree for each class."""
        trees = y.max() + 1 if is_classifier(self) and y.max() > 1 else 1
        if (haste := min(len(y) * (X.shape[1] + 20) * trees / 2.5e6, 5)) <= 1:
            return {}
        given = self.estimator.get_params()
        rounds = next(name for name in ("n_estimators", "iterations", "max_iter") if name in given)
        pace = {rounds: round(given[rounds] / haste), "learning_rate": given["learning_rate"] * haste**0.75}
        return pace | ({"reg_lambda": 1.0} if self._library() == "lightgbm" else {})  # or long steps diverge

    def _library(self) -> str:
        return type(self.estimator).__module__.partition(".")[0]

    def _typed(self, X: np.ndarray) -> Any:
        """CatBoost takes codes only as whole numbers."""
        if self._library() != "catboost" or not self.n_categories:
            return X
        codes = np.nan_to_num(X[:, : self.n_categories], nan=-1).astype(int)
        if len(X) < 20:  # a frame takes longer than a few rows do
            return np.hstack([codes.astype(object), X[:, self.n_categories :]])
        return pd.concat([pd.DataFrame(codes), pd.DataFrame(X[:, self.n_categories :])], axis=1, ignore_index=True)


class Tuned(Wrapper):
    """Tries `values` of one setting in turn until they get worse, and then trains on all rows.

    A classifier's scores become probabilities by a temperature and a floor, which are fitted on the held-out rows too.
    """

    def __init__(
        self, estimator: Any, setting: str | None = None, values: Sequence[Any] = (None,), n_folds: int = 3
    ) -> None:
        self.estimator, self.setting, self.values, self.n_folds = estimator, setting, values, n_folds

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y) if is_classifier(self) else None
        folds = list(inner_folds(X, y, is_classifier(self), self.n_folds))
        tried: list[tuple[float, np.ndarray, Any]] = []
        truth = np.concatenate([y[held_out] for _, held_out in folds])
        for value in self.values:
            if tried and self.setting == "n_neighbors" and value > len(y) / 2:
                break
            model = clone(self.estimator).set_params(**({self.setting: value} if self.setting else {}))
            scores = np.concatenate([self._scores(clone(model).fit(X[a], y[a]), X[b]) for a, b in folds])
            tried.append((*self._judged(scores, truth), model))
            if len(tried) > 1 and not tried[-1][0] < 1.005 * tried[-2][0]:
                break
        _, self.calibration_, model = min(tried, key=lambda found: found[0])
        self.model_ = model.fit(X, y)
        return self

    def _answers(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(self.model_, X)
        return self._calibrated(scores, self.calibration_) if is_classifier(self) else scores

    def _scores(self, model: Any, X: np.ndarray) -> np.ndarray:
        if not is_classifier(self):
            return model.predict(X)
        if not hasattr(model, "decision_function"):
            return np.log(model.predict_proba(X) + 1e-6)
        margins = model.decision_function(X)
        return np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins

    def _calibrated(self, scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
        sharpness, floor = np.exp(calibration[0]), expit(calibration[1])
        return (1 - floor) * softmax(sharpness * scores, axis=1) + floor / scores.shape[1]

    def _judged(self, scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and the calibration that gives it. Half a made-up miss and a pull to 1 keep that modest."""
        if not is_classifier(self):
            return float(np.mean((scores - truth) ** 2)), np.array([])

        def loss(calibration: np.ndarray) -> float:
            hits = self._calibrated(scores, calibration)[np.arange(len(truth)), truth]
            return (calibration[0] ** 2 - np.log(hits).sum() - 0.5 * np.log(expit(calibration[1]))) / len(truth)

        best = minimize(loss, [0.0, -5.0], bounds=[(-7, 7), (-15, 0)], tol=1e-4)
        return best.fun, best.x


class Balanced(Wrapper):
    """Predicts the class whose probability most exceeds its share of the rows, which balanced accuracy rewards."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, self.sizes_ = np.unique(y, return_counts=True)
        self.model_ = clone(self.estimator).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self._answers(X) / self.sizes_).argmax(axis=1)

    def _answers(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(X)


class Blend(Wrapper):
    """The weighted mean of several models' numbers or probabilities. With `balances` it decides as `Balanced` does."""

    def __init__(self, estimators: Sequence[Any], weights: Sequence[float], balances: bool = False) -> None:
        self.estimators, self.weights, self.balances = estimators, weights, balances

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimators[0])

    def fit(self, X: Any, y: np.ndarray) -> Self:
        return self.adopt([clone(estimator).fit(X, y) for estimator in self.estimators], y)

    def adopt(self, models: Sequence[Any], y: np.ndarray) -> Self:
        """Take models that are trained already."""
        self.models_ = list(models)
        self.classes_ = np.unique(y) if is_classifier(self) else None
        self.sizes_ = np.unique(y, return_counts=True)[1] if self.balances else None
        return self

    def predict(self, X: Any) -> np.ndarray:
        return (self._answers(X) / self.sizes_).argmax(axis=1) if self.balances else super().predict(X)

    def _answers(self, X: Any) -> np.ndarray:
        method = "predict_proba" if is_classifier(self) else "predict"
        return np.average([getattr(model, method)(X) for model in self.models_], axis=0, weights=self.weights)
