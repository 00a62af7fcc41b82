import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def script_of(base):
    def script_of(path, algorithm, target="churn", **settings):
        return service.write_script(
            service.Consultation.resume(base, kb.advise(path, target, kb=base.path, **settings).dataset), algorithm
        )

    return script_of


def ran(script):
    names = {"__name__": "script"}
    exec(script, names)
    return names


def test_an_ordinary_file_gets_a_short_script_that_runs_alone_and_keeps_names_as_text(script_of, customers, tmp_path):
    hostile = "x'\"{0}\nraise SystemExit(9) #"
    customers = customers.rename(columns={"age": hostile, "churn": f"{hostile}2"})
    customers.to_csv(tmp_path / "it's.csv", index=False, sep=";", decimal=",")
    customers.iloc[:5, 2::-1].to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    script = script_of(tmp_path / "it's.csv", "lda", None, name=hostile)
    assert len(script.partition("def read(")[2].splitlines()) < 70
    assert "and: pip install numpy pandas scikit-learn scipy\n" in script
    check = "\nassert 'kb' not in sys.modules"
    run = subprocess.run(
        [sys.executable, "-c", script + check, "new.csv"], capture_output=True, text=True, cwd=tmp_path
    )
    assert run.returncode == 0, run.stderr
    assert "Held-out accuracy (10 folds, at random): 0.8" in run.stderr and len(run.stdout.split()) == 6


@pytest.mark.parametrize(
    ("ending", "save", "needs_metal"),
    [
        ("csv", lambda rows, path: rows.to_csv(path, index=False, date_format="%d/%m/%Y"), False),
        ("parquet", lambda rows, path: rows.to_parquet(path), False),
        ("xlsx", lambda rows, path: rows.to_excel(path, index=False), False),
        ("csv", lambda rows, path: rows.assign(spend=rows.spend.map("{} €".format)).to_csv(path, index=False), True),
        ("csv", lambda rows, path: path.write_text("Our clients\n\n" + rows.to_csv(index=False)), True),
    ],
)
def test_the_script_is_right_on_a_new_file_that_lacks_a_category(
    script_of, customers, tmp_path, ending, save, needs_metal
):
    customers.insert(0, "joined", pd.date_range("2022-01-13", periods=150, freq="3D"))
    customers["price"] = customers.city.map({"Graz": 100, "Lyon": 200, "Porto": 300}) + np.arange(150) * 0.51
    new = customers[customers.city != "Graz"]
    save(customers, tmp_path / f"old.{ending}")
    save(new.iloc[:, -2::-1], tmp_path / f"new.{ending}")
    script = script_of(tmp_path / f"old.{ending}", "ridge", "price")
    assert ("Needs METAL" in script) == ("from kb" in script) == needs_metal
    np.testing.assert_allclose(ran(script)["predict"](tmp_path / f"new.{ending}"), new.price, atol=3)


def test_the_script_keeps_the_metric_and_the_groups(script_of, customers_csv):
    names = ran(script_of(customers_csv, "svm_rbf", "city", metric="roc_auc", group="age"))
    assert all(not set(names["X"].age.iloc[train]) & set(names["X"].age.iloc[test]) for train, test in names["folds"])
    assert 0.35 < names["score"] < 0.65


def test_the_script_tests_on_later_rows(script_of, customers_csv):
    names = ran(script_of(customers_csv, "lda", metric="balanced_accuracy", time="age"))
    ages = names["X"].age.to_numpy()
    assert names["metric"].name == "balanced_accuracy" and len(names["folds"]) == 3
    assert all(ages[train].max() < ages[test].min() for train, test in names["folds"])


@pytest.mark.parametrize(("sample", "algorithm"), [("wine", "lda"), ("diabetes", "lasso")])
def test_a_samples_script_loads_it_from_scikit_learn(script_of, sample, algorithm):
    script = script_of(f"sample:{sample}", algorithm, None)
    assert f"load_{sample}" in script and ran(script)["score"] > 0.4


@pytest.mark.parametrize(
    ("algorithm", "metric"), [("sparse_logistic", "log_loss"), ("small_boosting", "average_precision")]
)
def test_a_script_carries_our_own_steps_and_scores_as_the_trial_does(
    script_of, base, customers, tmp_path, algorithm, metric
):
    customers.insert(0, "remark", [f"client {row} says something" for row in range(150)])
    customers.to_csv(tmp_path / "clients.csv", index=False)
    script = script_of(tmp_path / "clients.csv", algorithm, metric=metric, positive="no")
    card = kb.fit("clients", algorithm=algorithm, kb=base.path).card
    assert "kb" not in script and card.positive == "no"
    assert ran(script)["score"] == pytest.approx(card.scores[metric])
