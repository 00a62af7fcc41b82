"""Two profiles side by side, with the moves in rank."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from kb.types.advice import Advice
from kb.types.profiles import Profile
from metal_tui.output.ranks import change_sentence, move_text, moves_between, short_title
from metal_tui.output.sheet import Field, Sheet, fixed
from metal_tui.screens.page import BACK
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable


class ComparisonScreen(TablePage):
    HELP = "The same evidence under two profiles. ▲ and ▼ count the places gained or lost on the right."
    BINDINGS: ClassVar = [
        Binding("enter", "adopt", "Use the right one", tooltip="Go on with the profile on the right"),
        BACK,
    ]

    def __init__(self, other: Profile) -> None:
        super().__init__()
        self._other = other

    def body(self) -> ComposeResult:
        yield self.summary
        yield SheetTable(id="comparison")

    def present(self, advice: Advice) -> None:
        def show(other: Advice) -> None:
            self.summary.say(f"Under {other.profile}, {change_sentence(advice, other)}")
            self.table.show(_side_by_side(advice, other))

        consultation = self.consultation
        self.ask(
            lambda _: consultation.with_preferences(self._other).advice,
            then=show,
            failed=self.summary.refuse,
            label="Ranking",
        )

    def action_adopt(self) -> None:
        self.metal.rerank(self._other)
        self.app.pop_screen()


def _side_by_side(left: Advice, right: Advice) -> Sheet:
    moves = moves_between(left, right)
    rows = [
        {"rank": one.rank, "algorithm": one.algorithm, "score": one.score, "move": moves.get(other.algorithm)}
        | {"other_rank": other.rank, "other_algorithm": other.algorithm, "other_score": other.score}
        for one, other in zip(left.entries, right.entries, strict=False)
    ]
    fields = [
        Field("rank", "#"),
        Field("algorithm", left.preferences.label, partial(short_title, left)),
        Field("score", "Score", fixed(3)),
        Field("other_rank", "      #"),
        Field("other_algorithm", right.preferences.label, partial(short_title, right)),
        Field("other_score", "Score", fixed(3)),
        Field("move", "Move", move_text),
    ]
    return Sheet("Two profiles", fields, rows)
