"""The point that would make each unit efficient."""

from dataclasses import replace

import numpy as np

from solver.dea.columns import natural_units
from solver.dea.models import ScoredTable, pose
from solver.dea.problems import NOBODY, Programme, Solutions
from solver.dea.results import TIE
from solver.dea.solving import solve

CELLS_AT_ONCE = 50_000


def find_targets(evaluation: ScoredTable, table: np.ndarray) -> tuple[list[dict[int, float]], np.ndarray]:
    """Each unit's peers, and their mix in natural units. A unit beyond the others' frontier is its own target."""
    ranker = evaluation.ranker
    columns = evaluation.columns
    solutions = evaluation.solutions
    targets = table.copy()
    if solutions is None:
        return [{} for _ in table], targets
    lead = 1 - evaluation.scores if ranker.lower_is_better else evaluation.scores - 1
    behind = np.flatnonzero(lead <= TIE)
    if ranker.model != "universal-additive":
        _use_up_slack(evaluation, solutions, _may_hide_slack(evaluation, solutions, behind))
    for criterion, values in natural_units(ranker, columns, solutions.mix(columns.values)[behind]).items():
        if criterion not in ranker.fixed:
            targets[behind, ranker.criteria.index(criterion)] = values
    shares = [solutions.shares_of(unit) for unit in range(len(table))]
    # Scaling and its inverse leave rounding noise on a value that does not move.
    return shares, np.where(np.isclose(targets, table, rtol=1e-12, atol=0), table, targets)


def _may_hide_slack(evaluation: ScoredTable, solutions: Solutions, units: np.ndarray) -> np.ndarray:
    """A mix can be dominated only if some weight is 0 and the optimum is not unique.

    It is unique if no more variables have a reduced cost of 0 than a basis holds beside ζ.
    """
    peers = evaluation.columns.values
    restrictions = evaluation.restrictions
    convex = evaluation.ranker.rts == "vrs"
    suspects = units[(solutions.weights[units] <= TIE).any(axis=1)]
    weights = solutions.weights[suspects]
    zero_weights = (weights <= TIE).sum(axis=1)
    tight_restrictions = (weights @ restrictions.matrix.T <= restrictions.least + TIE).sum(axis=1)
    has_intercept = convex or bool(evaluation.columns.unscaled)
    costless = zero_weights + tight_restrictions + _peers_on_facet(weights, peers, has_intercept)
    return suspects[costless >= peers.shape[1] + convex]


def _peers_on_facet(weights: np.ndarray, peers: np.ndarray, has_intercept: bool) -> np.ndarray:
    """How many peers are worth the most under each row of weights. Many rows share a facet, which is tested once."""
    directions = weights / weights.max(axis=1, keepdims=True).clip(TIE)
    facets, facet_of = np.unique(directions.round(13), axis=0, return_inverse=True)
    counts = np.zeros(len(facets), dtype=int)
    at_once = 1 + CELLS_AT_ONCE // len(peers)
    for start in range(0, len(facets), at_once):
        worth = facets[start : start + at_once] @ peers.T
        frontier = worth.max(axis=1, keepdims=True) if has_intercept else 0.0
        counts[start : start + at_once] = (worth >= frontier - TIE).sum(axis=1)
    return counts[facet_of]


def _use_up_slack(evaluation: ScoredTable, solutions: Solutions, units: np.ndarray) -> None:
    """The second phase of DEA: replace each unit's mix by the one that dominates it most, if any does."""
    if len(units) == 0:
        return
    mixes = solutions.mix(evaluation.columns.values)[units]
    # A mix may use all of what the unit cannot change, and gains nothing by using less.
    is_fixed = evaluation.columns.belong_to(evaluation.ranker.fixed)
    problem = pose(evaluation.ranker, evaluation.columns, evaluation.restrictions.only(()))
    share_sums = solutions.shares[units].sum(axis=1, keepdims=True)
    mixes[:, problem.unscaled] /= np.where(share_sums > 0, share_sums, 1.0)
    problem = replace(
        problem,
        programme=Programme.SLACK,
        points=np.where(is_fixed, np.minimum(mixes, evaluation.columns.values[units]), mixes),
        directions=np.ones_like(mixes) * ~is_fixed,
        left_out=np.full(len(units), NOBODY),
        yardstick=1.0,
        only_mix=True,
    )
    slacks = solve(problem, evaluation.ranker.solver)
    solutions.adopt(units, slacks, np.isfinite(slacks.optima) & (slacks.optima > TIE))
