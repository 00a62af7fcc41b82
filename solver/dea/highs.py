"""The default back end: one HiGHS programme, changed in place from point to point so that its basis stays warm."""

from functools import cached_property
from typing import Any

import highspy
import numpy as np

from solver.dea.facets import solve_on_facet
from solver.dea.matrix import Matrix
from solver.dea.problems import NOBODY, Solutions, Tick

# Up to this many peers, carrying them all is cheaper than pricing.
FEW_PEERS = 100
# Past this many members, the programme starts afresh from its newest members.
MOST_MEMBERS = 300
# HiGHS refuses larger coefficients.
LARGEST_ENTRY = 1e15
TOLERANCE = 1e-10
# The columns arrive scaled, and on so few rows presolve and clever pivoting cost more than they save.
OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "solver": "simplex",
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "simplex_dual_edge_weight_strategy": 0,
    "simplex_iteration_limit": 5000,
    "small_matrix_value": 1e-12,
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
}
# Starting HiGHS takes as long as several solves, so finished programmes pass their instances on.
_IDLE: list[Any] = []


def solve(matrix: Matrix, solutions: Solutions, tick: Tick) -> None:
    if not all((np.abs(part) < LARGEST_ENTRY).all() for part in (matrix.peers, matrix.exchanges)):
        return
    if len(matrix.peers) > FEW_PEERS:
        _ColumnGeneration(matrix, solutions).solve_all(tick)
        return
    programme = _WarmProgramme(matrix, list(range(len(matrix.peers))))
    answers = {}
    for point in range(len(solutions.optima)):
        programme.aim_at(point)
        if programme.find_optimum():
            answers[point] = programme.answer()
        tick(1)
    programme.close()
    if answers:
        solutions.record(list(answers), list(answers.values()), programme.members)


def _empty_highs() -> Any:
    try:
        highs = _IDLE.pop()
        highs.clearModel()
    except IndexError:
        highs = highspy.Highs()
        for name, setting in OPTIONS.items():
            highs.setOptionValue(name, setting)
    return highs


class _WarmProgramme:
    """The variables are the moves, the exchanges, and then the shares of the peers in `members`."""

    def __init__(self, matrix: Matrix, members: list[int]) -> None:
        self._matrix = matrix
        self.members = members
        self.column_of = {peer: column for column, peer in enumerate(members, matrix.first_share)}
        self._rows = np.arange(len(matrix.is_equality), dtype=np.int32)
        self._barred: int | None = None
        self._highs = _empty_highs()
        self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        no_entries = self._rows[:0]
        self._highs.addRows(len(self._rows), matrix.row_lower[0], matrix.row_upper[0], 0, *[no_entries] * 3)
        variables = np.vstack([matrix.moves[0], matrix.exchanges, matrix.peers[members]])
        self._add_variables(variables, np.append(matrix.move_lower, np.zeros(len(variables) - len(matrix.move_lower))))

    def admit(self, peer: int) -> None:
        if peer not in self.column_of:
            self.column_of[peer] = self._matrix.first_share + len(self.members)
            self.members.append(peer)
            self._add_variables(self._matrix.peers[peer : peer + 1], np.zeros(1))

    def aim_at(self, point: int) -> None:
        highs = self._highs
        matrix = self._matrix
        highs.changeRowsBounds(len(self._rows), self._rows, matrix.row_lower[point], matrix.row_upper[point])
        for move, entry in matrix.changing:
            if entry == 0:
                highs.changeColCost(move, matrix.moves[point, move, 0])
            else:
                highs.changeCoeff(entry - 1, move, matrix.moves[point, move, entry])
        if self._barred is not None:
            highs.changeColBounds(self._barred, 0.0, np.inf)
        self._barred = self.column_of.get(matrix.problem.left_out.item(point))
        if self._barred is not None:
            highs.changeColBounds(self._barred, 0.0, 0.0)

    def find_optimum(self) -> bool:
        self._highs.run()
        return self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal

    def duals(self) -> np.ndarray:
        return np.array(self._highs.getSolution().row_dual)

    def answer(self) -> list[float]:
        found = self._highs.getSolution()
        return [self._highs.getObjectiveValue(), *found.row_dual, *found.col_value]

    def basis(self) -> np.ndarray:
        """The basic variables, numbered as if every peer were a member. The surplus of row r is -1 - r."""
        first = self._matrix.first_share
        basic = self._highs.getBasicVariables()[1].tolist()
        return np.array([each if each < first else first + self.members[each - first] for each in basic])

    def close(self) -> None:
        _IDLE.append(self._highs)

    def _add_variables(self, variables: np.ndarray, lower: np.ndarray) -> None:
        count = len(variables)
        height = len(self._rows)
        places = np.arange(count * height, dtype=np.int32)
        costs = variables[:, 0].copy()
        upper = np.full(count, np.inf)
        entries = variables[:, 1:].ravel()
        self._highs.addCols(count, costs, lower, upper, len(places), places[::height].copy(), places % height, entries)


class _ColumnGeneration:
    """For large tables. The programme holds a few peers, and admits any other that could improve on its optimum."""

    def __init__(self, matrix: Matrix, solutions: Solutions) -> None:
        self.matrix = matrix
        self.solutions = solutions
        self.costs = matrix.peers[:, 0].copy()
        self.entries = matrix.peers[:, 1:].T.copy()
        self.extremes = np.unique(np.argsort(-matrix.problem.peers, axis=0)[:2]).tolist()
        self.programme = _WarmProgramme(matrix, list(self.extremes))
        self.waiting = np.ones(len(solutions.optima), dtype=bool)

    @cached_property
    def whole_programme(self) -> _WarmProgramme:
        return _WarmProgramme(self.matrix, list(range(len(self.costs))))

    def solve_all(self, tick: Tick) -> None:
        for point in range(len(self.waiting)):
            if self.waiting[point]:
                self.waiting[point] = False
                self._forget_old_members()
                self._solve_from(point)
            tick(1)
        self.programme.close()

    def _solve_from(self, point: int) -> None:
        """Solve this point, and all waiting ones that share its facet."""
        programme = self.programme
        left_out = self.matrix.problem.left_out[point]
        programme.aim_at(point)
        while programme.find_optimum():
            # Every peer is priced, not only the frontier: leaving a unit out exposes those behind it.
            gains = self.costs - programme.duals() @ self.entries
            is_facet_of_all = left_out == NOBODY or gains[left_out] <= TOLERANCE
            if left_out != NOBODY:
                gains[left_out] = 0.0
            if (newcomer := self._best_outsider(gains)) is None:
                self.solutions.record([point], [programme.answer()], programme.members)
                if is_facet_of_all:
                    waiting = np.flatnonzero(self.waiting)
                    self.waiting[solve_on_facet(self.matrix, self.solutions, point, programme.basis(), waiting)] = False
                return
            programme.admit(newcomer)
        # Without an optimum there are no prices to choose a newcomer by, so all peers are tried at once.
        self.whole_programme.aim_at(point)
        if self.whole_programme.find_optimum():
            self.solutions.record([point], [self.whole_programme.answer()], self.whole_programme.members)
            for peer in self.solutions.shares_of(point):
                programme.admit(peer)

    def _best_outsider(self, gains: np.ndarray) -> int | None:
        best = int(gains.argmax())
        if gains[best] > TOLERANCE and best in self.programme.column_of:
            gains[self.programme.members] = 0.0
            best = int(gains.argmax())
        return best if gains[best] > TOLERANCE else None

    def _forget_old_members(self) -> None:
        if len(self.programme.members) > MOST_MEMBERS:
            newest = self.programme.members[-MOST_MEMBERS // 2 :]
            self.programme = _WarmProgramme(self.matrix, list(dict.fromkeys(self.extremes + newest)))
