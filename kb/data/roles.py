"""Decide what each column is to a learner: numeric, symbolic or of no use."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.data import identity
from kb.data.cells import Distinct
from kb.data.columns import Quantity, Text, type_column
from kb.data.grid import Conventions
from kb.data.levels import Levels, levels_of
from kb.data.limits import MIN_ROWS
from kb.data.model import Column, Role
from kb.data.recipe import Reading
from solver.errors import MetalError
from solver.names import quoted

NEARLY_ALL = 0.9
_SENTENCE_WORDS = 4
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|nr|number)\.?$|^id[\W_]|^unnamed: 0$)|[a-z](Id|ID)$")
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode)$)|[a-z](Id|ID|Code)$")
_REASONS = {"number": "numbers", "date": "dates, as days since 1970", "duration": "durations, as days"}


@dataclass(frozen=True, eq=False)
class Judged:
    """A column with its role, its content unless it is ignored, and what the user should hear about it."""

    column: Column
    content: Quantity | Levels | None = None
    remarks: tuple[str, ...] = ()

    @property
    def reading(self) -> Reading:
        assert self.content is not None
        return self.content.reading

    def values(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        if isinstance(self.content, Levels):
            codes = self.content.codes[rows]
            return np.where(codes < 0, np.nan, codes)
        assert self.content is not None
        numbers = self.content.values[rows]
        return numbers * 0.0 + 0.0 if self.column.role == "symbolic" else numbers  # one value and gaps

    def hashes(self) -> np.ndarray:
        if isinstance(self.content, Levels):
            return identity.hash_levels(self.content.codes, self.content.labels)
        assert self.content is not None
        return identity.hash_numbers(self.content.values)


def judge(name: str, cells: pa.ChunkedArray, conventions: Conventions, asked: Role | None) -> Judged:
    """`asked` is the role that the user gave the column, if any."""
    if pa.types.is_nested(cells.type) and asked is None:
        return ignored(name, "lists or records")
    typed = type_column(cells, conventions, insist=asked == "numeric")
    if asked == "symbolic":
        return _symbolic(name, levels_of(typed, cells, as_written=True), "as asked")
    if isinstance(typed, Quantity):
        return _numeric(name, typed, guessing=asked is None)
    if asked == "numeric" and not typed.cells.missing.all():
        example = quoted(typed.cells.first(~typed.cells.missing)[1])
        raise MetalError(f"The column {quoted(name)} holds text like {example}, not numbers. Leave out --as-numeric.")
    if not typed.declared and (reason := _useless_text(typed.cells)):
        unsure = reason == "free text" or not _ID_NAME.search(name)
        return ignored(name, reason, "--as-symbolic uses it", unsure=unsure, remarks=typed.remarks)
    return _symbolic(name, levels_of(typed, cells, as_written=False), _text_reason(typed), typed.remarks)


def ignored(name: str, reason: str, remedy: str = "", *, unsure: bool = False, remarks: tuple[str, ...] = ()) -> Judged:
    remark = f"ignored ({reason})" + (f"; {remedy}" if remedy else "")
    return Judged(Column(name, "ignored", reason, unsure), None, (*remarks, remark))


def _numeric(name: str, typed: Quantity, *, guessing: bool) -> Judged:
    known = typed.values[~np.isnan(typed.values)]
    if not len(known):
        return ignored(name, "empty")
    if known.min() == known.max():
        if len(known) == len(typed.values):
            return ignored(name, "constant")
        return Judged(Column(name, "symbolic", "one value and gaps", typed.unsure, 1), typed, typed.remarks)
    column = Column(name, "numeric", _REASONS[typed.reading.kind] if guessing else "as asked", typed.unsure)
    if guessing and typed.reading.kind == "number" and (known == np.floor(known)).all():
        named = bool(_ID_NAME.search(name))
        dense = known.max() - known.min() < len(known) / NEARLY_ALL  # a row number, though some rows have gone
        if (
            (named or dense)
            and len(known) >= MIN_ROWS
            and _count_distinct(known) >= len(known) * (0.99 if named else 1)
        ):
            return ignored(name, "identifier", "--as-numeric uses it", unsure=not (named and dense))
        if _CODE_NAME.search(name):
            remark = "read as amounts, though the name suggests codes; if so, give --as-symbolic or --ignore"
            return Judged(replace(column, unsure=True), typed, (*typed.remarks, remark))
    return Judged(column, typed, typed.remarks)


def _count_distinct(numbers: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(numbers))))


def _symbolic(name: str, levels: Levels, reason: str, remarks: tuple[str, ...] = ()) -> Judged:
    if not levels.labels:
        return ignored(name, "empty")
    if len(levels.labels) == 1:
        if levels.codes.min() == 0:
            return ignored(name, "constant")
        reason = "one value and gaps"
    remarks += levels.remarks
    return Judged(Column(name, "symbolic", reason, bool(remarks), len(levels.labels)), levels, remarks)


def _text_reason(typed: Text) -> str:
    few = len(typed.cells.values) <= 8
    truths = few and (typed.cells.missing | typed.cells.among(("true", "false", "yes", "no"))).all()
    return "yes or no" if truths else "categories"


def _useless_text(column: Distinct) -> str | None:
    known = ~column.missing
    distinct, cells = int(known.sum()), int(column.counts @ known)
    if cells < MIN_ROWS or 2 * distinct <= cells:
        return None
    if pc.mean(pc.count_substring(column.values, " ")).as_py() + 1 >= _SENTENCE_WORDS:
        return "free text"
    return "identifier" if distinct >= NEARLY_ALL * cells else None
