import pickle

import numpy as np
import pytest

from kb.recipes.pipelines import pipeline_call
from kb.steps.text import Words
from kb.trials.job import Job
from kb.trials.sharing import Shared
from kb.types.runs import Limits
from kb.workers.training import cross_validate
from tests.learning import algorithm_for, problem_of, table_of


@pytest.fixture
def reviews(customers):
    words = np.where(customers.churn == "yes", "awful", "fine")
    return customers.assign(review=[f"client {row} calls it {word} again" for row, word in enumerate(words)])


def run(frame, name, shares_texts):
    reading = table_of(frame, "churn").reading
    recipe = pipeline_call(algorithm_for("classification", name), reading, shares_texts=shares_texts)
    return cross_validate(problem_of(frame, "churn"), Job(name, recipe, Limits(), keeps_model=True), int)


def test_a_shared_fit_gives_the_same_answers_is_charged_and_leaves_no_trace(reviews, monkeypatch):
    alone = run(reviews, "lda", False)
    run(reviews, "naive_bayes", True)
    spared = Shared.spared_seconds
    monkeypatch.setattr(Words, "_fit_slopes", None)  # so that another fit would fail
    shared = run(reviews, "lda", True)
    assert shared.measurement.values["log_loss"] == alone.measurement.values["log_loss"]
    assert Shared.spared_seconds > spared and "train_memory" not in shared.measurement.values
    model = pickle.loads(shared.model)
    assert b"sharing" not in pickle.dumps(model) and model.predict(table_of(reviews, "churn").attributes).any()


def test_other_labels_are_fitted_afresh(reviews):
    run(reviews, "lda", True)
    reviews["churn"] = np.roll(reviews.churn, 1)
    assert (
        run(reviews, "lda", True).measurement.values["log_loss"]
        == run(reviews, "lda", False).measurement.values["log_loss"]
    )
