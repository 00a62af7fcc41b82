"""Faults of libraries and systems that METAL steps around."""

import ctypes
import os
import signal
import sqlite3
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_info, threadpool_limits

import kb
from kb import service
from kb.service import KnowledgeBase
from kb.steps.pipeline import TablePipeline
from kb.workers import workers
from solver.errors import MetalError
from tests.learning import scores
from tests.toy import contents

WRITES_AND_DIES = """
import os, signal, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("DELETE FROM runs")
os.kill(os.getpid(), signal.SIGKILL)
"""
WRITES = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"


def leave_a_log(path):
    assert subprocess.run([sys.executable, "-c", WRITES_AND_DIES, path]).returncode == -signal.SIGKILL
    assert os.path.getsize(f"{path}-wal")


def test_a_backup_is_restored_whole_beside_a_leftover_log(metal, toy, tmp_path):
    metal("backup", tmp_path / "copy.db", kb=toy.path)
    before = contents(toy)
    toy.rate("d100", 0.5)
    leave_a_log(toy.path)
    metal("restore", tmp_path / "copy.db", kb=toy.path)
    assert contents(toy) == before and service.find_problems(toy) == []


def test_a_backup_over_a_file_with_a_leftover_log_is_whole(metal, toy, tmp_path):
    metal("backup", copy := tmp_path / "copy.db", kb=toy.path)
    KnowledgeBase(copy).rate("d100", 0.5)
    leave_a_log(copy)
    metal("backup", copy, "--force", kb=toy.path)
    assert contents(KnowledgeBase(copy)) == contents(toy)


def test_checking_an_output_keeps_this_processs_locks(toy, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with closing(sqlite3.connect(other := tmp_path / "other.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE t (x)")
        db.execute("BEGIN IMMEDIATE")
        with pytest.raises(MetalError, match="is a database"):
            service.Destination(other, "csv", toy.path)
        assert b"locked" in subprocess.run([sys.executable, "-c", WRITES, other], capture_output=True).stderr


def test_a_trial_runs_where_the_c_library_cannot_be_loaded_by_no_name(customers, monkeypatch):
    load = ctypes.CDLL

    def as_on_windows(name, *arguments, **options):
        if name is None:
            raise TypeError("argument of type 'NoneType' is not iterable")
        return load(name, *arguments, **options)

    monkeypatch.setattr(ctypes, "CDLL", as_on_windows)
    monkeypatch.setattr(sys, "platform", "win32")
    assert scores(customers, "lda")["accuracy"] > 0.75


def test_scikit_learns_scorers_find_the_right_class_of_two_numbers(base, customers):
    customers["churn"] = np.where(customers.churn == "yes", 12, 6)
    model = kb.fit(customers, algorithm="lda", kb=base.path)
    assert list(model.classes_) == [6, 12] and get_scorer("roc_auc")(model, customers, customers.churn) > 0.85


def test_a_model_answers_on_one_thread_and_threads_leave_the_warnings_as_they_were(base, customers, monkeypatch):
    model = kb.fit(customers, algorithm="lda", kb=base.path)
    answers = TablePipeline.predict
    seen = set()

    def watched(pipeline, *rows_and_features):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return answers(pipeline, *rows_and_features)

    monkeypatch.setattr(TablePipeline, "predict", watched)
    with threadpool_limits(2), ThreadPoolExecutor(4) as threads:
        model.predict(customers)
        assert seen == {1}
        list(threads.map(model.predict, [customers] * 20))
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {2}
    assert ("ignore", None, Warning, None, 0) not in warnings.filters


def test_a_booster_that_only_the_workers_have_is_refused_before_any_training(base, customers, monkeypatch):
    monkeypatch.setattr(workers, "missing_here", lambda packages: set(packages) & {"catboost"})
    with pytest.raises(MetalError, match="not installed on this machine, which gets the model"):
        kb.fit(customers, algorithm="catboost", kb=base.path)
    assert not base.history("frame")
