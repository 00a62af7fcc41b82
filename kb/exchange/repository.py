"""The shipped repository, and how a newer one merges into a knowledge base."""

import json
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from kb.exchange.bundle import DATASETS_FILE, INDEX_FILE, RESULTS_FILE, Item
from kb.store import datasets, results
from kb.store.database import Store
from kb.store.rows import put_setting, setting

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
    results.add_algorithms(db, bundle.algorithms.values())
    results.add_environments(db, bundle.environments)
    _drop_withdrawn(db, {item.record.fingerprint for item in bundle.items})
    forgotten = {fingerprint for (fingerprint,) in db.execute("SELECT fingerprint FROM forgotten")}
    for item in bundle.items:
        if item.record.fingerprint not in forgotten:
            _merge_dataset(db, item)
    put_setting(db, VERSION_SETTING, version())


def _is_behind(db: Database) -> bool:
    held = setting(db, VERSION_SETTING)
    return held is not None and held < version()


def _merge_dataset(db: Database, item: Item) -> None:
    record, stored = replace(item.record, origin="shipped"), datasets.with_fingerprint(db, item.record.fingerprint)
    if stored is None:
        record = replace(record, name=datasets.free_name(db, record.name))
    elif stored.origin == "shipped":
        record = replace(record, id=stored.id, name=stored.name, request=stored.request)
    else:
        return
    dataset_id = datasets.save(db, record)
    db.execute("DELETE FROM md2 WHERE dataset_id = ? AND origin = 'shipped'", [dataset_id])
    results.save(db, dataset_id, (replace(result, origin="shipped") for result in item.results), on_conflict="IGNORE")


def _drop_withdrawn(db: Database, shipped: set[str | None]) -> None:
    """A dataset that is shipped no more stays only if something of the user's refers to it."""
    untouched = """origin = 'shipped'
        AND id NOT IN (SELECT dataset_id FROM ratings UNION SELECT dataset_id FROM md2 WHERE origin != 'shipped')
        AND NOT EXISTS (SELECT 1 FROM flat_weights WHERE canonical_id = overview.id)
        AND NOT EXISTS (SELECT 1 FROM neighbours WHERE neighbour_id = overview.id)"""
    for record in datasets.select(db, untouched):
        if record.fingerprint not in shipped:
            db.execute("DELETE FROM datasets WHERE id = ?", [record.id])
