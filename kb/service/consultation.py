"""One consultation. The app, the commands and the Python functions are all thin over it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from kb.advice import explanation, sensitivity
from kb.advice.counting import CountedRuns
from kb.advice.obstacles import obstacle_of
from kb.delivery.destination import signature
from kb.recipes.catalogue import CATALOGUE
from kb.service import advising, versions
from kb.service.datasets import for_metric, reopen
from kb.service.goals import with_goal
from kb.service.knowledge_base import KnowledgeBase
from kb.store import consultations, datasets
from kb.types.advice import Advice, Focusing
from kb.types.datasets import Dataset, DatasetRecord
from kb.types.profiles import AS_STORED, Profile, ProfileRequest
from kb.types.recipes import BLEND
from solver.dea.preferences import TradeOff
from solver.errors import MetalError
from solver.names import find_name


class Consultation:
    """A dataset with its goal and profile, the evidence on it, the user's choice, and what was delivered.

    `advice` is all of that as it is shown, and `notes` say how the data was read and which goal was taken. A method
    that looks at it in another way returns a new consultation, which is not stored. One that acts stores it, and
    renews `advice`.
    """

    def __init__(self, knowledge_base: KnowledgeBase, dataset: Dataset, advice: Advice) -> None:
        self.knowledge_base = knowledge_base
        self.dataset = dataset
        self.notes: tuple[str, ...] = ()
        self._predecessor: DatasetRecord | None = None
        self._show(advice)

    @classmethod
    def open(
        cls,
        knowledge_base: KnowledgeBase,
        dataset: Dataset,
        preferences: ProfileRequest | Profile = AS_STORED,
        refocusing: Mapping[str, Any] | None = None,
        *,
        afresh: bool = False,
    ) -> Consultation:
        """The consultation on a dataset. What is not given is kept from last time, or else proposed.

        `refocusing` holds fields of `Focusing`. The stored neighbours serve unless it is `afresh`, or settings change.
        """
        from kb.service.proposing import settled

        if isinstance(preferences, ProfileRequest):
            dataset = for_metric(dataset, preferences.changes.get("metric"))
        with knowledge_base.store.read() as db:
            predecessor = versions.predecessor(db, dataset)
        if predecessor:  # the advice may lean on it by name, so the names change hands only once that is stored
            dataset = replace(dataset, is_named_by_user=False)
        dataset, profile, assumptions = settled(knowledge_base, dataset, preferences, predecessor)
        with knowledge_base.store.read() as db:
            stored = versions.find_stored(db, dataset)
            record = versions.record_to_save(db, dataset)
            given = None if afresh or record.canonical else consultations.load(db, record)
        focusing = replace(given.focusing if given else Focusing(), **(refocusing or {}))
        if given and given.basis and stored and (profile, focusing) == (given.preferences, given.focusing):
            knowledge_base.fresh_engine(given.metric)
            advice = replace(given, saved=(stored.name, stored.problem) == (record.name, record.problem))
        else:
            advice = advising.focused(knowledge_base, record, profile, focusing)
        consultation = cls(
            knowledge_base, replace(dataset, record=record), advising.ranked(knowledge_base, record, advice)
        )
        consultation.notes = (*dataset.notes, *assumptions)
        consultation._predecessor = predecessor
        return consultation

    @classmethod
    def advise(
        cls,
        knowledge_base: KnowledgeBase,
        dataset: Dataset,
        preferences: ProfileRequest | Profile = AS_STORED,
        refocusing: Mapping[str, Any] | None = None,
    ) -> Consultation:
        """The stored consultation on a dataset, after its neighbours have been found afresh."""
        return cls.open(knowledge_base, dataset, preferences, refocusing, afresh=True).save()

    @classmethod
    def resume(
        cls, knowledge_base: KnowledgeBase, name: str, preferences: ProfileRequest | Profile = AS_STORED
    ) -> Consultation:
        """A stored consultation as it was left or, on the same neighbours, under other preferences. No file is read."""
        with knowledge_base.store.read() as db:
            record = datasets.find(db, name)
            given = None if record.canonical else consultations.load(db, record)
        profile = knowledge_base.resolve(preferences, record.profile)
        dataset = Dataset(record)
        if given is None:
            advice = replace(advising.focused(knowledge_base, record, profile, Focusing()), saved=record.canonical)
            return cls(knowledge_base, dataset, advising.ranked(knowledge_base, record, advice))
        is_as_given = profile == given.preferences
        if not given.basis or (is_as_given and not knowledge_base.history(record.name)):
            note = f"The datasets behind this advice are forgotten, so it is shown under {given.profile}, as given."
            given = given if is_as_given else replace(given, notes=(*given.notes, note))
            return cls(knowledge_base, dataset, advising.with_record(knowledge_base, record, given))
        knowledge_base.fresh_engine(profile.metric_for(record.task))
        if is_as_given:
            return cls(knowledge_base, dataset, advising.ranked(knowledge_base, record, given))
        return cls(knowledge_base, dataset, given).under(profile).with_reliability()

    @property
    def record(self) -> DatasetRecord:
        return self.dataset.record

    @property
    def evidence(self) -> CountedRuns:
        return advising.counted(self.knowledge_base, self.record, self.advice)

    def under(self, profile: Profile) -> Consultation:
        """The same neighbours under other preferences, at once. `with_reliability` adds the slower part."""
        advice = self._ranking
        if profile.metric_for(advice.task).is_deviance != advice.metric.is_deviance:  # other datasets know of it
            advice = advising.focused(self.knowledge_base, self.record, profile, advice.focusing)
        elif profile != advice.preferences:
            advice = replace(advice, preferences=profile, reliability=None, saved=False)
        return self._showing(advising.ranked(self.knowledge_base, self.record, advice))

    def with_reliability(self) -> Consultation:
        reliability = self.knowledge_base.engine(self.advice.metric).reliability(self._ranking)
        return self._showing(replace(self._ranking, reliability=reliability))

    def refocused(self, focusing: Focusing, *, as_if_unmeasured: bool = False) -> Consultation:
        """Its neighbours found afresh. A canonical dataset has some only `as_if_unmeasured`, never to be stored."""
        record = replace(self.record, canonical=False) if as_if_unmeasured else self.record
        advice = advising.focused(self.knowledge_base, record, self.advice.preferences, focusing)
        return self._showing(
            advising.ranked(self.knowledge_base, record, advice, CountedRuns() if as_if_unmeasured else None)
        )

    def reloaded(self) -> Consultation:
        """The stored consultation under these preferences, after datasets were renamed, forgotten or measured."""
        with self.knowledge_base.store.read() as db:
            name = versions.stored_with_id(db, self.record.id).name
        return Consultation.resume(self.knowledge_base, name, self.advice.preferences)

    def without_rows(self) -> Consultation:
        """The same, but one that reads its file again when it next needs the rows, and so notices a change."""
        other = copy(self)
        other.dataset = Dataset(self.record)
        other.notes = ()
        return other

    def advised_again(self) -> Consultation:
        """The stored consultation on its file as it is now, under the same goal and preferences."""
        dataset = reopen(self.record, accept_changes=True)
        return Consultation.advise(self.knowledge_base, dataset, self.advice.preferences, vars(self.advice.focusing))

    def save(self) -> Consultation:
        """Itself, once it is stored with its goal, its preferences and its ranking."""
        advice = self._ranking
        if advice.reliability is None and not advice.saved:
            advice = self.with_reliability()._ranking
        source = self.record.request["source"] if self.record.request and self.dataset.table else None
        with self.knowledge_base.store.write() as db:
            if self.record.id:  # it may have been renamed or forgotten meanwhile
                name = versions.stored_with_id(db, self.record.id).name
                if not self.dataset.is_named_by_user:
                    self.dataset = replace(self.dataset, record=replace(self.record, name=name))
            stored = versions.find_stored(db, self.dataset)
            record = replace(versions.record_to_save(db, self.dataset), profile=advice.preferences)
            dataset_id = datasets.save(db, record)
            if stored and (stored.profile, stored.problem) != (record.profile, record.problem):
                datasets.set_winner(db, dataset_id, None)
            if source:
                datasets.add_source(db, dataset_id, source, signature(source))
            if not record.canonical:
                consultations.save(db, dataset_id, advice)
            if self._predecessor and (earlier := datasets.with_id(db, self._predecessor.id)) and earlier.request:
                self.notes += (versions.take_over(db, dataset_id, earlier),)
            record = versions.stored_with_id(db, dataset_id)
            renamed = consultations.load(db, record) if self._predecessor and not record.canonical else None
        if renamed:
            advice = replace(
                advice, neighbours=renamed.neighbours, passed_over=renamed.passed_over, basis=renamed.basis
            )
        if self._predecessor or (stored and stored.name != record.name):
            self.knowledge_base.fresh_engine(advice.metric)  # which knows canonical datasets by name
        self._predecessor = None
        self.dataset = replace(self.dataset, record=record, is_named_by_user=False)
        advice = replace(advising.with_record(self.knowledge_base, record, advice), baselines=advice.baselines)
        self._show(replace(advice, saved=self.knowledge_base.keeps, winner=advice.winner and self._ranking.winner))
        return self

    def follow_evidence(self) -> None:
        """Rank anew on what is stored of its trials, its choice and its delivery, and store that ranking."""
        with self.knowledge_base.store.read() as db:
            stored = versions.stored_with_id(db, self.record.id)
        own = {name: getattr(self.record, name) for name in ("goal", "problem", "profile", "baselines", "warnings")}
        self.dataset = replace(self.dataset, record=replace(stored, **own))
        advice = self._ranking
        if advice.canonical or advice.basis:
            self._show(advising.ranked(self.knowledge_base, self.record, advice))
        else:
            self._show(advising.with_record(self.knowledge_base, self.record, advice))
        if not stored.canonical and (stored.profile, stored.problem) == (advice.preferences, self.record.problem):
            with self.knowledge_base.store.write() as db:
                consultations.save(db, stored.id, self._ranking)

    def read_rows(self, *, whole: bool = False) -> Dataset:
        """Its dataset with the rows, from the file if they are not at hand. A file that has changed is refused."""
        table = self.dataset.table
        if table is None or (whole and len(table.labels) < table.n_examples):
            before = self.record
            self.dataset = with_goal(reopen(before, whole=whole), before.goal)
            if self.record.problem != before.problem:  # such as by other values in an ignored column of groups
                self._show(replace(advising.ranked(self.knowledge_base, self.record, self._ranking), saved=False))
        return self.dataset

    def choose(self, algorithm: str | None) -> Consultation:
        """Itself, once the user's own decision is stored or, with None, withdrawn."""
        known = dict.fromkeys([*(entry.algorithm for entry in self.advice.entries), *CATALOGUE[self.record.task]])
        chosen = find_name(algorithm, known, "algorithm") if algorithm else None
        if chosen and (obstacle := obstacle_of(chosen, self.advice, self.evidence.blend_members)):
            raise MetalError(f"{chosen} {obstacle}.", "Choose another")
        if not self.advice.saved:
            self.save()
        with self.knowledge_base.store.write() as db:
            datasets.set_choice(db, self.record.id, chosen)
            if chosen is None:
                datasets.set_winner(db, self.record.id, None)
            if chosen in (None, BLEND) or chosen != self.advice.delivered:
                datasets.set_delivery(db, self.record.id, None)
        self.follow_evidence()
        return self

    def rate(self, typed: str | float, note: str = "") -> Consultation:
        """Itself, once the rating is stored."""
        rating = self.knowledge_base.rate(self.record.name, typed, note).rating
        self.dataset = replace(self.dataset, record=replace(self.record, rating=rating))
        self._show(replace(self._ranking, quality=rating))
        return self

    def explain(self, algorithm: str | None = None) -> list[str]:
        return explanation.explain(self.knowledge_base.engine(self.advice.metric), self.advice, algorithm)

    def tipping_points(self) -> list[str]:
        engine = self.knowledge_base.engine(self.advice.metric)
        return sensitivity.tipping_points(engine, self.advice, lambda profile: self.under(profile).advice)

    def trade_offs(self) -> Sequence[TradeOff]:
        """Those of the profile that apply to the criteria at hand."""
        return self.knowledge_base.engine(self.advice.metric).ideal(self.advice.preferences).ranker.trade_offs

    def on_throwaway_store(self) -> Consultation:
        other = copy(self)
        other.knowledge_base = self.knowledge_base.throwaway_copy()
        return other

    def with_evidence(self, evidence: CountedRuns) -> Consultation:
        return self._showing(advising.ranked(self.knowledge_base, self.record, self._ranking, evidence))

    def _showing(self, advice: Advice) -> Consultation:
        other = copy(self)
        other._show(advice)
        return other

    def _show(self, advice: Advice) -> None:
        self._ranking = advice
        self.advice = replace(advice, notes=(*advice.notes, *advising.absent_packages(advice)))
