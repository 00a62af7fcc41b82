"""A Parquet file, or a folder of Parquet parts. Columns come with their types."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kb.reading import limits
from kb.reading.formats.datafile import DataFile
from kb.reading.formats.frame import index_ranges, pandas_index, pandas_types, stored_column, stored_positions, to_arrow
from kb.reading.raw import STORED, Columns, RawTable
from solver.errors import MetalError, Note
from solver.names import listed

_OLD_TIMESTAMPS = "us"  # INT96 is otherwise read in nanoseconds, which wrap round after the year 2262


def read_parquet(file: DataFile) -> RawTable:
    with _refusing_damage(file.path):
        source = pa.OSFile(os.fsencode(file.path)) if file.descriptor is None else file.open_bytes()
        opened = pq.ParquetFile(
            source, pre_buffer=False, buffer_size=1 << 16, coerce_int96_timestamp_unit=_OLD_TIMESTAMPS
        )
        return _raw_table(file, opened.schema_arrow, [opened.metadata], partial(opened.iter_batches, use_threads=False))


def read_parts(folder: Path) -> RawTable:
    """The parts in the order of their numbers. Subfolders named like `year=2024` give a column."""
    from pyarrow import dataset

    files = [path for path in folder.rglob("*") if not any(name[0] in "._" for name in path.relative_to(folder).parts)]
    parts = {path for path in files if path.is_file() and _is_part(path)}
    others = sorted(path.name for path in files if path.is_file() and path not in parts)
    names = sorted(map(str, parts), key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    if not names:
        raise MetalError(f"{folder.name!r} is a folder, and holds no Parquet parts.", "Name a saved file")
    if (folder / "_delta_log").exists():  # its parts include rows that were deleted since
        raise MetalError(f"{folder.name!r} is a Delta Lake table, which METAL does not read.", "Export it as Parquet")
    if re.search("[\ud800-\udfff]", "".join(names)):
        raise MetalError(f"The parts in {folder.name!r} cannot be opened: a name is not UTF-8.", "Rename it")
    with _refusing_damage(folder):
        form = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_OLD_TIMESTAMPS, pre_buffer=False)
        whole = dataset.dataset(names, format=form, partitioning="hive", partition_base_dir=str(folder))
        pieces = list(whole.get_fragments())
        schemas = [whole.schema, *(piece.physical_schema for piece in pieces)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        whole = dataset.FileSystemDataset(pieces, schema, form, whole.filesystem)
        read_batches = partial(whole.to_batches, batch_readahead=1, fragment_readahead=1)
        raw = _raw_table(DataFile(folder), schema, [piece.metadata for piece in pieces], read_batches)
    return replace(raw, notes=(Note(f"Passed over {listed(others)}: not Parquet."),) if others else ())


def _is_part(path: Path) -> bool:
    """Whether it is Parquet or is named so, since a damaged part must not be passed over."""
    return bool(re.search(r"(?i)\.(parquet|parq|pq)$", path.name)) or DataFile(path).start().startswith(b"PAR1")


def _raw_table(
    file: DataFile,
    schema: pa.Schema,
    facts: list[pq.FileMetaData],
    read_batches: Callable[..., Iterable[pa.RecordBatch]],
) -> RawTable:
    n_rows = sum(part.num_rows for part in facts)
    ranges = index_ranges(schema, n_rows)
    headings = [*schema.names, *ranges]
    declared = pandas_types(schema)
    limits.check_shape(n_rows, len(headings))
    size = sum(part.row_group(at).total_byte_size for part in facts for at in range(part.num_row_groups))
    limits.check_size(size, limits.MAX_BYTES)

    def pick(table: pa.Table, position: int) -> pa.ChunkedArray:
        """Columns are asked for by name, and a name may be repeated."""
        name = headings[position]
        namesakes = table.schema.get_all_field_indices(name)
        return stored_column(name, table.column(namesakes[headings[:position].count(name)]), declared.get(name, ""))

    def fetch(position: int) -> pa.ChunkedArray:
        if headings[position] in ranges:
            return to_arrow(ranges[headings[position]])
        with _refusing_damage(file.path):
            batches = read_batches(columns=[headings[position]], batch_size=limits.BATCH_CELLS)
            cells = pick(pa.Table.from_batches(batches), position)
            if len(cells) != n_rows:
                raise pa.ArrowInvalid("rows are lost")
            return cells

    def stream(positions: list[int]) -> Iterator[Columns]:
        names = list(dict.fromkeys(headings[at] for at in positions if headings[at] not in ranges))
        start = 0
        with _refusing_damage(file.path):
            for batch in read_batches(columns=names, batch_size=limits.batch_rows(len(positions))):
                table = pa.Table.from_batches([batch])
                for name, values in ranges.items():
                    table = table.append_column(name, to_arrow(values[start : start + len(batch)]))
                start += len(batch)
                yield [pick(table, at) for at in positions]

    raw = RawTable(stored_positions(headings), n_rows, fetch, file.origin("parquet"), conventions=STORED, stream=stream)
    return replace(raw, index_names=tuple(pandas_index(schema)))


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError):
        if path.is_dir():
            cause = f"The Parquet parts in {path.name!r} are damaged, or do not fit together."
            raise MetalError(cause, "Export them again, or name one part") from None
        raise MetalError(f"{path.name!r} is a damaged or unfinished Parquet file.", "Export or copy it again") from None
