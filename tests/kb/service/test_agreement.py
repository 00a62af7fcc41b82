"""The card, the review, the script, the ONNX file and one row from Python give equal labels and scores."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from kb import service
from kb.recipes.catalogue import CATALOGUE
from kb.script.writing import write_training_script
from kb.trials.folds import trial_problem
from kb.types.metrics import metrics_of
from kb.types.profiles import ProfileRequest
from kb.types.request import NO_GOAL
from tests.converting import difference, file_answers
from tests.learning import algorithm_for
from tests.simulation import SimulatedWorkers

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]

MARGINS = "sklearn.svm:LinearSVC"
WEIGHTED = {"weight": "size"}
GROUPED = {"group": "branch"}
IN_TIME = {"time": "day", "horizon": "60 days"}
CASES = [
    ("label", "accuracy", "logistic_regression", {}),
    ("label", "accuracy", "lightgbm", GROUPED),
    ("label", "balanced_accuracy", "naive_bayes", WEIGHTED),
    ("label", "roc_auc", "mlp", WEIGHTED),
    ("label", "roc_auc", MARGINS, {}),
    ("label", "roc_auc", "sklearn.linear_model:LogisticRegression", WEIGHTED | GROUPED),
    ("label", "average_precision", "small_boosting", IN_TIME | {"increasing": "dose", "positive": "no"}),
    ("label", "profit", "shallow_tree", WEIGHTED | {"gain": 50, "cost": 15}),
    ("label", "brier", "lda", IN_TIME),
    ("grade", "balanced_accuracy", "shallow_tree", WEIGHTED | IN_TIME),
    ("grade", "roc_auc", "lda", GROUPED),
    ("grade", "log_loss", "qda", {}),
    ("amount", "rmse", "ridge", WEIGHTED | GROUPED),
    ("amount", "mae", "small_boosting", WEIGHTED | IN_TIME),
    ("amount", "r2", "ridge", IN_TIME),
    ("amount", "r2", "sklearn.linear_model:BayesianRidge", WEIGHTED),
    ("amount", "pinball", "small_boosting", WEIGHTED | IN_TIME | {"quantile": 0.8}),
    ("count", "pinball", "lightgbm", {"exposure": "size", "quantile": 0.8}),
    ("count", "poisson", "glm", {"exposure": "size", "task": "regression"}),
    ("count", "tweedie", "shallow_tree", GROUPED | {"task": "regression"}),
]


def clients(target, seed, n_rows=240):
    """Later seeds have later days and other branches, and missing values in a column that had none."""
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(
        {
            "dose": random.normal(size=n_rows),
            "age": random.randint(18, 80, n_rows),
            "town": random.choice(["Graz", "Lyon", "Porto", None], n_rows),
            "size": random.choice([0.5, 1, 4], n_rows),
            "branch": [f"b{seed}-{number}" for number in random.randint(30, size=n_rows)],
            "day": pd.Timestamp("2022-01-01")
            + pd.to_timedelta(random.randint(50 if seed else 300, size=n_rows) + 300 * seed, "D"),
        }
    )
    signal = frame.dose + (frame.town == "Lyon") + frame["size"] / 4 + random.normal(size=n_rows)
    outcomes = {
        "label": np.where(signal > 1.8, "yes", "no"),
        "grade": np.array([6, 12, 100])[np.digitize(signal, [0, 2])],
        "amount": (100 * signal).round(2),
        "count": random.poisson(frame["size"] * np.exp(frame.dose / 2)),
    }
    frame.loc[: 5 * seed - 1, "age"] = np.nan
    return frame.assign(**{target: outcomes[target]})


def run_script(consultation):
    names = {"__name__": "script"}
    exec(service.write_script(consultation), names)
    return names


def reference_score(metric, truth, decisions, shares, weights, positive):
    """scikit-learn's score. `shares` has a column for each class, in their sorted order."""
    if metric == "profit":
        return np.average((decisions == positive) * (50 * (truth == positive) - 15), weights=weights)
    if metric in ("roc_auc", "average_precision"):
        score = partial(getattr(metrics, f"{metric}_score"), sample_weight=weights)
        classes = enumerate(np.unique(truth))
        return np.mean([score(truth == each, shares[:, at]) for at, each in classes if positive in (None, each)])
    if metric in ("log_loss", "brier"):
        score = metrics.log_loss if metric == "log_loss" else partial(metrics.brier_score_loss, pos_label="yes")
        return score(truth, shares, sample_weight=weights)
    functions = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "pinball": partial(metrics.mean_pinball_loss, alpha=0.8),
        "poisson": metrics.mean_poisson_deviance,
        "tweedie": partial(metrics.mean_tweedie_deviance, power=1.5),
    }
    return (functions.get(metric) or getattr(metrics, f"{metric}_score"))(truth, decisions, sample_weight=weights)


def open_consultation(base, path, target, metric=None, **goal):
    goal = goal if {"time", "group"} & goal.keys() else goal | {"independent": True}
    dataset = service.open_dataset(base, *service.as_request(path, target, **goal), whole=True)
    return service.Consultation.open(base, dataset, ProfileRequest(None, {"metric": metric}))


@pytest.mark.parametrize(
    ("target", "metric", "algorithm", "goal"),
    CASES,
    ids=lambda part: "-".join([part] if isinstance(part, str) else part),
)
def test_all_ways_to_a_label_and_a_score_agree(base, tmp_path, target, metric, algorithm, goal):
    is_own = ":" in algorithm
    if not is_own:
        algorithm_for("classification" if target in ("label", "grade") else "regression", algorithm)
    clients(target, 0).to_csv(tmp_path / "rows.csv", index=False)
    later = clients(target, 1)
    later.to_csv(tmp_path / "later.csv", index=False)
    ignored = {} if "group" in goal else {"ignore": "branch"}
    consultation = open_consultation(base, tmp_path / "rows.csv", target, metric, **goal, **ignored)
    model = service.fit(consultation, SimulatedWorkers(), algorithm)
    predicted = model.predict(later)

    script = run_script(consultation)
    assert "Reader" not in script
    assert script["score"] == pytest.approx(model.card.scores[model.card.goal_metric.key], rel=1e-9)
    by_script = script["predict"](tmp_path / "later.csv")
    singly = np.concatenate([model.predict(later[at : at + 1]) for at in range(0, len(later), 40)])
    if model.card.task == "classification":
        assert list(by_script) == list(map(str, predicted)) and list(singly) == list(predicted[::40])
    else:
        np.testing.assert_allclose(by_script, predicted, rtol=1e-9)
        np.testing.assert_allclose(singly, predicted[::40], rtol=1e-9)
    if not is_own:
        pytest.importorskip("onnxruntime")
        assert difference(model, later, file_answers(model, later, tmp_path)) < 1e-5

    if algorithm == MARGINS:
        shares = script["predict_blend"](script["model"], [1], script["read"](tmp_path / "later.csv"))
    else:
        shares = model.predict_proba(later) if model.card.task == "classification" else None
    weights = later["size"] if "weight" in goal else None
    expected = reference_score(metric, later[target].to_numpy(), predicted, shares, weights, model.card.positive)
    assert model.evaluate(later).score == pytest.approx(expected, rel=1e-5)


def test_the_script_of_a_raced_blend_has_its_rule(base, tmp_path):
    clients("label", 0).to_csv(tmp_path / "rows.csv", index=False)
    clients("label", 1).to_csv(tmp_path / "later.csv", index=False)
    consultation = open_consultation(base, tmp_path / "rows.csv", "label", "roc_auc", ignore="branch")
    workers = SimulatedWorkers(seconds_of=lambda *_: 0.1)
    service.race(consultation, workers, workers.budget(30), ["lda", "naive_bayes", "small_boosting"])
    model = service.fit(consultation, workers, "blend")
    script = run_script(consultation)
    assert len(model.card.members) > 1 and script["rule"].threshold(1) == model.card.threshold
    assert list(script["predict"](tmp_path / "later.csv")) == list(model.predict(tmp_path / "later.csv"))


@pytest.mark.parametrize("unit", ["D", "h"])
def test_a_script_predicts_a_date_as_a_date(base, tmp_path, unit):
    frame = clients("amount", 0)[["dose", "town", "amount"]]
    due = pd.Timestamp("2024-06-01") + pd.to_timedelta(frame.pop("amount").round(), unit)
    frame.assign(due=due).to_csv(tmp_path / "rows.csv", index=False)
    consultation = open_consultation(base, tmp_path / "rows.csv", "due")
    predicted = service.fit(consultation, SimulatedWorkers(), "ridge").predict(tmp_path / "rows.csv")
    assert predicted.dtype.kind == "M"
    np.testing.assert_array_equal(run_script(consultation)["predict"](tmp_path / "rows.csv"), predicted)


@pytest.mark.parametrize("target", ["label", "count"])
def test_every_algorithm_and_metric_has_a_script_whose_names_are_all_defined(tmp_path, target):
    clients(target, 0).to_csv(tmp_path / "rows.csv", index=False)
    request = service.as_request(tmp_path / "rows.csv", target, task=None if target == "label" else "regression")[0]
    table = service.describe(request, whole=True).rows
    problem = trial_problem(table, NO_GOAL)
    members = [(each, 1.0) for each in CATALOGUE[table.task].values()]
    for metric in metrics_of(table.task):
        if not metric.needs_setting:
            (tmp_path / f"{metric.name}.py").write_text(
                write_training_script("all", members, request, table, problem, metric)
            )
    found = subprocess.run(
        [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F82,F811", tmp_path],
        capture_output=True,
        text=True,
    )
    assert found.returncode == 0, found.stdout
