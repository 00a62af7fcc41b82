"""Read a table of datasets and a long table of results, whether others' or an export of ours."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import msgspec

from kb.exchange.anonymous import identify
from kb.exchange.bundle import FORMAT, INDEX_FILE, SPREAD_SUFFIX, Bundle, BundledDataset
from kb.exchange.formats import upgraded
from kb.exchange.lines import ImportLine, read_lines
from kb.exchange.scales import on_common_scale
from kb.types.characteristics import MEANINGS
from kb.types.criteria import COSTS, MEASURED
from kb.types.datasets import DatasetRecord, RecordOrigin, checked_name
from kb.types.estimates import Score
from kb.types.recipes import Recipe
from kb.types.request import NO_OPTIONS, Goal, ReadOptions
from kb.types.runs import AlgorithmRecord, Measurement, Run, Status
from kb.types.table import TASKS, Task
from solver.errors import MetalError, Note
from solver.names import find_name, quoted

_OUR_FILES = ReadOptions(encoding="utf-8", separator=",", header_row=1, decimal=".")
_TASK_WORDS: dict[str, Task] = {task: task for task in TASKS} | dict.fromkeys(("binary", "multiclass"), TASKS[0])
_NESTED = {"members": dict[str, float], "by_fold": dict[str, list[float]], "scores": dict[str, Score]}
_ERRORS = ("error", "error_rate")


def read_bundle(results_path: Path, datasets_path: Path, options: ReadOptions = NO_OPTIONS) -> Bundle:
    folder = results_path.parent
    bundle = Bundle()
    with refusing_damage(folder):
        if index := _read_index(folder / INDEX_FILE):
            algorithms = {fields["name"]: AlgorithmRecord(**fields) for fields in index["algorithms"]}
            bundle = Bundle([], algorithms, dict(index["environments"]), index.get("personal"), index["format"])
            bundle.is_anonymous = "anonymous" in index
    if index and options == NO_OPTIONS:
        options = _OUR_FILES
    items: dict[str, BundledDataset] = {}
    if index.get("datasets") != 0:
        items = _read_datasets(bundle, datasets_path, options)
    if index.get("results") != 0:
        _read_results(bundle, items, results_path, options)
    for item in items.values():
        if bundle.is_anonymous:
            with refusing_damage(folder):
                goal = msgspec.convert(index["anonymous"][item.record.name], Goal)
            item.record = replace(item.record, goal=goal, fingerprint=identify(item.record))
        item.mark_if_panel()
    if not (bundle.is_full_export or bundle.is_anonymous):
        items = {name: item for name, item in items.items() if _can_be_ranked(item)}
        if not items:
            raise MetalError(f"{results_path.name} has no dataset with results for two algorithms or more.")
        if left_out := len(bundle.items) - len(items):
            bundle.notes.append(Note(f"Datasets left out, for want of results for two algorithms: {left_out}."))
        bundle.items = list(items.values())
    with refusing_damage(folder):
        return upgraded(bundle)


def read_sizes(path: Path) -> dict[str, float]:
    """Each dataset's number of rows by its name, from a table of datasets."""
    items = _read_datasets(Bundle(), path, NO_OPTIONS)
    return {item.record.name: item.record.characteristics["n_examples"] for item in items.values()}


@contextmanager
def refusing_damage(folder: Path) -> Iterator[None]:
    """For code that relies on the shape of an export's index."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        remedy = "Export again, or delete it to import the results alone"
        raise MetalError(f"{folder / INDEX_FILE} is damaged.", remedy) from error


def _read_index(path: Path) -> dict[str, Any]:
    """What an export says of itself; empty for others' tables."""
    index = json.loads(path.read_bytes()) if path.is_file() else {}
    if index and index["format"] > FORMAT:
        raise MetalError(f"{path} was written by a newer METAL.", "Upgrade METAL to import it")
    return index


def _read_datasets(bundle: Bundle, path: Path, options: ReadOptions) -> dict[str, BundledDataset]:
    texts = ("task", "problem_type", "origin", "fingerprint", "family", "source")
    numbers = ("canonical", "md1_version", *MEANINGS)
    rows, notes = read_lines(path, options, keys=("dataset",), texts=texts, numbers=numbers)
    items: dict[str, BundledDataset] = {}
    for row in rows:
        record = _record(row, bundle)
        if (key := record.name if bundle.export_format else record.name.casefold()) in items:
            raise row.refusal(f"{quoted(record.name)} is listed twice.", "Keep one row for each dataset")
        items[key] = BundledDataset(record, row.place)
    bundle.items = list(items.values())
    bundle.notes = bundle.notes + notes
    return items


def _record(row: ImportLine, bundle: Bundle) -> DatasetRecord:
    known = {name: int(v) if name.startswith("n_") and v.is_integer() else v for name, v in row.numbers.items()}
    canonical = known.pop("canonical", 1)
    version = known.pop("md1_version", None)
    if known.get("n_examples", 0) < 1:
        raise row.refusal("n_examples is missing or below 1.", "Give each dataset's number of rows")
    if negative := [name for name, value in known.items() if name.startswith("n_") and value < 0]:
        raise row.refusal(f"{negative[0]} is negative.")
    has_no_classes = known.get("n_classes", 0) == 0
    column = "task" if "task" in row.texts else "problem_type"
    task = _TASK_WORDS[row.choice(column, _TASK_WORDS, "regression" if has_no_classes else "classification")]
    if task == "regression":
        known.pop("n_classes", None)
    return DatasetRecord(
        name=checked_name(row.texts["dataset"]),
        task=task,
        characteristics=known,
        md1_version=None if version is None else int(version),
        canonical=bool(canonical) or not (bundle.is_full_export or bundle.is_anonymous),
        origin=_origin(row, bundle),
        fingerprint=row.texts.get("fingerprint"),
        family=row.texts.get("family"),
        source=row.texts.get("source"),
    )


def _read_results(bundle: Bundle, items: dict[str, BundledDataset], path: Path, options: ReadOptions) -> None:
    texts: tuple[str, ...] = ("status", "detail", "origin", "environment")
    if bundle.export_format:
        texts += ("recipe", "loss", "code", "split", "problem", "taken_at", *_NESTED)
    numbers = ("rows", "folds", "trial", "time_limit", "understandability", *MEASURED, *_ERRORS)
    rows, notes = read_lines(path, options, keys=("dataset", "algorithm"), texts=texts, numbers=numbers)
    task_of = {row.place: _item_of(row, items).record.task for row in rows}
    bundle.notes += notes + on_common_scale(rows, task_of, is_export=bool(bundle.export_format))
    spellings = {name.casefold(): name for name in bundle.algorithms}
    seen: dict[tuple[str, str, bool], str] = {}
    for row in rows:
        item = _item_of(row, items)
        typed = checked_name(row.texts["algorithm"])
        algorithm = spellings.setdefault(typed.casefold(), typed)
        level = row.numbers.pop("understandability", None)
        if level not in (None, 0, 1, 2):
            raise row.refusal("understandability must be 0, 1 or 2.")
        run = _run(row, algorithm, bundle)
        if run is None:
            continue
        earlier = seen.setdefault((item.record.name, algorithm, run.trial), row.place)
        if earlier != row.place and not bundle.is_full_export:  # only a full export holds runs that no longer stand
            raise row.refusal(f"{quoted(algorithm)} on this dataset stands at {earlier} too.", "Average the runs first")
        known = bundle.algorithms.get(algorithm) or AlgorithmRecord(algorithm, algorithm)
        bundle.algorithms[algorithm] = known if level is None else replace(known, understandability=int(level))
        item.runs.append(run)


def _item_of(row: ImportLine, items: dict[str, BundledDataset]) -> BundledDataset:
    name = " ".join(row.texts["dataset"].split())
    try:
        return items.get(name) or items.get(name.casefold()) or items[find_name(name, items, "dataset")]
    except MetalError as error:
        raise row.refusal(error.note, "Give every dataset a row in the table of datasets") from error


def _run(row: ImportLine, algorithm: str, bundle: Bundle) -> Run | None:
    """None for an empty row, which stands for a run that is unknown."""
    values = dict(row.numbers)
    rows, folds, trial, time_limit = (values.pop(name, None) for name in ("rows", "folds", "trial", "time_limit"))
    spread = {name: values.pop(name + SPREAD_SUFFIX) for name in list(values) if name + SPREAD_SUFFIX in values}
    if negative := [name for name in (*COSTS, *_ERRORS) if values.get(name, 0) < 0]:
        raise row.refusal(f"{negative[0]} is negative.", "Correct the cell, or leave it empty")
    status = row.choice("status", get_args(Status), "ok")
    if status != "ok":
        values = {}
        spread = {}
    elif not values:
        return None
    detail = row.texts.get("detail", "")
    by_fold = _nested(row, "by_fold")
    environment = row.texts.get("environment")
    version, loss, code = (row.texts.get(part, "") for part in ("recipe", "loss", "code"))
    return Run(
        Measurement(
            algorithm, status, values, spread, _count(rows), _count(folds), detail, by_fold, _nested(row, "scores")
        ),
        origin=_origin(row, bundle),
        trial=bool(trial),
        recipe=Recipe(version, loss, code, _nested(row, "members")),
        split=row.texts.get("split", ""),
        environment=environment if environment in bundle.environments else None,
        time_limit=time_limit,
        taken_at=row.texts.get("taken_at"),
        problem=row.texts.get("problem", ""),
    )


def _nested(row: ImportLine, column: str) -> Any:
    try:
        return msgspec.json.decode(row.texts.get(column, "{}"), type=_NESTED[column])
    except msgspec.DecodeError as error:
        raise row.refusal(f"{column} is damaged.", "Export again, or empty that cell") from error


def _count(number: float | None) -> int | None:
    return None if number is None or number < 1 else int(number)


def _origin(row: ImportLine, bundle: Bundle) -> RecordOrigin:
    return row.choice("origin", get_args(RecordOrigin), "own") if bundle.is_full_export else "imported"


def _can_be_ranked(item: BundledDataset) -> bool:
    return sum(run.measurement.status == "ok" and not run.trial for run in item.runs) >= 2
