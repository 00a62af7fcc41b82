"""What only the race trains: other settings of an algorithm, and blends of several."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from kb.recipes.algorithm import Algorithm
from kb.recipes.calls import Call
from kb.types.runs import BLEND
from solver.errors import MetalError, Remedy

# Each leans another way than the catalogue's settings, which is what a blend gains from.
_SETTINGS: dict[str, dict[str, dict[str, Any]]] = {
    "lightgbm": {
        "few_leaves": {"num_leaves": 5, "min_child_samples": 10, "learning_rate": 0.08},
        "random_cuts": {"extra_trees": True, "min_child_samples": 5, "learning_rate": 0.08},
        "linear_leaves": {"linear_tree": True, "num_leaves": 4, "linear_lambda": 0.3, "learning_rate": 0.1},
        "many_leaves": {"num_leaves": 127, "min_child_samples": 5, "colsample_bytree": 0.5},
    },
    "catboost": {"shallow": {"depth": 4, "border_count": 254}, "deep": {"depth": 8, "learning_rate": 0.06}},
    "xgboost": {"deep": {"max_depth": 9, "learning_rate": 0.05}},
    "extra_trees": {"fine": {"min_samples_leaf": 1, "max_features": 1.0}},
    "mlp": {
        "smooth": {"hidden_layer_sizes": (24,), "activation": "tanh", "solver": "lbfgs", "alpha": 0.3},
        "wide": {"hidden_layer_sizes": (192, 96), "alpha": 0.01, "learning_rate_init": 0.002, "random_state": 1},
    },
    "rbf_network": {
        "laplacian": {"kernel": "laplacian", "n_components": 600},
        "cubic": {"kernel": "poly", "degree": 3, "n_components": 400},
    },
}


def other_settings(algorithm: Algorithm) -> list[Algorithm]:
    """Each is named after its parent, as in lightgbm/few_leaves."""
    return [
        replace(
            algorithm,
            id=f"{algorithm.id}/{name}",
            parent=algorithm.id,
            estimator=_with(algorithm.estimator, settings),
            mae_settings={} if "linear_tree" in settings else algorithm.mae_settings,  # LightGBM refuses the pair
        )
        for name, settings in _SETTINGS.get(algorithm.id, {}).items()
    ]


def _with(estimator: Call, settings: Mapping[str, Any]) -> Call:
    """Those of a pipeline go to its first step."""
    if estimator.args:
        return Call(estimator.path, _with(estimator.args[0], settings), *estimator.args[1:])
    return Call(estimator.path, **{**estimator.kwargs, **settings})


def blend_of(members: Sequence[tuple[Algorithm, float]]) -> Algorithm:
    return Algorithm(BLEND, "Blend", 0, "raw", Call("kb.training.estimators.Blend"), members=tuple(members))


def stored_blend(members: Mapping[str, float], ours: Mapping[str, Algorithm]) -> Algorithm:
    known = {each.id: each for algorithm in ours.values() for each in (algorithm, *other_settings(algorithm))}
    if not members or not set(members) <= set(known):
        raise MetalError("This dataset has no blend that this METAL can train.", Remedy("Race first", "budget", "2m"))
    return blend_of([(known[name], weight) for name, weight in members.items()])
