"""Small helpers that all tables share."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlite_utils import Database


def to_json(value: object) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"))


def insert(db: Database, table: str, rows: Iterable[Mapping[str, Any]], on_conflict: str = "ABORT") -> None:
    """Insert rows that all have the same keys. Tables and keys come from this package, never from users."""
    if rows := list(rows):
        columns = ", ".join(f"[{column}]" for column in rows[0])
        marks = ", ".join(f":{column}" for column in rows[0])
        db.conn.executemany(f"INSERT OR {on_conflict} INTO {table} ({columns}) VALUES ({marks})", rows)


def decoded(db: Database, query: str, parameters: Sequence[object], **decoders: Callable[[Any], Any]) -> Iterator[Any]:
    """Each row as a dict, with the named columns passed through their decoders unless they are NULL."""
    for row in db.query(query, parameters):
        yield row | {column: decode(row[column]) for column, decode in decoders.items() if row[column] is not None}
