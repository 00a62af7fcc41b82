"""A pandas frame."""

import pandas as pd
import pyarrow as pa

from kb.data import limits
from kb.data.cells import cell_text
from kb.data.grid import Grid, name_columns
from kb.data.recipe import Origin


def read_frame(frame: pd.DataFrame, origin: Origin) -> Grid:
    limits.check_shape(*frame.shape)
    positions = name_columns([str(label) for label in frame.columns])
    return Grid(positions, len(frame), lambda position: _to_arrow(frame.iloc[:, position]), origin)


def _to_arrow(series: pd.Series) -> pa.ChunkedArray:
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = pa.array([cell_text(level) for level in series.cat.categories], pa.string())
        codes = series.cat.codes.to_numpy()
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels, mask=codes < 0)])
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of mixed types
        cells = pa.array([None if gap else cell_text(cell) for cell, gap in zip(series, series.isna(), strict=True)])
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
