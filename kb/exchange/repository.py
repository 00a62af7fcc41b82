"""The shipped repository, and how a newer one merges into a knowledge base."""

import json
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from kb.exchange.bundle import DATASETS_FILE, INDEX_FILE, RESULTS_FILE, BundledDataset
from kb.store import datasets, runs, settings
from kb.store.database import Store

FOLDER = Path(__file__).parent.parent / "repository"
VERSION_SETTING = "repository_version"


def version() -> str:
    """When the repository was exported, so that a later one sorts after."""
    return json.loads((FOLDER / INDEX_FILE).read_bytes())["version"]


def update(store: Store) -> None:
    """A knowledge base that began empty has no version, and is left alone."""
    with store.read() as db:
        if not (_is_behind(db) and store.is_writable):
            return
    with store.write() as db:
        if _is_behind(db):
            merge(db)


def merge(db: Database) -> None:
    """Replace what was shipped before, and keep all that the user made, renamed or forgot."""
    from kb.exchange.reading import read_bundle

    bundle = read_bundle(FOLDER / RESULTS_FILE, FOLDER / DATASETS_FILE)
    runs.add_algorithms(db, bundle.algorithms.values())
    for name, known in runs.algorithms(db).items():
        if name in bundle.algorithms:
            runs.update_algorithm(db, replace(known, title=bundle.algorithms[name].title))
    runs.add_environments(db, bundle.environments)
    datasets.withdraw_shipped(db, {item.record.fingerprint for item in bundle.items})
    forgotten = datasets.forgotten(db)
    for item in bundle.items:
        if item.record.fingerprint not in forgotten:
            _merge_dataset(db, item)
    settings.save_values(db, {VERSION_SETTING: version()})


def _is_behind(db: Database) -> bool:
    held = settings.values(db).get(VERSION_SETTING)
    return held is not None and held < version()


def _merge_dataset(db: Database, item: BundledDataset) -> None:
    record, stored = replace(item.record, origin="shipped"), datasets.with_fingerprint(db, item.record.fingerprint)
    if stored is None and (namesake := datasets.named(db, record.name)) and namesake.origin == "shipped":
        stored = namesake  # the reader now uses more of its columns, which changes the fingerprint
    if stored is None:
        record = replace(record, name=datasets.free_name(db, record.name))
    elif stored.origin == "shipped":
        record = replace(record, id=stored.id, name=stored.name, request=stored.request)
    else:
        return
    dataset_id = datasets.save(db, record)
    runs.withdraw_shipped(db, dataset_id)
    runs.add(db, dataset_id, (replace(run, origin="shipped") for run in item.runs))
