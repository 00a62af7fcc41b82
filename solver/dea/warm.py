"""One programme inside HiGHS, changed in place from point to point so that the basis stays warm."""

from typing import Any

import highspy
import numpy as np

from solver.dea.facets import Basis
from solver.dea.matrix import Matrix
from solver.dea.problems import INFEASIBLE, NEGLIGIBLE_SHARE, NOBODY, UNBOUNDED, Solution
from solver.errors import MetalError

TOLERANCE = 1e-10
STRICT: dict[str, Any] = {"primal_feasibility_tolerance": TOLERANCE, "dual_feasibility_tolerance": TOLERANCE}
PRIMAL_SIMPLEX = 4
# The columns arrive scaled, and on so few rows presolve and clever pivoting cost more than they save.
WARM = STRICT | {
    "solver": "simplex",
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "simplex_dual_edge_weight_strategy": 0,
    "small_matrix_value": 1e-12,
}
# Tried in turn, from a cold start and HiGHS's own defaults, when a warm solve ends without an optimum.
SECOND_OPINIONS: tuple[dict[str, Any], ...] = (
    STRICT | {"presolve": "off"},
    STRICT | {"presolve": "off", "simplex_strategy": PRIMAL_SIMPLEX},
    STRICT | {"solver": "ipm"},
    {},
    {"solver": "ipm"},
)
OPTIMAL = highspy.HighsModelStatus.kOptimal
NO_OPTIMUM = {highspy.HighsModelStatus.kInfeasible: INFEASIBLE, highspy.HighsModelStatus.kUnbounded: UNBOUNDED}
TOO_WIDE = "The numbers in one column or preference may differ too widely in size. Rescale them, or drop the extremes."


class WarmProgramme:
    """The variables are the moves, the exchanges, and then the shares of the peers in `members`."""

    def __init__(self, matrix: Matrix, members: list[int]) -> None:
        self._matrix = matrix
        self._first_share = len(matrix.move_lower) + len(matrix.exchanges)
        self.members = members
        self.column_of = {peer: column for column, peer in enumerate(members, self._first_share)}
        self._rows = np.arange(len(matrix.is_equality), dtype=np.int32)
        self._highs = self._answered_by = _new_highs(WARM)
        self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        no_entries = self._rows[:0]
        self._highs.addRows(len(self._rows), matrix.row_lower[0], matrix.row_upper[0], 0, *[no_entries] * 3)
        variables = np.vstack([matrix.moves[0], matrix.exchanges, matrix.peers[members]])
        self._add_variables(variables, np.append(matrix.move_lower, np.zeros(len(variables) - len(matrix.move_lower))))
        self._barred: int | None = None

    def admit(self, peer: int) -> None:
        if peer not in self.column_of:
            self.column_of[peer] = self._first_share + len(self.members)
            self.members.append(peer)
            self._add_variables(self._matrix.peers[peer : peer + 1], np.zeros(1))

    def aim_at(self, point: int) -> None:
        highs, matrix = self._highs, self._matrix
        highs.changeRowsBounds(len(self._rows), self._rows, matrix.row_lower[point], matrix.row_upper[point])
        for move, entry in matrix.changing:
            if entry == 0:
                highs.changeColCost(move, matrix.moves[point, move, 0])
            else:
                highs.changeCoeff(entry - 1, move, matrix.moves[point, move, entry])
        if self._barred is not None:
            highs.changeColBounds(self._barred, 0.0, np.inf)
        self._barred = self.column_of.get(matrix.left_out.item(point))
        if self._barred is not None:
            highs.changeColBounds(self._barred, 0.0, 0.0)

    def solve(self) -> float:
        """The optimum over the members for the point last aimed at, or INFEASIBLE or UNBOUNDED."""
        optimum = self.find_optimum()
        return self._second_opinion() if optimum is None else optimum

    def find_optimum(self) -> float | None:
        """A warm solve alone. Its word that there is no optimum is not final."""
        highs = self._answered_by = self._highs
        highs.run()
        return highs.getObjectiveValue() if highs.getModelStatus() == OPTIMAL else None

    def is_unbounded(self) -> bool:
        return NO_OPTIMUM.get(self._highs.getModelStatus()) == UNBOUNDED and self._second_opinion() == UNBOUNDED

    def duals(self) -> np.ndarray:
        return np.array(self._answered_by.getSolution().row_dual)

    def solution(self, optimum: float, detailed: bool) -> Solution:
        if not (detailed and INFEASIBLE < optimum < UNBOUNDED):
            return Solution(optimum)
        answer = self._answered_by.getSolution()
        values = zip(self.members, answer.col_value[self._first_share :], strict=True)
        shares = {peer: share for peer, share in values if share > NEGLIGIBLE_SHARE}
        return Solution(optimum, shares, self._matrix.weights(np.array(answer.row_dual)))

    def basis(self, point: int) -> Basis | None:
        """The basis of the optimum that `find_optimum` just found, unless it is of no use to other points."""
        matrix = self._matrix
        variables = self._highs.getBasicVariables()[1].tolist()
        moves = len(matrix.move_lower)
        columns, peers, step = np.zeros((len(variables), 1 + len(variables))), np.full(len(variables), NOBODY), None
        for place, variable in enumerate(variables):
            if variable >= self._first_share:
                peers[place] = self.members[variable - self._first_share]
                columns[place] = matrix.peers[peers[place]]
            elif variable >= moves:
                columns[place] = matrix.exchanges[variable - moves]
            elif variable >= 0:
                columns[place] = matrix.moves[point, variable]
                step = place if matrix.move_lower[variable] < 0 else step
            elif matrix.is_equality[-1 - variable]:
                return None
            else:  # HiGHS numbers the surplus of row r as -1 - r.
                columns[place, -variable] = -1.0
        return Basis(columns, peers, step)

    def _second_opinion(self) -> float:
        for options in SECOND_OPINIONS:
            cold = self._answered_by = _new_highs(options)
            cold.passModel(self._highs.getLp())
            cold.run()
            status = cold.getModelStatus()
            if status == OPTIMAL or status in NO_OPTIMUM:
                self._highs.clearSolver()
                return NO_OPTIMUM.get(status, cold.getObjectiveValue())
        raise MetalError(f"HiGHS gave no answer ({cold.modelStatusToString(status)}). {TOO_WIDE}")

    def _add_variables(self, variables: np.ndarray, lower: np.ndarray) -> None:
        count, height = len(variables), len(self._rows)
        places = np.arange(count * height, dtype=np.int32)
        costs, upper, entries = variables[:, 0].copy(), np.full(count, np.inf), variables[:, 1:].ravel()
        status = self._highs.addCols(
            count, costs, lower, upper, len(places), places[::height].copy(), places % height, entries
        )
        if status == highspy.HighsStatus.kError:
            raise MetalError(f"HiGHS refused the table. {TOO_WIDE}")


def _new_highs(options: dict[str, Any]) -> Any:
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    # On a badly conditioned programme the interior point method can go on for ever.
    highs.setOptionValue("ipm_iteration_limit", 300)
    highs.setOptionValue("simplex_iteration_limit", 100_000)
    for name, setting in options.items():
        highs.setOptionValue(name, setting)
    return highs
