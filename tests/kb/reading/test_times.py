"""Dates that are written as numbers or in parts, times that are stray, and counts beside dates."""

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.reading.applying import NewRows
from kb.reading.load import read_table
from kb.reading.stray_times import find_stray_times
from kb.service.goals import with_goal
from kb.types.request import DataRequest, Goal, Split
from solver.errors import MetalError

DAYS = pd.date_range("2022-01-03", periods=200)
WEEKS = pd.date_range("2022-01-03", periods=200, freq="7D")
MONTHS = pd.date_range("2005-01-01", periods=200, freq="MS")
QUARTERS = pd.date_range("1970-01-01", periods=200, freq="QS")
HOURS = pd.date_range("2022-12-25", periods=200, freq="h")


def rising(**columns):
    return pd.DataFrame({name: list(cells) for name, cells in columns.items()}).assign(y=np.arange(200) * 2.5 + 100)


def read(rows, **settings):
    return read_table(DataRequest("frame", **settings), rows)


def in_file_order(table, name):
    return table.attributes.sort_index()[name].tolist()


def read_anew(table, rows, name):
    return pd.concat(batch.attributes for batch in NewRows(table.reading, rows))[name].tolist()


def proposed_split(knowledge_base, rows):
    return service.propose(knowledge_base, service.describe(DataRequest("frame"), rows)).goal.split


@pytest.mark.parametrize(
    ("name", "dates", "form"),
    [("date_key", DAYS, "%Y%m%d"), ("k", DAYS, "%Y%m%d"), ("k", MONTHS, "%Y%m"), ("k", WEEKS, "%G%V")],
)
@pytest.mark.parametrize("kind", [int, str, float])
def test_keys_are_dates_in_training_and_in_new_rows(name, dates, form, kind):
    rows = rising(**{name: dates.strftime(form).astype(kind)})
    table = read(rows)
    assert in_file_order(table, name) == list(dates)
    assert read_anew(table, rows[-1:], name) == [dates[-1]]
    assert read_anew(table, {name: [str(dates[7].date())]}, name) == [dates[7]]


def test_the_name_tells_weeks_from_months_and_a_placeholder_is_missing():
    table = read(rising(week=[202401, 202402, 0, 0] * 50, month=[202401, 202402] * 100))
    assert in_file_order(table, "week")[1:3] == [pd.Timestamp("2024-01-08"), pd.NaT]
    assert in_file_order(table, "month")[1] == pd.Timestamp("2024-02-01")
    assert read_anew(table, {"week": [0] * 4, "month": [202403] * 4}, "week") == [pd.NaT] * 4


@pytest.mark.parametrize(
    "numbers",
    [
        np.arange(200) * 97 + 190_000,
        202401 + np.arange(200) % 12,
        20240101 + np.arange(200) % 90,
        [200110, 200510] * 100,
    ],
)
def test_other_numbers_stay_numbers(numbers):
    assert read(rising(price=numbers)).attributes.price.dtype == float


def test_keys_keep_the_fingerprint_and_the_reading_that_they_had_as_numbers():
    rows = rising(date=DAYS.strftime("%Y%m%d"))
    as_numbers = read(rows, numeric=("date",))
    assert read(rows).fingerprint == as_numbers.fingerprint
    assert read_anew(as_numbers, rows[:1], "date") == [20220103]


@pytest.mark.parametrize(
    ("dates", "parts"),
    [
        (MONTHS, {"YrSold": "%Y", "MoSold": "%m"}),
        (MONTHS, {"Year": "%Y", "Month": "%B"}),
        (WEEKS, {"year": "%G", "week": "%V"}),
        (DAYS, {"year": "%Y", "month": "%m", "day_of_month": "%d"}),
        (HOURS, {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H"}),
    ],
)
def test_a_year_and_its_parts_are_proposed_as_one_date(dates, parts, toy, save):
    rows = rising(**{name: dates.strftime(form) for name, form in parts.items()})
    name = "-".join(parts)
    assert proposed_split(toy, rows) == Split("time", name)
    table = read(rows, goal=Goal(time=name)).with_counter()
    assert list(table.attributes) == [name] and in_file_order(table, name) == list(dates)
    assert read_anew(table, save(rows[list(parts)][-2:].to_csv(index=False)), name) == list(dates[-2:])
    with pytest.raises(MetalError, match="lacks the column"):
        NewRows(table.reading, rows.iloc[:, 1:])


def test_columns_of_different_events_and_days_of_the_week_are_not_joined():
    assert not read(rising(year_built=MONTHS.year, month_sold=MONTHS.month)).joined_dates
    assert list(read(rising(year=DAYS.year, month=DAYS.month, day=DAYS.day_of_week + 1)).joined_dates) == ["year-month"]
    assert list(
        read(rising(year=QUARTERS.year, quarter=QUARTERS.quarter)).joined_dates["year-quarter"].min()[None]
    ) == [QUARTERS[0]]


def test_a_saved_model_of_years_and_months_carries_the_trend_on(base, tmp_path):
    rows = rising(year=MONTHS.year, month=MONTHS.month)
    kb.fit(rows[:197], algorithm="ridge", horizon=3, kb=base.path).save(tmp_path / "m.metal")
    model = kb.load_model(tmp_path / "m.metal")
    assert model.card.split.ahead == "3 months"
    assert model.predict(rows[197:]) == pytest.approx(rows.y[197:], rel=0.01)


@pytest.mark.parametrize("cell", ["", "1900-01-01", "2202-02-22", "2023-12-22", "2022-02-30"])
def test_a_stray_date_is_left_out_and_named_and_the_time_order_stays(cell, base, save):
    rows = rising(date=DAYS.strftime("%Y-%m-%d"))
    rows.loc[50, "date"] = cell
    dataset = service.describe(DataRequest(str(save(rows.to_csv(index=False)))))
    goal = service.propose(base, dataset).goal
    assert goal.split == Split("time", "date")
    in_order = with_goal(dataset, goal)
    assert in_file_order(in_order.rows, "date") == list(DAYS.delete(50))
    assert any(f"line 52 ({repr(cell) if cell else 'empty'})" in note for note in in_order.notes)
    assert with_goal(in_order, Goal(group="")).rows.n_examples == 200


@pytest.mark.parametrize(
    ("times", "n_strays"),
    [
        (np.r_[np.arange(200.0), [-40_000] * 15], 15),
        (np.r_[np.arange(90.0), 365 + np.arange(8)], 0),  # the next season has begun
        (-np.cumsum(1.05 ** np.arange(200)), 0),  # old dates thin out
        (np.r_[np.arange(100.0), [np.nan] * 30], 0),  # too many to leave out
    ],
)
def test_only_a_few_times_beyond_a_jump_are_stray(times, n_strays):
    assert find_stray_times(times, is_dated=True).sum() == n_strays


@pytest.mark.parametrize(
    ("seconds", "kind"),
    [
        (np.r_[np.arange(190) // 10, [2 * 86_400] * 10], "independent"),
        (np.arange(200) // 50 * 7 * 86_400 + np.arange(200) % 50, "independent"),
        (np.arange(200) // 50 * 7 * 86_400, "time"),
        (np.arange(200) * 900, "time"),
    ],
)
def test_stamps_of_bulk_loads_are_no_time_order(seconds, kind, toy):
    stamps = pd.Timestamp("2024-01-01 09:00") + pd.to_timedelta(seconds, "s")
    assert proposed_split(toy, rising(created_at=stamps)).kind == kind


@pytest.mark.parametrize(
    ("name", "mean", "first", "task"),
    [
        ("y", 2, DAYS, "regression"),
        ("breakdowns", 0.4, DAYS.strftime("%Y%m%d"), "regression"),
        ("severity", 2, DAYS, "classification"),
        ("y", 2, np.arange(200) / 7, "classification"),
    ],
)
def test_small_counts_beside_dates_are_numbers(name, mean, first, task):
    table = read(pd.DataFrame({"x": first, name: np.random.RandomState(0).poisson(mean, 200)}))
    assert table.task == task and table.could_be_either_task


@pytest.mark.parametrize(("said", "split"), [({}, Split("time", "date")), ({"independent": True}, Split())])
def test_a_split_that_was_only_proposed_is_proposed_afresh_once_the_cells_are_mended(said, split, base, save):
    rows = rising(date=DAYS, x=np.arange(200) % 7)
    path = save(rows.assign(date=rows.date.where(rows.x > 1)).to_csv(index=False))
    assert kb.advise(path, kb=base.path, **said).goal.split == Split()
    assert kb.advise(path, kb=base.path).goal.split == Split()
    save(rows.to_csv(index=False))
    assert kb.advise(path, kb=base.path).goal.split == split


def test_a_joined_date_stays_the_time_order_as_the_file_grows(base, save):
    rows = rising(year=MONTHS.year, month=MONTHS.month)
    kb.advise(save(rows[:150].to_csv(index=False)), horizon="6 months", kb=base.path)
    goal = kb.advise(save(rows.to_csv(index=False)), kb=base.path).goal
    assert (goal.time, goal.horizon) == ("year-month", "6 months")


def test_single_events_are_ordered_by_their_year_and_series_by_the_joined_date(toy):
    months = MONTHS[np.random.RandomState(0).randint(48, size=200)]
    assert proposed_split(toy, rising(year=months.year, month=months.month)) == Split("time", "year")
    months = MONTHS[np.arange(200) // 4]
    shops = rising(year=months.year, month=months.month, shop="abcd" * 50).drop([5, 77, 130])
    assert proposed_split(toy, shops) == Split("time", "year-month")
