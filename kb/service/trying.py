"""Really train the first picks, and hold the result against the forecast."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kb.model.advice import Advice, Entry, Forecast
from kb.model.criteria import COSTS, criterion_of, plain_name, value_key
from kb.model.datasets import Dataset
from kb.model.runs import Attempt, Measurement, Trial
from kb.service.advising import save_advice
from kb.service.knowledge_base import KnowledgeBase
from kb.service.training import choose_algorithms, first_picks, run_algorithms
from kb.training.folds import trial_problem
from kb.training.job import Problem
from kb.training.scores import baseline_scores
from kb.training.workers import Workers
from solver.errors import MetalError, Note
from solver.names import counted, joined

_USELESS_POINTS = 5.0
_PICK_SHARE = 0.75  # of a proposed rating; the cost forecasts make up the rest


def try_algorithms(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    advice: Advice,
    *,
    top: int = 3,
    algorithms: Sequence[str] = (),
    save_the_advice: bool = False,
) -> Trial:
    """The algorithms that are named, or else the first `top`. A refusal comes before anything is stored."""
    table, metric = dataset.rows, advice.preferences.metric
    problem = trial_problem(table, dataset.record.goal)
    picks, notes = (
        choose_algorithms(knowledge_base, workers, algorithms, table.task)
        if algorithms
        else first_picks(knowledge_base, workers, advice, top)
    )
    if not picks:
        raise MetalError(Note(notes[0] if notes else "").after("There is no algorithm to try. "))
    if save_the_advice and not advice.saved:
        advice = save_advice(knowledge_base, dataset, advice)
    forecasts, ranks = (
        _forecasts(knowledge_base, advice, len(problem.labels)),
        {e.algorithm: e.rank for e in advice.ranking},
    )
    taken = run_algorithms(knowledge_base, workers, dataset, problem, [pick.suited_to(metric) for pick in picks])
    finished = (pick.id for pick in picks if pick.id in taken)
    attempts = tuple(Attempt(ranks.get(name), forecasts.get(name, Forecast()), taken[name]) for name in finished)
    baseline = baseline_scores(problem)
    if len(problem.labels) < table.n_examples:
        notes.append(f"Measured and forecast on a sample of {len(problem.labels):,} rows.")
    notes += doubts(problem, taken.values(), metric, baseline)
    proposed, reason = _proposed_rating(attempts, criterion_of(metric))
    return Trial(
        advice.dataset,
        table.task,
        metric,
        problem.split,
        attempts,
        baseline.get(value_key(metric), 0.0),
        proposed,
        reason,
        tuple(notes),
    )


def doubts(
    problem: Problem, measurements: Iterable[Measurement], metric: str, baseline: Mapping[str, float]
) -> Iterator[str]:
    """What to know before trusting the scores."""
    if problem.copies:
        yield f"Found {counted(problem.copies, 'copied row')}. Copies stay in one fold, or memory would pass for skill."
    criterion, finished = criterion_of(metric), [taken for taken in measurements if taken.status == "ok"]
    if unscored := [taken.algorithm for taken in finished if criterion not in taken.values]:
        yield f"No {plain_name(metric, problem.task)} could be taken for {joined(unscored)}."
    scores = [taken.values[criterion] for taken in finished if criterion in taken.values]
    if scores and max(scores) <= baseline[criterion] + 0.005:
        yield f"Warning: in {plain_name(metric, problem.task)}, nothing tried clearly beats the baseline."


def _forecasts(knowledge_base: KnowledgeBase, advice: Advice, rows: int) -> dict[str, Forecast]:
    """For the rows that are really used, and free of earlier trials' results."""
    entries: Sequence[Entry] = advice.entries
    if not advice.canonical and advice.basis:
        sampled = replace(advice, characteristics={**advice.characteristics, "n_examples": rows})
        entries = knowledge_base.engine(advice.task).entries(sampled)
    return {entry.algorithm: entry.forecast for entry in entries}


def _proposed_rating(attempts: Sequence[Attempt], metric: str) -> tuple[float | None, str]:
    """Mostly how far the first pick fell behind the others, beyond what was forecast; partly the cost forecasts."""
    ranked = sorted((attempt for attempt in attempts if attempt.rank), key=lambda attempt: attempt.rank or 0)
    finished = [attempt for attempt in ranked if metric in attempt.measurement.values]
    if not ranked or (ranked[0].measurement.status == "ok" and metric not in ranked[0].measurement.values):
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
    pick_rating = max(1 - max(behind - foreseen, 0) / _USELESS_POINTS, 0)
    rating = _PICK_SHARE * pick_rating + (1 - _PICK_SHARE) * (sum(close) / len(close) if close else 1)
    verdict = f"came {behind:.1f} points behind {best.measurement.algorithm}" if behind else "did best of those tried"
    reason = f"{name} {verdict}, and {sum(close)} of {len(close)} costs were within a factor of 2."
    return round(rating * 20) / 20, reason
