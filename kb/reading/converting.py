"""Turn the cells of a new file into an attribute's values, each cell by itself."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kb.reading import date_keys, dates, limits, numbers
from kb.reading.cells import DistinctCells, any_match, in_full_digits, is_text
from kb.reading.evidence import FormatEvidence
from kb.reading.levels import known_levels, truths
from kb.reading.raw import RawTable
from kb.reading.roles import TEXT_DTYPE
from kb.reading.spelling import INFINITIES, value_label
from kb.types.reading import NO_ZONE, SEVERAL_ZONES, UTC, ColumnReading, Origin
from solver.errors import MetalError, Note
from solver.names import counted, quoted

_LARGEST_FRACTION = 2  # where training had at most 100%, a larger number is a percentage that has lost its sign
_FEW_CELLS = 32  # so few are read in Python, which for a single row takes under half of Arrow's time
_BESIDE_DECIMAL_COMMAS = ";\t"  # the separators of files in which a point may well mark thousands
_MICROSECONDS_A_DAY = 86_400e6
_PLAIN_TEXTS = {
    "number": (re.compile(r"-?\d{1,15}(\.(\d\d?|\d{4,}))?", re.ASCII), "float64"),  # 3 decimals could be thousands
    "date": (re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?", re.ASCII), "datetime64[us]"),
}


@dataclass
class _Tally:
    """How many cells of one sort there are, and the row and text of the first."""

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

    def __init__(
        self, trained: ColumnReading, name: str, raw: RawTable, evidence: FormatEvidence, origin: Origin
    ) -> None:
        self.trained = trained
        self._name = name
        self._raw = raw
        self._evidence = evidence
        self._trained_separator = origin.separator
        self._unread = _Tally()
        self._unseen = _Tally()
        self._other_unit = _Tally()
        self._unit_differs = _Tally()
        self._with_offset = _Tally()
        self._serial = _Tally()
        self._n_read = 0
        self._key_format = next((form for form in trained.format.date_formats if form in date_keys.KEY_PERIODS), None)

    def read(self, cells: pa.ChunkedArray, start: int) -> np.ndarray | pd.api.extensions.ExtensionArray:
        """The attribute's values. `start` is the first cell's row in the file."""
        values = self._values(cells, start)
        is_missing = pd.isna(values)
        self._n_read += len(values) - int(np.count_nonzero(is_missing))
        if self.trained.typical is None or not is_missing.any():
            return values
        if isinstance(values, pd.Categorical):
            return values.fillna(self.trained.typical)
        return np.where(is_missing, self._typical(), values)

    def _typical(self) -> Any:
        typical = self.trained.typical
        if isinstance(typical, float) and self.trained.format.kind == "date":
            return np.datetime64(round(typical * _MICROSECONDS_A_DAY), "us")
        return typical

    def _values(self, cells: pa.ChunkedArray, start: int) -> np.ndarray | pd.api.extensions.ExtensionArray:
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
            strays = column.strays(distinct)
            if self._key_format:
                strays &= ~date_keys.stands_for_no_date(column)
            self._unread.add(strays, column, start)
            values = distinct[column.codes]
        return values

    def verdict(self) -> list[Note]:
        """Once all rows are read: the notes, or the refusal of a column that is mostly unreadable."""
        form = self.trained.format
        n_rows = self._raw.n_rows
        notes = []
        unread = self._unread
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
        notes += self.unseen_notes()
        if self._with_offset.count:
            notes.append(self._about("training's times had no zone, so offsets are passed over", self._with_offset))
        if self._serial.count:
            notes.append(self._about("numbers are read as a spreadsheet's serial numbers for dates", self._serial))
        return [*notes, *self.missing_value_notes()]

    def unseen_notes(self) -> list[Note]:
        """The note on levels that training lacked, if there are any."""
        cells = f"{counted(self._unseen.count, 'cell')} of {self._raw.n_rows:,}"
        cause = f"training never saw the level, or too seldom, in {cells}"
        return [self._about(cause, self._unseen)] if self._unseen.count else []

    def missing_value_notes(self) -> list[Note]:
        name = quoted(self._name)
        n_missing = self._raw.n_rows - self._n_read
        effect = "The model has to guess there"
        if self.trained.typical is not None:
            typical = quoted(self._typical()) if self.trained.levels else value_label(self._typical())
            effect = f"The typical value, {typical}, stands in"
        is_by_chance = n_missing < limits.MIN_ROWS if self.trained.has_gaps else n_missing == 1
        if not self._n_read and not is_by_chance:
            cause = f"{name} is empty in every row, so no prediction takes it into account. {effect}."
            return [Note(cause, "Fill it in, or fit a model without it", level="warning")]
        if n_missing and not self.trained.has_gaps:
            return [Note(f"{name} has {counted(n_missing, 'missing value')}, and had none in training. {effect}.")]
        return []

    def _about(self, cause: str, cells: _Tally) -> Note:
        return Note(f"{quoted(self._name)}: {cause}, like {quoted(cells.text)} on {self._raw.place(cells.row)}.")

    def _plain_quantities(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The values of stored cells or of text that a program wrote, read quickly. None if a cell needs more care."""
        form = self.trained.format
        if stored := numbers.stored_quantity(cells):
            suits_zone = form.zone == UTC or (stored.format.zone == NO_ZONE) == (form.zone == NO_ZONE)
            suits_unit = not (form.is_share and (np.abs(stored.amounts) > _LARGEST_FRACTION).any())
            return stored.values if stored.format.kind == form.kind and suits_zone and suits_unit else None
        if form.kind == "duration" or "%" in form.units or not is_text(cells) or form.zone not in (UTC, NO_ZONE):
            return None
        if len(cells) <= _FEW_CELLS:
            pattern, dtype = _PLAIN_TEXTS[form.kind]
            texts = cells.to_pylist()
            with suppress(ValueError):  # an impossible date
                return np.array(texts, dtype) if all(pattern.fullmatch(text or "") for text in texts) else None
        values = numbers.plain_numbers(cells) if form.kind == "number" else None
        if values is None or (any_match(cells, numbers.TWO_WAYS) and self._decimal_marks(".") != {"."}):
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
        values, units = numbers.numbers_and_units(column, ".")
        if (with_decimal_comma := self._with_decimal_comma(column, start)).any():
            values[with_decimal_comma] = numbers.numbers_and_units(column, ",")[0][with_decimal_comma]
        for word, number in truths(self.trained.format).items():
            values[column.among([word])] = number
        if self.trained.format.is_share:
            units[(units == "") & (np.abs(values) > _LARGEST_FRACTION)] = "unknown"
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
        two_ways = column.matching(numbers.TWO_WAYS)
        chosen = np.zeros(len(two_ways), dtype=bool)
        for written in ".," if two_ways.any() else "":
            cells = two_ways & column.matching(f"[{written}]")
            if cells.any() and self._agreed(self._decimal_marks(written), "number", cells, column, start) == ",":
                chosen |= cells
        return chosen

    def _decimal_marks(self, written: str) -> set[str]:
        """The decimal marks that training and the file suggest for a cell like 1.250 that is written with this mark.

        Neither overrules the other, so other rows can get a cell refused, but never change its value.
        """
        if self._raw.conventions.decimal_given:
            return {self._raw.conventions.decimal or "."}
        form = self.trained.format
        origin = self._raw.origin
        as_trained = form.decimal if written in form.marks else None
        if written == "." and origin.format == "delimited" and origin.separator in _BESIDE_DECIMAL_COMMAS:
            is_same_export = origin.separator == self._trained_separator
            as_trained = as_trained if is_same_export or as_trained == "," else None
        elif written == "." and (as_trained is None or origin.format == "workbook"):
            as_trained = "."
        return set(filter(None, (as_trained, self._evidence.proven("number", self._name))))

    def _dates(self, column: DistinctCells, start: int) -> np.ndarray:
        zone = self.trained.format.zone
        has_offset = column.matching(dates.WITH_OFFSET)
        if zone == NO_ZONE:
            self._with_offset.add(has_offset & ~column.matching(r"(?i)([a-z]|[-+][0:]+)$"), column, start)
            return self._clock_times(dates.without_offsets(column), start)
        stamps = self._clock_times(column, start)
        local = ~has_offset & ~np.isnat(stamps)
        if local.any() and zone == SEVERAL_ZONES:
            row, text = column.first(local)
            cause = f"{quoted(text)} has no offset from UTC, and training's times had several"
            raise MetalError(f"{self._raw.cell_place(start + row, self._name)}: {cause}.", "Add it, as in 09:30+02:00")
        if local.any() and zone != UTC:
            stamps[local] = dates.in_utc(stamps[local], zone)
        return stamps

    def _clock_times(self, column: DistinctCells, start: int) -> np.ndarray:
        """Each distinct cell's date, be it written as one, as a key like 20240131 or as a serial number."""
        serial = dates.serial_dates(column, self.trained.format.first_year)
        is_serial = ~np.isnat(serial)
        self._serial.add(is_serial, column, start)
        keyed = date_keys.parse_date_keys(column, self._key_format or date_keys.DAY_KEY)
        written = self._dates_in_order(column, start)
        return np.where(is_serial, serial, np.where(np.isnat(keyed), written, keyed))

    def _dates_in_order(self, column: DistinctCells, start: int) -> np.ndarray:
        """Each distinct cell's date. Training's order of day and month must not disagree with what the file proves."""
        form = self.trained.format
        given = self._raw.conventions.date_order
        parsed = dates.dates_in_order(column, given or "dmy", form)
        if given or not any(map(dates.day_and_month, (*form.date_formats, *parsed.format.date_formats))):
            return parsed.values
        readings = {"dmy": parsed.values, "mdy": dates.dates_in_order(column, "mdy", form).values}
        stamps = np.where(np.isnat(readings["dmy"]), readings["mdy"], readings["dmy"])
        differing = dates.differing_dates(readings["dmy"], readings["mdy"])
        trained_orders = filter(None, map(dates.day_and_month, form.date_formats))
        as_trained = {".": "dmy"} | {separator: order for order, separator in trained_orders}
        for separator in "-/." if differing.any() else "":
            if (cells := differing & column.matching(rf"^\D*\d+[{separator}]")).any():
                orders = set(filter(None, (as_trained.get(separator), self._evidence.proven("date", self._name))))
                stamps[cells] = readings[self._agreed(orders, "date", cells, column, start)][cells]
        return stamps

    def _agreed(self, ways: set[str], kind: str, cells: np.ndarray, column: DistinctCells, start: int) -> str:
        """The one way in which to read these cells. If there are two or none, the user is asked."""
        if len(ways) == 1:
            return ways.pop()
        row, text = column.first(cells)
        raise numbers.Doubt(kind, start + row, text).question(self._raw, self._name)

    def _categories(self, cells: pa.ChunkedArray, start: int) -> pd.Categorical:
        known = known_levels(self.trained)
        spelled = in_full_digits(cells)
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
        missing = column.valueless | column.among(INFINITIES)
        return [
            "" if missing[at] else None if np.isnan(value) else value_label(value) for at, value in enumerate(values)
        ]
