"""Find a dataset's siblings in the knowledge base, and read what was tried on them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePath

from sqlite_utils import Database

from kb.advice.counting import CountedRuns, counted_runs
from kb.advice.kinship import UNKNOWN_UNLIKENESS, is_sibling, is_tested_alike, measure_unlikeness
from kb.advice.siblings import Sibling
from kb.environment import environment_id, this_machine
from kb.service.imported_history import find_imported_history, is_imported_history
from kb.store import datasets, runs
from kb.types.datasets import DatasetRecord
from kb.types.metrics import Metric
from kb.types.recipes import BLEND
from kb.types.runs import Limits, Run

_MOST_SIBLINGS = 5  # more add little, and a monthly table would have ever more
_UNLIKENESS_BY_ROWS = 0.2  # of a table with e times the rows, in choosing among many


def find_siblings(db: Database, record: DatasetRecord, metric: Metric, excluded: Collection[str]) -> tuple[str, ...]:
    """The names of the siblings that have runs in this metric, the likest first. One that is rated 0 is out."""
    file_name = PurePath(record.request["source"]).name if record.request else None
    of_same_file = datasets.read_from_file_named(db, file_name) if file_name else set()
    kin = [
        each
        for each in datasets.tried(db, record.task)
        if each.id != record.id
        and each.rating > 0
        and each.name not in excluded
        and is_tested_alike(record, each, metric)
        and is_sibling(record, each, shares_file_name=each.id in of_same_file)
    ]
    names: list[str] = []
    for each in sorted(kin, key=lambda each: (_measure_distance(record, each), -each.id)):
        if len(names) < _MOST_SIBLINGS and _read_runs(db, each, metric).runs:
            names.append(each.name)
    own_names = [record.name, *names, *([PurePath(file_name).stem] if file_name else [])]
    imported = find_imported_history(db, record, metric, own_names)
    names += [each.name for each in imported if each.rating > 0 and each.name not in excluded][:_MOST_SIBLINGS]
    return tuple(names)


def read_siblings(db: Database, names: Sequence[str], metric: Metric) -> list[Sibling]:
    """The siblings of these names, without any that has been forgotten or renamed meanwhile."""
    siblings = []
    for record in filter(None, (datasets.named(db, name) for name in names)):
        counted = _read_runs(db, record, metric)
        is_timed_here = all(run.environment == environment_id(this_machine()) for run in counted.runs)
        winners = _find_winners(record, counted)
        if record.rating > 0:
            siblings.append(
                Sibling(record.name, counted.measurements, record.comparable, record.rating, winners, is_timed_here)
            )
    return siblings


def _measure_distance(ours: DatasetRecord, theirs: DatasetRecord) -> float:
    """How unlike they are, also in size. As in eq. 3, a low rating moves a sibling away."""
    unlikeness = measure_unlikeness(ours.comparable, theirs.comparable)
    growth = math.log(ours.comparable["n_examples"] / theirs.comparable["n_examples"])
    return (
        math.hypot(UNKNOWN_UNLIKENESS if unlikeness is None else unlikeness, _UNLIKENESS_BY_ROWS * growth)
        / theirs.rating
    )


def _read_runs(db: Database, record: DatasetRecord, metric: Metric) -> CountedRuns:
    """The user's runs that count under the dataset's own goal, those of `metal measure` included."""
    if is_imported_history(record):  # these count in any metric, and are translated
        return CountedRuns(tuple(runs.standing_on(db, record.id)))

    def is_telling(run: Run) -> bool:
        if run.measurement.status == "time_limit":  # a short limit of the user's says little about the usual one
            return (run.time_limit or 0) >= Limits.seconds
        return run.measurement.status != "ok" or metric.criterion in run.measurement.values

    history = [run for run in runs.history_of(db, record.id) if run.origin != "shipped" and is_telling(run)]
    return counted_runs(history, replace(record, canonical=False), metric)


def _find_winners(record: DatasetRecord, counted: CountedRuns) -> dict[str, float]:
    """The members of the dataset's blend by their weights, and before them a single algorithm that won its race."""
    blend = counted.best_tested(BLEND)
    members = dict(blend.recipe.members) if blend else {}
    if record.winner and record.winner != BLEND and counted.best_tested(record.winner):
        members[record.winner] = 1.0
    return members
