"""What to run next. It knows no rows and no workers, so the race, its replay and the tests all drive it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from kb.racing.leaderboard import Leaderboard
from kb.racing.timing import Timing
from kb.types.recipes import REWEIGHTED
from kb.types.runs import PARTS
from solver.belief import expected_gains

_FIRST_BATCH = 2  # the most folds that a first step has for their cheapness alone
_ANY_GAIN = 1e-6


@dataclass(frozen=True)
class Step:
    """After it, the candidate has `folds` on a sample of `size`. `gain` is in quality, and `seconds` by the clock."""

    name: str
    size: int
    folds: int
    gain: float = 0.0
    seconds: float = 0.0
    is_new: bool = True  # its time is a forecast


class Scheduler:
    """It takes the step with the highest expected gain for the root of its time, among those that fit the budget."""

    def __init__(self, leaderboard: Leaderboard, timing: Timing, memory: float = math.inf) -> None:
        self._leaderboard = leaderboard
        self._layout = leaderboard.layout
        self._settings = leaderboard.before.settings
        self._timing = timing
        self._memory = memory
        self.members: Mapping[str, float] = {}  # the weights of the blend that would be made if the race ended now

    def next_step(self, busy: Collection[str] = (), reserved: float = 0.0) -> Step | None:
        """The best step that leaves `reserved` seconds. A first result matters more than the budget."""
        settings = self._settings
        budget = self._timing.budget
        steps = self.steps(busy)
        left = budget.left - self._timing.closing_seconds - reserved
        leader = self._leaderboard.leader
        for_the_leader = min(self._confirmation_seconds(), settings.confirmation_share * budget.seconds)
        for step in steps:
            needed = step.seconds * (settings.caution if step.is_new else 1)
            if needed <= left - (0 if step.name == leader else for_the_leader):
                return step
        if self._leaderboard.finishers or busy or not steps:
            return None
        quickest = min(step.seconds for step in steps)
        return max((step for step in steps if step.seconds <= settings.caution * quickest), key=lambda step: step.gain)

    def steps(self, busy: Collection[str] = ()) -> list[Step]:
        """All that are worth taking, the most promising first."""
        board = self._leaderboard
        out = {*busy, *board.withdrawn, *board.evidence.faults}
        names = [name for name in board.candidates if name not in out]
        allowed = [name for name in names if board.is_allowed(name)]
        is_hopeless = not (allowed or busy or board.finishers)  # then a result beyond the limits is better than none
        leader = board.leader
        gains, least_gain = self._gains(leader)
        steps = []
        for name in names if is_hopeless else allowed:
            step = self._step_of(name, float(gains[board.evidence.place[name]]))
            if step and name == leader and not step.is_new and self._lacking_folds(name):
                # Its score is to be told to a client.
                steps.append(replace(step, gain=max(step.gain, least_gain)))
            elif step and (board.favour(name) or (step.gain > least_gain and self._is_due(step, leader))):
                steps.append(step)
        steps.sort(key=lambda step: -step.gain / step.seconds**self._settings.cost_exponent)
        return sorted(steps, key=lambda step: -board.favour(step.name))

    def seconds_left_to_try(self) -> float:
        """The seconds that all worthwhile steps would take; 0 while nothing has finished."""
        return sum((step.seconds for step in self.steps()), 0.0) if self._leaderboard.leader else 0.0

    def _gains(self, leader: str | None) -> tuple[np.ndarray, float]:
        """What knowing each one would add to the leader, and the least that counts. At first, to a middling one."""
        board = self._leaderboard
        settings = self._settings
        evidence = board.evidence
        utilities = evidence.utilities
        if leader is None or not board.is_allowed(leader):
            leads = np.maximum(utilities - np.median(utilities, axis=1, keepdims=True), 0)
            return leads.mean(axis=0) + _ANY_GAIN, 0
        at = evidence.place[leader]
        loss = max(1 - evidence.qualities[at], 1 / self._layout.size)
        gains = expected_gains(utilities, at)
        gains[at] = gains[evidence.is_paired & evidence.is_allowed].max(initial=gains[at])  # as much as its rival's
        return gains, settings.least_gain * loss

    def _step_of(self, name: str, gain: float) -> Step | None:
        """Its next step: a larger sample if there is one, or else more folds."""
        settings = self._settings
        size, folds = self._leaderboard.progress(name)
        larger = [
            each
            for each in self._layout.sample_sizes
            if each > size and self._timing.memory(name, each) <= self._memory
        ]
        if larger:
            share = settings.sample_share * self._timing.budget.seconds
            most_seconds = share + min(settings.sample_seconds, share)
            cheap = [each for each in larger if self._timing.step_seconds(name, each, 1) <= most_seconds]
            size = max(cheap, default=larger[0])
            least = math.ceil(settings.least_tested_rows / max(self._layout.tested_rows, 1))
            count = min(max(self._cheap_folds(name, size, _FIRST_BATCH), least), PARTS, self._layout.n_folds)
            return Step(name, size, count, gain, self._timing.step_seconds(name, size, count))
        if not 0 < folds < self._layout.n_folds:
            return None
        count = self._cheap_folds(name, size, self._layout.n_folds - folds)
        # More folds only sharpen what is known: of a rival to the leader, or of a weight in the blend.
        noise = self._leaderboard.evidence.fold_noise / folds**0.5
        for_the_blend = settings.member_gain * self.members.get(name, 0) * noise if self._lacking_folds(name) else 0
        gain = max(min(gain, noise), for_the_blend) * count / (folds + count)
        return Step(name, size, folds + count, gain, self._timing.step_seconds(name, size, count), is_new=False)

    def _cheap_folds(self, name: str, size: int, most: int) -> int:
        """How many folds are so cheap that they run in one step."""
        if size < self._layout.size:
            return 1
        affordable = self._settings.batch_share * self._timing.budget.seconds / self._timing.fold_seconds(name, size)
        return int(np.clip(affordable, 1, most))

    def _lacking_folds(self, name: str) -> int:
        """How many more folds it needs to have been tested on enough rows."""
        enough = math.ceil(self._settings.enough_tested_rows / max(self._layout.tested_rows, 1))
        return max(min(enough, PARTS, self._layout.n_folds) - self._leaderboard.progress(name)[1], 0)

    def _confirmation_seconds(self) -> float:
        leader = self._leaderboard.leader
        if leader is None or not (lacking := self._lacking_folds(leader)):
            return 0.0
        return lacking * self._timing.step_seconds(leader, self._leaderboard.progress(leader)[0], 1)

    def _is_due(self, step: Step, leader: str | None) -> bool:
        """Whether its turn has come: a variant waits for its algorithm, but a reweighted one for a need."""
        if step.name.endswith(REWEIGHTED):
            has_started = step.name in self._leaderboard.evidence.latest
            return has_started or (leader is not None and self._leaderboard.wants_less_disparity)
        progress = self._leaderboard.progress
        parent = self._leaderboard.before.parents.get(step.name)
        return parent is None or (leader is not None and progress(parent)[0] >= progress(leader)[0])
