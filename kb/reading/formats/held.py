"""Hold the parsed rows of a text file in less memory than the file takes."""

import tempfile
import weakref
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

UNPACKED_BYTES = 500_000_000  # beyond this, the oldest batches are compressed
PACKED_AT_ONCE = 8  # batches
_UNSPOOLED_BYTES = 4_000_000  # so few rows need no temporary file


class _PackedCells:
    """Text cells, compressed. Their lengths are kept in place of Arrow's offsets, which hardly compress."""

    def __init__(self, cells: pa.StringArray) -> None:
        present, offsets, text = cells.buffers()
        ends = np.frombuffer(offsets, np.int32, len(cells) + 1)
        lengths = np.diff(ends, prepend=np.int32(0))
        self._length_type = np.min_scalar_type(lengths.max())
        parts = (present or b"", lengths.astype(self._length_type).tobytes(), text[: ends[-1]])
        self._parts = [(pa.compress(part, "zstd", asbytes=True), len(part)) for part in parts]

    def unpacked(self) -> pa.StringArray:
        present, lengths, text = (pa.decompress(part, size, "zstd") for part, size in self._parts)
        offsets = np.frombuffer(lengths, self._length_type).cumsum(dtype=np.int32)
        return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), text, present or None)


class HeldRows:
    """Takes batches of text, and gives a column at a time."""

    def __init__(self) -> None:
        self._packed: list[list[_PackedCells]] = []
        self._recent: list[pa.RecordBatch] = []
        self._recent_bytes = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self._recent.append(batch)
        self._recent_bytes += batch.get_total_buffer_size()
        if self._recent_bytes > UNPACKED_BYTES:
            oldest = self._recent[:PACKED_AT_ONCE]
            self._recent = self._recent[PACKED_AT_ONCE:]
            self._packed.append([_PackedCells(cells) for cells in pa.concat_batches(oldest).columns])
            self._recent_bytes -= sum(old.get_total_buffer_size() for old in oldest)

    def column(self, position: int) -> pa.ChunkedArray:
        chunks = [columns[position].unpacked() for columns in self._packed]
        return pa.chunked_array(chunks + [batch.column(position) for batch in self._recent], pa.string())


class SpooledRows:
    """Takes batches of text, and gives them back from a temporary file that has no name, and so is never left."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_UNSPOOLED_BYTES)  # noqa: SIM115
        self._ends = [0]
        weakref.finalize(self, self._file.close)

    def add(self, batch: pa.RecordBatch) -> None:
        packed = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(packed, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        self._file.write(packed.getvalue())
        self._ends.append(self._file.tell())

    def stream(self, positions: list[int]) -> Iterator[list[pa.ChunkedArray]]:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        for start, end in pairwise(self._ends):
            self._file.seek(start)
            yield pa.ipc.open_stream(self._file.read(end - start), options=options).read_all().select(positions).columns

    def column(self, position: int) -> pa.ChunkedArray:
        return pa.chunked_array([chunk for (cells,) in self.stream([position]) for chunk in cells.chunks], pa.string())
