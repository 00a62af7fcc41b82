"""Copies of trained pipelines that give the same answers, and give those for a single row several times sooner.

The members of a blend compute the features that they have in common once. The estimators skip their libraries' checks
of the input, which cost far more than the models do, and which features that a pipeline has made do not need.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import joblib
import numpy as np
from scipy.spatial.distance import cdist
from sklearn import ensemble, linear_model, neural_network
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline

from kb.steps.boosting import EarlyStopped
from kb.steps.kernels import RadialBasis
from kb.steps.pipeline import ExposurePipeline, ForecastPipeline, TablePipeline
from kb.steps.tuning import Tuned

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_ADABOOSTS = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
_HISTOGRAM_BOOSTERS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_LINEAR_MODELS = (
    linear_model.LogisticRegression,
    linear_model.RidgeCV,
    linear_model.LassoCV,
    LinearDiscriminantAnalysis,
)
_NETWORKS = (neural_network.MLPClassifier, neural_network.MLPRegressor)
_FEW_ROWS = 20  # for more, the library's distances are the quicker


def serving_copies(pipelines: Sequence[Any], *, are_ours: bool) -> list[Any]:
    """A copy of each. Steps that have learned the same are one object in them. An own estimator is left as it is."""
    steps_by_digest: dict[str | None, list[Any]] = {}

    def served(pipeline: Any) -> Any:
        pipeline = copy(pipeline)
        if isinstance(pipeline, ForecastPipeline | ExposurePipeline):
            pipeline.pipeline_ = served(pipeline.pipeline_)
        elif isinstance(pipeline, TablePipeline) and are_ours:
            if len(pipelines) > 1:
                pipeline.steps_ = [steps_by_digest.setdefault(joblib.hash(each), each) for each in pipeline.steps_]
            pipeline.estimator_ = _unchecked(pipeline.estimator_)
        return pipeline

    return list(map(served, pipelines))


def _unchecked(estimator: Any) -> Any:
    if isinstance(estimator, _FORESTS):
        return _Forest(estimator)
    if isinstance(estimator, _HISTOGRAM_BOOSTERS):
        return _HistogramBooster(estimator)
    if isinstance(estimator, _LINEAR_MODELS):
        return _Linear(estimator)
    if isinstance(estimator, _NETWORKS):
        return _Network(estimator)
    if isinstance(estimator, Pipeline) and isinstance(estimator[0], RadialBasis):
        return _RadialNetwork(estimator)
    if type(estimator).__module__.startswith("xgboost"):
        return _XGBooster(estimator)
    if not isinstance(estimator, (Tuned, EarlyStopped, *_ADABOOSTS)):
        return estimator
    holder: Any = copy(estimator)
    if isinstance(estimator, Tuned):
        holder.model_ = _unchecked(estimator.model_)
    elif isinstance(estimator, EarlyStopped):
        holder.models_ = list(map(_unchecked, estimator.models_))
    else:
        holder.estimators_ = list(map(_Tree, estimator.estimators_))
    return holder


class _Linear:
    """A classifier of ours is asked for its margins, which its wrapper calibrates."""

    def __init__(self, model: Any) -> None:
        self._coefficients = np.atleast_2d(model.coef_).T
        self._intercepts = model.intercept_

    def predict(self, X: np.ndarray) -> np.ndarray:
        sums = X @ self._coefficients + self._intercepts
        return sums[:, 0] if sums.shape[1] == 1 else sums

    decision_function = predict


class _RadialNetwork:
    def __init__(self, model: Pipeline) -> None:
        self._basis = model[0].features_
        self._linear = _Linear(model[1])

    def predict(self, X: np.ndarray) -> np.ndarray:
        basis = self._basis
        if len(X) > _FEW_ROWS:
            return self._linear.predict(basis.transform(X))
        if basis.kernel == "poly":
            similarities = (X @ basis.components_.T / X.shape[1] + 1) ** 3
        else:
            distances = cdist(X, basis.components_, "sqeuclidean" if basis.kernel == "rbf" else "cityblock")
            similarities = np.exp(-distances / X.shape[1])
        return self._linear.predict(similarities @ basis.normalization_.T)

    decision_function = predict


class _Network:
    def __init__(self, model: Any) -> None:
        self._model = model

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        answers = self._model._forward_pass_fast(X, check_input=False)
        return np.hstack([1 - answers, answers]) if answers.shape[1] == 1 else answers

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._model._forward_pass_fast(X, check_input=False)[:, 0]


class _Tree:
    def __init__(self, model: Any) -> None:
        self._nodes = model.tree_
        self._classes = getattr(model, "classes_", None)

    def predict(self, X: np.ndarray) -> np.ndarray:
        values = self._nodes.predict(np.asarray(X, np.float32))
        return values[:, 0] if self._classes is None else self._classes[values.argmax(axis=1)]


class _Forest:
    def __init__(self, model: Any) -> None:
        self._trees = [each.tree_ for each in model.estimators_]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        rows = np.asarray(X, np.float32)
        return np.divide(sum(tree.predict(rows) for tree in self._trees), len(self._trees))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X)[:, 0]


class _HistogramBooster:
    """It numbers the codes that it has seen anew. They are the first columns, so their order stays."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._bitsets = model._bin_mapper.make_known_categories_bitsets()
        self._seen_codes = model._preprocessor["encoder"].categories_ if model._preprocessor else []

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._model._loss.predict_proba(self._margins(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._model._loss.link.inverse(self._margins(X)[:, 0])

    def _margins(self, X: np.ndarray) -> np.ndarray:
        rows = np.array(X, dtype=float)
        for at, seen in enumerate(self._seen_codes):
            matches = rows[:, [at]] == seen
            rows[:, at] = np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)
        margins = np.tile(self._model._baseline_prediction, (len(rows), 1))
        for output, trees in enumerate(zip(*self._model._predictors, strict=True)):
            margins[:, output] += sum(tree.predict(rows, *self._bitsets, 1) for tree in trees)
        return margins


class _XGBooster:
    def __init__(self, model: Any) -> None:
        self._booster = model.get_booster()
        self._rounds = (0, getattr(model, "best_iteration", -1) + 1)  # (0, 0) stands for all

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        answers = self.predict(X)
        return np.column_stack([1 - answers, answers]) if answers.ndim == 1 else answers

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._booster.inplace_predict(X, iteration_range=self._rounds, validate_features=False)
