"""Put trained pipelines together into a predictor, with the card that their cross-validation earns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kb.delivery.known_groups import fit_known_groups
from kb.delivery.leads import summarise_lead
from kb.delivery.predictor import Predictor
from kb.delivery.privacy import drop_rare_levels, find_column_ranges
from kb.delivery.reference import add_held_out_errors, summarise_rows
from kb.delivery.threads import one_thread
from kb.forecasting.forecaster import BASELINES
from kb.forecasting.naive import forecast_last_season
from kb.forecasting.ranges import fit_ranges
from kb.forecasting.summary import PanelSummary, summarise_panel
from kb.steps.decisions import LIKELIEST_CLASS
from kb.trials.cross_validation import CrossValidation
from kb.trials.disparity import compare_held_out
from kb.trials.held_out import HeldOut
from kb.trials.rows import Rows
from kb.types.card import Card
from kb.types.datasets import now
from kb.types.metrics import metrics_of
from kb.types.request import Goal

_MEDIAN = 0.5


def assemble_untested(algorithm: str, pipelines: Sequence[Any], weights: Sequence[float], rows: Rows) -> Predictor:
    """A predictor whose card says only what the training rows tell. It has no reference."""
    panel = summarise_panel(rows.cells.panel, rows.cells.horizon) if rows.cells else None
    card = Card(
        dataset="",
        target=rows.reading.target.name,
        task=rows.task,
        algorithm=algorithm,
        recipe="",
        metric=metrics_of(rows.task)[0].name,
        scores={},
        baseline={},
        folds="",
        rows=len(rows),
        columns=tuple(rows.attributes),
        ranges=find_column_ranges(rows.attributes),
        versions={},
        trained_at=now(),
        last_time=None if rows.relation.times is None else float(rows.relation.times.max()),
        exposure=rows.shape.exposure,
        series=panel.series_columns if panel else None,
        holds_series=panel is not None,
    )
    reading = drop_rare_levels(rows.reading, rows.attributes, rows.relation.people, card.series or ())
    return Predictor(pipelines, weights, LIKELIEST_CLASS, reading, card, panel=panel)


def assemble_tested(
    validation: CrossValidation,
    pipelines: Sequence[Any],
    rows: Rows,
    goal: Goal,
    fingerprint: str | None,
    /,
    **facts: Any,
) -> Predictor:
    """The predictor of a pipeline for each of the validation's members.

    The table's `fingerprint` finds the consultation again. `facts` are fields of the card that only the caller knows.
    """
    untested = assemble_untested(validation.name, pipelines, [weight for _, weight in validation.members], rows)
    problem = validation.problem
    estimate = validation.estimate
    card = replace(
        untested.card,
        recipe=str(validation.run.recipe),
        metric=validation.goal.name,
        scores=validation.scores,
        baseline=validation.baselines,
        folds=validation.describe_folds(len(rows)),
        positive=None if problem.positive is None else rows.reading.target.levels[problem.positive],
        expected=estimate.expected if estimate else None,
        members=validation.run.recipe.members,
        expected_range=(estimate.low, estimate.high) if estimate else None,
        split=problem.split,
        beats_baseline=estimate.beats_baseline if estimate else None,
        holds_rows=any(member.holds_rows for member, _ in validation.members),
        weight=goal.weight or None,
        increasing=goal.increasing or (),
        decreasing=goal.decreasing or (),
        gain=goal.gain or None,
        cost=goal.cost or None,
        quantile=goal.quantile or None,
        every=goal.every or None,
        delay=goal.delay or None,
        protected=goal.protected or (),
    )
    if goal.protected and validation.held_out:
        card = replace(card, **vars(compare_held_out(problem, validation.held_out, validation.goal)))
    reference = replace(summarise_rows(rows, untested.reading), fingerprint=fingerprint)
    reference = replace(reference, backtests=summarise_lead(validation, rows))
    reference = add_held_out_errors(reference, untested.reading, validation)
    rule = validation.choose_rule(untested.kind)
    panel = untested.panel and _with_naive_forecasts(_with_ranges(untested.panel, validation), validation)
    predictor = replace(untested, rule=rule, card=replace(card, **facts), reference=reference, panel=panel)
    with one_thread:
        found = fit_known_groups(validation, pipelines)
    if found is None:
        return predictor
    column, effects, promise = found
    reading = replace(predictor.reading, group=column)
    return replace(
        predictor, reading=reading, group_effects=effects, card=replace(predictor.card, known_groups=promise)
    )


def _with_ranges(panel: PanelSummary, validation: CrossValidation) -> PanelSummary:
    """The summary with the ranges that the backtests give, if their predictions are at hand."""
    problem = validation.problem
    cells = problem.rows.cells
    if not (cells and validation.held_out):
        return panel
    rule = validation.choose_rule("numbers")
    forecasts = np.clip(rule.numbers(cells.arrange_forecasts(problem.folds, validation.held_out)), *panel.bounds)
    is_central = validation.goal.loss.quantile in (None, _MEDIAN)
    ranges = fit_ranges(cells.panel, cells.arrange_actuals(problem.folds), forecasts, is_central=is_central)
    return replace(panel, ranges=ranges)


def _with_naive_forecasts(panel: PanelSummary, validation: CrossValidation) -> PanelSummary:
    """The summary with the baseline that did best on the backtests. A quantile has none: they all aim at the centre."""
    problem = validation.problem
    metric = validation.goal
    cells = problem.rows.cells
    if not cells or metric.coverage:
        return panel
    by_baseline = zip(*problem.naive[: len(problem.folds)], strict=True)
    scores = [problem.scored_rows([HeldOut(each, "numbers") for each in folds]).score(metric) for folds in by_baseline]
    forecast = list(BASELINES.values())[int(np.argmax(np.nan_to_num(metric.sign * np.array(scores), nan=-np.inf)))]
    if forecast is forecast_last_season:
        return replace(panel, naive_forecasts=forecast(cells.panel, cells.panel.season))
    return replace(panel, naive_forecasts=forecast(cells.panel, panel.horizon)[:, :1].copy())
