"""No file is written that would answer otherwise than its model, and each refusal says what is in the way."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from kb.conversion import ensembles, outputs
from kb.conversion.inputs import Inputs
from kb.steps.decisions import threshold_rule
from kb.types.request import Goal
from solver.errors import MetalError
from tests.converting import every_kind_of_column, model_of, with_remarks

ROWS, TARGETS = every_kind_of_column()


@pytest.fixture(scope="module")
def tree():
    return model_of(ROWS.assign(y=TARGETS["label"]), "y", "small_boosting", rule=threshold_rule(0.3, 1))


def with_splits(change):
    plain_splits = ensembles.plain_splits

    def changed(*arguments):
        matrix, splits = plain_splits(*arguments)
        return matrix, change(splits)

    return ensembles, "plain_splits", changed


def with_one_threshold_a_hair_lower(splits):
    thresholds = splits.thresholds.copy()
    at = np.flatnonzero(splits.features == 0)[0]
    thresholds[at] = np.nextafter(thresholds[at], -np.inf)
    return replace(splits, thresholds=thresholds)


def with_unseen_levels_as_the_first(places=Inputs.places):
    return Inputs, "places", lambda inputs, name, levels, gap, _: places(inputs, name, levels, gap, 0)


def without_the_threshold(add_classes=outputs.add_classes):
    return outputs, "add_classes", lambda probabilities, classes, _: add_classes(probabilities, classes, ())


FAULTS = {
    "one threshold": with_splits(with_one_threshold_a_hair_lower),
    "missing values": with_splits(lambda splits: replace(splits, missing_goes_left=~splits.missing_goes_left)),
    "unseen levels": with_unseen_levels_as_the_first(),
    "decision rule": without_the_threshold(),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_graph_is_not_written(fault, tree, tmp_path, monkeypatch):
    tree.convert(path := tmp_path / "model.onnx")
    earlier = path.read_bytes()
    monkeypatch.setattr(*FAULTS[fault])
    with pytest.raises(MetalError, match="gives other predictions than the model"):
        tree.convert(path)
    assert path.read_bytes() == earlier and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("factor", [1.0001, np.nan])
def test_a_wrong_amount_is_not_written(factor, tmp_path, monkeypatch):
    model = model_of(ROWS.assign(y=TARGETS["number"] / 1e12), "y", "ridge", metric="rmse")
    add_amounts = outputs.add_amounts
    monkeypatch.setattr(outputs, "add_amounts", lambda amounts: add_amounts(amounts * factor))
    with pytest.raises(MetalError, match="gives other predictions than the model"):
        model.convert(tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("rows", "names", "cause"),
    [
        (ROWS, ["lda", "knn", "svm_rbf"], "cannot convert knn and svm_rbf.*portable>=1"),
        (with_remarks(ROWS), ["lda"], "words in 'remark'.*ignore='remark'"),
        (ROWS.rename(columns={"size": "prediction"}), ["lda"], "'prediction' names an output"),
    ],
)
def test_what_does_not_convert_is_named(rows, names, cause, tmp_path):
    model = model_of(rows.assign(y=TARGETS["label"]), "y", *names)
    with pytest.raises(MetalError, match=cause):
        model.convert(tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == []


def test_a_forecast_for_each_mail_address_is_refused(tmp_path):
    months, clients = np.divmod(np.arange(120), 3)
    rows = {"month": months, "client": [f"c{each}@example.org" for each in clients], "y": months + 50.5 * clients}
    model = model_of(rows, "y", "ridge", metric="rmse", goal=Goal(time="month"), symbolic=("client",))
    with pytest.raises(MetalError, match="values of 'client' that no file may hold"):
        model.convert(tmp_path / "model.onnx")


@pytest.mark.parametrize("package", ["onnx", "onnxruntime"])
def test_without_the_extra_it_says_what_to_install(package, tree, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(MetalError, match="pip install onnx onnxruntime"):
        tree.convert(tmp_path / "model.onnx")
