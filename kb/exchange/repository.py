"""The shipped repository, and how a newer one merges into a knowledge base."""

import csv
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from kb.exchange.bundle import (
    DATASETS_FILE,
    INDEX_FILE,
    RECORD_COLUMNS,
    RESULTS_FILE,
    RUN_COLUMNS,
    SPREAD_SUFFIX,
    Bundle,
    BundledDataset,
)
from kb.store import datasets, runs, settings
from kb.store.database import Store
from kb.types.datasets import DatasetRecord
from kb.types.recipes import Recipe
from kb.types.runs import PROVENANCE, AlgorithmRecord, Measurement, Run
from kb.types.spreadsheet import unguarded

FOLDER = Path(__file__).parent.parent / "repository"
VERSION_SETTING = "repository_version"

_COUNTS = {"canonical", "md1_version", "rows", "folds", "trial"}
_TEXTS = (
    {"dataset", "algorithm", *RECORD_COLUMNS, *RUN_COLUMNS, *PROVENANCE, "recipe", "code"} - _COUNTS - {"time_limit"}
)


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
    bundle = read()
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


def read() -> Bundle:
    """Every first use waits for this, so it skips the checks that users' files get, which take ten times as long."""
    index = json.loads((FOLDER / INDEX_FILE).read_bytes())
    items = {record.name: BundledDataset(record, DATASETS_FILE) for record in map(_record, _rows(DATASETS_FILE))}
    for cells in _rows(RESULTS_FILE):
        items[cells.pop("dataset")].runs.append(_run(cells))
    for item in items.values():
        item.mark_if_panel()
    algorithms = {fields["name"]: AlgorithmRecord(**fields) for fields in index["algorithms"]}
    return Bundle(list(items.values()), algorithms, index["environments"])


def _rows(file: str) -> Iterator[dict[str, Any]]:
    """The cells that are not empty."""
    with (FOLDER / file).open(encoding="utf-8", newline="") as lines:
        header = next(rows := csv.reader(lines))
        for row in rows:
            yield {
                name: unguarded(cell) if name in _TEXTS else int(cell) if name in _COUNTS else float(cell)
                for name, cell in zip(header, row, strict=True)
                if cell
            }


def _record(cells: dict[str, Any]) -> DatasetRecord:
    cells |= {"canonical": True, "origin": "shipped"}
    fields = {name: cells.pop(name, None) for name in RECORD_COLUMNS}
    name = cells.pop("dataset")
    known = {key: int(value) if key.startswith("n_") else value for key, value in cells.items()}
    return DatasetRecord(name=name, characteristics=known, **fields)


def _run(cells: dict[str, Any]) -> Run:
    cells |= {"origin": "shipped", "trial": False}
    fields = {name: cells.pop(name) for name in ("algorithm", *RUN_COLUMNS) if name in cells}
    provenance = {name: cells.pop(name) for name in PROVENANCE if name in cells}
    recipe = Recipe(cells.pop("recipe", ""), code=cells.pop("code", ""))
    spread = {name.removesuffix(SPREAD_SUFFIX): cells.pop(name) for name in list(cells) if name.endswith(SPREAD_SUFFIX)}
    return Run(Measurement(values=cells, spread=spread, **fields), recipe=recipe, **provenance)


def _is_behind(db: Database) -> bool:
    held = settings.values(db).get(VERSION_SETTING)
    return held is not None and held < version()


def _merge_dataset(db: Database, item: BundledDataset) -> None:
    record = item.record
    stored = datasets.with_fingerprint(db, item.record.fingerprint)
    if stored is None and (namesake := datasets.named(db, record.name)) and namesake.origin == "shipped":
        stored = namesake  # the reader now uses more of its columns, which changes the fingerprint
    if stored is None:
        record = replace(record, name=datasets.free_name(db, record.name))
    elif stored.origin == "shipped":
        shipped = {name: getattr(record, name) for name in (*RECORD_COLUMNS, "characteristics")}
        record = replace(stored, **shipped)
    else:
        return
    dataset_id = datasets.save(db, record)
    runs.withdraw_shipped(db, dataset_id)
    runs.add(db, dataset_id, item.runs)
