"""A forecaster of a panel in use: reviewed, explained, refitted, saved and written as a script."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from kb import service
from kb.delivery import model_file
from kb.model import load_model
from kb.types.request import Goal
from solver.errors import MetalError
from tests.later import delivered
from tests.panels import consult, shop_sales, split_off_later
from tests.simulation import SimulatedWorkers

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]

HISTORY, LATER = split_off_later(shop_sales())
WEEK = pd.Timedelta(days=7)


def forecaster_of(history, algorithms="lag_regression", metric="mase", **goal):
    goal = Goal(time="when", horizon="8 weeks", panel_series=("shop",), **goal)
    return delivered(history, "sales", algorithms, metric, goal)


@pytest.fixture(scope="module")
def model():
    return forecaster_of(HISTORY, "lag_regression theta")


def notes_of(evaluation):
    return " ".join(evaluation.notes)


def single_sales(n_days=420):
    random = np.random.RandomState(0)
    n_rows = 8 * n_days
    times = pd.Timestamp("2023-01-02") + pd.to_timedelta(np.sort(random.randint(24 * n_days, size=n_rows)), "h")
    shops = random.choice(["harbour", "station", "mall", "kiosk"], n_rows, p=[0.4, 0.3, 0.29, 0.01])
    return pd.DataFrame({"when": times, "shop": shops, "sales": random.gamma(9, size=n_rows).round(2)})


def test_a_review_has_the_mase_the_ranges_and_the_naive_forecast(model):
    evaluation = model.evaluate(pd.concat([HISTORY, LATER]))
    units = HISTORY.groupby("shop").sales.apply(lambda sales: sales.diff().abs().mean())
    errors = (LATER.sales - model.predict(LATER)).abs().groupby(LATER.shop).mean()
    ranges = model.predict_range(LATER)
    assert evaluation.rows == len(LATER) and evaluation.score == pytest.approx((errors / units).mean())
    assert evaluation.ranges_held == LATER.sales.between(ranges.low, ranges.high).mean()
    naive = LATER.shop.map(HISTORY.groupby("shop").sales.apply(lambda sales: sales[-8:].mean()))
    assert evaluation.baseline == pytest.approx(((LATER.sales - naive).abs().groupby(LATER.shop).mean() / units).mean())
    assert evaluation.verdict == "holds" and not any(drift.drifted for drift in evaluation.drift)
    assert model.evaluate(LATER.assign(sales=2 * LATER.sales)).verdict == "worse"
    assert not model.evaluate(HISTORY).is_on_new_rows


def test_a_review_names_what_it_leaves_out(model):
    later = LATER.replace({"shop": {"dock": "airport"}})
    later.loc[0, "when"] += pd.Timedelta(days=2)
    later.loc[1, "when"] = None
    evaluation = model.evaluate(later)
    assert evaluation.rows == len(later) - 2
    assert evaluation.score == pytest.approx(model.evaluate(later[2:].query("shop != 'airport'")).score)
    for words in ("No forecast for 2 rows", "such as 'airport'", "MASE leaves out 8 rows", "1 of the series: 'dock'"):
        assert words in notes_of(evaluation)
    assert "never saw" not in notes_of(evaluation) and "gap" not in notes_of(evaluation)


def test_rows_beyond_the_horizon_break_no_promise(model):
    far = LATER.assign(when=LATER.when + 8 * WEEK, sales=3 * LATER.sales)
    evaluation = model.evaluate(pd.concat([LATER, far]))
    within = model.evaluate(LATER)
    assert (evaluation.verdict, evaluation.score, evaluation.range) == ("holds", within.score, within.range)
    assert "On all 80, MASE is" in notes_of(evaluation)
    assert model.evaluate(far).verdict == "too_few"


def test_a_rival_is_a_column_or_a_model(model):
    assert model.evaluate(LATER.assign(plan=LATER.sales + 1), "plan").against.verdict == "worse"
    rival = forecaster_of(HISTORY, "last_value")
    assert model.evaluate(LATER, rival).against.score == pytest.approx(rival.evaluate(LATER).score)


def test_absent_periods_count_as_0_if_they_did_in_training():
    history, later = split_off_later(shop_sales(size=0.3).drop(columns=["price", "sky"]))
    model = forecaster_of(history[history.sales > 0], "recent_mean", "rmse")
    expected = np.sqrt(np.mean((later.sales - model.predict(later)) ** 2))
    evaluation = model.evaluate(later[later.sales > 0], model)
    assert evaluation.rows == len(later) and evaluation.score == evaluation.against.score == pytest.approx(expected)
    extract = later[(later.sales > 0) & (later.shop == "dock")]
    assert model.evaluate(extract).rows == len(extract)


def test_later_events_are_added_up():
    events = single_sales()
    cut = pd.Timestamp("2023-01-02") + 52 * WEEK
    model = forecaster_of(events[events.when < cut], "recent_mean", "rmse", every="week")
    later = events[events.when >= cut]
    weeks = later.when.dt.to_period("W").dt.start_time
    sums = later.sales.groupby([weeks, later.shop]).sum().unstack(fill_value=0).stack().reset_index(name="sales")
    evaluation = model.evaluate(later.assign(plan=2 * later.sales), "plan")
    assert evaluation.rows == 32
    assert evaluation.score == pytest.approx(np.sqrt(np.mean((sums.sales - model.predict(sums)) ** 2)))
    assert evaluation.against.score > 100
    assert model.evaluate(later[later.when < cut + 7.3 * WEEK]).rows == 28
    with pytest.raises(MetalError, match="too few to tell whether a week is complete"):
        model.evaluate(later[:20])


def test_a_row_without_a_period_costs_no_other_its_forecast(model):
    rows = LATER.copy()
    rows.loc[0, "when"] = None
    with pytest.warns(UserWarning, match="No forecast for 1 row"):
        ranges = model.predict_range(rows)
    assert ranges.iloc[0].isna().all() and ranges[1:].equals(model.predict_range(LATER)[1:])
    assert 0 not in set(model.reasons(rows).row)
    with pytest.raises(MetalError, match="forecasts each week as a whole"):
        model.predict(LATER.assign(when=LATER.when + pd.Timedelta(days=1)))


def test_a_missing_price_is_that_usual_in_its_series():
    history, later = (each.assign(price=each.price * np.where(each.shop == "dock", 9, 1)) for each in (HISTORY, LATER))
    model = forecaster_of(history)
    ratios = model.predict(later.assign(price=np.nan)) / model.predict(later)
    assert ratios.min() > 0.7 and ratios.max() < 1.4
    with pytest.raises(MetalError, match="lacks the column 'price'"):
        model.predict(later.drop(columns="price"))


def test_reasons_find_the_shop_and_the_price(model):
    reasons = model.reasons(LATER, 4).join(LATER, on="row")
    of_shop = reasons[reasons.column == "shop"].groupby("shop").effect.mean()
    of_price = reasons[reasons.column == "price"].groupby("price").effect.mean()
    assert of_shop["harbour"] < 0 < of_shop["dock"] and of_price[5] < 0 < of_price[4]


def test_refitting_mends_the_rows_and_renews_the_panel(model):
    spoiled = pd.concat([HISTORY, LATER], ignore_index=True).replace({"shop": {"dock": "airport"}})
    spoiled.loc[len(spoiled) - 7, "sales"] *= 100
    refitted = clone(model).fit(spoiled, spoiled.sales)
    coming = LATER.replace({"shop": {"dock": "airport"}}).assign(when=LATER.when + 8 * WEEK)
    assert refitted.predictor.panel.last_period == model.predictor.panel.last_period + 8
    np.testing.assert_allclose(refitted.predict(coming), model.predict(LATER), rtol=0.25)
    np.testing.assert_allclose(clone(model).fit(HISTORY, HISTORY.sales).predict(LATER), model.predict(LATER))
    assert cross_val_score(model, HISTORY, HISTORY.sales, cv=TimeSeriesSplit(2, test_size=40)).min() > 0.9
    with pytest.raises(MetalError, match="cannot weigh"):
        clone(model).fit(HISTORY, HISTORY.sales, HISTORY.price)


def test_the_file_predicts_alike_and_without_statsmodels(model, tmp_path):
    model.save(path := tmp_path / "sales.metal")
    loaded = load_model(path)[0]
    assert loaded.predict_range(LATER).equals(model.predict_range(LATER))
    assert loaded.evaluate(LATER) == model.evaluate(LATER)
    assert min(model_file.read_index(path).probe["when"]) > model.card.last_time
    LATER.to_csv(rows := tmp_path / "later.csv", index=False)
    code = "import sys, kb; kb.load_model(sys.argv[1]).predict_range(sys.argv[2]); print(*sys.modules)"
    assert "statsmodels" not in subprocess.check_output([sys.executable, "-c", code, path, rows], text=True).split()


@pytest.mark.parametrize("n_parts", [0, 2])
def test_a_file_without_its_panel_is_damaged(model, n_parts, tmp_path):
    model.save(path := tmp_path / "sales.metal")
    index = model_file.read_index(path)
    with path.open("wb") as file:
        model_file.write_model(file, index, model.predictor.pipelines[:n_parts])
    with pytest.raises(MetalError, match="damaged"):
        load_model(path)


def spoil(history):
    history = history.assign(region=np.where(history.shop == "dock", "south", "north")).drop(index=[17, 101])
    history.loc[200, "sales"] *= 100
    return history


@pytest.mark.parametrize(
    ("algorithm", "metric", "goal", "needs_metal"),
    [
        (None, None, {}, False),
        ("lag_boosting", "pinball", {"quantile": 0.8}, False),
        ("ridge", None, {}, False),
        ("theta", None, {}, True),
        ("lag_regression", "rmse", {"every": "week", "series": ["shop"]}, False),
    ],
)
def test_the_script_gives_the_forecasts_and_the_score(base, tmp_path, algorithm, metric, goal, needs_metal):
    history = single_sales(364) if "every" in goal else spoil(HISTORY)
    history = history.assign(price=history.price.map("${:.2f}".format)) if needs_metal else history
    history.to_csv(tmp_path / "rows.csv", index=False)
    later = LATER.copy()
    later.loc[0, "when"] = None
    later.loc[1, ["price", "sky"]] = None
    later.loc[2, "shop"] = "airport"
    later.to_csv(tmp_path / "later.csv", index=False)
    consultation = consult(base, tmp_path / "rows.csv", metric, **goal)
    model = service.fit(consultation, SimulatedWorkers(), algorithm)
    script = {"__name__": "script"}
    exec(source := service.write_script(consultation, model.card.algorithm), script)
    assert ("Reader" in script) == needs_metal and "from kb." not in source and "from solver" not in source
    np.testing.assert_allclose(script["predict"](tmp_path / "later.csv"), model.predict(later), rtol=1e-9)
    # The card's score of a blend is under weights that each backtest had no part in.
    tolerance = 0.2 if model.card.members else 1e-9
    assert script["score"] == pytest.approx(model.card.scores[model.card.goal_metric.key], rel=tolerance)


def test_the_script_counts_days_on_the_local_clock(base, tmp_path):
    frame = shop_sales(pd.date_range("2023-01-02", periods=60, freq="7D", tz="Europe/Vienna"), shops=["a", "b"])
    frame[:-16].to_csv(tmp_path / "rows.csv", index=False)
    frame[-16:].to_csv(tmp_path / "later.csv", index=False)
    consultation = consult(base, tmp_path / "rows.csv")
    model = service.fit(consultation, SimulatedWorkers(), "last_season")
    script = {"__name__": "script"}
    exec(service.write_script(consultation, "last_season"), script)
    assert model.evaluate(tmp_path / "later.csv").rows == 16
    assert list(script["predict"](tmp_path / "later.csv")) == list(model.predict(tmp_path / "later.csv"))


@pytest.mark.parametrize("column", ["shop", "manager"])
def test_a_file_holds_no_rare_level_and_no_mail_address_unless_it_is_named_a_series(base, column):
    history = HISTORY.assign(manager=HISTORY.sky.str.upper(), sky=HISTORY.sky.mask(HISTORY.index == 9, "tornado"))
    history[column] += "@example.org"
    consultation = consult(base, history, as_symbolic=[column])
    model = service.fit(consultation, SimulatedWorkers(), "ridge" if column == "shop" else "lag_regression")
    content = pickle.dumps(model.predictor)
    assert b"example.org" not in content and b"tornado" not in content
