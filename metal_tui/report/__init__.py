"""A consultation as a document to hand to a client."""

from metal_tui.report.html import html_report
from metal_tui.report.markdown import markdown_report

__all__ = ["html_report", "markdown_report"]
