"""What a column's values in training say about how to read new ones."""

from dataclasses import replace

import numpy as np

from kb.reading.numbers import Quantity
from kb.types.reading import CellFormat, ColumnReading

_JUDGED_ROWS = 10_000
_CENTURY = 100


def learned_format(typed: Quantity) -> CellFormat:
    """The format, with the century round the column's dates, or with what its numbers show."""
    form = typed.format
    known = typed.values[~np.isnan(typed.values)] if form.kind == "date" else typed.known_amounts
    if form.kind == "date" and len(known):
        first, last = (int(str(date.astype("datetime64[Y]"))) for date in (known.min(), known.max()))
        return replace(form, first_year=(first + last + 1 - _CENTURY) // 2) if last - first < _CENTURY else form
    if form.kind != "number" or not len(known):
        return form
    if (known != np.floor(known)).any():
        return replace(form, marks=form.marks or form.decimal)
    return replace(form, is_yes_or_no=bool(known.min() >= 0 and known.max() <= 1 and not any(form.units)))


def with_typical_value(column: ColumnReading, values: np.ndarray) -> ColumnReading:
    """A column of amounts or dates that has no gaps gets their median. The values are in a random order.

    It is rounded to three digits, so that a model file holds no cell, and left out if it is then no longer typical.
    """
    if column.has_gaps or column.levels or column.is_text:
        return column
    amounts = Quantity(values[:_JUDGED_ROWS], column.format).amounts
    low, median, high = np.quantile(amounts, [0.25, 0.5, 0.75], method="lower").tolist()
    rounded = float(f"{median:.3g}")
    return replace(column, typical=rounded) if low <= rounded <= high else column
