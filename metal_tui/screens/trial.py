"""Set up a trial: a budget for a race, or algorithms ticked by name."""

import os
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from kb import service
from kb.types.advice import Advice, Entry
from kb.types.criteria import in_human_units
from kb.types.races import Budget
from metal_tui.output.sheet import Field, Sheet
from metal_tui.screens.dialogs import whole_number
from metal_tui.screens.page import BACK, Page
from metal_tui.screens.race import RaceScreen
from metal_tui.widgets.fields import Form, LabelledField, Line
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import TextBlock, literal
from solver.errors import MetalError
from solver.names import counted

_USUAL_BUDGET = "1 min"
_START_SECONDS = 3  # for the workers to load their libraries
_USUAL_CORES = 4  # each may take gigabytes, and the machine may be shared


def offer_trial(page: Page) -> None:
    consultation = page.consultation

    def offer(seconds: dict[str, float]) -> None:
        if page.is_active:
            page.app.push_screen(TrialScreen(consultation.advice, seconds))

    page.ask(lambda _: service.estimate_trial_seconds(consultation), then=offer)


class TrialScreen(Page):
    HELP = """A race picks by itself what to train, blends the best, and stops when the time is up or nothing is left to
    gain. Or go down to the list, and tick algorithms with Space: then just those are tried, each in full."""
    AUTO_FOCUS = "#budget"
    BINDINGS: ClassVar = [
        Binding("enter", "start", "Start", priority=True, tooltip="Start the race, or try what is ticked"),
        Binding("space", "tick", "Tick", tooltip="Tick or untick the marked algorithm"),
        Binding("up", "up", "Move", key_display="↑↓", priority=True),
        BACK,
    ]

    def __init__(self, advice: Advice, seconds: dict[str, float]) -> None:
        super().__init__()
        self._advice = advice
        self._seconds = seconds
        self._ticked = list[str]()
        self._budget = Line(_USUAL_BUDGET, "such as 30 s or 2 min", id="budget")
        self._cores = Line(str(min(os.cpu_count() or 1, _USUAL_CORES)), id="cores")
        self._list = SheetTable(id="candidates", key="algorithm")
        self._outlook = TextBlock(id="hint", classes="panel")

    def body(self) -> ComposeResult:
        yield self.summary
        yield Form(
            LabelledField("Race for at most", self._budget), LabelledField("Cores to use", self._cores), id="setup"
        )
        yield self._list
        yield self._outlook

    def on_mount(self) -> None:
        self.summary.say(literal("Try algorithms on your data.", "bold") + " The ranking then follows the results.")
        self._show()

    def on_input_changed(self, _: Input.Changed) -> None:
        self._show()

    def action_up(self) -> None:
        if self.focused is self._list and self._list.cursor:
            self._list.action_move(-1)
        else:
            self.focus_previous()

    def action_tick(self) -> None:
        if self.focused is self._list and (row := self._list.row):
            name = row["algorithm"]
            self._ticked = (
                [each for each in self._ticked if each != name] if name in self._ticked else [*self._ticked, name]
            )
            self._show()

    def action_start(self) -> None:
        try:
            budget, cores = self._settings()
        except MetalError as error:
            self._outlook.refuse(error)
        else:
            self.app.switch_screen(RaceScreen(budget, self._ticked, cores))

    def _settings(self) -> tuple[Budget | None, int]:
        cores = min(whole_number(self._cores.value, "Cores to use", least=1) or 1, os.cpu_count() or 1)
        return None if self._ticked else Budget.typed(self._budget.value), cores

    def _show(self) -> None:
        advice = self._advice
        self._budget.disabled = bool(self._ticked)
        rows = [
            {"algorithm": name, "ticked": name in self._ticked, "seconds": seconds, "note": _note(advice.entry(name))}
            for name, seconds in self._seconds.items()
        ]
        fields = [
            Field("ticked", "", lambda ticked: "[x]" if ticked else "[ ]"),
            Field("algorithm", "Algorithm", advice.title),
            Field("seconds", "Takes about", _duration),
            Field("note", ""),
        ]
        self._list.show(Sheet("Or tick some by name, with Space", fields, rows))
        try:
            self._outlook.say(self._forecast(*self._settings()))
        except MetalError as error:
            self._outlook.refuse(error)

    def _forecast(self, budget: Budget | None, cores: int) -> str:
        each = [self._seconds[name] for name in self._ticked or self._seconds] or [0.0]
        whole = _duration(_START_SECONDS + max(*each, sum(each) / cores))
        if budget is None:
            return f"Enter tries {counted(len(self._ticked), 'algorithm')}, in about {whole}. You can stop at any time."
        return (
            f"Enter starts a race of at most {_duration(budget.seconds)}. Trying every algorithm would take about "
            f"{whole}. You can stop at any time, and go on later."
        )


def _duration(seconds: float) -> str:
    return in_human_units("train_time", max(seconds, 1))


def _note(entry: Entry) -> str:
    return "set aside" if entry.rank is None else "tried already" if entry.forecast.measured else entry.note
