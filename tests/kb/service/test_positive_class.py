from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.service.goals import with_goal
from kb.service.positive_class import affirmative_class
from kb.store import datasets
from kb.types.request import Goal

pytestmark = pytest.mark.few_datasets


def offers(common="yes", rare="no", share=0.7):
    """Made-up rows of which `share` have the common label: those with the most visits."""
    random = np.random.RandomState(0)
    visits = random.normal(20, 5, 300).round(1)
    score = visits + random.normal(0, 2, 300)
    is_common = score > np.quantile(score, 1 - share)
    weight = np.where(is_common, 1, 20)
    return pd.DataFrame({"visits": visits, "stands_for": weight, "outcome": np.where(is_common, common, rare)})


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["no", "yes"], "yes"),
        (["TRUE", "FALSE"], "TRUE"),
        (["0", "1"], "1"),
        (["-1", "1"], "1"),
        (["N", "Y"], "Y"),
        (["f", "t"], "t"),
        (["Ja", "Nein"], "Ja"),
        (["fraud", "no"], "fraud"),
        (["unknown", "yes"], "yes"),
        (["1", "2"], None),
        (["f", "m"], None),
        (["Yes", "yes"], None),
        (["maybe", "no", "yes"], None),
    ],
)
def test_a_label_means_yes_by_its_word_or_beside_its_opposite(labels, expected):
    assert affirmative_class(labels) == expected


def test_a_gain_is_for_yes_though_it_is_the_majority(base):
    model = kb.fit(offers(), algorithm="logistic_regression", gain=100, cost=40, ignore="stands_for", kb=base.path)
    assert model.card.positive == "yes"
    assert list(model.predict(pd.DataFrame({"visits": [5, 35]}))) == ["no", "yes"]


def test_a_direction_holds_for_yes_though_it_is_the_majority(base):
    model = kb.fit(offers(), algorithm="hist_gradient_boosting", increasing="visits", ignore="stands_for", kb=base.path)
    assert list(model.predict(pd.DataFrame({"visits": [5, 35]}))) == ["no", "yes"]


def test_other_labels_go_by_weighted_rarity_which_is_said_and_then_kept(base):
    frame = offers("fraud", "honest")
    assert kb.advise(frame, kb=base.path, save=False).goal.positive is None
    advice = kb.advise(frame, weight="stands_for", gain=100, cost=10, kb=base.path)
    note = next(note for note in advice.notes if "positive class" in note)
    assert "'fraud', since it is the rarer by weight" in note and "positive='honest'" in note
    assert kb.advise(frame, weight="", kb=base.path).goal.positive == "fraud"
    assert kb.advise(frame, positive="", kb=base.path).goal.positive == "honest"


@pytest.mark.parametrize(
    ("frame", "settings", "metric"),
    [
        (offers(share=0.9), {}, "roc_auc"),
        (offers(share=0.9), {"positive": "no"}, "average_precision"),
        (offers("no", "yes", share=0.9), {}, "average_precision"),
        (offers(), {}, "accuracy"),
        (offers(), {"weight": "stands_for"}, "average_precision"),
    ],
)
def test_average_precision_is_proposed_only_for_a_rare_positive_class(base, frame, settings, metric):
    assert kb.advise(frame, kb=base.path, save=False, **settings).metric.name == metric


def test_a_stored_goal_that_names_no_class_changes_only_with_a_note_and_a_new_problem(base, tmp_path):
    offers().to_csv(path := tmp_path / "offers.csv", index=False)
    kb.advise(path, kb=base.path)
    unnamed = with_goal(service.reopen(base.record("offers")), Goal(group="")).record
    with base.store.write() as db:
        datasets.save(db, replace(unnamed, profile=base.record("offers").profile))

    assert "'no', as last time" in " ".join(kb.advise(path, kb=base.path).notes)
    assert base.record("offers").problem == unnamed.problem
    advice = kb.advise(path, increasing="visits", kb=base.path)
    assert advice.goal.positive == "yes" and "'yes' from now on" in " ".join(advice.notes)
    assert base.record("offers").problem != unnamed.problem
