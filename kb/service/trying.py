"""Really train the first picks, and hold the result against the forecast."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kb.characteristics.leaks import telltale_columns
from kb.model.advice import Advice, Entry, Forecast
from kb.model.criteria import COSTS, plain_name
from kb.model.datasets import Dataset
from kb.model.runs import Attempt, Measurement, Trial
from kb.model.table import Table
from kb.service.advising import save_advice
from kb.service.knowledge_base import KnowledgeBase
from kb.service.training import choose_algorithms, first_picks, run_algorithms
from kb.training.folds import trial_problem
from kb.training.scores import baseline_scores
from kb.training.workers import Workers
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted

_USELESS_POINTS = 5.0
_PICK_SHARE = 0.75  # of a proposed rating; the cost forecasts make up the rest
_MOST_WARNINGS = 3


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
    problem = trial_problem(table, dataset.record.group, dataset.record.time)
    picks, notes = (
        choose_algorithms(knowledge_base, workers, algorithms, table.task)
        if algorithms
        else first_picks(workers, advice, top)
    )
    if not picks:
        raise MetalError(Note(notes[0] if notes else "").after("There is no algorithm to try. "))
    if save_the_advice and not advice.saved:
        advice = save_advice(knowledge_base, dataset, advice)
    forecasts, ranks = (
        _forecasts(knowledge_base, advice, len(problem.labels)),
        {e.algorithm: e.rank for e in advice.ranking},
    )
    taken = run_algorithms(knowledge_base, workers, dataset, problem, picks)
    finished = (pick.id for pick in picks if pick.id in taken)
    attempts = tuple(Attempt(ranks.get(name), forecasts.get(name, Forecast()), taken[name]) for name in finished)
    baseline = baseline_scores(problem)[metric]
    if len(problem.labels) < table.n_examples:
        notes.append(f"Measured and forecast on a sample of {len(problem.labels):,} rows.")
    notes += doubts(table, taken.values(), metric, baseline)
    proposed, reason = _proposed_rating(attempts, metric)
    return Trial(advice.dataset, table.task, metric, problem.split, attempts, baseline, proposed, reason, tuple(notes))


def doubts(table: Table, measurements: Iterable[Measurement], metric: str, baseline: float) -> Iterator[str]:
    """Warnings where the scores are too poor to be of use, or may be too good to be true."""
    scores = [taken.values[metric] for taken in measurements if metric in taken.values]
    if scores and max(scores) <= baseline + 0.005:
        yield f"Warning: in {plain_name(metric, table.task)}, nothing tried clearly beats the baseline."
    for name, share in sorted(telltale_columns(table).items(), key=lambda item: -item[1])[:_MOST_WARNINGS]:
        yield Note(
            f"Warning: {quoted(name)} alone nearly gives the target away ({share:.0%} of it).",
            Remedy("If it is not known at the time of prediction, leave it out", "ignore"),
        )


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
    pick_rating = max(1 - max(behind - foreseen, 0) / _USELESS_POINTS, 0)
    rating = _PICK_SHARE * pick_rating + (1 - _PICK_SHARE) * (sum(close) / len(close) if close else 1)
    verdict = f"came {behind:.1f} points behind {best.measurement.algorithm}" if behind else "did best of those tried"
    reason = f"{name} {verdict}, and {sum(close)} of {len(close)} costs were within a factor of 2."
    return round(rating * 20) / 20, reason
