"""A knowledge base as files that `import` reads back."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from sqlite_utils import Database

from kb.exchange import bundle, personal
from kb.exchange.bundle import Bundle, BundledDataset
from kb.store import runs
from kb.store.rows import as_json
from kb.types.characteristics import MEANINGS, PANEL_MEANINGS
from kb.types.criteria import MEASURED
from kb.types.datasets import DatasetRecord, now
from kb.types.runs import PROVENANCE, Run
from kb.types.spreadsheet import to_csv

_SHARED_DIGITS = 6


def collect_bundle(db: Database, records: list[DatasetRecord], *, measurements_only: bool, is_part: bool) -> Bundle:
    """The datasets with all that is stored of them. One that `is_part` of the knowledge base tells of no others.

    `measurements_only` gives a repository: the runs that stand, and nothing personal.
    """
    stored = runs.standing(db, "NOT trial") if measurements_only else runs.history(db)
    items = [BundledDataset(record, "", stored[record.id]) for record in records]
    used = {name for item in items for run in item.runs for name in (run.algorithm, *run.recipe.members)}
    algorithms = {name: each for name, each in runs.algorithms(db).items() if name in used or not is_part}
    made = None if measurements_only else personal.dump(db, records, is_part=is_part)
    return Bundle(items, algorithms, runs.environments(db), made)


def export_files(shared: Bundle) -> dict[str, str]:
    """The text of each file, by its name."""
    records = [item.record for item in shared.items]
    shorten = not shared.is_full_export
    results = [_result_row(item.record, run, shorten) for item in shared.items for run in item.runs]
    used = {result["environment"] for result in results}
    index = {
        "format": bundle.FORMAT,
        "version": now(),
        "datasets": len(records),
        "results": len(results),
        "environments": {key: found for key, found in shared.environments.items() if key in used},
        "algorithms": [asdict(algorithm) for algorithm in shared.algorithms.values()],
    }
    if shared.is_full_export:
        index["personal"] = shared.personal
    if shared.is_anonymous:
        index["anonymous"] = {record.name: asdict(record.goal) for record in records}
    described = [
        {"dataset": record.name, **{c: getattr(record, c) for c in bundle.RECORD_COLUMNS}, **record.characteristics}
        for record in records
    ]
    run_columns = ("dataset", "algorithm", *bundle.RUN_COLUMNS, *MEASURED, "recipe", *PROVENANCE)
    return {
        bundle.DATASETS_FILE: _csv(described, ("dataset", *bundle.RECORD_COLUMNS, *MEANINGS, *PANEL_MEANINGS)),
        bundle.RESULTS_FILE: _csv(results, run_columns),
        bundle.INDEX_FILE: json.dumps(index, indent=1, allow_nan=False) + "\n",
    }


def _result_row(record: DatasetRecord, run: Run, shorten: bool) -> dict[str, object]:
    taken = run.measurement
    numbers = {**taken.values, **{name + bundle.SPREAD_SUFFIX: value for name, value in taken.spread.items()}}
    nested = {"members": run.recipe.members, "by_fold": taken.by_fold, "scores": taken.scores}
    return {
        "dataset": record.name,
        **{column: getattr(taken, column) for column in ("algorithm", *bundle.RUN_COLUMNS)},
        **{column: getattr(run, column) for column in PROVENANCE},
        "recipe": run.recipe.version,
        **{name: text for name, text in (("loss", run.recipe.loss), ("code", run.recipe.code)) if text},
        **{name: as_json(value) for name, value in nested.items() if value},
        **{name: float(f"{value:.{_SHARED_DIGITS}g}") if shorten else value for name, value in numbers.items()},
    }


def _csv(rows: Sequence[Mapping[str, object]], order: Iterable[str]) -> str:
    present = {"dataset"}.union(*rows)
    header = list(dict.fromkeys([*(name for name in order if name in present), *sorted(present)]))
    cells = ([row.get(name) for name in header] for row in rows)
    return to_csv(header, ([int(cell) if isinstance(cell, bool) else cell for cell in row] for row in cells))
