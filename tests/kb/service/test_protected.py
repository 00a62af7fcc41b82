"""A protected column stays out of the model, and what is promised of its groups comes true."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.types.profiles import ProfileRequest
from kb.types.request import Goal
from metal_tui.report import markdown_report
from solver.errors import MetalError
from tests.later import delivered
from tests.simulation import SimulatedWorkers

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.few_datasets]


def loans(seed, count):
    """The young default more often and mostly live in the north, which a model then holds against all who do."""
    random = np.random.RandomState(seed)
    is_young = random.uniform(size=count) < 0.4
    debt = random.normal(size=count).round(2)
    risk = 1.5 * debt + 2.2 * is_young + random.logistic(size=count)
    is_north = random.uniform(size=count) < np.where(is_young, 0.95, 0.05)
    frame = pd.DataFrame({"debt": debt, "region": np.where(is_north, "north", "south")})
    return frame.assign(age=np.where(is_young, "young", "old"), bad=np.where(risk > 1, "yes", "no"))


def test_a_limit_comes_true_from_the_command_to_the_script_the_review_and_the_refresh(metal, base, tmp_path):
    table, new, model_file, script = (tmp_path / name for name in ("loans.csv", "new.csv", "m.metal", "train.py"))
    loans(0, 1500).to_csv(table, index=False)
    plain = metal("fit", table, "logistic_regression", "-o", model_file, "--protected", "AGE", "--format", "json")
    card = json.loads(plain.stdout)
    assert (card["protected"], card["columns"]) == (["age"], ["debt", "region"])
    assert card["disparity"] > 0.14 and "errors clearly differ" in plain.stderr
    assert [each["column"] for each in card["stand_ins"]] == ["region"]
    assert {"column", "group", "rows", "flagged", "false_alarms", "misses"} <= card["groups"][0].keys()

    limit = ("--limit", "disparity<=0.08")
    assert "limit is 0.08" in metal("fit", table, "logistic_regression", "-o", model_file, *limit, status=1).stderr
    readable = ("--limit", "understandability>=2")  # so that those which it tries are quick
    assert "What fairness costs" in metal("fit", table, "-o", model_file, *limit, *readable).stderr
    model = kb.load_model(model_file)
    assert model.card.algorithm.endswith("/reweighted") and model.card.disparity <= 0.08
    later = loans(1, 6000)
    review = model.evaluate(later)
    assert review.fairness.disparity <= 0.08 and not review.is_less_fair

    later[["debt", "region"]][:300].to_csv(new, index=False)
    metal("script", "loans", "-o", script)
    assert runpy.run_path(str(script))["predict"](new).tolist() == model.predict(new).tolist()
    report = markdown_report(service.Consultation.resume(base, "loans"))
    assert "## Fairness" in report and "can stand in for" in report and "What fairness costs" in report

    later.assign(debt=later.debt + (later.age == "young")).to_csv(new, index=False)
    assert "less fair than promised" in metal("evaluate", model_file, new, "--check", status=3).stdout
    assert any("lacks the protected 'age'" in note for note in model.evaluate(later.drop(columns="age")).notes)

    assert model.refresh(pd.concat([loans(0, 1500), later[:1500]])).replaced
    assert model.card.rows == 3000 and model.card.disparity <= 0.08 and "age" not in model.card.columns
    with pytest.raises(MetalError, match="reweighted by 'age'"):
        model.fit(later[["debt", "region"]], later.bad)
    assert model.fit(later, later.bad).card.disparity is None


def test_a_price_moves_the_ranking_and_an_untried_algorithm_shows_no_disparity(base):
    settings = {"protected": "age", "name": "loans", "kb": base.path}
    untried = kb.advise(loans(0, 1500), limit="disparity<=0.08", **settings)
    assert untried.ranking and all(entry.forecast.disparity is None for entry in untried.entries)
    pair = ["logistic_regression", "logistic_regression/reweighted"]
    race = kb.race(loans(0, 1500), budget=60, algorithms=pair, limit="", metric="roc_auc", **settings)

    def order(advice):
        return [entry.algorithm for entry in advice.ranking if entry.algorithm in pair]

    assert order(race.advice) == pair
    assert order(kb.advise(loans(0, 1500), trade="disparity=10", **settings)) == pair[::-1]
    assert order(kb.advise(loans(0, 1500), limit="disparity<=0.1", **settings)) == pair[1:]


def test_a_race_reweighs_what_breaks_the_limit_and_delivers_a_model_that_keeps_it(base):
    dataset = service.open_dataset(base, *service.as_request(loans(0, 900), protected="age"), whole=True)
    preferences = ProfileRequest("accuracy", {"metric": "roc_auc", "limits": ["disparity<=0.1"]})
    workers = SimulatedWorkers(seconds_of=lambda name, rows, measured: 0.2)
    model = service.fit(service.Consultation.open(base, dataset, preferences), workers, budget=workers.budget(8))
    assert any(name.endswith("/reweighted") for name in model.card.members or [model.card.algorithm])
    assert model.card.disparity <= 0.1 and model.card.folds.startswith("5 folds")
    assert model.evaluate(loans(1, 5000)).fairness.disparity <= 0.1


def test_reweighting_evens_the_errors_of_numbers_too():
    def pay(seed):
        is_young, debt, noise, blur = np.random.RandomState(seed).normal(size=(4, 2000))
        is_young = is_young > 0
        frame = pd.DataFrame({"debt": debt, "tenure": blur / 2 - is_young, "age": np.where(is_young, "young", "old")})
        return frame.assign(pay=debt - is_young + noise)

    goal = Goal(protected=("age",))
    plain, reweighted = (delivered(pay(2), "pay", name, goal=goal) for name in ("ridge", "ridge/reweighted"))
    assert plain.card.groups[1].mean_error > 0 > plain.card.groups[0].mean_error
    assert reweighted.evaluate(pay(3)).fairness.disparity < 0.8 * plain.evaluate(pay(3)).fairness.disparity


def test_an_ignored_column_can_be_protected_and_a_renamed_one_is_not_learned_from(metal, base, tmp_path):
    table = tmp_path / "loans.csv"
    fit = ("fit", table, "lda", "-o", tmp_path / "m.metal", "--format", "json")
    loans(0, 300).to_csv(table, index=False)
    card = json.loads(metal(*fit, "--ignore", "age", "--protected", "age").stdout)
    assert [each["group"] for each in card["groups"]] == ["old", "young"]
    loans(0, 310).rename(columns={"age": "generation"}).to_csv(table, index=False)
    assert "no column to protect 'age'" in metal(*fit, status=1).stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"limit": "disparity<=0.1"}, "between the groups of a protected column"),
        ({"trade": "disparity=5"}, "between the groups of a protected column"),
        ({"protected": "age", "limit": "disparity<=5"}, "a share from 0 to 1"),
        ({"protected": "bad"}, "both the target and protected"),
        ({"protected": "debt", "increasing": "debt"}, "both increasing and protected"),
        ({"protected": ["age", "debt", "region"]}, "no column to learn from"),
        ({"protected": "age", "target": "debt", "time": "day", "every": "week"}, "Forecasters take no protected"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(base, settings, cause):
    frame = loans(0, 200)
    if "time" in settings:
        frame["day"] = pd.date_range("2024-01-01", periods=200)
    with pytest.raises(MetalError, match=cause):
        kb.advise(frame, kb=base.path, **settings)
