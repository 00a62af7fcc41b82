"""Parquet files, whose columns come with their types."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kb.data import limits
from kb.data.grid import Grid, name_columns
from kb.data.recipe import Origin
from solver.errors import MetalError


def read_parquet(path: Path) -> Grid:
    damaged = MetalError(f"{path.name!r} is a damaged or unfinished Parquet file. Export or copy it again.")
    try:
        file = pq.ParquetFile(path)
    except (pa.ArrowException, OSError):
        raise damaged from None
    facts, headings = file.metadata, file.schema_arrow.names
    limits.check_shape(facts.num_rows, len(headings))
    limits.check_size(sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups)), limits.MAX_BYTES)

    def fetch(position: int) -> pa.ChunkedArray:
        try:
            return file.reader.read_column(position)
        except (pa.ArrowException, OSError):
            raise damaged from None

    # pandas stores a frame's unnamed index as a column.
    positions = {name: at for name, at in name_columns(headings).items() if not re.match(r"__index_level_\d", name)}
    return Grid(positions, facts.num_rows, fetch, Origin("parquet", str(path)))
