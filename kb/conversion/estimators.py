"""Any of our fitted estimators in a graph. Each library's adapter names the converters of its estimators."""

from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from kb.conversion.blocks import Features
from kb.conversion.graph import Tensor
from kb.conversion.tree_models import booster_predictions
from kb.libraries import library_of
from kb.steps.boosting import EarlyStopped
from kb.steps.tuning import TINY_PROBABILITY, Tuned


def estimator_predictions(features: Features, model: Any) -> Tensor:
    """A column for the amount, or for the probability of each class that the estimator has met."""
    if isinstance(model, Tuned):
        return _tuned_predictions(features, model)
    if isinstance(model, EarlyStopped):
        return booster_predictions(features, *model.models_)
    if converter := library_of(type(model).__module__).converters.get(type(model).__name__):
        return resolve_name(converter)(features, model)
    margins = _margins(features, model)
    return margins.softmax() if is_classifier(model) else margins


def _margins(features: Features, model: Any) -> Tensor:
    """A classifier's margins, or a regressor's amount."""
    converter = library_of(type(model).__module__).margin_converters[type(model).__name__]
    return resolve_name(converter)(features, model)


def _tuned_predictions(features: Features, tuned: Tuned) -> Tensor:
    model = tuned.model_
    if not is_classifier(tuned):
        return estimator_predictions(features, model)
    if hasattr(model, "decision_function"):
        margins = _margins(features, model)
    else:
        margins = (estimator_predictions(features, model) + TINY_PROBABILITY).apply("Log")
    sharpness = np.exp(tuned.calibration_[0])
    floor = expit(tuned.calibration_[1])
    return (margins * sharpness).softmax() * (1 - floor) + floor / len(model.classes_)
