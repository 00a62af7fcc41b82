"""The default back end: warm HiGHS solves over the useful peers only, with the rest priced in."""

import numpy as np

from solver.dea.problems import INFEASIBLE, NOBODY, UNBOUNDED, Problem, Solution, Tick
from solver.dea.warm import TOLERANCE, WarmProgramme

# Up to this many peers, carrying them all is cheaper than pricing.
FEW_PEERS = 64


def solve(problem: Problem, detailed: bool, tick: Tick) -> list[Solution]:
    columns = problem.peers.shape[1]
    solver = _AllPeers(problem) if len(problem.peers) <= FEW_PEERS else _UsefulPeers(problem)
    solutions = []
    for point in range(len(problem.points)):
        optimum, programme = solver.solve(point)
        if detailed and INFEASIBLE < optimum < UNBOUNDED:
            solutions.append(Solution(optimum, programme.shares(), -programme.duals()[:columns]))
        else:
            solutions.append(Solution(optimum))
        tick()
    return solutions


class _AllPeers:
    def __init__(self, problem: Problem) -> None:
        self.programme = WarmProgramme(problem, list(range(len(problem.peers))))

    def solve(self, point: int) -> tuple[float, WarmProgramme]:
        self.programme.aim_at(point)
        return self.programme.solve(point), self.programme


class _UsefulPeers:
    """Column generation. An optimum stands only once no peer outside the programme could improve on it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        best_two_in_each_column = np.argsort(-problem.peers, axis=0)[:2]
        self.programme = WarmProgramme(problem, np.unique(best_two_in_each_column).tolist())
        self.costs = self.programme.peer_columns[:, 0].copy()
        self.entries = self.programme.peer_columns[:, 1:].T.copy()
        self.everyone: _AllPeers | None = None

    def solve(self, point: int) -> tuple[float, WarmProgramme]:
        self.programme.aim_at(point)
        while True:
            optimum = self.programme.solve(point)
            if optimum == INFEASIBLE:
                return self._ask_everyone(point)
            newcomer = NOBODY if optimum == UNBOUNDED else self._most_useful_outsider(point)
            if newcomer == NOBODY:
                return optimum, self.programme
            self.programme.admit([newcomer])

    def _most_useful_outsider(self, point: int) -> int:
        """Every peer is priced, not only the frontier: leaving a unit out exposes those behind it."""
        gains = self.costs - self.programme.duals() @ self.entries
        if self.problem.left_out[point] != NOBODY:
            gains[self.problem.left_out[point]] = 0.0
        best = int(gains.argmax())
        if gains[best] > TOLERANCE and best in self.programme.members:
            gains[self.programme.members] = 0.0
            best = int(gains.argmax())
        return best if gains[best] > TOLERANCE else NOBODY

    def _ask_everyone(self, point: int) -> tuple[float, WarmProgramme]:
        """Without an optimum there are no prices, and only the whole programme can tell if there is none at all."""
        self.everyone = self.everyone or _AllPeers(self.problem)
        optimum, programme = self.everyone.solve(point)
        if INFEASIBLE < optimum < UNBOUNDED:
            self.programme.admit(list(programme.shares()))
        return optimum, programme
