"""A fixed column does not scale with a peer's share. The reference is a plain linear programme for each unit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import solver
from solver.dea import bootstrap
from solver.dea.models import evaluate
from solver.dea.problems import no_tick
from tests.solver.dea.dea_support import (
    MORE_IS_BETTER,
    RATIO,
    UNIVERSAL,
    assert_close,
    coarse_table,
    each,
    needs_glpk,
    random_table,
    results,
    scores,
)

COLUMNS = np.array(list("abcd"))
TOWNS = {"shop": ["Poor", "Middle", "Rich"], "staff": [10, 10, 10], "wealth": [2, 3, 5], "sales": [100, 200, 400]}
CCR = [ranker for ranker in RATIO if (ranker.model, ranker.rts) == ("radial", "crs")]
every_fixed = pytest.mark.parametrize("fixed", [("b",), ("d",), ("b", "d")], ids="".join)


def maximise(ranker, peers, point, moves, gains, bounds):
    """The most gain with Σ λ·peer - moves @ amounts >= point, but Σ λ·(z - z₀) >= 0 in a fixed column. Else NaN."""
    is_fixed = np.isin(COLUMNS, ranker.fixed)
    rows = np.hstack([-(MORE_IS_BETTER * (peers - is_fixed * point)).T, moves])
    convexity = {"A_eq": [[1] * len(peers) + [0] * len(gains)], "b_eq": [1]} if ranker.rts == "vrs" else {}
    costs = np.append(np.zeros(len(peers)), np.negative(gains))
    found = linprog(
        costs, rows, -MORE_IS_BETTER * point * ~is_fixed, bounds=[(0, None)] * len(peers) + bounds, **convexity
    )
    return -found.fun if found.status == 0 else np.nan


def radial_score(ranker, peers, point):
    direction = point * np.isin(COLUMNS, ranker.oriented_criteria)
    step = maximise(ranker, peers, point, direction[:, None], [1], [(None, None)])
    return 1 + step if ranker.orientation == "out" else 1 - step


def has_comparable_mix(ranker, peers, point):
    is_fixed = np.isin(COLUMNS, ranker.fixed)
    rows = (MORE_IS_BETTER * (point - peers))[:, is_fixed].T
    is_no_easier = rows <= 0
    if is_no_easier.all(axis=0).any() or not is_no_easier.any(axis=1).all():
        return is_no_easier.all(axis=0).any()  # single peers settle it, which spares a programme
    return linprog(np.zeros(len(peers)), rows, np.zeros(len(rows)), [np.ones(len(peers))], [1]).status == 0


def reference_scores(ranker, table):
    if ranker.model == "radial":
        return [radial_score(ranker, table, point) for point in table]
    pairs = [(np.delete(table, row, axis=0), point) for row, point in enumerate(table)]
    if ranker.model == "super":
        return [radial_score(ranker, *pair) if has_comparable_mix(ranker, *pair) else np.nan for pair in pairs]
    base = MORE_IS_BETTER * (MORE_IS_BETTER * table).min(axis=0)
    sigmas = np.vstack([table, base]).std(axis=0, ddof=1) * ~np.isin(COLUMNS, ranker.fixed)

    def inefficiency(peers, point):
        if not has_comparable_mix(ranker, peers, point):
            return 0
        if ranker.model == "universal-radial":
            return maximise(ranker, peers, point, sigmas[:, None], [1], [(None, None)])
        slack = maximise(ranker, peers, point, np.diag(sigmas), 1.0 * (sigmas > 0), [(0, None)] * 4)
        if not np.isnan(slack):
            return slack
        return maximise(ranker, peers, point, -np.diag(sigmas), [-1] * 4, [(0, None)] * 4)

    return 1 - np.array([inefficiency(*pair) for pair in pairs]) / inefficiency(table, base)


@pytest.mark.parametrize("model", ["radial", "universal-radial", "universal-additive"])
def test_the_poorest_town_is_not_compared_with_a_shrunken_rich_one(model):
    ranking = solver.rank(TOWNS, "staff", "sales", fixed="wealth", model=model, rts="crs", scale=True).ranking
    assert {(each.radial_score, each.scale_efficiency, each.meaning) for each in ranking} == {(1, 1, "On the frontier")}


@each(UNIVERSAL + RATIO)
@every_fixed
def test_scores_match_the_reference(ranker, fixed):
    ranker = replace(ranker, fixed=fixed)
    for table in (random_table(9), coarse_table(9) + 1):
        assert_close(scores(ranker, table), reference_scores(ranker, table))


@needs_glpk
@each([ranker for ranker in UNIVERSAL + RATIO if ranker.rts == "crs"])
def test_glpk_agrees(ranker):
    ranker = replace(ranker, fixed=("b",), solver="glpk")
    assert_close(scores(ranker, random_table(5)), reference_scores(ranker, random_table(5)))


@each(CCR)
def test_a_large_table_takes_the_fast_path(ranker, exact_solves):
    ranker = replace(ranker, fixed=("b",))
    table = random_table(130)
    table[:90, 1] = table[:90, 1].round()
    assert_close(scores(ranker, table)[::5], [radial_score(ranker, table, point) for point in table[::5]])
    assert not exact_solves


@each(CCR)
@every_fixed
def test_targets_are_reached_by_peers_with_no_easier_lot_and_leave_no_slack(ranker, fixed):
    ranker = replace(ranker, fixed=fixed)
    table = coarse_table(20) + 1
    is_fixed = np.isin(COLUMNS, fixed)
    for point, result in zip(table, results(ranker, table), strict=True):
        shares = np.array([result.peers.get(str(row), 0) for row in range(len(table))])
        target = np.array(list(result.target.values()))
        assert_close(target, np.where(is_fixed, point, shares @ table))
        assert (MORE_IS_BETTER * (shares @ (table - point)))[is_fixed].min() > -1e-9
        assert maximise(ranker, table, target, np.eye(4), 1.0 * ~is_fixed, [(0, None)] * 4) < 1e-7


@pytest.mark.parametrize("prefer", [(), ("b >= 0.5*a",)], ids=str)
def test_weights_are_optimal_in_the_multiplier_form(prefer):
    ranker = replace(CCR[0], fixed=("b",), normalise="none", prefer=prefer)
    table = random_table(12)
    for point, result in zip(table, results(ranker, table), strict=True):
        weights = np.array(list(result.weights.values()))
        rows = MORE_IS_BETTER * (table - [0, point[1], 0, 0])
        rows = np.vstack([rows, [0.5, -1, 0, 0]]) if prefer else rows
        best = linprog(-point * [0, 0, 1, 1], rows, np.zeros(len(rows)), [[point[0], 0, 0, 0]], [1])
        assert best.success == (result.status == "ok")
        if not best.success:
            continue
        assert (rows @ weights).max() < 1e-9
        assert_close([weights[0] * point[0], weights[2:] @ point[2:], result.score], [1, -best.fun, -best.fun])


@pytest.mark.parametrize("orientation", ["in", "out"])
def test_scale_and_change_match_the_reference(orientation):
    old, new = random_table(8), random_table(8, seed=1)
    frame = pd.DataFrame(np.vstack([old, new]), columns=COLUMNS).assign(unit=[*range(8)] * 2, year=[1] * 8 + [2] * 8)
    found = solver.rank(frame, ["a", "b"], ["c", "d"], unit="unit", fixed="b", scale=True, orientation=orientation)
    constant = replace(CCR[0], fixed=("b",), orientation=orientation)

    def efficiency(peers, point, rts="crs"):
        if not has_comparable_mix(constant, peers, point):
            return np.nan
        return radial_score(replace(constant, rts=rts), peers, point) ** (1 if orientation == "in" else -1)

    for result in found.ranking[:8]:
        point = old[int(result.unit)]
        assert_close(result.scale_efficiency, efficiency(old, point) / efficiency(old, point, "vrs"))
    for change in found.changes:
        row = int(change.unit)
        expected = np.sqrt(np.prod([efficiency(peers, new[row]) / efficiency(peers, old[row]) for peers in (old, new)]))
        assert_close(change.change or np.nan, expected)
    assert {change.status for change in found.changes} == {"ok", "infeasible"}


@each(CCR)
def test_the_draws_of_a_bootstrap_match_the_reference(ranker):
    ranker = replace(ranker, fixed=("b",))
    table = random_table(10)
    setbacks = np.random.default_rng(0).uniform(0.7, 1.5, (3, 10))
    found = bootstrap._score_against_draws(evaluate(ranker, table), np.arange(10), setbacks, no_tick)
    power = -1 if ranker.orientation == "out" else 1
    for distances, factors in zip(found, setbacks, strict=True):
        drawn = table * np.where(np.isin(COLUMNS, ranker.oriented_criteria), factors[:, None] ** power, 1)
        assert_close(distances**-power, [radial_score(ranker, drawn, point) for point in table])


@each([ranker for ranker in UNIVERSAL + RATIO if ranker.rts == "crs"])
def test_a_fixed_column_has_no_natural_zero(ranker):
    ranker = replace(ranker, fixed=("b",))
    table = random_table(10)
    assert_close(scores(ranker, table + np.array([0, 100, 0, 0])), scores(ranker, table))


@pytest.mark.parametrize("settings", [{"rts": "crs"}, {"scale": True}], ids=str)
def test_constant_returns_need_an_input_and_an_output_that_scale(settings):
    with pytest.raises(solver.MetalError, match="every output is fixed"):
        solver.rank(TOWNS, ["staff", "wealth"], "sales", fixed="sales", **settings)
    with pytest.raises(solver.MetalError, match="every input is fixed"):
        solver.rank(TOWNS, "wealth", "sales", fixed="wealth", orientation="out", **settings)
