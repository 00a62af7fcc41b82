"""One sheet of an xlsx workbook. Cells become text, and are then judged like those of a CSV file."""

import re
import zipfile
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kb.data import limits
from kb.data.cells import cell_text
from kb.data.grid import Conventions, Grid, is_blank, name_columns
from kb.data.header import TOP_ROWS, find_header
from kb.data.margins import TAIL_ROWS, cut_margins
from kb.data.options import ReadOptions
from kb.data.recipe import Origin
from solver.errors import MetalError
from solver.names import find_name, listed, matching_names, quoted


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    try:
        _check_size(path)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet, notes = _choose_sheet(book, options.sheet)
            cells = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except (zipfile.BadZipFile, CalamineError):
        raise MetalError(
            f"{path.name!r} is a damaged workbook or another zip archive. Unpack it, or save it as xlsx or CSV."
        ) from None
    limits.check_shape(len(cells), len(cells[0]) if cells else 0, limits.MAX_WORKBOOK_CELLS)
    decimal = options.decimal or "."
    rows = [[cell_text(cell, decimal) for cell in row] for row in cells]
    if all(map(is_blank, rows)):
        raise MetalError(f"The sheet {quoted(sheet)} is empty. Choose another with --sheet.")
    top = rows[: TOP_ROWS + (options.header_row or next(at for at, row in enumerate(rows) if not is_blank(row)))]
    header = find_header(top, range(1, len(top) + 1), options.header_row)
    used = [at for at in range(header.body, len(rows)) if not is_blank(rows[at])]
    grid = Grid(
        name_columns(header.headings),
        len(used),
        lambda position: pa.chunked_array([[rows[at][position] for at in used]], pa.string()),
        Origin("workbook", str(path), sheet=sheet, decimal=decimal, rows_above=header.body),
        lambda row: used[row] + 1,
        Conventions(decimal),
        notes + header.notes,
    )
    return cut_margins(grid, [rows[at] for at in used[-TAIL_ROWS:]])


def _choose_sheet(book: CalamineWorkbook, asked: str | None) -> tuple[str, tuple[str, ...]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if asked is not None:
        if asked.isdecimal() and 1 <= int(asked) <= len(names) and not matching_names(asked, names):
            return names[int(asked) - 1], ()
        return find_name(asked, names, "sheet"), ()
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen = next((name for name in shown if _holds_table(book, name)), None)
    if chosen is None:
        raise MetalError("No visible sheet of the workbook holds a table of two or more rows and columns.")
    others = [name for name in shown if name != chosen]
    return chosen, (f"Read the sheet {quoted(chosen)}. For {listed(others)}, give --sheet.",) if others else ()


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    sheet = book.get_sheet_by_name(name)
    return sheet.height > 1 and sheet.width > 1


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        limits.check_size(size, limits.MAX_WORKBOOK_BYTES, "Save the sheet as CSV.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_extent(archive, name)


def _check_extent(archive: zipfile.ZipFile, name: str) -> None:
    """One stray value in a far corner would have the whole rectangle up to it held in memory."""
    with archive.open(name) as sheet:
        declared = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', sheet.read(4096))
    if declared and _column_number(declared[1]) * int(declared[2]) <= limits.MAX_WORKBOOK_CELLS:
        return
    rows = columns = 0  # formatting alone also stretches the declared size, so look at the cells
    for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vfi]', archive.read(name)):
        rows, columns = max(rows, int(cell[2])), max(columns, _column_number(cell[1]))
    limits.check_shape(rows, columns, limits.MAX_WORKBOOK_CELLS)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
