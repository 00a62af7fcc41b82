"""A program that takes a workbook as its input, and prints the pickled cells of its sheets.

It runs by itself, because the library holds the whole rectangle up to a sheet's last cell, and ends the process if
that does not fit. It imports nothing of METAL's, so that it starts quickly.
"""

import io
import pickle
import re
import sys
import zipfile
from collections.abc import Iterator
from string import ascii_uppercase, digits
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

DAMAGED = 1  # as Python exits after any exception
TOO_LARGE = 3


def main(most_cells: int, wanted: str) -> None:
    """`wanted` is "all", or "first" for the cells of the first visible table and only the names of the others."""
    content = sys.stdin.buffer.read()
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets: list[tuple] = []
    has_table = False
    for facts in book.sheets_metadata:
        if facts.typ != SheetTypeEnum.WorkSheet:
            continue
        is_visible = facts.visible == SheetVisibleEnum.Visible
        if wanted == "first" and (has_table or not is_visible):
            sheets.append((facts.name, is_visible, False, [], []))
            continue
        sheet = book.get_sheet_by_name(facts.name)
        last_row, last_column = sheet.end or (0, 0)
        if (last_row + 1) * (last_column + 1) > most_cells:
            sys.exit(TOO_LARGE)
        has_table = sheet.height > 1 and sheet.width > 1
        rows = sheet.to_python(skip_empty_area=False)
        for row, column, text in _failed_cells(content, facts.name):
            rows += [[] for _ in range(len(rows), row + 1)]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = text
        width = max(map(len, rows), default=0)
        for cells in rows:
            cells += [""] * (width - len(cells))
        sheets.append((facts.name, is_visible, has_table, rows, sheet.merged_cell_ranges or []))
    pickle.dump(sheets, sys.stdout.buffer)


def _failed_cells(content: bytes, sheet: str) -> Iterator[tuple[int, int, str]]:
    """The row, column and text of each error and uncomputed formula in xlsx, which the library gives as empty."""
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive is None or "xl/workbook.xml" not in archive.namelist():
        return
    entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(entry for entry in entries if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    parts = {name.lower(): name for name in archive.namelist()}
    markup = archive.read(parts["xl/" + re.sub("^/?xl/", "", target.lower())])
    if b't="e"' not in markup and b"f>" not in markup:  # most sheets are spared the parsing
        return
    for _, row in ElementTree.iterparse(io.BytesIO(markup)):
        if row.tag.endswith("}row"):
            for cell in row:
                value = cell.findtext("{*}v")
                formula = None if value or cell.get("t") in ("str", "inlineStr") else cell.findtext("{*}f")
                if (cell.get("t") == "e" or formula is not None) and cell.get("r"):
                    letters = cell.attrib["r"].rstrip(digits)
                    places = (ascii_uppercase.index(letter) + 1 for letter in reversed(letters))
                    column = sum(place * len(ascii_uppercase) ** power for power, place in enumerate(places))
                    yield int(cell.attrib["r"][len(letters) :]) - 1, column - 1, value or f"={formula or ''}"
            row.clear()


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), sys.argv[2])
    except MemoryError:
        sys.exit(TOO_LARGE)
    except CalamineError as error:  # the library has a limit of its own, and no class of error for it
        sys.exit(TOO_LARGE if "Cell limit" in str(error) else DAMAGED)
