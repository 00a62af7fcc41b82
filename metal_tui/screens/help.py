"""Help for the screen at hand: what it is for, its keys, and the papers' terms for what it shows."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from metal_tui.actions import actions_of, keys_of
from metal_tui.screens.dialogs import Dialog
from metal_tui.screens.page import Page
from metal_tui.widgets.text import Prose, literal

_PURPOSES = {
    "data": "Type the path of a table, or choose a sample. If the data may not leave its house, a few counts will do.",
    "review": "This is how METAL read the data. The target is the column to predict. A ? marks an unsure guess. "
    "You can change each guess; then Enter gives the advice.",
    "ranking": "The algorithms, best first under your preferences. = marks a tie, * a figure that was measured on "
    "your data, and a rank of - an algorithm that breaks one of your limits. Gap is the points of accuracy behind the "
    "best, Predict the time for 1,000 rows, Risk the chance of not finishing, and Clarity how readable the model is.",
    "comparison": "The same evidence under two profiles. ▲ and ▼ count the places gained or lost on the right.",
    "script": "A short scikit-learn script, with the same preprocessing that METAL measures.",
    "training": "Algorithms are trained in a separate process, and scored on rows that they have not seen.",
    "neighbours": "The advice blends the rankings of these datasets by their weights. One that is unused is near, "
    "but was passed over; move to it to see why. Each change here advises afresh, and stores the result.",
    "dataset": "What is known of one dataset. An algorithm's peers are the rivals that set its score.",
    "preferences": "Each change ranks again at once; ▲ and ▼ count the places gained or lost. A point is 0.01 of "
    "accuracy, or of R². Changes last for this consultation unless you save them as a profile.",
    "rating": "Your datasets serve as neighbours for later advice. A low rating makes this one count for less.",
    "knowledge": "All datasets that METAL knows, your own first. A measured one has results for every algorithm.",
    "validation": "The advice, tested on datasets whose true ranking is known.",
}
_TERMS = {
    "Score": "efficiency by data envelopment analysis (DEA), which weighs results against costs in the way that suits "
    "each algorithm best, within your preferences. Above 1, no mix of the others matches it.",
    "Peers": "the DEA reference set, with each peer's share λ.",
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
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,question_mark,f1", "cancel", show=False)]

    def __init__(self, page: Page) -> None:
        super().__init__("Help", "↑↓ Scroll · Esc Close")
        self._page = page

    def body(self) -> ComposeResult:
        yield Prose(id="help")

    def on_mount(self) -> None:
        here = {keys_of(binding): binding.tooltip for binding in actions_of(self._page)}
        anywhere = {keys_of(binding): binding.tooltip for binding in actions_of(self.app)}
        self.query_one(Prose).say(
            _PURPOSES[self._page.TOPIC],
            *_keys("Keys here", here),
            *_keys("Keys anywhere (letters, unless you are typing or they are listed above)", _MOVING | anywhere),
            *_heading("In the papers' terms"),
            *(literal(f"{word}: ", "bold") + meaning for word, meaning in _TERMS.items()),
        )


def _heading(text: str) -> list[Content]:
    return [Content(""), literal(text, "bold $text-primary")]


def _keys(heading: str, keys: dict[str, str]) -> list[Content]:
    return [*_heading(heading), *(literal(f"{key:<13}", "bold $text-accent") + does for key, does in keys.items())]
