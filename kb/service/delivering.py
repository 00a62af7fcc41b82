"""Deliver an algorithm: as a model trained on all rows, or as a script that trains it."""

import pickle
from dataclasses import replace
from importlib.metadata import version

from kb.advice.pairing import comparable
from kb.delivery.model_file import library_versions
from kb.delivery.script import training_script
from kb.recipes.algorithm import Algorithm
from kb.recipes.blends import blend_of, stored_blend
from kb.recipes.calls import build
from kb.recipes.catalogue import CATALOGUE
from kb.recipes.pipelines import pipeline_recipe
from kb.recipes.selection import own_algorithm
from kb.service.advising import follow_evidence, save_advice, show
from kb.service.datasets import reopen
from kb.service.knowledge_base import KnowledgeBase
from kb.service.models import Model, fitted_model, numeric_ranges
from kb.service.racing import Racing
from kb.service.training import choose_algorithms, first_picks, run_algorithms
from kb.service.trying import doubts
from kb.trials.folds import first_folds, trial_problem
from kb.trials.job import Problem
from kb.trials.scores import baseline_scores
from kb.types.advice import Advice
from kb.types.card import Card
from kb.types.criteria import METRICS
from kb.types.datasets import Dataset, now
from kb.types.profiles import Profile
from kb.types.races import Budget
from kb.types.runs import BLEND, UNFINISHED, Measurement, Progress, blend_members, kind_of_split
from kb.types.table import Table
from kb.workers.workers import Workers
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name


def fit(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    advice: Advice,
    algorithm: str | None = None,
    *,
    budget: Budget | None = None,
    save: bool = True,
) -> tuple[Model, list[str]]:
    """The model and notes on it. `dataset` must be whole. The scores are a trial's, which is run unless stored."""
    if budget:
        return _race_and_fit(knowledge_base, workers, dataset, advice, algorithm, budget, save)
    table, metric = dataset.rows, advice.preferences.metric
    problem = trial_problem(table, dataset.record.goal)
    chosen, notes = algorithm_to_deliver(
        knowledge_base, workers, advice, algorithm or advice.chosen, is_typed=bool(algorithm)
    )
    chosen = chosen.suited_to(metric)
    if save and not advice.saved:
        advice = save_advice(knowledge_base, dataset, advice)
    if not (tested := _stored_trial(knowledge_base, advice.dataset, chosen, problem)):
        tested = run_algorithms(knowledge_base, workers, dataset, problem, [chosen], save=save).get(chosen.id)
        after = follow_evidence(knowledge_base, advice) if save else advice
        if advice.decision == chosen.id != after.decision is not None:
            remedy = Remedy("Let a race decide", "budget", "2m")
            notes.append(Note(f"After this trial, {after.decision} is expected to do a little better.", remedy))
    tested = finished(tested)

    workers.on_progress(Progress(advice.dataset, f"{chosen.id} on all {table.n_examples:,} rows", None))
    all_rows = Problem(table.reading, table.attributes, table.labels, folds=[])
    outcomes = list(workers.run(table, all_rows, [chosen], lambda name, fold: None))
    finished(outcomes[0].measurement if outcomes else None)
    card = _card(advice, table, problem, chosen, tested)
    if advice.tried and chosen.id in [entry.algorithm for entry in advice.entries]:
        card = replace(card, expected=advice.entry(chosen.id).forecast.expected)
    model = fitted_model(pickle.loads(outcomes[0].model), table.reading, card)  # the pickle is our own worker's
    return model, [*notes, *doubts(problem, [tested], metric, baseline_scores(problem))]


def script(
    knowledge_base: KnowledgeBase, name: str, algorithm: str | None = None, profile: Profile | None = None
) -> str:
    """For the user's choice or else the first pick, unless another algorithm is named."""
    record, advice = knowledge_base.record(name), show(knowledge_base, name, profile)
    known, ours = knowledge_base.algorithms(), CATALOGUE[record.task]
    choices = dict.fromkeys([*(entry.algorithm for entry in advice.entries), *ours])
    algorithm = find_name(algorithm, choices, "algorithm") if algorithm else _decision(advice)
    if algorithm == BLEND:
        chosen = _blend(knowledge_base, advice)
    elif algorithm in ours or known[algorithm].import_path:
        chosen = ours.get(algorithm) or own_algorithm(algorithm, known[algorithm].import_path or "")
    else:
        raise MetalError(f"{algorithm!r} is known from imported results alone, so METAL has no code for it.")
    table, metric = reopen(record, whole=True).rows, advice.preferences.metric
    return training_script(
        chosen.suited_to(metric), record.stored_request(), table, trial_problem(table, record.goal), metric
    )


def _race_and_fit(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    advice: Advice,
    algorithm: str | None,
    budget: Budget,
    save: bool,
) -> tuple[Model, list[str]]:
    """An algorithm that is named or chosen races alone, which gives its scores and keeps the budget."""
    table, named = dataset.rows, [name for name in [algorithm or advice.chosen] if name and name.casefold() != BLEND]
    racing = Racing(knowledge_base, workers, dataset, advice, budget, named, save=save, delivers=True)
    race, runners = racing.run(), racing.course.field.runners
    taken = {attempt.measurement.algorithm: attempt.measurement for attempt in race.attempts}
    if race.ending == "stopped" or race.winner is None:
        finished(None if race.ending == "stopped" else next((taken[name] for name in runners if name in taken), None))
    assert race.winner is not None
    members = race.members or {race.winner: 1.0}
    rows, pipelines = [], []
    for trained in racing.course.final_models(members).values():
        if not isinstance(trained, tuple):
            finished(trained.measurement if trained else None)
        assert isinstance(trained, tuple)
        rows.append(trained[0])
        pipelines.append(pickle.loads(trained[1]))  # the pickle is our own worker's
    chosen, pipeline = runners.get(race.winner), pipelines[0]
    if chosen is None:
        chosen = blend_of([(runners[name], weight) for name, weight in members.items()]).suited_to(race.metric)
        pipeline = build(pipeline_recipe(chosen, table)).adopt(pipelines, table.labels)
    card = _card(race.advice, table, racing.problem, chosen, taken[race.winner])
    card = replace(card, rows=min(rows), rows_unused=table.n_examples - min(rows), expected=race.expected)
    notes = [*race.notes, race.why_it_ended]
    if card.rows_unused:
        whose = "a part of the blend" if len(set(rows)) > 1 else "the model"
        cause = f"Within the budget, {whose} learned from {card.rows:,} of the {table.n_examples:,} rows."
        notes.append(Note(cause, "To train it on all, fit again without a budget"))
    return fitted_model(pipeline, table.reading, card), notes


def _card(advice: Advice, table: Table, problem: Problem, algorithm: Algorithm, tested: Measurement) -> Card:
    problem = first_folds(problem, tested.folds or len(problem.folds), tested.rows or problem.rows)
    baseline = baseline_scores(problem)
    return Card(
        dataset=advice.dataset,
        target=table.target,
        task=table.task,
        algorithm=algorithm.id,
        recipe=algorithm.recipe_on(table.reading),
        metric=advice.preferences.metric,
        scores={name: tested.values[name] for name in METRICS if name in tested.values},
        baseline={name: baseline[name] for name in METRICS if name in baseline},
        folds=problem.split_text(table.n_examples),
        rows=table.n_examples,
        columns=tuple(table.attributes),
        ranges=numeric_ranges(table.attributes),
        versions={"metal": version("metal-advisor"), **library_versions(algorithm.packages)},
        trained_at=now(),
        positive=None if problem.positive is None else table.reading.target.levels[problem.positive],
        members={member.id: weight for member, weight in algorithm.members},
    )


def algorithm_to_deliver(
    knowledge_base: KnowledgeBase, workers: Workers, advice: Advice, name: str | None, *, is_typed: bool
) -> tuple[Algorithm, list[str]]:
    """With no name, the first pick that can be run. Only a name that the user has just typed may import their code."""
    if (name or _decision(advice)).casefold() == BLEND:
        picks, notes = workers.runnable([_blend(knowledge_base, advice)])
    elif name and is_typed:
        picks, notes = choose_algorithms(knowledge_base, workers, [name], advice.task)
    else:
        picks, notes = first_picks(workers, advice, top=1, among=[name] if name else None)
    if len(picks) > 1:
        raise MetalError("A model is of one algorithm.", "Name one")
    if not picks:
        raise MetalError(Note(notes[0]).after("There is no algorithm to fit. "))
    notes += [f"{e.algorithm} breaks your limits: {e.note}." for e in advice.set_aside if e.algorithm == picks[0].id]
    return picks[0], notes


def _blend(knowledge_base: KnowledgeBase, advice: Advice) -> Algorithm:
    return stored_blend(blend_members(knowledge_base.history(advice.dataset)), CATALOGUE[advice.task])


def _decision(advice: Advice) -> str:
    if advice.decision is None:
        raise MetalError("The limits set every algorithm aside, so there is no first pick.", "Name an algorithm")
    return advice.decision


def _stored_trial(
    knowledge_base: KnowledgeBase, name: str, algorithm: Algorithm, problem: Problem
) -> Measurement | None:
    """One of this recipe that the ranking rests on. A blend's sample does, since a new trial of it would flatter it."""
    wanted = algorithm.id, algorithm.recipe_on(problem.reading), kind_of_split(problem.split), "ok"
    for run in comparable(run for run in knowledge_base.history(name) if run.trial)[0]:
        is_whole = run.measurement.rows == problem.rows or algorithm.members
        if is_whole and (run.algorithm, run.recipe, run.kind_of_split, run.measurement.status) == wanted:
            return run.measurement
    return None


def finished(taken: Measurement | None) -> Measurement:
    if taken is None:
        raise MetalError("Training was stopped, so there is no model.")
    if taken.status == "failed":
        raise MetalError(f"{taken.algorithm} failed on this data ({taken.detail}).", "Name another algorithm")
    if taken.status != "ok":
        remedy = Remedy("Name another algorithm, or raise the limit", taken.status)
        raise MetalError(f"{taken.algorithm} {UNFINISHED[taken.status]}: it {taken.detail}.", remedy)
    return taken
