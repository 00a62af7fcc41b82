"""What to run next: the step with the highest expected gain for the root of its forecast cost."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kb.racing.field import Field
from kb.types.runs import PARTS
from solver.belief import expected_gains

# Shares of the leader's loss.
_HEAD_START = 0.04  # one that is so little behind still improves a blend
_LEAST_GAIN = 0.002
# Shares of the budget.
_BATCH = 0.02  # folds that cost less than this run in one step
_SAMPLE = 0.06  # a runner starts on the largest sample that costs no more

_CHEAP_SECONDS = 1.0  # beside that share, since a small sample saves little
_TESTED_ROWS = 5_000
_STEP_SECONDS = 0.12  # to hand a job over, take its costs and store it
_FOLD_SECONDS = 0.03
_IMPORT_SECONDS = 0.15
_UNKNOWN_SECONDS = 1.0
_STEADY_SECONDS = 3.0  # the pace is taken as 1 until this much has been run


@dataclass(frozen=True)
class Step:
    """After it, the runner has `folds` on `rows`. `gain` is in quality, and `seconds` are by the clock."""

    name: str
    rows: int
    folds: int
    gain: float
    seconds: float
    is_new: bool  # its cost is a forecast

    @property
    def promise(self) -> float:
        return self.gain / self.seconds**0.5


class Planner:
    def __init__(self, field: Field, budget: float, memory: float) -> None:
        self._field, self._budget, self._memory = field, budget, memory
        self._imported = {"sklearn"}
        self._clocked = self._reckoned = _STEADY_SECONDS

    @property
    def pace(self) -> float:
        """How much longer than its CPU time a step takes here, as on a busy machine."""
        return self._clocked / self._reckoned

    def steps(self, busy: Collection[str] = ()) -> list[Step]:
        """All that are worth taking, the most promising first."""
        field, evidence = self._field, self._field.evidence
        out = {*busy, *field.withdrawn, *evidence.faults}
        names = [name for name in field.runners if name not in out]
        allowed = [name for name in names if evidence.is_allowed[evidence.place[name]]]
        is_hopeless = not (allowed or busy or field.finishers)  # then an answer beyond the limits is better than none
        return sorted(self._worthwhile(names if is_hopeless else allowed), key=lambda step: -step.promise)

    def prospect(self) -> tuple[float, float]:
        """The quality that all worthwhile steps together would probably add, and their seconds."""
        field, steps = self._field, self.steps()
        if not (steps and field.leader):
            return 0.0, 0.0
        worths = field.worths[:, [field.evidence.place[name] for name in (field.leader, *(s.name for s in steps))]]
        return float((worths.max(axis=1) - worths[:, 0]).mean()), sum(step.seconds for step in steps)

    def clock(self, step: Step, folds_run: int, seconds: float) -> None:
        if (package := self._field.runners[step.name].package) in self._imported and self._field.leader:
            self._clocked += seconds
            self._reckoned += _STEP_SECONDS + folds_run * self._fold_seconds(step.name, step.rows)
        self._imported.add(package)

    def clock_fit(self, name: str, rows: int, seconds: float) -> None:
        self._reckoned, self._clocked = (
            self._reckoned + self.fit_seconds(name, rows) / self.pace,
            self._clocked + seconds,
        )

    def fit_seconds(self, name: str, rows: int) -> float:
        """To train on all of so many rows."""
        seconds = self._cost("train_time", name, round(rows * PARTS / (PARTS - 1)), _UNKNOWN_SECONDS)
        return self._by_the_clock(name, seconds)

    def model_bytes(self, name: str, rows: int) -> float:
        return self._cost("model_size", name, rows, 0.0)

    def fits_in_memory(self, name: str, rows: int) -> bool:
        return self._cost("train_memory", name, rows, 0.0) <= self._memory

    def _worthwhile(self, names: list[str]) -> Iterator[Step]:
        field, evidence = self._field, self._field.evidence
        gains, least = self._gains()
        for name in names:
            (rows, folds), gain = field.progress(name), float(gains[evidence.place[name]])
            if larger := [size for size in field.samples if size > rows and self.fits_in_memory(name, size)]:
                most = _SAMPLE * self._budget + min(_CHEAP_SECONDS, _SAMPLE * self._budget)
                cheap = [size for size in larger if self._seconds(name, size, 1) <= most]
                step = self._step(name, max(cheap, default=larger[0]), 0, gain)
            elif 0 < folds < len(field.problem.folds):
                step = self._step(name, rows, folds, gain)
            else:
                continue
            if name == field.leader and not step.is_new and folds < PARTS and folds * rows < _TESTED_ROWS * PARTS:
                step = replace(step, gain=max(step.gain, 1.01 * least))  # so that its score can be told to a client
            if step.gain > least and self._is_due(name, step):
                yield step

    def _gains(self) -> tuple[np.ndarray, float]:
        """What knowing each one would add, and the least that counts. At the start, that is to a middling one."""
        field, evidence, worths = self._field, self._field.evidence, self._field.worths
        soundness = 1 - evidence.risks / 2  # the risks are those of all rows, and a race can take fewer
        if field.leader is None or not evidence.is_allowed[leader := evidence.place[field.leader]]:
            return soundness * (np.maximum(worths - np.median(worths, axis=1, keepdims=True), 0).mean(axis=0) + 1e-6), 0
        loss = max(1 - evidence.qualities[leader], 1 / field.problem.rows)
        head_starts = np.full(len(evidence.names), max(_HEAD_START * loss - field.price_of_blending(field.leader), 0.0))
        head_starts[[evidence.place[name] for name in field.start.relatives]] /= 2  # they are much like their parents
        gains = soundness * expected_gains(worths, leader, head_starts)
        gains[leader] = gains[evidence.is_paired & evidence.is_allowed].max(initial=gains[leader])
        return gains, _LEAST_GAIN * loss

    def _is_due(self, name: str, step: Step) -> bool:
        """Another setting waits for its parent, and further folds are of no use before the leader has them."""
        field = self._field
        if parent := field.start.relatives.get(name):
            return field.leader is not None and field.progress(parent)[0] >= field.progress(field.leader)[0]
        return step.is_new or field.leader in (None, name) or field.progress(name) < field.progress(field.leader or "")

    def _step(self, name: str, rows: int, done: int, gain: float) -> Step:
        field, count = self._field, 1
        if rows == field.problem.rows:
            affordable = int(_BATCH * self._budget / self._fold_seconds(name, rows))
            count = int(np.clip(affordable, 1, len(field.problem.folds) - done if done else 2))
        if done:  # more folds only sharpen what is known
            gain = min(gain, field.evidence.luck / done**0.5) * count / (done + count)
        return Step(
            name, rows, min(done + count, len(field.problem.folds)), gain, self._seconds(name, rows, count), not done
        )

    def _seconds(self, name: str, rows: int, folds: int) -> float:
        return self._by_the_clock(name, folds * self._fold_seconds(name, rows))

    def _by_the_clock(self, name: str, seconds: float) -> float:
        importing = 0 if self._field.runners[name].package in self._imported else _IMPORT_SECONDS
        return (_STEP_SECONDS + importing + seconds) * self.pace

    def _fold_seconds(self, name: str, rows: int) -> float:
        problem = self._field.problem
        thousands = len(problem.folds[0][1]) * (2 if problem.n_classes else 1) / 1_000 + 1
        testing = thousands * self._cost("test_time", name, rows, 0.0)
        return _FOLD_SECONDS + self._cost("train_time", name, rows, _UNKNOWN_SECONDS) + testing

    def _cost(self, cost: str, name: str, rows: int, default: float) -> float:
        evidence = self._field.evidence
        return float(np.nan_to_num(evidence.costs(rows)[cost][evidence.place[name]], nan=default))
