"""Really train the first picks, and hold the result against the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

from kb.advice.model import Advice, Forecast
from kb.advisor import Advisor
from kb.characteristics.leaks import telltale_columns
from kb.criteria import COSTS, plain_name
from kb.data.model import Dataset
from kb.measuring.bench import Bench, rows_of
from kb.measuring.catalogue import CATALOGUE, Algorithm
from kb.measuring.folds import make_folds
from kb.measuring.job import Measurement, Problem
from kb.measuring.scores import baseline_scores
from kb.measuring.selection import is_plugged_in, select_algorithms
from kb.subject import Subject
from solver.errors import MetalError
from solver.names import quoted

_LEAST_FOLDS = 3  # so that there is a spread to show
_USELESS_POINTS = 5.0
_PICK_SHARE = 0.75  # of a proposed rating; the cost forecasts make up the rest
_MOST_WARNINGS = 3


@dataclass(frozen=True)
class Attempt:
    rank: int | None
    forecast: Forecast
    measurement: Measurement


@dataclass(frozen=True)
class Trial:
    """`baseline` is what the majority class or the mean scores. `proposed` is a rating, and `reason` says why."""

    dataset: str
    task: str
    metric: str
    folds: str
    attempts: tuple[Attempt, ...]
    baseline: float
    proposed: float | None
    reason: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class TrialPlan:
    subject: Subject
    problem: Problem
    folds: str
    named: tuple[Algorithm, ...]


def plan_trial(
    subject: Subject, *, group: str | None = None, time: str | None = None, algorithms: Sequence[str] = ()
) -> TrialPlan:
    """Checks all that could be refused, before anything is stored. The subject must keep the group or time column."""
    dataset = rows_of(subject)
    folds = make_folds(dataset, group, time, _LEAST_FOLDS)
    kind = f"grouped by {group}" if group else f"in the order of {time}" if time else "at random"
    named = select_algorithms(algorithms, dataset.task) if algorithms else []
    problem = Problem(dataset.task, dataset.values, dataset.labels, folds)
    return TrialPlan(subject, problem, f"{len(folds)} folds, {kind}", tuple(named))


def picks_of(bench: Bench, plan: TrialPlan, advice: Advice, top: int) -> tuple[list[Algorithm], list[str]]:
    """The algorithms that the plan names, or else the first `top` that can be run; and notes on those skipped."""
    picks, notes = bench.runnable(plan.named) if plan.named else _first_picks(bench, advice, top)
    if not picks:
        raise MetalError(" ".join(["There is no algorithm to try.", *notes[:2]]))
    return picks, notes


def run_trial(advisor: Advisor, bench: Bench, plan: TrialPlan, advice: Advice, top: int = 3) -> Trial:
    dataset, metric = rows_of(plan.subject), advice.preferences.metric
    picks, notes = picks_of(bench, plan, advice, top)
    forecasts, ranks = _forecasts(advisor, advice, dataset), {entry.algorithm: entry.rank for entry in advice.ranking}
    taken = {m.algorithm: m for m in bench.run(advisor.base.store, plan.subject, plan.problem, picks, trial=plan.folds)}
    attempts = [
        Attempt(ranks.get(pick.id), forecasts.get(pick.id, Forecast()), taken[pick.id])
        for pick in picks
        if pick.id in taken
    ]
    baseline = baseline_scores(plan.problem)[metric]
    if len(dataset.labels) < dataset.n_examples:
        notes.append(f"Measured and forecast on a sample of {len(dataset.labels):,} rows.")
    scores = [attempt.measurement.values[metric] for attempt in attempts if metric in attempt.measurement.values]
    if scores and max(scores) <= baseline + 0.005:
        notes.append(f"Warning: in {plain_name(metric, dataset.task)}, nothing tried clearly beats the baseline.")
    proposed, reason = _proposal(attempts, metric)
    notes += leak_warnings(dataset)
    return Trial(
        advice.dataset, dataset.task, metric, plan.folds, tuple(attempts), baseline, proposed, reason, (*notes,)
    )


def leak_warnings(dataset: Dataset) -> list[str]:
    telltales = sorted(telltale_columns(dataset).items(), key=lambda item: -item[1])
    return [
        f"Warning: {quoted(name)} alone nearly gives the target away ({share:.0%} of it). "
        "If it is not known at the time of prediction, leave it out with --ignore."
        for name, share in telltales[:_MOST_WARNINGS]
    ]


def _first_picks(bench: Bench, advice: Advice, top: int) -> tuple[list[Algorithm], list[str]]:
    picks: list[Algorithm] = []
    notes: list[str] = []
    for name in (entry.algorithm for entry in advice.ranking):
        if len(picks) == top:
            break
        if name in CATALOGUE[advice.task] or is_plugged_in(name):
            runnable, skipped = bench.runnable(select_algorithms([name], advice.task))
            picks, notes = picks + runnable, notes + skipped
        else:
            notes.append(f"Skipped {name}, which is not ours. To run it, give --algorithms NAME=module:Class.")
    return picks, notes


def _forecasts(advisor: Advisor, advice: Advice, dataset: Dataset) -> dict[str, Forecast]:
    """For the rows that are really used, and free of earlier trials' results."""
    entries = list(advice.entries)
    if not advice.canonical and advice.basis:
        target = {**advice.characteristics, "n_examples": len(dataset.labels)}
        entries = advisor.engine(advice.task).recommended(advice.basis, target, advice.preferences)
    return {entry.algorithm: entry.forecast for entry in entries}


def _proposal(attempts: list[Attempt], metric: str) -> tuple[float | None, str]:
    """Mostly how far the first pick fell behind the others, beyond what was forecast; partly the cost forecasts."""
    ranked = sorted((attempt for attempt in attempts if attempt.rank), key=lambda attempt: attempt.rank or 0)
    finished = [attempt for attempt in ranked if metric in attempt.measurement.values]
    if not ranked:
        return None, ""
    first, name = ranked[0], ranked[0].measurement.algorithm
    if metric not in first.measurement.values:
        return 0.2, f"{name}, ranked highest, did not finish."
    best = max(finished, key=lambda attempt: attempt.measurement.values[metric])
    behind = 100 * (best.measurement.values[metric] - first.measurement.values[metric])
    foreseen = max((first.forecast.gap or 0) - (best.forecast.gap or 0), 0)
    close = [
        0.5 <= attempt.measurement.values[cost] / forecast <= 2
        for attempt in finished
        for cost in COSTS
        if (forecast := getattr(attempt.forecast, cost))
    ]
    pick_quality = max(1 - max(behind - foreseen, 0) / _USELESS_POINTS, 0)
    quality = _PICK_SHARE * pick_quality + (1 - _PICK_SHARE) * (sum(close) / len(close) if close else 1)
    verdict = f"came {behind:.1f} points behind {best.measurement.algorithm}" if behind else "did best of those tried"
    return round(
        quality * 20
    ) / 20, f"{name} {verdict}, and {sum(close)} of {len(close)} costs were within a factor of 2."
