"""Check the optima that a back end reports, without taking its word for anything.

An answer is optimal if its variables meet the constraints, its duals leave no variable a gain, and the two give the
same value. Solvers test this to a fixed tolerance, below which a tiny unit vanishes. Here each sum is tested against
the size of its own terms, so a unit counts the same however small it is.
"""

import numpy as np

from solver.dea.matrix import Matrix
from solver.dea.problems import POINTS_AT_ONCE, Programme, Solutions

# The share of the size of its terms by which a constraint may be missed, or a variable may gain.
TOLERANCE = 1e-12
# The error that this may leave in an optimum, as a share of its size.
ACCURACY = 1e-8
# An error that reaches the optimum unmagnified and does no harm, and a value that is only rounding noise.
HARMLESS = 1e-9
NOISE = 1e-12
# The share of the tolerance that is left to slacks on the edge of the hull.
ON_THE_EDGE = 1e-3
CELLS_AT_ONCE = 50_000


def certified(matrix: Matrix, solutions: Solutions, samples: int = 1) -> np.ndarray:
    """Whether each point's optimum is proved. A point without one never is.

    With several `samples`, the points and the peers are each that many equal runs, and a point has only its own run.
    """
    yardstick = matrix.problem.yardstick
    # Noise, and values on the wrong side of 0, are set to 0. If one of them mattered, a sum below shows it.
    duals = np.where(matrix.is_equality | (solutions.duals < -NOISE * yardstick), solutions.duals, 0.0)
    totals, sizes = _totals(matrix, solutions)
    row_sizes = sizes[:, 1:] + np.abs(matrix.row_lower)
    optima = solutions.optima
    allowed_error = np.inf if matrix.problem.only_mix else ACCURACY * (np.abs(optima) + yardstick)
    gap = np.abs(optima - totals[:, 0]) + np.abs(optima - (duals * matrix.row_lower).sum(axis=1))
    # A row that is off by the tolerance moves the optimum by that much times its dual.
    error = gap + TOLERANCE * (np.abs(duals) * row_sizes).sum(axis=1)
    # The dot product of a variable's column with these prices is what one more of it would gain.
    prices = np.column_stack([np.ones(len(duals)), -duals])
    if matrix.problem.convex:
        # The shares sum to 1, so the optimum is off by no more than the best peer's gain.
        prices[:, -1] -= HARMLESS * yardstick
    if samples == 1:
        has_best_peers = _no_peer_gains(matrix, prices, solutions.leaders)
    else:
        has_best_peers = _has_best_peers_of_sample(matrix, solutions, prices, samples)
    return (
        (error <= allowed_error)
        & _meets_constraints(matrix, solutions, totals[:, 1:], row_sizes if matrix.problem.only_mix else sizes[:, 1:])
        & _no_move_gains(matrix, prices)
        & has_best_peers
    )


def _totals(matrix: Matrix, solutions: Solutions) -> tuple[np.ndarray, np.ndarray]:
    """The objective and each row's excess over its bound, and the same sums over the absolute values of their terms."""
    count = len(matrix.move_lower)
    amounts = np.where(np.abs(solutions.moves) > NOISE * matrix.problem.yardstick, solutions.moves, 0.0)
    moves = np.maximum(amounts[:, :count], matrix.move_lower)
    exchanges = np.maximum(amounts[:, count:], 0)
    terms = moves[:, :, None] * matrix.moves
    totals = terms.sum(axis=1) + exchanges @ matrix.exchanges
    sizes = np.abs(terms).sum(axis=1) + exchanges @ np.abs(matrix.exchanges)
    bounds = np.column_stack([np.zeros(len(totals)), matrix.row_lower])
    if matrix.problem.convex:
        # Shares that sum to 1 let each peer be measured from the point, where a near-tie is a term of its own.
        shares = solutions.shares / solutions.shares.sum(axis=1, keepdims=True)
        origins = bounds
    else:
        shares = solutions.shares
        origins = np.zeros_like(bounds)
        totals = totals - bounds
        sizes = sizes + np.abs(bounds)
    for start in range(0, len(totals), POINTS_AT_ONCE):
        part = slice(start, start + POINTS_AT_ONCE)
        peers = matrix.peers.take(solutions.peers[part], axis=0) - origins[part, None]
        totals[part] += (shares[part, None] @ peers)[:, 0]
        sizes[part] += (shares[part, None] @ np.abs(peers))[:, 0]
    return totals, sizes


def _meets_constraints(matrix: Matrix, solutions: Solutions, excess: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    problem = matrix.problem
    violations = -excess
    if problem.programme is not Programme.SLACK:
        # A step or a shortfall can make up for a violation, at a cost no larger than the violation itself.
        violations[:, : problem.directions.shape[1]] -= HARMLESS * problem.yardstick * problem.directions
    elif not (problem.convex or problem.only_mix):
        # On the hull's edge, where a basis is not full, any violation may hide that there are no slacks at all.
        in_use = (solutions.shares > 0).sum(axis=1) + (solutions.moves > NOISE).sum(axis=1)
        sizes = np.where(in_use[:, None] < sizes.shape[1], sizes * ON_THE_EDGE, sizes)
    uses_left_out = (solutions.peers == problem.left_out[:, None]) & (solutions.shares > 0)
    is_met = ((violations <= TOLERANCE * sizes) & ~uses_left_out).all(axis=1)
    return is_met & (np.abs(solutions.shares.sum(axis=1) - 1) <= HARMLESS) if problem.convex else is_met


def _no_move_gains(matrix: Matrix, prices: np.ndarray) -> np.ndarray:
    terms = matrix.moves * prices[:, None, :]
    gains = terms.sum(axis=2)
    gains = np.where(matrix.move_lower < 0, np.abs(gains), gains)
    # Rescaling all the duals would take a move's gain away, and change the optimum in the same small proportion.
    moves_lose = (gains <= HARMLESS * np.abs(terms).sum(axis=2)).all(axis=1)
    return moves_lose & ~_would_gain(matrix.exchanges, prices).any(axis=1)


def _no_peer_gains(matrix: Matrix, prices: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """Only the peer that is left out may gain. Points on one facet share their leader's prices, and so its test."""
    count, gainer = np.zeros((2, len(leaders)), dtype=int)
    tested = np.flatnonzero(leaders == np.arange(len(leaders)))
    at_once = 16 + CELLS_AT_ONCE // len(matrix.peers)
    for start in range(0, len(tested), at_once):
        points = tested[start : start + at_once]
        rows, peers = np.divmod(np.flatnonzero(_would_gain(matrix.peers, prices[points])), len(matrix.peers))
        count[points] = np.bincount(rows, minlength=len(points))
        gainer[points[rows]] = peers
    return (count[leaders] == 0) | ((count[leaders] == 1) & (gainer[leaders] == matrix.problem.left_out))


def _has_best_peers_of_sample(matrix: Matrix, solutions: Solutions, prices: np.ndarray, samples: int) -> np.ndarray:
    """Whether each point uses only peers of its own sample, none of which would gain."""
    peers = matrix.peers.reshape(samples, -1, prices.shape[1])
    gains = _would_gain(peers, prices.reshape(samples, -1, prices.shape[1]))
    own_sample = np.arange(samples).repeat(gains.shape[1])
    is_foreign = (solutions.peers // peers.shape[1] != own_sample[:, None]) & (solutions.shares > 0)
    return ~gains.any(axis=2).ravel() & ~is_foreign.any(axis=1)


def _would_gain(columns: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Points × variables: whether more of the variable would raise the optimum."""
    return prices @ columns.mT > (TOLERANCE * np.abs(prices)) @ np.abs(columns).mT
