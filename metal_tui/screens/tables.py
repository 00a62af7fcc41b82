"""A screen with tables to sort, export and copy, and with panes that take turns where the terminal is narrow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widget import Widget

from kb import service
from metal_tui.output.sheet import Sheet
from metal_tui.output.wording import EXPORT_HINT
from metal_tui.output.workbook import implies_workbook, write_workbook
from metal_tui.screens.page import Page
from metal_tui.widgets.table import SheetTable

# A screen lists these among its own keys to move them up in the footer.
NEXT_PANE = Binding("v", "next_pane", "View", tooltip="Show the next pane in the lower half")
EXPORT = Binding("e", "export", "Export", tooltip="Write this table to a CSV file or an Excel workbook")


class TablePage(Page):
    file_stem = ""  # the name of an export begins with this, or else with the dataset at hand
    panels: tuple[Widget, ...]
    BINDINGS: ClassVar = [
        NEXT_PANE,
        EXPORT,
        Binding("s", "sort", "Sort", tooltip="Sort this table by its next column"),
        Binding("S", "reverse", "Reverse", show=False, tooltip="Reverse the order of this table"),
        Binding("y", "copy", "Copy", tooltip="Copy this table to the clipboard, as CSV"),
    ]

    @property
    def table(self) -> SheetTable:
        """The one with the focus, or else the first."""
        return self.focused if isinstance(self.focused, SheetTable) else self.query(SheetTable).first()

    def body(self) -> ComposeResult:
        yield self.summary
        yield Container(*self.panels, classes="panels")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next_pane" or (self.has_class("-narrow") and bool(self.query(".pane")))

    def on_resize(self) -> None:
        self.refresh_bindings()

    def action_next_pane(self) -> None:
        panes = list(self.query(".pane"))
        at = next(index for index, pane in enumerate(panes) if pane.has_class("-shown"))
        old = panes[at]
        new = panes[(at + 1) % len(panes)]
        if self.focused is old:
            self.query(SheetTable).first().focus()
        old.remove_class("-shown")
        new.add_class("-shown")
        self.pane_changed(new.id)

    def pane_changed(self, shown: str | None) -> None:
        """For a screen that has to make room for a pane, or fill it."""

    def action_sort(self) -> None:
        self.table.sort_by_next()

    def action_reverse(self) -> None:
        self.table.reverse()

    def action_export(self) -> None:
        sheet = self.table.sheet
        suggestion = f"{self.file_stem or self.advice.dataset}-{self.table.id}.csv"
        if sheet.rows:
            self.export(suggestion, lambda: [sheet])
        else:
            self.notify("This table is empty, so there is nothing to export.")

    def export(self, suggestion: str, sheets: Callable[[], Sequence[Sheet]]) -> None:
        """A workbook holds all the sheets, and CSV the first. They are made in the background."""

        def fill(file: service.Destination) -> None:
            if implies_workbook(file.path):
                write_workbook(file, [sheet.as_tab() for sheet in sheets()])
            else:
                file.write(sheets()[0].as_csv())

        self.write_file("Export the table", suggestion, ("csv", "workbook"), fill, EXPORT_HINT)

    def action_copy(self) -> None:
        self.copy("table", self.table.sheet.as_csv())
