"""A table or a view of a SQLite file. Only SQLite opens it: closing it otherwise would drop this process's locks."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from kb.reading import limits
from kb.reading.formats.frame import stored_table, to_arrow
from kb.reading.raw import Columns, RawTable, refusal
from kb.types.reading import Origin
from kb.types.request import ReadOptions
from solver.errors import MetalError, Remedy
from solver.names import find_name, listed

_PAGE_BYTES = 4096
_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
# Another kind of file, or one whose fault is better worded by opening it.
_NO_DATABASE = ("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_IOERR")


def read_database(origin: Origin, options: ReadOptions) -> RawTable | None:
    """The table that the options name, or None if the file is no database."""
    try:
        with ExitStack() as opened:
            address = f"{Path(origin.location).as_uri()}?mode=ro"
            connection = opened.enter_context(closing(sqlite3.connect(address, uri=True, check_same_thread=False)))
            if not connection.execute("PRAGMA page_count").fetchone()[0]:  # to SQLite an empty file is a database
                return None
            raw = _copied(connection, origin, options)
            weakref.finalize(raw.pieces, opened.pop_all().close)
            return raw
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(_NO_DATABASE):
            return None
        raise _unreadable(error) from None


def _copied(connection: sqlite3.Connection, origin: Origin, options: ReadOptions) -> RawTable:
    """The rows as they are now. They are copied to SQLite's temporary file, so that no writer has to wait for long."""
    tables = [name for (name,) in connection.execute(_TABLES)]
    if options.table is None and len(tables) != 1:
        holds = f"the tables {listed(tables, 20)}" if tables else "no table"
        raise refusal(origin, f"holds {holds}", Remedy("Name one to read", "table"))
    name = tables[0] if options.table is None else find_name(options.table, tables, "table")
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.execute(f"PRAGMA temp.page_size = {_PAGE_BYTES}")
    connection.execute(f"PRAGMA temp.max_page_count = {limits.MAX_BYTES // _PAGE_BYTES}")
    every_row = f"SELECT * FROM main.{_identifier(name)} NOT INDEXED LIMIT {limits.MAX_ROWS + 1}"
    connection.execute(f"CREATE TEMP TABLE copied AS {every_row}")
    headings = [column[0] for column in connection.execute("SELECT * FROM copied LIMIT 0").description]
    (n_rows,) = connection.execute("SELECT count(*) FROM copied").fetchone()

    def pieces(positions: list[int], size: int) -> Iterator[Columns]:
        try:
            rows = connection.execute(f"SELECT {', '.join(_identifier(headings[at]) for at in positions)} FROM copied")
            while batch := rows.fetchmany(size):
                yield [to_arrow(cells, options.decimal) for cells in zip(*batch, strict=True)]
        except sqlite3.Error as error:  # text that is not UTF-8
            raise _unreadable(error) from None

    return stored_table(headings, n_rows, pieces, replace(origin, format="sqlite", sheet=name))


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _unreadable(error: sqlite3.Error) -> MetalError:
    if getattr(error, "sqlite_errorname", "") == "SQLITE_FULL":
        limit = f"the limit of {limits.MAX_BYTES / limits.MEGABYTE:,.0f} MB"
        return MetalError(f"The table holds more than {limit}, or than fits the temporary folder.", "Use fewer rows")
    return MetalError(f"SQLite cannot read the file: {error}.", "Check the database, or export the table as CSV")
