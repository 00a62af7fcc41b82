"""The rows of a text file or a sheet, whose cells are all text. Many of them wait in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from kb.reading import layout, limits
from kb.reading.cells import are_blank
from kb.reading.raw import Columns, RawTable, name_columns
from kb.types.reading import Origin, Reading

HELD_FOR_TRAINING = 500 * limits.MEGABYTE
HELD_FOR_A_MODEL = 4 * limits.MEGABYTE  # little, so that memory stays flat


def text_table(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    """Rows of this width, with null for an empty cell."""
    return pa.table({str(at): pa.array([row[at] or None for row in rows], pa.string()) for at in range(width)})


def grid_table(
    blocks: Iterable[tuple[pa.Table, np.ndarray]], header: layout.Header, origin: Origin, trained: Reading | None
) -> RawTable:
    """The table of these rows, which come with their lines, but without the blank ones.

    If the file holds a model's attributes and nothing else, a blank row above the last is a row of gaps.
    """
    width = len(header.headings)
    keeps_blanks = trained is not None and width == len(trained.attributes)
    spool = _Spool(HELD_FOR_A_MODEL if trained else HELD_FOR_TRAINING)
    n_spooled = 0
    n_rows = 0
    for rows, lines in blocks:
        rows = rows.append_column("line", pa.array(lines, pa.int64()))
        is_filled = ~are_blank(rows.columns[:width])
        if keeps_blanks and width == 1:
            is_filled = rows.column(0).is_valid().to_numpy()
        if not (keeps_blanks or is_filled.all()):
            rows = rows.filter(is_filled)
            is_filled = is_filled[is_filled]
        if is_filled.any():
            n_rows = n_spooled + 1 + int(np.flatnonzero(is_filled)[-1])
        spool.add(rows)
        n_spooled += len(rows)
        limits.check_shape(n_spooled, width)

    def line(row: int) -> int:
        for (lines,) in spool.pieces([width]):
            if row < len(lines):
                break
            row -= len(lines)
        return lines[row].as_py()

    return RawTable(name_columns(header.headings), n_rows, spool.pieces, origin, line, notes=header.notes)


class _Spool:
    """Takes tables, and gives any of their columns back. Its file has no name, and so is never left."""

    def __init__(self, held_bytes: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(held_bytes)  # noqa: SIM115
        self._bounds: list[np.ndarray] = []  # of each table's columns in the file
        weakref.finalize(self, self._file.close)

    def add(self, table: pa.Table) -> None:
        self._schema = table.schema
        start = self._file.tell()
        batches = (pa.record_batch([cells.combine_chunks()], ["cells"]) for cells in table.columns)
        self._bounds.append(np.cumsum([start, *(self._file.write(batch.serialize()) for batch in batches)]))

    def pieces(self, positions: list[int], size: int = 0) -> Iterator[Columns]:
        for bounds in self._bounds:
            yield [self._read(at, *bounds[at : at + 2].tolist()) for at in positions]

    def _read(self, position: int, start: int, end: int) -> pa.ChunkedArray:
        self._file.seek(start)
        batch = pa.ipc.read_record_batch(self._file.read(end - start), pa.schema([self._schema.field(position)]))
        return pa.chunked_array(batch.columns)
