"""Models that are trained in the test's own process, and their rows as an ONNX file takes them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kb.delivery.assembling import assemble_untested
from kb.delivery.reference import summarise_rows
from kb.model import wrap_predictor
from kb.recipes.calls import build
from kb.steps.decisions import LIKELIEST_CLASS
from kb.trials.rows import rows_of
from kb.types.metrics import metric_named
from kb.types.request import NO_GOAL
from tests.learning import algorithm_for, table_of

TOLERANCE = 1e-5
_ROUNDS = ("n_estimators", "iterations", "max_iter", "max_rounds", "smoothing_rounds", "interaction_smoothing_rounds")


def model_of(frame, target, *names, metric="accuracy", goal=NO_GOAL, rule=LIKELIEST_CLASS, rounds=12, **request):
    """The blend of these algorithms, each weighing more than the one before. None takes more than so many rounds."""
    rows = rows_of(table_of(frame, target, goal=goal, **request), goal)
    algorithms = [algorithm_for(rows.task, name).adapt_to_metric(metric_named(metric, rows.task)) for name in names]
    algorithms = [_shortened(each, rounds) if rounds else each for each in algorithms]
    pipelines = [build(rows.pipeline(each)).fit(rows.attributes, rows.labels, rows.relation) for each in algorithms]
    weights = {name: at for at, name in enumerate(names, start=1)}
    untested = assemble_untested("blend" if names[1:] else names[0], pipelines, list(weights.values()), rows)
    card = replace(untested.card, dataset="made", metric=metric, members=weights if names[1:] else {})
    return wrap_predictor(replace(untested, card=card, rule=rule, reference=summarise_rows(rows, untested.reading)))


def as_inputs(frame, conversion):
    """The frame's columns, by the rules of the manual."""
    return {value.name: _as_input(frame[value.name], value.kind) for value in conversion.inputs}


def file_answers(model, frame, folder):
    """The outputs of the model's ONNX file for these rows."""
    from onnxruntime import InferenceSession

    conversion = model.convert(path := folder / "model.onnx")
    return InferenceSession(path).run(None, as_inputs(frame, conversion))


def difference(model, frame, answers):
    """How far a file's outputs are from `predict`: in a probability, or as a share of the mean amount."""
    expected = model.predict(frame)
    if model.card.task == "regression":
        return np.abs(answers[0] - expected).max() / np.abs(expected).mean()
    assert list(answers[0]) == [
        model.predictor.reading.target.levels[model.predictor.reading.labels.index(each)] for each in expected
    ]
    return np.abs(
        np.asarray(answers[1])[:, np.argsort(model.predictor.reading.labels)] - model.predict_proba(frame)
    ).max()


def _as_input(column, kind):
    if kind == "level":
        return np.array(["" if pd.isna(cell) else str(cell) for cell in column], dtype=object)
    if kind in ("local_date", "utc_date"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind == "local_time":
        column = pd.to_timedelta(column)
    return (column.dt.total_seconds() if column.dtype.kind == "m" else column).to_numpy(float, na_value=np.nan)


def _shortened(algorithm, rounds):
    estimator = algorithm.estimator
    settings = {name: rounds for name in _ROUNDS if name in estimator.kwargs and "Logistic" not in estimator.path}
    if any(stem in estimator.path for stem in ("Forest", "ExtraTrees", "AdaBoost")):
        settings["n_estimators"] = rounds
    wrapper = algorithm.wrapper
    if wrapper and "values" in wrapper.kwargs:
        wrapper = wrapper.with_settings(values=wrapper.kwargs["values"][1:2], n_folds=1)
    return replace(
        algorithm,
        estimator=estimator.with_settings(**settings),
        wrapper=wrapper,
        fold_models=min(algorithm.fold_models, 2),
    )


def with_remarks(frame):
    """The frame with a column of prose."""
    words = ["the", "parcel", "came", "late", "and", "nobody", "answered", "my", "call", "very", "kind", "staff"]
    random = np.random.RandomState(0)
    return frame.assign(remark=[" ".join(random.choice(words, 9)) for _ in range(len(frame))])


def every_kind_of_column(n_rows=300, seed=0):
    """Columns with gaps, rare levels and ties, and the targets `label`, `grade`, `number` and `amount`."""
    random = np.random.RandomState(seed)

    def with_gaps(values):
        return pd.Series(values).mask(random.uniform(size=n_rows) < 0.1)

    size = random.lognormal(size=n_rows)
    visits = random.poisson(2, n_rows)
    city = random.choice(
        ["Graz", "Lyon", "Porto", "São Paulo", f"Hamlet{seed}"], n_rows, p=[0.3, 0.3, 0.2, 0.197, 0.003]
    )
    shop = random.randint(40 + 5 * seed, size=n_rows)
    day = pd.Timestamp("2023-06-01") + pd.to_timedelta(random.randint(20_000, size=n_rows), unit="h")
    signal = np.log(size) + (city == "Lyon") * 2 + shop % 3 + (day.day_of_week > 4) + visits * (day.day > 15) / 2
    signal = (signal - 2.2) / 1.8 + random.normal(0, 0.3, n_rows)
    columns = {
        "size": with_gaps(size),
        "visits": visits,
        "city": with_gaps(city),
        "shop": with_gaps([f"s{number}" for number in shop]),
        "is member": random.uniform(size=n_rows) < 0.3,
        "day": with_gaps(day),
        "wait": pd.to_timedelta(random.randint(5_000, size=n_rows), unit="s"),
    }
    targets = {
        "label": np.where(signal > 0.4, "yes", "no"),
        "grade": np.array([6, 12, 100])[np.digitize(signal, [-0.5, 0.5])],
        "number": 1_000 * signal,
        "amount": random.poisson(np.exp(signal / 2)) * random.gamma(4, size=n_rows),
    }
    return pd.DataFrame(columns), {name: pd.Series(values) for name, values in targets.items()}
