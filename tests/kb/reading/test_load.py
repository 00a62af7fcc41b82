import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kb.reading import identity, limits
from kb.reading.formats import delimited, grid
from kb.reading.load import read_table
from kb.types.request import DataRequest
from solver.errors import MetalError


def with_target(values):
    return [["x", "y"], *([at + 0.5, value] for at, value in enumerate(values))]


def test_defaults_are_announced(customers, save, load):
    table = load(save(customers, "Spring sale.csv"))
    assert (table.name, table.target, table.task) == ("Spring sale", "churn", "classification")
    assert table.columns[-1].unsure and "The last column, 'churn'" in table.notes[0]
    assert table.preview == tuple(map(tuple, customers[1:9]))
    named = load(customers, target=" CHURN", name="mine")
    assert (named.name, named.notes, named.columns[-1].unsure) == ("mine", (), False)


@pytest.mark.parametrize(
    ("values", "task", "unsure"),
    [
        ([0, 1] * 30, "classification", False),
        ([1, 2, 3, 4, 5] * 12, "classification", True),
        (list(range(30)) * 4, "regression", True),
        ([at / 7 for at in range(60)], "regression", False),
    ],
)
def test_the_task_is_guessed(values, task, unsure, load):
    table = load(with_target(values), target="y")
    assert (table.task, table.columns[-1].unsure, bool(table.notes)) == (task, unsure, unsure)


def test_labels_are_codes_into_the_class_counts(load):
    table = load(with_target(["10", "2.0", "2", "?"] * 6 + ["7"]), target="y")
    assert table.class_counts == {"10": 6, "2": 12, "7": 1}
    assert np.bincount(table.labels).tolist() == [6, 12, 1]
    assert "The class '7' has fewer than 5 rows" in table.notes[1] and "Left out 6 rows" in table.notes[2]


@pytest.mark.parametrize(
    ("typed", "classes", "labels"),
    [
        (["1.0", "2.0", "1.0", "1"], ["1.0", "2.0"], [1.0, 2.0]),
        (["007", "012"], ["007", "012"], [7, 12]),
        (["10", "9"], ["10", "9"], [10, 9]),
        (["TRUE", "FALSE", "TRUE", "true"], ["FALSE", "TRUE"], [False, True]),
        (["1,5", "2,5"], ["1,5", "2,5"], ["1,5", "2,5"]),
        (["1", "many"], ["1", "many"], ["1", "many"]),
    ],
)
def test_classes_of_a_text_file_come_back_as_typed(typed, classes, labels, load):
    table = load(with_target(typed * 6))
    assert list(table.class_counts) == list(table.reading.target.levels) == classes
    assert repr(list(table.reading.labels)) == repr(labels)
    assert json.loads(json.dumps(asdict(table.reading)))["labels"] == labels


@pytest.mark.parametrize("dtype", [None, "category"])
@pytest.mark.parametrize("labels", [[1, 2], [1.0, 2.5], [False, True], ["1", "2"], [" a", "b"]])
def test_classes_of_a_frame_come_back_as_stored(labels, dtype):
    frame = pd.DataFrame({"x": np.arange(12) / 2, "y": pd.Series(labels * 6, dtype=dtype)})
    assert repr(list(read_table(DataRequest("frame"), frame).reading.labels)) == repr(labels)


def test_attributes_are_typed_in_file_order(load):
    rows = [["uv"[at % 2], f"2262-01-01 00:00:00.{at:06}", at / 3, "ab"[at % 3 > 0]] for at in range(12)]
    attributes = load([["kind", "when", "size", "y"], *rows]).attributes.sort_index()
    assert attributes.dtypes.astype(str).to_dict() == {"kind": "category", "when": "datetime64[us]", "size": "float64"}
    assert attributes["when"].dt.microsecond.tolist() == list(range(12))


def test_the_split_column_follows_the_rows_and_leaves_the_fingerprint(load):
    rows = [[f"p{at:02}", f"1970-01-{at + 1:02}", at + 0.5, ["a", "b", ""][at % 3]] for at in range(30)]
    rows = [["who", "when", "x", "y"], *rows]
    time_work, grouped = load(rows, ignore=("when",), time="WHEN"), load(rows, ignore=("when",), group="who")
    assert time_work.fingerprint == grouped.fingerprint == load(rows, ignore=("when",)).fingerprint
    np.testing.assert_array_equal(time_work.split_values, time_work.attributes["x"] - 0.5)
    np.testing.assert_array_equal(np.argsort(grouped.split_values), np.argsort(time_work.split_values))


@pytest.mark.parametrize("kind", ["arrow", "lists", "arrays", "series", "rows", "polars", "polars series"])
def test_every_kind_of_frame_is_the_same_table(kind, customers, save, load):
    frame = pd.read_csv(save(customers), parse_dates=["joined"]).astype({"city": "category"})
    polars = pytest.importorskip("polars") if "polars" in kind else None
    make = {
        "arrow": lambda: pa.table(frame),
        "lists": lambda: frame.to_dict("list"),
        "arrays": lambda: {name: series.to_numpy() for name, series in frame.items()},
        "series": lambda: dict(frame.items()),
        "rows": lambda: frame.to_dict("records"),
        "polars": lambda: polars.from_pandas(frame),
        "polars series": lambda: polars.from_pandas(frame).to_dict(),
    }
    assert read_table(DataRequest("frame"), make[kind]()).fingerprint == load(customers).fingerprint


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (np.zeros((12, 2)), "ndarray is not a table"),
        ([[1, 2]], "list is not a table"),
        (pd.Series([1, 2]), "Series is not a table"),
        ({"x": 1, "y": [1, 2]}, "'x' is not a column"),
        ({"x": [1, 2], "y": [1]}, "'x' has 2 values and 'y' has 1"),
        ([], "no rows"),
    ],
)
def test_what_is_no_frame_is_refused(frame, message):
    with pytest.raises(MetalError, match=message):
        read_table(DataRequest("frame"), frame)


def test_a_large_file_gives_a_sample_with_exact_counts(customers, load, monkeypatch):
    customers[3][1] = customers[9][4] = ""
    customers[5][1] = "NA"
    customers[7][3] = "Llan" * 70
    whole = load(customers)
    monkeypatch.setattr(limits, "SAMPLE_CELLS", 60)
    monkeypatch.setattr(delimited, "BLOCK_LETTERS", 200)
    monkeypatch.setattr(grid, "HELD_BYTES", 900)
    monkeypatch.setattr(limits, "BATCH_ROWS", 4)
    sampled = load(customers)
    pd.testing.assert_frame_equal(sampled.attributes, whole.attributes[:15])
    assert (sampled.fingerprint, sampled.class_counts) == (whole.fingerprint, whole.class_counts)
    assert (sampled.n_examples, sampled.missing_share) == (39, 2 / 156)


def test_repeated_and_hostile_names_stay_text(load):
    names = ["a", "a", "'''\"\"\"\nraise SystemExit #", "\\\x1b[31m{x}", "y\nraise SystemExit"]
    rows = [[at / 2, at / 3, at / 4, at % 3, ["it's", '"\\'][at % 2]] for at in range(12)]
    assert [column.name for column in load([names, *rows]).columns] == ["a", "a (2)", *names[2:]]


def test_a_frame_is_the_same_table_as_its_file(customers, save, load):
    frame = pd.read_csv(save(customers), parse_dates=["joined"]).astype({"age": "Int64", "city": "category"})
    frame["spend"] = [str(spend) if at % 2 else spend for at, spend in enumerate(frame["spend"])]
    frame.insert(0, 7, [[1, 2]] * 40)
    table = read_table(DataRequest("frame"), frame)
    assert (table.fingerprint, table.columns[0].reason) == (load(customers).fingerprint, "lists or records")


def test_samples_know_their_task(load):
    wine, diabetes = load("sample:Wine"), load("sample:diabetes")
    assert (wine.name, wine.attributes.shape, len(wine.class_counts), wine.notes) == ("wine", (178, 13), 3, ())
    assert (diabetes.task, diabetes.n_examples) == ("regression", 442)
    with pytest.raises(MetalError, match="Did you mean 'breast-cancer'"):
        load("sample:cancer")


def test_amounts_that_are_mostly_zero_are_no_classes(load):
    assert load(with_target([0] * 90 + [5, 8, 8, 12, 20, 35, 35, 60])).task == "regression"
    assert load(with_target([0] * 90 + [1, 2, 2, 3])).task == "classification"


def test_classes_that_are_one_number_are_merged_aloud(load):
    table = load(with_target(["1.1", "1.10", "1.2"] * 6), target="y")
    assert "'1.1' and '1.10' count as one" in table.notes[0]


def test_time_needs_dates_or_numbers(load):
    def ordered_by(cells):
        return load([["t", "x", "y"], *([cell, at / 2, at % 2] for at, cell in enumerate(cells * 4))], time="t")

    assert set(ordered_by(["009", "010", "100"]).split_values) == {9, 10, 100}
    for cells in (["Jan", "Feb", "Mar"], ["1", "2", "Jan"]):
        with pytest.raises(MetalError, match="'t' holds text like 'Jan'") as refusal:
            ordered_by(cells)
        assert refusal.value.remedies[0].setting == "time"


def test_equal_rows_keep_their_order_in_the_file():
    hashes = np.random.RandomState(3).randint(0, 900, 2000).astype(np.uint64) ** np.uint64(2)
    expected = np.argsort(hashes, kind="stable")[np.random.RandomState(0).permutation(2000)]
    np.testing.assert_array_equal(identity.shuffled_rows(hashes, None), expected)
