"""The graph's outputs: a blend's mean, and the decision that follows from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kb.conversion.graph import Tensor
from kb.conversion.inputs import SECONDS_IN_A_DAY, Inputs
from kb.conversion.pipelines import pipeline_predictions
from kb.steps.decisions import DecisionRule
from kb.steps.group_effects import GroupEffects, as_odds_factors
from kb.types.reading import ColumnReading

PREDICTION = "prediction"
PROBABILITIES = "probabilities"


def blended_predictions(inputs: Inputs, pipelines: Sequence[Any], weights: Sequence[float]) -> Tensor:
    """A column for the amount, or for the probability of each class."""
    pairs = zip(pipelines, weights, strict=True)
    first, *others = (pipeline_predictions(inputs, pipeline) * (weight / sum(weights)) for pipeline, weight in pairs)
    return sum(others, first)


def add_group_effects(inputs: Inputs, predictions: Tensor, column: ColumnReading, effects: GroupEffects) -> Tensor:
    """The predictions with the effect of each row's group."""
    table = effects.table[inputs.places(column.name, column.levels, -1, -1)]
    codes = inputs.codes(column.name)
    if effects.link == "odds":
        odds = predictions * codes.look_up(as_odds_factors(table))
        return odds / (odds @ np.ones((table.shape[1], 1)))
    moved = predictions + codes.look_up(table) if effects.link == "sum" else predictions * codes.look_up(1 + table)
    return moved if effects.least is None else moved.at_least(effects.least)


def add_classes(probabilities: Tensor, classes: Sequence[str], class_weights: Sequence[float]) -> None:
    graph = probabilities.graph
    weighted = probabilities * class_weights if len(class_weights) else probabilities
    places = graph.add("ArgMax", [weighted], np.int64, axis=1, keepdims=0)
    graph.add_output(PREDICTION, places.look_up(np.array(classes, dtype=object)))
    graph.add_output(PROBABILITIES, probabilities, len(classes))


def apply_rule(amounts: Tensor, rule: DecisionRule) -> Tensor:
    """The amounts as the decision rule calibrates them."""
    amounts = amounts * rule.factor + rule.shift
    amounts = amounts.apply("Round") if rule.is_whole else amounts
    return amounts.at_least(0) if rule.is_never_negative else amounts


def add_amounts(amounts: Tensor) -> None:
    amounts.graph.add_output(PREDICTION, amounts.reshape(-1))


def in_seconds(days: Tensor, *, are_whole: bool) -> Tensor:
    """A date or a duration as whole seconds, and at midnight if the days `are_whole`."""
    return ((days.apply("Round") if are_whole else days) * SECONDS_IN_A_DAY).apply("Round")
