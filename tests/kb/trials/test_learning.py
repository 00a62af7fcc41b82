import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from kb import service
from kb.recipes.calls import build
from kb.recipes.catalogue import CATALOGUE, FORECASTERS
from kb.recipes.pipelines import pipeline_call
from kb.steps import boosting
from kb.store.runs import of_canonical
from kb.types.request import Goal
from solver.errors import MetalError
from tests.learning import algorithm_for, problem_of, scores, table_of

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]


def test_every_released_id_stays():
    both = """shallow_tree decision_tree random_forest extra_trees adaboost hist_gradient_boosting lightgbm xgboost
        catboost spline_gam knn svm_rbf rbf_network mlp"""
    for task, own in {"classification": "logistic_regression lda qda naive_bayes", "regression": "ridge lasso"}.items():
        assert set(f"{both} {own}".split()) <= set(CATALOGUE[task])


def test_what_is_ranked_was_measured_with_the_recipes_that_are_trained(base):
    # Version 3 of these only keeps three rows in a leaf. docs/figures.md has how little that moves their scores.
    measured_at_2 = {"random_forest", "extra_trees", "adaboost", "xgboost", "catboost"}
    for task, ours in CATALOGUE.items():
        with base.store.read() as db:
            shipped = {(run.algorithm, run.recipe.version) for each in of_canonical(db, task).values() for run in each}
        trained = {(name, algorithm.recipe.version) for name, algorithm in ours.items()}
        if task == "regression":
            trained |= {(name, each.recipe.version) for name, each in FORECASTERS.items()}
        assert shipped == {
            (name, "2" if name in measured_at_2 and version == "3" else version) for name, version in trained
        }


@pytest.mark.parametrize("target", ["churn", "city", "spend"])
def test_scores_are_scikit_learns(customers, target):
    name = "ridge" if target == "spend" else "lda"
    table = table_of(customers, target)
    problem = problem_of(customers, target, 1)
    found, (train, test) = scores(customers, name, target, folds=1), problem.folds[0]
    model = build(pipeline_call(algorithm_for(table.task, name), table.reading)).fit(
        table.attributes.iloc[train], table.labels[train]
    )
    truth, predicted = table.labels[test], model.predict(table.attributes.iloc[test])
    if target == "spend":
        mae, by_median = (
            metrics.mean_absolute_error(truth, answers)
            for answers in (predicted, [np.median(table.labels[train])] * 30)
        )
        expected = {"accuracy": metrics.r2_score(truth, predicted), "mae": mae, "mae_skill": 1 - mae / by_median}
        expected["rmse"] = metrics.root_mean_squared_error(truth, predicted)
    else:
        shares = predicted
        predicted = shares.argmax(axis=1)
        is_positive, of_positive = (
            (truth, shares) if target == "city" else (truth == problem.positive, shares[:, problem.positive])
        )
        expected = {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, (shares / problem.class_sizes).argmax(axis=1)),
            "roc_auc": metrics.roc_auc_score(is_positive, of_positive, multi_class="ovr"),
            "average_precision": metrics.average_precision_score(is_positive, of_positive),
            "log_loss": metrics.log_loss(truth, shares),
            "brier": metrics.brier_score_loss(truth, shares),
        }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert min(found[cost] for cost in ("train_time", "test_time", "model_size", "latency")) > 0


def test_the_positive_class_is_the_rarer_of_two_unless_one_is_named(customers):
    rarer, commoner = customers.churn.value_counts().index[::-1]
    assert [problem_of(customers, goal=Goal(positive=named)).positive for named in (None, rarer, commoner.upper())] == [
        ["no", "yes"].index(label) for label in (rarer, rarer, commoner)
    ]
    assert problem_of(customers, "city").positive is None
    assert problem_of(customers, "city", goal=Goal(positive="Lyon")).description.endswith("positive class 'Lyon'")
    with pytest.raises(MetalError, match="no class 'Oslo'"):
        problem_of(customers, "city", goal=Goal(positive="Oslo"))


def test_an_algorithm_is_trained_for_the_metric_and_the_protocol_measures_that_too():
    random = np.random.RandomState(0)
    x = random.normal(size=600)
    claims = pd.DataFrame({"x": x, "y": (random.rand(600) < 0.15 + 0.1 * np.tanh(2 * x)) * random.gamma(2, 500, 600)})
    rare = claims.assign(y=claims.y > 0)
    for rows, name, metric, sign, plain in (
        (claims, "small_boosting", "mae", -1, scores(claims, "small_boosting")["mae"]),
        (rare, "logistic_regression", "balanced_accuracy", 1, 0.52),
    ):
        suited = scores(rows, name, metric=metric)[metric]
        assert sign * (suited / plain - 1) > 0.1
        problem = problem_of(rows)
        with service.Workers() as workers:
            usual = [metric for metric in problem.metrics if not metric.loss.has_log_link]
            (outcome,) = workers.measure(problem, [CATALOGUE[problem.rows.task][name]], usual, lambda name, fold: None)
        assert outcome.measurement.values[metric] == pytest.approx(suited)


@pytest.mark.parametrize("name", ["decision_tree", "xgboost", "ridge"])
def test_no_result_depends_on_a_columns_or_the_targets_scale(name):
    x = np.random.RandomState(0).uniform(size=(300, 2))
    y = np.sin(4 * x[:, 0]) + x[:, 1]
    table = table_of(pd.DataFrame(x).assign(y=y))
    recipe = pipeline_call(algorithm_for("regression", name), table.reading)

    def predictions(factor, offset, unit):
        rows = pd.DataFrame(x * factor + offset, columns=["0", "1"])
        return build(recipe).fit(rows[:200], y[:200] * unit).predict(rows[200:]) / unit

    for scales in ((1e-30, 0, 1e-12), (1e200, 0, 1e30), (30, 20_240_101, 1)):
        assert np.abs(predictions(*scales) - predictions(1, 0, 1)).mean() < 0.01


@pytest.mark.parametrize("name", ["ridge", "decision_tree"])
def test_the_hour_and_the_weekday_of_a_date_are_learned(name):
    stamps = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.random.RandomState(0).randint(20_000, size=800), "h")
    footfall = 3 * np.sin(stamps.hour / 24 * 2 * np.pi) + 2 * (stamps.weekday >= 5)
    assert scores(pd.DataFrame({"at": stamps, "people": footfall}), name, folds=1)["accuracy"] > 0.9


@pytest.mark.parametrize("has_signal", [True, False])
def test_text_is_learned_and_noise_in_it_fakes_no_skill(has_signal):
    random = np.random.RandomState(0)
    words, is_good = [f"word{number}" for number in range(500)], random.rand(400) < 0.5
    verdicts = np.where(is_good if has_signal else random.rand(400) < 0.5, "lovely", "awful")
    reviews = [" ".join([*random.choice(words, 6), verdict]) for verdict in verdicts]
    found = scores(pd.DataFrame({"review": reviews, "good": is_good}), "logistic_regression", folds=3)
    assert found["log_loss_skill"] == pytest.approx(1 if has_signal else 0, abs=0.08)


@pytest.mark.parametrize("name", ["hist_gradient_boosting", "lightgbm", "xgboost", "catboost"])
def test_a_booster_takes_fewer_and_longer_steps_where_a_round_is_dear(name, monkeypatch):
    estimator = build(algorithm_for("classification", name).estimator)
    rounds = boosting.BOOSTERS[type(estimator).__module__.partition(".")[0]].rounds
    random = np.random.RandomState(0)

    def settings():
        fitted = boosting.EarlyStopped(estimator).fit(random.normal(size=(100, 3)), np.arange(100) % 2)
        return fitted.models_[0].get_params()

    given = settings()
    assert given[rounds] == estimator.get_params()[rounds]
    monkeypatch.setattr(boosting, "WORK_OF_A_ROUND", 1)
    hasty = settings()
    assert hasty[rounds] == given[rounds] / 5 and hasty["learning_rate"] > 3 * given["learning_rate"]
