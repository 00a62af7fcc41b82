"""Help for the screen at hand: what it is for, its keys, and the papers' terms for what it shows."""

from typing import ClassVar

from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen

from metal_tui.actions import actions_of, keys_of
from metal_tui.screens.dialogs import Dialog
from metal_tui.widgets.text import Prose, accent, literal

_TERMS = {
    "Score": "efficiency by data envelopment analysis (DEA), which weighs results against costs in the way that suits "
    "each algorithm best, within your preferences. Above 1, no mix of the others matches it.",
    "Peers": "the DEA reference set, with each peer's share λ.",
    "Costs and benefits": "DEA's inputs and outputs. The rows of your own table are decision-making units.",
    "Target": "in your own table, the projection on the frontier: what a mix of a row's peers achieves.",
    "Characteristics": "the meta-data MD1. Measurements are MD2, and a ranking is MD3.",
    "Categories": "symbolic attributes. Rows are examples.",
    "Measured in full": "canonical. Its ranking is the ideal ranking; an advised one is recommended.",
    "Finding neighbours": "focusing. The paper's method takes three by a distance on four counts; the learned one "
    "takes more, by a distance fitted to the knowledge base.",
    "Reliability": "Rel, the Spearman correlation ρ to expect between the advised and the ideal ranking.",
    "Rating": "the quality, Qual. The focused distance is the distance divided by Rel × Qual.",
    "Clarity": "understandability, an ordinal criterion.",
    "Restriction": "a linear constraint on the DEA multiplier weights. A trade-off is one in natural units.",
    "Returns to scale": "variable is VRS, and constant is CRS. Radial is BCC or CCR; super-efficiency is "
    "Andersen-Petersen.",
}
_MOVING = {
    "↑↓←→ or hjkl": "Move; g and G go to the first and the last row",
    "Tab": "Go to the next pane or field",
    "Ctrl+P": "Search all actions, or change the theme",
}


class HelpDialog(Dialog[None]):
    BINDINGS: ClassVar = [Binding("q,question_mark,f1", "cancel", show=False)]

    def __init__(self, page: Screen) -> None:
        super().__init__("Help", "↑↓ Scroll · Esc Close", Prose(id="help"))
        self._page = page

    def on_mount(self) -> None:
        here = {keys_of(binding): binding.tooltip for binding in actions_of(self._page)}
        anywhere = {keys_of(binding): binding.tooltip for binding in actions_of(self.app)}
        self.query_one(Prose).say(
            " ".join(str(self._page.HELP).split()),
            *_keys("Keys here", here),
            *_keys("Keys anywhere (letters, unless you are typing or they are listed above)", _MOVING | anywhere),
            *_heading("In the papers' terms"),
            *(literal(f"{word}: ", "bold") + meaning for word, meaning in _TERMS.items()),
        )


def _heading(text: str) -> list[Content]:
    return [Content(""), literal(text, "bold $text-primary")]


def _keys(heading: str, keys: dict[str, str]) -> list[Content]:
    return [*_heading(heading), *(accent(f"{key:<13}") + does for key, does in keys.items())]
