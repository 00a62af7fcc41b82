"""Datasets, their characteristics and their measurements as tables."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from kb.base import Listing
from kb.characteristics.names import MEANINGS
from kb.criteria import COSTS, METRICS, in_human_units, plain_name
from kb.data.model import Dataset
from kb.measuring.job import Measurement
from metal_tui.output.advice import cost_field
from metal_tui.output.sheet import Field, Sheet, fixed

_SHORT_NAMES = {"balanced_accuracy": "Balanced", "roc_auc": "AUC"}


def listing_sheet(listings: Sequence[Listing]) -> Sheet:
    fields = [
        Field("name", "Name"),
        Field("task", "Task"),
        Field("n_examples", "Rows"),
        Field("n_attributes", "Cols"),
        Field("canonical", "Measured"),
        Field("reliability", "Rel", fixed(2)),
        Field("quality", "Qual", fixed(2)),
        Field("origin"),
        Field("updated_at"),
    ]
    return Sheet("Datasets", fields, [vars(listing) for listing in listings])


def columns_sheet(dataset: Dataset) -> Sheet:
    fields = [Field("name", "Column"), Field("role", "Role"), Field("reason", "Why"), Field("unsure")]
    title = f"{dataset.name}: {dataset.task} of {dataset.target}"
    return Sheet(title, fields, [vars(column) for column in dataset.columns])


def characteristics_sheet(characteristics: Mapping[str, float]) -> Sheet:
    fields = [Field("characteristic", "Characteristic"), Field("value", "Value"), Field("meaning", "Meaning")]
    rows = [{"characteristic": n, "value": v, "meaning": MEANINGS.get(n, "")} for n, v in characteristics.items()]
    return Sheet("Characteristics", fields, rows)


def measurements_sheet(dataset: str, task: str, measurements: Iterable[Measurement]) -> Sheet:
    """The most accurate first."""
    ordered = sorted(measurements, key=lambda taken: -taken.values.get("accuracy", -2))
    rows = [{"dataset": dataset, **vars(taken), **taken.values} for taken in ordered]

    def metric_field(metric: str) -> Field:
        heading = _SHORT_NAMES.get(metric, plain_name(metric, task).capitalize())
        return Field(metric, heading if any(metric in row for row in rows) else None, partial(in_human_units, metric))

    fields = [
        Field("dataset"),
        Field("algorithm", "Algorithm"),
        *map(metric_field, METRICS),
        *map(cost_field, COSTS),
        Field("status", "Status", lambda status: status.replace("_", " ")),
        *map(Field, ("train_accuracy", "rows", "folds", "detail")),
    ]
    return Sheet(f"Measurements on {dataset}", fields, rows)
