"""What must hold of any table."""

from dataclasses import replace

import numpy as np
import pytest

from solver.dea import highs
from tests.solver.dea.dea_support import (
    MORE_IS_BETTER,
    RATIO,
    UNIVERSAL,
    assert_close,
    coarse_table,
    each,
    every_model,
    random_table,
    results,
    scores,
    universal_vrs,
)

TABLES = [random_table(12), coarse_table(12, seed=0), coarse_table(12, seed=1)]


@every_model
def test_units_of_measurement_do_not_matter(ranker):
    for table in TABLES:
        assert_close(scores(ranker, table * [1e12, 1e-9, 3.7, 1e200]), scores(ranker, table))


@universal_vrs
def test_translation_does_not_matter(ranker):
    for table in TABLES:
        assert_close(scores(ranker, table + np.array([-5, 1000, -1e4, 0.5])), scores(ranker, table))
    assert_close(scores(ranker, TABLES[-1] + 1e12), scores(ranker, TABLES[-1]))


@every_model
def test_row_order_changes_not_even_the_last_digit(ranker):
    order = np.random.default_rng(0).permutation(12)
    for table in TABLES:
        np.testing.assert_array_equal(scores(ranker, table[order]), scores(ranker, table)[order])


@every_model
def test_a_dominated_unit_never_outranks_its_dominator(ranker):
    for table in TABLES:
        merit = np.nan_to_num(scores(ranker, table) * (-1 if ranker.lower_is_better else 1), nan=np.inf)
        net = table * MORE_IS_BETTER
        dominators, dominated = np.nonzero((net[:, None] >= net).all(axis=2))
        assert (merit[dominators] >= merit[dominated] - 1e-9).all()


@every_model
def test_twins_tie(ranker):
    ranked = results(ranker, np.vstack([TABLES[0]] * 2))
    assert [(twin.rank, twin.score) for twin in ranked[:12]] == [(twin.rank, twin.score) for twin in ranked[12:]]
    assert min(result.rank for result in ranked) == 1


@universal_vrs
def test_a_constant_column_is_dropped_with_its_preferences(ranker):
    table = random_table(8)
    table[:, 1] = 0.1 + 0.2
    table[0, 1] = 0.3
    without = scores(replace(ranker, inputs=("a",)), np.delete(table, 1, axis=1))
    assert_close(scores(replace(ranker, prefer=("b >= 9*a",), trade=("b=1:2",)), table), without)


@each(UNIVERSAL + RATIO[:4])
def test_one_unit_or_equal_units_score_one(ranker):
    for units in (1, 3):
        assert_close(scores(ranker, np.tile([2.0, 3, 4, 5], (units, 1))), np.ones(units))


@each(RATIO[5:])
def test_a_lone_unit_has_no_others_to_be_super_efficient_against(ranker):
    score = scores(ranker, np.ones((1, 4)))[0]
    assert score == 0 if (ranker.rts, ranker.orientation) == ("crs", "out") else np.isnan(score)


@universal_vrs
def test_of_two_units_the_dominated_one_is_the_base_point(ranker):
    assert_close(scores(ranker, np.array([[1.0, 0, 5, -1], [2, 3, 4, -2]])), [2, 0])


@every_model
@pytest.mark.parametrize("few_peers", [100, 0], ids=["all-peers", "priced"])
def test_a_target_is_efficient_and_has_no_slack(ranker, few_peers, monkeypatch):
    monkeypatch.setattr(highs, "FEW_PEERS", few_peers)
    table = coarse_table(14, seed=3)
    behind = [
        result
        for result in results(ranker, table)
        if result.status == "ok" and (result.score >= 1 if ranker.lower_is_better else result.score <= 1)
    ]
    targets = np.array([list(result.target.values()) for result in behind])
    for result, target in zip(behind, targets, strict=True):
        assert_close(sum(share * table[int(peer)] for peer, share in result.peers.items()), target)
        assert ((target - table[int(result.unit)]) * MORE_IS_BETTER >= -1e-9).all()
    additive = replace(ranker, model="universal-additive")
    assert (scores(additive, np.vstack([targets.clip(0), table]))[: len(targets)] >= 1 - 1e-7).all()


@each([ranker for ranker in RATIO if ranker.rts == "crs"])
@pytest.mark.parametrize("normalise", ["max", "none"])
def test_the_weights_of_a_ratio_model_give_its_score(ranker, normalise, monkeypatch):
    monkeypatch.setattr(highs, "FEW_PEERS", 0)
    table = random_table(30)
    normalised = table / table.max(axis=0) if normalise == "max" else table
    for row, result in enumerate(results(replace(ranker, normalise=normalise, prefer=("a >= 2*b",)), table)):
        used, made = (normalised[row] * list(result.weights.values())).reshape(2, 2).sum(axis=1)
        assert_close([used, made], [1, result.score] if ranker.orientation == "in" else [result.score, 1])
        assert result.weights["a"] >= 2 * result.weights["b"] - 1e-9


def test_universal_radial_weights_and_peers_are_shares():
    for result in results(replace(UNIVERSAL[0], prefer=("0.3 <= c <= 0.4",)), random_table(120)):
        assert sum(result.weights.values()) == pytest.approx(1)
        assert 0.3 - 1e-9 <= result.weights["c"] <= 0.4 + 1e-9
        assert sum(result.peers.values()) == pytest.approx(1)
        assert result.unit not in result.peers
