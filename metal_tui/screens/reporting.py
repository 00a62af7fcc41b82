"""The question before a report is written."""

from collections.abc import Callable
from pathlib import Path

from kb import service
from kb.types.files import kind_among
from metal_tui.report import html_report, markdown_report
from metal_tui.screens.dialogs import FormDialog, Question
from metal_tui.screens.page import Page, ask_before_overwriting, file_name


def offer_report(page: Page, written: Callable[[Path], object] = lambda path: None) -> None:
    consultation = page.consultation

    def prepare(path: str, title: str, client: str) -> tuple[service.Destination, str, str]:
        return page.session.destination(path, kind_among(("markdown", "html"), path)), title, client

    def chosen(answers: tuple[service.Destination, str, str]) -> None:
        file, title, client = answers
        report = html_report if file.kind == "html" else markdown_report

        def fill(file: service.Destination) -> None:
            file.write(report(consultation, title, client))

        ask_before_overwriting(file, lambda: page.write_in_background(file, fill, written))

    questions = [
        Question("path", "File", file_name(f"{consultation.record.name}-report.html")),
        Question("title", "Title", hint="optional"),
        Question("client", "Prepared for", hint="optional: your client"),
    ]
    intro = "A name that ends in .html gives one page with plots; any other gives Markdown."
    FormDialog("Write the report", intro, questions, prepare, "Save").open(chosen)
