"""Each library's fitted booster, read into plain trees."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import is_classifier

from kb.conversion.blocks import Features
from kb.conversion.trees import (
    NO_CHILD,
    LinearLeaves,
    Rounding,
    Split,
    SymmetricTree,
    Tree,
    just_below,
    single_precision,
    unrounded,
)
from kb.steps.boosting import CatBoost
from solver.errors import MetalError

_BITS_IN_A_WORD = 32
_LOGARITHMIC_LOSSES = ("poisson", "tweedie")
# The bits of LightGBM's decision type.
_IS_ON_LEVELS = 1
_GAPS_GO_LEFT = 2
_KNOWS_GAPS = 8
_LIGHTGBM_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True, eq=False)
class Booster:
    """Its margins are the intercepts plus the trees' sums. Of two classes, only the second has a margin."""

    trees: list[Tree]
    intercepts: np.ndarray
    loss: str
    rounding: Rounding
    symmetric_trees: Sequence[SymmetricTree] = ()  # in place of the others

    @property
    def has_log_link(self) -> bool:
        return any(name in self.loss.lower() for name in _LOGARITHMIC_LOSSES)


def booster_of(model: Any, features: Features) -> Booster:
    return _READERS[type(model).__module__.partition(".")[0]](model, features)


def _histogram_booster(model: Any, _: Features) -> Booster:
    has_levels = model.is_categorical_ is not None
    known = model._preprocessor.named_transformers_["encoder"].categories_ if has_levels else []
    trees = [_histogram_tree(tree, known, output) for each in model._predictors for output, tree in enumerate(each)]
    return Booster(trees, model._baseline_prediction.ravel(), model.loss, unrounded)


def _histogram_tree(predictor: Any, known_codes: list[np.ndarray], output: int) -> Tree:
    """It numbers the codes anew, and one that it has not met goes as a gap does. So a set has those that do not."""
    nodes = predictor.nodes
    left = np.where(nodes["is_leaf"], NO_CHILD, nodes["left"].astype(int))
    right = nodes["right"].astype(int)
    gaps_go_left = nodes["missing_go_to_left"].astype(bool)
    sets = {}
    for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist():
        going_left = _set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        codes = enumerate(known_codes[nodes["feature_idx"][node]])
        sets[node] = {
            int(code) for at, code in codes if not np.isnan(code) and (at in going_left) != gaps_go_left[node]
        }
        if gaps_go_left[node]:
            left[node], right[node] = right[node], left[node]
            gaps_go_left[node] = False
    values = nodes["value"][:, None]
    return Tree(nodes["feature_idx"], nodes["num_threshold"], gaps_go_left, left, right, values, sets, output=output)


def _lightgbm_booster(model: Any, _: Features) -> Booster:
    text = model.booster_.model_to_string().partition("end of trees")[0]
    head, *parts = (dict(line.partition("=")[::2] for line in part.splitlines()) for part in text.split("\nTree="))
    n_outputs = int(head["num_tree_per_iteration"])
    trees = [_lightgbm_tree(part, at % n_outputs) for at, part in enumerate(parts)]
    return Booster(trees, np.zeros(n_outputs), head["objective"], _tiny_as_zero)


def _lightgbm_tree(fields: dict[str, str], output: int) -> Tree:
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
    gaps_go_left = np.where(kinds & _KNOWS_GAPS, kinds & _GAPS_GO_LEFT > 0, thresholds >= 0) & ~is_on_levels
    bitsets = np.split(numbers("cat_threshold", np.uint32), numbers("cat_boundaries", int)[1:])
    sets = {node: _set_bits(bitsets[int(thresholds[node])]) for node in np.flatnonzero(is_on_levels).tolist()}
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
        of_splits(gaps_go_left),
        children("left_child"),
        children("right_child"),
        np.append(np.zeros(n_splits), values)[:, None],
        sets,
        linear,
        output,
    )


def _tiny_as_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) <= _LIGHTGBM_ZERO, 0, values)


def _xgboost_booster(model: Any, _: Features) -> Booster:
    booster = model.get_booster()
    if hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    stored = learner["gradient_booster"]["model"]
    trees = [_xgboost_tree(tree, output) for tree, output in zip(stored["trees"], stored["tree_info"], strict=True)]
    loss = learner["objective"]["name"]
    starts = np.atleast_1d(json.loads(learner["learner_model_param"]["base_score"])).astype(float)
    if loss == "binary:logistic":
        starts = logit(starts)
    elif any(name in loss for name in _LOGARITHMIC_LOSSES):
        starts = np.log(starts)
    return Booster(trees, np.resize(starts, max(stored["tree_info"]) + 1), loss, single_precision)


def _xgboost_tree(fields: dict[str, Any], output: int) -> Tree:
    """It sends left what is less than a threshold, and right what is in a set."""
    conditions = single_precision(np.array(fields["split_conditions"], dtype=float))
    spans = zip(fields["categories_nodes"], fields["categories_segments"], fields["categories_sizes"], strict=True)
    sets = {node: set(fields["categories"][start : start + size]) for node, start, size in spans}
    is_on_levels = np.isin(np.arange(len(conditions)), list(sets))
    left = np.where(is_on_levels, fields["right_children"], fields["left_children"])
    right = np.where(is_on_levels, fields["left_children"], fields["right_children"])
    gaps_go_left = np.array(fields["default_left"], dtype=bool) != is_on_levels
    sets = {node: members for node, members in sets.items() if left[node] != NO_CHILD}
    features = np.array(fields["split_indices"])
    return Tree(features, just_below(conditions), gaps_go_left, left, right, conditions[:, None], sets, output=output)


def _catboost_booster(model: Any, features: Features) -> Booster:
    stored = _catboost_json(model, features)
    scale, intercepts = stored["scale_and_bias"]
    known = stored["features_info"]
    code_of_hash = {np.uint32(each["hash"]): int(each["value"]) for each in known.get("cat_features_hash", ())}
    trees = [_catboost_tree(tree, known, code_of_hash, scale) for tree in stored["oblivious_trees"]]
    loss = "" if is_classifier(model) else model.get_all_params()["loss_function"]
    return Booster([], np.resize(intercepts, trees[0].values.shape[1]).astype(float), loss, single_precision, trees)


def _catboost_json(model: Any, features: Features) -> dict[str, Any]:
    """Its own description. That names a level by a hash, which it explains for the levels of rows that it is given."""
    from catboost import Pool

    n_categories = len(features.blocks[0].codes)
    pool = None
    if n_categories:
        codes = np.unique(np.concatenate(features.blocks[0].codes))
        adapter = CatBoost(n_categories)
        pool = Pool(adapter.typed(np.tile(codes[:, None], features.width)), cat_features=adapter.categories)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _catboost_tree(fields: dict[str, Any], known: dict[str, Any], code_of_hash: dict, scale: float) -> SymmetricTree:
    splits = [_catboost_split(split, known, code_of_hash) for split in fields["splits"] or []]
    return SymmetricTree(splits, scale * np.reshape(fields["leaf_values"], (2 ** len(splits), -1)).astype(float))


def _catboost_split(fields: dict[str, Any], known: dict[str, Any], code_of_hash: dict) -> Split:
    if fields["split_type"] == "FloatFeature":
        feature = known["float_features"][fields["float_feature_index"]]
        gaps_go_left = feature["nan_value_treatment"] != "AsTrue"
        return Split(feature["flat_feature_index"], float(np.float32(fields["border"])), gaps_go_left)
    if fields["split_type"] == "OneHotFeature":
        feature = known["categorical_features"][fields["cat_feature_index"]]
        code = code_of_hash[np.int64(fields["value"]).astype(np.uint32)]
        return Split(feature["flat_feature_index"], 0, code >= 0, code)  # CatBoost gets a gap as a negative code
    cause = "This CatBoost model has its own statistics of levels, which have no form in ONNX."
    raise MetalError(cause, "Fit it again")


def _set_bits(words: np.ndarray) -> set[int]:
    return set(np.flatnonzero(words[:, None] >> np.arange(_BITS_IN_A_WORD) & 1).tolist())


_READERS: dict[str, Callable[[Any, Features], Booster]] = {
    "sklearn": _histogram_booster,
    "lightgbm": _lightgbm_booster,
    "xgboost": _xgboost_booster,
    "catboost": _catboost_booster,
}
