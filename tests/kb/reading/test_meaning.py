"""A new row means what it would have meant in training."""

import pandas as pd
import pytest

from kb.reading.applying import NewRows
from kb.reading.load import read_table
from kb.types.request import DataRequest
from solver.errors import MetalError
from tests.learning import scores

HOURS = pd.date_range("2024-03-30", periods=48, freq="h")


def learn(cells):
    return read_table(DataRequest("frame"), {"x": cells, "y": [at % 2 for at in range(len(cells))]}).reading


def read(reading, cells):
    rows = NewRows(reading, {"x": cells})
    return [value for batch in rows for value in batch.attributes["x"]], rows.notes


@pytest.mark.parametrize(
    ("trained", "hour"),
    [
        (HOURS.strftime("%Y-%m-%dT%H:%M+09:00"), 3),
        (HOURS.strftime("%d/%m/%Y %H:%M -0500"), 17),
        (HOURS.strftime("%Y-%m-%d %H:%M:%S+02"), 10),
        (HOURS.strftime("%Y-%m-%dT%H:%MZ"), 12),
        (HOURS.tz_localize("UTC").tz_convert("Europe/Vienna"), 10),
    ],
)
def test_a_time_without_an_offset_is_in_the_zone_of_training(trained, hour):
    reading = learn(trained)
    for noon in ("2024-07-01 12:00:00", "1 Jul 2024 12:00", pd.Timestamp("2024-07-01 12:00")):
        assert read(reading, [noon]) == ([pd.Timestamp(2024, 7, 1, hour)], [])
    assert read(reading, ["2024-07-01T12:00+01:00"])[0] == [pd.Timestamp("2024-07-01 11:00")]


@pytest.mark.parametrize("noon", ["2024-07-01T12:00:00+09:00", pd.Timestamp("2024-07-01 12:00", tz="Asia/Tokyo")])
def test_a_model_of_clock_times_reads_the_clock(noon):
    values, notes = read(learn(HOURS), [noon])
    assert values == [pd.Timestamp("2024-07-01 12:00")] and "offsets are passed over" in notes[0]


def test_after_several_offsets_a_time_needs_its_own():
    reading = learn(HOURS.tz_localize("UTC").tz_convert("Europe/Vienna").astype(str))
    with pytest.raises(MetalError, match="'2024-07-01 12:00' has no offset"):
        read(reading, ["2024-07-01 12:00"])


@pytest.mark.parametrize(
    "cells", [[f"{at}h 30m" for at in range(48)], HOURS.tz_localize("UTC").tz_convert("Europe/Vienna").astype(str)]
)
def test_a_trial_can_time_a_row_of_durations_or_of_several_offsets(cells):
    assert scores({"x": cells, "y": [at / 2 for at in range(48)]}, "ridge", metric="rmse")["latency"] > 0


def test_a_year_of_two_digits_is_near_those_of_training():
    born = learn([f"{year}-03-25" for year in range(1950, 2000)])
    assert [day.year for day in read(born, ["25/03/41", "25/03/05"])[0]] == [1941, 2005]


def test_monthly_dates_keep_their_order_alone_and_among_others():
    reading = learn([f"{month}/1/{year}" for year in (2019, 2020) for month in range(1, 13)])
    assert (
        read(reading, ["7/1/2021"])[0][0] == read(reading, ["7/1/2021", "7/15/2021"])[0][0] == pd.Timestamp("2021-07")
    )


ANSWERS = [("yes", "no"), ("TRUE", "FALSE"), (1, 0), ("t", "f"), ("Y", "N"), (True, False)]


@pytest.mark.parametrize("trained", ANSWERS)
def test_yes_and_no_in_any_spelling(trained):
    reading = learn(trained * 6)
    for answers in ANSWERS:
        assert read(reading, answers) == read(reading, trained)


def test_what_only_looks_like_an_answer():
    assert read(learn(["m", "f"] * 6), ["0", "no"])[0] == ["0", "no"]
    with pytest.raises(MetalError, match="needs numbers"):
        read(learn([0, 1, 2] * 4), ["yes"])


def test_a_gap_where_training_had_none_is_typical():
    values, notes = read(learn([30.5, 115.27, 200.5] * 4), [None, 40])
    assert values == [115, 40]
    assert notes == ["'x' has 1 missing value, and had none in training. The typical value, 115, stands in."]
    assert read(learn(pd.date_range("2020-01-01", periods=700)), [None])[0] == [pd.Timestamp("2020-12-04")]


def test_a_typical_value_keeps_the_digits_that_make_it_typical():
    assert read(learn([2011, 2012, 2013] * 4), [None, 2013])[0] == [2012, 2013]


@pytest.mark.parametrize("gap", [None, "", "NA"])
def test_a_gap_among_levels_where_training_had_none_is_the_commonest(gap):
    values, notes = read(learn(["east", "west", "west", "north"] * 3), [gap, "east"])
    assert values == ["west", "east"]
    assert notes == ["'x' has 1 missing value, and had none in training. The typical value, 'west', stands in."]


def test_one_unseen_level_among_many_rows_is_named():
    (note,) = read(learn(["east", "west"] * 6), [*["east"] * 99, "wset"])[1]
    assert "in 1 cell of 100, like 'wset' on row 100" in note


@pytest.mark.parametrize("cells", [["45", "30", "12"], [45, 30, 12]])
def test_a_percentage_without_its_sign_is_not_a_hundred_times_as_much(cells):
    shares = learn([f"{5 * at}%" for at in range(12)])
    with pytest.raises(MetalError, match="Give the values in '%'"):
        read(shares, cells)
    assert read(shares, ["0.45"])[0] == [0.45]
    assert read(learn([f"{500 * at}%" for at in range(12)]), cells)[0] == [45, 30, 12]


@pytest.mark.parametrize("trained", [[1.5, 7, None], ["u", "v", None]])
def test_gaps_are_named_only_if_they_fill_the_column(trained):
    reading = learn(trained * 4)
    values, notes = read(reading, [None])
    assert pd.isna(values[0]) and not notes
    (note,) = read(reading, [None] * 10)[1]
    assert note.level == "warning" and "'x' is empty in every row, so no prediction takes it into account" in note
