"""Split delimited text into records, and find the separator that does it best."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from kb.reading import layout
from kb.reading.formats.datafile import DataFile
from kb.types.reading import Reading
from solver.errors import MetalError, Remedy

LONGEST_RECORD = 4_000_000
_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_NO_SEPARATOR = "\x1f"  # for a single column, whose commas belong to its cells
_END = "\ufffe"  # added as a last line: if it ends up inside a cell, a quote was left open

Record = tuple[int, list[str]]  # the line on which it starts, and its cells

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))


def read_head(file: DataFile) -> str:
    """The first lines, whole."""
    with file.open() as text:
        head = text.read(LONGEST_RECORD)
    if len(head) < LONGEST_RECORD:
        return head
    end = max(head.rfind("\n"), head.rfind("\r"))
    if end < 0:
        raise MetalError(f"The first line is longer than {LONGEST_RECORD:,} characters.", "Save one row to a line")
    return head[: end + 1]


def split_records(lines: Iterable[str], separator: str, *, whole: bool = True) -> Iterator[Record]:
    """Unless `whole`, the text may stop inside a record."""
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if record and record[-1].endswith(_END):
                if record == [_END] or not whole:
                    return
                break
            yield line, record
            line = reader.line_num + 1
    except csv.Error:
        if not whole:
            return
    raise MetalError(f'Line {line:,} opens a quote (") that is never closed.', "Close it, or remove it")


def top_records(head: str, separator: str, count: int = layout.TOP_ROWS) -> list[Record]:
    return list(islice(split_records(io.StringIO(head, newline=""), separator, whole=False), count))


def choose_separator(head: str, given: str | None, trained: Reading | None) -> str:
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            remedy = Remedy("Give one character, or 'tab' or 'space'", "separator")
            raise MetalError(f"{given!r} cannot separate cells.", remedy)
        return separator
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', head):
        return declared[1]
    evenness = {separator: _evenness(head, separator) for separator in _SEPARATORS if separator in head}
    best = max(evenness, key=evenness.__getitem__, default=",")
    guess = " " if evenness.get(best, 0) < 0.3 and _evenness(head, " ") > 0.9 else best
    if trained is None:
        return guess

    def known_names(separator: str) -> int:
        return max(layout.count_known_names((cells for _, cells in top_records(head, separator)), trained), default=0)

    # The separator that shows most of the model's names wins. With no names to go by, training's comes first.
    usual = [trained.origin.separator] if trained.origin.separator in head else []
    likely = [guess, *usual] if trained.origin.has_header or evenness.get(best) == 1 else [*usual, guess]
    chosen = max(dict.fromkeys([*likely, *evenness, " "]), key=known_names)
    is_one_column = len(trained.attributes) == 1 and known_names(_NO_SEPARATOR) == 1
    return _NO_SEPARATOR if is_one_column else chosen


def _evenness(head: str, separator: str) -> float:
    """The share of records that split into the same number of fields, two or more."""
    widths = [len(record) for _, record in top_records(head, separator) if record]
    return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)
