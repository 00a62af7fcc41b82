"""All that a report says of the data and of the model that was decided on. Nothing is stored."""

import pickle
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kb.appraisal.diagnostics import diagnose
from kb.appraisal.drivers import drivers
from kb.appraisal.rules import TREES, rules
from kb.appraisal.scorecards import ADDITIVE, scorecards
from kb.recipes.algorithm import Algorithm
from kb.service.datasets import reopen
from kb.service.delivering import algorithm_to_deliver, finished
from kb.service.knowledge_base import KnowledgeBase
from kb.store import datasets, runs
from kb.trials.folds import first_folds, sample_sizes, trial_problem
from kb.trials.held_out import FoldResult
from kb.trials.job import Outcome, Problem
from kb.trials.scores import baseline_scores
from kb.types.advice import Advice
from kb.types.appraisal import Appraisal
from kb.types.datasets import Dataset
from kb.types.runs import FIT_LIMITS, PARTS
from kb.types.table import Table
from kb.workers.workers import Workers
from solver.errors import MetalError


def appraise(knowledge_base: KnowledgeBase, advice: Advice) -> Appraisal:
    """Advice that is still a forecast, with no choice made, trains nothing. Otherwise this takes a fit or two."""
    with knowledge_base.store.read() as db:
        record = datasets.named(db, advice.dataset)
    if record is None or not record.request:
        return Appraisal(obstacle="METAL has no file of this data.")
    try:
        dataset = reopen(record, whole=advice.decision in (*TREES, *ADDITIVE))
    except MetalError as error:
        return Appraisal(obstacle=error.cause)
    table = dataset.rows
    found = Appraisal(table.target, table.columns, table.class_counts, table.notes)
    if not (advice.tried or advice.chosen or advice.canonical):
        return replace(found, obstacle="No algorithm has been tried on this data yet.")
    try:
        with Workers(FIT_LIMITS) as workers, warnings.catch_warnings(action="ignore"):
            return _tested(knowledge_base, workers, dataset, advice, found)
    except MetalError as error:
        return replace(found, obstacle=error.cause)


def _tested(
    knowledge_base: KnowledgeBase, workers: Workers, dataset: Dataset, advice: Advice, found: Appraisal
) -> Appraisal:
    table, profile = dataset.rows, advice.preferences
    algorithm = algorithm_to_deliver(knowledge_base, workers, advice, advice.decision, is_typed=False)[0]
    algorithm = algorithm.suited_to(profile.metric)
    problem, results = _kept_results(knowledge_base, dataset, algorithm)
    first = _run(workers, table, first_folds(problem, 1, problem.rows), algorithm, keeps_model=True)
    if not results:
        problem = first_folds(problem, PARTS, problem.rows)
        results = _run(workers, table, problem, algorithm, earlier=first.results).results
    problem = first_folds(problem, len(results), problem.rows)
    found = replace(
        found,
        folds=problem.split_text(table.n_examples),
        scores=results[-1].so_far,
        baseline=baseline_scores(problem),
        members={member.id: weight for member, weight in algorithm.members},
        diagnostics=diagnose(problem, results),
        drivers=drivers(problem, pickle.loads(first.model), profile.criterion),  # the pickle is our own worker's
    )
    if algorithm.id not in (*TREES, *ADDITIVE):
        return found
    model = pickle.loads(
        _run(workers, table, Problem(table.reading, table.attributes, table.labels, []), algorithm).model
    )
    if algorithm.id in TREES:
        return replace(found, rules=rules(table, model))
    return replace(found, scorecards=scorecards(table, model, problem.positive))


def _kept_results(
    knowledge_base: KnowledgeBase, dataset: Dataset, algorithm: Algorithm
) -> tuple[Problem, Sequence[FoldResult]]:
    """Those on the largest sample that has any, with its problem."""
    whole = trial_problem(dataset.rows, dataset.record.goal, every_row=True)
    with knowledge_base.store.read() as db:
        kept = runs.held_out(db, dataset.record.id)
    for rows in reversed(sample_sizes(whole)):
        problem = first_folds(whole, len(whole.folds), rows)
        if results := problem.results_among(kept, algorithm.id, algorithm.recipe_on(whole.reading)):
            return problem, results
    return whole, ()


def _run(workers: Workers, table: Table, problem: Problem, algorithm: Algorithm, **settings: Any) -> Outcome:
    outcome = workers.run_one(table, problem, algorithm, workers.stop, **settings)
    finished(outcome.measurement if outcome else None)
    assert outcome is not None
    return outcome
