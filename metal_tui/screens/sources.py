"""A screen that asks for a file: a path with completion, over a list of what there is to open."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from metal_tui.screens.page import Page
from metal_tui.widgets.fields import LabelledField, Line
from metal_tui.widgets.text import TextBlock, literal

_TABLE_ENDINGS = (
    *(".csv", ".tsv", ".txt", ".data", ".dat", ".jsonl", ".ndjson", ".arff", ".gz", ".zip"),
    *(".xlsx", ".xls", ".ods", ".parquet", ".pq", ".feather", ".arrow", ".dta"),
    *(".sqlite", ".sqlite3"),  # a .db file is more likely a knowledge base
)
_MOST_FILES = 200
_LABEL_WIDTH = 22

# A screen lists these before its own keys to keep them first in the footer.
CHOOSING = (
    Binding("enter", "open", "Open", tooltip="Open the marked line"),
    Binding("down", "step(1)", "Choose", key_display="↑↓"),
    Binding("up", "step(-1)", show=False),
    Binding("tab", "complete", "Complete", tooltip="Complete the path"),
)


@dataclass(frozen=True)
class Offer:
    """A line of the list. Tab copies its `path` to the field. With nothing to `open`, it is a heading."""

    label: str
    note: str = ""
    open: Callable[[], object] | None = None
    path: str = ""

    @property
    def option(self) -> Option:
        if self.open is None:
            return Option(literal(f" {self.label}", "bold $text-primary"), disabled=True)
        label = literal(self.label, "bold")
        if not self.path or label.cell_length < _LABEL_WIDTH:  # a file's name is never cut
            label = label.truncate(_LABEL_WIDTH, ellipsis=True, pad=True)
        return Option(Content(" ") + label + literal(f" {self.note}"))


class SourcePage(Page):
    NEXT_ACTION: ClassVar[str]  # what Enter does on the screen that `open_file` shows
    BINDINGS: ClassVar = [*CHOOSING]

    def __init__(self) -> None:
        super().__init__()
        self.welcome = TextBlock(id="welcome")
        self.path = Line(placeholder="Type a path to CSV, Excel, Parquet or ARFF, or choose below", id="path")
        self._list = OptionList(compact=True, id="sources")
        self._list.can_focus = False
        self._offers: list[Offer] = []
        self._listed_for: str | None = None
        self._has_stepped = False

    def open_file(self, path: str) -> None:
        raise NotImplementedError

    def offers(self, typed: str) -> list[Offer]:
        return [
            Offer(name, "", partial(self._complete, path), path)
            if name.endswith(os.sep)
            else Offer(name, "File", partial(self.open_file, path), path)
            for path, name in _files(typed).items()
        ]

    def body(self) -> ComposeResult:
        with Vertical(id="start"):
            yield self.welcome
            yield LabelledField("Data", self.path)
            yield self._list

    def list_offers(self) -> None:
        """The mark goes to the first line, unless the user has moved it and typed nothing since."""
        self._has_stepped &= self._listed_for == self.path.value
        held = self._marked() if self._has_stepped else None
        self._listed_for = self.path.value
        self._offers = self.offers(self.path.value)
        self._list.set_options(offer.option for offer in self._offers)
        choices = [at for at, offer in enumerate(self._offers) if offer.open]
        same = (at for at in choices if held and self._offers[at].label == held.label)
        self._list.highlighted = next(same, choices[0]) if choices else None

    def on_screen_resume(self) -> None:
        self.list_offers()

    def on_input_changed(self) -> None:
        self._follow_typing()

    async def on_input_submitted(self) -> None:
        if self.is_active:
            self.action_open()
        else:  # a second Enter in the same burst of keys is meant for the screen that the first one opened
            await self.app.run_action(self.NEXT_ACTION, self.app.screen)

    def on_option_list_option_selected(self) -> None:
        self.action_open()

    def action_step(self, step: int) -> None:
        self._follow_typing()
        self._has_stepped = True
        if step > 0:
            self._list.action_cursor_down()
        else:
            self._list.action_cursor_up()

    def action_complete(self) -> None:
        self._follow_typing()
        if (offer := self._marked()) and offer.path:
            self._complete(offer.path)

    def action_open(self) -> None:
        self._follow_typing()
        if (offer := self._marked()) and offer.open:
            offer.open()
        elif path := self.path.value.strip().strip("'\""):  # terminals quote a dropped file
            self.open_file(path)

    def action_back(self) -> None:
        if self.path.value:
            self.path.clear()
        else:
            self.leave()

    def leave(self) -> None:
        self.metal.action_go("data")

    def _complete(self, path: str) -> None:
        self.path.fill(path)
        self.list_offers()

    def _marked(self) -> Offer | None:
        return None if self._list.highlighted is None else self._offers[self._list.highlighted]

    def _follow_typing(self) -> None:
        """Enter may arrive before the last letters' `Changed`, so each key asks for this."""
        if self._listed_for != self.path.value:
            self.list_offers()


def _files(typed: str) -> dict[str, str]:
    """The name of each path: an exact match, then tables, then folders. Hidden ones only once their dot is typed."""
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
    names = [name + os.sep if is_folder else name for _, is_folder, name in wanted[:_MOST_FILES]]
    return {os.path.join(folder, name): name for name in names}
