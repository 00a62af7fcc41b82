"""Rate the advice, which sets how far later advice trusts this dataset."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from kb.service import Consultation, KnowledgeBase
from kb.types.advice import Advice
from kb.types.datasets import Rating, Unrated, checked_rating, rating_effect, rating_text
from metal_tui.output.sheet import Field, Sheet, fixed
from metal_tui.output.wording import with_titles
from metal_tui.screens.page import BACK
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.fields import Form, LabelledField, Line
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import TextBlock, gauge, literal, muted
from solver.errors import MetalError

_HISTORY = [
    Field("rated_at", "When (UTC)", lambda moment: moment[:16].replace("T", " ")),
    Field("quality", "Rating", fixed(2)),
    Field("note", "Note"),
]


class RatingScreen(TablePage):
    HELP = "Your datasets serve as neighbours for later advice. A low rating makes this one count for less."
    BINDINGS: ClassVar = [
        Binding("enter", "save", "Save rating", tooltip="Store the rating and its note"),
        Binding("down", "app.focus_next", "Field", key_display="↑↓"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self._question = TextBlock(id="question")
        self._quality = Line(id="quality")
        self._note = Line(placeholder="optional: what happened?", id="note")
        self._effect = TextBlock(id="effect")

    def body(self) -> ComposeResult:
        with Form(id="verdict-form"):
            yield self._question
            yield LabelledField("Rating, 0 to 1", self._quality)
            yield LabelledField("Note", self._note)
            yield self._effect
        yield SheetTable(id="ratings", empty="Not rated yet.")

    def present(self, advice: Advice) -> None:
        proposed = advice.proposed_rating
        last = self.presented
        self._question.say(
            literal(f"How good was the advice for {advice.dataset}?", "bold")
            + f" It is {rating_text(advice.quality)} now.",
            muted("1 is the same as unrated, and anything lower means “trust this less”."),
            *with_titles(advice, [] if proposed is None else [f"Proposed: {proposed:g}. {advice.proposal_reason}"]),
        )
        if last is None or (last.dataset, last.proposed_rating) != (advice.dataset, proposed):
            is_open = proposed is not None and isinstance(advice.quality, Unrated)
            self._quality.fill(f"{proposed if is_open else advice.quality:g}")
            self._note.fill("")
            self._quality.focus().select_all()
            self.on_input_changed()
        self.ask(KnowledgeBase.ratings, advice.dataset, then=self._show_history)

    def on_input_changed(self) -> None:
        try:
            quality = checked_rating(self._quality.value)
        except MetalError as error:
            self._effect.refuse(error)
        else:
            self._effect.say(muted("useless ") + gauge(quality, 20) + muted(" good"), rating_effect(quality))

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        consultation = self.consultation
        typed = self._quality.value
        note = self._note.value.strip()
        self.ask(lambda _: consultation.rate(typed, note), then=self._saved, failed=self._effect.refuse)

    def _saved(self, consultation: Consultation) -> None:
        rating = consultation.record.rating
        self._note.fill("")
        self._effect.say(literal(f"✓ Saved: {rating:g}", "bold $text-success"), rating_effect(rating))
        if (advice := self.metal.advice) and advice.dataset == consultation.record.name:
            self.metal.follow(consultation)

    def _show_history(self, ratings: list[Rating]) -> None:
        self.table.show(Sheet("Earlier ratings", _HISTORY, [vars(rating) for rating in reversed(ratings)]))
