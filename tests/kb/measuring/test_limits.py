import numpy as np
import psutil
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score, roc_auc_score

from kb.data.load import load_dataset
from kb.data.options import DataRequest
from kb.measuring.catalogue import CATALOGUE, Call
from kb.measuring.evaluation import evaluate
from kb.measuring.folds import fold_count, make_folds
from kb.measuring.job import Job, Limits, Problem
from kb.measuring.pipelines import build, pipeline_recipe
from kb.measuring.pools import missing_here
from kb.measuring.scores import baseline_scores
from kb.measuring.supervisor import Supervisor
from solver.errors import MetalError


def problem_of(frame, folds=2, **request):
    dataset = load_dataset(DataRequest("frame", **request), frame)
    return dataset, Problem(dataset.task, dataset.values, dataset.labels, make_folds(dataset)[:folds])


def test_no_algorithm_hangs_or_takes_down_the_rest(customers):
    problem, supervisor = problem_of(customers)[1], Supervisor()
    others = {child.pid for child in psutil.Process().children()}
    expected = {
        "Spins": "time_limit",
        "Sleeps": "time_limit",
        "Hoards": "memory_limit",
        "Dies": "failed",
        "Raises": "failed",
        "Chatters": "ok",
    }
    limits = {name: Limits(0.5 if status == "time_limit" else 60, 6e8) for name, status in expected.items()}
    found = {
        name: supervisor.run(problem, Job(name, Call(f"tests.estimators.{name}"), limits[name])) for name in expected
    }
    supervisor.close()
    assert {name: taken.status for name, taken in found.items()} == expected
    assert found["Raises"].detail == "ValueError: cannot learn this"
    assert {child.pid for child in psutil.Process().children()} <= others


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("task", "name"), [(task, name) for task in CATALOGUE for name in CATALOGUE[task]])
def test_every_algorithm_learns_through_gaps_and_many_levels(customers, task, name):
    algorithm = CATALOGUE[task][name]
    if missing_here([algorithm.package]):
        pytest.skip(f"{algorithm.package} is not installed")
    if task == "regression":
        customers["churn"] = 1000 * customers.age - 300 * customers.spend
    customers.insert(0, "shop", [f"shop {chr(65 + row % 20)}{row % 40 // 20}" for row in range(150)])
    customers.loc[::9, ["spend", "city"]] = None
    dataset, problem = problem_of(customers, folds=1, symbolic=("shop",))
    assert dataset.layout.many == 1
    taken = evaluate(problem, Job(name, pipeline_recipe(algorithm, dataset.layout, task), Limits()), lambda fold: None)
    assert taken.values["accuracy"] > baseline_scores(problem)["accuracy"]
    assert min(taken.values[cost] for cost in ("train_time", "test_time", "model_size")) > 0


def test_the_catalogue_has_18_classifiers_and_16_regressors():
    assert {task: len(algorithms) for task, algorithms in CATALOGUE.items()} == {"classification": 18, "regression": 16}


@pytest.mark.parametrize(("target", "name"), [("churn", "lda"), ("city", "lda"), ("spend", "ridge")])
def test_scores_are_scikit_learns(customers, target, name):
    dataset, problem = problem_of(customers, folds=1, target=target)
    recipe = pipeline_recipe(CATALOGUE[dataset.task][name], dataset.layout, dataset.task)
    found, (train, test) = evaluate(problem, Job(name, recipe, Limits()), lambda fold: None).values, problem.folds[0]
    model, truth = build(recipe).fit(dataset.values[train], dataset.labels[train]), dataset.labels[test]
    predicted = model.predict(dataset.values[test])
    if target == "spend":
        assert found["accuracy"] == pytest.approx(r2_score(truth, predicted))
        return
    shares = model.predict_proba(dataset.values[test])
    area = roc_auc_score(truth, shares[:, 1] if target == "churn" else shares, multi_class="ovr")
    expected = [accuracy_score(truth, predicted), balanced_accuracy_score(truth, predicted), area]
    assert [found[metric] for metric in ("accuracy", "balanced_accuracy", "roc_auc")] == pytest.approx(expected)


def test_folds_test_each_row_once_a_round_and_keep_a_class_of_one(customers):
    customers.loc[0, "churn"] = "maybe"
    dataset, problem = problem_of(customers, folds=5)
    assert sorted(np.concatenate([test for _, test in problem.folds])) == list(range(150))
    recipe = pipeline_recipe(CATALOGUE["classification"]["naive_bayes"], dataset.layout, dataset.task)
    assert evaluate(problem, Job("naive_bayes", recipe, Limits()), lambda fold: None).status == "ok"
    assert [fold_count(rows, 10, 2) for rows in (200, 1000, 5000, 50_000)] == [10, 5, 2, 1]


def test_groups_stay_together_and_time_runs_forward(customers):
    customers.insert(0, "customer", np.arange(150) // 6)
    dataset = load_dataset(DataRequest("frame", keep=("customer", "age")), customers)
    groups, times = dataset.kept["customer"], dataset.kept["age"]
    assert all(not set(groups[train]) & set(groups[test]) for train, test in make_folds(dataset, group="customer"))
    forward = make_folds(dataset, time="age")
    assert len(forward) == 5 and all(times[train].max() < times[test].min() for train, test in forward)
    with pytest.raises(MetalError, match="not both"):
        make_folds(dataset, "customer", "age")
