"""A short script that reads a user's file and trains one algorithm, printed from the recipe that is measured."""

import ast
import inspect
import math
import sys
from collections import defaultdict

from kb import features
from kb.delivery.script_reading import reading_code
from kb.recipes.algorithm import Algorithm, installable
from kb.recipes.calls import Call, Source
from kb.recipes.pipelines import pipeline_recipe
from kb.training import estimators
from kb.trials.job import Problem
from kb.types.criteria import plain_name
from kb.types.request import DataRequest, Goal
from kb.types.runs import PARTS
from kb.types.table import Table

_ENGINES = {"pandas.read_parquet": "pyarrow", "pandas.read_excel": "python-calamine"}

_SCORERS = {"r2": "r2", "rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error"}
_POSITIVE = "\npositive = np.isin(classes.astype(str), POSITIVE).argmax()  # the class that matters"
_OWN_STEPS = "# Steps that scikit-learn lacks. You can skip to the reading of the file, below them.\n"
_BY_CLASS = """def by_class(model, rows, truth):
    scores = model.predict_proba(rows) if hasattr(model, "predict_proba") else model.decision_function(rows)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return {measure}"""
_FORWARD_FOLDS = """# Each fold tests one stretch of the later half, and trains on all that is earlier.
times = np.unique(split, return_inverse=True)[1]
starts = np.unique(np.quantile(times, np.linspace(0.5, 1, {count}, endpoint=False), method="higher"))
stretches = np.searchsorted(starts[starts > 0], times, side="right")
folds = [(np.flatnonzero(stretches < at), np.flatnonzero(stretches == at)) for at in np.unique(stretches)[1:]]"""
_TRAINING = """{encoding}

model = {model}

{folds}
scores = cross_val_score(model, X, y, scoring={scoring}, cv=folds)
print({caption!r}, f"{{{sign}np.nanmean(scores):.4g}}", file=sys.stderr)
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
    metric = "r2" if metric == "accuracy" and not classifies else metric
    folds, scoring = _folds(request.goal, problem, source), repr(_SCORERS.get(metric, metric))
    if measure := _measure_of_scores(metric, problem, source):
        folds += _POSITIVE if "POSITIVE" in source.constants else ""
        folds, scoring = f"{folds}\n\n\n{_BY_CLASS.format(measure=measure)}\n\n", "by_class"
    training = _TRAINING.format(
        encoding="classes, y = np.unique(answers, return_inverse=True)"
        if classifies
        else "y = answers.to_numpy(float)",
        model=source.of(pipeline_recipe(algorithm, table)),
        folds=folds,
        scoring=scoring,
        sign="-" if scoring.startswith("'neg_") else "",
        caption=f"Held-out {plain_name(metric, table.task).replace('²', '2')} ({problem.split}):",
        answers="classes[model.predict(read(path)).ravel().astype(int)]" if classifies else "model.predict(read(path))",
    )
    definitions = _own_definitions(source.paths)
    constants = "\n".join(f"{name} = {source.of(value)}" for name, value in list(source.constants.items()))
    parts = [
        f"{_heading(algorithm, table, source)}\n\n{_imports(source.paths)}\n\n{constants}",
        *([_OWN_STEPS + "\n\n\n".join(definitions)] if definitions else []),
        f"{reading}\n{training}",
    ]
    return "\n\n\n".join(parts)


def _folds(goal: Goal, problem: Problem, source: Source) -> str:
    count = len(problem.folds)
    if goal.time:
        return _FORWARD_FOLDS.format(count=count)
    if goal.group or problem.copies:
        splitter = Call("sklearn.model_selection.GroupKFold", max(min(count, PARTS), 2), shuffle=True, random_state=0)
        rows = f"pd.util.hash_pandas_object(X[{[column.name for column in problem.reading.attributes]!r}], index=False)"
        return f"folds = list({source.of(splitter)}.split(X, y, pd.factorize({'split' if goal.group else rows})[0]))"
    kind, rounds = "Stratified" if problem.n_classes else "", math.ceil(count / PARTS)
    splitter = Call(f"sklearn.model_selection.Repeated{kind}KFold", n_splits=PARTS, n_repeats=rounds, random_state=0)
    return f"folds = list({source.of(splitter)}.split(X, y))" + (f"[:{count}]" if count % PARTS else "")


def _measure_of_scores(metric: str, problem: Problem, source: Source) -> str:
    """For a metric that needs a score for each class, the expression that takes it."""
    if metric in ("log_loss", "brier"):
        function = "log_loss" if metric == "log_loss" else "brier_score_loss"
        arguments = "truth, scores, labels=range(len(classes))"
    elif metric in ("roc_auc", "average_precision"):
        function, arguments = f"{metric}_score", "truth[:, None] == np.arange(len(classes)), scores"
        if problem.positive is not None:
            spellings = {problem.reading.target.levels[problem.positive], str(problem.reading.labels[problem.positive])}
            source.constants["POSITIVE"] = sorted(spellings)
            arguments = "truth == positive, scores[:, positive]"
    else:
        return ""
    source.paths.add(f"sklearn.metrics.{function}")
    return f"{function}({arguments})"


def _own_definitions(paths: set[str]) -> list[str]:
    """The source of our own steps among `paths`, with all that they use. Their imports take their place in `paths`."""
    definitions: list[str] = []
    for module in (features, estimators):
        wanted = {path.rpartition(".")[2] for path in paths if path.startswith(f"{module.__name__}.")}
        paths -= {f"{module.__name__}.{name}" for name in wanted}
        text, found = inspect.getsource(module), []
        for node in reversed(ast.parse(text).body):  # what a definition uses stands above it
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name in wanted:
                wanted |= {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
                found.append(ast.get_source_segment(text, node) or "")
            elif isinstance(node, ast.ImportFrom):
                paths |= {f"{node.module}.{alias.name}" for alias in node.names if alias.name in wanted}
        definitions += reversed(found)
    return definitions


def _heading(algorithm: Algorithm, table: Table, source: Source) -> str:
    # A user's own module is never something to install by its name.
    paths = source.paths - ({algorithm.estimator.path} if algorithm.is_own else set())
    tops = {path.partition(".")[0] for path in paths} - {"kb", *sys.stdlib_module_names}
    packages = {"numpy", "pandas", *map(installable, tops)}
    packages |= {engine for path, engine in _ENGINES.items() if path in paths}
    lines = [
        f"Trains {algorithm.id!r} to predict {table.target!r}, with the preprocessing that METAL measures.",
        f"Needs Python 3.11 or later, and: pip install {' '.join(sorted(packages))}",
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
