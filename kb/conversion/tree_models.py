"""Trees, forests and boosters in a graph. Each function gives a matrix, with a column for an amount or each class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from kb.conversion.blocks import Features
from kb.conversion.ensembles import summed
from kb.conversion.graph import Tensor
from kb.conversion.symmetric_trees import symmetric_sums
from kb.libraries import library_of
from kb.libraries.trees import Booster, Tree, single_precision


def forest_predictions(features: Features, model: Any) -> Tensor:
    """The mean of its trees' amounts or probabilities. A single tree is a forest too."""
    trees = [_tree(each) for each in getattr(model, "estimators_", [model])]
    width = trees[0].values.shape[1]
    if width != 2:
        return summed(features, trees, width, single_precision) / len(trees)
    of_second_class = [replace(tree, values=tree.values[:, 1:]) for tree in trees]
    return summed(features, of_second_class, 1, single_precision) / len(trees) * [-1, 1] + [1, 0]


def adaboost_margins(features: Features, model: Any) -> Tensor:
    n_classes = len(model.classes_)
    votes = np.where(np.eye(n_classes), 1, -1 / (n_classes - 1)) / model.estimator_weights_.sum()
    trees = [
        replace(tree, values=weight * votes[tree.values.argmax(axis=1)])
        for tree, weight in zip(map(_tree, model.estimators_), model.estimator_weights_, strict=False)
    ]
    return summed(features, trees, n_classes, single_precision)


def adaboost_amounts(features: Features, model: Any) -> Tensor:
    """The weighted median of its trees' amounts."""
    graph = features.inputs.graph
    trees = [replace(_tree(each), output=at) for at, each in enumerate(model.estimators_)]
    amounts = summed(features, trees, len(trees), single_precision)
    sorting = [amounts, graph.constant([len(trees)], np.int64)]
    rising = graph.add("TopK", sorting, float, largest=0)
    order = graph.add("TopK", sorting, np.int64, output=1, largest=0)
    reached = order.look_up(model.estimator_weights_).apply("CumSum", graph.constant(1, np.int64))
    is_below = reached < reached.take([len(trees) - 1]) / 2
    return rising.apply("GatherElements", is_below.cast(np.int64).reduce("ReduceSum", 1, keeps_axis=True), axis=1)


def booster_predictions(features: Features, *models: Any) -> Tensor:
    """The mean of these boosters' amounts or probabilities. They are of one library."""
    read_booster = library_of(type(models[0]).__module__).read_booster
    assert read_booster is not None
    boosters = [read_booster(model, features.blocks[0].codes, features.width) for model in models]
    first = boosters[0]
    width = len(first.intercepts)
    margins = _sums(features, boosters) + np.concatenate([each.intercepts for each in boosters])
    shares = np.full((len(models), 1), 1 / len(models))
    if not is_classifier(models[0]):
        return (margins.apply("Exp") if first.has_log_link else margins) @ shares
    if width == 1:
        return margins.apply("Sigmoid") @ (shares * [-1, 1]) + [1, 0]
    return margins.reshape(0, len(models), width).softmax().reduce("ReduceMean", 1)


def _sums(features: Features, boosters: Sequence[Booster]) -> Tensor:
    """Each booster's sums of its trees, side by side. They are of one library, and share what they can."""
    first = boosters[0]
    if first.symmetric_trees:
        return symmetric_sums(features, [each.symmetric_trees for each in boosters], first.rounding)
    width = len(first.intercepts)
    trees = [replace(tree, output=at * width + tree.output) for at, each in enumerate(boosters) for tree in each.trees]
    return summed(features, trees, len(boosters) * width, first.rounding)


def _tree(model: Any) -> Tree:
    stored = model.tree_
    values = stored.value[:, 0]
    missing_goes_left = stored.missing_go_to_left
    return Tree(
        stored.feature, stored.threshold, missing_goes_left, stored.children_left, stored.children_right, values
    )
