"""Run algorithms on a dataset, and store each result as it comes."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from kb.environment import environment_id
from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import CATALOGUE
from kb.recipes.selection import is_plugged_in, select_algorithms
from kb.service.datasets import record_to_save
from kb.service.knowledge_base import KnowledgeBase
from kb.store import datasets, runs
from kb.trials.folds import PROTOCOL
from kb.trials.job import Outcome, Problem
from kb.types.advice import Advice
from kb.types.datasets import Dataset, now
from kb.types.runs import BLEND, Limits, Measurement, Progress, Run
from kb.types.table import Task
from kb.workers.workers import Workers as Workers
from solver.errors import MetalError, Note, Remedy

_MOST_KEPT_BYTES = 8e6  # of one fold's answers, which grow with rows times classes


def run_algorithms(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    problem: Problem,
    algorithms: Sequence[Algorithm],
    *,
    save: bool = True,
    keep: Callable[[Outcome], None] = lambda outcome: None,
) -> dict[str, Measurement]:
    """What has finished, by algorithm. On any folds but the protocol's, the runs are trials.

    A failure that was not the algorithm's fault is reported but not stored. `keep` gets each other outcome.
    """
    by_id = {algorithm.id: algorithm for algorithm in algorithms}
    shares = dict.fromkeys(by_id, 0.0)
    taken: dict[str, Measurement] = {}

    def report(algorithm: str, share: float) -> None:
        shares[algorithm] = share
        done = sum(shares.values()) / len(shares)
        workers.on_progress(Progress(dataset.record.name, algorithm, done, taken.get(algorithm)))

    outcomes = workers.run(
        dataset.rows, problem, algorithms, lambda name, fold: report(name, fold / len(problem.folds))
    )
    with closing(outcomes):
        for outcome in outcomes:
            algorithm = by_id[outcome.measurement.algorithm]
            if save and not outcome.is_blameless:
                keep(outcome)
                store_outcome(knowledge_base, dataset, algorithm, problem, outcome, workers.limits)
            taken[algorithm.id] = outcome.measurement
            report(algorithm.id, 1.0)
    return taken


def choose_algorithms(
    knowledge_base: KnowledgeBase, workers: Workers, typed: Sequence[str], task: Task
) -> tuple[list[Algorithm], list[str]]:
    """Those that are named and can be run, and a note on each that cannot."""
    known, chosen = knowledge_base.algorithms(), select_algorithms(typed, task)
    for algorithm in chosen:
        path = known[algorithm.id].import_path if algorithm.id in known else None
        if algorithm.is_own and path not in (None, algorithm.estimator.path):
            raise MetalError(
                f"The name {algorithm.id!r} belongs to {path!r}.", "Choose another, as in NAME=module:Class"
            )
    return workers.runnable(chosen)


def first_picks(
    workers: Workers, advice: Advice, top: int, among: Sequence[str] | None = None
) -> tuple[list[Algorithm], list[str]]:
    """The first `top` of the ranking, or of `among`, that can be run, and a note on each that was skipped."""
    picks: list[Algorithm] = []
    notes: list[str] = []
    for name in among or [entry.algorithm for entry in advice.ranking if entry.algorithm != BLEND]:
        if len(picks) == top:
            break
        if name in CATALOGUE[advice.task] or is_plugged_in(name):
            runnable, skipped = workers.runnable(select_algorithms([name], advice.task))
            picks, notes = picks + runnable, notes + skipped
        else:
            remedy = Remedy("To run it, name it as NAME=module:Class", "algorithms")
            notes.append(Note(f"Skipped {name}, which is not ours.", remedy))
    return picks, notes


def store_outcome(
    knowledge_base: KnowledgeBase,
    dataset: Dataset,
    algorithm: Algorithm,
    problem: Problem,
    outcome: Outcome,
    limits: Limits,
) -> None:
    """The run and, of a trial, each fold's result. Another setting of an algorithm is not ranked, so it has no run."""
    is_trial, taken, environment = problem.split != PROTOCOL, outcome.measurement, environment_id(outcome.environment)
    taken = replace(taken, detail=taken.detail or problem.split) if is_trial else replace(taken, by_fold={})
    recipe = algorithm.recipe_on(dataset.rows.reading)
    folds = zip(problem.digests(), outcome.results, strict=False) if is_trial else ()
    packed = {digest: result.packed() for digest, result in folds if result.size <= _MOST_KEPT_BYTES}
    with knowledge_base.store.write() as db:
        dataset_id = datasets.save(db, record_to_save(db, dataset))
        if packed:
            runs.keep_held_out(db, dataset_id, algorithm.id, recipe, packed)
        if algorithm.parent is None:
            runs.add_algorithms(db, [algorithm.record])
            runs.add_environments(db, {environment: outcome.environment})
            runs.add(
                db, dataset_id, [Run(taken, "own", is_trial, recipe, problem.split, environment, limits.seconds, now())]
            )
