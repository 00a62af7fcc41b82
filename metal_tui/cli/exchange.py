"""The knowledge base itself: making, filling, copying and checking it."""

from pathlib import Path

import click

from kb.data.options import ReadOptions
from kb.measuring.catalogue import CATALOGUE
from metal_tui.cli.options import PATH, base_path, open_base, read_options
from metal_tui.cli.printing import Printer, say
from solver.errors import MetalError
from solver.names import counted

force_option = click.option("--force", is_flag=True, help="Replace what is there.")


@click.command()
@click.option("--empty", is_flag=True, help="Without the shipped repository, for imports and your own measurements.")
def init(empty: bool) -> None:
    """Create the knowledge base. Other commands do so too, on first use."""
    from kb.base import KnowledgeBase

    base = KnowledgeBase(base_path(), empty=empty)
    held = len(base.datasets())
    if empty and held:
        raise MetalError(f"{base.path} exists, with {counted(held, 'dataset')}. Name a new file with --kb.")
    say(f"{'Created' if base.is_new else 'There is already'} {base.path}, with {counted(held, 'dataset')}.")


@click.command("import")
@click.argument("results", type=PATH)
@click.option("--datasets", type=PATH, metavar="FILE", help="Their counts. Default: datasets.csv beside RESULTS.")
@click.option("--mix", is_flag=True, help="Import even if the algorithms are not those of this knowledge base.")
@read_options
def import_results(results: Path, datasets: Path | None, mix: bool, reading: ReadOptions) -> None:
    """Import results that others measured, or an export, all or nothing.

    RESULTS is a table with the columns dataset, algorithm and any criteria, or a folder that holds results.csv.
    """
    from kb.exchange.bundle import DATASETS_FILE, RESULTS_FILE
    from kb.exchange.importing import import_bundle, refuse_mixing
    from kb.exchange.reading import read_bundle

    results = results / RESULTS_FILE if results.is_dir() else results
    bundle = read_bundle(results, datasets or results.parent / DATASETS_FILE, reading)
    if not (mix or base_path().exists()):  # opening would make a filled one, where init --empty is the remedy
        for task, ours in CATALOGUE.items():
            refuse_mixing(task, ours, bundle.algorithms_for(task))
    done = import_bundle(open_base().store, bundle, results.parent, mix=mix)
    totals = f"{counted(done.algorithms, 'algorithm')} on {counted(done.datasets, 'dataset')}"
    say(*bundle.notes, f"Imported {counted(done.results, 'result')} of {totals}.")
    if done.kept:
        say(f"Passed over {counted(done.kept, 'result')} that METAL has measured itself.")


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--measurements-only", is_flag=True, help="Canonical datasets alone: no advice, ratings or paths.")
@force_option
def export(folder: Path, measurements_only: bool, force: bool) -> None:
    """Write the knowledge base as files that import reads back."""
    from kb.exchange import exporting

    written = exporting.export(open_base().store, folder, measurements_only=measurements_only, overwrite=force)
    say(f"Exported {counted(written, 'dataset')} to {folder}.")


@click.command()
@click.argument("file", type=PATH)
@force_option
def backup(file: Path, force: bool) -> None:
    """Copy the knowledge base to FILE, even while others use it."""
    from kb.store import maintenance

    maintenance.backup(open_base().store, file, overwrite=force)
    say(f"Backed up to {file}. Open it with: metal --kb {file}")


@click.command()
def check() -> None:
    """Verify that the knowledge base is whole."""
    from kb.store import maintenance

    base = open_base()
    if base.is_new:
        say(f"There was no knowledge base at {base.path}, so a new one was made.")
    if problems := maintenance.problems(base.store):
        raise MetalError(f"{base.path} is damaged: {'; '.join(problems[:3])}. Restore a backup.")
    Printer().text(f"The knowledge base is whole, with {counted(len(base.datasets()), 'dataset')}.\n")


COMMANDS = (init, import_results, export, backup, check)
