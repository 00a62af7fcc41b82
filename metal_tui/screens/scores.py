"""Rank my own table, last step: the scores, and the marked row's peers and targets."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical

from kb.types.units import RankedUnits
from metal_tui.output.sheet import Field, fixed
from metal_tui.output.units import exported_sheets, lead_of, scores_sheet, standing_sentences, targets_sheet
from metal_tui.screens.page import BACK
from metal_tui.screens.study import METHOD, RESTRICT, Study, StudyPage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, accent, caution, literal, muted
from solver.dea.results import TIE

_FIELDS = (
    Field("rank", "#"),
    Field("unit", "Name"),
    Field("score", "Score", fixed(3)),
    Field("peers", "Main peers", lambda peers: ", ".join(list(peers)[:2])),
)


class ScoresScreen(StudyPage):
    HELP = """The rows of your table, best first. Each is judged by the weights that suit it best, within your
    restrictions, so a low score cannot be blamed on the weights. Its peers are the rows to learn from, and its targets
    are what a mix of them achieves."""
    REMEDY_KEYS: ClassVar = {"model": "key m", "rts": "key m", "prefer": "key w"}
    BINDINGS: ClassVar = [
        RESTRICT,
        METHOD,
        Binding("e", "export", "Export", tooltip="Write all scores, peers and targets to an Excel workbook or CSV"),
        BACK,
    ]

    def __init__(self, study: Study, ranked: RankedUnits, changed: Callable[[Study], None]) -> None:
        super().__init__(study)
        self._ranked, self._changed = ranked, changed
        self._scores = SheetTable(id="scores", key="unit", bar="score", optional=("peers",))
        self._targets = SheetTable(id="targets")
        self._standing = Prose(id="standing")

    def body(self) -> ComposeResult:
        yield self.summary
        yield Horizontal(self._scores, Vertical(self._targets, self._standing, id="marked-unit"))

    def on_mount(self) -> None:
        self.show_scores((self.study, self._ranked))

    def change(self, study: Study) -> None:
        self.ask(lambda _: study.ranked(), then=self.show_scores, label="Ranking")

    def show_scores(self, found: tuple[Study, RankedUnits]) -> None:
        self.study, self._ranked = study, ranked = found
        self._changed(study)
        units = ranked.result.ranking
        leaders = [unit.unit for unit in units if unit.rank == 1]
        verdict = literal("First: ") + accent(leaders[0]) if leaders else caution("No row has a score")
        verdict += f", tied with {len(leaders) - 1:,} more" if len(leaders) > 1 else ""
        behind = sum(lead_of(ranked, unit) < -TIE for unit in units)
        self.summary.say(verdict + f". Outdone by a mix of others: {behind:,} of {len(units):,}.", study.description)
        self._scores.show(replace(scores_sheet(ranked), fields=_FIELDS), "Ranking")

    def on_sheet_table_moved(self, event: SheetTable.Moved) -> None:
        if event.table is self._scores and (row := self._scores.row):
            ranked = self._ranked
            unit = next(unit for unit in ranked.result.ranking if unit.unit == row["unit"])
            self._targets.show(targets_sheet(ranked, unit))
            behind = "more" if ranked.ranker.lower_is_better else "less"
            legend = muted(f"A score of 1 is level with the best, and {behind} than 1 is behind them.")
            notes = (muted(getattr(note, "cause", note)) for note in ranked.result.notes)  # remedies are a step back
            self._standing.say(*standing_sentences(ranked, unit), legend, *notes, title=f"Peers of {unit.unit}")

    def action_export(self) -> None:
        ranked = self._ranked
        self.export(f"{self.file_stem}-ranking.xlsx", lambda: exported_sheets(ranked))
