"""A problem's numbers, laid out by the stencils of its compiled programme."""

import numpy as np

from solver.dea.problems import Problem
from solver.dea.stencils import compile_programme


class Matrix:
    """`peers`, `exchanges` and `moves[point]` hold a variable in each row: its cost, then its constraint entries."""

    def __init__(self, problem: Problem) -> None:
        self._criteria = problem.peers.shape[1]
        compiled = compile_programme(problem.programme, problem.convex, self._criteria)
        self.left_out = problem.left_out
        self.peers = compiled.peer.fill(problem.peers)
        self.exchanges = compiled.restriction.fill(np.column_stack([problem.restrictions, problem.least]))
        self.move_lower = compiled.move_lower_bounds
        self.moves = np.stack([move.fill(problem.directions) for move in compiled.moves], axis=1)
        # The (move, entry) pairs that differ from point to point.
        self.changing: list[list[int]] = np.argwhere((self.moves != self.moves[0]).any(axis=0)).tolist()
        self.is_equality = compiled.is_equality
        self.row_lower = compiled.row_bounds.fill(problem.points)
        self.row_upper = np.where(self.is_equality, self.row_lower, np.inf)

    def weights(self, duals: np.ndarray) -> np.ndarray:
        """Raising a point's value lowers the optimum, so the duals of the envelopment rows are negative."""
        return -duals[: self._criteria]
