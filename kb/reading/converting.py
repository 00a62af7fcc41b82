"""Turn the cells of a new file into an attribute's values, each cell by itself."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from kb.reading import dates, numbers
from kb.reading.cells import DistinctCells, any_match, in_full_digits, is_text
from kb.reading.evidence import Evidence
from kb.reading.levels import TRUTHS, known_levels
from kb.reading.raw import RawTable
from kb.reading.roles import TEXT_DTYPE
from kb.reading.spelling import INFINITIES, value_label
from kb.types.reading import ColumnReading
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, quoted

MANY_UNSEEN = 0.1  # the share of a column's cells from which unseen levels get a note
_FEW_CELLS = 32  # so few are read in Python, which for a single row takes under half of Arrow's time
_PLAIN_TEXTS = {
    "number": (re.compile(r"-?\d{1,15}(\.(\d\d?|\d{4,}))?", re.ASCII), "float64"),  # 3 decimals could be thousands
    "date": (re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?", re.ASCII), "datetime64[us]"),
}


@dataclass
class _Tally:
    """Cells of one sort: how many, and the first."""

    count: int = 0
    row: int = 0
    text: str = ""

    def add(self, chosen: np.ndarray, column: DistinctCells, start: int) -> None:
        if chosen.any():
            if not self.count:
                row, self.text = column.first(chosen)
                self.row = start + row
            self.count += column.count(chosen)


class NewColumn:
    """Turns a new file's cells into one attribute's values, and counts those that do not fit."""

    def __init__(self, trained: ColumnReading, name: str, raw: RawTable, evidence: Evidence) -> None:
        self.trained, self._name, self._raw, self._evidence = trained, name, raw, evidence
        self._unread, self._unseen, self._other_unit, self._unit_differs = _Tally(), _Tally(), _Tally(), _Tally()
        self._n_read = 0

    def read(self, cells: pa.ChunkedArray, start: int) -> np.ndarray | pd.api.extensions.ExtensionArray:
        """`start` is the first cell's row in the file."""
        if self.trained.levels:
            return self._categories(cells, start)
        if self.trained.is_text:
            texts = DistinctCells.of(in_full_digits(cells))
            filled = np.where(texts.missing, None, texts.values.to_numpy(zero_copy_only=False))
            return pd.array(filled[texts.codes], TEXT_DTYPE)
        values = self._plain_quantities(cells)
        if values is None:
            column = DistinctCells.of(cells)
            distinct = self._quantities(column, start)
            self._unread.add(column.strays(distinct), column, start)
            values = distinct[column.codes]
        self._n_read += len(values) - int(np.count_nonzero(np.isnan(values)))
        return values

    def verdict(self) -> list[Note]:
        """Once all rows are read: the notes, or the refusal of a column that is mostly unreadable."""
        form, n_rows, notes = self.trained.format, self._raw.n_rows, []
        unread, unseen = self._unread, self._unseen
        # One or two bad cells do not refuse a column that is otherwise empty.
        if unread.count > self._n_read and (unread.count > 2 or 2 * unread.count > n_rows) and not form.mostly_unread:
            if 2 * self._other_unit.count > unread.count:
                unit = f"in {quoted(form.units[0])}" if any(form.units) else "without a unit"
                cause = f"the model learned from numbers {unit}, but most cells have another unit"
                raise MetalError(self._about(cause, self._other_unit), f"Give the values {unit}, as in training")
            cause = f"the model needs {form.kind}s, but most cells hold none"
            raise MetalError(self._about(cause, unread), "Check that it is the right column, and correct its cells")
        if unread.count:
            what = f"{form.kind} in the model's unit" if self._other_unit.count else form.kind
            notes.append(self._about(f"no {what} in {counted(unread.count, 'cell')}, counted as missing", unread))
        if self._unit_differs.count and not self.trained.levels:
            sense = "numbers with no % are read as fractions" if "%" in form.units else "the currency is passed over"
            notes.append(self._about(sense, self._unit_differs))
        if unseen.count >= MANY_UNSEEN * n_rows:
            cause = f"training never saw the level in {counted(unseen.count, 'cell')} of {n_rows:,}"
            notes.append(self._about(cause, unseen))
        return list(map(Note, notes))

    def _about(self, cause: str, cells: _Tally) -> str:
        return f"{quoted(self._name)}: {cause}, like {quoted(cells.text)} on {self._raw.place(cells.row)}."

    def _plain_quantities(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The quick way, for stored values and for text that a program wrote. None if a cell needs a closer look."""
        form = self.trained.format
        if stored := numbers.stored_quantity(cells):
            return stored.values if stored.format.kind == form.kind else None
        if form.kind == "duration" or "%" in form.units or not is_text(cells):
            return None
        if len(cells) <= _FEW_CELLS:
            (pattern, dtype), texts = _PLAIN_TEXTS[form.kind], cells.to_pylist()
            with suppress(ValueError):  # an impossible date
                return np.array(texts, dtype) if all(pattern.fullmatch(text or "") for text in texts) else None
        values = numbers.plain_numbers(cells) if form.kind == "number" else None
        if values is None or (any_match(cells, numbers.TWO_WAYS) and self._points_mark_thousands()):
            return None
        return numbers.finite(values)

    def _quantities(self, column: DistinctCells, start: int) -> np.ndarray:
        """A value for each distinct cell."""
        if self.trained.format.kind == "date":
            return self._dates(column, start)
        if self.trained.format.kind == "duration":
            return dates.parse_durations(column).values
        return self._numbers(column, start)

    def _numbers(self, column: DistinctCells, start: int) -> np.ndarray:
        accepted = self.trained.format.units
        values, units = numbers.numbers_and_units(column, self._evidence.options.decimal or ".")
        if (with_decimal_comma := self._with_decimal_comma(column, start)).any():
            values[with_decimal_comma] = numbers.numbers_and_units(column, ",")[0][with_decimal_comma]
        for word, number in TRUTHS.items():
            values[column.among([word])] = number
        for unit in set(units.tolist()) - {None, *accepted}:
            chosen = units == unit
            if unit and (any(accepted) or not numbers.CURRENCY.fullmatch(unit)):
                self._other_unit.add(chosen, column, start)
                values[chosen] = np.nan
            elif unit or "%" in accepted:
                self._unit_differs.add(chosen, column, start)
        return numbers.finite(values)

    def _with_decimal_comma(self, column: DistinctCells, start: int) -> np.ndarray:
        """Those of the cells like 1,250 and 1.250 in which a comma is the decimal mark and a point marks thousands."""
        two_ways, form = column.matching(numbers.TWO_WAYS), self.trained.format
        if not two_ways.any():
            return two_ways
        with_comma, mark = two_ways & column.matching(","), self._evidence.decimal(self._name)
        if with_comma.any() and not mark and "," not in form.marks:
            raise MetalError(self._two_ways(column, with_comma, start, numbers.two_way_number), numbers.NAME_THE_MARK)
        return two_ways & np.where(with_comma, (mark or form.decimal) == ",", self._points_mark_thousands())

    def _points_mark_thousands(self) -> bool:
        if mark := self._evidence.decimal(self._name):
            return mark == ","
        form = self.trained.format
        return form.decimal == "," and "." in form.marks and self._raw.origin.format != "workbook"

    def _dates(self, column: DistinctCells, start: int) -> np.ndarray:
        formats, given = self.trained.format.date_formats, self._evidence.options.date_order
        parsed = dates.dates_in_order(column, given or "dmy", formats)
        if given or not any(map(dates.day_and_month, (*formats, *parsed.format.date_formats))):
            return parsed.values
        day_first, month_first = parsed.values, dates.dates_in_order(column, "mdy", formats).values
        stamps = np.where(np.isnat(day_first), month_first, day_first)
        unsettled = dates.differing_dates(day_first, month_first)
        if not unsettled.any():
            return stamps
        proven = self._evidence.date_order(self._name)
        for order, separator in [(proven, "-/.")] if proven else filter(None, map(dates.day_and_month, formats)):
            settled = unsettled & column.matching(rf"^\D*\d+[{separator}]")
            stamps[settled] = (day_first if order == "dmy" else month_first)[settled]
            unsettled &= ~settled
        if unsettled.any():
            remedy = Remedy("Say whether the order is dmy or mdy", "date_order")
            raise MetalError(self._two_ways(column, unsettled, start, dates.two_way_date), remedy)
        return stamps

    def _two_ways(self, column: DistinctCells, chosen: np.ndarray, start: int, why: Callable[[str], str]) -> str:
        row, text = column.first(chosen)
        return f"{self._raw.cell_place(start + row, self._name)}: {why(text)}."

    def _categories(self, cells: pa.ChunkedArray, start: int) -> pd.Categorical:
        known, spelled = known_levels(self.trained), in_full_digits(cells)
        by_text = self.trained.format.kind == "text"
        if by_text and len(cells) <= _FEW_CELLS and None not in (exact := [*map(known.exact.get, spelled.to_pylist())]):
            return pd.Categorical.from_codes(np.array(exact), dtype=known.dtype, validate=False)
        column = DistinctCells.of(spelled)
        texts = column.values.to_pylist()
        meanings = texts if by_text else self._value_labels(cells, column, start)
        found = [None if meaning is None else known.code(meaning) for meaning in meanings]
        self._unseen.add(np.array([code is None for code in found]), column, start)
        levels = dict(known.exact)  # unseen levels are added after these
        codes = [levels.setdefault(texts[at], len(levels)) if code is None else code for at, code in enumerate(found)]
        dtype = known.dtype if len(levels) == len(known.exact) else pd.CategoricalDtype(list(levels))
        return pd.Categorical.from_codes(np.array(codes)[column.codes], dtype=dtype, validate=False)

    def _value_labels(self, cells: pa.ChunkedArray, column: DistinctCells, start: int) -> list[str | None]:
        """For levels that are numbers or dates: each distinct cell as training would name it, or None if it is text."""
        values = self._plain_quantities(cells)
        values = self._quantities(column, start) if values is None else values[column.some_rows()]
        gaps = column.valueless | column.among(INFINITIES)
        return ["" if gaps[at] else None if np.isnan(value) else value_label(value) for at, value in enumerate(values)]
