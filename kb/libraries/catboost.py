"""CatBoost."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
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
from kb.libraries.trees import (
    Booster,
    SymmetricSplit,
    SymmetricTree,
    single_precision,
)
from solver.errors import MetalError

LOSSES: LossSettings = {
    **USUAL_LOSSES,
    "absolute": {"loss_function": "MAE"},
    "pinball": lambda loss: {"loss_function": f"Quantile:alpha={loss.quantile}"},
    "poisson": {"loss_function": "Poisson"},
    "tweedie": {"loss_function": "Tweedie:variance_power=1.5"},
}
FEW_ROWS = 20  # for fewer, making a frame takes longer than predicting


class CatBoost(Boosting):
    rounds = "iterations"
    without_stopping = ("use_best_model", False)

    def as_input(self, X: np.ndarray) -> Any:
        """The features with their codes as whole numbers, which CatBoost needs."""
        import pandas as pd  # here, so that a look at the catalogue does not wait for it

        if not self.categories:
            return X
        codes = np.nan_to_num(X[:, self.categories], nan=-1).astype(int)
        numbers = X[:, len(self.categories) :]
        if len(X) < FEW_ROWS:
            return np.hstack([codes.astype(object), numbers])
        return pd.concat([pd.DataFrame(codes), pd.DataFrame(numbers)], axis=1, ignore_index=True)

    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        from catboost import Pool

        if directions := model.get_params().get("monotone_constraints"):
            model.set_params(monotone_constraints=list(directions))  # it takes no tuple, and cannot clone a list
        stopping = Pool(*held_out[:2], cat_features=self.categories, weight=held_out[2]) if held_out else None
        model.fit(X, y, sample_weight=weights, cat_features=self.categories, eval_set=stopping)

    def blank_small_leaves(self, model: Any, X: Any, weights: np.ndarray | None, least_rows: int) -> None:
        """Pool the leaves of too few training rows, or in a monotone model give each the value of a large leaf."""
        tree_sizes = model.get_tree_leaf_counts().astype(int)
        counts = count_leaf_rows(lambda rows: model.calc_leaf_indexes(rows, thread_count=1), X, weights, tree_sizes)
        is_large = counts >= least_rows
        values = model.get_leaf_values().reshape(len(counts), -1)
        if model.get_params().get("monotone_constraints"):
            for leaves in np.split(np.arange(len(counts)), np.cumsum(tree_sizes)[:-1]):
                values[leaves, 0] = snap_to_large_leaves(values[leaves, 0], is_large[leaves])
        else:
            values = self._pool_small_leaves(values, counts, tree_sizes, least_rows)
        model.set_leaf_values(values.ravel())
        model.set_scale_and_bias(*model.get_scale_and_bias())  # or its cached evaluator would go on with the old values

    def best_rounds(self, model: Any) -> int:
        return model.tree_count_

    def predict(self, model: Any, method: str, X: Any) -> np.ndarray:
        return getattr(model, method)(X, thread_count=1)

    def _pool_small_leaves(
        self, values: np.ndarray, counts: np.ndarray, tree_sizes: np.ndarray, least_rows: int
    ) -> np.ndarray:
        """The leaves' values, with shape (leaves, outputs), where small leaves share a mean of enough rows.

        Those under the deepest node that gathers enough are pooled, and any left over become 0. Most leaves of a deep
        symmetric tree are small, so setting them all to 0 would lose much of the fit.
        """
        first_leaves = np.repeat(np.cumsum(tree_sizes) - tree_sizes, tree_sizes)
        pooled = np.where(counts[:, None] >= least_rows, values, 0)
        small = np.flatnonzero((counts > 0) & (counts < least_rows))
        for depth in reversed(range(int(tree_sizes.max()).bit_length() - 1)):
            # The low bits of a leaf's number are its first splits.
            nodes = first_leaves[small] + (small - first_leaves[small]) % 2**depth
            n_rows = np.bincount(nodes, counts[small])[nodes]
            is_enough = n_rows >= least_rows
            for output in range(values.shape[1]):
                sums = np.bincount(nodes, counts[small] * values[small, output])[nodes]
                pooled[small[is_enough], output] = (sums / n_rows)[is_enough]
            small = small[~is_enough]
        return pooled


def _read_booster(model: Any, codes: Sequence[np.ndarray], width: int) -> Booster:
    stored = _as_json(model, codes, width)
    scale, intercepts = stored["scale_and_bias"]
    known = stored["features_info"]
    code_of_hash = {np.uint32(each["hash"]): int(each["value"]) for each in known.get("cat_features_hash", ())}
    trees = [_read_tree(tree, known, code_of_hash, scale) for tree in stored["oblivious_trees"]]
    loss = model.get_all_params()["loss_function"]
    return Booster([], np.resize(intercepts, trees[0].values.shape[1]).astype(float), loss, single_precision, trees)


def _as_json(model: Any, codes: Sequence[np.ndarray], width: int) -> dict[str, Any]:
    """The model as CatBoost describes it. That names each level by a hash, and explains those of the given rows."""
    from catboost import Pool

    pool = None
    if codes:
        every_code = np.unique(np.concatenate(codes))
        adapter = CatBoost(len(codes))
        pool = Pool(adapter.as_input(np.tile(every_code[:, None], width)), cat_features=adapter.categories)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _read_tree(fields: dict[str, Any], known: dict[str, Any], code_of_hash: dict, scale: float) -> SymmetricTree:
    splits = [_read_split(split, known, code_of_hash) for split in fields["splits"] or []]
    return SymmetricTree(splits, scale * np.reshape(fields["leaf_values"], (2 ** len(splits), -1)).astype(float))


def _read_split(fields: dict[str, Any], known: dict[str, Any], code_of_hash: dict) -> SymmetricSplit:
    if fields["split_type"] == "FloatFeature":
        feature = known["float_features"][fields["float_feature_index"]]
        missing_goes_left = feature["nan_value_treatment"] != "AsTrue"
        return SymmetricSplit(feature["flat_feature_index"], float(np.float32(fields["border"])), missing_goes_left)
    if fields["split_type"] == "OneHotFeature":
        feature = known["categorical_features"][fields["cat_feature_index"]]
        code = code_of_hash[np.int64(fields["value"]).astype(np.uint32)]
        return SymmetricSplit(feature["flat_feature_index"], 0, code >= 0, code)  # a missing value's code is negative
    cause = "This CatBoost model has its own statistics of levels, which have no form in ONNX."
    raise MetalError(cause, "Fit it again")


LIBRARY = Library(
    package="catboost",
    distributions=("catboost",),
    trusted_types=frozenset(for_both_tasks("catboost.core.CatBoost")),
    converters=dict.fromkeys(for_both_tasks("CatBoost"), BOOSTER_CONVERTER),
    boosting=CatBoost,
    read_booster=_read_booster,
)
