"""`profile`: named preferences."""

from dataclasses import asdict

import click

from kb.types.profiles import BUILT_IN, ProfileRequest
from metal_tui.cli.options import open_knowledge_base, printer_options, profile_options
from metal_tui.cli.printing import Printer, say
from metal_tui.output.sheet import Field, Sheet


@click.group()
def profile() -> None:
    """List, show, save and delete named preferences."""


@profile.command("list")
@printer_options
def list_profiles(printer: Printer) -> None:
    """List the built-in profiles and your own."""
    rows = [asdict(each) | {"built_in": each.name in BUILT_IN} for each in open_knowledge_base().profiles().values()]
    fields = [Field("name", "Profile"), Field("summary", "What it wants"), Field("built_in", "Built in")]
    printer.sheets({"profiles": rows}, Sheet("Profiles", fields, rows))


@profile.command()
@click.argument("name")
@printer_options
def show(name: str, printer: Printer) -> None:
    """Show a profile's model and preferences."""
    found = open_knowledge_base().profile(name)
    settings = {key: value for key, value in asdict(found).items() if key not in ("name", "adjusted")}
    rows = [
        {"setting": key, "value": value}
        for key, values in settings.items()
        for value in (values if isinstance(values, tuple) else [values])
    ]
    sheet = Sheet(f"Profile {found.name}", [Field("setting", "Setting"), Field("value", "Value")], rows)
    printer.sheets({"name": found.name, **settings}, sheet)


@profile.command()
@click.argument("name")
@click.option("--summary", default="", help="A line on what it is for.")
@profile_options
def save(name: str, summary: str, preferences: ProfileRequest) -> None:
    """Save --profile, changed by the other flags, as NAME. It replaces your profile of that name."""
    knowledge_base = open_knowledge_base()
    say(f"Saved profile {knowledge_base.save_profile(name, knowledge_base.resolve(preferences), summary).name!r}.")


@profile.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete one of your profiles. Advice that was given under it keeps its own copy."""
    say(f"Deleted profile {open_knowledge_base().delete_profile(name)!r}.")


COMMANDS = (profile,)
