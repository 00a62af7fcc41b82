"""Trees as ONNX's operator TreeEnsemble, each of whose leaves adds one number to one output."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kb.conversion.blocks import Features
from kb.conversion.graph import Tensor, side_by_side, where
from kb.conversion.splits import Splits, plain_splits
from kb.libraries.trees import NO_CHILD, Rounding, Tree, unrounded

_AT_MOST = 0  # ONNX's mode BRANCH_LEQ


def summed(features: Features, trees: Sequence[Tree], n_outputs: int, rounding: Rounding = unrounded) -> Tensor:
    """For each row and output, the sum of the trees' values."""
    if any(tree.linear for tree in trees):
        to_outputs = np.eye(n_outputs)[[tree.output for tree in trees]]
        return _linear_values(features, trees, rounding) @ to_outputs
    width = trees[0].values.shape[1]
    if width == 1:
        return _ensemble(features, trees, n_outputs, rounding)
    groups = [[tree for tree in trees if tree.output == output] for output in range(0, n_outputs, width)]
    return side_by_side([leaf_values(features, group, rounding).reduce("ReduceSum", 1) for group in groups])


def leaf_values(features: Features, trees: Sequence[Tree], rounding: Rounding = unrounded) -> Tensor:
    """For each row and tree, the values of the leaf that it reaches."""
    return _leaves(features, trees, rounding).look_up(np.vstack([tree.values[tree.is_leaf] for tree in trees]))


def _leaves(features: Features, trees: Sequence[Tree], rounding: Rounding) -> Tensor:
    """For each row and tree, the place of its leaf among those of all trees."""
    numbered = []
    n_leaves = 0
    for output, tree in enumerate(trees):
        places = n_leaves + np.cumsum(tree.is_leaf) - 1.0
        numbered.append(replace(tree, values=places[:, None], output=output))
        n_leaves += int(tree.is_leaf.sum())
    return _ensemble(features, numbered, len(trees), rounding).cast(np.int64)


def _linear_values(features: Features, trees: Sequence[Tree], rounding: Rounding) -> Tensor:
    """For each row and tree, the value of its leaf's linear model."""
    parts = [(tree, tree.linear, int(leaf)) for tree in trees if tree.linear for leaf in np.flatnonzero(tree.is_leaf)]
    width = max(1, *(len(linear.features[leaf]) for _, linear, leaf in parts))
    places = np.zeros((len(parts), width), dtype=np.int64)
    coefficients = np.zeros(places.shape)
    constants = np.array([linear.constants[leaf] for _, linear, leaf in parts])
    for_missing = constants.copy()
    for at, (tree, linear, leaf) in enumerate(parts):
        if used := linear.features[leaf]:
            places[at] = np.resize(used, width)  # a repeated feature brings in no other missing value
            coefficients[at, : len(used)] = linear.coefficients[leaf]
            for_missing[at] = tree.values[leaf, 0]
    leaves = _leaves(features, trees, rounding)
    taken = features.values.apply("GatherElements", leaves.look_up(places).reshape(0, len(trees) * width), axis=1)
    terms = taken.reshape(0, len(trees), width) * leaves.look_up(coefficients)
    values = terms @ np.ones(width) + leaves.look_up(constants)
    return where(values.apply("IsNaN"), leaves.look_up(for_missing), values)


def _ensemble(features: Features, trees: Sequence[Tree], n_outputs: int, rounding: Rounding) -> Tensor:
    trees = [_with_a_split(tree) for tree in trees]
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])
    is_split = ~is_leaf
    leaves = _leaves_in_order(trees, roots, is_leaf)
    places = np.cumsum(is_split) - 1  # among the splits, or among the leaves
    places[leaves] = np.arange(len(leaves))
    left = np.concatenate([root + tree.left for root, tree in zip(roots, trees, strict=True)])[is_split]
    right = np.concatenate([root + tree.right for root, tree in zip(roots, trees, strict=True)])[is_split]
    splits = Splits(
        np.concatenate([tree.features for tree in trees])[is_split].astype(np.int64),
        np.concatenate([tree.thresholds for tree in trees])[is_split],
        np.concatenate([tree.missing_goes_left for tree in trees])[is_split],
        {
            int(places[root + node]): members
            for root, tree in zip(roots, trees, strict=True)
            for node, members in tree.sets.items()
        },
    )
    matrix, splits = plain_splits(features, splits, rounding)
    return matrix.apply(
        "TreeEnsemble",
        n_targets=n_outputs,
        tree_roots=places[roots].astype(np.int64),
        nodes_modes=np.full(len(left), _AT_MOST, dtype=np.uint8),
        nodes_featureids=splits.features,
        nodes_splits=splits.thresholds,
        nodes_missing_value_tracks_true=splits.missing_goes_left.astype(np.int64),
        nodes_truenodeids=places[left].astype(np.int64),
        nodes_trueleafs=is_leaf[left].astype(np.int64),
        nodes_falsenodeids=places[right].astype(np.int64),
        nodes_falseleafs=is_leaf[right].astype(np.int64),
        leaf_targetids=np.repeat([tree.output for tree in trees], sizes)[leaves].astype(np.int64),
        leaf_weights=np.concatenate([tree.values[:, 0] for tree in trees])[leaves].astype(float),
    )


def _leaves_in_order(trees: Sequence[Tree], roots: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    """The leaves' nodes, with those last that hang on a root beside a split, so that their places pass all splits'.

    ONNX Runtime 1.23 takes a root for a leaf if its two children have the same place, though in different lists.
    """
    children = roots[:, None] + [(tree.left[0], tree.right[0]) for tree in trees]
    is_lone_leaf = is_leaf[children] & ~is_leaf[children[:, ::-1]]
    last = children[is_lone_leaf]
    return np.append(np.setdiff1d(np.flatnonzero(is_leaf), last, assume_unique=True), last)


def _with_a_split(tree: Tree) -> Tree:
    """The tree or, if it is one leaf, a split between two such, since ONNX's roots are splits."""
    if not tree.is_leaf[0]:
        return tree
    left = np.array([1, NO_CHILD, NO_CHILD])
    right = np.array([2, NO_CHILD, NO_CHILD])
    zeros = np.zeros(len(left), dtype=int)
    return Tree(zeros, zeros + np.inf, zeros, left, right, tree.values[zeros], output=tree.output)
