"""A program that takes a workbook as its input, and prints the pickled cells of its sheets.

It runs by itself, because the library holds the whole rectangle up to a sheet's last cell, and ends the process if
that does not fit. It imports nothing of METAL's, so that it starts quickly.
"""

import pickle
import sys

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

DAMAGED = 1  # as Python exits after any exception
TOO_LARGE = 3


def main(most_cells: int, wanted: str) -> None:
    """`wanted` is "all", or "first" for the cells of the first visible table and only the names of the others."""
    book = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    sheets = []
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
        sheets.append((facts.name, is_visible, has_table, rows, sheet.merged_cell_ranges or []))
    pickle.dump(sheets, sys.stdout.buffer)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), sys.argv[2])
    except MemoryError:
        sys.exit(TOO_LARGE)
    except CalamineError as error:  # the library has a limit of its own, and no class of error for it
        sys.exit(TOO_LARGE if "Cell limit" in str(error) else DAMAGED)
