"""One sheet of an Excel or OpenDocument workbook. Cells become text, and are then judged like those of a CSV file."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kb.reading import layout, limits
from kb.reading.cells import cell_text
from kb.reading.raw import Conventions, RawTable, name_columns
from kb.types.reading import Origin, Reading
from kb.types.request import ReadOptions
from solver.errors import MetalError, Note, Remedy
from solver.names import find_name, listed, matching_names, quoted

# The style of a cell that holds a number below -10^11. If it is a date's, the library panics and prints a trace.
_STYLE_OF_HUGE_NEGATIVE = re.compile(rb' s="\d+"(?=[^<>]*>(?:<f[^<]*(?:</f>)?)?<v>-(?:\d{12}|[\d.]+[eE]\+?0*[1-9]\d))')
_Corner = tuple[int, int]  # a row and a column


def read_workbook(path: Path, options: ReadOptions, trained: Reading | None) -> RawTable:
    decimal = options.decimal or "."
    with _opened(path) as book:
        sheet, notes = _choose_sheet(book, options.sheet, trained)
        rows = _read_sheet(book, sheet, decimal)
        merged = book.get_sheet_by_name(sheet).merged_cell_ranges or []
    filled = [at for at, row in enumerate(rows) if not layout.is_blank(row)]
    if not filled:
        raise MetalError(f"The sheet {quoted(sheet)} is empty.", Remedy("Choose another", "sheet"))
    _fill_merged(rows, merged, across_from=len(rows))
    top = rows[: layout.TOP_ROWS + (options.header_row or filled[0])]
    header = layout.find_header(top, range(1, len(top) + 1), options.header_row, trained)
    _fill_merged(rows, merged, across_from=header.body)
    filled = [at for at in filled if at >= header.body]
    used = range(header.body, filled[-1] + 1) if filled and layout.keeps_empty_rows(header, trained) else filled
    raw = RawTable(
        name_columns(header.headings),
        len(used),
        lambda position: pa.chunked_array([[rows[at][position] for at in used]], pa.string()),
        Origin("workbook", str(path), sheet=sheet),
        lambda row: used[row] + 1,
        Conventions(decimal),
        notes + header.notes,
    )
    tail = [(used.index(at), rows[at]) for at in filled[-layout.TAIL_ROWS :]]
    return layout.without_margins(raw, header, tail, trained)


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with path.open("rb") as stream:
            is_zip = stream.read(2) == b"PK"
            stream.seek(0)
            with CalamineWorkbook.from_filelike(_repacked(stream) if is_zip else stream) as book:
                yield book
    except (MetalError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in the library is no Exception
        cause = f"{path.name!r} is a damaged workbook, has a password, or is another kind of document."
        raise MetalError(cause, "Open it, and save it again as plain xlsx or CSV") from None


def _fill_merged(rows: list[list[str]], merged: list[tuple[_Corner, _Corner]], across_from: int) -> None:
    """A merged cell's value fills its range. Titles, group names and footnotes are not spread across their row."""
    for (top, left), (bottom, right) in merged:
        value = rows[top][left] if top < len(rows) and left < len(rows[top]) else ""
        for row in rows[top : bottom + 1] if value else ():
            if any(row[:left]) or any(row[right + 1 :]):
                width = min(right + 1, len(row)) - left if top >= across_from else 1
                row[left : left + width] = [value] * width


def _read_sheet(book: CalamineWorkbook, name: str, decimal: str, n_rows: int | None = None) -> list[list[str]]:
    cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False, nrows=n_rows)
    limits.check_shape(len(cells), len(cells[0]) if cells else 0, limits.MAX_WORKBOOK_CELLS)
    return [[cell_text(cell, decimal) for cell in row] for row in cells]


def _choose_sheet(book: CalamineWorkbook, asked: str | None, trained: Reading | None) -> tuple[str, tuple[Note, ...]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if asked is not None:
        if asked.isdecimal() and 1 <= int(asked) <= len(names) and not matching_names(asked, names):
            return names[int(asked) - 1], ()
        return find_name(asked, names, "sheet"), ()
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if trained:
        chosen = max(shown, key=lambda name: _fit_for_model(book, name, trained), default=None)
    else:
        chosen = next((name for name in shown if _holds_table(book, name)), None)
    if chosen is None:
        raise MetalError("No visible sheet of the workbook holds a table of two or more rows and columns.")
    others = [name for name in shown if name != chosen]
    remedy = Remedy(f"For {listed(others, conjunction='or')}, name the sheet", "sheet")
    return chosen, (Note(f"Read the sheet {quoted(chosen)}.", remedy),) if others else ()


def _holds_table(book: CalamineWorkbook, name: str) -> bool:
    sheet = book.get_sheet_by_name(name)
    return sheet.height > 1 and sheet.width > 1


def _fit_for_model(book: CalamineWorkbook, name: str, trained: Reading) -> tuple[int, bool, bool]:
    """The sheet with most of the model's names is best, then one with a table, then one with anything."""
    top = _read_sheet(book, name, ".", layout.TOP_ROWS)
    named = max(layout.count_known_names(top, trained), default=0)
    return named, _holds_table(book, name), bool(top)


def _repacked(stream: IO[bytes]) -> io.BytesIO:
    """A checked copy. The library refuses archives that Excel opens, such as one whose two clocks disagree."""
    copy = io.BytesIO()
    with (
        zipfile.ZipFile(stream) as archive,
        zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
    ):
        size = sum(entry.file_size for entry in archive.infolist())
        limits.check_size(size, limits.MAX_WORKBOOK_BYTES, "Save the sheet as CSV")
        for name in dict.fromkeys(archive.namelist()):
            content = archive.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_extent(content)
                content = _STYLE_OF_HUGE_NEGATIVE.sub(b"", content)
            packed.writestr(name, content)
    copy.seek(0)
    return copy


def _check_extent(sheet: bytes) -> None:
    """One stray value in a far corner would have the whole rectangle up to it held in memory."""
    declared = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', sheet[:4096])
    if declared and _column_number(declared[1]) * int(declared[2]) <= limits.MAX_WORKBOOK_CELLS:
        return
    rows = columns = 0  # formatting alone also stretches the declared size, so look at the cells
    for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vfi]', sheet):
        rows, columns = max(rows, int(cell[2])), max(columns, _column_number(cell[1]))
    limits.check_shape(rows, columns, limits.MAX_WORKBOOK_CELLS)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
