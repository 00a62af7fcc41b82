"""The imported MLflow runs that bear on a table. They name no columns, so they are found by the table's name."""

import re
from collections.abc import Iterable

from sqlite_utils import Database

from kb.store import datasets
from kb.types.datasets import DatasetRecord
from kb.types.exchange import MLFLOW
from kb.types.metrics import Metric
from solver.names import loose

_DATE = r"(?<!\d)(q\d[-_ ]?)?(19|20)\d\d([-_. ]?(\d\d|[qhw]\d\d?)){0,2}(?!\d)"  # a year, or a part of one
_VERSION = r"(?<![a-z])v\d+(?![a-z])"
_EDITION = re.compile(rf"(?i){_DATE}|{_VERSION}|-{MLFLOW}(-\d+)?$")


def find_imported_history(
    db: Database, record: DatasetRecord, metric: Metric, names: Iterable[str]
) -> list[DatasetRecord]:
    """The MLflow datasets that have one of these names but for its date, the latest name first.

    Their runs are taken to be trained for the usual losses on plain rows, and say nothing of other goals.
    """
    goal = record.goal
    is_plain = not (goal.is_panel or goal.quantile or goal.amount_columns or goal.monotone_columns or goal.protected)
    if not is_plain or metric.is_profit or metric.loss.has_log_link:
        return []
    wanted = {_remove_edition(name) for name in names} - {""}
    imported = datasets.select(db, "fingerprint GLOB ?", f"{MLFLOW}:{record.task}:*")
    return [each for each in reversed(imported) if each.id != record.id and _remove_edition(each.name) in wanted]


def is_imported_history(record: DatasetRecord) -> bool:
    return (record.fingerprint or "").startswith(f"{MLFLOW}:")


def _remove_edition(name: str) -> str:
    """The name as all editions of a table share it: telco_churn_2025 and Telco-Churn-2026-03 give the same."""
    return re.sub(r"\W", "", loose(_EDITION.sub("", name)))
