"""The ranking: the algorithms in order, why each stands where it does, and what to do next."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import ClassVar

from textual.binding import Binding
from textual.content import Content

from kb import service
from kb.types.advice import Advice
from kb.types.criteria import COSTS
from kb.types.datasets import Dataset
from kb.types.profiles import PAPERS_PROFILES, Profile
from kb.types.races import is_tried
from metal_tui.output.advice import advice_notes, explain_empty_ranking, range_texts, warnings_of
from metal_tui.output.chart import chart_of
from metal_tui.output.ranks import GIVE_WAY, ranks_sheet
from metal_tui.output.text import capitalised
from metal_tui.output.wording import (
    SCORE_MEANING,
    outlook_sentence,
    point_sentence,
    reliability_sentence,
    with_titles,
)
from metal_tui.screens.comparison import ComparisonScreen
from metal_tui.screens.decision import DecisionScreen
from metal_tui.screens.dialogs import Confirm, Pick
from metal_tui.screens.forecast import may_forecast, offer_forecast
from metal_tui.screens.goal import GoalScreen
from metal_tui.screens.reporting import offer_report
from metal_tui.screens.script import offer_script
from metal_tui.screens.tables import EXPORT, NEXT_PANE, TablePage
from metal_tui.screens.training import offer_measuring
from metal_tui.screens.trial import offer_trial
from metal_tui.widgets.plot import FrontierPlot
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, accent, caution, literal, muted
from solver.errors import Note
from solver.names import counted

_SUMMARY_MARGINS = 6
_WARNINGS_SHARE = 1 / 6  # of the screen's height


class RankingScreen(TablePage):
    HELP = f"""The algorithms, best first under your preferences. = marks a tie, * figures that were measured on your
    data, and a rank of - one that your goal or limits set aside. {SCORE_MEANING} Behind is in points, which are
    hundredths. Best is the chance of truly being the best. Train, 1,000 rows and One row are times. Risk is the chance
    of not finishing, and Clarity how readable the model is."""
    REMEDY_KEYS: ClassVar = {"metric": "key o", "ignore": "F2", "budget": "key t"}
    BINDINGS: ClassVar = [
        Binding("ctrl+s", "keep", "Save", tooltip="Store the advice under these preferences"),
        Binding("F", "forecast", "Forecast", tooltip="Forecast the series' coming periods, with ranges and totals"),
        Binding("t", "try", "Try", tooltip="Really train algorithms on your data, or race them all"),
        Binding("enter", "choose", "Choose", tooltip="Decide on the marked algorithm, and go on to its model"),
        NEXT_PANE,
        Binding("d", "details", "Details", tooltip="Switch between the reasons, and the score's peers and weights"),
        Binding("o", "goal", "Goal", tooltip="Change what counts as good, how models are tested, and the limits"),
        Binding("f", "profile", "Profile", tooltip="Rank under another profile of preferences"),
        Binding("w", "report", "Report", tooltip="Write the consultation as HTML or Markdown"),
        EXPORT,
        Binding("c", "compare", "Compare", tooltip="See two profiles side by side"),
        Binding("x", "script", "Script", tooltip="Get a Python script that trains the marked algorithm"),
        Binding("m", "measure", "Measure all", tooltip="Train every algorithm, so that later advice can lean on this"),
        Binding("a", "axis", "Plot axis", show=False, tooltip="Plot against the next cost"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = SheetTable(id="ranking", key="algorithm", bar="score", optional=GIVE_WAY)
        self._why = Prose("Why", id="why", classes="pane -shown")
        self._plot = FrontierPlot(id="plot", classes="pane")
        self._notes = Prose("Notes", id="notes", classes="pane")
        self._cost = COSTS[0]
        self._shows_details = False
        self._notes_are_for: Advice | None = None
        self.panels = (self._table, self._why, self._plot, self._notes)

    def present(self, advice: Advice) -> None:
        before = self.presented
        is_same = before is not None and _lead(before) == _lead(advice)
        self._fill_summary()
        self._table.show(ranks_sheet(advice), "Ranking", from_top=not is_same)
        self._fill_notes()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "forecast":
            return (advice := self.metal.advice) is not None and may_forecast(advice)
        if action == "keep":
            return (advice := self.metal.advice) is not None and not (advice.saved or advice.canonical)
        return super().check_action(action, parameters)

    def on_sheet_table_moved(self) -> None:
        advice = self.metal.advice
        row = self._table.row
        if not (advice and row):
            return
        name = row["algorithm"]
        title = advice.title(name)
        shows_details = self._shows_details

        def explain(_: service.KnowledgeBase, consultation: service.Consultation) -> list[str]:
            if shows_details:
                return with_titles(advice, consultation.explain_score(name))
            return consultation.explain(name, with_ids=False)

        def say(sentences: list[str]) -> None:
            heading = f"How {title} is scored" if shows_details else f"Why {title} stands here"
            self._why.say(*sentences, *_ranges(advice, name), title=heading)
            self._why.scroll_home(animate=False)

        self._plot.show(chart_of(advice, self._cost), name)
        self.ask(explain, self.consultation, then=say)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fill_notes)
        self._fill_summary()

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

    def action_details(self) -> None:
        self._shows_details = not self._shows_details
        while not self._why.display:
            self.action_next_pane()
        self.on_sheet_table_moved()

    def action_profile(self) -> None:
        self._pick_profile("What matters most?", self.metal.rerank)

    def action_compare(self) -> None:
        title = f"Compare {self.advice.preferences.label} with"
        self._pick_profile(title, lambda profile: self.app.push_screen(ComparisonScreen(profile)))

    def action_forecast(self) -> None:
        offer_forecast(self)

    def action_try(self) -> None:
        offer_trial(self)

    def action_measure(self) -> None:
        offer_measuring(self)

    def action_choose(self) -> None:
        def chosen(consultation: service.Consultation) -> None:
            self.metal.follow(consultation)
            if self.is_active:
                self.app.push_screen(DecisionScreen())

        def store() -> None:
            self.ask(lambda _, each: each.choose(name), self.consultation, then=chosen, label="Storing your choice")

        if not (row := self._table.row):
            return
        name = row["algorithm"]
        commands = service.describe_installation([name], self.advice.task)
        other_way = "F forecasts with those that are installed." if self.advice.goal.is_panel else "Or choose another."
        consequence = f"{self.advice.title(name)} gives no model until you run: {commands}. {other_way}"
        Confirm("It is not installed here", consequence, "Choose it anyway").guard(store, needed=bool(commands))

    def action_goal(self) -> None:
        def opened(dataset: Dataset) -> None:
            if self.is_active:
                self.app.push_screen(GoalScreen(dataset, self.advice))

        consultation = self.consultation
        self.ask(lambda _: consultation.read_rows(), then=opened, job="goal", label="Reading the data")

    def action_script(self) -> None:
        if row := self._table.row:
            offer_script(self, row["algorithm"])

    def action_report(self) -> None:
        offer_report(self)

    def action_keep(self) -> None:
        self.metal.revise(service.Consultation.save, "Storing the advice")

    def _pick_profile(self, title: str, picked: Callable[[Profile], object]) -> None:
        def offer(profiles: dict[str, Profile]) -> None:
            meanings = {name: each.summary for name, each in profiles.items() if name not in PAPERS_PROFILES}
            dialog = Pick(title, meanings, self.advice.profile)
            dialog.open(lambda name: picked(profiles[name].with_goal_of(self.advice.preferences)))

        self.ask(service.KnowledgeBase.profiles, then=offer)

    def _fill_summary(self) -> None:
        """As many warnings as leave room for the ranking, and always the gravest."""
        if (advice := self.metal.advice) is None:
            return
        warnings = [
            caution(capitalised(self.metal.worded(Note(note.cause, *note.remedies)))) for note in warnings_of(advice)
        ]
        width = max(self.size.width - _SUMMARY_MARGINS, 1)
        lines = accumulate(math.ceil(len(warning) / width) for warning in warnings)
        n_fitting = sum(total <= self.size.height * _WARNINGS_SHARE for total in lines)
        shown = warnings[: max(n_fitting, 1)]
        if more := len(warnings) - len(shown):
            shown.append(caution(f"{counted(more, 'more warning')} under Notes (v)."))
        lead = _verdict(advice) if advice.ranking else [self.noted(explain_empty_ranking(advice))]
        self.summary.say(*lead, *shown)

    def _fill_notes(self) -> None:
        """Tipping points take a dozen rankings, so they are worked out only while their pane is in view."""
        advice = self.metal.advice
        if advice is None or advice is self._notes_are_for or not (self._notes.display and self.is_active):
            return
        self._notes_are_for = advice

        def say(tipping: list[str]) -> None:
            meanings = advice.metric.meaning, SCORE_MEANING, point_sentence(advice)
            cautions = map(self.noted, advice_notes(advice, advice.title))
            self._notes.say(
                *cautions, reliability_sentence(advice), *with_titles(advice, tipping), *map(muted, meanings)
            )

        say(["Working out what would change the first pick…"])
        self.ask(lambda _, each: each.find_tipping_points(), self.consultation, then=say, job="tipping", delay=0.5)


def _verdict(advice: Advice) -> list[Content]:
    first = advice.ranking[0]
    ties = sum(entry.rank == 1 for entry in advice.ranking) - 1
    guess = "an estimate" if advice.goal.is_panel else "a forecast"  # of series, a forecast is what the model gives
    grounds = "measured" if first.forecast.measured else "on a sample" if is_tried(first) else f"{guess}: t tries it"
    lead = Content("First pick: ") + accent(advice.title(first.algorithm))
    lead += literal(f"{f', tied with {ties} more' if ties else ''} ({grounds}).")
    # The decision comes last, or the first pick's outlook would be read as its own.
    rest = " ".join(filter(None, [outlook_sentence(advice, first), _name_decision(advice)]))
    return [lead, literal(rest)] if rest else [lead]


def _name_decision(advice: Advice) -> str:
    """A sentence on what the report would be about; empty if that is just the first pick."""
    if advice.decision is None or (advice.decision == advice.entry().algorithm and not advice.chosen):
        return ""
    title = advice.title(advice.decision)
    if advice.decision == advice.chosen:
        return f"You chose {title}."
    return f"Delivered: {title}." if advice.delivered else f"Best of those raced: {title}."


def _ranges(advice: Advice, algorithm: str) -> list[Content]:
    parts = [f"{name} {ends}" for name, ends in range_texts(advice, advice.entry(algorithm)).items()]
    return [muted(f"Four times in five: {', '.join(parts)}.")] if parts else []


def _lead(advice: Advice) -> tuple[object, ...]:
    """When this changes, the mark goes to the top, so that Enter takes the new first pick."""
    return advice.dataset, advice.preferences, advice.tried, [entry.algorithm for entry in advice.ranking[:1]]
