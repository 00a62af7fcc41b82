"""Text on screen. It is never parsed as markup, and never reaches the terminal as a control code."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from metal_tui.output.text import visible, visible_lines

MUTED = "$foreground 65%"


def literal(text: object, style: str = "") -> Content:
    return Content.styled(visible(text), style) if style else Content(visible(text))


def lines(parts: Iterable[Content | str]) -> Content:
    return Content("\n").join(part if isinstance(part, Content) else literal(part) for part in parts)


def mistake(message: str) -> Content:
    return Content.styled(f"✗ {visible_lines(message)}", "$text-error")


def caution(message: str) -> Content:
    return literal(f"! {message}", "$text-warning")


def muted(text: str) -> Content:
    return literal(text, MUTED)


class Words(Static):
    def __init__(self, text: Content | str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(lines([text]), id=id, classes=classes, markup=False)

    def say(self, *parts: Content | str) -> None:
        """Each part on a line of its own."""
        if (content := lines(parts)) != self.content:
            self.update(content)


class Prose(VerticalScroll):
    """A titled panel of text that scrolls."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]

    def __init__(self, title: str = "", *, id: str | None = None, classes: str = "") -> None:
        self.words = Words()
        super().__init__(self.words, id=id, classes=f"panel {classes}")
        self.border_title = literal(title)

    def say(self, *parts: Content | str, title: str | None = None) -> None:
        """Each part is a paragraph, set apart by an empty line where the terminal is wide."""
        is_spaced = self.screen.has_class("-wide")
        self.words.say(*[line for part in parts for line in ("", part)][1:] if is_spaced else parts)
        if title is not None:
            self.border_title = literal(title)
