"""Commands that look things up, and the report."""

from __future__ import annotations

import shutil
import textwrap
from pathlib import Path

import click

from kb import service
from kb.types.files import kind_by_ending
from kb.types.profiles import ProfileRequest
from kb.types.table import TASKS
from metal_tui.cli.advising import print_advice
from metal_tui.cli.options import (
    PATH,
    choice,
    destination,
    name_argument,
    open_knowledge_base,
    printer_options,
    profile_options,
)
from metal_tui.cli.printing import Printer, say
from metal_tui.output.advice import advice_json
from metal_tui.output.datasets import listing_sheet, runs_sheet
from metal_tui.output.likeness import describe_choice_of_neighbours, likeness_sheet
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import visible
from metal_tui.output.track_record import LEGEND, summarise_track_record, track_record_sheet


@click.command("list")
@click.option("--task", type=choice(TASKS), help="Only datasets of this task.")
@click.option("--own", is_flag=True, help="Only those that were advised or measured here.")
@click.option("--track-record", is_flag=True, help="Show how the advice on them turned out, over time.")
@printer_options
def list_datasets(task: str | None, own: bool, track_record: bool, printer: Printer) -> None:
    """List the datasets in the knowledge base, your own first."""
    knowledge_base = open_knowledge_base()
    found = [
        each for each in knowledge_base.datasets() if task in (None, each.task) and (each.origin == "own" or not own)
    ]
    if track_record:
        names = {each.name for each in found}
        judged = {name: past for name, past in service.list_track_record(knowledge_base).items() if name in names}
        sheet = track_record_sheet(judged)
        printer.sheets({"track_record": sheet.records()}, sheet, caption=LEGEND)
        say(*summarise_track_record(judged))
        return
    sheet = listing_sheet(found)
    printer.sheets({"datasets": sheet.records()}, sheet)


@click.command()
@name_argument
@click.option("--measurements", is_flag=True, help="Show what was measured on it (MD2) instead.")
@profile_options
@printer_options
def show(name: str, measurements: bool, preferences: ProfileRequest, printer: Printer) -> None:
    """Show a stored ranking, as it was given or under other preferences."""
    knowledge_base = open_knowledge_base()
    if measurements:
        record = knowledge_base.record(name)
        sheet = runs_sheet(record.name, record.task, knowledge_base.history(name))
        printer.sheets({"dataset": record.name, "measurements": sheet.records()}, sheet)
    else:
        print_advice(printer, service.Consultation.resume(knowledge_base, name, preferences).advice)


@click.command()
@name_argument
@click.option("--details", is_flag=True, help="Show distances, reliabilities and ratings instead.")
@printer_options
def neighbours(name: str, details: bool, printer: Printer) -> None:
    """Show the datasets that an advice leans on and what they share, and nearer ones that were passed over."""
    consultation = service.Consultation.resume(open_knowledge_base(), name)
    advice = consultation.advice
    is_canonical = advice.canonical
    if is_canonical:
        advice = consultation.advise_as_if_unmeasured(advice.focusing)
        say(f"{advice.dataset} is ranked on its own measurements. Without them, it would lean on these.")
    whole = advice_json(advice) | {"canonical": is_canonical}
    document = {key: whole[key] for key in ("dataset", "task", "method", "canonical", "neighbours", "passed_over")}
    sheet = likeness_sheet(advice, consultation.compare_neighbours(advice), details=details)
    printer.sheets(document | {"neighbours": sheet.records()}, sheet, caption=describe_choice_of_neighbours(advice))
    say(*(f"Passed over {passed.dataset}: {passed.passed_over}." for passed in advice.passed_over))


@click.command()
@name_argument
@click.argument("algorithm", required=False)
@click.option("--details", is_flag=True, help="Add its score, peers and weights, and what would change the first pick.")
@profile_options
@printer_options
def explain(name: str, algorithm: str | None, details: bool, preferences: ProfileRequest, printer: Printer) -> None:
    """Say in a client's terms why an algorithm stands where it does. By default, the first pick."""
    consultation = service.Consultation.resume(open_knowledge_base(), name, preferences)
    advice = consultation.advice
    algorithm = advice.entry(algorithm).algorithm
    sentences = consultation.explain(algorithm, details=details)
    if printer.format == "table":
        width = min(shutil.get_terminal_size()[0], 100)
        printer.text("\n".join(textwrap.fill(visible(sentence), width) + "\n" for sentence in sentences))
    else:
        sheet = Sheet(f"{algorithm} on {advice.dataset}", [Field("why", "Why")], [{"why": s} for s in sentences])
        printer.sheets({"dataset": advice.dataset, "algorithm": algorithm, "explanation": sentences}, sheet)


@click.command()
@name_argument
@click.option(
    "-o", "--output", type=PATH, metavar="FILE", help="Write to a file: .html for plots, .xlsx for a scorecard."
)
@click.option("--format", "form", type=choice(["markdown", "html"]), help="Default: what the ending of -o implies.")
@click.option("--title", help="Default: what is predicted from which data.")
@click.option("--client", metavar="NAME", help="Whom it is prepared for.")
@profile_options
def report(
    name: str, output: Path | None, form: str | None, title: str | None, client: str | None, preferences: ProfileRequest
) -> None:
    """Write a consultation as Markdown or as one HTML file, to hand to a client.

    A workbook holds the whole of an additive model, from which a validator can work out any prediction.
    """
    from metal_tui.report import fill_report, html_report, markdown_report

    if not form and kind_by_ending(output or "") == "workbook" and (file := destination(output, "workbook")):
        fill_report(file, service.Consultation.resume(open_knowledge_base(), name, preferences), title, client)
        say(f"Wrote {file.path}.")
        return
    is_html = form == "html" if form else kind_by_ending(output or "") == "html"
    printer = Printer("text", destination(output, "html" if is_html else "markdown"))
    write = html_report if is_html else markdown_report
    printer.text(write(service.Consultation.resume(open_knowledge_base(), name, preferences), title, client))


COMMANDS = (list_datasets, show, neighbours, explain, report)
