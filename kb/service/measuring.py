"""Measure a dataset by the standard protocol, so that it becomes canonical."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from sqlite_utils import Database

from kb.advice.counting import CountedRuns, select_protocol_runs
from kb.characteristics.sizes import are_counts_or_claims
from kb.destination import Destination
from kb.environment import environment_id
from kb.exchange.importing import refuse_mixing
from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import NAMEABLE, list_catalogue
from kb.service.candidates import resolve_typed_algorithms
from kb.service.consultation import Consultation
from kb.service.datasets import open_dataset
from kb.service.goals import with_goal
from kb.service.knowledge_base import KnowledgeBase
from kb.service.proposing import propose_goal
from kb.service.track_record import update_past_advice
from kb.service.versions import merge_with_stored, read_canonical_runs
from kb.store import consultations, datasets, runs
from kb.trials.folds import protocol_problem
from kb.trials.held_out import HeldOut
from kb.trials.job import Outcome
from kb.trials.panels import find_series_columns, mend_table
from kb.trials.problem import Problem
from kb.types.advice import Advice
from kb.types.characteristics import PANEL_MEANINGS, RELATIONS
from kb.types.datasets import Dataset, DatasetRecord, ManifestEntry, now
from kb.types.metrics import METRICS, Metric
from kb.types.request import Goal
from kb.types.runs import PROTOCOL, AdviceCheck, Limits, Measured, Measurement, Progress, Run
from kb.workers.workers import Workers
from solver.agreement import spearman
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name

_DATASETS_AT_ONCE = 3


def measure(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    algorithms: Sequence[str] = (),
    *,
    again: bool = False,
    mix: bool = False,
    predictions: Path | None = None,
) -> Measured:
    """The dataset's measurements by the standard protocol. Once all algorithms have one, it is canonical.

    What is stored already is not run, unless `again`. `mix` allows it in a knowledge base that was measured with other
    algorithms. `predictions` is a folder for each run's held-out predictions.
    """
    task = dataset.rows.task
    if not dataset.record.goal.is_plain:
        cause = (
            "So that they compare, measurements take no weights, exposure, directions, worth, quantile, delay or "
            "protected column."
        )
        raise MetalError(cause, "Leave those out, or use metal try")
    dataset, assumptions = _settle_split(knowledge_base, dataset)
    is_panel = dataset.record.goal.is_panel
    named = resolve_typed_algorithms(knowledge_base, algorithms, task, is_panel=is_panel)
    installed_ones, notes = workers.runnable([each for each in named if is_panel or not each.for_panels])
    chosen = [algorithm for algorithm in installed_ones if not algorithm.needs_log_link]
    notes += assumptions
    problem = protocol_problem(dataset.rows, dataset.record.goal)
    digest = problem.digest if problem.split.column else ""
    with knowledge_base.store.read() as db:
        record = merge_with_stored(db, dataset)
        if not (mix or is_panel or record.canonical or all(algorithm.is_own for algorithm in chosen)):
            refuse_mixing(task, runs.canonical_algorithms(db, task), NAMEABLE[task])
        if is_panel and (algorithms or not again):
            _check_same_panel(db, record, digest)
        held = {} if again else {run.algorithm: run for run in _read_protocol_runs(db, record, digest)}
    due = [each for each in chosen if each.id not in held or _is_due_again(held[each.id], each, workers.limits)]
    if kept := len(chosen) - len(due):
        notes.append(
            Note(f"{kept} of {len(chosen)} algorithms were measured before.", Remedy("They can be repeated", "again"))
        )
    usual = [metric for metric in problem.metrics if not metric.loss.has_log_link]
    with closing(_run_algorithms(workers, dataset, problem, due, usual)) as outcomes:
        for algorithm, outcome in outcomes:
            if predictions and outcome.held_out:
                file = Destination(predictions / _name_predictions_file(record, outcome), "arrays", knowledge_base.path)
                _save_held_out(file, problem, outcome.held_out)
            if not outcome.is_blameless:
                run = _make_protocol_run(algorithm, outcome, usual, workers.limits, digest)
                _store_run(knowledge_base, dataset, algorithm, run, outcome)
    if task == "regression" and not is_panel and are_counts_or_claims(problem.rows.labels):
        _measure_deviances(knowledge_base, workers, dataset, problem, installed_ones, again=again)

    ours = list(list_catalogue(task, is_panel=is_panel).values())
    installed = {each.id for each in workers.runnable(ours)[0] if not each.needs_log_link}
    with knowledge_base.store.write() as db:
        record = merge_with_stored(db, dataset)
        taken = tuple(run.measurement for run in _read_protocol_runs(db, record, digest))
        required = (runs.canonical_algorithms(db, task) & installed) | {algorithm.id for algorithm in chosen}
        lacking = required - {measurement.algorithm for measurement in taken}
        is_complete = not lacking and sum(measurement.status == "ok" for measurement in taken) >= 2
        earlier = consultations.load(db, record) if is_complete and not record.canonical else None
        if is_complete:
            relation = {name: 1 for kind, name in RELATIONS.items() if kind == problem.split.kind}
            of_panel = {name: value for name, value in dataset.record.characteristics.items() if name in PANEL_MEANINGS}
            characteristics = {**record.characteristics, **(of_panel if is_panel else relation)}
            record = replace(record, canonical=True, characteristics=characteristics)
            datasets.save(db, record)
    if not record.canonical:
        cause = f"{len(lacking)} more algorithms" if lacking else "two algorithms that finish"
        notes.append(Note(f"{record.name} is not canonical yet: that takes {cause}."))
    elif earlier and record.rating < 1:
        notes.append(Note(f"Its rating of {record.rating:g} still holds; rate it 1 to trust the measurements fully."))
    review = None
    if earlier:
        ideal = Consultation.resume(knowledge_base, record.name, earlier.preferences).with_evidence(CountedRuns())
        review = _review_advice(earlier, ideal.advice)
        with knowledge_base.store.write() as db:
            update_past_advice(db, record.id, ideal.advice)
    return Measured(record.name, record.task, record.canonical, taken, tuple(notes), review)


def measure_all(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    entries: Sequence[ManifestEntry],
    on_read: Callable[[Dataset], None],
    **settings: Any,
) -> Iterator[Measured | MetalError]:
    """Each entry's result or refusal, in order. `settings` are those of `measure`.

    Several datasets are under way at once, so that no worker waits for another's last algorithm, or for a file.
    """
    reading = threading.Lock()  # the numerical libraries must not be imported by two threads at once

    def measure_entry(entry: ManifestEntry) -> Measured | MetalError:
        try:
            with reading:
                dataset = open_entry(knowledge_base, entry)
                on_read(dataset)
            return measure(knowledge_base, workers, dataset, **settings)
        except MetalError as error:  # one bad file or name must not stop a night's work
            return error

    with ThreadPoolExecutor(_DATASETS_AT_ONCE if workers.are_several else 1) as threads:
        try:
            yield from threads.map(measure_entry, entries)
        except BaseException:
            workers.stop.set()
            raise


def open_entry(knowledge_base: KnowledgeBase, entry: ManifestEntry) -> Dataset:
    """The entry's dataset with its credit. A panel asks for the horizon that the entry's number of periods spans."""
    dataset = entry.credited(open_dataset(knowledge_base, entry.request, whole=bool(entry.horizon_periods)))
    if not entry.horizon_periods:
        return dataset
    table = dataset.rows
    names = [column.name for column in table.columns]

    def resolve(typed: Iterable[str] | None) -> tuple[str, ...]:
        return tuple(find_name(name, names, "column") for name in typed or ())

    goal = dataset.record.goal
    # The reader leaves out a constant column, such as the name of a lone series.
    varying = tuple(name for name in resolve(goal.series) if name in table.attributes)
    time = find_name(goal.time or "", names, "column")
    goal = replace(goal, time=time, series=varying or None, known_ahead=resolve(goal.known_ahead))
    series = find_series_columns(table, goal)
    if series is None:
        raise MetalError("Its rows are no series with a value in each period.", "Check its time_column and id_columns")
    grid = mend_table(table, replace(goal, panel_series=series)).panel.grid
    return dataset.asking_for(replace(goal, horizon=str(entry.horizon_periods * float(grid.period_length))))


def _settle_split(knowledge_base: KnowledgeBase, dataset: Dataset) -> tuple[Dataset, list[Note]]:
    """The dataset under the split that is given, kept or proposed, and a note on that.

    A canonical table keeps the kind of split that it was measured under, but may be measured as a panel too.
    """
    with knowledge_base.store.read() as db:
        record = merge_with_stored(db, dataset)
        is_canonical_table = bool(read_canonical_runs(db, record, of_panel=False))
    asked = dataset.record.goal
    if is_canonical_table and record.measured_split == "independent" and not asked.is_split_settled:
        asked = replace(asked, group="")
    goal = propose_goal(knowledge_base, dataset.asking_for(asked))
    plain = Goal(goal.group, goal.time, goal.positive, goal.horizon, series=goal.series, every=goal.every)
    dataset = with_goal(dataset, replace(plain, known_ahead=goal.known_ahead))
    if is_canonical_table and goal.split.kind != record.measured_split and not dataset.record.goal.is_panel:
        cause = f"{record.name!r} is canonical under a split of another kind: {record.measured_split}."
        raise MetalError(cause, "Measure it under that, or forget it first")
    notes: list[Note] = []
    if goal.split.column and not asked.is_split_settled:
        remedy = Remedy("If each row stands alone, say so", "independent", True)
        notes.append(Note(f"The folds are {goal.split}.", remedy, level="fact"))
    return dataset, notes


def _check_same_panel(db: Database, record: DatasetRecord, digest: str) -> None:
    """Refuse to add runs to those of a canonical panel that had other backtests, since they would not compare."""
    if any(run.problem != digest for run in read_canonical_runs(db, record, of_panel=True)):
        cause = f"{record.name!r} is canonical for another horizon, other series or other columns."
        raise MetalError(cause, Remedy("Give those, or measure all algorithms anew", "again"))


def _name_predictions_file(record: DatasetRecord, outcome: Outcome) -> str:
    return f"{quote(record.name, safe='')}.{quote(outcome.measurement.algorithm, safe='')}.npz"


def _run_algorithms(
    workers: Workers, dataset: Dataset, problem: Problem, algorithms: Sequence[Algorithm], metrics: Sequence[Metric]
) -> Generator[tuple[Algorithm, Outcome], None, None]:
    """Each algorithm with its outcome, as they finish. Each is announced once the caller has stored it."""
    by_id = {algorithm.id: algorithm for algorithm in algorithms}
    shares = dict.fromkeys(by_id, 0.0)

    def announce(name: str, fold: int, taken: Measurement | None = None) -> None:
        shares[name] = fold / len(problem.folds)
        workers.on_progress(Progress(dataset.record.name, name, sum(shares.values()) / len(shares), taken))

    with closing(workers.measure(problem, algorithms, metrics, announce)) as outcomes:
        for outcome in outcomes:
            yield by_id[outcome.measurement.algorithm], outcome
            announce(outcome.measurement.algorithm, len(problem.folds), outcome.measurement)


def _measure_deviances(
    knowledge_base: KnowledgeBase,
    workers: Workers,
    dataset: Dataset,
    problem: Problem,
    algorithms: Sequence[Algorithm],
    *,
    again: bool,
) -> None:
    """Add the deviances to the runs of those that can be trained for them. A failure leaves a run as it was."""
    deviances = [metric for metric in problem.metrics if metric.loss.has_log_link]
    digest = problem.digest if problem.split.column else ""
    with knowledge_base.store.read() as db:
        held = {run.algorithm: run for run in _read_protocol_runs(db, merge_with_stored(db, dataset), digest)}

    def is_due(algorithm: Algorithm) -> bool:
        run = held.get(algorithm.id)
        if algorithm.needs_log_link:
            return again or run is None
        is_able = deviances[0].loss.name in algorithm.losses
        return bool(is_able and run and run.measurement.values and deviances[0].key not in run.measurement.values)

    with closing(_run_algorithms(workers, dataset, problem, list(filter(is_due, algorithms)), deviances)) as outcomes:
        for algorithm, outcome in outcomes:
            if algorithm.needs_log_link and not outcome.is_blameless:
                run = _make_protocol_run(algorithm, outcome, problem.metrics, workers.limits, digest)
                _store_run(knowledge_base, dataset, algorithm, run, outcome)
            elif outcome.measurement.status == "ok":
                earlier = held[algorithm.id].measurement
                added = _keep_metrics(outcome.measurement, deviances)
                both = replace(
                    earlier, values={**added.values, **earlier.values}, spread={**added.spread, **earlier.spread}
                )
                _store_run(knowledge_base, dataset, algorithm, replace(held[algorithm.id], measurement=both), outcome)


def _keep_metrics(taken: Measurement, metrics: Sequence[Metric]) -> Measurement:
    """The measurement with its costs and these metrics alone, and without the scores of single folds."""

    def keys(of: Iterable[Metric]) -> set[str]:
        return {key for metric in of for key in (metric.key, metric.criterion)}

    others = keys(METRICS.values()) - keys(metrics)
    values = {key: value for key, value in taken.values.items() if key not in others}
    spread = {key: value for key, value in taken.spread.items() if key not in others}
    return replace(taken, values=values, spread=spread, by_fold={}, scores={})


def _make_protocol_run(
    algorithm: Algorithm, outcome: Outcome, metrics: Sequence[Metric], limits: Limits, digest: str
) -> Run:
    environment = environment_id(outcome.environment)
    taken = _keep_metrics(outcome.measurement, metrics)
    return Run(taken, "own", False, algorithm.recipe, PROTOCOL, environment, limits.seconds, now(), digest)


def _store_run(
    knowledge_base: KnowledgeBase, dataset: Dataset, algorithm: Algorithm, run: Run, outcome: Outcome
) -> None:
    with knowledge_base.store.write() as db:
        runs.add_algorithms(db, [algorithm.record])
        runs.add_environments(db, {environment_id(outcome.environment): outcome.environment})
        runs.add(db, datasets.save(db, merge_with_stored(db, dataset)), [run])


def _save_held_out(destination: Destination, problem: Problem, held_out: Sequence[HeldOut]) -> None:
    tested = problem.scored_rows(held_out)
    places = problem.rows.attributes.index.to_numpy()[problem.test_places]
    with destination.open() as file:
        predictions = tested.predictions.astype(np.float32)
        np.savez_compressed(file, row=places, fold=tested.periods, truth=tested.truth, answer=predictions)


def _read_protocol_runs(db: Database, record: DatasetRecord, digest: str) -> list[Run]:
    """The standard runs on the problem of this digest. A canonical dataset has one of each kind, so all count."""
    standing = select_protocol_runs(runs.standing_on(db, record.id), record, of_panel=record.goal.is_panel)
    return [run for run in standing if record.canonical or run.problem == digest]


def _is_due_again(run: Run, algorithm: Algorithm, limits: Limits) -> bool:
    """Whether a stored run should be repeated: its recipe has changed, or it passed a limit that may not hold now."""
    if run.recipe.version and (run.recipe.version, run.split) != (algorithm.recipe.version, PROTOCOL):
        return True
    if algorithm.is_own and run.recipe.code not in ("", algorithm.recipe.code):
        return True
    if run.measurement.status == "memory_limit":
        return run.origin == "own"
    return run.measurement.status == "time_limit" and (run.time_limit or 0) < limits.seconds


def _review_advice(earlier: Advice, ideal: Advice) -> AdviceCheck | None:
    """How the earlier advice compares with the ranking that was measured; None if they share no algorithm."""
    truth = {entry.algorithm: entry for entry in ideal.ranking}
    picks = [entry for entry in earlier.ranking if entry.algorithm in truth]
    if not picks:
        return None
    ranks = np.array([(entry.rank, truth[entry.algorithm].rank) for entry in picks], dtype=float)
    rho = float(spearman(*-ranks.T))
    first = truth[picks[0].algorithm]
    return AdviceCheck(
        profile=earlier.preferences.label,
        first_pick=first.algorithm,
        true_rank=first.rank or len(truth),
        best=ideal.ranking[0].algorithm,
        loss=first.forecast.gap,
        spearman=None if np.isnan(rho) else rho,
        stated_reliability=earlier.reliability,
    )
