"""The training script of one algorithm, to read, copy or save."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from kb import service
from metal_tui.output.text import visible_lines
from metal_tui.screens.page import Page
from metal_tui.screens.saving import copy, save_file
from metal_tui.widgets.text import Prose


class ScriptScreen(Page):
    TOPIC = "script"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "export", "Save", tooltip="Write the script to a file"),
        Binding("y", "copy", "Copy", tooltip="Copy the script to the clipboard"),
        Binding("escape,q", "back", "Back", tooltip="Go back"),
    ]

    def __init__(self, algorithm: str, source: str) -> None:
        super().__init__()
        self._algorithm, self._source = algorithm, source

    @classmethod
    def open(cls, page: Page, algorithm: str) -> None:
        dataset = page.advice.dataset
        page.ask(
            "script",
            lambda knowledge_base: service.script(knowledge_base, dataset, algorithm),
            lambda source: page.app.push_screen(cls(algorithm, source)) if page.is_active else None,
            label="Writing the script",
        )

    def body(self) -> ComposeResult:
        yield Prose(f"A script that trains {self._algorithm}", id="script")

    def on_mount(self) -> None:
        from textual.highlight import highlight

        self.query_one(Prose).say(highlight(visible_lines(self._source), language="python"))

    def action_export(self) -> None:
        save_file(self, "Save the script", f"train_{self._algorithm}.py", lambda _: self._source)

    def action_copy(self) -> None:
        copy(self, "script", self._source)
