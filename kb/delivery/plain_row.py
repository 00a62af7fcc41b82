"""One row from a program that needs no reading: all of it is numbers and known levels, which draw no note.

For such a row, the reader and pandas take twice as long as a blend does. Any other row goes the usual way.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kb.reading.levels import known_levels
from kb.reading.spelling import number_label
from kb.types.card import Card
from kb.types.reading import ColumnReading, Reading

_NOT_PLAIN = object()


class PlainRow:
    """It offers as much of a frame as the steps for numbers and levels use. A column is a list of one cell."""

    def __init__(self, names: Sequence[str], cells: Sequence[Any]) -> None:
        self.columns = np.array(names, dtype=object)
        self.shape = (1, len(names))
        self._cells = cells

    def __len__(self) -> int:
        return 1

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array([self._cells], dtype)

    def take(self, places: list[int], axis: int) -> "PlainRow":
        return PlainRow(self.columns[places].tolist(), [self._cells[at] for at in places])

    def items(self) -> Iterator[tuple[str, list]]:
        return ((name, [cell]) for name, cell in zip(self.columns, self._cells, strict=True))


def plain_row(data: object, reading: Reading, card: Card) -> PlainRow | None:
    """The row, if `data` is a frame of one such row, or a dict of its cells."""
    if card.last_time is not None or card.exposure or not reading.origin.has_header:
        return None
    if isinstance(data, pd.DataFrame) and len(data) == 1 and data.columns.is_unique:
        data = dict(zip(data.columns.tolist(), data.to_numpy(object)[0], strict=True))
    if not isinstance(data, dict) or not data.keys() <= set(reading.names):
        return None
    cells = [_plain_cell(data.get(column.name, _NOT_PLAIN), column, card) for column in reading.attributes]
    return None if any(cell is _NOT_PLAIN for cell in cells) else PlainRow(card.columns, cells)


def _plain_cell(cell: object, column: ColumnReading, card: Card) -> object:
    """A level or a number, with NaN for a gap; or else `_NOT_PLAIN`."""
    kind = column.format.kind
    if column.has_words or column.format.is_share or kind not in ("text", "number"):
        return _NOT_PLAIN
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return math.nan if column.has_gaps else _NOT_PLAIN
    if isinstance(cell, str):
        is_level = column.levels and (kind == "text" or cell.isdecimal()) and cell in known_levels(column).exact
        return cell if is_level else _NOT_PLAIN
    if kind != "number" or not isinstance(cell, int | float) or isinstance(cell, bool):
        return _NOT_PLAIN
    least, most = card.ranges.get(column.name, (math.inf, -math.inf))
    if column.levels:
        label = str(cell) if isinstance(cell, int) else number_label(cell)
        return label if label in known_levels(column).exact else _NOT_PLAIN
    return float(cell) if least <= cell <= most else _NOT_PLAIN
