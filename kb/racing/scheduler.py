"""What to run next. It knows no rows and no workers, so the race, its replay and the tests all drive it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from kb.racing.leaderboard import Leaderboard
from kb.racing.timing import Timing
from kb.types.recipes import REWEIGHTED
from solver.belief import expected_gains


@dataclass(frozen=True)
class Step:
    """A candidate's turn on a sample of `size`: all its folds, or as many as it can run in its `allowance`.

    `seconds` is the forecast for all, by the clock.
    """

    name: str
    size: int
    seconds: float = 0.0
    allowance: float = math.inf


class Scheduler:
    """It begins with what is expected to be best, and then takes the most expected gain for the root of its time."""

    def __init__(self, leaderboard: Leaderboard, timing: Timing, memory: float = math.inf) -> None:
        self._leaderboard = leaderboard
        self._layout = leaderboard.layout
        self._settings = leaderboard.before.settings
        self._timing = timing
        self._memory = memory

    def next_step(self, seconds_left: float, busy: Collection[str] = ()) -> Step | None:
        """The first worthwhile step that fits the time. A good first result matters more than the budget."""
        names = self.list_worthwhile(busy)
        has_result = bool(self._leaderboard.finishers)
        wanted = names if has_result else self._leaderboard.keep_promising(names)
        step = next(filter(None, (self._plan(name, seconds_left) for name in wanted)), None)
        if step or has_result or busy or not wanted:
            return step
        return min(map(self._plan_least, wanted), key=lambda step: step.seconds)

    def list_worthwhile(self, busy: Collection[str] = ()) -> list[str]:
        """The candidates whose turn may still change the result, the most promising first."""
        board = self._leaderboard
        out = {*busy, *board.withdrawn, *board.evidence.faults}
        names = [name for name in board.candidates if name not in out and not board.is_done(name)]
        allowed = [name for name in names if board.is_allowed(name)]
        is_hopeless = not (allowed or busy or board.finishers)  # then a result beyond the limits is better than none
        return sorted(self._rank(names if is_hopeless else allowed), key=lambda name: -board.favour(name))

    def seconds_left_to_try(self) -> float:
        """The seconds that all worthwhile steps would take; 0 while nothing has finished."""
        return sum(map(self._whole_seconds, self.list_worthwhile()), 0.0) if self._leaderboard.leader else 0.0

    def _rank(self, names: list[str]) -> list[str]:
        board = self._leaderboard
        evidence = board.evidence
        leader = board.leader
        names = [name for name in names if board.favour(name) or self._is_due(name, leader)]
        if leader is None or not board.is_allowed(leader):
            return sorted(names, key=lambda name: -board.utility(name))
        gains = expected_gains(evidence.utilities, evidence.place[leader])
        gains[evidence.place[leader]] = np.inf  # its score is to be told to a client
        rates = {
            name: gains[evidence.place[name]] / self._whole_seconds(name) ** self._settings.cost_exponent
            for name in names
        }
        return sorted((name for name in names if rates[name] or board.favour(name)), key=lambda name: -rates[name])

    def _plan(self, name: str, seconds_left: float) -> Step | None:
        """Its step on the largest sample on which a fold fits its allowance; None if that would add nothing."""
        board = self._leaderboard
        allowance = min(seconds_left, self._settings.step_share * self._timing.budget.seconds)
        size = board.progress(name)[0]
        least_size = max(size, board.progress(board.leader)[0] if board.leader else 0)
        for each in reversed(self._layout.sample_sizes):
            # A second turn that is cut short again would only repeat the first.
            is_repeat = each == size
            least_folds = self._layout.n_folds if is_repeat else 1
            seconds = seconds_left if is_repeat else allowance
            needed = self._timing.step_seconds(name, each, least_folds) * (1 if size else self._settings.caution)
            if each >= least_size and needed <= seconds and self._timing.memory(name, each) <= self._memory:
                return Step(name, each, self._timing.step_seconds(name, each, self._layout.n_folds), seconds)
        return None

    def _plan_least(self, name: str) -> Step:
        """The shortest step that gives a result."""
        size = self._layout.sample_sizes[0]
        return Step(name, size, self._timing.step_seconds(name, size, 1), allowance=0)

    def _whole_seconds(self, name: str) -> float:
        return self._timing.step_seconds(name, self._layout.size, self._layout.n_folds)

    def _is_due(self, name: str, leader: str | None) -> bool:
        """Whether its turn has come: a variant waits for its algorithm, but a reweighted one for a need."""
        board = self._leaderboard
        if name.endswith(REWEIGHTED):
            return name in board.evidence.latest or (leader is not None and board.wants_less_disparity)
        parent = board.before.parents.get(name)
        return parent is None or parent in board.finishers
