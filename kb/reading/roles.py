"""Decide what each column is to a learner: numeric, symbolic, text or of no use."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.model.reading import CellFormat, ColumnReading
from kb.model.table import Column, Role
from kb.reading import identity
from kb.reading.cells import DistinctCells
from kb.reading.columns import Quantity, Text, type_column
from kb.reading.levels import Levels, levels_of, text_levels
from kb.reading.limits import MIN_ROWS
from kb.reading.raw import Conventions
from kb.reading.spelling import value_label
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted

if TYPE_CHECKING:
    import pandas as pd

NEARLY_ALL = 0.9
_SENTENCE_WORDS = 4
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|nr|number)\.?$|^id[\W_]|^unnamed: 0$)|[a-z](Id|ID)$")
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode)$)|[a-z](Id|ID|Code)$")
_REASONS = {"number": "numbers", "date": "dates", "duration": "durations, as days"}


@dataclass(frozen=True, eq=False)
class TypedColumn:
    """A column with its role, its content unless it is ignored, and what the user should hear about it."""

    column: Column
    content: Quantity | Levels | None = None
    remarks: tuple[Note, ...] = ()

    def reading(self, position: int) -> ColumnReading:
        assert self.content is not None
        return ColumnReading(self.column.name, position, self.content.format, self._levels())

    def count_gaps(self) -> int:
        assert self.content is not None
        content = self.content
        return int(np.count_nonzero(content.codes < 0 if isinstance(content, Levels) else np.isnan(content.values)))

    def take(self, rows: np.ndarray) -> np.ndarray | pd.Categorical:
        """These rows as `Table.attributes` holds them."""
        import pandas as pd

        assert self.content is not None
        if isinstance(self.content, Levels) and self.column.role == "text":
            return np.array([*self.content.labels, None], dtype=object)[self.content.codes[rows]]
        if isinstance(self.content, Levels):
            return pd.Categorical.from_codes(self.content.codes[rows], self.content.labels)
        values = self.content.values[rows]
        if self.column.role == "symbolic":
            return pd.Categorical.from_codes(np.where(np.isnan(values), -1, 0), list(self._levels()))
        return values

    def hashes(self) -> np.ndarray:
        assert self.content is not None
        if isinstance(self.content, Levels):
            return identity.hash_levels(self.content.codes, self.content.labels)
        return identity.hash_numbers(self.content.amounts)

    def _levels(self) -> tuple[str, ...]:
        if isinstance(self.content, Levels):
            return () if self.column.role == "text" else tuple(self.content.labels)
        if self.content is None or self.column.role != "symbolic":
            return ()
        return (value_label(np.nanmax(self.content.values)),)  # a quantity is symbolic if it has one value and gaps


def assign_role(name: str, cells: pa.ChunkedArray, conventions: Conventions, asked: Role | None) -> TypedColumn:
    """`asked` is the role that the user gave the column, if any."""
    if pa.types.is_nested(cells.type) and asked is None:
        return _ignored(name, "lists or records")
    if asked == "text":
        return _text(name, DistinctCells.of(cells), "as asked")
    typed = type_column(cells, conventions, insist=asked == "numeric")
    if asked == "symbolic":
        return _symbolic(name, levels_of(typed, cells, as_written=True), "as asked")
    if isinstance(typed, Quantity):
        return _numeric(name, typed, guessing=asked is None)
    if asked == "numeric" and not typed.cells.missing.all():
        example = quoted(typed.cells.first(~typed.cells.missing)[1])
        raise MetalError(
            f"The column {quoted(name)} holds text like {example}, not numbers.",
            Remedy("Do not ask for it as numeric", "as_numeric"),
        )
    reason = None if typed.declared else _why_no_levels(typed.cells)
    if reason == "free text":
        return _text(name, typed.cells, reason, typed.remarks)
    if reason:
        remedy = Remedy("To learn from its letters, use it as text", "as_text")
        return _ignored(name, reason, remedy, unsure=not _ID_NAME.search(name), remarks=typed.remarks)
    return _symbolic(name, levels_of(typed, cells, as_written=False), _text_reason(typed), typed.remarks)


def _ignored(
    name: str, reason: str, *remedies: Remedy, unsure: bool = False, remarks: tuple[Note, ...] = ()
) -> TypedColumn:
    return TypedColumn(
        Column(name, "ignored", reason, unsure), None, (*remarks, Note(f"ignored ({reason}).", *remedies))
    )


def _numeric(name: str, typed: Quantity, *, guessing: bool) -> TypedColumn:
    known = typed.known_amounts
    if not len(known):
        return _ignored(name, "empty")
    if known.min() == known.max():
        if len(known) == len(typed.values):
            return _ignored(name, "constant")
        return TypedColumn(Column(name, "symbolic", "one value and gaps", typed.unsure, 1), typed, typed.remarks)
    column = Column(name, "numeric", _REASONS[typed.format.kind] if guessing else "as asked", typed.unsure)
    if not (guessing and typed.format.kind == "number" and are_whole(known)):
        return TypedColumn(column, typed, typed.remarks)
    named_like_id = bool(_ID_NAME.search(name))
    span = float(known.max()) - float(known.min())
    runs_on = span < len(known) / NEARLY_ALL  # like row numbers, though some rows have gone
    least_distinct = len(known) * (0.99 if named_like_id else 1)
    if (
        (named_like_id or runs_on)
        and len(known) >= MIN_ROWS
        and span + 1 >= least_distinct
        and _count_distinct(known) >= least_distinct
    ):
        remedy = Remedy("To use it, make it numeric", "as_numeric")
        return _ignored(name, "identifier", remedy, unsure=not (named_like_id and runs_on))
    if _CODE_NAME.search(name):
        remark = Note(
            "read as amounts, though the name suggests codes.",
            Remedy("If they are codes, make it symbolic", "as_symbolic"),
            Remedy("Or leave it out", "ignore"),
        )
        return TypedColumn(replace(column, unsure=True), typed, (*typed.remarks, remark))
    return TypedColumn(column, typed, typed.remarks)


def looks_like_row_numbers(name: str, known: np.ndarray) -> bool:
    return _numeric(name, Quantity(known, CellFormat("number")), guessing=True).column.reason == "identifier"


def are_whole(numbers: np.ndarray) -> bool:
    return all((part == np.floor(part)).all() for part in (numbers[:1000], numbers[1000:]))


def _count_distinct(numbers: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(numbers))))


def _symbolic(name: str, levels: Levels, reason: str, remarks: tuple[Note, ...] = ()) -> TypedColumn:
    if not levels.labels:
        return _ignored(name, "empty")
    if len(levels.labels) == 1:
        if levels.codes.min() == 0:
            return _ignored(name, "constant")
        reason = "one value and gaps"
    remarks += levels.remarks
    return TypedColumn(Column(name, "symbolic", reason, bool(remarks), len(levels.labels)), levels, remarks)


def _text(name: str, cells: DistinctCells, reason: str, remarks: tuple[Note, ...] = ()) -> TypedColumn:
    texts = text_levels(cells, cells.missing, folded=False)
    if len(texts.labels) < 2:
        return _symbolic(name, texts, reason)
    return TypedColumn(Column(name, "text", reason, bool(remarks)), texts, remarks)


def _text_reason(typed: Text) -> str:
    few = len(typed.cells.values) <= 8
    truths = few and (typed.cells.missing | typed.cells.among(("true", "false", "yes", "no"))).all()
    return "yes or no" if truths else "categories"


def _why_no_levels(column: DistinctCells) -> str | None:
    known = ~column.missing
    distinct, cells = int(known.sum()), int(column.counts @ known)
    if cells < MIN_ROWS or 2 * distinct <= cells:
        return None
    if pc.mean(pc.count_substring(column.values, " ")).as_py() + 1 >= _SENTENCE_WORDS:
        return "free text"
    return "identifier" if distinct >= NEARLY_ALL * cells else None
