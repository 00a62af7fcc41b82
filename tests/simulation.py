"""Workers on a made-up clock, so that a race takes the same course on any machine, and no real time."""

import math
import pickle
import time
from dataclasses import dataclass, replace

import numpy as np

from kb.trials.job import REFIT_FOLDS, Outcome
from kb.trials.problem import Problem
from kb.types.races import Budget
from kb.types.runs import FIT_LIMITS, PARTS, Measurement
from kb.workers.training import CrossValidator, fit_pipeline
from kb.workers.workers import Workers

TICK = 0.05
HANDOVER = 0.05


class GivenUp(Exception):
    pass


@dataclass(frozen=True)
class KnownPredictions:
    """Stands for a trained pipeline, of which only the answers on the rows to judge on are kept."""

    known: np.ndarray
    kind: str
    classes_: np.ndarray | None

    def predict(self, rows):
        return self.known


class SimulatedWorkers(Workers):
    """Each fold and each fit on all rows is really trained once, kept in `memory`, and then only moves the clock.

    `seconds_of(name, rows, measured)` says how long one takes. Models answer for `judged` alone, if that is given.
    """

    def __init__(self, memory=None, judged=None, seconds_of=lambda name, rows, measured: measured):
        super().__init__(FIT_LIMITS)
        self.now = 0.0
        self.jobs = []
        self.seconds_of = seconds_of
        self._memory = {} if memory is None else memory
        self._judged = judged
        self._should_stop = bool

    def __enter__(self):
        return self

    def budget(self, seconds):
        return Budget(seconds, lambda: self.now)

    def run(
        self,
        material,
        algorithm,
        *,
        earlier=(),
        seconds=math.inf,
        keeps_model=False,
        on_fold=None,
        should_stop=bool,
        **_,
    ):
        self.now += HANDOVER
        self._should_stop = should_stop
        if on_fold:
            on_fold(algorithm.id, 0)
        job = self._job(algorithm, material, shares_texts=True)
        job = replace(job, earlier=earlier, seconds=seconds, keeps_model=keeps_model, costed_folds=1)
        try:
            if isinstance(material, Problem):
                return SimulatedValidator(material, job, self).run()
            model = pickle.dumps(self.train(material, job))
            return Outcome(Measurement(algorithm.id, "ok"), model=model, model_rows=len(material))
        except GivenUp:
            return None
        except Exception as error:
            return Outcome(Measurement(algorithm.id, "failed", rows=len(material.rows), detail=str(error)))

    def train(self, rows, job):
        key = ("fit", job.algorithm, len(rows), job.pipeline.kwargs.get("n_models"))
        return self.replay(key, len(rows), lambda: (fit_pipeline(job.pipeline, rows), None))[0]

    def replay(self, key, rows, work):
        """The model and the other result of the work, which is done only the first time. The clock moves each time."""
        if repr(key) not in self._memory:
            start = time.process_time()
            model, result = work()
            self._memory[repr(key)] = (pickle.dumps(self._kept(model)), result, time.process_time() - start)
        model, result, seconds = self._memory[repr(key)]
        self.jobs.append((key[1], rows))
        end = self.now + self.seconds_of(key[1], rows, seconds)
        while self.now < end:
            if self._should_stop():
                raise GivenUp
            self.now = min(self.now + TICK, end)
        return pickle.loads(model), result

    def _kept(self, model):
        if self._judged is None:
            return model
        return KnownPredictions(model.predict(self._judged), model.kind, getattr(model, "classes_", None))


class SimulatedValidator(CrossValidator):
    def __init__(self, problem, job, workers):
        super().__init__(problem, job, lambda fold: None, lambda: workers.now)
        self._workers = workers

    def train(self, rows):
        return self._workers.train(rows, self.job)

    def test_fold(self, number):
        name = self.job.algorithm
        rows = len(self.problem.folds[number].train)
        key = ("fold", name, self.problem.size, number)
        model, fold = self._workers.replay(key, rows, lambda: CrossValidator.test_fold(self, number))
        if not fold.costs:
            return model, fold
        n_fits = self.job.pipeline.kwargs.get("n_models", REFIT_FOLDS) / REFIT_FOLDS
        training = n_fits * self._workers.seconds_of(name, rows, fold.costs["train_time"] / n_fits)
        if self.problem.split.kind == "time":  # as a real worker states it
            training *= self.problem.size * (PARTS - 1) / PARTS / rows
        return model, replace(fold, costs={**fold.costs, "train_time": training})
