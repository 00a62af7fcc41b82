"""Try some algorithms or race them all, and compare the result with the forecast."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kb.advice.cautions import no_better_than_baseline
from kb.advice.obstacles import is_tried_unasked
from kb.advice.standings import may_keep_limits, within_limits
from kb.forecasting.backtesting import N_BACKTESTS
from kb.reading.limits import SAMPLE_ROWS
from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import FOR_TEXTS, NAMEABLE, REWEIGHTED_VARIANTS
from kb.recipes.pipelines import gains_from_generating
from kb.service.advising import forecast_before_trials
from kb.service.candidates import (
    no_algorithm_error,
    resolve_stored_algorithms,
    resolve_typed_algorithms,
    select_runnable,
)
from kb.service.consultation import Consultation
from kb.service.limits import check_portable_columns
from kb.service.pretrained import choose_pretrained
from kb.service.racing import Contest, start_contest
from kb.store import datasets
from kb.trials.baselines import predict_baseline
from kb.trials.folds import LEAST_TRIAL_FOLDS, fold_count
from kb.types.advice import Advice, Forecast
from kb.types.datasets import n_attributes
from kb.types.races import Budget, Ending, Race
from kb.types.recipes import BLEND, REWEIGHTED
from kb.types.runs import Attempt, Measurement, Trial
from kb.types.table import Table
from kb.workers.workers import Workers
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, joined

_JOB_SECONDS = 0.6  # to hand it over, score it and store it
_ROWS_FOR_A_BATCH = 2_500  # of a table, for each thousand that a fold predicts
_USELESS_POINTS = 5.0
_LEAST_RATING = 0.2  # 0 would shut the dataset out of all later advice, with what its trials teach
_RATING_STEPS = 20
_FIRST_PICKS = 3
_LEAST_FIELD = 3  # finishers
_CLEAR_POINTS = 1.0
_MORE_TIME = 4
_SHORT_RACE_SECONDS = 30
_LINEAR_MODELS = ("ridge", "logistic_regression", "glm")


def try_algorithms(consultation: Consultation, workers: Workers, typed: Sequence[str] = (), top: int = 3) -> Trial:
    """The trial of the algorithms whose names are `typed`, or else of the first `top` of the ranking."""
    check_portable_columns(consultation.read_rows(), consultation.advice)
    advice = consultation.advice
    if typed:
        picks, notes = select_runnable(_resolve_named(consultation, typed), workers, advice)
    else:
        picks, notes = select_first_picks(consultation, workers, top)
    if not picks:
        raise no_algorithm_error("try", notes)
    contest = start_contest(consultation, workers, picks)
    _store_winner(consultation, None)
    contest.test_all()
    return _conclude_trial(consultation, contest, [pick.id for pick in picks], notes)


def race(consultation: Consultation, workers: Workers, budget: Budget, typed: Sequence[str] = ()) -> Race:
    """The race of the algorithms whose names are `typed`, or else of all. It goes on from earlier trials."""
    check_portable_columns(consultation.read_rows(), consultation.advice)
    candidates, notes = select_race_candidates(consultation, workers, typed, budget, delivers=False)
    contest = start_contest(consultation, workers, candidates, budget)
    ending = contest.race(may_blend_rows=bool(typed) and "all" not in typed)
    return conclude_race(consultation, contest, budget, ending, notes)


def select_race_candidates(
    consultation: Consultation, workers: Workers, typed: Sequence[str], budget: Budget, *, delivers: bool
) -> tuple[list[Algorithm], list[Note]]:
    """The algorithms that are typed, or else all with their variants; and a note on each that cannot be run.

    A race that `delivers` a model leaves out those whose file would hold training rows, unless they are typed.
    """
    advice = consultation.advice
    if not (typed or any(may_keep_limits(entry, advice) for entry in advice.entries)):
        raise MetalError("The limits set every algorithm aside, so there is none to race.", "Loosen one")
    algorithms = _resolve_named(consultation, typed)
    if delivers and not typed:
        algorithms = [algorithm for algorithm in algorithms if not algorithm.holds_rows]
    algorithms, notes = select_runnable(algorithms, workers, advice, here_too=delivers)
    if not typed or "all" in typed:
        pretrained, too_slow = choose_pretrained(consultation, workers, budget)
        algorithms += [each for each in pretrained if each not in algorithms]
        notes += too_slow
    if advice.goal.time and not (typed or advice.goal.is_panel):
        algorithms = _select_for_time_order(algorithms, advice)
    if not algorithms:
        raise no_algorithm_error("race", notes)
    variants = [] if typed else _list_variants(algorithms, advice, consultation.read_rows(whole=delivers).rows)
    if not typed or "all" in typed:
        variants += _list_reweighted(algorithms, advice)
    return [*algorithms, *(each for each in variants if not each.obstacle(advice.metric, advice.goal))], notes


def _list_variants(algorithms: Sequence[Algorithm], advice: Advice, table: Table) -> list[Algorithm]:
    """Those variants of the algorithms that suit the table and the goal."""
    variants = [variant for algorithm in algorithms for variant in algorithm.with_variants()[1:]]
    if not advice.goal.is_panel and any(column.has_words for column in table.reading.attributes):
        variants.append(FOR_TEXTS[advice.task])
    may_generate = gains_from_generating(table.reading, table.n_examples)
    return [
        variant
        for variant in variants
        if (advice.goal.time or not variant.in_time) and (may_generate or not variant.generates)
        if variant.has_trend or not advice.metric.loss.has_log_link  # or it would be a twin
    ]


def _resolve_named(consultation: Consultation, typed: Sequence[str]) -> list[Algorithm]:
    """The algorithms whose names are typed. No name, or `all`, stands for all that can keep to the goal."""
    advice = consultation.advice
    algorithms = resolve_typed_algorithms(
        consultation.knowledge_base, typed, advice.task, is_panel=advice.goal.is_panel
    )
    if typed and "all" not in typed:
        return algorithms
    return [each for each in algorithms if is_tried_unasked(each, advice)]


def _select_for_time_order(algorithms: Sequence[Algorithm], advice: Advice) -> list[Algorithm]:
    """Those to race in time order: the boosters, the linear model, and the first picks if more than quality counts.

    A few backtests are too noisy to choose among all: the winner of a wide field did worse on later rows.
    """
    wants_quality = advice.profile == "accuracy" and not advice.set_aside
    picks = [] if wants_quality else [entry.algorithm for entry in advice.ranking[:_FIRST_PICKS]]
    field = [each for each in algorithms if each.is_booster or each.id in (*_LINEAR_MODELS, *picks)]
    return field or list(algorithms)


def conclude_race(
    consultation: Consultation, contest: Contest, budget: Budget, ending: Ending, notes: Sequence[Note]
) -> Race:
    """The result of the race that has just ended, once its winner and a proposed rating are stored."""
    finishers = list_finishers(consultation, contest)
    winner = next((name for name in finishers if consultation.advice.entry(name).rank), None)
    _store_winner(consultation, winner)
    advice = consultation.advice
    evidence = consultation.evidence
    tried = {run.algorithm for run in evidence.runs if run.trial}
    names = [entry.algorithm for entry in advice.entries if entry.algorithm in tried]
    haste = _warn_of_haste(advice, contest, winner, budget) if winner and ending == "budget" else None
    notes = [haste, *notes] if haste else [*notes, *_note_on_winner(advice, finishers)]
    trial = _conclude_trial(consultation, contest, names, notes)
    forecast = advice.entry(winner).forecast if winner else Forecast()
    blend = evidence.best_tested(BLEND)
    return Race(
        **vars(trial if forecast.baseline is None else replace(trial, baseline=forecast.baseline)),
        advice=consultation.advice,
        winner=winner,
        members=blend.recipe.members if blend and winner == BLEND else {},
        expected=forecast.expected,
        seconds=budget.spent,
        ending=ending,
        further_seconds=contest.runner.scheduler.seconds_left_to_try(),
        expected_range=forecast.ranges.get("quality"),
        haste=haste,
    )


def list_finishers(consultation: Consultation, contest: Contest) -> list[str]:
    """The names of the contest's candidates that have a score, and of their blend, in the ranking's order."""
    names = set(contest.runner.leaderboard.finishers)
    blend = consultation.evidence.best_tested(BLEND)
    if blend and set(blend.recipe.members) <= names and contest.find_held_out(blend):
        names.add(BLEND)
    entries = consultation.advice.entries
    return [entry.algorithm for entry in entries if entry.algorithm in names and entry.forecast.expected is not None]


def select_first_picks(consultation: Consultation, workers: Workers, top: int) -> tuple[list[Algorithm], list[Note]]:
    """The first `top` algorithms of the ranking that can be run, with any reweighted variants; and notes on skips.

    A limit on disparity sets all untried algorithms aside, so those follow in the order of their forecast.
    """
    advice = consultation.advice
    names = [entry.algorithm for entry in advice.ranking]
    if advice.preferences.most_disparity is not None:
        rows = int(advice.characteristics["n_examples"])
        names += [entry.algorithm for entry in _forecast_advice(consultation, rows).ranking]
    picks: list[Algorithm] = []
    notes: list[Note] = []
    for name in dict.fromkeys(name.removesuffix(REWEIGHTED) for name in names):
        if len(picks) < top and name != BLEND:
            known, unknown = resolve_stored_algorithms([name], advice.task)
            able, absent = select_runnable(known, workers, advice)
            picks += able
            notes += [*unknown, *absent]
    return [*picks, *_list_reweighted(picks, advice)], notes


def _list_reweighted(algorithms: Sequence[Algorithm], advice: Advice) -> list[Algorithm]:
    """The reweighted variants of those algorithms that have one, if the goal has protected columns."""
    variants = REWEIGHTED_VARIANTS[advice.task] if advice.goal.protected else {}
    return [variants[each.id] for each in algorithms if each.id in variants]


def _store_winner(consultation: Consultation, winner: str | None) -> None:
    if winner != consultation.record.winner:
        with consultation.write() as db:
            datasets.set_winner(db, consultation.record.id, winner)


def estimate_trial_seconds(consultation: Consultation) -> dict[str, float]:
    """About how long one worker would take to try each ranked algorithm of the catalogue, by name."""
    consultation.record.stored_request()  # refuses a dataset that has no file
    advice = consultation.advice
    counts = advice.characteristics
    rows = int(min(counts["n_examples"], SAMPLE_ROWS))
    folds = max(fold_count(rows, int(n_attributes(counts)), int(counts.get("n_classes", 0))), LEAST_TRIAL_FOLDS)
    if advice.goal.is_panel:  # it is never sampled
        rows = int(counts["n_examples"])
        folds = N_BACKTESTS
    forecasts = {entry.algorithm: entry.forecast for entry in _forecast_advice(consultation, rows).entries}
    seconds = {}
    for name in (entry.algorithm for entry in advice.entries if entry.algorithm in NAMEABLE[advice.task]):
        forecast = forecasts.get(name, Forecast())
        if forecast.train_time is not None:
            testing = (forecast.test_time or 0) * (1 + rows / _ROWS_FOR_A_BATCH)
            seconds[name] = _JOB_SECONDS + folds * (forecast.train_time + testing)
    return seconds


def list_caveats(consultation: Consultation, contest: Contest, names: Sequence[str]) -> Iterator[Note]:
    """Notes on what to know before trusting the scores of the algorithms with these names."""
    advice = consultation.advice
    if copies := contest.problem.copies:
        yield Note(f"Found {counted(copies, 'copied row')}. Copies stay in one fold, or memory would pass for skill.")
    runs = filter(None, map(consultation.evidence.best_tested, names))
    if unscored := [run.algorithm for run in runs if advice.metric.criterion not in run.measurement.values]:
        yield Note(f"No {advice.metric.title} could be taken for {joined(unscored)}.")
    scored = [entry for entry in advice.entries if entry.algorithm in names and entry.forecast.expected is not None]
    if scored:
        yield from no_better_than_baseline(advice, scored[0].algorithm)


def _conclude_trial(consultation: Consultation, contest: Contest, names: Sequence[str], notes: Sequence[Note]) -> Trial:
    """The trial of the algorithms with these names, once the rating that it proposes is stored."""
    advice = consultation.advice
    evidence = consultation.evidence
    latest = {run.algorithm: run.measurement for run in evidence.runs} | contest.failures
    before = {entry.algorithm: entry for entry in _forecast_advice(consultation, contest.problem.size).entries}
    attempts = []
    for name in (name for name in names if name in latest):
        run = evidence.best_tested(name)
        taken = run.measurement if run and latest[name].status == "ok" else latest[name]
        entry = before.get(name)
        attempts.append(Attempt(entry.rank, entry.forecast, taken) if entry else Attempt(None, Forecast(), taken))
    n_folds = max((each.measurement.folds or 0 for each in attempts), default=0)
    problem = contest.problem.part(n_folds or contest.problem.usual_folds)
    if problem.size + problem.rows.n_open < advice.characteristics["n_examples"]:
        notes = [*notes, Note(f"Measured and forecast on a sample of {problem.size:,} rows.")]
    proposed, reason = _propose_rating(attempts, advice.metric.criterion)
    if proposed is not None:
        with consultation.write() as db:
            datasets.set_proposal(db, consultation.record.id, proposed, reason)
    baseline = predict_baseline(problem, advice.metric).score(advice.metric)
    return Trial(
        dataset=advice.dataset,
        task=advice.task,
        metric=advice.preferences.metric,
        folds=problem.description,
        attempts=tuple(attempts),
        baseline=0.0 if math.isnan(baseline) else baseline,
        proposed=proposed,
        reason=reason,
        notes=(*notes, *contest.notes, *list_caveats(consultation, contest, names)),
        first_pick=advice.ranking[0].algorithm if advice.ranking else None,
        split=problem.split,
    )


def _warn_of_haste(advice: Advice, contest: Contest, winner: str, budget: Budget) -> Note | None:
    """The warning that a race has tried next to nothing, or not what is expected to be clearly better; or None."""
    board = contest.runner.leaderboard
    best = advice.entry(winner)
    untried = set(board.candidates) - set(board.finishers)
    better = [
        entry.algorithm
        for entry in advice.ranking[: advice.ranking.index(best)]
        if entry.algorithm in untried and (best.forecast.gap or 0) - (entry.forecast.gap or 0) >= _CLEAR_POINTS
    ]
    size = max(board.progress(name)[0] for name in board.finishers)
    is_on_a_sample = size < contest.problem.size
    if not (better or is_on_a_sample or (untried and len(board.finishers) < _LEAST_FIELD)):
        return None
    tried = joined(board.finishers) if len(board.finishers) < _LEAST_FIELD else f"{len(board.finishers)} algorithms"
    cause = f"the time was too short. Only {tried} could be tried"
    cause += f", on a sample of {size:,} rows." if is_on_a_sample else "."
    cause += f" {better[0]} is expected to do clearly better." if better else ""
    seconds = math.ceil(_MORE_TIME * budget.spent / _SHORT_RACE_SECONDS) * _SHORT_RACE_SECONDS
    return Note(cause, Remedy("Give it more", "budget", f"{seconds}s"), level="warning")


def _note_on_winner(advice: Advice, finishers: Sequence[str]) -> list[Note]:
    """A note if none of a race's finishers, best first, keeps the limits, or if the best is not the first pick."""
    if not finishers:
        return [Note("Nothing in this race finished.")]
    best = advice.entry(finishers[0])
    if best.rank is None:
        return [Note(f"Nothing that was raced keeps your limits. For {best.algorithm}, {best.note}.")]
    first = advice.entry()
    if first is best:
        return []
    name = first.algorithm
    if first.forecast.measured:
        return [Note(f"{name} ranks above {best.algorithm} by an earlier trial, but was not in this race.")]
    catalogue = NAMEABLE[advice.task]
    if name in catalogue and catalogue[name].holds_rows:
        return [
            Note(f"{name} may do better than {best.algorithm}, but was not raced. Its file would hold training rows.")
        ]
    return [Note(f"{name} is expected to do better than {best.algorithm}, but was not in this race's reach.")]


def _forecast_advice(consultation: Consultation, rows: int) -> Advice:
    """The advice as it was before any trial on this dataset, with the costs of training on so many rows."""
    advice = consultation.advice
    if not (advice.canonical or advice.basis):
        return advice
    sampled = replace(advice, characteristics={**advice.characteristics, "n_examples": rows})
    return within_limits(advice, forecast_before_trials(consultation.knowledge_base, sampled).entries)


def _propose_rating(attempts: Sequence[Attempt], criterion: str) -> tuple[float | None, str]:
    """A rating for the advice and the reason for it, or None if the trial tells nothing.

    It falls with the points by which the first pick came behind the best, beyond what was forecast. Times do not count.
    """
    ranked = [each for each in attempts if each.rank and each.measurement.status != "time_limit"]
    if not ranked:
        return None, ""
    first = min(ranked, key=lambda each: each.rank or 0)
    name = first.measurement.algorithm
    if first.measurement.status != "ok":
        return _LEAST_RATING, f"{name}, ranked highest, did not finish."
    if criterion not in first.measurement.values:
        return None, ""
    rivals = [
        each
        for each in ranked
        if criterion in each.measurement.values and each.measurement.rows == first.measurement.rows
    ]
    best = max(rivals, key=lambda rival: _measure_lead(rival.measurement, first.measurement, criterion))
    behind = _measure_lead(best.measurement, first.measurement, criterion)
    foreseen = max((first.forecast.gap or 0) - (best.forecast.gap or 0), 0)
    rating = max(1 - max(behind - foreseen, 0) / _USELESS_POINTS, _LEAST_RATING)
    verdict = f"came {behind:.1f} points behind {best.measurement.algorithm}" if behind else "did best of those tried"
    return round(rating * _RATING_STEPS) / _RATING_STEPS, f"{name}, ranked highest before any trial, {verdict}."


def _measure_lead(one: Measurement, other: Measurement, criterion: str) -> float:
    """The mean number of points by which `one` leads `other`, on the folds that both have."""
    folds = [taken.by_fold.get(criterion) or [taken.values[criterion]] for taken in (one, other)]
    leads = [own - theirs for own, theirs in zip(*folds, strict=False)]
    return 100 * sum(leads) / len(leads)
