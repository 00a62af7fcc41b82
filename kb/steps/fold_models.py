"""A booster as the mean of its fold models, so that the fits of a trial are also the model."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from kb.steps.features import Categories, Centred
from kb.steps.pipeline import ExposurePipeline, columns_of, side_by_side, transform_block
from kb.steps.splitting import INDEPENDENT, MANY_ROWS, Fold, Relation, trial_folds
from kb.types.runs import PARTS


class FoldMean(BaseEstimator):
    """The mean of `pipeline` as fitted on each of a trial's first `n_models` folds, and stopped by its test rows."""

    def __init__(self, pipeline: Any, n_models: int = PARTS, n_classes: int = 0) -> None:
        self.pipeline = pipeline
        self.n_models = n_models
        self.n_classes = n_classes

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        can_spare_less = self.n_models == 1 and len(y) > MANY_ROWS  # the booster itself then holds out only a tenth
        folds = [] if can_spare_less else trial_folds(X, y, relation, PARTS, stratified=bool(self.n_classes))
        if not self.adopt((self.fit_fold(X, y, relation, fold) for fold in folds), y):
            self.pipelines_ = [self._untrained().fit(X, y, relation)]
        return self.balance(X, y, relation.weights)

    def fit_fold(self, X: pd.DataFrame, y: np.ndarray, relation: Relation, fold: Fold) -> Any:
        """The pipeline that has learned from the fold's training rows. Its test rows only say when to stop."""
        places = np.concatenate(fold)
        only_stops = np.arange(len(places)) >= len(fold.train)
        return self._untrained().fit(X.iloc[places], y[places], relation.of_rows(places).stopped_by(only_stops))

    def adopt(self, fold_models: Iterable[Any], y: np.ndarray) -> Self | None:
        """The model of what `fit_fold` gave for the first folds; None if those have not met every class of `y`."""
        self.pipelines_ = []
        unmet = set(np.unique(y)) if self.n_classes else set()
        for fold_model in fold_models:
            self.pipelines_.append(fold_model)
            unmet -= set(fold_model.classes_) if unmet else set()
            if len(self.pipelines_) >= self.n_models and not unmet:
                break
        return self if self.pipelines_ and not unmet else None

    def balance(self, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None) -> Self:
        """The model, rescaled so that it adds up to the target of these rows, if each fold model does on its own."""
        learners = self._learners()
        if getattr(learners[0], "balances", False) and (predicted := np.average(self.predict(X), weights=weights)) > 0:
            for learner in learners:
                learner.rescale(np.average(y, weights=weights) / predicted)
        return self

    @property
    def kind(self) -> str:
        return self.pipelines_[0].kind

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        first = self.pipelines_[0]
        learners = self._learners()
        by_block = [self._transform_block(X, at) for at in range(len(learners[0].blocks))]
        features = (side_by_side([block[fold] for block in by_block], len(X)) for fold in range(len(learners)))
        mean = np.mean([each.predict_features(own) for each, own in zip(learners, features, strict=True)], axis=0)
        return first.read_exposures(X) * mean if isinstance(first, ExposurePipeline) else mean

    def _transform_block(self, X: pd.DataFrame, at: int) -> list[np.ndarray]:
        """Each fold model's features of one block. Pandas' work is done once, since on few rows it is the most."""
        learners = self._learners()
        by_fold = [each.steps_[at] for each in learners]
        first_step = by_fold[0][0]
        columns = columns_of(X, learners[0].blocks[at][0])
        if isinstance(first_step, Categories) and all(steps[0].levels_ == first_step.levels_ for steps in by_fold):
            return [transform_block(columns, by_fold[0])] * len(by_fold)
        block = columns.to_numpy(float) if isinstance(first_step, Centred) else columns
        return [transform_block(block, steps) for steps in by_fold]

    def _learners(self) -> list[Any]:
        return [each.pipeline_ if isinstance(each, ExposurePipeline) else each for each in self.pipelines_]

    def _untrained(self) -> Any:
        return clone(self.pipeline).set_params(n_classes=self.n_classes)
