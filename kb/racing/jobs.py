"""The jobs that a race has under way, each with the time at which it is given up."""

import math
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Self

from kb.recipes.algorithm import Algorithm
from kb.trials.job import Material, Outcome
from kb.types.races import Budget
from kb.workers.workers import Workers

_POLL_SECONDS = 0.05
_STARTING_SECONDS = 20.0  # a new worker may take so long to load its libraries, which is not the candidate's fault


@dataclass(eq=False)
class RunningJob:
    """It is given up at `deadline`, or once a fit has taken `patience`. Times are seconds of the budget."""

    name: str
    material: Material
    started: float
    deadline: float
    patience: float
    training_since: float


class Jobs:
    """Use it in a `with` block, which gives up what still runs."""

    def __init__(self, workers: Workers, budget: Budget) -> None:
        self._workers = workers
        self._budget = budget
        self._size = workers.size
        self._running: dict[Future[Outcome | None], RunningJob] = {}
        self._threads = ThreadPoolExecutor(self._size)
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._threads.shutdown()

    @property
    def names(self) -> list[str]:
        return [job.name for job in self._running.values()]

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._size

    def start(
        self,
        algorithm: Algorithm,
        material: Material,
        deadline: float = math.inf,
        patience: float = math.inf,
        **options: Any,
    ) -> None:
        """`options` are those of `Workers.run`."""
        budget = self._budget
        job = RunningJob(algorithm.id, material, budget.spent, deadline, patience, budget.spent + _STARTING_SECONDS)

        def on_fold(name: str, fold: int) -> None:
            job.training_since = budget.spent

        def should_stop() -> bool:
            return self._is_closed or budget.spent > min(job.deadline, job.training_since + job.patience)

        if algorithm.is_forecaster and math.isinf(budget.seconds):  # under a budget, each job counts on a free worker
            options["may_spread"] = True
        run = self._workers.run
        future = self._threads.submit(run, material, algorithm, on_fold=on_fold, should_stop=should_stop, **options)
        self._running[future] = job

    def finished(self) -> Iterator[tuple[RunningJob, Outcome | None]]:
        """Waits until one ends. One that was given up has no outcome."""
        done: set[Future[Outcome | None]] = set()
        while self._running and not done:  # in short waits, so that Ctrl+C gets through
            done = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done
        for future in done:
            yield self._running.pop(future), future.result()
