"""Measure a dataset by the standard protocol, so that it becomes canonical."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sqlite_utils import Database

from kb.advice.model import Advice
from kb.advisor import Advisor
from kb.exchange.importing import refuse_mixing
from kb.measuring.bench import Bench, rows_of
from kb.measuring.catalogue import CATALOGUE, Algorithm
from kb.measuring.folds import make_folds
from kb.measuring.job import Measurement, Problem
from kb.measuring.selection import select_algorithms
from kb.store import consultations, datasets, results
from kb.store.datasets import Record
from kb.store.results import Result
from kb.subject import Subject
from solver.agreement import spearman
from solver.errors import MetalError


@dataclass(frozen=True)
class Review:
    """The earlier advice against the ideal ranking, under the profile that it was given for."""

    profile: str
    first_pick: str
    true_rank: int
    best: str
    loss: float | None
    spearman: float | None
    stated_reliability: float | None

    def __str__(self) -> str:
        text = f"The earlier advice ({self.profile}) picked {self.first_pick}, which ranks {self.true_rank} as measured"
        text += "." if self.true_rank == 1 else f"; {self.best} ranks first."
        if self.loss is not None:
            text += f" It is {self.loss:.1f} points behind the most accurate."
        if self.spearman is not None:
            stated = "" if self.stated_reliability is None else f", where {self.stated_reliability:.2f} was expected"
            text += f" The two rankings agree with ρ = {self.spearman:.2f}{stated}."
        return text


@dataclass(frozen=True)
class Measured:
    """All standard measurements that the dataset now has, from this call or earlier ones."""

    dataset: str
    task: str
    canonical: bool
    measurements: tuple[Measurement, ...]
    notes: tuple[str, ...]
    review: Review | None = None


def measure(
    advisor: Advisor,
    bench: Bench,
    subject: Subject,
    algorithms: Sequence[str] = (),
    *,
    again: bool = False,
    mix: bool = False,
) -> Measured:
    """Resumes: what is stored already is not run, unless `again`."""
    store, dataset = advisor.base.store, rows_of(subject)
    chosen, notes = bench.runnable(select_algorithms(algorithms, dataset.task))
    ours = [algorithm.id for algorithm in bench.runnable(list(CATALOGUE[dataset.task].values()))[0]]
    with store.read() as db:
        record = subject.as_record(db)
        if not (mix or record.canonical or all(algorithm.is_own for algorithm in chosen)):
            refuse_mixing(dataset.task, results.canonical_algorithms(db, dataset.task), CATALOGUE[dataset.task])
        _refuse_renamed(db, chosen)
        done = {r.measurement.algorithm for r in _standard(db, record) if not again and _stands(r, bench)}
    if kept := len(done & {algorithm.id for algorithm in chosen}):
        notes.append(f"{kept} of {len(chosen)} algorithms were measured before; --again repeats them.")

    problem = Problem(dataset.task, dataset.values, dataset.labels, make_folds(dataset))
    bench.run(store, subject, problem, [algorithm for algorithm in chosen if algorithm.id not in done])

    with store.write() as db:
        record = subject.as_record(db)
        taken = tuple(result.measurement for result in _standard(db, record))
        ranked = results.canonical_algorithms(db, record.task)
        required = ranked.intersection(ours) | {algorithm.id for algorithm in chosen}
        lacking = required - {measurement.algorithm for measurement in taken}
        is_complete = not lacking and sum(measurement.status == "ok" for measurement in taken) >= 2
        earlier = consultations.load(db, record) if is_complete and not record.canonical else None
        if is_complete:
            record = replace(record, canonical=True)
            datasets.save(db, record)
    if not record.canonical:
        cause = f"{len(lacking)} more algorithms" if lacking else "two algorithms that finish"
        notes.append(f"{record.name} is not canonical yet: that takes {cause}.")
    elif earlier and record.quality < 1:
        notes.append(f"Its rating of {record.quality:g} still holds; rate it 1 to trust the measurements fully.")
    review = _review(earlier, advisor.show(record.name, earlier.preferences)) if earlier else None
    return Measured(record.name, record.task, record.canonical, taken, tuple(notes), review)


def _standard(db: Database, record: Record) -> list[Result]:
    return [result for result in results.of_dataset(db, record.id) if not result.trial]


def _stands(result: Result, bench: Bench) -> bool:
    """A run that was cut short gets another chance under a longer limit, or when memory may have been freed."""
    if result.measurement.status == "memory_limit":
        return result.origin != "own"
    return result.measurement.status != "time_limit" or (result.time_limit or 0) >= bench.limits.seconds


def _refuse_renamed(db: Database, chosen: Sequence[Algorithm]) -> None:
    known = results.algorithms(db)
    for algorithm in chosen:
        path = known[algorithm.id].import_path if algorithm.id in known else None
        if algorithm.is_own and path not in (None, algorithm.estimator.path):
            raise MetalError(f"The name {algorithm.id!r} belongs to {path!r}. Choose another, as in NAME=module:Class.")


def _review(earlier: Advice, ideal: Advice) -> Review | None:
    truth = {entry.algorithm: entry for entry in ideal.ranking}
    picks = [entry for entry in earlier.ranking if entry.algorithm in truth]
    if not picks:
        return None
    ranks = np.array([(entry.rank, truth[entry.algorithm].rank) for entry in picks], dtype=float)
    rho, first = float(spearman(*-ranks.T)), truth[picks[0].algorithm]
    return Review(
        profile=earlier.preferences.label,
        first_pick=first.algorithm,
        true_rank=first.rank or len(truth),
        best=ideal.ranking[0].algorithm,
        loss=first.forecast.gap,
        spearman=None if np.isnan(rho) else rho,
        stated_reliability=earlier.reliability,
    )
