"""No leaf of a model stores what it learned from fewer than three training rows."""

import json

import numpy as np
import pytest
from sklearn.base import is_classifier

from kb.libraries.library import snap_to_large_leaves
from kb.recipes.calls import build
from kb.recipes.catalogue import WITH_VARIANTS
from kb.steps.boosting import EarlyStopped
from kb.steps.splitting import Relation, inner_folds
from tests.learning import algorithm_for

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.RandomState(0)
X = RANDOM.normal(size=(150, 3))
AMOUNTS = X[:, 0] + np.sin(3 * X[:, 1]) + RANDOM.standard_t(2, len(X)) / 2
TARGETS = {"regression": AMOUNTS, "classification": np.digitize(AMOUNTS, [-0.5, 0.7])}
SKEWED_WEIGHTS = RANDOM.lognormal(-1, 1.5, len(X))
FEW_ROUNDS = {"n_estimators": 12, "iterations": 12, "max_iter": 12, "max_rounds": 12}


def cases(*algorithms):
    return [
        pytest.param(task, name, weights, id=f"{task}-{name}-{'plain' if weights is None else 'weighted'}")
        for task, variants in WITH_VARIANTS.items()
        for name, variant in variants.items()
        if name.partition("/")[0] in algorithms and not variant.in_time
        for weights in (None, SKEWED_WEIGHTS)
    ]


def short_estimator(task, name):
    estimator = build(algorithm_for(task, name).estimator)
    return estimator.set_params(**{key: n for key, n in FEW_ROUNDS.items() if key in estimator.get_params()})


def stopped_booster(task, name, weights):
    """One booster as a recipe trains it, and its training rows."""
    relation = Relation(weights=weights)
    stopped = EarlyStopped(short_estimator(task, name)).fit(X, TARGETS[task], relation)
    train, _ = inner_folds(X, TARGETS[task], is_classifier(stopped), 1, relation)[0]
    return stopped.models_[0], X[train]


def small_leaves(leaf_of_row):
    leaves, counts = np.unique(leaf_of_row.astype(int), return_counts=True)
    return leaves[counts < 3]


@pytest.mark.parametrize(
    ("task", "name", "weights"), cases("shallow_tree", "decision_tree", "random_forest", "extra_trees", "adaboost")
)
def test_a_tree_has_three_distinct_rows_in_each_leaf(task, name, weights):
    model = short_estimator(task, name).fit(X, TARGETS[task], sample_weight=weights)
    trees = getattr(model, "estimators_", [model])
    drawn_rows = getattr(model, "estimators_samples_", [np.arange(len(X))] * len(trees))
    for tree, drawn in zip(trees, drawn_rows, strict=True):
        assert not len(small_leaves(tree.apply(X[np.unique(drawn)])))
        assert not np.isclose(tree.tree_.value.reshape(-1, 1), AMOUNTS, rtol=1e-9, atol=0).any()


@pytest.mark.parametrize(("task", "name", "weights"), cases("hist_gradient_boosting", "small_boosting"))
def test_a_histogram_booster_has_three_rows_in_each_leaf(task, name, weights):
    model = short_estimator(task, name).fit(X, TARGETS[task], sample_weight=weights)
    assert min(tree.nodes["count"].min() for trees in model._predictors for tree in trees) >= 3


@pytest.mark.parametrize(("task", "name", "weights"), cases("lightgbm"))
def test_lightgbms_small_leaves_say_nothing_of_their_rows(task, name, weights):
    model, _ = stopped_booster(task, name, weights)
    nodes = model.booster_.trees_to_dataframe()
    for _, tree in nodes.groupby("tree_index"):
        if len(small := tree[(tree["count"] < 3) & (tree.node_depth > 1)]):
            assert small.value.nunique() == 1 and float(f"{small.value.iloc[0]:g}") == small.value.iloc[0]
            assert not tree.value[tree.left_child.notna()].any()


@pytest.mark.parametrize(("task", "name", "weights"), cases("xgboost"))
def test_xgboosts_small_leaves_are_blank(task, name, weights):
    model, rows = stopped_booster(task, name, weights)
    trees = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    for tree, leaf_of_row in zip(trees, model.apply(rows, (0, 12)).reshape(len(rows), -1).T, strict=True):
        for statistic in ("split_conditions", "base_weights"):
            assert not np.array(tree[statistic])[small_leaves(leaf_of_row)].any()
    assert any(trees[0]["split_conditions"])


@pytest.mark.parametrize(("task", "name", "weights"), cases("catboost"))
def test_each_value_in_a_catboost_tree_is_shared_by_three_rows(task, name, weights):
    model, rows = stopped_booster(task, name, weights)
    assert np.array_equal(model.predict(X, "RawFormulaVal"), model.copy().predict(X, "RawFormulaVal"))
    sizes = model.get_tree_leaf_counts()
    trees = np.split(model.get_leaf_values().reshape(sizes.sum(), -1), np.cumsum(sizes)[:-1])
    for values, leaf_of_row in zip(trees, model.calc_leaf_indexes(rows).T, strict=True):
        distinct, n_rows = np.unique(values[leaf_of_row], axis=0, return_counts=True)
        assert values.any() and not distinct[n_rows < 3].any()


def test_a_small_leaf_of_a_monotone_tree_takes_the_nearest_value_of_a_large_one():
    values = np.array([-9.0, -1.0, 0.2, 2.0, 1.9])
    assert snap_to_large_leaves(values, np.isin(values, [-1, 2])).tolist() == [-1, -1, -1, 2, 2]
    assert not snap_to_large_leaves(values, np.zeros(5, dtype=bool)).any()


@pytest.mark.parametrize(("task", "name", "weights"), cases("ebm"))
def test_an_explainable_booster_fits_no_leaf_to_fewer_than_three_rows(task, name, weights):
    """It stores only the sums of all rounds, so one round is opened, of those that choose their cuts."""
    one_round = {"max_rounds": 1, "greedy_ratio": 0, "smoothing_rounds": 0, "interaction_smoothing_rounds": 0}
    model = short_estimator(task, name).set_params(**one_round).fit(X, TARGETS[task], sample_weight=weights)
    for term in np.moveaxis(model.eval_terms(X), 1, 0):
        assert np.unique(term, axis=0, return_counts=True)[1].min() >= 3
