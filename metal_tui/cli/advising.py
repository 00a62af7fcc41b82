"""`advise` and `describe`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from kb import service
from kb.types.advice import Advice
from kb.types.characteristics import MEANINGS
from kb.types.datasets import Dataset
from kb.types.profiles import ProfileRequest
from metal_tui.cli.options import (
    DATA,
    RequestFor,
    data_options,
    focusing_options,
    open_knowledge_base,
    printer_options,
    profile_options,
)
from metal_tui.cli.printing import Printer, say
from metal_tui.output.advice import advice_json, advice_notes, legend, ranking_sheet
from metal_tui.output.datasets import characteristics_sheet, columns_sheet
from metal_tui.output.models import card_sheets
from solver.errors import MetalError, Note, Remedy


@click.command()
@click.argument("data", type=DATA, required=False)
@data_options
@click.option("--examples", type=int, metavar="N", help="Without DATA: the number of rows.")
@click.option("--numeric", type=int, metavar="N", help="Without DATA: the number of numeric attributes.")
@click.option("--symbolic", type=int, metavar="N", help="Without DATA: the number of categorical attributes.")
@click.option("--classes", type=int, metavar="N", help="Without DATA: the number of classes; none for regression.")
@click.option("--known", metavar="NAME=VALUE", multiple=True, help="Without DATA: a further characteristic.")
@profile_options
@focusing_options
@click.option("--no-save", is_flag=True, help="Store nothing.")
@printer_options
def advise(
    data: str | None,
    request_for: RequestFor,
    preferences: ProfileRequest,
    refocusing: dict[str, Any],
    no_save: bool,  # which opening the knowledge base heeds
    printer: Printer,
    known: tuple[str, ...],
    **counts: int | None,
) -> None:
    """Rank the algorithms for a dataset, and store the advice.

    DATA is delimited text, a spreadsheet, Parquet, Feather, Stata, JSON Lines, ARFF, or one of sample:wine,
    sample:iris, sample:breast-cancer and sample:diabetes. Without the file at hand, type its counts instead.
    """
    if data and (known or any(count is not None for count in counts.values())):
        raise click.UsageError("Give either DATA or its counts, not both.")
    typed = None if data else _from_counts(request_for, known, **counts)
    knowledge_base = open_knowledge_base()
    dataset = typed or service.open_dataset(knowledge_base, request_for(data or ""), accept_changes=True)
    consultation = service.Consultation.advise(knowledge_base, dataset, preferences, refocusing)
    advice = consultation.advice
    print_advice(printer, advice, consultation.notes)
    if advice.saved and not advice.canonical and printer.format == "table":
        following = "explain, try, fit, rate or report" if consultation.record.request else "explain, rate or report"
        say(f"Saved as {advice.dataset!r}. Next: metal {following}, with that name.")


@click.command()
@click.argument("data", type=DATA)
@data_options
@printer_options
def describe(data: str, request_for: RequestFor, printer: Printer) -> None:
    """Show how a file is read, and its characteristics (MD1). For a model file, show its card."""
    if card := service.read_card(Path(data)):
        printer.sheets(asdict(card), *card_sheets(card, printer.format))
        return
    dataset = service.with_proposed_panel(service.describe(request_for(data)))
    table = dataset.rows
    characteristics = dataset.record.characteristics
    columns = columns_sheet(dataset.rows)
    document = {
        "dataset": dataset.record.name,
        "task": table.task,
        "target": table.target,
        "characteristics": dict.fromkeys(MEANINGS) | dict(characteristics),
        "columns": columns.records(),
        "notes": dataset.notes,
    }
    printer.sheets(document, columns, characteristics_sheet(dataset.record.shown_characteristics))
    say(*dataset.notes)


def print_advice(printer: Printer, advice: Advice, reading_notes: tuple[Note, ...] = ()) -> None:
    notes = list(dict.fromkeys([*reading_notes, *advice_notes(advice)]))
    printer.sheets(advice_json(advice) | {"notes": notes}, ranking_sheet(advice), caption=legend(advice))
    say(*notes)


def _from_counts(
    request_for: RequestFor,
    known: tuple[str, ...],
    examples: int | None,
    numeric: int | None,
    symbolic: int | None,
    classes: int | None,
) -> Dataset:
    if examples is None or (numeric is None and symbolic is None):
        raise click.UsageError("Give DATA, or the counts: --examples N --numeric N --symbolic N [--classes N].")
    try:
        extra = {name.strip(): float(value) for name, value in (text.split("=") for text in known)}
    except ValueError as error:
        raise MetalError(
            "A characteristic is written as NAME=NUMBER.", Remedy("Write it so", "known", "majority_share=0.9")
        ) from error
    request = request_for("")
    return service.from_counts(
        examples, numeric or 0, symbolic or 0, classes, name=request.name, task=request.task, extra=extra
    )


COMMANDS = (advise, describe)
