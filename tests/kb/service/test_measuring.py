import json
import os
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kb import service
from kb.recipes.catalogue import CATALOGUE, NAMEABLE
from kb.service import Consultation, KnowledgeBase, describe
from kb.store import runs
from kb.types.request import DataRequest, Goal
from kb.workers import pools
from solver.errors import MetalError
from tests.consulting import advice_on, stored_advice
from tests.processes import METAL, ROOT, is_gone, wait_for, waiting_pids
from tests.toy import contents

pytestmark = pytest.mark.few_datasets


QUICK = ["shallow_tree", "lda", "naive_bayes"]


@pytest.fixture(scope="module")
def workers():
    with service.Workers() as shared_workers:
        yield shared_workers


@pytest.fixture
def dataset(customers_csv):
    return describe(DataRequest(str(customers_csv)))


@pytest.fixture
def three(base):
    """A knowledge base that ranks the three quick algorithms alone."""
    with base.store.write() as db:
        db.execute("DELETE FROM runs WHERE algorithm NOT IN (?, ?, ?)", QUICK)
    return base


def test_a_second_call_resumes_and_all_algorithms_make_it_canonical(three, workers, dataset):
    advice = advice_on(three, dataset)
    partial = service.measure(three, workers, dataset, QUICK[:2])
    assert not partial.canonical and "not canonical yet" in partial.notes[-1]
    whole = service.measure(three, workers, dataset, QUICK)
    assert whole.canonical and set(map(repr, partial.measurements)) < set(map(repr, whole.measurements))
    assert whole.review.first_pick == advice.ranking[0].algorithm and "earlier advice" in str(whole.review)
    ideal = advice_on(three, dataset)
    assert (ideal.canonical, ideal.reliability, ideal.neighbours) == (True, 1, ())
    assert "canonical" in ideal.notes[0] and all(entry.forecast.measured for entry in ideal.ranking)


def test_an_own_estimator_is_ranked_beside_ours_with_its_support(three, workers, dataset, customers):
    service.measure(three, workers, dataset, [*QUICK, "mine=tests.estimators:stump"])
    later = advice_on(three, describe(DataRequest("frame"), customers[3:]))
    mine = next(entry for entry in later.ranking if entry.algorithm == "mine")
    assert mine.support == pytest.approx(later.basis["customers"]) and mine.forecast.train_time > 0
    assert "from tests.estimators import stump" in service.write_script(Consultation.resume(three, "customers"), "mine")


@pytest.mark.fresh_workers(forked=True)
def test_what_a_knowledge_base_names_is_never_imported(three, workers, dataset, tmp_path, monkeypatch):
    service.measure(three, workers, dataset, [*QUICK, "mine=tests.estimators:stump"])
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    with three.store.write() as db:
        runs.update_algorithm(db, replace(runs.algorithms(db)["mine"], import_path="planted.Model"))
    trial = service.try_algorithms(Consultation.advise(three, dataset), workers, top=4)
    service.write_script(Consultation.resume(three, "customers"), "mine")
    with pytest.raises(MetalError, match="no algorithm 'mine'"):
        service.measure(three, workers, dataset, ["mine"])
    assert any("Skipped mine" in note for note in trial.notes) and not (tmp_path / "ran").exists()


@pytest.mark.fresh_workers(forked=True)
def test_an_installed_entry_point_is_measured_by_name(three, workers, dataset, tmp_path, monkeypatch):
    info = tmp_path / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[metal.algorithms]\nplugged = tests.estimators:stump\n")
    monkeypatch.syspath_prepend(tmp_path)
    (taken,) = service.measure(three, workers, dataset, ["plugged"]).measurements
    assert (taken.algorithm, taken.status) == ("plugged", "ok")


@pytest.mark.parametrize(
    "typed", ["no.such:Thing", "os:getcwd", "sklearn.linear_model:Ridge", "knn=tests.estimators:stump", "ridge"]
)
def test_a_wrong_algorithm_is_refused_before_anything_is_stored(three, workers, dataset, typed):
    before = contents(three)
    with pytest.raises(MetalError):
        service.measure(three, workers, dataset, [typed])
    assert contents(three) == before


def test_a_missing_booster_is_skipped_with_its_install_command(three, workers, dataset, monkeypatch):
    monkeypatch.setattr(pools, "find_spec", lambda package: None if package == "catboost" else True)
    outcome = service.measure(three, workers, dataset, [*QUICK, "catboost"])
    assert outcome.canonical and outcome.notes[0].endswith("pip install catboost")


def test_a_trial_replaces_forecasts_and_leaves_the_dataset_recommended(three, workers, customers):
    customers.insert(0, "refund", (customers.churn == "yes") * 50 + customers.spend / 100)
    dataset = describe(DataRequest("frame", name="leaky", goal=Goal(group="age")), customers)
    advice = advice_on(three, dataset)
    trial = service.try_algorithms(Consultation.open(three, dataset), workers, top=2)
    assert [attempt.measurement.algorithm for attempt in trial.attempts] == [e.algorithm for e in advice.ranking[:2]]
    assert trial.baseline < 0.65 and 0.7 <= trial.proposed <= 1 and "'refund' alone" in dataset.notes[-1]
    shown = stored_advice(three, "leaky")
    assert not shown.canonical and [entry.forecast.measured for entry in shown.ranking] == [True, True, False]
    taken = trial.attempts[0].measurement
    assert shown.entry(taken.algorithm).forecast.train_time == taken.values["train_time"]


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
    assert [result.measurement.algorithm for result in base.runs("customers")] == ["lda"]


def test_a_manifest_builds_a_repository_and_passes_over_a_bad_file(metal, customers_csv, tmp_path):
    (tmp_path / "bad.csv").write_text("a,b\n1,2\n")
    rows = "Name;File;Target;Family\nbad;bad.csv;b;\nshop;customers.csv;churn;retail\n"
    (tmp_path / "manifest.csv").write_text(rows)
    metal("init", "--empty")
    words = ["--manifest", tmp_path / "manifest.csv", "--algorithms", "lda,knn", "--jobs", 2, "--format", "json"]
    (outcome,) = json.loads(metal("measure", *words, status=1).stdout)["datasets"]
    assert outcome["canonical"] and KnowledgeBase(tmp_path / "metal.db").record("shop").family == "retail"


def test_runs_are_only_added_and_those_on_other_folds_are_not_compared_in_silence(three, workers, dataset, tmp_path):
    advice = advice_on(three, dataset)
    service.try_algorithms(Consultation.open(three, dataset), workers, QUICK[:2])
    grouped = service.reopen(replace(three.record("customers"), goal=Goal("age")))
    service.try_algorithms(Consultation.open(three, grouped), workers, QUICK[:1])
    history = three.history("customers")
    assert [run.split for run in history] == ["10 folds, at random"] * 2 + ["10 folds, grouped by age"]
    assert all(run.recipe and run.environment and run.taken_at for run in history)
    shown = stored_advice(three, "customers")
    assert shown.entry(QUICK[0]).forecast.quality == history[-1].measurement.values["accuracy"]
    assert "on different folds" in shown.notes[-1]
    with pytest.raises(MetalError, match="only added"), three.store.write() as db:
        db.execute("UPDATE runs SET accuracy = 1")

    service.export(three, tmp_path / "all")
    copy = KnowledgeBase(tmp_path / "copy.db", empty=True)
    service.import_results(copy.path, tmp_path / "all")
    assert copy.history("customers") == history and copy.record("customers").goal.group == "age"
    service.try_algorithms(Consultation.open(three, grouped), workers, QUICK[1:2])
    assert stored_advice(three, "customers").notes == advice.notes


def test_a_new_recipe_is_measured_again_and_the_old_run_is_kept(three, workers, dataset, monkeypatch):
    service.measure(three, workers, dataset, QUICK)
    for ours in (CATALOGUE["classification"], NAMEABLE["classification"]):
        monkeypatch.setitem(ours, "lda", replace(ours["lda"], version=3))
    assert "'lda' by another recipe" in stored_advice(three, "customers").notes[-1]
    service.measure(three, workers, dataset, QUICK)
    assert [(run.algorithm, run.recipe.version) for run in three.history("customers")][3:] == [("lda", "3")]


def test_a_dataset_keeps_its_group_until_it_is_given_another(base, customers_csv):
    def opened(**split):
        given = service.open_dataset(base, DataRequest(str(customers_csv), goal=Goal(**split)))
        dataset = Consultation.advise(base, given).dataset
        return (
            dataset.record.goal.group or None,
            dataset.record.goal.time or None,
            dataset.rows.split_values is not None,
        )

    assert opened(group="city") == opened() == ("city", None, True)
    assert opened(time="age") == opened() == (None, "age", True)
    assert opened(group="") == opened() == (None, None, False)


def test_datasets_are_measured_side_by_side_and_their_held_out_answers_are_kept(metal, customers_csv, tmp_path):
    (tmp_path / "manifest.csv").write_text(
        "name,file,target\nfirst,customers.csv,churn\nfirst,customers.csv,city\na/b,customers.csv,age\n"
    )
    (tmp_path / "answers").mkdir()
    metal("init", "--empty")
    words = ["--algorithms", "shallow_tree,knn", "--jobs", 2, "--predictions", tmp_path / "answers", "--format", "json"]
    run = metal("measure", "--manifest", tmp_path / "manifest.csv", *words, status=1)
    assert "Another dataset is called 'first'" in run.stderr
    measured = json.loads(run.stdout)["datasets"]
    assert [(each["dataset"], each["canonical"]) for each in measured] == [("first", True), ("a/b", True)]
    kept = np.load(tmp_path / "answers/a%2Fb.knn.npz")
    knn = next(each for each in measured[1]["measurements"] if each["algorithm"] == "knn")
    assert np.abs(kept["truth"] - kept["answer"]).mean() == pytest.approx(knn["mae"])
    assert list(kept["truth"]) == list(pd.read_csv(customers_csv).age[kept["row"]])


def test_one_name_clash_does_not_end_a_manifest(metal, customers, tmp_path):
    for number in range(3):
        customers[number:].to_csv(tmp_path / f"{number}.csv", index=False)
    (tmp_path / "manifest.csv").write_text("file,name\n0.csv,shop\n1.csv,shop\n2.csv,other\n")
    metal("init", "--empty")
    result = metal("measure", "--manifest", tmp_path / "manifest.csv", "--algorithms", "lda,shallow_tree", status=1)
    assert "Another dataset is called 'shop'" in result.stderr
    assert {listing.name for listing in KnowledgeBase(tmp_path / "metal.db").datasets()} == {"shop", "other"}


def test_nothing_of_a_users_own_module_is_offered_to_pip(metal, base, customers_csv, tmp_path, monkeypatch):
    (tmp_path / "in_house.py").write_text("import in_house_helpers")
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("in_house", "absent_in_house"):
        refusal = metal("try", customers_csv, "--algorithms", f"{module}:Model", status=1).stderr
        assert "No module named" in refusal and "pip" not in refusal
