"""Good first answers to what a consultant asks before advising."""

import re
from dataclasses import replace

import numpy as np

from kb.advice.cautions import is_skewed
from kb.service.datasets import earlier_version, find_stored
from kb.service.knowledge_base import KnowledgeBase
from kb.store import consultations
from kb.types.datasets import Dataset, Proposal
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE
from kb.types.request import NO_GOAL, Goal
from kb.types.table import Table
from solver.names import quoted

_TIME_NAME = re.compile(r"(?i)year|date|time|month|week|day|period|quarter")
_NO_ORDER_NAME = re.compile(r"(?i)birth|born|dob|built|found|expir|since")
_GROUP_NAME = re.compile(
    r"(?i)^(customer|client|patient|subject|person|user|household|account|device)[\W_]?(id|no|nr)?$"
)
_LEAST_GROUPS = 20
_OUTLIER_RATIO = 2.5  # of RMSE to MAE; a bell curve has 1.25


def propose(knowledge_base: KnowledgeBase, dataset: Dataset) -> Proposal:
    """A dataset that was advised before keeps its answers, also after its file has changed."""
    table = dataset.rows
    with knowledge_base.store.read() as db:
        stored = find_stored(db, dataset) or earlier_version(db, dataset)
        given = consultations.load(db, stored) if stored else None
    dates, groups = _time_columns(table), _group_columns(table)
    metric, why = _metric(dataset)
    profile, goal, reasons = replace(BUILT_IN[DEFAULT_PROFILE], metric=metric), NO_GOAL, [why]
    is_open = not (dataset.record.goal.group or dataset.record.goal.time)
    if stored and given:
        profile, goal = given.preferences, stored.goal
        reasons = [why if profile.metric == "accuracy" else "", "These are your answers from last time."]
    elif is_open and dates and table.attributes[dates[0]].dtype.kind == "M" and not _NO_ORDER_NAME.search(dates[0]):
        goal = Goal(time=dates[0])
        reasons.append(f"{quoted(dates[0])} holds dates, so models are tested on later rows.")
    elif is_open and groups and _GROUP_NAME.match(groups[0]):
        goal = Goal(group=groups[0])
        reasons.append(f"Rows share their {quoted(groups[0])}, so models are tested on new ones.")
    return Proposal(profile, dataset.record.goal.over(goal), tuple(filter(None, reasons)), dates, groups)


def _metric(dataset: Dataset) -> tuple[str, str]:
    table = dataset.rows
    if table.task == "regression":
        distances = np.abs(table.labels - np.median(table.labels))
        distances /= distances.max() or 1
        if np.sqrt(np.square(distances).mean()) > _OUTLIER_RATIO * distances.mean():
            return "mae", "A few values lie far from the rest, and would decide any measure that squares the errors."
        return "rmse", ""
    if not is_skewed(dataset.record.characteristics):
        return "accuracy", ""
    label, count = max(table.class_counts.items(), key=lambda item: item[1])
    share = count / table.n_examples
    why = f"{share:.0%} of the rows are {quoted(label)}, so counting right labels would flatter any model."
    return "average_precision" if len(table.class_counts) == 2 else "balanced_accuracy", why


def _time_columns(table: Table) -> tuple[str, ...]:
    """Dates first, and then numbers whose names speak of time. None has gaps."""
    found = [
        (column.dtype.kind != "M", bool(_NO_ORDER_NAME.search(name)), name)
        for name, column in table.attributes.items()
        if (column.dtype.kind == "M" or (column.dtype.kind == "f" and _TIME_NAME.search(name)))
        and column.notna().all()
        and column.nunique() > 2
    ]
    return tuple(name for *_, name in sorted(found, key=lambda each: each[:2]))


def _group_columns(table: Table) -> tuple[str, ...]:
    """Those with many values that repeat, the likeliest first."""
    names = [c.name for c in table.reading.attributes if len(c.levels) >= _LEAST_GROUPS or _GROUP_NAME.match(c.name)]
    repeating = [name for name in names if _LEAST_GROUPS <= table.attributes[name].nunique() <= len(table.labels) / 1.5]
    return tuple(sorted(repeating, key=lambda name: not _GROUP_NAME.match(name)))
