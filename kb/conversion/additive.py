"""The explainable boosting machine in a graph: trees find each feature's bin, and a table has each term's scores."""

from typing import Any

import numpy as np

from kb.conversion.blocks import Features
from kb.conversion.ensembles import summed
from kb.conversion.graph import Tensor
from kb.libraries.trees import Tree, just_below, staircase

_MISSING_BIN = 0


def ebm_predictions(features: Features, model: Any) -> Tensor:
    """A column for the amount, or for each class."""
    intercepts = np.atleast_1d(model.intercept_)
    place_of_binning: dict[tuple[int, int], int] = {}  # by the feature, and which of its binnings it is
    strides = np.zeros((sum(map(len, model.term_features_)), len(model.term_features_)))
    tables = []
    for term, (members, scores) in enumerate(zip(model.term_features_, model.term_scores_, strict=True)):
        for axis, feature in enumerate(members):
            binning = (feature, min(len(model.bins_[feature]), len(members)) - 1)
            place = place_of_binning.setdefault(binning, len(place_of_binning))
            strides[place, term] = np.prod(scores.shape[axis + 1 : len(members)])
        tables.append(scores.reshape(-1, len(intercepts)))
    trees = [_bins(feature, model.bins_[feature][level], at) for (feature, level), at in place_of_binning.items()]
    starts = np.cumsum([0, *map(len, tables[:-1])])
    cells = summed(features, trees, len(trees)) @ strides[: len(trees)] + starts
    margins = cells.cast(np.int64).look_up(np.vstack(tables)).reduce("ReduceSum", 1) + intercepts
    if model.link_ == "logit":
        return (margins * [0, 1]).softmax()
    if model.link_ == "mlogit":
        return margins.softmax()
    return margins.apply("Exp") if model.link_ == "log" else margins


def _bins(feature: int, binning: np.ndarray | dict[str, int], output: int) -> Tree:
    """The tree of a feature's bin. One of very few values has a bin for each, and a last one for all others."""
    if not isinstance(binning, dict):
        return staircase(feature, just_below(binning), 1.0 + np.arange(len(binning) + 1), _MISSING_BIN, output)
    known = sorted((float(text), place) for text, place in binning.items())
    values = np.array([value for value, _ in known])
    bins = np.full(2 * len(known) + 1, max(binning.values(), default=0) + 1.0)
    bins[1::2] = [place for _, place in known]
    return staircase(feature, np.column_stack([just_below(values), values]).ravel(), bins, _MISSING_BIN, output)
