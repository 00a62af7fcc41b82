"""Give advice, store it, and look at it again under other preferences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sqlite_utils import Database

from kb.advice import explanation, sensitivity
from kb.advice.cautions import cautions, unlike_runs
from kb.advice.evidence import Evidence, Start
from kb.advice.neighbours import EarlierAdvice, trial_weights, with_neighbours
from kb.advice.pairing import comparable
from kb.advice.standings import Lesson, ranked, start_of, within_limits
from kb.recipes.algorithm import installable
from kb.recipes.catalogue import CATALOGUE
from kb.service.datasets import find_stored, record_to_save
from kb.service.knowledge_base import KnowledgeBase
from kb.store import consultations, datasets, runs
from kb.types.advice import Advice, Focusing
from kb.types.datasets import Dataset, DatasetRecord
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, Profile, ProfileRequest
from kb.types.runs import Run
from solver.dea.preferences import TradeOff
from solver.errors import MetalError
from solver.names import find_name, joined

if TYPE_CHECKING:
    from solver import Ranking

_ABSENT = "Recommended, but not installed here:"


def advise(
    knowledge_base: KnowledgeBase,
    dataset: Dataset,
    profile: Profile | None = None,
    focusing: Focusing | None = None,
    *,
    save: bool = True,
) -> Advice:
    """Focus, rank and store. A canonical dataset gets its ideal ranking."""
    with knowledge_base.store.read() as db:
        advice = _consult(knowledge_base, db, record_to_save(db, dataset), profile, focusing)
    return save_advice(knowledge_base, dataset, advice) if save else advice


def save_advice(knowledge_base: KnowledgeBase, dataset: Dataset, advice: Advice) -> Advice:
    with knowledge_base.store.write() as db:
        record = record_to_save(db, dataset)  # another process may have taken the name meanwhile
        dataset_id = datasets.save(db, record)
        if not record.canonical:
            consultations.save(db, dataset_id, advice)
    return replace(advice, dataset=record.name, saved=True)


def current_advice(
    knowledge_base: KnowledgeBase, dataset: Dataset, profile: ProfileRequest, refocusing: Mapping[str, Any]
) -> Advice:
    """The stored advice or, if there is none or the request changes its settings, a new one that is not yet saved."""
    with knowledge_base.store.read() as db:
        record, stored = record_to_save(db, dataset), find_stored(db, dataset)
        given = None if record.canonical else consultations.load(db, record)
    preferences = knowledge_base.resolve(profile, given.preferences if given else None)
    focusing = replace(given.focusing if given else Focusing(), **refocusing)
    if (
        given
        and stored
        and stored.name == record.name
        and (preferences, focusing) == (given.preferences, given.focusing)
    ):
        return show(knowledge_base, record.name)
    return advise(knowledge_base, dataset, preferences, focusing, save=False)


def refocus(
    knowledge_base: KnowledgeBase, name: str, profile: Profile | None = None, focusing: Focusing | None = None
) -> Advice:
    """Advise a stored dataset afresh from its stored MD1, and store that."""
    with knowledge_base.store.read() as db:
        record = datasets.find(db, name)
        advice = _consult(knowledge_base, db, record, profile, focusing)
    if not record.canonical:
        with knowledge_base.store.write() as db:
            consultations.save(db, datasets.find(db, record.name).id, advice)
    return replace(advice, saved=True)


def show(knowledge_base: KnowledgeBase, name: str, profile: Profile | None = None) -> Advice:
    """A stored consultation as it was given or, on the same neighbours, under another profile."""
    with knowledge_base.store.read() as db:
        record = datasets.find(db, name)
        advice = None if record.canonical else consultations.load(db, record)
        if advice is None:
            return replace(_consult(knowledge_base, db, record, profile, None), saved=record.canonical)
        is_as_given, history = profile in (None, advice.preferences), runs.history_of(db, record.id)
        if not advice.basis and not is_as_given:
            note = f"The datasets behind this advice are forgotten, so it is shown under {advice.profile}, as given."
            advice, is_as_given = replace(advice, notes=(*advice.notes, note)), True
        if is_as_given and not (history and advice.basis):
            return _with_absent_packages(advice)
        knowledge_base.engine(record.task, db)
    if profile is None or is_as_given:
        return ranked_on(knowledge_base, advice, history)
    return with_reliability(knowledge_base, rerank(knowledge_base, advice, profile))


def follow_evidence(knowledge_base: KnowledgeBase, advice: Advice) -> Advice:
    """The advice after a trial. If it is the stored one, that moves too, so that lists and exports agree."""
    advice = ranked_on(knowledge_base, advice, knowledge_base.history(advice.dataset))
    with knowledge_base.store.write() as db:
        record = datasets.named(db, advice.dataset)
        given = consultations.load(db, record) if record and not record.canonical else None
        if record and given and (given.preferences, given.basis) == (advice.preferences, advice.basis):
            consultations.save(db, record.id, advice)
    return advice


def choose(knowledge_base: KnowledgeBase, name: str, algorithm: str | None) -> Advice:
    """Record the user's own decision or, with None, withdraw it."""
    advice = show(knowledge_base, name)
    choices = dict.fromkeys([*(entry.algorithm for entry in advice.entries), *CATALOGUE[advice.task]])
    chosen = algorithm and find_name(algorithm, choices, "algorithm")
    with knowledge_base.store.write() as db:
        datasets.set_choice(db, datasets.find(db, advice.dataset).id, chosen)
    return replace(advice, chosen=chosen)


def decide(knowledge_base: KnowledgeBase, advice: Advice, algorithm: str) -> Advice:
    """Like `choose`, but the preferences that the choice was made under are stored with it."""
    if not (advice.saved or advice.canonical):
        advice = refocus(knowledge_base, advice.dataset, advice.preferences, advice.focusing)
    return replace(advice, chosen=choose(knowledge_base, advice.dataset, algorithm).chosen)


def rerank(knowledge_base: KnowledgeBase, advice: Advice, profile: Profile) -> Advice:
    """The same neighbours under other preferences, at once. `with_reliability` adds the slower part."""
    profile.check_suits(advice.task)
    engine = knowledge_base.engine(advice.task)
    if not advice.canonical and not engine.knowledge.weights(advice.basis).any():
        raise MetalError("The datasets behind this advice are forgotten.", "Advise it again to rank it anew")
    advice = replace(advice, preferences=profile, reliability=None)
    return ranked_on(knowledge_base, advice, knowledge_base.history(advice.dataset))


def with_reliability(knowledge_base: KnowledgeBase, advice: Advice) -> Advice:
    return replace(advice, reliability=knowledge_base.engine(advice.task).reliability(advice))


def surroundings(
    knowledge_base: KnowledgeBase, name: str, profile: Profile | None = None, focusing: Focusing | None = None
) -> Advice:
    """The advice that a canonical dataset would get if it had no measurements. Nothing is stored."""
    with knowledge_base.store.read() as db:
        record = replace(datasets.find(db, name), canonical=False)
        return _consult(knowledge_base, db, record, profile, focusing, history=[])


def dea_analysis(knowledge_base: KnowledgeBase, name: str, profile: Profile) -> Ranking:
    """A canonical dataset's DEA result in full, with each algorithm's peers, weights and target."""
    record = knowledge_base.record(name)
    if not record.canonical:
        raise MetalError(f"{record.name} has not been measured in full, so it has no DEA peers of its own.")
    engine = knowledge_base.fresh_engine(record.task)
    return engine.ideal(profile).analysis(engine.knowledge.index[record.name])


def explain(knowledge_base: KnowledgeBase, advice: Advice, algorithm: str | None = None) -> list[str]:
    return explanation.explain(knowledge_base.engine(advice.task), advice, algorithm)


def tipping_points(knowledge_base: KnowledgeBase, advice: Advice) -> list[str]:
    return sensitivity.tipping_points(
        knowledge_base.engine(advice.task), advice, partial(rerank, knowledge_base, advice)
    )


def trade_offs(knowledge_base: KnowledgeBase, advice: Advice) -> Sequence[TradeOff]:
    """Those of the profile that apply to the criteria at hand."""
    return knowledge_base.engine(advice.task).ideal(advice.preferences).ranker.trade_offs


def _consult(
    knowledge_base: KnowledgeBase,
    db: Database,
    record: DatasetRecord,
    profile: Profile | None,
    focusing: Focusing | None,
    history: Sequence[Run] | None = None,
) -> Advice:
    profile, focusing = profile or BUILT_IN[DEFAULT_PROFILE], focusing or Focusing()
    focusing = replace(focusing, exclude=tuple(datasets.find(db, name).name for name in focusing.exclude))
    profile.check_suits(record.task)
    engine = knowledge_base.engine(record.task, db)
    advice = Advice(
        record.name, record.task, profile, focusing, record.canonical, None, record.rating, record.comparable
    )
    advice = replace(advice, titles=_titles(db), **record.bearing_on_advice)
    if record.canonical:
        # The knowledge has the stored name, which `record` may be about to change.
        advice = replace(advice, dataset=next(each.name for each in engine.knowledge.records if each.id == record.id))
    else:
        heirs = consultations.derived_from(db, record.id)
        earlier = EarlierAdvice(datasets.recommended(db, record.task), heirs, partial(consultations.load, db))
        advice = with_neighbours(advice, record.id, engine, earlier)
    advice = ranked_on(knowledge_base, advice, runs.history_of(db, record.id) if history is None else history)
    return replace(advice, dataset=record.name, reliability=engine.reliability(advice))


def ranked_on(knowledge_base: KnowledgeBase, advice: Advice, history: Sequence[Run]) -> Advice:
    """`history` holds all runs on the dataset. Those that made it canonical are in the knowledge already."""
    counted, left_out = comparable(run for run in history if run.trial or not advice.canonical)
    if advice.canonical and not counted:
        counted = [run for run in knowledge_base.runs(advice.dataset) if not run.trial]
        advice = within_limits(replace(advice, tried=False), knowledge_base.engine(advice.task).entries(advice))
    else:
        advice = ranked(Evidence(before_trials(knowledge_base, advice), [run.measurement for run in counted]))
    if counted:
        with knowledge_base.store.read() as db:
            advice = replace(advice, titles=_titles(db))
    recipes = {name: each.recipe for name, each in CATALOGUE[advice.task].items()}
    notes = [*cautions(advice, knowledge_base.engine(advice.task).knowledge), *unlike_runs(counted, left_out, recipes)]
    return _with_absent_packages(replace(advice, notes=tuple(notes)))


def before_trials(knowledge_base: KnowledgeBase, advice: Advice) -> Start:
    """The forecast, with what the trials on its neighbours teach."""
    lessons = []
    with knowledge_base.store.read() as db:
        for neighbour, weight in trial_weights(advice).items():
            record = datasets.named(db, neighbour)
            counted = comparable(runs.history_of(db, record.id))[0] if record else []
            if record and counted and (given := consultations.load(db, record)):
                lessons.append(Lesson(weight, given, [run.measurement for run in counted]))
        levels = {name: known.understandability for name, known in runs.algorithms(db).items()}
    return start_of(knowledge_base.engine(advice.task), advice, lessons, levels)


def _titles(db: Database) -> dict[str, str]:
    return {name: known.title for name, known in runs.algorithms(db).items()}


def _with_absent_packages(advice: Advice) -> Advice:
    """With a note if one of the first picks cannot be trained on this machine. A stored note may be out of date."""
    ours, notes = CATALOGUE[advice.task], [note for note in advice.notes if not note.startswith(_ABSENT)]
    picks = [ours[entry.algorithm] for entry in advice.ranking[:3] if entry.algorithm in ours]
    if absent := [pick for pick in picks if not find_spec(pick.package)]:
        names, packages = joined([pick.id for pick in absent]), " ".join(installable(pick.package) for pick in absent)
        notes.append(f"{_ABSENT} {names}. Before a trial or a model, run: pip install {packages}")
    return replace(advice, notes=tuple(notes))
