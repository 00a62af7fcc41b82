"""Fit a sheet's columns to the room there is, and write its rows as text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.cells import cell_len, set_cell_size

from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import visible

_SAMPLED_ROWS = 60
_WIDEST_TEXT = 70
_NARROWEST_TEXT = 14
_SHORTEST_BAR = 5
_LONGEST_BAR = 24


@dataclass
class SheetColumn:
    field: Field
    is_numeric: bool
    width: int
    is_bar: bool = False

    def aligned(self, text: str) -> str:
        if (spare := self.width - cell_len(text)) < 0:
            return set_cell_size(text, self.width - 1) + "…"
        return " " * spare + text if self.is_numeric else text + " " * spare


def cell_text(field: Field, value: Any) -> str:
    return "-" if value is None else visible(field.show(value))


def natural_columns(sheet: Sheet) -> list[SheetColumn]:
    """Only the first and the largest values are written out, so that a long sheet costs little."""
    columns = []
    for field in sheet.shown_fields:
        values = [value for row in sheet.rows if (value := row.get(field.key)) is not None]
        sample = values[:_SAMPLED_ROWS]
        is_numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in sample)
        if len(values) > _SAMPLED_ROWS:
            sample.append(max(values) if is_numeric else max(values, key=lambda value: len(str(value))))
        width = max(cell_len(text) for text in (visible(field.heading), "-", *(cell_text(field, v) for v in sample)))
        columns.append(SheetColumn(field, is_numeric, min(width, _WIDEST_TEXT)))
    return columns


def fitted(
    natural: Sequence[SheetColumn], room: int, bar: str | None, optional: Sequence[str]
) -> tuple[list[SheetColumn], int]:
    """The columns and the gap between them. The bar goes, then optional ones; long text is cut; the rest scrolls."""
    columns = []
    for column in natural:
        columns.append(replace(column))
        if column.field.key == bar:
            columns.append(SheetColumn(Field(column.field.key, ""), False, _SHORTEST_BAR, is_bar=True))

    def spare(gap: int) -> int:
        return room - sum(column.width + gap for column in columns)

    if spare(1) < 0:
        columns = [column for column in columns if not column.is_bar]
    for key in optional:
        if spare(1) < 0:
            columns = [column for column in columns if column.field.key != key]
    texts = [column for column in columns if not column.is_numeric]
    if sum(max(column.width - _NARROWEST_TEXT, 0) for column in texts) >= -spare(1):
        while spare(1) < 0:
            max(texts, key=lambda column: column.width).width -= 1
    gap = 2 if spare(2) >= 0 else 1
    for column in columns[1:]:
        if gap == 1 and column.is_numeric and spare(1) > 0:
            column.width += 1
    for column in columns:
        if column.is_bar:
            column.width = min(column.width + max(spare(gap), 0), _LONGEST_BAR)
    return columns, gap
