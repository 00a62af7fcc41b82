"""The similar datasets behind the advice: look into one, exclude it or rate it, and see what that changes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding

from kb import service
from kb.types.advice import FORGOTTEN, Advice, Focusing
from kb.types.characteristics import MEANINGS, PANEL_MEANINGS, Likeness
from kb.types.datasets import DatasetRecord
from metal_tui.output.likeness import describe_choice_of_neighbours, describe_likeness, likeness_sheet
from metal_tui.output.ranks import GIVE_WAY, change_sentence, ranks_sheet, short_title
from metal_tui.output.sheet import Field, Sheet, fixed
from metal_tui.output.wording import in_plain_headings
from metal_tui.screens.dataset import DatasetScreen
from metal_tui.screens.dialogs import FormDialog, Question, whole_number
from metal_tui.screens.tables import NEXT_PANE, TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import accent, caution, literal
from solver.names import counted

_METHODS = {"learned": "the learned method", "paper": "the paper's method"}


class NeighboursScreen(TablePage):
    HELP = """The advice blends the rankings of these datasets by their weights. The nearer and the more trusted one is,
    the more it weighs. One that is unused is near, but was passed over; move to it to see why. Each change here advises
    afresh, and stores the result."""
    REMEDY_KEYS: ClassVar = {"k": "key o", "method": "key m"}
    BINDINGS: ClassVar = [
        Binding("enter", "open", "Open", tooltip="See the marked dataset's measurements, ranking and peers"),
        Binding("x", "exclude", "Exclude", tooltip="Leave the marked dataset out of this advice, or take it back"),
        Binding("r", "rate", "Rate", tooltip="Rate the marked dataset, for this and all later advice"),
        Binding("m", "method", "Method", tooltip="Switch between the learned and the paper's way to find neighbours"),
        NEXT_PANE,
        Binding("d", "details", "Details", tooltip="Switch between what each shares, and its distance and trust"),
        Binding("u", "include_all", "Include all", tooltip="Take back every excluded dataset"),
        Binding("o", "count", "How many", tooltip="Set the number of neighbours"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._shown: Advice | None = None  # for a measured dataset, the advice that it would get otherwise
        self._likenesses: dict[str, Likeness] = {}
        self._shows_details = False
        self._effect = ""
        self._table = SheetTable(id="neighbours", key="dataset", bar="weight", optional=("canonical", "passed_over"))
        self._likeness = SheetTable(id="likeness", classes="pane -shown")
        self._ranking = SheetTable(id="ranking", bar="score", optional=GIVE_WAY, classes="pane")
        self.panels = (self._table, self._likeness, self._ranking)

    def present(self, advice: Advice) -> None:
        if advice.canonical:
            self._shown = None
            self._refocus(advice.focusing)
        else:
            self._show(advice)

    def on_screen_suspend(self) -> None:
        if self.app.current_mode != "neighbours":
            self._shown = None  # what changes elsewhere is no effect of this screen
            self.presented = None

    def on_sheet_table_moved(self, event: SheetTable.Moved) -> None:
        advice = self._shown
        row = self._table.row
        if event.table is not self._table or not advice or not row:
            return
        self._describe(advice, row["dataset"], row["passed_over"])

        def show(record: DatasetRecord) -> None:
            self._likeness.show(_likeness(record, advice))

        if row["dataset"] == FORGOTTEN:
            self._likeness.show(Sheet("This dataset has been forgotten", [], []))
        else:
            self.ask(service.KnowledgeBase.record, row["dataset"], then=show)

    def action_open(self) -> None:
        if name := self._marked():
            self.app.push_screen(DatasetScreen(name, self.advice.preferences))

    def action_exclude(self) -> None:
        if (name := self._marked()) and self._shown:
            self._refocus(self._shown.focusing, exclude=tuple(sorted({*self._shown.focusing.exclude} ^ {name})))

    def action_details(self) -> None:
        self._shows_details = not self._shows_details
        if self._shown:
            self._list(self._shown)

    def action_include_all(self) -> None:
        if self._shown:
            self._refocus(self._shown.focusing, exclude=())

    def action_method(self) -> None:
        if self._shown:
            method = "paper" if self._shown.method == "learned" else "learned"
            self._refocus(self._shown.focusing, method=method, k=None, terms=())

    def action_count(self) -> None:
        if not self._shown:
            return
        focusing = self._shown.focusing

        def changed(k: str) -> Focusing:
            return replace(focusing, k=whole_number(k, "Neighbours", least=1))

        question = Question("k", "Count", str(focusing.n_neighbours), "empty for the method's own")
        FormDialog("How many neighbours?", "", [question], changed, "Apply").open(self._refocus)

    def action_rate(self) -> None:
        if not ((name := self._marked()) and self._shown and (row := self._table.row)):
            return
        focusing = self._shown.focusing

        def rate(quality: str, note: str) -> DatasetRecord:
            return self.session.knowledge_base.rate(name, quality, note)

        intro = "1 is the same as unrated, less means “trust this less”, and 0 keeps it out of all later advice."
        questions = [Question("quality", "Rating, 0 to 1", f"{row['quality']:g}"), Question("note", "Note")]
        FormDialog(f"Rate {name}", intro, questions, rate, "Save").open(lambda _: self._refocus(focusing))

    def _marked(self) -> str | None:
        name = self._table.row["dataset"] if self._table.row else None
        if name == FORGOTTEN:
            self.notify("This dataset has been forgotten, so nothing more is known of it.")
            return None
        return name

    def _refocus(self, focusing: Focusing, **changes: Any) -> None:
        consultation = self.consultation
        focusing = replace(focusing, **changes)
        label = "Finding the neighbours"
        if consultation.advice.canonical:
            self.ask(lambda _: consultation.advise_as_if_unmeasured(focusing), then=self._show, label=label)
        else:
            self.metal.revise(lambda consultation: consultation.with_focusing(focusing).save(), label)

    def _show(self, advice: Advice) -> None:
        before = self._shown if self._shown and self._shown.neighbours != advice.neighbours else None
        self._shown = advice
        self._effect = change_sentence(before, advice) if before else ""
        if before and None not in (before.reliability, advice.reliability):
            self._effect += f" Reliability {before.reliability:.2f} → {advice.reliability:.2f}."
        self._list(advice, from_top=not before or before.method != advice.method)
        self._ranking.show(ranks_sheet(advice, before), "The ranking that follows")

        def compared(likenesses: dict[str, Likeness]) -> None:
            self._likenesses = likenesses
            self._list(self._shown or advice)

        self.ask(lambda _, each: each.compare_neighbours(advice), self.consultation, then=compared, job="likenesses")

    def _list(self, advice: Advice, *, from_top: bool = False) -> None:
        sheet = _listing(advice, self._likenesses, details=self._shows_details)
        self._table.show(sheet, "Similar datasets", from_top=from_top)

    def _describe(self, advice: Advice, marked: str, passed_over: str) -> None:
        lead = "If it were not measured, its advice would rest" if self.advice.canonical else "The advice rests"
        excluded = f"; {len(advice.focusing.exclude)} excluded" if advice.focusing.exclude else ""
        remarks = [accent(self._effect)] if self._effect else []
        if passed_over:
            remarks.append(caution(f"{marked} is passed over: {passed_over}."))
        elif likeness := self._likenesses.get(marked):
            remarks.append(literal(describe_likeness(advice, marked, likeness)))
        self.summary.say(
            f"{lead} on {counted(len(advice.neighbours), 'dataset')}, by {_METHODS[advice.method]}{excluded}. "
            + describe_choice_of_neighbours(advice),
            *remarks,
        )


def _listing(advice: Advice, likenesses: dict[str, Likeness], *, details: bool) -> Sheet:
    sheet = likeness_sheet(advice, likenesses, partial(short_title, advice), passed_over=True, details=details)
    shows: dict[str, Callable[[float], str]] = {
        "distance": fixed(2),
        "focused_distance": fixed(2),
        "weight": lambda weight: f"{weight:.1%}" if weight else "unused",
    }
    fields = [replace(field, show=shows.get(field.key, field.show)) for field in in_plain_headings(sheet).fields]
    is_hidden = not (details and advice.passed_over)
    return replace(sheet, fields=[Field(f.key) if is_hidden and f.key == "passed_over" else f for f in fields])


def _likeness(neighbour: DatasetRecord, advice: Advice) -> Sheet:
    own = advice.characteristics
    theirs = replace(neighbour, goal=replace(neighbour.goal, panel_series=advice.goal.panel_series)).comparable
    meanings = MEANINGS | PANEL_MEANINGS
    rows = [
        {"own": _tidy(own[key]), "neighbour": _tidy(theirs.get(key)), "meaning": meaning, "characteristic": key}
        for key, meaning in (meanings | {key: key for key in own if key not in meanings}).items()
        if key in own
    ]
    fields = [Field("own", advice.dataset[:16]), Field("neighbour", neighbour.name[:16])]
    fields += [Field("meaning", "Characteristic"), Field("characteristic")]
    return Sheet(f"{neighbour.name} beside {advice.dataset}", fields, rows)


def _tidy(value: float | None) -> float | None:
    return int(value) if value is not None and float(value).is_integer() else value
