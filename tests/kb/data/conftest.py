import csv
import io
import random
from datetime import date, timedelta

import numpy as np
import pytest

from kb.data.load import load_dataset
from kb.data.options import DataRequest, ReadOptions
from kb.data.script import reading_code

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
    """Load rows, text, bytes or a path, and check that the generated script reads the same values."""

    def load(content, **settings):
        is_source = hasattr(content, "exists") or str(content).startswith("sample:")
        options = ReadOptions(**{name: settings.pop(name) for name in OPTION_NAMES if name in settings})
        request = DataRequest(str(content if is_source else save(content)), options=options, **settings)
        dataset = load_dataset(request)
        assert_script_agrees(request, dataset)
        return dataset

    return load


@pytest.fixture
def load_column(load):
    """Load one column beside a plain attribute and a target; give the dataset, the column and its values."""

    def load_column(cells, name="x", **settings):
        rows = [[row + 0.5, cell, "ab"[row % 2]] for row, cell in enumerate(cells)]
        dataset = load([["order", name, "y"], *rows], target="y", **settings)
        column = dataset.columns[1]
        if column.role == "ignored":
            return dataset, column, None
        return dataset, column, dataset.values[np.argsort(dataset.values[:, 0]), 1]

    return load_column


def assert_script_agrees(request, dataset):
    script = {}
    exec(reading_code(request, dataset), script)
    assert len(script["X"]) == len(script["y"]) == dataset.n_examples
    if len(dataset.values) < dataset.n_examples:
        return
    labels = script["y"]
    if dataset.task == "classification":
        labels = [list(dataset.class_counts).index(label) for label in labels]
    theirs, ours = np.column_stack([script["X"], labels]), np.column_stack([dataset.values, dataset.labels])
    np.testing.assert_allclose(theirs[np.lexsort(theirs.T)], ours[np.lexsort(ours.T)], rtol=1e-12)
