import json
from dataclasses import replace

import numpy as np
import pytest

from kb.advice.distances import Geometry, family_splits
from kb.advice.reliability import rehearse
from kb.types.advice import Focusing
from kb.types.datasets import Dataset
from kb.types.metrics import ACCURACY, metrics_of
from kb.types.profiles import BUILT_IN
from kb.validation.judging import untuned
from kb.validation.summary import summary
from tests.consulting import advice_on


@pytest.fixture
def validate(metal, toy):
    return lambda *words: json.loads(metal("validate", *words, "--format", "json", kb=toy.path).stdout)["results"]


def test_focusing_beats_the_fixed_ranking_where_size_decides(validate):
    fixed, paper, learned = validate()
    assert [row["method"] for row in (fixed, paper, learned)] == ["fixed", "paper", "learned"]
    assert {"task", "profile", "datasets", "spearman", "loss_at_1", "loss_at_3"} <= set(fixed)
    assert learned["spearman"] > fixed["spearman"] and learned["loss_at_1"] < fixed["loss_at_1"]


def test_the_fixed_rankings_loss_is_what_it_is_by_hand(toy):
    engine = toy.engine(ACCURACY)
    scores, accuracy = engine.ideal(BUILT_IN["accuracy"]).of_all(), engine.knowledge.values["accuracy"]
    picks = [np.delete(scores, row, axis=0).mean(axis=0).argmax() for row in range(20)]
    losses = 100 * (accuracy.max(axis=1) - accuracy[np.arange(20), picks])
    (row,) = summary(engine, BUILT_IN["accuracy"], "fixed", 0, np.ones(20, dtype=bool))
    assert row["loss_at_1"] == pytest.approx(losses.mean())
    assert row["loss_at_1_error"] == pytest.approx(losses.std(ddof=1) / 20**0.5)


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_nothing_of_a_family_reaches_its_own_distances(toy, method):
    knowledge = toy.engine(ACCURACY).knowledge
    records = tuple(
        replace(record, family="kin") if row < 4 else record for row, record in enumerate(knowledge.records)
    )
    honest = replace(knowledge, records=records)
    accuracy = knowledge.values["accuracy"].copy()
    accuracy[:4] = 1 - accuracy[:4]
    moved = replace(records[3], characteristics={**records[3].characteristics, "n_examples": 10**9})
    tampered = replace(
        honest, records=(*records[:3], moved, *records[4:]), values={**honest.values, "accuracy": accuracy}
    )
    first, second = (Geometry(each, Focusing(method)).held_out_distances() for each in (honest, tampered))
    assert np.isinf(first[:4, :4]).all()
    np.testing.assert_array_equal(first[:3], second[:3])


def test_stage_1_gives_average_ranks_and_each_ideal_ranking(validate):
    rows = {row["algorithm"]: row for row in validate("--stage", 1)}
    assert rows["poor"]["balanced"] == 4 and sum(row["radial_crs"] for row in rows.values()) == pytest.approx(10)
    assert len(validate("--stage", 1, "--by-dataset")) == 80


def test_stage_2_sets_each_setting_against_the_null_on_all_and_clean(validate):
    rows = validate("--stage", 2)
    assert {row["subset"] for row in rows} == {"all", "clean4"} and len(rows) == 10
    fixed, paper, _ = validate()
    assert (rows[-2]["null"], rows[-2]["003"]) == pytest.approx((fixed["spearman"], paper["spearman"]))


def test_stage_3_tests_focused_against_plain_averaging(validate):
    rows = validate("--stage", 3, "--method", "learned")
    assert [row["ranker"] for row in rows] == ["additive_vrs", "additive_crs", "radial_vrs", "radial_crs", "balanced"]
    assert rows[-1]["focused"] > rows[-1]["plain"] and 0 < rows[-1]["p_plain"] < 0.5
    assert len(validate("--stage", 3, "--method", "paper", "--by-dataset")) == 20


def test_stage_4_is_seeded_and_covers_each_policy(validate):
    rows = validate("--stage", 4, "--method", "paper")
    assert [row["canonical"] for row in rows] == [3, 6, 9, 14]
    assert all(row["alone"] > row["null"] + 0.03 for row in rows[:3])
    assert len({tuple(row[policy] for row in rows) for policy in ("null", "alone", "trusted", "honest", "random")}) == 5
    assert (
        rows == validate("--stage", 4, "--method", "paper") != validate("--stage", 4, "--method", "paper", "--seed", 1)
    )


def test_forecasts_are_judged_beside_a_baseline(validate):
    training = validate("--forecasts")[0]
    assert training["cost"] == "train_time" and training["within_2x"] == 1 > training["baseline"]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_learned_advice_beats_the_fixed_ranking_on_the_shipped_repository(base, task):
    engine, profile = base.engine(metrics_of(task)[0]), BUILT_IN["balanced"]
    fixed, learned = (
        summary(engine, profile, method, 0, untuned(engine.knowledge))[0] for method in ("fixed", "learned")
    )
    assert learned["spearman"] > fixed["spearman"] + 0.1
    assert learned["stated_reliability"] == pytest.approx(learned["spearman"], abs=0.05)


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_validation_judges_the_very_advice_that_a_user_would_get(toy, method):
    engine, focusing = toy.engine(ACCURACY), Focusing(method)
    knowledge, ideal = engine.knowledge, engine.ideal(BUILT_IN["balanced"])
    rehearsed = rehearse(focusing, ideal, Geometry(knowledge, focusing).held_out_distances()).scores
    tested = family_splits(knowledge)[0][0]
    for position in tested:
        toy.forget(knowledge.records[position].name)
    for position in tested:
        record = replace(knowledge.records[position], id=0, canonical=False, fingerprint=None)
        advice = advice_on(toy, Dataset(record), focusing=focusing, save=False)
        assert [advice.entry(name).score for name in knowledge.algorithms] == pytest.approx(rehearsed[position])


def test_the_summary_comes_with_the_replay_of_the_race(metal, toy):
    found = json.loads(metal("validate", "--method", "learned", "--format", "json", kb=toy.path).stdout)
    rows = {row["policy"]: row for row in found["replay"]}
    # On the large tables the ranking starts with `heavy`, which alone is four fifths of the cost of all.
    assert rows["race"]["cost_share"] <= 0.2 < rows["order"]["cost_share"] and rows["unfocused"]["datasets"] == 20
    assert sum(row["cases"] * row["stated"] for row in found["chances"]) == pytest.approx(
        sum(row["cases"] * row["seen"] for row in found["chances"])
    )
    assert "replayed" in metal("validate", kb=toy.path).stdout
