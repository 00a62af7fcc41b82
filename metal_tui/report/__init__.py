"""A consultation as a document to hand to a client."""

from pathlib import Path

from kb import service
from kb.types.files import FileKind, kind_among
from metal_tui.output.chart import Chart
from metal_tui.output.sheet import Sheet
from metal_tui.output.text import as_markdown
from metal_tui.output.workbook import write_workbook
from metal_tui.report.blocks import Block, ForecastPlot, Report, SquarePlots, TimePlot
from metal_tui.report.content import report_of
from metal_tui.report.history import add_history
from metal_tui.report.points_workbook import points_tabs
from metal_tui.report.rendering import template

REPORT_KINDS: tuple[FileKind, ...] = ("markdown", "html", "workbook")


def write_report(
    name: str, output: str | Path, *, title: str | None = None, client: str | None = None, kb: str | Path | None = None
) -> None:
    """Write the report on a stored consultation, as `metal report` does.

    name: the stored dataset.
    output: the file. One that ends in .html is one page with plots, and one in .xlsx a workbook with the whole of
        an additive model. Any other is Markdown.
    title: the report's; by default, what is predicted from which data.
    client: whom it is prepared for.
    kb: the knowledge base's path.
    """
    knowledge_base = service.KnowledgeBase(kb)
    file = service.Destination(output, kind_among(REPORT_KINDS, str(output)), knowledge_base.path)
    fill_report(file, service.Consultation.resume(knowledge_base, name), title, client)


def fill_report(
    file: service.Destination, consultation: service.Consultation, title: str | None, client: str | None
) -> None:
    """Write the report in the form that the file's kind asks for."""
    if file.kind == "workbook":
        advice = consultation.advice
        tables = service.tabulate_model(consultation)
        heading = title or f"Predicting {tables.target} from {advice.dataset}: {advice.title(advice.decision or '')}"
        write_workbook(file, points_tabs(tables, heading + (f", for {client}" if client else "")))
    else:
        report = html_report if file.kind == "html" else markdown_report
        file.write(report(consultation, title, client))


def html_report(consultation: service.Consultation, title: str | None = None, client: str | None = None) -> str:
    """One file, with no script and no outside resource."""
    return template(
        "report.html", chart=Chart, graphs=SquarePlots, time_plot=TimePlot, forecast_plot=ForecastPlot
    ).render(report=_report_on(consultation, title, client))


def markdown_report(consultation: service.Consultation, title: str | None = None, client: str | None = None) -> str:
    report = _report_on(consultation, title, client)
    parts = [
        f"# {as_markdown(report.title)}",
        as_markdown(report.byline),
        f"**{as_markdown(report.answer)}**",
        _markdown([f"{value} {label}" for label, value in report.figures]),
        f"{report.pick_label}: {as_markdown(report.pick)}",
    ]
    for heading, blocks in report.sections.items():
        parts += [f"## {heading}", *map(_markdown, blocks)]
    parts.append("## Appendix")
    for heading, blocks in report.appendix.items():
        parts += [f"### {heading}", *map(_markdown, blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _report_on(consultation: service.Consultation, title: str | None, client: str | None) -> Report:
    events = service.list_history(consultation.knowledge_base, consultation.record.name)
    delivery = consultation.record.delivery
    report = report_of(service.appraise(consultation), title, client)
    return add_history(report, consultation.advice, events, delivery.delivered_at if delivery else "")


def _markdown(block: Block) -> str:
    if isinstance(block, Chart | SquarePlots | TimePlot):
        return ""  # a sentence or a table says the same
    if isinstance(block, ForecastPlot):
        return as_markdown(block.sketch)
    if isinstance(block, Sheet):
        return block.as_markdown().rstrip()
    if isinstance(block, list):
        return "\n".join(f"- {as_markdown(item)}" for item in block)
    return as_markdown(block)
