"""Small questions: yes or no, one of a list, or a few fields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.screen import ModalScreen
from textual.widgets import OptionList

from metal_tui.host import Hosted
from metal_tui.widgets.fields import Form, LabelledField, Line
from metal_tui.widgets.text import Words, literal, mistake, muted
from solver.errors import MetalError

T = TypeVar("T")


class Dialog(Hosted, ModalScreen[T]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", show=False)]

    def __init__(self, title: str, keys: str) -> None:
        super().__init__()
        self._title, self._keys = title, keys

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as box:
            box.border_title, box.border_subtitle = literal(self._title), literal(self._keys)
            yield from self.body()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def open(self, app: App, answered: Callable[[T], object]) -> None:
        """`answered` is not called if the user backs out."""

        def closed(answer: T | None) -> None:
            if answer is not None:
                answered(answer)

        app.push_screen(self, closed)

    def action_cancel(self) -> None:
        self.dismiss(None)


class Confirm(Dialog[bool]):
    """Enter does nothing here, so that a double press cannot destroy anything."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "agree", show=False), Binding("n,q", "cancel", show=False)]

    def __init__(self, title: str, consequence: str, verb: str) -> None:
        super().__init__(title, f"y {verb} · n Cancel")
        self._consequence = consequence

    def body(self) -> ComposeResult:
        yield Words(self._consequence)

    def action_agree(self) -> None:
        self.dismiss(True)


class Pick(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "app.simulate_key('down')", show=False),
        Binding("k", "app.simulate_key('up')", show=False),
        Binding("q", "cancel", show=False),
    ]

    def __init__(self, title: str, meanings: Mapping[str, str], current: str = "") -> None:
        super().__init__(title, "Enter Choose · Esc Cancel")
        self._meanings, self._current = meanings, current

    def body(self) -> ComposeResult:
        names = list(self._meanings)
        width = min(max(map(len, names)), 24)
        prompts = (literal(f" {name:<{width}}  ", "bold") + literal(self._meanings[name]) for name in names)
        options = OptionList(*prompts, compact=True)
        options.highlighted = names.index(self._current) if self._current in names else 0
        yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:  # a double press selects twice
            self.dismiss(list(self._meanings)[event.option_index])


@dataclass(frozen=True)
class Question:
    key: str
    label: str
    value: str = ""
    hint: str = ""


class FormDialog(Dialog[T]):
    """`work` gets the answers in the background. The dialog closes with its result, or shows its refusal in place."""

    def __init__(
        self, title: str, intro: str, questions: Sequence[Question], work: Callable[[dict[str, str]], T], verb: str
    ) -> None:
        super().__init__(title, f"{'↑↓ Field · ' * (len(questions) > 1)}Enter {verb} · Esc Cancel")
        self._intro, self._questions, self._work = intro, questions, work
        self._verdict = Words(id="verdict")
        self._is_working = False

    def body(self) -> ComposeResult:
        if self._intro:
            yield Words(self._intro, classes="intro")
        with Form(classes="single" if len(self._questions) == 1 else ""):
            for question in self._questions:
                yield LabelledField(question.label, Line(question.value, question.hint, id=question.key))
        yield self._verdict

    def on_input_submitted(self) -> None:
        if not self._is_working:
            answers = {str(line.id): line.value.strip() for line in self.query(Line)}
            self._is_working = True
            self._verdict.say(muted("Working…"))
            self.metal.jobs.start(self, "form", lambda: self._work(answers), self.dismiss, failed=self._refused)

    def action_cancel(self) -> None:
        if not self._is_working:  # the work may be a write, which closing the dialog would not undo
            self.dismiss(None)

    def _refused(self, error: Exception) -> None:
        self._is_working = False
        self._verdict.say(mistake(self.metal.message_for(error)))


def whole_number(typed: str, what: str, least: int = 0) -> int | None:
    """None for an empty field."""
    digits = typed.replace(",", "").replace("_", "").replace(" ", "")
    if not digits:
        return None
    if not digits.isdecimal() or len(digits) > 18 or int(digits) < least:
        raise MetalError(f"{what}: give a whole number, {least} or more.")
    return int(digits)
