"""The protected groups of a card, a review or a report, as a table."""

from collections.abc import Callable
from typing import Any

from kb.types.fairness import (
    CONFIDENCE,
    Fairness,
    GroupResult,
)
from metal_tui.output.sheet import Field, Sheet, percent
from solver.names import quoted

_HEADINGS = {"false_alarms": "False alarms", "misses": "Misses", "mean_error": "Mean error"}
_TITLE = f"Protected groups, with {CONFIDENCE:.0%} ranges"


def groups_sheet(fairness: Fairness) -> Sheet:
    """A row for each group. People read each figure with its range in one cell, and programs get plain numbers."""
    groups = fairness.groups
    measures = [key for key in _HEADINGS if any(key in (*each.ranges, *each.uncounted) for each in groups)]
    fields = [Field("column", "Column"), Field("group", "Group"), Field("rows", "Rows")]
    if any(each.flagged is not None for each in groups):
        fields.append(Field("flagged", "Flagged", percent))
    for key in measures:
        fields += [Field(key), Field(f"{key}_low"), Field(f"{key}_high"), Field(f"{key}_text", _HEADINGS[key])]
    return Sheet(_TITLE, fields, [_group_row(each, measures) for each in groups])


def group_lines(fairness: Fairness | None) -> list[str]:
    """The same table as a line for each group, for a pane of text."""
    if fairness is None:
        return []
    sheet = groups_sheet(fairness)
    figures = [field for field in sheet.shown_fields if field.key.endswith("_text")]
    return [
        f"{row['column']} {quoted(row['group'])} ({row['rows']:,}): "
        + ", ".join(f"{str(field.heading).lower()} {row[field.key]}" for field in figures)
        for row in sheet.rows
    ]


def _group_row(group: GroupResult, measures: list[str]) -> dict[str, Any]:
    row = dict(vars(group))
    for key in measures:
        if key not in group.ranges:
            row[f"{key}_text"] = "too few"
            continue
        low, high = group.ranges[key]
        show: Callable[[float], str] = _signed if key == "mean_error" else percent
        text = f"{show(row[key])} ({show(low).removesuffix('%')} to {show(high)})"
        row |= {f"{key}_low": low, f"{key}_high": high, f"{key}_text": text}
    return row


def _signed(error: float) -> str:
    return f"{error:+,.0f}" if abs(error) >= 100 else f"{error:+.3g}"
