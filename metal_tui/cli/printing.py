"""Data goes to standard output or a file, in the format asked for. Notes and progress go to standard error."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from metal_tui.output.drawing import drawn, folded
from metal_tui.output.text import as_markdown, visible
from metal_tui.output.workbook import Tab, write_workbook
from solver.errors import MetalError, Note, Remedy, worded

if TYPE_CHECKING:
    from kb.service import Destination
    from metal_tui.output.sheet import Sheet

FORMATS = ("table", "csv", "json", "markdown")

_OTHER_WAYS = {"empty": "metal --kb NEW.db init --empty", "data": "metal advise FILE", "restore": "metal restore FILE"}
_UNBOUNDED = 10_000


@dataclass(frozen=True)
class Printer:
    format: str = "table"
    destination: Destination | None = None
    always_fits: bool = False  # a drawn table keeps to the terminal's width even in a pipe or a file

    def sheets(self, document: object, *sheets: Sheet, opening: Sequence[str] = (), caption: str = "") -> None:
        """JSON is `document`. CSV holds one table, so it is the last sheet. `opening` has paragraphs for people."""
        paragraphs = [worded(paragraph, as_flag) for paragraph in opening]
        if self.format == "json":
            self.json(document)
        elif self.format == "csv":
            self.text(sheets[-1].as_csv())
        elif self.format == "xlsx":
            self.workbook(*(sheet.as_tab() for sheet in sheets))
        elif self.format == "markdown":
            parts = [as_markdown(paragraph) + "\n" for paragraph in paragraphs]
            parts += [f"### {as_markdown(sheet.title)}\n\n{sheet.as_markdown()}" for sheet in sheets]
            self.text("\n".join([*parts, *([as_markdown(caption) + "\n"] if caption else [])]))
        else:
            self.text(self._drawn(paragraphs, sheets, caption))

    def json(self, document: object) -> None:
        self.text(json.dumps(_in_flags(document), indent=2, allow_nan=False) + "\n")

    def workbook(self, *tabs: Tab) -> None:
        assert self.destination is not None  # only a file's ending asks for this format
        write_workbook(self.destination, tabs)
        say(f"Wrote {self.destination.path}.")

    def text(self, parts: str | Iterable[str]) -> None:
        """In UTF-8 whatever the locale, but for a drawn table, which is for the terminal at hand."""
        parts = [parts] if isinstance(parts, str) else parts
        if self.destination:
            self.destination.write(parts)
            say(f"Wrote {self.destination.path}.")
            return
        encoding = sys.stdout.encoding if self.format == "table" else "utf-8"
        try:
            for part in parts:
                sys.stdout.buffer.write(part.encode(encoding, "replace"))
            sys.stdout.buffer.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again on exit
            if isinstance(error, BrokenPipeError):
                raise click.exceptions.Exit from error
            raise MetalError(f"Cannot write the output: {error.strerror}.") from error

    def _drawn(self, opening: Iterable[str], sheets: Iterable[Sheet], caption: str) -> str:
        on_screen = self.destination is None and sys.stdout.isatty()
        width = shutil.get_terminal_size()[0] if on_screen or self.always_fits else _UNBOUNDED

        def styled(lines: Iterable[str], **style: Any) -> list[str]:
            return [click.style(line, **style) if on_screen else line for line in lines]

        lines = [line for paragraph in opening for line in ["", *folded(visible(paragraph), width)]][1:]
        for sheet in sheets:
            headings, rule, rows = drawn(sheet, width)
            if lines:
                lines.append("")
            lines += [*styled([*folded(visible(sheet.title), width), *headings], bold=True), rule, *rows]
        return "\n".join([*lines, *styled(folded(visible(caption), width) if caption else [], dim=True), ""])


def as_flag(remedy: Remedy) -> str:
    """A remedy's setting as it is typed, if the command at hand has it."""
    if remedy.setting in _OTHER_WAYS:
        return _OTHER_WAYS[remedy.setting]
    if remedy.setting == "advise":
        return shlex.join(["metal", "advise", str(remedy.value)])
    context = click.get_current_context()
    wanted = "no_save" if remedy.setting == "save" else remedy.setting
    for parameter in (*context.command.params, *context.find_root().command.params):
        if isinstance(parameter, click.Option) and (parameter.name == wanted or f"--{wanted}" in parameter.opts):
            return parameter.opts[-1] if parameter.is_flag else f"{parameter.opts[-1]} {remedy.value}".strip()
    return ""


def _in_flags(document: object) -> object:
    if isinstance(document, dict):
        return {key: _in_flags(value) for key, value in document.items()}
    if isinstance(document, list | tuple):
        return list(map(_in_flags, document))
    return worded(document, as_flag) if isinstance(document, Note) else document


def say(*notes: object) -> None:
    for note in notes:  # not by click.echo, which would write through a progress bar
        print(visible(worded(note, as_flag)), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Yields a function of what is being done, and the share that is done if known. It draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda doing, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Starting", total=1)

        def move(doing: str, share: float | None) -> None:
            bar.tasks[0].total = None if share is None else 1  # with no total, the bar pulses
            bar.update(task, description=visible(doing), completed=share)

        yield move


def in_this_command(function: Callable[..., None]) -> Callable[..., None]:
    """For a call from another thread, where Click would not know whose flags a note should name."""
    context = click.get_current_context()

    def call(*arguments: object) -> None:
        with context.scope(cleanup=False):
            function(*arguments)

    return call
