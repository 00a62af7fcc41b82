"""Deliver an algorithm: as a model trained on all rows, or as a script that trains it."""

import pickle
from collections.abc import Sequence
from importlib.metadata import version

from kb.model.advice import Advice, Entry
from kb.model.card import Card
from kb.model.criteria import METRICS
from kb.model.datasets import Dataset, now
from kb.model.runs import UNFINISHED, Measurement, Progress
from kb.service.advising import save_advice, show
from kb.service.datasets import reopen
from kb.service.knowledge_base import KnowledgeBase
from kb.service.models import Model, fitted_model, numeric_ranges
from kb.service.training import choose_algorithms, first_picks, run_algorithms
from kb.service.trying import doubts
from kb.training.algorithm import Algorithm
from kb.training.folds import trial_problem
from kb.training.job import Problem
from kb.training.model_file import library_versions
from kb.training.scores import baseline_scores
from kb.training.script import training_script
from kb.training.selection import own_algorithm
from kb.training.workers import Workers
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name


def fit(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    advice: Advice,
    algorithm: str | None = None,
    *,
    save: bool = True,
) -> tuple[Model, list[str]]:
    """The model and notes on it. `dataset` must be whole. The scores are a trial's, which is run unless stored."""
    table, metric = dataset.rows, advice.preferences.metric
    problem = trial_problem(table, dataset.record.goal)
    chosen, notes = _choose(knowledge_base, workers, advice, algorithm)
    chosen = chosen.suited_to(metric)
    if save and not advice.saved:
        advice = save_advice(knowledge_base, dataset, advice)
    tested = _stored_trial(knowledge_base, advice.dataset, chosen, problem)
    tested = _finished(
        tested or run_algorithms(knowledge_base, workers, dataset, problem, [chosen], save=save).get(chosen.id)
    )

    workers.on_progress(Progress(advice.dataset, f"{chosen.id} on all {table.n_examples:,} rows", None))
    all_rows = Problem(table.reading, table.attributes, table.labels, folds=[])
    outcomes = list(workers.run(table, all_rows, [chosen], lambda name, fold: None))
    _finished(outcomes[0].measurement if outcomes else None)

    baseline = baseline_scores(problem)
    card = Card(
        dataset=advice.dataset,
        target=table.target,
        task=table.task,
        algorithm=chosen.id,
        recipe=chosen.recipe_on(table.reading),
        metric=metric,
        scores={name: tested.values[name] for name in METRICS if name in tested.values},
        baseline={name: baseline[name] for name in METRICS if name in baseline},
        folds=problem.split + (f", of {len(problem.labels):,} rows" if len(problem.labels) < table.n_examples else ""),
        rows=table.n_examples,
        columns=tuple(table.attributes),
        ranges=numeric_ranges(table.attributes),
        versions={"metal": version("metal-advisor"), **library_versions(chosen.package)},
        trained_at=now(),
        positive=None if problem.positive is None else table.reading.target.levels[problem.positive],
    )
    model = fitted_model(pickle.loads(outcomes[0].model), table.reading, card)  # the pickle is our own worker's
    return model, [*notes, *doubts(problem, [tested], metric, baseline)]


def script(knowledge_base: KnowledgeBase, name: str, algorithm: str | None = None) -> str:
    """For the first pick, unless another algorithm is named."""
    record, advice = knowledge_base.record(name), show(knowledge_base, name)
    known, ours = knowledge_base.algorithms(), knowledge_base.catalogue(record.task)
    choices = dict.fromkeys([*(entry.algorithm for entry in advice.entries), *ours])
    algorithm = find_name(algorithm, choices, "algorithm") if algorithm else _require_ranking(advice)[0].algorithm
    if algorithm not in ours and not known[algorithm].import_path:
        raise MetalError(f"{algorithm!r} is known from imported results alone, so METAL has no code for it.")
    chosen = ours.get(algorithm) or own_algorithm(algorithm, known[algorithm].import_path or "")
    table = reopen(record, whole=True).rows
    problem = trial_problem(table, record.goal)
    return training_script(
        chosen.suited_to(advice.preferences.metric), record.stored_request(), table, problem, advice.preferences.metric
    )


def _choose(
    knowledge_base: KnowledgeBase, workers: Workers, advice: Advice, typed: str | None
) -> tuple[Algorithm, list[str]]:
    if typed:
        picks, notes = choose_algorithms(knowledge_base, workers, [typed], advice.task)
    else:
        _require_ranking(advice)
        picks, notes = first_picks(knowledge_base, workers, advice, top=1)
    if len(picks) > 1:
        raise MetalError("A model is of one algorithm.", "Name one")
    if not picks:
        raise MetalError(Note(notes[0]).after("There is no algorithm to fit. "))
    notes += [f"{e.algorithm} breaks your limits: {e.note}." for e in advice.set_aside if e.algorithm == picks[0].id]
    return picks[0], notes


def _require_ranking(advice: Advice) -> Sequence[Entry]:
    if not advice.ranking:
        raise MetalError("The limits set every algorithm aside, so there is no first pick.", "Name an algorithm")
    return advice.ranking


def _stored_trial(
    knowledge_base: KnowledgeBase, name: str, algorithm: Algorithm, problem: Problem
) -> Measurement | None:
    wanted = algorithm.id, algorithm.recipe_on(problem.reading), problem.split, "ok"
    for run in knowledge_base.runs(name):
        if (run.algorithm, run.recipe, run.split, run.measurement.status) == wanted:
            return run.measurement
    return None


def _finished(taken: Measurement | None) -> Measurement:
    if taken is None:
        raise MetalError("Training was stopped, so there is no model.")
    if taken.status == "failed":
        raise MetalError(f"{taken.algorithm} failed on this data ({taken.detail}).", "Name another algorithm")
    if taken.status != "ok":
        remedy = Remedy("Name another algorithm, or raise the limit", taken.status)
        raise MetalError(f"{taken.algorithm} {UNFINISHED[taken.status]}: it {taken.detail}.", remedy)
    return taken
