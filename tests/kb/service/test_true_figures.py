"""A figure is that of the model beside it, under the goal at hand, and claims no more than the rows can tell."""

import json

import numpy as np
import pandas as pd
import pytest

import kb
from kb.service import Consultation
from metal_tui.report import markdown_report
from tests.consulting import stored_advice

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def visits():
    """Each patient's rows are alike, and say nothing about other patients."""
    random = np.random.RandomState(0)
    patient = np.repeat(np.arange(60), 5)
    rows = pd.DataFrame(random.normal(size=(60, 3))[patient] + random.normal(0, 0.01, (300, 3))).add_prefix("x")
    return rows.assign(ward=[f"w{each}" for each in patient], ill=random.choice(["yes", "no"], 60)[patient])


def test_trials_on_other_folds_do_not_flatter_a_card_or_its_report(base, visits, tmp_path):
    visits.to_csv(file := tmp_path / "visits.csv", index=False)
    shuffled = kb.fit(file, algorithm="knn", ignore="ward", independent=True, kb=base.path).card
    card = kb.fit("visits", algorithm="knn", group="ward", kb=base.path).card
    assert shuffled.expected > 0.95 and card.expected == pytest.approx(0.5, abs=0.15) and not card.beats_baseline
    assert f"{card.expected:.3f}" in markdown_report(Consultation.resume(base, "visits")).partition("##")[0]


def test_other_groups_in_an_ignored_column_need_a_new_trial(base, visits, tmp_path):
    def expected(rows):
        rows.to_csv(tmp_path / "visits.csv", index=False)
        return kb.fit(tmp_path / "visits.csv", algorithm="knn", ignore="ward", group="ward", kb=base.path).card.expected

    assert expected(visits.assign(ward=np.arange(300) % 50)) > 0.95 and expected(visits) < 0.65


def test_other_text_needs_a_new_trial(base, customers, tmp_path):
    def expected(words):
        remarks = [f"client {row} calls it {word} again" for row, word in enumerate(words)]
        customers.assign(remark=remarks).to_csv(tmp_path / "shop.csv", index=False)
        return kb.fit(tmp_path / "shop.csv", "churn", algorithm="lda", kb=base.path).card.expected

    assert expected(np.where(customers.churn == "yes", "awful", "fine")) > 0.97 and expected(["fine"] * 150) < 0.9


@pytest.mark.fresh_workers
def test_an_edited_own_algorithm_needs_a_new_trial_and_may_lie_in_the_current_folder(
    base, customers, tmp_path, monkeypatch
):
    def expected(source):
        (tmp_path / "in_this_folder.py").write_text(source)
        rows = customers.assign(spend=3 * customers.age + customers.spend / 100)
        return kb.fit(rows, "spend", algorithm="in_this_folder:Model", metric="r2", kb=base.path).card.expected

    monkeypatch.chdir(tmp_path)
    assert expected("from sklearn.linear_model import LinearRegression as Model") > 0.99
    assert expected("from sklearn.dummy import DummyRegressor as Model") < 0.01


def test_an_own_algorithm_that_needs_counts_gets_no_negative_target(base, customers):
    model = kb.fit(customers, "spend", algorithm="sklearn.linear_model:PoissonRegressor", kb=base.path)
    assert model.predict(customers).mean() == pytest.approx(customers.spend.mean(), rel=0.01)


def test_a_handful_of_rows_gets_a_wide_range(base):
    random = np.random.RandomState(0)
    x = random.normal(size=25)
    card = kb.fit({"x": x, "y": x + random.normal(0, 1.5, 25)}, algorithm="ridge", metric="r2", kb=base.path).card
    low, high = card.expected_range
    assert low < 1 / (1 + 1.5**2) < high and high - low > 0.3


def test_a_loss_far_worse_than_the_baseline_is_not_promised_better(base, visits):
    for _ in range(2):
        own = "sklearn.tree:DecisionTreeClassifier"
        card = kb.fit(visits, "ill", algorithm=own, group="ward", metric="log_loss", kb=base.path).card
        assert card.expected >= card.scores["log_loss"] > 4 * card.baseline["log_loss"]


def test_the_goal_is_proposed_said_and_kept_when_the_file_grows(metal, base, visits, tmp_path):
    rare = visits.assign(ill=np.where(np.arange(300) < 20, "yes", "no"))
    rare[:290].to_csv(file := tmp_path / "visits.csv", index=False)
    assert "Goal: average precision" in metal("advise", file).stderr
    metal("try", "visits", "--algorithms", "lda", "--metric", "roc_auc", "--group", "ward")
    metal("try", "visits", "--algorithms", "knn", "--group", "WARD")
    assert all(stored_advice(base, "visits").entry(name).forecast.measured for name in ("lda", "knn"))
    rare.to_csv(file, index=False)
    card = json.loads(metal("fit", file, "lda", "-o", tmp_path / "m", "--format", "json").stdout)
    assert (card["dataset"], card["metric"], card["split"]["column"]) == ("visits", "roc_auc", "ward")


def test_the_delivered_file_keeps_a_limit_on_its_size_or_is_not_written(metal, base, customers_csv, tmp_path):
    metal("fit", customers_csv, "extra_trees", "-o", tmp_path / "whole")
    size = (tmp_path / "whole").stat().st_size
    words = ["fit", "customers", "extra_trees", "-o", tmp_path / "m", "--limit"]
    assert "would take" in metal(*words, f"model_size<={size * 0.95:.0f}", status=1).stderr
    assert not (tmp_path / "m").exists()
    metal(*words, f"model_size<={size * 1.05:.0f}")
    assert len(stored_advice(base, "customers").preferences.limits) == 1


def test_a_mistyped_argument_is_named(base, customers):
    with pytest.raises(kb.MetalError, match=r"'metrics'.*'metric'"):
        kb.advise(customers, metrics="roc_auc", kb=base.path)
