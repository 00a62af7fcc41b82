"""Really train algorithms, with progress and a way to cancel: the first picks, or all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from kb import service
from kb.model.advice import Advice
from kb.model.datasets import DatasetRecord
from kb.model.request import Goal
from kb.model.runs import Measurement, Progress, Trial
from metal_tui.output.datasets import measurements_sheet
from metal_tui.output.sheet import Sheet
from metal_tui.output.trials import trial_notes, trial_sheet, verdict
from metal_tui.screens.dialogs import Confirm, FormDialog, Question, whole_number
from metal_tui.screens.page import BACK, Page
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, gauge, literal


@dataclass(frozen=True)
class Outcome:
    sheet: Sheet
    notes: list[str]
    trial: Trial | None = None


Training = Callable[[service.KnowledgeBase, service.Workers], Outcome]


def offer_trial(page: Page) -> None:
    advice = page.advice

    def prepare(picks: str, group: str, time: str) -> Training:
        top = whole_number(picks, "How many picks", least=1) or 3
        record = page.session.knowledge_base.record(advice.dataset)
        dataset = service.reopen(replace(record, goal=Goal(group, time).over(record.goal)))

        def run(knowledge_base: service.KnowledgeBase, workers: service.Workers) -> Outcome:
            trial = service.try_algorithms(knowledge_base, workers, dataset, advice, top=top)
            return Outcome(
                trial_sheet(trial), [*verdict(trial), *filter(None, [trial.reason]), *trial_notes(trial)], trial
            )

        return run

    def offer(record: DatasetRecord) -> None:
        request = record.stored_request()
        questions = [
            Question("picks", "How many picks", "3"),
            Question("group", "Group column", request.goal.group or "", "optional: rows that belong together"),
            Question("time", "Time column", request.goal.time or "", "optional: test only on later rows"),
        ]
        intro = "Train them on your data, and see how good the forecast was."
        dialog = FormDialog("Try the first picks", intro, questions, prepare, "Train")
        dialog.open(lambda run: page.app.push_screen(TrainingScreen(run)))

    page.ask(service.KnowledgeBase.record, advice.dataset, then=offer)


def offer_measuring(page: Page) -> None:
    advice = page.advice

    def run(knowledge_base: service.KnowledgeBase, workers: service.Workers) -> Outcome:
        result = service.measure(knowledge_base, workers, service.reopen(knowledge_base.record(advice.dataset)))
        notes = [*([str(result.review)] if result.review else []), *result.notes]
        return Outcome(measurements_sheet(result.dataset, result.task, result.measurements), notes)

    cost = (
        "Every algorithm is trained on your data, which takes from a minute to an hour. "
        "You can cancel at any time, and go on later from where you stopped."
    )
    Confirm("Measure all algorithms?", cost, "Measure").guard(lambda: page.app.push_screen(TrainingScreen(run)))


class TrainingScreen(TablePage):
    HELP = "Algorithms are trained in a separate process, and scored on rows that they have not seen."
    BINDINGS: ClassVar = [
        Binding("enter", "rate", "Rate the advice", tooltip="Rate the advice, starting from the proposed value"),
        Binding("escape", "cancel", "Cancel", tooltip="Stop training; finished algorithms stay saved"),
        BACK,
    ]

    def __init__(self, run: Training) -> None:
        super().__init__()
        self._run_training = run
        self._workers = service.Workers(on_progress=self._announce)
        self.is_training = True
        self._finished: list[Measurement] = []
        self._notes = Prose("Notes", id="notes")

    def body(self) -> ComposeResult:
        yield self.summary
        optional = ("roc_auc", "balanced_accuracy", "spread")
        yield SheetTable(id="results", optional=optional, empty="Nothing has finished.")
        yield self._notes

    def on_mount(self) -> None:
        advice = self.advice
        self.session.stop_training = self._workers.stop

        def work(knowledge_base: service.KnowledgeBase) -> tuple[Outcome, Advice]:
            with self._workers as workers:
                outcome = self._run_training(knowledge_base, workers)
            fresh = service.show(knowledge_base, advice.dataset, advice.preferences)
            return outcome, replace(fresh, saved=advice.saved or fresh.canonical)

        self.summary.say("Starting…")
        self._notes.say("Each result is saved as soon as it appears above. Esc cancels the rest.")
        self.ask(work, then=lambda found: self._show(*found), failed=self._refused, label="Training")

    def on_unmount(self) -> None:
        self._workers.stop.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("cancel", "rate", "back"):
            return self.is_training == (action == "cancel")
        return super().check_action(action, parameters)

    def may_leave(self) -> bool:
        if self.is_training:
            self.notify("Training is under way. Wait for it, or cancel it with Esc.")
        return not self.is_training

    def action_cancel(self) -> None:
        self._workers.stop.set()
        self.summary.say("Stopping…")

    def action_rate(self) -> None:
        self.metal.action_go("rating")

    def _announce(self, progress: Progress) -> None:
        self.call_later(self._show_progress, progress)  # from the training's thread to the screen's

    def _show_progress(self, progress: Progress) -> None:
        if progress.finished:
            self._finished.append(progress.finished)
        if self.is_training and not self._workers.stop.is_set():
            share = progress.fraction or 0
            self.summary.say(gauge(share, 30) + literal(f" {share:4.0%}  {progress.algorithm}"))
            self.table.show(measurements_sheet(progress.dataset, self.advice.task, self._finished))

    def _show(self, outcome: Outcome, advice: Advice) -> None:
        self._end()
        trial = outcome.trial
        if self._workers.stop.is_set():
            self.summary.say("Cancelled. What had finished is saved.")
        elif trial and trial.proposed is not None:
            self.metal.trial = trial
            self.summary.say(literal(f"Done. Proposed rating: {trial.proposed:g}", "bold") + " (Enter to rate)")
        else:
            self.summary.say(literal("Done. The results are saved.", "bold"))
        self.table.show(outcome.sheet)
        self._notes.say(*outcome.notes)
        self.metal.show_advice(advice)

    def _refused(self, error: Exception) -> None:
        self._end()
        self.summary.refuse(error)
        self._notes.say()

    def _end(self) -> None:
        self.is_training = False
        self.refresh_bindings()
