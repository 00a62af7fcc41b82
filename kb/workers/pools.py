"""Where jobs run: in worker processes on this machine, or on those of a Dask cluster."""

import atexit
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Protocol

from kb.libraries.chronos import has_weights
from kb.trials.job import Job, Material, Outcome
from kb.types.pretrained import PRETRAINED_MODELS
from kb.workers.launching import forked, spares, spawned
from kb.workers.supervisor import Cancelled, Supervisor

OnFold = Callable[[str, int], None]

_SPARE_WORKERS = 2  # a race gives up a fit by killing its worker, and a fresh one would take seconds to start

_idle: list[Supervisor] = []


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many jobs it runs at once."""

    def start(self) -> None:
        """Have the workers load their libraries now, and not with their first job."""

    def missing(self, packages: Collection[str]) -> set[str]:
        """Those that a worker could not import."""

    def run(
        self, material: Material, jobs: Sequence[Job], on_fold: OnFold, should_stop: Callable[[], bool]
    ) -> Iterator[Outcome]:
        """Each outcome once, as it comes. When `should_stop`, or the iterator is closed, what still runs is ended."""

    def close(self) -> None: ...


class LocalPool:
    """Calls of `run` from several threads share the workers, first come first served."""

    def __init__(self, workers: int = 1, *, may_fork: bool = False) -> None:
        self.size = workers
        self._threads = ThreadPoolExecutor(workers)
        self._launch = forked if may_fork and sys.platform == "linux" else spawned

    def start(self) -> None:
        children = [self._launch() for _ in range(self.size - len(_idle))]  # before any supervisor starts its thread
        if self._launch is forked:
            spares.extend(forked() for _ in range(_SPARE_WORKERS - len(spares)))
        _idle.extend(map(Supervisor, children))

    def missing(self, packages: Collection[str]) -> set[str]:
        return missing_here(packages)

    def run(
        self, material: Material, jobs: Sequence[Job], on_fold: OnFold, should_stop: Callable[[], bool]
    ) -> Iterator[Outcome]:
        abandoned = threading.Event()

        def run_one(job: Job) -> Outcome:
            return run_job(material, job, lambda: should_stop() or abandoned.is_set(), on_fold)

        try:
            for finished in as_completed([self._threads.submit(run_one, job) for job in jobs]):
                with suppress(Cancelled):
                    yield finished.result()
        finally:
            abandoned.set()

    def close(self) -> None:
        self._threads.shutdown()
        close_idle_workers()


def run_job(material: Material, job: Job, cancelled: Callable[[], bool], on_fold: OnFold | None = None) -> Outcome:
    if cancelled():
        raise Cancelled
    try:
        supervisor = _idle.pop()
    except IndexError:
        supervisor = Supervisor()
    attempt = partial(
        supervisor.run, material, job, lambda fold: on_fold(job.algorithm, fold) if on_fold else None, cancelled
    )
    try:
        outcome = attempt()
        return replace(attempt() if outcome.is_blameless else outcome, shard=job.shard)
    finally:
        _idle.append(supervisor)


def missing_here(packages: Collection[str]) -> set[str]:
    """Those that this machine lacks. The name of a pretrained model stands for its weights."""
    return {name for name in packages if not (has_weights(name) if name in PRETRAINED_MODELS else find_spec(name))}


@atexit.register
def close_idle_workers() -> None:
    with suppress(IndexError):
        while True:
            _idle.append(Supervisor(spares.pop()))
    with suppress(IndexError):
        while True:
            _idle.pop().close()
