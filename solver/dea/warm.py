"""One compiled programme inside HiGHS, changed in place from point to point so that the basis stays warm."""

import highspy
import numpy as np

from solver.dea.errors import BackEndError
from solver.dea.problems import INFEASIBLE, UNBOUNDED, Problem
from solver.dea.stencils import compile_programme

TOLERANCE = 1e-10
NEGLIGIBLE_SHARE = 1e-12
# The columns arrive scaled, and on so few rows presolve costs more than it saves.
OPTIONS = {
    "output_flag": False,
    "solver": "simplex",
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
    "small_matrix_value": 1e-12,
}
# Tried in turn, from a cold start, when a warm solve ends without an optimum.
SECOND_OPINIONS = (
    {"simplex_scale_strategy": 2},
    {"simplex_scale_strategy": 2, "simplex_strategy": 4, "primal_feasibility_tolerance": 1e-8},
    {"presolve": "on", "primal_feasibility_tolerance": 1e-7, "dual_feasibility_tolerance": 1e-7},
)
OPTIMAL = highspy.HighsModelStatus.kOptimal
NO_OPTIMUM = {highspy.HighsModelStatus.kInfeasible: INFEASIBLE, highspy.HighsModelStatus.kUnbounded: UNBOUNDED}


class WarmProgramme:
    """The variables are the moves, the exchanges, and then the shares of the peers in `members`."""

    def __init__(self, problem: Problem, members: list[int]) -> None:
        compiled = compile_programme(problem.programme, problem.convex, problem.peers.shape[1])
        self.peer_columns = compiled.peer.fill(problem.peers)
        self._left_out = problem.left_out.tolist()
        self._lower = compiled.row_bounds.fill(problem.points)
        self._upper = np.where(compiled.is_equality, self._lower, np.inf)
        self._rows = np.arange(len(compiled.is_equality), dtype=np.int32)
        self._moves = np.stack([move.fill(problem.directions) for move in compiled.moves], axis=1)
        self._changing = np.argwhere((self._moves != self._moves[0]).any(axis=0)).tolist()
        self._highs = _new_highs({})
        self._answered_by = self._highs
        self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        for lower, upper in zip(self._lower[0], self._upper[0], strict=True):
            self._highs.addRow(lower, upper, 0, self._rows[:0], self._lower[0, :0])
        exchanges = compiled.restriction.fill(np.column_stack([problem.restrictions, problem.least]))
        self._first_share = len(compiled.moves) + len(exchanges)
        self._add_columns(self._moves[0], compiled.move_lower_bounds)
        self._add_columns(exchanges, np.zeros(len(exchanges)))
        self.members: list[int] = []
        self._column_of: dict[int, int] = {}
        self.admit(members)

    def admit(self, peers: list[int]) -> None:
        """Let these peers into the programme."""
        newcomers = [peer for peer in peers if peer not in self._column_of]
        self._column_of.update({peer: at for at, peer in enumerate(newcomers, self._first_share + len(self.members))})
        self.members += newcomers
        self._add_columns(self.peer_columns[newcomers], np.zeros(len(newcomers)))

    def aim_at(self, point: int) -> None:
        self._highs.changeRowsBounds(len(self._rows), self._rows, self._lower[point], self._upper[point])
        for variable, entry in self._changing:
            if entry == 0:
                self._highs.changeColCost(variable, self._moves[point, variable, 0])
            else:
                self._highs.changeCoeff(entry - 1, variable, self._moves[point, variable, entry])

    def solve(self, point: int) -> float:
        """The optimum over the members for the point last aimed at, or INFEASIBLE or UNBOUNDED."""
        highs = self._answered_by = self._highs
        own_column = self._column_of.get(self._left_out[point])
        if own_column is not None:
            highs.changeColBounds(own_column, 0.0, 0.0)
        highs.run()
        optimum = highs.getObjectiveValue() if highs.getModelStatus() == OPTIMAL else self._second_opinion()
        self._answer = self._answered_by.getSolution()
        if own_column is not None:
            highs.changeColBounds(own_column, 0.0, np.inf)
        return optimum

    def duals(self) -> np.ndarray:
        return np.array(self._answer.row_dual)

    def shares(self) -> dict[int, float]:
        values = self._answer.col_value[self._first_share :]
        return {peer: share for peer, share in zip(self.members, values, strict=True) if share > NEGLIGIBLE_SHARE}

    def _second_opinion(self) -> float:
        for options in SECOND_OPINIONS:
            cold = self._answered_by = _new_highs(options)
            cold.passModel(self._highs.getLp())
            cold.run()
            status = cold.getModelStatus()
            if status == OPTIMAL:
                return cold.getObjectiveValue()
            if status in NO_OPTIMUM:
                self._highs.clearSolver()
                return NO_OPTIMUM[status]
        raise BackEndError(
            f"HiGHS gave no answer ({cold.modelStatusToString(status)}). The numbers in one column or one preference "
            "may differ too widely in size: rescale them, or leave out the extreme units."
        )

    def _add_columns(self, columns: np.ndarray, lower: np.ndarray) -> None:
        count, height = len(columns), len(self._rows)
        starts = np.arange(0, count * height, height, dtype=np.int32)
        rows = np.arange(count * height, dtype=np.int32) % height
        costs, entries = columns[:, 0].copy(), columns[:, 1:].ravel()
        status = self._highs.addCols(count, costs, lower, np.full(count, np.inf), len(rows), starts, rows, entries)
        if status == highspy.HighsStatus.kError:
            raise BackEndError("The numbers in one column differ too widely in size for HiGHS. Rescale them.")


def _new_highs(options: dict) -> highspy.Highs:
    highs = highspy.Highs()
    for name, setting in (OPTIONS | options).items():
        highs.setOptionValue(name, setting)
    return highs
