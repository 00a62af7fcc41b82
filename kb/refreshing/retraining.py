"""Train a model's recipe on other rows: its algorithm, or a blend's members under their weights."""

import pickle
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from kb.delivery.assembling import assemble_tested
from kb.delivery.model_file import library_versions
from kb.delivery.predictor import Predictor
from kb.environment import versions_in_training
from kb.racing.jobs import Jobs
from kb.recipes.algorithm import Members, blend_recipe
from kb.recipes.catalogue import TRAINABLE
from kb.recipes.selection import is_plugged_in, select_algorithms
from kb.refreshing.grown_table import GrownTable
from kb.trials.cross_validation import CrossValidation
from kb.trials.estimates import estimate_of
from kb.trials.folds import trial_problem
from kb.trials.held_out import HeldOut
from kb.trials.job import Material, Outcome
from kb.trials.measurements import score_folds
from kb.trials.rows import Rows
from kb.types.card import Card
from kb.types.estimates import Estimate
from kb.types.metrics import Metric, settle_metric
from kb.types.races import Budget
from kb.types.runs import UNFINISHED, Progress, Run
from kb.workers.workers import Workers
from solver.errors import MetalError, Remedy

_UNHARMED = "The model is as it was."


def find_members(card: Card, workers: Workers, trust: Collection[str]) -> Members:
    """The model's algorithms, each as it is trained for the metric, with their weights.

    A user's own is imported only if they `trust` its path, since a file must not choose which code runs.
    """
    catalogue = TRAINABLE[card.task]
    members = []
    for name, weight in (card.members or {card.algorithm: 1.0}).items():
        path = card.recipe.partition(",")[0]
        if name in catalogue:
            algorithm = catalogue[name].as_member() if card.members else catalogue[name]
        elif card.members:
            raise MetalError(f"This METAL has no algorithm {name!r}.", Remedy("Race again", "budget", "2m"))
        elif is_plugged_in(name):
            (algorithm,) = select_algorithms([name], card.task)
        elif path in trust:
            (algorithm,) = select_algorithms([f"{name}={path}"], card.task)
        else:
            remedy = Remedy("If you trust the file and that code, name it", "trust", path)
            raise MetalError(f"The model is of your own algorithm {path!r}. Training that runs its code.", remedy)
        members.append((algorithm.adapt_to_metric(card.goal_metric), weight))
    if absent := workers.runnable([algorithm for algorithm, _ in members], here_too=True)[1]:
        raise MetalError(absent[0].after("The model cannot be trained here. "))
    return members


def train_challenger(live: Predictor, members: Members, grown: GrownTable, rows: Rows, workers: Workers) -> Predictor:
    """The live model's recipe trained on all `rows`, with the promise that a test on the usual folds earns it."""
    card = live.card
    goal = grown.goal
    problem = trial_problem(grown.table, goal)
    problem = problem.part(problem.usual_folds)
    metric = settle_metric(card.goal_metric, problem.worth, goal.quantile)
    weights = [weight for _, weight in members]
    workers.on_progress(Progress(card.dataset, card.algorithm, 0))
    by_member = [outcome.held_out for outcome in _run_members(members, problem, workers)]
    held_out = [
        HeldOut(np.average([each.predictions for each in fold], axis=0, weights=weights), fold[0].kind)
        for fold in zip(*by_member, strict=True)
    ]
    taken = score_folds(card.algorithm, problem, held_out)
    estimate = estimate_of(taken, [], metric)
    estimate = estimate and _allow_for_selection(estimate, card, metric, len(rows))
    run = Run(taken, recipe=blend_recipe(members) if card.members else members[0][0].recipe)
    validation = CrossValidation(members, metric, run, problem, held_out, estimate)

    workers.on_progress(Progress(card.dataset, f"{card.algorithm} on all {len(rows):,} rows", None))
    outcomes = _run_members(members, rows, workers)
    installed = library_versions({algorithm.package for algorithm, _ in members})
    trained_with = versions_in_training(installed, [outcome.environment for outcome in outcomes])
    versions = {"metal": version("metal-advisor"), **trained_with}
    return assemble_tested(validation, _unpickle(outcomes), rows, goal, None, versions=versions)


def train_pipelines(members: Members, rows: Rows, workers: Workers) -> list[Any]:
    """A pipeline for each member, trained on these rows."""
    return _unpickle(_run_members(members, rows, workers))


def _allow_for_selection(estimate: Estimate, card: Card, metric: Metric, n_rows: int) -> Estimate:
    """The estimate, less the flattery that is left from the recipe's having been chosen on some of these rows.

    The old card tells how much that was, except in time order, where its promise also weighs the backtests.
    """
    if card.last_time is not None or card.expected is None or metric.key not in card.scores:
        return estimate
    flattery = (card.scores[metric.key] - card.expected) * min(card.rows / n_rows, 1)
    return replace(
        estimate,
        expected=metric.bounded(estimate.expected - flattery),
        low=metric.bounded(min(estimate.low, estimate.low - flattery)),
        high=metric.bounded(max(estimate.high, estimate.high - flattery)),
    )


def _run_members(members: Members, material: Material, workers: Workers) -> list[Outcome]:
    """Each member's outcome, in their order. Raises if one does not finish."""
    waiting = [algorithm for algorithm, _ in members]
    outcomes = {}
    with Jobs(workers, Budget()) as jobs:
        while waiting or jobs.names:
            while waiting and jobs.has_room:
                jobs.start(waiting.pop(0), material, costed_folds=0)
            for job, outcome in jobs.finished():
                outcomes[job.name] = _require_finished(outcome)
    return [outcomes[algorithm.id] for algorithm, _ in members]


def _require_finished(outcome: Outcome | None) -> Outcome:
    if outcome is None:
        raise MetalError(f"Training was stopped. {_UNHARMED}")
    taken = outcome.measurement
    if taken.status == "ok":
        return outcome
    remedies = [] if taken.status == "failed" else [Remedy("Raise the limit", taken.status)]
    cause = f"{taken.algorithm} {UNFINISHED[taken.status]} on the grown table ({taken.detail}). {_UNHARMED}"
    raise MetalError(cause, *remedies, Remedy("A race can find another algorithm", "budget", "2m"))


def _unpickle(outcomes: list[Outcome]) -> list[Any]:
    return [pickle.loads(outcome.model) for outcome in outcomes]  # the pickles are our own workers'
