"""Feedback on advice, and keeping names in order."""

import sys
from functools import partial

import click

from kb.types.criteria import in_human_units
from kb.types.datasets import rating_effect
from metal_tui.cli.options import name_argument, open_knowledge_base, printer_options
from metal_tui.cli.printing import Printer, say
from metal_tui.output.sheet import Field, Sheet, fixed
from metal_tui.output.text import visible
from solver.errors import MetalError


@click.command(context_settings={"ignore_unknown_options": True})  # so that -1 is a quality, and gets its message
@name_argument
@click.argument("quality")
@click.option("--note", default="", help="A few words on why.")
@printer_options
def rate(name: str, quality: str, note: str, printer: Printer) -> None:
    """Rate an advice from 0 to 1, to shape later advice.

    1 is the same as unrated, anything lower means "trust this less", and 0 removes it from all later advice.
    """
    knowledge_base = open_knowledge_base()
    record = knowledge_base.rate(name, quality, note)
    fields = [Field("rated_at", "When"), Field("quality", "Quality", fixed(2)), Field("note", "Note")]
    sheet = Sheet(f"Ratings of {record.name}", fields, [vars(rating) for rating in knowledge_base.ratings(record.name)])
    printer.sheets({"dataset": record.name, "quality": record.rating, "ratings": sheet.records()}, sheet)
    say(rating_effect(record.rating))


@click.command()
@name_argument
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Give a dataset another name."""
    say(f"Renamed to {open_knowledge_base().rename(name, new_name)!r}.")


@click.command()
@name_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask. A script or a pipe needs this.")
def forget(name: str, yes: bool) -> None:
    """Delete a dataset with its advice, ratings and measurements. Advice that leaned on it still opens."""
    knowledge_base = open_knowledge_base()
    name = knowledge_base.record(name).name
    if not (yes or sys.stdin.isatty()):
        raise MetalError(f"Forgetting {name!r} cannot be undone, and there is no terminal to ask in.", "Add --yes")
    if not yes:
        click.confirm(f"Forget {visible(name)} for good?", abort=True, err=True)
    say(f"Forgot {knowledge_base.forget(name).name!r}.")


@click.command()
@click.option("--understandability", "change", type=(str, int), metavar="NAME 0|1|2", help="Change one's level.")
@printer_options
def algorithms(change: tuple[str, int] | None, printer: Printer) -> None:
    """List the algorithms, or change how understandable one counts as."""
    knowledge_base = open_knowledge_base()
    if change:
        knowledge_base.set_understandability(*change)
    fields = [
        Field("name", "Algorithm"),
        Field("title", "What it is"),
        Field("understandability", "Clarity", partial(in_human_units, "understandability")),
        Field("import_path"),
    ]
    sheet = Sheet("Algorithms", fields, [vars(record) for record in knowledge_base.algorithms().values()])
    printer.sheets({"algorithms": sheet.records()}, sheet)


COMMANDS = (rate, rename, forget, algorithms)
