"""`predict`: use a model on new rows."""

import sys
from pathlib import Path

import click

from kb import service
from kb.types.request import ReadOptions
from metal_tui.cli.options import DATA, PATH, choice, printer_for, read_options
from metal_tui.cli.printing import FORMATS, say
from metal_tui.output.models import predictions_text
from metal_tui.output.predictions import predictions_tab


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("data", type=DATA)
@click.option("--keep", metavar="COL", multiple=True, help="Copy a column, such as an id, to the output. Repeatable.")
@click.option("--trust", metavar="TYPE", multiple=True, help="Let this type of an own algorithm load. Repeatable.")
@read_options
@click.option("--format", "form", type=choice(FORMATS), help="Default: by the ending of -o; table on a terminal; csv.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to a file; .xlsx makes it a workbook.")
def predict(
    model_file: Path,
    data: str,
    keep: tuple[str, ...],
    trust: tuple[str, ...],
    reading: ReadOptions,
    form: str | None,
    output: Path | None,
) -> None:
    """Predict each row of a file with a model that fit saved.

    Columns are found by name, in any order. The target and any other columns may be there or not.
    """
    is_on_screen = str(output or "-") == "-" and sys.stdout.isatty()
    printer = printer_for(form, output, "table" if is_on_screen else "csv")
    model, notes = service.load_model(model_file, trust)
    say(*notes)
    predictions = service.Predictions(model, data, reading, keep)
    if printer.format == "xlsx":
        printer.workbook(predictions_tab(predictions))
    else:
        printer.text(predictions_text(predictions, printer.format))
    say(*predictions.notes)


COMMANDS = (predict,)
