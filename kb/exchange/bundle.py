"""Datasets and results on their way between files and the store."""

from dataclasses import dataclass, field, replace
from typing import Any

from kb.types.characteristics import describes_panel
from kb.types.datasets import DatasetRecord
from kb.types.metrics import MASE
from kb.types.request import Goal
from kb.types.runs import AlgorithmRecord, Run
from solver.errors import Note

DATASETS_FILE = "datasets.csv"
RESULTS_FILE = "results.csv"
INDEX_FILE = "knowledge.json"
FORMAT = 4

RECORD_COLUMNS = ("task", "canonical", "origin", "fingerprint", "family", "source", "md1_version")
RUN_COLUMNS = ("status", "rows", "folds", "detail")
SPREAD_SUFFIX = "_sd"


@dataclass
class BundledDataset:
    """`place` names the file and line, for messages."""

    record: DatasetRecord
    place: str
    runs: list[Run] = field(default_factory=list)

    def mark_if_panel(self) -> None:
        """Give a dataset that was measured as a panel the goal that says so. The files hold no goals."""
        is_described = self.record.canonical and describes_panel(self.record.characteristics)
        if is_described and any(MASE.key in run.measurement.values and not run.trial for run in self.runs):
            self.record = replace(self.record, goal=Goal(panel_series=()))


@dataclass
class Bundle:
    """`personal` holds advice, ratings and profiles, and is there only in a full export."""

    items: list[BundledDataset] = field(default_factory=list)
    algorithms: dict[str, AlgorithmRecord] = field(default_factory=dict)
    environments: dict[str, dict[str, str]] = field(default_factory=dict)
    personal: dict[str, Any] | None = None
    export_format: int = 0  # 0 for tables that others made
    notes: list[Note] = field(default_factory=list)
    is_anonymous: bool = False

    @property
    def is_full_export(self) -> bool:
        return self.personal is not None

    def algorithms_for(self, task: str) -> set[str]:
        return {run.algorithm for item in self.items if item.record.task == task for run in item.runs if not run.trial}
