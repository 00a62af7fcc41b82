"""How the data was read: each guess is shown, and can be overruled before asking for advice."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from kb import service
from kb.model.datasets import Dataset
from kb.model.request import DataRequest
from kb.model.table import Table
from metal_tui.output.datasets import characteristics_sheet, columns_sheet
from metal_tui.output.sheet import Field, Sheet
from metal_tui.screens.dialogs import Pick
from metal_tui.screens.reading import REMEDY_KEYS, ROLE_CHOICES, ROLE_WORDS, options_dialog, with_role
from metal_tui.screens.tables import NEXT_PANE, TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, Words, caution, literal, mistake, muted


class ReviewScreen(TablePage):
    TOPIC = "review"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "advise", "Advise", tooltip="Rank the algorithms for this data"),
        Binding("t", "target", "Target", tooltip="Predict the marked column"),
        Binding("c", "role", "Role", tooltip="Change how the marked column is used"),
        Binding("a", "task", "Task", tooltip="Switch between predicting a class and a number"),
        NEXT_PANE,
        Binding("o", "options", "Options", tooltip="Set the name, sheet, separator, encoding or header row"),
    ]

    def __init__(self, request: DataRequest) -> None:
        super().__init__()
        self._request = request
        self.dataset: Dataset | None = None
        self._is_reading, self._advise_when_read = True, False
        self._summary = Words(classes="summary")
        self._columns = SheetTable(id="columns", key="name", optional=("examples",))
        self._notes = Prose("Notes", id="notes", classes="pane -shown")
        self._preview = SheetTable(id="preview", classes="pane")
        self._traits = SheetTable(id="characteristics", optional=("characteristic",), classes="pane")

    def body(self) -> ComposeResult:
        yield self._summary
        yield Container(self._columns, self._traits, self._preview, self._notes, classes="panels")

    def on_mount(self) -> None:
        self._summary.say(muted("Reading the data. The first time takes a few seconds."))
        self._read(self._request)

    def remedy_keys(self) -> dict[str, str]:
        return REMEDY_KEYS

    def file_stem(self) -> str:
        return self.dataset.record.name if self.dataset else "data"

    def action_advise(self) -> None:
        if self._is_reading:
            self._advise_when_read = True
        elif dataset := self.dataset:
            label = "Finding similar datasets and ranking the algorithms"
            self.ask(
                "advise",
                lambda knowledge_base: service.advise(knowledge_base, dataset),
                self.metal.open_advice,
                failed=self._refused,
                label=label,
            )

    def action_target(self) -> None:
        if row := self._columns.row:
            self._read(replace(with_role(self._request, row["name"], "guess"), target=row["name"], task=None))
        else:
            self.action_options()

    def action_role(self) -> None:
        if not (row := self._columns.row):
            return
        if row["role"] == "target":
            self.notify("This column is the target. Press a to change the task, or t on another column.")
            return
        dialog = Pick(f"Use {row['name']} as", ROLE_CHOICES, ROLE_WORDS[row["role"]])
        dialog.open(self.app, lambda choice: self._read(with_role(self._request, row["name"], choice)))

    def action_task(self) -> None:
        task = self.dataset.record.task if self.dataset else self._request.task
        self._read(replace(self._request, task="classification" if task == "regression" else "regression"))

    def action_options(self) -> None:
        options_dialog(self._request).open(self.app, self._read)

    def _read(self, request: DataRequest) -> None:
        self.metal.session.files_read.add(request.source)
        if self.dataset is None:  # otherwise a change that is refused leaves the last good reading in force
            self._request = request
        self._is_reading = True
        self.workers.cancel_group(self, "advise")
        label = f"Reading {os.path.basename(request.source)}"
        self.ask(
            "read",
            lambda _: service.describe(request),
            lambda dataset: self._show(request, dataset),
            failed=self._refused,
            label=label,
        )

    def _refused(self, error: Exception) -> None:
        self._is_reading = self._advise_when_read = False
        way_out = "Nothing was changed." if self.dataset else "Press o to say how to read it, or Esc for another file."
        self._summary.say(mistake(self.metal.message_for(error)), muted(way_out))

    def _show(self, request: DataRequest, dataset: Dataset) -> None:
        table = dataset.rows
        self._request, self.dataset, self._is_reading = request, dataset, False
        kind = f"one of {len(table.class_counts)} classes" if table.class_counts else "a number"
        unsure = sum(column.unsure for column in table.columns)
        self._summary.say(
            literal(f"{table.name}: predict ")
            + literal(table.target, "bold $text-accent")
            + f", {kind}, from {table.n_examples:,} rows of {len(table.reading.attributes)} columns.",
            caution(f"Check the {'guess' if unsure == 1 else f'{unsure} guesses'} marked ?, then press Enter.")
            if unsure
            else muted("Press Enter for advice."),
        )
        self._columns.show(_columns_sheet(table), "Columns")
        self._notes.say(*map(self.metal.worded, table.notes or ["The data was read with nothing to remark."]))
        self._preview.show(_preview_sheet(table))
        self._traits.show(characteristics_sheet(dataset.record.characteristics))
        if self._advise_when_read:
            self._advise_when_read = False
            self.action_advise()


def _columns_sheet(table: Table) -> Sheet:
    """The target and the unsure guesses come first, since a long list would hide them."""
    sheet = columns_sheet(table)
    rows = [{**row, "examples": ", ".join(line[at] for line in table.preview[:2])} for at, row in enumerate(sheet.rows)]
    fields = [
        Field("name", "Column"),
        Field("role", "Role", ROLE_WORDS.__getitem__),
        Field("unsure", "", lambda unsure: "?" if unsure else ""),
        Field("reason", "Why"),
        Field("examples", "Examples", lambda text: text if len(text) <= 24 else f"{text[:23]}…"),
    ]
    return Sheet(sheet.title, fields, sorted(rows, key=lambda row: (row["role"] != "target", not row["unsure"])))


def _preview_sheet(table: Table) -> Sheet:
    names = [column.name for column in table.columns]
    rows = [dict(zip(names, line, strict=True)) for line in table.preview]
    return Sheet("First rows", [Field(name, name) for name in names], rows)
