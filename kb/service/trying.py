"""Really train the first picks, and hold the result against the forecast."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kb.advice.standings import within_limits
from kb.reading.limits import SAMPLE_ROWS
from kb.recipes.catalogue import CATALOGUE
from kb.service.advising import before_trials, follow_evidence, save_advice
from kb.service.knowledge_base import KnowledgeBase
from kb.service.training import choose_algorithms, first_picks, run_algorithms
from kb.store import datasets
from kb.trials.folds import LEAST_TRIAL_FOLDS, fold_count, trial_problem
from kb.trials.job import Problem
from kb.trials.scores import baseline_scores
from kb.types.advice import Advice, Forecast
from kb.types.criteria import criterion_of, plain_name, value_key
from kb.types.datasets import Dataset, n_attributes
from kb.types.runs import Attempt, Measurement, Trial
from kb.workers.workers import Workers
from solver.errors import MetalError, Note
from solver.names import counted, joined

_JOB_SECONDS = 0.6  # to hand it over, score it and store it
_USELESS_POINTS = 5.0
_LEAST_RATING = 0.2  # 0 would shut the dataset out of all later advice, with what its trials teach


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
        else first_picks(workers, advice, top)
    )
    if not picks:
        raise MetalError(Note(notes[0] if notes else "").after("There is no algorithm to try. "))
    if save_the_advice and not advice.saved:
        advice = save_advice(knowledge_base, dataset, advice)
    taken = run_algorithms(knowledge_base, workers, dataset, problem, [pick.suited_to(metric) for pick in picks])
    finished = [taken[pick.id] for pick in picks if pick.id in taken]
    trial = trial_of(knowledge_base, follow_evidence(knowledge_base, advice), problem, finished, notes)
    keep_proposal(knowledge_base, trial)
    return trial


def trial_seconds(knowledge_base: KnowledgeBase, advice: Advice) -> dict[str, float]:
    """About how long one worker takes to try each ranked algorithm of ours."""
    rows, ours = int(min(advice.characteristics["n_examples"], SAMPLE_ROWS)), CATALOGUE[advice.task]
    folds = max(
        fold_count(rows, int(n_attributes(advice.characteristics)), int(advice.characteristics.get("n_classes", 0))),
        LEAST_TRIAL_FOLDS,
    )
    costs = {entry.algorithm: entry.forecast for entry in _as_forecast(knowledge_base, advice, rows).entries}
    return {
        name: _JOB_SECONDS + folds * (seconds + (costs[name].test_time or 0) * (1 + rows / 2_500))
        for name in (entry.algorithm for entry in advice.entries)
        if name in ours and name in costs and (seconds := costs[name].train_time) is not None
    }


def trial_of(
    knowledge_base: KnowledgeBase, advice: Advice, problem: Problem, taken: Sequence[Measurement], notes: Sequence[str]
) -> Trial:
    """`advice` follows these measurements already."""
    metric, baseline, notes = advice.preferences.metric, baseline_scores(problem), list(notes)
    forecast = _as_forecast(knowledge_base, advice, problem.rows)
    ranks, forecasts = ({e.algorithm: getattr(e, part) for e in forecast.entries} for part in ("rank", "forecast"))
    attempts = tuple(Attempt(ranks.get(m.algorithm), forecasts.get(m.algorithm, Forecast()), m) for m in taken)
    if problem.rows < advice.characteristics["n_examples"]:
        notes.append(f"Measured and forecast on a sample of {problem.rows:,} rows.")
    return Trial(
        advice.dataset,
        advice.task,
        metric,
        problem.split,
        attempts,
        baseline.get(value_key(metric), 0.0),
        *_proposed_rating(attempts, criterion_of(metric)),
        notes=(*notes, *doubts(problem, taken, metric, baseline)),
        first_pick=advice.ranking[0].algorithm if advice.ranking else None,
    )


def keep_proposal(knowledge_base: KnowledgeBase, trial: Trial) -> None:
    with knowledge_base.store.write() as db:
        if trial.proposed is not None and (record := datasets.named(db, trial.dataset)):
            datasets.set_proposal(db, record.id, trial.proposed, trial.reason)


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
    if scores and max(scores) <= max(baseline[criterion], 0) + 0.005:  # a held-out mean has an R² below 0
        yield f"Warning: in {plain_name(metric, problem.task)}, nothing tried clearly beats the baseline."


def _as_forecast(knowledge_base: KnowledgeBase, advice: Advice, rows: int) -> Advice:
    """Free of any trial's results, and with the costs of the rows that are really used."""
    if not (advice.canonical or advice.basis):
        return advice
    sampled = replace(advice, characteristics={**advice.characteristics, "n_examples": rows})
    return within_limits(advice, before_trials(knowledge_base, sampled).entries)


def _proposed_rating(attempts: Sequence[Attempt], criterion: str) -> tuple[float | None, str]:
    """By how far the first pick fell behind the others, beyond what was forecast. No time enters, nor a time limit."""
    ranked = sorted((a for a in attempts if a.rank and a.measurement.status != "time_limit"), key=lambda a: a.rank or 0)
    if not ranked or (ranked[0].measurement.status == "ok" and criterion not in ranked[0].measurement.values):
        return None, ""
    first, name = ranked[0], ranked[0].measurement.algorithm
    if first.measurement.status != "ok":
        return _LEAST_RATING, f"{name}, ranked highest, did not finish."
    rivals = [a for a in ranked if criterion in a.measurement.values and a.measurement.rows == first.measurement.rows]
    leads = [_lead(rival.measurement, first.measurement, criterion) for rival in rivals]
    behind, best = max(leads), rivals[leads.index(max(leads))]
    foreseen = max((first.forecast.gap or 0) - (best.forecast.gap or 0), 0)
    rating = max(1 - max(behind - foreseen, 0) / _USELESS_POINTS, _LEAST_RATING)
    verdict = f"came {behind:.1f} points behind {best.measurement.algorithm}" if behind else "did best of those tried"
    return round(rating * 20) / 20, f"{name}, ranked highest before any trial, {verdict}."


def _lead(one: Measurement, other: Measurement, criterion: str) -> float:
    """In points, on the folds that both have."""
    folds = [taken.by_fold.get(criterion) or [taken.values[criterion]] for taken in (one, other)]
    leads = [own - theirs for own, theirs in zip(*folds, strict=False)]
    return 100 * sum(leads) / len(leads)
