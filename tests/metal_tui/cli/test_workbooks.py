import csv
import io
import tempfile
import tracemalloc

import pytest
from openpyxl import load_workbook
from python_calamine import CalamineWorkbook

import kb
from kb import service
from metal_tui.output import workbook
from metal_tui.output.workbook import Tab, write_workbook

TEXTS = ["=1+1", "{=A1}", "@x", "-a", "007", "http://example.org", "<r><t>a</t></r>", " a & b\nc", "_x0041_"]


def cells(path, sheet=0):
    return [list(row) for row in load_workbook(path).worksheets[sheet].values]


@pytest.fixture
def model(metal, toy, customers, tmp_path):
    codes = [f"{row:03}" for row in range(len(customers))]
    customers.assign(churn=(customers.churn == "yes") * 1).to_csv(tmp_path / "old.csv", index=False)
    customers.assign(code=codes, remark="=1+1").to_csv(tmp_path / "new.csv", index=False)
    metal("fit", tmp_path / "old.csv", "lda", "-o", tmp_path / "model", kb=toy.path)
    return tmp_path / "model"


def test_a_workbook_holds_what_csv_holds_with_numbers_as_numbers(metal, toy, customers_csv, tmp_path):
    book = tmp_path / "out.XLSX"
    for words in (["list"], ["show", "d100"], ["explain", "d100"], ["profile", "list"], ["describe", customers_csv]):
        assert metal(*words, "-o", book, kb=toy.path).stdout == ""
        header, *rows = csv.reader(io.StringIO(metal(*words, "--format", "csv", kb=toy.path).stdout))
        assert cells(book, -1)[0] == header and len(cells(book, -1)) == 1 + len(rows)
    assert load_workbook(book).sheetnames == ["customers", "Characteristics"]
    assert cells(book, 1)[1][:2] == ["n_examples", 150] and cells(book, 0)[1][-1] is False


def test_text_stays_text_and_any_title_names_a_sheet(tmp_path):
    rows = [[*TEXTS, "\x1b[2J\udce9", float("inf"), -1.5]]
    titles = ["'a/b[c]?'", "x" * 40, "X" * 40, "", "😀" * 30]
    write_workbook(
        service.Destination(tmp_path / "t.xlsx", "workbook"), [Tab(title, ["=h"] * 12, rows, 1) for title in titles]
    )
    book = load_workbook(tmp_path / "t.xlsx")
    assert book.sheetnames == ["a b c", "x" * 31, "X" * 29 + " 2", "Table", "Table 2"]
    assert [cell.data_type for row in book.active for cell in row] == ["s"] * 23 + ["n"]
    read = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert read[1] == [*TEXTS, "\\x1b[2J\\udce9", "inf", -1.5]


def test_predictions_keep_codes_as_text_and_are_refused_beyond_a_sheet(metal, model, customers, tmp_path, monkeypatch):
    book = tmp_path / "out.xlsx"
    words = ["predict", model, tmp_path / "new.csv", "--keep", "code", "--keep", "spend", "--keep", "remark"]
    metal(*words, "-o", book)
    header, *rows = cells(book)
    assert header == ["code", "spend", "remark", "prediction", "p_0", "p_1"] and len(rows) == 150
    assert rows[120][:4] == ["120", customers.spend[120], "=1+1", round(rows[120][5])]

    before = book.read_bytes()
    monkeypatch.setattr(workbook, "MOST_ROWS", 149)
    assert "150 rows, and a sheet of a workbook holds 149" in metal(*words, "-o", book, status=1).stderr
    assert book.read_bytes() == before


def test_a_refusal_half_way_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(kb.MetalError, match="row 3 is longer than"):
        write_workbook(
            service.Destination(tmp_path / "t.xlsx", "workbook"), [Tab("t", ["a"], [["b"], ["c" * 40_000]], 2)]
        )
    assert list(tmp_path.iterdir()) == []


def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(n_rows):
        rows = ([f"{row:0>1000}"] for row in range(n_rows))
        tracemalloc.start()
        try:
            write_workbook(service.Destination(tmp_path / "t.xlsx", "workbook"), [Tab("t", ["a"], rows, n_rows)])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # loads the library
    assert peak(2_000) < peak(200) + 500_000
