"""How a consultation's models have done over time, and the refresh of one on its grown table."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from kb import service
from kb.types.races import Budget
from kb.types.refresh import Event, Refresh
from kb.types.runs import FIT_LIMITS, Progress
from metal_tui.output.history import history_sentence, history_sheet, promise_curves
from metal_tui.output.refreshes import refresh_facts
from metal_tui.screens.dialogs import Confirm, FormDialog, Question
from metal_tui.screens.page import BACK
from metal_tui.screens.predicting import typed_file
from metal_tui.screens.tables import EXPORT, TablePage
from metal_tui.screens.training import STOP, TrainingPage
from metal_tui.widgets.promise_plot import PromisePlot
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, literal, muted
from solver.errors import MetalError


@dataclass(frozen=True)
class _Order:
    """A refresh as the user has asked for it. `budget` is as typed, since its clock starts with each run."""

    model_file: str
    data: str
    budget: str
    onnx: bool


class HistoryScreen(TablePage):
    HELP = (
        "Each review and refresh of this consultation's models, also those by a command or a scheduled job. "
        "The promise is what the model in use was expected to score, and the outcome what it scored on later rows."
    )
    BINDINGS: ClassVar = [
        Binding("enter", "refresh_model", "Refresh", priority=True, tooltip="Train the model on its grown table"),
        EXPORT,
        BACK,
    ]

    def __init__(self, model_file: str) -> None:
        super().__init__()
        self._model_file = model_file
        self._plot = PromisePlot(id="promises")
        self._plot.styles.height = "1fr"

    def body(self) -> ComposeResult:
        yield self.summary
        yield self._plot
        yield SheetTable(id="history", optional=("rows",), empty="There has been no review or refresh yet.")

    def on_screen_resume(self) -> None:
        self.ask(service.list_history, self.advice.dataset, then=self._show)

    def _show(self, events: list[Event]) -> None:
        self.summary.say(history_sentence(events))
        self._plot.show(promise_curves(events))
        self.table.show(history_sheet(events))
        self.table.focus()

    def action_refresh_model(self) -> None:
        def prepare(data: str, model: str, budget: str, onnx: str) -> _Order:
            if budget:
                Budget.typed(budget)
            if onnx.casefold() not in ("", "no", "n", "yes", "y"):
                raise MetalError("Renew ONNX: say yes or no.")
            return _Order(typed_file(self, model), typed_file(self, data), budget, onnx.casefold().startswith("y"))

        def start(order: _Order) -> None:
            self._model_file = order.model_file
            self.app.push_screen(RefreshScreen(order))

        source = (self.consultation.record.request or {}).get("source", "")
        questions = [
            Question("data", "Grown table", source, hint="a file with the earlier rows and the new ones"),
            Question("model", "Model file", self._model_file),
            Question("budget", "Race again for", hint="optional: a time, such as 2m"),
            Question("onnx", "Renew ONNX", hint="optional: yes, for the file of the same name"),
        ]
        intro = "The file is replaced unless the new model is worse, or the rows look spoiled. The old one is kept."
        FormDialog("Refresh the model", intro, questions, prepare, "Refresh").open(start)


class RefreshScreen(TrainingPage):
    HELP = (
        "The model is trained again on the grown table. Old and new are compared on rows that neither has learned "
        "from. Until all is done, the model's file stays as it is."
    )
    AFTERWARDS = ("accept",)
    REMEDY_KEYS: ClassVar = {"accept_changes": "key a", "budget": "under Race again for", "onnx": "under Renew ONNX"}
    BINDINGS: ClassVar = [
        Binding("a", "accept", "Accept the changes", tooltip="Refresh again, and learn from what looked spoiled"),
        STOP,
        BACK,
    ]

    def __init__(self, order: _Order) -> None:
        super().__init__()
        self._order = order
        self._result = Prose("Refresh", id="result")
        self._can_accept = False

    def body(self) -> ComposeResult:
        yield self.summary
        yield self._result

    def on_mount(self) -> None:
        self._start(accept_changes=False)

    def _start(self, *, accept_changes: bool) -> None:
        order = self._order

        def refresh(knowledge_base: service.KnowledgeBase, workers: service.Workers) -> Refresh:
            return service.refresh(
                Path(order.model_file),
                order.data,
                workers,
                knowledge_base.path,
                budget=Budget.typed(order.budget) if order.budget else None,
                onnx=order.onnx,
                accept_changes=accept_changes,
            )

        self._can_accept = False
        self.summary.say(f"Refreshing {Path(order.model_file).name}…")
        self._result.say("Checking the rows…", muted("Esc stops it."))
        self.train(refresh, self._show, FIT_LIMITS)

    def show_progress(self, progress: Progress) -> None:
        doing = "Training" if progress.fraction is None else "Testing"
        self._result.say(f"{doing} {self.advice.title(progress.algorithm)}…", muted("Esc stops it."))

    def show_refusal(self, error: Exception) -> None:
        self.summary.say(f"{Path(self._order.model_file).name} is as it was.")
        self._result.words.refuse(error)

    def _show(self, refresh: Refresh) -> None:
        name = Path(self._order.model_file).name
        self.summary.say(literal(f"{name} is {'replaced' if refresh.replaced else 'kept as it was'}.", "bold"))
        reason, *others = map(self.noted, refresh.notes)
        facts = (literal(f"{fact}: ", "bold") + literal(text) for fact, text in refresh_facts(refresh).items())
        self._result.words.say(reason, *facts, *others)
        self._result.focus()
        self._can_accept = any(each.setting == "accept_changes" for note in refresh.notes for each in note.remedies)
        self._can_accept &= not refresh.replaced

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return super().check_action(action, parameters) and (action != "accept" or self._can_accept)

    def action_accept(self) -> None:
        consequence = "The new model learns from these rows as they are. It goes live unless it does worse on them."
        Confirm("Is the change real?", consequence, "Accept").guard(lambda: self._start(accept_changes=True))
