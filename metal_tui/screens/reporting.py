"""The question before a report is written."""

from collections.abc import Callable
from pathlib import Path

from kb import service
from metal_tui.report import html_report, markdown_report
from metal_tui.screens.page import Page


def offer_report(page: Page, written: Callable[[Path], object] = lambda path: None) -> None:
    consultation = page.consultation

    def fill(file: service.Destination) -> None:
        write = html_report if file.kind == "html" else markdown_report
        file.write(write(consultation))

    intro = "A name that ends in .html gives one page with plots; any other gives Markdown."
    page.write_file(
        "Write the report", f"{consultation.record.name}-report.html", ("markdown", "html"), fill, intro, written
    )
