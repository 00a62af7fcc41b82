"""A table of a SQLite file."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from kb.reading import limits
from kb.reading.applying import NewRows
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
