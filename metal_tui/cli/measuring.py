"""`try` and `measure`: the commands that really train."""

from __future__ import annotations

import itertools
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from kb import service
from kb.types.criteria import plain_name
from kb.types.datasets import Dataset, ManifestEntry
from kb.types.profiles import ProfileRequest
from kb.types.races import Budget, Race
from kb.types.runs import Limits, Measured
from metal_tui.cli.options import (
    DATA,
    PATH,
    OpenWorkers,
    RequestFor,
    budget_option,
    data_options,
    focusing_options,
    open_knowledge_base,
    printer_options,
    profile_options,
    workers_options,
)
from metal_tui.cli.printing import Printer, in_this_command, say
from metal_tui.output.advice import legend, ranking_sheet
from metal_tui.output.datasets import measurements_sheet
from metal_tui.output.trials import frontier_sheet, trial_json, trial_notes, trial_sheet, verdict
from solver.errors import MetalError, Remedy

_USUAL_TOP = 3

algorithms_option = click.option(
    "--algorithms",
    multiple=True,
    metavar="A,B",
    callback=lambda _, __, texts: [name.strip() for text in texts for name in text.split(",") if name.strip()],
    help="Ids, all, or your own as [NAME=]module:Class.",
)


@click.command("try")
@click.argument("data", type=DATA)
@budget_option
@click.option("--top", type=click.IntRange(1), metavar="N", help="How many of the first picks. Default: 3.")
@algorithms_option
@workers_options(Limits())
@data_options
@profile_options
@focusing_options
@printer_options
def try_picks(
    data: str,
    budget: Budget | None,
    top: int | None,
    open_workers: OpenWorkers,
    request_for: RequestFor,
    preferences: ProfileRequest,
    refocusing: dict[str, Any],
    printer: Printer,
    algorithms: list[str],
) -> None:
    """Really train the first picks or, with --budget, race all. The ranking then follows the results.

    DATA is a file, or the name of a dataset that was advised from one.
    """
    if budget and top:
        raise click.UsageError("Give either --top or --budget: a race picks what to try by itself.")
    knowledge_base = open_knowledge_base()
    with open_workers() as workers:
        dataset = service.open_dataset(knowledge_base, request_for(data))
        consultation = service.Consultation.open(knowledge_base, dataset, preferences, refocusing)
        said = consultation.notes
        say(*said)
        trial = (
            service.race(consultation, workers, budget, algorithms)
            if budget
            else service.try_algorithms(consultation, workers, algorithms, top or _USUAL_TOP)
        )
    say(*consultation.notes[len(said) :])
    if isinstance(trial, Race):
        printer.sheets(
            trial_json(trial), frontier_sheet(trial.advice), ranking_sheet(trial.advice), caption=legend(trial.advice)
        )
    else:
        caption = f"Spread: the standard deviation of {plain_name(trial.metric, trial.task)} over the folds."
        printer.sheets(trial_json(trial), trial_sheet(trial, consultation.advice), caption=caption)
    say(*trial_notes(trial), *verdict(trial, consultation.advice))
    if trial.proposed is not None and not consultation.advice.canonical:
        say(trial.reason, f"Proposed rating: metal rate {shlex.quote(trial.dataset)} {trial.proposed:g}")


@click.command()
@click.argument("files", metavar="[DATA]...", type=DATA, nargs=-1)
@click.option("--manifest", type=PATH, help="A table of datasets, with a column file. See docs/architecture.md.")
@algorithms_option
@click.option("--again", is_flag=True, help="Repeat what is stored already.")
@click.option("--predictions", type=PATH, metavar="DIR", help="Keep each run's held-out predictions here.")
@click.option("--mix", is_flag=True, help="Allow it in a knowledge base of other algorithms.")
@workers_options(Limits())
@data_options
@printer_options
def measure(
    files: tuple[str, ...],
    manifest: Path | None,
    open_workers: OpenWorkers,
    request_for: RequestFor,
    printer: Printer,
    **settings: Any,
) -> None:
    """Measure all algorithms on datasets, which makes them canonical.

    Results are stored as they come, so the same command resumes after an interruption.
    """
    if not (files or manifest):
        raise click.UsageError("Give DATA, or --manifest FILE.")
    entries = [
        *(ManifestEntry(request_for(file)) for file in files),
        *(service.read_manifest(manifest) if manifest else ()),
    ]
    if settings["predictions"] and not settings["predictions"].is_dir():
        raise MetalError(
            f"There is no folder {settings['predictions']}.", Remedy("Name one that exists", "predictions")
        )
    outcomes = []
    numbers = itertools.count(1)

    def announce(dataset: Dataset) -> None:
        say(f"Measuring {dataset.record.name} ({next(numbers)} of {len(entries)})", *dataset.notes)

    with open_workers() as workers:
        found = service.measure_all(open_knowledge_base(), workers, entries, in_this_command(announce), **settings)
        for entry, outcome in zip(entries, found, strict=True):
            if not isinstance(outcome, MetalError):
                outcomes.append(outcome)
                say(*outcome.notes)
            elif len(entries) == 1:
                raise outcome
            else:
                say(outcome.note.after(f"Skipped {entry.request.source}: "))
    _print_measured(printer, outcomes)
    if len(outcomes) < len(entries):
        raise MetalError(f"{len(entries) - len(outcomes)} of {len(entries)} files were skipped, for the reasons above.")


def _print_measured(printer: Printer, outcomes: list[Measured]) -> None:
    sheets = [measurements_sheet(each.dataset, each.task, each.measurements) for each in outcomes]
    found = [asdict(each) | {"measurements": sheet.records()} for each, sheet in zip(outcomes, sheets, strict=True)]
    if sheets and printer.format == "csv":
        sheets = [replace(sheets[0], rows=[row for sheet in sheets for row in sheet.rows])]
    if sheets:
        printer.sheets({"datasets": found}, *sheets)
    for each in outcomes:
        if each.canonical:
            say(f"{each.dataset} is canonical.")
        if each.review:
            say(each.review)


COMMANDS = (try_picks, measure)
