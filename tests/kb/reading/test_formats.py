import gzip
import io
import os
import re
import sqlite3
import sys
import uuid
import zipfile
from contextlib import closing
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kb.reading import limits
from kb.reading.applying import NewRows
from kb.reading.load import read_table
from kb.reading.strict import read_strictly
from kb.types.request import DataRequest, ReadOptions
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


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def as_ods(rows, more=""):
    def cell(text):
        kind = f'"float" office:value="{text}"' if re.fullmatch(r"-?[\d.]+", text) else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{text}</text:p></table:table-cell>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows) + more
    sheet = f'<office:spreadsheet><table:table table:name="One">{body}</table:table></office:spreadsheet>'
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "ext")
    )
    body = f"<office:body>{sheet}</office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )


def write_parts(frame, folder):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for part in range(20):
        frame[2 * part : 2 * part + 2].to_parquet(folder / f"part-{part}.parquet", index=False)


def write_database(frame, path):
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql("customers", connection, index=False)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: path.write_bytes(frame.to_parquet()),
    "feather": lambda frame, path: frame.to_feather(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "old.dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "zip": lambda frame, path: path.write_bytes(zipped({"in/a.csv": frame.to_csv(index=False), "__MACOSX/._a": ""})),
    "ods": lambda frame, path: path.write_bytes(as_ods([list(frame), *frame.astype(str).to_numpy()])),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parts": write_parts,
    "sqlite": write_database,
}


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_gives_the_same_table_and_the_same_new_rows(form, customers, save, tmp_path, load):
    clean = load(customers)
    WRITERS[form](pd.read_csv(save(customers), parse_dates=["joined"]), path := tmp_path / f"other.{form}")
    assert load(path).fingerprint == clean.fingerprint
    found = pd.concat([batch.attributes for batch in NewRows(clean.reading, path)])
    pd.testing.assert_frame_equal(found, clean.attributes.sort_index(), check_index_type=False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
@pytest.mark.parametrize("form", ["csv", "parquet", "feather", "jsonl.gz", "dta", "zip", "xlsx", "sqlite"])
def test_a_name_that_is_not_utf8_opens(form, customers, save, tmp_path, load):
    WRITERS[form](pd.read_csv(save(customers)), tmp_path / f"other.{form}")
    table = load((tmp_path / f"other.{form}").rename(tmp_path / os.fsdecode(b"caf\xe9.bin")))
    assert (table.name, table.n_examples) == ("caf\ufffd", 40)


@pytest.mark.parametrize("form", ["csv", "parquet", "feather", "jsonl.gz", "dta", "zip", "xlsx"])
def test_standard_input_is_read_as_a_file_is(form, customers, save, tmp_path, load, monkeypatch):
    clean = load(customers)
    WRITERS[form](pd.read_csv(save(customers)), path := tmp_path / f"other.{form}")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    table = read_table(DataRequest("-"))
    assert (table.name, table.fingerprint, table.reading.origin.location) == ("stdin", clean.fingerprint, "")
    assert NewRows(clean.reading, "-").n_rows == 40


def test_a_pipe_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1,2\n" * 100)))
    with pytest.raises(MetalError, match="limit"):
        read_table(DataRequest("-"))


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
@pytest.mark.parametrize("years", [range(1900, 1936, 3), [1900, 1950, 1910] * 4], ids=["range", "column"])
def test_a_named_index_is_a_column_but_not_the_target(years, suffix, tmp_path, load, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 5)
    frame = pd.DataFrame({"y": ["a", "b"] * 6}, index=pd.Index(years, name="year"))
    WRITERS[suffix](frame, tmp_path / "data")
    table = load(tmp_path / "data")
    assert (table.target, table.attributes.sort_index()["year"].tolist()) == ("y", list(years))
    for new in (tmp_path / "data", frame):
        assert [year for batch in NewRows(table.reading, new) for year in batch.attributes["year"]] == list(years)


def test_every_part_is_read_whatever_its_ending(tmp_path, load):
    (folder := tmp_path / "parts").mkdir()
    for at, name in enumerate(["a.parquet", "b.parquet.gzip", "C.PARQUET", "000_0"]):
        pq.write_table(pa.table({"x": [at, 9.5, 7], "y": list("aba"), "__null_dask_index__": [0, 1, 2]}), folder / name)
    (folder / "notes.txt").write_text("Ours")
    table = load(folder)
    assert (table.n_examples, table.reading.names, table.notes[0]) == (
        12,
        ("x", "y"),
        "Passed over 'notes.txt': not Parquet.",
    )


def test_a_few_value_labels_leave_a_stata_column_numeric(tmp_path, load):
    frame = pd.DataFrame({"age": [20, 35, 89] * 4, "sex": [1, 2] * 6, "y": list("ab") * 6})
    labels = {"age": {89: "89 or older"}, "sex": {1: "male", 2: "female"}}
    frame.to_stata(tmp_path / "data.dta", write_index=False, value_labels=labels)
    table = load(tmp_path / "data.dta")
    assert (table.attributes["age"].max(), table.reading.attributes[1].levels) == (89, ("female", "male"))


def test_only_a_line_break_ends_a_line_of_json(load):
    assert load('{"x": "p\u2028q", "y": 1}\n{"x": "r", "y": 2}\n' * 6).n_examples == 12


def test_feather_is_measured_before_it_is_held(tmp_path, load, monkeypatch):
    pd.DataFrame({"x": ["a" * 1000] * 100, "y": 0}).to_feather(tmp_path / "data", chunksize=10)
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with pytest.raises(MetalError, match="MB, unpacked"):
        load(tmp_path / "data")
    monkeypatch.setattr(limits, "MAX_ROWS", 99)
    with pytest.raises(MetalError, match="limit of 99 rows"):
        load(tmp_path / "data")


@pytest.mark.parametrize("decimal", [None, ","])
def test_stored_numbers_are_believed_beside_text(decimal, save_book, load):
    cells = ["2,5", *(1.125 + at for at in range(11))]
    rows = [[cell, "ab"[at % 2]] for at, cell in enumerate(cells)]
    book = load(save_book(S=[["x", "y"], *rows]), decimal=decimal)
    frame = read_table(
        DataRequest("frame", options=ReadOptions(decimal=decimal)), pd.DataFrame(rows, columns=["x", "y"])
    )
    for table in (book, frame):
        assert table.attributes.sort_index()["x"].tolist() == [2.5, *cells[1:]]


def test_errors_and_uncomputed_formulas_are_as_in_csv(save_book, load):
    rows = [["y", "x"], ["a", "#DIV/0!"], ["b", "=B4*2"], *(["ab"[at % 2], at / 2] for at in range(20))]
    table = load(save_book(S=rows), target="y")
    assert table.notes[-1] == load(rows, target="y").notes[-1] and "no number in 2 cells" in table.notes[-1]
    with pytest.raises(MetalError, match=r"needs numbers.*'=A2\+1' on row 2"):
        NewRows(table.reading, save_book(S=[["w", "x"], [1, "=A2+1"]]))


def test_errors_in_an_old_workbook_are_as_in_csv():
    table = read_strictly(Path(__file__).with_name("files") / "errors.xls")
    assert table.text("ratio") == ["0.5", "#DIV/0!", "#REF!", None, "#N/A"]


def test_errors_formulas_and_merged_cells_in_ods(save):
    error = 'office:value-type="string" office:string-value="" ext:value-type="error" table:formula="of:=1/0"'
    word = 'office:value-type="string" table:number-rows-spanned="2"'
    more = (
        '<table:table-row table:number-rows-repeated="2"><table:table-cell table:number-columns-repeated="2"/>'
        f"<table:table-cell {error}><text:p>#DIV/0!</text:p></table:table-cell></table:table-row>"
        f"<table:table-row><table:table-cell {word}><text:p>north</text:p></table:table-cell>"
        '<table:table-cell/><table:table-cell table:formula="of:=2*3"/></table:table-row>'
        '<table:table-row><table:covered-table-cell/><table:table-cell office:value-type="float" office:value="4"/>'
        "</table:table-row>"
    )
    table = read_strictly(save(as_ods([["site", "size", "ratio"], ["south", "1", "0.5"]], more)))
    assert table.text("ratio") == ["0.5", "#DIV/0!", "#DIV/0!", "=2*3", None]
    assert table.text("site") == ["south", None, None, "north", "north"]


def test_packed_numbers_in_feather_are_refused_unread(tmp_path, load, monkeypatch):
    pd.DataFrame({"x": [0.5] * 10_000, "y": None}).to_feather(tmp_path / "data", compression="zstd")
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    monkeypatch.setattr(pa.ipc.RecordBatchFileReader, "get_batch", lambda *_: pytest.fail("it was unpacked"))
    with pytest.raises(MetalError, match="more than the limit"):
        load(tmp_path / "data")


def test_kept_bytes_are_readable(load):
    key = uuid.UUID(int=2**100)
    new = pa.table({"x": [1], "id": pa.array([key.bytes], pa.uuid()), "code": [b"A7"], "digest": [b"\x02\xff"]})
    (batch,) = NewRows(load("x,y\n" + "1,a\n5,b\n" * 6).reading, new, keep=["id", "code", "digest"])
    assert batch.kept == {"id": [str(key)], "code": ["A7"], "digest": ["02ff"]}


def test_parts_take_columns_from_their_folders(customers, save, tmp_path, load):
    pd.read_csv(save(customers)).to_parquet(tmp_path / "parts", partition_cols=["churn"])
    assert load(tmp_path / "parts").fingerprint == load(customers).fingerprint
    pd.DataFrame({"age": ["old"]}).to_parquet(tmp_path / "parts" / "more.parquet")
    with pytest.raises(MetalError, match="do not fit together"):
        load(tmp_path / "parts")


def test_an_old_workbook(load):
    attributes = load(Path(__file__).with_name("files") / "plots.xls").attributes.sort_index()
    assert attributes.iloc[-1].tolist() == ["west", pd.Timestamp("2024-03-12"), 5.5]


def test_a_merged_cell_fills_its_range_but_a_title_does_not(save_book, load):
    rows = [[f"team {at}" if at % 4 == 0 else None, at / 2, at / 4, "ab"[at % 2]] for at in range(12)]
    book = openpyxl.load_workbook(path := save_book(S=[["Our teams"], ["team", "u", "v", "y"], *rows, ["Source: us"]]))
    for cells in ("A1:D1", "A3:A6", "A7:A10", "A11:A14", "B5:C5", "A15:D15"):
        book["S"].merge_cells(cells)
    book.save(path)
    table = load(path)
    assert (table.n_examples, table.missing_share) == (12, 0)
    assert table.attributes.loc[2].tolist() == ["team 0", 1, 1]


def test_a_sheets_durations_and_an_impossible_date(save_book, load, capfd):
    rows = [[timedelta(hours=at), date(2020, 1, 1 + at), "ab"[at % 2]] for at in range(24)]
    path = save_book(S=[["wait", "day", "y"], *rows])
    assert load(path, target="y").attributes.loc[6, "wait"] == 0.25
    book = openpyxl.load_workbook(path)
    book["S"]["B5"] = -3e14
    book.save(path)
    with pytest.raises(MetalError, match="damaged workbook"):  # the library panics
        load(path)
    assert capfd.readouterr().err == ""


def test_a_small_workbook_that_repeats_its_cells_is_refused(customers, save, load, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_MEMORY", 60 * limits.MEGABYTE)
    cell = '<table:table-cell table:number-columns-repeated="50" office:value-type="float" office:value="1"/>'
    repeated = f'<table:table-row table:number-rows-repeated="300000">{cell}</table:table-row>'
    with pytest.raises(MetalError, match=r"limit of 20,000,000 cells, or of 6\d MB"):
        load(as_ods(customers, repeated))


@pytest.fixture
def load_stored(tmp_path, load):
    def load_stored(x, y=None, **writing):
        columns = {"n": [at / 2 for at in range(len(x))], "x": x, "y": y or ["a", "b"] * (len(x) // 2)}
        pq.write_table(pa.table(columns), tmp_path / "data.parquet", **writing)
        return load(tmp_path / "data.parquet", target="y")

    return load_stored


def test_stored_words_are_not_gaps(load_stored):
    table = load_stored(["NA", "DE", "ZA", None] * 3, ["null", "N/A", "some"] * 4)
    assert table.reading.attributes[1].levels == ("DE", "NA", "ZA")
    assert table.class_counts == {"N/A": 4, "null": 4, "some": 4}
    assert load_stored(pa.array(["null", "full"] * 6).dictionary_encode()).missing_share == 0
    assert load_stored(["1.5", "NA", "2.5"] * 4).columns[1].role == "numeric"


def test_stored_codes_stay_apart(load_stored):
    codes = [2**60 + at % 3 for at in range(12)]
    table = load_stored(codes, codes)
    assert (table.columns[1].n_levels, table.reading.labels) == (3, tuple(codes[:3]))
    assert load_stored([2**60 + at * 10**12 for at in range(12)]).columns[1].role == "numeric"
    assert load_stored([1, 2] * 6, ["1.2", "1.20"] * 6).reading.labels == ("1.2", "1.20")


def test_unusual_stored_types(load_stored):
    stamps = [datetime(9999, 12, 31), datetime(1500, 1, 1)] * 6
    assert load_stored(stamps, use_deprecated_int96_timestamps=True).attributes["x"].max() == stamps[0]
    assert load_stored(pa.array(["u", "v"] * 6, pa.string_view())).columns[1].n_levels == 2
    zoned = pa.array([0, 1000] * 6, pa.timestamp("ms", "Mars/Olympus"))
    assert load_stored(zoned).attributes["x"].max() == pd.Timestamp("1970-01-01 00:00:01")
    with pytest.raises(MetalError, match="'x' holds text that is not UTF-8"):
        load_stored(pa.array([b"\xfc", b"u"] * 6).view(pa.string()))


@pytest.mark.parametrize("form", ["csv", "parquet", "feather"])
@pytest.mark.parametrize("frequency", ["M", "Q", "W"])
def test_periods_are_dates(form, frequency, tmp_path, load):
    periods = pd.period_range("2020-01-06", periods=12, freq=frequency)
    WRITERS[form](pd.DataFrame({"x": periods, "y": ["a", "b"] * 6}), tmp_path / "data")
    assert load(tmp_path / "data").attributes["x"].sort_index().tolist() == periods.to_timestamp().tolist()


def test_numbered_categories_stay_categories_in_parquet(tmp_path, load):
    pd.DataFrame({"x": pd.Categorical([1, 2, 30] * 4), "y": ["a", "b"] * 6}).to_parquet(tmp_path / "data")
    assert load(tmp_path / "data").reading.attributes[0].levels == ("1", "2", "30")


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [("MM-dd-yy", "03-0{}-21"), ('"yyyyMMdd"', "2021030{}"), ("\"yyyy-dd-MM'T'HH:mm\" % odd", "2021-0{}-03T00:00")],
)
def test_arff_dates_are_read_as_declared(pattern, cell, load):
    head = f"@relation r\n@attribute 'd 1' date {pattern}\n@attribute y {{n,p}}\n@data\n"
    table = load(head + f"{cell.format(1)},n\n{cell.format(2)},p\n" * 6, target="y")
    assert (table.attributes["d 1"].max(), table.notes) == (pd.Timestamp("2021-03-02"), ())


def test_a_percent_sign_in_arff(load):
    head = "@relation r % it's ours\n@attribute x real\n@attribute y {'a % b',9%} % two\n@data % now\n"
    text = head + "1.5,'a % b' % isn't\n2.5,9%\n" * 6
    assert load(text).class_counts == {"9%": 6, "a % b": 6}
    with pytest.raises(MetalError, match="line 17 has a value that its attribute does not declare"):
        load(text + "1,'%s %d'\n")
