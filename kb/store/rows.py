"""Small helpers that all tables share."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sqlite_utils import Database

from solver.errors import Note, Remedy

to_json = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def insert(db: Database, table: str, rows: Iterable[Mapping[str, Any]], on_conflict: str = "ABORT") -> None:
    """Insert rows that all have the same keys. Tables and keys come from this package, never from users."""
    if rows := list(rows):
        columns, marks = ", ".join(f"[{column}]" for column in rows[0]), ", ".join("?" * len(rows[0]))
        values = ([row[column] for column in rows[0]] for row in rows)
        db.conn.executemany(f"INSERT OR {on_conflict} INTO {table} ({columns}) VALUES ({marks})", values)


def decoded(db: Database, query: str, parameters: Sequence[object], **decoders: Callable[[Any], Any]) -> Iterator[Any]:
    """Each row as a dict, with the named columns passed through their decoders unless they are NULL."""
    for row in db.query(query, parameters):
        yield row | {column: decode(row[column]) for column, decode in decoders.items() if row[column] is not None}


def plain_notes(notes: Iterable[str]) -> list[object]:
    """For JSON. A note with remedies becomes a list of its cause and those."""
    return [[note.cause, *map(asdict, note.remedies)] if isinstance(note, Note) else note for note in notes]


def parsed_notes(plain: Iterable[Any]) -> tuple[str, ...]:
    return tuple(note if isinstance(note, str) else Note(note[0], *(Remedy(**r) for r in note[1:])) for note in plain)
