"""A new file gives a model the columns that it learned from, whatever its format and spelling."""

import gzip
import random
from datetime import date, timedelta
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from kb.reading import limits
from kb.reading.applying import NewRows
from kb.reading.formats import delimited, grid
from kb.reading.load import read_table
from kb.types.request import DataRequest, ReadOptions
from solver.errors import MetalError

TENS = [f"{at}.5" for at in range(12)]
WITH_A_GAP = [*TENS, ""]  # a model that has met gaps keeps those of new rows


@pytest.fixture
def apply(save):
    """The attributes of all batches as one frame of plain values, and the notes."""

    def apply(table, data, **options):
        is_text = isinstance(data, str | bytes)
        rows = NewRows(table.reading, save(data, "new.csv") if is_text else data, ReadOptions(**options))
        batches = [batch.attributes for batch in rows]
        for batch in batches:
            assert list(map(str, batch.dtypes)) == list(map(str, table.attributes.dtypes))
            for column in table.reading.attributes:
                assert (
                    not column.levels or tuple(batch[column.name].cat.categories[: len(column.levels)]) == column.levels
                )
        return pd.concat(map(plain, batches)), rows.notes

    return apply


@pytest.fixture
def learn(load):
    """A table whose one attribute, x, has these cells."""

    def learn(cells, **settings):
        return load("x;y\n" + "".join(f"{cell};{'ab'[at % 2]}\n" for at, cell in enumerate(cells)), **settings)

    return learn


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 3)


@pytest.fixture
def shop():
    rng = random.Random(2)
    return pd.DataFrame(
        {
            "store": pd.Categorical([1, 2, 30] * 8),
            "member": [True, False, False] * 8,
            "joined": [pd.Timestamp("2021-01-13") + timedelta(rng.randrange(900)) for _ in range(24)],
            "region": [10.0, np.nan, 20.0, 2.5] * 6,
            "spend": [round(rng.uniform(0, 3000), 2) for _ in range(24)],
            "wait": pd.to_timedelta([5, 36, 50, None] * 6, unit="h"),
            "flag": [7.0, np.nan] * 12,
            "city": ["Köln", "New York", None] * 8,
            "y": ["a", "b"] * 12,
        }
    )


def plain(frame):
    return frame.astype({name: object for name, series in frame.items() if series.dtype == "category"})


def assert_as_trained(found, table):
    pd.testing.assert_frame_equal(found, plain(table.attributes.sort_index()), check_index_type=False)


def cells(found, name="x"):
    return [None if pd.isna(cell) else cell for cell in found[name]]


def european(frame):
    text = frame.to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y")
    total = [f"{frame[name].sum():.2f}".replace(".", ",") if name == "spend" else "" for name in frame]
    return f"Our shops\n\n{text.replace('True', 'TRUE')}Total{';'.join(total)}\n".encode("cp1252")


@pytest.mark.parametrize(
    ("trained_on", "given_as"),
    [
        *product(["frame", "parquet", "csv"], ["frame", "parquet", "csv"]),
        *product(["frame", "csv"], ["xlsx", "rows"]),
        ("csv", "gzip"),
        ("frame", "arrow"),
        ("parquet", "shuffled"),
    ],
)
def test_any_format_serves_any_other(trained_on, given_as, shop, save, tmp_path, apply, small_batches):
    shop.to_parquet(tmp_path / "shop.parquet")
    source = {"parquet": tmp_path / "shop.parquet", "csv": save(european(shop)), "frame": "frame"}[trained_on]
    request = DataRequest(str(source), symbolic=("region", "store"), ignore=("wait",))
    table = read_table(request, shop if trained_on == "frame" else None)
    if given_as == "xlsx":
        shop.to_excel(tmp_path / "shop.xlsx", index=False)
    data = {
        "frame": shop,
        "parquet": tmp_path / "shop.parquet",
        "csv": european(shop),
        "gzip": gzip.compress(shop.to_csv().encode()),
        "xlsx": tmp_path / "shop.xlsx",
        "rows": shop.to_dict("records"),
        "arrow": pa.table(shop),
        "shuffled": shop.iloc[:, -2::-1].rename(columns=lambda name: f" {name.upper()}").assign(extra="1,5"),
    }[given_as]
    assert_as_trained(apply(table, data)[0], table)


def test_stored_durations_are_found_in_text(shop, apply):
    table = read_table(DataRequest("frame"), shop)
    assert_as_trained(apply(table, shop.to_csv(index=False))[0], table)


def test_each_row_alone_is_read_as_among_the_others(shop, apply):
    table = read_table(DataRequest("frame"), shop)
    for as_given in (lambda row: row, lambda row: row.to_csv(index=False), lambda row: row.to_dict("records")):
        found = pd.concat([apply(table, as_given(shop[at : at + 1]))[0] for at in range(6)], ignore_index=True)
        pd.testing.assert_frame_equal(found, plain(table.attributes.sort_index())[:6], check_index_type=False)


@pytest.mark.parametrize("seed", range(3))
def test_a_row_does_not_depend_on_the_others(seed, load, apply, as_csv, monkeypatch):
    rng = random.Random(seed)
    rows = [[f"{at}.5", str(date(2020, 1, 1 + at)), "uv"[at % 2], at % 3, "ab"[at % 2]] for at in range(20)]
    table = load([["n", "d", "w", "c", "y"], *rows], symbolic=("c",))
    pools = [
        ["1", "2.5", "2,5", "1,234.5", "1.234,5", "1 234,567", "1.250e3", "(3)", "$4", "-", "", "inf", "5 kg", "oops"],
        [
            "2024-01-31",
            "2024-01-31T05:00+02:00",
            "2024-01-31 05:00",
            "13/01/2024",
            "01/13/2024",
            "1.2.10",
            "2024-02-31",
            "",
        ],
        ["u", "U ", "v.", "new", "NEW", "NA", "", "1"],
        ["0", "1.0", "1,0", "02", "7", "7.0", "true", "x", ""],
    ]
    anchors = [["1", "2024-01-31", "u", "0"]] * 40  # so that no column is mostly unreadable
    new = [[rng.choice(pool) for pool in pools] for _ in range(30)]

    def read(rows):
        return apply(table, as_csv([["n", "d", "w", "c", "id"], *([*row, "r"] for row in rows + anchors)]))[0]

    together = read(new)
    monkeypatch.setattr(limits, "BATCH_ROWS", rng.randint(4, 9))
    chosen = rng.sample(range(30), 12)
    pd.testing.assert_frame_equal(read([new[at] for at in chosen])[:12], together.iloc[chosen].reset_index(drop=True))


def test_unseen_levels_follow_the_known_ones(learn, save):
    rows = NewRows(learn(["red", "blue", ""] * 6).reading, save("x,id\nRED,1\nteal,2\n,3\nGreen,4\nteal,5\n"))
    (batch,) = rows
    assert batch.attributes["x"].cat.categories.tolist() == ["blue", "red", "teal", "Green"]
    assert batch.attributes["x"].cat.codes.tolist() == [1, 2, -1, 3, 2]
    assert rows.notes == ["'x': training never saw the level, or too seldom, in 3 cells of 5, like 'teal' on line 3."]


@pytest.mark.parametrize("one", ["7.5", "2024-01-31", "u", "5 kg"])
def test_one_value_and_gaps(one, learn, apply):
    table = learn([one, ""] * 6)
    found, _ = apply(table, {"x": [one, None, "other"]})
    assert cells(found) == [*table.reading.attributes[0].levels, None, "other"]


def test_kept_cells_are_as_they_stood(learn, save, small_batches):
    reading = learn(TENS).reading
    rows = NewRows(reading, save("Order ID,x\n007,1.50\nNA,2\n,3\n1e3,4\n"), keep=["order_id", "X"])
    assert rows.kept_names == ("Order ID", "x")
    assert [batch.kept["Order ID"] for batch in rows] == [["007", "NA", ""], ["1e3"]]
    assert next(iter(rows)).kept["x"] == ["1.50", "2", "3"]
    (batch,) = NewRows(reading, {"x": [1, 2], "id": [123456789012.0, np.nan]}, keep=["id"])
    assert batch.kept == {"id": ["123456789012", ""]}
    with pytest.raises(MetalError, match="no column 'who'"):
        NewRows(reading, {"x": [1]}, keep=["who"])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n1.5\n", [1.5]),
        ("x\n1,5\n2,5\n", [1.5, 2.5]),
        ('x\n1\n\n""\n2\n""\n\n', [1, None, None, 2, None]),
        ("My list, today\n\nX\n1 234,5\n", [1234.5]),
        ("x,id\n,1\n,2\n", [None, None]),
        ("id x\na 1\n", [1]),
        ("x,id\n1,a\n\n,\n2,b\n,\n", [1, 2]),
        ("id,x\na,oops\nb,1\nc,2\n", [None, 1, 2]),
        ("id,x\n,(kg)\nb,1\nc,2\n", [1, 2]),
        ("id,x\nb,1\nTotal,1\nSource: our own books\n", [1]),
    ],
)
def test_one_row_out_for_each_row_in(text, values, learn, apply):
    assert cells(apply(learn(WITH_A_GAP), text)[0]) == values


def test_a_row_of_gaps_is_a_row(load, apply, tmp_path):
    table = load([["a", "b", "y"], ["", "", 0], *([at / 2, at / 4, at % 2] for at in range(12))])
    assert cells(apply(table, "a,b\n1,2\n,\n\n3,4\n")[0], "a") == [1, None, 3]
    assert cells(apply(table, "id,a,b\n,-,kg\nu,1,2\nv,3,4\n")[0], "a") == [1, 3]
    book = openpyxl.Workbook()
    book.active.append(["Read", "me"])
    book.active.append(["first", "please"])
    sheet = book.create_sheet("new")
    for row in [["b", "a"], [2, 1.125], [], ["4,5", 3]]:
        sheet.append(row)
    book.save(tmp_path / "new.xlsx")
    assert cells(apply(table, tmp_path / "new.xlsx")[0], "a") == [1.125, None, 3]


def test_known_names_settle_the_header(load, apply):
    table = load([["10", "25", "y"], *([at / 2, at / 4, at % 2] for at in range(12))], header_row=1)
    assert apply(table, "25,10\n7,8\n9,3\n")[0].to_numpy().tolist() == [[8, 7], [3, 9]]


@pytest.mark.parametrize("new", ["1.5,a,u\n", "1.5,u\n", "1.5;a;u;\n", "Our new rows\n1.5,u\n", {0: [1.5], 1: ["u"]}])
def test_without_a_header_columns_stand_as_in_training(new, load, apply):
    table = load([[at / 2, "ab"[at % 2], "uv"[at % 3 > 0]] for at in range(12)], target="column 2")
    assert apply(table, new)[0].to_numpy().tolist() == [[1.5, "u"]]
    with pytest.raises(MetalError, match="has 1 column, but the model learned from 3"):
        apply(table, "1.5\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("joined,city\n2024-01-31,Köln\n", "lacks 2 columns, 'age' and 'spend'"),
        ("joined,AGE,Age,spend,city\n2024-01-31,1,2,3,Köln\n", "'age' could be 'AGE' or 'Age'"),
        ("joined,age,age,spend,city\n2024-01-31,1,2,3,Köln\n", r"'age' could be 'age' or 'age \(2\)'"),
        ("joined,age,spend,city\n", "no rows"),
        ("joined,age,spend,city\n5,1,1,Köln\n", "'joined': the model needs dates.*'5' on line 2"),
        ("joined,age,spend,city\n,1,1,x\n,old,1,x\n,young,1,x\n", "'age': the model needs numbers.*'old' on line 3"),
    ],
)
def test_refusals_come_before_the_first_row(text, message, customers, load, save):
    reading = load(customers).reading
    with pytest.raises(MetalError, match=message):
        NewRows(reading, save(text))


def test_units_are_those_of_training(learn, apply, small_batches):
    table = learn([f"{cell} kg" for cell in TENS] + [""])
    found, notes = apply(table, "x\n1 kg\n2\n3 kg\n4 kg\n5 lb\n")
    assert cells(found) == [1, 2, 3, 4, None]
    assert notes == ["'x': no number in the model's unit in 1 cell, counted as missing, like '5 lb' on line 6."]
    with pytest.raises(MetalError, match=r"in 'kg', but most cells have another unit, like '5 lb' on line 3"):
        apply(table, "x\n1 kg\n5 lb\n6 lb\n")
    found, notes = apply(learn([f"{cell}%" for cell in TENS]), "x\n50%\n0.25\n")
    assert cells(found) == [0.5, 0.25] and "fractions" in notes[0]


def test_a_column_that_was_mostly_words_in_training_may_be_so_again(learn, apply):
    table = learn(["1", "2", "many", "few", "some"] * 4, numeric=("x",))
    assert cells(apply(table, "x\nmany\n")[0]) == [None]


@pytest.mark.parametrize(
    ("trained", "last_row", "options", "values"),
    [
        (TENS, "1;", {"decimal": ","}, [1.25, 1250]),
        (range(0, 36, 3), "2,5;", {}, [1.25, 1250]),
        (TENS, "2,5;", {}, None),
        (TENS, "1;0.5", {}, [1250, 1.25]),
        (["1,5", "2,5"] * 6, "1;0.5", {}, None),
        (["1,5", "2,5"] * 6, "1;", {}, None),
        (["1,5", "1.002,5"] * 6, "1;", {}, [1.25, 1250]),
        (["1.5", "1,002.5"] * 6, "1;", {}, [1250, 1.25]),
        (TENS, "1;", {}, None),
    ],
)
def test_a_two_way_number(trained, last_row, options, values, learn, apply, small_batches):
    text = "x;other\n1,250;\n1.250;\n" + "1;\n" * 40 + last_row
    if values:
        assert cells(apply(learn(trained), text, **options)[0])[:2] == values
        return
    assert cells(apply(learn(trained), "x\n1.250\n")[0]) == [1.25]
    with pytest.raises(MetalError, match=r"Line [23], column 'x': '1[.,]250'") as refusal:
        apply(learn(trained), text)
    assert refusal.value.remedies[0].setting == "decimal"


@pytest.mark.parametrize(
    ("trained", "last_row", "options", "month"),
    [
        ("2020-01-{}", ";1", {"date_order": "mdy"}, 1),
        ("2020-01-{}", "13/01/2024;", {}, 2),
        ("{}/01/2020", ";01/13/2024", {}, None),
        ("01/{}/2020", "13/01/2024;", {}, None),
        ("2020-01-{}", ";01/13/2024", {}, 1),
        ("1/1/20{}", ";1", {}, None),
        ("01/{}/2020", ";1", {}, 1),
        ("{}/01/2020", ";1", {}, 2),
        ("{}.01.2020", ";1", {}, None),
        ("2020-01-{}", ";1", {}, None),
    ],
)
def test_a_two_way_date(trained, last_row, options, month, learn, apply, small_batches):
    table = learn([trained.format(day) for day in range(13, 25)])
    text = "x;other\n01/02/2024;\n" + "03/03/2024;\n" * 20 + last_row
    if month:
        assert apply(table, text, **options)[0]["x"][0].month == month
        return
    with pytest.raises(MetalError, match="Line 2, column 'x': '01/02/2024'") as refusal:
        apply(table, text)
    assert refusal.value.remedies[0].setting == "date_order"


def test_text_is_streamed_not_held(learn, save, small_batches, monkeypatch):
    reading = learn(TENS).reading
    monkeypatch.setattr(delimited, "BLOCK_LETTERS", 20)
    monkeypatch.setattr(grid, "HELD_BYTES", 100)
    rows = NewRows(reading, save("x,id\n" + "".join(f"{at},a\n" for at in range(50))))
    assert [value for batch in rows for value in batch.attributes["x"]] == list(range(50))


def test_numbered_categories_take_any_spelling_of_a_number(apply):
    table = read_table(DataRequest("frame"), {"x": pd.Categorical([1, 1000, None] * 4), "y": ["a", "b"] * 6})
    assert cells(apply(table, "Y\n\nx;other\n1.000;2,5\n1,0;\n-;1\n")[0]) == ["1000", "1", None]
    assert cells(apply(table, {"x": [1000.0, np.nan, 1.0]})[0]) == ["1000", None, "1"]


def test_a_stored_duration_is_not_taken_for_a_count(learn, apply):
    with pytest.raises(MetalError, match="needs numbers"):
        apply(learn(TENS), {"x": [timedelta(hours=1)]})


@pytest.mark.parametrize(
    ("trained", "new", "n_rows"),
    [
        ("", "name,kg,cm", 1),
        ("", ",kg,", 1),
        ("name,stone,hands\n", "name,stone,hands", 1),
        ("", "Ann,unknown,refused", 2),
        ("", "Ann,kg,170", 2),
    ],
)
def test_a_row_of_units_is_skipped_and_a_row_of_bad_cells_is_not(trained, new, n_rows, load, apply):
    rows = "".join(f"{'AB'[at % 2]},{60.5 + at},{160.5 + at},{'aab'[at % 3]}\n" for at in range(20))
    table = load(f"who,weight,height,y\n{trained}{rows}")
    found, _ = apply(table, f"who,weight,height\n{new}\nA,70,180\n")
    assert len(found) == n_rows and found.weight.iloc[-1] == 70


def test_a_spreadsheets_serial_numbers_are_dates_if_they_fall_near_those_of_training(learn, apply):
    table = learn([f"2023-01-{day:02}" for day in range(1, 13)] + [""])
    found, notes = apply(table, "x;z\n45292;1\n45292,75;1\n2024-01-02;1\n19723;1\n")
    assert cells(found) == [*map(pd.Timestamp, ["2024-01-01", "2024-01-01 18:00", "2024-01-02"]), None]
    assert "serial numbers" in notes[1] and "no date in 1 cell" in notes[0]
    assert cells(apply(table, {"x": [45292]})[0]) == [pd.Timestamp("2024-01-01")]
    with pytest.raises(MetalError, match="needs dates"):
        apply(table, "x\n12\n13\n99999\n")
