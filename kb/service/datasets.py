"""Open the dataset that a consultation is about: from data, from typed counts, or by its stored name."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from kb.service.kept_reading import (
    find_last_request,
    kept_reading_notes,
    merge_requests,
    restrict_to_columns,
    without_empty_settings,
)
from kb.service.knowledge_base import KnowledgeBase
from kb.service.versions import file_changed_error
from kb.store import datasets
from kb.types.card import Card
from kb.types.characteristics import VERSION
from kb.types.datasets import Dataset, DatasetRecord, checked_name
from kb.types.metrics import POISSON, metric_named
from kb.types.request import NO_GOAL, STANDARD_INPUT, DataRequest, Goal, ReadOptions
from kb.types.table import Table, Task
from solver.dea.ranker import as_tuple
from solver.errors import MetalError, Remedy
from solver.names import only_match, why_not_found

_MIN_ROWS = 10
_MAX_COUNT = 10**12
# The Python functions' arguments besides the read options. A mistyped one is answered with the nearest of them.
_ARGUMENTS = (
    *("target", "name", "task", "ignore", "as_numeric", "as_symbolic", "as_text", "group", "time", "independent"),
    *("horizon", "positive", "profile", "metric", "prefer", "trade", "limit", "method", "save"),
    *("weight", "exposure", "increasing", "decreasing", "gain", "cost", "quantile", "series", "every", "delay"),
    "protected",
)


def describe(request: DataRequest, frame: object = None, *, whole: bool = False) -> Dataset:
    """The dataset of a file, a sample or a frame, with its characteristics. No knowledge base is involved.

    Of a large table it holds a sample of the rows, unless `whole`.
    """
    request = without_empty_settings(request)
    return build_dataset(request, read_with_leaks(request, frame, whole), frame)


def open_dataset(
    knowledge_base: KnowledgeBase,
    request: DataRequest,
    frame: object = None,
    *,
    whole: bool = False,
    accept_changes: bool = False,
) -> Dataset:
    """The dataset of a request, whose source may also be a stored name, though a file of that name wins.

    A file is read as last time wherever the request says nothing. The record holds only the goal that is given.
    """
    is_file = frame is not None or os.path.exists(request.source)
    with knowledge_base.store.read() as db:
        stored = None if is_file else datasets.named(db, request.source)
        earlier = [] if frame is not None else datasets.read_from(db, _stored_source(request.source))
    if stored is None:
        last = find_last_request(request, [record.stored_request() for record in earlier])
        return _read_as_last_time(request, last, whole) if last else describe(request, frame, whole=whole)
    if request != DataRequest(request.source, goal=request.goal):
        raise MetalError(f"{request.source} is read as it was before.", "To read it otherwise, name its file")
    dataset = reopen(replace(stored, goal=request.goal.over(stored.goal)), whole=whole, accept_changes=accept_changes)
    return replace(dataset, record=replace(dataset.record, goal=request.goal, problem=""))


def reopen(record: DatasetRecord, *, whole: bool = False, accept_changes: bool = False) -> Dataset:
    """A stored dataset with its rows, from the file that it was read from.

    With `accept_changes`, a file that has changed gives a new dataset, which asks for the same name.
    """
    request = record.stored_request()
    try:
        table = read_with_leaks(request, None, whole)
    except MetalError:  # a column that it names may have gone
        request = restrict_to_columns(request, _column_names_in_file(request))
        table = read_with_leaks(request, None, whole)
        record = replace(record, request=asdict(replace(request, goal=NO_GOAL)))
    if table.fingerprint == record.fingerprint:
        return Dataset(record, table=table, request=request)
    if not accept_changes:
        raise file_changed_error(record)
    return build_dataset(replace(request, name=record.name), table, None)


def reread_for_metric(dataset: Dataset, metric: str | None) -> Dataset:
    """The dataset, read again for the metric's task if its own task was only a guess.

    An exposure, a quantile, series or a period imply a metric of numbers.
    """
    table = dataset.table
    goal = dataset.record.goal
    metric = metric or (POISSON.name if goal.exposure or goal.quantile or goal.series or goal.every else None)
    if not (metric and table and dataset.request and table.could_be_either_task):
        return dataset
    task = metric_named(metric, table.task).task
    if task == table.task:
        return dataset
    again = describe(replace(dataset.request, task=task), dataset.frame, whole=len(table.labels) == table.n_examples)
    return replace(again, kept_reading_notes=dataset.kept_reading_notes)


def _read_as_last_time(given: DataRequest, last: DataRequest, whole: bool) -> Dataset:
    """The dataset of a file under the given settings, and else the last ones, with notes on what was kept."""
    try:
        try:
            dataset = _read_with_kept_task(given, merge_requests(given, last), whole)
        except MetalError:  # a column that it named may have gone; the names cost a reading, so they come second
            names = _column_names_in_file(merge_requests(given, last))
            possible = restrict_to_columns(last, names)
            if not only_match(last.target or "", names):
                possible = replace(possible, target=None, task=None)
            if merge_requests(given, possible) == merge_requests(given, last):
                raise
            dataset = _read_with_kept_task(given, merge_requests(given, possible), whole)
    except MetalError as error:
        tried = replace(merge_requests(given, last), target=None, task=None)
        if not (notes := kept_reading_notes(given, tried, last, None)):
            raise
        raise MetalError(f"{notes[0].cause} {error.cause}", *error.remedies, *notes[0].remedies) from error
    assert dataset.request is not None
    return replace(dataset, kept_reading_notes=tuple(kept_reading_notes(given, dataset.request, last, dataset.rows)))


def _read_with_kept_task(given: DataRequest, merged: DataRequest, whole: bool) -> Dataset:
    """The dataset of the merged request. A task that is only kept stays a guess, which a metric can overrule."""
    if given.task or not merged.task:
        return describe(merged, whole=whole)
    try:
        guessed = describe(replace(merged, task=None), whole=whole)
    except MetalError:
        return describe(merged, whole=whole)
    if guessed.record.task != merged.task:
        with suppress(MetalError):  # the target no longer suits that task
            kept = describe(merged, whole=whole)
            return replace(kept, table=replace(kept.rows, could_be_either_task=guessed.rows.could_be_either_task))
    return guessed


def _column_names_in_file(request: DataRequest) -> tuple[str, ...]:
    from kb.reading.sources import open_source

    return open_source(request.source, request.options).names


def _stored_source(source: str) -> str:
    """The source as a stored request has it."""
    return source if source.lower().startswith("sample:") else str(Path(os.path.expanduser(source)).absolute())


def build_dataset(request: DataRequest, table: Table, frame: object) -> Dataset:
    """The dataset of a table that was just read, with a new record that says how to read it again."""
    from kb.characteristics.characterise import characterise

    again = replace(request, source=_stored_source(request.source), target=table.target, task=table.task, goal=NO_GOAL)
    record = DatasetRecord(
        name=checked_name(table.name if request.name is None else request.name),
        task=table.task,
        characteristics=characterise(table),
        md1_version=VERSION,
        fingerprint=table.fingerprint,
        request=asdict(again) if frame is None and request.source != STANDARD_INPUT else None,
        goal=request.goal,
        columns=(table.target, *table.reading.input_names),
    )
    return Dataset(record, request.name is not None, table, request, frame)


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
    """A dataset of which only the numbers of rows, columns and classes are known.

    Without classes the task is regression. `extra` holds any further characteristics that are known.
    """
    classes = classes or None
    task = task or ("regression" if classes is None else "classification")
    if not _MIN_ROWS <= examples <= _MAX_COUNT:
        raise MetalError(f"Advice needs from {_MIN_ROWS} to {_MAX_COUNT:,} rows, not {examples:,}.")
    if min(numeric, symbolic) < 0 or not 0 < numeric + symbolic <= _MAX_COUNT:
        raise MetalError("Give the numbers of numeric and symbolic attributes: neither below 0, and at least 1 in all.")
    if task == "regression" and classes is not None:
        raise MetalError("Regression has no classes.", Remedy("Leave them out", "classes"))
    if task == "classification" and not 2 <= (classes or 0) <= examples:
        raise MetalError(
            "Classification needs classes.", Remedy("Give at least 2, and no more than there are rows", "classes")
        )
    for known, value in (extra or {}).items():
        is_share = known.endswith(("_share", "_balance"))
        least = 0 if is_share or known.startswith("n_") else -_MAX_COUNT
        most = 1 if is_share else _MAX_COUNT
        if not least <= value <= most:
            raise MetalError(f"{known} runs from {least:,} to {most:,}, so {value:g} is out of range.")
    counts: dict[str, float] = {"n_examples": examples, "n_numeric": numeric, "n_symbolic": symbolic}
    if classes:
        counts["n_classes"] = classes
    default = "-".join(["counts", *map(str, counts.values())])
    record = DatasetRecord(checked_name(default if name is None else name), task, {**(extra or {}), **counts})
    return Dataset(record, name is not None)


def read_with_leaks(request: DataRequest, frame: object, whole: bool) -> Table:
    """The request's table, with a warning on each column that gives the target away."""
    from kb.characteristics.leaks import leak_warnings
    from kb.reading.load import read_table

    table = read_table(request, frame, whole=whole)
    return replace(table, leaks=leak_warnings(table))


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
    independent: bool = False,
    horizon: str | float | None = None,
    positive: object = None,
    weight: str | None = None,
    exposure: str | None = None,
    increasing: str | Iterable[str] = (),
    decreasing: str | Iterable[str] = (),
    protected: str | Iterable[str] = (),
    gain: float | None = None,
    cost: float | None = None,
    quantile: float | None = None,
    series: str | Iterable[str] = (),
    every: str | None = None,
    delay: str | float | None = None,
    **options: Any,
) -> tuple[DataRequest, object]:
    """A Python program's arguments as a request, and the frame if `data` is no path."""
    if data is None:
        raise MetalError("There is no data.", "Give a frame, a dict of columns or the path of a file")
    known = [*(field.name for field in fields(ReadOptions)), *_ARGUMENTS]
    if unknown := [name for name in options if name not in known]:
        raise MetalError(why_not_found(unknown[0], known, "argument"))
    if independent and (group or time):
        raise MetalError("Rows are either independent or related.", Remedy("Leave one out", "independent", True))
    is_path = isinstance(data, str | Path)
    ignored, numeric, symbolic, text = (
        tuple(map(str, as_tuple(names))) for names in (ignore, as_numeric, as_symbolic, as_text)
    )
    source = str(data) if is_path else "frame"
    target = None if target is None else str(target)
    typed = {"positive": positive, "horizon": horizon, "weight": weight, "exposure": exposure, "every": every}
    typed["delay"] = delay
    texts: dict[str, Any] = {part: str(value) for part, value in typed.items() if value is not None}
    goal = Goal(
        "" if independent else group, time, gain=gain, cost=cost, quantile=quantile, series=_column_names(series)
    )
    goal = replace(goal, increasing=_column_names(increasing), decreasing=_column_names(decreasing), **texts)
    goal = replace(goal, protected=_column_names(protected))
    request = DataRequest(source, target, task, name, ignored, numeric, symbolic, ReadOptions(**options), goal, text)
    return request, None if is_path else data


def _column_names(typed: str | Iterable[str]) -> tuple[str, ...] | None:
    """The names as a tuple, or None if none is given. A lone empty text gives (), which drops the stored ones."""
    names = (typed,) if isinstance(typed, str) else as_tuple(typed)
    return tuple(filter(None, map(str, names))) if names else None


def read_card(path: Path) -> Card | None:
    """The card of a model file, or None if the file is no model."""
    from kb.delivery.model_file import read_index

    if os.path.isfile(path):
        with suppress(MetalError):
            return read_index(path).card
    return None
