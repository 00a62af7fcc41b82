from dataclasses import replace

import numpy as np
import psutil
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score, roc_auc_score

from kb.model.request import DataRequest
from kb.model.runs import Limits
from kb.reading.load import read_table
from kb.training.calls import Call, build
from kb.training.catalogue import CATALOGUE
from kb.training.evaluation import evaluate
from kb.training.folds import fold_count, protocol_problem, trial_problem
from kb.training.job import Job
from kb.training.pipelines import columns_by_kind, pipeline_recipe
from kb.training.pools import missing_here
from kb.training.scores import baseline_scores
from kb.training.supervisor import Supervisor
from solver.errors import MetalError


def problem_of(frame, folds=2, **request):
    table = read_table(DataRequest("frame", **request), frame)
    problem = protocol_problem(table)
    return table, replace(problem, folds=problem.folds[:folds])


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
        name: supervisor.run(problem, Job(name, Call(f"tests.estimators.{name}"), limits[name])).measurement
        for name in expected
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
    table, problem = problem_of(customers, folds=1, symbolic=("shop",))
    assert columns_by_kind(table.reading)["many_levels"] == ["shop"]
    taken = evaluate(problem, Job(name, pipeline_recipe(algorithm, table), Limits()), lambda fold: None)
    assert taken.values["accuracy"] > baseline_scores(problem)["accuracy"]
    assert min(taken.values[cost] for cost in ("train_time", "test_time", "model_size")) > 0


def test_the_catalogue_has_18_classifiers_and_16_regressors():
    assert {task: len(algorithms) for task, algorithms in CATALOGUE.items()} == {"classification": 18, "regression": 16}


@pytest.mark.parametrize(("target", "name"), [("churn", "lda"), ("city", "lda"), ("spend", "ridge")])
def test_scores_are_scikit_learns(customers, target, name):
    table, problem = problem_of(customers, folds=1, target=target)
    recipe = pipeline_recipe(CATALOGUE[table.task][name], table)
    found, (train, test) = evaluate(problem, Job(name, recipe, Limits()), lambda fold: None).values, problem.folds[0]
    model, truth = build(recipe).fit(table.attributes.iloc[train], table.labels[train]), table.labels[test]
    predicted = model.predict(table.attributes.iloc[test])
    if target == "spend":
        assert found["accuracy"] == pytest.approx(r2_score(truth, predicted))
        return
    shares = model.predict_proba(table.attributes.iloc[test])
    area = roc_auc_score(truth, shares[:, 1] if target == "churn" else shares, multi_class="ovr")
    expected = [accuracy_score(truth, predicted), balanced_accuracy_score(truth, predicted), area]
    assert [found[metric] for metric in ("accuracy", "balanced_accuracy", "roc_auc")] == pytest.approx(expected)


def test_folds_test_each_row_once_a_round_and_keep_a_class_of_one(customers):
    customers.loc[0, "churn"] = "maybe"
    table, problem = problem_of(customers, folds=5)
    assert sorted(np.concatenate([test for _, test in problem.folds])) == list(range(150))
    recipe = pipeline_recipe(CATALOGUE["classification"]["naive_bayes"], table)
    assert evaluate(problem, Job("naive_bayes", recipe, Limits()), lambda fold: None).status == "ok"
    assert [fold_count(rows, 10, 2) for rows in (200, 1000, 5000, 50_000)] == [10, 5, 2, 1]


def test_groups_stay_together_and_time_runs_forward(customers):
    customers.insert(0, "customer", np.arange(150) // 6)
    table = read_table(DataRequest("frame", group="customer"), customers)
    groups, grouped = table.split_values, trial_problem(table, group="customer").folds
    assert all(not set(groups[train]) & set(groups[test]) for train, test in grouped)
    table = read_table(DataRequest("frame", time="age"), customers)
    times, forward = table.attributes.age.to_numpy(), trial_problem(table, time="age").folds
    assert len(forward) == 5 and all(times[train].max() < times[test].min() for train, test in forward)
    with pytest.raises(MetalError, match="not both"):
        read_table(DataRequest("frame", group="customer", time="age"), customers)
