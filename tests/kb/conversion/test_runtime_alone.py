"""On real tables, a file gives its model's answers in a Python that has nothing but ONNX Runtime."""

import json
import subprocess
import sys
from importlib.metadata import distribution

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

from tests.converting import TOLERANCE, as_inputs, difference, model_of

CLIENTS_PROGRAM = """
import json, sys
from importlib.util import find_spec

sys.path.append(sys.argv[1])
assert not any(map(find_spec, ["kb", "onnx", "pandas", "scipy", "sklearn"]))
from onnxruntime import InferenceSession

jobs = json.load(sys.stdin)
print(json.dumps([[each.tolist() for each in InferenceSession(path).run(None, jobs[path])] for path in jobs]))
"""


def link_with_its_dependencies(name, folder):
    installed = distribution(name)
    for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
        if not (folder / top).exists():
            (folder / top).symlink_to(installed.locate_file(top))
    for needed in map(Requirement, installed.requires or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            link_with_its_dependencies(needed.name, folder)


def with_gaps(frame):
    return frame.mask(np.random.RandomState(0).uniform(size=frame.shape) < 0.03).assign(target=frame.target)


@pytest.mark.filterwarnings("ignore")
def test_real_tables_need_only_the_runtime(tmp_path):
    patients = load_diabetes(as_frame=True, scaled=False).frame
    patients["sex"] = pd.Categorical(patients.sex.map({1: "first", 2: "second"}))
    cases = [
        (load_breast_cancer(as_frame=True).frame, "accuracy", ["xgboost", "logistic_regression", "ebm"]),
        (load_wine(as_frame=True).frame, "accuracy", ["catboost", "random_forest", "mlp"]),
        (patients, "rmse", ["lightgbm", "spline_gam", "hist_gradient_boosting"]),
    ]
    jobs = {}
    models = []
    for at, (frame, metric, names) in enumerate(cases):
        rows = with_gaps(frame)
        model = model_of(rows[::2], "target", *names, metric=metric)
        path = str(tmp_path / f"{at}.onnx")
        jobs[path] = {name: cells.tolist() for name, cells in as_inputs(rows, model.convert(path)).items()}
        models.append((model, rows))

    (packages := tmp_path / "packages").mkdir()
    link_with_its_dependencies("onnxruntime", packages)
    words = [sys.executable, "-I", "-S", "-c", CLIENTS_PROGRAM, packages]
    printed = subprocess.run(words, input=json.dumps(jobs), stdout=subprocess.PIPE, text=True, check=True).stdout
    for (model, rows), answers in zip(models, json.loads(printed), strict=True):
        assert difference(model, rows, answers) < TOLERANCE
