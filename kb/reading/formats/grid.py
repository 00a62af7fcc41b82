"""The rows of a text file or a sheet, whose cells are all text. Many of them wait in a temporary file."""

import tempfile
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from kb.reading import layout, limits
from kb.reading.cells import are_blank
from kb.reading.raw import Columns, Conventions, RawTable, name_columns
from kb.types.reading import Origin, Reading

HELD_BYTES = 4 * limits.MEGABYTE  # so few need no file
Block = tuple[pa.Table, np.ndarray, np.ndarray]  # some records, the line of each, and whether it may be a row


def grid_table(
    blocks: Iterable[Block], header: layout.Header, origin: Origin, conventions: Conventions, trained: Reading | None
) -> RawTable:
    """The table of these rows, without its margins and its blank rows.

    If the file holds a model's attributes and nothing else, a blank row above the last is a row of missing values.
    """
    width = len(header.headings)
    keeps_blanks = trained is not None and width == len(trained.input_names)
    spool = _Spool()
    tail: deque[tuple[int, pa.Table]] = deque(maxlen=layout.TAIL_ROWS)
    n_spooled = 0
    for records, lines, is_row in blocks:
        is_filled = ~are_blank(records.columns, len(records))
        if keeps_blanks and width == 1:
            is_filled = records.column(0).is_valid().to_numpy()
        is_kept = is_row & (is_filled | keeps_blanks)
        rows = records.append_column("line", pa.array(lines, pa.int64()))
        rows = rows if is_kept.all() else rows.filter(is_kept)
        last = np.flatnonzero(is_filled[is_kept])[-layout.TAIL_ROWS :].tolist()
        tail.extend((n_spooled + at, rows[at : at + 1]) for at in last)
        if len(rows):
            spool.add(rows)
        n_spooled += len(rows)
        limits.check_shape(n_spooled, width)

    def line(row: int) -> int:
        for (lines,) in spool.pieces([width]):
            if row < len(lines):
                return lines[row].as_py()
            row -= len(lines)
        raise IndexError("no such row")

    n_rows = tail[-1][0] + 1 if tail else 0
    origin = replace(origin, has_header=any(header.headings), units_row=header.units)
    raw = RawTable(name_columns(header.headings), n_rows, spool.pieces, origin, line, conventions, header.notes)
    last_rows = [(at, [cells[0].as_py() or "" for cells in row.columns[:width]]) for at, row in tail]
    return layout.without_margins(raw, last_rows, trained)


class _Spool:
    """Takes tables, and gives any of their columns back. Its file has no name, and so is never left."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        self._bounds: list[np.ndarray] = []  # of each table's columns in the file
        weakref.finalize(self, self._file.close)

    def add(self, table: pa.Table) -> None:
        self._schema = table.schema
        start = self._file.tell()
        batch = table.combine_chunks().to_batches()[0]
        sizes = [self._file.write(batch.select([at]).serialize()) for at in range(batch.num_columns)]
        self._bounds.append(np.cumsum([start, *sizes]))

    def pieces(self, positions: list[int], size: int = 0) -> Iterator[Columns]:
        for bounds in self._bounds:
            yield [self._read(at, *bounds[at : at + 2].tolist()) for at in positions]

    def _read(self, position: int, start: int, end: int) -> pa.ChunkedArray:
        self._file.seek(start)
        batch = pa.ipc.read_record_batch(self._file.read(end - start), pa.schema([self._schema.field(position)]))
        return pa.chunked_array(batch.columns)
