"""All that a report says of the data and of the model that was decided on. Nothing is stored."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from kb.advice import explanation
from kb.advice.counting import run_of
from kb.appraisal.diagnostics import diagnose
from kb.appraisal.drivers import drivers
from kb.appraisal.over_time import backtests_of, beside_the_trend
from kb.appraisal.rules import rules
from kb.appraisal.scorecards import scorecards
from kb.delivery.model import load_model
from kb.delivery.threads import one_thread
from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import CATALOGUE
from kb.service.advising import find_current_delivery
from kb.service.candidates import members_of, none_left, runnable, stored_algorithms
from kb.service.consultation import Consultation
from kb.service.racing import start_contest
from kb.service.tested import TestedModel, newest_blend, refuse_unfinished, tested_model
from kb.steps.pipeline import ExposurePipeline, ForecastPipeline, TablePipeline
from kb.store import datasets
from kb.trials.held_out import HeldOut
from kb.trials.job import Material, Outcome
from kb.trials.rows import Rows, rows_of
from kb.trials.scoring import Tested
from kb.types.advice import Advice
from kb.types.appraisal import Appraisal
from kb.types.recipes import BLEND
from kb.types.runs import FIT_LIMITS, Run
from kb.workers.workers import Workers
from solver.errors import MetalError, Note


def appraise(consultation: Consultation) -> Appraisal:
    """The appraisal of the decision. Advice that is still a forecast, with no choice made, trains nothing."""
    name = consultation.advice.decision
    if not consultation.record.request:
        return _of_the_advice(_as_delivered(consultation), name, obstacle="METAL has no file of this data.")
    is_decided = consultation.advice.tried or consultation.advice.chosen or consultation.advice.canonical
    ours = CATALOGUE[consultation.record.task]
    scratch = consultation.with_throwaway_store()
    try:
        scratch.read_rows(whole=name in ours and ours[name].reads_as is not None)
        if name is None or not is_decided:
            return _of_the_advice(scratch, name, obstacle="No algorithm has been tried on this data yet.")
        with Workers(FIT_LIMITS) as workers:
            return _of_the_model(scratch, workers, name)
    except MetalError as error:
        return _of_the_advice(_as_delivered(scratch), name, obstacle=error.cause)


def _delivered_run(consultation: Consultation) -> Run | None:
    """The very trial of the delivered model, if a delivery stands."""
    delivery = find_current_delivery(consultation.record, consultation.advice.metric)
    return run_of(delivery, consultation.knowledge_base.history(consultation.record.name)) if delivery else None


def _as_delivered(consultation: Consultation) -> Consultation:
    """The consultation with the delivered model's own trial, in place of any later one of its algorithm."""
    run = _delivered_run(consultation)
    can_rank = consultation.advice.canonical or consultation.advice.basis
    return consultation.with_evidence(consultation.evidence.with_only(run)) if run and can_rank else consultation


def _of_the_advice(consultation: Consultation, name: str | None, obstacle: str = "") -> Appraisal:
    """What can be said without training. It names no dataset of another client, and quotes no cell."""
    advice = consultation.advice
    engine = consultation.knowledge_base.engine(advice.metric)
    with consultation.knowledge_base.store.read() as db:
        public = {record.name for record in datasets.select(db, "origin = 'shipped'")}
    neighbours = [
        each if each.dataset in public else replace(each, dataset=explanation.PRIVATE) for each in advice.neighbours
    ]
    shown: Advice = replace(advice, neighbours=tuple(neighbours), passed_over=())
    is_ranked = name in [entry.algorithm for entry in advice.entries]
    evidence = consultation.evidence
    delivered = _delivered_run(consultation)
    evidence = evidence.with_only(delivered) if delivered else evidence
    latest = {run.algorithm: run for run in evidence.runs if run.trial}
    run = evidence.best_tested(name) if name else None
    found = Appraisal(
        advice=shown,
        algorithm=name,
        reasons=explanation.explain(engine, advice, name, is_private=True) if is_ranked else [],
        preferences=consultation.find_tipping_points()
        or [advice.preferences.worth_sentence(trade, advice.task) for trade in consultation.list_trade_offs()],
        trials=[(evidence.best_tested(each) or last).measurement for each, last in latest.items()],
        members=run.recipe.members if run else {},
        obstacle=obstacle,
    )
    if (table := consultation.dataset.table) is None:
        return found
    facts = [note for note in map(Note, table.notes) if note.level == "fact"]
    goal = consultation.record.goal
    roles = {goal.group: "the groups", goal.weight: "the weights", goal.exposure: "the exposure"}
    columns = [
        replace(each, role="ignored", reason=roles[each.name]) if each.name in roles else each for each in table.columns
    ]
    found = replace(found, predicts=table.reading.target.format.kind)
    return replace(found, target=table.target, columns=columns, class_counts=table.class_counts, notes=facts)


def _of_the_model(consultation: Consultation, workers: Workers, name: str) -> Appraisal:
    tested = _tested(consultation, workers, name)
    table = consultation.dataset.rows
    metric = consultation.advice.metric
    is_readable = name != BLEND and tested.members[0][0].reads_as is not None
    rows = rows_of(table, consultation.record.goal) if is_readable else tested.problem.rows
    pipelines = _delivered_pipelines(consultation) or [
        _pipeline(_run(workers, rows, each)) for each, _ in tested.members
    ]
    weights = [weight for _, weight in tested.members]
    held_out = tested.held_out or _answered_again(workers, tested)
    split = tested.problem.split
    with one_thread:
        found = replace(
            _of_the_advice(_as_delivered(consultation), name),
            folds=tested.folds_text(table.n_examples),
            scores=tested.scores,
            baseline=tested.baselines,
            diagnostics=diagnose(tested.problem, held_out, metric),
            split=split,
            backtests=backtests_of(Tested.of(tested.problem, held_out), metric) if split.kind == "time" else None,
            drivers=drivers(rows, lambda some: np.average([each.answers(some) for each in pipelines], 0, weights)),
        )
        return _with_the_model_itself(found, tested, rows, pipelines[0]) if is_readable else found


def _with_the_model_itself(found: Appraisal, tested: TestedModel, rows: Rows, pipeline: Any) -> Appraisal:
    """The appraisal with the rules or the scorecards, which are for one unit of exposure, and beside any trend."""
    if isinstance(pipeline, ExposurePipeline):
        rows = rows.without(pipeline.exposure)
        pipeline = pipeline.pipeline_
    if isinstance(pipeline, ForecastPipeline):
        pipeline, trend = beside_the_trend(pipeline)
        found = replace(found, trend=trend)
    if tested.members[0][0].reads_as == "rules":
        return replace(found, rules=rules(rows, pipeline, tested.rule(found.advice.metric, pipeline.gives)))
    return replace(found, scorecards=scorecards(rows, pipeline, tested.problem.positive))


def _delivered_pipelines(consultation: Consultation) -> list[TablePipeline]:
    """Those of the very model that was delivered; none if it is not kept, or no longer loads."""
    with consultation.knowledge_base.store.read() as db:
        content = datasets.delivered_model(db, consultation.record.id)
    if not (content and _delivered_run(consultation)):
        return []
    with TemporaryDirectory(prefix="metal-") as folder, suppress(MetalError):
        file = Path(folder) / "model"
        file.write_bytes(content)
        return load_model(file)[0].pipelines_
    return []


def _tested(consultation: Consultation, workers: Workers, name: str) -> TestedModel:
    """The delivered model, or the one that the ranking shows. One that has no trial gets it now, as `fit` would."""
    advice = consultation.advice
    run = _delivered_run(consultation) or consultation.evidence.best_tested(name)
    if name == BLEND:
        algorithms = [
            member for member, _ in members_of(run.recipe if run else newest_blend(consultation), advice.metric)
        ]
        notes: list[str] = []
    else:
        algorithms, notes = stored_algorithms([name], advice.task)
    algorithms, absent = runnable(algorithms, workers, advice, here_too=True)
    if notes or absent:
        raise none_left("test", [*notes, *absent])
    contest = start_contest(consultation, workers, algorithms)
    if run is None or not run.measurement.scores:
        run = None
        contest.test_all()
        if contest.failures:
            refuse_unfinished(next(iter(contest.failures.values())))
        if name == BLEND:
            contest.blend_all()
    return tested_model(consultation, contest, name, run)


def _answered_again(workers: Workers, tested: TestedModel) -> Sequence[HeldOut]:
    """Its held-out answers, where they are not stored, as after an import."""
    by_member = [_run(workers, tested.problem, member).held_out for member, _ in tested.members]
    weights = [weight for _, weight in tested.members]
    return [
        HeldOut(np.average([each.answers for each in fold], axis=0, weights=weights), fold[0].gives)
        for fold in zip(*by_member, strict=True)
    ]


def _run(workers: Workers, material: Material, algorithm: Algorithm) -> Outcome:
    outcome = workers.run(material, algorithm, keeps_model=True)
    if outcome is None or outcome.measurement.status != "ok":
        refuse_unfinished(outcome.measurement if outcome else None)
    return outcome


def _pipeline(outcome: Outcome) -> TablePipeline:
    return pickle.loads(outcome.model)  # the pickle is our own worker's
