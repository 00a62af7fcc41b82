"""CSV that a spreadsheet opens without running anything, and that can be read back exactly."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def guarded(cell: object) -> object:
    """Text that could start a formula gets a leading apostrophe. Numbers stay numbers."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return csv_lines(map(guarded, row) for row in (header, *rows))


def csv_lines(guarded_rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(guarded_rows)
    return text.getvalue()
