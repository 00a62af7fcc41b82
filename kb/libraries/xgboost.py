"""XGBoost."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from kb.libraries.library import (
    BOOSTER_CONVERTER,
    USUAL_LOSSES,
    Boosting,
    Library,
    LossSettings,
    count_leaf_rows,
    for_both_tasks,
    snap_to_large_leaves,
)
from kb.libraries.trees import LOGARITHMIC_LOSSES, NO_CHILD, Booster, Tree, just_below, single_precision

LOSSES: LossSettings = {
    **USUAL_LOSSES,
    "absolute": {"objective": "reg:absoluteerror"},
    "pinball": lambda loss: {"objective": "reg:quantileerror", "quantile_alpha": loss.quantile},
    "poisson": {"objective": "count:poisson"},
    "tweedie": {"objective": "reg:tweedie"},
}


class XGBoost(Boosting):
    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        kinds = ["c" if at < len(self.categories) else "q" for at in range(X.shape[1])]
        model.set_params(enable_categorical=True, feature_types=kinds)
        stopping = {"eval_set": [held_out[:2]], "sample_weight_eval_set": [held_out[2]]} if held_out else {}
        model.fit(X, y, sample_weight=weights, verbose=False, **stopping)
        getattr(model, "evals_result_", {}).clear()

    def blank_small_leaves(self, model: Any, X: Any, weights: np.ndarray | None, least_rows: int) -> None:
        """Set each leaf of too few training rows to 0, or in a monotone model to the value of a large leaf."""
        if weights is None:  # then `min_child_weight` allows no such leaf
            return
        booster = model.get_booster()
        stored = json.loads(booster.save_raw("json"))
        trees = stored["learner"]["gradient_booster"]["model"]["trees"]
        tree_sizes = np.array([len(tree["split_conditions"]) for tree in trees])
        all_rounds = (0, booster.num_boosted_rounds())  # the file also holds those after the best
        counts = count_leaf_rows(lambda rows: model.apply(rows, all_rounds), X, weights, tree_sizes)
        is_monotone = bool(model.get_params()["monotone_constraints"])
        for tree, n_rows in zip(trees, np.split(counts, np.cumsum(tree_sizes)[:-1]), strict=True):
            values = np.array(tree["split_conditions"], dtype=float)  # a leaf's value stands in for a threshold
            is_large = n_rows >= least_rows
            blanks = snap_to_large_leaves(values, is_large) if is_monotone else 0.0
            tree["split_conditions"] = np.where((n_rows > 0) & ~is_large, blanks, values).tolist()
            for statistic in ("base_weights", "loss_changes"):  # no prediction uses them, and they imply the old value
                tree[statistic] = [0.0] * len(values)
        booster.load_model(bytearray(json.dumps(stored), "ascii"))

    def best_rounds(self, model: Any) -> int:
        return model.best_iteration + 1


def _read_booster(model: Any, codes: Sequence[np.ndarray], width: int) -> Booster:
    booster = model.get_booster()
    if hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    stored = learner["gradient_booster"]["model"]
    trees = [_read_tree(tree, output) for tree, output in zip(stored["trees"], stored["tree_info"], strict=True)]
    loss = learner["objective"]["name"]
    starts = np.atleast_1d(json.loads(learner["learner_model_param"]["base_score"])).astype(float)
    if loss == "binary:logistic":
        starts = np.log(starts / (1 - starts))
    elif any(name in loss for name in LOGARITHMIC_LOSSES):
        starts = np.log(starts)
    return Booster(trees, np.resize(starts, max(stored["tree_info"]) + 1), loss, single_precision)


def _read_tree(fields: dict[str, Any], output: int) -> Tree:
    """One tree. XGBoost sends left what is less than a threshold, and right what is in a set."""
    conditions = single_precision(np.array(fields["split_conditions"], dtype=float))
    spans = zip(fields["categories_nodes"], fields["categories_segments"], fields["categories_sizes"], strict=True)
    sets = {node: set(fields["categories"][start : start + size]) for node, start, size in spans}
    is_on_levels = np.isin(np.arange(len(conditions)), list(sets))
    left = np.where(is_on_levels, fields["right_children"], fields["left_children"])
    right = np.where(is_on_levels, fields["left_children"], fields["right_children"])
    missing_goes_left = np.array(fields["default_left"], dtype=bool) != is_on_levels
    sets = {node: members for node, members in sets.items() if left[node] != NO_CHILD}
    features = np.array(fields["split_indices"])
    return Tree(
        features, just_below(conditions), missing_goes_left, left, right, conditions[:, None], sets, output=output
    )


LIBRARY = Library(
    package="xgboost",
    distributions=("xgboost", "xgboost-cpu"),
    trusted_types=frozenset({"xgboost.core.Booster", *for_both_tasks("xgboost.sklearn.XGB")}),
    converters=dict.fromkeys(for_both_tasks("XGB"), BOOSTER_CONVERTER),
    boosting=XGBoost,
    read_booster=_read_booster,
)
