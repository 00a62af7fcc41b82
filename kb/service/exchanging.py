"""Knowledge in and out: import, export, backup and check."""

import itertools
import stat
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from kb.destination import Destination
from kb.exchange.anonymous import anonymise
from kb.exchange.bundle import DATASETS_FILE, INDEX_FILE, RESULTS_FILE, Bundle
from kb.exchange.exporting import collect_bundle, export_files
from kb.exchange.importing import import_bundle, refuse_mixing
from kb.exchange.manifest import read_manifest
from kb.exchange.mlflow import is_mlflow_export, read_mlflow_export
from kb.exchange.reading import read_bundle, read_sizes
from kb.files import cannot_write
from kb.reading.strict import read_strictly
from kb.recipes.catalogue import CATALOGUE
from kb.service.knowledge_base import KnowledgeBase
from kb.store import datasets, integrity
from kb.store.database import Store, application_id
from kb.store.schema import APPLICATION_ID
from kb.types.exchange import NO_HINTS, Exported, Imported, RunHints
from kb.types.files import kind_by_ending
from kb.types.request import NO_OPTIONS, ReadOptions
from solver.errors import MetalError, Remedy
from solver.names import listed

__all__ = ["backup", "export", "find_problems", "import_results", "read_manifest", "restore"]


def import_results(
    path: Path,
    results: Path,
    counts: Path | None = None,
    options: ReadOptions = NO_OPTIONS,
    *,
    mix: bool = False,
    hints: RunHints = NO_HINTS,
) -> Imported:
    """What was imported into the knowledge base at `path`. `results` is a table, or a folder with results.csv.

    `counts` is the table of the datasets' characteristics. `mix` allows algorithms other than those that are there.
    `hints` are for MLflow's runs.
    """
    results = results / RESULTS_FILE if results.is_dir() else results
    bundle = _read_import(results, counts, options, hints)
    if not (mix or path.exists()):  # opening would make a filled one, where an empty one is the remedy
        for task, ours in CATALOGUE.items():
            refuse_mixing(task, ours, bundle.algorithms_for(task))
    return import_bundle(KnowledgeBase(path).store, bundle, results.parent, mix=mix)


def _read_import(results: Path, counts: Path | None, options: ReadOptions, hints: RunHints) -> Bundle:
    """The bundle of an export of ours, of MLflow's runs, or of others' results with their table of datasets."""
    usual_counts = results.parent / DATASETS_FILE
    if results.name != RESULTS_FILE or not (results.parent / INDEX_FILE).is_file():
        table = read_strictly(results, options)
        if is_mlflow_export(table):
            return read_mlflow_export(table, hints, read_sizes(counts) if counts else {})
        if not (counts or usual_counts.exists()):
            if not (table.has("dataset") and table.has("algorithm")):
                cause = f"{results.name} is no export of MLflow's runs, and lacks the columns dataset and algorithm."
                raise MetalError(cause, "Give it those columns, or keep MLflow's with the run's id and its status")
            remedy = Remedy("Give a table with the columns dataset, n_examples and n_classes", "datasets", "FILE")
            raise MetalError(f"{results.name} does not say how large its datasets are.", remedy)
    if hints != NO_HINTS:
        cause = f"{results.name} is no export of MLflow's runs, which alone take a name, examples, columns or aliases."
        raise MetalError(cause, "Leave those out")
    return read_bundle(results, counts or usual_counts, options)


def export(
    knowledge_base: KnowledgeBase,
    folder: Path,
    *,
    only: Sequence[str] = (),
    anonymous: bool = False,
    measurements_only: bool = False,
    force: bool = False,
) -> Exported:
    """What was written as files in `folder`: the datasets that `only` names, or all. `force` replaces files there.

    An `anonymous` export holds what was learned, by default on the user's own datasets, and nothing that names them.
    """
    with knowledge_base.store.read() as db:
        if only:
            records = list({record.id: record for record in (datasets.find(db, name) for name in only)}.values())
        else:
            records = datasets.select(db, "origin = 'own'" if anonymous else "1")
        if measurements_only:
            if only and (unmeasured := [record.name for record in records if not record.canonical]):
                raise MetalError(f"Not measured with every algorithm: {listed(unmeasured)}.", "Use metal measure first")
            records = [record for record in records if record.canonical]
        if anonymous:
            bundle = anonymise(db, records)
        else:
            bundle = collect_bundle(db, records, measurements_only=measurements_only, is_part=bool(only))
    if anonymous and not bundle.items:
        cause = " ".join(["There is nothing to share.", *bundle.notes])
        raise MetalError(cause, "Try some algorithms on a table of your own first")
    files = export_files(bundle)
    # A full export holds paths and notes, and so is as private as the knowledge base.
    mode = stat.S_IMODE(knowledge_base.path.stat().st_mode) | stat.S_IWUSR if bundle.is_full_export else None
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
    return Exported(len(bundle.items), tuple(bundle.notes))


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
