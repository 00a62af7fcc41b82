"""Rank my own table, last step: the scores and the rest of the study, with the marked row's peers and targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Event
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.message import Message

from kb import service
from kb.types.units import RankedUnits
from metal_tui.output import studies
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.study_export import exported_sheets
from metal_tui.output.study_finding import caution_notes, cautions_of, comparison_sentences, units_behind
from metal_tui.output.units import (
    latest_period,
    savings_legend,
    score_field,
    score_legend,
    standing_sentences,
    targets_sheet,
    units_of,
)
from metal_tui.report.study import study_report
from metal_tui.screens.dialogs import Dialog, FormDialog, Pick, Question, whole_number
from metal_tui.screens.page import BACK
from metal_tui.screens.study import METHOD, RESTRICT, Study, StudyPage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, accent, caution, gauge, literal, muted
from solver.dea.results import UnitResult
from solver.names import joined

USUAL_DRAWS = 2000
_GAUGE_WIDTH = 30


@dataclass(frozen=True)
class View:
    """One table of the study, and the question that it answers."""

    title: str
    question: str


RANKING = View("Ranking", "Who does best, and what could the others save?")
CHANGE = View("Change", "Did it catch up, or did the frontier move?")
SCALE = View("Scale", "Is it held back by size, or by management?")
INTERVALS = View("How sure", "How far could chance have moved a score?")
_VIEWS = {view.title: view for view in (RANKING, CHANGE, SCALE, INTERVALS)}


class _StoppedError(Exception):
    """Ends a study whose result nobody waits for."""


class ScoresScreen(StudyPage):
    HELP = """The rows of your table, best first. Each is judged by the weights that suit it best, within your
    restrictions, so a low score cannot be blamed on the weights. Its peers are the rows to learn from, and its targets
    are what a mix of them achieves. The other views show change over time, size against management, and how sure the
    scores are. The report and the export hold the views that you have opened."""
    REMEDY_KEYS: ClassVar = {"model": "key m", "rts": "key m", "orientation": "key m", "prefer": "key r"}
    BINDINGS: ClassVar = [
        Binding("w", "report", "Report", tooltip="Write the study as one HTML page"),
        Binding("v", "view", "View", tooltip="See change over time, scale, or how sure the scores are"),
        Binding("c", "cautions", "Cautions", tooltip="See what must not be misread in these results"),
        Binding("p", "period", "Period", tooltip="See another period"),
        Binding("e", "export", "Export", tooltip="Write all the study's tables to an Excel workbook, or one to CSV"),
        RESTRICT,
        METHOD,
        BACK,
    ]

    @dataclass
    class Advanced(Message):
        """The study that `stop_signal` ends has done this share of its work."""

        stop_signal: Event
        share: float

    def __init__(self, study: Study, ranked: RankedUnits, changed: Callable[[Study], None]) -> None:
        super().__init__(study)
        self._ranked = ranked
        self._changed = changed
        self._view = RANKING
        self._period = latest_period(ranked)
        self._units: dict[str, UnitResult] = {}
        self._stop_signal: Event | None = None  # of the study under way
        self._scores = SheetTable(id="scores", key="unit", optional=("peers", "scale_change", "pure_catch_up"))
        self._targets = SheetTable(id="targets", optional=("weight", "kind", "change"))
        self._standing = Prose(id="standing")

    def body(self) -> ComposeResult:
        yield self.summary
        yield Container(self._scores, self._targets, self._standing, id="study")

    def on_mount(self) -> None:
        self.show_scores((self.study, self._ranked))

    def on_unmount(self) -> None:
        self._stop_study()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "cautions":
            return bool(cautions_of(self._ranked, self._period))
        return bool(self._ranked.period) if action == "period" else super().check_action(action, parameters)

    def change(self, study: Study) -> None:
        self._run(study, RANKING)

    def show_scores(self, found: tuple[Study, RankedUnits]) -> None:
        self._stop_study()
        self._show_study(found, RANKING)

    def on_scores_screen_advanced(self, event: Advanced) -> None:
        if event.stop_signal is self._stop_signal:
            self.summary.say(gauge(event.share, _GAUGE_WIDTH) + f" {event.share:.0%}", muted("Esc stops."))

    def on_sheet_table_moved(self, event: SheetTable.Moved) -> None:
        if event.table is not self._scores:
            return
        ranked = self._ranked
        notes = [muted(note.cause) for note in ranked.result.notes]  # remedies are a step back
        if not (row := self._scores.row):
            self._targets.show(Sheet("Targets", [], []))
            self._standing.say("No row of this period was in the one before.", *notes, title="Notes")
            return
        unit = self._units[row["unit"]]
        change = next((c for c in ranked.result.changes if (c.unit, c.period) == (unit.unit, unit.period)), None)
        standing = [f"{unit.meaning}.", *standing_sentences(ranked, unit)]
        findings = studies.unit_findings(ranked, unit, change)
        paragraphs = [" ".join(standing), " ".join(findings)] if findings else [" ".join(standing)]
        legends = [self._legend(), *([savings_legend(ranked)] if unit.slack else [])]
        self._targets.show(targets_sheet(ranked, unit))
        legends.append(" ".join(comparison_sentences(ranked.ranker)))
        self._standing.say(*paragraphs, *map(muted, legends), *notes, title=f"Peers of {unit.unit}")

    def action_back(self) -> None:
        if self._stop_signal is None:
            super().action_back()
        else:
            self._stop_study()
            self._show_summary()

    def action_view(self) -> None:
        questions = {title: view.question for title, view in _VIEWS.items()}
        Pick("What to see", questions, self._view.title).open(lambda title: self._open(_VIEWS[title]))

    def action_cautions(self) -> None:
        prose = Prose(id="cautions")
        prose.words.say(*[line for note in caution_notes(self._ranked, self._period) for line in ("", note)][1:])
        self.app.push_screen(Dialog[None]("Cautions", "↑↓ Scroll · Esc Close", prose))

    def action_period(self) -> None:
        def choose(period: str) -> None:
            self._period = period
            self._show_view(self._view)

        periods = dict.fromkeys(self._ranked.result.periods, "")
        Pick("Which period", periods, self._period or "").open(choose)

    def action_export(self) -> None:
        ranked = self._ranked
        self.export(f"{self.file_stem}-ranking.xlsx", lambda: exported_sheets(ranked))

    def action_report(self) -> None:
        ranked = self._ranked

        def fill(file: service.Destination) -> None:
            file.write(study_report(ranked))

        intro = "One page, with the finding, the frontier, and each row against its peers."
        is_done = {SCALE.title: ranked.scale, INTERVALS.title: ranked.bootstrap}
        if unopened := [title for title, done in is_done.items() if not done]:
            intro += f" To add {joined(unopened)}, go back and press v."
        self.write_file("Write the report", f"{self.file_stem}-study.html", ["html"], fill, intro)

    def _open(self, view: View) -> None:
        """Show the view, after the work that it still needs."""
        ranked = self._ranked
        if view is SCALE and not ranked.scale:
            self._run(replace(self.study, scale=True), view)
        elif view is INTERVALS and (not ranked.bootstrap or self._view is INTERVALS):
            intro = "The scores are worked out again on many tables like yours, drawn at random (a bootstrap)."
            question = Question("draws", "Draws", str(ranked.bootstrap or USUAL_DRAWS))
            dialog = FormDialog("How sure", intro, [question], _number_of_draws, "Draw")
            dialog.open(lambda draws: self._run(replace(self.study, bootstrap=draws), view))
        elif view is CHANGE and len(ranked.result.periods) < 2:
            self.notify("Change needs two periods or more. Go back with Esc, and mark their column with p.")
        elif view is CHANGE and not ranked.result.changes:
            self.notify(ranked.result.notes[-1])  # the last note says why there are none
        else:
            self._show_view(view)

    def _run(self, study: Study, view: View) -> None:
        self._stop_study()
        stop = Event()
        self._stop_signal = stop

        def progress(done: int, total: int) -> None:
            if stop.is_set():
                raise _StoppedError
            self.post_message(self.Advanced(stop, done / total))

        def show(found: tuple[Study, RankedUnits]) -> None:
            self._stop_signal = None
            self._show_study(found, view)

        def refused(error: Exception) -> None:
            self._stop_signal = None
            self._show_summary()
            self.metal.complain(error)

        self.ask(lambda _: study.ranked(progress), then=show, failed=refused, job="study", label="Ranking")

    def _stop_study(self) -> None:
        if self._stop_signal is not None:
            self.workers.cancel_group(self, "study")
            self._stop_signal.set()
            self._stop_signal = None

    def _show_study(self, found: tuple[Study, RankedUnits], view: View) -> None:
        self.study, self._ranked = found
        self._changed(self.study.plain)
        if self._period not in self._ranked.result.periods:
            self._period = latest_period(self._ranked)
        self._show_view(view)

    def _show_view(self, view: View) -> None:
        self._view = view
        self._units = {unit.unit: unit for unit in units_of(self._ranked, self._period)}
        sheet = self._sheet()
        fields = [replace(field, heading=None) if field.key == "period" else field for field in sheet.fields]
        title = f"{view.title} in {self._period}" if self._period else view.title
        if view is RANKING and self._ranked.ranker.is_universal:
            title += " · the index is not a percentage"
        self._scores.show(replace(sheet, fields=fields), title)
        self._show_summary()

    def _sheet(self) -> Sheet:
        ranked = self._ranked
        units = list(self._units.values())
        if self._view is CHANGE:
            return studies.changes_sheet([each for each in ranked.result.changes if each.period == self._period])
        if self._view is SCALE:
            return studies.scale_sheet(ranked, units)
        if self._view is INTERVALS:
            return studies.intervals_sheet(ranked, units)
        fields = (
            Field("rank", "#"),
            Field("unit", "Name"),
            score_field(ranked, 3),
            Field("meaning", "Meaning"),
            Field("peers", "Main peers", lambda peers: ", ".join(list(peers)[:2])),
        )
        return Sheet("Ranking", fields, [vars(unit) for unit in units])

    def _legend(self) -> str:
        legends = {CHANGE: studies.CHANGE_LEGEND, SCALE: studies.SCALE_LEGEND, INTERVALS: studies.INTERVAL_LEGEND}
        return legends.get(self._view) or score_legend(self._ranked)

    def _show_summary(self) -> None:
        headlines = [each.headline for each in cautions_of(self._ranked, self._period)]
        opening = [caution(" ".join(headlines))] if headlines else []
        self.summary.say(*opening, self._verdict(), self.study.description)

    def _verdict(self) -> Content:
        ranked = self._ranked
        changes = (change for change in ranked.result.changes if change.period == self._period)
        if self._view is CHANGE and (mean := studies.mean_change(changes)):
            parts = f"catch-up {studies.growth(mean['catch_up'])}, frontier {studies.growth(mean['frontier_shift'])}"
            return literal("Mean change in productivity: ") + accent(studies.growth(mean["change"])) + f" ({parts})."
        units = list(self._units.values())
        leaders = [unit.unit for unit in units if unit.rank == 1]
        if not leaders:
            return caution("No row has a score.")
        lead = f"First in {self._period}: " if self._period else "First: "
        verdict = literal(lead) + accent(leaders[0] if self.study.named("names") else f"row {leaders[0]}")
        verdict += f", tied with {len(leaders) - 1:,} more" if len(leaders) > 1 else ""
        behind = len(units_behind(ranked, units))
        return verdict + f". Outdone by a mix of others: {behind:,} of {len(units):,}."


def _number_of_draws(draws: str) -> int:
    return whole_number(draws, "Draws", least=1) or USUAL_DRAWS
