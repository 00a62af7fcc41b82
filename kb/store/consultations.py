"""Stored advice: MD3, its neighbours and its basis."""

import json
from dataclasses import asdict, replace

from sqlite_utils import Database

from kb.store import runs
from kb.store.rows import as_json, decoded, from_json, insert, parsed_notes, plain_notes, to_json
from kb.types.advice import FORGOTTEN, Advice, Entry, Focusing, Forecast, Neighbour
from kb.types.datasets import UNRATED, DatasetRecord
from kb.types.profiles import Profile

_ENTRY_COLUMNS = ("algorithm", "rank", "score", "support", "note", "chance_best")


def save(db: Database, dataset_id: int, advice: Advice) -> None:
    db.execute("DELETE FROM advice WHERE dataset_id = ?", [dataset_id])
    owner = {"dataset_id": dataset_id}
    head = {"profile": as_json(advice.preferences), "focusing": as_json(advice.focusing)}
    insert(
        db, "advice", [owner | head | {"reliability": advice.reliability, "notes": to_json(plain_notes(advice.notes))}]
    )

    entries = []
    for position, entry in enumerate(advice.entries):
        row = {column: getattr(entry, column) for column in _ENTRY_COLUMNS}
        entries.append(owner | row | {"position": position, "forecast": to_json(asdict(entry.forecast))})
    insert(db, "md3", entries)

    neighbours = []
    for position, neighbour in enumerate(advice.neighbours + advice.passed_over):
        row = asdict(neighbour)
        neighbours.append(owner | {"position": position, "neighbour_id": _id(db, row.pop("dataset"))} | row)
    insert(db, "neighbours", neighbours)

    weights = (owner | {"canonical_id": _id(db, name), "weight": weight} for name, weight in advice.basis.items())
    insert(db, "flat_weights", (row for row in weights if row["canonical_id"]))


def load(db: Database, record: DatasetRecord) -> Advice | None:
    """The advice as it was given, or None if the dataset never had any."""
    head = next(db.query("SELECT * FROM advice WHERE dataset_id = ?", [record.id]), None)
    if head is None:
        return None
    algorithms = runs.algorithms(db)
    query = f"SELECT {', '.join(_ENTRY_COLUMNS)}, forecast FROM md3 WHERE dataset_id = ? ORDER BY position"
    rows = decoded(db, query, [record.id], forecast=from_json(Forecast))
    entries = [Entry(**row, understandability=algorithms[row["algorithm"]].understandability) for row in rows]
    neighbours = _neighbours(db, record.id)
    focusing = from_json(Focusing)(head["focusing"])
    return Advice(
        dataset=record.name,
        task=record.task,
        preferences=from_json(Profile)(head["profile"]),
        focusing=replace(focusing, exclude=tuple(name for name in focusing.exclude if _id(db, name))),
        canonical=False,
        reliability=head["reliability"],
        quality=record.rating,
        ranking=tuple(entry for entry in entries if entry.rank is not None),
        set_aside=tuple(entry for entry in entries if entry.rank is None),
        neighbours=tuple(neighbour for neighbour in neighbours if not neighbour.passed_over),
        passed_over=tuple(neighbour for neighbour in neighbours if neighbour.passed_over),
        basis=_basis(db, record.id),
        characteristics=record.comparable,
        notes=parsed_notes(json.loads(head["notes"])),
        saved=True,
        titles={entry.algorithm: algorithms[entry.algorithm].title for entry in entries},
        **record.bearing_on_advice,
    )


def derived_from(db: Database, dataset_id: int) -> set[int]:
    """The datasets whose advice leaned on this one, at any remove."""
    query = """
        WITH RECURSIVE derived(id) AS (
            SELECT ?
            UNION SELECT dataset_id FROM neighbours JOIN derived ON neighbour_id = derived.id WHERE weight > 0
        ) SELECT id FROM derived"""
    return {found for (found,) in db.execute(query, [dataset_id])} - {dataset_id}


def _id(db: Database, name: str) -> int | None:
    row = db.execute("SELECT id FROM datasets WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def _basis(db: Database, dataset_id: int) -> dict[str, float]:
    query = "SELECT name, weight FROM flat_weights JOIN datasets ON id = canonical_id WHERE dataset_id = ?"
    return dict(db.execute(f"{query} ORDER BY weight DESC, name", [dataset_id]).fetchall())


def _neighbours(db: Database, dataset_id: int) -> list[Neighbour]:
    query = """
        SELECT coalesce(name, ?) AS dataset, neighbours.canonical, distance, focused_distance, reliability, quality,
            weight, passed_over, neighbour_id IN (SELECT dataset_id FROM ratings) AS is_rated
        FROM neighbours LEFT JOIN datasets ON id = neighbour_id WHERE dataset_id = ? ORDER BY position"""
    rows = decoded(db, query, [FORGOTTEN, dataset_id], canonical=bool)
    return [
        Neighbour(**row if row.pop("is_rated") or row["quality"] < 1 else row | {"quality": UNRATED}) for row in rows
    ]
