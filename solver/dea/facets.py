"""Reuse one optimal basis for every point that projects onto the same facet of the hull.

A basis that is optimal for one point stays dual feasible for the others, so it is optimal wherever its values are
not negative. One small matrix product tests that for all points at once.
"""

from dataclasses import dataclass

import numpy as np

from solver.dea.matrix import Matrix
from solver.dea.problems import NEGLIGIBLE_SHARE, NOBODY, Solution

WORST_CONDITION = 1e5


@dataclass(frozen=True)
class Basis:
    """The basic variables. `peers` names the peer of each, or NOBODY; `step` is the place of ζ, if it is among them."""

    columns: np.ndarray
    peers: np.ndarray
    step: int | None


def solve_on_facet(matrix: Matrix, basis: Basis, points: np.ndarray, detailed: bool) -> dict[int, Solution]:
    """The solutions of those of `points` for which the basis is optimal. The rest are left to HiGHS."""
    costs, entries = basis.columns[:, 0], basis.columns[:, 1:]
    try:
        inverse = np.linalg.inv(entries.T)
    except np.linalg.LinAlgError:
        return {}
    if np.abs(inverse).max() * np.abs(entries).max() > WORST_CONDITION:
        return {}
    values = inverse @ matrix.row_lower.take(points, axis=0).T
    stretch = np.ones(len(points))
    if matrix.changing:
        # In a ratio model each point has its own column for ζ. One pivot brings it in, and only rescales the duals.
        if basis.step is None or matrix.exchanges[:, 0].any():
            return {}
        column = inverse @ matrix.moves[:, 0, 1:].take(points, axis=0).T
        stretch = np.where(column[basis.step] > 1 / WORST_CONDITION, column[basis.step], np.nan)
        step = values[basis.step] / stretch
        values -= column * step
        values[basis.step] = step
    bounded = values if basis.step is None else np.delete(values, basis.step, axis=0)
    fitting = np.flatnonzero(bounded.min(axis=0) >= -NEGLIGIBLE_SHARE)
    is_peer = basis.peers != NOBODY
    fitting = fitting[(matrix.left_out[points[fitting], None] != basis.peers[is_peer]).all(axis=1)]
    solved, optima = points[fitting].tolist(), (costs @ values[:, fitting]).tolist()
    if not detailed:
        return dict(zip(solved, map(Solution, optima), strict=True))
    peers = basis.peers[is_peer].tolist()
    shares = [
        {peer: share for peer, share in zip(peers, own, strict=True) if share > NEGLIGIBLE_SHARE}
        for own in values[:, fitting][is_peer].T.tolist()
    ]
    weights = matrix.weights(costs @ inverse) / stretch[fitting, None]
    return dict(zip(solved, map(Solution, optima, shares, weights), strict=True))
