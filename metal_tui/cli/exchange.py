"""The knowledge base itself: making, filling, copying and checking it."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from kb import service
from kb.types.exchange import parse_hints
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
@click.option("--name", help="MLflow: the dataset of the runs that name none.")
@click.option("--examples", type=int, metavar="ROWS", help="MLflow: the rows of a dataset whose runs do not say.")
@click.option(
    "--column",
    metavar="ROLE=COL",
    multiple=True,
    help="MLflow: the column of the dataset, algorithm or examples, or of a metric such as roc_auc. Repeatable.",
)
@click.option("--alias", metavar="MODEL=ALGORITHM", multiple=True, help="MLflow: what a model counts as. Repeatable.")
@read_options
def import_results(results: Path, datasets: Path | None, mix: bool, reading: ReadOptions, **told: Any) -> None:
    """Import MLflow's runs, results that others measured, or an export, all or nothing.

    RESULTS is the CSV of MLflow's runs page or of search_runs, a table with the columns dataset, algorithm and any
    criteria, or a folder that holds results.csv.
    """
    done = service.import_results(knowledge_base_path(), results, datasets, reading, mix=mix, hints=parse_hints(**told))
    say(*done.notes, *done.summary)


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("more_names", metavar="", nargs=-1)
@click.option("--only", metavar="NAME...", multiple=True, help="These datasets alone.")
@click.option("--anonymous", is_flag=True, help="What was learned, without names, columns, paths, notes or digests.")
@click.option("--measurements-only", is_flag=True, help="Canonical datasets alone: no advice, ratings or paths.")
@force_option
def export(folder: Path, more_names: tuple[str, ...], only: tuple[str, ...], **switches: bool) -> None:
    """Write the knowledge base, or a part of it, as files that import reads back."""
    if more_names and not only:
        raise click.UsageError(f"Got unexpected extra argument ({more_names[0]}). Name datasets after --only.")
    done = service.export(open_knowledge_base(), folder, only=(*only, *more_names), **switches)
    say(*done.notes, f"Exported {counted(done.datasets, 'dataset')} to {folder}.")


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
