"""How the data was read: each guess is shown, and can be overruled before asking for advice."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

from textual.binding import Binding

from kb import service
from kb.types.datasets import Dataset
from kb.types.request import DataRequest
from kb.types.table import Table
from metal_tui.output.datasets import characteristics_sheet, columns_sheet
from metal_tui.output.sheet import Field, Sheet
from metal_tui.screens.dialogs import FormDialog, Pick, Question
from metal_tui.screens.goal import GoalScreen
from metal_tui.screens.read_options import OPTION_KEYS, answered_options, option_questions
from metal_tui.screens.tables import NEXT_PANE, TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, accent, caution, literal, muted
from solver.names import counted

_ROLE_WORDS = {"numeric": "numbers", "symbolic": "categories", "text": "text", "ignored": "ignored", "target": "TARGET"}
_ROLE_CHOICES = {
    "numbers": "Amounts, where more and less mean something",
    "categories": "Labels or codes, in no order",
    "text": "Words or names, whose letters say something",
    "ignored": "Leave this column out",
    "guess": "Let METAL decide",
}


class ReviewScreen(TablePage):
    HELP = """This is how METAL read the data. The target is the column to predict. A ? marks an unsure guess. You can
    change each guess; then Enter goes on."""
    file_stem = "data"
    REMEDY_KEYS: ClassVar = {
        **dict.fromkeys(("as_numeric", "as_symbolic", "as_text", "ignore"), "key c"),
        **OPTION_KEYS,
        "name": "key o",
        "task": "key a",
        "target": "key t",
    }
    BINDINGS: ClassVar = [
        Binding("enter", "advise", "Go on", tooltip="Go on to say what the model is for"),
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
        self._is_reading = True
        self._enters_ahead = 0  # those pressed while it reads count afterwards
        self._file_saved_at: float | None = None
        self._columns = SheetTable(id="columns", key="name", optional=("examples",))
        self._notes = Prose("Notes", id="notes", classes="pane -shown")
        self._preview = SheetTable(id="preview", classes="pane")
        self._characteristics = SheetTable(id="characteristics", optional=("characteristic",), classes="pane")
        self.panels = (self._columns, self._characteristics, self._preview, self._notes)

    def on_mount(self) -> None:
        self.summary.say(muted("Reading the data. The first time takes a few seconds."))
        self._read(self._request)

    def action_advise(self) -> None:
        if self._is_reading:
            self._enters_ahead += 1
        elif _saved_at(self._request.source) != self._file_saved_at:  # what is on screen is out of date
            self._enters_ahead = 1
            self._read(self._request)
        elif self.dataset and self.is_active:
            self.app.push_screen(GoalScreen(self.dataset, is_accepted=self._enters_ahead > 1))
            self._enters_ahead = 0

    def action_target(self) -> None:
        if row := self._columns.row:
            self._read(replace(_with_role(self._request, row["name"], "guess"), target=row["name"], task=None))
        else:
            self.action_options()

    def action_role(self) -> None:
        if not (row := self._columns.row):
            return
        if row["role"] == "target":
            self.notify("This column is the target. Press a to change the task, or t on another column.")
            return
        dialog = Pick(f"Use {row['name']} as", _ROLE_CHOICES, _ROLE_WORDS[row["role"]])
        dialog.open(lambda choice: self._read(_with_role(self._request, row["name"], choice)))

    def action_task(self) -> None:
        task = self.dataset.record.task if self.dataset else self._request.task
        self._read(replace(self._request, task="classification" if task == "regression" else "regression"))

    def action_options(self) -> None:
        request = self._request
        questions = [
            Question("target", "Target column", request.target or "", "the last one"),
            Question("name", "Name", request.name or "", "that of the file"),
            *option_questions(request.options),
        ]

        def changed(target: str, name: str, **typed: str) -> DataRequest:
            return replace(request, target=target or None, name=name or None, options=answered_options(**typed))

        intro = "An empty field is left to METAL."
        FormDialog("How to read the file", intro, questions, changed, "Read").open(self._read)

    def _read(self, request: DataRequest) -> None:
        self.session.files_read.add(request.source)
        if self.dataset is None:  # otherwise a change that is refused leaves the last good reading in force
            self._request = request
        self._is_reading = True
        self._file_saved_at = _saved_at(request.source)
        label = f"Reading {os.path.basename(request.source)}"
        is_first = self.dataset is None

        # Only the job may name the service's functions, since that imports libraries which may still be loading.
        def read(knowledge_base: service.KnowledgeBase) -> Dataset:
            if is_first:  # later requests hold all that was kept, so that a change can drop a part of it
                return service.open_dataset(knowledge_base, request, accept_changes=True)
            return service.describe(request)

        self.ask(read, then=self._show, failed=self._refused, label=label)

    def _refused(self, error: Exception) -> None:
        self._is_reading = False
        self._enters_ahead = 0
        way_out = "Nothing was changed." if self.dataset else "Press o to say how to read it, or Esc for another file."
        self.summary.refuse(error, muted(way_out))

    def _show(self, dataset: Dataset) -> None:
        table = dataset.rows
        self.file_stem = dataset.record.name
        self._request = dataset.request or self._request
        self.dataset = dataset
        self._is_reading = False
        kind = f"one of {len(table.class_counts)} classes" if table.class_counts else "a number"
        unsure = sum(column.unsure for column in table.columns)
        source = f"from {table.n_examples:,} rows of {counted(len(table.reading.attributes), 'column')}"
        check = f"Check the {'guess' if unsure == 1 else f'{unsure} guesses'} marked ?, then press Enter."
        self.summary.say(
            literal(f"{table.name}: predict ") + accent(table.target) + f", {kind}, {source}.",
            (caution(check) if unsure else muted("Press Enter to go on.")) + muted(" Esc opens another table."),
        )
        self._columns.show(_columns_sheet(table), "Columns")
        # The remedies of those notes are for typed settings. Here the footer has the keys.
        notes = [note.cause if note in dataset.kept_reading_notes else note for note in dataset.notes]
        self._notes.say(*notes or ["The data was read with nothing to remark."])
        self._preview.show(_preview_sheet(table))
        self._characteristics.show(characteristics_sheet(dataset.record.characteristics))
        if self._enters_ahead:
            self.action_advise()


def _saved_at(source: str) -> float | None:
    """When the file was last saved, or None if the source is no file."""
    with suppress(OSError, ValueError):
        return os.path.getmtime(os.path.expanduser(source))
    return None


def _with_role(request: DataRequest, column: str, choice: str) -> DataRequest:
    """The request with this column in the chosen role alone. `choice` is a key of `_ROLE_CHOICES`."""

    def listed(names: tuple[str, ...], role: str) -> tuple[str, ...]:
        return (*(name for name in names if name != column), *([column] if choice == role else []))

    return replace(
        request,
        ignore=listed(request.ignore, "ignored"),
        numeric=listed(request.numeric, "numbers"),
        symbolic=listed(request.symbolic, "categories"),
        text=listed(request.text, "text"),
    )


def _columns_sheet(table: Table) -> Sheet:
    """The table's columns with their roles. The target and unsure guesses come first, so that they are seen."""
    sheet = columns_sheet(table)
    rows = [{**row, "examples": ", ".join(line[at] for line in table.preview[:2])} for at, row in enumerate(sheet.rows)]
    fields = [
        Field("name", "Column"),
        Field("role", "Role", _ROLE_WORDS.__getitem__),
        Field("unsure", "", lambda unsure: "?" if unsure else ""),
        Field("reason", "Why"),
        Field("examples", "Examples", lambda text: text if len(text) <= 24 else f"{text[:23]}…"),
    ]
    return Sheet(sheet.title, fields, sorted(rows, key=lambda row: (row["role"] != "target", not row["unsure"])))


def _preview_sheet(table: Table) -> Sheet:
    names = [column.name for column in table.columns]
    rows = [dict(zip(names, line, strict=True)) for line in table.preview]
    return Sheet("First rows", [Field(name, name) for name in names], rows)
