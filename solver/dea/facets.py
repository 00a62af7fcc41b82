"""Reuse one optimal basis for every point that projects onto the same facet of the hull.

A basis that is optimal for one point stays dual feasible for the others, so it is optimal wherever its values are
not negative. One small matrix product tests that for all points at once.
"""

import numpy as np

from solver.dea.matrix import Matrix
from solver.dea.problems import NEGLIGIBLE_SHARE, Solutions

WORST_CONDITION = 1e5


def solve_on_facet(
    matrix: Matrix, solutions: Solutions, leader: int, basis: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Record and return those of `points` for which the optimal basis of the point `leader` is optimal too."""
    is_peer = basis >= matrix.first_share
    is_step = (basis == 0) & (matrix.move_lower[0] < 0)
    columns = np.array([matrix.column(leader, variable) for variable in basis.tolist()])
    inverse = _safe_inverse(columns[:, 1:].T)
    # The direction of a ratio model changes from point to point. Then the duals carry over only if ζ alone has a cost.
    if inverse is None or (matrix.changing and (not is_step.any() or matrix.exchanges[:, 0].any())):
        return points[:0]

    amounts = inverse @ matrix.row_lower.take(points, axis=0).T
    stretch = np.ones(len(points))
    if matrix.changing:
        # One pivot brings in each point's own column for ζ, and divides the duals by the pivot element.
        step = is_step.argmax()
        own_column = inverse @ matrix.moves[:, 0, 1:].take(points, axis=0).T
        stretch = np.where(own_column[step] > 1 / WORST_CONDITION, own_column[step], np.nan)
        step_length = amounts[step] / stretch
        amounts -= own_column * step_length
        amounts[step] = step_length

    peers = basis[is_peer] - matrix.first_share
    fits = np.flatnonzero(amounts[~is_step].min(axis=0) >= -NEGLIGIBLE_SHARE)
    fits = fits[(matrix.problem.left_out[points[fits], None] != peers).all(axis=1)]
    solved = points[fits]
    amounts = amounts[:, fits].T
    if len(solved):
        is_move = (basis >= 0) & ~is_peer
        shares = amounts[:, is_peer]
        solutions.optima[solved] = amounts @ columns[:, 0]
        solutions.moves[solved[:, None], basis[is_move]] = amounts[:, is_move]
        solutions.peers[solved, : len(peers)] = peers
        solutions.shares[solved, : len(peers)] = np.where(shares > NEGLIGIBLE_SHARE, shares, 0.0)
        # Duals from the fresh inverse carry less rounding error than those of a long warm run.
        solutions.duals[leader] = columns[:, 0] @ inverse
        solutions.duals[leader, -1 - basis[basis < 0]] = 0.0
        solutions.duals[solved] = solutions.duals[leader] / stretch[fits, None]
        solutions.leaders[solved] = leader
    return solved


def _safe_inverse(square: np.ndarray) -> np.ndarray | None:
    try:
        inverse = np.linalg.inv(square)
    except np.linalg.LinAlgError:
        return None
    return inverse if np.abs(inverse).max() * np.abs(square).max() <= WORST_CONDITION else None
