"""Turn a file, a sample or a frame into a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kb.reading import identity, limits
from kb.reading.cells import PROBED_CELLS, DistinctCells, as_text, is_text
from kb.reading.columns import STRAY_SHARE, Text, share_kept_apart, type_column
from kb.reading.date_keys import KEY_PERIODS, read_date_keys
from kb.reading.formats.whole import SAMPLES
from kb.reading.joined_dates import Parts, find_date_parts, joined_name, with_joined_date
from kb.reading.levels import Levels, levels_of
from kb.reading.numbers import Quantity, finite, plain_numbers
from kb.reading.people import mark_person_columns
from kb.reading.raw import Conventions, RawTable
from kb.reading.roles import TypedColumn, assign_role, with_typical_value
from kb.reading.sources import open_frame, open_source
from kb.reading.stray_times import find_stray_times
from kb.reading.target import Target, read_target
from kb.types.reading import CellFormat, ColumnReading, Origin, Reading
from kb.types.request import STANDARD_INPUT, DataRequest
from kb.types.table import Column, Role, Table
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, find_name, joined, listed, only_match, quoted

PREVIEW_ROWS = 8
_MOST_REMARKS = 25
_NAMED_STRAYS = 3
_JOINED = "joined, for a time order"
_PLAIN_NUMBERS = CellFormat("number")


def read_table(
    request: DataRequest, frame: Any = None, *, whole: bool = False, trained: Reading | None = None
) -> Table:
    """Read `request.source`, or the frame if there is one. A large table gives a sample of rows, unless `whole`.

    A frame is one of pandas or Polars, an Arrow table, a dict of columns or a list of dicts. The names of a model's
    reading, `trained`, tell where the header is, and how its columns are spelled.
    """
    options = request.options
    raw = open_source(request.source, options, trained) if frame is None else open_frame(frame, options, trained)
    raw = _with_trained_names(raw, trained) if trained else raw
    file_names = raw.names
    parts = _find_usable_parts(request, raw)
    asked = _asked_roles(request, (*file_names, joined_name(parts)) if parts else file_names)
    target = _find_target(request, raw, asked, has_joined_date=bool(parts))
    if parts and target.typed.column.name not in parts.values():
        raw = with_joined_date(raw, joined_name(parts), parts)
    else:
        parts = {}
    split_column = _split_column(request, raw.names)
    amount_columns = [find_name(typed, raw.names, "column") for typed in request.goal.amount_columns]
    survey = _Survey(raw, target, asked, parts)
    if not survey.attributes:
        raise _nothing_usable(survey.columns)
    order = survey.time_order(split_column) if split_column and request.goal.time else None
    most = None if whole else min(limits.SAMPLE_ROWS, limits.SAMPLE_CELLS // len(survey.attributes))
    rows = _draw_rows(survey.row_hashes, most, order)
    n_untimed_rows = int(order.is_stray.sum()) if order else 0
    attributes = {column.name: survey.take(column, rows) for column in survey.attributes}
    readings = tuple(with_typical_value(column, attributes[column.name]) for column in survey.attributes)
    target_reading = target.typed.reading(raw.positions[target.typed.column.name])
    target_reading = replace(target_reading, levels=tuple(target.class_counts))
    split_values = None
    counter = None
    goal_columns: tuple[ColumnReading, ...] = ()
    if order:
        split_values = order.times.amounts[rows]
        counter = survey.counter(order, rows)
        goal_columns = () if counter or split_column in attributes else (order.reading,)
    elif split_column:
        split_values = survey.group_values(split_column)[rows]
    table = Table(
        name=request.name or _default_name(request, raw.origin),
        task=target.task,
        columns=tuple(survey.columns),
        reading=Reading(raw.origin, readings, target_reading, target.labels, file_names, goal_columns),
        attributes=pd.DataFrame(attributes, index=rows, copy=False),
        labels=target.take(rows),
        n_examples=len(survey.row_hashes) - n_untimed_rows,
        missing_share=survey.n_gaps / (len(survey.row_hashes) * len(attributes)),
        class_counts=target.class_counts_without(order.is_stray) if order else target.class_counts,
        fingerprint=identity.fingerprint(survey.row_hashes, target.task),
        notes=(*raw.notes, *target.notes, *(order.notes if order else ()), *_column_notes(survey.remarks)),
        preview=tuple(zip(*survey.previews, strict=True)),
        split_values=split_values,
        is_split_dated=order is not None and order.times.format.kind == "date",
        counter=counter,
        amounts=dict(survey.amounts(name, rows) for name in amount_columns),
        ignored_protected=dict(survey.read_ignored(request.goal.protected or (), rows)),
        joined_dates={name: dates[rows] for name, dates in survey.joined_dates.items()},
        stray_dated_columns=frozenset(survey.stray_dated_columns),
        n_untimed_rows=n_untimed_rows,
        has_target=target.answered,
        could_be_either_task=target.could_be_either_task,
    )
    return mark_person_columns(table, asked)


def read_groups(cells: pa.ChunkedArray, conventions: Conventions, asked: Role | None = None) -> np.ndarray:
    """A number for each cell's group, with NaN where it is missing. `asked` is the column's role, if given."""
    typed = type_column(cells, conventions, insist=asked == "numeric")
    if isinstance(typed, Quantity) and share_kept_apart(typed, cells) < 1:
        typed = Text(DistinctCells.of(cells))
    if isinstance(typed, Quantity):
        return typed.amounts
    codes = levels_of(typed, cells, as_written=asked == "symbolic").codes
    return np.where(codes < 0, np.nan, codes)


@dataclass(frozen=True, eq=False)
class _TimeOrder:
    """The column that orders the rows. `times` and `is_stray` have one entry for each row that has a target."""

    reading: ColumnReading
    times: Quantity
    is_stray: np.ndarray
    notes: tuple[Note, ...]


def _draw_rows(row_hashes: np.ndarray, most: int | None, order: _TimeOrder | None) -> np.ndarray:
    """The places of at most so many rows in a seeded order, without those whose time is stray."""
    if order is None or not order.is_stray.any():
        return identity.shuffled_rows(row_hashes, most)
    timed_rows = np.flatnonzero(~order.is_stray)
    return timed_rows[identity.shuffled_rows(row_hashes[timed_rows], most)]


class _Survey:
    """One pass over all columns, for everything that is exact over the whole file."""

    def __init__(self, raw: RawTable, target: Target, asked: dict[str, Role], parts: Parts) -> None:
        self._raw = raw
        self._parts = parts
        self._joined_name = joined_name(parts)
        self._asked = asked
        self._answered = target.answered
        self._held: dict[str, TypedColumn] = {}
        self._plain: set[str] = set()
        self._room = 8 * limits.SAMPLE_CELLS  # bytes for held columns; the others are read again for the sample
        self.columns: list[Column] = []
        self.attributes: list[ColumnReading] = []
        self.remarks: dict[Note, list[str]] = {}
        self.previews: list[list[str]] = []
        self.joined_dates: dict[str, np.ndarray] = {}
        self.stray_dated_columns: set[str] = set()
        self.n_gaps = 0
        self.row_hashes = identity.NO_COLUMNS
        for name, position in raw.positions.items():
            cells = raw.column(name)
            self.previews.append([cell or "" for cell in as_text(cells[:PREVIEW_ROWS]).to_pylist()])
            typed = target.typed if name == target.typed.column.name else self._assign_role(name, cells)
            del cells
            self.columns.append(typed.column)
            for remark in typed.remarks:
                self.remarks.setdefault(remark, []).append(name)
            if typed.column.role in ("numeric", "symbolic", "text"):
                self._add_attribute(name, typed, position)
        self.row_hashes = identity.with_column(self.row_hashes, target.typed.hashes())

    def _add_attribute(self, name: str, typed: TypedColumn, position: int) -> None:
        """Count the column in, and hold it for the sample. A large table rereads plain numbers, which is quick."""
        content = typed.content
        if typed.column.role == "numeric":
            self._check_settled(name, content)
        dates = content.amounts if isinstance(content, Quantity) and content.format.kind == "date" else None
        if dates is not None and find_stray_times(dates, is_dated=True).any():
            self.stray_dated_columns.add(name)
        self.attributes.append(self._with_parts(typed.reading(position)))
        self.n_gaps += typed.n_gaps
        self.row_hashes = identity.with_column(self.row_hashes, self._hash_cells(name, typed))
        size = (content.codes if isinstance(content, Levels) else content.values).nbytes
        is_large = self._raw.n_rows * len(self._raw.positions) > limits.SAMPLE_CELLS
        if is_large and content.format == _PLAIN_NUMBERS and typed.column.role == "numeric":
            self._plain.add(name)
        elif size <= self._room:
            self._held[name] = typed
            self._room -= size

    def _hash_cells(self, name: str, typed: TypedColumn) -> np.ndarray:
        """Keys like 20240131 count as the numbers that they are written as, since stored fingerprints rest on that."""
        if KEY_PERIODS.keys().isdisjoint(typed.content.format.date_formats):
            return typed.hashes()
        numbers = type_column(self._with_target(self._raw.column(name)), self._raw.conventions, insist=True)
        assert isinstance(numbers, Quantity)
        return identity.hash_numbers(numbers.amounts)

    def _check_settled(self, name: str, content: Quantity | Levels | Text) -> None:
        if isinstance(content, Quantity) and content.doubt:
            raise content.doubt.question(self._raw, name, self._answered)

    def take(self, column: ColumnReading, rows: np.ndarray) -> Any:
        """These rows of an attribute."""
        if column.name in self._held:
            return self._held.pop(column.name).take(rows)
        cells = self._raw.column(column.name)
        if column.name in self._plain and is_text(cells):
            numbers = plain_numbers(self._with_target(cells).take(rows), self._raw.conventions.decimal)
            if numbers is not None:
                return finite(numbers)
        return self._assign_role(column.name, cells).take(rows)

    def time_order(self, name: str) -> _TimeOrder:
        """The order by a column of numbers or dates, which need not be an attribute."""
        cells = self._with_target(self._raw.column(name))
        keys = None if self._asked.get(name) == "numeric" else read_date_keys(name, cells)
        times = keys or type_column(cells, self._raw.conventions, insist=True)
        if isinstance(times, Text) or times.strays > max(1, STRAY_SHARE * len(cells)):
            raise _no_time(name, times, cells)
        self._check_settled(name, times)
        is_stray = find_stray_times(times.amounts, is_dated=times.format.kind == "date")
        if not is_stray.any():
            return _TimeOrder(self._reading(name, times), times, is_stray, ())
        # The rows that remain have no missing time, so in new rows a typical one must stand in.
        reading = self._reading(name, replace(times, values=times.values[~is_stray]))
        for at, column in enumerate(self.attributes):
            if column.name == name and column.format.kind == reading.format.kind and not column.levels:
                self.attributes[at] = reading
        return _TimeOrder(reading, times, is_stray, (self._stray_note(name, cells, np.flatnonzero(is_stray)),))

    def _stray_note(self, name: str, cells: pa.ChunkedArray, strays: np.ndarray) -> Note:
        named = strays[:_NAMED_STRAYS]
        places = [self._raw.place(row) for row in np.flatnonzero(self._answered)[named].tolist()]
        texts = [quoted(text) if text else "empty" for text in as_text(cells.take(named)).to_pylist()]
        examples = [f"{place} ({text})" for place, text in zip(places, texts, strict=True)]
        if len(strays) > len(named):
            examples.append(f"{len(strays) - len(named):,} more")
        cause = (
            f"Left out {counted(len(strays), 'row')} whose {quoted(name)} is missing or far from all others: "
            f"{joined(examples)}."
        )
        return Note(cause, "To use those rows, correct their cells")

    def group_values(self, name: str) -> np.ndarray:
        return read_groups(self._with_target(self._raw.column(name)), self._raw.conventions, self._asked.get(name))

    def amounts(self, name: str, rows: np.ndarray) -> tuple[ColumnReading, np.ndarray]:
        """The reading of a weight or an exposure, and these rows of it."""
        typed = type_column(self._with_target(self._raw.column(name)), self._raw.conventions, insist=True)
        if isinstance(typed, Text) or typed.format.kind == "date":
            raise MetalError(f"A weight or an exposure is a number, and {quoted(name)} holds none.", "Name another")
        self._check_settled(name, typed)
        return with_typical_value(self._reading(name, typed), typed.values[rows]), typed.values[rows]

    def read_ignored(self, names: Sequence[str], rows: np.ndarray) -> Iterator[tuple[ColumnReading, pd.Series]]:
        """The reading and these rows of each named column that the user has ignored, if it has values to use."""
        for name in filter(None, (only_match(typed, self._raw.names) for typed in names)):
            if self._asked.get(name) != "ignored":
                continue
            typed = assign_role(name, self._with_target(self._raw.column(name)), self._raw.conventions, None)
            if typed.column.role != "ignored":
                self._check_settled(name, typed.content)
                yield typed.reading(self._raw.positions[name]), pd.Series(typed.take(rows), rows)

    def counter(self, order: _TimeOrder, rows: np.ndarray) -> ColumnReading | None:
        """The reading of a time that is learned from only as such: an identifier, or a joined date."""
        name = order.reading.name
        if name in self.joined_dates:
            return with_typical_value(order.reading, order.times.values[rows])
        if not any((column.name, column.reason) == (name, "identifier") for column in self.columns):
            return None
        for names in self.remarks.values():  # that it is ignored
            names[:] = [other for other in names if other != name]
        return order.reading

    def _reading(self, name: str, typed: Quantity) -> ColumnReading:
        return self._with_parts(TypedColumn(Column(name, "numeric", ""), typed).reading(self._raw.positions[name]))

    def _with_parts(self, column: ColumnReading) -> ColumnReading:
        return replace(column, parts=tuple(self._parts.items())) if column.name == self._joined_name else column

    def _with_target(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return cells if self._answered.all() else cells.filter(self._answered)

    def _assign_role(self, name: str, cells: pa.ChunkedArray) -> TypedColumn:
        if self._asked.get(name) == "ignored":
            return TypedColumn(Column(name, "ignored", "as asked"))
        cells = self._with_target(cells)
        if name == self._joined_name and name not in self._asked:
            self.joined_dates[name] = cells.to_numpy()
            return TypedColumn(Column(name, "ignored", _JOINED))
        if name not in self._asked and (dates := read_date_keys(name, cells)):
            return TypedColumn(Column(name, "numeric", "dates"), dates, dates.remarks)
        return assign_role(name, cells, self._raw.conventions, self._asked.get(name))


def _with_trained_names(raw: RawTable, trained: Reading) -> RawTable:
    """The table with a model's spelling for each column that it has spelled otherwise."""
    strangers = [name for name in raw.names if name not in trained.names]
    spellings = {only_match(name, strangers): name for name in trained.names if name not in raw.positions}
    return replace(raw, positions={spellings.get(name, name): at for name, at in raw.positions.items()})


def _split_column(request: DataRequest, names: tuple[str, ...]) -> str | None:
    if request.goal.group and request.goal.time:
        raise MetalError("Folds follow either groups or time, not both.", Remedy("Leave one out", "time"))
    typed = request.goal.group or request.goal.time
    return find_name(typed, names, "column") if typed else None


def _no_time(name: str, typed: Quantity | Text, cells: pa.ChunkedArray) -> MetalError:
    column = DistinctCells.of(cells)
    words = ~column.valueless
    if isinstance(typed, Quantity):
        words[column.codes[~np.isnan(typed.values)]] = False
    holds = f"holds text like {quoted(column.first(words)[1])}" if words.any() else "is empty"
    cause = f"The column {quoted(name)} {holds}, so it cannot put the rows in time order."
    return MetalError(cause, Remedy("Name a column of dates or numbers", "time"))


def _default_name(request: DataRequest, origin: Origin) -> str:
    if origin.format == "sample":
        return origin.location
    if request.source == STANDARD_INPUT:
        return "stdin"
    stem = origin.sheet if request.options.table else Path(re.sub(r"(?i)\.(gz|zip)$", "", request.source)).stem
    return re.sub("[\ud800-\udfff]", "\ufffd", stem) or "data"  # a name that is not UTF-8 could not be stored


def _asked_roles(request: DataRequest, names: tuple[str, ...]) -> dict[str, Role]:
    asked: dict[str, Role] = {}
    wishes: dict[Role, tuple[str, ...]] = {
        "ignored": request.ignore,
        "numeric": request.numeric,
        "symbolic": request.symbolic,
        "text": request.text,
    }
    for role, typed_names in wishes.items():
        for name in (find_name(typed, names, "column") for typed in typed_names):
            if asked.get(name, "ignored") not in ("ignored", role):
                cause = f"The column {quoted(name)} is asked for as both {asked[name]} and {role}."
                raise MetalError(cause, Remedy("Drop one of the two", f"as_{role}"))
            asked[name] = role
    return asked


def _find_target(request: DataRequest, raw: RawTable, asked: dict[str, Role], *, has_joined_date: bool) -> Target:
    if len(raw.names) < 2:
        raise MetalError(
            f"The table has only one column, {listed(raw.names)}, and needs a target and an attribute.",
            Remedy("If its cells were not split, name the separator", "separator"),
        )
    if request.target is None:
        candidates = [name for name in raw.names if asked.get(name) != "ignored" and name not in raw.index_names]
        name = (candidates or raw.names)[-1]
    else:
        name = find_name(request.target, raw.names, "column")
    if asked.get(name) == "ignored":
        cause = f"The column {quoted(name)} is the target, so it cannot be ignored."
        raise MetalError(cause, Remedy("Take it off the ignored columns", "ignore"))
    of_sample = raw.origin.format == "sample" and name == raw.names[-1]
    task = request.task or (SAMPLES[raw.origin.location].task if of_sample else None)
    is_chosen = of_sample or request.target is not None
    target = read_target(raw, name, task, asked.get(name), chosen=is_chosen)
    if target.could_be_counts and (has_joined_date or _has_dates(raw)):
        return read_target(raw, name, task, asked.get(name), chosen=is_chosen, as_counts=True)
    return target


def _has_dates(raw: RawTable) -> bool:
    """Whether the first rows show a column of dates."""
    first_rows = [cells[:PROBED_CELLS] for cells in next(raw.batches(raw.names))]
    return any(
        isinstance(typed := read_date_keys(name, cells) or type_column(cells, raw.conventions), Quantity)
        and typed.format.kind == "date"
        for name, cells in zip(raw.names, first_rows, strict=True)
        if not pa.types.is_nested(cells.type)
    )


def _find_usable_parts(request: DataRequest, raw: RawTable) -> Parts:
    """The columns that make a date, among those that the user has not left out."""
    ignored = {only_match(typed, raw.names) for typed in request.ignore}
    parts = find_date_parts(raw, [name for name in raw.names if name not in ignored])
    return {} if joined_name(parts) in raw.positions else parts


def _nothing_usable(columns: list[Column]) -> MetalError:
    reasons = [f"{quoted(column.name)}: {column.reason}" for column in columns if column.role == "ignored"]
    return MetalError(
        f"No attribute is usable ({'; '.join(reasons[:5])}{'; …' if len(reasons) > 5 else ''}).",
        Remedy("Add a column that varies, or use an ignored one as numeric", "as_numeric"),
        Remedy("Or use it as symbolic", "as_symbolic"),
    )


def _column_notes(remarks: dict[Note, list[str]]) -> list[Note]:
    notes = [remark.after(f"{listed(names)}: ") for remark, names in remarks.items() if names]
    if len(notes) <= _MOST_REMARKS:
        return notes
    rest = dict.fromkeys(name for names in list(remarks.values())[_MOST_REMARKS:] for name in names)
    return [*notes[:_MOST_REMARKS], Note(f"There are more notes of these kinds, on {listed(list(rest))}.")]
