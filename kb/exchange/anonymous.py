"""What was learned on datasets, without anything that names their owner.

Each record and run is built anew from the fields that are named here, so a field that is added elsewhere is not
shared. Every text comes from METAL's own vocabulary, and every number is rounded.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlite_utils import Database

from kb.advice.counting import counted_runs
from kb.environment import REFERENCE
from kb.exchange.bundle import Bundle, BundledDataset
from kb.recipes.algorithm import BLEND_RECORD
from kb.recipes.catalogue import TRAINABLE
from kb.store import runs
from kb.types.characteristics import MEANINGS, PANEL_MEANINGS, is_characterised
from kb.types.criteria import ALL_COSTS, QUALITIES
from kb.types.datasets import DatasetRecord
from kb.types.metrics import MASE, METRICS, PROFIT, metrics_of
from kb.types.recipes import BLEND, Recipe
from kb.types.request import NO_GOAL, Goal
from kb.types.runs import PROTOCOL, AlgorithmRecord, Measurement, Run
from kb.types.table import Task
from solver.errors import Note
from solver.names import listed

_NAME = "shared"
_DIGITS = 2  # of characteristics and costs; exact ones would be as good as a digest of the rows
_DECIMALS = 3  # of a quality; with more, an accuracy tells the number of rows
# None is in the target's units. Profit means nothing without the client's prices.
_QUALITIES = {*QUALITIES, "train_accuracy", MASE.key} - {PROFIT.criterion}
_LOSSES = {metric.loss.name for metric in METRICS.values()}


def anonymise(db: Database, records: Sequence[DatasetRecord]) -> Bundle:
    """The datasets that can teach a stranger, numbered, with their runs. The notes are for the owner alone."""
    speeds = {key: _round(float(each[REFERENCE])) for key, each in runs.environments(db).items() if REFERENCE in each}
    machines = {key: f"speed-{seconds:g}" for key, seconds in speeds.items()}
    items: dict[str, BundledDataset] = {}
    left_out: dict[str, list[str]] = {}
    for record in records:
        shared = _anonymise_record(record)
        kept = [_anonymise_run(run, record, machines) for run in _select_runs(db, record)]
        if reason := _explain_omission(record, kept, is_repeated=identify(shared) in items):
            left_out.setdefault(reason, []).append(record.name)
        else:
            items[identify(shared)] = BundledDataset(shared, "", kept)

    bundle = Bundle(is_anonymous=True)
    bundle.notes = [Note(f"Left out, {reason}: {listed(names)}.") for reason, names in left_out.items()]
    for number, (_, item) in enumerate(sorted(items.items()), 1):  # the order of their names would give those away
        bundle.items.append(replace(item, record=replace(item.record, name=f"{_NAME}-{number}")))
        bundle.algorithms |= {run.algorithm: _describe_algorithm(run.algorithm, item.record.task) for run in item.runs}
    bundle.environments = {machines[key]: {REFERENCE: f"{seconds:g}"} for key, seconds in speeds.items()}
    return bundle


def identify(record: DatasetRecord) -> str:
    """The fingerprint of a shared dataset, from what its export tells. No export holds it, and it tells no more."""
    told = sorted((name, float(value)) for name, value in record.characteristics.items())
    return f"{_NAME}:{hashlib.blake2b(repr((record.task, told)).encode(), digest_size=16).hexdigest()}"


def _explain_omission(record: DatasetRecord, kept: Sequence[Run], *, is_repeated: bool) -> str:
    """Why the dataset would teach a stranger nothing; empty if it would."""
    if record.origin == "shipped":
        return "since they come with METAL"
    if record.rating == 0:
        return "since they are rated 0"
    if not is_characterised(record.characteristics):
        return "since METAL has not seen their rows, and knows them by name alone"
    if sum(run.measurement.status == "ok" for run in kept) < 2:
        return "since fewer than two of METAL's algorithms were tried on them"
    return "since they cannot be told from one that is shared" if is_repeated else ""


def _anonymise_record(record: DatasetRecord) -> DatasetRecord:
    known = record.characteristics
    return DatasetRecord(
        name=_NAME,
        task=record.task,
        characteristics={name: _round(known[name]) for name in (*MEANINGS, *PANEL_MEANINGS) if name in known},
        md1_version=record.md1_version,
        canonical=record.canonical,
        origin="imported",
        goal=NO_GOAL if record.canonical else _anonymise_goal(record.goal),
    )


def _anonymise_goal(goal: Goal) -> Goal:
    """The goal with the name of each column's role in the place of its own."""
    return Goal(
        group="group" if goal.group else None,
        time="time" if goal.time else None,
        weight="weight" if goal.weight else None,
        exposure="exposure" if goal.exposure else None,
        increasing=("increasing",) if goal.increasing else None,
        decreasing=("decreasing",) if goal.decreasing else None,
        quantile=goal.quantile,
        protected=("protected",) if goal.protected else None,
        panel_series=() if goal.is_panel else None,
    )


def _select_runs(db: Database, record: DatasetRecord) -> list[Run]:
    """One run of each of METAL's own algorithms: the protocol's, or else its largest trial under the present goal."""
    if record.canonical:
        chosen = [run for run in runs.standing_on(db, record.id) if not run.trial]
    else:
        metric = record.profile.metric_for(record.task) if record.profile else metrics_of(record.task)[0]
        counting = counted_runs(runs.history_of(db, record.id), record, metric)
        chosen = list({run.algorithm: counting.best_tested(run.algorithm) or run for run in counting.runs}.values())
    ours = TRAINABLE[record.task].keys()
    return [run for run in chosen if ours >= set(run.recipe.members if run.algorithm == BLEND else [run.algorithm])]


def _anonymise_run(run: Run, record: DatasetRecord, machines: Mapping[str, str]) -> Run:
    taken = run.measurement
    qualities = {name: round(value, _DECIMALS) for name, value in taken.values.items() if name in _QUALITIES}
    costs = {name: _round(value) for name, value in taken.values.items() if name in ALL_COSTS}
    by_fold = {
        name: [round(each, _DECIMALS) for each in taken.by_fold[name]] for name in qualities if name in taken.by_fold
    }
    rows = int(_round(taken.rows)) if taken.rows else None
    recipe = Recipe(
        version=run.recipe.version if run.recipe.version.isdecimal() else "",
        loss=run.recipe.loss if run.recipe.loss in _LOSSES else "",
        members={name: _round(weight) for name, weight in run.recipe.members.items() if run.algorithm == BLEND},
    )
    return Run(
        Measurement(taken.algorithm, taken.status, qualities | costs, rows=rows, folds=taken.folds, by_fold=by_fold),
        origin="imported",
        trial=not record.canonical,
        recipe=recipe,
        split=PROTOCOL if record.canonical and run.split == PROTOCOL else "",
        environment=machines.get(run.environment or ""),
        time_limit=run.time_limit and _round(run.time_limit),
    )


def _describe_algorithm(name: str, task: Task) -> AlgorithmRecord:
    """Its record as METAL ships it, whatever the user has changed."""
    ours = TRAINABLE[task].get(name)
    return AlgorithmRecord(name, ours.title, ours.understandability) if ours else BLEND_RECORD


def _round(number: float) -> float:
    return float(f"{number:.{_DIGITS}g}")
