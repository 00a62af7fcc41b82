"""The training script of one algorithm, to read, copy or save."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from kb import service
from metal_tui.output.text import visible_lines
from metal_tui.screens.page import BACK, Page
from metal_tui.widgets.text import Prose


def offer_script(page: Page, algorithm: str | None = None) -> None:
    """Without an algorithm, it is that of the decision."""
    consultation = page.consultation

    def show(source: str) -> None:
        if page.is_active:
            page.app.push_screen(ScriptScreen(algorithm or consultation.advice.decision or "", source))

    page.ask(lambda _: service.write_script(consultation, algorithm), then=show, label="Writing the script")


class ScriptScreen(Page):
    HELP = "A short scikit-learn script, with the same preprocessing that METAL measures."
    BINDINGS: ClassVar = [
        Binding("e", "export", "Save", tooltip="Write the script to a file"),
        Binding("y", "copy", "Copy", tooltip="Copy the script to the clipboard"),
        BACK,
    ]

    def __init__(self, algorithm: str, source: str) -> None:
        super().__init__()
        self._algorithm = algorithm
        self._source = source

    def body(self) -> ComposeResult:
        yield Prose(f"A script that trains {self._algorithm}", id="script")

    def on_mount(self) -> None:
        from textual.highlight import highlight

        self.query_one(Prose).say(highlight(visible_lines(self._source), language="python"))

    def action_export(self) -> None:
        self.write_file(
            "Save the script", f"train_{self._algorithm}.py", ["python"], lambda file: file.write(self._source), ""
        )

    def action_copy(self) -> None:
        self.copy("script", self._source)
