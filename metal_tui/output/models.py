"""A model's card as a table, and its predictions as text that is written while it is made."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kb.types.card import Card
from kb.types.criteria import in_human_units
from kb.types.metrics import metric_named, metrics_of
from kb.types.spreadsheet import csv_lines, guarded
from metal_tui.output.sheet import Field, Sheet, plain
from metal_tui.output.text import as_markdown, capitalised, visible, visible_lines
from metal_tui.output.trials import members_text
from metal_tui.output.wording import estimate_text
from solver.names import listed

if TYPE_CHECKING:
    from kb.service import Predictions

_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")


def card_sheet(card: Card) -> Sheet:
    goal = metric_named(card.metric, card.task)
    rows = f"{card.rows:,} of {card.rows + card.rows_unused:,}" if card.rows_unused else f"all {card.rows:,}"
    facts = {"algorithm": card.algorithm + (f" of {members_text(card.members)}" if card.members else "")}
    if card.expected is not None:
        facts["expect"] = f"{estimate_text(goal, card.expected, card.expected_range)} on new rows"
    if card.beats_baseline is False:
        facts["warning"] = f"It does not clearly beat {goal.baseline_phrase}, and may have learned nothing."
    facts["predicts"] = card.target
    if card.positive:
        facts["positive class"] = card.positive
    facts["from"] = listed(card.columns)
    facts["trained on"] = f"{rows} rows, on {card.trained_at[:10]}" + (
        ", which its file holds" if card.holds_rows else ""
    )
    facts["tested on"] = card.folds or "nothing"
    for metric in sorted(metrics_of(card.task), key=lambda metric: metric is not goal):
        if metric.key in card.scores:
            score = in_human_units(metric.name, card.scores[metric.key])
            baseline = in_human_units(metric.name, card.baseline.get(metric.key))
            facts[metric.title] = f"{score}, against {baseline} for {metric.baseline_phrase}"
    facts["made with"] = ", ".join(f"{name} {number}" for name, number in card.versions.items())
    lines = [{"fact": capitalised(fact), "value": value} for fact, value in facts.items()]
    return Sheet(f"Model of {card.dataset}", [Field("fact", "Fact"), Field("value", "Value")], lines)


def predictions_text(predictions: Predictions, format: str) -> Iterator[str]:
    header = predictions.header
    if format == "json":
        return _as_json(predictions)
    return _as_csv(header, predictions) if format == "csv" else _as_lines(header, predictions, format == "markdown")


def _as_csv(header: list[str], predictions: Predictions) -> Iterator[str]:
    def cell(value: object) -> object:
        if isinstance(value, str):  # a label such as -1 is a number to a spreadsheet, and needs no guard
            return value if _PLAIN_NUMBER.fullmatch(value) else guarded(visible_lines(value))
        return value

    for number, rows in enumerate(predictions):
        yield csv_lines(map(cell, row) for row in ([header, *rows] if number == 0 else rows))


def _as_json(predictions: Predictions) -> Iterator[str]:
    kept, classes = predictions.kept_names, predictions.classes

    def record(row: tuple) -> str:
        shares = dict(zip(classes, row[len(kept) + 1 :], strict=True)) or None
        copied = {"kept": dict(zip(kept, row, strict=False))} if kept else {}
        return json.dumps({"prediction": row[len(kept)], "probabilities": shares, **copied})

    for number, rows in enumerate(predictions):
        yield (",\n  " if number else '{"predictions": [\n  ') + ",\n  ".join(map(record, rows))
    yield f'\n], "notes": {json.dumps(list(map(visible, predictions.notes)))}}}\n'


def _as_lines(header: list[str], predictions: Predictions, is_markdown: bool) -> Iterator[str]:
    """The first rows decide how wide the columns are."""
    first_share, escaped = len(header) - len(predictions.classes), as_markdown if is_markdown else visible
    widths: list[int] = []
    for rows in predictions:
        lines = [
            [*(escaped(plain(v)) for v in row[:first_share]), *(f"{v:.3f}" for v in row[first_share:])] for row in rows
        ]
        if not widths:
            lines.insert(0, list(map(escaped, header)))
            widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
            lines.insert(1, [("-" if is_markdown else "─") * width for width in widths])
        padded = (map(str.ljust, line, widths) for line in lines)
        yield "".join(
            f"| {' | '.join(line)} |\n" if is_markdown else "  ".join(line).rstrip() + "\n" for line in padded
        )
