"""The default back end: warm HiGHS solves. A large table keeps only the useful peers in, and prices the rest."""

from functools import cached_property

import numpy as np

from solver.dea.facets import solve_on_facet
from solver.dea.matrix import Matrix
from solver.dea.problems import NOBODY, UNBOUNDED, Problem, Solution, Tick
from solver.dea.warm import TOLERANCE, WarmProgramme

# Up to this many peers, carrying them all is cheaper than pricing.
FEW_PEERS = 100
# Past this many members, the programme starts afresh from its newest members.
MOST_MEMBERS = 300


def solve(problem: Problem, detailed: bool, tick: Tick) -> list[Solution]:
    if len(problem.points) == 0:
        return []
    if len(problem.peers) > FEW_PEERS:
        return _ColumnGeneration(problem, detailed).solve_all(tick)
    programme = WarmProgramme(Matrix(problem), list(range(len(problem.peers))))
    solutions = []
    for point in range(len(problem.points)):
        programme.aim_at(point)
        solutions.append(programme.solution(programme.solve(), detailed))
        tick()
    return solutions


class _ColumnGeneration:
    """An optimum stands only once no peer outside the programme could improve on it."""

    def __init__(self, problem: Problem, detailed: bool) -> None:
        self.matrix = Matrix(problem)
        self.detailed = detailed
        self.costs, self.entries = self.matrix.peers[:, 0].copy(), self.matrix.peers[:, 1:].T.copy()
        self.extremes = np.unique(np.argsort(-problem.peers, axis=0)[:2]).tolist()
        self.programme = WarmProgramme(self.matrix, list(self.extremes))
        self.unsolved = np.ones(len(problem.points), dtype=bool)

    @cached_property
    def whole_programme(self) -> WarmProgramme:
        return WarmProgramme(self.matrix, list(range(len(self.costs))))

    def solve_all(self, tick: Tick) -> list[Solution]:
        solutions: dict[int, Solution] = {}
        for point in range(len(self.unsolved)):
            if point in solutions:
                continue
            self.unsolved[point] = False
            self._forget_old_members()
            found = self._solve_from(point)
            solutions |= found
            self.unsolved[list(found)] = False
            for _ in found:
                tick()
        return [solutions[point] for point in range(len(solutions))]

    def _solve_from(self, point: int) -> dict[int, Solution]:
        """The solution of this point, and of all unsolved ones that share its facet."""
        programme, left_out = self.programme, self.matrix.left_out[point]
        programme.aim_at(point)
        while (optimum := programme.find_optimum()) is not None:
            # Every peer is priced, not only the frontier: leaving a unit out exposes those behind it.
            gains = self.costs - programme.duals() @ self.entries
            is_facet_of_all = left_out == NOBODY or gains[left_out] <= TOLERANCE
            if left_out != NOBODY:
                gains[left_out] = 0.0
            newcomer = self._best_outsider(gains)
            if newcomer is None:
                found = {point: programme.solution(optimum, self.detailed)}
                if is_facet_of_all and (basis := programme.basis(point)):
                    found |= solve_on_facet(self.matrix, basis, np.flatnonzero(self.unsolved), self.detailed)
                return found
            programme.admit(newcomer)
        # More peers cannot bound an unbounded programme.
        return {point: Solution(UNBOUNDED) if programme.is_unbounded() else self._solve_with_everyone(point)}

    def _best_outsider(self, gains: np.ndarray) -> int | None:
        best = int(gains.argmax())
        if gains[best] > TOLERANCE and best in self.programme.column_of:
            gains[self.programme.members] = 0.0
            best = int(gains.argmax())
        return best if gains[best] > TOLERANCE else None

    def _solve_with_everyone(self, point: int) -> Solution:
        """Without an optimum there are no prices, and only the whole programme can tell if there is none at all."""
        self.whole_programme.aim_at(point)
        solution = self.whole_programme.solution(self.whole_programme.solve(), detailed=True)
        for peer in solution.shares:
            self.programme.admit(peer)
        return solution

    def _forget_old_members(self) -> None:
        if len(self.programme.members) > MOST_MEMBERS:
            newest = self.programme.members[-MOST_MEMBERS // 2 :]
            self.programme = WarmProgramme(self.matrix, list(dict.fromkeys(self.extremes + newest)))
