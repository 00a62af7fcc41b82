"""Decide, from all its cells, whether a column holds numbers, dates or text."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.reading.cells import DistinctCells, is_text
from kb.reading.dates import date_format, holds_durations, parse_dates, parse_durations
from kb.reading.numbers import Quantity, are_whole, finite, parse_numbers, plain_numbers, stored_quantity
from kb.reading.raw import Conventions
from kb.reading.spelling import read_number
from kb.types.reading import CellFormat
from solver.errors import Note, Remedy
from solver.names import counted, quoted

STRAY_SHARE = 0.05  # of cells that may be something else in a column of numbers or dates
_FEW_VALUES = 10  # with fewer, a word is likely a level, like "3+" beside 0, 1 and 2
_SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_LARGEST_EXACT = 2.0**53
_MOSTLY_APART = 0.9  # of the distinct numbers must stay distinct as floats, or they are codes
_LOOKS_LIKE_CODES = Note(
    "its digits look like codes, not amounts.", Remedy("If they are amounts, say so", "as_numeric")
)


@dataclass(frozen=True, eq=False)
class Text:
    """A column that holds neither numbers nor dates."""

    cells: DistinctCells
    declared: bool = False  # the source calls them categories
    remarks: tuple[Note, ...] = ()  # why they are not numbers, where they might have been
    literal: bool = False  # words such as NA and null are levels

    @property
    def missing(self) -> np.ndarray:
        """Whether each distinct value stands for a missing one, with shape (values,).

        `nan` and `<NA>` always do, since programs write missing values so.
        """
        return self.cells.matching(r"^(|\?|nan|NaN|<NA>)$") if self.literal else self.cells.missing


def type_column(cells: pa.ChunkedArray, conventions: Conventions, *, insist: bool = False) -> Quantity | Text:
    """The column as numbers or dates, or else as text. With `insist`, any number or date in it is enough."""
    typed = _type_by_cells(cells, conventions, insist)
    if isinstance(typed, Text):
        return replace(typed, literal=typed.declared or (conventions.stores_types and _has_na_as_code(typed.cells)))
    if not insist and share_kept_apart(typed, cells) < _MOSTLY_APART:
        return Text(DistinctCells.of(cells), remarks=(_LOOKS_LIKE_CODES,))
    return typed


def share_kept_apart(typed: Quantity, cells: pa.ChunkedArray) -> float:
    """The share of a column's different numbers that are different as floats too. Above 2^53 neighbours merge."""
    may_have_merged = typed.format.kind == "number" and not pa.types.is_floating(cells.type)
    if not (may_have_merged and _has_huge(typed.values)):
        return 1.0
    known = ~np.isnan(typed.values)
    return len(np.unique(typed.values[known])) / len(np.unique(DistinctCells.of(cells).codes[known]))


def _has_huge(numbers: np.ndarray) -> bool:
    """Whether a number is so large that a float cannot tell it from its neighbours."""
    return max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0)) >= _LARGEST_EXACT


def _has_na_as_code(column: DistinctCells) -> bool:
    """Whether NA stands among other codes in capitals, as North America does beside EU and AS."""
    codes = column.matching(r"^[A-Z]{2,5}$")
    return bool(column.matching("^NA$").any() and (codes | column.among([""])).all() and codes.sum() > 2)


def _type_by_cells(cells: pa.ChunkedArray, conventions: Conventions, insist: bool) -> Quantity | Text:
    """The column as the first kind that fits: a stored type, plain numbers, durations, dates, other numbers."""
    if stored := stored_quantity(cells):
        return stored
    if pa.types.is_dictionary(cells.type) and not insist:
        return Text(DistinctCells.of(cells), declared=True)
    if is_text(cells) and (numbers := plain_numbers(cells, conventions.decimal)) is not None:
        if insist or not _are_codes(cells, numbers):
            return Quantity(finite(numbers), CellFormat("number"))
        return Text(DistinctCells.of(cells), remarks=(_LOOKS_LIKE_CODES,))
    column = DistinctCells.of(cells)
    if holds_durations(column):
        return _quantity_or_text(column, parse_durations(column), insist)
    if column.could_be(date_format):
        return _quantity_or_text(column, parse_dates(column, conventions), insist)
    if insist or column.could_be(lambda text: read_number(text, ".")):
        return _quantity_or_text(column, parse_numbers(column, conventions), insist)
    return Text(column)


def _are_codes(cells: pa.ChunkedArray, numbers: np.ndarray) -> bool:
    """Whether the digits are codes: of one length with leading zeros, like postcodes, or too many for a float."""
    if not are_whole(numbers) or not (is_known := np.isfinite(numbers)).any():
        return False
    known = cells if is_known.all() else cells.filter(is_known)
    shortest, longest = pc.min_max(pc.binary_length(known)).as_py().values()
    padded = shortest == longest > 2 and pc.any(pc.starts_with(known, "0")).as_py()
    too_long = np.fmax.reduce(finite(numbers)) > _LARGEST_EXACT
    return bool((padded or too_long) and pc.all(pc.ascii_is_decimal(known)).as_py())


def _quantity_or_text(column: DistinctCells, parsed: Quantity, insist: bool) -> Quantity | Text:
    """The parsed numbers or dates, with unparsed cells as missing values; or text, if too many cells hold words."""
    kind = parsed.format.kind
    values = finite(parsed.values) if kind == "number" else parsed.values
    read = ~np.isnan(values)
    stray = column.strays(values)
    words = stray & ~column.among(_SHEET_ERRORS)
    n_read = column.count(read)
    n_strays = column.count(stray)
    n_words = column.count(words)
    if not n_read:
        return Text(column)
    are_slips = n_words <= max(1, STRAY_SHARE * (n_read + n_words)) and read.sum() >= _FEW_VALUES
    if n_words and not (insist or are_slips):
        remark = Note(
            f"mostly {kind}s, but read as text because of cells like {quoted(column.first(words)[1])}.",
            Remedy("To take those as missing, use it as numeric", "as_numeric"),
        )
        return Text(column, remarks=(remark,) if n_read > n_words else ())
    remarks = parsed.remarks
    if n_strays:
        example = quoted(column.first(stray)[1])
        remarks += (Note(f"no {kind} in {counted(n_strays, 'cell')}, like {example}, counted as missing."),)
    form = replace(parsed.format, mostly_unread=n_strays > n_read)
    return Quantity(values[column.codes], form, remarks, parsed.doubt, bool(n_strays and not insist), n_strays)
