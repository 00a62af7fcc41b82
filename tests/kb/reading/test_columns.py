import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.reading.applying import NewRows
from kb.reading.load import read_table
from kb.reading.spelling import read_number
from kb.types.request import DataRequest
from solver.errors import MetalError

AMOUNTS = [str(3 * at * at) for at in range(40)]


@pytest.mark.parametrize(
    ("cells", "name", "role", "reason", "unsure"),
    [
        (range(100, 140), "customer_id", "ignored", "identifier", False),
        (range(1980, 2020), "serial", "ignored", "identifier", True),
        (range(1980, 2020), "year", "numeric", "numbers", False),
        (AMOUNTS, "OrderID", "ignored", "identifier", True),
        (AMOUNTS, "paid", "numeric", "numbers", False),
        ([1, 2, 3, 4] * 10, "store_id", "symbolic", "codes", True),
        *(
            ([4109, 10115, 50667, 80331] * 10, name, "symbolic", "codes", True)
            for name in ("zip", "PLZ", "Postal Code", "store_no", "productNumber", "code", "id_tienda", "Store", "sku")
        ),
        *(
            ([1, 2, 30, 400] * 10, name, "numeric", "numbers", False)
            for name in ("floor_no", "visit_number", "number_of_stores", "lines_of_code", "stores", "week_id", "paid")
        ),
        ([1.5, 2, 3, 4] * 10, "code", "numeric", "numbers", False),
        ([0, 1] * 20, "has_code", "numeric", "numbers", False),
        ([f"C-{at:x}z" for at in range(40)], "ref", "ignored", "identifier", True),
        ([10**18 + at for at in range(40)], "ref", "ignored", "identifier", True),
        ([f"it was all\nvery late, {at}" for at in range(40)], "x", "text", "free text", False),
        (["01067", "50667"] * 20, "x", "symbolic", "categories", True),
        (["0", "1", "2"] * 13 + ["3+"], "x", "symbolic", "categories", True),
        (["5 ms", "2 s"] * 20, "x", "symbolic", "categories", False),
        (["1.2.10", "1.3.11"] * 20, "x", "symbolic", "categories", False),
        (["True", "FALSE"] * 20, "x", "symbolic", "yes or no", False),
        (["None", "-", "some", "?"] * 10, "x", "symbolic", "categories", False),
        (["x", ""] * 20, "x", "symbolic", "one value, or missing", False),
        (["-7", "NA"] * 20, "x", "symbolic", "one value, or missing", False),
        (["7", "7.0"] * 20, "x", "ignored", "constant", False),
        (["", "null"] * 20, "x", "ignored", "empty", False),
        (["", "Null"] * 20, "x", "ignored", "empty", False),
    ],
)
def test_roles(cells, name, role, reason, unsure, load_column):
    table, column, _ = load_column(cells, name)
    assert (column.role, column.reason, column.unsure) == (role, reason, unsure)
    assert not unsure or any(name in note for note in table.notes)


@pytest.mark.parametrize("gap", ["", "?", "NA", "n/a", "NaN", "null", "inf", "-Infinity", " ", "-", "None"])
def test_gaps_among_numbers(gap, load_column):
    table, column, values = load_column([gap, *AMOUNTS[1:]])
    assert (column.role, table.notes, table.missing_share) == ("numeric", (), 1 / 80)
    assert np.isnan(values[0])


def test_a_slip_among_numbers_is_a_gap_and_is_named(load_column):
    table, column, values = load_column([*AMOUNTS, "about 7"])
    assert (column.role, column.unsure, np.isnan(values.iloc[-1])) == ("numeric", True, True)
    assert "'about 7'" in table.notes[0]


def test_the_whole_column_decides(load_column):
    assert load_column([1, 2] * 1500 + [2.7])[2].iloc[-1] == 2.7
    assert load_column([1, 2] * 200 + ["low", "high"] * 100)[1].n_levels == 4


def test_roles_can_be_overruled(load_column):
    assert load_column([1, 2, 10] * 5, symbolic=("X",))[2].cat.codes[:3].tolist() == [0, 2, 1]
    assert load_column(range(40), numeric=("x",), ignore=("x",))[2].tolist() == list(range(40))
    assert load_column(["01067", "50667"] * 10, numeric=("x",))[2][0] == 1067
    assert load_column(AMOUNTS, ignore=("x",))[1].reason == "as asked"
    assert np.isnan(load_column(["1", "2", "many"] * 5, numeric=("x",))[2][2])
    with pytest.raises(MetalError, match="holds text like 'red'"):
        load_column(["red", "blue"] * 10, numeric=("x",))


def test_spellings_are_merged_aloud_unless_kept_apart(load_column):
    table, column, _ = load_column(["RED", "Red", "b"] * 5)
    assert (column.n_levels, column.unsure) == (2, True)
    assert "'RED' and 'Red' count as one" in table.notes[0]
    assert load_column(["RED", "Red", "b"] * 5, symbolic=("x",))[1].n_levels == 3


def test_an_ambiguous_date_is_asked_about(load_column):
    cells = ["01/02/1970", "03/01/1970"] * 6
    with pytest.raises(MetalError, match="Line 2, column 'x': '01/02/1970'") as refusal:
        load_column(cells)
    assert refusal.value.remedies[0].setting == "date_order"
    assert load_column(cells, ignore=("x",))[1].role == "ignored"
    table, column, values = load_column(cells, date_order="mdy")
    assert (column.unsure, values[0], table.notes) == (False, pd.Timestamp("1970-01-02"), ())


def test_dates_may_mix_spellings_and_zones(load_column):
    values = load_column(["1970-01-02T06:00:00+06:00", "3 January 1970", "13/01/1970 12:00", "Feb 1, 1970"] * 3)[2]
    assert values[:4].tolist() == list(
        map(pd.Timestamp, ["1970-01-02", "1970-01-03", "1970-01-13 12:00", "1970-02-01"])
    )


@pytest.mark.parametrize(
    ("cells", "second"),
    [
        ([f"{month}/1/{year}" for year in (2019, 2020) for month in range(1, 13)], "2019-02-01"),
        ([f"1/{month}/{year}" for year in (2019, 2020) for month in range(1, 13)], "2019-02-01"),
        ([f"{day}.03.2019" for day in range(1, 13)], "2019-03-02"),
    ],
)
def test_the_dates_themselves_can_settle_their_order(cells, second, load_column):
    assert load_column(cells)[2][1] == pd.Timestamp(second)


def test_another_column_settles_the_order(load):
    rows = [[f"{at}/2/2020", f"1/{at + 12}/2020", at % 2] for at in range(1, 13)]
    assert load([["x", "other", "y"], *rows]).attributes["x"].max() == pd.Timestamp("2020-12-02")


@pytest.mark.parametrize("settings", [{"target": "y"}, {"target": "x"}, {"ignore": ("x",), "time": "x"}])
def test_an_ambiguous_number_is_asked_about(settings, load):
    text = "x;w;y\n5;1;\n" + "1.250;1;a\n999;2;b\n" * 6
    with pytest.raises(MetalError, match=r"Line 3, column 'x': '1\.250'.*decimal="):
        load(text, **settings)
    assert load(text, decimal=",").attributes["x"].max() == 1250


def test_a_late_cell_of_another_column_settles_the_mark(load):
    assert load("x;w;y\n" + "1.250;1;a\n999;2;b\n" * 80 + "5;0,5;a\n").attributes["x"].max() == 1250


@pytest.mark.parametrize(
    "years",
    [range(1941, 2000), range(1932, 2008), range(1945, 1960), range(1995, 2056), range(2025, 2050), [1970, 2024]],
)
def test_years_of_two_digits_stay_together(years, load_column):
    values = load_column([f"25/03/{year % 100:02}" for year in years] * 5)[2]
    assert values.dt.year.tolist() == [*years] * 5


@pytest.mark.parametrize("word", ["today", "now"])
def test_no_cell_is_read_from_the_clock(word, load_column):
    assert pd.isna(load_column([word] + [f"{day}/03/2020" for day in range(1, 30)])[2][0])


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from([".,", ",.", ", ", ".'"]), st.sampled_from(["", "$", "€"]))
def test_grouped_numbers_round_trip(cents, marks, currency):
    text = currency + f"{cents / 100:,.2f}".translate(str.maketrans(".,", marks))
    assert read_number(text, ".") == read_number(text, ",") == (cents / 100, currency)


@pytest.mark.parametrize("text", ["1,2,3", "10-14", "1.2.3", "(12", "12:30", "A1", "1/2", "12 34", "."])
def test_what_is_no_number(text):
    assert read_number(text, ".") is None


@pytest.mark.parametrize(
    ("cells", "n_levels"),
    [
        (["Bb", "BB", "bb", "Cc"], 4),
        (["mW", "MW", "kW"], 3),
        (["q", "Q"], 2),
        (list("abcdefghijABCDEFGHIJ"), 20),
        (["no", "No", "NO", "yes"], 2),
        (["m", "M", "f", "F"], 2),
        (["x", "X", ""], 1),
        ([f"-{2**60 + at}" for at in range(3)], 3),
    ],
)
def test_values_that_differ_in_meaning_stay_apart(cells, n_levels, load_column):
    assert load_column(cells * 6)[1].n_levels == n_levels


def test_symbolic_numbers_keep_their_spellings_apart(load_column):
    table, column, _ = load_column(["2.1", "2.10", "2.2"] * 4, symbolic=("x",))
    assert column.n_levels == 3
    (batch,) = NewRows(table.reading, {"order": [1, 2], "x": ["2.10", "2.20"]})
    assert batch.attributes["x"].tolist() == ["2.10", "2.20"]
    assert load_column(["2", "2.0", "3"] * 4, symbolic=("x",))[1].n_levels == 2


@pytest.mark.parametrize(
    "cells",
    [
        ["1 days 12:00:00", "0 days 06:00:00", "-1 days +18:00:00"],
        ["1 day, 12:00:00", "6:00:00", "-1 day, 18:00:00"],
        ["36:00", "06:00:00.0", "-6:00"],
        ["1d 12h", "6h", "-5h 60m"],
        ["36 hours", "5 hrs 60 min", "-359m60s"],
        ["P1DT12H", "PT360M", "-PT6H"],
    ],
)
def test_durations_are_days(cells, load_column):
    _, column, values = load_column(cells * 4)
    assert (column.reason, values[:3].tolist()) == ("durations, as days", [1.5, 0.25, -0.25])


def test_a_period_is_its_first_day(load_column):
    values = load_column(["Q2 2024", "2024-Q3", "2024-W02"] * 4)[2]
    assert values[:3].astype(str).tolist() == ["2024-04-01", "2024-07-01", "2024-01-08"]


def test_a_letter_that_only_looks_like_one_of_a_month(load_column):
    assert load_column([f"{day} Sep 2020" for day in range(1, 13)] + ["1 ſep 2020"])[2].isna().sum() == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cells",
    [
        pa.array([-1e308, 1e308] * 6),
        pa.array([2**62, 1] * 6, pa.timestamp("s")),
        pa.array([2**62, 1] * 6, pa.duration("s")).dictionary_encode(),
    ],
    ids=["floats", "dates", "durations"],
)
def test_extreme_stored_values(cells):
    table = read_table(DataRequest("frame"), pa.table({"x": cells, "y": cells}))
    assert list(table.class_counts.values()) == [6, 6]


@pytest.mark.parametrize("trained", [["4109", "10115"], ["04109", "10115"], [4109, 10115], [4109.0, 10115.0]])
@pytest.mark.parametrize("new", ["04109", "4109", 4109, 4109.0])
def test_a_postcode_is_one_level_with_or_without_its_leading_zero(trained, new):
    table = read_table(DataRequest("frame"), {"zip": trained * 10, "y": list(range(5)) * 4})
    levels = table.reading.attributes[0].levels
    (batch,) = NewRows(table.reading, {"zip": [new]})
    assert batch.attributes.zip[0] in levels and int(batch.attributes.zip[0]) == 4109


def test_numeric_codes_keep_the_fingerprint_that_they_had_as_amounts():
    rows = {"zip": [4109, None, 10115, 50667] * 5, "y": list(range(5)) * 4}
    as_codes, as_amounts = (read_table(DataRequest("frame", numeric=names), rows) for names in ((), ("zip",)))
    assert (as_codes.attributes.zip.dtype, as_amounts.attributes.zip.dtype) == ("category", float)
    assert as_codes.fingerprint == as_amounts.fingerprint
