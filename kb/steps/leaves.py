"""Keep the leaves of one or two training rows out of a model, where its library has no setting that does so.

Such a leaf gives away the target of its rows. scikit-learn's trees count rows, and need only `min_samples_leaf`.
LightGBM and XGBoost estimate a leaf's rows from its Hessians, and CatBoost's symmetric trees have no minimum at all.
"""

from collections.abc import Callable
from json import dumps, loads
from re import MULTILINE, findall, split, sub
from typing import Any, Self

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from kb.steps.features import LEAST_ROWS

ROWS_IN_A_BATCH = 2000  # bounds the memory of a matrix of rows by trees


class DistinctRowsTree(DecisionTreeRegressor):
    """A regression tree whose `min_samples_leaf` counts equal rows once, since AdaBoost draws a row many times."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        _, distinct, n_copies = np.unique(np.column_stack([X, y]), axis=0, return_index=True, return_counts=True)
        return super().fit(X[distinct], y[distinct], sample_weight=n_copies)


def find_small_leaves(
    find_leaves: Callable[[Any], np.ndarray], X: Any, weights: np.ndarray | None, tree_sizes: np.ndarray
) -> np.ndarray:
    """Whether each node holds some rows of positive weight, but too few: shape (sum of `tree_sizes`,), tree by tree.

    `find_leaves` gives the number of each row's leaf in each tree, with shape (rows, trees).
    """
    rows = X if weights is None else X[weights > 0]
    first_nodes = np.cumsum(tree_sizes) - tree_sizes
    counts = np.zeros(tree_sizes.sum(), dtype=int)
    for start in range(0, len(rows), ROWS_IN_A_BATCH):
        leaves = find_leaves(rows[start : start + ROWS_IN_A_BATCH]).astype(int).reshape(-1, len(tree_sizes))
        counts += np.bincount((first_nodes + leaves).ravel(), minlength=len(counts))
    return (counts > 0) & (counts < LEAST_ROWS)


def blank_catboost_leaves(model: Any, X: Any, weights: np.ndarray | None) -> None:
    """Set each leaf of too few training rows to 0, which is what CatBoost gives a leaf of none."""
    tree_sizes = model.get_tree_leaf_counts().astype(int)
    is_small = find_small_leaves(lambda rows: model.calc_leaf_indexes(rows, thread_count=1), X, weights, tree_sizes)
    values = model.get_leaf_values().reshape(len(is_small), -1)
    values[is_small] = 0
    model.set_leaf_values(values.ravel())
    model.set_scale_and_bias(*model.get_scale_and_bias())  # or its cached evaluator would go on with the old values


def blank_xgboost_leaves(model: Any, X: np.ndarray, weights: np.ndarray | None) -> None:
    """Set each leaf of too few training rows to 0. Without weights, `min_child_weight` allows no such leaf."""
    if weights is None:
        return
    booster = model.get_booster()
    stored = loads(booster.save_raw("json"))
    trees = stored["learner"]["gradient_booster"]["model"]["trees"]
    tree_sizes = np.array([len(tree["split_conditions"]) for tree in trees])
    all_rounds = (0, booster.num_boosted_rounds())  # the file also holds those after the best
    is_small = find_small_leaves(lambda rows: model.apply(rows, all_rounds), X, weights, tree_sizes)
    for tree, is_blanked in zip(trees, np.split(is_small, np.cumsum(tree_sizes)[:-1]), strict=True):
        tree["split_conditions"] = np.where(is_blanked, 0.0, tree["split_conditions"]).tolist()
        for statistic in ("base_weights", "loss_changes"):  # no prediction uses them, and they imply the old value
            tree[statistic] = [0.0] * len(is_blanked)
    booster.load_model(bytearray(dumps(stored), "ascii"))


def blank_lightgbm_leaves(model: Any) -> None:
    """Give each leaf of too few training rows the value of its tree's root, which holds any intercept."""
    text = model.booster_.model_to_string()
    leaf_counts = " ".join(findall(r"\nleaf_count=(.*)", text)).split()
    if min(map(int, leaf_counts), default=LEAST_ROWS) >= LEAST_ROWS:
        return
    text = sub(r"\ntree_sizes=.*", "", text)  # these lengths in bytes are optional, and no longer hold
    head, *trees = split(r"(?=^Tree=)", text, flags=MULTILINE)
    model.booster_.model_from_string(head + "".join(map(blank_lightgbm_tree, trees)))


def blank_lightgbm_tree(text: str) -> str:
    """The text of one LightGBM tree, without what it says of its leaves of too few rows."""
    fields = {key: np.array(values.split(), dtype=object) for key, values in findall(r"\n(\w+)=(.*)", text)}
    is_small = fields["leaf_count"].astype(int) < LEAST_ROWS
    if len(is_small) < 2 or not is_small.any():
        return text
    root_value = fields["internal_value"][0]
    changed: dict[str, Any] = {
        "leaf_value": np.where(is_small, root_value, fields["leaf_value"]),
        # No prediction uses these two, and they imply the old value.
        "internal_value": ["0"] * len(fields["internal_value"]),
        "split_gain": ["0"] * len(fields["split_gain"]),
    }
    if "leaf_const" in fields:
        changed["leaf_const"] = np.where(is_small, root_value, fields["leaf_const"])
        changed["leaf_coeff"] = np.where(is_small.repeat(fields["num_features"].astype(int)), "0", fields["leaf_coeff"])
    for key, values in changed.items():
        text = sub(rf"\n{key}=.*", f"\n{key}={' '.join(values)}", text, count=1)
    return text
