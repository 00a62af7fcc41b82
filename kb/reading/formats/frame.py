"""A table that a Python program holds: a frame, an Arrow table, a dict of columns or a list of rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kb.reading import limits
from kb.reading.cells import cell_text, python_text
from kb.reading.numbers import mark_beside
from kb.reading.raw import Columns, Conventions, Pieces, RawTable, name_columns
from kb.types.reading import Origin
from solver.errors import MetalError
from solver.names import counted, quoted

_IN_MEMORY = Origin("frame")
_STORED = Conventions(stores_types=True)
_UNNAMED_INDEX = re.compile(r"__index_level_\d|__null_dask_index__")
_WHAT_IS_READ = "Give a pandas or Polars frame, an Arrow table, a dict of columns or a list of dicts, one for each row"


def read_frame(frame: Any, origin: Origin = _IN_MEMORY, decimal: str | None = None) -> RawTable:
    headings, columns, schema = _columns_of(frame)
    n_rows = len(columns[0]) if columns else 0
    for heading, column in zip(headings, columns, strict=True):
        if len(column) != n_rows:
            lengths = f"{quoted(headings[0])} has {counted(n_rows, 'value')} and {quoted(heading)} has {len(column):,}"
            raise MetalError(f"The columns differ in length: {lengths}.", "Give each column one value for each row")

    def fetch(position: int) -> pa.ChunkedArray:
        try:
            return to_arrow(columns[position], decimal)
        except UnicodeError:
            raise _bad_text(headings[position]) from None

    return stored_table(headings, n_rows, lambda positions, _: [[*map(fetch, positions)]], origin, schema)


def stored_table(names: list[str], n_rows: int, read: Pieces, origin: Origin, schema: Any = None) -> RawTable:
    """The table of columns that have types, with what pandas noted in their schema: its index, categories and periods.

    A named index is a column, also where pandas stored only its range. An unnamed one is left out.
    """
    limits.check_shape(n_rows, len(names))
    index: dict[str, range] = {}
    types: dict[str, str] = {}
    with suppress(AttributeError, TypeError, ValueError, KeyError):  # pandas did not write it
        noted = schema.pandas_metadata
        for column in noted["columns"]:
            types[column["field_name"]] = f"{column['pandas_type']} {column['numpy_type']}"
        for entry in noted["index_columns"]:
            if isinstance(entry, str):
                index[entry] = range(0)
            elif entry["name"] is not None and str(entry["name"]) not in names:
                index[str(entry["name"])] = range(entry["start"], entry["stop"], entry["step"])
    # The range of one part does not fit a folder of them.
    headings = [*names, *(name for name, values in index.items() if len(values) == n_rows)]

    def pieces(positions: list[int], size: int) -> Iterator[Columns]:
        start = 0
        for piece in read([at if at < len(names) else 0 for at in positions], size):
            rows = slice(start, start + len(piece[0]))
            yield [
                _checked(names[at], cells, types.get(names[at], ""))
                if at < len(names)
                else to_arrow(index[headings[at]][rows])
                for at, cells in zip(positions, piece, strict=True)
            ]
            start = rows.stop

    positions = {name: at for name, at in name_columns(headings).items() if not _UNNAMED_INDEX.match(name)}
    return RawTable(positions, n_rows, pieces, origin, conventions=_STORED, index_names=tuple(index))


def _checked(name: str, cells: pa.ChunkedArray, pandas_types: str) -> pa.ChunkedArray:
    """Stored cells, in one of the types that Arrow's functions take."""
    if cells.type == pa.uuid():
        cells = pa.chunked_array([[python_text(cell) for cell in cells]], pa.string())
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = pa.chunked_array([chunk.storage for chunk in cells.chunks], cells.type.storage_type)
    try:
        cells.validate(full=True)
    except pa.ArrowInvalid:
        raise _bad_text(name) from None
    kind = cells.type
    if pa.types.is_int64(kind) and (period := re.search(r" period\[(.+)\]", pandas_types)):
        ordinals = cells.fill_null(pd.NaT.value).to_numpy()
        return to_arrow(pd.PeriodIndex.from_ordinals(ordinals, freq=period[1]))
    if pandas_types.startswith("categorical ") and (pa.types.is_integer(kind) or pa.types.is_float64(kind)):
        return cells.dictionary_encode()
    if pa.types.is_string_view(kind):
        return cells.cast(pa.large_string())
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return cells.cast(pa.dictionary(pa.int32(), pa.large_string()))
    if pa.types.is_timestamp(kind) and kind.tz:
        try:
            pa.scalar(0, kind).cast(pa.string()), pa.scalar(0, kind).as_py()
        except (pa.ArrowException, ValueError, KeyError):  # an unknown zone; the stored times are in UTC anyway
            return cells.cast(pa.timestamp(kind.unit, "UTC"))
    return cells


def _bad_text(name: str) -> MetalError:
    cause = f"The column {quoted(name)} holds text that is not UTF-8, or is damaged."
    return MetalError(cause, "Export it again, in UTF-8")


def _columns_of(frame: Any) -> tuple[list[str], list[Any], pa.Schema | None]:
    """The names, the columns, and the schema in which pandas may have left notes."""
    if isinstance(frame, pd.DataFrame):
        return [str(label) for label in frame.columns], [series for _, series in frame.items()], None
    if isinstance(frame, Mapping) and not any(map(_is_column, frame.values())):
        frame = [frame]  # one row
    if isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        limits.check_shape(len(frame), len(keys), limits.MAX_PARSED_CELLS)
        frame = {key: [row.get(key) for row in frame] for key in keys}
    if isinstance(frame, Mapping):
        for key, column in frame.items():
            if not _is_column(column):
                cause = f"The dict's entry {quoted(str(key))} is not a column of values."
                raise MetalError(cause, "Give a list for each column, or one value for each")
        return [str(key) for key in frame], list(frame.values()), None
    try:
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    except (TypeError, ValueError, pa.ArrowException):
        raise MetalError(f"This {type(frame).__name__} is not a table with named columns.", _WHAT_IS_READ) from None
    return table.column_names, table.columns, table.schema


def _is_column(column: Any) -> bool:
    if isinstance(column, Sequence):
        return not isinstance(column, str | bytes)
    return hasattr(column, "__array__") and len(getattr(column, "shape", [0])) == 1


def to_arrow(column: Any, decimal: str | None = None) -> pa.ChunkedArray:
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(column.array if isinstance(column, pd.Series | pd.Index) else column)
    if isinstance(dtype, pd.SparseDtype):
        column = np.asarray(column)
    elif isinstance(dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    elif isinstance(column, pd.Series):  # Arrow takes the bare array several times faster
        column = column.to_numpy() if isinstance(dtype, np.dtype) else column.array
    try:
        if hasattr(column, "__arrow_c_stream__"):
            return pa.chunked_array(column)
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):  # objects of mixed types
        mark = mark_beside(column, decimal)
        cells = pa.array([None if pd.isna(cell) is True else cell_text(cell, mark) for cell in column], pa.string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _categories(column: pd.Categorical) -> pa.ChunkedArray:
    levels = column.categories
    if levels.dtype.kind in "iufb":
        values = pa.array(levels.to_numpy())
    else:
        values = pa.array([cell_text(level) for level in levels.tolist()], pa.string())
    codes = pa.array(column.codes, mask=column.codes < 0)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, values)])
