import gzip
from datetime import date, time

import openpyxl
import pandas as pd
import pytest

from kb.reading.strict import read_strictly
from solver.errors import MetalError


@pytest.fixture
def save_book(tmp_path):
    def save_book(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save_book


def test_a_workbook_is_the_same_table(customers, save_book, load):
    typed = [[None, date.fromisoformat(row[0]), int(row[1]), float(row[2]), *row[3:]] for row in customers[1:]]
    path = save_book(Cover=[["Read me"]], Sales=[[], ["Title"], [None, *customers[0]], *typed], Old=customers[:21])
    table = load(path)
    assert table.fingerprint == load(path, decimal=",").fingerprint == load(customers).fingerprint
    assert "Read the sheet 'Sales'" in table.notes[0]
    assert load(path, sheet="old").n_examples == load(path, sheet="4").n_examples == 20
    assert read_strictly(path).line(0) == 4
    with pytest.raises(MetalError, match="Did you mean 'Sales'"):
        load(path, sheet="Sale")


def test_a_value_in_a_far_corner_is_refused(customers, save_book):
    path = save_book(Sales=customers)
    book = openpyxl.load_workbook(path)
    book["Sales"]["ZZ1000000"].number_format = "0.0"
    book.save(path)
    assert len(read_strictly(path)) == 40
    book["Sales"]["ZZ1000000"] = 1
    book.save(path)
    with pytest.raises(MetalError, match="limit of 20,000,000 cells"):
        read_strictly(path)


def test_parquet_is_the_same_table(customers, save, tmp_path, load):
    frame = pd.read_csv(save(customers), parse_dates=["joined"]).astype({"city": "category"})
    frame.set_axis([f"r{at}" for at in range(40)]).to_parquet(tmp_path / "data.parquet", row_group_size=7)
    assert load(tmp_path / "data.parquet").fingerprint == load(customers).fingerprint


def test_parquet_types_are_believed(tmp_path, load):
    frame = pd.DataFrame(
        {
            "code": pd.Categorical(map(str, range(12))),
            "vowel": pd.Categorical(["hAd", "had"] * 6),
            "wait": pd.to_timedelta([12, 36, None] * 4, unit="h"),
            "day": [date(1970, 1, 3), date(1970, 1, 4), None] * 4,
            "stamp": pd.to_datetime(["1970-01-02 01:00+01:00", "1970-01-03 01:00+01:00"] * 6),
            "hour": [time(6), time(18, 30)] * 6,
            "y": [True, False] * 6,
        }
    )
    frame.to_parquet(tmp_path / "data.parquet")
    table = load(tmp_path / "data.parquet")
    assert [column.n_levels for column in table.columns] == [12, 2, 0, 0, 0, 0, 2]
    assert table.attributes[["wait", "day", "stamp"]].min().tolist() == [
        0.5,
        pd.Timestamp("1970-01-03"),
        pd.Timestamp("1970-01-02"),
    ]
    assert table.class_counts == {"false": 6, "true": 6}


def test_arff_is_the_same_table(customers, save, load):
    head = """% A comment
@RELATION customers
@attribute 'joined on' DATE "yyyy-MM-dd"
@attribute\tage\tnumeric
@attribute spend integer
@attribute city {Köln, Cádiz, 'New York'}
@attribute churn {yes,no}
@data
"""
    text = head + "".join("{},{},{},'{}',{}\n".format(*row) for row in customers[1:])
    table = load(save(gzip.compress(text.encode()), "shop.arff.gz"))
    assert (table.name, table.fingerprint) == ("shop", load(customers).fingerprint)
    with pytest.raises(MetalError, match=r"not valid ARFF.*line 49"):
        load(text + "2021-01-01,1,1,Paris,no\n")


def test_sparse_arff_and_its_numbered_levels(load):
    head = "@relation r\n@attribute update real\n@attribute b {1,2}\n@attribute y {n,p}\n@data\n"
    table = load(head + "{0 2.5, 2 p}\n{1 2}\n{0 ?}\n" * 4)
    assert [column.role for column in table.columns] == ["numeric", "symbolic", "target"]
    assert (table.class_counts, table.missing_share) == ({"n": 8, "p": 4}, 1 / 6)
