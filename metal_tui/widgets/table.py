"""The one table of the app. It draws only the lines in view, so ten thousand rows are as smooth as ten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from metal_tui.host import Hosted
from metal_tui.output.sheet import Sheet
from metal_tui.output.text import visible
from metal_tui.widgets.columns import SheetColumn, cell_text, fitted, natural_columns
from metal_tui.widgets.text import bar_text, literal


class SheetTable(Hosted, ScrollView, can_focus=True):
    """The cursor follows the row with the same `key`. `optional` columns give way, in order, on a narrow screen."""

    COMPONENT_CLASSES: ClassVar = {"table--heading", "table--cursor", "table--bar"}
    BINDINGS: ClassVar = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("left,h", "pan(-1)", show=False),
        Binding("right,l", "pan(1)", show=False),
        Binding("pageup", "turn(-1)", show=False),
        Binding("pagedown", "turn(1)", show=False),
        Binding("home,g", "jump(0)", show=False),
        Binding("end,G", "jump(1)", show=False),
    ]

    @dataclass
    class Moved(Message):
        """Another row, or a changed one, is under the cursor."""

        table: "SheetTable"

    def __init__(
        self,
        *,
        id: str,
        key: str | None = None,
        bar: str | None = None,
        optional: Sequence[str] = (),
        empty: str = "",
        classes: str = "",
    ) -> None:
        super().__init__(id=id, classes=f"panel {classes}")
        self._key = key
        self._bar = bar
        self._optional = optional
        self.empty = empty
        self.sheet = Sheet("", [], [])
        self._unsorted = self.sheet
        self._natural: list[SheetColumn] = []
        self.columns: list[SheetColumn] = []
        self._gap = 1
        self._full_bar = 1.0
        self._sort_key: str | None = None
        self._descending = False
        self.cursor = 0

    @property
    def row(self) -> Mapping[str, Any] | None:
        return self.sheet.rows[self.cursor] if self.sheet.rows else None

    def show(self, sheet: Sheet, title: str | None = None, *, from_top: bool = False) -> None:
        self._unsorted = replace(sheet, title=title or sheet.title)
        self._natural = natural_columns(sheet)
        if self._bar:
            self._full_bar = max((row.get(self._bar) or 0 for row in sheet.rows), default=0) or 1
        self._arrange(from_top)

    def sort_by_next(self) -> None:
        keys = [None, *dict.fromkeys(column.field.key for column in self.columns)]
        self._sort_key = keys[(keys.index(self._sort_key) + 1) % len(keys)] if self._sort_key in keys else None
        self._descending = False
        self._arrange(from_top=True)

    def reverse(self) -> None:
        self._descending = not self._descending
        self._arrange(from_top=True)

    def move_to(self, index: int) -> None:
        self.cursor = max(min(index, len(self.sheet.rows) - 1), 0)
        top = min(max(self.scroll_offset.y, self.cursor - self._page + 1), self.cursor)
        self.scroll_to(y=top, animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved(self))

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step)

    def action_turn(self, pages: int) -> None:
        self.move_to(self.cursor + pages * self._page)

    def action_jump(self, to_end: int) -> None:
        self.move_to(to_end * len(self.sheet.rows))

    def action_pan(self, step: int) -> None:
        self.scroll_relative(x=12 * step, animate=False)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.y:
            self.move_to(self.scroll_offset.y + at.y - 1)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def on_resize(self) -> None:
        self._fit()
        self.call_after_refresh(lambda: self.move_to(self.cursor))

    def render_line(self, y: int) -> Strip:
        base = self.rich_style
        index = self.scroll_offset.y + y - 1
        if not self.sheet.rows:
            segments = [Segment(f" {self.empty}" if y == 0 else "", base)]
        elif y == 0:
            texts = (column.aligned(visible(column.field.heading)) for column in self.columns)
            segments = [Segment(" " + (" " * self._gap).join(texts), self.get_component_rich_style("table--heading"))]
        elif index < len(self.sheet.rows):
            is_cursor = index == self.cursor
            base = self.get_component_rich_style("table--cursor") if is_cursor else base
            bar = base if is_cursor else self.get_component_rich_style("table--bar")
            segments = [Segment("▸" if is_cursor else " ", base)]
            for column in self.columns:
                text = self._cell(column, self.sheet.rows[index].get(column.field.key))
                segments.append(Segment(text + " " * self._gap, bar if column.is_bar else base))
        else:
            segments = []
        left = self.scroll_offset.x
        return Strip(segments).crop_extend(left, left + self.size.width, base)

    @property
    def _page(self) -> int:
        return max(self.scrollable_content_region.height - 1, 1)

    def _cell(self, column: SheetColumn, value: Any) -> str:
        if column.is_bar:
            return bar_text((value or 0) / self._full_bar, column.width)
        return column.aligned(cell_text(column.field, value))

    def _sorted(self) -> tuple[list[Mapping[str, Any]], str]:
        """The rows, with unknown values last, and the words for their order."""
        key = self._sort_key
        rows = list(self._unsorted.rows)
        heading = next((field.heading for field in self._unsorted.fields if field.key == key), None)
        if not key or heading is None:
            return (rows[::-1], " · reversed") if self._descending else (rows, "")
        known = [row for row in rows if row.get(key) is not None]
        known.sort(key=lambda row: _sortable(row[key]), reverse=self._descending)
        unknown = [row for row in rows if row.get(key) is None]
        return known + unknown, f" · by {heading or key} {'▼' if self._descending else '▲'}"

    def _arrange(self, from_top: bool) -> None:
        held = self.row
        rows, order = self._sorted()
        self.sheet = replace(self._unsorted, rows=rows)
        self.border_title = literal(self._unsorted.title + order)
        self._fit()
        if held and self._key and not from_top:
            same = (index for index, row in enumerate(rows) if row[self._key] == held[self._key])
            self.cursor = next(same, self.cursor)
        self.move_to(0 if from_top else self.cursor)

    def _fit(self) -> None:
        room = self.size.width - 1  # for the scroll bar
        self.columns, self._gap = fitted(self._natural, room, self._bar, self._optional)
        width = sum(column.width + self._gap for column in self.columns)
        self.virtual_size = Size(width if width > room else 0, len(self.sheet.rows) + 1)


def _sortable(value: Any) -> tuple[bool, Any]:
    """Numbers come before words, where a column has both."""
    return (False, value) if isinstance(value, int | float) else (True, str(value).casefold())
