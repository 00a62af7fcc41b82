"""The point that would make each unit efficient."""

from dataclasses import replace

import numpy as np

from solver.dea.columns import natural_units
from solver.dea.models import Evaluation, back_end, pose
from solver.dea.problems import NOBODY, Programme, Solution, no_tick
from solver.dea.results import TIE

CELLS_AT_ONCE = 50_000


def find_targets(evaluation: Evaluation, table: np.ndarray) -> tuple[list[dict[int, float]], np.ndarray]:
    """Each unit's peers, and their mix in natural units. A unit beyond the others' frontier is its own target."""
    ranker, columns = evaluation.ranker, evaluation.columns
    targets = table.copy()
    if not evaluation.solutions:
        return [{} for _ in table], targets
    shares = [solution.shares for solution in evaluation.solutions[: len(table)]]
    lead = 1 - evaluation.scores if ranker.lower_is_better else evaluation.scores - 1
    behind = np.flatnonzero(lead <= TIE).tolist()
    if ranker.model != "universal-additive":
        for unit, better in _without_slack(evaluation, _may_hide_slack(evaluation, behind)).items():
            shares[unit] = better
    mixes = natural_units(ranker, columns, _mix([shares[unit] for unit in behind], columns.values))
    for criterion, values in mixes.items():
        targets[behind, ranker.criteria.index(criterion)] = values
    # Scaling and its inverse leave rounding noise on a value that does not move.
    return shares, np.where(np.isclose(targets, table, rtol=1e-12, atol=0), table, targets)


def _mix(shares: list[dict[int, float]], peers: np.ndarray) -> np.ndarray:
    mixes = np.zeros((len(shares), peers.shape[1]))
    rows = [row for row, own in enumerate(shares) for _ in own]
    amounts = np.array([share for own in shares for share in own.values()])
    np.add.at(mixes, rows, amounts[:, None] * peers[[peer for own in shares for peer in own]])
    return mixes


def _may_hide_slack(evaluation: Evaluation, units: list[int]) -> list[int]:
    """A mix can be dominated only if some weight is 0 and the optimum is not unique.

    It is unique if no more variables have a reduced cost of 0 than a basis holds beside ζ.
    """
    peers, solutions, restrictions = evaluation.columns.values, evaluation.solutions, evaluation.restrictions
    convex = evaluation.ranker.rts == "vrs"
    weights = np.array([solutions[unit].weights for unit in units]).reshape(len(units), peers.shape[1])
    zero_weights = (weights <= TIE).sum(axis=1)
    tight_restrictions = (weights @ restrictions.matrix.T <= restrictions.least + TIE).sum(axis=1)
    suspects = np.flatnonzero(zero_weights)
    costless = (zero_weights + tight_restrictions)[suspects] + _peers_on_facet(weights[suspects], peers, convex)
    return [units[at] for at in suspects[costless >= peers.shape[1] + convex]]


def _peers_on_facet(weights: np.ndarray, peers: np.ndarray, convex: bool) -> np.ndarray:
    """How many peers are worth the most under each row of weights. Many rows share a facet, which is tested once."""
    directions = weights / weights.max(axis=1, keepdims=True).clip(TIE)
    number_of: dict[tuple[float, ...], int] = {}
    facet_of = [number_of.setdefault(tuple(own), len(number_of)) for own in directions.round(13).tolist()]
    facets = np.array(list(number_of)).reshape(-1, peers.shape[1])
    counts = np.zeros(len(facets), dtype=int)
    at_once = 1 + CELLS_AT_ONCE // len(peers)
    for start in range(0, len(facets), at_once):
        worth = facets[start : start + at_once] @ peers.T
        frontier = worth.max(axis=1, keepdims=True) if convex else 0.0
        counts[start : start + at_once] = (worth >= frontier - TIE).sum(axis=1)
    return counts[facet_of]


def _without_slack(evaluation: Evaluation, units: list[int]) -> dict[int, dict[int, float]]:
    """The second phase of DEA: the mix with the most slack over the first one, and so a dominated one no longer."""
    if not units:
        return {}
    columns = evaluation.columns
    mixes = _mix([evaluation.solutions[unit].shares for unit in units], columns.values)
    problem = replace(
        pose(evaluation.ranker, columns, evaluation.restrictions.only(())),
        programme=Programme.SLACK,
        points=mixes,
        directions=np.ones_like(mixes),
        left_out=np.full(len(units), NOBODY),
    )
    solutions: list[Solution] = back_end(evaluation.ranker)(problem, True, no_tick)
    return {unit: best.shares for unit, best in zip(units, solutions, strict=True) if best.exists and best.value > TIE}
