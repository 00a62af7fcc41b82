import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import psutil
import pytest

import kb
from kb import service
from kb.service import KnowledgeBase, describe
from kb.types.request import DataRequest
from tests.consulting import stored_advice
from tests.panels import assert_sharding_changes_nothing
from tests.processes import ROOT, is_gone, wait_for, waiting_pids

pytest.importorskip("distributed")

ALGORITHMS = ["lda", "tests.estimators:WaitsForTheGate", "knn", "shallow_tree"]


@pytest.fixture
def cluster(request, tmp_path):
    """The address of a cluster with two workers, or as many as the test's parameter says, and the gate's folder."""
    (gate := tmp_path / "gate").mkdir()
    address_file = tmp_path / "scheduler.json"
    on_loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as running:

        def start(*words):
            command = [sys.executable, "-m", "dask", *words, *on_loopback, "--scheduler-file", address_file]
            process = running.enter_context(
                subprocess.Popen(command, cwd=ROOT, env=os.environ | {"GATE": str(gate)}, stderr=subprocess.DEVNULL)
            )
            running.callback(process.kill)

        start("scheduler", "--port", "0")
        for _ in range(getattr(request, "param", 2)):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        yield json.loads(address_file.read_text())["address"], gate


@pytest.mark.fresh_workers
def test_killing_a_worker_loses_nothing_and_doubles_nothing(cluster, customers, tmp_path, monkeypatch):
    from distributed import Client

    address, gate = cluster
    with Client(address) as client:
        client.wait_for_workers(2)
    assert_sharding_changes_nothing("intermittent", monkeypatch, scheduler=address)  # here, as a cluster starts slowly
    dataset, reports = describe(DataRequest("frame"), customers), []

    def measured(file, **where):
        with service.Workers(on_progress=reports.append, **where) as workers:
            return service.measure(KnowledgeBase(tmp_path / file, empty=True), workers, dataset, ALGORITHMS)

    with ThreadPoolExecutor() as background:
        running = background.submit(measured, "remote.db", scheduler=address)
        try:
            (fitting,) = wait_for(lambda: waiting_pids(gate) or (running.done() and running.result()))
            psutil.Process(fitting).parent().kill()
            wait_for(lambda: is_gone(fitting))
        finally:
            (gate / "open").touch()
        remote = running.result()

    assert remote.canonical and len(waiting_pids(gate)) == 2
    assert sorted(r.algorithm for r in reports if r.finished) == ["WaitsForTheGate", "knn", "lda", "shallow_tree"]
    monkeypatch.setenv("GATE", str(gate))
    local = measured("local.db")
    for there, here in zip(remote.measurements, local.measurements, strict=True):
        for criterion in ("accuracy", "balanced_accuracy", "roc_auc", "train_accuracy"):
            assert there.values[criterion] == here.values[criterion]


@pytest.mark.fresh_workers
@pytest.mark.few_datasets
@pytest.mark.parametrize("cluster", [1], indirect=True)
def test_a_race_runs_there_and_says_so_when_the_last_worker_is_lost(cluster, base, customers, monkeypatch):
    from distributed import Client

    address, gate = cluster
    with Client(address) as client:
        client.wait_for_workers(1)
        pids = client.run(os.getpid).values()
    race = partial(kb.race, customers, budget="1h", scheduler=address, kb=base.path)
    assert race(algorithms=["lda", "knn"]).ending == "nothing_left"
    with ThreadPoolExecutor() as background:
        running = background.submit(race, algorithms=ALGORITHMS[1])
        try:
            wait_for(lambda: waiting_pids(gate) or running.done())
            monkeypatch.setattr("kb.workers.cluster._CONNECT_SECONDS", 1)
        finally:
            for pid in pids:
                psutil.Process(pid).kill()
        with pytest.raises(kb.MetalError, match="lost its last worker"):
            running.result()
    assert stored_advice(base, "frame").entry("lda").forecast.measured
