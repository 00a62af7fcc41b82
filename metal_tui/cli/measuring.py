"""`try` and `measure`: the commands that really train."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kb.criteria import in_human_units, plain_name
from kb.data.options import DataRequest
from kb.measuring.job import Limits
from metal_tui.cli.options import (
    DATA,
    PATH,
    Refocused,
    RequestFor,
    Wishes,
    base_path,
    data_options,
    focusing_options,
    open_advisor,
    open_base,
    option_group,
    printer_options,
    profile_options,
)
from metal_tui.cli.printing import Printer, progress_bar, say
from solver.errors import MetalError

if TYPE_CHECKING:
    from kb.measuring.bench import Bench, Progress
    from kb.measuring.measure import Measured
    from kb.subject import Subject

OpenBench = Callable[[], AbstractContextManager["Bench"]]

_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


def _bench_opener(time_limit: float, memory_limit: float, jobs: int, scheduler: str | None) -> OpenBench:
    @contextmanager
    def open_bench() -> Iterator[Bench]:
        from kb.measuring.bench import Bench

        def report(progress: Progress) -> None:
            move_bar(f"{progress.dataset}: {progress.algorithm}", progress.fraction)
            if taken := progress.finished:
                seconds = in_human_units("train_time", taken.values.get("train_time"))
                outcome = f"{taken.values['accuracy']:.3f} in {seconds}" if taken.values else taken.detail
                say(f"{progress.dataset}: {taken.algorithm} {outcome}")

        limits = Limits(time_limit, memory_limit * 1e9)
        with progress_bar() as move_bar, Bench(limits, jobs=jobs, scheduler=scheduler, on_progress=report) as bench:
            yield bench

    return open_bench


bench_options = option_group(
    "open_bench",
    _bench_opener,
    click.Option(["--time-limit"], type=_POSITIVE, default=Limits.seconds, metavar="S", help="CPU seconds for a fit."),
    click.Option(["--memory-limit"], type=_POSITIVE, default=Limits.memory / 1e9, metavar="GB", help="For a worker."),
    click.Option(["--jobs"], type=click.IntRange(1), default=1, metavar="N", help="Worker processes on this machine."),
    click.Option(["--scheduler"], metavar="ADDRESS", help="Use this Dask cluster instead."),
)
algorithms_option = click.option(
    "--algorithms",
    multiple=True,
    metavar="A,B",
    callback=lambda _, __, texts: [name.strip() for text in texts for name in text.split(",") if name.strip()],
    help="Ids, all, or your own as [NAME=]module:Class.",
)


@click.command("try")
@click.argument("data", type=DATA)
@click.option("--top", type=click.IntRange(1), default=3, metavar="N", help="How many of the first picks. Default: 3.")
@click.option("--group", metavar="COL", help="Keep rows that share this column's value in one fold.")
@click.option("--time", metavar="COL", help="Train on earlier rows, and test on later ones.")
@algorithms_option
@bench_options
@data_options
@profile_options
@focusing_options
@printer_options
def try_picks(
    data: str,
    top: int,
    open_bench: OpenBench,
    request_for: RequestFor,
    wishes: Wishes,
    refocused: Refocused,
    printer: Printer,
    **plan_settings: Any,
) -> None:
    """Really train the first picks, and compare with the forecast.

    DATA is a file, or the name of a dataset that was advised from one.
    """
    from kb.measuring.trial import picks_of, plan_trial, run_trial
    from metal_tui.output.experiments import trial_notes, trial_sheet

    keep = tuple(column for column in (plan_settings["group"], plan_settings["time"]) if column)
    subject = _subject(replace(request_for(data), keep=keep))
    plan, advisor = plan_trial(subject, **plan_settings), open_advisor()
    say(*subject.notes)
    with open_bench() as bench:
        advice = advisor.current(subject, lambda given: wishes.resolved(advisor.base, given), refocused)
        picks_of(bench, plan, advice, top)  # refuses before anything is stored
        if not advice.saved:
            advice = advisor.advise(subject, advice.preferences, advice.focusing)
        trial = run_trial(advisor, bench, plan, advice, top)
    notes = trial_notes(trial)
    attempts = [{"algorithm": attempt.measurement.algorithm, **asdict(attempt)} for attempt in trial.attempts]
    document = asdict(trial) | {"attempts": attempts, "notes": notes}
    caption = f"Spread: the standard deviation of {plain_name(trial.metric, trial.task)} over the folds."
    printer.sheets(document, trial_sheet(trial), caption=caption)
    say(*notes)
    if trial.proposed is not None and not advice.canonical:
        say(trial.reason, f"Proposed rating: metal rate {shlex.quote(trial.dataset)} {trial.proposed:g}")


@click.command()
@click.argument("files", metavar="[DATA]...", type=DATA, nargs=-1)
@click.option("--manifest", type=PATH, help="A table of datasets: file, and any of name, target, task, family, source.")
@algorithms_option
@click.option("--again", is_flag=True, help="Repeat what is stored already.")
@click.option("--mix", is_flag=True, help="Allow it in a knowledge base of other algorithms.")
@bench_options
@data_options
@printer_options
def measure(
    files: tuple[str, ...],
    manifest: Path | None,
    open_bench: OpenBench,
    request_for: RequestFor,
    printer: Printer,
    **settings: Any,
) -> None:
    """Measure all algorithms on datasets, which makes them canonical.

    Results are stored as they come, so the same command resumes after an interruption.
    """
    from kb.measuring import measure as measuring
    from kb.measuring.manifest import ManifestRow, read_manifest

    if not (files or manifest):
        raise click.UsageError("Give DATA, or --manifest FILE.")
    listed = [*(ManifestRow(request_for(file)) for file in files), *(read_manifest(manifest) if manifest else ())]
    outcomes, refusals = [], 0
    with open_bench() as bench:
        for number, row in enumerate(listed, 1):
            try:
                subject = row.credited(_subject(row.request))
            except MetalError as error:  # one bad file must not stop a night's work
                if len(listed) == 1:
                    raise
                say(f"Skipped {row.request.source}: {error}")
                refusals += 1
                continue
            say(f"Measuring {subject.record.name} ({number} of {len(listed)})", *subject.notes)
            outcomes.append(measuring.measure(open_advisor(), bench, subject, **settings))
            say(*outcomes[-1].notes)
    _print_measured(printer, outcomes)
    if refusals:
        raise MetalError(f"{refusals} of {len(listed)} files could not be read, for the reasons above.")


def _subject(request: DataRequest) -> Subject:
    """A file wins over a stored dataset of the same name."""
    from kb.subject import describe, read_again

    if not os.path.exists(request.source) and not request.source.startswith("sample:") and base_path().exists():
        base = open_base()
        if any(listing.name == request.source for listing in base.datasets()):
            if request != DataRequest(request.source, keep=request.keep):
                raise MetalError(f"{request.source} is read as it was before. To read it otherwise, name its file.")
            return read_again(base.record(request.source), request.keep)
    return describe(request)


def _print_measured(printer: Printer, outcomes: list[Measured]) -> None:
    from metal_tui.output.datasets import measurements_sheet

    sheets = [measurements_sheet(each.dataset, each.task, each.measurements) for each in outcomes]
    found = [asdict(each) | {"measurements": sheet.records()} for each, sheet in zip(outcomes, sheets, strict=True)]
    if sheets and printer.format == "csv":
        sheets = [replace(sheets[0], rows=[row for sheet in sheets for row in sheet.rows])]
    if sheets:
        printer.sheets({"datasets": found}, *sheets)
    for each in outcomes:
        say(*([f"{each.dataset} is canonical."] if each.canonical else []), *([each.review] if each.review else []))


COMMANDS = (try_picks, measure)
