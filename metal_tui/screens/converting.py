"""The question before a model is converted to ONNX: which one, and where to."""

from collections.abc import Callable
from pathlib import Path

from kb import service
from metal_tui.screens.dialogs import FormDialog, Question
from metal_tui.screens.page import Page, ask_before_overwriting, file_name
from metal_tui.screens.predicting import typed_file


def offer_conversion(
    page: Page, model_file: str, convert: Callable[[service.Model, service.Destination], None]
) -> None:
    def prepare(output: str, model: str) -> tuple[service.Model, service.Destination]:
        file = page.session.destination(output, "onnx", also_read=model)
        loaded = service.load_model(Path(typed_file(page, model)).expanduser())[0]
        service.check_convertible(loaded)
        return loaded, file

    def chosen(found: tuple[service.Model, service.Destination]) -> None:
        ask_before_overwriting(found[1], lambda: convert(*found))

    questions = [
        Question("output", "Write to", file_name(f"{page.advice.dataset}.onnx")),
        Question("model", "Model file", model_file),
    ]
    intro = "The saved model as one ONNX file, which runs without Python."
    FormDialog("Hand it to IT", intro, questions, prepare, "Convert").open(chosen)
