"""A consultation as a document to hand to a client."""

from kb import service
from metal_tui.output.chart import Chart
from metal_tui.output.sheet import Sheet
from metal_tui.output.text import as_markdown
from metal_tui.report.blocks import Block, Graphs, TimePlot
from metal_tui.report.content import report_of
from metal_tui.report.rendering import template


def html_report(consultation: service.Consultation) -> str:
    """One file, with no script and no outside resource."""
    return template("report.html", chart=Chart, graphs=Graphs, time_plot=TimePlot).render(
        report=report_of(consultation.appraise())
    )


def markdown_report(consultation: service.Consultation) -> str:
    report = report_of(consultation.appraise())
    parts = [
        f"# {as_markdown(report.title)}",
        as_markdown(report.byline),
        f"**{report.pick_label}: {as_markdown(report.pick)}**",
        _markdown([f"{value} {label}" for label, value in report.figures]),
    ]
    for heading, blocks in report.sections.items():
        parts += [f"## {heading}", *map(_markdown, blocks)]
    parts.append("## Appendix")
    for heading, blocks in report.appendix.items():
        parts += [f"### {heading}", *map(_markdown, blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown(block: Block) -> str:
    if isinstance(block, Chart | Graphs | TimePlot):
        return ""  # a sentence or a table says the same
    if isinstance(block, Sheet):
        return block.as_markdown().rstrip()
    if isinstance(block, list):
        return "\n".join(f"- {as_markdown(item)}" for item in block)
    return as_markdown(block)
