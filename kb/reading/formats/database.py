"""A table or a view of a SQLite file. Only SQLite opens it: closing it otherwise would drop this process's locks."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from kb.files import file_state, read_only_uri, sqlite_uri, wal_files
from kb.reading import limits
from kb.reading.formats.frame import stored_table, to_arrow
from kb.reading.raw import Columns, RawTable, refusal
from kb.types.reading import Origin
from kb.types.request import ReadOptions
from solver.errors import MetalError, Remedy
from solver.names import find_name, listed

_PAGE_BYTES = 4096
_UNLOCKED_ATTEMPTS = 5
_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"


@dataclass(frozen=True)
class _Snapshot:
    """The name and the headings of a table whose rows were copied, as the table `copied` with columns c0, c1, …"""

    name: str
    headings: list[str]


def read_database(origin: Origin, options: ReadOptions) -> RawTable | None:
    """The table that the options name, as it is now; None if the file is no database.

    Its rows are copied to a temporary database, so that no writer has to wait for long.
    """
    if not _is_database(Path(origin.location)):
        return None
    with ExitStack() as opened, _explaining_errors():
        copy = opened.enter_context(closing(sqlite3.connect("", check_same_thread=False)))
        snapshot = _take_snapshot(origin, options.table, copy)
        (n_rows,) = copy.execute("SELECT count(*) FROM copied").fetchone()

        def pieces(positions: list[int], size: int) -> Iterator[Columns]:
            with _explaining_errors():  # text that is not UTF-8
                rows = copy.execute(f"SELECT {', '.join(f'c{at}' for at in positions)} FROM copied")
                while batch := rows.fetchmany(size):
                    yield [to_arrow(cells, options.decimal) for cells in zip(*batch, strict=True)]

        raw = stored_table(snapshot.headings, n_rows, pieces, replace(origin, format="sqlite", sheet=snapshot.name))
        weakref.finalize(raw.pieces, opened.pop_all().close)
        return raw


def _is_database(path: Path) -> bool:
    """Whether it is one, perhaps damaged. No lock is asked for, since a spreadsheet program holds one on its CSV."""
    try:
        return _count_pages(sqlite_uri(path, "immutable=1")) > 0  # to SQLite an empty file is a database
    except sqlite3.Error as error:
        return error.sqlite_errorname.startswith("SQLITE_CORRUPT")


def _lacks_wal_files(path: Path) -> bool:
    """Whether it is a WAL database whose log or index SQLite would have to make in order to lock it."""
    if files := wal_files(path):
        return len(files) == 1
    try:
        _count_pages(sqlite_uri(path, "mode=ro&nolock=1"))
    except sqlite3.Error as error:
        return error.sqlite_errorname == "SQLITE_CANTOPEN"  # WAL alone cannot work without locks
    return False


def _count_pages(uri: str) -> int:
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        return connection.execute("PRAGMA page_count").fetchone()[0]


def _take_snapshot(origin: Origin, table: str | None, copy: sqlite3.Connection) -> _Snapshot:
    """Copy the committed rows, and leave no file beside the database.

    WAL files that a reader makes lock the owner out. So where they are absent, the file is read without locks, which
    counts only if nobody wrote to it meanwhile.
    """
    path = Path(origin.location)
    for _ in range(_UNLOCKED_ATTEMPTS):
        state = (file_state(path), wal_files(path))
        if not _lacks_wal_files(path):
            with read_only_uri(path) as uri:
                return _copy_table(uri, origin, table, copy)
        try:
            with _unlocked_uri(path) as uri:
                snapshot = _copy_table(uri, origin, table, copy)
        except (sqlite3.Error, OSError):  # a write may have torn what was read
            if state == (file_state(path), wal_files(path)):
                raise
        else:
            if state == (file_state(path), wal_files(path)):
                return snapshot
        if os.access(path, os.W_OK):  # as the last to close it, one who may write removes the WAL files again
            return _copy_table(sqlite_uri(path, "mode=rw"), origin, table, copy)
    raise refusal(origin, "kept changing while it was read", "Try again when it is quiet, or read a backup of it")


@contextmanager
def _unlocked_uri(path: Path) -> Iterator[str]:
    """Yield a URI that makes no file beside the database. A log without its index can be applied only in a copy."""
    log = Path(f"{path.resolve()}-wal")
    if not log.exists():
        yield sqlite_uri(path, "immutable=1")
        return
    with tempfile.TemporaryDirectory(prefix="metal-") as folder:
        private = Path(folder, "copy.db")
        shutil.copyfile(path, private)
        shutil.copyfile(log, f"{private}-wal")
        yield sqlite_uri(private, "mode=ro")


def _copy_table(uri: str, origin: Origin, typed: str | None, copy: sqlite3.Connection) -> _Snapshot:
    with closing(sqlite3.connect(uri, uri=True)) as source:
        tables = [name for (name,) in source.execute(_TABLES)]
        if typed is None and len(tables) != 1:
            holds = f"the tables {listed(tables, 20)}" if tables else "no table"
            raise refusal(origin, f"holds {holds}", Remedy("Name one to read", "table"))
        name = tables[0] if typed is None else find_name(typed, tables, "table")
        source.execute("PRAGMA trusted_schema = OFF")
        source.execute(f"PRAGMA temp.page_size = {_PAGE_BYTES}")
        source.execute(f"PRAGMA temp.max_page_count = {limits.MAX_BYTES // _PAGE_BYTES}")
        every_row = f"SELECT * FROM main.{_identifier(name)} NOT INDEXED"
        headings = [column[0] for column in source.execute(f"{every_row} LIMIT 0").description]
        # The columns get no type, which would turn the text 04109 into a number.
        source.execute(f"CREATE TEMP TABLE copied ({', '.join(f'c{at}' for at in range(len(headings)))})")
        with source:
            source.execute(f"INSERT INTO temp.copied {every_row} LIMIT {limits.MAX_ROWS + 1}")
        source.backup(copy, name="temp")
    return _Snapshot(name, headings)


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_FULL":
            limit = f"the limit of {limits.MAX_BYTES / limits.MEGABYTE:,.0f} MB"
            cause = f"The table holds more than {limit}, or than fits the temporary folder."
            raise MetalError(cause, "Use fewer rows") from None
        remedy = "Check the database, or export the table as CSV"
        raise MetalError(f"SQLite cannot read the file: {error}.", remedy) from None
