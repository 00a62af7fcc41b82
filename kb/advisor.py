"""The headless advisor, which both the app and the commands call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlite_utils import Database

from kb.advice.cautions import cautions
from kb.advice.engine import Engine
from kb.advice.knowledge import load_knowledge
from kb.advice.limits import settled
from kb.advice.model import Advice, Focusing
from kb.advice.neighbours import choose_neighbours
from kb.advice.profiles import BUILT_IN, DEFAULT_PROFILE, Profile
from kb.base import KnowledgeBase
from kb.data.model import Task
from kb.measuring.job import Measurement
from kb.store import consultations, datasets, results
from kb.store.datasets import Record
from kb.subject import Subject
from solver.errors import MetalError

if TYPE_CHECKING:
    from solver import Ranking


class Advisor:
    def __init__(self, base: KnowledgeBase) -> None:
        self.base = base
        self._engines: dict[Task, Engine] = {}

    def advise(
        self, subject: Subject, profile: Profile | None = None, focusing: Focusing | None = None, *, save: bool = True
    ) -> Advice:
        """Focus, rank and store. A canonical dataset gets its ideal ranking."""
        with self.base.store.read() as db:
            advice = self._consult(db, subject.as_record(db), profile, focusing)
        if not save:
            return advice
        with self.base.store.write() as db:
            record = subject.as_record(db)  # again, since another process may have taken the name meanwhile
            dataset_id = datasets.save(db, record)
            if not record.canonical:
                consultations.save(db, dataset_id, advice)
        return replace(advice, dataset=record.name, saved=True)

    def current(
        self, subject: Subject, prefer: Callable[[Profile | None], Profile], refocused: Callable[[Focusing], Focusing]
    ) -> Advice:
        """The stored advice or, if there is none or the two functions change its settings, a new one, not yet saved."""
        with self.base.store.read() as db:
            record, stored = subject.as_record(db), subject.stored(db)
            given = None if record.canonical else consultations.load(db, record)
        settings = prefer(given.preferences if given else None), refocused(given.focusing if given else Focusing())
        if given and stored and stored.name == record.name and settings == (given.preferences, given.focusing):
            return self.show(record.name)
        return self.advise(subject, *settings, save=False)

    def refocus(
        self, name: str, profile: Profile | None = None, focusing: Focusing | None = None, *, save: bool = True
    ) -> Advice:
        """Advise a stored dataset afresh, from its stored MD1."""
        with self.base.store.read() as db:
            record = datasets.find(db, name)
            advice = self._consult(db, record, profile, focusing)
        if save and not record.canonical:
            with self.base.store.write() as db:
                consultations.save(db, datasets.find(db, record.name).id, advice)
        return replace(advice, saved=save)

    def show(self, name: str, profile: Profile | None = None) -> Advice:
        """A stored consultation as it was given or, on the same neighbours, under another profile."""
        with self.base.store.read() as db:
            record = datasets.find(db, name)
            advice = None if record.canonical else consultations.load(db, record)
            if advice is None:
                return replace(self._consult(db, record, profile, None), saved=record.canonical)
            advice = settled(advice, advice.entries, _own_measurements(db, record))
            if profile is None or profile == advice.preferences:
                return advice
            if not advice.basis:
                note = (
                    f"The datasets behind this advice are forgotten, so it is shown under {advice.profile}, as given."
                )
                return replace(advice, notes=(*advice.notes, note))
            self._load(db, record.task)
        return self.with_reliability(self.rerank(advice, profile))

    def rerank(self, advice: Advice, profile: Profile) -> Advice:
        """The same neighbours under other preferences, at once: `with_reliability` adds the slower part."""
        engine = self.engine(advice.task)
        if not advice.canonical and not engine.knowledge.weights(advice.basis).any():
            raise MetalError("The datasets behind this advice are forgotten. Advise it again to rank it anew.")
        with self.base.store.read() as db:
            record = datasets.named(db, advice.dataset)
            own = _own_measurements(db, record) if record else []
        return self._ranked(engine, replace(advice, preferences=profile, reliability=None), own)

    def with_reliability(self, advice: Advice) -> Advice:
        """The first call for a profile scores every canonical dataset, to calibrate on them."""
        if advice.canonical:
            return replace(advice, reliability=1.0)
        focused = [neighbour.focused_distance or 0.0 for neighbour in advice.neighbours]
        reliability = self.engine(advice.task).reliability(
            advice.basis, focused, advice.characteristics, advice.focusing, advice.preferences
        )
        return replace(advice, reliability=reliability)

    def surroundings(self, name: str, profile: Profile | None = None, focusing: Focusing | None = None) -> Advice:
        """The advice that a canonical dataset would get if it had no measurements. Nothing is stored."""
        with self.base.store.read() as db:
            return self._consult(db, replace(datasets.find(db, name), canonical=False), profile, focusing)

    def analysis(self, name: str, profile: Profile) -> Ranking:
        """A canonical dataset's DEA result in full, with each algorithm's peers, weights and target."""
        with self.base.store.read() as db:
            record = datasets.find(db, name)
            if not record.canonical:
                raise MetalError(f"{record.name} has not been measured in full, so it has no DEA peers of its own.")
            engine = self._load(db, record.task)
        return engine.ideal(profile).analysis(engine.knowledge.index[record.name])

    def engine(self, task: Task, *, fresh: bool = False) -> Engine:
        """On the knowledge as it was last loaded, unless `fresh`."""
        if fresh or task not in self._engines:
            with self.base.store.read() as db:
                return self._load(db, task)
        return self._engines[task]

    def _load(self, db: Database, task: Task) -> Engine:
        knowledge = load_knowledge(db, task)
        if not len(knowledge):
            raise MetalError(
                f"This knowledge base has no measured {task} dataset to learn from. "
                "Add some with metal measure or metal import."
            )
        held = self._engines.get(task)
        if held is None or (held.knowledge.digest, held.knowledge.records) != (knowledge.digest, knowledge.records):
            held = self._engines[task] = Engine(knowledge)
        return held

    def _consult(self, db: Database, record: Record, profile: Profile | None, focusing: Focusing | None) -> Advice:
        profile, focusing = profile or BUILT_IN[DEFAULT_PROFILE], focusing or Focusing()
        focusing = replace(focusing, exclude=tuple(datasets.find(db, name).name for name in focusing.exclude))
        engine, target = self._load(db, record.task), record.comparable
        advice = Advice(record.name, record.task, profile, focusing, record.canonical, None, record.quality, target)
        if record.canonical:
            # Under the name that the knowledge has: `record` may be about to change it.
            known_as = next(known.name for known in engine.knowledge.records if known.id == record.id)
            ideal = self._ranked(engine, replace(advice, dataset=known_as), [])
            return replace(ideal, dataset=record.name, reliability=1.0)
        found = choose_neighbours(db, engine, target, record.id, focusing, profile)
        advice = replace(advice, neighbours=found.neighbours, passed_over=found.passed_over, basis=found.basis)
        return self.with_reliability(self._ranked(engine, advice, _own_measurements(db, record)))

    def _ranked(self, engine: Engine, advice: Advice, own: list[Measurement]) -> Advice:
        if advice.canonical:
            advice = settled(advice, engine.canonical(advice.dataset, advice.preferences))
        else:
            advice = settled(advice, engine.recommended(advice.basis, advice.characteristics, advice.preferences), own)
        return replace(advice, notes=cautions(advice, engine.knowledge))


def _own_measurements(db: Database, record: Record) -> list[Measurement]:
    """Trials come last, so they win over other measurements of the same algorithm."""
    return [result.measurement for result in results.of_dataset(db, record.id)]
