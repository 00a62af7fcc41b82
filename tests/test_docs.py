"""The manual's examples are run: each `metal` line of a page's sh blocks, and its python and sql blocks, in order."""

import inspect
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from dataclasses import fields

import click
import pytest

import kb
import solver
from kb.service import as_request
from kb.types.request import ReadOptions
from metal_tui.cli import cli
from metal_tui.report import write_report
from tests.processes import ROOT
from tests.toy import write_tables

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MOST_BYTES = 120_000
SHORT_BUDGET = "--budget=1s"


def examples(page):
    for language, block in re.findall(r"^```(sh|python|sql)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language != "sh":
            yield language, block
        else:
            yield from (("sh", line) for line in block.splitlines() if re.match(r"metal +[^ #]", line))


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, metal, base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METAL_KB", str(base.path))
    write_tables(tmp_path / "results")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for language, example in examples(page):
        if language == "python":
            exec(example, {})
        elif language == "sql":
            with closing(sqlite3.connect(base.path)) as connection:
                assert connection.execute(example).fetchall()
        elif (words := shlex.split(example.replace("--budget ", "--budget="), comments=True)[1:])[0] != "tui":
            assert metal(*(SHORT_BUDGET if word.startswith("--budget=") else word for word in words)).output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (file, anchor)


def arguments_of(function):
    return {name for name, each in inspect.signature(function).parameters.items() if each.kind != each.VAR_KEYWORD}


def test_each_python_function_lists_all_its_arguments():
    manual = (ROOT / "docs" / "reference" / "python.md").read_text()
    for group, arguments in reversed(re.findall(r"^([A-Z]+) = (.+(?:\n .+)*)", manual, re.M)):
        manual = manual.replace(group, arguments)
    reading = {field.name for field in fields(ReadOptions)}
    consulting = arguments_of(kb.advise) | (arguments_of(as_request) - {"data"}) | reading
    passed_on = {
        "advise": consulting,
        "race": consulting,
        "fit": consulting,
        "forecast": consulting,
        "evaluate": reading,
        "refresh": reading,
    }
    functions = {f"kb.{name}": getattr(kb, name) for name in kb.__all__ if name.islower()}
    functions |= {"solver.rank": solver.rank, "metal_tui.report.write_report": write_report}
    for name, function in functions.items():
        (listed,) = re.findall(rf"^{name}\(([^)]*)\)", manual, re.M)
        wanted = arguments_of(function) | passed_on.get(function.__name__, set())
        assert set(re.findall(r"(?<!=)\b\w+", listed)) == wanted, name


def test_every_command_is_in_the_manual_and_every_flag_explains_itself():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in cli.commands if f"metal {name}" not in manual] == []
    flags = [flag for command in cli.commands.values() for flag in command.params if isinstance(flag, click.Option)]
    assert [flag.opts for flag in flags if not flag.help] == []


def test_the_manual_stays_short():
    assert sum(page.stat().st_size for page in PAGES) <= MOST_BYTES
