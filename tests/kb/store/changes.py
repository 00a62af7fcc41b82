"""Run as a program: kill -9 each kind of change at random moments, and check the knowledge base after each.

It forks its victims, so that they do not each pay for the imports.
"""

import gc
import json
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import kb
from kb import service
from kb.service import Consultation, KnowledgeBase, describe, from_counts
from kb.store import database, integrity
from kb.trials import folds, usage
from kb.trials.problem import Problem
from kb.types.races import Budget
from kb.types.request import DataRequest
from kb.workers import pools, training
from tests.consulting import advice_on
from tests.toy import import_folder, toy_base, write_tables

QUICK = ["lda", "shallow_tree"]
KILLS_EACH = int(os.environ.get("KILLS", 5))
MOST_ATTEMPTS = 200
OUTCOMES = {}


def sizes(path):
    with database.Store(path).read() as db:
        return {name: db.table(name).count for name in db.table_names()}


def run_here(problem, job, *_):
    """Each job is trained once, before any victim is forked, so that a victim spends its time on the writes."""
    is_trial = isinstance(problem, Problem)
    key = (job.algorithm, is_trial and len(problem.folds), job.keeps_model)
    if key not in OUTCOMES:
        outcome = (training.cross_validate if is_trial else training.train_on_all_rows)(problem, job, int)
        OUTCOMES[key] = replace(outcome, environment={"machine": "this"})
    return OUTCOMES[key]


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
    # In this process and on few folds, so that the kills fall on the writes and not on a worker's start.
    pools.run_job, pools.LocalPool.start = run_here, lambda pool: None
    folds.fold_count, usage._CLOCK_NOISE = lambda *sizes: 1, 0
    release = Path(__file__).parents[2] / "released" / "format-1-runs.db"
    changes = {
        "advise": lambda path: advice_on(KnowledgeBase(path), from_counts(900, 5, 0, 2)),
        "rate": lambda path: KnowledgeBase(path).rate("d100", 0.5),
        "import": lambda path: import_folder(KnowledgeBase(path), tables),
        "measure": lambda path: service.measure(KnowledgeBase(path), service.Workers(), iris, QUICK, mix=True),
        "race": lambda path: service.race(
            Consultation.open(KnowledgeBase(path), iris), service.Workers(), Budget(3600), QUICK
        ),
        "fit": lambda path: service.fit(Consultation.open(KnowledgeBase(path), iris), service.Workers(), "lda").save(
            path.with_suffix(".metal")
        ),
        "migrate": KnowledgeBase,
    }
    chance, killed = random.Random(0), Counter()
    for name, change in changes.items():
        start = release if name == "migrate" else pristine
        change(Path(shutil.copy(start, folder / f"{name}-warm.db")))  # so that no victim has to import or fit
        gc.freeze()  # or a victim's first collection would copy all the memory that it shares
        before = sizes(Path(shutil.copy(start, folder / f"{name}-before.db")))
        seconds, _ = in_a_child(change, done := Path(shutil.copy(start, folder / f"{name}.db")))
        after = sizes(done)
        assert after != before
        for number in range(MOST_ATTEMPTS):
            path = Path(shutil.copy(start, folder / f"{name}-{number}.db"))
            killed[name] += in_a_child(change, path, chance.uniform(0, seconds))[1]
            found = sizes(path)
            assert integrity.problems(KnowledgeBase(path).store) == [], (name, number)
            if name == "measure":  # each result is a change of its own
                assert found["datasets"] - before["datasets"] == (found["runs"] > before["runs"]), (name, number)
            elif name in ("race", "fit"):
                assert (found["held_out"] > 0) == (found["runs"] > before["runs"]), (name, number)
                if path.with_suffix(".metal").exists():
                    assert kb.load_model(path.with_suffix(".metal")).card.algorithm == "lda"
            else:
                assert found in (before, after), (name, number)
            if killed[name] == KILLS_EACH:
                break
        change(path)  # what a kill has left can be taken up again
        assert sizes(path)["md1"] == after["md1"], name
    print(json.dumps(killed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
