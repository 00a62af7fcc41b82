"""A table that a Python program holds: a frame, an Arrow table, a dict of columns or a list of rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kb.model.reading import Origin
from kb.reading import limits
from kb.reading.cells import cell_text, in_plain_type
from kb.reading.raw import RawTable, name_columns
from solver.errors import MetalError
from solver.names import counted, quoted

_IN_MEMORY = Origin("frame")
_WHAT_IS_READ = "Give a pandas or Polars frame, an Arrow table, a dict of columns or a list of dicts, one for each row"


def read_frame(frame: Any, origin: Origin = _IN_MEMORY) -> RawTable:
    headings, columns = _columns_of(frame)
    n_rows = len(columns[0]) if columns else 0
    for heading, column in zip(headings, columns, strict=True):
        if len(column) != n_rows:
            lengths = f"{quoted(headings[0])} has {counted(n_rows, 'value')} and {quoted(heading)} has {len(column):,}"
            raise MetalError(f"The columns differ in length: {lengths}.", "Give each column one value for each row")
    limits.check_shape(n_rows, len(columns))
    return RawTable(name_columns(headings), n_rows, lambda at: in_plain_type(_to_arrow(columns[at])), origin)


def _columns_of(frame: Any) -> tuple[list[str], list[Any]]:
    if isinstance(frame, pd.DataFrame):
        return [str(label) for label in frame.columns], [series for _, series in frame.items()]
    if isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        frame = {key: [row.get(key) for row in frame] for key in keys}
    if isinstance(frame, Mapping):
        for key, column in frame.items():
            if not _is_column(column):
                raise MetalError(
                    f"The dict's entry {quoted(str(key))} is not a column of values.",
                    "Give a list for each column, or put a single row's dict into a list",
                )
        return [str(key) for key in frame], list(frame.values())
    try:
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    except (TypeError, ValueError, pa.ArrowException):
        raise MetalError(f"This {type(frame).__name__} is not a table with named columns.", _WHAT_IS_READ) from None
    return table.column_names, table.columns


def _is_column(column: Any) -> bool:
    if isinstance(column, Sequence):
        return not isinstance(column, str | bytes)
    return hasattr(column, "__array__") and len(getattr(column, "shape", [0])) == 1


def _to_arrow(column: Any) -> pa.ChunkedArray:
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
        cells = pa.array([None if pd.isna(cell) is True else cell_text(cell) for cell in column], pa.string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _categories(column: pd.Categorical) -> pa.ChunkedArray:
    levels = column.categories
    if levels.dtype.kind in "iufb":
        values = pa.array(levels.to_numpy())
    else:
        values = pa.array([cell_text(level) for level in levels.tolist()], pa.string())
    codes = pa.array(column.codes, mask=column.codes < 0)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, values)])
