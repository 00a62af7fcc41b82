"""What a model adds for the groups that it has met, and what it promises for later rows of those."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kb.steps.group_effects import GroupedErrors, GroupEffects, Link
from kb.steps.pipeline import predict_blend
from kb.trials.cross_validation import CrossValidation
from kb.trials.estimates import estimate_of
from kb.trials.held_out import HeldOut
from kb.trials.measurements import score_folds
from kb.trials.problem import Problem
from kb.types.card import KnownGroups
from kb.types.metrics import Metric
from kb.types.reading import ColumnReading


def choose_link(problem: Problem, goal: Metric) -> Link | None:
    """How effects join the predictions; None where there are to be none.

    They would put a quantile off its aim, and could treat protected groups otherwise than was measured.
    """
    rows = problem.rows
    if rows.group_column is None or goal.coverage or rows.groupings:
        return None
    if rows.n_classes:
        return "odds"
    is_proportional = goal.loss.has_log_link or rows.shape.exposure
    return "product" if is_proportional else "sum"


def fit_known_groups(
    validation: CrossValidation, pipelines: Sequence[Any]
) -> tuple[ColumnReading, GroupEffects, KnownGroups] | None:
    """The column with the groups that have an effect, those effects, and their promise; None if they do not pay.

    The effects are what the members' `pipelines` leave of their own training rows, since those may have learned a part
    of each from the columns that stay the same within a group.
    """
    problem = validation.problem
    rows = problem.rows
    link = choose_link(problem, validation.goal)
    if not (link and validation.held_out and pipelines[0].kind in ("numbers", "probabilities")):
        return None
    assert rows.group_column and rows.relation.groups is not None
    tested = problem.scored_rows(validation.held_out)
    places, first, once = np.unique(problem.test_places, return_index=True, return_inverse=True)
    groups = rows.relation.groups
    held_out = GroupedErrors(link, tested.predictions[first], rows.labels[places], groups[places], rows.weights[places])
    if (shrinkage := held_out.choose_shrinkage()) is None:
        return None
    fitted = predict_blend(pipelines, [weight for _, weight in validation.members], rows.attributes)
    values = GroupedErrors(link, fitted, rows.labels, groups, rows.weights).fit_effects(shrinkage)
    known = np.flatnonzero(values.any(axis=1))
    least = 0.0 if not rows.n_classes and rows.labels.min() >= 0 else None
    corrected = held_out.correct_by_other_rows(shrinkage)[once]
    promise = _promise_for_known_groups(validation, corrected if least is None else np.maximum(corrected, least))
    if promise is None or not len(known):
        return None
    column = replace(rows.group_column, levels=tuple(rows.group_column.levels[at] for at in known))
    effects = GroupEffects(link, tuple(map(tuple, values[known].tolist())), least)
    return column, effects, KnownGroups(column.name, len(known), *promise)


def _promise_for_known_groups(
    validation: CrossValidation, corrected: np.ndarray
) -> tuple[float, tuple[float, float]] | None:
    """The score to expect and its range, from the test rows' `corrected` predictions; None if it is no better."""
    problem = validation.problem
    metric = validation.goal
    ends = np.cumsum([len(fold.test) for fold in problem.folds])[:-1]
    held_out = [HeldOut(each, validation.held_out[0].kind) for each in np.split(corrected, ends)]
    estimate = estimate_of(score_folds(validation.name, problem, held_out), [], metric)
    if estimate is None or validation.estimate is None:
        return None
    flattery = validation.run.measurement.scores[metric.key].value - validation.estimate.expected
    expected, low, high = (metric.bounded(each - flattery) for each in (estimate.expected, estimate.low, estimate.high))
    return (expected, (low, high)) if metric.sign * (expected - validation.estimate.expected) > 0 else None
