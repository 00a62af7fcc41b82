"""Predictions as text or as a sheet of a workbook, written while they are made."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from kb.types.spreadsheet import csv_lines, guarded
from metal_tui.output.drawing import drawn
from metal_tui.output.sheet import Field, Sheet, fixed, plain
from metal_tui.output.text import visible, visible_lines
from metal_tui.output.workbook import Tab

if TYPE_CHECKING:
    from kb.service import Predictions

# As a number, a code would lose its leading zeros, its plus sign, or its digits after the fifteenth, and 3.10 its zero.
_SAFE_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.0|\.\d*[1-9])?(e[-+]\d\d)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
_LONGEST_SHOWN_VALUE = 24
_LEAST_WHOLE_EFFECT = 10  # from here on it is shown without decimals


def predictions_text(predictions: Predictions, format: str) -> Iterator[str]:
    if format == "json":
        return _as_json(predictions)
    return _as_csv(predictions) if format == "csv" else _as_lines(predictions, format == "markdown")


def predictions_tab(predictions: Predictions) -> Tab:
    return Tab("Predictions", predictions.header, _with_numbers(predictions), predictions.n_rows)


def _as_csv(predictions: Predictions) -> Iterator[str]:
    def cell(value: object) -> object:
        if isinstance(value, str):  # a label such as -1 is a number to a spreadsheet, and needs no guard
            return value if _PLAIN_NUMBER.fullmatch(value) else guarded(visible_lines(value))
        return str(value).lower() if isinstance(value, bool) else value

    for number, rows in enumerate(predictions):
        yield csv_lines(map(cell, row) for row in ([predictions.header, *rows] if number == 0 else rows))


def _as_json(predictions: Predictions) -> Iterator[str]:
    shares = dict(zip(predictions.classes, predictions.share_names, strict=True))

    def record(row: tuple) -> str:
        cells = dict(zip(predictions.header, row, strict=True))
        fields = {name: cells[name] for name in predictions.prediction_names}
        fields["probabilities"] = {label: cells[name] for label, name in shares.items()} or None
        if predictions.reason_names:
            fields["reasons"] = _reasons(predictions, cells)
        if predictions.kept_names:
            fields["kept"] = {name: cells[name] for name in predictions.kept_names}
        return json.dumps(fields)

    for number, rows in enumerate(predictions):
        yield (",\n  " if number else '{"predictions": [\n  ') + ",\n  ".join(map(record, rows))
    yield f'\n], "notes": {json.dumps(list(map(visible, predictions.notes)))}}}\n'


def _reasons(predictions: Predictions, cells: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"column": cells[column], "value": cells[value], "effect": cells[effect]}
        for column, value, effect in predictions.reason_names
        if cells[column] is not None
    ]


def _as_lines(predictions: Predictions, is_markdown: bool) -> Iterator[str]:
    """A table for people, drawn a batch at a time. A row's reasons share one cell."""
    plain_names = [*predictions.kept_names, *predictions.prediction_names]
    header = [*plain_names, *predictions.share_names, *(["reasons"] if predictions.reason_names else [])]

    fields = [Field(name, name, fixed(3) if name in predictions.share_names else plain) for name in header]

    def record(row: tuple) -> dict[str, Any]:
        cells = dict(zip(predictions.header, row, strict=True))
        if predictions.reason_names:
            cells["reasons"] = "; ".join(_reason_text(**reason) for reason in _reasons(predictions, cells))
        return cells

    for number, rows in enumerate(predictions):
        sheet = Sheet("", fields, list(map(record, rows)))
        if is_markdown:
            yield sheet.as_markdown(with_heading=not number)
        else:
            headings, rule, lines = drawn(sheet, sys.maxsize)
            yield "".join(f"{line}\n" for line in (lines if number else [*headings, rule, *lines]))


def _reason_text(column: str, value: object, effect: float) -> str:
    """Such as: age 63 (+0.21)."""
    text = f"{value:.7g}" if isinstance(value, float) else str(value or "empty")
    if len(text) > _LONGEST_SHOWN_VALUE:
        text = text[: _LONGEST_SHOWN_VALUE - 1] + "…"
    size = f"{effect:+,.0f}" if abs(effect) >= _LEAST_WHOLE_EFFECT else f"{effect:+.2g}"
    return f"{column} {text} ({size})"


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
