"""Review a saved model on later rows: whether its promise held, and which columns drifted."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from kb import service
from kb.types.evaluation import Evaluation
from kb.types.request import NO_OPTIONS
from metal_tui.output.evaluations import drift_sheet, evaluation_facts
from metal_tui.output.groups import group_lines
from metal_tui.screens.dialogs import FormDialog, Question
from metal_tui.screens.page import BACK, Page
from metal_tui.screens.predicting import typed_file
from metal_tui.screens.tables import TablePage
from metal_tui.widgets.table import SheetTable
from metal_tui.widgets.text import Prose, literal
from solver.names import counted


def offer_evaluation(page: Page, model_file: str, evaluated: Callable[[Evaluation], object]) -> None:
    consultation = page.consultation

    def evaluate(data: str, against: str, model: str) -> tuple[Evaluation, service.Consultation]:
        data = typed_file(page, data)
        loaded = service.load_model(Path(typed_file(page, model)).expanduser())[0]
        result = service.evaluate(page.session.knowledge_base, loaded, data, NO_OPTIONS, against.strip("'\"") or None)
        return result, consultation.reload() if result.dataset == consultation.record.name else consultation

    def show(outcome: tuple[Evaluation, service.Consultation]) -> None:
        result, reviewed = outcome
        page.metal.follow(reviewed)
        evaluated(result)
        page.app.push_screen(EvaluationScreen(result))

    questions = [
        Question("data", "Later rows", hint="a file, with the outcomes if you have them"),
        Question("against", "Compare with", hint="optional: a column of scores, or a model file"),
        Question("model", "Model file", model_file),
    ]
    intro = "Did the model keep its promise? Without outcomes, you see the drift alone."
    FormDialog("Review the model", intro, questions, evaluate, "Review").open(show)


class EvaluationScreen(TablePage):
    HELP = (
        "The model's score on later rows, beside what was promised. The table has the columns that drifted first. "
        "Shift is the most by which a share of a column's rows has changed, from Then to Now."
    )
    BINDINGS: ClassVar = [
        Binding("enter", "rate", "Rate the advice", priority=True, tooltip="Rate it, as this outcome proposes"),
        BACK,
    ]

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__()
        self._evaluation = evaluation
        self._outcome = Prose(f"Review on {counted(evaluation.rows, 'row')}", id="outcome")
        self._outcome.styles.height = "auto"
        self._outcome.styles.max_height = "65%"

    def body(self) -> ComposeResult:
        yield self._outcome
        yield SheetTable(id="drift", empty="No column could be checked for drift.")

    def on_mount(self) -> None:
        facts = (
            literal(f"{fact}: ", "bold") + literal(text) for fact, text in evaluation_facts(self._evaluation).items()
        )
        groups = map(literal, group_lines(self._evaluation.fairness))
        self._outcome.words.say(*facts, *map(self.noted, self._evaluation.notes), *groups)
        self.table.show(drift_sheet(self._evaluation))
        self.table.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "rate":
            return self._evaluation.dataset == self.advice.dataset
        return super().check_action(action, parameters)

    def action_rate(self) -> None:
        self.metal.action_go("rating")
