"""Read a column of text as numbers, however they are written."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.data.cells import Distinct
from kb.data.grid import Conventions
from kb.data.recipe import Reading
from kb.data.spelling import MISSING_WORDS, read_number
from solver.names import quoted

_TWO_WAYS = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"
_SHOWS_MARK = {
    mark: rf"^[^\w.,]*((\d[\d{other}' ]*)?[{mark}]\d+([eE][-+]?\d+)?|\d{{1,3}}([{other}]\d{{3}}){{2,}})[^\d.,]*$"
    for mark, other in (".,", ",.")
}
_CURRENCY = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]")
_USUAL_GAPS = [spelled for word in MISSING_WORDS for spelled in (word, word.upper())]


@dataclass(frozen=True, eq=False)
class Parsed:
    """A number for each distinct value, or NaN, and what the user should hear about them."""

    numbers: np.ndarray
    reading: Reading
    remarks: tuple[str, ...] = ()
    doubt: tuple[int, str] | None = None  # a row that could be read in two ways, and a message that says so


def plain_numbers(cells: pa.ChunkedArray, conventions: Conventions) -> np.ndarray | None:
    """The quick way, for a column that a program wrote; None if any cell needs a closer look."""
    if conventions.decimal != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    gaps = pc.is_in(cells, pa.array(_USUAL_GAPS))
    if pc.any(gaps).as_py():
        cells = pc.if_else(gaps, None, cells)
    try:
        cells[:50].cast(pa.float64())  # a cast that fails is slow, so most fail here
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def decimal_mark_of(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they agree."""
    telling = [cell for cell in map(str.strip, cells) if not re.match(_TWO_WAYS, cell)]
    marks = [mark for mark, pattern in _SHOWS_MARK.items() if any(map(re.compile(pattern).match, telling))]
    return marks[0] if len(marks) == 1 else None


def parse_numbers(column: Distinct, conventions: Conventions) -> Parsed:
    decimal, remarks, doubt = _decimal_mark(column, conventions)
    numbers = np.full(len(column.values), np.nan)
    plain = column.matching(rf"^[-+]?(\d+[{decimal}]?\d*|[{decimal}]\d+)([eE][-+]?\d+)?$")
    pointed = pc.replace_substring(column.values.filter(pa.array(plain)), ",", ".")
    numbers[plain] = pointed.cast(pa.float64()).to_numpy()

    others = ~plain & ~column.valueless
    units = np.full(len(plain), None)
    units[plain] = ""
    for index, text in zip(np.flatnonzero(others), column.texts(others), strict=True):
        numbers[index], units[index] = read_number(text, decimal) or (np.nan, None)
    if np.isnan(numbers[others]).all():
        return Parsed(numbers, Reading("number", decimal), remarks, doubt)

    accepted = _accepted_units(units, column.counts)
    numbers[[unit not in accepted for unit in units]] = np.nan
    if accepted[0] == "%":
        remarks += ("percentages are read as fractions, so 50% is 0.5",)
    elif accepted[0]:
        remarks += (f"read as numbers, without the unit {quoted(accepted[0])}",)
    return Parsed(numbers, Reading("number", decimal, accepted), remarks, doubt)


def _accepted_units(units: np.ndarray, counts: np.ndarray) -> tuple[str, ...]:
    """The commonest unit, since 5 ms and 2 s do not compare. Only a currency may be left off some cells."""
    tally: Counter[str] = Counter()
    for unit, count in zip(units, counts.tolist(), strict=True):
        if unit is not None:
            tally[unit] += count
    ranked = [unit for unit, _ in tally.most_common()]
    named = next((unit for unit in ranked if unit), "")
    return (named, "") if _CURRENCY.fullmatch(named) else (ranked[0],)


def _decimal_mark(column: Distinct, conventions: Conventions) -> tuple[str, tuple[str, ...], tuple[int, str] | None]:
    """The user's word decides, then the column's other values, then the rest of the file."""
    if conventions.decimal and conventions.decimal_given:
        return conventions.decimal, (), None
    two_ways = column.matching(_TWO_WAYS)
    proven = [mark for mark, pattern in _SHOWS_MARK.items() if (column.matching(pattern) & ~two_ways).any()]
    if len(proven) == 1 or not two_ways.any():
        return (proven or ["."])[0], (), None
    row, text = column.first(two_ways)
    decimal = conventions.decimal or "."
    if conventions.decimal is None or proven:
        return decimal, (), (row, f"{quoted(text)} could have a decimal mark or a thousands separator")
    if decimal == "." and not (two_ways & column.matching(",")).any():
        return decimal, (), None
    sense = "a decimal mark" if decimal in text else "a thousands separator"
    return decimal, (f"{quoted(text)} is taken to have {sense}, as suits the file; --decimal changes that",), None
