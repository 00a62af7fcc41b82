"""The first screen: choose a file, a sample, or counts to type in."""

import os
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList

from kb import service
from kb.model.advice import Advice
from kb.model.request import DataRequest
from metal_tui.screens.dialogs import FormDialog, Question, whole_number
from metal_tui.screens.page import Page
from metal_tui.widgets.fields import LabelledField, Line
from metal_tui.widgets.text import Words, accent, literal, muted

_SAMPLES = {
    "sample:wine": "Tell three growers apart from 178 wines",
    "sample:iris": "Name the species of 150 flowers",
    "sample:breast-cancer": "Diagnose 569 tumours",
    "sample:diabetes": "Predict a number: the progress of 442 patients",
}
_TABLE_ENDINGS = (
    *(".csv", ".tsv", ".txt", ".data", ".dat", ".jsonl", ".ndjson", ".arff", ".gz", ".zip"),
    *(".xlsx", ".xls", ".ods", ".parquet", ".pq", ".feather", ".arrow", ".dta"),
)
_MOST_FILES = 200
_COUNTS = (
    Question("rows", "Rows", hint="such as 25,000"),
    Question("numeric", "Number columns", hint="such as age or price"),
    Question("symbolic", "Category columns", hint="such as city or colour"),
    Question("classes", "Classes", hint="empty if the target is a number"),
)


def _sources_for(typed: str) -> dict[str, Content]:
    """The line to show for each path. The empty path stands for typed counts."""
    samples = {name: _entry(name, note) for name, note in _SAMPLES.items() if name.startswith(typed.lower())}
    if typed:
        return _files(typed) | samples
    return samples | {"": _entry("No file", "Type in the numbers of rows and columns")} | _files("")


def _entry(label: str, note: str) -> Content:
    return literal(f" {label:<22} ", "bold") + literal(note)


def _files(typed: str) -> dict[str, Content]:
    """An exact match, then tables, then folders. Hidden ones only once their dot is typed."""
    folder, start = os.path.split(typed)
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:
            found = [(e.name, e.is_dir()) for e in entries if e.name.lower().startswith(start.lower())]
    except (OSError, ValueError):
        return {}
    wanted = sorted(
        (name != start, is_folder, name)
        for name, is_folder in found
        if name == start or ((start or name[0] != ".") and (is_folder or name.lower().endswith(_TABLE_ENDINGS)))
    )
    names = [name + os.sep * is_folder for _, is_folder, name in wanted[:_MOST_FILES]]
    return {os.path.join(folder, name): _entry(name, "" if name.endswith(os.sep) else "File") for name in names}


class DataScreen(Page):
    HELP = "Type the path of a table, or choose a sample. If the data may not leave its house, a few counts will do."
    BINDINGS: ClassVar = [
        Binding("enter", "open", "Open", tooltip="Read the marked file or sample"),
        Binding("down", "step(1)", "Choose", key_display="↑↓"),
        Binding("up", "step(-1)", show=False),
        Binding("tab", "complete", "Complete", tooltip="Complete the path"),
        Binding("ctrl+n", "counts", "No file", tooltip="Get advice from the numbers of rows and columns alone"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._path = Line(placeholder="Type a path to CSV, Excel, Parquet or ARFF, or choose below", id="path")
        self._list = OptionList(compact=True, id="sources")
        self._list.can_focus = False
        self._sources: dict[str, Content] = {}
        self._listed_for: str | None = None

    def body(self) -> ComposeResult:
        with Vertical(id="start"):
            yield Words(
                accent("METAL") + " ranks machine-learning algorithms for your table,",
                "from how they did on similar ones. Your rows stay on this machine.",
                muted("New here? Press Enter twice for advice on a sample."),
                id="welcome",
            )
            yield LabelledField("Data", self._path)
            yield self._list

    def on_mount(self) -> None:
        self._list_sources()
        if request := self.metal.request:
            self._path.fill(request.source)
            self.call_after_refresh(self._review, request)

    def on_input_changed(self) -> None:
        self._list_sources()

    async def on_input_submitted(self) -> None:
        if self.is_active:
            self.action_open()
        else:  # a second Enter in the same burst of keys is meant for the screen that the first one opened
            await self.app.run_action("advise", self.app.screen)

    def on_option_list_option_selected(self) -> None:
        self.action_open()

    def action_step(self, step: int) -> None:
        self._list.action_cursor_down() if step > 0 else self._list.action_cursor_up()

    def action_complete(self) -> None:
        if source := self._marked():
            self._path.fill(source)
            self._list_sources()

    def action_open(self) -> None:
        source = self._marked()
        if source is None:
            self._review(DataRequest(self._path.value.strip().strip("'\"")))  # terminals quote a dropped file
        elif source.endswith(os.sep):
            self.action_complete()
        elif source:
            self._review(DataRequest(source))
        else:
            self.action_counts()

    def action_counts(self) -> None:
        def advise(name: str, **typed: str) -> Advice:
            rows, numeric, symbolic, classes = (whole_number(typed[count.key], count.label) or 0 for count in _COUNTS)
            dataset = service.from_counts(rows, numeric, symbolic, classes, name=name or None)
            return service.advise(self.session.knowledge_base, dataset)

        intro = "A few counts give rougher advice than the data itself. Leave the target out of the columns."
        questions = [*_COUNTS, Question("name", "Name", hint="optional")]
        FormDialog("Advice without a file", intro, questions, advise, "Advise").open(self.metal.open_advice)

    def action_back(self) -> None:
        if self._path.value:
            self._path.clear()
        elif self.metal.advice:
            self.metal.action_go("ranking")

    def _marked(self) -> str | None:
        self._list_sources()  # Enter may arrive before the last letters' `Changed`
        return None if self._list.highlighted is None else list(self._sources)[self._list.highlighted]

    def _list_sources(self) -> None:
        if self._listed_for != (typed := self._path.value):
            self._listed_for, self._sources = typed, _sources_for(typed)
            self._list.set_options(self._sources.values())
            self._list.highlighted = 0 if self._sources else None

    def _review(self, request: DataRequest) -> None:
        from metal_tui.screens.review import ReviewScreen

        self.app.push_screen(ReviewScreen(request))
