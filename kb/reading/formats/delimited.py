"""CSV, TSV and their kin. Every cell is read as text, so that whole columns can decide their types."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kb.reading import layout, limits
from kb.reading.cells import are_blank
from kb.reading.formats.grid import Block, grid_table
from kb.reading.numbers import decimal_mark_of
from kb.reading.raw import Conventions, RawTable
from kb.types.reading import Origin, Reading
from kb.types.request import ReadOptions
from solver.errors import MetalError, Note, Remedy
from solver.names import counted

BLOCK_LETTERS = 2_000_000
_BLOCK_COLUMNS = 4_000  # a wider table has longer blocks, so that they are not of a few rows each
_LONGEST_RECORD = 4_000_000
_LINES_PER_TOP_ROW = 5  # since a cell may hold line breaks
_JUDGED_CELLS = 20_000
_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_UNUSED_SEPARATOR = "\x1f"
_QUOTED = r'"[^"]*(?:""[^"]*)*(?:"|\Z)'


class _Records(NamedTuple):
    cells: pa.Table  # as wide as the widest, with null for an empty or absent cell
    widths: np.ndarray  # 0 for an empty line
    lines: np.ndarray  # on which each starts, counted from 0, and then the line after them
    rest: str  # a last record whose quote is still open


def read_delimited(text: IO[str], origin: Origin, options: ReadOptions, trained: Reading | None) -> RawTable:
    n_top = layout.TOP_ROWS + (options.header_row or 0)
    lines = io.StringIO(_whole_lines(text, _LONGEST_RECORD), newline="")
    head = "".join(islice(lines, _LINES_PER_TOP_ROW * n_top))
    separator = _separator(head, options.separator, trained)
    top = _top(head, separator, n_top)
    if head and not top:
        raise _open_quote(1)
    rows = [[] if line == 1 and re.match(r'"?sep=.\W', head) else record for line, record in top.items()]
    header = layout.find_header(rows, list(top), options.header_row, trained)
    notes: list[Note] = []
    blocks = _blocks(text, separator, len(header.headings), [0, *top][header.body], notes)
    decimal = decimal_mark_of(islice(chain.from_iterable(rows[header.body :]), _JUDGED_CELLS))
    if separator == ",":
        decimal = None if decimal == "," else "."  # between commas, a quoted "1,2" may as well be a list
    raw = grid_table(blocks, header, replace(origin, separator=separator), Conventions(decimal), trained)
    return replace(raw, notes=(*notes, *raw.notes))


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


def _top(head: str, separator: str, count: int) -> dict[int, list[str]]:
    """The first records, by the line on which each starts."""
    records = _split_records(head, separator, width=1)
    rows = zip(records.lines.tolist(), records.widths, *records.cells[:count].to_pydict().values(), strict=False)
    return {line + 1: [cell or "" for cell in row[:width]] for line, width, *row in rows}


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
    if len(trained.input_names) == 1 and known_names(_UNUSED_SEPARATOR) == 1:
        return _UNUSED_SEPARATOR  # a single column, whose commas belong to its cells
    # The separator that shows most of the model's names wins. With no names to go by, training's comes first.
    usual = [trained.origin.separator] if trained.origin.separator in head else []
    likely = [guess, *usual] if trained.origin.has_header or evenness(best) == 1 else [*usual, guess]
    return max([*likely, *present, " "], key=known_names)


def _blocks(text: IO[str], separator: str, width: int, last_above: int, notes: list[Note]) -> Iterator[Block]:
    """The rows that start below the line `last_above`, in this width. Short ones get a note, which joins `notes`."""
    first_line = 1
    rest = ""
    n_short = 0
    first_short = 0
    letters = BLOCK_LETTERS * (1 + width // _BLOCK_COLUMNS)
    text.seek(0)
    while len(rest) < _LONGEST_RECORD and (block := _whole_lines(text, letters)):
        cells, widths, starts, rest = _split_records(rest + block, separator, width)
        lines = first_line + starts[:-1]
        is_row = lines > last_above
        if (is_long := is_row & ~are_blank(cells.columns[width:], len(lines))).any():
            at = is_long.argmax()
            raise MetalError(
                f"Line {lines[at]:,} has {widths[at]} cells, but the table has {counted(width, 'column')}.",
                f"Put quotes round any value that holds {separator!r}",
                Remedy("If the cells are split wrongly, name the separator", "separator"),
                Remedy("If the names are elsewhere, give their row", "header_row"),
            )
        if width > 1 and (widths < width).any():  # in a single column, an empty line may be a gap
            is_row &= (widths >= width) | ~are_blank(cells.columns, len(lines))
        short = lines[is_row & (widths > 1) & (widths < width)]
        n_short += len(short)
        first_short = first_short or min(short, default=0)
        yield cells.select(range(width)), lines, is_row
        first_line += int(starts[-1])
    if rest:
        raise _open_quote(first_line)
    if n_short:
        cause = f"The file has {counted(n_short, 'row')} with too few cells, first on line {first_short:,}."
        notes.append(Note(f"{cause} The last columns count as empty there."))


def _split_records(text: str, separator: str, width: int) -> _Records:
    """The records of a text of whole lines, most of which should have `width` cells."""
    delimiter = separator if separator.isascii() else _UNUSED_SEPARATOR
    data = _for_arrow(text, separator, delimiter)
    is_empty = _empty_lines(data)
    # The added line is a record of its own, unless an open quote swallows it. Either way the last record goes.
    cells, uneven = _parsed(data + b"\r\n", delimiter, width)
    widths = np.full(len(cells) + len(uneven) - 1, width)
    if uneven := [row for row in uneven if row.number <= len(widths)]:
        places = [row.number - 1 for row in uneven]
        widths[places] = [row.actual_columns for row in uneven]
        widest = max(width, int(widths.max()))
        limits.check_shape(len(widths), widest, limits.MAX_PARSED_CELLS)
        padded = "".join(f"{row.text}{delimiter * (widest - row.actual_columns)}\n" for row in uneven)
        cells = pa.concat_tables([_parsed(padded.encode(), delimiter, widest)[0], cells], promote_options="default")
        cells = cells.take(np.argsort(np.argsort(widths == width, kind="stable")))  # back into the text's order
    cells = cells[: len(widths)]
    lines = np.arange(len(widths) + 1)
    for column in cells.columns if len(widths) < len(is_empty) else ():
        lines[1:] += pc.count_substring_regex(column, r"\r\n?|\n").fill_null(0).to_numpy().cumsum()
    widths[is_empty[lines[:-1]]] = 0
    rest = io.StringIO(text, newline="").readlines()[lines[-1] :] if lines[-1] < len(is_empty) else []
    return _Records(cells, widths, lines, "".join(rest))


def _empty_lines(data: bytes) -> np.ndarray:
    """For each line, whether it is empty."""
    codes = np.frombuffer(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data, np.uint8)
    return np.diff(np.flatnonzero(codes == ord("\n")), prepend=-1) == 1


def _for_arrow(text: str, separator: str, delimiter: str) -> bytes:
    """The text with a separator of one byte, and no spaces before a cell, after which Arrow would miss a quote."""
    if separator == " ":
        text = "".join(line.strip() + "\n" for line in io.StringIO(text, newline=""))
    if separator != delimiter:
        text = re.sub(f"({_QUOTED})|{separator}", lambda found: found[1] or delimiter, text)
    data = text.encode()
    starts = f"{delimiter}\r\n".encode()
    codes = np.frombuffer(data, np.uint8)
    before_spaces = codes[np.flatnonzero(codes == ord(" ")) - 1].tobytes()
    if any(start in before_spaces for start in starts):  # far quicker than the pattern
        data = re.sub(rb"(^|[%b])(?: *(%b)| +)" % (re.escape(starts), _QUOTED.encode()), rb"\1\2", data)
    return data


def _parsed(data: bytes, delimiter: str, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The records of this width, as text with null for an empty cell, and the others."""
    uneven = []

    def set_aside(row: csv.InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    names = list(map(str, range(width)))
    even = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=width > 1,  # in a single column, "" tells a gap from a mere empty line
        ),
    )
    return even, uneven
