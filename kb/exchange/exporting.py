"""Write a knowledge base as a folder of files that `import` reads back."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from sqlite_utils import Database

from kb.characteristics.names import MEANINGS
from kb.criteria import MEASURED
from kb.exchange import bundle, personal
from kb.files import cannot_write, replacing
from kb.spreadsheet import to_csv
from kb.store import datasets, results
from kb.store.database import Store
from kb.store.datasets import Record
from kb.store.results import Result
from kb.store.rows import now
from solver.errors import MetalError

_SHARED_DIGITS = 6


def export(store: Store, folder: Path, *, measurements_only: bool = False, overwrite: bool = False) -> int:
    """The number of datasets written. `measurements_only` gives a repository: nothing personal, and no paths."""
    with store.read() as db:
        records = datasets.select(db, "canonical" if measurements_only else "1")
        files = _files(db, records, measurements_only)
    if not overwrite and (taken := [name for name in files if (folder / name).exists()]):
        raise MetalError(f"{folder} already holds {taken[0]}. Choose another folder, or add --force to replace it.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    with ExitStack() as drafts:  # no file takes its place until all are written
        for name, text in files.items():
            drafts.enter_context(replacing(folder / name)).write_bytes(text.encode())
    return len(records)


def _files(db: Database, records: list[Record], measurements_only: bool) -> dict[str, str]:
    stored = results.select(db, "NOT trial" if measurements_only else "1")
    runs = [_result_row(record, result, measurements_only) for record in records for result in stored[record.id]]
    used = {run["environment"] for run in runs}
    index = {
        "format": bundle.FORMAT,
        "version": now(),
        "datasets": len(records),
        "results": len(runs),
        "environments": {key: found for key, found in results.environments(db).items() if key in used},
        "algorithms": [asdict(algorithm) for algorithm in results.algorithms(db).values()],
    }
    if not measurements_only:
        index["personal"] = personal.dump(db, records)
    described = [
        {"dataset": record.name, **{c: getattr(record, c) for c in bundle.RECORD_COLUMNS}, **record.characteristics}
        for record in records
    ]
    run_columns = ("dataset", "algorithm", *bundle.RUN_COLUMNS, *MEASURED, *bundle.PROVENANCE_COLUMNS)
    return {
        bundle.DATASETS_FILE: _csv(described, ("dataset", *bundle.RECORD_COLUMNS, *MEANINGS)),
        bundle.RESULTS_FILE: _csv(runs, run_columns),
        bundle.INDEX_FILE: json.dumps(index, indent=1, ensure_ascii=False, allow_nan=False) + "\n",
    }


def _result_row(record: Record, result: Result, shorten: bool) -> dict[str, object]:
    taken = result.measurement
    numbers = {**taken.values, **{name + bundle.SPREAD_SUFFIX: value for name, value in taken.spread.items()}}
    return {
        "dataset": record.name,
        **{column: getattr(taken, column) for column in ("algorithm", *bundle.RUN_COLUMNS)},
        **{column: getattr(result, column) for column in bundle.PROVENANCE_COLUMNS},
        **{name: float(f"{value:.{_SHARED_DIGITS}g}") if shorten else value for name, value in numbers.items()},
    }


def _csv(rows: Sequence[Mapping[str, object]], order: Iterable[str]) -> str:
    present = {"dataset"}.union(*rows)
    header = list(dict.fromkeys([*(name for name in order if name in present), *sorted(present)]))
    cells = ([row.get(name) for name in header] for row in rows)
    return to_csv(header, ([int(cell) if isinstance(cell, bool) else cell for cell in row] for row in cells))
