"""The ranking: the algorithms in order, why each stands where it does, and what to do next."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual.binding import Binding
from textual.content import Content

from kb import service
from kb.model.advice import Advice
from kb.model.criteria import COSTS
from kb.model.profiles import Profile
from kb.service import script
from metal_tui.output.advice import advice_notes, legend, range_texts
from metal_tui.output.chart import chart_of
from metal_tui.output.wording import reliability_sentence
from metal_tui.report import html_report, implies_html, markdown_report
from metal_tui.screens.comparison import ComparisonScreen
from metal_tui.screens.dialogs import Pick
from metal_tui.screens.ranks import GIVE_WAY, ranks_sheet
from metal_tui.screens.script import ScriptScreen
from metal_tui.screens.tables import EXPORT, NEXT_PANE, TablePage
from metal_tui.screens.training import offer_measuring, offer_trial
from metal_tui.widgets.plot import FrontierPlot
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, accent, caution, muted
from solver.names import counted


class RankingScreen(TablePage):
    HELP = """The algorithms, best first under your preferences. = marks a tie, * a figure that was measured on your
    data, and a rank of - an algorithm that breaks one of your limits. Gap is the points of accuracy behind the best,
    Predict the time for 1,000 rows, Risk the chance of not finishing, and Clarity how readable the model is."""
    BINDINGS: ClassVar = [
        Binding("ctrl+s", "keep", "Save", tooltip="Store the advice under these preferences"),
        NEXT_PANE,
        Binding("f", "profile", "Profile", tooltip="Rank under another profile of preferences"),
        Binding("t", "try", "Try", tooltip="Really train the first picks, and compare with the forecast"),
        Binding("w", "report", "Report", tooltip="Write the consultation as HTML or Markdown"),
        EXPORT,
        Binding("c", "compare", "Compare", tooltip="See two profiles side by side"),
        Binding("x", "script", "Script", tooltip="Get a Python script that trains the marked algorithm"),
        Binding("m", "measure", "Measure all", tooltip="Train every algorithm, so that nothing is a forecast"),
        Binding("a", "axis", "Plot axis", show=False, tooltip="Plot against the next cost"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = SheetTable(id="ranking", key="algorithm", bar="score", optional=GIVE_WAY)
        self._why = Prose("Why", id="why", classes="pane -shown")
        self._plot = FrontierPlot(id="plot", classes="pane")
        self._notes = Prose("Notes", id="notes", classes="pane")
        self._cost = COSTS[0]
        self._notes_are_for: Advice | None = None
        self.panels = (self._table, self._why, self._plot, self._notes)

    def present(self, advice: Advice) -> None:
        before = self.presented
        is_same = before is not None and (before.dataset, before.preferences) == (advice.dataset, advice.preferences)
        self.summary.say(_verdict(advice))
        self._table.show(ranks_sheet(advice), "Ranking", from_top=not is_same)
        self._fill_notes()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "keep":
            return (advice := self.metal.advice) is not None and not (advice.saved or advice.canonical)
        return super().check_action(action, parameters)

    def on_sheet_table_moved(self) -> None:
        advice, row = self.metal.advice, self._table.row
        if not (advice and row):
            return
        name = row["algorithm"]

        def say(sentences: list[str]) -> None:
            self._why.say(*sentences, *_ranges(advice, name), title=f"Why {name} stands here")

        self._plot.show(chart_of(advice, self._cost), name)
        self.ask(service.explain, advice, name, then=say)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill_notes)

    def on_screen_suspend(self) -> None:
        if self.workers.cancel_group(self, "tipping"):
            self._notes_are_for = None

    def on_screen_resume(self) -> None:
        self._fill_notes()

    def pane_changed(self, shown: str | None) -> None:
        self.set_class(shown != "why", "-tall-pane")
        self._fill_notes()

    def action_axis(self) -> None:
        if self._plot.display:
            self._cost = COSTS[(COSTS.index(self._cost) + 1) % len(COSTS)]
        while not self._plot.display:
            self.action_next_pane()
        self.on_sheet_table_moved()

    def action_profile(self) -> None:
        self._pick_profile("What matters most?", self.metal.rerank)

    def action_compare(self) -> None:
        title = f"Compare {self.advice.preferences.label} with"
        self._pick_profile(title, lambda profile: self.app.push_screen(ComparisonScreen(profile)))

    def action_try(self) -> None:
        offer_trial(self)

    def action_measure(self) -> None:
        offer_measuring(self)

    def action_script(self) -> None:
        if not (row := self._table.row):
            return

        def show(source: str) -> None:
            if self.is_active:
                self.app.push_screen(ScriptScreen(row["algorithm"], source))

        self.ask(script, self.advice.dataset, row["algorithm"], then=show, label="Writing the script")

    def action_report(self) -> None:
        advice = self.advice

        def content(path: Path) -> str:
            write = html_report if implies_html(path) else markdown_report
            return write(self.session.knowledge_base, advice)

        intro = "A name that ends in .html gives one page with the plot; any other gives Markdown."
        self.save_file("Write the report", f"{advice.dataset}-report.html", content, intro)

    def action_keep(self) -> None:
        advice, label = self.advice, "Storing the advice"
        self.metal.revise(service.refocus, advice.dataset, advice.preferences, advice.focusing, label=label)

    def _pick_profile(self, title: str, picked: Callable[[Profile], object]) -> None:
        def offer(profiles: dict[str, Profile]) -> None:
            dialog = Pick(title, {name: profile.summary for name, profile in profiles.items()}, self.advice.profile)
            dialog.open(lambda name: picked(profiles[name]))

        self.ask(service.KnowledgeBase.profiles, then=offer)

    def _fill_notes(self) -> None:
        """Tipping points take a dozen rankings, so they are worked out only while their pane is in view."""
        advice = self.metal.advice
        if advice is None or advice is self._notes_are_for or not (self._notes.display and self.is_active):
            return
        self._notes_are_for = advice

        def say(tipping: list[str]) -> None:
            cautions = (caution(self.metal.worded(note)) for note in advice_notes(advice))
            self._notes.say(*cautions, reliability_sentence(advice), *tipping, muted(legend(advice)))

        say(["Working out what would change the first pick…"])
        self.ask(service.tipping_points, advice, then=say, job="tipping", delay=0.5)


def _verdict(advice: Advice) -> Content:
    leaders = [entry.algorithm for entry in advice.ranking if entry.rank == 1]
    if not leaders:
        return caution("Your limits set every algorithm aside. Loosen one in Preferences (p).")
    verdict = Content("First pick: ") + accent(leaders[0])
    verdict += f", tied with {len(leaders) - 1} more" if len(leaders) > 1 else ""
    if count := len(advice_notes(advice)):
        verdict += Content("   ") + caution(f"{counted(count, 'note')} to read")
    return verdict


def _ranges(advice: Advice, algorithm: str) -> list[Content]:
    parts = [f"{name} {ends}" for name, ends in range_texts(advice, advice.entry(algorithm)).items()]
    return [muted(f"Four times in five: {', '.join(parts)}.")] if parts else []
