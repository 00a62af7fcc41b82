"""What to run next. It knows no rows and no workers, so the race, its replay and the tests all drive it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kb.racing.leaderboard import Leaderboard
from kb.racing.timing import Timing
from kb.types.recipes import REWEIGHTED
from solver.belief import expected_gains


@dataclass(frozen=True)
class Step:
    """A candidate's turn on a sample of `size`: all its folds, or as many as it can run in its `allowance`.

    `seconds` is the forecast for the least of that, by the clock.
    """

    name: str
    size: int
    seconds: float = 0.0
    allowance: float = math.inf


class Scheduler:
    """It takes the first picks, then the `portfolio`, and then the others by their expected gain for each second."""

    def __init__(
        self, leaderboard: Leaderboard, timing: Timing, memory: float = math.inf, portfolio: Sequence[str] = ()
    ) -> None:
        first_picks = leaderboard.keep_best(
            [name for name in leaderboard.candidates if name not in leaderboard.before.parents]
        )
        self._opening = [*first_picks, *portfolio]
        self._leaderboard = leaderboard
        self._layout = leaderboard.layout
        self._settings = leaderboard.before.settings
        self._timing = timing
        self._memory = memory

    def next_step(self, seconds_left: float, busy: Collection[str] = ()) -> Step | None:
        """The first worthwhile step that fits the time. A good first result matters more than the budget."""
        names = self.list_worthwhile(busy)
        has_result = bool(self._leaderboard.finishers)
        wanted = names if has_result else names[: self._settings.first_picks]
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
        """Those that are due and might still beat the leader, in their order."""
        board = self._leaderboard
        place = board.evidence.place
        leader = board.leader
        names = [name for name in names if board.favour(name) or self._is_due(name, leader)]
        if leader is None or not board.is_allowed(leader):
            return sorted(names, key=lambda name: -board.utility(name))
        gains = expected_gains(board.evidence.utilities, place[leader])
        by_rate = sorted(names, key=lambda name: -gains[place[name]] / self._whole_seconds(name))
        ordered = dict.fromkeys([leader, *self._opening, *by_rate])
        return [
            name for name in ordered if name in names and (gains[place[name]] or name == leader or board.favour(name))
        ]

    def _plan(self, name: str, seconds_left: float) -> Step | None:
        """Its step on the largest sample on which enough folds fit the time; None if that would add nothing."""
        board = self._leaderboard
        least_size = max(board.progress(each)[0] for each in (name, board.leader or name))
        least_folds = self._layout.least_folds if board.finishers else 1
        for size in reversed(self._layout.sample_sizes):
            is_new = size >= least_size and (name, size) not in board.turns
            fits = self._timing.step_seconds(name, size, least_folds) <= seconds_left
            if is_new and fits and self._timing.memory(name, size) <= self._memory:
                return Step(name, size, self._timing.step_seconds(name, size, 1), seconds_left)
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
        return parent is None or parent in board.finishers or (leader is not None and name in self._opening)
