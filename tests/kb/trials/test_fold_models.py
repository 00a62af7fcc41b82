"""The fits of a booster's trial are also its model."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from kb.steps.boosting import EarlyStopped
from kb.steps.fold_models import FoldMean
from kb.steps.splitting import Relation, inner_folds
from kb.trials.job import Job
from kb.types.request import NO_GOAL, Goal
from kb.types.runs import PARTS, Limits
from kb.workers.training import cross_validate, fit_pipeline
from tests.converting import every_kind_of_column
from tests.learning import algorithm_for, problem_of, scores

pytestmark = pytest.mark.filterwarnings("ignore")


def table(seed, n_rows=300, signal=1.0):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 4))).add_prefix("x")
    return frame.assign(y=signal * (3 * np.sign(frame.x0) + frame.x1) + random.normal(size=n_rows))


def trial_on(frame):
    problem = problem_of(frame, folds=PARTS)
    pipeline = problem.rows.pipeline(algorithm_for("regression", "lightgbm"))
    outcome = cross_validate(problem, Job("lightgbm", pipeline, Limits(), costed_folds=0, keeps_model=True), int)
    return problem, pipeline, outcome


def test_five_fits_give_the_score_and_the_model_that_its_recipe_would(monkeypatch):
    fit_booster = EarlyStopped._fit_booster
    fits = []
    monkeypatch.setattr(EarlyStopped, "_fit_booster", lambda *given: fits.append(1) or fit_booster(*given))
    problem, pipeline, outcome = trial_on(table(0))
    assert len(fits) == len(outcome.held_out) == PARTS
    rows = problem.rows.attributes
    np.testing.assert_allclose(
        pickle.loads(outcome.model).predict(rows), fit_pipeline(pipeline, problem.rows).predict(rows)
    )


@pytest.mark.parametrize("goal", [NO_GOAL, Goal(exposure="visits")], ids=["plain", "exposure"])
def test_shared_features_give_the_mean_of_what_each_fold_model_predicts(goal):
    frame, targets = every_kind_of_column()
    frame["visits"] += 1
    frame["y"] = targets["amount"] * frame.visits
    frame.loc[:2, "city"] = "Rare"  # some folds learn this level, and some do not
    for columns in (frame, frame.drop(columns="city")):
        rows = problem_of(columns, "y", goal=goal).rows
        model = fit_pipeline(rows.pipeline(algorithm_for("regression", "lightgbm")), rows)
        one_by_one = np.mean([each.predict(rows.attributes) for each in model.pipelines_], axis=0)
        np.testing.assert_allclose(model.predict(rows.attributes), one_by_one)


def test_the_stated_size_is_that_of_all_fold_models():
    problem, pipeline, _ = trial_on(table(0))
    outcome = cross_validate(problem, Job("lightgbm", pipeline, Limits(), keeps_model=True), int)
    assert outcome.measurement.values["model_size"] == pytest.approx(len(outcome.model), rel=0.4)


def test_on_noise_stopping_does_not_pass_for_skill():
    held_out = [scores(table(seed, 100, signal=0), "lightgbm", folds=PARTS)["accuracy"] for seed in range(8)]
    assert np.mean(held_out) < 0


def test_rows_that_stop_a_booster_hold_the_rare_class_if_any_can():
    groups = np.arange(500) // 50
    for rare_groups in ([0, 1], [3, 8], [4, 6]):
        labels = (np.isin(groups, rare_groups) & (np.arange(500) % 10 == 0)).astype(int)
        ((_, held_out),) = inner_folds(np.zeros((500, 1)), labels, True, 1, Relation(groups))
        assert labels[held_out].any()


def test_a_model_takes_more_folds_until_it_has_met_every_class():
    folds = [SimpleNamespace(classes_=classes) for classes in ([0, 1], [0, 1, 2], [0, 1, 2])]
    labels = np.arange(3)
    assert FoldMean(None, n_models=1, n_classes=3).adopt(folds, labels).pipelines_ == folds[:2]
    assert FoldMean(None, n_models=1, n_classes=3).adopt(folds[:1], labels) is None
