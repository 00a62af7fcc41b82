"""Two profiles side by side, with the moves in rank."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from kb import service
from kb.model.advice import Advice
from kb.model.profiles import Profile
from metal_tui.screens.sheets import change_sentence, comparison_sheet
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Words, mistake


class ComparisonScreen(TablePage):
    TOPIC = "comparison"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "adopt", "Use the right one", tooltip="Go on with the profile on the right"),
        Binding("escape,q", "back", "Back", tooltip="Go back"),
    ]

    def __init__(self, other: Profile) -> None:
        super().__init__()
        self._other = other
        self._summary = Words(classes="summary")

    def body(self) -> ComposeResult:
        yield self._summary
        yield SheetTable(id="comparison")

    def present(self, advice: Advice) -> None:
        def show(other: Advice) -> None:
            self._summary.say(f"Under {other.profile}, {change_sentence(advice, other)}")
            self.table.show(comparison_sheet(advice, other))

        def refused(error: Exception) -> None:
            self._summary.say(mistake(self.metal.message_for(error)))

        self.ask(
            "compare",
            lambda knowledge_base: service.rerank(knowledge_base, advice, self._other),
            show,
            failed=refused,
            label="Ranking",
        )

    def action_adopt(self) -> None:
        self.metal.rerank(self._other)
        self.app.pop_screen()
