"""Validation figures as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from metal_tui.output.sheet import Field, Sheet, fixed, plain

_HEADINGS = {
    "spearman": "ρ",
    "loss_at_1": "Loss@1",
    "loss_at_3": "Loss@3",
    "stated_reliability": "Stated",
    "reliability_correlation": "Corr",
    "datasets": "Sets",
    "loss_error": "±",
}


def figures_sheet(title: str, rows: Sequence[Mapping[str, Any]]) -> Sheet:
    """Any table of a validation."""

    def field(key: str) -> Field:
        is_figure = any(isinstance(row.get(key), float) for row in rows)
        heading: str | None = _HEADINGS.get(key, key.replace("_", " ").capitalize())
        heading = None if key.endswith("_error") and key not in _HEADINGS else heading
        return Field(key, heading, fixed(2 if key.startswith(("loss", "trials")) else 3) if is_figure else plain)

    return Sheet(title, [field(key) for key in dict.fromkeys(key for row in rows for key in row)], rows)
