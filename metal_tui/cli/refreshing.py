"""`refresh`: keep a model up to date, also when nobody watches."""

from pathlib import Path

import click

from kb import service
from kb.types.races import Budget
from kb.types.request import ReadOptions
from kb.types.runs import FIT_LIMITS
from metal_tui.cli.options import (
    DATA,
    PATH,
    OpenWorkers,
    budget_option,
    choice,
    knowledge_base_path,
    read_options,
    workers_options,
)
from metal_tui.cli.printing import FORMATS, Printer, say
from metal_tui.output.refreshes import refresh_document, refresh_sheet

_KEPT_STATUS = 3


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("data", type=DATA)
@budget_option
@click.option("--onnx", is_flag=True, help="Also renew the ONNX file of the same name beside the model.")
@click.option("--accept-changes", is_flag=True, help="What looks like spoiled data is real: learn from it.")
@click.option("--trust", metavar="TYPE", multiple=True, help="Let this own algorithm load and train. Repeatable.")
@workers_options(FIT_LIMITS)
@read_options
@click.option("--no-save", is_flag=True, help="Store nothing in the knowledge base.")
@click.option("--format", "form", type=choice(FORMATS), default="table", help="Of the result, which is printed.")
def refresh(
    model_file: Path,
    data: str,
    budget: Budget | None,
    onnx: bool,
    accept_changes: bool,
    trust: tuple[str, ...],
    open_workers: OpenWorkers,
    reading: ReadOptions,
    no_save: bool,
    form: str,
) -> None:
    """Train a model again on its grown table, and replace its file.

    DATA holds the earlier rows and the new ones. The file stays as it is if the new model is worse, if the rows look
    spoiled, or if none is new. The status is 0 if it was replaced, and 3 if it was kept.
    The old model is then beside it, as NAME.previous.metal. No knowledge base is needed.
    """
    with open_workers(is_brief=True) as workers:
        result = service.refresh(
            model_file,
            data,
            workers,
            knowledge_base_path(),
            reading,
            budget=budget,
            onnx=onnx,
            accept_changes=accept_changes,
            trust=trust,
            save=not no_save,
        )
    Printer(form).sheets(refresh_document(result), refresh_sheet(result, form))
    say(*result.notes)
    if result.dataset:
        say(f"Stored with {result.dataset}.")
    if not result.replaced:
        raise click.exceptions.Exit(_KEPT_STATUS)


COMMANDS = (refresh,)
