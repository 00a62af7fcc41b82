"""Excel workbooks, written a row at a time. Text is never taken for a formula, and numbers stay numbers."""

from __future__ import annotations

import itertools
import math
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from metal_tui.output.text import visible, visible_lines
from solver.errors import MetalError

if TYPE_CHECKING:
    from kb.service import Destination

# Excel's own limits. One row of a sheet goes to the header.
MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_LONGEST_NAME = 31
_ROWS_THAT_SET_WIDTHS = 100
_NARROWEST = 10
_WIDEST = 60
_USE_CSV = "Name a file that ends in .csv"


@dataclass(frozen=True)
class Tab:
    """One sheet of a workbook. `rows` may be made while they are written, so `n_rows` says how many will come."""

    title: str
    header: Sequence[str]
    rows: Iterable[Sequence[object]]
    n_rows: int


def implies_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def write_workbook(destination: Destination, tabs: Sequence[Tab]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    for tab in tabs:
        for count, most, what in ((tab.n_rows, MOST_ROWS, "rows"), (len(tab.header), _MOST_COLUMNS, "columns")):
            if count > most:
                raise MetalError(f"The table has {count:,} {what}, and a sheet of a workbook holds {most:,}.", _USE_CSV)
    # The library keeps the rows in files until the end, and would leave those behind after an error.
    with destination.open() as file, tempfile.TemporaryDirectory(prefix="metal-") as scratch:
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        bold = book.add_format({"bold": True})
        for tab in tabs:
            _fill(book.add_worksheet(_free_name(tab.title, book.sheetnames)), tab, bold)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError inside, which the destination words


def _fill(sheet: Any, tab: Tab, bold: object) -> None:
    rows = iter(tab.rows)
    top = [tab.header, *itertools.islice(rows, _ROWS_THAT_SET_WIDTHS)]
    for column, shown in enumerate(zip(*top, strict=True)):
        longest = max(len(str(cell)) for cell in shown if not isinstance(cell, float))
        sheet.set_column(column, column, min(max(longest, _NARROWEST), _WIDEST) + 2)
    sheet.freeze_panes(1, 0)
    for row, cells in enumerate(itertools.chain(top, rows)):
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, int | float) and math.isfinite(cell):
                sheet.write_number(row, column, cell)
            elif cell not in (None, "") and sheet.write_string(row, column, visible_lines(cell), None if row else bold):
                cause = f"A text in row {row + 1:,} is longer than the {_LONGEST_TEXT:,} characters that a cell holds."
                raise MetalError(cause, _USE_CSV)


def _free_name(title: str, taken: Iterable[str]) -> str:
    """The start of the title, in the characters that Excel allows."""
    start = re.split("[:,] | · ", visible(title))[0]
    words = re.sub(r"[\[\]:*?/\\'\U00010000-\U0010ffff]", " ", start).split()
    stem = " ".join(words) or "Table"
    used = {name.lower() for name in taken}
    endings = itertools.chain([""], (f" {number}" for number in itertools.count(2)))
    names = (stem[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
    return next(name for name in names if name.lower() not in used)
