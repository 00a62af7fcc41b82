"""One sheet of an Excel or OpenDocument workbook. Cells become text, and are then judged like those of a CSV file."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from typing import IO, NamedTuple

import numpy as np
import psutil
import pyarrow as pa

from kb.reading import layout, limits
from kb.reading.cells import cell_text
from kb.reading.formats import sheets
from kb.reading.formats.grid import grid_table
from kb.reading.formats.streams import rewound, zip_members
from kb.reading.numbers import mark_beside
from kb.reading.raw import Conventions, RawTable, refusal
from kb.types.reading import Origin, Reading
from kb.types.request import ReadOptions
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name, listed, matching_names, quoted

_WATCH_SECONDS = 0.02
_Corner = tuple[int, int]  # a row and a column


class _Sheet(NamedTuple):
    name: str
    is_visible: bool
    has_table: bool
    rows: list[list]
    merged: list[tuple[_Corner, _Corner]]


def is_workbook(stream: IO[bytes]) -> bool:
    is_zipped = any(entry.filename.startswith(("xl/", "content.xml")) for entry in zip_members(stream))
    return is_zipped or rewound(stream).read(4) == b"\xd0\xcf\x11\xe0"


def read_workbook(stream: IO[bytes], origin: Origin, options: ReadOptions, trained: Reading | None) -> RawTable:
    book = _read_sheets(stream, origin, "first" if options.sheet is None and trained is None else "all")
    sheet, notes = _choose_sheet(book, options.sheet, trained)
    limits.check_shape(len(sheet.rows), max(map(len, sheet.rows), default=0))
    marks = [mark_beside(cells, options.decimal) for cells in zip(*sheet.rows, strict=True)]
    rows = [list(map(cell_text, row, marks)) for row in sheet.rows]
    filled = [at for at, row in enumerate(rows) if not layout.is_blank(row)]
    if not filled:
        raise MetalError(f"The sheet {quoted(sheet.name)} is empty.", Remedy("Choose another", "sheet"))
    _fill_merged(rows, sheet.merged, across_from=len(rows))
    top = rows[: layout.TOP_ROWS + (options.header_row or filled[0])]
    header = layout.find_header(top, range(1, len(top) + 1), options.header_row, trained)
    _fill_merged(rows, sheet.merged, across_from=header.body)
    cells = pa.table({str(at): pa.array([row[at] or None for row in rows], pa.string()) for at in range(len(marks))})
    places = np.arange(len(rows))
    origin = replace(origin, format="workbook", sheet=sheet.name)
    raw = grid_table([(cells, places + 1, places >= header.body)], header, origin, Conventions(), trained)
    return replace(raw, notes=(*notes, *raw.notes))


def _read_sheets(stream: IO[bytes], origin: Origin, wanted: str) -> list[_Sheet]:
    """The sheets, from a process that is stopped if it takes more memory than the file's size accounts for."""
    size = sum(entry.file_size for entry in zip_members(stream)) or stream.seek(0, os.SEEK_END)
    limits.check_size(size, limits.MAX_WORKBOOK_BYTES, "Save the sheet as CSV")
    memory = min(limits.WORKBOOK_MEMORY + limits.WORKBOOK_MEMORY_PER_BYTE * size, limits.MAX_WORKBOOK_MEMORY)
    command = [sys.executable, "-P", sheets.__file__, str(limits.MAX_WORKBOOK_CELLS), wanted]
    with subprocess.Popen(command, stdin=rewound(stream), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = _output_within(process, memory)
    if process.returncode == sheets.DAMAGED:
        cause = "is a damaged workbook, has a password, or is another kind of document"
        raise refusal(origin, cause, "Open it, and save it again as plain xlsx or CSV")
    if output is None or process.returncode:
        limit = f"{limits.MAX_WORKBOOK_CELLS:,} cells, or of {memory / limits.MEGABYTE:,.0f} MB of memory for its size"
        remedy = "Delete any cells far from the table, or save the table as CSV"
        raise refusal(origin, f"has a sheet that spans more than the limit of {limit}", remedy)
    return [_Sheet(*sheet) for sheet in pickle.loads(output)]


def _output_within(process: subprocess.Popen, memory: int) -> bytes | None:
    """What the process prints, or None if it had to be stopped. On Windows, Python may run as a launcher's child."""
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_WATCH_SECONDS)[0]
            with suppress(psutil.Error):  # it has just ended
                watched = psutil.Process(process.pid)
                if sum(each.memory_info().rss for each in (watched, *watched.children())) > memory:
                    return None
    finally:
        process.kill()


def _fill_merged(rows: list[list[str]], merged: list[tuple[_Corner, _Corner]], across_from: int) -> None:
    """A merged cell's value fills its range. Titles, group names and footnotes are not spread across their row."""
    for (top, left), (bottom, right) in merged:
        value = rows[top][left] if top < len(rows) and left < len(rows[top]) else ""
        for row in rows[top : bottom + 1] if value else ():
            if any(row[:left]) or any(row[right + 1 :]):
                width = min(right + 1, len(row)) - left if top >= across_from else 1
                row[left : left + width] = [value] * width


def _choose_sheet(book: list[_Sheet], asked: str | None, trained: Reading | None) -> tuple[_Sheet, tuple[Note, ...]]:
    names = [sheet.name for sheet in book]
    if asked is not None:
        if asked.isdecimal() and 1 <= int(asked) <= len(names) and not matching_names(asked, names):
            return book[int(asked) - 1], ()
        return book[names.index(find_name(asked, names, "sheet"))], ()
    shown = [sheet for sheet in book if sheet.is_visible]
    if trained:
        chosen = max(shown, key=lambda sheet: _fit_for_model(sheet, trained), default=None)
    else:
        chosen = next((sheet for sheet in shown if sheet.has_table), None)
    if chosen is None:
        raise MetalError("No visible sheet of the workbook holds a table of two or more rows and columns.")
    others = [sheet.name for sheet in shown if sheet is not chosen]
    remedy = Remedy(f"For {listed(others, conjunction='or')}, name the sheet", "sheet")
    return chosen, (Note(f"Read the sheet {quoted(chosen.name)}.", remedy),) if others else ()


def _fit_for_model(sheet: _Sheet, trained: Reading) -> tuple[int, bool, bool]:
    """How well a sheet suits: by the count of the model's names, then by having a table, then by having anything."""
    top = [list(map(cell_text, row)) for row in sheet.rows[: layout.TOP_ROWS]]
    return max(layout.count_known_names(top, trained), default=0), sheet.has_table, bool(top)
