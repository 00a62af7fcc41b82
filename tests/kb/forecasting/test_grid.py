import numpy as np
import pandas as pd
import pytest

from kb.forecasting.grid import find_grid


def as_column(*dates):
    return pd.Series(pd.to_datetime(list(dates)))


@pytest.mark.parametrize(
    ("frequency", "season"),
    [("30min", 48), ("h", 24), ("bh", 8), ("D", 7), ("B", 5), ("W-SUN", 52), ("14D", 26), ("28D", 13), ("MS", 12),
     ("ME", 12), ("QS", 4), ("QE", 4), ("QS-FEB", 4), ("YS", 1), ("YE-JUN", 1)],
)  # fmt: skip
def test_a_calendar_is_found_and_goes_on_as_it_began(frequency, season):
    times = pd.Series(pd.date_range("2001-01-01", periods=200, freq=frequency))
    grid = find_grid(times[:180])
    periods = grid.find_periods(times)
    assert grid.season == season
    assert (np.diff(periods) == 1).all()
    assert (grid.stamp(periods) == times.to_numpy()).all()
    assert grid.is_on(times).all()


def test_a_month_end_is_in_its_own_month_and_the_middle_is_off_the_grid():
    grid = find_grid(pd.Series(pd.date_range("2020-01-01", periods=30, freq="MS")))
    times = as_column("2025-01-01", "2025-01-31", "2025-01-15")
    assert np.ptp(grid.find_periods(times)) == 0
    assert grid.is_on(times).tolist() == [True, True, False]


def test_four_weeks_are_twenty_working_days_and_a_saturday_is_none():
    grid = find_grid(pd.Series(pd.date_range("2024-01-01", periods=60, freq="B")))
    assert grid.count_periods(28) == 20
    assert grid.is_on(as_column("2024-06-07", "2024-06-08")).tolist() == [True, False]


def test_days_stay_days_when_the_clocks_change_or_the_hour_of_reading_varies():
    days = pd.Series(pd.date_range("2024-03-01", periods=60, tz="Europe/Berlin"))
    late = days + pd.to_timedelta(np.random.default_rng(0).integers(400, 500, 60), "min")
    assert (np.diff(find_grid(late).find_periods(late)) == 1).all()


def test_numbered_weeks_have_a_grid_and_a_year():
    grid = find_grid(pd.Series(np.arange(1.0, 120), name="Week no"))
    assert (grid.season, grid.count_periods(8)) == (52, 8)
