import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from kb.advisor import Advisor
from kb.base import KnowledgeBase
from kb.data.options import DataRequest
from kb.measuring import pools
from kb.measuring.bench import Bench
from kb.measuring.catalogue import CATALOGUE
from kb.measuring.measure import measure
from kb.measuring.script import training_script
from kb.measuring.trial import plan_trial, run_trial
from kb.store import results
from kb.subject import describe
from solver.errors import MetalError
from tests.processes import METAL, ROOT, is_gone, wait_for, waiting_pids
from tests.toy import contents

QUICK = ["shallow_tree", "lda", "naive_bayes"]


@pytest.fixture(scope="module")
def bench():
    with Bench() as shared_bench:
        yield shared_bench


@pytest.fixture
def subject(customers_csv):
    return describe(DataRequest(str(customers_csv)))


@pytest.fixture
def three(base):
    """An advisor that ranks the three quick algorithms alone."""
    with base.store.write() as db:
        db.execute("DELETE FROM md2 WHERE algorithm NOT IN (?, ?, ?)", QUICK)
    return Advisor(base)


def test_a_second_call_resumes_and_all_algorithms_make_it_canonical(three, bench, subject):
    advice = three.advise(subject)
    partial = measure(three, bench, subject, QUICK[:2])
    assert not partial.canonical and "not canonical yet" in partial.notes[-1]
    whole = measure(three, bench, subject, QUICK)
    assert whole.canonical and set(map(repr, partial.measurements)) < set(map(repr, whole.measurements))
    assert whole.review.first_pick == advice.ranking[0].algorithm and "earlier advice" in str(whole.review)
    ideal = three.advise(subject)
    assert (ideal.canonical, ideal.reliability, ideal.neighbours) == (True, 1, ())
    assert "canonical" in ideal.notes[0] and all(entry.forecast.measured for entry in ideal.ranking)


def test_an_own_estimator_is_ranked_beside_ours_with_its_support(three, bench, subject, customers):
    measure(three, bench, subject, [*QUICK, "mine=tests.estimators:stump"])
    later = three.advise(describe(DataRequest("frame"), customers[3:]))
    mine = next(entry for entry in later.ranking if entry.algorithm == "mine")
    assert mine.support == pytest.approx(later.basis["customers"]) and mine.forecast.train_time > 0
    assert "from tests.estimators import stump" in training_script(three, "customers", "mine")


def test_what_a_knowledge_base_names_is_never_imported(three, bench, subject, tmp_path, monkeypatch):
    measure(three, bench, subject, [*QUICK, "mine=tests.estimators:stump"])
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    with three.base.store.write() as db:
        results.update_algorithm(db, replace(results.algorithms(db)["mine"], import_path="planted.Model"))
    trial = run_trial(three, bench, plan_trial(subject), three.advise(subject), top=4)
    training_script(three, "customers", "mine")
    with pytest.raises(MetalError, match="no algorithm 'mine'"):
        measure(three, bench, subject, ["mine"])
    assert any("Skipped mine" in note for note in trial.notes) and not (tmp_path / "ran").exists()


def test_an_installed_entry_point_is_measured_by_name(three, bench, subject, tmp_path, monkeypatch):
    info = tmp_path / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[metal.algorithms]\nplugged = tests.estimators:stump\n")
    monkeypatch.syspath_prepend(tmp_path)
    (taken,) = measure(three, bench, subject, ["plugged"]).measurements
    assert (taken.algorithm, taken.status) == ("plugged", "ok")


@pytest.mark.parametrize(
    "typed", ["no.such:Thing", "os:getcwd", "sklearn.linear_model:Ridge", "knn=tests.estimators:stump", "ridge"]
)
def test_a_wrong_algorithm_is_refused_before_anything_is_stored(three, bench, subject, typed):
    before = contents(three.base)
    with pytest.raises(MetalError):
        measure(three, bench, subject, [typed])
    assert contents(three.base) == before


def test_a_missing_booster_is_skipped_with_its_install_command(three, bench, subject, monkeypatch):
    monkeypatch.setattr(pools, "find_spec", lambda package: None if package == "catboost" else True)
    outcome = measure(three, bench, subject, [*QUICK, "catboost"])
    assert outcome.canonical and outcome.notes[0].endswith("pip install catboost")


def test_a_trial_replaces_forecasts_and_leaves_the_dataset_recommended(three, bench, customers):
    customers.insert(0, "refund", (customers.churn == "yes") * 50 + customers.spend / 100)
    subject = describe(DataRequest("frame", name="leaky", keep=("age",)), customers)
    advice = three.advise(subject)
    trial = run_trial(three, bench, plan_trial(subject, group="age"), advice, top=2)
    assert [attempt.measurement.algorithm for attempt in trial.attempts] == [e.algorithm for e in advice.ranking[:2]]
    assert trial.baseline < 0.65 and 0.7 <= trial.proposed <= 1 and "'refund' alone" in trial.notes[-1]
    shown = three.show("leaky")
    assert not shown.canonical and [entry.forecast.measured for entry in shown.ranking] == [True, True, False]
    assert shown.ranking[0].forecast.train_time == trial.attempts[0].measurement.values["train_time"]


@pytest.mark.parametrize(("target", "algorithm"), [("churn", "spline_gam"), ("spend", "svm_rbf")])
def test_the_script_runs_alone_and_keeps_names_as_text(advisor, customers, tmp_path, target, algorithm):
    hostile = "x'\"\nraise SystemExit(9) #"
    customers.rename(columns={"age": hostile}).to_csv(tmp_path / "it's.csv", index=False, sep=";", decimal=",")
    subject = describe(DataRequest(str(tmp_path / "it's.csv"), target, name=hostile))
    script = training_script(advisor, advisor.advise(subject).dataset, algorithm)
    check = "\nimport sys; assert 'kb' not in sys.modules; print(X.shape, len(model.predict(X)))"
    run = subprocess.run([sys.executable, "-c", script + check], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert "held-out fifth" in run.stdout and run.stdout.endswith("(150, 3) 150\n")
    assert CATALOGUE[subject.record.task][algorithm].estimator.path.rpartition(".")[2] in script


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_keeps_what_is_finished_and_leaves_no_process(base, customers_csv, tmp_path, stop):
    (gate := tmp_path / "gate").mkdir()
    words = ["--kb", base.path, "measure", customers_csv, "--algorithms", "lda,tests.estimators:WaitsForTheGate"]
    with subprocess.Popen(
        [*METAL, *words],
        cwd=ROOT,
        env=os.environ | {"GATE": str(gate)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as program:
        (worker,) = wait_for(lambda: waiting_pids(gate))
        wait_for(lambda: any(listing.name == "customers" for listing in base.datasets()))
        program.send_signal(stop)
        assert "Traceback" not in program.stderr.read()
    wait_for(lambda: is_gone(worker))
    assert [result.measurement.algorithm for result in base.results("customers")] == ["lda"]


def test_a_manifest_builds_a_repository_and_passes_over_a_bad_file(metal, customers_csv, tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\n1,2\n")
    rows = "Name;File;Target;Family\nbad;bad.csv;b;\nshop;customers.csv;churn;retail\n"
    (tmp_path / "manifest.csv").write_text(rows)
    metal("init", "--empty")
    words = ["--manifest", tmp_path / "manifest.csv", "--algorithms", "lda,knn", "--jobs", 2, "--format", "json"]
    (outcome,) = json.loads(metal("measure", *words, status=1).stdout)["datasets"]
    assert outcome["canonical"] and KnowledgeBase(tmp_path / "metal.db").record("shop").family == "retail"
