import numpy as np
import pandas as pd
import pytest
import skops.io

from kb.forecasting.forecaster import METHODS, Forecaster
from kb.forecasting.panel import measure_naive_errors
from tests.kb.forecasting.made_up import make_months, make_shops, measure_miss, split_off

SEASONAL = ["ets", "theta", "mstl", "lag_regression", "lag_boosting"]


def fit(method, table, horizon=14, **settings):
    return Forecaster(method, "day", ["shop"], horizon=horizon, **settings).fit(table, table.sales.to_numpy())


def promote(table):
    offers = np.random.default_rng(1).choice(["none", "leaflet"], len(table), p=[0.85, 0.15])
    return table.assign(offer=offers, sales=table.sales * np.where(offers == "leaflet", 2, 1))


@pytest.fixture(scope="module")
def promoted():
    past, later = split_off(promote(make_shops()), 14)
    return fit("lag_boosting", past, known=["offer"]), past, later


def test_the_naive_forecasts_are_what_they_say():
    past, later = split_off(make_shops([100]), 14)
    assert fit("last_value", past).predict(later) == pytest.approx([past.sales.iloc[-1]] * 14)
    assert fit("last_season", past).predict(later) == pytest.approx(np.tile(past.sales[-7:], 2))
    assert fit("recent_mean", past).predict(later) == pytest.approx([past.sales[-14:].mean()] * 14)


@pytest.mark.parametrize("method", SEASONAL)
def test_december_is_forecast_in_december_also_at_month_ends(method):
    past, later = split_off(make_months(), 12)
    month_ends = later.assign(day=later.day + pd.offsets.MonthEnd(0))
    assert measure_miss(fit(method, past, 12).predict(month_ends), later) < 0.055


@pytest.mark.parametrize("method", SEASONAL)
def test_each_series_keeps_its_own_scale_and_level(method):
    table = make_shops([8, 15_000, 300, 300, 300])
    table.loc[(table.shop == "shop 2") & (table.day >= "2024-04-10"), "sales"] *= 1.6
    table.loc[(table.shop == "shop 3") & (table.day < "2024-03-25"), "sales"] = 0
    table.loc[(table.shop == "shop 4") & (table.day >= "2024-04-10"), "sales"] = 0
    past, later = split_off(table, 14)
    past.loc[124, "sales"] *= 100
    errors = (fit(method, past).predict(later) - later.sales).abs().groupby(later.shop).mean()
    assert (errors / [8, 15_000, 480, 300, 300]).max() < 0.1


@pytest.mark.parametrize("method", ["ets", "lag_regression"])
def test_a_promotion_is_forecast_where_it_is_planned(method):
    past, later = split_off(promote(make_shops()), 14)
    assert measure_miss(fit(method, past, known=["offer"]).predict(later), later) < 0.04


def test_rows_are_predicted_alike_in_any_order_and_alone(promoted):
    forecaster, _, later = promoted
    predictions = forecaster.predict(later)
    assert measure_miss(predictions, later) < 0.04
    assert forecaster.predict(later[::-1].astype({"shop": "category"})) == pytest.approx(predictions[::-1])
    assert forecaster.predict(later[20:21]) == pytest.approx(predictions[20:21])
    assert forecaster.predict(later[:0]).shape == (0,)


def test_rows_outside_the_tables_get_sensible_predictions(promoted):
    forecaster, past, later = promoted
    assert measure_miss(forecaster.predict(past), past) < 0.05
    assert measure_miss(forecaster.predict(later.assign(day=later.day + pd.Timedelta(weeks=30))), later) < 0.05
    first = later[later.shop == "shop 0"]
    assert measure_miss(forecaster.predict(first.assign(shop="new")), first) < 0.05
    assert 200 < forecaster.predict(first[:1].assign(day=pd.NaT, offer=None))[0] < 700


def test_a_saved_model_holds_no_statistics_library(promoted):
    boosted, past, later = promoted
    for forecaster in (boosted, fit("ets", past)):
        packed = skops.io.dumps(forecaster)
        types = skops.io.get_untrusted_types(data=packed)
        assert {name.split(".")[0] for name in types} <= {"kb", "sklearn", "numpy", "functools"}
        assert skops.io.loads(packed, trusted=types).predict(later).tolist() == forecaster.predict(later).tolist()


def test_christmas_is_learned_and_not_repeated_beyond_the_horizon():
    table = make_shops(n_days=760)
    table.loc[table.day.dt.strftime("%m-%d") == "12-25", "sales"] *= 0.3
    forecaster = fit("theta", table[table.day < "2025-12-15"])
    for days in (table[table.day == "2025-12-25"], table[table.day > "2026-01-01"]):
        assert measure_miss(forecaster.predict(days), days) < 0.1


def test_a_new_level_before_christmas_is_no_holiday_effect():
    table = make_shops([400], n_days=380)
    table.loc[table.day >= "2024-12-11", "sales"] *= 1.5
    past, later = split_off(table, 14)
    assert measure_miss(fit("theta", past).predict(later), later) < 0.06


def test_a_month_with_more_working_days_sells_more():
    table = make_months(n_years=8)
    months = table.day.to_numpy("datetime64[M]")
    table["sales"] *= np.busday_count(months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]"))
    past, later = split_off(table, 12)
    assert measure_miss(fit("lag_regression", past, 12).predict(later), later) < 0.03


def test_each_loss_aims_at_its_own_figure_of_rare_demand():
    table = make_shops([0.3] * 12, n_days=112)
    table["sales"] = np.random.default_rng(0).poisson(0.3, len(table)).astype(float)
    past, later = split_off(table, 14)

    def average_prediction(method, **settings):
        return fit(method, past, **settings).predict(later).mean()

    assert average_prediction("lag_boosting") < 0.05
    assert average_prediction("lag_boosting", loss="squared") == pytest.approx(past.sales.mean(), abs=0.06)
    assert average_prediction("lag_boosting", loss="poisson") == pytest.approx(past.sales.mean(), abs=0.06)
    assert average_prediction("lag_boosting", loss="quantile", quantile=0.9) == pytest.approx(1, abs=0.25)
    assert average_prediction("intermittent") == pytest.approx(past.sales.mean(), abs=0.06)


def test_a_share_stays_within_its_bounds():
    table = make_shops([1], noise=0).assign(sales=np.linspace(0.3, 1.1, 140))
    past, later = split_off(table, 20)
    assert fit("lag_regression", past, 20).predict(later).max() == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sales", [[0.0] * 30, [5.0] * 30, [3.0, 4.0], np.sin(np.arange(30)) - 0.5])
def test_odd_histories_give_forecasts_of_their_own_size(method, sales):
    table = make_shops([1], n_days=len(sales)).assign(sales=sales)
    predictions = fit(method, table, 3).predict(make_shops([1, 1], n_days=50))
    assert (np.abs(predictions - np.mean(sales)) <= np.ptp(sales) + 0.01).all()


def test_a_series_unit_is_its_change_over_a_season_and_a_constant_one_has_none():
    units = measure_naive_errors(np.array([[1.0, 5, 3, 7], [100, 100, 300, 300], [4, 4, 4, 4]]), 2)
    np.testing.assert_array_equal(units, [2, 200, np.nan])


@pytest.mark.parametrize("method", ["theta", "lag_regression"])
def test_demand_rises_with_both_cold_and_heat(method):
    table = make_shops([100], n_days=300, noise=0.01)
    table["degrees"] = np.random.default_rng(1).uniform(0, 36, len(table))
    table["sales"] *= 1 + 0.03 * np.abs(table.degrees - 18)
    past, later = split_off(table, 14)
    assert measure_miss(fit(method, past, known=["degrees"]).predict(later), later) < 0.03  # a straight effect: 0.11


@pytest.mark.parametrize("method", ["lag_regression", "lag_boosting"])
def test_mean_forecasts_of_rare_and_lumpy_demand_add_up(method):
    table = make_shops([1] * 150, n_days=74)
    random = np.random.default_rng(0)
    chances = np.repeat(random.uniform(0.02, 0.2, 150), 74)
    table["sales"] = (random.uniform(size=len(table)) < chances) * random.geometric(0.2, len(table)).astype(float)
    past, later = split_off(table, 14)
    total = fit(method, past, loss="squared").predict(later).sum()
    assert total == pytest.approx(14 * 5 * chances[::74].sum(), rel=0.12)
