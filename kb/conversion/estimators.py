"""Any of our fitted estimators in a graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from kb.conversion import smooth_models, tree_models
from kb.conversion.additive import ebm_answers
from kb.conversion.blocks import Features
from kb.conversion.graph import Tensor
from kb.steps.tuning import TINY_PROBABILITY, Tuned


def estimator_answers(features: Features, model: Any) -> Tensor:
    """A column for the amount, or for the probability of each class that it has met."""
    name = type(model).__name__
    if name in _ANSWERS:
        return _ANSWERS[name](features, model)
    scores = _SCORES[name](features, model)
    return scores.softmax() if is_classifier(model) else scores


def _tuned_answers(features: Features, tuned: Tuned) -> Tensor:
    model = tuned.model_
    if not is_classifier(tuned):
        return estimator_answers(features, model)
    if hasattr(model, "decision_function"):
        margins = _SCORES[type(model).__name__](features, model)
    else:
        margins = (estimator_answers(features, model) + TINY_PROBABILITY).apply("Log")
    sharpness = np.exp(tuned.calibration_[0])
    floor = expit(tuned.calibration_[1])
    return (margins * sharpness).softmax() * (1 - floor) + floor / len(model.classes_)


def _for_both_tasks(*stems: str) -> list[str]:
    return [stem + ending for stem in stems for ending in ("Classifier", "Regressor")]


# By the name of the class, since a booster's library may be absent. Scores are amounts, or a classifier's margins.
_SCORES: dict[str, Callable[[Features, Any], Tensor]] = {
    **dict.fromkeys(
        ("LassoCV", "LinearDiscriminantAnalysis", "LogisticRegression", "RidgeCV"), smooth_models.linear_scores
    ),
    "AdaBoostClassifier": tree_models.adaboost_margins,
    "Pipeline": smooth_models.radial_scores,
    "QuadraticDiscriminantAnalysis": smooth_models.quadratic_margins,
}
_ANSWERS: dict[str, Callable[[Features, Any], Tensor]] = {
    **dict.fromkeys(_for_both_tasks("DecisionTree", "ExtraTrees", "RandomForest"), tree_models.forest_answers),
    **dict.fromkeys(_for_both_tasks("ExplainableBoosting"), ebm_answers),
    **dict.fromkeys(
        _for_both_tasks("HistGradientBoosting"), lambda features, model: tree_models.boosted_answers(features, [model])
    ),
    **dict.fromkeys(_for_both_tasks("MLP"), smooth_models.network_answers),
    "AdaBoostRegressor": tree_models.adaboost_amounts,
    "EarlyStopped": lambda features, stopped: tree_models.boosted_answers(features, stopped.models_),
    "GaussianNB": smooth_models.naive_bayes_probabilities,
    "LogLinear": smooth_models.log_linear_amounts,
    "Tuned": _tuned_answers,
}
