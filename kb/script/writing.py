"""The text of a training script. Its steps, folds, decision rule and score are copies of the code that METAL runs."""

import sys
from collections import defaultdict
from collections.abc import Iterable

from kb.delivery.known_groups import choose_link
from kb.environment import installable
from kb.libraries import BOOSTERS, chronos
from kb.recipes.algorithm import Algorithm, Members
from kb.recipes.calls import Call, Source, Written
from kb.script import panels
from kb.script.copying import Copies
from kb.script.reading import write_reading
from kb.steps.decisions import DecisionRule
from kb.trials.problem import Problem
from kb.types.metrics import Metric
from kb.types.request import DataRequest
from kb.types.table import Table

_ENGINES = {"pandas.read_parquet": "pyarrow", "pandas.read_excel": "python-calamine"}
_ALIASES = {"numpy": "np", "pandas": "pd"}
_ALWAYS_USED = {
    "kb.steps.pipeline.predict_blend",
    "kb.steps.splitting.learnable_folds",
    "kb.trials.held_out.HeldOut",
    "kb.trials.held_out.join_folds",
    "sklearn.base.clone",
    "sklearn.exceptions.ConvergenceWarning",
}
_BLEND_REMARK = "The weights were chosen on the folds that it prints a score for. METAL's own score allows for that."
_COPIES = "# Copies of METAL's own steps. You can skip to the reading of the file, below them.\n"
_TRAINING = """warnings.simplefilter("ignore", ConvergenceWarning)  # some models are stopped early on purpose
relation = {relation}
{known}
pipelines = {pipelines}
weights = {weights}
metric = {metric}


def fit(pipeline, rows):
    return clone(pipeline).fit(X.iloc[rows], y[rows], relation.of_rows(rows))


def test(fold):
    trained = [{fold_model} for each in pipelines]
    return HeldOut(predict_blend(trained, weights, X.iloc[fold.test]), model[0].kind)


model = [fit(pipeline, np.arange(len(y))) for pipeline in pipelines]
{sample}folds = learnable_folds({folds}, y)[:{n_folds}]
held_out = [test(fold) for fold in folds]
scored = join_folds(held_out, folds, y, relation, positive={positive}).with_rule_for(metric, {class_sizes})
{scaling}score = scored.score(metric)
print({caption!r}, f"{{score:.4g}}", file=sys.stderr)
rule = {rule}
{effects}

def predict(path):
{predicting}


if __name__ == "__main__" and len(sys.argv) > 1:
    pd.DataFrame({{"prediction": predict(sys.argv[1])}}).to_csv(sys.stdout, index=False)
"""
_KNOWN = """known = np.flatnonzero(relation.times <= {last_time!r})  # later outcomes were still open
X, y, relation = X.iloc[known], y[known], relation.of_rows(known)
"""
_FOLD_MODEL = "fit(each, fold.train)"
_STOPPED_FOLD_MODEL = f"each.fit_fold(X, y, relation, fold) if isinstance(each, FoldMean) else {_FOLD_MODEL}"
_PREDICTING = """    predictions = predict_blend(model, weights, read(path))
    return {outcomes}"""
_EFFECTS = """places, first = np.unique(np.concatenate([fold.test for fold in folds]), return_index=True)
errors = GroupedErrors({link!r}, scored.predictions[first], y[places], relation.groups[places], scored.weights[first])
shrinkage = errors.choose_shrinkage()  # None if the effects of known groups do not pay
tested = slice({size})
fitted = predict_blend(model, weights, X[tested])
errors = GroupedErrors({link!r}, fitted, y[tested], relation.groups[tested], {weights})
groups = pd.Index(X[{column!r}][tested].dropna().unique())
"""
_PREDICTING_WITH_EFFECTS = """    rows = read(path)
    predictions = predict_blend(model, weights, rows)
    if shrinkage and {column!r} in rows:
        effects = errors.fit_effects(shrinkage)[groups.get_indexer(rows[{column!r}])]
        predictions = add_effects(errors.link, predictions, effects){floor}
    return {outcomes}"""
# No copy may take one of the names that the script itself defines.
_OWN_NAMES = {
    *("read", "reader", "sample", "table", "order", "X", "y", "relation", "pipelines", "weights", "metric", "fit"),
    "test",
    *("model", "tested", "folds", "held_out", "scored", "score", "rule", "predict"),
    *("panel", "cells", "shuffled", "known", "places", "first", "errors", "shrinkage", "fitted", "groups"),
}


def write_training_script(
    name: str,
    members: Members,
    request: DataRequest,
    table: Table,
    problem: Problem,
    metric: Metric,
    rule: DecisionRule | None = None,
) -> str:
    """The script for the whole `table`, which tests on the folds of `problem`.

    It chooses its decision rule on those folds, unless it is given one. It needs METAL only where pandas alone would
    read the file otherwise.
    """
    source = Source()
    source.paths |= _ALWAYS_USED
    reading = write_reading(request, table, problem.rows, source)
    classifies = table.task == "classification"
    is_sampled = problem.size + problem.rows.n_open < table.n_examples and not problem.rows.cells
    outcomes = reading.outcomes.format("rule.classes(predictions)" if classifies else "rule.numbers(predictions)")
    cells = problem.rows.cells
    has_fold_models = any(problem.rows.count_fold_models(member) for member, _ in members)
    effects = ""
    predicting = panels.PREDICTING if cells else _PREDICTING.format(outcomes=outcomes)
    if link := choose_link(problem, metric):
        source.paths |= {"kb.steps.group_effects.GroupedErrors", "kb.steps.group_effects.add_effects"}
        column = problem.split.column
        row_weights = "relation.weights[tested]" if request.goal.weight else "np.ones(len(fitted))"
        effects = _EFFECTS.format(link=link, size=problem.size, column=column, weights=row_weights)
        floor = ".clip(0)" if problem.rows.labels.min() >= 0 else ""
        predicting = _PREDICTING_WITH_EFFECTS.format(column=column, floor=floor, outcomes=outcomes)
    training = _TRAINING.format(
        relation=source.of(Call("kb.steps.splitting.Relation", **reading.relation)) + reading.weighting,
        known=_write_known_rows(problem),
        pipelines=source.of([_pipeline_call(problem, member) for member, _ in members]),
        fold_model=_STOPPED_FOLD_MODEL if has_fold_models else _FOLD_MODEL,
        weights=[weight for _, weight in members],
        metric=_write_metric(metric, source),
        sample=f"tested = slice({problem.size})  # the rows are shuffled, so these are a sample\n"
        if is_sampled
        else "",
        folds="cells.split()" if cells else source.of(_split_call(problem, "[tested]" if is_sampled else "")),
        n_folds=len(problem.folds),
        positive=problem.positive,
        class_sizes="np.bincount(y, relation.weights)" if classifies else "()",
        caption=f"Held-out {metric.title.replace('²', '2')} ({problem.description}):",
        rule=f"{rule!r}  # as METAL's race chose it" if rule else "scored.rule",
        scaling=panels.SCALING if cells else "",
        effects=effects,
        predicting=predicting,
    )
    boosters = _write_boosters(members, source)
    copies = Copies(own_names={"BOOSTERS"})
    for path in sorted(source.paths - {"kb.Reader"}):
        module, _, attribute = path.rpartition(".")
        copied = copies.add(module, attribute)
        assert copied == attribute, f"{attribute} is defined in {module} and elsewhere"
    assert not copies.names & {*_OWN_NAMES, *source.constants}
    imports = copies.imports | ({("kb", "Reader")} if "kb.Reader" in source.paths else set())
    constants = "\n".join(f"{key} = {source.of(value)}" for key, value in list(source.constants.items()))
    heading = _write_heading(name, members, table, imports)
    parts = [f"{heading}\n\n{_write_imports(imports)}\n\n{constants}", _COPIES + copies.source, boosters]
    return "\n\n\n".join([*filter(None, parts), f"{reading.code}\n{training}"])


def _write_known_rows(problem: Problem) -> str:
    """The lines that leave out the rows whose outcome cannot be known yet, if there are any."""
    times = problem.rows.relation.times
    return _KNOWN.format(last_time=float(times.max())) if problem.rows.n_open and times is not None else ""


def _pipeline_call(problem: Problem, member: Algorithm) -> Call:
    """The member's untrained pipeline. A forecaster's calendar and ceiling are those of the script's panel."""
    call = problem.rows.pipeline(member)
    of_panel = {"grid": Written("panel.grid"), "ceiling": Written("panel.ceiling")}
    return call.with_settings(**of_panel) if member.is_forecaster else call


def _write_metric(metric: Metric, source: Source) -> str:
    if metric.coverage:
        return source.of(Call("kb.types.metrics.pinball_at", metric.coverage))
    if metric.worth:
        worth = Call("kb.types.metrics.Worth", gain=metric.worth.gain, cost=metric.worth.cost)
        return source.of(Call("kb.types.metrics.profit_at", worth))
    source.paths.add(f"kb.types.metrics.{metric.name.upper()}")
    return metric.name.upper()


def _split_call(problem: Problem, part: str) -> Call:
    """The call that gives the problem's folds. `part` is the subscript that takes the tested rows, if any."""
    count = len(problem.folds)
    labels = Written(f"y{part}")
    if problem.split.kind == "time":
        spans = {"horizon": problem.split.horizon} | ({"delay": problem.split.delay} if problem.split.delay else {})
        return Call("kb.trials.backtests.backtest_folds", Written(f"relation.times{part}"), **spans)
    if problem.split.kind == "group":
        relation = Written("relation.of_rows(tested)" if part else "relation")
        return Call("kb.steps.splitting.group_folds", labels, relation, count)
    originals: object = Written(f"np.arange(len(y)){part}")
    if problem.copies:
        columns = Written(f"X[{list(problem.rows.attributes)!r}]{part}")
        originals = Call("kb.steps.copies.find_originals", columns, labels)
    return Call("kb.steps.splitting.random_folds", labels, originals, count, stratified=bool(problem.rows.n_classes))


def _write_boosters(members: Members, source: Source) -> str:
    """The line that names the adapters of the members' boosters, so that no other library's is copied."""
    adapters = {member.package: BOOSTERS[member.package] for member, _ in members if member.is_booster}
    source.paths |= {f"{adapter.__module__}.{adapter.__name__}" for adapter in adapters.values()}
    named = {package: Written(adapter.__name__) for package, adapter in adapters.items()}
    return f"BOOSTERS = {source.of(named)}" if adapters else ""


def _write_heading(name: str, members: Members, table: Table, imports: Iterable[tuple[str, str]]) -> str:
    # A user's own module is never something to install by its name.
    paths = {".".join(each) for each in imports} - {member.estimator.path for member, _ in members if member.is_own}
    tops = {path.partition(".")[0] for path in paths} - {"kb", *sys.stdlib_module_names}
    packages = {*_ALIASES, *map(installable, tops)}
    packages |= {"statsmodels" for member, _ in members if member.id in panels.METHODS_OF_STATSMODELS}
    pretrained = [member.id for member, _ in members if member.is_pretrained]
    packages |= {chronos.DISTRIBUTION, "platformdirs"} if pretrained else set()
    packages |= {engine for path, engine in _ENGINES.items() if path in paths}
    lines = [
        f"Trains {name!r} to predict {table.target!r}, as METAL does.",
        f"Needs Python 3.11 or later, and: pip install {' '.join(sorted(packages))}",
        *(["Needs METAL too, since pandas alone would read this file differently."] if "kb.Reader" in paths else []),
        *(f"Needs the weights that `metal download {each}` fetches. See locate_weights below." for each in pretrained),
        *([_BLEND_REMARK] if len(members) > 1 else []),
        "To predict another file: python THIS_SCRIPT NEW_FILE > predictions.csv",
    ]
    return "\n".join(f"# {line}" for line in lines)


def _write_imports(imports: Iterable[tuple[str, str]]) -> str:
    names = defaultdict(list)
    whole = {"sys", "warnings"}
    for module, name in sorted(imports):
        if not name:
            whole.add(module)
        elif module != "pandas":  # its calls are written as pd.NAME
            names[module].append(name)
    lines = [f"import {module}" for module in sorted(whole - _ALIASES.keys())]
    lines += [f"import {module} as {alias}" for module, alias in _ALIASES.items()]
    lines += [f"from {module} import {', '.join(found)}" for module, found in names.items()]
    return "\n".join(lines)
