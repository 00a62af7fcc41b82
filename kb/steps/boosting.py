"""Boosters that are stopped by held-out rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier

from kb.libraries import BOOSTERS
from kb.libraries.library import Boosting
from kb.steps.features import LEAST_ROWS
from kb.steps.splitting import INDEPENDENT, Relation, inner_folds
from kb.steps.tuning import Wrapper

# Where a round is costly, a booster takes fewer and longer steps.
WORK_OF_A_ROUND = 2.5e6  # rows times columns times trees, up to which the settings stay
COLUMNS_OF_OVERHEAD = 20  # a row costs as much as so many more columns
MOST_HASTE = 5
LEAST_SIGNAL = 3  # standard errors of the correlation of predictions and targets, which luck seldom passes


def count_independent_rows(y: np.ndarray, relation: Relation) -> int:
    """The number of rows, where those of a group count as one."""
    return len(y) if relation.groups is None else len(np.unique(relation.groups))


class EarlyStopped(Wrapper):
    """A booster that is stopped by held-out rows. The first `n_categories` columns are codes.

    In time order the latest rows stop it, and it is then trained again on all, since those matter most. There a row's
    weight falls by the factor e^`decay` over the span. It predicts the mean of `models_`; an old file has several.
    """

    def __init__(self, estimator: Any, n_categories: int = 0, decay: float = 0) -> None:
        self.estimator = estimator
        self.n_categories = n_categories
        self.decay = decay

    def fit(
        self, X: np.ndarray, y: np.ndarray, relation: Relation = INDEPENDENT, stopping: tuple | None = None
    ) -> Self:
        """The fitted booster. `stopping` has the features, the target and the relation of a trial's test rows.

        Those stop it only if it clearly predicts them. On noise, the luckiest round would pass for skill.
        Otherwise some of its own rows give the number of rounds, for which it is trained again on all.
        """
        self.classes_ = np.unique(y) if is_classifier(self) else None
        adapter = self._adapter()
        booster = self._hastened(X, y, len(y) + (len(stopping[1]) if stopping else 0))
        if stopping and count_independent_rows(*stopping[1:]) > LEAST_SIGNAL**2:  # or no correlation could be clear
            self.models_ = [self._fit_booster(clone(booster), X, y, relation, stopping)]
            if self._predicts_clearly(*stopping):
                return self
        ((train, held_out),) = inner_folds(X, y, is_classifier(self), 1, relation)
        own_stopping = (X[held_out], y[held_out], relation.of_rows(held_out))
        model = self._fit_booster(clone(booster), X[train], y[train], relation.of_rows(train), own_stopping)
        if stopping or relation.times is not None:
            rounds = max(round(adapter.best_rounds(model) / (~held_out).mean()), 1)
            model = clone(booster).set_params(**dict([adapter.without_stopping, (adapter.rounds, rounds)]))
            self._fit_booster(model, X, y, relation, None)
        self.models_ = [model]
        return self

    def _hastened(self, X: np.ndarray, y: np.ndarray, n_rows: int) -> Any:
        booster = clone(self.estimator)
        trees = y.max() + 1 if is_classifier(self) and y.max() > 1 else 1
        haste = n_rows * (X.shape[1] + COLUMNS_OF_OVERHEAD) * trees / WORK_OF_A_ROUND
        if haste > 1:
            self._adapter().hasten(booster, min(haste, MOST_HASTE))
        return booster

    def _predicts_clearly(self, X: np.ndarray, y: np.ndarray, relation: Relation) -> bool:
        """Whether its predictions go with these targets beyond chance."""
        truth = y if self.classes_ is None else np.eye(len(self.classes_))[y]
        predictions = self._predict(X)
        truth = truth - truth.mean(axis=0)
        predictions = predictions - predictions.mean(axis=0)
        by_chance = np.sqrt((truth**2).sum() * (predictions**2).sum() / count_independent_rows(y, relation))
        return bool((truth * predictions).sum() > LEAST_SIGNAL * by_chance)

    def _fit_booster(self, model: Any, X: np.ndarray, y: np.ndarray, relation: Relation, stopping: tuple | None) -> Any:
        adapter = self._adapter()
        rows = adapter.as_input(X)
        weights = self._weights(relation)
        held_out = (adapter.as_input(stopping[0]), stopping[1], stopping[2].weights) if stopping else None
        adapter.fit(model, rows, y, held_out, weights)
        adapter.blank_small_leaves(model, rows, weights, LEAST_ROWS)
        return model

    def _weights(self, relation: Relation) -> np.ndarray | None:
        if relation.times is None or not self.decay:
            return relation.weights
        ages = (relation.times.max() - relation.times) / (np.ptp(relation.times) or 1)
        return relation.weighted_by(np.exp(-self.decay * ages)).weights

    def _predict(self, X: np.ndarray) -> np.ndarray:
        adapter = self._adapter()
        method = "predict" if self.classes_ is None else "predict_proba"
        rows = adapter.as_input(X)
        return np.mean([adapter.predict(model, method, rows) for model in self.models_], axis=0, dtype=float)

    def _adapter(self) -> Boosting:
        library = type(self.estimator).__module__.partition(".")[0]
        return BOOSTERS[library](self.n_categories)
