"""A Parquet file, or a folder of Parquet parts. Columns come with their types."""

import os
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import pyarrow as pa

from kb.reading import limits
from kb.reading.formats.frame import stored_table
from kb.reading.raw import Columns, RawTable, refusal
from kb.types.reading import Origin
from solver.errors import Note
from solver.names import listed

# INT96 is otherwise read in nanoseconds, which wrap round after the year 2262.
_SETTINGS = {"pre_buffer": False, "coerce_int96_timestamp_unit": "us"}


def read_parquet(stream: IO[bytes], origin: Origin) -> RawTable:
    from pyarrow import parquet  # slow to load

    own = open(os.dup(stream.fileno()), "rb", buffering=0)  # noqa: SIM115
    weakref.finalize(source := pa.PythonFile(own), own.close)  # columns are read when they are asked for
    with _refusing_damage(origin):
        file = parquet.ParquetFile(source, buffer_size=1 << 16, **_SETTINGS)
        return _raw_table(origin, file.schema_arrow, [file.metadata], partial(file.iter_batches, use_threads=False))


def read_parts(origin: Origin) -> RawTable:
    """The parts in the order of their numbers. Subfolders named like `year=2024` give a column."""
    from pyarrow import dataset

    folder = Path(origin.location)
    files = [path for path in folder.rglob("*") if not any(name[0] in "._" for name in path.relative_to(folder).parts)]
    parts = {path for path in files if path.is_file() and _is_part(path)}
    others = sorted(path.name for path in files if path.is_file() and path not in parts)
    names = sorted(map(str, parts), key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    if not names:
        raise refusal(origin, "is a folder, and holds no Parquet parts", "Name a saved file")
    if (folder / "_delta_log").exists():  # its parts include rows that were deleted since
        raise refusal(origin, "is a Delta Lake table, which METAL does not read", "Export it as Parquet")
    if re.search("[\ud800-\udfff]", "".join(names)):
        raise refusal(origin, "has a part whose path is not UTF-8", "Rename it")
    with _refusing_damage(origin):
        form = dataset.ParquetFileFormat(**_SETTINGS)
        whole = dataset.dataset(names, format=form, partitioning="hive", partition_base_dir=str(folder))
        pieces = list(whole.get_fragments())
        schemas = [whole.schema, *(piece.physical_schema for piece in pieces)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        whole = dataset.FileSystemDataset(pieces, schema, form, whole.filesystem)
        read_batches = partial(whole.to_batches, batch_readahead=1, fragment_readahead=1)
        raw = _raw_table(origin, schema, [piece.metadata for piece in pieces], read_batches)
    return replace(raw, notes=(Note(f"Passed over {listed(others)}: not Parquet."),) if others else ())


def _is_part(path: Path) -> bool:
    """Whether it is Parquet or is named so, since a damaged part must not be passed over."""
    with path.open("rb") as file:
        return path.suffix.lower() in (".parquet", ".parq", ".pq") or file.read(4) == b"PAR1"


def _raw_table(origin: Origin, schema: pa.Schema, facts: list, read_batches: Callable) -> RawTable:
    n_rows = sum(part.num_rows for part in facts)
    size = sum(part.row_group(at).total_byte_size for part in facts for at in range(part.num_row_groups))
    limits.check_size(size, limits.MAX_BYTES)
    headings = schema.names

    def pieces(positions: list[int], size: int) -> Iterator[Columns]:
        names = [headings[at] for at in positions]
        n_read = 0
        with _refusing_damage(origin):
            for batch in read_batches(columns=[*{*names}], batch_size=min(size, limits.BATCH_CELLS)):
                yield [pa.chunked_array([batch[name]]) for name in names]
                n_read += len(batch)
            if n_read != n_rows:
                raise pa.ArrowInvalid("rows are lost")

    return stored_table(headings, n_rows, pieces, replace(origin, format="parquet"), schema)


@contextmanager
def _refusing_damage(origin: Origin) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError):
        parts = "holds Parquet parts that are damaged, or do not fit together"
        cause = parts if os.path.isdir(origin.location) else "is a damaged or unfinished Parquet file"
        raise refusal(origin, cause, "Export or copy it again") from None
