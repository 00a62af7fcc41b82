"""An efficiency study by `metal rank`: its tables, its files and its report."""

import csv
import io
import json
import re
from datetime import datetime

import pytest
from openpyxl import Workbook, load_workbook

CRITERIA = ("--inputs", "staff", "--outputs", "sales")
ROWS = [("A", 0, 1, 2), ("B", 0, 2, 2), ("<b>C", 0, 4, 4), ("A", 1, 1, 3), ("B", 1, 2, 6), ("<b>C", 1, 4, 16)]


@pytest.fixture
def shops(tmp_path):
    """Writes the table, latest period first, with the periods spelled as given."""

    def write(periods=("2020", "2021"), line="{shop},{period},{staff},{sales}"):
        header = line.format(shop="shop", period="when", staff="staff", sales="sales", row="id")
        lines = [
            line.format(shop=shop, period=periods[period], staff=staff, sales=sales, row=row)
            for row, (shop, period, staff, sales) in enumerate(reversed(ROWS), 1)
        ]
        (tmp_path / "shops.csv").write_text("\n".join([header, *lines]))
        return tmp_path / "shops.csv"

    return write


def study(metal, *words):
    return json.loads(metal("rank", *words, *CRITERIA, "--format", "json").stdout)


def changes(found):
    return {row["unit"]: round(row["change"], 9) for row in found["changes"]}


@pytest.mark.parametrize(
    ("periods", "line"),
    [
        (("2020", "2021"), "{shop},{period},{staff},{sales}"),
        (("2020", "2021"), "{period};{shop};{staff};{sales}"),
        (("31/12/2020", "30/06/2021"), "{shop},{period},{staff},{sales}"),
        (("31 Dec 2020", "1 Jun 2021"), "{shop},{period},{staff},{sales}"),
    ],
)
def test_the_period_is_found_beside_names_that_repeat(metal, shops, periods, line):
    found = study(metal, shops(periods, line))
    assert found["periods"] == list(periods) and changes(found) == {"A": 1.5, "B": 3, "<b>C": 4}
    assert "'when', so that is the period" in found["notes"][0] and "(--period)" in found["notes"][0]


def test_a_workbook_with_a_title_and_real_dates(metal, tmp_path):
    book = Workbook()
    rows = [[shop, datetime(2020 + period, 12, 31), staff, sales] for shop, period, staff, sales in ROWS]
    for row in (["Our shops"], [], ["shop", "when", "staff", "sales"], *rows):
        book.active.append(row)
    book.save(tmp_path / "shops.xlsx")
    found = study(metal, tmp_path / "shops.xlsx")
    assert found["periods"] == ["2020-12-31", "2021-12-31"] and changes(found)["B"] == 3


def test_dates_whose_order_is_in_doubt_are_not_guessed(metal, shops):
    table = shops(("01/02/2021", "02/01/2021"))
    assert "--date-order dmy" in metal("rank", table, *CRITERIA, status=1).stderr
    assert changes(study(metal, table, "--date-order", "mdy"))["A"] == 1.5


def test_rows_with_names_of_their_own_are_only_told_of_the_periods(metal, shops):
    table = shops(line="{row},{shop},{period},{staff},{sales}")
    found = study(metal, table)
    assert found["changes"] == [] and "(--unit shop)" in found["notes"][0]
    assert changes(study(metal, table, "--unit", "shop"))["A"] == 1.5


def test_each_format_holds_the_whole_study(metal, shops, tmp_path):
    words = [shops(), "--scale", "--bootstrap", 20]
    found = study(metal, *words)
    worst = found["ranking"][2]
    assert (worst["unit"], worst["period"], worst["meaning"]) == ("B", "2020", "Could make the same with 50% less")
    assert worst["low"] < worst["corrected"] < worst["radial_score"] == pytest.approx(0.5)

    rows = list(csv.DictReader(io.StringIO(metal("rank", *words, *CRITERIA, "--format", "csv").stdout)))
    assert (float(rows[2]["corrected"]), rows[2]["returns"], rows[2]["change"]) == (worst["corrected"], "constant", "")
    assert float(rows[3]["change"]) == found["changes"][0]["change"]

    text = " ".join(metal("rank", *words, *CRITERIA).stdout.split())
    assert "Could make the same with 50% less" in text and "The index is not a percentage" in text
    assert "2021 B +200.0% +50.0% +100.0% +100.0% +69.2% -11.4% frontier rose" in text

    metal("rank", *words, *CRITERIA, "-o", tmp_path / "study.xlsx")
    book = load_workbook(tmp_path / "study.xlsx")
    assert book.sheetnames[3:8] == ["Targets", "Size or management", "How sure", "Change", "Mean change by period"]
    assert ("2020", "B", 0.5, 1, "constant", "management") in book["Size or management"].values


def test_the_report_leads_with_the_finding_and_keeps_names_as_text(metal, shops, tmp_path):
    words = ["--rts", "crs", "--scale", "--bootstrap", 20, "--prefer", "staff >= 0.01*sales"]
    metal("rank", shops(), *CRITERIA, *words, "-o", tmp_path / "board.HTML")
    page = (tmp_path / "board.HTML").read_text()
    assert page.startswith("<!DOCTYPE html>") and "<b>" not in page and "<script" not in page
    assert "<strong>2 of 3 units could make the same with less: typically 25% less.</strong>" in page
    assert re.findall("<h2[^>]*>(.*?)</h2>", page)[1:-1] == [
        "The frontier",
        "The ranking in 2021",
        "Change over time",
        "Size or management?",
        "How sure is this?",
        "What was assumed",
        "Each unit against its peers",
    ]
    assert page.count("<svg") == 2 and page.count('<circle class="frontier"') == 1
    assert "within these restrictions: staff &gt;= 0.01*sales." in page
    assert re.search(r"Its peers do better: [\d.]+ × &lt;b&gt;C", page) and "bootstrap=" not in page


def test_every_format_opens_with_the_cautions_and_calls_each_column_what_it_is(metal, tmp_path):
    rows = "A,1,10,9,5\nB,2,18,2,5\nC,3,24,3,5\nD,4,20,3,4".replace("A", "<i>A")
    (tmp_path / "t.csv").write_text(f"shop,staff,sales,returns,poverty\n{rows}")
    words = ["rank", tmp_path / "t.csv", *CRITERIA, "--outputs", "poverty", "--fixed", "poverty"]
    words += ["--undesirable", "returns"]
    text = metal(*words).stdout
    metal(*words, "-o", tmp_path / "t.html")
    page = (tmp_path / "t.html").read_text()
    assert text.startswith("Too few units for 4 criteria. 3 of 4") and "(--prefer)" in text
    assert page.index("&lt;i&gt;A is on the frontier, but ignores") < page.index("The finding") and "<i>" not in page
    for form in (text, page):
        assert "what it uses (staff), what it makes (sales) and its by-products, of which less is better (ret" in form
        assert "cannot change poverty, and more of it makes the work harder" in form

    assert "is on the frontier, but ignores returns" in metal(*words, "--format", "csv").stderr
    assert json.loads(metal(*words, "--format", "json").stdout)["cautions"][1]["detail"].endswith("(--prefer).")
    metal(*words, "-o", tmp_path / "t.xlsx")
    book = load_workbook(tmp_path / "t.xlsx")
    assert [row[0] for row in book["Settings"].values][1:5] == ["Cost", "Benefit", "By-product", "Fixed"]
    assert [row[2] for row in book["Targets"].values][1:5] == ["cost", "by-product", "benefit", "fixed"]
    assert book["Cautions"]["A3"].value == "<i>A is on the frontier, but ignores returns."


@pytest.mark.parametrize(
    ("rows", "finding"),
    [
        ("a,1,2,3", "No unit is outdone"),
        ("a,1,1,-1\nb,2,2,-3", "A mix of the others outdoes 1 of 2 units."),
        ("a,1,2,3\nb,2,4,3\nc,9000,1,70", "1 of 3 units could make the same with less: 50% less."),
    ],
)
def test_a_report_on_an_odd_table(metal, tmp_path, rows, finding):
    (tmp_path / "t.csv").write_text(f"shop,staff,rent,sales\n{rows}")
    metal("rank", tmp_path / "t.csv", *CRITERIA, "--inputs", "rent", "-o", tmp_path / "t.html")
    assert f"<strong>{finding}" in (tmp_path / "t.html").read_text()
