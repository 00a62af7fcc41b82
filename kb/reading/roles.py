"""Decide what each column is to a learner: numeric, symbolic, text or of no use."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kb.reading import identity
from kb.reading.cells import DistinctCells, in_full_digits
from kb.reading.columns import Text, type_column
from kb.reading.dates import CENTURY
from kb.reading.headings import suggests_codes
from kb.reading.levels import Levels, are_yes_or_no, levels_of, number_levels, text_levels
from kb.reading.limits import MIN_ROWS
from kb.reading.numbers import Quantity, are_whole
from kb.reading.raw import Conventions
from kb.reading.spelling import value_label
from kb.types.reading import CellFormat, ColumnReading
from kb.types.table import Column, Role
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted

NEARLY_ALL = 0.9
TEXT_DTYPE = pd.Series([""]).dtype  # pandas' own type for text, which it cannot infer for a batch of missing values
_JUDGED_ROWS = 10_000  # for a typical value
_LEAST_DIGITS = 3
_MIN_WORDS = 4  # in a cell of free text, on average
_MOSTLY_DIFFERENT = 0.5
_DISTINCT_IDS = 0.99  # the share of a column of ids that is distinct, since a few rows may have been entered twice
_MOST_YES_OR_NO_SPELLINGS = 8
# Scripts that put no spaces between words, each with about the length of a word. Names stay under `_MIN_WORDS`.
_LETTERS_PER_WORD = {r"[\p{Han}\p{Hiragana}]": 2, r"[\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]": 7}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|nr|number)\.?$|^id[\W_]|^unnamed: 0$)|[a-z](Id|ID)$")
_PERIOD_NAME = re.compile(r"(?i)year|yr|jahr|année|año|quarter|month|week|day|period|time")
_REASONS = {"number": "numbers", "date": "dates", "duration": "durations, as days"}
_NO_CONTENT = Levels(np.empty(0, int), [], CellFormat("text"))


@dataclass(frozen=True, eq=False)
class TypedColumn:
    """A column with its role, its content unless it is ignored, and what the user should hear about it."""

    column: Column
    content: Quantity | Levels = _NO_CONTENT
    remarks: tuple[Note, ...] = ()
    has_numeric_codes: bool = False  # whole numbers that only their heading makes levels

    def reading(self, position: int) -> ColumnReading:
        """How this column was read, to be applied to new rows. `position` is its place in the file."""
        levels = self._levels()
        form = _learned_format(self.content) if isinstance(self.content, Quantity) else self.content.format
        if levels:
            form = replace(form, is_yes_or_no=are_yes_or_no(levels))
        return ColumnReading(self.column.name, position, form, levels, has_gaps=self.n_gaps > 0)

    @cached_property
    def n_gaps(self) -> int:
        """The number of missing values."""
        content = self.content
        return int(np.count_nonzero(content.codes < 0 if isinstance(content, Levels) else np.isnan(content.values)))

    def take(self, rows: np.ndarray) -> np.ndarray | pd.api.extensions.ExtensionArray:
        """The values at these row numbers, in the type that `Table.attributes` has for the role."""
        if isinstance(self.content, Levels) and self.column.role == "text":
            return pd.array(np.array([*self.content.labels, None])[self.content.codes[rows]], TEXT_DTYPE)
        if isinstance(self.content, Levels):
            return pd.Categorical.from_codes(self.content.codes[rows], self.content.labels)
        values = self.content.values[rows]
        if self.column.role == "symbolic":
            return pd.Categorical.from_codes(np.where(np.isnan(values), -1, 0), list(self._levels()))
        return values

    def hashes(self) -> np.ndarray:
        """A hash of each row's value, with shape (rows,), for the table's fingerprint."""
        if isinstance(self.content, Levels) and self.has_numeric_codes:  # so that no heading changes a fingerprint
            return identity.hash_numbers(np.array([*self.content.labels, "nan"], dtype=float)[self.content.codes])
        if isinstance(self.content, Levels):
            return identity.hash_levels(self.content.codes, self.content.labels)
        return identity.hash_numbers(self.content.amounts)

    def _levels(self) -> tuple[str, ...]:
        if self.column.role != "symbolic":
            return ()
        if isinstance(self.content, Levels):
            return tuple(self.content.labels)
        return (
            value_label(np.nanmax(self.content.values)),
        )  # a quantity is symbolic if its known values are all equal


def _learned_format(typed: Quantity) -> CellFormat:
    """The column's format, completed from its values: the century of two-digit years, or what its numbers can mean."""
    form = typed.format
    known = typed.values[~np.isnan(typed.values)] if form.kind == "date" else typed.known_amounts
    if form.kind == "duration" or not len(known):
        return form
    if form.kind == "date":
        first, last = (int(str(date.astype("datetime64[Y]"))) for date in (known.min(), known.max()))
        return replace(form, first_year=(first + last + 1 - CENTURY) // 2) if last - first < CENTURY else form
    form = replace(form, is_share="%" in form.units and bool(np.abs(known).max() <= 1))
    if not are_whole(known):
        return replace(form, marks=form.marks or form.decimal)
    return replace(form, is_yes_or_no=bool(known.min() >= 0 and known.max() <= 1 and not any(form.units)))


def with_typical_value(column: ColumnReading, values: Any) -> ColumnReading:
    """The reading with a value to fill in for missing ones: the commonest level or the median.

    Only a column that had no missing values gets one. `values` are in a random order. So that a model file holds no
    cell, the median is rounded as far as keeps it in the middle half of the values.
    """
    if column.has_gaps or column.is_text:
        return column
    if column.levels:
        return replace(column, typical=column.levels[np.bincount(values.codes).argmax()])
    amounts = Quantity(values[:_JUDGED_ROWS], column.format).amounts
    low, median, high = np.quantile(amounts, [0.25, 0.5, 0.75], method="lower").tolist()
    roundings = (float(f"{median:.{digits}g}") for digits in count(_LEAST_DIGITS))
    return replace(column, typical=next(rounded for rounded in roundings if low <= rounded <= high))


def assign_role(name: str, cells: pa.ChunkedArray, conventions: Conventions, asked: Role | None) -> TypedColumn:
    """The column with its role and content. `asked` is the role that the user gave it, if any."""
    if pa.types.is_nested(cells.type) and asked is None:
        return _ignored_column(name, "lists or records")
    if asked == "text":
        return _text_column(name, DistinctCells.of(in_full_digits(cells)), "as asked")
    typed = type_column(cells, conventions, insist=asked == "numeric")
    if asked == "symbolic":
        return _symbolic_column(name, levels_of(typed, cells, as_written=True), "as asked")
    if isinstance(typed, Quantity):
        return _numeric_column(name, typed, guessing=asked is None)
    if asked == "numeric" and not typed.cells.missing.all():
        example = quoted(typed.cells.first(~typed.cells.missing)[1])
        raise MetalError(
            f"The column {quoted(name)} holds text like {example}, not numbers.",
            Remedy("Do not ask for it as numeric", "as_numeric"),
        )
    if not typed.declared and _is_free_text(typed.cells):
        return _text_column(name, typed.cells, "free text", typed.remarks)
    if not typed.declared and _share_distinct(typed.cells) >= NEARLY_ALL:
        remedy = Remedy("To learn from its letters, use it as text", "as_text")
        ignored = _ignored_column(name, "identifier", remedy, unsure=not _ID_NAME.search(name))
        return replace(ignored, remarks=typed.remarks + ignored.remarks)
    return _symbolic_column(name, levels_of(typed, cells, as_written=False), _text_reason(typed), typed.remarks)


def _ignored_column(name: str, reason: str, *remedies: Remedy, unsure: bool = False) -> TypedColumn:
    return TypedColumn(Column(name, "ignored", reason, unsure), remarks=(Note(f"ignored ({reason}).", *remedies),))


def _numeric_column(name: str, typed: Quantity, *, guessing: bool) -> TypedColumn:
    """A column of numbers or dates. When `guessing`, whole numbers may turn out to be identifiers or codes."""
    known = typed.known_amounts
    if not len(known):
        return _ignored_column(name, "empty")
    if known.min() == known.max():
        if len(known) == len(typed.values):
            return _ignored_column(name, "constant")
        return TypedColumn(Column(name, "symbolic", "one value, or missing", typed.unsure, 1), typed, typed.remarks)
    column = Column(name, "numeric", _REASONS[typed.format.kind] if guessing else "as asked", typed.unsure)
    if not (guessing and typed.format.kind == "number" and are_whole(known)):
        return TypedColumn(column, typed, typed.remarks)
    if is_identifier(name, known):
        remedy = Remedy("To use it, make it numeric", "as_numeric")
        return _ignored_column(
            name, "identifier", remedy, unsure=not (_ID_NAME.search(name) and _are_consecutive(known))
        )
    if suggests_codes(name) and not any(typed.format.units) and known.max() > 1:
        return _code_column(name, typed)
    return TypedColumn(column, typed, typed.remarks)


def _code_column(name: str, typed: Quantity) -> TypedColumn:
    """The column with a level for each number, so that 04109 and 4109 are one."""
    remark = Note(
        "read as categories, since the name suggests codes.", Remedy("If they are amounts, say so", "as_numeric")
    )
    symbolic = _symbolic_column(name, number_levels(typed), "codes", (*typed.remarks, remark))
    return replace(symbolic, has_numeric_codes=True)


def is_identifier(name: str, whole: np.ndarray) -> bool:
    """Whether these whole numbers are consecutive and never repeat, or hardly repeat under a name like `order_id`."""
    is_named = _ID_NAME.search(name)
    if _PERIOD_NAME.fullmatch(name):
        return False
    least_distinct = len(whole) * (_DISTINCT_IDS if is_named else 1)
    if len(whole) < MIN_ROWS or not (is_named or _are_consecutive(whole)) or _span(whole) + 1 < least_distinct:
        return False
    return bool(1 + np.count_nonzero(np.diff(np.sort(whole))) >= least_distinct)


def _are_consecutive(numbers: np.ndarray) -> bool:
    """Whether the numbers could be row numbers, though some rows may have gone."""
    return _span(numbers) < len(numbers) / NEARLY_ALL


def _span(numbers: np.ndarray) -> float:
    return float(numbers.max()) - float(numbers.min())


def _symbolic_column(name: str, levels: Levels, reason: str, remarks: tuple[Note, ...] = ()) -> TypedColumn:
    """A symbolic column, or an ignored one if it is empty or constant."""
    if not levels.labels:
        return _ignored_column(name, "empty")
    if len(levels.labels) == 1:
        if levels.codes.min() == 0:
            return _ignored_column(name, "constant")
        reason = "one value, or missing"
    remarks += levels.remarks
    return TypedColumn(Column(name, "symbolic", reason, bool(remarks), len(levels.labels)), levels, remarks)


def _text_column(name: str, cells: DistinctCells, reason: str, remarks: tuple[Note, ...] = ()) -> TypedColumn:
    """A column of free text. With fewer than two different texts it is symbolic or ignored."""
    texts = text_levels(cells, cells.missing, folded=False)
    if len(texts.labels) < 2:
        return _symbolic_column(name, texts, reason)
    return TypedColumn(Column(name, "text", reason, bool(remarks)), texts, remarks)


def _text_reason(typed: Text) -> str:
    """Why a column of text is symbolic, in the words that the user sees."""
    few = len(typed.cells.values) <= _MOST_YES_OR_NO_SPELLINGS
    truths = few and (typed.cells.missing | typed.cells.among(("true", "false", "yes", "no"))).all()
    return "yes or no" if truths else "categories"


def _share_distinct(column: DistinctCells) -> float:
    """The number of distinct values over that of the filled cells; 0 if those are too few to tell."""
    filled = column.count(~column.missing)
    return int((~column.missing).sum()) / filled if filled >= MIN_ROWS else 0


def _is_free_text(column: DistinctCells) -> bool:
    """Whether the cells mostly differ, and hold several words on average."""
    if _share_distinct(column) <= _MOSTLY_DIFFERENT:
        return False
    words = 1 + pc.mean(pc.count_substring(column.values, " ")).as_py()
    for letter, per_word in _LETTERS_PER_WORD.items():
        words += pc.mean(pc.count_substring_regex(column.values, letter)).as_py() / per_word
    return words >= _MIN_WORDS
