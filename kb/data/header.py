"""Find the column names and the first row of data among the top rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from kb.data.dates import date_format
from kb.data.grid import is_blank
from kb.data.spelling import INFINITIES, MISSING_WORDS, PADDING, PLACEHOLDERS, read_number
from solver.errors import MetalError
from solver.names import counted, quoted

TOP_ROWS = 100
_JUDGED_COLUMNS = 60
_SMALL_TABLE = 12  # rows; too few to show that a labelled row of words is not data
_GAPS = frozenset(MISSING_WORDS + PLACEHOLDERS + INFINITIES)

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    headings: tuple[str, ...]  # one for each column; empty where the file has none
    body: int  # index of the row below the header and any row of units
    notes: tuple[str, ...]


def find_header(top: Sequence[Row], lines: Sequence[int], header_row: int | None) -> Header:
    """`lines` has the line on which each row of `top` starts; `header_row` is the user's word on it."""
    filled = [index for index, row in enumerate(top) if not is_blank(row)]
    if not filled:
        raise MetalError("The file is empty. Check that it was saved or exported in full.")
    if header_row:
        filled = [index for index in filled if lines[index] >= header_row]
        if not filled or lines[filled[0]] != header_row:
            raise MetalError(f"Row {header_row} is empty or past the end. Give --header-row the row with the names.")
    rows = [[cell.strip(PADDING) for cell in top[index]] for index in filled]
    shape = _Shape(rows)
    start = 0 if header_row else shape.first_table_row()
    notes = []
    if start:
        skipped = f"{counted(start, 'row')} above the table, from {quoted(next(filter(None, rows[0])))}"
        notes.append(f"Skipped {skipped}. If the names are elsewhere, give --header-row.")
    if header_row == 0 or (header_row is None and not shape.is_header(start)):
        if header_row is None:
            notes.append(
                "The first row looks like data, so the columns are named 'column 1', 'column 2' and so on. "
                f"If it holds the names, give --header-row {lines[filled[start]]}."
            )
        return Header(("",) * max(map(len, rows[start:])), filled[start], tuple(notes))
    headings = tuple(rows[start])
    if _has_row_names(headings, rows[start + 1 :]):
        headings = ("", *headings)
        notes.append("Every row has one cell more than the header, so the first is taken as the row's name.")
    if len(rows) > start + 2 and shape.is_units(rows[start + 1]):
        start += 1
        notes.append(f"Skipped row {lines[filled[start]]}, which holds units or dashes, not data.")
    return Header(headings, filled[start] + 1, tuple(notes))


def _has_row_names(headings: Row, body: Sequence[Row]) -> bool:
    """R writes no heading over its row names, which are words or 1, 2, 3."""
    if len(body) < 2 or not all(len(row) == len(headings) + 1 and row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    counting = names == [str(count) for count in range(1, len(names) + 1)]
    return counting or (len(set(names)) == len(names) and not any(map(_is_value, names)))


def _fill(row: Row) -> int:
    return sum(map(bool, row))


def _is_value(cell: str) -> bool:
    return bool(read_number(cell, ".") or date_format(cell))


class _Shape:
    """What the lower rows hold, against which the upper ones are judged."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        lower = rows[len(rows) // 2 :]
        self.usual_fill = median(map(_fill, lower))
        width = Counter(map(len, lower)).most_common(1)[0][0]
        judged = [at for at in range(width) if min(at, width - 1 - at) < _JUDGED_COLUMNS // 2]
        self.numeric, self.textual = [], []
        for at in judged:
            cells = [cell for cell in self._cells(lower, at) if cell.lower() not in _GAPS]
            if 2 * sum(map(_is_value, cells)) > len(cells):
                self.numeric.append(at)
            elif cells:
                self.textual.append(at)

    @staticmethod
    def _cells(rows: Sequence[Row], at: int) -> list[str]:
        return [row[at] for row in rows if at < len(row)]

    def _tally(self, row: Row) -> tuple[int, int]:
        """How many of the numeric columns have a word in this row, and how many a value."""
        cells = [row[at] for at in self.numeric if at < len(row) and row[at].lower() not in _GAPS]
        values = sum(map(_is_value, cells))
        return len(cells) - values, values

    def first_table_row(self) -> int:
        """Titles, export details and group names fill fewer cells than the header below them."""
        start = next(index for index, row in enumerate(self.rows) if 2 * _fill(row) > self.usual_fill)
        for index, row in enumerate(self.rows[start:], start):
            words, values = self._tally(row)
            if words > values and _fill(row) > _fill(self.rows[start]) + (not self.rows[start][0]):
                start = index
            elif words > values and index > start and re.match(r"#|.*:$", self.rows[index - 1][0]):
                start = index if not self.is_units(row) else start
            elif words <= values and _fill(row) >= self.usual_fill and not re.match(r"#|.*:$", row[0]):
                break
        return start

    def is_header(self, index: int) -> bool:
        row, below = self.rows[index], self.rows[index + 1 :]
        words, values = self._tally(row)
        if not below or words > values:
            return True
        columns = [(row[at], self._cells(below, at)) for at in self.textual if at < len(row)]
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
        return any(cell.lower() not in _GAPS and 4 * len(set(cells)) <= len(cells) for cell, cells in columns)

    def is_units(self, row: Row) -> bool:
        if all(re.fullmatch(r":?-{3,}:?|", cell) for cell in row):
            return True
        words, values = self._tally(row)
        if values or not any(row[at].lower() not in MISSING_WORDS for at in self.numeric if at < len(row)):
            return False
        unlabelled = all(re.fullmatch(r"-?|\(.*\)|\[.*\]", row[at]) for at in self.textual if at < len(row))
        varied = len({row[at] for at in self.numeric if at < len(row)}) > 1
        return unlabelled or (words > 1 and varied and len(self.rows) > _SMALL_TABLE)
