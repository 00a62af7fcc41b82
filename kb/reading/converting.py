"""Turn the cells of a new file into an attribute's values, each cell by itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kb.model.reading import ColumnReading
from kb.model.request import ReadOptions
from kb.reading import dates, numbers
from kb.reading.cells import DistinctCells, any_match, as_text, is_number, is_text
from kb.reading.raw import Conventions, RawTable
from kb.reading.spelling import INFINITIES, MISSING_WORDS, PADDING, fold, tidy, value_label
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, quoted

MANY_UNSEEN = 0.1  # the share of a column's cells from which unseen levels get a note
_FEW_CELLS = 32  # so few are quicker in Python than in Arrow
_TRUTHS = {"false": 0, "true": 1}
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(\.(\d\d?|\d{4,}))?", re.ASCII)  # three decimals could be thousands
_PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?", re.ASCII)


class Evidence:
    """What the options say or the whole file proves about cells that can be read in two ways.

    The file is searched only when such a cell turns up, and then in full, so that no batch decides for itself.
    """

    def __init__(self, raw: RawTable, options: ReadOptions, trained: dict[str, ColumnReading]) -> None:
        self.options, self._raw, self._trained = options, raw, trained
        self._proofs: dict[str, dict[str, set[str]]] = {}

    def decimal(self, name: str) -> str | None:
        if self.options.decimal:
            return self.options.decimal
        origin = self._raw.origin
        proofs = self._search("number", numbers.proven_marks)
        if origin.format == "workbook":  # its numeric cells have a point, whatever its text has
            proofs = {name: proofs[name]}
        elif origin.format == "delimited" and origin.separator == ",":  # there, a quoted "1,2" may as well be a list
            proofs = {other: marks if other in self._trained else marks - {","} for other, marks in proofs.items()}
        return self._agreed(name, proofs)

    def date_order(self, name: str) -> str | None:
        return self._agreed(name, self._search("date", dates.proven_orders))

    def _agreed(self, name: str, proofs: dict[str, set[str]]) -> str | None:
        """The column itself counts most, then the model's other columns, then the rest."""
        for names in ([name], self._trained, proofs):
            if proven := set().union(*(proofs.get(other, ()) for other in names)):
                return proven.pop() if len(proven) == 1 else None
        return None

    def _search(self, kind: str, prove: Callable[[pa.ChunkedArray], list[str]]) -> dict[str, set[str]]:
        if kind not in self._proofs:
            trained = self._trained
            names = [name for name in self._raw.names if name not in trained or trained[name].format.kind == kind]
            self._proofs[kind] = {name: set() for name in names}
            for batch in self._raw.batches(names) if names else ():
                for name, cells in zip(names, batch, strict=True):
                    if is_text(cells) or pa.types.is_dictionary(cells.type):
                        self._proofs[kind][name].update(prove(pc.utf8_trim(as_text(cells), PADDING)))
        return self._proofs[kind]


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
            self.count += int(column.counts @ chosen)


class NewColumn:
    """Turns a new file's cells into one attribute's values, and counts those that do not fit."""

    def __init__(self, trained: ColumnReading, name: str, raw: RawTable, evidence: Evidence) -> None:
        self.trained, self._name, self._raw, self._evidence = trained, name, raw, evidence
        self._unread, self._unseen, self._other_unit, self._unit_differs = _Tally(), _Tally(), _Tally(), _Tally()
        self._n_read = 0

    def read(self, cells: pa.ChunkedArray, start: int) -> np.ndarray | pd.Categorical:
        """`start` is the first cell's row in the file."""
        if self.trained.levels:
            return self._categories(cells, start)
        if self.trained.is_text:
            texts = DistinctCells.of(cells)
            return np.where(texts.missing, None, texts.values.to_numpy(zero_copy_only=False))[texts.codes]
        values = self._plain_quantities(cells)
        if values is None:
            column = DistinctCells.of(cells)
            distinct = self._quantities(column, start)
            self._unread.add(np.isnan(distinct) & ~column.valueless & ~column.among(INFINITIES), column, start)
            values = distinct[column.codes]
        self._n_read += len(values) - int(np.count_nonzero(np.isnan(values)))
        return values

    def verdict(self) -> list[Note]:
        """Once all rows are read: the notes, or the refusal of a column that is mostly unreadable."""
        form, n_rows, notes = self.trained.format, self._raw.n_rows, []
        unread, unseen = self._unread, self._unseen
        # One slip in a column that is nearly empty is not yet the column's fault.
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
            notes.append(
                self._about(f"training never saw the level in {counted(unseen.count, 'cell')} of {n_rows:,}", unseen)
            )
        return list(map(Note, notes))

    def _about(self, cause: str, cells: _Tally) -> str:
        return f"{quoted(self._name)}: {cause}, like {quoted(cells.text)} on {self._raw.place(cells.row)}."

    def _plain_quantities(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The quick way, for stored values and for text that a program wrote. None if a cell needs a closer look."""
        kind = self.trained.format.kind
        if kind == "date" and dates.is_stored_date(cells):
            return dates.stored_dates(cells)
        if kind == "duration" and pa.types.is_duration(cells.type):
            return cells.to_numpy() / dates.DAY
        if kind == "number" and is_number(cells):
            return np.array(numbers.finite(numbers.stored_numbers(cells)))  # Arrow's own array is read-only
        if kind == "duration" or "%" in self.trained.format.units or not is_text(cells):
            return None
        if len(cells) > _FEW_CELLS:
            values = numbers.plain_numbers(cells, Conventions()) if kind == "number" else None
            if values is None or (any_match(cells, numbers.TWO_WAYS) and self._points_mark_thousands()):
                return None
            return np.array(numbers.finite(values))
        pattern, dtype = (_PLAIN_DATE, "datetime64[us]") if kind == "date" else (_PLAIN_NUMBER, "float64")
        texts = cells.to_pylist()
        try:
            return np.array(texts, dtype) if all(text and pattern.fullmatch(text) for text in texts) else None
        except ValueError:  # an impossible date
            return None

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
        for word, number in _TRUTHS.items():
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
            raise self._unsettled(column, with_comma, start, numbers.two_way_number, numbers.NAME_THE_MARK)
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
            raise self._unsettled(column, unsettled, start, dates.two_way_date, remedy)
        return stamps

    def _unsettled(
        self, column: DistinctCells, chosen: np.ndarray, start: int, why: Callable[[str], str], remedy: Remedy
    ) -> MetalError:
        row, text = column.first(chosen)
        return MetalError(
            f"{self._raw.place(start + row).capitalize()}, column {quoted(self._name)}: {why(text)}.", remedy
        )

    def _categories(self, cells: pa.ChunkedArray, start: int) -> pd.Categorical:
        known = _known_levels(self.trained)
        is_text_level = self.trained.format.kind == "text"
        if len(cells) <= _FEW_CELLS and (is_text_level or (is_number(cells) and self.trained.format.kind == "number")):
            texts = [(text or "").strip(PADDING) for text in _level_texts(cells).to_pylist()]
            if None not in (few := list(map(known.code, texts))):
                return pd.Categorical.from_codes(np.array(few), dtype=known.dtype, validate=False)
        column = DistinctCells.of(_level_texts(cells))
        texts = column.values.to_pylist()
        codes = list(map(known.code, texts)) if is_text_level else self._codes_by_value(cells, column, start)
        self._unseen.add(np.array([code is None for code in codes]), column, start)
        levels = dict(known.exact)
        codes = [
            levels.setdefault(text, len(levels)) if code is None else code
            for text, code in zip(texts, codes, strict=True)
        ]
        dtype = known.dtype if len(levels) == len(known.exact) else pd.CategoricalDtype(list(levels))
        return pd.Categorical.from_codes(np.array(codes)[column.codes], dtype=dtype, validate=False)

    def _codes_by_value(self, cells: pa.ChunkedArray, column: DistinctCells, start: int) -> list[int | None]:
        """For levels that are numbers or dates, however the cells spell them."""
        values = self._plain_quantities(cells)
        values = self._quantities(column, start) if values is None else values[column.some_rows()]
        known, gaps = _known_levels(self.trained), column.valueless | column.among(INFINITIES)
        return [
            -1 if gap else None if np.isnan(value) else known.code(value_label(value))
            for value, gap in zip(values, gaps, strict=True)
        ]


def _level_texts(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_float64(cells.type):  # Arrow would write a long code with an exponent
        return as_text(cells.dictionary_encode())
    return as_text(cells)


class _KnownLevels:
    """Finds a training level by its text, else by what the text means, where only one level means that."""

    def __init__(self, trained: ColumnReading) -> None:
        self.dtype = pd.CategoricalDtype(list(trained.levels))
        self.exact = {level: code for code, level in enumerate(trained.levels)}
        self._folded = trained.format.folded
        self._by_meaning: dict[object, int | None] = {}
        for level, code in self.exact.items():
            meaning = self._meaning(level)
            self._by_meaning[meaning] = None if meaning in self._by_meaning else code
        if any(isinstance(meaning, float) and code is None for meaning, code in self._by_meaning.items()):
            # Training kept 3.1 and 3.10 apart, so 3.20 is not 3.2 either.
            self._by_meaning = {key: code for key, code in self._by_meaning.items() if not isinstance(key, float)}

    def code(self, text: str) -> int | None:
        """-1 for a gap, and None for an unseen level."""
        if text in self.exact:
            return self.exact[text]
        return -1 if text.lower() in MISSING_WORDS else self._by_meaning.get(self._meaning(text))

    def _meaning(self, text: str) -> object:
        """The same for 1, 1.0, 01 and TRUE, for a date with and without midnight, and for folded spellings."""
        if whole := re.fullmatch(r"([-+]?\d{1,100})([.,]0{1,2}|[.,]0{4,}|\.000)?", text):
            return int(whole[1])
        if re.fullmatch(r"[-+]?\d{0,30}[.,]\d+", text):
            return float(np.float32(text.replace(",", ".")))  # a stored level may have had single precision
        if text.lower() in _TRUTHS:
            return _TRUTHS[text.lower()]
        text = re.sub(r"(?<=\d{4}-\d\d-\d\d)[T ]00:00:00(\.0+)?Z?$", "", text)
        return fold(text) if self._folded else tidy(text)


_known_levels = lru_cache(maxsize=4096)(_KnownLevels)  # a model may be called row by row
