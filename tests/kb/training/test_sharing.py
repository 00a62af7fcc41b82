import pickle

import numpy as np
import pytest
from kb.features import Words

from kb.recipes.pipelines import pipeline_recipe
from kb.trials.evaluation import evaluate
from kb.trials.job import Job
from kb.trials.sharing import SharedFits
from kb.types.runs import Limits
from tests.learning import algorithm_for, problem_of, table_of


@pytest.fixture
def reviews(customers):
    words = np.where(customers.churn == "yes", "awful", "fine")
    return customers.assign(review=[f"client {row} calls it {word} again" for row, word in enumerate(words)])


def run(frame, name, shares_texts):
    recipe = pipeline_recipe(algorithm_for("classification", name), table_of(frame, "churn"), shares_texts=shares_texts)
    return evaluate(problem_of(frame, "churn"), Job(name, recipe, Limits(), keeps_model=True), int)


def test_a_shared_fit_gives_the_same_answers_is_charged_and_leaves_no_trace(reviews, monkeypatch):
    alone = run(reviews, "lda", False)
    run(reviews, "naive_bayes", True)
    spared = SharedFits.spared_seconds
    monkeypatch.setattr(Words, "_slopes", None)  # so that another fit would fail
    shared = run(reviews, "lda", True)
    assert shared.measurement.values["log_loss"] == alone.measurement.values["log_loss"]
    assert SharedFits.spared_seconds > spared and "train_memory" not in shared.measurement.values
    assert (
        b"SharedFits" not in shared.model
        and pickle.loads(shared.model).predict(table_of(reviews, "churn").attributes).any()
    )


def test_other_labels_are_fitted_afresh(reviews):
    run(reviews, "lda", True)
    reviews["churn"] = np.roll(reviews.churn, 1)
    assert (
        run(reviews, "lda", True).measurement.values["log_loss"]
        == run(reviews, "lda", False).measurement.values["log_loss"]
    )
