"""The advice engines of this process. Knowledge bases with the same canonical rows share one."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlite_utils import Database

from kb.advice.counting import select_protocol_runs
from kb.advice.engine import Engine
from kb.advice.knowledge import as_knowledge
from kb.store import datasets, runs
from kb.types.datasets import DatasetRecord
from kb.types.metrics import Metric
from kb.types.runs import Run
from solver.errors import MetalError

_MOST_ENGINES = 12  # one knowledge base needs up to four, and one of the shipped size takes a few MB

_engines: dict[tuple[bytes, bool, bool], Engine] = {}  # the one that was used last comes last
_lock = threading.Lock()


def load_engine(db: Database, metric: Metric, *, for_panels: bool = False) -> Engine:
    """The engine for this metric, for tables or for panels, on the canonical datasets as `db` shows them now.

    Where no panel has been measured, the advice on one leans on tables.
    """
    key = (runs.digest_canonical(db, metric.task), metric.loss.has_log_link and not for_panels, for_panels)
    with _lock:
        engine = _engines.pop(key, None) or _build_engine(db, metric, for_panels)
        _engines[key] = engine
        for unused in list(_engines)[:-_MOST_ENGINES]:
            del _engines[unused]
    return engine


def _build_engine(db: Database, metric: Metric, for_panels: bool) -> Engine:
    task = metric.task
    records = datasets.canonical(db, task)
    taken = runs.of_canonical(db, task)
    panels, of_panels = _select_measured(records, taken, as_panels=True)
    if for_panels and panels:
        return Engine(as_knowledge(task, panels, of_panels, runs.algorithms(db), runs.environments(db)))
    tables, of_tables = _select_measured(records, taken, as_panels=False)
    knowledge = as_knowledge(task, tables, of_tables, runs.algorithms(db), runs.environments(db))
    knowledge = knowledge.for_metrics(are_deviances=metric.loss.has_log_link and not for_panels)
    if not len(knowledge):
        raise MetalError(
            f"This knowledge base has no measured {task} dataset to learn from.",
            "Add some with metal measure or metal import",
        )
    return Engine(knowledge)


def _select_measured(
    records: Sequence[DatasetRecord], taken: Mapping[int, list[Run]], *, as_panels: bool
) -> tuple[list[DatasetRecord], dict[int, list[Run]]]:
    """The datasets that were measured as panels, or else as tables, and by id their runs of that kind."""
    chosen = []
    own_runs = {}
    for record in records:
        found = select_protocol_runs(taken[record.id], record, of_panel=as_panels)
        if found or not (as_panels or taken[record.id]):
            chosen.append(replace(record, goal=replace(record.goal, panel_series=() if as_panels else None)))
            own_runs[record.id] = found
    return chosen, own_runs
