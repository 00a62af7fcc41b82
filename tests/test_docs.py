"""The manual's examples are run: each `metal` line of a page's sh blocks, and its python and sql blocks, in order."""

import re
import shlex
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from tests.processes import ROOT
from tests.toy import write_tables

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    for language, block in re.findall(r"^```(sh|python|sql)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language != "sh":
            yield language, block
        else:
            yield from (("sh", line) for line in block.splitlines() if re.match(r"metal +[^ #]", line))


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, metal, base, customers_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METAL_KB", str(base.path))
    write_tables(tmp_path / "results")
    (tmp_path / "shops.csv").write_text("shop,staff,rent,sales\nNorth,2,3,4\nSouth,4,2,6\nEast,4,5,2\n")
    days = pd.date_range("2024-01-01", periods=200)
    pd.DataFrame({"day": days, "sales": 100.5 + days.day_of_year + 9 * days.day_of_week}).to_csv(
        "sales.csv", index=False
    )
    for language, example in examples(page):
        if language == "python":
            exec(example, {})
        elif language == "sql":
            with closing(sqlite3.connect(base.path)) as connection:
                assert connection.execute(example).fetchall()
        elif (words := shlex.split(example, comments=True)[1:])[0] != "tui":
            assert metal(*words).output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
