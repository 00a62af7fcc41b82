import csv
import io
import random
from datetime import date, timedelta

import pytest

from kb.reading.load import read_table
from kb.types.request import DataRequest, Goal, ReadOptions

OPTION_NAMES = ReadOptions.__dataclass_fields__


@pytest.fixture
def customers():
    """A header and forty rows, as a careful program would write them."""
    rng = random.Random(1)
    return [["joined", "age", "spend", "city", "churn"]] + [
        [
            str(date(2021, 1, 1) + timedelta(rng.randrange(900))),
            str(rng.randrange(18, 80)),
            f"{rng.uniform(-900, 9000):.2f}",
            rng.choice(["Köln", "Cádiz", "New York"]),
            rng.choice(["yes", "no"]),
        ]
        for _ in range(40)
    ]


@pytest.fixture
def as_csv():
    def as_csv(rows, **dialect):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
        return text.getvalue()

    return as_csv


@pytest.fixture
def save(tmp_path, as_csv):
    def save(content, name="data.csv"):
        content = as_csv(content) if isinstance(content, list) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def load(save):
    """Load rows, text, bytes or a path."""

    def load(content, **settings):
        is_source = hasattr(content, "exists") or str(content).startswith("sample:")
        options = ReadOptions(**{name: settings.pop(name) for name in OPTION_NAMES if name in settings})
        goal = Goal(settings.pop("group", None), settings.pop("time", None))
        request = DataRequest(str(content if is_source else save(content)), options=options, goal=goal, **settings)
        return read_table(request)

    return load


@pytest.fixture
def load_column(load):
    """Load one column beside a plain attribute and a target; give the table, the column and its values."""

    def load_column(cells, name="x", **settings):
        rows = [[row + 0.5, cell, "ab"[row % 2]] for row, cell in enumerate(cells)]
        table = load([["order", name, "y"], *rows], target="y", **settings)
        column = table.columns[1]
        if column.role == "ignored":
            return table, column, None
        return table, column, table.attributes.sort_index()[name]

    return load_column
