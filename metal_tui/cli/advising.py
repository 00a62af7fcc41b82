"""`advise` and `describe`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from kb.advice.model import Advice, Focusing
from metal_tui.cli.options import (
    DATA,
    Refocused,
    RequestFor,
    Wishes,
    data_options,
    focusing_options,
    open_advisor,
    printer_options,
    profile_options,
)
from metal_tui.cli.printing import Printer, say
from solver.errors import MetalError

if TYPE_CHECKING:
    from kb.subject import Subject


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
    wishes: Wishes,
    refocused: Refocused,
    no_save: bool,
    printer: Printer,
    known: tuple[str, ...],
    **counts: int | None,
) -> None:
    """Rank the algorithms for a dataset, and store the advice.

    DATA is delimited text (also gzipped), xlsx, Parquet, ARFF, or one of sample:wine, sample:iris,
    sample:breast-cancer and sample:diabetes. If the data may not leave the house, type its counts instead.
    """
    from kb.subject import describe

    if data and (known or any(count is not None for count in counts.values())):
        raise click.UsageError("Give either DATA or its counts, not both.")
    subject = describe(request_for(data)) if data else _typed_subject(request_for, known, **counts)
    advisor = open_advisor()
    advice = advisor.advise(subject, wishes.resolved(advisor.base), refocused(Focusing()), save=not no_save)
    print_advice(printer, advice, subject.notes)
    if advice.saved and not advice.canonical and printer.format == "table":
        following = "explain, try, rate or report" if data else "explain, rate or report"
        say(f"Saved as {advice.dataset!r}. Next: metal {following}, with that name.")


@click.command()
@click.argument("data", type=DATA)
@data_options
@printer_options
def describe(data: str, request_for: RequestFor, printer: Printer) -> None:
    """Show how a file is read, and its characteristics (MD1)."""
    from kb import subject as subjects
    from kb.characteristics.names import MEANINGS
    from metal_tui.output.datasets import characteristics_sheet, columns_sheet

    subject = subjects.describe(request_for(data))
    dataset = subject.dataset
    assert dataset is not None
    columns = columns_sheet(dataset)
    document = {
        "dataset": subject.record.name,
        "task": dataset.task,
        "target": dataset.target,
        "characteristics": dict.fromkeys(MEANINGS) | dict(subject.characteristics),
        "columns": columns.records(),
        "notes": dataset.notes,
    }
    printer.sheets(document, columns, characteristics_sheet(subject.characteristics))
    say(*dataset.notes)


def print_advice(printer: Printer, advice: Advice, reading_notes: tuple[str, ...] = ()) -> None:
    from metal_tui.output.advice import advice_json, advice_notes, legend, ranking_sheet

    notes = [*reading_notes, *advice_notes(advice)]
    printer.sheets(advice_json(advice) | {"notes": notes}, ranking_sheet(advice), caption=legend(advice))
    say(*notes)


def _typed_subject(
    request_for: RequestFor,
    known: tuple[str, ...],
    examples: int | None,
    numeric: int | None,
    symbolic: int | None,
    classes: int | None,
) -> Subject:
    from kb.subject import from_counts

    if examples is None or (numeric is None and symbolic is None):
        raise click.UsageError("Give DATA, or the counts: --examples N --numeric N --symbolic N [--classes N].")
    try:
        extra = {name.strip(): float(value) for name, value in (text.split("=") for text in known)}
    except ValueError as error:
        raise MetalError("Write --known as NAME=NUMBER, such as majority_share=0.9.") from error
    request = request_for("")
    return from_counts(
        examples, numeric or 0, symbolic or 0, classes, name=request.name, task=request.task, extra=extra
    )


COMMANDS = (advise, describe)
