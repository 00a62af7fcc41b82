"""The state of one consultation. What is done with it, such as `race` or `fit`, is a function that takes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

from sqlite_utils import Database

from kb.advice import explanation, precedents, sensitivity, workings
from kb.advice.counting import CountedRuns
from kb.advice.obstacles import obstacle_of
from kb.destination import signature
from kb.recipes.catalogue import NAMEABLE
from kb.service import versions
from kb.service.advising import (
    Neighbourhood,
    add_reliability,
    build_advice,
    find_neighbourhood,
    gather_evidence,
    list_passing_notes,
    read_counted_runs,
)
from kb.service.datasets import reopen, reread_for_metric
from kb.service.goals import with_goal
from kb.service.knowledge_base import KnowledgeBase
from kb.service.track_record import update_past_advice
from kb.store import consultations, datasets
from kb.types.advice import Advice, Focusing
from kb.types.characteristics import Likeness
from kb.types.datasets import Dataset, DatasetRecord
from kb.types.profiles import AS_STORED, Profile, ProfileRequest
from kb.types.recipes import BLEND
from solver.dea.preferences import TradeOff
from solver.errors import MetalError, Note
from solver.names import find_name

# Another process may store another goal for the same dataset meanwhile. A consultation keeps to its own.
_GOAL_FIELDS = ("goal", "problem", "profile", "baselines", "warnings")


class Consultation:
    """A dataset under a goal and preferences, with the advice on it.

    `advice` is never edited: it is built from the dataset's record, its neighbourhood and `evidence`, the runs that
    count. A `with_...` method returns another consultation, and stores nothing. Whatever is stored about a consultation
    goes through `save`, `recording` or `write`, after which `advice` is up to date. `notes` say how the data was read
    and which goal was assumed.
    """

    dataset: Dataset
    evidence: CountedRuns
    advice: Advice
    _neighbourhood: Neighbourhood

    def __init__(self, knowledge_base: KnowledgeBase, dataset: Dataset, neighbourhood: Neighbourhood) -> None:
        self.knowledge_base = knowledge_base
        self.notes: tuple[Note, ...] = ()
        self._predecessor: DatasetRecord | None = None
        self._set_state(dataset, neighbourhood)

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
        """The consultation on a dataset, not yet stored. What is not given is kept from last time, or else proposed.

        `refocusing` holds fields of `Focusing`. The stored neighbours serve unless it is `afresh`, or settings change.
        """
        from kb.service.proposing import (
            settle_goal_and_profile,
        )  # it loads the numerical libraries that `resume` does without

        if isinstance(preferences, ProfileRequest):
            dataset = reread_for_metric(dataset, preferences.changes.get("metric"))
        with knowledge_base.store.read() as db:
            predecessor = versions.find_predecessor(db, dataset)
        if predecessor:  # the advice may lean on it by name, so the names change hands only once that is stored
            dataset = replace(dataset, is_named_by_user=False)
        dataset, profile, assumptions = settle_goal_and_profile(knowledge_base, dataset, preferences, predecessor)
        with knowledge_base.store.read() as db:
            stored = versions.find_stored(db, dataset)
            record = versions.merge_with_stored(db, dataset)
            given = None if afresh or record.canonical else consultations.load(db, record)
        focusing = replace(given.focusing if given else Focusing(), **(refocusing or {}))
        if stored and stored.goal.is_panel != record.goal.is_panel:  # its neighbours are of the other kind
            stored = None
        if given and given.basis and stored and (profile, focusing) == (given.preferences, given.focusing):
            knowledge_base.fresh_engine(given.metric, for_panels=record.goal.is_panel)
            is_saved = (stored.name, stored.problem) == (record.name, record.problem)
            neighbourhood = replace(Neighbourhood.from_advice(given), saved=is_saved)
        else:
            neighbourhood = find_neighbourhood(knowledge_base, record, profile, focusing)
        consultation = cls(knowledge_base, replace(dataset, record=record), neighbourhood)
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
        profile = knowledge_base.resolve(preferences, record.usual_profile)
        dataset = Dataset(record)
        if given is None:
            neighbourhood = find_neighbourhood(knowledge_base, record, profile, Focusing())
            return cls(knowledge_base, dataset, replace(neighbourhood, saved=record.canonical))
        is_as_given = profile == given.preferences
        if not (is_as_given or given.basis):
            note = Note(
                f"The datasets behind this advice are forgotten, so it is shown under {given.profile}, as given."
            )
            given = replace(given, notes=(*given.notes, note))
        elif given.basis and (not is_as_given or knowledge_base.history(record.name)):
            knowledge_base.fresh_engine(profile.metric_for(record.task), for_panels=record.goal.is_panel)
        neighbourhood = replace(Neighbourhood.from_advice(given), stored_advice=given)
        if given.basis and not is_as_given:
            neighbourhood = _change_preferences(knowledge_base, record, neighbourhood, profile)
            neighbourhood = add_reliability(knowledge_base, record, neighbourhood)
        return cls(knowledge_base, dataset, neighbourhood)

    @property
    def record(self) -> DatasetRecord:
        return self.dataset.record

    def with_preferences(self, profile: Profile) -> Consultation:
        """The consultation under other preferences. For speed it has no reliability, which `with_reliability` adds."""
        return self._derive(_change_preferences(self.knowledge_base, self.record, self._neighbourhood, profile))

    def with_reliability(self) -> Consultation:
        return self._derive(add_reliability(self.knowledge_base, self.record, self._neighbourhood))

    def with_focusing(self, focusing: Focusing) -> Consultation:
        """The consultation on neighbours that are found afresh, in this way."""
        return self._derive(find_neighbourhood(self.knowledge_base, self.record, self.advice.preferences, focusing))

    def with_evidence(self, evidence: CountedRuns) -> Consultation:
        """The consultation as it would be if these were the runs that count."""
        return self._derive(self._neighbourhood, evidence)

    def with_throwaway_store(self) -> Consultation:
        """The consultation on a copy of its knowledge base, so that nothing that it stores is kept."""
        other = copy(self)
        other.knowledge_base = self.knowledge_base.throwaway_copy()
        return other

    def without_rows(self) -> Consultation:
        """A copy that reads its file again when it next needs the rows, and so notices a change."""
        other = copy(self)
        other.dataset = Dataset(self.record)
        other.notes = ()
        return other

    def advise_as_if_unmeasured(self, focusing: Focusing) -> Advice:
        """The advice that a canonical dataset would get from its neighbours alone, without its own runs."""
        record = replace(self.record, canonical=False)
        neighbourhood = find_neighbourhood(self.knowledge_base, record, self.advice.preferences, focusing)
        return build_advice(self.knowledge_base, record, neighbourhood, CountedRuns())

    def advise_again(self) -> Consultation:
        """The stored consultation on its file as it is now, under the same goal and preferences."""
        dataset = reopen(self.record, accept_changes=True)
        return Consultation.advise(self.knowledge_base, dataset, self.advice.preferences, vars(self.advice.focusing))

    def reload(self) -> Consultation:
        """The consultation as the knowledge base has it now, under these preferences. It may have a new name."""
        with self.knowledge_base.store.read() as db:
            name = versions.require_record(db, self.record.id).name
        return Consultation.resume(self.knowledge_base, name, self.advice.preferences)

    def read_rows(self, *, whole: bool = False) -> Dataset:
        """Its dataset with the rows, from the file if they are not at hand. A file that has changed is refused."""
        table = self.dataset.table
        if table is None or (whole and len(table.labels) < table.n_examples):
            dataset = with_goal(reopen(self.record, whole=whole), self.record.goal)
            if dataset.record.problem == self.record.problem:
                self.dataset = dataset
            elif dataset.record.goal.is_panel != self.record.goal.is_panel:  # as one that an earlier release stored
                advice = self.advice
                neighbourhood = find_neighbourhood(
                    self.knowledge_base, dataset.record, advice.preferences, advice.focusing
                )
                self._set_state(dataset, neighbourhood)
            else:  # such as by other values in an ignored column of groups
                self._set_state(dataset, replace(self._neighbourhood, saved=False, stored_advice=None))
        return self.dataset

    def save(self) -> Consultation:
        """Itself, once it is stored with its goal, its preferences and its ranking."""
        neighbourhood = self._neighbourhood
        if neighbourhood.reliability is None and not neighbourhood.saved:
            neighbourhood = add_reliability(self.knowledge_base, self.record, neighbourhood)
        with self.knowledge_base.store.write() as db:
            dataset_id, is_renamed = self._store_record(db)
            record = versions.require_record(db, dataset_id)
            if not record.canonical:
                _store_advice(db, dataset_id, replace(self.advice, reliability=neighbourhood.reliability))
            if self._predecessor and (earlier := datasets.with_id(db, self._predecessor.id)) and earlier.request:
                self.notes += (versions.take_over_name(db, dataset_id, earlier),)
                record = versions.require_record(db, dataset_id)
                is_renamed = True
                if not record.canonical and (stored := consultations.load(db, record)):
                    neighbourhood = Neighbourhood.from_advice(stored)  # a neighbour may be the one that was renamed
        if is_renamed:
            self.knowledge_base.fresh_engine(self.advice.metric, for_panels=record.goal.is_panel)  # it knows names
        self._predecessor = None
        dataset = replace(self.dataset, record=record, is_named_by_user=False)
        self._set_state(dataset, replace(neighbourhood, saved=self.knowledge_base.keeps))
        return self

    @contextmanager
    def recording(self) -> Iterator[None]:
        """A block that stores things about this saved consultation, such as runs, in any number of transactions.

        However the block ends, the advice is then built from what is stored, and its ranking is stored too.
        """
        try:
            yield
        finally:
            with self.knowledge_base.store.read() as db:
                stored = versions.require_record(db, self.record.id)
            record = replace(stored, **{name: getattr(self.record, name) for name in _GOAL_FIELDS})
            self._set_state(replace(self.dataset, record=record), self._neighbourhood)
            if not stored.canonical and (stored.profile, stored.problem) == (self.advice.preferences, record.problem):
                with self.knowledge_base.store.write() as db:
                    _store_advice(db, stored.id, self.advice)

    @contextmanager
    def write(self) -> Iterator[Database]:
        """A `recording` of one transaction."""
        with self.recording(), self.knowledge_base.store.write() as db:
            yield db

    def choose(self, algorithm: str | None) -> Consultation:
        """Itself, once the user's own decision is stored or, with None, withdrawn."""
        known = dict.fromkeys([*(entry.algorithm for entry in self.advice.entries), *NAMEABLE[self.record.task]])
        chosen = find_name(algorithm, known, "algorithm") if algorithm else None
        if chosen and (obstacle := obstacle_of(chosen, self.advice, self.evidence.blend_members)):
            raise MetalError(f"{chosen} {obstacle}.", "Choose another")
        if not self.advice.saved:
            self.save()
        with self.write() as db:
            datasets.set_choice(db, self.record.id, chosen)
            if chosen is None:
                datasets.set_winner(db, self.record.id, None)
            if chosen in (None, BLEND) or chosen != self.advice.delivered:
                datasets.set_delivery(db, self.record.id, None)
        return self

    def rate(self, typed: str | float, note: str = "") -> Consultation:
        """Itself, once the rating is stored."""
        with self.recording():
            self.knowledge_base.rate(self.record.name, typed, note)
        return self

    def explain(self, algorithm: str | None = None, *, with_ids: bool = True, details: bool = False) -> list[str]:
        """Paragraphs for a client on why this algorithm, or else the first pick, has its place.

        `details` adds how it is scored, and the tipping points.
        """
        engine = self.knowledge_base.engine_for(self.advice)
        reasons = explanation.explain(engine, self.advice, algorithm, with_ids=with_ids)
        return [*reasons, *self.explain_score(algorithm), *self.find_tipping_points()] if details else reasons

    def explain_score(self, algorithm: str | None = None, *, is_private: bool = False) -> list[str]:
        """Sentences on its DEA score, peers and weights. With `is_private` they name only shipped datasets."""
        advice = self.advice
        evidence = gather_evidence(self.knowledge_base, advice, self.evidence) if advice.tried else None
        engine = self.knowledge_base.engine_for(advice)
        return workings.explain_score(engine, advice, advice.entry(algorithm), evidence, is_private=is_private)

    def compare_neighbours(self, advice: Advice) -> dict[str, Likeness]:
        """By name, how the dataset is like each neighbour of `advice`, which may be `advise_as_if_unmeasured`."""
        others = {}
        with self.knowledge_base.store.read() as db:
            for neighbour in advice.neighbours + advice.passed_over:
                if record := datasets.named(db, neighbour.dataset):
                    goal = replace(record.goal, panel_series=advice.goal.panel_series)
                    others[neighbour.dataset] = replace(record, goal=goal).comparable
        return precedents.compare_datasets(self.knowledge_base.engine_for(advice), advice, others)

    def find_tipping_points(self) -> list[str]:
        """Sentences on how far a preference would have to move for another algorithm to come first."""
        engine = self.knowledge_base.engine_for(self.advice)
        return sensitivity.tipping_points(engine, self.advice, lambda profile: self.with_preferences(profile).advice)

    def list_trade_offs(self) -> Sequence[TradeOff]:
        """The profile's trade-offs that apply to the criteria that this knowledge base has."""
        return self.knowledge_base.engine_for(self.advice).ideal(self.advice.preferences).ranker.trade_offs

    def _set_state(self, dataset: Dataset, neighbourhood: Neighbourhood, evidence: CountedRuns | None = None) -> None:
        """Take this dataset and neighbourhood, and the advice that follows. `evidence` is by default what is stored."""
        evidence = evidence or read_counted_runs(self.knowledge_base, dataset.record, neighbourhood.preferences)
        self.advice = build_advice(self.knowledge_base, dataset.record, neighbourhood, evidence)
        self.dataset = dataset
        self.evidence = evidence
        self._neighbourhood = neighbourhood

    def _derive(self, neighbourhood: Neighbourhood, evidence: CountedRuns | None = None) -> Consultation:
        other = copy(self)
        other._set_state(self.dataset, neighbourhood, evidence)
        return other

    def _store_record(self, db: Database) -> tuple[int, bool]:
        """The dataset's id once its record is stored with the goal and the profile, and whether that renamed it."""
        dataset = self.dataset
        if self.record.id:  # it may have been renamed or forgotten meanwhile
            name = versions.require_record(db, self.record.id).name
            if not dataset.is_named_by_user:
                dataset = replace(dataset, record=replace(self.record, name=name))
        stored = versions.find_stored(db, dataset)
        record = replace(versions.merge_with_stored(db, dataset), profile=self.advice.preferences)
        dataset_id = datasets.save(db, record)
        if stored and (stored.profile, stored.problem) != (record.profile, record.problem):
            datasets.set_winner(db, dataset_id, None)
        if self.record.request and dataset.table:
            source = self.record.request["source"]
            datasets.add_source(db, dataset_id, source, signature(source))
        return dataset_id, stored is not None and stored.name != record.name


def _change_preferences(
    knowledge_base: KnowledgeBase, record: DatasetRecord, neighbourhood: Neighbourhood, profile: Profile
) -> Neighbourhood:
    """The neighbourhood under another profile, to be ranked anew. It keeps its neighbours where they can serve."""
    earlier = neighbourhood.preferences
    if profile.metric_for(record.task).loss.has_log_link != earlier.metric_for(record.task).loss.has_log_link:
        # The deviances were measured on other datasets than the other metrics.
        return find_neighbourhood(knowledge_base, record, profile, neighbourhood.focusing)
    if profile == earlier:
        return replace(neighbourhood, stored_advice=None)
    return replace(neighbourhood, preferences=profile, reliability=None, saved=False, stored_advice=None)


def _store_advice(db: Database, dataset_id: int, advice: Advice) -> None:
    """Store the advice without its passing notes, and keep the track record up to date."""
    update_past_advice(db, dataset_id, advice)
    passing = list_passing_notes(advice)
    consultations.save(db, dataset_id, replace(advice, notes=tuple(n for n in advice.notes if n not in passing)))
