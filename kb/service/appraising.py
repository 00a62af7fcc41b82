"""All that a report says of the data and of the model that was decided on. Nothing is stored."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from kb.advice import explanation
from kb.advice.counting import run_of
from kb.advice.fairness import describe_price_of_fairness
from kb.appraisal.additive import AdditiveModel
from kb.appraisal.diagnostics import diagnose
from kb.appraisal.drivers import drivers
from kb.appraisal.over_time import separate_trend, summarise_backtests
from kb.appraisal.panel_errors import measure_panel_errors
from kb.appraisal.points import tabulate_points
from kb.appraisal.rules import rules
from kb.appraisal.scorecards import scorecards
from kb.delivery.assembling import assemble_tested
from kb.delivery.future_rows import FutureTable, list_known_columns, make_usual_rows
from kb.delivery.known_groups import fit_known_groups
from kb.delivery.panel_forecast import find_groupings, forecast_panel
from kb.delivery.saving import load_predictor
from kb.delivery.threads import one_thread
from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import NAMEABLE
from kb.service.advising import find_current_delivery, list_passing_notes
from kb.service.candidates import resolve_blend_members, resolve_stored_algorithms, select_runnable
from kb.service.consultation import Consultation
from kb.service.cross_validation import collect_cross_validation, find_newest_blend, refuse_unfinished
from kb.service.panels import describe_mends, describe_panel
from kb.service.racing import start_contest
from kb.steps.pipeline import ExposurePipeline, ForecastPipeline, TablePipeline, predict_blend
from kb.store import datasets
from kb.trials.cross_validation import CrossValidation
from kb.trials.disparity import compare_held_out
from kb.trials.held_out import HeldOut
from kb.trials.job import Material, Outcome
from kb.trials.panels import mend_table
from kb.trials.rows import Rows, count_horizon_periods, rows_of
from kb.types.advice import Advice
from kb.types.appraisal import Appraisal, Outlook
from kb.types.estimates import COVERAGE
from kb.types.points import PointsTables
from kb.types.recipes import BLEND
from kb.types.runs import FIT_LIMITS, Run
from kb.workers.workers import Workers
from solver.errors import MetalError, Note
from solver.names import joined

_MOST_NAMED = 3


def appraise(consultation: Consultation) -> Appraisal:
    """All that a report says of the decision. It stores nothing, and trains only what was not delivered.

    Advice that is still a forecast, with no choice made, trains nothing at all.
    """
    name = consultation.advice.decision
    if not consultation.record.request:
        return _appraise_advice(_with_delivered_run(consultation), name, obstacle="METAL has no file of this data.")
    is_decided = consultation.advice.tried or consultation.advice.chosen or consultation.advice.canonical
    catalogue = NAMEABLE[consultation.record.task]
    scratch = consultation.with_throwaway_store()
    try:
        scratch.read_rows(whole=name in catalogue and catalogue[name].reads_as is not None)
        if name is None or not is_decided:
            return _appraise_advice(scratch, name, obstacle="No algorithm has been tried on this data yet.")
        with Workers(FIT_LIMITS) as workers:
            return _appraise_model(scratch, workers, name)
    except MetalError as error:
        source = consultation.record.stored_request().source
        obstacle = error.cause.replace(source, Path(source).name)  # a folder may name another client
        return _appraise_advice(_with_delivered_run(scratch), name, obstacle=obstacle)


def tabulate_model(consultation: Consultation) -> PointsTables:
    """The whole of the model that was decided on, as tables of points. One that no tables can hold is refused."""
    advice = consultation.advice
    name = advice.decision
    additive = [each.id for each in NAMEABLE[advice.task].values() if each.reads_as == "scorecard"]
    if name not in additive:
        ranked = [entry.algorithm for entry in advice.ranking if entry.algorithm in additive]
        cause = f"A workbook holds a model that adds up points, and {name or 'nothing in the ranking'} is not one."
        raise MetalError(cause, f"Choose or fit {joined(ranked[:_MOST_NAMED] or additive, 'or')}")
    scratch = consultation.with_throwaway_store()
    rows = rows_of(scratch.read_rows(whole=True).rows, scratch.record.goal)
    with Workers(FIT_LIMITS) as workers:
        validation = _cross_validate(scratch, workers, name)
        (pipeline,) = _load_or_train_pipelines(scratch, workers, validation, rows)
    rule = validation.choose_rule(pipeline.kind)
    exposure = rows.shape.exposure
    if isinstance(pipeline, ExposurePipeline):
        rows = rows.without(pipeline.exposure)
        pipeline = pipeline.pipeline_
    if isinstance(pipeline, ForecastPipeline):
        cause = "In time order the model adds a trend and its latest errors, which tables of points cannot hold."
        raise MetalError(cause, "The report has its scorecard, and metal script all of it")
    with one_thread:
        return tabulate_points(AdditiveModel(pipeline, rows, validation.problem.positive), rows, rule, exposure)


def _find_delivered_run(consultation: Consultation) -> Run | None:
    """The run that scored the delivered model; None if there is no delivery under the present goal."""
    delivery = find_current_delivery(consultation.record, consultation.advice.metric)
    return run_of(delivery, consultation.knowledge_base.history(consultation.record.name)) if delivery else None


def _with_delivered_run(consultation: Consultation) -> Consultation:
    """The consultation with the delivered model's own run in place of any later one of its algorithm."""
    run = _find_delivered_run(consultation)
    can_rank = consultation.advice.canonical or consultation.advice.basis
    return consultation.with_evidence(consultation.evidence.with_only(run)) if run and can_rank else consultation


def _appraise_advice(consultation: Consultation, name: str | None, obstacle: str = "") -> Appraisal:
    """The part of an appraisal that needs no training. It names no other client's dataset, and quotes no cell.

    `obstacle` says why there is no more to it, if there is not.
    """
    advice = consultation.advice
    engine = consultation.knowledge_base.engine_for(advice)
    with consultation.knowledge_base.store.read() as db:
        public = {record.name for record in datasets.select(db, "origin = 'shipped'")}
    neighbours = [
        each if each.dataset in public else replace(each, dataset=explanation.PRIVATE) for each in advice.neighbours
    ]
    for_the_consultant = list_passing_notes(advice)
    notes = tuple(note for note in advice.notes if note not in for_the_consultant)
    shown: Advice = replace(advice, neighbours=tuple(neighbours), passed_over=(), siblings=(), learned=(), notes=notes)
    is_ranked = name in [entry.algorithm for entry in advice.entries]
    evidence = consultation.evidence
    delivered = _find_delivered_run(consultation)
    evidence = evidence.with_only(delivered) if delivered else evidence
    latest = {run.algorithm: run for run in evidence.runs if run.trial}
    run = evidence.best_tested(name) if name else None
    appraisal = Appraisal(
        advice=shown,
        algorithm=name,
        reasons=explanation.explain(engine, advice, name, with_ids=False, is_private=True) if is_ranked else [],
        workings=consultation.explain_score(name, is_private=True) if is_ranked else [],
        likenesses=consultation.compare_neighbours(shown),
        preferences=consultation.find_tipping_points()
        or [advice.preferences.worth_sentence(trade, advice.task) for trade in consultation.list_trade_offs()],
        trials=[(evidence.best_tested(each) or last).measurement for each, last in latest.items()],
        members=run.recipe.members if run else {},
        obstacle=obstacle,
    )
    if (table := consultation.dataset.table) is None:
        record = consultation.record
        return replace(appraisal, target=record.stored_request().target) if record.request else appraisal
    facts = [note for note in table.notes if note.level == "fact"]
    goal = consultation.record.goal
    roles = {goal.group: "the groups", goal.weight: "the weights", goal.exposure: "the exposure"}
    roles |= dict.fromkeys(goal.protected or (), "protected")
    columns = [
        replace(each, role="ignored", reason=roles[each.name]) if each.name in roles else each for each in table.columns
    ]
    appraisal = replace(appraisal, predicts=table.reading.target.format.kind)
    return replace(appraisal, target=table.target, columns=columns, class_counts=table.class_counts, notes=facts)


def _appraise_model(consultation: Consultation, workers: Workers, name: str) -> Appraisal:
    """The whole appraisal of this algorithm: with its scores, its diagnostics and the columns that drive it."""
    validation = _cross_validate(consultation, workers, name)
    table = consultation.dataset.rows
    metric = consultation.advice.metric
    is_readable = name != BLEND and validation.members[0][0].reads_as is not None
    rows = rows_of(table, consultation.record.goal) if is_readable else validation.problem.rows
    pipelines = _load_or_train_pipelines(consultation, workers, validation, rows)
    weights = [weight for _, weight in validation.members]
    held_out = validation.held_out or _predict_held_out_again(workers, validation)
    split = validation.problem.split
    with one_thread:
        appraisal = replace(
            _appraise_advice(_with_delivered_run(consultation), name),
            folds=validation.describe_folds(table.n_examples),
            scores=validation.scores,
            baseline=validation.baselines,
            diagnostics=diagnose(validation.problem, held_out, metric),
            split=split,
        )
        if rows.groupings:
            positive = validation.problem.positive
            appraisal = replace(
                appraisal,
                fairness=compare_held_out(validation.problem, held_out, metric),
                positive=None if positive is None else rows.reading.target.levels[positive],
                price_of_fairness=describe_price_of_fairness(appraisal.advice),
            )
        if consultation.record.goal.is_panel:
            outlook = _make_outlook(consultation, replace(validation, held_out=held_out), pipelines)
            appraisal = replace(appraisal, outlook=outlook)
        else:
            appraisal = replace(
                appraisal,
                backtests=summarise_backtests(validation.problem, held_out, metric) if split.kind == "time" else None,
                drivers=drivers(rows, partial(predict_blend, pipelines, weights)),
            )
            if known := fit_known_groups(replace(validation, held_out=held_out), pipelines):
                appraisal = replace(appraisal, known_groups=known[-1])
        return _add_readable_model(appraisal, validation, rows, pipelines[0]) if is_readable else appraisal


def _make_outlook(consultation: Consultation, validation: CrossValidation, pipelines: Sequence[Any]) -> Outlook:
    """The forecast of a panel's model, with totals by each series column where there are several."""
    table = consultation.dataset.rows
    goal = consultation.record.goal
    mended = mend_table(table, goal)
    panel = mended.panel
    predictor = assemble_tested(validation, pipelines, rows_of(table, goal), goal, None)
    rows = make_usual_rows(mended, count_horizon_periods(mended, goal))
    future = consultation.record.delivery.future if consultation.record.delivery else None
    if future:
        try:
            rows, _ = FutureTable(future, table.reading).fill(mended, rows)
        except MetalError as error:
            cause = f"The forecast was made with {Path(future).name}, which cannot be used now."
            raise MetalError(cause, "Put that file back, or forecast again") from error
    groupings = find_groupings(table, panel, panel.series_columns if len(panel.series_columns) > 1 else ())
    return Outlook(
        forecast=forecast_panel(predictor, panel, rows, COVERAGE, groupings),
        errors=measure_panel_errors(validation.problem, validation.held_out, consultation.advice.metric),
        assumed_columns=list_known_columns(panel),
        has_future=bool(future),
        description=describe_panel(panel),
        mends=describe_mends(mended),
    )


def _add_readable_model(appraisal: Appraisal, validation: CrossValidation, rows: Rows, pipeline: Any) -> Appraisal:
    """The appraisal with the model's rules or scorecards. They are for one unit of exposure, and without any trend."""
    if isinstance(pipeline, ExposurePipeline):
        rows = rows.without(pipeline.exposure)
        pipeline = pipeline.pipeline_
    if isinstance(pipeline, ForecastPipeline):
        pipeline, trend = separate_trend(pipeline)
        appraisal = replace(appraisal, trend=trend)
    if validation.members[0][0].reads_as == "rules":
        return replace(
            appraisal,
            rules=rules(rows, pipeline, validation.choose_rule(pipeline.kind)),
        )
    positive = validation.problem.positive
    return replace(appraisal, scorecards=scorecards(AdditiveModel(pipeline, rows, positive), rows, positive))


def _load_or_train_pipelines(
    consultation: Consultation, workers: Workers, validation: CrossValidation, rows: Rows
) -> list[Any]:
    """The pipelines of the delivered model, or else those of the validation's members, trained on these rows."""
    return _load_delivered_pipelines(consultation) or [
        _unpickle_pipeline(_run_job(workers, rows, each)) for each, _ in validation.members
    ]


def _load_delivered_pipelines(consultation: Consultation) -> list[TablePipeline]:
    """The pipelines of the delivered model; none if its file is not kept, or no longer loads."""
    with consultation.knowledge_base.store.read() as db:
        content = datasets.delivered_model(db, consultation.record.id)
    if not (content and _find_delivered_run(consultation)):
        return []
    with TemporaryDirectory(prefix="metal-") as folder, suppress(MetalError):
        file = Path(folder) / "model"
        file.write_bytes(content)
        return list(load_predictor(file)[0].pipelines)
    return []


def _cross_validate(consultation: Consultation, workers: Workers, name: str) -> CrossValidation:
    """The cross-validation of the delivered model, or of the one in the ranking. If it has none, one is run now."""
    advice = consultation.advice
    run = _find_delivered_run(consultation) or consultation.evidence.best_tested(name)
    if name == BLEND:
        algorithms = [
            member
            for member, _ in resolve_blend_members(
                run.recipe if run else find_newest_blend(consultation), advice.metric
            )
        ]
        notes: list[Note] = []
    else:
        algorithms, notes = resolve_stored_algorithms([name], advice.task)
    algorithms, absent = select_runnable(algorithms, workers, advice, here_too=True)
    if notes or absent:
        reason = [*notes, *absent][0]  # as a remedy, which no client sees: it may say what to install
        raise MetalError(f"{advice.title(name)} cannot be trained here.", reason.removesuffix("."))
    contest = start_contest(consultation, workers, algorithms)
    if run is None or not run.measurement.scores:
        run = None
        contest.test_all()
        if contest.failures:
            refuse_unfinished(next(iter(contest.failures.values())))
        if name == BLEND:
            contest.blend_all()
    return collect_cross_validation(consultation, contest, name, run)


def _predict_held_out_again(workers: Workers, validation: CrossValidation) -> Sequence[HeldOut]:
    """The held-out predictions for each fold, made again where they are not stored, as after an import."""
    by_member = [_run_job(workers, validation.problem, member).held_out for member, _ in validation.members]
    weights = [weight for _, weight in validation.members]
    return [
        HeldOut(np.average([each.predictions for each in fold], axis=0, weights=weights), fold[0].kind)
        for fold in zip(*by_member, strict=True)
    ]


def _run_job(workers: Workers, material: Material, algorithm: Algorithm) -> Outcome:
    """The outcome of training the algorithm on these folds or rows, with its model. Raises if it does not finish."""
    outcome = workers.run(material, algorithm, keeps_model=True)
    if outcome is None or outcome.measurement.status != "ok":
        refuse_unfinished(outcome.measurement if outcome else None)
    return outcome


def _unpickle_pipeline(outcome: Outcome) -> TablePipeline:
    return pickle.loads(outcome.model)  # the pickle is our own worker's
