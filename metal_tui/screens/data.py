"""The first screen: choose a file, a sample, or counts to type in."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList

from kb.model.request import DataRequest
from metal_tui.screens.page import Page
from metal_tui.widgets.fields import LabelledField, Line
from metal_tui.widgets.text import Words, lines, literal, muted

_SAMPLES = {
    "sample:wine": "Tell three growers apart from 178 wines",
    "sample:iris": "Name the species of 150 flowers",
    "sample:breast-cancer": "Diagnose 569 tumours",
    "sample:diabetes": "Predict a number: the progress of 442 patients",
}
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".data", ".dat", ".gz", ".xlsx", ".xls", ".parquet", ".pq", ".arff")
_MOST_FILES = 200


@dataclass(frozen=True)
class Source:
    """`path` is empty for the counts."""

    path: str
    label: str
    note: str

    @property
    def is_folder(self) -> bool:
        return self.path.endswith(os.sep)


def sources_for(typed: str) -> list[Source]:
    samples = [Source(name, name, note) for name, note in _SAMPLES.items() if name.startswith(typed.lower())]
    if not typed:
        return [*samples, Source("", "No file", "Type in the numbers of rows and columns"), *_files("")]
    return [*_files(typed), *samples]


def _files(typed: str) -> list[Source]:
    folder, start = os.path.split(typed)
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:
            found = [(e.name, e.is_dir()) for e in entries if e.name.lower().startswith(start.lower())]
    except (OSError, ValueError):
        return []
    wanted = [
        (name != start, is_folder, name)
        for name, is_folder in found
        if name == start or ((start or name[0] != ".") and (is_folder or name.lower().endswith(_TABLE_ENDINGS)))
    ]
    return [
        Source(os.path.join(folder, name) + os.sep * is_folder, name + os.sep * is_folder, "" if is_folder else "File")
        for _, is_folder, name in sorted(wanted)[:_MOST_FILES]
    ]


class DataScreen(Page):
    TOPIC = "data"
    BINDINGS: ClassVar[list[BindingType]] = [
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
        self._sources: list[Source] = []
        self._listed_for: str | None = None

    def body(self) -> ComposeResult:
        welcome: list[Content | str] = [
            literal("METAL", "bold $text-accent") + " ranks machine-learning algorithms for your table,",
            "from how they did on similar ones. Your rows stay on this machine.",
            muted("New here? Press Enter twice for advice on a sample."),
        ]
        with Vertical(id="start"):
            yield Words(lines(welcome), id="welcome")
            yield LabelledField("Data", self._path)
            yield self._list

    def on_mount(self) -> None:
        self._list_sources()
        if request := self.metal.request:
            self._path.fill(request.source)
            self.call_after_refresh(self._review, request)

    def on_input_changed(self, _: Input.Changed) -> None:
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
        if (source := self._marked()) and source.path:
            self._path.fill(source.path)
            self._list_sources()

    def action_open(self) -> None:
        source = self._marked()
        if source is None:
            self._review(DataRequest(self._path.value.strip().strip("'\"")))  # terminals quote a dropped file
        elif source.is_folder:
            self.action_complete()
        elif source.path:
            self._review(DataRequest(source.path))
        else:
            self.action_counts()

    def action_counts(self) -> None:
        from metal_tui.screens.counts import counts_dialog

        counts_dialog(self.metal.session).open(self.app, self.metal.open_advice)

    def action_back(self) -> None:
        if self._path.value:
            self._path.clear()
        elif self.metal.advice:
            self.metal.action_go("ranking")

    def _marked(self) -> Source | None:
        self._list_sources()  # Enter may overtake the news of the last letters typed
        return None if self._list.highlighted is None else self._sources[self._list.highlighted]

    def _list_sources(self) -> None:
        if self._listed_for != (typed := self._path.value):
            self._listed_for, self._sources = typed, sources_for(typed)
            self._list.set_options(literal(f" {s.label:<22} ", "bold") + literal(s.note) for s in self._sources)
            self._list.highlighted = 0 if self._sources else None

    def _review(self, request: DataRequest) -> None:
        from metal_tui.screens.review import ReviewScreen

        self.app.push_screen(ReviewScreen(request))
