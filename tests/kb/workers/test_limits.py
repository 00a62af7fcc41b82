import psutil
import pytest

from kb import service
from kb.recipes.pipelines import pipeline_call
from kb.recipes.selection import own_algorithm
from kb.service import Consultation
from kb.service.racing import Contest
from kb.trials.job import Job
from kb.types.request import DataRequest
from kb.types.runs import Limits
from kb.workers.supervisor import Supervisor
from tests.learning import problem_of


def test_no_algorithm_hangs_or_takes_down_the_rest(customers):
    problem, supervisor = problem_of(customers), Supervisor()
    others = {child.pid for child in psutil.Process().children()}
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
    assert {child.pid for child in psutil.Process().children()} <= others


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
        contest = Contest(Consultation.open(base, dataset), workers, [own_algorithm(*pair) for pair in paths.items()])
        contest.test_all()
    assert set(contest.failures) == {"always", "broken"} and "libgomp" in contest.failures["broken"].detail
    assert [run.algorithm for run in base.history("frame")] == ["once"]
