"""CSV, TSV and their kin. Every cell is read as text, so that whole columns can decide their types."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa

from kb.reading import layout, limits
from kb.reading.formats.datafile import DataFile
from kb.reading.formats.grid import grid_table, text_table
from kb.reading.formats.records import UNUSED_SEPARATOR, Records, split_records
from kb.reading.numbers import decimal_mark_of
from kb.reading.raw import Conventions, RawTable
from kb.types.reading import Reading
from kb.types.request import ReadOptions
from solver.errors import MetalError, Note, Remedy
from solver.names import counted

BLOCK_LETTERS = 2_000_000
_BLOCK_LETTERS_PER_COLUMN = 500  # so that a wide table's blocks are not of a few rows each
_LONGEST_RECORD = 4_000_000
_LINES_PER_TOP_ROW = 5  # since a cell may hold line breaks
_JUDGED_CELLS = 20_000
_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}

_Top = dict[int, list[str]]  # the first records, by the line on which each starts


def read_delimited(file: DataFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    n_top = layout.TOP_ROWS + (options.header_row or 0)
    with file.open() as text:
        lines = io.StringIO(_whole_lines(text, _LONGEST_RECORD), newline="")
    head = "".join(islice(lines, _LINES_PER_TOP_ROW * n_top))
    separator = _separator(head, options.separator, trained)
    top = _top(head, separator, n_top)
    if head and not top:
        raise _open_quote(1)
    rows = [[] if line == 1 and re.match(r'"?sep=.\W', head) else record for line, record in top.items()]
    header = layout.find_header(rows, list(top), options.header_row, trained)
    body = _Body(separator, len(header.headings), last_above=[0, *top][header.body])
    raw = grid_table(body.blocks(file), header, replace(file.origin("delimited"), separator=separator), trained)
    decimal = decimal_mark_of(islice(chain.from_iterable(rows[header.body :]), _JUDGED_CELLS))
    if separator == ",":
        decimal = None if decimal == "," else "."  # between commas, a quoted "1,2" may as well be a list
    raw = replace(raw, conventions=Conventions(decimal), notes=raw.notes + body.notes())
    return layout.without_margins(raw, trained)


def _whole_lines(text: IO[str], letters: int) -> str:
    """About so many letters, up to the end of a line."""
    start = text.read(letters)
    end = text.readline(_LONGEST_RECORD)
    if len(end) == _LONGEST_RECORD:
        raise MetalError(f"A line is longer than {_LONGEST_RECORD:,} characters.", "Save one row to a line")
    lines = start + end
    return lines if lines.endswith(("\r", "\n")) or not lines else lines + "\n"


def _open_quote(line: int) -> MetalError:
    return MetalError(f'Line {line:,} opens a quote (") that is never closed.', "Close it, or remove it")


def _top(head: str, separator: str, count: int) -> _Top:
    records = split_records(head, separator, width=1)
    single = ([] if cell is None else [cell] for cell in records.even.column(0).to_pylist())
    lines = records.lines[:-1][:count].tolist()
    return {line + 1: records.uneven.get(place) or next(single) for place, line in enumerate(lines)}


def _separator(head: str, given: str | None, trained: Reading | None) -> str:
    """The one that is given or declared, else the one that splits the first records best."""
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n\0':
            remedy = Remedy("Give one character, or 'tab' or 'space'", "separator")
            raise MetalError(f"{given!r} cannot separate cells.", remedy)
        return separator
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', head):
        return declared[1]

    @cache
    def records(separator: str) -> list[list[str]]:
        return list(filter(None, _top(head, separator, layout.TOP_ROWS).values()))

    def evenness(separator: str) -> float:
        """The share of records that split into the same number of cells, two or more."""
        widths = Counter(len(record) for record in records(separator) if len(record) > 1)
        return max(widths.values(), default=0) / max(len(records(separator)), 1)

    def known_names(separator: str) -> int:
        return max(layout.count_known_names(records(separator), trained), default=0) if trained else 0

    present = [separator for separator in _SEPARATORS if separator in head]
    best = max(present, key=evenness, default=",")
    guess = " " if evenness(best) < 0.3 and evenness(" ") > 0.9 else best
    if trained is None:
        return guess
    if len(trained.attributes) == 1 and known_names(UNUSED_SEPARATOR) == 1:
        return UNUSED_SEPARATOR  # a single column, whose commas belong to its cells
    # The separator that shows most of the model's names wins. With no names to go by, training's comes first.
    usual = [trained.origin.separator] if trained.origin.separator in head else []
    likely = [guess, *usual] if trained.origin.has_header or evenness(best) == 1 else [*usual, guess]
    return max([*likely, *present, " "], key=known_names)


class _Body:
    """The records below the header, all brought to its width. `notes` are complete once `blocks` has run."""

    def __init__(self, separator: str, width: int, last_above: int) -> None:
        self._separator = separator
        self._width = width
        self._last_above = last_above  # the line on which the last record above them starts
        self._n_short = 0
        self._first_short = 0

    def blocks(self, file: DataFile) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Some rows at a time, with the line of each."""
        first_line = 1
        rest = ""
        with file.open() as text:
            while lines := _whole_lines(text, max(BLOCK_LETTERS, _BLOCK_LETTERS_PER_COLUMN * self._width)):
                records = split_records(rest + lines, self._separator, self._width)
                yield self._in_order(records, first_line + records.lines[:-1])
                first_line += int(records.lines[-1])
                rest = records.rest
                if len(rest) > _LONGEST_RECORD:
                    break
        if rest:
            raise _open_quote(first_line)

    def notes(self) -> tuple[Note, ...]:
        short = f"{counted(self._n_short, 'row')} with too few cells, first on line {self._first_short:,}"
        return (Note(f"The file has {short}. The last columns count as empty there."),) if self._n_short else ()

    def _in_order(self, records: Records, lines: np.ndarray) -> tuple[pa.Table, np.ndarray]:
        is_row = lines > self._last_above
        if self._width > 1:  # in a single column, an empty line may be a gap
            is_row &= ~records.is_empty_line
        if is_row.all() and not records.uneven:
            return records.even, lines
        fitted = []
        for place, record in records.uneven.items():
            is_row[place] &= len(record) > self._width or not layout.is_blank(record)
            fitted.append(self._fitted(lines[place], record if is_row[place] else []))
        rows = pa.concat_tables([records.even, text_table(fitted, self._width)])
        is_uneven = np.isin(np.arange(len(lines)), list(records.uneven))
        places = np.argsort(is_uneven, kind="stable")  # of `rows`, in which the uneven ones come last
        return rows.take(np.argsort(places)[is_row]), lines[is_row]

    def _fitted(self, line: int, record: list[str]) -> list[str]:
        if not layout.is_blank(record[self._width :]):
            raise MetalError(
                f"Line {line:,} has {len(record)} cells, but the table has {counted(self._width, 'column')}.",
                f"Put quotes round any value that holds {self._separator!r}",
                Remedy("If the cells are split wrongly, name the separator", "separator"),
                Remedy("If the names are elsewhere, give their row", "header_row"),
            )
        if 1 < len(record) < self._width:
            self._n_short += 1
            self._first_short = self._first_short or line
        return record[: self._width] + [""] * (self._width - len(record))
