"""One table, with exact values for machines and a rounded form for people."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kb.types.spreadsheet import to_csv
from metal_tui.output.text import as_markdown, visible
from metal_tui.output.workbook import Tab


def plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {plain(item)}" for key, item in value.items())
    return str(value)


def fixed(decimals: int) -> Callable[[float], str]:
    return lambda value: f"{value:.{decimals}f}"


def percent(share: float) -> str:
    return f"{share:.0%}"


@dataclass(frozen=True)
class Field:
    """`key` is the CSV header. A field with no heading is left out of the forms that people read."""

    key: str
    heading: str | None = None
    show: Callable[[Any], str] = plain


@dataclass(frozen=True)
class Sheet:
    title: str
    fields: Sequence[Field]
    rows: Sequence[Mapping[str, Any]]

    @property
    def shown_fields(self) -> list[Field]:
        return [field for field in self.fields if field.heading is not None]

    def is_numeric(self, field: Field) -> bool:
        kinds = {type(row.get(field.key)) for row in self.rows} - {type(None)}
        return all(issubclass(kind, int | float) and kind is not bool for kind in kinds)

    def shown_rows(self) -> list[list[str]]:
        """Harmless in a terminal, but still to be kept from markup parsers."""
        fields = self.shown_fields
        return [["-" if row.get(f.key) is None else visible(f.show(row[f.key])) for f in fields] for row in self.rows]

    def records(self) -> list[dict[str, Any]]:
        return [{field.key: row.get(field.key) for field in self.fields} for row in self.rows]

    def as_csv(self) -> str:
        header = [visible(field.key) for field in self.fields]
        return to_csv(header, ([_csv_cell(value) for value in record.values()] for record in self.records()))

    def as_tab(self) -> Tab:
        """The same columns as CSV."""
        rows = [[_flat(value) for value in record.values()] for record in self.records()]
        return Tab(self.title, [field.key for field in self.fields], rows, len(rows))

    def as_markdown(self, *, with_heading: bool = True) -> str:
        fields = self.shown_fields
        headings = [as_markdown(field.heading) for field in fields]
        rule = ["---:" if self.is_numeric(field) else "---" for field in fields]
        rows = [[as_markdown(cell) for cell in row] for row in self.shown_rows()]
        lines = [headings, rule, *rows] if with_heading else rows
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _flat(value: Any) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, Mapping) else value


def _csv_cell(value: Any) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return visible(_flat(value)) if isinstance(value, str | Mapping) else value
