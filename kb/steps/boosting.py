"""Boosters that are stopped by held-out rows, with an adapter for each library."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from kb.steps.dealing import INDEPENDENT, Relation, inner_folds
from kb.steps.leaves import blank_catboost_leaves, blank_lightgbm_leaves, blank_xgboost_leaves
from kb.steps.tuning import Wrapper

# Where a round is dear, a booster takes fewer and longer steps.
WORK_OF_A_ROUND = 2.5e6  # rows times columns times trees, up to which the settings stay
COLUMNS_OF_OVERHEAD = 20  # a row costs as much as so many more columns
MOST_HASTE = 5
STEP_EXPONENT = 0.75  # under 1, since long steps overshoot
FEW_ROWS = 20


class HistogramBoosting:
    """What differs between libraries. This one is scikit-learn's, and the others say where they differ from it.

    `held_out` has the rows that stop the training, their target and their weights.
    """

    rounds = "max_iter"
    without_stopping: tuple[str, Any] = ("early_stopping", False)

    def __init__(self, n_categories: int) -> None:
        self.categories = list(range(n_categories))

    def typed(self, X: np.ndarray) -> Any:
        return X

    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        # It refuses a column that is all gaps.
        X = np.where(np.isnan(X).all(axis=0), 0, X)
        stopping = dict(zip(("X_val", "y_val", "sample_weight_val"), held_out, strict=True)) if held_out else {}
        model.set_params(categorical_features=self.categories or None).fit(X, y, weights, **stopping)

    def hasten(self, model: Any, haste: float) -> None:
        given = model.get_params()
        rate = given["learning_rate"] * haste**STEP_EXPONENT
        model.set_params(**{self.rounds: round(given[self.rounds] / haste)}, learning_rate=rate)

    def best_rounds(self, model: Any) -> int:
        return int(np.argmax(model.validation_score_))

    def answers(self, model: Any, method: str, X: Any) -> np.ndarray:
        return getattr(model, method)(X)


class LightGBM(HistogramBoosting):
    rounds = "n_estimators"
    without_stopping = ("early_stopping_rounds", None)

    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        stopping = (
            {"eval_X": held_out[0], "eval_y": held_out[1], "eval_sample_weight": [held_out[2]]} if held_out else {}
        )
        model.fit(X, y, sample_weight=weights, categorical_feature=self.categories, **stopping)
        model.evals_result_.clear()  # a learning curve is slow to save
        blank_lightgbm_leaves(model)

    def hasten(self, model: Any, haste: float) -> None:
        super().hasten(model, haste)
        model.set_params(reg_lambda=1.0)  # or long steps diverge

    def best_rounds(self, model: Any) -> int:
        return model.best_iteration_

    def answers(self, model: Any, method: str, X: Any) -> np.ndarray:
        answers = model.booster_.predict(X, num_threads=1)  # the wrapper is slower, and warns of names that it made up
        return np.column_stack([1 - answers, answers]) if method != "predict" and answers.ndim == 1 else answers


class XGBoost(HistogramBoosting):
    rounds = "n_estimators"
    without_stopping = ("early_stopping_rounds", None)

    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        kinds = ["c" if at < len(self.categories) else "q" for at in range(X.shape[1])]
        model.set_params(enable_categorical=True, feature_types=kinds)
        stopping = {"eval_set": [held_out[:2]], "sample_weight_eval_set": [held_out[2]]} if held_out else {}
        model.fit(X, y, sample_weight=weights, verbose=False, **stopping)
        getattr(model, "evals_result_", {}).clear()
        blank_xgboost_leaves(model, X, weights)

    def best_rounds(self, model: Any) -> int:
        return model.best_iteration + 1


class CatBoost(HistogramBoosting):
    rounds = "iterations"
    without_stopping = ("use_best_model", False)

    def typed(self, X: np.ndarray) -> Any:
        """The rows with their codes as whole numbers, as CatBoost needs them."""
        if not self.categories:
            return X
        codes = np.nan_to_num(X[:, self.categories], nan=-1).astype(int)
        numbers = X[:, len(self.categories) :]
        if len(X) < FEW_ROWS:  # a frame takes longer than they do
            return np.hstack([codes.astype(object), numbers])
        return pd.concat([pd.DataFrame(codes), pd.DataFrame(numbers)], axis=1, ignore_index=True)

    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        from catboost import Pool

        if directions := model.get_params().get("monotone_constraints"):
            model.set_params(monotone_constraints=list(directions))  # it takes no tuple, and cannot clone a list
        stopping = Pool(*held_out[:2], cat_features=self.categories, weight=held_out[2]) if held_out else None
        model.fit(X, y, sample_weight=weights, cat_features=self.categories, eval_set=stopping)
        blank_catboost_leaves(model, X, weights)

    def best_rounds(self, model: Any) -> int:
        return model.tree_count_

    def answers(self, model: Any, method: str, X: Any) -> np.ndarray:
        return getattr(model, method)(X, thread_count=1)


ADAPTERS = {"sklearn": HistogramBoosting, "lightgbm": LightGBM, "xgboost": XGBoost, "catboost": CatBoost}


class EarlyStopped(Wrapper):
    """The mean of a few boosters, each stopped by other held-out rows. The first `n_categories` columns are codes.

    In time order the latest rows stop one booster, which is then trained again on all, since those matter most.
    There a row's weight falls by the factor e^`decay` over the span.
    """

    def __init__(self, estimator: Any, n_categories: int = 0, n_models: int = 5, decay: float = 0) -> None:
        self.estimator = estimator
        self.n_categories = n_categories
        self.n_models = n_models
        self.decay = decay

    def fit(self, X: np.ndarray, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        self.classes_ = np.unique(y) if is_classifier(self) else None
        adapter = self._adapter()
        booster = clone(self.estimator)
        trees = y.max() + 1 if is_classifier(self) and y.max() > 1 else 1
        haste = len(y) * (X.shape[1] + COLUMNS_OF_OVERHEAD) * trees / WORK_OF_A_ROUND
        if haste > 1:
            adapter.hasten(booster, min(haste, MOST_HASTE))
        self.models_ = []
        for train, held_out in inner_folds(X, y, is_classifier(self), self.n_models, relation):
            model = clone(booster)
            stopping = (adapter.typed(X[held_out]), y[held_out], relation.of_rows(held_out).weights)
            adapter.fit(model, adapter.typed(X[train]), y[train], stopping, self._weights(relation.of_rows(train)))
            if relation.times is not None:
                rounds = max(round(adapter.best_rounds(model) / train.mean()), 1)
                model = clone(booster).set_params(**dict([adapter.without_stopping, (adapter.rounds, rounds)]))
                adapter.fit(model, adapter.typed(X), y, None, self._weights(relation))
            self.models_.append(model)
        return self

    def _weights(self, relation: Relation) -> np.ndarray | None:
        if relation.times is None or not self.decay:
            return relation.weights
        ages = (relation.times.max() - relation.times) / (np.ptp(relation.times) or 1)
        return relation.weighted_by(np.exp(-self.decay * ages)).weights

    def _answers(self, X: np.ndarray) -> np.ndarray:
        adapter = self._adapter()
        method = "predict" if self.classes_ is None else "predict_proba"
        rows = adapter.typed(X)
        return np.mean([adapter.answers(model, method, rows) for model in self.models_], axis=0, dtype=float)

    def _adapter(self) -> HistogramBoosting:
        library = type(self.estimator).__module__.partition(".")[0]
        return ADAPTERS[library](self.n_categories)
