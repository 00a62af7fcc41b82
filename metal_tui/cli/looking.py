"""Commands that look things up, and those that hand a consultation over."""

from __future__ import annotations

import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kb.advice.model import Advice
from kb.data.model import TASKS
from metal_tui.cli.advising import print_advice
from metal_tui.cli.options import (
    PATH,
    Wishes,
    checked_output,
    choice,
    name_argument,
    open_advisor,
    open_base,
    printer_options,
    profile_options,
)
from metal_tui.cli.printing import Printer, say
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import visible

if TYPE_CHECKING:
    from kb.advisor import Advisor


def _shown(advisor: Advisor, name: str, wishes: Wishes) -> Advice:
    """As it was given, unless the flags ask for other preferences."""
    advice = advisor.show(name)
    wanted = wishes.resolved(advisor.base, advice.preferences)
    return advice if wanted == advice.preferences else advisor.show(name, wanted)


@click.command("list")
@click.option("--task", type=choice(TASKS), help="Only datasets of this task.")
@click.option("--own", is_flag=True, help="Only those that were advised or measured here.")
@printer_options
def list_datasets(task: str | None, own: bool, printer: Printer) -> None:
    """List the datasets in the knowledge base, your own first."""
    from metal_tui.output.datasets import listing_sheet

    found = [each for each in open_base().datasets() if task in (None, each.task) and (each.origin == "own" or not own)]
    sheet = listing_sheet(found)
    printer.sheets({"datasets": sheet.records()}, sheet)


@click.command()
@name_argument
@click.option("--measurements", is_flag=True, help="Show what was measured on it (MD2) instead.")
@profile_options
@printer_options
def show(name: str, measurements: bool, wishes: Wishes, printer: Printer) -> None:
    """Show a stored ranking, as it was given or under other preferences."""
    from metal_tui.output.datasets import measurements_sheet

    advisor = open_advisor()
    if measurements:
        record, stored = advisor.base.record(name), advisor.base.results(name)
        sheet = measurements_sheet(record.name, record.task, (result.measurement for result in stored))
        printer.sheets({"dataset": record.name, "measurements": sheet.records()}, sheet)
    else:
        print_advice(printer, _shown(advisor, name, wishes))


@click.command()
@name_argument
@printer_options
def neighbours(name: str, printer: Printer) -> None:
    """Show the datasets that an advice leans on, and nearer ones that were passed over."""
    from metal_tui.output.advice import advice_json, neighbours_sheet

    advisor = open_advisor()
    advice = advisor.show(name)
    is_canonical = advice.canonical
    if is_canonical:
        advice = advisor.surroundings(name)
        say(f"{advice.dataset} is ranked on its own measurements. Without them, it would lean on these.")
    whole = advice_json(advice) | {"canonical": is_canonical}
    document = {key: whole[key] for key in ("dataset", "task", "method", "canonical", "neighbours", "passed_over")}
    printer.sheets(document, neighbours_sheet(advice))
    say(*(f"Passed over {passed.dataset}: {passed.passed_over}." for passed in advice.passed_over))


@click.command()
@name_argument
@click.argument("algorithm", required=False)
@profile_options
@printer_options
def explain(name: str, algorithm: str | None, wishes: Wishes, printer: Printer) -> None:
    """Say why an algorithm stands where it does. By default, the first pick."""
    from kb.advice import explanation
    from kb.advice.tipping import tipping_points

    advisor = open_advisor()
    advice = _shown(advisor, name, wishes)
    engine, algorithm = advisor.engine(advice.task), explanation.entry_of(advice, algorithm).algorithm
    sentences = [*explanation.explain(engine, advice, algorithm), *tipping_points(engine, advice)]
    if printer.format == "table":
        width = min(shutil.get_terminal_size()[0], 100)
        printer.text("\n".join(textwrap.fill(visible(sentence), width) + "\n" for sentence in sentences))
    else:
        sheet = Sheet(f"{algorithm} on {advice.dataset}", [Field("why", "Why")], [{"why": s} for s in sentences])
        printer.sheets({"dataset": advice.dataset, "algorithm": algorithm, "explanation": sentences}, sheet)


@click.command()
@name_argument
@click.argument("algorithm", required=False)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to a file.")
def script(name: str, algorithm: str | None, output: Path | None) -> None:
    """Print a standalone script that trains an algorithm. By default, the first pick."""
    from kb.measuring.script import training_script

    Printer(path=checked_output(output)).text(training_script(open_advisor(), name, algorithm))


@click.command()
@name_argument
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to a file; .html makes it HTML.")
@click.option("--format", "form", type=choice(["markdown", "html"]), help="Default: what the ending of -o implies.")
@profile_options
def report(name: str, output: Path | None, form: str | None, wishes: Wishes) -> None:
    """Write a consultation as Markdown or as one HTML file, to hand to a client."""
    from metal_tui.report import html_report, implies_html, markdown_report

    printer, advisor = Printer(path=checked_output(output)), open_advisor()
    is_html = form == "html" if form else output is not None and implies_html(output)
    printer.text((html_report if is_html else markdown_report)(advisor, _shown(advisor, name, wishes)))


COMMANDS = (list_datasets, show, neighbours, explain, script, report)
