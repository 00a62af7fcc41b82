"""Split delimited text into records. Arrow parses all of it, some whole lines at a time."""

import io
import re
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kb.reading import limits

UNUSED_SEPARATOR = "\x1f"
_QUOTED = r'"[^"]*(?:""[^"]*)*(?:"|\Z)'


@dataclass(frozen=True, eq=False)
class Records:
    """The whole records of a text. Their places count them all from 0, and so do the text's lines."""

    even: pa.Table  # those of the expected width, and the empty lines
    uneven: dict[int, list[str]]  # the others, by their places
    lines: np.ndarray  # on which each starts, and then the line after them
    is_empty_line: np.ndarray
    rest: str  # a last record whose quote is still open


def split_records(text: str, separator: str, width: int) -> Records:
    """The records of a text of whole lines, most of which should have `width` cells."""
    delimiter = separator if separator.isascii() else UNUSED_SEPARATOR
    data = _for_arrow(text, separator, delimiter)
    lengths = np.fromiter(map(len, data.splitlines()), int)
    others: dict[int, csv.InvalidRow] = {}
    # The added line is a record of its own, unless an open quote swallows it. Either way the last record goes.
    even = _parsed(data + b"\r\n", delimiter, width, others)
    n_records = len(even) + len(others) - 1
    if others.pop(n_records, None) is None:
        even = even[:-1]
    uneven = _cells_of(others, delimiter)
    spans = np.ones(n_records, int)
    if n_records < len(lengths):
        breaks = (pc.count_substring_regex(cells, r"\r\n?|\n").fill_null(0).to_numpy() for cells in even.columns)
        spans[np.delete(np.arange(n_records), list(others))] += sum(breaks)
        spans[list(others)] = [len(row.text.encode().splitlines()) for row in others.values()]
    lines = np.append(0, spans.cumsum())
    rest = io.StringIO(text, newline="").readlines()[lines[-1] :] if lines[-1] < len(lengths) else []
    return Records(even, uneven, lines, lengths[lines[:-1]] == 0, "".join(rest))


def _for_arrow(text: str, separator: str, delimiter: str) -> bytes:
    """The text with a separator of one byte, and no spaces before a cell, after which Arrow would miss a quote."""
    if separator == " ":
        text = "".join(line.strip() + "\n" for line in io.StringIO(text, newline=""))
    if separator != delimiter:
        text = re.sub(f"({_QUOTED})|{separator}", lambda found: found[1] or delimiter, text)
    data = text.encode()
    starts = f"{delimiter}\r\n".encode()
    codes = np.frombuffer(data, np.uint8)
    if np.isin(codes[np.flatnonzero(codes == ord(" ")) - 1], list(starts)).any():  # far quicker than the pattern
        data = re.sub(rb"(^|[%b])(?: *(%b)| +)" % (re.escape(starts), _QUOTED.encode()), rb"\1\2", data)
    return data


def _parsed(data: bytes, delimiter: str, width: int, others: dict[int, csv.InvalidRow]) -> pa.Table:
    """The records of this width, as text with null for an empty cell. The others are put in `others`."""

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.number - 1] = row
        return "skip"

    limits.check_shape(0, width)
    names = list(map(str, range(width)))
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        csv.ParseOptions(delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=width > 1,  # in a single column, "" tells a gap from a mere empty line
        ),
    )


def _cells_of(rows: dict[int, csv.InvalidRow], delimiter: str) -> dict[int, list[str]]:
    """The cells of each row, in the order of the rows. Those of one width are parsed together."""

    def width_of(place: int) -> int:
        return rows[place].actual_columns

    cells: dict[int, list[str]] = {}
    for width, group in groupby(sorted(rows, key=width_of), width_of):
        places = list(group)
        table = _parsed("".join(f"{rows[place].text}\n" for place in places).encode(), delimiter, width, {})
        for place, *row in zip(places, *table.to_pydict().values(), strict=True):
            cells[place] = [cell or "" for cell in row]
    return {place: cells[place] for place in rows}
