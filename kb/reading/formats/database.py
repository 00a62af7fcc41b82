"""A table or a view of a SQLite file. Only SQLite opens it: closing it otherwise would drop this process's locks."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kb.reading import limits
from kb.reading.formats.frame import to_arrow
from kb.reading.raw import STORED, Columns, RawTable, name_columns
from kb.types.reading import Origin
from kb.types.request import ReadOptions
from solver.errors import MetalError, Remedy
from solver.names import find_name, listed

_PAGE_BYTES = 4096
_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
# Another kind of file, or one whose fault is better worded by opening it.
_NO_DATABASE = ("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_IOERR")


def table_names(path: Path) -> list[str] | None:
    """The file's tables and views, or None if it is no database."""
    try:
        with closing(_connect(path)) as connection:
            has_pages = connection.execute("PRAGMA page_count").fetchone()[0]  # to SQLite an empty file is a database
            return [name for (name,) in connection.execute(_TABLES)] if has_pages else None
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(_NO_DATABASE):
            return None
        raise _unreadable(path, error) from None


def read_database(path: Path, tables: list[str], options: ReadOptions) -> RawTable:
    """The rows as they are now. They are copied to SQLite's temporary file, so that no writer has to wait for long."""
    if options.table is None and len(tables) != 1:
        holds = f"the tables {listed(tables, 20)}" if tables else "no table"
        raise MetalError(f"{path.name!r} holds {holds}.", Remedy("Name one to read", "table"))
    name = tables[0] if options.table is None else find_name(options.table, tables, "table")
    with _refusing(path):
        connection = _connect(path)

    def select(positions: list[int], size: int) -> Iterator[Columns]:
        with _refusing(path):
            rows = connection.execute(f"SELECT {', '.join(_identifier(headings[at]) for at in positions)} FROM copied")
            while batch := rows.fetchmany(size):
                yield [to_arrow(cells, options.decimal) for cells in zip(*batch, strict=True)]

    weakref.finalize(select, connection.close)
    with _refusing(path):
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute(f"PRAGMA temp.page_size = {_PAGE_BYTES}")
        connection.execute(f"PRAGMA temp.max_page_count = {limits.MAX_BYTES // _PAGE_BYTES}")
        every_row = f"SELECT * FROM main.{_identifier(name)} NOT INDEXED LIMIT {limits.MAX_ROWS + 1}"
        connection.execute(f"CREATE TEMP TABLE copied AS {every_row}")
        headings = [column[0] for column in connection.execute("SELECT * FROM copied LIMIT 0").description]
        (n_rows,) = connection.execute("SELECT count(*) FROM copied").fetchone()
    limits.check_shape(n_rows, len(headings))
    return RawTable(
        name_columns(headings),
        n_rows,
        lambda position: next(select([position], n_rows))[0],
        Origin("sqlite", str(path), sheet=name),
        conventions=STORED,
        stream=lambda positions: select(positions, limits.batch_rows(len(positions))),
    )


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: sqlite3.Error) -> MetalError:
    if getattr(error, "sqlite_errorname", "") == "SQLITE_FULL":
        limit = f"the limit of {limits.MAX_BYTES / limits.MEGABYTE:,.0f} MB"
        return MetalError(f"The table holds more than {limit}, or than fits the temporary folder.", "Use fewer rows")
    return MetalError(f"SQLite cannot read {path.name!r}: {error}.", "Check the database, or export the table as CSV")
