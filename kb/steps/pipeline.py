"""From a table's columns to an estimator's predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from kb.steps.reweighting import find_fair_weights
from kb.steps.splitting import INDEPENDENT, INNER_PARTS, Relation, fit_estimator, inner_folds
from kb.steps.trends import Trend, as_days

# The explainable boosting machine keeps these for its own plots. Each tells the value of a single row.
_EXTREMES = ("feature_bounds_", "histogram_edges_", "histogram_weights_", "min_target_", "max_target_")


def side_by_side(blocks: list[np.ndarray], n_rows: int) -> np.ndarray:
    """The blocks joined to shape (rows, features), or one column of zeros if a trend has taken the only feature."""
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack(list(map(sparse.csr_matrix, blocks)), format="csr", dtype=float)
    return np.hstack(blocks) if any(block.shape[1] for block in blocks) else np.zeros((n_rows, 1))


def columns_of(X: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The named columns. On one row, taking them by index is several times quicker than by name."""
    place = {name: at for at, name in enumerate(X.columns.tolist())}
    return X.take([place[name] for name in names], axis=1)


def transform_block(block: Any, steps: Sequence[Any]) -> np.ndarray:
    """The features that these fitted steps make of some columns."""
    for step in steps:
        block = step.transform(block) if block.shape[1] else block
    return block


class TablePipeline(BaseEstimator):
    """The feature steps for a table's columns, and the estimator that learns from those features.

    Each of `blocks` is a list of columns, with the steps that make features of them. The estimator gets them all.

    A classifier has `n_classes`, which are numbered from 0. A numeric target is standardised, so that no result depends
    on its unit; with `keeps_sign` it is only scaled. One that was never negative is never predicted so. Each step that
    holds rows out is told how they are related.

    `directions` has 1 for each block whose rise never lowers the number or the probability of class 1, -1 for the
    reverse, and else 0. The estimator takes them as its `direction_setting`. With `balances`, the predictions for the
    training rows add up to their target. With `reweighs`, the estimator's rows are weighted so that it errs more alike
    in the relation's protected groups.
    """

    reweighs = False  # for model files from before that setting

    def __init__(
        self,
        blocks: list[tuple[list[str], list[Any]]],
        estimator: Any,
        n_classes: int = 0,
        keeps_sign: bool = False,
        directions: Sequence[int] = (),
        direction_setting: str = "",
        balances: bool = False,
        reweighs: bool = False,
    ) -> None:
        self.blocks = blocks
        self.estimator = estimator
        self.n_classes = n_classes
        self.keeps_sign = keeps_sign
        self.directions = directions
        self.direction_setting = direction_setting
        self.balances = balances
        self.reweighs = reweighs

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        if relation.weights is not None and not relation.weights.all():  # some libraries refuse a weight of 0
            counted = np.flatnonzero(relation.weights)
            return self.fit(X.iloc[counted], y[counted], relation.of_rows(counted))
        if (only_stops := relation.only_stops) is None:
            return self._fit(X, y, relation, None)
        relation = relation.stopped_by(None)
        can_stop = only_stops & (np.isin(y, y[~only_stops]) if self.n_classes else True)
        stopping = (X[can_stop], y[can_stop], relation.of_rows(can_stop)) if can_stop.any() else None
        return self._fit(X[~only_stops], y[~only_stops], relation.of_rows(~only_stops), stopping)

    def _fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation, stopping: tuple | None) -> Self:
        """The fitted pipeline. `stopping` has the columns, the target and the relation of rows that stop a booster."""
        if relation.weights is not None or self.balances:
            relation = relation.weighted_by(np.ones(len(y)))
        if self.n_classes:
            self.classes_, y = np.unique(y, return_inverse=True)  # some estimators refuse a hole in the numbers
        else:
            self.least_ = 0.0 if y.min() >= 0 else -np.inf
            scaler = StandardScaler(with_mean=not self.keeps_sign).fit(y[:, None])
            self.offset_ = 0.0 if self.keeps_sign else float(scaler.mean_[0])
            self.scale_ = float(scaler.scale_[0])
            if self.keeps_sign and self.balances:  # a logarithmic link starts from 1
                self.scale_ = float(np.average(y, weights=relation.weights)) or 1.0
            y = (y - self.offset_) / self.scale_
        self.steps_ = [clone(steps) for _, steps in self.blocks]
        blocks = []
        for (names, _), steps in zip(self.blocks, self.steps_, strict=True):
            block = columns_of(X, names)
            for step in steps:
                told = {"relation": relation} if has_fit_parameter(step, "relation") else {}
                block = step.fit_transform(block, y, **told) if block.shape[1] else block
            blocks.append(block)
        features = side_by_side(blocks, len(X))
        if not sparse.issparse(features):  # some estimators refuse a column with no value at all
            features[:, np.isnan(features).all(axis=0)] = 0
        estimator = clone(self.estimator, safe=False)
        if any(self.directions):
            directions = np.repeat(self.directions, [block.shape[1] for block in blocks])
            estimator.set_params(**{self.direction_setting: tuple(directions.tolist())})
        factors = None
        if self.reweighs and relation.protected is not None:
            factors = find_fair_weights(features, y, relation.protected, relation.weights, bool(self.n_classes))
        weighted = relation if factors is None else relation.weighted_by(factors)
        if stopping:
            self.estimator_ = estimator.fit(features, y, weighted, self._encode_rows(*stopping))
        else:
            self.estimator_ = self._fit_with_relation(estimator, features, y, weighted)
        for name in _EXTREMES:
            getattr(self.estimator_, "__dict__", {}).pop(name, None)
        if self.balances:
            self._balance(self.features(X), y, relation.weights)
        return self

    @property
    def kind(self) -> str:
        """What its predictions are: numbers, probabilities, margins or labels."""
        if not self.n_classes:
            return "numbers"
        if hasattr(self.estimator, "predict_proba"):
            return "probabilities"
        return "margins" if hasattr(self.estimator, "decision_function") else "labels"

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Numbers of shape (rows,), or else an array of shape (rows, classes) that is highest for the likeliest."""
        return self.predict_features(self.features(X))

    def predict_features(self, features: np.ndarray) -> np.ndarray:
        """As `predict`, for rows that have been through the feature steps."""
        kind = self.kind
        if kind == "numbers":
            return self._predict_numbers(features)
        if kind == "probabilities":
            learned = self.estimator_.predict_proba(features)
        elif kind == "margins":
            margins = self.estimator_.decision_function(features)
            learned = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        else:
            learned = np.eye(len(self.classes_))[np.ravel(self.estimator_.predict(features)).astype(int)]
        predictions = np.full(
            (len(learned), self.n_classes), np.finfo(np.float32).min if kind == "margins" else 0, float
        )
        predictions[:, self.classes_] = learned
        return predictions

    def features(self, X: pd.DataFrame) -> np.ndarray:
        """What the estimator gets, of shape (rows, features)."""
        pairs = zip(self.blocks, self.steps_, strict=True)
        return side_by_side([transform_block(columns_of(X, names), steps) for (names, _), steps in pairs], len(X))

    def _encode_rows(self, X: pd.DataFrame, y: np.ndarray, relation: Relation) -> tuple:
        """The features and the target of these rows as the estimator takes them, and their relation."""
        target = np.searchsorted(self.classes_, y) if self.n_classes else (y - self.offset_) / self.scale_
        return self.features(X), target, relation

    def _predict_numbers(self, features: np.ndarray) -> np.ndarray:
        standardised = np.ravel(self.estimator_.predict(features)).astype(float)
        return np.maximum(self.offset_ + self.scale_ * standardised, self.least_)

    def _balance(self, features: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> None:
        """Rescale the predictions, so that on these rows they add up to the target."""
        predicted = np.average(self._predict_numbers(features), weights=weights)
        if predicted > 0:
            self.rescale((self.offset_ + self.scale_ * np.average(y, weights=weights)) / predicted)

    def rescale(self, factor: float) -> None:
        self.offset_ *= float(factor)
        self.scale_ *= float(factor)

    def _fit_with_relation(self, estimator: Any, X: np.ndarray, y: np.ndarray, relation: Relation) -> Any:
        """The fitted estimator. Where it holds rows out by itself, related rows stay together."""
        last_step = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if has_fit_parameter(estimator, "relation"):
            estimator.fit(X, y, relation=relation)
        elif relation.is_independent:
            fit_estimator(estimator, X, y, relation.weights)
        elif has_fit_parameter(estimator, "bags"):  # the explainable boosting machine stops on the rows marked -1
            train, held_out = inner_folds(X, y, is_classifier(estimator), 1, relation)[0]
            fit_estimator(estimator, X, y, relation.weights, bags=np.where(held_out, -1, train)[:, None])
        elif hasattr(last_step, "cv"):  # such as RidgeCV, which would hold out single rows
            own_folds = last_step.cv
            folds = inner_folds(X, y, bool(self.n_classes), INNER_PARTS, relation)
            last_step.cv = [(np.flatnonzero(train), np.flatnonzero(held_out)) for train, held_out in folds]
            fit_estimator(estimator, X, y, relation.weights)
            last_step.cv = own_folds
        else:
            fit_estimator(estimator, X, y, relation.weights)
        return estimator


class ForecastPipeline(BaseEstimator):
    """For a numeric target in time order: a trend, and a pipeline that learns what the trend leaves.

    The latest errors of both are carried forward. With `keeps_offset` their mean is not, since a quantile is meant to
    lie off the centre.
    """

    kind = "numbers"
    keeps_offset = False  # for model files from before that setting

    def __init__(self, trend: Trend, pipeline: TablePipeline, n_classes: int = 0, keeps_offset: bool = False) -> None:
        self.keeps_offset = keeps_offset
        self.trend = trend
        self.pipeline = pipeline
        self.n_classes = n_classes

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        self.least_ = 0.0 if y.min() >= 0 else -np.inf
        self.trend_ = clone(self.trend).fit(X, y, relation.weights, relation.people, relation.delay)
        residuals = self.trend_.scale_target(y) - self.trend_.fitted_values(X)
        in_order = replace(relation, groups=None, times=as_days(X[self.trend.time]))
        self.pipeline_ = clone(self.pipeline).fit(X, residuals, in_order)
        learned = self.pipeline_.predict(X)
        if self.keeps_offset:
            learned += np.average(residuals - learned, weights=relation.weights)
        self.trend_.fit_corrections(X, y, learned, relation.weights)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.maximum(self.trend_.forecast(X, self.pipeline_.predict(X)), self.least_)


class ExposurePipeline(BaseEstimator):
    """For a target that is proportional to the column `exposure`: the pipeline learns the target for one unit of it.

    Each row counts as much as its exposure, which for Poisson's deviance is the same as an offset.
    """

    kind = "numbers"

    def __init__(self, exposure: str, pipeline: TablePipeline | ForecastPipeline, n_classes: int = 0) -> None:
        self.exposure = exposure
        self.pipeline = pipeline
        self.n_classes = n_classes

    def fit(self, X: pd.DataFrame, y: np.ndarray, relation: Relation = INDEPENDENT) -> Self:
        exposures = X[self.exposure].to_numpy(float)
        exposed = np.flatnonzero(exposures > 0)
        relation = relation.of_rows(exposed).weighted_by(exposures[exposed])
        self.pipeline_ = clone(self.pipeline).fit(X.iloc[exposed], y[exposed] / exposures[exposed], relation)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.read_exposures(X) * self.pipeline_.predict(X)

    def read_exposures(self, X: pd.DataFrame) -> np.ndarray:
        return np.maximum(X[self.exposure].to_numpy(float), 0)


def predict_blend(pipelines: Sequence[Any], weights: Sequence[float], X: pd.DataFrame) -> np.ndarray:
    """The weighted mean of the pipelines' predictions, of shape (rows,) or (rows, classes)."""
    return np.average([pipeline.predict(X) for pipeline in pipelines], axis=0, weights=weights)
