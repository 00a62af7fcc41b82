import subprocess
import sys
from unittest.mock import Mock

import psutil
import pytest

from kb import service
from kb.recipes.pipelines import pipeline_call
from kb.recipes.selection import own_algorithm
from kb.service import Consultation
from kb.service.racing import start_contest
from kb.trials.job import Job
from kb.types.request import DataRequest
from kb.types.runs import Limits
from kb.workers.launching import spawned
from kb.workers.supervisor import Supervisor
from tests.forking import start_server
from tests.learning import problem_of


def test_no_algorithm_hangs_or_takes_down_the_rest(customers):
    problem, supervisor = problem_of(customers), Supervisor()
    start_server()  # so that it is among the others
    others = {child.pid for child in psutil.Process().children(recursive=True)}
    expected = {
        "Spins": "time_limit",
        "Sleeps": "time_limit",
        "Hoards": "memory_limit",
        "Dies": "failed",
        "Raises": "failed",
        "DelegatesForEver": "time_limit",
        "DelegatesHoarding": "memory_limit",
        "Chatters": "ok",
        "Delegates": "ok",
    }
    limits = {name: Limits(0.5 if status == "time_limit" else 60, 6e8) for name, status in expected.items()}
    found = {}
    for name in expected:
        pipeline = pipeline_call(own_algorithm(name, f"tests.estimators.{name}"), problem.rows.reading)
        found[name] = supervisor.run(problem, Job(name, pipeline, limits[name])).measurement
    supervisor.close()
    assert {name: taken.status for name, taken in found.items()} == expected
    assert found["Delegates"].values["train_time"] > 0.35
    assert found["Raises"].detail == "ValueError: cannot learn this"
    assert {child.pid for child in psutil.Process().children(recursive=True)} <= others


@pytest.mark.fresh_workers
def test_a_death_from_outside_is_tried_again_and_a_broken_install_teaches_nothing(
    base, customers, tmp_path, monkeypatch
):
    monkeypatch.setenv("GATE", str(tmp_path))
    (tmp_path / "broken_booster.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    dataset = service.describe(DataRequest("frame"), customers)
    paths = {
        "once": "tests.estimators.IsKilledOnce",
        "always": "tests.estimators.IsKilled",
        "broken": "broken_booster.Model",
    }
    with service.Workers() as workers:
        contest = start_contest(
            Consultation.open(base, dataset), workers, [own_algorithm(*pair) for pair in paths.items()]
        )
        contest.test_all()
    assert set(contest.failures) == {"always", "broken"} and "libgomp" in contest.failures["broken"].detail
    assert [run.algorithm for run in base.history("frame")] == ["once"]


def test_a_worker_behind_a_launcher_is_kept_between_jobs_watched_and_killed(customers, tmp_path, monkeypatch):
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    child = spawned()
    supervisor = Supervisor(child)
    problem = problem_of(customers)

    def status_of(name):
        pipeline = pipeline_call(own_algorithm(name, f"tests.estimators.{name}"), problem.rows.reading)
        return supervisor.run(
            problem, Job(name, pipeline, Limits(60, 1e10 if name == "Chatters" else 6e8))
        ).measurement.status

    assert status_of("Chatters") == "ok"
    (worker,) = child.process.children()
    assert status_of("Hoards") == "memory_limit"
    assert not child.process.is_running()
    assert not psutil.wait_procs([worker], timeout=1)[1] or worker.status() == psutil.STATUS_ZOMBIE


def test_on_windows_a_worker_gets_a_process_group_that_ctrl_c_does_not_reach(monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(psutil, "Popen", popen := Mock())
    spawned()
    assert popen.call_args.kwargs["creationflags"] == 0x200
