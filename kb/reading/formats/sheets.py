"""A program that takes a workbook as its input, and prints the pickled cells of its sheets.

It runs by itself, because the library holds the whole rectangle up to a sheet's last cell, and ends the process if
that does not fit. It imports nothing of METAL's, so that it starts quickly. The library gives an error such as #REF!,
or a formula with no stored value, as an empty cell, so each format has a function here that finds those.
"""

import io
import pickle
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from itertools import product
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

DAMAGED = 1  # as Python exits after any exception
TOO_LARGE = 3
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_Cells = Iterator[tuple[int, int, str]]  # the row, column and text of each


def main(most_cells: int, wanted: str) -> None:
    """`wanted` is "all", or "first" for the cells of the first visible table and only the names of the others."""
    content = sys.stdin.buffer.read()
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    is_ods = archive is not None and "content.xml" in archive.namelist()
    sheets: list[tuple] = []
    has_table = False
    for facts in (facts for facts in book.sheets_metadata if facts.typ == SheetTypeEnum.WorkSheet):
        is_visible = facts.visible == SheetVisibleEnum.Visible
        if wanted == "first" and (has_table or not is_visible):
            sheets.append((facts.name, is_visible, False, [], []))
            continue
        sheet = book.get_sheet_by_name(facts.name, load_merged_cells=not is_ods)  # the library has none for ODS
        last_row, last_column = sheet.end or (0, 0)
        if (last_row + 1) * (last_column + 1) > most_cells:
            sys.exit(TOO_LARGE)
        has_table = sheet.height > 1 and sheet.width > 1
        rows = sheet.to_python(skip_empty_area=False)
        failed, merged = _left_out(content, archive, sheet, is_ods=is_ods)
        for row, column, text in failed:
            rows += [[] for _ in range(len(rows), row + 1)]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = text
        width = max(map(len, rows), default=0)
        for cells in rows:
            cells += [""] * (width - len(cells))
        sheets.append((facts.name, is_visible, has_table, rows, merged))
    pickle.dump(sheets, sys.stdout.buffer)


def _left_out(
    content: bytes, archive: zipfile.ZipFile | None, sheet: CalamineSheet, *, is_ods: bool
) -> tuple[Iterable[tuple[int, int, str]], list]:
    """The sheet's failed cells, and its merged ranges."""
    if archive is None:
        return _failed_in_xls(content, sheet.name), sheet.merged_cell_ranges or []
    if is_ods:
        return _failed_in_ods(archive, sheet.name), list(_merged_in_ods(archive, sheet.name))
    is_xlsx = "xl/workbook.xml" in archive.namelist()
    return _failed_in_xlsx(archive, sheet.name) if is_xlsx else [], sheet.merged_cell_ranges or []


def _failed_in_xls(content: bytes, sheet: str) -> _Cells:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, logfile=sys.stderr, on_demand=True, ragged_rows=True)
    for row, cells in enumerate(book.sheet_by_name(sheet)):
        for column, cell in enumerate(cells):
            if cell.ctype == xlrd.XL_CELL_ERROR:
                yield row, column, xlrd.error_text_from_code.get(cell.value, "#VALUE!")


def _ods_cells(archive: zipfile.ZipFile, sheet: str, marks: bytes) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """The row, column and element of each cell that has text or a formula. None, unless the book has the `marks`."""
    if not re.search(marks, markup := archive.read("content.xml")):  # most books are spared the parsing
        return
    row = 0
    is_wanted = False
    for event, element in ElementTree.iterparse(io.BytesIO(markup), ["start", "end"]):
        if element.tag == f"{_ODS}table":
            is_wanted = element.get(f"{_ODS}name") == sheet
        elif event == "end" and element.tag == f"{_ODS}table-row":
            rows = range(row, row + int(element.get(f"{_ODS}number-rows-repeated", 1)) if is_wanted else row)
            columns = range(0)
            for cell in element:
                columns = range(columns.stop, columns.stop + int(cell.get(f"{_ODS}number-columns-repeated", 1)))
                if len(cell) or cell.get(f"{_ODS}formula"):
                    yield from product(rows, columns, [cell])
            row = rows.stop
            element.clear()


def _failed_in_ods(archive: zipfile.ZipFile, sheet: str) -> _Cells:
    for row, column, cell in _ods_cells(archive, sheet, b':formula=|"error"'):
        types = [value for key, value in cell.items() if key.endswith("}value-type")]
        if "error" in types or not types:
            shown = "".join(text for line in cell.iterfind("{*}p") for text in line.itertext())
            yield row, column, shown or cell.get(f"{_ODS}formula", "").removeprefix("of:")


def _merged_in_ods(archive: zipfile.ZipFile, sheet: str) -> Iterator[tuple]:
    for row, column, cell in _ods_cells(archive, sheet, b"-spanned="):
        height, width = (int(cell.get(f"{_ODS}number-{lines}-spanned", 1)) for lines in ("rows", "columns"))
        if height * width > 1:
            yield (row, column), (row + height - 1, column + width - 1)


def _failed_in_xlsx(archive: zipfile.ZipFile, sheet: str) -> _Cells:
    entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(entry for entry in entries if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    parts = {name.lower(): name for name in archive.namelist()}
    markup = archive.read(parts["xl/" + re.sub("^/?xl/", "", target.lower())])
    if b't="e"' not in markup and b"f>" not in markup:  # most sheets are spared the parsing
        return
    from xlsxwriter.utility import xl_cell_to_rowcol

    for _, row in ElementTree.iterparse(io.BytesIO(markup)):
        if row.tag.endswith("}row"):
            for cell in row:
                value = cell.findtext("{*}v")
                formula = None if value or cell.get("t") in ("str", "inlineStr") else cell.findtext("{*}f")
                if (cell.get("t") == "e" or formula is not None) and cell.get("r"):
                    down, across = xl_cell_to_rowcol(cell.get("r"))
                    yield down, across, value or f"={formula or ''}"
            row.clear()


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), sys.argv[2])
    except MemoryError:
        sys.exit(TOO_LARGE)
    except CalamineError as error:  # the library has a limit of its own, and no class of error for it
        sys.exit(TOO_LARGE if "Cell limit" in str(error) else DAMAGED)
