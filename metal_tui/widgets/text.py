"""Text on screen. It is never parsed as markup, and never reaches the terminal as a control code."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from metal_tui.host import Hosted
from metal_tui.output.text import visible, visible_lines

MUTED = "$foreground 65%"


def literal(text: object, style: str = "") -> Content:
    return Content.styled(visible(text), style) if style else Content(visible(text))


def mistake(message: str) -> Content:
    return Content.styled(f"✗ {visible_lines(message)}", "$text-error")


def caution(message: str) -> Content:
    return literal(f"! {message}", "$text-warning")


def muted(text: str) -> Content:
    return literal(text, MUTED)


def accent(text: str) -> Content:
    return literal(text, "bold $text-accent")


def bar_text(share: float, width: int) -> str:
    halves = round(min(max(share, 0), 1) * width * 2)
    return ("━" * (halves // 2) + "╸" * (halves % 2)).ljust(width)


def gauge(share: float, width: int) -> Content:
    return literal(bar_text(share, width).replace(" ", "┄"), "$text-primary")


class TextBlock(Hosted, Static):
    """Each part stands on a line of its own."""

    def __init__(self, *parts: Content | str, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(self._joined(parts), id=id, classes=classes, markup=False)

    def say(self, *parts: Content | str) -> None:
        if (content := self._joined(parts)) != self.content:
            self.update(content)

    def refuse(self, error: Exception, *more: Content) -> None:
        self.say(mistake(self.metal.message_for(error)), *more)

    def _joined(self, parts: Iterable[Content | str]) -> Content:
        return Content("\n").join(p if isinstance(p, Content) else literal(self.metal.worded(p)) for p in parts)


class Prose(VerticalScroll):
    """A titled panel of text that scrolls."""

    BINDINGS: ClassVar = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]

    def __init__(self, title: str = "", *, id: str | None = None, classes: str = "") -> None:
        self.words = TextBlock()
        super().__init__(self.words, id=id, classes=f"panel {classes}")
        self.border_title = literal(title)

    def say(self, *parts: Content | str, title: str | None = None) -> None:
        """Each part is a paragraph, set apart by an empty line where the terminal is wide."""
        spaced = [line for part in parts for line in ("", part)][1:]
        self.words.say(*(spaced if self.screen.has_class("-wide") else parts))
        if title is not None:
            self.border_title = literal(title)
