"""Groups of flags that several commands share. Each decorator hands its command one object."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kb import service
from kb.types.advice import METHODS
from kb.types.criteria import in_human_units
from kb.types.files import FileKind, kind_by_ending
from kb.types.metrics import METRICS
from kb.types.profiles import ProfileRequest
from kb.types.races import Budget
from kb.types.request import DataRequest, ReadOptions
from kb.types.runs import Limits, Progress
from kb.types.table import TASKS
from metal_tui.cli.printing import FORMATS, Printer, as_flag, progress_bar, say
from solver.dea.preferences import CODINGS
from solver.dea.ranker import MODELS, ORIENTATIONS, RETURNS_TO_SCALE, SOLVERS
from solver.errors import MetalError, Remedy, worded

if TYPE_CHECKING:
    from kb.service import Destination, KnowledgeBase, Workers

Command = Callable[..., Any]
OpenWorkers = Callable[..., AbstractContextManager["Workers"]]
RequestFor = Callable[[str], DataRequest]

DATA = click.Path(readable=False)  # for completion alone: the reader words the refusals
PATH = click.Path(readable=False, path_type=Path)

OWN_PROCESS = "own process"  # the context's object, unless another program calls the commands
_KIND_OF_FORMAT: dict[str, FileKind] = {
    "table": "text",
    "csv": "csv",
    "json": "json",
    "markdown": "markdown",
    "xlsx": "workbook",
}


def choice(values: Iterable[str]) -> click.Choice:
    return click.Choice(list(values), case_sensitive=False)


def knowledge_base_path() -> Path:
    return (click.get_current_context().find_root().params["kb"] or service.default_path()).expanduser()


def open_knowledge_base() -> KnowledgeBase:
    return service.KnowledgeBase(knowledge_base_path(), save=not click.get_current_context().params.get("no_save"))


def destination(path: Path | None, kind: FileKind) -> Destination | None:
    """None for standard output. It refuses before any work is done."""
    if path is None or str(path) == "-":
        return None
    given = click.get_current_context().params
    reading = [
        *(given.get(key) for key in ("data", "future", "table", "manifest", "model_file")),
        *given.get("files", ()),
    ]
    if "-" in map(str, reading):
        reading.append("/dev/stdin")  # which may be a file, by the shell's <
    if given.get("manifest"):
        reading += [entry.request.source for entry in service.read_manifest(given["manifest"])]
    return service.Destination(path, kind, knowledge_base_path(), reading)


def _dataset_names(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    with ctx.scope(cleanup=False), suppress(MetalError):
        if knowledge_base_path().exists():
            return [listing.name for listing in open_knowledge_base().datasets() if listing.name.startswith(typed)]
    return []


name_argument = click.argument("name", shell_complete=_dataset_names)


def option_group(name: str, make: Callable[..., Any], *options: click.Option) -> Callable[[Command], Command]:
    """Add `options` to a command, which gets `make(**their values)` as its argument `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(*args: Any, **values: Any) -> Any:
            made = make(**{option.name: values.pop(option.name or "") for option in options})
            return command(*args, **values, **{name: made})

        wrapper.__click_params__ = [*getattr(command, "__click_params__", []), *options[::-1]]  # type: ignore[attr-defined]
        return wrapper

    return decorate


def printer_for(format: str | None, output: Path | None, default: str = "table", has_report: bool = False) -> Printer:
    """A printer in the format that is asked for, or else in the one that the file's ending implies."""
    if has_report and format is None and kind_by_ending(output or "") == "html":
        return Printer("html", destination(output, "html"))
    implied = {kind: name for name, kind in _KIND_OF_FORMAT.items()}.get(kind_by_ending(output or "") or "foreign")
    format = format or implied or default
    return Printer(format, destination(output, _KIND_OF_FORMAT[format]))


_PRINTING = (
    click.Option(["--format"], type=choice(FORMATS), help="Default: table, or what the ending of -o implies."),
    click.Option(["-o", "--output"], type=PATH, metavar="FILE", help="Write to a file; .xlsx makes it a workbook."),
)
printer_options = option_group("printer", printer_for, *_PRINTING)
printer_or_report_options = option_group("printer", partial(printer_for, has_report=True), *_PRINTING)

_READING = (
    click.Option(["--encoding"], help="Such as utf-8 or cp1250, if the guess is wrong."),
    click.Option(["--separator"], help="Such as ';' or tab."),
    click.Option(["--header-row"], type=click.IntRange(0), metavar="N", help="The line of the names; 0 for none."),
    click.Option(["--sheet"], help="The sheet of a workbook."),
    click.Option(["--table", "database_table"], metavar="NAME", help="The table of a SQLite file that has several."),
    click.Option(["--decimal"], type=click.Choice([".", ","]), help="The decimal mark."),
    click.Option(["--date-order"], type=choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
)


def _read_options(database_table: str | None, **settings: Any) -> ReadOptions:
    """The value of --table has another name, since `table` is the argument of rank."""
    return ReadOptions(table=database_table, **settings)


read_options = option_group("reading", _read_options, *_READING)


def _request_for(target: str | None, database_table: str | None, **settings: Any) -> RequestFor:
    return lambda source: service.as_request(source, target, table=database_table, **settings)[0]


data_options = option_group(
    "request_for",
    _request_for,
    click.Option(["--target"], metavar="COL", help="The column to predict. Default: as last time, or the last."),
    click.Option(["--task"], type=choice(TASKS), help="Default: guessed from the target."),
    click.Option(["--name"], help="The name to store it under. Default: the file's."),
    click.Option(
        ["--ignore"],
        metavar="COL",
        multiple=True,
        help="Leave a column out. Repeatable, and kept for the file; '' drops all.",
    ),
    click.Option(["--as-numeric"], metavar="COL", multiple=True, help="Treat a column as numbers. Repeatable."),
    click.Option(["--as-symbolic"], metavar="COL", multiple=True, help="Treat a column as categories. Repeatable."),
    click.Option(["--as-text"], metavar="COL", multiple=True, help="Learn from a column's words. Repeatable."),
    click.Option(
        ["--positive"], metavar="LABEL", help="The class that matters. Default: yes, true or 1; else the rarer."
    ),
    click.Option(["--group"], metavar="COL", help="Rows that share its value belong together; new rows have others."),
    click.Option(["--time"], metavar="COL", help="The rows follow in time by this column, and new rows come later."),
    click.Option(["--horizon"], metavar="SPAN", help="How far ahead, as in '3 months'. Default: a third of the span."),
    click.Option(["--delay"], metavar="SPAN", help="An outcome is known only this long after its row. 0 drops it."),
    click.Option(["--series"], metavar="COL", multiple=True, help="Tells series apart. Repeatable. Default: proposed."),
    click.Option(["--every"], metavar="SPAN", help="The rows are single sales or events: add them up by this period."),
    click.Option(["--independent"], is_flag=True, help="Each row stands alone, whatever the columns suggest."),
    click.Option(["--weight"], metavar="COL", help="How much each row counts. '' drops it."),
    click.Option(["--exposure"], metavar="COL", help="The target is in proportion to it, as claims to years insured."),
    click.Option(
        ["--increasing"], metavar="COL", multiple=True, help="Predictions never fall as it rises. Repeatable."
    ),
    click.Option(
        ["--decreasing"], metavar="COL", multiple=True, help="Predictions never rise as it rises. Repeatable."
    ),
    click.Option(
        ["--protected"],
        metavar="COL",
        multiple=True,
        help="Keep it out of the model, and compare its groups' errors. Repeatable; '' drops all.",
    ),
    click.Option(["--gain"], type=float, metavar="N", help="What acting on a row of the positive class brings."),
    click.Option(["--cost"], type=float, metavar="N", help="What acting on any row costs. With --gain, profit ranks."),
    click.Option(
        ["--quantile"],
        type=float,
        metavar="Q",
        help="Predict what this share of outcomes stays within, as 0.9. 0 drops it.",
    ),
    *_READING,
)


profile_options = option_group(
    "preferences",
    lambda profile, **changes: ProfileRequest(profile, changes),
    click.Option(["--profile"], help="Named preferences; see metal profile list. Default: as last time, or balanced."),
    click.Option(["--metric"], type=choice(METRICS), help="The quality measure. Default: as last time, or proposed."),
    click.Option(["--trade"], multiple=True, help="Points that ten times a cost is worth: train_time=0.5:2."),
    click.Option(["--prefer"], multiple=True, help="A restriction on weights: 'accuracy >= 2*understandability'."),
    click.Option(
        ["--limit", "limits"], multiple=True, help="Set aside what breaks it: 'test_time<=0.05'. '' drops all."
    ),
    click.Option(["--model"], type=choice(MODELS), help="The DEA model."),
    click.Option(["--rts"], type=choice(RETURNS_TO_SCALE), help="Returns to scale."),
    click.Option(["--orientation"], type=choice(ORIENTATIONS), help="For the models radial and super."),
    click.Option(["--coding"], type=choice(CODINGS), help="Understandability in one column, or in Cook's."),
    click.Option(["--solver"], type=choice(SOLVERS), help="The back end."),
)


def _focusing(distance: tuple[str, ...], **settings: Any) -> dict[str, Any]:
    """The fields of `Focusing` that the flags change."""
    terms = []
    for text in distance:
        name, *numbers = text.split(":")
        try:
            weight, exponent = [*map(float, numbers), *(1.0, 2.0)[len(numbers) :]]
        except ValueError as error:
            raise MetalError(
                f"{text!r} is no term of a distance.", Remedy("Write it as NAME[:WEIGHT[:EXPONENT]]", "distance")
            ) from error
        terms.append((name, weight, exponent))
    changes = {name: value for name, value in settings.items() if value not in (None, ())}
    if terms or "method" in changes:
        changes["terms"] = tuple(terms)
    return changes


focusing_options = option_group(
    "refocusing",
    _focusing,
    click.Option(["--method"], type=choice(METHODS), help="How neighbours are found. Default: learned."),
    click.Option(["-k"], type=click.IntRange(1), help="The number of neighbours."),
    click.Option(["--threshold"], type=float, help="The least reliability of a neighbour."),
    click.Option(["--exclude"], metavar="NAME", multiple=True, help="Do not lean on this dataset. Repeatable."),
    click.Option(["--distance"], metavar="NAME[:W[:E]]", multiple=True, help="A term of the paper's distance."),
)


budget_option = click.option(
    "--budget",
    metavar="TIME",
    callback=lambda context, parameter, typed: None if typed is None else _budget(typed),
    help="Race for this long in all, such as 30s or 2m.",
)


def _budget(typed: str) -> Budget:
    try:
        return Budget.typed(typed)
    except MetalError as error:
        raise click.ClickException(worded(error, as_flag)) from error


def workers_options(limits: Limits) -> Callable[[Command], Command]:
    """The command gets a function that opens the workers, with a progress bar."""
    positive = click.FloatRange(0, 1e9, min_open=True)
    seconds = f"CPU seconds for a fit. Default: {limits.seconds:g}."
    gigabytes = f"For a worker. Default: {limits.memory / 1e9:g}."
    return option_group(
        "open_workers",
        lambda **settings: partial(_workers, **settings),
        click.Option(["--time-limit"], type=positive, default=limits.seconds, metavar="S", help=seconds),
        click.Option(["--memory-limit"], type=positive, default=limits.memory / 1e9, metavar="GB", help=gigabytes),
        click.Option(
            ["--jobs"], type=click.IntRange(1), default=1, metavar="N", help="Worker processes on this machine."
        ),
        click.Option(["--scheduler"], metavar="ADDRESS", help="Use this Dask cluster instead."),
    )


@contextmanager
def _workers(
    time_limit: float, memory_limit: float, jobs: int, scheduler: str | None, is_brief: bool = False
) -> Iterator[Workers]:
    """With `is_brief`, only failures get a line. The bar shows the rest."""
    announced: set[tuple[str, ...]] = set()  # a race comes back to an algorithm many times

    def report(progress: Progress) -> None:
        move_bar(f"{progress.dataset}: {progress.algorithm}", progress.fraction)
        if is_brief and (progress.finished is None or progress.finished.status == "ok"):
            return
        if (taken := progress.finished) and (progress.dataset, taken.algorithm, taken.status) not in announced:
            announced.add((progress.dataset, taken.algorithm, taken.status))
            seconds = in_human_units("train_time", taken.values.get("train_time"))
            outcome = f"finished, {seconds} a fit" if taken.values else taken.detail
            say(f"{progress.dataset}: {taken.algorithm} {outcome}")
        elif progress.fraction is None:
            say(f"{progress.dataset}: training {progress.algorithm}")

    limits = Limits(time_limit, memory_limit * 1e9)
    may_fork = click.get_current_context().obj == OWN_PROCESS
    with (
        service.Workers(limits, jobs=jobs, scheduler=scheduler, may_fork=may_fork, on_progress=report) as workers,
        progress_bar() as move_bar,  # second, since it starts a thread
    ):
        yield workers
