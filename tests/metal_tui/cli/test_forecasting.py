import json

import numpy as np
import pandas as pd
import pytest

import kb
from tests.shops import COMING_WEEKS, LEVELS, shop_sales

pytestmark = pytest.mark.few_datasets


@pytest.fixture
def run(metal, base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop_sales().to_csv("sales.csv", index=False)

    def run(*words, data="sales.csv", algorithm="lag_regression", horizon="4 weeks", status=0):
        return metal("forecast", data, algorithm, "--horizon", horizon, *words, kb=base.path, status=status)

    return run


def by_cell(result):
    found = json.loads(result.stdout)["forecasts"]
    return {(row["series"]["shop"], row["time"]): row["prediction"] for row in found}


def test_json_has_each_coming_period_and_totals_that_are_surer_than_their_parts(run):
    found = json.loads(run("--total-by", "Region", "--total-by", "week", "--format", "json").stdout)
    assert list(found) == ["forecasts", "totals", "card", "notes"]
    rows = pd.DataFrame(found["forecasts"])
    assert list(rows) == ["series", "time", "prediction", "low", "high"]
    assert list(rows.time) == 3 * COMING_WEEKS
    assert np.allclose(rows.prediction, [LEVELS[series["shop"]] for series in rows.series], rtol=0.3)
    grand, north, south, *weeks = found["totals"]
    assert [grand["by"], north["by"], south["by"]] == [{}, {"region": "north"}, {"region": "south"}]
    assert [total["by"]["week"] for total in weeks] == COMING_WEEKS
    assert grand["prediction"] == pytest.approx(rows.prediction.sum())
    assert grand["prediction"] == pytest.approx(north["prediction"] + south["prediction"])
    assert rows.low.sum() < grand["low"] < grand["prediction"] < grand["high"]
    assert "promo" not in found["card"]["columns"]
    assert any("leaves out 'promo'" in note and "--future" in note for note in found["notes"])


def test_it_gives_what_fit_and_predict_give_and_python_gives_the_same(run, metal, base):
    history = shop_sales().drop(columns="promo")
    made = kb.forecast(history, "sales", horizon="4 weeks", algorithm="theta", range=0.9, kb=base.path)
    model = kb.fit(history, "sales", horizon="4 weeks", algorithm="theta", kb=base.path)
    assert list(made.forecasts) == ["shop", "week", "prediction", "low", "high"]
    assert np.allclose(model.predict_range(made.forecasts, 0.9), made.forecasts[["prediction", "low", "high"]])
    assert made.totals.prediction.tolist() == pytest.approx([made.forecasts.prediction.sum()])


def test_a_file_gets_safe_csv_while_the_totals_are_shown_and_no_input_is_overwritten(run, tmp_path):
    result = run("-o", "plan.csv")
    lines = (tmp_path / "plan.csv").read_text().splitlines()
    assert lines[0] == "shop,week,prediction,low,high" and lines[1].startswith("'=Elm,2024-07-15,")
    assert result.stdout.startswith("Total sales over 4 weeks, 2024-07-15 to 2024-08-05")
    run("-o", "sales.csv", status=1)
    run("--future", "plan.csv", "-o", "plan.csv", status=1)
    assert (tmp_path / "plan.csv").read_text().splitlines() == lines


def test_a_future_in_another_spelling_is_used_and_what_it_lacks_is_named(run, tmp_path):
    (tmp_path / "plan.csv").write_text(
        "Promo;Shop;Week;sales\n1;OAK ;2024-07-22;\n0;oak;2024-07-15;\n1;Yew;2024-07-15;\n"
    )
    result = run("--future", "plan.csv", "--format", "json")
    found = by_cell(result)
    assert found["Oak", "2024-07-22"] == pytest.approx(600, rel=0.1)
    assert [found["Oak", week] for week in ("2024-07-15", "2024-07-29")] == pytest.approx([400, 400], rel=0.1)
    assert "no row for 10 of the 12 forecasts" in result.stderr and "'Yew'" in result.stderr


def test_a_future_without_series_holds_for_all(run, tmp_path):
    pd.DataFrame({"week": COMING_WEEKS, "promo": [0, 0, 1, 0]}).to_csv("plan.csv", index=False)
    found = by_cell(run("--future", "plan.csv", "--format", "json"))
    lifts = [found[shop, "2024-07-29"] / found[shop, "2024-07-22"] for shop in LEVELS]
    assert lifts == pytest.approx([1.5] * 3, rel=0.1)


def test_a_report_shows_the_forecast_for_the_planned_future(run, metal, base, tmp_path):
    pd.DataFrame({"week": COMING_WEEKS, "promo": 1}).to_csv("plan.csv", index=False)
    total = json.loads(run("--future", "plan.csv", "--format", "json").stdout)["totals"][0]["prediction"]
    assert total == pytest.approx(1.5 * 4 * sum(LEVELS.values()), rel=0.1)
    report = metal("report", "sales", kb=base.path).stdout
    assert f"{total:,.0f}" in report and "as you have planned" in report
    (tmp_path / "plan.csv").unlink()
    report = metal("report", "sales", kb=base.path).stdout
    assert "which cannot be used now" in report and "Plan on a total" not in report


def test_a_list_of_holidays_alone_is_a_future(base):
    history = shop_sales()
    is_feast = history.week.isin(history.week.unique()[::7])
    history["sales"] *= np.where(is_feast, 0.5, 1) / (1 + 0.5 * history.pop("promo"))
    history["holiday"] = np.where(is_feast, "Feast", None)
    future = {"week": ["2024-07-22"], "holiday": ["Feast"]}
    made = kb.forecast(history, "sales", horizon="2 weeks", future=future, algorithm="lag_regression", kb=base.path)
    assert made.overall.predictions == pytest.approx([700, 350], rel=0.15)


@pytest.mark.parametrize(
    ("future", "cause"),
    [
        ("week,promo\n2023-07-17,1\n", "No row is for the periods to forecast, 2024-07-15 to 2024-08-05"),
        ("week,promo\n2024-07-16,1\n", "2024-07-16 names no whole week"),
        ("week,promo\n2024-07-15,1\n2024-07-15,0\n", "different series, add 'shop'"),
        ("shop,promo\nOak,1\n", "lacks the column 'week'"),
        ("week,shop,promo\n2024-07-15,Yew,1\n", "none of the history's series"),
    ],
)
def test_a_future_that_cannot_be_used_is_refused(run, tmp_path, future, cause):
    (tmp_path / "plan.csv").write_text(future)
    assert cause in run("--future", "plan.csv", status=1).stderr


def test_a_total_under_a_quantile_is_less_than_the_sum_of_quantiles(base):
    random = np.random.RandomState(0)
    days = pd.date_range("2024-01-01", periods=150)
    table = pd.DataFrame([(day, f"part {part}") for day in days for part in range(8)], columns=["day", "part"])
    table["used"] = random.normal(100, 20, len(table))
    made = kb.forecast(table, horizon="14 days", quantile=0.9, algorithm="lag_regression", kb=base.path)
    assert made.forecasts.prediction.sum() == pytest.approx(112 * 125.6, rel=0.04)
    total = made.totals.iloc[0]
    assert (total.low + total.high) / 2 == pytest.approx(11_200, rel=0.03)
    assert 11_200 + 1.28 * 20 * 112**0.5 < total.prediction < 0.9 * made.forecasts.prediction.sum()


@pytest.mark.parametrize("times", [{"year": "%Y", "month": "%m"}, {"period": "%Y%m"}])
def test_small_counts_by_year_and_month_are_forecast_as_numbers(run, times):
    months = pd.date_range("2020-01-01", periods=48, freq="MS")
    table = pd.DataFrame({name: months.strftime(form) for name, form in times.items()})
    table.assign(claims=np.random.RandomState(0).randint(0, 3, 48)).to_csv("claims.csv", index=False)
    result = run("--format", "json", data="claims.csv", algorithm="recent_mean", horizon="2 months")
    rows = json.loads(result.stdout)["forecasts"]
    assert [(row["series"], row["time"]) for row in rows] == [({}, "2024-01-01"), ({}, "2024-02-01")]
    assert 0 < rows[0]["prediction"] < 2


def test_a_table_that_is_no_panel_is_refused_with_a_remedy(run, customers_csv):
    random = np.random.RandomState(0)
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.randint(0, 2e7, 300)), "s")
    pd.DataFrame({"at": moments, "kg": random.gamma(3, 9, 300)}).to_csv("events.csv", index=False)
    assert "--every week" in run(data="events.csv", status=1).stderr
    assert "2024-08-19" in run("--every", "week", data="events.csv").stdout
    assert "needs a column of times" in run(data=customers_csv, status=1).stderr
    assert "read as classes" in run("--target", "region", status=1).stderr
    assert "several values of 'promo'" in run("--target", "sales", "--total-by", "promo", status=1).stderr


def test_a_lone_series_may_be_named_by_its_column(base):
    history = shop_sales().query("shop == 'Oak'")
    made = kb.forecast(history, series="shop", horizon="1 week", algorithm="last_value", kb=base.path)
    assert made.forecasts.prediction.tolist() == [history.sales.iloc[-1]]
    assert made.totals.high[0] == made.forecasts.high[0]


def test_a_bare_horizon_is_refused_where_it_may_mean_periods(run):
    assert "could mean days or weeks" in run(horizon="8", status=1).stderr
    assert len(by_cell(run("--format", "json", algorithm="last_value", horizon="28"))) == 4 * len(LEVELS)
