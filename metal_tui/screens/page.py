"""What all screens share: the masthead, a summary, the footer, help, the way back, and taking things away."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen

from kb import service
from kb.types.advice import Advice
from kb.types.files import FileKind, kind_among
from metal_tui.host import Follower
from metal_tui.screens.dialogs import Confirm, FormDialog, Question
from metal_tui.screens.help import HelpDialog
from metal_tui.widgets.keybar import KeyBar
from metal_tui.widgets.masthead import Masthead
from metal_tui.widgets.text import TextBlock, caution, literal
from solver.errors import Note

# A screen lists this among its own keys to have it in the footer.
BACK = Binding("escape,q", "back", "Back", tooltip="Go back")


class Page(Follower, Screen[None]):
    """Each screen says in `HELP` what it is for."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (132, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar = [
        Binding("escape,q", "back", "Back", show=False, tooltip="Go back"),
        Binding("question_mark,f1", "help", "Help", show=False, tooltip="Explain this screen, its keys and its terms"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.session = self.metal.session
        self.masthead = Masthead()
        self.summary = TextBlock(classes="summary")
        self.presented: Advice | None = None

    @property
    def consultation(self) -> service.Consultation:
        """A copy of the one at hand, which a job may act on. `follow` shows the result."""
        assert self.metal.consultation is not None
        return self.metal.consultation.without_rows()

    @property
    def advice(self) -> Advice:
        assert self.metal.advice is not None
        return self.metal.advice

    def compose(self) -> ComposeResult:
        yield self.masthead
        yield from self.body()
        yield KeyBar()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def present(self, advice: Advice) -> None:
        """Called with each advice that this screen has not shown yet; `presented` is still the one before."""

    def show_status(self) -> None:
        self.masthead.catch_up()

    def catch_up(self) -> None:
        if not self.is_mounted:  # a job may end while the screen is still being built; it catches up when shown
            return
        self.show_status()
        if (advice := self.metal.advice) and advice is not self.presented:
            self.present(advice)
            self.presented = advice

    def noted(self, note: Note) -> Content:
        """The note in the app's terms. It is marked unless it is a mere fact."""
        text = self.metal.worded(note)
        return literal(text) if note.level == "fact" else caution(text)

    def write_file(
        self,
        title: str,
        suggestion: str,
        kinds: Sequence[FileKind],
        fill: Callable[[service.Destination], None],
        intro: str,
        written: Callable[[Path], object] = lambda path: None,
    ) -> None:
        self.ask_for_file(title, suggestion, kinds, intro, lambda file: self.write_in_background(file, fill, written))

    def write_in_background(
        self, file: service.Destination, fill: Callable[[service.Destination], None], written: Callable[[Path], object]
    ) -> None:
        app = self.metal

        def done(_: None) -> None:
            app.notify(f"Saved {file.path.absolute()}")
            written(file.path)

        # The app owns the job, so that leaving the screen does not drop it.
        app.jobs.start(app, f"write {file.path}", lambda: fill(file), done, label=f"Writing {file.path.name}")

    def ask_for_file(
        self,
        title: str,
        suggestion: str,
        kinds: Sequence[FileKind],
        intro: str,
        use: Callable[[service.Destination], None],
    ) -> None:
        """Ask where, and before overwriting. The file is of the first kind, unless its ending implies another."""

        def destination(path: str) -> service.Destination:
            return self.session.destination(path, kind_among(kinds, path))

        questions = [Question("path", "File", file_name(suggestion))]
        dialog = FormDialog(title, intro, questions, destination, "Save")
        dialog.open(lambda file: ask_before_overwriting(file, lambda: use(file)))

    def copy(self, what: str, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.notify(f"Sent the {what} to the clipboard. If your terminal or tmux blocks that, e writes a file.")

    def on_screen_resume(self) -> None:
        self.catch_up()

    def action_back(self) -> None:
        self.metal.go_back()

    def action_help(self) -> None:
        self.app.push_screen(HelpDialog(self))


def ask_before_overwriting(file: service.Destination, write: Callable[[], object]) -> None:
    Confirm("Overwrite the file?", f"{file.path} exists already.", "Overwrite").guard(write, needed=file.exists)


def file_name(suggestion: str) -> str:
    return re.sub(r"[^\w.-]+", "-", suggestion).strip("-.")[-100:]
