import numpy as np
import pandas as pd
import pytest

from kb.forecasting.characteristics import characterise_panel
from kb.forecasting.events import add_up_events
from kb.forecasting.grid import make_grid
from kb.forecasting.keys import propose_series_columns
from kb.forecasting.panel import find_ceiling, read_panel
from solver.errors import MetalError
from tests.kb.forecasting.made_up import make_months, make_shops


def read(table, known=()):
    return read_panel(table, table.sales.to_numpy(float), "day", ["shop"], known)


def list_mends(panel):
    return {mend.kind: mend.rows.tolist() for mend in panel.mends}


def test_series_of_four_columns_are_found_beside_a_flag_and_a_column_that_adds_nothing():
    levels = [pd.date_range("2024-01-01", periods=30, freq="7D"), list("NSW"), [1, 2, 3], list("ab"), list("xy")]
    table = pd.MultiIndex.from_product(levels, names=["week", "region", "item", "channel", "size"]).to_frame(
        index=False
    )
    table["promotion"] = np.random.default_rng(0).integers(0, 2, len(table))
    table["coast"] = np.where(table.region == "N", "yes", "no")
    assert propose_series_columns(table, "week") == ("region", "item", "channel", "size")


def test_one_series_needs_no_column_and_single_events_are_no_panel():
    random = np.random.default_rng(0)
    assert propose_series_columns(make_shops([5]).drop(columns="sales"), "day") == ()
    for unit, reach in (("D", 60), ("s", 10**7), ("s", 20)):
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, reach, 600), unit)
        events = pd.DataFrame({"day": times, "shop": random.choice(list("abc"), 600), "x": random.normal(size=600)})
        assert propose_series_columns(events, "day") is None


@pytest.mark.parametrize("table", [make_shops(), make_months(), make_shops(noise=0.3)])
def test_a_clean_panel_is_left_as_it_is(table):
    assert read(table).mends == ()


@pytest.mark.parametrize("stray", [None, "1900-01-01", "2204-03-01", "2025-03-01", "2023-03-01"])
def test_a_stray_date_is_left_out_and_named(stray):
    table = make_shops()
    table.loc[60, "day"] = pd.Timestamp(stray)
    panel = read(table)
    assert list_mends(panel) == {"stray time": [60], "absent": [-1]}
    assert panel.n_periods == 140
    assert propose_series_columns(table.drop(columns="sales"), "day") == ("shop",)


def test_a_reopening_after_a_long_closure_is_no_stray():
    table = make_shops()
    assert read(table[~table.day.between("2024-03-20", "2024-05-10")]).n_periods == 140


def test_the_first_hour_after_a_weekend_is_no_stray():
    hours = pd.date_range("2024-01-01", "2024-03-04 09:00", freq="bh")
    assert read(make_shops([50], n_days=len(hours)).assign(day=hours)).mends == ()


@pytest.mark.parametrize("factor", [10, 100, 0.1, -100])
@pytest.mark.parametrize("row", [50, 139])
def test_a_mistyped_cell_is_replaced_and_named(row, factor):
    table = make_shops()
    table.loc[row, "sales"] *= factor
    panel = read(table)
    assert list_mends(panel) == {"typo": [row]}
    assert 300 < panel.values[0, row] < 500
    assert panel.floor == 0


def test_peaks_that_something_explains_are_kept():
    promoted = make_shops().assign(promotion=0)
    promoted.loc[50, ["sales", "promotion"]] = 4000, 1
    everywhere = make_shops()
    everywhere.loc[everywhere.day == "2024-03-01", "sales"] *= 10
    yearly = make_shops([400], n_days=730)
    yearly.loc[yearly.day.isin(pd.to_datetime(["2024-11-29", "2025-11-28"])), "sales"] *= 10
    launched = make_shops()
    launched.loc[137:139, "sales"] *= 10
    for panel in (read(promoted, ["promotion"]), read(everywhere), read(yearly), read(launched)):
        assert panel.mends == ()


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_an_unfinished_month_is_left_out_and_is_not_forecast(share):
    table = make_months()
    table.loc[table.day == table.day.max(), "sales"] *= share
    panel = read(table)
    assert list_mends(panel) == {"unfinished": [71, 143]}
    assert panel.make_coming_rows(table, 2).day.min() == pd.Timestamp("2024-01-01")


def test_a_dull_january_is_finished():
    table = make_months()
    assert read(table[table.day <= "2023-01-01"]).mends == ()


def test_absent_counts_are_zeros_from_a_series_first_row_on():
    table = make_shops([1, 2, 3])
    table["sales"] = np.random.default_rng(0).poisson(table.sales)
    sold = table[(table.sales > 0) & ((table.shop != "shop 0") | (table.day >= "2024-02-01"))]
    panel = read(sold)
    rows, y = panel.make_rows(sold)
    assert np.isnan(panel.values[0, :31]).all()
    assert y[rows.shop == "shop 2"].tolist() == table.sales[table.shop == "shop 2"].tolist()


@pytest.mark.parametrize("sales", [lambda sales: sales.round(), lambda sales: sales / 400, lambda sales: sales // 300])
def test_absent_rows_are_missing_among_large_counts_amounts_or_written_zeros(sales):
    table = make_shops()
    panel = read(table.assign(sales=sales(table.sales)).drop(index=[20, 21]))
    assert np.isnan(panel.values[0, 20:22]).all()


def test_a_blank_count_is_no_zero():
    table = make_shops([2, 3]).assign(sales=lambda table: np.ceil(table.sales))
    table.loc[20, "sales"] = np.nan
    assert np.isnan(read(table).values[0, 20])


def test_only_live_series_have_coming_periods():
    table = make_shops()
    table = table[(table.shop != "shop 1") | (table.day < "2024-04-01")]
    coming = read(table).make_coming_rows(table, 2)
    assert coming.shop.tolist() == ["shop 0", "shop 0", "shop 2", "shop 2"]
    assert coming.day.astype(str).tolist() == ["2024-05-20", "2024-05-21"] * 2


def test_shares_have_a_ceiling_and_small_amounts_have_none():
    values = np.array([20.5, 97.0])
    assert find_ceiling(values, "sales") == np.inf
    assert find_ceiling(values, "Occupancy") == find_ceiling(values, is_percentage=True) == 100
    assert find_ceiling(values / 100) == 1


def test_uneven_times_are_refused_with_the_remedy():
    table = make_shops([5]).assign(day=np.random.default_rng(0).uniform(size=140))
    with pytest.raises(MetalError, match="add them up by period"):
        read(table)


def test_sales_are_added_up_by_whole_weeks():
    times = pd.date_range("2024-01-04 10:00", "2024-02-06 18:00", freq="12h")
    sales = pd.DataFrame({"day": [*times, pd.Timestamp("2024-01-21 23:00")], "shop": ["a"] * len(times) + ["b"]})
    rows, sums, mends = add_up_events(sales, np.full(len(sales), 2.0), "day", ["shop"], make_grid("week"))
    assert rows.day.dt.day.tolist() == [8, 15, 22, 29, 15, 22, 29]
    assert sums.tolist() == [28, 28, 28, 28, 2, 0, 0]
    assert [(mend.kind, len(mend.rows)) for mend in mends] == [("unfinished", 11)]


def test_characteristics_tell_a_season_from_noise_and_see_what_a_column_explains():
    table = make_shops()
    random = np.random.default_rng(1)
    seasonal = characterise_panel(read(table), 14)
    promotion = random.uniform(size=len(table)) < 0.2
    promoted = table.assign(promotion=promotion, sales=random.normal(100, 3, len(table)) * (1 + promotion))
    flat = characterise_panel(read(promoted, ["promotion"]), 14)
    assert (seasonal.n_series, seasonal.length_in_seasons, seasonal.horizon_share) == (3, 20, 0.1)
    assert seasonal.season_strength > 0.9 > 0.1 > flat.season_strength
    assert flat.known_strength > 0.9 > seasonal.known_strength
