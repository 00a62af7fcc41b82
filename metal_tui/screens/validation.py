"""How good the advice is, on datasets of this knowledge base that are held out in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult

from kb.service import Experiment, validate
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE
from kb.types.table import TASKS, Task
from metal_tui.output.experiments import figures_sheet
from metal_tui.output.wording import in_plain_headings
from metal_tui.screens.page import BACK
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, caution

_GUIDE = (
    "Each measured dataset is advised as if it were new, and the advice is held against its true ranking.",
    "Agreement: 1 is the true order, 0 is no better than chance.",
    "Loss@1, Loss@3: points of accuracy given up by taking the first pick, or the best of the first three.",
    "Stated: the reliability that was claimed. Corr: how well that claim followed the agreement reached.",
    "The fixed method gives every dataset the same ranking: it is the one to beat.",
)


class ValidationScreen(TablePage):
    HELP = "The advice, tested on datasets whose true ranking is known."
    file_stem = "metal"
    BINDINGS: ClassVar = [BACK]

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Mapping[str, Any]] = []
        self._problems: list[str] = []
        self._profile = self.metal.advice.preferences if self.metal.advice else BUILT_IN[DEFAULT_PROFILE]
        self._guide = Prose("How to read this", id="guide")

    def body(self) -> ComposeResult:
        optional = ("profile", "reliability_correlation")
        yield SheetTable(id="validation", optional=optional, empty="The first time takes a minute or so.")
        yield self._guide

    def on_mount(self) -> None:
        self._validate(TASKS)

    def _validate(self, tasks: Sequence[Task]) -> None:
        """One task after another, so that the first figures come early."""
        sheet = in_plain_headings(figures_sheet(f"Held-out advice under {self._profile.label}", self._rows))
        self.table.show(replace(sheet, rows=list(self._rows)))
        self._guide.say(*map(caution, self._problems), *_GUIDE)
        if not tasks:
            return

        def found(rows: Sequence[Mapping[str, Any]]) -> None:
            self._rows += rows
            self._validate(tasks[1:])

        def refused(error: Exception) -> None:
            self._problems.append(self.metal.message_for(error))
            self._validate(tasks[1:])

        label = f"Validating {tasks[0]}"
        self.ask(validate, Experiment(), tasks[:1], [self._profile], then=found, failed=refused, job=label, label=label)
