"""The variants that only some tables get: generated features, and a linear model on n-grams."""

import numpy as np
import pandas as pd
import pytest

from kb import service
from kb.service import Consultation, trying
from kb.steps.generated import Generated
from kb.types.races import Budget
from kb.types.request import NO_GOAL, DataRequest, Goal
from tests.converting import model_of, with_remarks
from tests.learning import scores

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]


def trades(n_rows):
    """The margin is a small difference of two large numbers, which a tree cannot take."""
    random = np.random.RandomState(0)
    bought = random.uniform(10, 1_000, n_rows)
    margin = random.normal(size=n_rows)
    return pd.DataFrame({"bought": bought, "sold": bought + margin, "y": margin + random.normal(0, 0.3, n_rows)})


def raced_names(base, frame, goal=NO_GOAL):
    consultation = Consultation.open(base, service.describe(DataRequest("frame", "y", goal=goal), frame))
    with service.Workers() as workers:
        return {
            each.id for each in trying.select_race_candidates(consultation, workers, (), Budget(), delivers=True)[0]
        }


def test_each_is_raced_only_where_it_can_pay(base):
    pytest.importorskip("lightgbm")
    both = {"lightgbm/generated", "linear_ngrams"}
    assert not both & raced_names(base, trades(200))
    assert both & raced_names(base, trades(3_000)) == {"lightgbm/generated"}
    assert both & raced_names(base, with_remarks(trades(200))) == {"linear_ngrams"}
    assert not both & raced_names(base, trades(3_000), Goal(increasing=("sold",)))


def test_generated_features_find_a_difference_that_the_booster_misses():
    frame = trades(500)
    assert scores(frame, "lightgbm/generated")["accuracy"] > 0.7 > 0.2 > scores(frame, "lightgbm")["accuracy"]


def test_generated_features_hold_no_mean_of_under_three_rows_and_no_infinity():
    frame = pd.DataFrame({"a": [1.0, 2, 6, 100, 200], "b": [0.0, 1, 1, 1, np.nan], "shop": pd.Categorical([*"xxxyy"])})
    step = Generated(["a", "b"], ["shop"], classifies=False)
    features = step.fit_transform(frame, frame.a.to_numpy())
    assert not np.isinf(features).any()
    assert sorted(step.means_[0][~np.isnan(step.means_[0])]) == pytest.approx([2 / 3, 3])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_model_on_ngrams_reads_word_order_and_keeps_no_rare_word(task):
    random = np.random.RandomState(0)
    is_late = random.uniform(size=200) < 0.5
    said = np.where(is_late, "it was not quick but slow", "it was not slow but quick")
    frame = pd.DataFrame({"remark": [f"{text} for parcel k{at}z" for at, text in enumerate(said)], "y": is_late * 1.0})
    model = model_of(frame, "y", "linear_ngrams", task=task)
    assert np.abs(model.predict(frame) - frame.y).max() < 0.3
    vocabularies = [each.vocabulary_ for each in model.predictor.pipelines[0].steps_[0][0].vectorisers_]
    assert not any("k17z" in term for terms in vocabularies for term in terms)
