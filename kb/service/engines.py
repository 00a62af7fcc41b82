"""The advice engines of this process. Knowledge bases with the same canonical rows share one."""

import threading

from sqlite_utils import Database

from kb.advice.engine import Engine
from kb.advice.knowledge import as_knowledge
from kb.store import datasets, runs
from kb.types.metrics import Metric
from solver.errors import MetalError

_MOST_ENGINES = 12  # one knowledge base needs up to three, and one of the shipped size takes a few MB

_engines: dict[tuple[bytes, bool], Engine] = {}  # the one that was used last comes last
_lock = threading.Lock()


def load_engine(db: Database, metric: Metric) -> Engine:
    """The engine for this metric, on the canonical datasets as `db` shows them now."""
    key = (runs.digest_canonical(db, metric.task), metric.loss.has_log_link)
    with _lock:
        engine = _engines.pop(key, None) or _build_engine(db, metric)
        _engines[key] = engine
        for unused in list(_engines)[:-_MOST_ENGINES]:
            del _engines[unused]
    return engine


def _build_engine(db: Database, metric: Metric) -> Engine:
    task = metric.task
    knowledge = as_knowledge(
        task, datasets.canonical(db, task), runs.of_canonical(db, task), runs.algorithms(db), runs.environments(db)
    ).for_metrics(are_deviances=metric.loss.has_log_link)
    if not len(knowledge):
        raise MetalError(
            f"This knowledge base has no measured {task} dataset to learn from.",
            "Add some with metal measure or metal import",
        )
    return Engine(knowledge)
