"""The report as one HTML file, with no script and no outside resource."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kb import service
from kb.model.advice import Advice
from metal_tui.output.chart import Chart
from metal_tui.output.sheet import Sheet
from metal_tui.output.text import visible
from metal_tui.report import plot
from metal_tui.report.content import report_of


def html_report(knowledge_base: service.KnowledgeBase, advice: Advice) -> str:
    templates = Environment(
        loader=PackageLoader("metal_tui.report"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.tests |= {
        "chart": lambda block: isinstance(block, Chart),
        "sheet": lambda block: isinstance(block, Sheet),
    }
    return templates.get_template("report.html").render(report=report_of(knowledge_base, advice), plot=plot)
