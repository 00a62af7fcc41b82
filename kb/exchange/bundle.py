"""Datasets and results on their way between files and the store."""

from dataclasses import dataclass, field
from typing import Any

from kb.store.datasets import Record
from kb.store.results import AlgorithmRecord, Result

DATASETS_FILE = "datasets.csv"
RESULTS_FILE = "results.csv"
INDEX_FILE = "knowledge.json"
FORMAT = 1

RECORD_COLUMNS = ("task", "canonical", "origin", "fingerprint", "family", "source", "md1_version")
RUN_COLUMNS = ("status", "rows", "folds", "detail")
PROVENANCE_COLUMNS = ("origin", "trial", "time_limit", "environment")
SPREAD_SUFFIX = "_sd"


@dataclass
class Item:
    """`place` names the file and line, for messages."""

    record: Record
    place: str
    results: list[Result] = field(default_factory=list)


@dataclass
class Bundle:
    """`personal` holds advice, ratings and profiles, and is there only in a full export."""

    items: list[Item] = field(default_factory=list)
    algorithms: dict[str, AlgorithmRecord] = field(default_factory=dict)
    environments: dict[str, dict[str, str]] = field(default_factory=dict)
    personal: dict[str, Any] | None = None
    is_export: bool = False
    notes: list[str] = field(default_factory=list)

    def algorithms_for(self, task: str) -> set[str]:
        runs = (result for item in self.items if item.record.task == task for result in item.results)
        return {result.measurement.algorithm for result in runs if not result.trial}
