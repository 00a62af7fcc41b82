"""Workers on a made-up clock, so that a race takes the same course on any machine, and no real time."""

import pickle
import time
from dataclasses import dataclass, replace

import numpy as np

from kb.trials.job import Job, Outcome
from kb.trials.measurements import score_folds
from kb.trials.problem import Problem
from kb.types.races import Budget
from kb.types.runs import FIT_LIMITS, PARTS, Measurement
from kb.workers.training import cross_validate, fit_pipeline
from kb.workers.workers import Workers

TICK = 0.05
HANDOVER = 0.05


@dataclass(frozen=True)
class KnownPredictions:
    """Stands for a trained pipeline, of which only the answers on the rows to judge on are kept."""

    known: np.ndarray
    kind: str

    def predict(self, rows):
        return self.known


class SimulatedWorkers(Workers):
    """Each fold and each final fit is really trained once, kept in `memory`, and then only moves the clock.

    `seconds_of(name, rows, measured)` says how long one takes. Models answer for `judged` alone, if that is given.
    """

    def __init__(self, memory=None, judged=None, seconds_of=lambda name, rows, measured: measured):
        super().__init__(FIT_LIMITS)
        self.now = 0.0
        self.jobs = []
        self._memory = {} if memory is None else memory
        self._judged = judged
        self._seconds_of = seconds_of

    def __enter__(self):
        return self

    def budget(self, seconds):
        return Budget(seconds, lambda: self.now)

    def run(
        self, material, algorithm, *, earlier=(), keeps_model=False, costed_folds=1, on_fold=None, should_stop=bool, **_
    ):
        self.now += HANDOVER
        if on_fold:
            on_fold(algorithm.id, 0)
        if not isinstance(material, Problem):
            model, seconds = self._remembered(("fit", algorithm.id, len(material)), self._fit, material, algorithm)
            is_done = self._wait(algorithm.id, len(material), seconds, should_stop)
            return Outcome(Measurement(algorithm.id, "ok"), model=model) if is_done else None
        held_out = list(earlier)
        for number in range(len(earlier), len(material.folds)):
            key = ("fold", algorithm.id, material.size, number)
            outcome, seconds = self._remembered(key, self._fold, material, algorithm, number)
            if not self._wait(algorithm.id, len(material.folds[number].train), seconds, should_stop):
                return None
            if not outcome.held_out:
                return outcome
            (fold,) = outcome.held_out
            training = self._seconds_of(algorithm.id, len(material.folds[number].train), fold.costs["train_time"])
            if material.split.kind == "time":  # as a real worker states it
                training *= material.size * (PARTS - 1) / PARTS / len(material.folds[number].train)
            held_out.append(replace(fold, costs={**fold.costs, "train_time": training}))
        model = outcome.model if keeps_model else b""
        return Outcome(score_folds(algorithm.id, material, held_out), model=model, held_out=held_out)

    def _wait(self, name, rows, measured_seconds, should_stop):
        self.jobs.append((name, rows))
        end = self.now + self._seconds_of(name, rows, measured_seconds)
        while self.now < end:
            if should_stop():
                return False
            self.now = min(self.now + TICK, end)
        return True

    def _remembered(self, key, work, *arguments):
        key = repr(key)
        if key not in self._memory:
            self._memory[key] = work(*arguments)
        return self._memory[key]

    def _fit(self, rows, algorithm):
        start = time.process_time()
        model = fit_pipeline(rows.pipeline(algorithm), rows)
        seconds = time.process_time() - start
        return self._kept(model), seconds

    def _fold(self, problem, algorithm, number):
        call = problem.rows.pipeline(algorithm, shares_texts=True)
        job = Job(algorithm.id, call, self.limits, keeps_model=True)
        start = time.process_time()
        try:
            outcome = cross_validate(replace(problem, folds=[problem.folds[number]], naive=[]), job, lambda fold: None)
        except Exception as error:
            return Outcome(Measurement(algorithm.id, "failed", rows=problem.size, detail=str(error))), 0.0
        seconds = time.process_time() - start
        return replace(outcome, model=self._kept(pickle.loads(outcome.model))), seconds

    def _kept(self, model):
        return pickle.dumps(
            model if self._judged is None else KnownPredictions(model.predict(self._judged), model.kind)
        )
