"""The report as one HTML file, with no script and no outside resource."""

from importlib.resources import files

from kb.advice.model import Advice
from kb.advisor import Advisor
from metal_tui.chart import Chart
from metal_tui.output.sheet import Sheet
from metal_tui.report.content import Block, report_of
from metal_tui.report.svg import escaped, svg_plot


def html_report(advisor: Advisor, advice: Advice) -> str:
    report = report_of(advisor, advice)
    figures = "".join(f"<div><dt>{escaped(name)}</dt><dd>{escaped(value)}</dd></div>" for name, value in report.figures)
    sections = "\n".join(
        f"<section><h2>{heading}</h2>\n{''.join(map(_block, blocks))}</section>"
        for heading, blocks in report.sections.items()
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escaped(report.title)}</title>
<style>
{files("metal_tui.report").joinpath("report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header><h1>{escaped(report.title)}</h1><p>{escaped(report.byline)}</p></header>
<div class="pick"><small>First pick</small><strong>{escaped(report.pick)}</strong><dl>{figures}</dl></div>
{sections}
</body>
</html>
"""


def _block(block: Block) -> str:
    if isinstance(block, Chart):
        return f"<figure>{svg_plot(block)}</figure>\n"
    if isinstance(block, Sheet):
        return _table(block)
    if isinstance(block, list):
        return f"<ul>{''.join(f'<li>{escaped(item)}</li>' for item in block)}</ul>\n"
    return f"<p>{escaped(block)}</p>\n"


def _table(sheet: Sheet) -> str:
    fields = sheet.shown_fields
    kinds = [' class="number"' if sheet.is_numeric(field) else "" for field in fields]
    best = max([1, *(row.get("score") or 0 for row in sheet.rows)])
    head = "".join(f"<th{kind}>{escaped(field.heading)}</th>" for field, kind in zip(fields, kinds, strict=True))
    lines = []
    for row, texts in zip(sheet.rows, sheet.shown_rows(), strict=True):
        bar = f'<span class="bar"><i style="width:{max(row.get("score") or 0, 0) / best:.0%}"></i></span>'
        cells = (
            f"<td{kind}>{bar if field.key == 'score' else ''}{escaped(text)}</td>"
            for field, kind, text in zip(fields, kinds, texts, strict=True)
        )
        opening = '<tr class="first">' if row.get("rank") == 1 else "<tr>"
        lines.append(f"{opening}{''.join(cells)}</tr>\n")
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>\n{"".join(lines)}</tbody></table></div>\n'
