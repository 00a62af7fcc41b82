"""Decide, from all its cells, whether a column holds numbers, dates or text."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.data.cells import Distinct, is_number, is_text
from kb.data.dates import date_format, parse_dates, stored_days
from kb.data.grid import Conventions
from kb.data.numbers import Parsed, parse_numbers, plain_numbers
from kb.data.recipe import Reading
from kb.data.spelling import INFINITIES, read_number
from solver.names import counted, quoted

STRAY_SHARE = 0.05  # of cells that may be something else in a column of numbers or dates
_FEW_VALUES = 10  # among so few, "3+" beside 0, 1 and 2 is a level, not a slip
_SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_LARGEST_EXACT = 2.0**53


@dataclass(frozen=True, eq=False)
class Quantity:
    """Numbers, or dates as days; a gap is NaN."""

    values: np.ndarray
    reading: Reading
    remarks: tuple[str, ...] = ()
    unsure: bool = False
    strays: int = 0  # cells that were neither values nor gaps


@dataclass(frozen=True, eq=False)
class Text:
    cells: Distinct
    declared: bool = False  # the source calls them categories
    remarks: tuple[str, ...] = ()  # why they are not numbers, where they might have been


def type_column(cells: pa.ChunkedArray, conventions: Conventions, *, insist: bool = False) -> Quantity | Text:
    """With `insist`, a column that has any numbers or dates is read as such."""
    if is_number(cells):
        return Quantity(_finite(cells.cast(pa.float64(), safe=False).to_numpy()), Reading("number"))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Quantity(stored_days(cells), Reading("date"))
    if pa.types.is_duration(cells.type):
        return Quantity(cells.to_numpy() / np.timedelta64(1, "D"), Reading("duration"))
    declared = pa.types.is_dictionary(cells.type)
    if declared and not insist:
        return Text(Distinct.of(cells), declared=True)
    if is_text(cells) and (numbers := plain_numbers(cells, conventions)) is not None:
        if insist or not _are_codes(cells, numbers):
            return Quantity(_finite(numbers), Reading("number"))
        remark = "its digits look like codes, not amounts; if they are amounts, give --as-numeric"
        return Text(Distinct.of(cells), remarks=(remark,))
    column = Distinct.of(cells)
    if column.could_be(date_format):
        return _judge(column, parse_dates(column, conventions.date_order), insist)
    if insist or column.could_be(lambda text: read_number(text, ".")):
        return _judge(column, parse_numbers(column, conventions), insist)
    return Text(column)


def _finite(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers


def _are_codes(cells: pa.ChunkedArray, numbers: np.ndarray) -> bool:
    """Digits of one length with leading zeros, like postcodes, or too many digits for a float to tell apart."""
    if (np.floor(numbers) < numbers).any():
        return False
    known = cells.filter(pa.array(np.isfinite(numbers)))
    if not len(known) or not pc.all(pc.ascii_is_decimal(known)).as_py():
        return False
    shortest, longest = pc.min_max(pc.binary_length(known)).as_py().values()
    padded = shortest == longest > 2 and pc.any(pc.starts_with(known, "0")).as_py()
    return bool(padded or np.nanmax(_finite(numbers)) > _LARGEST_EXACT)


def _judge(column: Distinct, parsed: Parsed, insist: bool) -> Quantity | Text:
    read = np.isfinite(parsed.numbers)
    errors = column.among(_SHEET_ERRORS)
    stray = ~read & ~column.valueless & ~column.among(INFINITIES)
    n_read, n_strays = int(column.counts @ read), int(column.counts @ stray)
    n_words = int(column.counts @ (stray & ~errors))
    quantity = Quantity(_finite(parsed.numbers)[column.codes], parsed.reading, parsed.remarks, strays=n_strays)
    kind = parsed.reading.kind
    if not n_read:
        return Text(column)
    if n_words and not insist:
        tolerable = n_words <= max(1, STRAY_SHARE * (n_read + n_words)) and read.sum() >= _FEW_VALUES
        if not tolerable:
            example = quoted(column.first(stray & ~errors)[1])
            remark = f"mostly {kind}s, but read as text because of cells like {example}; --as-numeric makes those gaps"
            return Text(column, remarks=(remark,) if n_read > n_words else ())
    if n_strays:
        example = quoted(column.first(stray)[1])
        remark = f"no {kind} in {counted(n_strays, 'cell')}, like {example}, counted as missing"
        quantity = replace(quantity, remarks=(*quantity.remarks, remark), unsure=not insist)
    if parsed.doubt:
        choice = "day first, unless you give --date-order mdy"
        if kind == "number":
            choice = "with a decimal point, unless you give --decimal ,"
        if kind == "number" and parsed.reading.decimal == ",":
            choice = "with a decimal comma, unless you give --decimal ."
        quantity = replace(
            quantity, remarks=(*quantity.remarks, f"{parsed.doubt[1]}; it is read {choice}"), unsure=True
        )
    return quantity
