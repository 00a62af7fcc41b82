"""The knowledge base itself: making, filling, copying and checking it."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from kb import service
from kb.types.request import ReadOptions
from metal_tui.cli.options import PATH, knowledge_base_path, open_knowledge_base, read_options
from metal_tui.cli.printing import Printer, say
from solver.errors import MetalError, Remedy
from solver.names import counted

force_option = click.option("--force", is_flag=True, help="Replace what is there.")


@click.command()
@click.option("--empty", is_flag=True, help="Without the shipped repository, for imports and your own measurements.")
def init(empty: bool) -> None:
    """Create the knowledge base. Other commands do so too, on first use."""
    knowledge_base = service.KnowledgeBase(knowledge_base_path(), empty=empty)
    held = len(knowledge_base.datasets())
    if empty and held:
        raise MetalError(
            f"{knowledge_base.path} exists, with {counted(held, 'dataset')}.", Remedy("Name a new file", "kb")
        )
    state = "Created" if knowledge_base.is_new else "There is already"
    say(f"{state} {knowledge_base.path}, with {counted(held, 'dataset')}.")


@click.command("import")
@click.argument("results", type=PATH)
@click.option("--datasets", type=PATH, metavar="FILE", help="Their counts. Default: datasets.csv beside RESULTS.")
@click.option("--mix", is_flag=True, help="Import even if the algorithms are not those of this knowledge base.")
@read_options
def import_results(results: Path, datasets: Path | None, mix: bool, reading: ReadOptions) -> None:
    """Import results that others measured, or an export, all or nothing.

    RESULTS is a table with the columns dataset, algorithm and any criteria, or a folder that holds results.csv.
    """
    done = service.import_results(knowledge_base_path(), results, datasets, reading, mix=mix)
    totals = f"{counted(done.algorithms, 'algorithm')} on {counted(done.datasets, 'dataset')}"
    say(*done.notes, f"Imported {counted(done.results, 'result')} of {totals}.")
    if done.kept:
        say(f"Passed over {counted(done.kept, 'result')} that METAL has measured itself.")


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--measurements-only", is_flag=True, help="Canonical datasets alone: no advice, ratings or paths.")
@force_option
def export(folder: Path, measurements_only: bool, force: bool) -> None:
    """Write the knowledge base as files that import reads back."""
    written = service.export(open_knowledge_base(), folder, measurements_only=measurements_only, force=force)
    say(f"Exported {counted(written, 'dataset')} to {folder}.")


@click.command()
@click.argument("file", type=PATH)
@force_option
def backup(file: Path, force: bool) -> None:
    """Copy the knowledge base to FILE, even while others use it."""
    service.backup(open_knowledge_base(), file, force=force)
    say(f"Backed up to {file}. To go back to it: metal restore {shlex.quote(str(file))}")


@click.command()
@click.argument("file", type=PATH)
def restore(file: Path) -> None:
    """Put a backup in the place of the knowledge base, which is kept beside it."""
    kept = service.restore(knowledge_base_path(), file)
    say(f"Restored {file}." + (f" The knowledge base as it was is kept as {kept}." if kept else ""))


@click.command()
def check() -> None:
    """Verify that the knowledge base is whole."""
    knowledge_base = open_knowledge_base()
    if knowledge_base.is_new:
        say(f"There was no knowledge base at {knowledge_base.path}, so a new one was made.")
    if problems := service.find_problems(knowledge_base):
        raise MetalError(
            f"{knowledge_base.path} is damaged: {'; '.join(problems[:3])}.",
            Remedy("Put a backup in its place", "restore"),
        )
    Printer().text(f"The knowledge base is whole, with {counted(len(knowledge_base.datasets()), 'dataset')}.\n")


COMMANDS = (init, import_results, export, backup, restore, check)
