"""Predictions as a sheet of a workbook."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from metal_tui.output.workbook import Tab

if TYPE_CHECKING:
    from kb.service import Predictions

# As a number, a code would lose its leading zeros, its plus sign, or its digits after the fifteenth, and 3.10 its zero.
_SAFE_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.0|\.\d*[1-9])?(e[-+]\d\d)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def predictions_tab(predictions: Predictions) -> Tab:
    return Tab("Predictions", predictions.header, _with_numbers(predictions), predictions.n_rows)


def _with_numbers(predictions: Predictions) -> Iterator[list[object]]:
    """Kept cells and labels come as text. The first batch decides which of their columns hold numbers."""
    tests: list[Callable[[object], bool]] = []
    for rows in predictions:
        tests = tests or [_number_test(cells) for cells in zip(*rows, strict=True)]
        for row in rows:
            yield [float(cell) if is_number(cell) else cell for cell, is_number in zip(row, tests, strict=True)]


def _number_test(cells: Sequence[object]) -> Callable[[object], bool]:
    """The test of whether a cell of this column is a number. 1.251 is one only if another cell has a decimal point."""
    if all(_is_number(cell) for cell in cells if cell) and any(_is_clear(cell) and "." in str(cell) for cell in cells):
        return _is_number
    return _is_clear if all(_is_clear(cell) for cell in cells if cell) else lambda cell: False


def _is_number(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SAFE_NUMBER.fullmatch(cell))


def _is_clear(cell: object) -> bool:
    return _is_number(cell) and not _MAYBE_THOUSANDS.fullmatch(str(cell))
