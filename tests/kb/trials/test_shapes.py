"""Weights, exposure and monotone columns hold in every algorithm that takes them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score

from kb.recipes.catalogue import WITH_VARIANTS
from kb.steps.decisions import paying_threshold
from kb.steps.features import credible_means
from kb.steps.tariffs import Bands, LogLinear
from kb.trials.held_out import HeldOut
from kb.trials.measurements import score_folds
from kb.trials.rows import rows_of
from kb.types.metrics import LOG_LOSS, MAE, POISSON, RMSE, TWEEDIE
from kb.types.request import Goal
from kb.workers.training import fit_pipeline
from tests.learning import algorithm_for, problem_of, table_of

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def policies():
    """The claims wave with `a` and `b`, so that a free model would not be monotone."""
    random = np.random.RandomState(0)
    count = 300
    frame = pd.DataFrame({"a": random.normal(size=count), "b": random.normal(size=count)})
    frame["zone"] = random.choice(list("xyz"), count)
    frame["years"] = random.uniform(0.1, 1, count)
    frame["size"] = random.uniform(0.5, 2, count)
    frame["day"] = pd.date_range("2024", periods=count)
    risk = np.exp(np.sin(2 * frame.a) + frame.a / 2 + np.cos(2 * frame.b) - frame.b / 2)
    frame["claims"] = random.poisson(frame.years * risk)
    frame.loc[::10, "b"] = np.nan
    return frame


def pipeline_of(frame, name, metric, goal):
    rows = rows_of(table_of(frame, "claims", goal=goal, task=metric.task), goal)
    return fit_pipeline(rows.pipeline(algorithm_for(metric.task, name).adapt_to_metric(metric)), rows), rows


def able(metric, goal):
    ours = WITH_VARIANTS[metric.task].values()
    quick = [each for each in ours if not each.id.endswith(("deep", "slow"))]
    return [each.id for each in quick if not (each.obstacle(metric, goal) or each.in_time)]


TARIFF = Goal(weight="size", exposure="years", increasing=("a",), decreasing=("b",))
SCORE = Goal(positive="high", increasing=("a",), decreasing=("b",))
FORECAST = Goal(time="day", exposure="years", increasing=("a",), decreasing=("b",))
CASES = [
    *((name, TWEEDIE, TARIFF) for name in able(TWEEDIE, TARIFF)),
    *((name, LOG_LOSS, SCORE) for name in able(LOG_LOSS, SCORE) if "/" not in name),
    ("lightgbm", RMSE, FORECAST),
]


@pytest.mark.parametrize(("name", "metric", "goal"), CASES, ids=lambda case: getattr(case, "name", None))
def test_a_monotone_column_holds_at_any_values(policies, name, metric, goal):
    frame = policies.assign(claims=np.where(policies.claims > 0, "high", "low")) if goal is SCORE else policies
    model, rows = pipeline_of(frame, name, metric, goal)
    grid = np.linspace(-4, 4, 30)
    asked = rows.attributes.iloc[np.repeat(np.arange(40), len(grid))]
    for column, direction in (("a", 1), ("b", -1)):
        answers = model.predict(asked.assign(**{column: np.tile(grid, 40)}))
        steps = direction * np.diff((answers[:, 0] if goal is SCORE else answers).reshape(40, -1))
        assert steps.min() >= -1e-9 and (column == "b" or steps.max() > 0)
    if goal is TARIFF:
        answers = model.predict(rows.attributes)
        np.testing.assert_allclose(model.predict(rows.attributes.assign(years=rows.exposures / 2)), answers / 2)
        assert answers.min() > 0 and rows.weights @ answers == pytest.approx(rows.weights @ rows.labels)


def test_those_that_cannot_keep_to_a_goal_say_why():
    ours = WITH_VARIANTS["regression"]
    assert ours["knn"].obstacle(RMSE, Goal(weight="size")) == "cannot weigh its rows"
    assert ours["ridge"].obstacle(POISSON, Goal()) == "cannot be trained for Poisson deviance"
    assert ours["lightgbm/linear_leaves"].obstacle(RMSE, TARIFF) == "cannot keep a column monotone"
    assert ours["xgboost"].obstacle(MAE, TARIFF).endswith("under MAE") and "poisson" in ours["glm"].obstacle(
        RMSE, Goal()
    )


@pytest.mark.parametrize("name", ["ridge", "decision_tree", "rbf_network", "lightgbm", "xgboost", "catboost", "ebm"])
@pytest.mark.parametrize("time", ["", "day"])
def test_training_follows_the_rows_that_count(policies, name, time):
    is_heavy = np.arange(len(policies)) % 2 == 0
    frame = policies[["a", "day"]].assign(size=np.where(is_heavy, 50, 1), claims=np.where(is_heavy, 1, -1) * policies.a)
    model, rows = pipeline_of(frame, name, RMSE, Goal(time=time, weight="size"))
    assert "size" not in rows.attributes
    assert np.polyfit(rows.attributes.a, model.predict(rows.attributes), 1)[0] > 0.5


def test_scores_and_baselines_are_weighted_and_exposed(policies):
    problem = problem_of(policies.assign(claims=policies.claims * 1.5), "claims", 1, TARIFF)
    rows = problem.rows
    train, test = problem.folds[0]
    answers = rows.exposures[test] * np.exp(rows.attributes.a.to_numpy()[test])
    rate = (
        rows.weights[train]
        @ rows.labels[train]
        / (rows.weights @ np.where(np.isin(range(300), train), rows.exposures, 0))
    )
    scores = score_folds("x", problem, [HeldOut(answers, "numbers")]).scores
    for metric in (POISSON, TWEEDIE):
        settings = {"sample_weight": rows.weights[test], "power": metric.loss.power}
        flat = mean_tweedie_deviance(rows.labels[test], rate * rows.exposures[test], **settings)
        assert scores[metric.key].value == pytest.approx(mean_tweedie_deviance(rows.labels[test], answers, **settings))
        assert scores[metric.key].baseline == pytest.approx(flat)


def test_profit_and_order_are_weighted(policies):
    frame = policies.assign(claims=np.where(policies.claims > 1, "yes", "no"))
    problem = problem_of(frame, "claims", 1, Goal(weight="size", gain=10, cost=4))
    test = problem.folds[0].test
    shares = (0.2 * problem.rows.attributes.a.to_numpy()[test] + 0.3).clip(0.01, 0.99)
    held_out = [HeldOut(np.column_stack([1 - shares, shares]), "probabilities")]
    is_case = problem.rows.labels[test] == 1
    weights = problem.rows.weights[test]
    values = score_folds("x", problem, held_out).values
    assert problem.scored_rows(held_out, problem.metrics[-1]).rule.class_weights == (0.4, 0.6)
    assert values["profit"] == pytest.approx(np.average((shares > 0.4) * (10 * is_case - 4), weights=weights))
    assert values["roc_auc"] == pytest.approx(roc_auc_score(is_case, shares, sample_weight=weights))


def test_the_threshold_leaves_the_break_even_only_for_a_clear_gain():
    random = np.random.RandomState(0)
    chances = random.uniform(size=5_000)
    is_case = random.uniform(size=5_000) < chances
    assert paying_threshold(is_case, chances, 0.3, np.ones(len(is_case))) == 0.3
    assert paying_threshold(is_case, chances / 2, 0.3, np.ones(len(is_case))) == pytest.approx(0.15, abs=0.03)


def test_the_tariff_finds_the_factors_of_plain_poisson_regression():
    random = np.random.RandomState(0)
    numbers = random.randint(4, size=(20_000, 2)).astype(float)
    y = random.poisson(np.exp(0.4 * (numbers[:, 0] >= 2) - 0.3 * numbers[:, 1]))
    bands = Bands().fit(numbers)
    features = bands.transform(numbers)
    assert [edges.tolist() for edges in bands.edges_] == [[1, 2, 3]] * 2
    plain = PoissonRegressor(alpha=0).fit(features, y)
    np.testing.assert_allclose(LogLinear().fit(features, y).coef_, plain.coef_, atol=0.01)
    assert np.abs(LogLinear().fit(features, random.permutation(y)).coef_).max() < 0.02


def test_a_level_is_believed_as_far_as_its_weight_goes():
    random = np.random.RandomState(0)
    codes = np.repeat([0, 1, 2, 3], [500, 500, 500, 3])
    y = np.array([0, 1, 2, 2])[codes] + random.normal(0, 3, len(codes))
    y[-3:] = 2
    means = credible_means(codes, 5, y, np.ones(len(y)))
    assert means[2] == pytest.approx(2, abs=0.3) and y.mean() < means[3] < 1.4 and means[4] == pytest.approx(y.mean())


@pytest.mark.parametrize("name", ["ebm", "lightgbm", "ridge"])
def test_a_row_of_no_weight_changes_nothing(policies, name):
    weighted = policies.assign(size=policies["size"].mask(policies.index % 5 == 0, 0))
    model, rows = pipeline_of(weighted, name, RMSE, Goal(weight="size"))
    spoiled = np.where(rows.weights == 0, 1e6, rows.labels)
    np.testing.assert_array_equal(
        clone(model).fit(rows.attributes, spoiled, rows.relation).predict(rows.attributes),
        model.predict(rows.attributes),
    )
