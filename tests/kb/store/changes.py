"""Run as a program: kill -9 each kind of change at random moments, and check the knowledge base after each.

It forks its victims, so that a hundred of them do not each pay for the imports.
"""

import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Migrations

from kb import service
from kb.model.request import DataRequest
from kb.service import KnowledgeBase, describe, from_counts
from kb.store import database, integrity, schema
from kb.training import pools
from kb.training.evaluation import evaluate
from tests.toy import import_folder, toy_base, write_tables

KILLS_EACH = 20


def sizes(path):
    with database.Store(path).read() as db:
        return {name: db.table(name).count for name in db.table_names()}


def migrate(path):
    later = Migrations("metal")
    later(name="001_first_format")(schema.first_format)
    later(name="002_runs_are_only_added")(schema.runs_are_only_added)
    later(name="003")(lambda db: db.executescript("CREATE TABLE a AS SELECT * FROM md2, datasets; CREATE TABLE b (x);"))
    database.migrations = later
    KnowledgeBase(path)


def in_a_child(change, path, kill_after=None):
    started = time.monotonic()
    if not (pid := os.fork()):
        change(path)
        os._exit(0)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(pid, signal.SIGKILL)
    status = os.waitpid(pid, 0)[1]
    assert os.WIFSIGNALED(status) or status == 0
    return time.monotonic() - started, os.WIFSIGNALED(status)


def main(folder):
    pristine, iris = toy_base(folder).path, describe(DataRequest("sample:iris"))
    rows = [[f"n{number}", algorithm, 0.5, 1, 1, 1, "ok"] for number in range(200) for algorithm in ("quick", "poor")]
    tables = write_tables(folder / "more", rows, datasets=[[f"n{number}", 50, 1, 1, 2] for number in range(200)])
    # In this process and on one fold, so that the kills fall on the writes and not on a worker's start.
    pools.run_job = lambda problem, job, *_: evaluate(replace(problem, folds=problem.folds[:1]), job, int)
    changes = {
        "advise": lambda path: service.advise(KnowledgeBase(path), from_counts(900, 5, 0, 2)),
        "rate": lambda path: KnowledgeBase(path).rate("d100", 0.5),
        "import": lambda path: import_folder(KnowledgeBase(path), tables),
        "measure": lambda path: service.measure(
            KnowledgeBase(path), service.Workers(), iris, ["lda", "shallow_tree"], mix=True
        ),
        "migrate": migrate,
    }
    service.advise(KnowledgeBase(pristine), from_counts(900, 5, 0, 2), save=False)
    chance, killed, before = random.Random(0), Counter(), sizes(pristine)
    for name, change in changes.items():
        in_a_child(change, Path(shutil.copy(pristine, folder / f"{name}-warm.db")))
        seconds, _ = in_a_child(change, done := Path(shutil.copy(pristine, folder / f"{name}.db")))
        after = sizes(done)
        assert after != before
        for number in range(KILLS_EACH):
            path = Path(shutil.copy(pristine, folder / f"{name}-{number}.db"))
            killed[name] += in_a_child(change, path, chance.uniform(0, seconds))[1]
            assert integrity.problems(database.Store(path)) == [], (name, number)
            found = sizes(path)
            if name == "measure":  # each result is a change of its own
                assert found["datasets"] - before["datasets"] == (found["runs"] > before["runs"]), (name, number)
            else:
                assert found in (before, after), (name, number)
    print(sum(killed.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
