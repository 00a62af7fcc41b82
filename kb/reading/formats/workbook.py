"""One sheet of an Excel or OpenDocument workbook. Cells become text, and are then judged like those of a CSV file."""

import pickle
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import psutil
import pyarrow as pa

from kb.reading import layout, limits
from kb.reading.cells import cell_text
from kb.reading.formats import sheets
from kb.reading.formats.datafile import DataFile
from kb.reading.numbers import mark_beside
from kb.reading.raw import Conventions, RawTable, name_columns
from kb.types.reading import Reading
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


def read_workbook(file: DataFile, options: ReadOptions, trained: Reading | None) -> RawTable:
    book = _read_sheets(file, "first" if options.sheet is None and trained is None else "all")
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
    filled = [at for at in filled if at >= header.body]
    used = range(header.body, filled[-1] + 1) if filled and layout.keeps_empty_rows(header, trained) else filled
    raw = RawTable(
        name_columns(header.headings),
        len(used),
        lambda position: pa.chunked_array([[rows[at][position] for at in used]], pa.string()),
        replace(file.origin("workbook"), sheet=sheet.name),
        lambda row: used[row] + 1,
        Conventions(),
        notes + header.notes,
    )
    tail = [(used.index(at), rows[at]) for at in filled[-layout.TAIL_ROWS :]]
    return layout.without_margins(raw, header, tail, trained)


def _read_sheets(file: DataFile, wanted: str) -> list[_Sheet]:
    """The sheets, from a process that is stopped if it takes more memory than the file's size accounts for."""
    size = _unpacked_size(file)
    limits.check_size(size, limits.MAX_WORKBOOK_BYTES, "Save the sheet as CSV")
    memory = min(limits.WORKBOOK_MEMORY + limits.WORKBOOK_MEMORY_PER_BYTE * size, limits.MAX_WORKBOOK_MEMORY)
    command = [sys.executable, "-P", sheets.__file__, str(limits.MAX_WORKBOOK_CELLS), wanted]
    with (
        file.open_bytes() as stream,
        subprocess.Popen(command, stdin=stream, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
    ):
        output = _output_within(process, memory)
    if process.returncode == sheets.DAMAGED:
        cause = f"{file.path.name!r} is a damaged workbook, has a password, or is another kind of document."
        raise MetalError(cause, "Open it, and save it again as plain xlsx or CSV")
    if output is None or process.returncode:
        raise MetalError(
            f"A sheet of {file.path.name!r} spans more than the limit of {limits.MAX_WORKBOOK_CELLS:,} cells, or of "
            f"{memory / limits.MEGABYTE:,.0f} MB of memory for a workbook of this size.",
            "Delete any cells far from the table, or save the table as CSV",
        )
    return [_Sheet(*sheet) for sheet in pickle.loads(output)]


def _unpacked_size(file: DataFile) -> int:
    if not file.start().startswith(b"PK"):
        return file.size()
    with file.open_bytes() as stream, zipfile.ZipFile(stream) as archive:
        return sum(entry.file_size for entry in archive.infolist())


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
