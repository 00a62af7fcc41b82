"""`forecast`: the coming periods of a table's series, from its history."""

from pathlib import Path
from typing import Any

import click

from kb import service
from kb.types.estimates import COVERAGE
from kb.types.panel_forecast import ForecastOptions, PanelForecast
from kb.types.profiles import ProfileRequest
from kb.types.races import Budget
from kb.types.runs import FIT_LIMITS
from metal_tui.cli.options import (
    DATA,
    PATH,
    OpenWorkers,
    RequestFor,
    budget_option,
    choice,
    data_options,
    focusing_options,
    open_knowledge_base,
    printer_for,
    profile_options,
    workers_options,
)
from metal_tui.cli.printing import FORMATS, Printer, say
from metal_tui.output.forecasts import forecast_document, is_shown_whole, planner_sheets, range_sentence, whole_sheets
from metal_tui.output.models import algorithm_text
from solver.errors import MetalError, Note, Remedy


@click.command()
@click.argument("data", type=DATA)
@click.argument("algorithm", required=False)
@click.option(
    "--future", type=DATA, metavar="FILE", help="Known-ahead columns, such as prices, for the coming periods."
)
@click.option("--range", "coverage", type=float, default=COVERAGE, metavar="SHARE", help="How often ranges hold: 0.8.")
@click.option("--total-by", metavar="COL", multiple=True, help="Add totals for each value of this column. Repeatable.")
@click.option("--format", "form", type=choice(FORMATS), help="Default: table; for -o what its ending implies, or csv.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write all forecasts; .xlsx also has the totals.")
@budget_option
@data_options
@workers_options(FIT_LIMITS)
@profile_options
@focusing_options
@click.option("--no-save", is_flag=True, help="Store nothing in the knowledge base.")
def forecast(
    data: str,
    algorithm: str | None,
    future: str | None,
    coverage: float,
    total_by: tuple[str, ...],
    form: str | None,
    output: Path | None,
    budget: Budget | None,
    open_workers: OpenWorkers,
    request_for: RequestFor,
    preferences: ProfileRequest,
    refocusing: dict[str, Any],
    no_save: bool,  # which opening the knowledge base heeds
) -> None:
    """Forecast each series' coming periods, with ranges and totals.

    DATA is the history: a file, or the name of a dataset that was advised from one. Say how far ahead with --horizon.
    If its rows are single sales or events, add them up with --every. The model is the one that fit delivers.

    For example: metal forecast sales.csv --horizon '8 weeks' --total-by region -o plan.csv
    """
    if future == "-":
        raise MetalError("The table of the future cannot come from a pipe.", Remedy("Name its file", "future"))
    options = ForecastOptions(future, coverage, total_by)
    printer = printer_for(form, output, "csv" if output else "table")
    knowledge_base = open_knowledge_base()
    said: list[Note] = []

    def announce(*notes: Note) -> None:
        said.extend(notes)
        say(*notes)

    with open_workers(is_brief=True) as workers:
        dataset = service.open_dataset(knowledge_base, request_for(data), whole=True)
        made = service.forecast(
            knowledge_base,
            dataset,
            workers,
            options,
            algorithm=algorithm,
            budget=budget,
            preferences=preferences,
            refocusing=refocusing,
            announce=announce,
        )
    _print_forecast(printer, made)
    say(f"Model: {algorithm_text(made.card)}.", *made.notes[len(said) :])


def _print_forecast(printer: Printer, made: PanelForecast) -> None:
    """Print it in the format that is asked for. Where that goes to a file, the totals are also shown."""
    sheets = planner_sheets(made)
    caption = range_sentence(made)
    if printer.format in ("table", "markdown"):
        printer.sheets(None, *sheets, caption=caption)
        if not is_shown_whole(made):
            count = len(made.series) * len(made.times)
            say(Note(f"There are {count:,} forecasts in all.", Remedy("Write them to a file", "output", "FILE.csv")))
        return
    if printer.destination:
        Printer().sheets(None, sheets[0], caption=caption)
    if printer.format == "json":
        printer.json(forecast_document(made))
    elif printer.format == "xlsx":
        printer.sheets(None, *whole_sheets(made))
    else:
        printer.text(whole_sheets(made)[0].as_csv())
        if made.group_totals and not printer.destination:
            say("CSV holds the periods alone. The totals are in every other format.")


COMMANDS = (forecast,)
