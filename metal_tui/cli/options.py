"""Groups of flags that several commands share. Each decorator hands its command one object."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kb.advice.model import METHODS, Focusing
from kb.advice.profiles import CODINGS, DEFAULT_PROFILE, Profile
from kb.criteria import METRICS
from kb.data.model import TASKS
from kb.data.options import DataRequest, ReadOptions
from metal_tui.cli.printing import FORMATS, Printer
from solver.dea.ranker import MODELS, ORIENTATIONS, RETURNS_TO_SCALE, SOLVERS
from solver.errors import MetalError

if TYPE_CHECKING:
    from kb.advisor import Advisor
    from kb.base import KnowledgeBase

Command = Callable[..., Any]
Refocused = Callable[[Focusing], Focusing]
RequestFor = Callable[[str], DataRequest]

DATA = click.Path(readable=False)  # for completion alone: the reader words the refusals
PATH = click.Path(readable=False, path_type=Path)

_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "json", ".md": "markdown"}


def choice(values: Iterable[str]) -> click.Choice:
    return click.Choice(list(values), case_sensitive=False)


def base_path() -> Path:
    from kb.base import default_path

    return (click.get_current_context().find_root().params["kb"] or default_path()).expanduser()


def open_base() -> KnowledgeBase:
    from kb.base import KnowledgeBase

    return KnowledgeBase(base_path())


def open_advisor() -> Advisor:
    from kb.advisor import Advisor

    return Advisor(open_base())


def _dataset_names(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    with ctx.scope(cleanup=False), suppress(MetalError):
        if base_path().exists():
            return [listing.name for listing in open_base().datasets() if listing.name.startswith(typed)]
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


def checked_output(path: Path | None) -> Path | None:
    """Refuse, before any work is done, a file that cannot be written or that holds the user's data."""
    if path is None or str(path) == "-":
        return None
    real = os.path.realpath(path)
    if os.path.isdir(real) or not os.path.isdir(os.path.dirname(real)):
        cause = "it is a folder" if os.path.isdir(real) else "its folder does not exist"
        raise MetalError(f"Cannot write {path}: {cause}.")
    given = click.get_current_context().params
    inputs = [base_path(), *(given.get(key) for key in ("data", "table", "manifest")), *given.get("files", ())]
    if os.path.isfile(real) and base_path().exists():
        inputs += open_base().source_files()
    if any(source and os.path.realpath(source) == real for source in inputs):
        raise MetalError(f"{path} holds data that METAL reads, so it cannot be the output. Name another file.")
    return path


def _printer(format: str | None, output: Path | None) -> Printer:
    suffix = output.suffix.lower() if output else ""
    return Printer(format or _FORMAT_OF_SUFFIX.get(suffix, "table"), checked_output(output))


printer_options = option_group(
    "printer",
    _printer,
    click.Option(["--format"], type=choice(FORMATS), help="Default: table, or what the ending of -o implies."),
    click.Option(["-o", "--output"], type=PATH, metavar="FILE", help="Write to a file."),
)

_READING = (
    click.Option(["--encoding"], help="Such as utf-8 or cp1250, if the guess is wrong."),
    click.Option(["--separator"], help="Such as ';' or tab."),
    click.Option(["--header-row"], type=click.IntRange(0), metavar="N", help="The line of the names; 0 for none."),
    click.Option(["--sheet"], help="The sheet of a workbook."),
    click.Option(["--decimal"], type=click.Choice([".", ","]), help="The decimal mark."),
    click.Option(["--date-order"], type=choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
)
read_options = option_group("reading", ReadOptions, *_READING)


def _request_for(
    target: str | None, task: Any, name: str | None, ignore: Any, as_numeric: Any, as_symbolic: Any, **reading: Any
) -> RequestFor:
    options = ReadOptions(**reading)
    return lambda source: DataRequest(source, target, task, name, ignore, as_numeric, as_symbolic, options=options)


data_options = option_group(
    "request_for",
    _request_for,
    click.Option(["--target"], metavar="COL", help="The column to predict. Default: the last."),
    click.Option(["--task"], type=choice(TASKS), help="Default: guessed from the target."),
    click.Option(["--name"], help="The name to store it under. Default: the file's."),
    click.Option(["--ignore"], metavar="COL", multiple=True, help="Leave a column out. Repeatable."),
    click.Option(["--as-numeric"], metavar="COL", multiple=True, help="Treat a column as numbers. Repeatable."),
    click.Option(["--as-symbolic"], metavar="COL", multiple=True, help="Treat a column as categories. Repeatable."),
    *_READING,
)


@dataclass(frozen=True)
class Wishes:
    """The profile flags."""

    profile: str | None
    changes: dict[str, Any]

    def resolved(self, base: KnowledgeBase, default: Profile | None = None) -> Profile:
        start = default if default and self.profile is None else base.profile(self.profile or DEFAULT_PROFILE)
        return start.amended(**self.changes)


profile_options = option_group(
    "wishes",
    lambda profile, **changes: Wishes(profile, changes),
    click.Option(["--profile"], help="Named preferences; see metal profile list. Default: balanced."),
    click.Option(["--metric"], type=choice(METRICS), help="The quality measure."),
    click.Option(["--trade"], multiple=True, help="Points that ten times a cost is worth: train_time=0.5:2."),
    click.Option(["--prefer"], multiple=True, help="A restriction on weights: 'accuracy >= 2*understandability'."),
    click.Option(["--limit", "limits"], multiple=True, help="Set aside what breaks it: 'test_time<=0.05'."),
    click.Option(["--model"], type=choice(MODELS), help="The DEA model."),
    click.Option(["--rts"], type=choice(RETURNS_TO_SCALE), help="Returns to scale."),
    click.Option(["--orientation"], type=choice(ORIENTATIONS), help="For the models radial and super."),
    click.Option(["--coding"], type=choice(CODINGS), help="Understandability in one column, or in Cook's."),
    click.Option(["--solver"], type=choice(SOLVERS), help="The back end."),
)


def _focusing(distance: tuple[str, ...], **settings: Any) -> Refocused:
    terms = []
    for text in distance:
        name, *numbers = text.split(":")
        try:
            weight, exponent = [*map(float, numbers), *(1.0, 2.0)[len(numbers) :]]
        except ValueError as error:
            raise MetalError(f"Write --distance as NAME[:WEIGHT[:EXPONENT]], not {text!r}.") from error
        terms.append((name, weight, exponent))
    changes = {name: value for name, value in settings.items() if value not in (None, ())}
    if terms or "method" in changes:
        changes["terms"] = tuple(terms)
    return lambda given: replace(given, **changes)


focusing_options = option_group(
    "refocused",
    _focusing,
    click.Option(["--method"], type=choice(METHODS), help="How neighbours are found. Default: learned."),
    click.Option(["-k"], type=click.IntRange(1), help="The number of neighbours."),
    click.Option(["--threshold"], type=float, help="The least reliability of a neighbour."),
    click.Option(["--exclude"], metavar="NAME", multiple=True, help="Do not lean on this dataset. Repeatable."),
    click.Option(["--distance"], metavar="NAME[:W[:E]]", multiple=True, help="A term of the paper's distance."),
)
