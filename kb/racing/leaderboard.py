"""The candidates of a race, and what has been measured of them so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kb.advice.evidence import BeforeTrials, Evidence
from kb.advice.prices import penalties
from kb.types.criteria import DISPARITY
from kb.types.recipes import REWEIGHTED
from kb.types.runs import Measurement

_ENOUGH_TESTED_ROWS = 5_000


@dataclass(frozen=True)
class Layout:
    """What a candidate may be run on: samples of these sizes, each with so many folds that test so many rows."""

    sample_sizes: Sequence[int]
    n_folds: int
    tested_rows: int

    @property
    def size(self) -> int:
        return self.sample_sizes[-1]

    @property
    def least_folds(self) -> int:
        """The folds that make a result count: on fewer rows, a candidate could win its weight in a blend by luck."""
        return min(math.ceil(_ENOUGH_TESTED_ROWS / max(self.tested_rows, 1)), math.ceil(self.n_folds / 2))


class Leaderboard:
    """`withdrawn` are out through no fault of theirs. The `untrained` have a result, but lack a model to deliver."""

    def __init__(
        self, before: BeforeTrials, candidates: Sequence[str], layout: Layout, *, is_exact: bool = False
    ) -> None:
        self.before = replace(before, newcomers=candidates)
        self.candidates = candidates
        self.layout = layout
        self.withdrawn: set[str] = set()
        self.untrained: set[str] = set()
        self.turns: set[tuple[str, int]] = set()  # each candidate has one on a sample size
        self._is_exact = is_exact
        self._taken: dict[tuple[str, int | None], Measurement] = {}
        self._limits = before.advice.preferences.parsed_limits()
        self._evidence: Evidence | None = None

    @property
    def evidence(self) -> Evidence:
        if self._evidence is None:
            self._evidence = Evidence(self.before, list(self._taken.values()), is_exact=self._is_exact)
        return self._evidence

    def add(self, taken: Measurement) -> None:
        key = (taken.algorithm, taken.rows)
        self._taken.pop(key, None)  # so that it comes last, as the newest
        self._taken[key] = taken
        self._evidence = None

    def progress(self, name: str) -> tuple[int, int]:
        """The size of its largest sample so far, and its folds there."""
        taken = self.evidence.largest.get(name)
        return (taken.rows or 0, taken.folds or 0) if taken else (0, 0)

    def is_done(self, name: str) -> bool:
        return self.progress(name) >= (self.layout.size, self.layout.n_folds) and name not in self.untrained

    def utility(self, name: str) -> float:
        """Its expected quality, less what its costs are worth under the profile."""
        return float(self.evidence.utilities[:, self.evidence.place[name]].mean())

    def keep_best(self, names: Sequence[str]) -> list[str]:
        """The few of these candidates that keep the limits and are expected to be best, the best first."""
        return sorted(filter(self.is_allowed, names), key=self.utility, reverse=True)[
            : self.before.settings.first_picks
        ]

    def is_allowed(self, name: str) -> bool:
        return bool(self.evidence.is_allowed[self.evidence.place[name]])

    def favour(self, name: str) -> float:
        """The weight by which it goes first, or 0: in what won on siblings, or in an earlier race that this goes on."""
        if name in self.untrained:
            return float(name in self.before.blend_members or name == self.leader)
        is_waiting = name in self.candidates and name not in self.evidence.latest and self.is_allowed(name)
        if is_waiting and name.endswith(REWEIGHTED) and self._is_owed_reweighting(name):
            return 1.0
        return self.before.favourites.get(name, 0.0) if is_waiting else 0.0

    def _is_owed_reweighting(self, name: str) -> bool:
        """Whether this is the leader's reweighted variant, while none has been tried or no finisher keeps the limits.

        Its quality alone would seldom earn it a turn, and the ranking would not show what fairness costs.
        """
        leader = self.leader
        parents = self.before.parents
        if leader is None or parents.get(leader, leader) != parents.get(name):
            return False
        return not (self.is_allowed(leader) and any(each.endswith(REWEIGHTED) for each in self.finishers))

    @property
    def wants_less_disparity(self) -> bool:
        """Whether disparity has a price, or a tried candidate has broken the limit on it."""
        evidence = self.evidence
        limit = evidence.profile.most_disparity
        is_broken = limit is not None and bool((evidence.disparities > limit).any())
        return is_broken or DISPARITY in evidence.ranker.criteria

    @property
    def finishers(self) -> list[str]:
        """Those that have a result, and have not failed since."""
        evidence = self.evidence
        return [name for name in self.candidates if name in evidence.largest and name not in evidence.faults]

    @property
    def leader(self) -> str | None:
        """The best finisher, if possible among those that keep the limits."""
        return max(self.finishers, key=lambda name: (self.is_allowed(name), self.utility(name)), default=None)

    def penalty(self, values: Mapping[str, float]) -> float:
        """What these costs and this understandability are worth in quality. Infinite if they break a limit."""
        if not all(limit.admits(values[limit.criterion]) for limit in self._limits if limit.criterion in values):
            return np.inf
        trade_offs = [each for each in self.evidence.ranker.trade_offs if each.criterion in values]
        return float(penalties(trade_offs, values.__getitem__))

    @property
    def allows_blend(self) -> bool:
        """Whether there are several candidates, and the limits allow a model that nobody can read."""
        return len(self.candidates) > 1 and not np.isinf(self.penalty({"understandability": 0}))
