"""The question before a report is written."""

from collections.abc import Callable
from pathlib import Path

from kb import service
from kb.types.files import kind_among
from metal_tui.report import REPORT_KINDS, fill_report
from metal_tui.screens.dialogs import FormDialog, Question
from metal_tui.screens.page import Page, ask_before_overwriting, file_name


def offer_report(page: Page, written: Callable[[Path], object] = lambda path: None) -> None:
    consultation = page.consultation

    def prepare(path: str, title: str, client: str) -> tuple[service.Destination, str, str]:
        return page.session.destination(path, kind_among(REPORT_KINDS, path)), title, client

    def chosen(answers: tuple[service.Destination, str, str]) -> None:
        file, title, client = answers

        def fill(file: service.Destination) -> None:
            fill_report(file, consultation, title, client)

        ask_before_overwriting(file, lambda: page.write_in_background(file, fill, written))

    questions = [
        Question("path", "File", file_name(f"{consultation.record.name}-report.html")),
        Question("title", "Title", hint="optional"),
        Question("client", "Prepared for", hint="optional: your client"),
    ]
    intro = "A name that ends in .html gives one page with plots, .xlsx a whole scorecard, and any other Markdown."
    FormDialog("Write the report", intro, questions, prepare, "Save").open(chosen)
