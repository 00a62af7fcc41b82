"""Datasets, their MD1 and their ratings."""

import itertools
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlite_utils import Database

from kb.characteristics.names import COUNTS, VERSION
from kb.data.model import Task
from kb.store.rows import decoded, insert, now, to_json
from solver.errors import MetalError
from solver.names import find_name

Origin = Literal["shipped", "imported", "own"]

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Record:
    """A stored dataset. `request` says how its file was read; `md1_version` is None for counts and imports."""

    name: str
    task: Task
    characteristics: Mapping[str, float]
    md1_version: int | None = None
    canonical: bool = False
    origin: Origin = "own"
    fingerprint: str | None = None
    family: str | None = None
    source: str | None = None
    request: Mapping[str, Any] | None = None
    updated_at: str = field(default_factory=now)
    id: int = 0
    reliability: float | None = None
    quality: float = 1.0

    @property
    def comparable(self) -> Mapping[str, float]:
        """The characteristics that mean what this version means by them."""
        if self.md1_version in (None, VERSION):
            return self.characteristics
        return {name: value for name, value in self.characteristics.items() if name in COUNTS}


@dataclass(frozen=True)
class Rating:
    quality: float
    note: str
    rated_at: str


def select(db: Database, condition: str = "1", *parameters: object) -> list[Record]:
    query = f"SELECT * FROM overview WHERE {condition} ORDER BY name"
    rows = decoded(db, query, parameters, canonical=bool, characteristics=json.loads, request=json.loads)
    return [Record(**row) for row in rows]


def named(db: Database, name: str) -> Record | None:
    return next(iter(select(db, "name = ?", name)), None)


def with_fingerprint(db: Database, fingerprint: str | None) -> Record | None:
    return next(iter(select(db, "fingerprint = ?", fingerprint)), None)


def find(db: Database, typed: str) -> Record:
    """The dataset that a user means, or a refusal with the nearest name."""
    if record := named(db, typed):
        return record
    names = [name for (name,) in db.execute("SELECT name FROM datasets")]
    return select(db, "name = ?", find_name(typed.removeprefix("sample:"), names, "dataset"))[0]


def checked_name(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split()).encode(errors="replace").decode()
    if not 0 < len(name) <= _LONGEST_NAME:
        raise MetalError(f"A name needs 1 to {_LONGEST_NAME} characters.")
    return name


def free_name(db: Database, wanted: str) -> str:
    candidates = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if not db.table("datasets").count_where("name = ?", [name]))


def save(db: Database, record: Record) -> int:
    """Insert the record, or update the one with its id."""
    columns = ("name", "task", "canonical", "origin", "fingerprint", "family", "source", "updated_at")
    row = {column: getattr(record, column) for column in columns}
    row["request"] = record.request and to_json(record.request)
    if dataset_id := record.id:
        assignments = ", ".join(f"{column} = :{column}" for column in row)
        db.execute(f"UPDATE datasets SET {assignments} WHERE id = :id", row | {"id": dataset_id})
    else:
        insert(db, "datasets", [row])
        dataset_id = db.execute("SELECT last_insert_rowid()").fetchone()[0]
    md1 = {"dataset_id": dataset_id, "version": record.md1_version, "characteristics": to_json(record.characteristics)}
    insert(db, "md1", [md1], "REPLACE")
    return dataset_id


def rename(db: Database, record: Record, name: str) -> str:
    name = checked_name(name)
    if (holder := named(db, name)) and holder.id != record.id:
        raise MetalError(f"Another dataset is called {holder.name!r}. Choose another name, or forget that one first.")
    db.execute("UPDATE datasets SET name = ? WHERE id = ?", [name, record.id])
    return name


def forget(db: Database, record: Record) -> None:
    if record.origin == "shipped":  # or the next repository would bring it back
        insert(db, "forgotten", [{"fingerprint": record.fingerprint}], "IGNORE")
    db.execute("DELETE FROM datasets WHERE id = ?", [record.id])


def ratings(db: Database, dataset_id: int) -> list[Rating]:
    """Oldest first."""
    query = "SELECT quality, note, rated_at FROM ratings WHERE dataset_id = ? ORDER BY rated_at, id"
    return [Rating(**row) for row in db.query(query, [dataset_id])]


def add_rating(db: Database, dataset_id: int, rating: Rating) -> None:
    if not 0 <= rating.quality <= 1:
        raise MetalError(f"Quality runs from 0 (useless) to 1 (good), so {rating.quality:g} is out of range.")
    insert(db, "ratings", [{"dataset_id": dataset_id, **vars(rating)}])
