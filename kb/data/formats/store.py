"""Hold batches of text so that a column at a time can be fetched, in less memory than the file takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa

from kb.data import limits
from kb.data.margins import TAIL_ROWS

LOOSE_BYTES = 128 * limits.MEGABYTE  # beyond this, what has been read is compressed


@dataclass(frozen=True)
class Stored:
    n_rows: int
    fetch: Callable[[int], pa.ChunkedArray]
    tail: list[list[str]]


def store(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Stored:
    packed: list[Callable[[int], pa.ChunkedArray]] = []
    loose: list[pa.RecordBatch] = []
    n_rows = size = 0
    for batch in batches:
        if size > LOOSE_BYTES and len(loose) > 1:
            packed.append(_pack(pa.Table.from_batches(loose[:-1])))
            loose, size = loose[-1:], 0
        loose.append(batch)
        n_rows += len(batch)
        size += batch.get_total_buffer_size()
        limits.check_shape(n_rows, len(schema))
    rest = pa.Table.from_batches(loose, schema)
    parts = [*packed, rest.column]

    def fetch(position: int) -> pa.ChunkedArray:
        return pa.chunked_array([chunk for part in parts for chunk in part(position).chunks], pa.string())

    last = [column.to_pylist() for column in rest.slice(max(len(rest) - TAIL_ROWS, 0)).columns]
    return Stored(n_rows, fetch, [[cell or "" for cell in row] for row in zip(*last, strict=True)])


def _pack(table: pa.Table) -> Callable[[int], pa.ChunkedArray]:
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_statistics=False, dictionary_pagesize_limit=1 << 16)
    file = pq.ParquetFile(pa.BufferReader(sink.getvalue().to_pybytes()))  # the copy sheds the buffer's spare room
    return lambda position: file.read([str(position)], use_threads=False).column(0)
