"""One-line fields, and the form that holds them."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.events import Key
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from metal_tui.host import Hosted
from metal_tui.output.text import visible
from metal_tui.widgets.text import TextBlock, literal

_ERASURES = {"backspace": "delete_left", "ctrl+u": "delete_left_all", "ctrl+w": "delete_left_word"}


class Line(Hosted, Input):
    def __init__(self, value: str = "", placeholder: str = "", *, id: str | None = None) -> None:
        super().__init__(visible(value), placeholder, id=id, compact=True)
        self.cursor_blink = False

    async def on_key(self, event: Key) -> None:
        """As a binding, an erasure would run after text that arrives in the same packet, and erase that instead."""
        if action := _ERASURES.get(event.key):
            event.stop()
            await self.run_action(action)

    def replace(self, text: str, start: int, end: int) -> None:
        """All that is typed or pasted comes through here."""
        super().replace(visible(text), start, end)

    async def take_keys(self) -> None:
        """Return once the keys that have arrived are in the text. A binding with priority would overtake them."""
        taken = asyncio.Event()
        if self.call_later(taken.set):
            await taken.wait()

    def fill(self, value: str) -> None:
        """Set the text without sending `Changed`."""
        with self.prevent(Input.Changed):
            self.value = visible(value)
        self.cursor_position = len(self.value)


class Choice(Hosted, Widget, can_focus=True):
    """One of a few values, stepped through with the left and right keys."""

    BINDINGS: ClassVar = [
        Binding("left,h", "step(-1)", show=False),
        Binding("right,l,space,enter", "step(1)", show=False),
    ]

    @dataclass
    class Changed(Message):
        choice: "Choice"

    def __init__(self, labels: Mapping[str, str], *, id: str) -> None:
        super().__init__(id=id)
        self.labels = labels
        self.value = next(iter(labels), "")

    def fill(self, value: str, labels: Mapping[str, str] | None = None) -> None:
        self.labels = labels or self.labels
        self.value = value
        self.refresh()

    def render(self) -> Content:
        label = literal(self.labels.get(self.value, self.value))
        return Content("◂ ") + label.truncate(max(self.size.width - 4, 1), ellipsis=True, pad=True) + " ▸"

    def action_step(self, step: int) -> None:
        if values := list(self.labels):
            self.fill(values[(values.index(self.value) + step) % len(values) if self.value in values else 0])
            self.post_message(self.Changed(self))

    def on_click(self) -> None:
        self.action_step(1)


class LabelledField(HorizontalGroup):
    """A field with its label. An arrow marks the one that has the focus, where colour cannot."""

    def __init__(self, label: str, field: Widget) -> None:
        self._pointer = TextBlock(classes="pointer")
        super().__init__(self._pointer, TextBlock(label, classes="label"), field)

    def on_descendant_focus(self) -> None:
        self._pointer.say("▸")

    def on_descendant_blur(self) -> None:
        self._pointer.say()


class Form(VerticalGroup):
    BINDINGS: ClassVar = [
        # With priority, or text that arrives in the same packet over a slow line would land in the field before.
        Binding("up", "app.focus_previous", show=False, priority=True),
        Binding("down", "app.focus_next", show=False, priority=True),
        Binding("k", "app.focus_previous", show=False),
        Binding("j", "app.focus_next", show=False),
    ]
