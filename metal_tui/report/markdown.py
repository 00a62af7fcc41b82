"""The report as Markdown."""

from __future__ import annotations

from kb import service
from kb.model.advice import Advice
from metal_tui.output.chart import Chart
from metal_tui.output.sheet import Sheet
from metal_tui.output.text import as_markdown
from metal_tui.report.content import Block, report_of


def markdown_report(knowledge_base: service.KnowledgeBase, advice: Advice) -> str:
    report = report_of(knowledge_base, advice)
    parts = [
        f"# {as_markdown(report.title)}",
        as_markdown(report.byline),
        f"**First pick: {as_markdown(report.pick)}**",
        _block([f"{value}: {label}" for label, value in report.figures]),
    ]
    for heading, blocks in report.sections.items():
        parts += [f"## {heading}", *map(_block, blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block) -> str:
    if isinstance(block, Chart):
        return ""  # the sentence that follows a plot names its frontier
    if isinstance(block, Sheet):
        return block.as_markdown().rstrip()
    if isinstance(block, list):
        return "\n".join(f"- {as_markdown(item)}" for item in block)
    return as_markdown(block)
