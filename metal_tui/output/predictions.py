"""Predictions as a sheet of a workbook."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from metal_tui.output.workbook import Tab

if TYPE_CHECKING:
    from kb.service import Predictions

# As a number, a code would lose its leading zeros, its plus sign, or its digits after the fifteenth.
_SAFE_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d\d)?", re.ASCII)


def predictions_tab(predictions: Predictions) -> Tab:
    return Tab("Predictions", predictions.header, _with_numbers(predictions), predictions.n_rows)


def _with_numbers(predictions: Predictions) -> Iterator[list[object]]:
    """Kept cells and labels come as text. The first batch decides which of their columns hold numbers."""
    are_numbers: list[bool] = []
    for rows in predictions:
        are_numbers = are_numbers or [all(map(_is_number, filter(None, cells))) for cells in zip(*rows, strict=True)]
        for row in rows:
            pairs = zip(row, are_numbers, strict=True)
            yield [float(cell) if is_wanted and _is_number(cell) else cell for cell, is_wanted in pairs]


def _is_number(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SAFE_NUMBER.fullmatch(cell))
