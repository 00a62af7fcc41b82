"""Read a column of text as numbers, however they are written."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.reading.cells import DistinctCells, is_number
from kb.reading.raw import Conventions, RawTable
from kb.reading.spelling import MISSING_WORDS, read_number
from kb.types.reading import NO_ZONE, CellFormat
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted

TWO_WAYS = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*(m[23])?$"
_SHOWS_MARK = {
    mark: rf"^[^\w.,]*((\d[\d{other}' ]*)?[{mark}]\d+([eE][-+]?\d+)?|\d{{1,3}}([{other}]\d{{3}}){{2,}})[^\d.,]*$"
    for mark, other in (".,", ",.")
}
CURRENCY = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]")
_DAY = np.timedelta64(1, "D")
_MARK_NAMES = {".": "point", ",": "comma"}
_QUESTIONS = {
    "number": (
        "a decimal mark or a thousands separator",
        Remedy("Say whether the decimal mark is a point or a comma", "decimal"),
    ),
    "date": ("the day or the month first", Remedy("Say whether the order is dmy or mdy", "date_order")),
}
_USUAL_MISSING = [spelled for word in MISSING_WORDS for spelled in (word, word.upper())]


class Doubt(NamedTuple):
    """A number or a date that could be read in two ways."""

    kind: str
    row: int
    text: str

    def question(self, raw: RawTable, name: str, judged: np.ndarray | None = None) -> MetalError:
        """The refusal that asks how to read it. `judged` marks the rows that `row` counts, if not all."""
        row = self.row if judged is None else int(np.flatnonzero(judged)[self.row])
        ways, remedy = _QUESTIONS[self.kind]
        return MetalError(f"{raw.cell_place(row, name)}: {quoted(self.text)} could have {ways}.", remedy)


@dataclass(frozen=True, eq=False)
class Quantity:
    """Floats, or times for dates, with NaN or NaT for a gap. A parser gives one for each distinct cell."""

    values: np.ndarray
    format: CellFormat
    remarks: tuple[Note, ...] = ()
    doubt: Doubt | None = None
    unsure: bool = False
    strays: int = 0  # cells that were neither values nor missing

    @property
    def amounts(self) -> np.ndarray:
        """Numbers as they are, and dates as days since 1970."""
        return (self.values - np.datetime64(0, "us")) / _DAY if self.format.kind == "date" else self.values

    @property
    def known_amounts(self) -> np.ndarray:
        is_missing = np.isnan(self.values)
        return self.amounts[~is_missing] if is_missing.any() else self.amounts


def finite(numbers: np.ndarray) -> np.ndarray:
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers


def are_whole(numbers: np.ndarray) -> bool:
    """Whether none has a fraction. An early one that has spares the rest."""
    return not any((np.floor(some) < some).any() for some in (numbers[:1000], numbers))


def stored_quantity(cells: pa.ChunkedArray) -> Quantity | None:
    """For cells that are stored as numbers, dates or durations."""
    if is_number(cells):
        return Quantity(finite(cells.cast(pa.float64(), safe=False).to_numpy()), CellFormat("number"))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None) or NO_ZONE
        return Quantity(cells.to_numpy().astype("datetime64[us]"), CellFormat("date", zone=zone))
    if pa.types.is_duration(cells.type):
        return Quantity(cells.to_numpy() / _DAY, CellFormat("duration"))
    return None


def plain_numbers(cells: pa.ChunkedArray, decimal: str | None = ".") -> np.ndarray | None:
    """The quick way, for a column that a program wrote; None if any cell needs a closer look."""
    if decimal != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    # Looking for gap words takes as long as the cast, so it waits until that fails.
    for prepare in (lambda some: some, lambda some: pc.if_else(pc.is_in(some, pa.array(_USUAL_MISSING)), None, some)):
        with suppress(pa.ArrowInvalid):
            prepare(cells[:50]).cast(pa.float64())  # a cast that fails is slow, so a few cells go first
            return prepare(cells).cast(pa.float64()).to_numpy()
    return None


def decimal_mark_of(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they agree."""
    marks = proven_marks(pa.array([cell.strip().encode(errors="replace") for cell in cells], pa.string()))
    return marks[0] if len(marks) == 1 else None


def mark_beside(cells: Iterable[object], given: str | None) -> str:
    """The decimal mark with which to write stored numbers among these cells, so that they are read as they were."""
    return given or decimal_mark_of({cell for cell in cells if isinstance(cell, str) and "," in cell}) or "."


def proven_marks(texts: pa.Array | pa.ChunkedArray) -> list[str]:
    """The decimal marks that some cell can only be read with."""

    def proves(some: pa.Array | pa.ChunkedArray, mark: str) -> bool:
        showing = some.filter(pc.match_substring_regex(some, _SHOWS_MARK[mark]))
        return not pc.all(pc.match_substring_regex(showing, TWO_WAYS), min_count=0).as_py()

    # The first cells usually settle it, which spares a search through the rest.
    return [mark for mark in _SHOWS_MARK if proves(texts[:100], mark) or proves(texts[100:], mark)]


def numbers_and_units(column: DistinctCells, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct value's number and unit: NaN and None where it is no number."""
    numbers = np.full(len(column.values), np.nan)
    units = np.full(len(column.values), None)
    plain = column.matching(r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$")
    plain &= ~column.matching(rf"^[-+]?[1-9]\d{{0,2}}[^\d{decimal}eE]\d{{3}}$")  # these are thousands
    pointed = pc.replace_substring(column.values.filter(pa.array(plain)), ",", ".")
    numbers[plain] = pointed.cast(pa.float64()).to_numpy()
    units[plain] = ""
    others = ~plain & ~column.valueless
    for index, text in zip(np.flatnonzero(others), column.texts(others), strict=True):
        numbers[index], units[index] = read_number(text, decimal) or (np.nan, None)
    return numbers, units


def parse_numbers(column: DistinctCells, conventions: Conventions) -> Quantity:
    decimal, remarks, doubt = _decimal_mark(column, conventions)
    numbers, units = numbers_and_units(column, decimal)
    accepted = _accepted_units(units, column.counts) if units.astype(bool).any() else ()
    if accepted:
        numbers[[unit not in accepted for unit in units]] = np.nan
    if "%" in accepted:
        remarks += (Note("percentages are read as fractions, so 50% is 0.5."),)
    elif any(accepted):
        remarks += (Note(f"read as numbers, without the unit {quoted(accepted[0])}."),)
    marks = "".join(mark for mark in ".," if (column.matching(f"[{mark}]") & ~np.isnan(numbers)).any())
    return Quantity(numbers, CellFormat("number", decimal, accepted, marks=marks), remarks, doubt)


def _accepted_units(units: np.ndarray, counts: np.ndarray) -> tuple[str, ...]:
    """The commonest unit, since 5 ms and 2 s do not compare. Only a currency may be left off some cells."""
    tally: Counter[str] = Counter()
    for unit, count in zip(units, counts.tolist(), strict=True):
        if unit is not None:
            tally[unit] += count
    ranked = [unit for unit, _ in tally.most_common()]
    named = next((unit for unit in ranked if unit), "")
    return (named, "") if CURRENCY.fullmatch(named) else (ranked[0],)


def _decimal_mark(column: DistinctCells, conventions: Conventions) -> tuple[str, tuple[Note, ...], Doubt | None]:
    """The user's word decides, then the column's other values, then the rest of the file."""
    if conventions.decimal and conventions.decimal_given:
        return conventions.decimal, (), None
    two_ways = column.matching(TWO_WAYS)
    proven = proven_marks(column.values)
    if len(proven) == 1 or not two_ways.any():
        return (proven or ["."])[0], (), None
    row, text = column.first(two_ways)
    decimal = None if proven else conventions.decimal or conventions.proven("number")
    if decimal is None:
        return ".", (), Doubt("number", row, text)
    other = "," if decimal == "." else "."
    remedy = Remedy(f"If the decimal mark is a {_MARK_NAMES[other]}, say so", "decimal", other)
    if decimal == "." and not (two_ways & column.matching(",")).any():
        return decimal, (), None
    sense = "a decimal mark" if decimal in text else "a thousands separator"
    return decimal, (Note(f"{quoted(text)} is taken to have {sense}, as suits the file.", remedy),), None
