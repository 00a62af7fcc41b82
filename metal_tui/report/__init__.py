"""A consultation as a document to hand to a client."""

from pathlib import Path

from metal_tui.report.html import html_report
from metal_tui.report.markdown import markdown_report

__all__ = ["html_report", "implies_html", "markdown_report"]


def implies_html(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")
