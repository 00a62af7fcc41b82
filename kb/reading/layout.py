"""Find the table in a text file or a sheet: its header, and what above, beside and below it is not data."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import numpy as np

from kb.reading.cells import DistinctCells, are_blank
from kb.reading.dates import date_format, is_duration
from kb.reading.numbers import parse_numbers
from kb.reading.raw import RawTable, unnamed
from kb.reading.spelling import INFINITIES, MISSING_WORDS, PADDING, PLACEHOLDERS, read_number
from kb.types.reading import Reading
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, loose, matching_names, quoted

TAIL_ROWS = 10
TOP_ROWS = 100
_JUDGED_COLUMNS = 60
_SMALL_TABLE = 12  # rows; too few to show that a labelled row of words is not data
_MISSING = frozenset(MISSING_WORDS + PLACEHOLDERS + INFINITIES)
_REMARK = re.compile(r"#|.*:$")  # how a comment or an export's detail starts its row
_DASHES = re.compile(r":?-{3,}:?|")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale?|totaal|average|mean|合计|合計):?", re.IGNORECASE)
_PROSE = re.compile(r"```|[#*(©]|.*: |(\S+ ){3}|\d+ (rows?|records?)\b")
_UNIT = re.compile(
    r"(in )?([kcmµ]?(g|m|l|s|w|wh|v|pa|j|hz)[23²³]?(/\w+)?|h|min|secs?|lbs?|oz|ft|mph|bpm|mmhg|bar|°[cf]?|%|percent"
    r"|[$€£¥]|eur|usd|gbp|chf|pcs|units|(year|month|week|day|hour|minute|second)s)",
    re.IGNORECASE,
)
_TRIED_SUMS = 5

Cells = Sequence[str]  # one row of the file
Tail = Sequence[tuple[int, Cells]]  # the last rows that are not empty, each with its index


@dataclass(frozen=True)
class Header:
    headings: tuple[str, ...]  # one for each column; empty where the file has none
    body: int  # index of the row below the header and any row of units
    notes: tuple[Note, ...]
    units: tuple[tuple[str, str], ...] = ()  # the heading and the unit of each numeric column that has one


def is_blank(row: Cells) -> bool:
    return not any(cell.strip(PADDING) for cell in row)


def count_known_names(rows: Iterable[Cells], trained: Reading) -> list[int]:
    """For each row, how many of a model's attributes it names."""
    known = set(map(loose, trained.input_names))
    return [len(known.intersection(loose(cell.strip(PADDING)) for cell in row)) for row in rows]


def find_header(top: Sequence[Cells], lines: Sequence[int], header_row: int | None, trained: Reading | None) -> Header:
    """The header among a file's `top` rows, which start on these `lines`.

    The user's `header_row` decides, then the names of training, then the look of the rows.
    """
    filled = [index for index, row in enumerate(top) if not is_blank(row)]
    if not filled:
        raise MetalError("The file is empty.", "Check that it was saved or exported in full")
    if header_row:
        filled = [index for index in filled if lines[index] >= header_row]
        if not filled or lines[filled[0]] != header_row:
            remedy = Remedy("Give the row that holds the names", "header_row")
            raise MetalError(f"Row {header_row} is empty or past the end.", remedy)
    rows = [[cell.strip(PADDING) for cell in top[index]] for index in filled]
    judged = _TopRows(rows)
    start, has_names = (0, True) if header_row else _table_start(judged, trained)
    notes = []
    if start:
        skipped = f"Skipped {counted(start, 'row')} above the table, from {quoted(next(filter(None, rows[0])))}."
        notes.append(Note(skipped, Remedy("If the names are elsewhere, give their row", "header_row")))
    if header_row == 0 or not has_names:
        if header_row is None and (trained is None or trained.origin.has_header):
            cause = "The first row looks like data, so the columns are named 'column 1', 'column 2' and so on."
            notes.append(Note(cause, Remedy("If it holds the names, say so", "header_row", str(lines[filled[start]]))))
        return Header(("",) * max(map(len, rows[start:])), filled[start], tuple(notes))
    headings = tuple(rows[start])
    if _has_row_names(headings, rows[start + 1 :]):
        headings = ("", *headings)
        notes.append(Note("Every row has one cell more than the header, so the first is taken as the row's name."))
    below = rows[start + 1] if len(rows) > start + 2 else []
    cells = dict(zip(headings, below, strict=False))
    if not below or not (judged.is_units(below, strict=bool(trained)) or (trained and _are_units(cells, trained))):
        return Header(headings, filled[start] + 1, tuple(notes))
    notes.append(Note(f"Skipped row {lines[filled[start + 1]]}, which holds units or dashes, not data."))
    numeric = [at for at in judged.numeric if at < min(len(headings), len(below))]
    units = tuple((headings[at], below[at]) for at in numeric if below[at].lower() not in _MISSING)
    return Header(headings, filled[start + 1] + 1, tuple(notes), units)


def _are_units(cells: Mapping[str, str], trained: Reading) -> bool:
    """Whether a new file's row, by heading, has no value in a model's numeric columns, but a unit in one of them.

    A unit is a common one, or what stood below the same heading in training. Any other word is a bad cell.
    """
    numeric = {loose(column.name) for column in trained.attributes if column.format.kind != "text"}
    trained_units = {(loose(heading), unit) for heading, unit in trained.origin.units_row}
    found = [(loose(heading), cell) for heading, cell in cells.items() if loose(heading) in numeric]
    has_unit = any((heading, cell) in trained_units or _UNIT.fullmatch(cell) for heading, cell in found)
    return has_unit and not any(_is_value(cell) for _, cell in found)


def _table_start(judged: "_TopRows", trained: Reading | None) -> tuple[int, bool]:
    """The table's first row, and whether it holds names."""
    if trained and any(known := count_known_names(judged.rows, trained)):
        return known.index(max(known)), True
    if trained and not trained.origin.has_header:
        # A row that is mostly empty is still a row, so only prose is passed over.
        start = next((at for at, row in enumerate(judged.rows) if not _is_title(row, judged.rows[-1])), 0)
        words, values = judged.words_and_values(judged.rows[start])
        return start, words > 1 and not values
    start = judged.first_table_row()
    return start, judged.is_header(start)


def _is_title(row: Cells, last: Cells) -> bool:
    return len(last) > 1 and not any(row[1:]) and (len(row) == 1 or bool(_PROSE.match(row[0])))


def _has_row_names(headings: Cells, body: Sequence[Cells]) -> bool:
    """Whether each row starts with a name that has no heading, as R writes them: words, or 1, 2, 3."""
    if len(body) < 2 or not all(len(row) == len(headings) + 1 and row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    counting = names == [str(count) for count in range(1, len(names) + 1)]
    return counting or (len(set(names)) == len(names) and not any(map(_is_value, names)))


def _column(rows: Sequence[Cells], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row)]


def _count_filled(row: Cells) -> int:
    return sum(map(bool, row))


def _is_value(cell: str) -> bool:
    return bool(read_number(cell, ".") or date_format(cell) or is_duration(cell))


class _TopRows:
    """What the lower rows hold, against which the upper ones are judged."""

    def __init__(self, rows: Sequence[Cells]) -> None:
        self.rows = rows
        lower = rows[len(rows) // 2 :]
        self.usual_fill = median(map(_count_filled, lower))
        width = Counter(map(len, lower)).most_common(1)[0][0]
        judged = [at for at in range(width) if min(at, width - 1 - at) < _JUDGED_COLUMNS // 2]
        self.numeric = []
        self.textual = []
        for at in judged:
            cells = [cell for cell in _column(lower, at) if cell.lower() not in _MISSING]
            if 2 * sum(map(_is_value, cells)) > len(cells):
                self.numeric.append(at)
            elif cells:
                self.textual.append(at)

    def words_and_values(self, row: Cells) -> tuple[int, int]:
        """How many of the numeric columns have a word in this row, and how many a value."""
        cells = [row[at] for at in self.numeric if at < len(row) and row[at].lower() not in _MISSING]
        values = sum(map(_is_value, cells))
        return len(cells) - values, values

    def first_table_row(self) -> int:
        """The index of the table's first row. Titles and export details fill fewer cells than the header does."""
        start = next(index for index, row in enumerate(self.rows) if 2 * _count_filled(row) > self.usual_fill)
        for index, row in enumerate(self.rows[start:], start):
            words, values = self.words_and_values(row)
            if words > values and _count_filled(row) > _count_filled(self.rows[start]) + (not self.rows[start][0]):
                start = index
            elif words > values and index > start and _REMARK.match(self.rows[index - 1][0]):
                start = index if not self.is_units(row) else start
            elif words <= values and _count_filled(row) >= self.usual_fill and not _REMARK.match(row[0]):
                break
        return start

    def is_header(self, index: int) -> bool:
        row = self.rows[index]
        below = self.rows[index + 1 :]
        words, values = self.words_and_values(row)
        if not below or words > values:
            return True
        columns = [(row[at], _column(below, at)) for at in self.textual if at < len(row)]
        recurring = sum(cell in cells for cell, cells in columns)
        if not values:
            return 2 * recurring < max(len(columns), 1)
        if recurring or words:
            return not recurring
        # Names can be numbers: years, or the 0, 1, 2 of an unnamed frame.
        numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 10]
        counting = all(after == before + 1 for before, after in pairwise(numbers))
        if counting and (len(numbers) > 2 or (len(numbers) == 2 and 1900 < numbers[0] < 2100)):
            return True
        return any(cell.lower() not in _MISSING and 4 * len(set(cells)) <= len(cells) for cell, cells in columns)

    def is_units(self, row: Cells, *, strict: bool = False) -> bool:
        """Whether the row holds units or dashes. If `strict`, one word is not enough: it may be a bad cell."""
        if all(map(_DASHES.fullmatch, row)):
            return True
        words, values = self.words_and_values(row)
        units = [row[at] for at in self.numeric if at < len(row)]
        if values or all(unit.lower() in MISSING_WORDS for unit in units):
            return False
        dashes = row.count("-") if self.textual else 0  # they stand for "no unit"
        if strict and words + dashes < 2 and not any(map(_BRACKETED.fullmatch, row)):
            return False
        unlabelled = all(row[at] in ("", "-") or _BRACKETED.fullmatch(row[at]) for at in self.textual if at < len(row))
        return unlabelled or (words > 1 and len(set(units)) > 1 and len(self.rows) > _SMALL_TABLE and not strict)


def without_margins(raw: RawTable, tail: Tail, trained: Reading | None) -> RawTable:
    """The table without its footer, and without the columns that have neither a name nor cells."""
    unnamed_ones = [] if trained else [name for name, at in raw.positions.items() if name == unnamed(at)]
    unused = {name for name in unnamed_ones if raw.n_rows and are_blank([raw.column(name)], raw.n_rows).all()}
    positions = {name: at for name, at in raw.positions.items() if name not in unused}
    # Where a model takes text from the first column, prose alone in a row is a row to predict.
    texts = [column.name for column in trained.attributes if column.is_text] if trained else []
    starts_with_text = bool(texts and matching_names(raw.names[0], texts))
    return _without_footer(replace(raw, positions=positions), tail, has_footnotes=not starts_with_text)


def _without_footer(raw: RawTable, tail: Tail, *, has_footnotes: bool) -> RawTable:
    """Cut off footnotes and a row of totals."""
    first = min(raw.positions.values(), default=0)
    rows = [(index, [cell.strip(PADDING) for cell in row]) for index, row in tail]
    kept = len(rows)
    while kept and has_footnotes and _is_footnote(rows[kept - 1][1][first:], len(raw.positions)):
        kept -= 1
    if not kept:  # if every last row looks like a footnote, they are data
        return raw

    def cut(raw: RawTable, kept: int, cause: str) -> RawTable:
        return replace(raw, n_rows=rows[kept - 1][0] + 1, notes=(*raw.notes, Note(cause)))

    if kept < len(rows):
        raw = cut(raw, kept, f"Skipped the text below the table, from {quoted(rows[kept][1][first])}.")
    last = rows[kept - 1][1]
    label = next(filter(None, last), "")
    if not _TOTAL.fullmatch(label) or kept == 1:
        return raw
    figures = [name for name, at in raw.positions.items() if read_number(last[at], ".")]
    if any(_ends_in_total(raw, name) for name in figures[:_TRIED_SUMS]):
        return cut(raw, kept - 1, f"Skipped the last row, {quoted(label)}, which sums up the others.")
    cause = f"The last row, {quoted(label)}, does not sum up the others, so it is read as data."
    return replace(raw, notes=(*raw.notes, Note(cause, "If it is not, delete it")))


def _is_footnote(cells: Cells, n_columns: int) -> bool:
    """Whether the row holds prose and nothing else. A bare name there is a row of data with missing values."""
    return n_columns > 1 and not any(cells[1:]) and bool(_PROSE.match(cells[0]))


def _ends_in_total(raw: RawTable, name: str) -> bool:
    """Whether the last number is the sum or the mean of the others. The label alone could be a firm's name."""
    total = 0.0
    count = 0
    last = math.nan
    for (cells,) in raw.batches([name]):
        column = DistinctCells.of(cells)
        numbers = parse_numbers(column, raw.conventions).values[column.codes]
        total += np.nansum(numbers)
        count += int(np.count_nonzero(~np.isnan(numbers)))
        last = numbers[-1]
    others = total - last
    least = 2 if raw.n_rows == 2 else 3
    return count >= least and any(math.isclose(last, sum_, rel_tol=2e-3) for sum_ in (others, others / (count - 1)))
