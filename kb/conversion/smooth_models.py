"""Linear models, discriminants and networks in a graph. Each function gives a column for an amount or each class.

Margins are the logarithms of probabilities, but for a constant in each row.
"""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from kb.conversion.blocks import Features
from kb.conversion.graph import Tensor

_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "exp": "Exp"}
_POLYNOMIAL_DEGREE = 3  # scikit-learn's default


def linear_scores(features: Features, model: Any) -> Tensor:
    """The amount, or the margins."""
    return _linear(features.values, np.atleast_2d(model.coef_).T, model.intercept_, is_classifier(model))


def log_linear_amounts(features: Features, model: Any) -> Tensor:
    return linear_scores(features, model).apply("Exp")


def radial_scores(features: Features, model: Pipeline) -> Tensor:
    """The amount, or the margins. Nyström's normalisation is multiplied into the coefficients."""
    basis = model[0].features_
    centres = basis.components_
    gamma = 1 / features.width
    rows = features.values
    if basis.kernel == "laplacian":
        distances = (rows.reshape(0, 1, features.width) - centres).apply("Abs") @ np.ones(features.width)
        kernel = (distances * -gamma).apply("Exp")
    elif basis.kernel == "poly":
        kernel = (rows @ (gamma * centres.T) + 1).apply("Pow", _POLYNOMIAL_DEGREE)
    else:
        lengths = rows.reduce("ReduceSumSquare", 1, keeps_axis=True)
        kernel = ((rows @ (-2 * centres.T) + (centres**2).sum(axis=1) + lengths) * -gamma).apply("Exp")
    coefficients = np.atleast_2d(model[-1].coef_) @ basis.normalization_
    return _linear(kernel, coefficients.T, model[-1].intercept_, is_classifier(model))


def network_predictions(features: Features, model: Any) -> Tensor:
    """The amount, or the probabilities."""
    layer = features.values
    for weights, biases in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        layer = (layer @ weights + biases).apply(_ACTIVATIONS[model.activation])
    scores = _linear(layer, model.coefs_[-1], model.intercepts_[-1], is_classifier(model))
    if is_classifier(model):
        return scores.softmax()
    return scores if model.out_activation_ == "identity" else scores.apply(_ACTIVATIONS[model.out_activation_])


def quadratic_margins(features: Features, model: Any) -> Tensor:
    whitenings = [turn / np.sqrt(scales) for turn, scales in zip(model.rotations_, model.scalings_, strict=True)]
    centres = np.concatenate([mean @ whitening for mean, whitening in zip(model.means_, whitenings, strict=True)])
    whitened = features.values @ np.hstack(whitenings) - centres
    to_classes = np.repeat(np.eye(len(whitenings)), [each.shape[1] for each in whitenings], axis=0)
    constants = np.log(model.priors_) - np.array([np.log(scales).sum() for scales in model.scalings_]) / 2
    return (whitened * whitened) @ (to_classes / -2) + constants


def naive_bayes_probabilities(features: Features, model: Any) -> Tensor:
    scores = (features.values.reshape(0, 1, features.width) - model.theta_) / np.sqrt(model.var_)
    constants = np.log(model.class_prior_) - np.log(model.var_).sum(axis=1) / 2
    return (scores.reduce("ReduceSumSquare", 2) / -2 + constants).softmax()


def _linear(rows: Tensor, coefficients: np.ndarray, intercepts: Any, classifies: bool) -> Tensor:
    intercepts = np.atleast_1d(intercepts)
    if classifies and coefficients.shape[1] == 1:  # the first of two classes has the margin 0
        coefficients = coefficients * [0, 1]
        intercepts = intercepts * [0, 1]
    return rows @ coefficients + intercepts
