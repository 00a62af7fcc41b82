"""What only the race trains: other settings of an algorithm, and blends of several."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from kb.model.runs import BLEND
from kb.training.algorithm import Algorithm
from kb.training.calls import Call
from solver.errors import MetalError, Remedy

# Each leans another way than the catalogue's settings, which is what a blend gains from.
_SETTINGS: dict[str, dict[str, dict[str, Any]]] = {
    "lightgbm": {
        "few_leaves": {"num_leaves": 5, "min_child_samples": 10, "learning_rate": 0.08},
        "random_cuts": {"extra_trees": True, "min_child_samples": 5, "learning_rate": 0.08},
        "many_leaves": {"num_leaves": 127, "min_child_samples": 5, "colsample_bytree": 0.5},
    },
    "catboost": {"shallow": {"depth": 4, "border_count": 254}, "deep": {"depth": 8, "learning_rate": 0.06}},
    "xgboost": {"deep": {"max_depth": 9, "learning_rate": 0.05}},
    "extra_trees": {"fine": {"min_samples_leaf": 1, "max_features": 1.0}},
    "mlp": {"wide": {"hidden_layer_sizes": (192, 96), "alpha": 0.01, "learning_rate_init": 0.002, "random_state": 1}},
    "svm_rbf": {"narrow": {"gamma": 0.5}},
}


def other_settings(algorithm: Algorithm) -> list[Algorithm]:
    """Each is named after its parent, as in lightgbm/few_leaves."""
    estimator = algorithm.estimator
    return [
        replace(
            algorithm,
            id=f"{algorithm.id}/{name}",
            parent=algorithm.id,
            estimator=Call(estimator.path, **estimator.kwargs | settings),
        )
        for name, settings in _SETTINGS.get(algorithm.id, {}).items()
    ]


def blend_of(members: Sequence[tuple[Algorithm, float]]) -> Algorithm:
    return Algorithm(BLEND, "Blend", 0, "raw", Call("kb.training.estimators.Blend"), members=tuple(members))


def stored_blend(members: Mapping[str, float], ours: Mapping[str, Algorithm]) -> Algorithm:
    known = {each.id: each for algorithm in ours.values() for each in (algorithm, *other_settings(algorithm))}
    if not members or not set(members) <= set(known):
        raise MetalError("This dataset has no blend that this METAL can train.", Remedy("Race first", "budget", "2m"))
    return blend_of([(known[name], weight) for name, weight in members.items()])
