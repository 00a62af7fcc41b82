"""What screens that train share: workers that Esc stops. And the screen that measures all algorithms."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding

from kb import service
from kb.types.runs import Limits, Measured, Measurement, Progress
from metal_tui.output.datasets import measurements_sheet
from metal_tui.screens.dialogs import Confirm
from metal_tui.screens.page import BACK, Page
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, gauge, literal

T = TypeVar("T")

STOP = Binding("escape", "stop", "Stop", tooltip="Stop training; what has finished stays saved")


class TrainingPage(Page):
    """While it trains, it cannot be left, and the actions in `AFTERWARDS` are off."""

    AFTERWARDS: ClassVar[tuple[str, ...]] = ()
    _workers: service.Workers | None = None

    @property
    def is_training(self) -> bool:
        return self._workers is not None

    @property
    def is_stopping(self) -> bool:
        return self._workers is not None and self._workers.stop.is_set()

    def train(
        self,
        work: Callable[[service.KnowledgeBase, service.Workers], T],
        done: Callable[[T], object],
        limits: Limits | None = None,
        jobs: int = 1,
    ) -> None:
        """`done` is called while `is_stopping` still tells whether the user ended it."""

        def announce(progress: Progress) -> None:
            self.call_later(self._progressed, progress)  # from the training's thread to the screen's

        workers = service.Workers(limits, jobs=jobs, on_progress=announce)
        self._workers = workers
        self.session.stop_training = workers.stop

        def run(knowledge_base: service.KnowledgeBase) -> T:
            with workers:
                return work(knowledge_base, workers)

        def ending(then: Callable[..., object]) -> Callable[[object], None]:
            def end(result: object) -> None:
                try:
                    then(result)
                finally:
                    self._workers = None
                    self.refresh_bindings()

            return end

        self.refresh_bindings()
        self.ask(run, then=ending(done), failed=ending(self.show_refusal), label="Training")

    def show_progress(self, progress: Progress) -> None: ...

    def show_refusal(self, error: Exception) -> None:
        self.summary.refuse(error)

    def on_unmount(self) -> None:
        if self._workers:
            self._workers.stop.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("stop", "back", *self.AFTERWARDS):
            return self.is_training == (action == "stop")
        return super().check_action(action, parameters)

    def may_leave(self) -> bool:
        if self.is_training:
            self.notify("Training is under way. Wait for it, or stop it with Esc.")
        return not self.is_training

    def action_stop(self) -> None:
        if self._workers:
            self._workers.stop.set()
            self.summary.say("Stopping…")

    def _progressed(self, progress: Progress) -> None:
        if self.is_training and not self.is_stopping:
            self.show_progress(progress)


def offer_measuring(page: Page) -> None:
    cost = (
        "Every algorithm is trained on your data, which takes from a minute to an hour. Later advice can then lean on "
        "this dataset. You can stop at any time, and go on later."
    )
    Confirm("Measure all algorithms?", cost, "Measure").guard(lambda: page.app.push_screen(MeasuringScreen()))


class MeasuringScreen(TrainingPage, TablePage):
    HELP = "Algorithms are trained in a separate process, and scored on rows that they have not seen."
    BINDINGS: ClassVar = [STOP, BACK]

    def __init__(self) -> None:
        super().__init__()
        self._finished: list[Measurement] = []
        self._notes = Prose("Notes", id="notes")

    def body(self) -> ComposeResult:
        yield self.summary
        yield SheetTable(id="results", optional=("roc_auc", "balanced_accuracy"), empty="Nothing has finished.")
        yield self._notes

    def on_mount(self) -> None:
        consultation = self.consultation

        def measure(base: service.KnowledgeBase, workers: service.Workers) -> tuple[Measured, service.Consultation]:
            return service.measure(base, workers, consultation.read_rows()), consultation.reload()

        self.summary.say("Starting…")
        self._notes.say("Each result is saved as soon as it appears above. Esc stops the rest.")
        self.train(measure, lambda found: self._show(*found))

    def show_progress(self, progress: Progress) -> None:
        self._finished += [progress.finished] if progress.finished else []
        share = progress.fraction or 0
        self.summary.say(gauge(share, 30) + literal(f" {share:4.0%}  {self.advice.title(progress.algorithm)}"))
        self.table.show(measurements_sheet(progress.dataset, self.advice.task, self._finished))

    def _show(self, result: Measured, consultation: service.Consultation) -> None:
        self.summary.say(literal("Stopped." if self.is_stopping else "Done.", "bold") + " What has finished is saved.")
        self.table.show(measurements_sheet(result.dataset, result.task, result.measurements))
        self._notes.say(*([str(result.review)] if result.review else []), *result.notes)
        self.metal.follow(consultation)
