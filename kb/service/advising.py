"""Give advice, store it, and look at it again under other preferences."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sqlite_utils import Database

from kb.advice import explanation, sensitivity
from kb.advice.cautions import UNLIKE, cautions, unlike_runs
from kb.advice.limits import settled
from kb.advice.neighbours import EarlierAdvice, with_neighbours
from kb.model.advice import Advice, Entry, Focusing
from kb.model.datasets import Dataset, DatasetRecord
from kb.model.profiles import BUILT_IN, DEFAULT_PROFILE, Profile, ProfileRequest
from kb.model.runs import Run
from kb.service.datasets import find_stored, record_to_save
from kb.service.knowledge_base import KnowledgeBase
from kb.store import consultations, datasets, runs
from kb.training.algorithm import installable
from kb.training.catalogue import CATALOGUE
from solver.dea.preferences import TradeOff
from solver.errors import MetalError
from solver.names import joined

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
        advice = _with_own_runs(knowledge_base, advice, advice.entries, runs.standing_on(db, record.id))
        if profile is None or profile == advice.preferences:
            return advice
        if not advice.basis:
            note = f"The datasets behind this advice are forgotten, so it is shown under {advice.profile}, as given."
            return replace(advice, notes=(*advice.notes, note))
        knowledge_base.engine(record.task, db)
    return with_reliability(knowledge_base, rerank(knowledge_base, advice, profile))


def rerank(knowledge_base: KnowledgeBase, advice: Advice, profile: Profile) -> Advice:
    """The same neighbours under other preferences, at once. `with_reliability` adds the slower part."""
    profile.check_suits(advice.task)
    engine = knowledge_base.engine(advice.task)
    if not advice.canonical and not engine.knowledge.weights(advice.basis).any():
        raise MetalError("The datasets behind this advice are forgotten.", "Advise it again to rank it anew")
    return _ranked(
        knowledge_base, replace(advice, preferences=profile, reliability=None), knowledge_base.runs(advice.dataset)
    )


def with_reliability(knowledge_base: KnowledgeBase, advice: Advice) -> Advice:
    return replace(advice, reliability=knowledge_base.engine(advice.task).reliability(advice))


def surroundings(
    knowledge_base: KnowledgeBase, name: str, profile: Profile | None = None, focusing: Focusing | None = None
) -> Advice:
    """The advice that a canonical dataset would get if it had no measurements. Nothing is stored."""
    with knowledge_base.store.read() as db:
        return _consult(knowledge_base, db, replace(datasets.find(db, name), canonical=False), profile, focusing)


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
    return sensitivity.tipping_points(knowledge_base.engine(advice.task), advice)


def trade_offs(knowledge_base: KnowledgeBase, advice: Advice) -> Sequence[TradeOff]:
    """Those of the profile that apply to the criteria at hand."""
    return knowledge_base.engine(advice.task).ideal(advice.preferences).ranker.trade_offs


def _consult(
    knowledge_base: KnowledgeBase,
    db: Database,
    record: DatasetRecord,
    profile: Profile | None,
    focusing: Focusing | None,
) -> Advice:
    profile, focusing = profile or BUILT_IN[DEFAULT_PROFILE], focusing or Focusing()
    focusing = replace(focusing, exclude=tuple(datasets.find(db, name).name for name in focusing.exclude))
    profile.check_suits(record.task)
    engine = knowledge_base.engine(record.task, db)
    advice = Advice(
        record.name, record.task, profile, focusing, record.canonical, None, record.rating, record.comparable
    )
    if record.canonical:
        # The knowledge has the stored name, which `record` may be about to change.
        advice = replace(advice, dataset=next(each.name for each in engine.knowledge.records if each.id == record.id))
    else:
        heirs = consultations.derived_from(db, record.id)
        earlier = EarlierAdvice(datasets.recommended(db, record.task), heirs, partial(consultations.load, db))
        advice = with_neighbours(advice, record.id, engine, earlier)
    advice = _ranked(knowledge_base, advice, runs.standing_on(db, record.id))
    return replace(advice, dataset=record.name, reliability=engine.reliability(advice))


def _ranked(knowledge_base: KnowledgeBase, advice: Advice, own: Sequence[Run]) -> Advice:
    engine = knowledge_base.engine(advice.task)
    advice = _with_own_runs(knowledge_base, replace(advice, notes=()), engine.entries(advice), own)
    return replace(advice, notes=(*cautions(advice, engine.knowledge), *advice.notes))


def _with_own_runs(
    knowledge_base: KnowledgeBase, advice: Advice, entries: Iterable[Entry], own: Sequence[Run]
) -> Advice:
    """A trial wins over another run of its algorithm, but a canonical dataset is ranked by the protocol alone."""
    shown = {run.algorithm: run for run in own if not (advice.canonical and run.trial)}
    advice = settled(advice, entries, [] if advice.canonical else [run.measurement for run in shown.values()])
    recipes = (
        {name: algorithm.recipe for name, algorithm in knowledge_base.catalogue(advice.task).items()} if own else {}
    )
    notes = [note for note in advice.notes if not note.startswith((UNLIKE, _ABSENT))]  # stored ones may be out of date
    return replace(advice, notes=(*notes, *unlike_runs(list(shown.values()), recipes), *_absent_packages(advice)))


def _absent_packages(advice: Advice) -> list[str]:
    """A note if one of the first picks cannot be trained on this machine."""
    ours = CATALOGUE[advice.task]
    picks = [ours[entry.algorithm] for entry in advice.ranking[:3] if entry.algorithm in ours]
    absent = [pick for pick in picks if not find_spec(pick.package)]
    names, packages = joined([pick.id for pick in absent]), " ".join(installable(pick.package) for pick in absent)
    return [f"{_ABSENT} {names}. Before a trial or a model, run: pip install {packages}"] if absent else []
