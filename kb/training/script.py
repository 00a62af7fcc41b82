"""A short script that reads a user's file and trains one algorithm, printed from the recipe that is measured."""

import inspect
import math
from collections import defaultdict

from kb.model.criteria import plain_name
from kb.model.request import DataRequest
from kb.model.table import Table, Task
from kb.training import features
from kb.training.calls import Call, Source
from kb.training.catalogue import Algorithm
from kb.training.folds import PARTS
from kb.training.job import Problem
from kb.training.pipelines import pipeline_recipe
from kb.training.script_reading import reading_code

_ENGINES = {"pandas.read_parquet": "pyarrow", "pandas.read_excel": "python-calamine"}

_AUC_OF_MANY = """
def one_against_rest(truth, scores):
    return roc_auc_score(truth[:, None] == np.arange(scores.shape[1]), scores)


scoring = make_scorer(one_against_rest, response_method=("predict_proba", "decision_function"))"""
_FORWARD_FOLDS = """# Each fold tests one stretch of the later half, and trains on all that is earlier.
times = np.unique(split, return_inverse=True)[1]
starts = np.unique(np.quantile(times, np.linspace(0.5, 1, {count}, endpoint=False), method="higher"))
stretches = np.searchsorted(starts[starts > 0], times, side="right")
folds = [(np.flatnonzero(stretches < at), np.flatnonzero(stretches == at)) for at in np.unique(stretches)[1:]]"""
_TRAINING = """{encoding}

model = {model}

{folds}
scores = cross_val_score(model, X, y, scoring={scoring}, cv=folds)
print({caption!r}, round(np.nanmean(scores), 4), file=sys.stderr)
model.fit(X, y)  # on all rows


def predict(path):
    return {answers}


if __name__ == "__main__" and len(sys.argv) > 1:
    pd.DataFrame({{"prediction": predict(sys.argv[1])}}).to_csv(sys.stdout, index=False)
"""


def training_script(algorithm: Algorithm, request: DataRequest, table: Table, problem: Problem, metric: str) -> str:
    """`table` must be whole. The script needs METAL only where pandas alone would read the file otherwise."""
    source, classifies = Source(), table.task == "classification"
    source.paths.add("sklearn.model_selection.cross_val_score")
    reading = reading_code(request, table, source)
    folds = _folds(request, table.task, len(problem.folds), source)
    scoring = repr(metric if classifies else "r2")
    if metric == "roc_auc" and len(table.class_counts) > 2:
        source.paths |= {"sklearn.metrics.make_scorer", "sklearn.metrics.roc_auc_score"}
        folds, scoring = f"{folds}\n\n{_AUC_OF_MANY}", "scoring"
    training = _TRAINING.format(
        encoding="classes, y = np.unique(answers, return_inverse=True)"
        if classifies
        else "y = answers.to_numpy(float)",
        model=source.of(pipeline_recipe(algorithm, table)),
        folds=folds,
        scoring=scoring,
        caption=f"Held-out {plain_name(metric, table.task).replace('²', '2')} ({problem.split}):",
        answers="classes[model.predict(read(path)).ravel().astype(int)]" if classifies else "model.predict(read(path))",
    )
    steps = sorted(path for path in source.paths if path.startswith(features.__name__))
    source.paths -= set(steps)
    if steps:
        source.paths |= {"sklearn.base.BaseEstimator", "sklearn.base.TransformerMixin", "typing.Self"}
    constants = "\n".join(f"{name} = {source.of(value)}" for name, value in list(source.constants.items()))
    parts = [
        f"{_heading(algorithm, table, source)}\n\n{_imports(source.paths)}\n\n{constants}",
        *(inspect.getsource(getattr(features, step.rpartition(".")[2])).strip() for step in steps),
        f"{reading}\n{training}",
    ]
    return "\n\n\n".join(parts)


def _folds(request: DataRequest, task: Task, count: int, source: Source) -> str:
    if request.time:
        return _FORWARD_FOLDS.format(count=count)
    if request.group:
        splitter = Call("sklearn.model_selection.GroupKFold", min(count, PARTS), shuffle=True, random_state=0)
        return f"folds = list({source.of(splitter)}.split(X, y, pd.factorize(split)[0]))"
    kind, rounds = "Stratified" if task == "classification" else "", math.ceil(count / PARTS)
    splitter = Call(f"sklearn.model_selection.Repeated{kind}KFold", n_splits=PARTS, n_repeats=rounds, random_state=0)
    return f"folds = list({source.of(splitter)}.split(X, y))" + (f"[:{count}]" if count % PARTS else "")


def _heading(algorithm: Algorithm, table: Table, source: Source) -> str:
    # A user's own module is never something to install by its name.
    paths = source.paths - ({algorithm.estimator.path} if algorithm.is_own else set())
    tops = {path.partition(".")[0] for path in paths} - {"kb", "typing"}
    packages = {"numpy", "pandas", *(top.replace("sklearn", "scikit-learn") for top in tops)}
    packages |= {engine for path, engine in _ENGINES.items() if path in paths}
    lines = [
        f"Trains {algorithm.id!r} to predict {table.target!r}, with the preprocessing that METAL measures.",
        f"Needs: pip install {' '.join(sorted(packages))}",
        *(["Needs METAL too, since pandas alone would read this file differently."] if "kb.Reader" in paths else []),
        "To predict another file: python THIS_SCRIPT NEW_FILE > predictions.csv",
    ]
    return "\n".join(f"# {line}" for line in lines)


def _imports(paths: set[str]) -> str:
    names = defaultdict(list)
    for path in sorted(paths):
        module, _, name = path.rpartition(".")
        names[module].append(name)
    lines = [
        f"from {module} import {', '.join(found)}" for module, found in sorted(names.items()) if module != "pandas"
    ]
    return "\n".join(["import sys", "", "import numpy as np", "import pandas as pd", *lines])
