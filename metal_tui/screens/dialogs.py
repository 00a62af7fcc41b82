"""Small questions: yes or no, one of a list, or a few fields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import OptionList

from metal_tui.host import Hosted
from metal_tui.widgets.fields import Form, LabelledField, Line
from metal_tui.widgets.text import TextBlock, literal, muted
from solver.errors import MetalError

T = TypeVar("T")


class Dialog(Hosted, ModalScreen[T]):
    BINDINGS: ClassVar = [Binding("escape", "cancel", show=False)]

    def __init__(self, title: str, keys: str, *body: Widget) -> None:
        super().__init__()
        self._box = VerticalGroup(*body, classes="dialog")
        self._box.border_title = literal(title)
        self._box.border_subtitle = literal(keys)

    def compose(self) -> ComposeResult:
        yield self._box

    def open(self, answered: Callable[[T], object]) -> None:
        """`answered` is not called if the user backs out."""

        def closed(answer: T | None) -> None:
            if answer is not None:
                answered(answer)

        self.app.push_screen(self, closed)

    def action_cancel(self) -> None:
        self.dismiss(None)


class Confirm(Dialog[bool]):
    """Enter does nothing here, so that a double press cannot destroy anything."""

    BINDINGS: ClassVar = [Binding("y", "agree", show=False), Binding("n,q", "cancel", show=False)]

    def __init__(self, title: str, consequence: str, verb: str) -> None:
        super().__init__(title, f"y {verb} · n Cancel", TextBlock(consequence))

    def guard(self, action: Callable[[], object], *, needed: bool = True) -> None:
        """Do it once the user agrees, or at once if there is no need to ask."""
        if needed:
            self.open(lambda _: action())
        else:
            action()

    def action_agree(self) -> None:
        self.dismiss(True)


class Pick(Dialog[str]):
    BINDINGS: ClassVar = [
        Binding("j", "app.press('down')", show=False),
        Binding("k", "app.press('up')", show=False),
        Binding("q", "cancel", show=False),
    ]

    def __init__(self, title: str, meanings: Mapping[str, str], current: str = "") -> None:
        names = list(meanings)
        self._names = names
        width = min(max(map(len, names)), 24)
        prompts = (literal(f" {name:<{width}}  ", "bold") + literal(meanings[name]) for name in names)
        options = OptionList(*prompts, compact=True)
        options.highlighted = names.index(current) if current in names else 0
        super().__init__(title, "Enter Choose · Esc Cancel", options)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:  # a double press selects twice
            self.dismiss(self._names[event.option_index])


@dataclass(frozen=True)
class Question:
    key: str
    label: str
    value: str = ""
    hint: str = ""


class FormDialog(Dialog[T]):
    """`work` gets the answers by keyword, in a job. The dialog closes with its result, or shows its refusal."""

    def __init__(self, title: str, intro: str, questions: list[Question], work: Callable[..., T], verb: str) -> None:
        self._work = work
        self._is_working = False
        self._verdict = TextBlock(id="verdict")
        fields = (LabelledField(asked.label, Line(asked.value, asked.hint, id=asked.key)) for asked in questions)
        form = Form(*fields, classes="single" if len(questions) == 1 else "")
        lead = [TextBlock(intro, classes="intro")] if intro else []
        moving = "↑↓ Field · " if len(questions) > 1 else ""
        keys = f"{moving}Enter {verb} · Esc Cancel"
        super().__init__(title, keys, *lead, form, self._verdict)

    def on_input_submitted(self) -> None:
        if not self._is_working:
            answers = {str(line.id): line.value.strip() for line in self.query(Line)}
            self._is_working = True
            self._verdict.say(muted("Working…"))
            self.metal.jobs.start(self, "form", lambda: self._work(**answers), self.dismiss, failed=self._refused)

    def action_cancel(self) -> None:
        if not self._is_working:  # the work may be a write, which closing the dialog would not undo
            self.dismiss(None)

    def _refused(self, error: Exception) -> None:
        self._is_working = False
        self._verdict.refuse(error)


def whole_number(typed: str, what: str, least: int = 0) -> int | None:
    """None for an empty field."""
    digits = typed.replace(",", "").replace("_", "").replace(" ", "")
    if not digits:
        return None
    if not digits.isdecimal() or len(digits) > 18 or int(digits) < least:
        raise MetalError(f"{what}: give a whole number, {least} or more.")
    return int(digits)
