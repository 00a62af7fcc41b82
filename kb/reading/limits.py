"""How much the reader takes on. docs/reference/reading.md states the same figures."""

from solver.errors import MetalError

MEGABYTE = 1_000_000
MAX_BYTES = 3_000 * MEGABYTE  # unpacked
MAX_WORKBOOK_BYTES = 500 * MEGABYTE  # unpacked
MAX_WORKBOOK_CELLS = 20_000_000
# Memory for reading a workbook: this much, and more for each byte that it holds unpacked. An xls file's cell, which
# has 6 bytes, needs about 160.
WORKBOOK_MEMORY = 250 * MEGABYTE
WORKBOOK_MEMORY_PER_BYTE = 30
MAX_WORKBOOK_MEMORY = 4_000 * MEGABYTE
MAX_PARSED_BYTES = 200 * MEGABYTE  # ARFF and JSON Lines, whose cells become Python objects
MAX_PARSED_CELLS = 50_000_000  # of the same: a sparse file is read as a full table
MAX_CELLS = 1_500_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 25_000
MAX_CLASSES = 1_000
MIN_ROWS = 10

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 25_000_000
BATCH_ROWS = 20_000
BATCH_CELLS = 500_000


def batch_rows(columns: int) -> int:
    return max(1, min(BATCH_ROWS, BATCH_CELLS // columns))


def check_size(size: int, limit: int, remedy: str = "Use a random sample of its rows") -> None:
    if size > limit:
        raise MetalError(f"The file holds more than the limit of {limit / MEGABYTE:,.0f} MB, unpacked.", remedy)


def check_shape(rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        raise MetalError(f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.", "Leave some out")
    if rows > MAX_ROWS:
        raise MetalError(f"The table has more than the limit of {MAX_ROWS:,} rows.", "Use a random sample of them")
    if rows * columns > max_cells:
        cause = f"The table spans more than the limit of {max_cells:,} cells for its format."
        raise MetalError(cause, "Use fewer rows or columns")
