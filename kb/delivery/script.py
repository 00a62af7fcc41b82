"""A script that reads a user's file and trains one model, printed from the recipes that are measured."""

import ast
import inspect
import math
import sys
from collections import defaultdict

from kb.delivery.script_reading import reading_code
from kb.environment import installable
from kb.recipes.algorithm import Members
from kb.recipes.calls import Call, Source
from kb.steps import boosting, dealing, features, kernels, leaves, pipeline, tariffs, text, thresholds, trends, tuning
from kb.trials.problem import Problem
from kb.types.losses import LEAST_MEAN_SHARE
from kb.types.metrics import Metric
from kb.types.request import DataRequest
from kb.types.runs import PARTS
from kb.types.table import Table

# Each uses only those before it.
_STEP_MODULES = (dealing, features, leaves, text, kernels, tariffs, tuning, boosting, trends, pipeline, thresholds)
_ENGINES = {"pandas.read_parquet": "pyarrow", "pandas.read_excel": "python-calamine"}

_OWN_STEPS = "# Steps that scikit-learn lacks. You can skip to the reading of the file, below them.\n"
_BACKTESTS = """# Each fold tests the rows between two distances from the end, and trains on all that are earlier.
relation = Relation(times=as_days(pd.Series(split)))
ago = relation.times.max() - relation.times
distances = {distances}
folds = [(np.flatnonzero(ago >= far), np.flatnonzero((ago < far) & (ago >= near))) for far, near in distances]"""
_TRAINING = """{encoding}

pipelines = {pipelines}
weights = {weights}

{folds}


def trained(rows):
    return [clone(pipeline).fit(X.iloc[rows], y[rows], relation.of_rows(rows)) for pipeline in pipelines]


def answered(model, table):
    return np.average([pipeline.answers(table) for pipeline in model], axis=0, weights=weights)


def decided(answers):
    return {decision}


truths = [y[test] for _, test in folds]
held_out = [answered(trained(train), X.iloc[test]) for train, test in folds]
counts = [np.ones(len(test)) if relation.weights is None else relation.weights[test] for _, test in folds]
{scoring}
print({caption!r}, f"{{score:.4g}}", file=sys.stderr)
model = trained(np.arange(len(y)))  # on all rows


def predict(path):
    return {labels}


if __name__ == "__main__" and len(sys.argv) > 1:
    pd.DataFrame({{"prediction": predict(sys.argv[1])}}).to_csv(sys.stdout, index=False)
"""
_POSITIVE = "positive = np.isin(classes.astype(str), POSITIVE).argmax()  # the class that matters"
_IN_ORDER = """if positive != {place}:  # the directions are those of the second class
    classes, y, positive = classes[::-1], 1 - y, {place}"""
_THRESHOLD = """is_case = np.concatenate(truths) == positive
threshold = {function}(is_case, np.concatenate(held_out)[:, positive], {aim!r}, np.concatenate(counts))
"""
_PROFIT = """is_flagged = decided(np.concatenate(held_out)) == positive
score = np.average(is_flagged * (GAIN * (np.concatenate(truths) == positive) - COST), weights=np.concatenate(counts))"""
_POOLED = "score = {function}(np.concatenate(truths), {answers}, sample_weight=np.concatenate(counts))"
_WITHIN_FOLDS = """# Each fold is judged around its own mean, so that a trend between the folds earns no credit.
levels = np.concatenate([np.full(len(truth), truth @ count / count.sum()) for truth, count in zip(truths, counts)])
deviations = [np.concatenate(values) - levels for values in (truths, held_out)]
score = {function}(*deviations, sample_weight=np.concatenate(counts))"""
_BY_ORDER = """by_fold = [
    np.mean([{function}(truth == label, scores[:, label], sample_weight=count) for label in {labels}])
    for truth, scores, count in zip(truths, held_out, counts)
    if {condition}
]
score = np.mean(by_fold)"""


def training_script(
    name: str, members: Members, request: DataRequest, table: Table, problem: Problem, metric: Metric
) -> str:
    """`table` must be whole. The script needs METAL only where pandas alone would read the file otherwise."""
    source = Source()
    source.paths |= {"sklearn.base.clone", f"{dealing.__name__}.Relation"}
    reading = reading_code(request, table, source)
    classifies = table.task == "classification"
    decision = "answers.argmax(axis=1)" if classifies else "answers"
    scoring = _scoring(metric, problem, source)
    gives_probabilities = not members[0][0].is_own
    if gives_probabilities and metric.threshold_aim and problem.rows.n_classes == 2:
        function = "paying_threshold" if metric.worth else "best_threshold"
        aim = metric.worth.break_even if metric.worth else metric.threshold_aim
        source.paths.add(f"{thresholds.__name__}.{function}")
        scoring = _THRESHOLD.format(function=function, aim=aim) + scoring
        decision = "np.where(answers[:, positive] > threshold, positive, 1 - positive)"
    elif gives_probabilities and (metric.weighs_classes_alike or metric.threshold_aim):
        decision = "(answers / np.bincount(y)).argmax(axis=1)  # all classes count alike"
    training = _TRAINING.format(
        encoding=_encoding(metric, problem, source),
        pipelines=source.of([problem.rows.pipeline(member) for member, _ in members]),
        weights=[weight for _, weight in members],
        folds=_folds(problem, source)
        + _people(problem)
        + ("\nrelation = relation.weighted_by(row_weights)" if request.goal.weight else ""),
        decision=decision,
        scoring=scoring,
        caption=f"Held-out {metric.title.replace('²', '2')} ({problem.description}):",
        labels="classes[decided(answered(model, read(path)))]" if classifies else "answered(model, read(path))",
    )
    definitions = _own_definitions(source.paths)
    constants = "\n".join(f"{key} = {source.of(value)}" for key, value in list(source.constants.items()))
    head = f"{_heading(name, members, table, source)}\n\n{_imports(source.paths)}\n\n{constants}"
    return "\n\n\n".join([head, _OWN_STEPS + definitions, f"{reading}\n{training}"])


def _encoding(metric: Metric, problem: Problem, source: Source) -> str:
    """The lines that define `y` and, where they are needed, `classes` and `positive`."""
    rows = problem.rows
    if not rows.n_classes:
        return "y = answers.to_numpy(float)"
    lines = ["classes, y = np.unique(answers, return_inverse=True)"]
    if problem.positive is not None and (metric.threshold_aim or rows.shape.columns):
        spellings = {rows.reading.target.levels[problem.positive], str(rows.reading.labels[problem.positive])}
        source.constants["POSITIVE"] = sorted(spellings)
        lines.append(_POSITIVE)
    if rows.shape.columns:
        lines.append(_IN_ORDER.format(place=problem.positive))
    return "\n".join(lines)


def _people(problem: Problem) -> str:
    """The line that tells the steps which person each row is about, if that is known."""
    if problem.rows.relation.people is None:
        return ""
    key = problem.rows.reading.person_key
    return f"\nrelation = relation.with_people(pd.factorize({f'X[{key!r}]' if key else 'split'})[0])"


def _folds(problem: Problem, source: Source) -> str:
    """The lines that define `relation` and `folds`."""
    count = len(problem.folds)
    if (times := problem.rows.relation.times) is not None:
        source.paths.add(f"{trends.__name__}.as_days")
        ago = times.max() - times
        distances = [(float(ago[train].min()), float(ago[test].min())) for train, test in problem.folds]
        return _BACKTESTS.format(distances=source.of(distances))
    by_group = Call("sklearn.model_selection.GroupKFold", max(min(count, PARTS), 2), shuffle=True, random_state=0)
    if problem.split.kind == "group":
        groups = "relation = Relation(groups=pd.factorize(split)[0])"
        return f"{groups}\nfolds = list({source.of(by_group)}.split(X, y, relation.groups))"
    if problem.copies:
        names = [column.name for column in problem.rows.reading.attributes]
        copies = f"pd.factorize(pd.util.hash_pandas_object(X[{names!r}], index=False))[0]"
        return f"relation = Relation()\nfolds = list({source.of(by_group)}.split(X, y, {copies}))"
    kind = "Stratified" if problem.rows.n_classes else ""
    rounds = math.ceil(count / PARTS)
    splitter = Call(f"sklearn.model_selection.Repeated{kind}KFold", n_splits=PARTS, n_repeats=rounds, random_state=0)
    first = f"[:{count}]" if count % PARTS else ""
    return f"relation = Relation()\nfolds = list({source.of(splitter)}.split(X, y)){first}"


def _scoring(metric: Metric, problem: Problem, source: Source) -> str:
    """The lines that define `score`, as METAL's trials take it."""
    if metric.worth:
        source.constants |= {"GAIN": metric.worth.gain, "COST": metric.worth.cost}
        return _PROFIT
    function = metric.sklearn_name
    source.paths.add(f"sklearn.metrics.{function}")
    if metric.is_relative_to_spread and problem.split.kind == "time":
        return _WITHIN_FOLDS.format(function=function)
    if metric.loss.has_log_link:
        above_zero = f"np.maximum(np.concatenate(held_out), {LEAST_MEAN_SHARE} * y.mean())"
        return _POOLED.format(function=function, answers=f"{above_zero}, power={metric.loss.power}")
    if metric.needs == "probabilities":
        return _POOLED.format(function=function, answers="np.concatenate(held_out), labels=range(len(classes))")
    if metric.needs != "order":
        return _POOLED.format(function=function, answers="decided(np.concatenate(held_out))")
    if problem.positive is None:
        return _BY_ORDER.format(function=function, labels="np.unique(truth)", condition="np.ptp(truth)")
    return _BY_ORDER.format(function=function, labels="[positive]", condition="np.ptp(truth) and positive in truth")


def _own_definitions(paths: set[str]) -> str:
    """The source of our own steps among `paths`, with all that they use. Their imports take their place in `paths`."""
    own = {path for path in paths if path.startswith("kb.steps.")}
    paths -= own
    wanted = {path.rpartition(".")[2] for path in own}
    found: list[tuple[bool, str]] = []
    for module in reversed(_STEP_MODULES):
        lines = inspect.getsource(module).splitlines()
        for node in reversed(ast.parse("\n".join(lines)).body):  # what a definition uses stands above it
            if isinstance(node, ast.ImportFrom) and not str(node.module).startswith("kb."):
                paths |= {f"{node.module}.{alias.name}" for alias in node.names if alias.name in wanted}
            elif _defined_name(node) in wanted:
                wanted |= {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
                first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                found.append((isinstance(node, ast.Assign), "\n".join(lines[first - 1 : node.end_lineno])))
    parts = []
    follows_a_constant = False
    for is_constant, definition in reversed(found):
        parts += ["\n" if is_constant and follows_a_constant else "\n\n\n", definition]
        follows_a_constant = is_constant
    return "".join(parts[1:])


def _defined_name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        return node.targets[0].id
    return node.name if isinstance(node, ast.ClassDef | ast.FunctionDef) else None


def _heading(name: str, members: Members, table: Table, source: Source) -> str:
    # A user's own module is never something to install by its name.
    paths = source.paths - {member.estimator.path for member, _ in members if member.is_own}
    tops = {path.partition(".")[0] for path in paths} - {"kb", *sys.stdlib_module_names}
    packages = {"numpy", "pandas", *map(installable, tops)}
    packages |= {engine for path, engine in _ENGINES.items() if path in paths}
    lines = [
        f"Trains {name!r} to predict {table.target!r}, with the preprocessing that METAL measures.",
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
    names.pop("pandas", None)
    lines = [f"from {module} import {', '.join(found)}" for module, found in sorted(names.items())]
    return "\n".join(["import sys", "", "import numpy as np", "import pandas as pd", *lines])
