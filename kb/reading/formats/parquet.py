"""Parquet files, whose columns come with their types."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kb.model.reading import Origin
from kb.reading import limits
from kb.reading.cells import in_plain_type
from kb.reading.raw import Columns, RawTable, name_columns
from solver.errors import MetalError


def read_parquet(path: Path) -> RawTable:
    with _refusing_damage(path):
        file = pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
        facts, headings = file.metadata, file.schema_arrow.names
    limits.check_shape(facts.num_rows, len(headings))
    limits.check_size(sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups)), limits.MAX_BYTES)

    def pick(table: pa.Table, position: int) -> pa.ChunkedArray:
        """Columns are asked for by name, and a name may be repeated."""
        namesakes = table.schema.get_all_field_indices(headings[position])
        return in_plain_type(table.column(namesakes[headings[:position].count(headings[position])]))

    def fetch(position: int) -> pa.ChunkedArray:
        with _refusing_damage(path):
            return pick(file.read([headings[position]], use_threads=False), position)

    def stream(positions: list[int]) -> Iterator[Columns]:
        names = list(dict.fromkeys(headings[at] for at in positions))
        with _refusing_damage(path):
            for batch in file.iter_batches(limits.batch_rows(len(positions)), columns=names, use_threads=False):
                table = pa.Table.from_batches([batch])
                yield [pick(table, at) for at in positions]

    # pandas stores a frame's unnamed index as a column.
    positions = {name: at for name, at in name_columns(headings).items() if not re.match(r"__index_level_\d", name)}
    return RawTable(positions, facts.num_rows, fetch, Origin("parquet", str(path)), stream=stream)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError):
        raise MetalError(f"{path.name!r} is a damaged or unfinished Parquet file.", "Export or copy it again") from None
