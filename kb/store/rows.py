"""Small helpers that all tables share."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

import msgspec
from sqlite_utils import Database

from solver.errors import Note, Remedy

T = TypeVar("T")

to_json = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def insert(db: Database, table: str, rows: Iterable[Mapping[str, Any]], on_conflict: str = "ABORT") -> None:
    """Insert rows that all have the same keys. Tables and keys come from this package, never from users."""
    if rows := list(rows):
        columns = ", ".join(f"[{column}]" for column in rows[0])
        marks = ", ".join("?" * len(rows[0]))
        values = ([row[column] for column in rows[0]] for row in rows)
        db.conn.executemany(f"INSERT OR {on_conflict} INTO {table} ({columns}) VALUES ({marks})", values)


def decoded(db: Database, query: str, parameters: Sequence[object], **decoders: Callable[[Any], Any]) -> Iterator[Any]:
    """Each row as a dict, with the named columns passed through their decoders unless they are NULL."""
    for row in db.query(query, parameters):
        yield row | {column: decode(row[column]) for column, decode in decoders.items() if row[column] is not None}


def as_json(record: object) -> str | None:
    """A dataclass as a column's text, or NULL for None."""
    return None if record is None else to_json(msgspec.to_builtins(record))


def from_json(kind: type[T]) -> Callable[[str], T]:
    """The decoder of a column that holds this type."""
    return partial(msgspec.json.decode, type=kind)


def plain_notes(notes: Iterable[Note]) -> list[dict[str, Any]]:
    """The notes for JSON, with their remedies and levels."""
    return [{"cause": note.cause, "remedies": list(map(asdict, note.remedies)), "level": note.level} for note in notes]


def parsed_notes(plain: Iterable[Mapping[str, Any]]) -> tuple[Note, ...]:
    return tuple(
        Note(note["cause"], *msgspec.convert(note["remedies"], list[Remedy]), level=note["level"]) for note in plain
    )
