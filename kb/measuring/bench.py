"""Run algorithms on a dataset, and store each result as it comes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

from kb.data.model import Dataset
from kb.measuring.catalogue import Algorithm
from kb.measuring.cluster import ClusterPool
from kb.measuring.environment import environment_id
from kb.measuring.job import Job, Limits, Measurement, Problem
from kb.measuring.pipelines import pipeline_recipe
from kb.measuring.pools import LocalPool, Pool
from kb.store import datasets, results
from kb.store.database import Store
from kb.store.results import AlgorithmRecord, Result
from kb.subject import Subject
from solver.errors import MetalError


@dataclass(frozen=True)
class Progress:
    """`fraction` is of all the work on this dataset. `finished` is set once it is stored."""

    dataset: str
    algorithm: str
    fraction: float
    finished: Measurement | None = None


class Bench:
    """Use it in a `with` block, which leaves no worker behind. `stop` may be set from any thread."""

    def __init__(
        self,
        limits: Limits | None = None,
        *,
        jobs: int = 1,
        scheduler: str | None = None,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        self.limits, self.stop, self._on_progress = limits or Limits(), threading.Event(), on_progress
        self._pool: Pool = ClusterPool(scheduler) if scheduler else LocalPool(jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def runnable(self, algorithms: Sequence[Algorithm]) -> tuple[list[Algorithm], list[str]]:
        """Those whose package the workers have, and a note on each of the others."""
        missing = self._pool.missing({algorithm.package for algorithm in algorithms})
        notes = [
            f"Skipped {algorithm.id}, which is not installed. Install it with: pip install {algorithm.package}"
            for algorithm in algorithms
            if algorithm.package in missing
        ]
        return [algorithm for algorithm in algorithms if algorithm.package not in missing], notes

    def run(
        self, store: Store, subject: Subject, problem: Problem, algorithms: Sequence[Algorithm], *, trial: str = ""
    ) -> list[Measurement]:
        """`trial` describes the folds of a trial, and is empty for the standard protocol."""
        dataset, by_id = rows_of(subject), {algorithm.id: algorithm for algorithm in algorithms}
        jobs = [Job(a.id, pipeline_recipe(a, dataset.layout, dataset.task), self.limits) for a in algorithms]
        shares = dict.fromkeys(by_id, 0.0)

        def report(algorithm: str, share: float, finished: Measurement | None = None) -> None:
            shares[algorithm] = share
            self._on_progress(Progress(subject.record.name, algorithm, sum(shares.values()) / len(shares), finished))

        taken = []
        outcomes = self._pool.run(problem, jobs, lambda name, fold: report(name, fold / len(problem.folds)), self.stop)
        with closing(outcomes):  # type: ignore[type-var]
            for measurement, environment in outcomes:
                stored = replace(measurement, detail=measurement.detail or trial)
                result = Result(stored, "own", bool(trial), self.limits.seconds, environment_id(environment))
                _store(store, subject, by_id[measurement.algorithm], result, environment)
                taken.append(measurement)
                report(measurement.algorithm, 1.0, measurement)
        return taken


def rows_of(subject: Subject) -> Dataset:
    if subject.dataset is None:
        raise MetalError(f"{subject.record.name} is known by its counts alone. Training needs the data itself.")
    return subject.dataset


def algorithm_record(algorithm: Algorithm) -> AlgorithmRecord:
    path = algorithm.estimator.path if algorithm.is_own else None
    return AlgorithmRecord(algorithm.id, algorithm.title, algorithm.understandability, path)


def _store(store: Store, subject: Subject, algorithm: Algorithm, result: Result, environment: dict[str, str]) -> None:
    with store.write() as db:
        results.add_algorithms(db, [algorithm_record(algorithm)])
        results.add_environments(db, {environment_id(environment): environment})
        results.save(db, datasets.save(db, subject.as_record(db)), [result])
