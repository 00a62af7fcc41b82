"""A race or a trial as it runs: the ranking and the frontier move with each result."""

import time
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from textual.binding import Binding

from kb import service
from kb.types.advice import Advice
from kb.types.races import Budget, Race
from kb.types.runs import Progress, Trial
from metal_tui.output.ranks import GIVE_WAY, ranks_sheet, short_title
from metal_tui.output.trials import explain_empty_frontier, frontier_sheet, trial_notes, verdict
from metal_tui.output.wording import note_with_titles, outlook_sentence, with_titles
from metal_tui.screens.page import BACK
from metal_tui.screens.tables import TablePage
from metal_tui.screens.training import STOP, TrainingPage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, gauge, literal, muted

_TICK_SECONDS = 1.0


class RaceScreen(TrainingPage, TablePage):
    HELP = """Algorithms are trained in separate processes, and scored on rows that they have not seen. * marks those
    that were measured, ▲ and ▼ the places gained or lost since the start, and Best the chance of truly being the best
    under your preferences. Each result is saved at once, and another race goes on from there."""
    AFTERWARDS = ("done",)
    BINDINGS: ClassVar = [
        Binding("enter", "done", "To the ranking, to choose", tooltip="Go back to the ranking, and choose there"),
        STOP,
        BACK,
    ]

    def __init__(self, budget: Budget | None, algorithms: Sequence[str], cores: int) -> None:
        super().__init__()
        self._budget = budget
        self._algorithms = algorithms
        self._cores = cores
        self._before = self.advice
        self._started = time.monotonic()
        self._doing = "Starting"
        self._share = 0.0
        self._has_news = False
        self._is_ranking = False
        self._ranking = SheetTable(id="ranking", bar="score", optional=GIVE_WAY)
        self._frontier = SheetTable(id="frontier")
        self._notes = Prose("Notes", id="notes")
        self.panels = (self._ranking, self._frontier, self._notes)

    def on_mount(self) -> None:
        consultation = self.consultation

        def run(_: service.KnowledgeBase, workers: service.Workers) -> Trial:
            if self._budget:
                return service.race(consultation, workers, self._budget)
            return service.try_algorithms(consultation, workers, self._algorithms)

        self._notes.say(muted("Each result is saved as it comes. Esc stops at any time."))
        self.train(run, lambda trial: self._show_end(trial, consultation), jobs=self._cores)
        self.set_interval(_TICK_SECONDS, self._tick)
        self._tick()

    def present(self, advice: Advice) -> None:
        self._ranking.show(ranks_sheet(advice, self._before), "Ranking", from_top=True)
        self._frontier.empty = explain_empty_frontier(advice)
        self._frontier.show(frontier_sheet(advice, partial(short_title, advice)))

    def show_progress(self, progress: Progress) -> None:
        self._has_news |= progress.finished is not None
        self._doing = self._doing if progress.finished else self.advice.title(progress.algorithm)
        self._share = progress.fraction or self._share

    def action_done(self) -> None:
        self.app.pop_screen()

    def _tick(self) -> None:
        if not self.is_training or self.is_stopping:
            return
        spent = time.monotonic() - self._started
        budget = self._budget
        clock = _clock(spent) + (f" of {_clock(budget.seconds)}" if budget else "")
        self.summary.say(
            gauge(spent / budget.seconds if budget else self._share, 24) + literal(f" {clock}  {self._doing}")
        )
        if self._has_news and not self._is_ranking:
            self._has_news = False
            self._is_ranking = True
            consultation = self.consultation
            self.ask(lambda _: consultation.reload().advice, then=self._ranked, job="standings")

    def _ranked(self, advice: Advice) -> None:
        self._is_ranking = False
        self.present(advice)

    def _show_end(self, trial: Trial, consultation: service.Consultation) -> None:
        advice = consultation.advice
        self.workers.cancel_group(self, "standings")
        sentences = with_titles(advice, verdict(trial, advice))
        lead = literal("Stopped. " if self.is_stopping else "Done. ", "bold")
        if isinstance(trial, Race) and trial.haste:
            lead = literal("The time was too short. ", "bold")
        self.summary.say(lead + literal(sentences[0]))
        outlooks = [] if isinstance(trial, Race) else [outlook_sentence(advice, first) for first in advice.ranking[:1]]
        notes = (self.noted(note_with_titles(advice, note)) for note in trial_notes(trial))
        self._notes.say(*sentences[1:], *filter(None, outlooks), *notes)
        self.metal.follow(consultation)


def _clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"
