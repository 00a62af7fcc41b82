"""`predict` and `evaluate`: use a model on new rows, and see later how it did."""

import shlex
import sys
from pathlib import Path

import click

from kb import service
from kb.types.evaluation import Evaluation
from kb.types.predictions import PredictOptions
from kb.types.request import ReadOptions
from metal_tui.cli.options import (
    DATA,
    PATH,
    choice,
    open_knowledge_base,
    option_group,
    printer_for,
    printer_options,
    read_options,
)
from metal_tui.cli.printing import FORMATS, Printer, say
from metal_tui.output.evaluations import evaluation_document, evaluation_sheets
from metal_tui.output.predictions import predictions_tab, predictions_text

_WORSE = 3  # exit statuses under --check
_NO_VERDICT = 4

_trust_option = click.option(
    "--trust", metavar="TYPE", multiple=True, help="Let this type of an own algorithm load. Repeatable."
)
_predict_options = option_group(
    "asked",
    PredictOptions,
    click.Option(["--threshold"], type=float, metavar="P", help="Give the positive class from this probability on."),
    click.Option(["--top"], type=int, metavar="N", help="Give the positive class to the N likeliest rows."),
    click.Option(["--sure"], type=float, metavar="P", help="Mark rows as unsure, so that the rest is right so often."),
    click.Option(["--range", "coverage"], type=float, metavar="SHARE", help="Add ranges that hold so often, as 0.8."),
    click.Option(["--reasons"], type=int, metavar="N", help="Add the N columns that moved each prediction most."),
)


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("data", type=DATA)
@click.option("--keep", metavar="COL", multiple=True, help="Copy a column, such as an id, to the output. Repeatable.")
@_predict_options
@_trust_option
@read_options
@click.option("--format", "form", type=choice(FORMATS), help="Default: by the ending of -o; table on a terminal; csv.")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to a file; .xlsx makes it a workbook.")
def predict(
    model_file: Path,
    data: str,
    keep: tuple[str, ...],
    asked: PredictOptions,
    trust: tuple[str, ...],
    reading: ReadOptions,
    form: str | None,
    output: Path | None,
) -> None:
    """Predict each row of a file with a model that fit saved.

    Columns are found by name, in any order. The target and any other columns may be there or not.
    Every row stays, in its order.
    """
    is_on_screen = str(output or "-") == "-" and sys.stdout.isatty()
    printer = printer_for(form, output, "table" if is_on_screen else "csv")
    model, notes = service.load_model(model_file, trust)
    say(*notes)
    predictions = service.Predictions(model, data, reading, keep, asked)
    if printer.format == "xlsx":
        printer.workbook(predictions_tab(predictions))
    else:
        printer.text(predictions_text(predictions, printer.format))
    say(*predictions.notes)


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("data", type=DATA)
@click.option("--against", metavar="MODEL_OR_COLUMN", help="Compare with another model, or a column of predictions.")
@_trust_option
@read_options
@click.option("--no-save", is_flag=True, help="Store nothing in the knowledge base.")
@click.option("--check", is_flag=True, help="For a job: end with status 3 if the model is worse, or 4 with no verdict.")
@printer_options
def evaluate(
    model_file: Path,
    data: str,
    against: str | None,
    trust: tuple[str, ...],
    reading: ReadOptions,
    no_save: bool,
    check: bool,
    printer: Printer,
) -> None:
    """Score a model on later outcomes, and see which columns drifted.

    The outcome is stored with the model's consultation, and proposes its rating.
    If DATA lacks the target, this gives the drift alone.
    """
    model, notes = service.load_model(model_file, trust)
    say(*notes)
    result = service.evaluate(None if no_save else open_knowledge_base(), model, data, reading, against, trust)
    printer.sheets(evaluation_document(result), *evaluation_sheets(result, printer.format))
    say(*result.notes)
    if result.dataset and result.proposed_rating is not None:
        rate = shlex.join(["metal", "rate", result.dataset, f"{result.proposed_rating:g}"])
        say(f"Stored with {result.dataset}. To take the rating: {rate}")
    elif result.dataset:
        say(f"Stored with {result.dataset}.")
    if check:
        raise click.exceptions.Exit(_check_status(result))


def _check_status(result: Evaluation) -> int:
    """The exit status for a job: whether the model is worse or less fair than promised, or worse than its rival."""
    verdicts = {result.verdict, *([result.against.verdict] if result.against else [])}
    if "worse" in verdicts or result.is_less_fair:
        return _WORSE
    return _NO_VERDICT if verdicts & {None, "too_few"} else 0


COMMANDS = (predict, evaluate)
