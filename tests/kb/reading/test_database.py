"""A table of a SQLite file."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from kb.files import sqlite_uri
from kb.reading import limits
from kb.reading.applying import NewRows
from kb.reading.formats import database
from kb.types.request import ReadOptions
from solver.errors import MetalError

ODD_NAME = 'sales"; DROP TABLE staff; --'


@pytest.fixture
def connection(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop?.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute('CREATE TABLE staff ("a ""b""", y)')
        connection.executemany("INSERT INTO staff VALUES (?, ?)", [(20.125 - at, "ab"[at % 2]) for at in range(12)])
        connection.execute('CREATE INDEX ordered ON staff ("a ""b""", y)')
        yield connection


@pytest.fixture
def path(connection, tmp_path):
    return tmp_path / "shop?.db"


def values(rows):
    return [value for batch in rows for value in batch.attributes['a "b"']]


def test_one_of_several_tables_must_be_named(connection, path, load):
    assert load(path).name == "shop?"
    connection.execute('CREATE VIEW "sales""; DROP TABLE staff; --" AS SELECT * FROM staff LIMIT 10')
    with pytest.raises(MetalError, match=r"holds the tables .*'staff'.*table="):
        load(path)
    assert load(path, table=ODD_NAME).n_examples == 10
    assert (load(path, table="STAFF").name, load(path, table="staff").n_examples) == ("staff", 12)
    with pytest.raises(MetalError, match="Did you mean 'staff'"):
        load(path, table="stuff")
    with pytest.raises(MetalError, match="not a SQLite file"):
        load("x,y\n1,2\n", table="staff")


def test_new_rows_are_those_of_one_moment_and_keep_no_writer_waiting(connection, path, load, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 5)
    rows = NewRows(load(path).reading, path, ReadOptions(decimal=","))
    next(batches := iter(rows))
    connection.execute("DELETE FROM staff")
    assert len(values(batches)) == 7
    assert values(rows) == [20.125 - at for at in range(12)]


def test_reading_keeps_the_locks_of_this_process(connection, path, load):
    connection.execute("BEGIN IMMEDIATE")
    load(path)
    writing = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
    assert "locked" in subprocess.run([sys.executable, "-c", writing, path], capture_output=True, text=True).stderr


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 1000), ("MAX_BYTES", 50_000)])
def test_an_endless_view_is_refused(limit, value, connection, path, load, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    connection.execute("CREATE VIEW endless AS WITH n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT x FROM n")
    with pytest.raises(MetalError, match="limit"):
        load(path, table="endless")


def test_a_damaged_database(path, save, load):
    with pytest.raises(MetalError, match="SQLite cannot read"):
        load(save(path.read_bytes()[:5000]))


def test_a_csv_that_a_spreadsheet_program_has_locked_is_read(customers, save, load):
    path = save(customers)
    locking = (
        "import fcntl, sys; fcntl.lockf(file := open(sys.argv[1], 'r+'), fcntl.LOCK_EX); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", locking, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        assert load(path).n_examples == 40
        holder.communicate(b"\n")


def test_a_windows_share_is_addressed_without_a_host(path):
    assert sqlite_uri(PureWindowsPath(r"\\nas\team\a b.db"), "mode=ro") == "file:////nas/team/a%20b.db?mode=ro"
    assert sqlite_uri(PureWindowsPath(r"C:\a.db"), "mode=ro") == "file:///C:/a.db?mode=ro"
    as_share = PureWindowsPath(f"/{path}")  # to Linux, //tmp/x is /tmp/x
    with closing(sqlite3.connect(sqlite_uri(as_share, "mode=ro"), uri=True)) as shared:
        assert shared.execute("SELECT count(*) FROM staff").fetchone() == (12,)


@pytest.mark.parametrize("endings", [(), ("-wal",), ("-wal", "-shm")])
def test_a_wal_database_gives_its_committed_rows_and_gains_no_file(endings, connection, path, tmp_path, load):
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("INSERT INTO staff VALUES (0.5, 'a')")
    connection.execute("BEGIN")
    connection.execute("INSERT INTO staff VALUES (0.25, 'b')")
    folder = tmp_path / "shared"
    folder.mkdir()
    for ending in ("", *endings):
        shutil.copy(f"{path}{ending}", folder)
    files = sorted(folder.iterdir())
    assert load(folder / path.name).n_examples == (13 if endings else 12)
    assert sorted(folder.iterdir()) == files


@pytest.mark.parametrize("may_write", [True, False])
def test_a_wal_database_that_changes_while_it_is_read_is_read_again(may_write, connection, path, load, monkeypatch):
    connection.execute("PRAGMA journal_mode = WAL")
    connection.close()
    copy_table = database._copy_table
    new_rows = [(0.5, "a" * 5000)]

    def copy_and_write(*arguments):
        snapshot = copy_table(*arguments)
        if new_rows:
            with closing(sqlite3.connect(path)) as writer, writer:
                writer.execute("INSERT INTO staff VALUES (?, ?)", new_rows.pop())
        return snapshot

    monkeypatch.setattr(database, "_copy_table", copy_and_write)
    monkeypatch.setattr(os, "access", lambda *_: may_write)
    assert load(path).n_examples == 13
    assert list(path.parent.iterdir()) == [path]


def test_a_view_of_integers_and_text_gives_each_cell_as_stored(connection, path, load):
    connection.executescript(
        """CREATE TABLE west (postcode INTEGER, y); CREATE TABLE east (postcode TEXT, y);
        INSERT INTO west SELECT 50667, y FROM staff; INSERT INTO east SELECT '04109', y FROM staff;
        CREATE VIEW everywhere AS SELECT * FROM west UNION ALL SELECT * FROM east"""
    )
    assert load(path, table="everywhere").reading.attributes[0].levels == ("04109", "50667")
