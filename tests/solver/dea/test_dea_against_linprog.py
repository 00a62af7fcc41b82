"""The ranker against an independent statement of each model, and its back ends against each other."""

from dataclasses import replace

import numpy as np
import pytest

from solver.dea import highs
from tests.solver.dea import linprog_reference as reference
from tests.solver.dea.dea_support import (
    RATIO,
    UNIVERSAL,
    assert_close,
    coarse_table,
    each,
    every_model,
    needs_glpk,
    random_table,
    results,
    scores,
    universal_vrs,
)

RELATIONS = {
    "1 <= a/b <= 3": [([1, -1, 0, 0], 0), ([-1, 3, 0, 0], 0)],
    "c = 2*d": [([0, 0, 1, -2], 0), ([0, 0, -1, 2], 0)],
    "a + b >= 0.5*c": [([1, 1, -0.5, 0], 0)],
}


def with_relations(ranker):
    return replace(ranker, prefer=tuple(RELATIONS)), [row for rows in RELATIONS.values() for row in rows]


@every_model
@pytest.mark.parametrize("table", [random_table(5), coarse_table(8)], ids=["random", "coarse"])
def test_unrestricted(ranker, table):
    assert_close(scores(ranker, table), reference.scores(ranker, table))


@each(UNIVERSAL + RATIO + [replace(RATIO[2], normalise="none")])
def test_ratios_sums_and_equalities(ranker):
    table = random_table(5, seed=1) * [1, 2, 1, 3]
    restricted, rows = with_relations(ranker)
    assert_close(scores(restricted, table), reference.scores(ranker, table, rows))
    assert not np.allclose(scores(restricted, table), scores(ranker, table), equal_nan=True)


@each(UNIVERSAL[:2] + RATIO)
def test_bounds(ranker):
    table = random_table(5, seed=2)
    expected = reference.scores(ranker, table, [([0, 0, 1, 0], 0.2), ([0, 0, -1, 0], -0.4)])
    assert_close(scores(replace(ranker, prefer=("0.2 <= c <= 0.4",)), table), expected)


@universal_vrs
def test_trade_offs_take_the_logarithm_of_a_cost_but_not_of_an_output(ranker):
    table = random_table(7, seed=3) * [10, 1, 0.01, 0.3]
    logged = np.column_stack([np.log10(table[:, 0] + 5), table[:, 1:]])
    a, _, c, d = 1 / reference.with_base_point(logged[:, :2], logged[:, 2:]).std(axis=0)
    rows = [[a, 0, -0.001 * c, 0], [-a, 0, 0.005 * c, 0], [0, 0, -0.01 * c, d], [0, 0, 0.03 * c, -d]]
    expected = reference.scores(ranker, logged, [(row, 0) for row in rows])
    assert_close(scores(replace(ranker, trade=("a=0.1:0.5@5", "d=1:3")), table), expected)
    assert_close(scores(replace(ranker, trade=("a=0.1:0.5", "d=1:3"), floors=(("a", 5),)), table), expected)


@every_model
def test_a_restriction_binds_the_sum_of_cooks_columns(ranker):
    table = random_table(4, seed=4)
    table[:, 3] = [10, 20, 70, 20]
    binary = np.column_stack([table[:, :3], table[:, 3] >= 20, table[:, 3] >= 70])
    expected = reference.scores(ranker, binary, [([0, 0, 1, -2, -2], 0)])
    assert_close(scores(replace(ranker, ordinal=("d",), prefer=("c >= 2*d",)), table), expected)


@each([ranker for ranker in UNIVERSAL if ranker.rts == "crs"])
def test_constant_returns_keep_a_constant_column(ranker):
    table = random_table(6, seed=5)
    table[:, 0] = 3
    assert_close(scores(ranker, table), reference.scores(ranker, table))


@each(UNIVERSAL + RATIO[::2] + RATIO[5:6])
@pytest.mark.parametrize("case", ["plain", "coarse", "restricted"])
def test_pricing_and_facets_change_no_score(ranker, case, monkeypatch):
    table = coarse_table(40) if case == "coarse" else random_table(40)
    if case == "restricted":
        ranker = with_relations(ranker)[0] if ranker.is_universal else replace(ranker, prefer=("c >= 0.2",))
    with_all_peers = scores(ranker, table)
    monkeypatch.setattr(highs, "FEW_PEERS", 0)
    monkeypatch.setattr(highs, "MOST_MEMBERS", 12)
    assert_close(scores(ranker, table), with_all_peers)


@each([UNIVERSAL[0], RATIO[4]])
def test_a_large_table(ranker, exact_solves):
    table = random_table(600)
    actual = scores(ranker, table)
    worst_middle_and_best = np.argsort(actual)[[0, 300, -8, -4, -1]].tolist()
    assert_close(actual[worst_middle_and_best], reference.scores(ranker, table, units=worst_middle_and_best))
    assert np.isfinite(exact_solves).sum() < 30


@needs_glpk
@each([UNIVERSAL[1], UNIVERSAL[2], RATIO[3], RATIO[4]])
def test_glpk_agrees_with_highs(ranker, exact_solves):
    table = random_table(3, seed=7)
    ranker = replace(ranker, prefer=("a >= 2*b",))
    for ours, theirs in zip(results(ranker, table), results(replace(ranker, solver="glpk"), table), strict=True):
        assert (theirs.rank, theirs.status, theirs.note) == (ours.rank, ours.status, ours.note)
        assert theirs.score == pytest.approx(ours.score, abs=1e-8)
        assert theirs.target == pytest.approx(ours.target, abs=1e-7)
        if ranker.model != "radial":  # an efficient unit that is its own peer has many sets of weights
            assert theirs.weights == pytest.approx(ours.weights, abs=1e-7)
    assert not any(np.isfinite(exact_solves))
