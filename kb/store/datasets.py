"""Datasets, their MD1 and their ratings."""

import itertools
import json
import os
from collections.abc import Collection, Iterable
from typing import Any

from sqlite_utils import Database

from kb.store.rows import as_json, decoded, from_json, insert, parsed_notes, plain_notes, to_json
from kb.types.datasets import UNRATED, DatasetRecord, Listing, PastAdvice, Rating, checked_name, checked_rating
from kb.types.estimates import Delivery
from kb.types.profiles import Profile
from kb.types.request import NO_GOAL, Goal
from kb.types.table import Task
from solver.errors import MetalError, Note
from solver.names import find_name

_IS_RATED = "id IN (SELECT dataset_id FROM ratings) AS is_rated"


def select(db: Database, condition: str = "1", *parameters: object) -> list[DatasetRecord]:
    query = f"SELECT *, {_IS_RATED} FROM overview WHERE {condition} ORDER BY name"
    decoders: dict[str, Any] = dict.fromkeys(("characteristics", "request", "baselines"), json.loads)
    decoders |= {"goal": from_json(Goal), "profile": from_json(Profile), "delivery": from_json(Delivery)}
    decoders |= {"columns": from_json(tuple[str, ...]), "past_advice": from_json(PastAdvice)}
    rows = decoded(db, query, parameters, canonical=bool, warnings=_notes, **decoders)
    return [DatasetRecord(rating=_rating(row), goal=row.pop("goal") or NO_GOAL, **row) for row in rows]


def canonical(db: Database, task: Task) -> list[DatasetRecord]:
    return select(db, "canonical AND task = ?", task)


def recommended(db: Database, task: Task) -> list[DatasetRecord]:
    """Those that have advice in place of measurements."""
    return select(db, "task = ? AND NOT canonical AND id IN (SELECT dataset_id FROM advice)", task)


def tried(db: Database, task: Task) -> list[DatasetRecord]:
    """Those that have runs besides the shipped ones."""
    return select(db, "task = ? AND id IN (SELECT dataset_id FROM runs WHERE origin != 'shipped')", task)


def judged_advice(db: Database) -> dict[str, PastAdvice]:
    """The past advice that has been judged, by its dataset's name, oldest first."""
    query = """
        SELECT name, past_advice FROM datasets WHERE json_extract(past_advice, '$.hindsight') IS NOT NULL
        ORDER BY json_extract(past_advice, '$.given_at'), id"""
    return {name: from_json(PastAdvice)(text) for name, text in db.execute(query)}


def listings(db: Database) -> list[Listing]:
    """The user's own first, newest on top; then the rest by name."""
    query = f"""
        SELECT name, task, canonical, origin, reliability, quality, {_IS_RATED}, updated_at,
            json_extract(characteristics, '$.n_examples') AS n_examples,
            coalesce(json_extract(characteristics, '$.n_numeric'), 0)
                + coalesce(json_extract(characteristics, '$.n_symbolic'), 0)
                + coalesce(json_extract(characteristics, '$.n_text'), 0) AS n_attributes,
            json_extract(characteristics, '$.n_series') AS n_series
        FROM overview
        ORDER BY origin != 'own', CASE origin WHEN 'own' THEN updated_at END DESC, name"""
    return [Listing(quality=_rating(row), **row) for row in decoded(db, query, (), canonical=bool)]


def recent(db: Database, most: int) -> list[DatasetRecord]:
    """The user's own, newest first."""
    query = "SELECT name FROM datasets WHERE origin = 'own' ORDER BY updated_at DESC, id DESC LIMIT ?"
    return [find(db, name) for (name,) in db.execute(query, [most]).fetchall()]


def sources(db: Database) -> list[tuple[str, str]]:
    """The path and the signature of every file that a dataset was ever read from."""
    return [(os.fsdecode(path), signature) for path, signature in db.execute("SELECT path, signature FROM sources")]


def add_source(db: Database, dataset_id: int, path: str, signature: str = "") -> None:
    insert(db, "sources", [{"dataset_id": dataset_id, "path": os.fsencode(path), "signature": signature}], "IGNORE")


def read_from(db: Database, path: str) -> list[DatasetRecord]:
    """Those that are read from this file, newest first."""
    mentioning = select(db, "instr(request, ?)", json.dumps(path))  # as JSON, since a path need not be valid text
    found = [record for record in mentioning if record.stored_request().source == path]
    return sorted(found, key=lambda record: (record.updated_at, record.id), reverse=True)


def read_from_file_named(db: Database, file_name: str) -> set[int]:
    """The ids of those that were ever read from a file of this name, in any folder."""
    ending = os.fsencode(os.sep + file_name)
    query = "SELECT dataset_id FROM sources WHERE substr(path, ?) = ?"
    return {found for (found,) in db.execute(query, [-len(ending), ending])}


def with_id(db: Database, dataset_id: int) -> DatasetRecord | None:
    return next(iter(select(db, "id = ?", dataset_id)), None)


def named(db: Database, name: str) -> DatasetRecord | None:
    return next(iter(select(db, "name = ?", name)), None)


def with_fingerprint(db: Database, fingerprint: str | None) -> DatasetRecord | None:
    return next(iter(select(db, "fingerprint = ?", fingerprint)), None)


def find(db: Database, typed: str) -> DatasetRecord:
    """The dataset that a user means, or a refusal with the nearest name."""
    if not isinstance(typed, str):
        raise MetalError("A dataset is given by its name.", "Of an advice, that is its attribute dataset")
    if record := named(db, typed):
        return record
    names = [name for (name,) in db.execute("SELECT name FROM datasets")]
    return select(db, "name = ?", find_name(typed.removeprefix("sample:"), names, "dataset"))[0]


def free_name(db: Database, wanted: str) -> str:
    candidates = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if not db.table("datasets").count_where("name = ?", [name]))


def save(db: Database, record: DatasetRecord) -> int:
    """Insert the record, or update the one with its id."""
    columns = ("name", "task", "canonical", "origin", "fingerprint", "family", "source", "updated_at", "problem")
    row = {column: getattr(record, column) for column in columns}
    row["request"] = record.request and to_json(record.request)
    row["goal"] = None if record.goal == NO_GOAL else as_json(record.goal)
    row["profile"] = as_json(record.profile)
    row["columns"] = as_json(record.columns)
    row["baselines"] = to_json(record.baselines)
    row["warnings"] = to_json(plain_notes(record.warnings))
    if dataset_id := record.id:
        assignments = ", ".join(f"{column} = :{column}" for column in row)
        db.execute(f"UPDATE datasets SET {assignments} WHERE id = :id", row | {"id": dataset_id})
    else:
        insert(db, "datasets", [row | {"chosen": record.chosen}])
        dataset_id = db.execute("SELECT last_insert_rowid()").fetchone()[0]
    md1 = {"dataset_id": dataset_id, "version": record.md1_version, "characteristics": to_json(record.characteristics)}
    insert(db, "md1", [md1], "REPLACE")
    if record.request:
        add_source(db, dataset_id, record.request["source"])
    return dataset_id


def set_choice(db: Database, dataset_id: int, algorithm: str | None) -> None:
    db.execute("UPDATE datasets SET chosen = ? WHERE id = ?", [algorithm, dataset_id])


def set_winner(db: Database, dataset_id: int, algorithm: str | None) -> None:
    db.execute("UPDATE datasets SET winner = ? WHERE id = ?", [algorithm, dataset_id])


def set_past_advice(db: Database, dataset_id: int, past: PastAdvice | None) -> None:
    db.execute("UPDATE datasets SET past_advice = ? WHERE id = ?", [as_json(past), dataset_id])


def set_delivery(db: Database, dataset_id: int, delivery: Delivery | None, model_file: bytes = b"") -> None:
    db.execute("UPDATE datasets SET delivery = ? WHERE id = ?", [as_json(delivery), dataset_id])
    db.execute("DELETE FROM models WHERE dataset_id = ?", [dataset_id])
    if delivery and model_file:
        insert(db, "models", [{"dataset_id": dataset_id, "file": model_file}])


def delivered_model(db: Database, dataset_id: int) -> bytes:
    """The content of the delivered model's file; empty if none is kept."""
    found = db.execute("SELECT file FROM models WHERE dataset_id = ?", [dataset_id]).fetchone()
    return found[0] if found else b""


def set_proposal(db: Database, dataset_id: int, rating: float | None, reason: str) -> None:
    """Store a trial's proposal, unless what really happened has proposed a rating."""
    query = """
        UPDATE datasets SET proposed_rating = ?, proposal_reason = ?
        WHERE id = ? AND id NOT IN (SELECT dataset_id FROM outcomes WHERE proposed_rating IS NOT NULL)"""
    db.execute(query, [rating, reason, dataset_id])


def rename(db: Database, record: DatasetRecord, name: str) -> str:
    name = checked_name(name)
    if (holder := named(db, name)) and holder.id != record.id:
        raise MetalError(f"Another dataset is called {holder.name!r}.", "Choose another name, or forget that one")
    db.execute("UPDATE datasets SET name = ? WHERE id = ?", [name, record.id])
    for dataset_id, text in db.execute("SELECT dataset_id, focusing FROM advice").fetchall():
        focusing = json.loads(text)
        if record.name in focusing["exclude"]:  # exclusions are stored by name
            focusing["exclude"] = [name if each == record.name else each for each in focusing["exclude"]]
            db.execute("UPDATE advice SET focusing = ? WHERE dataset_id = ?", [to_json(focusing), dataset_id])
    return name


def forget(db: Database, record: DatasetRecord) -> None:
    if record.origin == "shipped":  # or the next repository would bring it back
        keep_forgotten(db, [record.fingerprint])
    db.execute("DELETE FROM datasets WHERE id = ?", [record.id])


def forgotten(db: Database) -> list[str]:
    """The fingerprints of shipped datasets that the user has forgotten."""
    return [fingerprint for (fingerprint,) in db.execute("SELECT fingerprint FROM forgotten ORDER BY 1")]


def keep_forgotten(db: Database, fingerprints: Iterable[str | None]) -> None:
    insert(db, "forgotten", ({"fingerprint": fingerprint} for fingerprint in fingerprints), "IGNORE")


def withdraw_shipped(db: Database, still_shipped: Collection[str | None]) -> None:
    """A dataset that is shipped no more stays only if something of the user's refers to it."""
    untouched = """origin = 'shipped'
        AND id NOT IN (SELECT dataset_id FROM ratings UNION SELECT dataset_id FROM outcomes)
        AND id NOT IN (SELECT dataset_id FROM refreshes)
        AND id NOT IN (SELECT dataset_id FROM runs WHERE origin != 'shipped')
        AND NOT EXISTS (SELECT 1 FROM flat_weights WHERE canonical_id = overview.id)
        AND NOT EXISTS (SELECT 1 FROM neighbours WHERE neighbour_id = overview.id)"""
    for record in select(db, untouched):
        if record.fingerprint not in still_shipped:
            db.execute("DELETE FROM datasets WHERE id = ?", [record.id])


def ratings(db: Database, dataset_id: int) -> list[Rating]:
    """Oldest first."""
    query = "SELECT quality, note, rated_at FROM ratings WHERE dataset_id = ? ORDER BY rated_at, id"
    return [Rating(**row) for row in db.query(query, [dataset_id])]


def add_rating(db: Database, dataset_id: int, rating: Rating) -> None:
    insert(db, "ratings", [{"dataset_id": dataset_id, **vars(rating), "quality": checked_rating(rating.quality)}])


def _rating(row: dict[str, Any]) -> float:
    """Takes its two columns out of the row."""
    quality = row.pop("quality")
    return quality if row.pop("is_rated") else UNRATED


def _notes(text: str) -> tuple[Note, ...]:
    return parsed_notes(json.loads(text))
