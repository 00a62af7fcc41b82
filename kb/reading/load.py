"""Turn a file, a sample or a frame into a table."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kb.reading import identity, limits
from kb.reading.cells import DistinctCells, as_text, is_text
from kb.reading.columns import STRAY_SHARE, Text, share_kept_apart, type_column
from kb.reading.formats.whole import SAMPLES
from kb.reading.levels import Levels, levels_of
from kb.reading.numbers import Quantity, finite, plain_numbers
from kb.reading.raw import Conventions, RawTable
from kb.reading.roles import TypedColumn, assign_role, with_typical_value
from kb.reading.sources import open_frame, open_source
from kb.reading.target import Target, read_target
from kb.types.reading import CellFormat, ColumnReading, Origin, Reading
from kb.types.request import STANDARD_INPUT, DataRequest
from kb.types.table import Column, Role, Table
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name, listed, quoted

PREVIEW_ROWS = 8
_MOST_REMARKS = 25
_PLAIN_NUMBERS = CellFormat("number")


def read_table(request: DataRequest, frame: Any = None, *, whole: bool = False) -> Table:
    """Read `request.source`, or the frame if there is one. A large table gives a sample of rows, unless `whole`.

    A frame is one of pandas or Polars, an Arrow table, a dict of columns or a list of dicts.
    """
    raw = open_source(request.source, request.options) if frame is None else open_frame(frame, request.options)
    asked = _asked_roles(request, raw.names)
    split_column = _split_column(request, raw.names)
    amount_columns = [find_name(typed, raw.names, "column") for typed in request.goal.amount_columns]
    target = _find_target(request, raw, asked)
    survey = _Survey(raw, target, asked)
    if not survey.attributes:
        raise _nothing_usable(survey.columns)
    most = None if whole else min(limits.SAMPLE_ROWS, limits.SAMPLE_CELLS // len(survey.attributes))
    rows = identity.shuffled_rows(survey.row_hashes, most)
    attributes = {column.name: survey.take(column, rows) for column in survey.attributes}
    readings = tuple(with_typical_value(column, attributes[column.name]) for column in survey.attributes)
    target_reading = target.typed.reading(raw.positions[target.typed.column.name])
    target_reading = replace(target_reading, levels=tuple(target.class_counts))
    split_values = None
    counter = None
    goal_columns: tuple[ColumnReading, ...] = ()
    is_split_dated = False
    if split_column and request.goal.time:
        times = survey.time_values(split_column)
        split_values = times.amounts[rows]
        is_split_dated = times.format.kind == "date"
        counter = survey.counter(split_column, times)
        goal_columns = () if counter or split_column in attributes else (survey.reading(split_column, times),)
    elif split_column:
        split_values = survey.group_values(split_column)[rows]
    return Table(
        name=request.name or _default_name(request, raw.origin),
        task=target.task,
        columns=tuple(survey.columns),
        reading=Reading(raw.origin, readings, target_reading, target.labels, raw.names, goal_columns),
        attributes=pd.DataFrame(attributes, index=rows, copy=False),
        labels=target.take(rows),
        n_examples=len(survey.row_hashes),
        missing_share=survey.n_gaps / (len(survey.row_hashes) * len(attributes)),
        class_counts=target.class_counts,
        fingerprint=identity.fingerprint(survey.row_hashes, target.task),
        notes=(*raw.notes, *target.notes, *_column_notes(survey.remarks)),
        preview=tuple(zip(*survey.previews, strict=True)),
        split_values=split_values,
        is_split_dated=is_split_dated,
        counter=counter,
        amounts=dict(survey.amounts(name, rows) for name in amount_columns),
        could_be_either_task=target.could_be_either_task,
    )


def read_groups(cells: pa.ChunkedArray, conventions: Conventions, asked: Role | None = None) -> np.ndarray:
    """A number for each cell's group, with NaN where it is missing. `asked` is the column's role, if given."""
    typed = type_column(cells, conventions, insist=asked == "numeric")
    if isinstance(typed, Quantity) and share_kept_apart(typed, cells) < 1:
        typed = Text(DistinctCells.of(cells))
    if isinstance(typed, Quantity):
        return typed.amounts
    codes = levels_of(typed, cells, as_written=asked == "symbolic").codes
    return np.where(codes < 0, np.nan, codes)


class _Survey:
    """One pass over all columns, for everything that is exact over the whole file."""

    def __init__(self, raw: RawTable, target: Target, asked: dict[str, Role]) -> None:
        self._raw = raw
        self._asked = asked
        self._answered = target.answered
        self._held: dict[str, TypedColumn] = {}
        self._plain: set[str] = set()
        self._room = 8 * limits.SAMPLE_CELLS  # bytes for held columns; the others are read again for the sample
        self.columns: list[Column] = []
        self.attributes: list[ColumnReading] = []
        self.remarks: dict[Note, list[str]] = {}
        self.previews: list[list[str]] = []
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
        """It is kept until the sample is drawn. A large table keeps no plain numbers, which are quick to reread."""
        content = typed.content
        if typed.column.role == "numeric":
            self._check_settled(name, content)
        self.attributes.append(typed.reading(position))
        self.n_gaps += typed.n_gaps
        self.row_hashes = identity.with_column(self.row_hashes, typed.hashes())
        size = (content.codes if isinstance(content, Levels) else content.values).nbytes
        is_large = self._raw.n_rows * len(self._raw.positions) > limits.SAMPLE_CELLS
        if is_large and content.format == _PLAIN_NUMBERS and typed.column.role == "numeric":
            self._plain.add(name)
        elif size <= self._room:
            self._held[name] = typed
            self._room -= size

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

    def time_values(self, name: str) -> Quantity:
        """The numbers or dates of a column of times, which need not be an attribute."""
        cells = self._with_target(self._raw.column(name))
        typed = type_column(cells, self._raw.conventions, insist=True)
        if isinstance(typed, Text) or typed.strays > max(1, STRAY_SHARE * len(cells)):
            raise _no_time(name, typed, cells)
        self._check_settled(name, typed)
        return typed

    def group_values(self, name: str) -> np.ndarray:
        return read_groups(self._with_target(self._raw.column(name)), self._raw.conventions, self._asked.get(name))

    def amounts(self, name: str, rows: np.ndarray) -> tuple[ColumnReading, np.ndarray]:
        """The reading of a weight or an exposure, and these rows of it."""
        typed = type_column(self._with_target(self._raw.column(name)), self._raw.conventions, insist=True)
        if isinstance(typed, Text) or typed.format.kind == "date":
            raise MetalError(f"A weight or an exposure is a number, and {quoted(name)} holds none.", "Name another")
        self._check_settled(name, typed)
        return with_typical_value(self.reading(name, typed), typed.values[rows]), typed.values[rows]

    def counter(self, name: str, times: Quantity) -> ColumnReading | None:
        """The reading of a column of times that was taken for an identifier."""
        if not any((column.name, column.reason) == (name, "identifier") for column in self.columns):
            return None
        for names in self.remarks.values():  # that it is ignored
            names[:] = [other for other in names if other != name]
        return self.reading(name, times)

    def reading(self, name: str, typed: Quantity) -> ColumnReading:
        return TypedColumn(Column(name, "numeric", ""), typed).reading(self._raw.positions[name])

    def _with_target(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return cells if self._answered.all() else cells.filter(self._answered)

    def _assign_role(self, name: str, cells: pa.ChunkedArray) -> TypedColumn:
        if self._asked.get(name) == "ignored":
            return TypedColumn(Column(name, "ignored", "as asked"))
        return assign_role(name, self._with_target(cells), self._raw.conventions, self._asked.get(name))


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


def _find_target(request: DataRequest, raw: RawTable, asked: dict[str, Role]) -> Target:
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
    return read_target(raw, name, task, asked.get(name), chosen=of_sample or request.target is not None)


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
