"""Very unequal sizes, near-ties and back ends that err: a score is right, or it is not called ok."""

from dataclasses import replace

import numpy as np
import pytest

from solver import Ranker
from solver.dea import exact, highs
from solver.dea.scoring import rank_array
from tests.solver.dea import fraction_reference as reference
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
)

BCC = Ranker(("a",), ("c",), "radial")


def wide_table(units, orders, seed):
    return np.round(10 ** np.random.default_rng(seed).uniform(0, orders, (units, 4)))


def nearly_tied_table(units, gap, seed):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 3, (units, 4)) * (1 + gap * rng.uniform(-1, 1, (units, 4)))


def assert_exact(ranker, table, units=None, tolerance=1e-8):
    """A ratio score must be right to its own size, however small."""
    units = range(len(table)) if units is None else units
    actual, expected = scores(ranker, table)[units], reference.scores(ranker, table, units)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance if ranker.is_universal else 0)


@every_model
def test_nine_orders_of_magnitude(ranker):
    assert_exact(ranker, wide_table(6, 9, seed=(UNIVERSAL + RATIO).index(ranker)))


@every_model
def test_near_ties(ranker):
    assert_exact(ranker, nearly_tied_table(5, 1e-8, seed=(UNIVERSAL + RATIO).index(ranker)), tolerance=1e-6)


@each(UNIVERSAL[:1])
def test_a_large_table_of_seven_orders_is_scored_in_full(ranker):
    table = wide_table(110, 7, seed=1)
    found = scores(ranker, table)
    assert not np.isnan(found).any()
    assert_exact(ranker, table, [found.argmin()])


@each([RATIO[0], RATIO[2]])
def test_a_tiny_unit_has_peers_that_reach_its_outputs(ranker):
    table = wide_table(25, 9, seed=2)
    for row, result in zip(table, results(ranker, table), strict=True):
        mix = sum(share * table[int(peer)] for peer, share in result.peers.items())
        assert (mix[:2] <= result.score * row[:2] * (1 + 1e-8)).all()
        assert (mix[2:] >= row[2:] * (1 - 1e-8)).all()


@needs_glpk
def test_glpk_scores_nine_orders_too():
    assert_exact(replace(RATIO[3], solver="glpk"), wide_table(5, 9, seed=3))


def test_sizes_that_highs_refuses_are_scored():
    table = np.array([[1e-20, 1e20], [1e20, 1e-20], [1, 1]])
    np.testing.assert_allclose(scores(replace(BCC, rts="crs"), table), [1, 1e-80, 1e-40], rtol=1e-12)


def test_a_lead_of_one_part_in_ten_billion_counts():
    assert scores(BCC, np.array([[1, 1e10], [5, 1e10 + 1], [2, 1e10]])).tolist() == pytest.approx([1, 1, 0.5])


@pytest.mark.parametrize("gap", [1e-6, 1e-8, 1e-10])
def test_two_near_ties_do_not_open_a_way_to_a_better_peer(gap):
    """The second unit is a shade over on b. A trace of the third would mend that, but is a shade over on a."""
    table = np.array([[1, 3, 1], [1, 3 + gap, 2], [1 + gap, 1, 2]])
    for settings in ({"model": "radial", "orientation": "out"}, {"model": "universal-additive"}):
        assert scores(Ranker(("a", "b"), ("c",), **settings), table)[0] == pytest.approx(1, abs=1e-5)


def test_a_unit_a_shade_outside_the_cone_has_no_slacks():
    """The first unit makes 1 c from each a, and the second 1 - 1e-13."""
    table = np.array([[1e7, 9, 1e7], [1e7 + 3, 1, 1e7 + 3 - 1e-6], [5e7, 20, 1e7]])
    assert_exact(Ranker(("a", "b"), ("c",), "universal-additive", "crs"), table)


def test_a_score_that_hangs_on_the_last_digits_is_uncertain_and_sinks_no_other():
    table = np.array([[1, 1e11], [9, 1e11 + 2], [10, 1e11 + 1], [4, 5e10]])
    ranked = rank_array(BCC, ["low", "high", "between", "far"], table)
    assert ranked.scores == pytest.approx({"low": 1, "high": 1, "far": 0.25, "between": None})
    last = ranked.ranking[-1]
    assert (last.unit, last.status, last.rank, last.peers, last.target) == ("between", "uncertain", None, {}, {})
    assert "almost equal" in last.note
    assert ranked.notes == ("1 of 4 units is uncertain, with no score or rank.",)


@each(UNIVERSAL + RATIO[2:6])
def test_exact_arithmetic_alone_agrees_on_ties_and_on_preferences_that_just_fit(ranker, monkeypatch):
    table = coarse_table(5, seed=4)
    rankers = [ranker, replace(ranker, prefer=("a = 3*b", "b = 0.1*c", "a = 0.3*c"))]
    expected = [scores(each, table) for each in rankers]
    monkeypatch.setattr(highs, "solve", lambda *arguments: None)
    assert_close([scores(each, table) for each in rankers], expected)


@each([UNIVERSAL[0], UNIVERSAL[3], RATIO[4]])
@pytest.mark.parametrize("fault", ["optimum", "overlooked peer", "overlooked row", "left-out peer"])
def test_a_wrong_answer_from_a_back_end_is_caught(ranker, fault, monkeypatch):
    table, solve = random_table(5), highs.solve
    expected = scores(ranker, table)

    def faulty(matrix, solutions, tick):
        problem = matrix.problem
        if fault == "overlooked peer":
            problem = replace(problem, peers=problem.peers[:3])
        elif fault == "overlooked row":
            problem = replace(problem, points=problem.points - [0, 0, 9, 0])
        elif fault == "left-out peer":
            problem = replace(problem, left_out=problem.left_out * 0 - 1)
        solve(type(matrix)(problem), solutions, tick)
        solutions.optima += 1e-4 * (fault == "optimum")

    monkeypatch.setattr(highs, "solve", faulty)
    assert_close(scores(ranker, table), expected)


@each([UNIVERSAL[0], RATIO[0]])
def test_a_unit_that_no_method_settles_is_uncertain_and_not_infeasible(ranker, monkeypatch):
    solve = highs.solve

    def gives_up_on_one(matrix, solutions, tick):
        solve(matrix, solutions, tick)
        solutions.optima[0] = np.nan

    monkeypatch.setattr(highs, "solve", gives_up_on_one)
    monkeypatch.setattr(exact, "MOST_PIVOTS_PER_ROW", 0)
    assert sorted(result.status for result in results(ranker, random_table(4))) == ["ok", "ok", "ok", "uncertain"]
