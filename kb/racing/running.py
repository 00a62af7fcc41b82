"""Keep the workers busy until the budget is spent, and then train the winner on as many rows as time allows."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import numpy as np

from kb.racing.blending import Blending
from kb.racing.field import Field
from kb.racing.planning import Planner, Step
from kb.recipes.algorithm import Algorithm
from kb.trials.folds import sample_of
from kb.trials.job import Outcome, Problem
from kb.types.races import Budget, Ending
from kb.types.runs import Progress
from kb.types.table import Table
from kb.workers.workers import Workers

OnOutcome = Callable[[Algorithm, Problem, Outcome], None]

_POLL_SECONDS = 0.05
_CLOSING_SECONDS = 0.3  # to blend, rank and print
_SAVING_SECONDS = 0.2
_SAVED_BYTES = 15e6  # in a second
_STARTING_SECONDS = 20.0  # for a new worker to load its libraries, which is not the runner's fault
_CAUTION = 1.5  # a forecast time is often off by that factor
_OVERRUN = 4  # a step is given up at so many times its forecast, or at `_LONG` if that is later
# Shares of the budget.
_LONG = 0.25
_RESERVE = 0.5  # the most that is kept for the final training
_REBLEND = 0.08
_FEWER_ROWS = 1.3  # the factor between the numbers of rows that the final training may take
_LEAST_ROWS = 1_000


@dataclasses.dataclass(eq=False)
class _Leg:
    """A job that is under way. It is halted when the budget has only `until` seconds left, or `patience` is over."""

    name: str
    problem: Problem
    until: float
    patience: float = np.inf
    started: float = dataclasses.field(default_factory=time.monotonic)
    training_since: float | None = None
    halt: threading.Event = dataclasses.field(default_factory=threading.Event)

    def on_fold(self, name: str, fold: int) -> None:
        self.training_since = self.training_since or time.monotonic()

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() - (self.training_since or self.started + _STARTING_SECONDS) > self.patience


class Course:
    """With `delivers`, time is kept for `final_models`, and each runner's last model in case that is not enough."""

    def __init__(self, field: Field, workers: Workers, table: Table, budget: Budget, *, delivers: bool) -> None:
        self.field, self.planner = field, Planner(field, budget.seconds, workers.limits.memory)
        self._workers, self._table, self._budget, self._delivers = workers, table, budget, delivers
        self._legs: dict[Future[Outcome | None], _Leg] = {}
        self._size, self._members, self._blended_at = workers.size, list[str](), -np.inf

    def run(self, on_outcome: OnOutcome, meanwhile: Callable[[], None]) -> Ending:
        """`meanwhile` is called whenever the workers are busy."""
        field, steps = self.field, dict[str, Step]()
        with self._threads() as threads:
            while not self._workers.stop.is_set():
                while len(self._legs) < self._size and (step := self._next_step()):
                    steps[step.name] = step
                    self._take(threads, step)
                if not self._legs:
                    return "budget" if self.planner.steps() or field.withdrawn else "nothing_left"
                meanwhile()
                for leg, outcome in self._finished():
                    if outcome is None:
                        field.withdrawn.add(leg.name)
                        continue
                    before = len(field.results.get((leg.name, leg.problem.rows), ()))
                    field.add(leg.problem, outcome)
                    if outcome.results:
                        self.planner.clock(
                            steps[leg.name], len(outcome.results) - before, time.monotonic() - leg.started
                        )
                    on_outcome(field.runners[leg.name], leg.problem, outcome)
        return "stopped"

    def final_models(self, members: Mapping[str, float]) -> dict[str, tuple[int, bytes] | Outcome | None]:
        """For each, the rows that it learned from and its pickled pipeline; or why there is none."""
        models: dict[str, Any] = {name: self.field.models.get(name) for name in members}
        waiting, self._members = dict(members), list(members)
        with self._threads() as threads:
            while (waiting or self._legs) and not self._workers.stop.is_set():
                while waiting and len(self._legs) < self._size:
                    name, rows = self._next_to_train(waiting)
                    del waiting[name]
                    if models[name] is None:
                        self._train(threads, name, rows, -np.inf)
                    elif models[name][0] < rows and self.planner.fit_seconds(name, rows) <= self._budget.left:
                        self._train(threads, name, rows, self._saving - self._grace)
                for leg, outcome in self._finished():
                    if outcome and outcome.model:
                        models[leg.name] = leg.problem.rows, outcome.model
                        self.planner.clock_fit(leg.name, leg.problem.rows, time.monotonic() - leg.started)
                    models[leg.name] = models[leg.name] or outcome
        return models

    def blending(self) -> Blending | None:
        """One to deliver takes fewer members where more would leave each of them fewer rows."""
        blending, rows = Blending.of(self.field), self._table.n_examples
        if not (blending and self._delivers):
            return blending

        def share_of_rows(names: Sequence[str]) -> float:
            share = (self._budget.left - self._closing) / self._final_seconds(names, rows)
            return min(max(share, blending.rows / rows), 1)

        return dataclasses.replace(blending, share_of_rows=share_of_rows)

    @property
    def _saving(self) -> float:
        size = sum(self.planner.model_bytes(name, self._table.n_examples) for name in self._members)
        seconds = _SAVING_SECONDS + min(size / _SAVED_BYTES, _LONG * self._budget.seconds)
        return seconds * max(self.planner.pace, 1) * self._delivers

    @property
    def _closing(self) -> float:
        return _CLOSING_SECONDS * max(self.planner.pace, 1) + self._saving

    @property
    def _grace(self) -> float:
        """A final training that is nearly done is worth passing the budget by a little."""
        return max(0.03 * self._budget.seconds, 0.8)

    def _next_step(self) -> Step | None:
        steps = self.planner.steps([leg.name for leg in self._legs.values()])
        left = self._budget.left - self._closing - self._reserve()
        for step in steps:
            if step.seconds * (_CAUTION if step.is_new else 1) <= left:
                return step
        if self.field.finishers or self._legs or not steps:
            return None
        quickest = min(step.seconds for step in steps)  # an answer matters more than the budget
        return max((step for step in steps if step.seconds <= _CAUTION * quickest), key=lambda step: step.gain)

    def _take(self, threads: ThreadPoolExecutor, step: Step) -> None:
        field, budget = self.field, self._budget
        leg = _Leg(step.name, field.problem_of(step.rows, step.folds), -np.inf)
        is_last_hope = not field.finishers and not self._legs and budget.left < (1 - _LONG) * budget.seconds
        if not is_last_hope:
            leg.until, leg.patience = self._closing - self._grace, max(_OVERRUN * step.seconds, _LONG * budget.seconds)
        self._workers.on_progress(Progress(self._table.name, step.name, min(budget.spent / budget.seconds, 1)))
        self._start(threads, leg, earlier=field.results.get((step.name, step.rows), ()), keeps_model=self._delivers)

    def _reserve(self) -> float:
        """The seconds that the final training would take, if the race ended now."""
        if not self._delivers or self.field.leader is None:
            return 0.0
        if self._budget.spent - self._blended_at > _REBLEND * self._budget.seconds:
            blending, self._blended_at = Blending.of(self.field), self._budget.spent
            self._members = list(blending.members()) if blending else []
        seconds = self._final_seconds(list({*self._members, self.field.leader}), self._table.n_examples)
        return min(seconds, _RESERVE * self._budget.seconds)

    def _final_seconds(self, names: Sequence[str], rows: int) -> float:
        each = [self.planner.fit_seconds(name, rows) for name in names]
        return max(*each, sum(each) / self._size)

    def _next_to_train(self, weights: Mapping[str, float]) -> tuple[str, int]:
        """The heaviest, on as many rows as all can have, or on more if its weight's share of the time allows."""
        name, left = max(weights, key=weights.__getitem__), self._budget.left - self._saving
        own_time = left * weights[name] / sum(weights.values())
        return name, max(self._affordable_rows([name], own_time), self._affordable_rows(list(weights), left))

    def _affordable_rows(self, names: list[str], seconds: float) -> int:
        """Unless they are all, they must be clearly more than the models at hand have learned from."""
        rows = self._table.n_examples
        least = max(min(self.field.models.get(name, (0,))[0] for name in names) * _FEWER_ROWS, _LEAST_ROWS)
        while rows / _FEWER_ROWS >= least and not (
            self._final_seconds(names, rows) * (_CAUTION if rows > 2 * self.field.problem.rows else 1) <= seconds
            and all(self.planner.fits_in_memory(name, rows) for name in names)
        ):
            rows = round(rows / _FEWER_ROWS)
        return rows

    def _train(self, threads: ThreadPoolExecutor, name: str, rows: int, until: float) -> None:
        table = self._table
        problem = Problem(table.reading, table.attributes, table.labels, folds=[])
        if rows < problem.rows:
            places = sample_of(problem, np.arange(problem.rows), rows)
            problem = Problem(table.reading, table.attributes.iloc[places], table.labels[places], folds=[])
        self._workers.on_progress(Progress(table.name, f"{name} on {problem.rows:,} rows", None))
        self._start(threads, _Leg(name, problem, until))

    def _start(self, threads: ThreadPoolExecutor, leg: _Leg, **settings: Any) -> None:
        runner = self.field.runners[leg.name]
        job = threads.submit(self._workers.run_one, self._table, leg.problem, runner, leg.halt, leg.on_fold, **settings)
        self._legs[job] = leg

    def _finished(self) -> Iterator[tuple[_Leg, Outcome | None]]:
        """Waits until one ends, or the workers are stopped. One that was halted has no outcome."""
        while self._legs and not self._workers.stop.is_set():
            if done := wait(self._legs, _POLL_SECONDS, FIRST_COMPLETED).done:
                yield from ((self._legs.pop(job), job.result()) for job in done)
                return
            for leg in self._legs.values():
                if self._budget.left < leg.until or leg.is_overdue:
                    leg.halt.set()

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(self._size) as threads:
            try:
                yield threads
            finally:
                while self._legs:
                    self._legs.popitem()[1].halt.set()
