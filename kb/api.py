"""The public Python functions. Each refuses bad input with a `MetalError`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kb import service
from kb.types.advice import Advice, Focusing
from kb.types.profiles import DEFAULT_PROFILE, ProfileRequest
from kb.types.races import Budget, Race
from kb.types.runs import FIT_LIMITS, Limits
from kb.types.table import Task
from solver.dea.ranker import as_tuple

if TYPE_CHECKING:
    from kb.service import KnowledgeBase, Model
    from kb.types.datasets import Dataset


def advise(
    frame: object,
    target: str | None = None,
    *,
    name: str | None = None,
    task: Task | None = None,
    ignore: str | Iterable[str] = (),
    profile: str = DEFAULT_PROFILE,
    metric: str | None = None,
    prefer: str | Iterable[str] = (),
    trade: str | Iterable[str] = (),
    limit: str | Iterable[str] = (),
    method: str = "learned",
    k: int | None = None,
    save: bool = True,
    kb: str | Path | None = None,
    **reading: Any,
) -> Advice:
    """Rank the algorithms for a table, as `metal advise` does.

    `frame` is a pandas or Polars frame, an Arrow table, a dict of columns, a path or a sample. `reading` takes
    as_numeric, as_symbolic, as_text, group, time, positive, and the options of `ReadOptions`, such as separator.
    `kb` is the knowledge base's path; by default `METAL_KB`, else the user's own.
    """
    focusing, knowledge_base = Focusing(method, k), service.KnowledgeBase(kb, save=save)
    request = service.as_request(frame, target, name=name, task=task, ignore=ignore, **reading)
    dataset = service.open_dataset(knowledge_base, *request, accept_changes=True)
    preferences = knowledge_base.resolve(_profile_request(profile, metric, prefer, trade, limit))
    advice = service.advise_latest(knowledge_base, dataset, preferences, focusing, save=save)
    return replace(advice, notes=tuple(dict.fromkeys(dataset.notes + advice.notes)))


def rate(name: str, quality: float, note: str = "", *, kb: str | Path | None = None) -> None:
    """Rate a stored advice from 0 (never lean on it) to 1 (the same as unrated), as `metal rate` does."""
    service.KnowledgeBase(kb).rate(name, quality, note)


def choose(name: str, algorithm: str | None, *, kb: str | Path | None = None) -> None:
    """Record your own decision for a stored dataset, as `metal choose` does. None withdraws it."""
    service.choose(service.KnowledgeBase(kb), name, algorithm)


def race(
    frame: object,
    target: str | None = None,
    *,
    budget: str | float,
    algorithms: str | Iterable[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    time_limit: float = Limits.seconds,
    memory_limit: float = Limits.memory / 1e9,
    save: bool = True,
    kb: str | Path | None = None,
    **settings: Any,
) -> Race:
    """Find the best under your preferences within `budget`, such as 90 or "2m", as `metal try` does.

    The other arguments are those of `fit`.
    """
    clock, knowledge_base = Budget.typed(budget), service.KnowledgeBase(kb, save=save)
    with service.Workers(Limits(time_limit, memory_limit * 1e9), jobs=jobs, scheduler=scheduler) as workers:
        dataset, advice = _consultation(knowledge_base, frame, target, False, **settings)
        found = service.race(knowledge_base, workers, dataset, advice, clock, as_tuple(algorithms), save=save)
    return replace(found, notes=dataset.notes + found.notes)


def fit(
    frame: object,
    target: str | None = None,
    *,
    algorithm: str | None = None,
    budget: str | float | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    output: str | Path | None = None,
    time_limit: float = FIT_LIMITS.seconds,
    memory_limit: float = FIT_LIMITS.memory / 1e9,
    save: bool = True,
    kb: str | Path | None = None,
    **settings: Any,
) -> Model:
    """Train your choice, the first pick or `algorithm`, as `metal fit` does. `model.notes` holds what it would print.

    With a `budget` it races first. `frame` may also be a stored dataset's name. `settings` are those of `advise`, whose
    stored preferences hold unless others are given.
    `output` is a path for the model file. The limits are CPU seconds and gigabytes.
    """
    clock, knowledge_base = None if budget is None else Budget.typed(budget), service.KnowledgeBase(kb, save=save)
    source = service.as_request(frame)[0].source
    destination = service.Destination(output, knowledge_base.path, [source]) if output else None
    with service.Workers(Limits(time_limit, memory_limit * 1e9), jobs=jobs, scheduler=scheduler) as workers:
        dataset, advice = _consultation(knowledge_base, frame, target, True, **settings)
        model, notes = service.fit(knowledge_base, workers, dataset, advice, algorithm, budget=clock, save=save)
    model.notes = (*dataset.notes, *notes)
    if destination:
        model.save(destination)
    return model


def load_model(path: str | Path, *, trust: str | Iterable[str] = ()) -> Model:
    """Open a model file, running no code from it. `trust` names the types of an own algorithm that may load."""
    model, notes = service.load_model(Path(path).expanduser(), as_tuple(trust))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return model


def _consultation(
    knowledge_base: KnowledgeBase,
    frame: object,
    target: str | None,
    whole: bool,
    profile: str | None = None,
    metric: str | None = None,
    prefer: str | Iterable[str] = (),
    trade: str | Iterable[str] = (),
    limit: str | Iterable[str] = (),
    method: str | None = None,
    k: int | None = None,
    **reading: Any,
) -> tuple[Dataset, Advice]:
    dataset = service.open_dataset(knowledge_base, *service.as_request(frame, target, **reading), whole=whole)
    refocusing = {name: value for name, value in {"method": method, "k": k}.items() if value is not None}
    preferences = _profile_request(profile, metric, prefer, trade, limit)
    return dataset, service.current_advice(knowledge_base, dataset, preferences, refocusing)


def _profile_request(name: str | None, metric: str | None, *texts: str | Iterable[str]) -> ProfileRequest:
    prefer, trade, limits = map(as_tuple, texts)
    return ProfileRequest(name, {"metric": metric, "prefer": prefer, "trade": trade, "limits": limits})
