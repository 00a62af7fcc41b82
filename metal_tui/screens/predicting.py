"""The question before a file is predicted: which rows, where to, and what to add to each prediction."""

from collections.abc import Callable
from pathlib import Path

from kb import service
from kb.types.files import kind_among
from kb.types.predictions import PredictOptions
from kb.types.request import NO_OPTIONS
from metal_tui.output.wording import EXPORT_HINT
from metal_tui.screens.dialogs import FormDialog, Question, whole_number
from metal_tui.screens.page import Page, ask_before_overwriting, file_name
from solver.errors import MetalError

_FOR_TASK = {
    "classification": [
        Question("threshold", "Flag from", hint="optional: a probability, such as 0.3"),
        Question("top", "Or flag the top", hint="optional: a number of rows, such as 500"),
        Question("sure", "Or mark unsure", hint="optional: how often the rest is right: 98%"),
    ],
    "regression": [Question("coverage", "Range", hint="optional: how often it holds, such as 80%")],
}


def offer_prediction(
    page: Page, model_file: str, predict: Callable[[service.Predictions, service.Destination], None]
) -> None:
    def prepare(
        data: str, keep: str, output: str, model: str, **typed: str
    ) -> tuple[service.Predictions, service.Destination]:
        asked = PredictOptions(
            threshold=parse_share(typed.get("threshold", ""), "Flag from"),
            top=whole_number(typed.get("top", ""), "The top", least=1),
            coverage=parse_share(typed.get("coverage", ""), "Range"),
            reasons=whole_number(typed["reasons"], "Reasons") or None,
            sure=parse_share(typed.get("sure", ""), "Mark unsure"),
        )
        data = typed_file(page, data)
        file = page.session.destination(output, kind_among(("csv", "workbook"), output), also_read=model)
        kept = [name.strip() for name in keep.split(",") if name.strip()]
        loaded = service.load_model(Path(typed_file(page, model)).expanduser())[0]
        return service.Predictions(loaded, data, NO_OPTIONS, kept, asked), file

    def chosen(found: tuple[service.Predictions, service.Destination]) -> None:
        ask_before_overwriting(found[1], lambda: predict(*found))

    questions = [
        Question("data", "File of new rows", hint="with the same columns, in any order"),
        Question("keep", "Also copy", hint="optional: columns, such as an id"),
        Question("output", "Write to", file_name(f"{page.advice.dataset}-predictions.csv")),
        Question("reasons", "Reasons", hint="optional: how many for each row, such as 3"),
        *_FOR_TASK[page.advice.task],
        Question("model", "Model file", model_file),
    ]
    FormDialog("Predict a file", EXPORT_HINT, questions, prepare, "Predict").open(chosen)


def typed_file(page: Page, typed: str) -> str:
    """The path of a file to read, which the app will then never write over."""
    if not (path := typed.strip("'\"")):  # terminals quote a dropped file
        raise MetalError("Name a file.")
    page.session.files_read.add(path)
    return path


def parse_share(typed: str, what: str) -> float | None:
    """The share that 0.8, 0,8 or 80% stands for; None for an empty field."""
    try:
        return float(typed.removesuffix("%").replace(",", ".")) / (100 if typed.endswith("%") else 1) if typed else None
    except ValueError:
        raise MetalError(f"{what}: give a share, such as 0.8 or 80%.") from None
