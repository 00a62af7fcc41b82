"""Open the dataset that a consultation is about: from data, from typed counts, or by its stored name."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from kb.service.knowledge_base import KnowledgeBase
from kb.store import datasets
from kb.types.card import Card
from kb.types.characteristics import VERSION
from kb.types.datasets import Dataset, DatasetRecord, checked_name, now
from kb.types.request import NO_GOAL, DataRequest, Goal, ReadOptions
from kb.types.table import Table, Task
from solver.dea.ranker import as_tuple
from solver.errors import MetalError, Remedy

_LEAST_ROWS = 10
_LARGEST_COUNT = 10**12


def describe(request: DataRequest, frame: object = None, *, whole: bool = False) -> Dataset:
    """Read a file, a sample or a frame, and compute its MD1. No knowledge base is involved."""
    return _described(request, _read(request, frame, whole), is_file=frame is None and request.source != "-")


def _described(request: DataRequest, table: Table, *, is_file: bool) -> Dataset:
    from kb.characteristics.characterise import characterise

    is_sample = request.source.lower().startswith("sample:")
    source = request.source if is_sample else str(Path(request.source).expanduser().absolute())
    again = replace(request, source=source, target=table.target, task=table.task, goal=NO_GOAL)
    record = DatasetRecord(
        name=checked_name(table.name if request.name is None else request.name),
        task=table.task,
        characteristics=characterise(table),
        md1_version=VERSION,
        fingerprint=table.fingerprint,
        request=asdict(again) if is_file else None,
        goal=request.goal,
    )
    return Dataset(record, request.name is not None, table)


def open_dataset(
    knowledge_base: KnowledgeBase,
    request: DataRequest,
    frame: object = None,
    *,
    whole: bool = False,
    accept_changes: bool = False,
) -> Dataset:
    """The source may also be a stored name, though a file of that name wins.

    A dataset keeps the goal that it was last given, as far as the request sets no other.
    """
    is_file = frame is not None or os.path.exists(request.source)
    with knowledge_base.store.read() as db:
        stored = None if is_file else datasets.named(db, request.source)
    if stored:
        if request != DataRequest(request.source, goal=request.goal):
            raise MetalError(f"{request.source} is read as it was before.", "To read it otherwise, name its file")
        return reopen(replace(stored, goal=request.goal.over(stored.goal)), whole=whole, accept_changes=accept_changes)
    dataset = describe(request, frame, whole=whole)
    with knowledge_base.store.read() as db:
        stored = find_stored(db, dataset)
    goal = request.goal.over(stored.goal) if stored else request.goal
    if (goal.group or goal.time) != (request.goal.group or request.goal.time):  # the reader must keep that column
        dataset = replace(dataset, table=_read(replace(request, goal=goal), frame, whole))
    return replace(dataset, record=replace(dataset.record, goal=goal))


def reopen(record: DatasetRecord, *, whole: bool = False, accept_changes: bool = False) -> Dataset:
    """A stored dataset with its rows, from the file that it was read from.

    With `accept_changes`, a file that has changed gives a new dataset, which asks for the same name.
    """
    request = record.stored_request()
    table = _read(request, None, whole)
    if _has_rows_of(record, table):
        return Dataset(record, table=table)
    if not accept_changes:
        raise _file_changed(record)
    return _described(replace(request, name=record.name), table, is_file=True)


def with_goal(dataset: Dataset, goal: Goal) -> Dataset:
    """A file is read again if the goal names a column, which the reader must then keep."""
    record = replace(dataset.record, goal=goal)
    return replace(dataset, record=record, table=reopen(record).table if goal.group or goal.time else dataset.table)


def from_counts(
    examples: int,
    numeric: int,
    symbolic: int,
    classes: int | None = None,
    *,
    name: str | None = None,
    task: Task | None = None,
    extra: Mapping[str, float] | None = None,
) -> Dataset:
    """Without classes the task is regression. `extra` holds any further characteristics that are known."""
    classes = classes or None
    task = task or ("regression" if classes is None else "classification")
    if not _LEAST_ROWS <= examples <= _LARGEST_COUNT:
        raise MetalError(f"Advice needs from {_LEAST_ROWS} to {_LARGEST_COUNT:,} rows, not {examples:,}.")
    if min(numeric, symbolic) < 0 or not 0 < numeric + symbolic <= _LARGEST_COUNT:
        raise MetalError("Give the numbers of numeric and symbolic attributes: neither below 0, and at least 1 in all.")
    if task == "regression" and classes is not None:
        raise MetalError("Regression has no classes.", Remedy("Leave them out", "classes"))
    if task == "classification" and not 2 <= (classes or 0) <= examples:
        raise MetalError(
            "Classification needs classes.", Remedy("Give at least 2, and no more than there are rows", "classes")
        )
    for known, value in (extra or {}).items():
        if known.endswith(("_share", "_balance")):
            least, most = 0, 1
        else:
            least, most = 0 if known.startswith("n_") else -_LARGEST_COUNT, _LARGEST_COUNT
        if not least <= value <= most:
            raise MetalError(f"{known} runs from {least:,} to {most:,}, so {value:g} is out of range.")
    counts: dict[str, float] = {"n_examples": examples, "n_numeric": numeric, "n_symbolic": symbolic}
    if classes:
        counts["n_classes"] = classes
    default = "-".join(["counts", *map(str, counts.values())])
    record = DatasetRecord(checked_name(default if name is None else name), task, {**(extra or {}), **counts})
    return Dataset(record, name is not None)


def find_stored(db: Database, dataset: Dataset) -> DatasetRecord | None:
    """The record of this very dataset: by content, or by name where only counts are known."""
    if dataset.table:
        return datasets.with_fingerprint(db, dataset.record.fingerprint)
    found = datasets.named(db, dataset.record.name)
    return found if found and found.fingerprint is None and found.task == dataset.record.task else None


def earlier_version(db: Database, dataset: Dataset) -> DatasetRecord | None:
    """The holder of this dataset's name, if it was read from the same file in the same way but had other rows."""
    given, holder = dataset.record, datasets.named(db, dataset.record.name)
    if not (holder and holder.origin == "own" and holder.request and given.request):
        return None
    now_read, then_read = (replace(each.stored_request(), name=None, goal=NO_GOAL) for each in (given, holder))
    return holder if now_read == then_read and not _has_rows_of(holder, dataset.rows) else None


def record_to_save(db: Database, dataset: Dataset) -> DatasetRecord:
    """The stored record brought up to date, or a new one under a free name."""
    stored, given = find_stored(db, dataset), dataset.record
    holder = datasets.named(db, given.name)
    if dataset.is_named_by_user and holder and not (stored and stored.id == holder.id):
        if earlier_version(db, dataset):
            raise _file_changed(holder)
        remedy = Remedy("Rename that one, or choose another name", "name")
        raise MetalError(f"Another dataset is called {holder.name!r}.", remedy)
    if stored is None:
        return _with_findings(replace(given, name=datasets.free_name(db, given.name)), dataset.table)
    stored = replace(stored, goal=given.goal.over(stored.goal), request=given.request or stored.request)
    stored = _with_findings(stored, dataset.table)
    if stored.origin != "own":
        return stored
    return replace(
        stored,
        name=given.name if dataset.is_named_by_user else stored.name,
        characteristics=given.characteristics,
        md1_version=given.md1_version,
        fingerprint=given.fingerprint,
        family=given.family or stored.family,
        source=given.source or stored.source,
        updated_at=now(),
    )


def _with_findings(record: DatasetRecord, table: Table | None) -> DatasetRecord:
    """What later advice must know of the rows, when they are no longer at hand."""
    if table is None:
        return record
    from kb.characteristics.characterise import baselines

    warnings = tuple(note for note in table.notes if note.startswith("Warning"))
    return replace(record, baselines=baselines(table, record.goal.positive), warnings=warnings)


def _has_rows_of(record: DatasetRecord, table: Table) -> bool:
    return record.fingerprint == table.fingerprint


def _file_changed(record: DatasetRecord) -> MetalError:
    cause = f"{record.stored_request().source} has changed since {record.name!r} was advised."
    return MetalError(cause, Remedy("Advise it again; the earlier advice is kept", "advise", record.name))


def _read(request: DataRequest, frame: object, whole: bool) -> Table:
    from kb.characteristics.leaks import leak_warnings
    from kb.reading.load import read_table

    table = read_table(request, frame, whole=whole)
    if request.goal != NO_GOAL:
        from kb.trials.folds import trial_problem

        trial_problem(table, request.goal)  # refuses a goal that does not suit the rows
    return replace(table, notes=(*table.notes, *leak_warnings(table)))


def as_request(
    data: object,
    target: str | None = None,
    *,
    name: str | None = None,
    task: Task | None = None,
    ignore: str | Iterable[str] = (),
    as_numeric: str | Iterable[str] = (),
    as_symbolic: str | Iterable[str] = (),
    as_text: str | Iterable[str] = (),
    group: str | None = None,
    time: str | None = None,
    positive: object = None,
    **options: Any,
) -> tuple[DataRequest, object]:
    """A Python program's arguments as a request, and the frame if `data` is no path."""
    if data is None:
        raise MetalError("There is no data.", "Give a frame, a dict of columns or the path of a file")
    is_path = isinstance(data, str | Path)
    ignored, numeric, symbolic, text = (
        tuple(map(str, as_tuple(names))) for names in (ignore, as_numeric, as_symbolic, as_text)
    )
    source, target = str(data) if is_path else "frame", None if target is None else str(target)
    goal = Goal(group, time, None if positive is None else str(positive))
    request = DataRequest(source, target, task, name, ignored, numeric, symbolic, ReadOptions(**options), goal, text)
    return request, None if is_path else data


def read_card(path: Path) -> Card | None:
    """None if the file is no model."""
    from kb.delivery.model_file import read_index

    if os.path.isfile(path):
        with suppress(MetalError):
            return read_index(path).card
    return None
