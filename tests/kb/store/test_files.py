import os
import resource
import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlite_utils import Migrations

from kb import service
from kb.service import KnowledgeBase, from_counts
from kb.store import database, schema
from solver.errors import MetalError
from tests.consulting import advice_on
from tests.processes import METAL, ROOT
from tests.toy import contents


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def test_a_new_file_is_private_with_a_log_and_foreign_keys(tmp_path):
    base = KnowledgeBase(tmp_path / "new" / "my kb?#%.db", empty=True)
    assert base.path.stat().st_mode & 0o777 == 0o600
    with base.store.read() as db:
        assert [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "foreign_keys")] == ["wal", 1]


def as_foreign(path):
    path.unlink()
    run_sql(path, "CREATE TABLE invoices (id)")


def with_a_torn_page(path):
    """Of a table that a rating does not touch."""
    with closing(sqlite3.connect(path)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'md3'").fetchone()
    with path.open("rb+") as file:
        file.seek((page - 1) * 4096)
        file.write(b"torn" * 1024)


def as_newer(path):
    run_sql(path, "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('metal', '999', '')")


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda path: path.write_text("age,churn\n" * 100), "not a METAL knowledge base"),
        (lambda path: path.write_text("x"), "not a METAL knowledge base"),
        (as_foreign, "not a METAL knowledge base"),
        (as_newer, "newer METAL"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (with_a_torn_page, "damaged"),
        (lambda path: path.chmod(0o444), "read-only"),
    ],
)
def test_a_file_that_cannot_be_used_gets_a_plain_message_and_stays_untouched(metal, toy, spoil, complaint):
    path = toy.path
    spoil(path)
    before = path.read_bytes()
    assert complaint in metal("rate", "d100", 0.5, kb=path, status=1).stderr
    assert path.read_bytes() == before and list(path.parent.glob("toy.db*")) == [path]


def test_a_read_only_file_still_gives_advice(toy):
    toy.path.chmod(0o444)
    assert advice_on(KnowledgeBase(toy.path), from_counts(200, 5, 0, 2), save=False).ranking


@pytest.mark.parametrize("words", [["rate", "d100", "0.5", "--note", "x" * 99_000], ["backup", "out"], ["export", "."]])
def test_a_full_disk_gets_a_plain_message_and_leaves_no_part_behind(toy, tmp_path, words):
    (folder := tmp_path / "place").mkdir()
    before, room = contents(toy), 2000 if words[0] == "export" else 40_000
    run = subprocess.run(
        [*METAL, "--kb", toy.path, *words],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1 and len(run.stderr.splitlines()) == 1, run.stderr
    assert contents(toy) == before and not list(folder.iterdir())


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def no_room(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "ranking.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", no_room)
    with pytest.raises(MetalError, match="no space left"):
        service.Destination(path, "csv").write("new")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_backup_during_a_write_holds_what_was_committed(toy, tmp_path):
    before = contents(toy)
    with toy.store.write() as db:
        db.execute("DELETE FROM datasets")
        service.backup(toy, tmp_path / "copy.db")
    assert contents(KnowledgeBase(tmp_path / "copy.db")) == before
    for taken in (tmp_path / "copy.db", toy.path):
        with pytest.raises(MetalError):
            service.backup(toy, taken, force=taken == toy.path)


@pytest.mark.parametrize("harm", ["DELETE FROM md3", "DELETE FROM algorithms", "UPDATE advice SET profile = '{'"])
def test_check_finds_harm(metal, toy, harm):
    advice_on(toy, from_counts(200, 5, 0, 2))
    assert "whole" in metal("check", kb=toy.path).stdout
    run_sql(toy.path, harm)
    assert "damaged" in metal("check", kb=toy.path, status=1).stderr


@pytest.mark.parametrize("fails", [False, True])
def test_a_migration_keeps_a_copy_first_and_is_all_or_nothing(toy, monkeypatch, fails):
    later, before = Migrations("metal"), contents(toy)
    later(name="001_first_format")(schema.first_format)
    later(name="002_runs_are_only_added")(schema.runs_are_only_added)
    later(name="003_trials_have_digests")(schema.trials_have_digests)
    later(name="004_refreshes_are_kept")(schema.refreshes_are_kept)
    later(name="later")(lambda db: db.executescript("DELETE FROM runs;" + ("SELECT nonsense();" if fails else "")))
    with monkeypatch.context() as patch:
        patch.setattr(database, "migrations", later)
        if fails:
            with pytest.raises(MetalError):
                KnowledgeBase(toy.path)
        else:
            KnowledgeBase(toy.path)
    assert (contents(toy) == before) == fails
    assert contents(KnowledgeBase(f"{toy.path}.format-4.bak")) == before
