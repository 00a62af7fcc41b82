import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import gc
import hashlib
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from kb.characteristics import characterise
from kb.delivery import latency
from kb.forecasting import characteristics as panel_characteristics
from kb.service import KnowledgeBase, engines
from kb.trials import usage
from kb.workers import launching, pools
from metal_tui.cli import cli
from tests.forking import fork_worker
from tests.toy import toy_base

gc.set_threshold(100_000)  # as the program does

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test touches the user's own files. Fitted arrays are shared by all tests of a run."""
    run = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        shared_by_workers = run.parent if "PYTEST_XDIST_WORKER" in os.environ else run
        patch.setenv("METAL_CACHE", str(shared_by_workers / "cache"))
        patch.setenv("METAL_KB", str(run / "default.db"))
        patch.setenv("METAL_WEIGHTS", str(run / "weights"))
        for folder in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            patch.setenv(folder, str(run / folder.lower()))
        yield


@pytest.fixture(scope="session")
def filled_file(tmp_path_factory):
    return KnowledgeBase(tmp_path_factory.mktemp("filled") / "metal.db").path


@pytest.fixture(scope="session")
def thinned_file(filled_file, tmp_path_factory):
    """Every sixth shipped table and panel, and half of the few tables that were measured under deviances."""
    path = shutil.copy(filled_file, tmp_path_factory.mktemp("thinned") / "metal.db")
    script = """
        PRAGMA foreign_keys = ON;
        DELETE FROM datasets WHERE id IN (
            SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY goal IS NULL ORDER BY id) AS place FROM datasets)
            WHERE place % 6 AND (place % 2 OR id NOT IN (SELECT dataset_id FROM runs WHERE algorithm = 'glm')));
        VACUUM"""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return path


def remembering(measure):
    known = {}

    def remembered(*arguments):
        digest = hashlib.blake2b(pickle.dumps(arguments)).digest()
        if digest not in known:
            known[digest] = measure(*arguments)
        return dict(known[digest])

    return remembered


@pytest.fixture(scope="session")
def remembered_landmarks():
    """The landmarks of tables and of panels, trained only once for each, since many tests consult on the same."""
    return remembering(characterise.landmark_measures), remembering(panel_characteristics._measure_landmarks)


@pytest.fixture
def base(request, tmp_path, monkeypatch, remembered_landmarks):
    """A knowledge base of the test's own, with the shipped repository or, if the test is marked so, a part of it."""
    of_tables, of_panels = remembered_landmarks
    monkeypatch.setattr(characterise, "landmark_measures", of_tables)
    monkeypatch.setattr(panel_characteristics, "_measure_landmarks", of_panels)
    source = "thinned_file" if request.node.get_closest_marker("few_datasets") else "filled_file"
    return KnowledgeBase(shutil.copy(request.getfixturevalue(source), tmp_path / "metal.db"))


@pytest.fixture
def forget_engines(monkeypatch):
    """A function after which advice is fitted or loaded anew, as in a new process. It has been called once."""

    def forget():
        monkeypatch.setattr(engines, "_engines", {})

    forget()
    return forget


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the folder ../shared is absent")
    return SHARED


@pytest.fixture
def customers():
    random = np.random.RandomState(0)
    age, spend = random.randint(18, 80, 150), random.gamma(4, 20, 150).round(2)
    leaves = (age - 50) / 15 - (spend - 80) / 40 + random.normal(0, 0.7, 150) > 0
    city = random.choice(["Graz", "Lyon", "Porto"], 150)
    return pd.DataFrame({"age": age, "spend": spend, "city": city, "churn": np.where(leaves, "yes", "no")})


@pytest.fixture
def customers_csv(customers, tmp_path):
    customers.to_csv(tmp_path / "customers.csv", index=False)
    return tmp_path / "customers.csv"


@pytest.fixture
def toy(tmp_path):
    """The made-up knowledge base of tests/toy.py."""
    return toy_base(tmp_path)


@pytest.fixture
def metal(tmp_path):
    """Runs the program in this process, on a knowledge base of the test's own unless `kb` names another."""

    def run(*words, kb=tmp_path / "metal.db", status=0):
        result = CliRunner().invoke(cli, ["--kb", str(kb), *map(str, words)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session", autouse=True)
def own_time_only():
    """A fit in this process is not charged for the lasting workers, whose search would also take longer than it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(usage, "child_cpu_seconds", lambda: 0.0)
        patch.setattr(latency, "_TIMINGS", 1)  # no test judges a time
        yield


@pytest.fixture(autouse=True)
def lasting_workers(request):
    """Forks worker processes and keeps them between tests, since a fresh one starts for longer than it trains."""
    with pytest.MonkeyPatch.context() as patch:
        fresh = request.node.get_closest_marker("fresh_workers")
        if fresh:
            pools.close_idle_workers()
        else:
            patch.setattr(pools, "close_idle_workers", lambda: None)
        if not fresh or fresh.kwargs.get("forked"):
            patch.setattr(pools, "spawned", fork_worker)
            patch.setattr(launching, "spawned", fork_worker)
        yield
