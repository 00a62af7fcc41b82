"""The race, replayed on stored measurements: what it finds for a fifth of the cost of trying all algorithms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kb.advice.cache import Arrays, cached
from kb.advice.engine import Engine
from kb.advice.evidence import Evidence, Start
from kb.advice.standings import in_rank_order, start_of
from kb.types.advice import Focusing
from kb.types.profiles import Profile
from kb.types.runs import Measurement
from kb.validation.judging import Figures, calibration, mean, standard_error
from kb.validation.unseen import as_measured, unseen_advice
from solver.belief import chances_of_best, expected_gains

SHARE = 0.2


def replay_figures(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> list[Figures]:
    if not (found := _replayed(engine, profile, seed, among)):
        return []
    families, rows = engine.knowledge.families[among], list[Figures]()
    for policy in ("order", "race", "unfocused"):
        losses, shares, trials = found[policy].T
        rows.append(
            {"profile": profile.name, "policy": policy, "datasets": int((~np.isnan(losses)).sum())}
            | {"loss": mean(losses), "loss_error": standard_error(losses, families)}
            | {"cost_share": mean(shares), "trials": mean(trials)}
        )
    return rows


def chance_figures(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> list[Figures]:
    """Every chance of being best that was stated, from before the first trial to after the last."""
    found = _replayed(engine, profile, seed, among)
    return [{"profile": profile.name} | row for row in calibration(*found["chances"])] if found else []


def _replayed(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> Arrays:
    """Empty where the knowledge lacks the metric or the training times."""
    if not {profile.criterion, "train_time"} <= set(engine.knowledge.criteria):
        return {}
    key = "replay", engine.knowledge.digest, profile, seed, among.tobytes()
    return cached(key, lambda: _replay_all(engine, replace(profile, limits=()), seed, among))


def _replay_all(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> Arrays:
    found = {policy: np.full((len(among), 3), np.nan) for policy in ("order", "race", "unfocused")}
    chances, truth = [np.zeros((2, 0))], engine.ideal(profile).truth()
    for policy, focusing in (("race", Focusing()), ("unfocused", None)):
        for position, without, advice in unseen_advice(engine, profile, focusing, seed, among):
            if np.isnan(engine.knowledge.values[profile.criterion][position]).all():
                continue
            replay = _Replay.of(engine, position, start_of(without, as_measured(engine, position, advice)))
            stated: list[np.ndarray] = []
            found[policy][position] = replay.verdict(replay.by_expected_gain(stated))
            if focusing:
                found["order"][position] = replay.verdict(replay.in_order())
                is_best = np.arange(truth.shape[1]) == np.nan_to_num(truth[position], nan=-np.inf).argmax()
                chances += [np.array([each, is_best]) for each in stated]
    return {policy: figures[among] for policy, figures in found.items()} | {"chances": np.hstack(chances)}


@dataclass(frozen=True, eq=False)
class _Replay:
    """`worths` are the true ones under the profile. A run that did not finish costs the time limit."""

    start: Start
    taken: list[Measurement]
    costs: np.ndarray
    worths: np.ndarray

    @staticmethod
    def of(engine: Engine, position: int, start: Start) -> "_Replay":
        knowledge, taken = engine.knowledge, []
        for column, name in enumerate(knowledge.algorithms):
            values = {key: known[position, column] for key, known in knowledge.values.items()}
            values = {key: float(value) for key, value in values.items() if not np.isnan(value)}
            status: Any = str(knowledge.status[position, column]) or "failed"
            taken.append(Measurement(name, status, values, rows=int(knowledge.rows[position]), folds=1))
        costs = knowledge.values["train_time"][position]
        is_late = knowledge.status[position] == "time_limit"
        truth = Evidence(start, taken, is_exact=True)
        worths = np.where(truth.is_paired, truth.qualities - truth.handicaps.mean(axis=0), np.nan)
        return _Replay(start, taken, np.where(is_late, knowledge.time_limit or 0, np.nan_to_num(costs)), worths)

    def in_order(self) -> Iterator[int]:
        names = [taken.algorithm for taken in self.taken]
        return (names.index(entry.algorithm) for entry in in_rank_order(self.start.entries))

    def by_expected_gain(self, stated: list[np.ndarray]) -> Iterator[int]:
        """As the race picks, by forecast costs. Adds the chances of being best to `stated` at each turn."""
        tried: list[int] = []
        while True:
            evidence = Evidence(self.start, [self.taken[at] for at in tried], is_exact=True)
            stated.append(chances_of_best(evidence.worths))
            worths, costs = evidence.belief.draws - evidence.handicaps, evidence.column("train_time")
            if evidence.is_paired.any():
                gains = expected_gains(worths, int(np.where(evidence.is_paired, worths.mean(axis=0), -np.inf).argmax()))
            else:
                gains = np.maximum(worths - np.median(worths, axis=1, keepdims=True), 0).mean(axis=0)
            promise = (1 - evidence.risks) * (gains + 1e-12) / np.sqrt(costs)
            promise[tried] = 0
            fits = costs <= SHARE * self.costs.sum() - self.costs[tried].sum()
            promise *= fits if evidence.is_paired.any() or (promise * fits).any() else 1
            if not promise.any():
                return
            tried.append(int(promise.argmax()))
            yield tried[-1]

    def verdict(self, picks: Iterator[int]) -> tuple[float, float, int]:
        """The points lost, the share of the cost, and the trials. One that passes the budget counts only as a first."""
        spent, found, count = 0.0, -np.inf, 0
        for at in picks:
            if found > -np.inf and spent + self.costs[at] > SHARE * self.costs.sum():
                spent = max(spent, SHARE * self.costs.sum())
                break
            spent, found, count = spent + self.costs[at], np.fmax(found, self.worths[at]), count + 1
        return 100 * (np.nanmax(self.worths) - max(found, np.nanmin(self.worths))), spent / self.costs.sum(), count
