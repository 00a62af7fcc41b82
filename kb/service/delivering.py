"""Deliver a consultation's decision as a model that is trained on all rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import islice

from kb.advice.fairness import note_on_fairness
from kb.advice.obstacles import is_tried_unasked
from kb.delivery.assembling import assemble_tested
from kb.delivery.model_file import library_versions
from kb.environment import versions_in_training
from kb.forecasting.blending import choose_default_methods
from kb.model import Model, wrap_predictor
from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import FORECASTERS, NAMEABLE
from kb.service import trying
from kb.service.candidates import (
    all_set_aside_error,
    no_algorithm_error,
    resolve_blend_members,
    resolve_stored_algorithms,
    resolve_typed_algorithms,
    select_runnable,
)
from kb.service.consultation import Consultation
from kb.service.cross_validation import collect_cross_validation, find_newest_blend, refuse_unfinished
from kb.service.limits import check_portable_columns, find_breach
from kb.service.pretrained import choose_pretrained
from kb.service.racing import Contest, start_contest
from kb.store import datasets
from kb.trials.cross_validation import CrossValidation
from kb.trials.rows import Rows, rows_of
from kb.types.advice import Advice
from kb.types.card import Card
from kb.types.criteria import DISPARITY
from kb.types.datasets import now
from kb.types.estimates import Delivery
from kb.types.fairness import describe_small_groups, warn_of_near_copies
from kb.types.pretrained import PRETRAINED_MODELS
from kb.types.races import Budget, Ending
from kb.types.recipes import BLEND
from kb.workers.workers import Workers
from solver.errors import MetalError, Note, Remedy
from solver.names import joined, quoted

_MOST_KEPT_BYTES = 20e6
_TRIED_FOR_DISPARITY = 3  # first picks, each also reweighted
_MOST_ATTEMPTS = 5  # where one pick after another turns out to break a limit


@dataclass(frozen=True)
class _Pick:
    """A model that may be delivered: its cross-validation, the contest that can train it, and how it was found."""

    validation: CrossValidation
    contest: Contest
    notes: Sequence[Note] = ()
    haste: Note | None = None


def fit(consultation: Consultation, workers: Workers, typed: str | None = None, budget: Budget | None = None) -> Model:
    """The model of the algorithm whose name is `typed`, or else of the user's choice, or else of the best.

    With a budget a race finds the best, and without one the ranking does, or on a panel a few backtests. If the
    model breaks a limit, the next best is trained. The delivery is stored with the consultation.
    """
    check_portable_columns(consultation.read_rows(whole=True), consultation.advice)
    name = typed or consultation.advice.chosen
    is_blend = bool(name) and str(name).casefold() == BLEND
    if name and not is_blend:
        picks = _pick_named(consultation, workers, name, budget, is_typed=bool(typed))
    elif budget:
        picks = _pick_by_race(consultation, workers, budget, prefers_blend=is_blend)
    elif consultation.record.goal.is_panel and not is_blend:
        picks = _pick_by_backtests(consultation, workers)
    elif consultation.advice.preferences.weighs_disparity and not (is_blend or consultation.advice.winner):
        picks = _pick_by_trial(consultation, workers)
    else:
        picks = _pick_blend(consultation, workers) if is_blend else _pick_by_ranking(consultation, workers)
    breaches = []
    for pick in islice(picks, _MOST_ATTEMPTS):
        entry = consultation.advice.entry(pick.validation.name)
        if entry.rank is None and not name:
            breaches.append(Note(f"For {entry.algorithm}, {entry.note}."))
            continue
        rows = rows_of(consultation.dataset.rows, consultation.record.goal)
        model = _train_model(consultation, pick, rows)
        if breach := find_breach(model, rows, consultation.advice.preferences):
            breaches.append(Note(breach))
            continue
        _record_delivery(consultation, pick.validation, model, is_winner=not name)
        model.notes = (
            *consultation.notes,
            *filter(None, [pick.haste]),
            *breaches,
            *pick.notes,
            *_note_on_delivery(consultation, pick, model, is_named=bool(name)),
        )
        return model
    doubts = [note.cause for note in note_on_fairness(consultation.advice) if note.level != "fact"]
    cause = " ".join(["No model keeps your limits, so none is written.", *breaches, *doubts])
    may_race = consultation.advice.preferences.most_disparity is not None and not budget
    others = [Remedy("Or let a race look further", "budget", "2m")] if may_race else []
    raise MetalError(cause, Remedy("Loosen them", "limits"), *others)


def _pick_named(
    consultation: Consultation, workers: Workers, name: str, budget: Budget | None, *, is_typed: bool
) -> Iterator[_Pick]:
    """The one algorithm of this name, once it has been cross-validated within any budget."""
    task = consultation.record.task
    if is_typed:
        algorithms = resolve_typed_algorithms(consultation.knowledge_base, [name], task)
        notes: list[Note] = []
    else:
        algorithms, notes = resolve_stored_algorithms([name], task)
    if len(algorithms) > 1:
        raise MetalError("A model is of one algorithm.", "Name one")
    algorithms, absent = select_runnable(algorithms, workers, consultation.advice, here_too=True)
    if not algorithms:
        raise no_algorithm_error("fit", [*notes, *absent])
    yield _test_alone(consultation, workers, algorithms[0], budget)


def _test_alone(
    consultation: Consultation, workers: Workers, algorithm: Algorithm, budget: Budget | None = None
) -> _Pick:
    """The pick of one algorithm, from a contest of its own. Raises if it does not finish."""
    contest = start_contest(consultation, workers, [algorithm], budget, delivers=True)
    ending = contest.race(may_blend_rows=False) if budget else contest.test_all()
    if ending == "stopped" or algorithm.id not in contest.runner.leaderboard.evidence.largest or contest.failures:
        refuse_unfinished(None if ending == "stopped" else contest.failures.get(algorithm.id))
    return _Pick(collect_cross_validation(consultation, contest, algorithm.id), contest)


def _pick_blend(consultation: Consultation, workers: Workers) -> Iterator[_Pick]:
    """The stored blend. If its predictions are not at hand, as under a new goal, its members are weighed again."""
    members = resolve_blend_members(find_newest_blend(consultation), consultation.advice.metric)
    algorithms, absent = select_runnable([member for member, _ in members], workers, consultation.advice, here_too=True)
    if absent:
        raise no_algorithm_error("fit", absent)
    contest = start_contest(consultation, workers, algorithms, delivers=True)
    if BLEND not in trying.list_finishers(consultation, contest):
        if contest.test_all() == "stopped" or contest.failures:
            refuse_unfinished(next(iter(contest.failures.values()), None))
        contest.blend_all()
    yield _Pick(collect_cross_validation(consultation, contest, BLEND), contest)


def _pick_by_ranking(consultation: Consultation, workers: Workers) -> Iterator[_Pick]:
    """The last race's winner and then the ranking in order, without those that cannot or may not be delivered."""
    advice = consultation.advice
    if not advice.ranking:
        raise all_set_aside_error()
    notes: list[Note] = []
    has_picked = False
    for name in dict.fromkeys(filter(None, [advice.winner, *(entry.algorithm for entry in advice.ranking)])):
        if name == BLEND:
            has_picked = True
            yield from (replace(pick, notes=notes) for pick in _pick_blend(consultation, workers))
            continue
        known, unknown = resolve_stored_algorithms([name], advice.task)
        algorithms, absent = select_runnable(known, workers, advice, here_too=True)
        notes += [*unknown, *absent]
        if algorithms and algorithms[0].holds_rows:
            notes.append(Note(f"Skipped {name}, whose file would hold training rows.", "To have it, name or choose it"))
        elif algorithms:
            has_picked = True
            yield replace(_test_alone(consultation, workers, algorithms[0]), notes=notes)
    if not has_picked:
        raise no_algorithm_error("fit", notes)


def _pick_by_trial(consultation: Consultation, workers: Workers) -> Iterator[_Pick]:
    """The first picks and their reweighted variants, best first, since no forecast tells their disparity."""
    picks, notes = trying.select_first_picks(consultation, workers, _TRIED_FOR_DISPARITY)
    picks = [each for each in picks if not each.holds_rows]
    candidates, absent = select_runnable(picks, workers, consultation.advice, here_too=True)
    if not candidates:
        yield from _pick_by_ranking(consultation, workers)
        return
    contest = start_contest(consultation, workers, candidates, delivers=True)
    ending = contest.test_all()
    names = _require_finishers(consultation, contest, ending)
    if not consultation.advice.ranking:  # so that the refusal names those that came nearest
        names.sort(key=lambda name: consultation.advice.entry(name).forecast.disparity or 0)
    for name in names:
        yield _Pick(collect_cross_validation(consultation, contest, name), contest, [*notes, *absent])


def _pick_by_backtests(consultation: Consultation, workers: Workers) -> Iterator[_Pick]:
    """The forecasters that suit a panel, the first pick, the last race's choice and the blend of all, best first."""
    advice = consultation.advice
    cells = rows_of(consultation.dataset.rows, consultation.record.goal).cells
    assert cells is not None
    ranked = [entry.algorithm for entry in advice.ranking if entry.algorithm not in PRETRAINED_MODELS]
    wanted = [*choose_default_methods(cells.panel), *ranked[:1]]
    wanted += [*filter(None, [advice.winner]), *consultation.evidence.blend_members]
    set_aside = {entry.algorithm for entry in advice.set_aside}
    known = [each for name, each in FORECASTERS.items() if name in wanted and name not in set_aside]
    able = [each for each in known if not each.is_pretrained and is_tried_unasked(each, advice)]
    candidates, notes = select_runnable(able, workers, advice, here_too=True)
    pretrained, too_slow = choose_pretrained(consultation, workers)
    candidates += pretrained
    notes += too_slow
    if not candidates:
        yield from _pick_by_ranking(consultation, workers)
        return
    contest = start_contest(consultation, workers, candidates, delivers=True)
    ending = contest.test_and_blend()
    names = _require_finishers(consultation, contest, ending)
    for name in names:
        yield _Pick(collect_cross_validation(consultation, contest, name), contest, notes)


def _require_finishers(consultation: Consultation, contest: Contest, ending: Ending) -> list[str]:
    """The names of the contest's finishers, best first. One that was stopped, or has none, is refused."""
    names = trying.list_finishers(consultation, contest)
    if ending == "stopped" or not names:
        refuse_unfinished(None if ending == "stopped" else next(iter(contest.failures.values()), None))
    return names


def _pick_by_race(
    consultation: Consultation, workers: Workers, budget: Budget, *, prefers_blend: bool
) -> Iterator[_Pick]:
    """The finishers of a new race, best first; or the blend first, if it is preferred."""
    candidates, notes = trying.select_race_candidates(consultation, workers, (), budget, delivers=True)
    contest = start_contest(consultation, workers, candidates, budget, delivers=True)
    ending = contest.race(may_blend_rows=False)
    race = trying.conclude_race(consultation, contest, budget, ending, notes)
    names = _require_finishers(consultation, contest, ending)
    for name in sorted(names, key=lambda name: not (prefers_blend and name == BLEND)):
        remarks = [note for note in race.notes if note.level != "warning"]  # that is about the winner alone
        remarks.append(Note(race.why_it_ended))
        yield _Pick(collect_cross_validation(consultation, contest, name), contest, remarks, race.haste)


def _train_model(consultation: Consultation, pick: _Pick, rows: Rows) -> Model:
    """The pick trained on as many rows as the budget allows, with its card and what later reviews need."""
    table = consultation.dataset.rows
    advice = consultation.advice
    validation = pick.validation
    runner = pick.contest.runner
    outcomes = []
    for outcome in runner.train(validation.members, validation.problem).values():
        if not (outcome and outcome.model):
            refuse_unfinished(outcome.measurement if outcome else None)
        outcomes.append(outcome)
    pipelines = [runner.models.unpack(member) for member, _ in validation.members]
    goal = consultation.record.goal
    learned = min(outcome.model_rows for outcome in outcomes)
    installed = library_versions({member.package for member, _ in validation.members})
    trained_with = versions_in_training(installed, [outcome.environment for outcome in outcomes])
    predictor = assemble_tested(
        validation,
        pipelines,
        rows,
        goal,
        consultation.record.fingerprint,
        dataset=advice.dataset,
        rows=learned,
        is_hasty=pick.haste is not None,
        rows_unused=(len(rows) if rows.cells else table.n_examples - rows.n_open) - learned,
        versions={"metal": version("metal-advisor"), **trained_with},
    )
    return wrap_predictor(replace(predictor, preferences=advice.preferences))


def _record_delivery(consultation: Consultation, validation: CrossValidation, model: Model, *, is_winner: bool) -> None:
    """Store which run the delivered model belongs to and, where that is safe, its file."""
    run = validation.run
    delivery = None
    if validation.estimate:
        metric = consultation.advice.metric.name
        folds = len(validation.problem.folds)
        delivery = Delivery(
            validation.name,
            run.recipe,
            run.problem,
            validation.problem.size,
            folds,
            metric,
            validation.estimate,
            delivered_at=now("milliseconds"),
        )
    # A report reads the model from here. It could not load a user's code, and training rows stay out of the store.
    is_kept = consultation.knowledge_base.keeps and not any(
        each.is_own or each.holds_rows for each, _ in validation.members
    )
    file = model.packed.content if is_kept else b""
    with consultation.write() as db:
        datasets.set_delivery(db, consultation.record.id, delivery, file if len(file) <= _MOST_KEPT_BYTES else b"")
        if is_winner:
            datasets.set_winner(db, consultation.record.id, validation.name)


def _note_on_groups(advice: Advice, card: Card) -> Iterator[Note]:
    """A warning for each protected column whose groups are clearly treated differently, and what fairness costs."""
    if (fairness := card.fairness) is None:
        return
    remedy = Remedy("To see what a fairer model costs, give disparity a price", "trade", f"{DISPARITY}=5:10")
    for difference in fairness.differences:
        if difference.is_clear and not advice.preferences.weighs_disparity:
            cause = f"the model's errors clearly differ between the groups of {quoted(difference.column)}."
            yield Note(cause, remedy, level="warning")
    if advice.preferences.most_disparity is not None:
        for sentence in describe_small_groups(fairness):
            yield Note(f"{sentence} Your limit does not cover those.")
    yield from warn_of_near_copies(fairness)
    yield from note_on_fairness(advice)


def _note_on_delivery(consultation: Consultation, pick: _Pick, model: Model, *, is_named: bool) -> Iterator[Note]:
    """Notes on what to know about the model that is handed over."""
    advice = consultation.advice
    card = model.card
    entry = advice.entry(card.algorithm)
    yield from (
        note for note in trying.list_caveats(consultation, pick.contest, [card.algorithm]) if note not in pick.notes
    )
    if entry.rank is None:
        yield Note(f"{card.algorithm} breaks your limits: {entry.note}.")
    yield from _note_on_groups(advice, card)
    if holders := [member.id for member, _ in pick.validation.members if member.holds_rows]:
        yield Note(f"The file holds training rows, for {joined(holders)}. Share it as you would the data.")
    if card.rows_unused:
        whose = "a part of the blend" if card.members else "the model"
        cause = f"Within the budget, {whose} learned from {card.rows:,} of the {card.rows + card.rows_unused:,} rows."
        yield Note(cause, "To train it on all, fit again without a budget")
    catalogue = NAMEABLE[advice.task]
    first = next(
        (each for each in advice.ranking if not (each.algorithm in catalogue and catalogue[each.algorithm].holds_rows)),
        entry,
    )
    if not is_named and len(pick.contest.runner.candidates) == 1 and first.rank != entry.rank:
        cause = f"After this trial, {first.algorithm} is expected to do a little better."
        yield Note(cause, Remedy("Let a race decide", "budget", "2m"))
