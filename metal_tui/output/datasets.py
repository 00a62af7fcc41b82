"""Datasets, their characteristics and their measurements as tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kb.types.characteristics import MEANINGS, PANEL_MEANINGS
from kb.types.criteria import COSTS, SHARES, in_human_units, plain_name
from kb.types.datasets import Listing, rating_text
from kb.types.metrics import MASE, METRICS
from kb.types.runs import PROVENANCE, Measurement, Run
from kb.types.table import Table
from metal_tui.output.advice import cost_field
from metal_tui.output.sheet import Field, Sheet, fixed

_OTHER_METRICS = [metric.key for metric in METRICS.values() if metric.key not in SHARES]
_SHORT_NAMES = {"balanced_accuracy": "Balanced", "roc_auc": "AUC"}


def listing_sheet(listings: Sequence[Listing]) -> Sheet:
    fields = [
        Field("name", "Name"),
        Field("task", "Task"),
        Field("n_examples", "Rows"),
        Field("n_attributes", "Cols"),
        Field("canonical", "Measured"),
        Field("reliability", "Rel", fixed(2)),
        Field("quality", "Rating", rating_text),
        Field("origin"),
        Field("updated_at"),
        Field("n_series"),
    ]
    return Sheet("Datasets", fields, [vars(listing) for listing in listings])


def columns_sheet(table: Table) -> Sheet:
    fields = [Field("name", "Column"), Field("role", "Role"), Field("reason", "Why"), Field("unsure")]
    title = f"{table.name}: {table.task} of {table.target}"
    return Sheet(title, fields, [vars(column) for column in table.columns])


def characteristics_sheet(characteristics: Mapping[str, float]) -> Sheet:
    fields = [Field("characteristic", "Characteristic"), Field("value", "Value"), Field("meaning", "Meaning")]
    meanings = MEANINGS | PANEL_MEANINGS
    rows = [{"characteristic": n, "value": v, "meaning": meanings.get(n, "")} for n, v in characteristics.items()]
    return Sheet("Characteristics", fields, rows)


def measurements_sheet(dataset: str, task: str, measurements: Iterable[Measurement]) -> Sheet:
    return _measurements_sheet(dataset, task, [{**vars(taken), **taken.values} for taken in measurements])


def runs_sheet(dataset: str, task: str, runs: Iterable[Run]) -> Sheet:
    """The newest run of each algorithm with each recipe, split and machine."""
    newest = {(run.algorithm, run.trial, str(run.recipe), run.split, run.environment): run for run in runs}.values()
    rows = [
        {**vars(run), "recipe": str(run.recipe), **vars(run.measurement), **run.measurement.values} for run in newest
    ]
    sheet = _measurements_sheet(dataset, task, rows)
    has_splits = len({run.split for run in newest}) > 1
    provenance = [Field(key, "Folds" if key == "split" and has_splits else None) for key in ("recipe", *PROVENANCE)]
    return replace(sheet, fields=[*sheet.fields, *provenance])


def _measurements_sheet(dataset: str, task: str, rows: list[dict[str, Any]]) -> Sheet:
    """The most accurate first."""
    rows = [{"dataset": dataset, **row} for row in rows]
    rows.sort(key=lambda row: (row.get(MASE.key, math.inf), -row.get("accuracy", -2)))
    is_of_panel = any(MASE.key in row for row in rows)

    def metric_field(metric: str) -> Field:
        heading = _SHORT_NAMES.get(metric, plain_name(metric, task).capitalize())
        return Field(metric, heading if any(metric in row for row in rows) else None, partial(in_human_units, metric))

    fields = [
        Field("dataset"),
        Field("algorithm", "Algorithm"),
        *map(metric_field, SHARES),
        *map(cost_field, COSTS),
        Field("status", "Status", lambda status: status.replace("_", " ")),
        *map(
            Field,
            ("train_accuracy", "rows", "folds", "detail", *_OTHER_METRICS, "latency", "train_memory"),
        ),
    ]
    if is_of_panel:  # R² is near 1 for any forecast of series that differ in size
        shown = {"accuracy": Field("accuracy"), MASE.key: replace(metric_field(MASE.key), heading=MASE.title)}
        fields = [shown.get(field.key, field) for field in fields]
    return Sheet(f"Measurements on {dataset}", fields, rows)
