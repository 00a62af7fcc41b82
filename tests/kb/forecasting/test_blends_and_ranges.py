import numpy as np
import pandas as pd
import pytest

from kb.forecasting.backtesting import backtest, plan_backtests
from kb.forecasting.blending import measure_losses, weigh_methods
from kb.forecasting.forecaster import Forecaster
from kb.forecasting.panel import read_panel
from kb.forecasting.ranges import fit_ranges
from tests.kb.forecasting.made_up import make_shops, split_off

HORIZON = 10


def read(table):
    return read_panel(table, table.sales.to_numpy(), "day", ["shop"])


def run_backtests(method, panel):
    backtests = plan_backtests(panel, HORIZON)
    forecaster = Forecaster(method, "day", ["shop"], horizon=HORIZON)
    return backtests, np.array([backtest(forecaster, panel, origin) for origin in backtests.origins])


def make_walks(n_series, common, seed):
    """Random walks of very different sizes, a share of whose steps is common to all."""
    random = np.random.default_rng(seed)
    steps = (1 - common) * random.normal(size=(n_series, 80)) + common * random.normal(size=80)
    values = np.geomspace(1, 1000, n_series)[:, None] * (100 + steps.cumsum(axis=1))
    index = pd.MultiIndex.from_product(
        [range(n_series), pd.date_range("2024-01-01", periods=80)], names=["shop", "day"]
    )
    return pd.DataFrame({"sales": values.ravel()}, index).reset_index()


def forecast_with_ranges(past):
    panel = read(past)
    forecaster = Forecaster("last_value", "day", ["shop"], horizon=HORIZON).fit_panel(panel)
    return forecaster, fit_ranges(panel, *run_backtests("last_value", panel))


def test_a_backtest_knows_nothing_after_its_origin():
    table = make_shops()
    changed = table.assign(sales=table.sales * np.where(table.day >= "2024-04-10", 2, 1))
    forecaster = Forecaster("lag_regression", "day", ["shop"], horizon=HORIZON)
    assert backtest(forecaster, read(changed), 100) == pytest.approx(backtest(forecaster, read(table), 100))


def test_clear_backtests_overrule_the_prior_and_close_ones_do_not():
    panel = read(make_shops())
    losses = {method: measure_losses(panel, *run_backtests(method, panel)) for method in ("last_season", "recent_mean")}
    assert weigh_methods(losses, {"last_season": 0.3, "recent_mean": 0}) == {"last_season": 1}
    close = weigh_methods({"last_season": np.array([0.97]), "lag_boosting": np.array([1.0])})
    assert close["lag_boosting"] == pytest.approx(0.91, abs=0.02)


@pytest.mark.parametrize("losses", [[], [0.0, 0.0], [np.nan]])
def test_backtests_that_tell_nothing_leave_equals_equal(losses):
    assert weigh_methods(dict.fromkeys("ab", np.array(losses)), {"a": 0, "b": 0}) == {"a": 0.5, "b": 0.5}


def test_ranges_hold_for_small_and_large_series_near_and_far():
    past, later = split_off(make_walks(400, 0, seed=0), HORIZON)
    forecaster, ranges = forecast_with_ranges(past)
    series, steps = forecaster.locate(later)
    lows, highs = ranges.bound_rows(forecaster.predict(later), series, steps)
    is_held = later.sales.between(lows, highs)
    for part in (later.shop < 200, later.shop >= 200, steps <= 2, steps >= 9):
        assert is_held[part].mean() == pytest.approx(0.8, abs=0.06)
    assert ranges.growth == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("common", [0, 0.8])
def test_a_totals_range_holds_whether_or_not_the_series_move_together(common):
    held = []
    for seed in range(50):
        past, later = split_off(make_walks(20, common, seed), HORIZON)
        forecaster, ranges = forecast_with_ranges(past)
        low, high = ranges.bound_totals(forecaster.predict(later).sum(keepdims=True), np.zeros(20, int))
        held.append(low[0] <= later.sales.sum() <= high[0])
    assert np.mean(held) == pytest.approx(0.8, abs=0.11)


def test_a_totals_range_holds_the_true_total_where_the_rows_are_medians_of_rare_demand():
    table = make_shops([1] * 100, n_days=80)
    held = []
    for seed in range(20):
        past, later = split_off(table.assign(sales=np.random.default_rng(seed).poisson(0.3, len(table)) * 1.0), HORIZON)
        panel = read(past)
        backtests = plan_backtests(panel, HORIZON)
        ranges = fit_ranges(panel, backtests, np.zeros(backtests.actuals.shape))
        low, high = ranges.bound_totals(np.zeros(1), np.zeros(100, int))
        assert low[0] == 0
        assert high[0] < 400  # 300 are expected
        lows, highs = ranges.bound_totals(np.zeros(100), np.arange(100))
        totals = later.groupby("shop", sort=False).sales.sum()
        held.append([totals.sum() <= high[0], totals.between(lows, highs).mean()])
    assert np.mean(held, axis=0) == pytest.approx([0.9, 0.9], abs=0.1)


@pytest.mark.parametrize("quantile", [0.05, 0.9])
def test_a_range_round_a_quantile_is_that_of_the_outcomes(quantile):
    past, later = split_off(make_shops([100] * 12, noise=0.1), HORIZON)
    panel = read(past)
    backtests = plan_backtests(panel, HORIZON)
    forecaster = Forecaster("lag_regression", "day", ["shop"], horizon=HORIZON, loss="quantile", quantile=quantile)
    made = np.array([backtest(forecaster, panel, origin) for origin in backtests.origins])
    predictions = forecaster.fit_panel(panel).predict(later)
    lows, highs = fit_ranges(panel, backtests, made, is_central=False).bound_rows(
        predictions, *forecaster.locate(later)
    )
    assert [np.mean(later.sales < lows), np.mean(later.sales > highs)] == pytest.approx([0.1, 0.1], abs=0.06)


def test_a_range_allows_for_an_error_that_every_backtest_made():
    past, later = split_off(make_shops([1], n_days=70).assign(sales=100.0 + np.arange(70)), HORIZON)
    forecaster, ranges = forecast_with_ranges(past)
    lows, highs = ranges.bound_rows(forecaster.predict(later), *forecaster.locate(later))
    assert later.sales.between(lows, highs).mean() >= 0.7


def test_a_new_series_may_be_of_any_size():
    past, later = split_off(make_shops([100, 300, 2000]), HORIZON)
    forecaster, ranges = forecast_with_ranges(past)
    row = later[:1].assign(shop="new")
    lows, highs = ranges.bound_rows(forecaster.predict(row), *forecaster.locate(row))
    assert lows[0] < 120
    assert highs[0] > 1700


@pytest.mark.parametrize("sales", [[0.0] * 30, [5.0] * 30, [3.0, 4.0]])
def test_odd_histories_have_finite_ranges(sales):
    table = make_shops([1], n_days=len(sales)).assign(sales=sales)
    _, ranges = forecast_with_ranges(table)
    rows = ranges.bound_rows(np.array(sales[-1:]), np.array([0]), np.array([1]))
    totals = ranges.bound_totals(HORIZON * np.array(sales[-1:]), np.array([0]))
    assert 0 <= rows[0][0] <= sales[-1] <= rows[1][0] < 20
    assert 0 <= totals[0][0] <= totals[1][0] < 200
