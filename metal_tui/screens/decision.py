"""After the choice: save the model, predict a file, write the report, rate the advice, and look after the model."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList

from kb import service
from kb.types.advice import Advice
from kb.types.conversion import Conversion
from kb.types.datasets import Unrated
from kb.types.evaluation import Evaluation
from kb.types.runs import FIT_LIMITS, Progress
from metal_tui.output.conversions import conversion_text, interface_sheet
from metal_tui.output.evaluations import evaluation_facts
from metal_tui.output.groups import group_lines
from metal_tui.output.models import card_sheet
from metal_tui.output.predictions import predictions_tab, predictions_text
from metal_tui.output.wording import note_with_titles, outlook_sentence
from metal_tui.output.workbook import implies_workbook, write_workbook
from metal_tui.screens.converting import offer_conversion
from metal_tui.screens.evaluation import offer_evaluation
from metal_tui.screens.forecast import offer_forecast
from metal_tui.screens.history import HistoryScreen
from metal_tui.screens.page import BACK, file_name
from metal_tui.screens.predicting import offer_prediction
from metal_tui.screens.reporting import offer_report
from metal_tui.screens.script import offer_script
from metal_tui.screens.training import STOP, TrainingPage
from metal_tui.widgets.text import Prose, accent, caution, literal, muted
from solver.names import counted

_STEPS = {
    "forecast": ("Forecast", "The coming periods, with ranges and totals"),
    "save": ("Save the model", "Train it on all rows, and write it to a file"),
    "predict": ("Predict a file", "Use the saved model on new rows"),
    "report": ("Write the report", "A page for your client, or a workbook for a validator"),
    "rate": ("Rate the advice", "So that later advice gets better"),
    "script": ("Get a script", "Python that trains the same model without METAL"),
    "evaluate": ("Review the model", "On later rows: did it keep its promise?"),
    "refresh": ("Keep it fresh", "Train it on the grown table, and see how it has done"),
    "convert": ("Hand it to IT", "The saved model as ONNX, which runs without Python"),
}


class DecisionScreen(TrainingPage):
    HELP = "Your choice is stored. Take these steps in any order, or go back with Esc to choose another algorithm."
    AUTO_FOCUS = "#steps"
    AFTERWARDS = ("step",)
    REMEDY_KEYS: ClassVar = {
        "budget": "key t in the ranking",
        "keep": "under Also copy",
        "ignore": "F2",
        "sure": "under Or mark unsure",
    }
    BINDINGS: ClassVar = [
        Binding("enter", "step", "Do it", priority=True, tooltip="Take the marked step"),
        Binding("j", "app.press('down')", "Step", key_display="↑↓"),
        Binding("k", "app.press('up')", show=False),
        Binding("u", "withdraw", "Withdraw", tooltip="Take your choice back, and leave it to METAL again"),
        STOP,
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self._steps = OptionList(compact=True, id="steps")
        self._result = Prose("Result", id="result")
        self._names = [step for step in _STEPS if step != "forecast" or self.advice.goal.is_panel]
        self._steps.styles.height = len(self._names)
        self._done: dict[str, str] = {}
        self._model_file = ""

    def body(self) -> ComposeResult:
        yield self.summary
        yield self._steps
        yield self._result

    def present(self, advice: Advice) -> None:
        entry = advice.entry(advice.decision)
        lead = literal("Your choice: ") + accent(advice.title(entry.algorithm))
        lead += "." if entry.forecast.measured else ". It is tested on your data when you save it."
        breach = [caution(f"It breaks your limits: {entry.note}.")] if entry.rank is None else []
        self.summary.say(lead, *filter(None, [outlook_sentence(advice, entry)]), *breach)
        self._done |= {} if isinstance(advice.quality, Unrated) else {"rate": f"Rated {advice.quality:g}"}
        self._list_steps()

    def show_progress(self, progress: Progress) -> None:
        doing = "Training on all rows" if progress.fraction is None else "Testing it on rows that it has not seen"
        self._result.say(f"{doing}…", muted("Esc stops it."))

    def show_refusal(self, error: Exception) -> None:
        self.present(self.advice)
        self._result.words.refuse(error)

    def on_option_list_option_selected(self) -> None:
        if not self.is_training:
            self.action_step()

    def action_step(self) -> None:
        model_file = self._model_file or file_name(f"{self.advice.dataset}.metal")
        steps: dict[str, Callable[[], object]] = {
            "save": lambda: self.ask_for_file(
                "Save the model", f"{self.advice.dataset}.metal", ["model"], "", self._save
            ),
            "forecast": lambda: offer_forecast(self),
            "predict": lambda: offer_prediction(self, model_file, self._predict),
            "evaluate": lambda: offer_evaluation(self, model_file, self._evaluated),
            "refresh": lambda: self.app.push_screen(HistoryScreen(model_file)),
            "report": lambda: offer_report(self, lambda path: self._tick("report", f"Wrote {path.name}")),
            "rate": lambda: self.metal.action_go("rating"),
            "script": lambda: offer_script(self),
            "convert": lambda: offer_conversion(self, model_file, self._convert),
        }
        steps[self._names[self._steps.highlighted or 0]]()

    def action_withdraw(self) -> None:
        def withdrawn(consultation: service.Consultation) -> None:
            if self.is_active:
                self.app.pop_screen()
            self.metal.follow(consultation)

        if not self.is_training:
            self.ask(lambda _, each: each.choose(None), self.consultation, then=withdrawn, label="Withdrawing it")

    def _save(self, file: service.Destination) -> None:
        consultation = self.consultation

        def fit(_: service.KnowledgeBase, workers: service.Workers) -> service.Model:
            model = service.fit(consultation, workers)
            model.save(file)
            return model

        def saved(model: service.Model) -> None:
            self._model_file = str(file.path)
            rows = card_sheet(model.card).rows[1:]
            facts = (literal(f"{row['fact']}: ", "bold") + literal(row["value"]) for row in rows)
            groups = map(literal, group_lines(model.card.fairness))
            notes = (self.noted(note_with_titles(consultation.advice, note)) for note in model.notes)
            self._result.words.say(*notes, *facts, *groups)
            self.metal.follow(consultation)
            self._tick("save", f"Wrote {file.path.name}")

        self._result.say("Starting…")
        self.train(fit, saved, FIT_LIMITS)

    def _evaluated(self, evaluation: Evaluation) -> None:
        self._tick("evaluate", evaluation_facts(evaluation).get("Verdict", "Checked for drift"))

    def _predict(self, predictions: service.Predictions, file: service.Destination) -> None:
        def write() -> None:
            if implies_workbook(file.path):
                write_workbook(file, [predictions_tab(predictions)])
            else:
                file.write(predictions_text(predictions, "csv"))

        def written(_: None) -> None:
            done = f"Wrote {counted(predictions.n_rows, 'prediction')} to {file.path.absolute()}."
            self._result.say(done, *map(self.noted, predictions.notes))
            self._tick("predict", f"Wrote {file.path.name}")

        # The app owns the job, so that leaving the screen does not drop it.
        self.metal.jobs.start(self.app, f"write {file.path}", write, written, label="Predicting")

    def _convert(self, model: service.Model, file: service.Destination) -> None:
        def written(conversion: Conversion) -> None:
            rows = interface_sheet(conversion).rows
            values = (literal(f"{row['name']}: ", "bold") + literal(f"{row['role']}, {row['holds']}") for row in rows)
            self._result.words.say(conversion_text(conversion, file.path.absolute()), *values)
            self._tick("convert", f"Wrote {file.path.name}")

        self.metal.jobs.start(self.app, f"write {file.path}", lambda: model.convert(file), written, label="Converting")

    def _tick(self, step: str, result: str) -> None:
        self._done[step] = result
        self._list_steps()
        self._steps.highlighted = next((at for at, name in enumerate(self._names) if name not in self._done), 0)

    def _list_steps(self) -> None:
        held = self._steps.highlighted or 0
        self._steps.set_options(
            literal(f" {'✓' if step in self._done else '·'} {label:<18}", "bold")
            + literal(self._done.get(step, purpose))
            for step, (label, purpose) in _STEPS.items()
            if step in self._names
        )
        self._steps.highlighted = held
