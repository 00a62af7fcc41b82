import csv
import io
import json

import numpy as np
import pytest

from tests.converting import TOLERANCE, model_of

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.fixture
def saved(customers, tmp_path, monkeypatch):
    """A model whose classes, 6 and 12, have one order as numbers and another as text."""
    monkeypatch.chdir(tmp_path)
    model_of(customers.assign(churn=np.where(customers.churn == "yes", 12, 6)), "churn", "lda").save("m.metal")


def test_the_file_gives_what_predict_prints_in_its_order(metal, saved, customers, customers_csv):
    result = metal("convert", "m.metal", "-o", "m.onnx")
    assert "city string[rows]" in " ".join(result.stdout.split()) and "Wrote m.onnx" in result.stderr
    inputs = {name: customers[name].tolist() for name in ("age", "spend", "city")}
    predictions, probabilities = onnxruntime.InferenceSession("m.onnx").run(None, inputs)
    rows = list(csv.DictReader(io.StringIO(metal("predict", "m.metal", customers_csv, "--format", "csv").stdout)))
    printed = [
        [float(cell) for name, cell in row.items() if name.startswith("p") and name != "prediction"] for row in rows
    ]
    assert [row["prediction"] for row in rows] == list(predictions)
    assert np.abs(probabilities - printed).max() < TOLERANCE


def test_it_replaces_its_own_file_and_no_other(metal, saved, customers_csv, tmp_path):
    metal("convert", "m.metal", "-o", "copy")
    conversion = json.loads(metal("convert", "m.metal", "-o", "copy", "--format", "json").stdout)
    assert conversion["size"] == (tmp_path / "copy").stat().st_size
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output in ("m.metal", customers_csv, "-"):
        metal("convert", "m.metal", "-o", output, status=1)
    metal("convert", "copy", "-o", "again.onnx", status=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
