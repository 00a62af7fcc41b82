"""LightGBM."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from kb.libraries.library import (
    BOOSTER_CONVERTER,
    USUAL_LOSSES,
    Boosting,
    Library,
    LossSettings,
    for_both_tasks,
    snap_to_large_leaves,
)
from kb.libraries.trees import NO_CHILD, Booster, LinearLeaves, Tree, set_bits

LOSSES: LossSettings = {
    **USUAL_LOSSES,
    "absolute": {"objective": "l1"},
    "pinball": lambda loss: {"objective": "quantile", "alpha": loss.quantile},
    "poisson": {"objective": "poisson"},
    "tweedie": {"objective": "tweedie"},
}

# The bits of LightGBM's decision type.
_IS_ON_LEVELS = 1
_MISSING_GOES_LEFT = 2
_HANDLES_MISSING = 8
_LIGHTGBM_ZERO = float(np.float32(1e-35))


class LightGBM(Boosting):
    def fit(self, model: Any, X: Any, y: np.ndarray, held_out: tuple | None, weights: np.ndarray | None) -> None:
        stopping = (
            {"eval_X": held_out[0], "eval_y": held_out[1], "eval_sample_weight": [held_out[2]]} if held_out else {}
        )
        model.fit(X, y, sample_weight=weights, categorical_feature=self.categories, **stopping)
        model.evals_result_.clear()  # a learning curve is slow to save

    def blank_small_leaves(self, model: Any, X: Any, weights: np.ndarray | None, least_rows: int) -> None:
        """Give each leaf of too few training rows its tree's mean value, or in a monotone model a large leaf's."""
        text = model.booster_.model_to_string()
        leaf_counts = " ".join(re.findall(r"\nleaf_count=(.*)", text)).split()
        if min(map(int, leaf_counts), default=least_rows) >= least_rows:
            return
        text = re.sub(r"\ntree_sizes=.*", "", text)  # these lengths in bytes are optional, and no longer hold
        head, *trees = re.split(r"(?=^Tree=)", text, flags=re.MULTILINE)
        is_monotone = bool(model.get_params().get("monotone_constraints"))
        blanked = [self._blank_tree(tree, least_rows, is_monotone) for tree in trees]
        model.booster_.model_from_string(head + "".join(blanked))

    def hasten(self, model: Any, haste: float) -> None:
        super().hasten(model, haste)
        model.set_params(reg_lambda=1.0)  # or long steps diverge

    def best_rounds(self, model: Any) -> int:
        return model.best_iteration_

    def predict(self, model: Any, method: str, X: Any) -> np.ndarray:
        predictions = model.booster_.predict(X, num_threads=1)  # the wrapper is slower, and warns of made-up names
        is_binary = method != "predict" and predictions.ndim == 1
        return np.column_stack([1 - predictions, predictions]) if is_binary else predictions

    def _blank_tree(self, text: str, least_rows: int, is_monotone: bool) -> str:
        """The text of one LightGBM tree, without what it says of its leaves of too few rows."""
        fields = {key: np.array(values.split(), dtype=object) for key, values in re.findall(r"\n(\w+)=(.*)", text)}
        is_small = fields["leaf_count"].astype(int) < least_rows
        if len(is_small) < 2 or not is_small.any():
            return text
        root_value = fields["internal_value"][0]  # it holds any intercept
        blanks = root_value
        if is_monotone:
            blanks = snap_to_large_leaves(fields["leaf_value"].astype(float), ~is_small).astype(str)
        changed: dict[str, Any] = {
            "leaf_value": np.where(is_small, blanks, fields["leaf_value"]),
            # No prediction uses these two, and they imply the old value.
            "internal_value": ["0"] * len(fields["internal_value"]),
            "split_gain": ["0"] * len(fields["split_gain"]),
        }
        if "leaf_const" in fields:
            changed["leaf_const"] = np.where(is_small, root_value, fields["leaf_const"])
            changed["leaf_coeff"] = np.where(
                is_small.repeat(fields["num_features"].astype(int)), "0", fields["leaf_coeff"]
            )
        for key, values in changed.items():
            text = re.sub(rf"\n{key}=.*", f"\n{key}={' '.join(values)}", text, count=1)
        return text


def _read_booster(model: Any, codes: Sequence[np.ndarray], width: int) -> Booster:
    text = model.booster_.model_to_string().partition("end of trees")[0]
    head, *parts = (dict(line.partition("=")[::2] for line in part.splitlines()) for part in text.split("\nTree="))
    n_outputs = int(head["num_tree_per_iteration"])
    trees = [_read_tree(part, at % n_outputs) for at, part in enumerate(parts)]
    return Booster(trees, np.zeros(n_outputs), head["objective"], _tiny_as_zero)


def _read_tree(fields: dict[str, str], output: int) -> Tree:
    def numbers(key: str, dtype: type = float) -> np.ndarray:
        return np.array(fields.get(key, "").split(), dtype=dtype)

    values = numbers("leaf_value")
    n_splits = len(values) - 1

    def of_splits(given: np.ndarray, for_leaves: int = 0) -> np.ndarray:
        return np.append(given, np.full(len(values), for_leaves))

    def children(key: str) -> np.ndarray:
        given = numbers(key, int)
        return of_splits(np.where(given < 0, n_splits + ~given, given), NO_CHILD)

    kinds = numbers("decision_type", int)
    thresholds = numbers("threshold")
    is_on_levels = kinds & _IS_ON_LEVELS > 0
    missing_goes_left = (
        np.where(kinds & _HANDLES_MISSING, kinds & _MISSING_GOES_LEFT > 0, thresholds >= 0) & ~is_on_levels
    )
    bitsets = np.split(numbers("cat_threshold", np.uint32), numbers("cat_boundaries", int)[1:])
    sets = {node: set_bits(bitsets[int(thresholds[node])]) for node in np.flatnonzero(is_on_levels).tolist()}
    linear = None
    if fields.get("is_linear") == "1":
        ends = np.cumsum(np.append(np.zeros(n_splits, dtype=int), numbers("num_features", int)))[:-1]
        linear = LinearLeaves(
            np.append(np.zeros(n_splits), numbers("leaf_const")),
            [part.tolist() for part in np.split(numbers("leaf_features", int), ends)],
            [part.tolist() for part in np.split(numbers("leaf_coeff"), ends)],
        )
    return Tree(
        of_splits(numbers("split_feature", int)),
        of_splits(thresholds),
        of_splits(missing_goes_left),
        children("left_child"),
        children("right_child"),
        np.append(np.zeros(n_splits), values)[:, None],
        sets,
        linear,
        output,
    )


def _tiny_as_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) <= _LIGHTGBM_ZERO, 0, values)


LIBRARY = Library(
    package="lightgbm",
    distributions=("lightgbm",),
    trusted_types=frozenset(
        {"collections.OrderedDict", "lightgbm.basic.Booster", *for_both_tasks("lightgbm.sklearn.LGBM")}
    ),
    converters=dict.fromkeys(for_both_tasks("LGBM"), BOOSTER_CONVERTER),
    boosting=LightGBM,
    read_booster=_read_booster,
)
