"""`choose`, `fit`, `script` and `convert`: a decision, and something to take away."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from kb import service
from kb.types.criteria import in_human_units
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
    destination,
    focusing_options,
    name_argument,
    open_knowledge_base,
    profile_options,
    workers_options,
)
from metal_tui.cli.printing import FORMATS, Printer, say
from metal_tui.output.advice import choice_notes
from metal_tui.output.conversions import conversion_text, interface_sheet
from metal_tui.output.models import card_sheets
from solver.errors import MetalError, Note, Remedy


@click.command()
@name_argument
@click.argument("algorithm", required=False)
@click.option("--clear", is_flag=True, help="Withdraw the choice, so that the first pick counts again.")
def choose(name: str, algorithm: str | None, clear: bool) -> None:
    """Record your own decision, which fit, script and report then follow."""
    if bool(algorithm) == clear:
        raise click.UsageError("Give either ALGORITHM or --clear.")
    advice = service.Consultation.resume(open_knowledge_base(), name).choose(algorithm).advice
    say(*choice_notes(advice) or [Note("The first pick counts again.")])


@click.command()
@click.argument("data", type=DATA)
@click.argument("algorithm", required=False)
@click.option("-o", "--output", type=PATH, metavar="FILE", required=True, help="The model file to write.")
@budget_option
@workers_options(FIT_LIMITS)
@data_options
@profile_options
@focusing_options
@click.option("--no-save", is_flag=True, help="Store nothing in the knowledge base.")
@click.option("--format", "form", type=choice(FORMATS), default="table", help="Of the model's card, which is printed.")
def fit(
    data: str,
    algorithm: str | None,
    output: Path,
    budget: Budget | None,
    open_workers: OpenWorkers,
    request_for: RequestFor,
    preferences: ProfileRequest,
    refocusing: dict[str, Any],
    no_save: bool,  # which opening the knowledge base heeds
    form: str,
) -> None:
    """Train an algorithm on all rows, and save the model.

    DATA is a file, or the name of a dataset that was advised from one. A new file is advised first.
    ALGORITHM is an id, or your own as [NAME=]module:Class. By default it is your choice, or the first pick.
    With --budget, a race finds the best first.
    """
    if (model_file := destination(output, "model")) is None:
        raise MetalError("A model cannot be printed.", Remedy("Name a file for it", "output"))
    knowledge_base = open_knowledge_base()
    with open_workers(is_brief=True) as workers:
        dataset = service.open_dataset(knowledge_base, request_for(data), whole=True)
        consultation = service.Consultation.open(knowledge_base, dataset, preferences, refocusing)
        said = consultation.notes
        say(*said)
        model = service.fit(consultation, workers, algorithm, budget)
        notes = model.notes[len(said) :]
    trust = [word for name in model.save(model_file) for word in ("--trust", name)]
    Printer(form).sheets(asdict(model.card) | {"notes": model.notes}, *card_sheets(model.card, form))
    size = in_human_units("model_size", model_file.path.stat().st_size)
    say(*notes, f"Wrote {output} ({size}). Next: {shlex.join(['metal', 'predict', str(output), 'NEW_FILE', *trust])}")


@click.command()
@name_argument
@click.argument("algorithm", required=False)
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to a file.")
def script(name: str, algorithm: str | None, output: Path | None) -> None:
    """Print a short script that trains an algorithm. By default, the delivered one, your choice or the first pick."""
    printer = Printer("text", destination(output, "python"))
    printer.text(service.write_script(service.Consultation.resume(open_knowledge_base(), name), algorithm))


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="FILE", required=True, help="The ONNX file to write.")
@click.option("--format", "form", type=choice(FORMATS), default="table", help="Of its inputs and outputs, as printed.")
def convert(model_file: Path, output: Path, form: str) -> None:
    """Write a model as one ONNX file, which runs without Python.

    The file takes the table's own columns and gives the decision. It is written only if it predicts as the model does.
    To be sure of a model that converts, fit it with --limit "portable>=1".
    """
    if (file := destination(output, "onnx")) is None:
        raise MetalError("An ONNX file cannot be printed.", Remedy("Name a file for it", "output"))
    model, notes = service.load_model(model_file)
    say(*notes)
    conversion = model.convert(file)
    Printer(form).sheets(asdict(conversion), interface_sheet(conversion))
    say(conversion_text(conversion, output))


COMMANDS = (choose, fit, script, convert)
