"""A knowledge base: opening it, its housekeeping, and the engines that advise from it."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sqlite_utils import Database

from kb.exchange import repository
from kb.store import datasets, runs, settings
from kb.store.database import NoPlace, Store, default_path, usual_path
from kb.types.criteria import STANDARD
from kb.types.datasets import DatasetRecord, Listing, Rating, checked_name, checked_rating, now
from kb.types.metrics import Metric
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, Profile, ProfileRequest
from kb.types.runs import AlgorithmRecord, Run
from kb.types.table import Task
from solver.errors import MetalError
from solver.names import find_name

if TYPE_CHECKING:
    from kb.advice.engine import Engine
    from kb.types.advice import Advice


class KnowledgeBase:
    """The SQLite file of datasets, runs and advice. Opening it creates, migrates and updates it as needed.

    A new one gets the shipped measurements unless `empty`. Without `save`, all work is on a throw-away copy, or on a
    new one where the user's own cannot be made.
    """

    def __init__(self, path: str | Path | None = None, *, empty: bool = False, save: bool = True) -> None:
        self.path = Path(path or default_path()).expanduser()
        self.store = Store(self.path)
        try:
            self.is_new = self.store.prepare(fill=(lambda db: None) if empty else repository.merge)
        except NoPlace:
            if save or self.path != usual_path():
                raise
            self.store = Store.temporary()
            self.is_new = self.store.prepare(fill=repository.merge)
        repository.update(self.store)
        self.keeps = save
        if not save:
            self.store = self.store.throwaway_copy()
        self._engines: dict[tuple[Task, bool, bool], Engine] = {}

    def throwaway_copy(self) -> KnowledgeBase:
        """A knowledge base with the same content, whose changes are never kept."""
        copied = copy(self)
        copied.store = self.store.throwaway_copy()
        copied.keeps = False
        return copied

    def engine(self, metric: Metric, db: Database | None = None, *, for_panels: bool = False) -> Engine:
        """The one for this metric, on the canonical datasets as `db` shows them now, or as they were last loaded."""
        from kb.service.engines import load_engine  # here, so that housekeeping waits for no numerical library

        key = (metric.task, metric.loss.has_log_link, for_panels)
        if db is None:
            return self._engines.get(key) or self.fresh_engine(metric, for_panels=for_panels)
        self._engines[key] = load_engine(db, metric, for_panels=for_panels)
        return self._engines[key]

    def engine_for(self, advice: Advice) -> Engine:
        """The engine that this advice is made with."""
        return self.engine(advice.metric, for_panels=advice.goal.is_panel)

    def fresh_engine(self, metric: Metric, *, for_panels: bool = False) -> Engine:
        """The engine for this metric, on the canonical datasets as they are stored now."""
        with self.store.read() as db:
            return self.engine(metric, db, for_panels=for_panels)

    def datasets(self) -> list[Listing]:
        with self.store.read() as db:
            return datasets.listings(db)

    def record(self, name: str) -> DatasetRecord:
        with self.store.read() as db:
            return datasets.find(db, name)

    def recent(self, most: int) -> list[DatasetRecord]:
        """The records of the user's own datasets, newest first."""
        with self.store.read() as db:
            return datasets.recent(db, most)

    def runs(self, name: str) -> list[Run]:
        """A dataset's runs that no later one has replaced, with trials last. One that was never stored has none."""
        with self.store.read() as db:
            record = datasets.named(db, name)
            return runs.standing_on(db, record.id) if record else []

    def history(self, name: str) -> list[Run]:
        """All of a dataset's runs, oldest first. One that was never stored has none."""
        with self.store.read() as db:
            record = datasets.named(db, name)
            return runs.history_of(db, record.id) if record else []

    def rate(self, name: str, typed: str | float, note: str = "") -> DatasetRecord:
        """The dataset's record, once this rating from 0 to 1 is stored."""
        rating = checked_rating(typed)
        with self.store.write() as db:
            record = datasets.find(db, name)
            datasets.add_rating(db, record.id, Rating(rating, note.encode(errors="replace").decode(), now()))
        return replace(record, rating=rating)

    def ratings(self, name: str) -> list[Rating]:
        with self.store.read() as db:
            return datasets.ratings(db, datasets.find(db, name).id)

    def rename(self, name: str, new_name: str) -> str:
        """The new name as it is stored."""
        with self.store.write() as db:
            return datasets.rename(db, datasets.find(db, name), new_name)

    def forget(self, name: str) -> DatasetRecord:
        """The dataset's record, once it is deleted with its runs, advice and ratings."""
        with self.store.write() as db:
            record = datasets.find(db, name)
            datasets.forget(db, record)
        return record

    def algorithms(self) -> dict[str, AlgorithmRecord]:
        with self.store.read() as db:
            return runs.algorithms(db)

    def set_understandability(self, algorithm: str, level: int) -> AlgorithmRecord:
        if level not in (0, 1, 2):
            raise MetalError("Understandability is 0 (low), 1 (medium) or 2 (high).")
        with self.store.write() as db:
            known = runs.algorithms(db)
            changed = replace(known[find_name(algorithm, list(known), "algorithm")], understandability=level)
            runs.update_algorithm(db, changed)
        return changed

    def profiles(self) -> dict[str, Profile]:
        with self.store.read() as db:
            return BUILT_IN | settings.profiles(db)

    def profile(self, name: str) -> Profile:
        known = self.profiles()
        return known[find_name(name, list(known), "profile")]

    def resolve(self, request: ProfileRequest | Profile, default: Profile | None = None) -> Profile:
        """The profile that is named, or else `default`, with the changes asked for. The default's goal stays."""
        if isinstance(request, Profile):
            return request
        start = default or BUILT_IN[DEFAULT_PROFILE]
        if request.name is not None:
            start = self.profile(request.name).with_goal_of(start)
        return start.amended(**request.changes)

    def save_profile(self, name: str, profile: Profile, summary: str = "") -> Profile:
        """The profile as it is stored under this name. Preferences that could not rank anything are refused."""
        from kb.advice.ideal import check_ranker

        name = checked_name(name)
        if name.casefold() in BUILT_IN:
            raise MetalError(f"{name!r} is a built-in profile.", "Choose another name")
        saved = replace(profile, name=name, summary=summary or f"Your own, from {profile.name}", adjusted=False)
        saved.parsed_limits()
        with self.store.write() as db:
            check_ranker(saved.ranker({*STANDARD, *runs.other_criteria(db)})[0])
            settings.save_profile(db, saved)
        return saved

    def delete_profile(self, name: str) -> str:
        name = self.profile(name).name
        if name in BUILT_IN:
            raise MetalError(f"{name!r} is a built-in profile, and cannot be deleted.")
        with self.store.write() as db:
            settings.delete_profile(db, name)
        return name
