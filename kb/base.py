"""A knowledge base: opening it, and the housekeeping that needs no mathematics."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from platformdirs import user_data_path

from kb.advice.profiles import BUILT_IN, Profile
from kb.criteria import STANDARD
from kb.exchange import repository
from kb.store import datasets, profiles, results
from kb.store.database import Store
from kb.store.datasets import Rating, Record
from kb.store.results import AlgorithmRecord, Result
from kb.store.rows import decoded, now
from solver.errors import MetalError
from solver.names import find_name


@dataclass(frozen=True)
class Listing:
    name: str
    task: str
    canonical: bool
    origin: str
    reliability: float | None
    quality: float
    n_examples: int
    n_attributes: int
    updated_at: str


def default_path() -> Path:
    return Path(os.environ.get("METAL_KB") or user_data_path("metal") / "metal.db")


class KnowledgeBase:
    """Opening creates, migrates and updates the file as needed. A new one is filled unless `empty`."""

    def __init__(self, path: str | Path | None = None, *, empty: bool = False) -> None:
        self.path = Path(path or default_path()).expanduser()
        self.store = Store(self.path)
        self.is_new = self.store.prepare(fill=(lambda db: None) if empty else repository.merge)
        repository.update(self.store)

    def datasets(self) -> list[Listing]:
        """The user's own first, newest on top; then the rest by name."""
        query = """
            SELECT name, task, canonical, origin, reliability, quality, updated_at,
                json_extract(characteristics, '$.n_examples') AS n_examples,
                coalesce(json_extract(characteristics, '$.n_numeric'), 0)
                    + coalesce(json_extract(characteristics, '$.n_symbolic'), 0) AS n_attributes
            FROM overview
            ORDER BY origin != 'own', CASE origin WHEN 'own' THEN updated_at END DESC, name"""
        with self.store.read() as db:
            return [Listing(**row) for row in decoded(db, query, (), canonical=bool)]

    def source_files(self) -> list[str]:
        """The files that stored datasets were read from."""
        with self.store.read() as db:
            return [path for (path,) in db.execute("SELECT json_extract(request, '$.source') FROM datasets") if path]

    def record(self, name: str) -> Record:
        with self.store.read() as db:
            return datasets.find(db, name)

    def results(self, name: str) -> list[Result]:
        with self.store.read() as db:
            return results.of_dataset(db, datasets.find(db, name).id)

    def rate(self, name: str, quality: float, note: str = "") -> Record:
        with self.store.write() as db:
            record = datasets.find(db, name)
            datasets.add_rating(db, record.id, Rating(quality, note.encode(errors="replace").decode(), now()))
        return replace(record, quality=quality)

    def ratings(self, name: str) -> list[Rating]:
        with self.store.read() as db:
            return datasets.ratings(db, datasets.find(db, name).id)

    def rename(self, name: str, new_name: str) -> str:
        with self.store.write() as db:
            return datasets.rename(db, datasets.find(db, name), new_name)

    def forget(self, name: str) -> Record:
        with self.store.write() as db:
            record = datasets.find(db, name)
            datasets.forget(db, record)
        return record

    def algorithms(self) -> dict[str, AlgorithmRecord]:
        with self.store.read() as db:
            return results.algorithms(db)

    def set_understandability(self, algorithm: str, level: int) -> AlgorithmRecord:
        if level not in (0, 1, 2):
            raise MetalError("Understandability is 0 (low), 1 (medium) or 2 (high).")
        with self.store.write() as db:
            known = results.algorithms(db)
            changed = replace(known[find_name(algorithm, list(known), "algorithm")], understandability=level)
            results.update_algorithm(db, changed)
        return changed

    def profiles(self) -> dict[str, Profile]:
        with self.store.read() as db:
            return BUILT_IN | profiles.load(db)

    def profile(self, name: str) -> Profile:
        known = self.profiles()
        return known[find_name(name, list(known), "profile")]

    def save_profile(self, name: str, profile: Profile, summary: str = "") -> Profile:
        """Refuses preferences that could not rank anything."""
        from kb.advice.ideal import check_ranker

        name = datasets.checked_name(name)
        if name.casefold() in BUILT_IN:
            raise MetalError(f"{name!r} is a built-in profile. Choose another name.")
        saved = replace(profile, name=name, summary=summary or f"Your own, from {profile.name}", adjusted=False)
        saved.parsed_limits()
        with self.store.write() as db:
            check_ranker(saved.ranker({*STANDARD, *results.other_criteria(db)})[0])
            profiles.save(db, saved)
        return saved

    def delete_profile(self, name: str) -> str:
        name = self.profile(name).name
        if name in BUILT_IN:
            raise MetalError(f"{name!r} is a built-in profile, and cannot be deleted.")
        with self.store.write() as db:
            profiles.delete(db, name)
        return name


def rating_effect(quality: float) -> str:
    """What a rating will change, in a sentence."""
    if quality == 0:
        return "Later advice will never lean on this dataset."
    if quality == 1:
        return "Later advice trusts this dataset fully, as it does an unrated one."
    return f"Later advice will trust this dataset less: it counts as {1 / quality:.3g} times as far away."
