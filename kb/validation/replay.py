"""The race's scheduler on stored measurements: what it finds for a fifth of the cost of trying all algorithms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from kb.advice.engine import Engine
from kb.advice.evidence import BeforeTrials, Evidence
from kb.advice.standings import before_trials, chances_of, in_rank_order
from kb.racing.leaderboard import Layout, Leaderboard
from kb.racing.scheduler import Scheduler
from kb.racing.timing import Timing
from kb.types.advice import Focusing
from kb.types.profiles import Profile
from kb.types.races import Budget
from kb.types.runs import Measurement
from kb.types.settings import SETTINGS
from kb.validation.judging import Figures, calibration, mean, standard_error
from kb.validation.unseen import as_measured, unseen_advice

SHARE = 0.2

_POLICIES = ("order", "race", "unfocused")
# A replay is charged the training times alone. It has no blend to save time for, so it spends all that it may.
_WITHOUT_OVERHEAD = replace(SETTINGS, step_seconds=0)


@dataclass(frozen=True)
class _Verdict:
    """The points from the best that was found to the best of all, the share of the whole cost, and the trials."""

    loss: float = np.nan
    cost_share: float = np.nan
    trials: float = np.nan


@dataclass(frozen=True, eq=False)
class _Findings:
    """Each policy's verdict by dataset, and every chance of being best that was stated, with whether it came true."""

    verdicts: dict[str, dict[int, _Verdict]]
    stated: list[float]
    came_true: list[bool]


def replay_figures(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> list[Figures]:
    if (found := _replayed(engine, profile, seed, tuple(among))) is None:
        return []
    rows: list[Figures] = []
    for policy, by_dataset in found.verdicts.items():
        verdicts = [by_dataset.get(int(position), _Verdict()) for position in np.flatnonzero(among)]
        losses = np.array([verdict.loss for verdict in verdicts])
        rows.append(
            {
                "profile": profile.name,
                "policy": policy,
                "datasets": int((~np.isnan(losses)).sum()),
                "loss": mean(losses),
                "loss_error": standard_error(losses, engine.knowledge.families[among]),
                "cost_share": mean(np.array([verdict.cost_share for verdict in verdicts])),
                "trials": mean(np.array([verdict.trials for verdict in verdicts], dtype=float)),
            }
        )
    return rows


def chance_figures(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> list[Figures]:
    """Every chance of being best that was stated, from before the first trial to after the last."""
    if (found := _replayed(engine, profile, seed, tuple(among))) is None or not found.stated:
        return []
    return [{"profile": profile.name} | row for row in calibration(np.array(found.stated), np.array(found.came_true))]


@lru_cache(4)
def _replayed(engine: Engine, profile: Profile, seed: int, among: tuple[bool, ...]) -> _Findings | None:
    """None where the knowledge lacks the metric or the training times."""
    knowledge = engine.knowledge
    if not {profile.criterion, "train_time"} <= set(knowledge.criteria):
        return None
    profile = replace(profile, limits=())
    found = _Findings({policy: {} for policy in _POLICIES}, [], [])
    truth = np.nan_to_num(engine.ideal(profile).truth(), nan=-np.inf)
    for policy, focusing in (("race", Focusing()), ("unfocused", None)):
        for position, without, advice in unseen_advice(engine, profile, focusing, seed, np.array(among)):
            if np.isnan(knowledge.values[profile.criterion][position]).all():
                continue
            before = before_trials(without, as_measured(engine, position, advice))
            replay = _Replay(engine, position, replace(before, settings=_WITHOUT_OVERHEAD))
            found.verdicts[policy][position] = replay.verdict(replay.by_the_scheduler())
            if focusing:
                found.verdicts["order"][position] = replay.verdict(replay.in_order())
                for chances in replay.stated:
                    found.stated.extend(chances)
                    found.came_true.extend(np.arange(len(chances)) == truth[position].argmax())
    return found


class _Replay:
    """One dataset's measurements, each taken as exact. A run that did not finish costs the time limit."""

    def __init__(self, engine: Engine, position: int, before: BeforeTrials) -> None:
        knowledge = engine.knowledge
        self.stated: list[np.ndarray] = []
        self._before = before
        self._names = list(knowledge.algorithms)
        self._rows = int(knowledge.rows[position])
        self._taken = []
        for column, name in enumerate(self._names):
            cells = {key: float(known[position, column]) for key, known in knowledge.values.items()}
            values = {key: value for key, value in cells.items() if not np.isnan(value)}
            status: Any = str(knowledge.status[position, column]) or "failed"
            self._taken.append(Measurement(name, status, values, rows=self._rows, folds=1))
        is_late = knowledge.status[position] == "time_limit"
        self._costs = np.where(
            is_late, knowledge.time_limit or 0, np.nan_to_num(knowledge.values["train_time"][position])
        )
        truth = Evidence(before, self._taken, is_exact=True)
        self._utilities = np.where(truth.is_paired, truth.qualities - truth.penalties.mean(axis=0), np.nan)

    def in_order(self) -> Iterator[int]:
        return (self._names.index(entry.algorithm) for entry in in_rank_order(self._before.entries))

    def by_the_scheduler(self) -> Iterator[int]:
        """Its picks, under a clock that each one moves by its cost. The chances at each turn are added to `stated`."""
        spent = 0.0
        leaderboard = Leaderboard(self._before, self._names, Layout([self._rows], 1, 0), is_exact=True)
        budget = Budget(SHARE * self._costs.sum(), lambda: spent)
        scheduler = Scheduler(leaderboard, Timing(leaderboard, budget))
        while True:
            self.stated.append(chances_of(leaderboard.evidence))
            if (step := scheduler.next_step(budget.left)) is None:
                return
            at = self._names.index(step.name)
            yield at
            spent += self._costs[at]
            leaderboard.add(self._taken[at])

    def verdict(self, picks: Iterator[int]) -> _Verdict:
        """A pick that passes the budget counts only if nothing has been found before it."""
        allowed = SHARE * self._costs.sum()
        spent = 0.0
        found = -np.inf
        trials = 0
        for at in picks:
            if found > -np.inf and spent + self._costs[at] > allowed:
                spent = max(spent, allowed)
                break
            spent += self._costs[at]
            found = np.fmax(found, self._utilities[at])
            trials += 1
        loss = np.nanmax(self._utilities) - max(found, np.nanmin(self._utilities))
        return _Verdict(100 * loss, spent / self._costs.sum(), trials)
