"""Rows in time order: what is learned, how it is tested, and what is promised."""

import json

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.service import Consultation
from kb.trials.baselines import predict_baseline
from kb.types.metrics import RMSE
from kb.types.request import Goal
from metal_tui.report import html_report, markdown_report
from solver.errors import MetalError
from tests.consulting import stored_advice
from tests.learning import measurement_of, problem_of

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]

BY_DAY = Goal(time="day")
LAST_KNOWN_DAY = pd.Timestamp("2024-06-28")


@pytest.fixture
def shops():
    """Four shops of different sizes grow by 0.3% a day, and sell more at weekends. Sixty days are still to come."""
    random = np.random.RandomState(0)
    rows = pd.merge(
        pd.DataFrame({"day": pd.date_range("2024-01-01", periods=240)}),
        pd.DataFrame({"shop": [11, 12, 13, 14], "size": [100, 400, 50, 200]}),
        how="cross",
    )
    growth = 1.003 ** (rows.day - rows.day.min()).dt.days
    rows["rain"] = random.gamma(1, 2, len(rows)).round(1)
    rows["sales"] = (
        rows.pop("size") * growth * np.where(rows.day.dt.day_of_week > 4, 1.4, 1) * random.normal(1, 0.03, 960)
    )
    return rows[rows.day <= LAST_KNOWN_DAY], rows[rows.day > LAST_KNOWN_DAY]


@pytest.mark.parametrize("algorithm", ["ridge", "shallow_tree", "hist_gradient_boosting"])
def test_unasked_any_model_follows_each_shops_trend_and_keeps_its_promise(base, shops, tmp_path, algorithm):
    known, coming = shops
    model = kb.fit(known, algorithm=algorithm, metric="rmse", kb=base.path, output=tmp_path / "model")
    card = model.card
    assert (card.split.kind, card.split.column, card.split.horizon) == ("time", "day", 60)
    assert "tested on later rows by 'day', up to 60 days ahead" in " ".join(model.notes)
    assert "gives the target away" not in " ".join(model.notes)
    errors = kb.load_model(tmp_path / "model").predict(coming.drop(columns="sales")) - coming.sales
    assert (errors / coming.sales).abs().mean() < 0.04
    assert card.expected_range[0] < np.sqrt(np.mean(errors**2)) < card.expected_range[1] < card.baseline["rmse"]


def test_a_shop_that_is_new_gets_a_finite_answer_and_the_model_can_be_fitted_again(base, shops):
    known, coming = shops
    model = kb.fit(known, algorithm="ridge", kb=base.path)
    assert 50 < model.predict(coming.assign(shop=99)).mean() < 900
    before = model.predict(coming)
    np.testing.assert_allclose(model.fit(known, known.sales).predict(coming), before, rtol=0.01)


@pytest.mark.parametrize(("name", "goal"), [("year", {}), ("step", {"time": "step"})])
def test_a_time_that_counts_up_is_no_identifier(base, tmp_path, name, goal):
    random = np.random.RandomState(0)
    rows = pd.DataFrame({name: np.arange(1950, 2020), "rain": random.normal(size=70)})
    rows.assign(crop=0.1 * np.arange(70) + random.normal(0, 0.1, 70)).to_csv(tmp_path / "crops.csv", index=False)
    model = kb.fit(tmp_path / "crops.csv", algorithm="knn", kb=base.path, **goal)
    assert model.predict({name: [2030], "rain": [0]}) == pytest.approx([8], abs=0.3)
    assert "identifier" not in " ".join(model.notes)


def test_a_time_that_is_ignored_orders_the_folds_and_stays_out_of_the_model(base, shops):
    card = kb.fit(shops[0], algorithm="ridge", time="day", ignore="day", horizon="2 weeks", kb=base.path).card
    assert "day" not in card.columns and card.folds.endswith("up to 14 days ahead")


def test_a_cycle_that_the_rows_do_not_span_is_not_learned():
    times = pd.date_range("2024-03-01", periods=45 * 24, freq="h")
    load = 100 + 10 * np.sin(times.hour / 24 * 2 * np.pi) + np.random.RandomState(0).normal(size=len(times))
    for algorithm in ("ridge", "lightgbm/no_trend"):
        assert measurement_of(pd.DataFrame({"day": times, "load": load}), algorithm, goal=BY_DAY).values["rmse"] < 1.5


@pytest.mark.parametrize("algorithm", ["hist_gradient_boosting", "small_boosting", "lightgbm/recent"])
def test_a_column_may_be_empty_in_the_early_rows(algorithm):
    x = np.random.RandomState(0).normal(size=300)
    rows = pd.DataFrame({"day": pd.date_range("2024", periods=300), "x": x, "late": x**2, "y": x > 0})
    rows.loc[:250, "late"] = np.nan
    assert measurement_of(rows, algorithm, goal=BY_DAY).values["accuracy"] > 0.9


@pytest.mark.parametrize(("typed", "days"), [(None, 60), ("14", 14), ("2 Weeks", 14), ("10d", 10), ("1 month", 30)])
def test_backtests_reach_as_far_as_the_horizon_from_several_origins(shops, typed, days):
    problem = problem_of(shops[0], folds=None, goal=Goal(time="day", horizon=typed))
    times = problem.rows.relation.times
    origins = [times[train].max() for train, _ in problem.folds]
    assert len(origins) >= 3 and origins == sorted(set(origins), reverse=True)
    for origin, (train, test) in zip(origins, problem.folds, strict=True):
        assert (len(train), len(test)) == ((times <= origin).sum(), 4 * days) and times[test].max() == origin + days
    assert problem.rows.order.entities == ("shop",)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"horizon": "soon"}, "no horizon"),
        ({"horizon": "2 years"}, "can be tested from 1 day to 4 months"),
        ({"horizon": "1 hour"}, "can be tested from 1 day"),
        ({"horizon": "7d", "independent": True}, "needs a time order"),
    ],
)
def test_a_horizon_that_cannot_be_tested_is_refused(base, shops, settings, complaint):
    with pytest.raises(MetalError, match=complaint):
        kb.advise(shops[0], kb=base.path, **settings)


def test_the_horizon_stays_and_trials_under_another_do_not_count(metal, base, shops, tmp_path):
    shops[0].to_csv(tmp_path / "shops.csv", index=False)
    metal("try", tmp_path / "shops.csv", "--algorithms", "ridge", "--horizon", "7d")
    trial = json.loads(metal("try", "shops", "--algorithms", "knn", "--format", "json").stdout)
    assert trial["folds"].endswith("up to 7 days ahead")
    assert stored_advice(base, "shops").entry("ridge").forecast.measured
    metal("advise", "shops", "--horizon", "30d")
    assert not stored_advice(base, "shops").tried


def test_the_baseline_is_each_entitys_value_on_that_day_of_the_last_week(shops):
    known = shops[0]
    problem = problem_of(known, folds=1, goal=Goal(time="day", horizon="7d"))
    last, before = known.sales[-28:].to_numpy(), known.sales[-56:-28].to_numpy()
    assert predict_baseline(problem, RMSE).score(RMSE) == pytest.approx(np.sqrt(np.mean((last - before) ** 2)))


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_the_script_keeps_the_backtests_and_the_trend(base, shops, tmp_path, metric):
    known, coming = shops
    known.to_csv(tmp_path / "shops.csv", index=False)
    coming.to_csv(tmp_path / "coming.csv", index=False)
    model = kb.fit(tmp_path / "shops.csv", algorithm="ridge", metric=metric, kb=base.path)
    script = service.write_script(Consultation.resume(base, "shops"))
    names = {"__name__": "script"}
    exec(script, names)
    assert "kb." not in script
    assert names["score"] == pytest.approx(
        model.card.scores[model.card.metric if metric == "rmse" else "accuracy"], 0.01
    )
    np.testing.assert_allclose(names["predict"](tmp_path / "coming.csv"), model.predict(coming), rtol=0.01)


def test_the_report_on_a_panel_still_reads_a_tree_beside_its_trend(base, shops, tmp_path):
    shops[0].to_csv(tmp_path / "shops.csv", index=False)
    kb.fit(tmp_path / "shops.csv", algorithm="shallow_tree", horizon="14 days", kb=base.path)
    text = markdown_report(Consultation.resume(base, "shops"))
    assert "over the 14 days from 2024-06-29" in text and "latest level of each 'shop'" in text


def test_the_report_plots_the_backtest_and_reads_the_model_beside_its_trend(base, shops, tmp_path, monkeypatch):
    monkeypatch.setattr("kb.service.panels._do_columns_decide", lambda panel: True)  # so it stays a table of rows
    shops[0].to_csv(tmp_path / "shops.csv", index=False)
    kb.fit(tmp_path / "shops.csv", algorithm="shallow_tree", kb=base.path)
    consultation = Consultation.resume(base, "shops")
    found = service.appraise(consultation)
    assert [row["ahead"] for row in found.backtests.by_distance] == [15, 30, 45, 60]
    assert all(row["model"] < row["baseline"] for row in found.backtests.by_distance)
    assert found.trend.is_logged and found.trend.slope == pytest.approx(0.003, rel=0.2)
    text = markdown_report(consultation)
    assert "rows up to 2024-04-29" in text and "latest level of each 'shop'" in text and "naive forecast" in text
    assert 'class="truth"' in html_report(consultation)


def test_a_dataset_that_was_measured_at_random_is_only_a_forecast_for_later_rows(metal, shops, tmp_path):
    events = shops[0].assign(shop=shops[0].shop % 2)  # two rows for each shop and day, so it is no panel
    events.to_csv(file := tmp_path / "shops.csv", index=False)
    events[40:].to_csv(other := tmp_path / "other.csv", index=False)
    metal("init", "--empty")
    metal("measure", file, "--algorithms", "ridge,knn", "--independent")
    assert "in the order of day" in metal("measure", other, "--algorithms", "ridge,knn").stderr
    at_random, in_time, measured = (
        json.loads(metal("advise", *words, "--format", "json").stdout)
        for words in ([file], [file, "--time", "day"], [other])
    )
    assert at_random["canonical"] and measured["canonical"] and not in_time["canonical"]
    assert [each["dataset"] for each in in_time["neighbours"]] == ["other"]
    assert "another kind" in metal("measure", other, "--independent", status=1).stderr
