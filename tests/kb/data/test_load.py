import numpy as np
import pandas as pd
import pytest

from kb.data import limits
from kb.data.formats import delimited, store
from kb.data.load import load_dataset
from kb.data.options import DataRequest
from kb.data.script import reading_code
from solver.errors import MetalError


def with_target(values):
    return [["x", "y"], *([at + 0.5, value] for at, value in enumerate(values))]


def test_defaults_are_announced(customers, save, load):
    dataset = load(save(customers, "Spring sale.csv"))
    assert (dataset.name, dataset.target, dataset.task) == ("Spring sale", "churn", "classification")
    assert dataset.columns[-1].unsure and "The last column, 'churn'" in dataset.notes[0]
    assert dataset.preview == tuple(map(tuple, customers[1:9]))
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
    dataset = load(with_target(values), target="y")
    assert (dataset.task, dataset.columns[-1].unsure, bool(dataset.notes)) == (task, unsure, unsure)


def test_labels_are_codes_into_the_class_counts(load):
    dataset = load(with_target(["10", "2.0", "2", "?"] * 6 + ["7"]), target="y")
    assert dataset.class_counts == {"10": 6, "2": 12, "7": 1}
    assert np.bincount(dataset.labels).tolist() == [6, 12, 1]
    assert "The class '7' has fewer than 5 rows" in dataset.notes[1] and "Left out 6 rows" in dataset.notes[2]


def test_attributes_are_numeric_then_few_then_many_levels(load):
    rows = [[f"shop {at % 40}", "uv"[at % 2], at / 3, "ab"[at % 3 > 0]] for at in range(120)]
    dataset = load([["shop", "kind", "size", "y"], *rows])
    assert [column.name for column in dataset.attributes] == ["size", "kind", "shop"]


def test_kept_columns_follow_the_rows_and_leave_the_fingerprint(load):
    rows = [[f"p{at:02}", f"1970-01-{at + 1:02}", at + 0.5, ["a", "b", ""][at % 3]] for at in range(30)]
    table = [["who", "when", "x", "y"], *rows]
    dataset = load(table, ignore=("when",), keep=("WHEN", "who"))
    assert dataset.fingerprint == load(table, ignore=("when",)).fingerprint
    np.testing.assert_array_equal(dataset.kept["WHEN"], dataset.values[:, 0] - 0.5)
    np.testing.assert_array_equal(np.argsort(dataset.kept["who"]), np.argsort(dataset.values[:, 0]))


def test_a_large_file_gives_a_sample_with_exact_counts(customers, load, monkeypatch):
    customers[3][1] = ""
    whole = load(customers)
    monkeypatch.setattr(limits, "SAMPLE_CELLS", 60)
    monkeypatch.setattr(store, "LOOSE_BYTES", 100)
    monkeypatch.setattr(delimited, "LONGEST_RECORD", 300)
    sampled = load(customers)
    np.testing.assert_array_equal(sampled.values, whole.values[:15])
    assert (sampled.fingerprint, sampled.class_counts) == (whole.fingerprint, whole.class_counts)
    assert (sampled.n_examples, sampled.missing_share) == (40, 1 / 160)


def test_repeated_and_hostile_names_stay_text(load):
    names = ["a", "a", "'''\"\"\"\nraise SystemExit #", "\\\x1b[31m{x}", "y\nraise SystemExit"]
    rows = [[at / 2, at / 3, at / 4, at % 3, ["it's", '"\\'][at % 2]] for at in range(12)]
    assert [column.name for column in load([names, *rows]).columns] == ["a", "a (2)", *names[2:]]


def test_a_frame_is_the_same_dataset_as_its_file(customers, save, load):
    frame = pd.read_csv(save(customers), parse_dates=["joined"]).astype({"age": "Int64", "city": "category"})
    frame["spend"] = [str(spend) if at % 2 else spend for at, spend in enumerate(frame["spend"])]
    frame.insert(0, 7, [[1, 2]] * 40)
    dataset = load_dataset(DataRequest("frame"), frame)
    assert (dataset.fingerprint, dataset.columns[0].reason) == (load(customers).fingerprint, "lists or records")
    with pytest.raises(MetalError, match="Save it as a file"):
        reading_code(DataRequest("frame"), dataset)


def test_samples_know_their_task(load):
    wine, diabetes = load("sample:Wine"), load("sample:diabetes")
    assert (wine.name, wine.values.shape, len(wine.class_counts), wine.notes) == ("wine", (178, 13), 3, ())
    assert (diabetes.task, diabetes.n_examples) == ("regression", 442)
    with pytest.raises(MetalError, match="Did you mean 'breast-cancer'"):
        load("sample:cancer")
