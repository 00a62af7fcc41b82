"""Split text into records with the standard library, which is slower than Arrow but forgives more."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from kb.data.header import TOP_ROWS
from solver.errors import MetalError

LONGEST_RECORD = 4_000_000
SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_END = "\ufffe"  # a line that only an open quote can swallow

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))


def records(lines: Iterable[str], separator: str, *, whole: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line on which it starts. Unless `whole`, the text may stop inside a record."""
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
    raise MetalError(f'Line {line:,} opens a quote (") that is never closed. Close it, or remove it.')


def top_records(head: str, separator: str, count: int = TOP_ROWS) -> list[tuple[int, list[str]]]:
    return list(islice(records(io.StringIO(head, newline=""), separator, whole=False), count))


def choose_separator(head: str, given: str | None) -> str:
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise MetalError(f"{given!r} cannot separate cells. Give --separator one character, or 'tab' or 'space'.")
        return separator
    if declared := re.match(r'"?sep=([^"\r\n])"?[\r\n]', head):
        return declared[1]
    evenness = {separator: _evenness(head, separator) for separator in SEPARATORS if separator in head}
    best = max(evenness, key=evenness.__getitem__, default=",")
    return " " if evenness.get(best, 0) < 0.3 and _evenness(head, " ") > 0.9 else best


def _evenness(head: str, separator: str) -> float:
    """The share of records that split into the same number of fields, two or more."""
    widths = [len(record) for _, record in top_records(head, separator) if record]
    return max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)
