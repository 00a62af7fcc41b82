"""The workers that a command or a screen trains on, here or on a cluster."""

import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, Self

from kb.recipes.algorithm import Algorithm, installable
from kb.recipes.pipelines import pipeline_recipe
from kb.trials.folds import PROTOCOL
from kb.trials.job import Job, Outcome, Problem
from kb.types.runs import Limits, Progress
from kb.types.table import Table
from kb.workers.cluster import ClusterPool
from kb.workers.pools import LocalPool, OnFold, Pool


class Workers:
    """Use it in a `with` block, which leaves no process behind. `stop` may be set from any thread.

    `may_fork` is for a program that has just started, and saves the workers seconds of imports.
    """

    def __init__(
        self,
        limits: Limits | None = None,
        *,
        jobs: int = 1,
        scheduler: str | None = None,
        may_fork: bool = False,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        self.limits, self.stop, self.on_progress = limits or Limits(), threading.Event(), on_progress
        self.are_several = jobs > 1 or scheduler is not None
        self._pool: Pool = ClusterPool(scheduler) if scheduler else LocalPool(jobs, may_fork=may_fork)

    def __enter__(self) -> Self:
        """The workers start at once, while the caller may still be reading its data."""
        self._pool.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    @property
    def size(self) -> int:
        return max(self._pool.size, 1)

    def runnable(self, algorithms: Sequence[Algorithm]) -> tuple[list[Algorithm], list[str]]:
        """Those whose package the workers have, and a note on each of the others."""
        missing = self._pool.missing({package for algorithm in algorithms for package in algorithm.packages})
        notes = [_skipped(each, each.packages & missing) for each in algorithms if each.packages & missing]
        return [algorithm for algorithm in algorithms if not algorithm.packages & missing], notes

    def run(
        self, table: Table, problem: Problem, algorithms: Sequence[Algorithm], on_fold: OnFold
    ) -> Generator[Outcome, None, None]:
        """Each outcome as it comes. Closing the generator ends what still runs."""
        jobs = [self._job(algorithm, table, problem.split == PROTOCOL) for algorithm in algorithms]
        yield from self._pool.run(problem, jobs, on_fold, self.stop)

    def run_one(
        self,
        table: Table,
        problem: Problem,
        algorithm: Algorithm,
        halt: threading.Event,
        on_fold: OnFold = lambda name, fold: None,
        **settings: Any,
    ) -> Outcome | None:
        """None if `halt` was set first. `settings` are those of a `Job`. Several threads may call this at once."""
        job = Job(algorithm.id, pipeline_recipe(algorithm, table, shares_texts=True), self.limits, **settings)
        return next(iter(list(self._pool.run(problem, [job], on_fold, halt))), None)

    def _job(self, algorithm: Algorithm, table: Table, for_every_metric: bool) -> Job:
        job = Job(algorithm.id, pipeline_recipe(algorithm, table), self.limits)
        if not for_every_metric:
            return job
        for_mae = pipeline_recipe(algorithm.suited_to("mae"), table) if algorithm.mae_settings else None
        return replace(job, for_mae=for_mae, balances=algorithm.suited_to("balanced_accuracy") != algorithm)


def _skipped(algorithm: Algorithm, packages: set[str]) -> str:
    # A package that has the name of a user's own module may be a stranger's.
    remedy = (
        "Put its module on each worker"
        if algorithm.is_own
        else f"Install it with: pip install {' '.join(map(installable, sorted(packages)))}"
    )
    return f"Skipped {algorithm.id}, which is not installed. {remedy}"
