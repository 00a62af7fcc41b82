"""Knowledge in and out: import, export, backup and check."""

import itertools
import stat
from contextlib import ExitStack
from pathlib import Path

from kb.destination import Destination
from kb.exchange.bundle import DATASETS_FILE, RESULTS_FILE
from kb.exchange.exporting import export_files
from kb.exchange.importing import Imported, import_bundle, refuse_mixing
from kb.exchange.manifest import read_manifest
from kb.exchange.reading import read_bundle
from kb.files import cannot_write
from kb.recipes.catalogue import CATALOGUE
from kb.service.knowledge_base import KnowledgeBase
from kb.store import datasets, integrity
from kb.store.database import Store, application_id
from kb.store.schema import APPLICATION_ID
from kb.types.files import kind_by_ending
from kb.types.request import NO_OPTIONS, ReadOptions
from solver.errors import MetalError, Remedy

__all__ = ["backup", "export", "find_problems", "import_results", "read_manifest", "restore"]


def import_results(
    path: Path, results: Path, counts: Path | None = None, options: ReadOptions = NO_OPTIONS, *, mix: bool = False
) -> Imported:
    """What was imported into the knowledge base at `path`. `results` is a table, or a folder with results.csv.

    `counts` is the table of the datasets' characteristics. `mix` allows algorithms other than those that are there.
    """
    results = results / RESULTS_FILE if results.is_dir() else results
    bundle = read_bundle(results, counts or results.parent / DATASETS_FILE, options)
    if not (mix or path.exists()):  # opening would make a filled one, where an empty one is the remedy
        for task, ours in CATALOGUE.items():
            refuse_mixing(task, ours, bundle.algorithms_for(task))
    return import_bundle(KnowledgeBase(path).store, bundle, results.parent, mix=mix)


def export(knowledge_base: KnowledgeBase, folder: Path, *, measurements_only: bool = False, force: bool = False) -> int:
    """The number of datasets written, as CSV files in `folder`. Only `force` replaces files that are there."""
    with knowledge_base.store.read() as db:
        records = datasets.select(db, "canonical" if measurements_only else "1")
        files = export_files(db, records, measurements_only)
    # All but a repository holds paths and notes, and so is as private as the knowledge base.
    mode = None if measurements_only else stat.S_IMODE(knowledge_base.path.stat().st_mode) | stat.S_IWUSR
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    destinations = {
        name: Destination(folder / name, kind_by_ending(name) or "text", knowledge_base.path) for name in files
    }
    if not force and (taken := [name for name in files if destinations[name].exists]):
        raise MetalError(f"{folder} already holds {taken[0]}.", Remedy("Choose another folder, or replace it", "force"))
    with ExitStack() as drafts:  # no file takes its place until all are written
        for name, text in files.items():
            file = drafts.enter_context(destinations[name].open(mode))
            file.write(text.encode())
            file.flush()
    return len(records)


def backup(knowledge_base: KnowledgeBase, path: Path, *, force: bool = False) -> None:
    """Write a consistent copy of the knowledge base to `path`, even while others write to it."""
    destination = Destination(path, "database", knowledge_base.path)
    if destination.exists and not (force and path.is_file()):
        raise MetalError(f"{path} exists.", Remedy("Name another file, or replace it", "force"))
    knowledge_base.store.copy_to(destination.path)


def restore(path: Path, backup_file: Path) -> Path | None:
    """Put a backup in the place of the knowledge base at `path`. Returns where that one is kept, if there was one."""
    if application_id(backup_file) != APPLICATION_ID:
        raise MetalError(f"{backup_file} is not a backup of a knowledge base.", "Name a file that metal backup wrote")
    if path.exists() and path.samefile(backup_file):
        raise MetalError(f"{backup_file} is the knowledge base itself.", "Name a file that metal backup wrote")
    checked = Store(backup_file).throwaway_copy()
    checked.prepare(fill=lambda db: None)
    if found := integrity.problems(checked):
        raise MetalError(f"{backup_file} is damaged: {found[0]}.", "Name another backup")
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        checked.copy_to(path)
        return None
    places = (path.with_name(f"{path.name}.before-restore-{number}.bak") for number in itertools.count(1))
    kept = next(place for place in places if not place.exists())
    Store(path).restore_from(checked, keep_as=kept)
    return kept


def find_problems(knowledge_base: KnowledgeBase) -> list[str]:
    """A sentence on each damage that a check of the knowledge base finds; none if it is sound."""
    return integrity.problems(knowledge_base.store)
