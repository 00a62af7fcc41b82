"""The workers that a command or a screen trains on, here or on a cluster."""

import math
import os
import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Self

from kb.environment import installable
from kb.libraries import chronos
from kb.recipes.algorithm import Algorithm
from kb.trials.held_out import HeldOut
from kb.trials.job import COSTED_FOLDS, Job, Material, Outcome
from kb.trials.problem import Problem
from kb.types.metrics import Metric
from kb.types.runs import Limits, Progress
from kb.workers.cluster import ClusterPool
from kb.workers.pools import LocalPool, OnFold, Pool, missing_here
from kb.workers.sharding import join_outcomes, split_job
from solver.errors import Note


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
        self.limits = limits or Limits()
        self.stop = threading.Event()
        self.on_progress = on_progress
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

    def runnable(
        self, algorithms: Sequence[Algorithm], *, here_too: bool = False
    ) -> tuple[list[Algorithm], list[Note]]:
        """Those whose package and weights the workers have, and a note on each of the others.

        With `here_too`, this machine must have what their models need.
        """
        packages = {algorithm.package for algorithm in algorithms}
        pretrained = {algorithm.id for algorithm in algorithms if algorithm.is_pretrained}
        needed_here = packages - {chronos.PACKAGE} if here_too else ()
        places = dict.fromkeys(missing_here(needed_here), " on this machine, which gets the model")
        places |= dict.fromkeys(self._pool.missing(packages | pretrained), "")
        notes = {each.id: _skipped(each, places[each.package]) for each in algorithms if each.package in places}
        for name in sorted((pretrained & set(places)) - set(notes)):
            notes[name] = Note(f"Skipped {name}, whose weights are absent.", chronos.describe_remedy(name))
        return [algorithm for algorithm in algorithms if algorithm.id not in notes], list(notes.values())

    def measure(
        self, problem: Problem, algorithms: Sequence[Algorithm], metrics: Sequence[Metric], on_fold: OnFold
    ) -> Generator[Outcome, None, None]:
        """Each outcome by the protocol, as it comes. Closing the generator ends what still runs.

        Each of the metrics is taken as the algorithm is trained for it, and the costs as it is for the first.
        """
        jobs = []
        for algorithm in algorithms:
            first, *rest = (algorithm.adapt_to_metric(metric) for metric in metrics)
            others = {
                each.recipe.loss: problem.rows.pipeline(each) for each in rest if each.estimator != first.estimator
            }
            jobs.append(replace(self._job(first, problem, shares_texts=False), for_other_losses=others, is_nested=True))
        yield from self._pool.run(problem, jobs, on_fold, self.stop.is_set)

    def run(
        self,
        material: Material,
        algorithm: Algorithm,
        *,
        earlier: Sequence[HeldOut] = (),
        seconds: float = math.inf,
        keeps_model: bool = False,
        costed_folds: int = COSTED_FOLDS,
        may_spread: bool = False,
        on_fold: OnFold = lambda name, fold: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Outcome | None:
        """The outcome of one job, or None if it was stopped first. Several threads may call this at once.

        If it `may_spread`, a method that fits each series on its own takes up all workers.
        """
        job = self._job(algorithm, material, shares_texts=True)
        job = replace(job, earlier=earlier, seconds=seconds, keeps_model=keeps_model, costed_folds=costed_folds)
        jobs = split_job(job, material, self.size) if may_spread else [job]
        outcomes = list(self._pool.run(material, jobs, on_fold, lambda: self.stop.is_set() or should_stop()))
        return join_outcomes(outcomes, material, job) if len(outcomes) == len(jobs) else None

    def _job(self, algorithm: Algorithm, material: Material, shares_texts: bool) -> Job:
        rows = material.rows if isinstance(material, Problem) else material
        pipeline = rows.pipeline(algorithm, shares_texts=shares_texts)
        folders = [os.getcwd()] if algorithm.is_own else []
        imports = ["scipy.signal"] if algorithm.is_forecaster else []
        imports += [algorithm.package] if algorithm.is_pretrained else []
        return Job(algorithm.id, pipeline, self.limits, module_folders=folders, imports=imports)


def _skipped(algorithm: Algorithm, place: str) -> Note:
    # A package that has the name of a user's own module may be a stranger's.
    install = f"Install it with: pip install {installable(algorithm.package)}"
    if algorithm.is_pretrained:
        install += f", and fetch its weights with: metal download {algorithm.id}"
    remedy = "Put its module on each worker" if algorithm.is_own else install
    return Note(f"Skipped {algorithm.id}, which is not installed{place}. {remedy}")
