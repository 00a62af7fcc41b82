"""A file as people save or type it is the same table as a clean one."""

import csv
import gzip
import unicodedata
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from kb.reading.formats import streams
from solver.errors import MetalError

AWKWARD = Path(__file__).parents[4] / "shared" / "awkward-files"


def below_header(text, lines):
    return text.replace("\n", "\n" + lines, 1)


TEXT_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "nfd": lambda text: unicodedata.normalize("NFD", text),
    "european": lambda text: text.replace(",", ";").replace(".", ","),
    "pipes": lambda text: text.replace(",", "|"),
    "aligned": lambda text: text.replace("New York", '"New York"').replace(",", "   "),
    "spaces": lambda text: text.replace("New York", '"New York"').replace(",", ", "),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "title": lambda text: "Customers,,,,\n,,,,\n" + text,
    "two-line title": lambda text: '\n"Customers,\nall"\n\n' + text,
    "title and crlf": lambda text: ("Customers\n\n\n" + text).replace("\n", "\r\n"),
    "details": lambda text: "# Exported: 2024-01-31\nRows:,40\n" + text,
    "groups": lambda text: "Who,,What,,Run\n" + text,
    "units": lambda text: below_header(text, ",years,EUR,,\n"),
    "empty rows": lambda text: below_header(text, "\n,,,,\n   \n") + ",,,,\n\n",
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "trailing separator in rows": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "footnote": lambda text: text + "\nSource: our own books\n",
    "fence": lambda text: f"```csv\n{text}```\n",
    "markdown": lambda text: below_header(
        "".join(f"| {line.replace(',', ' | ')} |\n" for line in text.splitlines()), "|---" * 5 + "|\n"
    ),
    "no header": lambda text: text.split("\n", 1)[1],
    "no header, bom": lambda text: text.split("\n", 1)[1].encode("utf-8-sig"),
    "numbered header": lambda text: "0,1,2,3,4\n" + text.split("\n", 1)[1],
    "letter case": lambda text: text.replace("yes", "YES", 3).replace("Köln", " KÖLN ", 2),
    "row names": lambda text: "".join(f"{at}," * bool(at) + row for at, row in enumerate(text.splitlines(True))),
    "padded with nul": lambda text: text.replace("Köln", "Köln\0\0"),
    "index": lambda text: "".join(f"{at or ''},{row}" for at, row in enumerate(text.splitlines(True))),
}
DATE_FORMATS = [
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%y",
    "%Y/%m/%d",
    "%d %b %Y",
    "%d-%b-%y",
    "%A, %B %d, %Y",
    "%m/%d/%y %I:%M %p",
]
NUMBER_FORMS = {
    "thousands": lambda number: f"{number:,.2f}",
    "points": lambda number: f"{number:_.2f}".replace(".", ",").replace("_", "."),
    "no-break spaces": lambda number: f"{number:_.2f}".replace(".", ",").replace("_", "\xa0"),
    "accounts": lambda number: f"${number:,.2f}" if number > 0 else f"(${-number:,.2f})",
    "euros": lambda number: f"{number:.2f} €".replace("-", "−"),
    "trailing minus": lambda number: f"{abs(number):.2f}" + "-" * (number < 0),
    "percent": lambda number: f"{number * 100:.0f}%",
    "unit": lambda number: f"{number} kg",
    "exponent": lambda number: f"{number:E}",
}


def assert_same(table, clean):
    assert table.fingerprint == clean.fingerprint
    np.testing.assert_array_equal(table.attributes.to_numpy(), clean.attributes.to_numpy())
    np.testing.assert_array_equal(table.labels, clean.labels)


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_file_forms(form, customers, as_csv, load):
    assert_same(load(TEXT_FORMS[form](as_csv(customers))), load(customers))


@pytest.mark.parametrize("form", DATE_FORMATS)
def test_date_spellings(form, customers, load):
    rows = [[date.fromisoformat(row[0]).strftime(form), *row[1:]] for row in customers[1:]]
    assert_same(load([customers[0], *rows]), load(customers))


@pytest.mark.parametrize("form", NUMBER_FORMS)
def test_number_spellings(form, customers, load):
    rows = [[*row[:2], NUMBER_FORMS[form](float(row[2])), *row[3:]] for row in customers[1:]]
    assert_same(load([customers[0], *rows]), load(customers))


def test_row_order_does_not_matter(customers, load):
    assert_same(load([customers[0], *customers[:0:-1]]), load(customers))


def test_totals_are_skipped_with_a_note(customers, load):
    table = load([*customers, ["Total", sum(int(row[1]) for row in customers[1:]), "", "", "all"]])
    assert_same(table, load(customers))
    assert "Skipped the last row, 'Total'" in table.notes[0]


def test_short_rows_are_padded_with_a_note(customers, load):
    customers[5] = customers[5][:3]
    table = load(customers, target="spend")
    assert table.missing_share == 2 / (40 * 4)
    assert "first on line 6" in table.notes[0]


def test_options_overrule_guesses(customers, as_csv, load):
    text = "a:b:c:d:e\n" + as_csv(customers, delimiter=":").replace("Köln", "東京").replace("Cádiz", "京都")
    table = load(text.encode("shift_jis"), encoding="shift_jis", separator=":", header_row=2)
    assert (table.target, table.n_examples) == ("churn", 40)
    assert {row[3] for row in table.preview} == {"東京", "京都", "New York"}
    assert load(customers, header_row=0).n_examples == 41


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("judged", [100, 102, 104])
def test_the_judged_start_of_a_file_cuts_no_letter(encoding, judged, load, monkeypatch):
    monkeypatch.setattr(streams, "JUDGED_BYTES", judged)
    text = "x,y\n" + "1.5,€€€€\n2.5,ééé\n" * 20
    marked = text if encoding == "utf-8" else "\ufeff" + text
    assert set(load(marked.encode(encoding)).class_counts) == {
        "€€€€",
        "ééé",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding, load):
    text = "x,y\n" + ("1.5,plain" + " " * 200 + "\n2.5,other\n") * 1500 + "3.5,café\n"
    assert "café" in load(text.encode(encoding)).class_counts


def test_a_table_of_words_keeps_its_header(load):
    rows = [["red", "big", "yes"], ["blue", "small", "no"], ["red", "small", "no"]] * 5
    assert load([["colour", "size", "ok"], *rows]).target == "ok"
    headless = load(rows)
    assert (headless.target, headless.n_examples) == ("column 3", 15)
    assert "header_row='1'" in headless.notes[0]


@pytest.mark.skipif(not AWKWARD.is_dir(), reason="../shared/awkward-files is absent")
def test_awkward_files(load):
    for case in csv.DictReader((AWKWARD / "expected.csv").read_text(encoding="utf-8").splitlines()):
        if case["outcome"] == "refused":
            with pytest.raises(MetalError, match=r"'churn' has only one value|No attribute is usable"):
                load(AWKWARD / case["file"], target=case["target"])
            continue
        table = load(AWKWARD / case["file"], target=case["target"])
        roles = [column.role for column in table.columns]
        found = [table.n_examples, roles.count("numeric"), roles.count("symbolic"), len(table.class_counts)]
        assert found == [int(case[key]) for key in ("n_examples", "n_numeric", "n_symbolic", "n_classes")], case


def test_a_slip_in_the_first_row_does_not_make_it_a_header(customers, load):
    customers[1][1] = "unknown"
    assert load(customers[1:]).n_examples == 40
