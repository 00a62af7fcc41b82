"""The public Python functions. Each refuses bad input with a `MetalError`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kb import service
from kb.types.advice import Advice
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Evaluation
from kb.types.exchange import Exported, Imported, parse_hints
from kb.types.panel_forecast import ForecastOptions, PanelForecast
from kb.types.profiles import ProfileRequest
from kb.types.races import Budget, Race
from kb.types.refresh import Refresh
from kb.types.request import ReadOptions
from kb.types.runs import FIT_LIMITS, Limits
from kb.types.table import Task
from solver.dea.ranker import as_tuple
from solver.errors import MetalError
from solver.names import find_name

if TYPE_CHECKING:
    from kb.service import Consultation, KnowledgeBase, Model

__all__ = [
    "MetalError",
    "advise",
    "choose",
    "download",
    "evaluate",
    "explain",
    "export",
    "fit",
    "forecast",
    "import_results",
    "load_model",
    "race",
    "rate",
    "refresh",
]


def advise(
    frame: object,
    target: str | None = None,
    *,
    name: str | None = None,
    task: Task | None = None,
    ignore: str | Iterable[str] = (),
    profile: str | None = None,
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

    `frame` is a pandas or Polars frame, an Arrow table, a dict of columns, a path or a sample. `reading` takes:

    - for the columns: as_numeric, as_symbolic, as_text
    - for a file: encoding, separator, header_row, sheet, table, decimal, date_order
    - for the goal: positive, time, horizon, group, independent, gain, cost, exposure, weight, increasing, decreasing,
      protected, quantile, series, every

    `kb` is the knowledge base's path; by default `METAL_KB`, else the user's own. A profile, a metric or a split that
    is not given is kept from last time, or else proposed, and a note says which.
    """
    request = service.as_request(frame, target, name=name, task=task, ignore=ignore, **reading)
    knowledge_base = service.KnowledgeBase(kb, save=save)
    dataset = service.open_dataset(knowledge_base, *request, accept_changes=True)
    preferences = _profile_request(profile, metric, prefer, trade, limit)
    consultation = service.Consultation.advise(knowledge_base, dataset, preferences, {"method": method, "k": k})
    return replace(consultation.advice, notes=tuple(dict.fromkeys(consultation.notes + consultation.advice.notes)))


def explain(
    name: str,
    algorithm: str | None = None,
    *,
    profile: str | None = None,
    details: bool = False,
    kb: str | Path | None = None,
) -> list[str]:
    """Paragraphs on why an algorithm, or else a stored advice's first pick, has its place, as `metal explain` gives.

    `details` adds its score, peers and weights, and what would change the first pick.
    """
    consultation = service.Consultation.resume(service.KnowledgeBase(kb), name, ProfileRequest(profile))
    return consultation.explain(algorithm, details=details)


def rate(name: str, quality: float, note: str = "", *, kb: str | Path | None = None) -> None:
    """Rate a stored advice from 0 (never lean on it) to 1 (the same as unrated), as `metal rate` does."""
    service.KnowledgeBase(kb).rate(name, quality, note)


def choose(name: str, algorithm: str | None, *, kb: str | Path | None = None) -> None:
    """Record your own decision for a stored dataset, as `metal choose` does. None withdraws it."""
    service.Consultation.resume(service.KnowledgeBase(kb), name).choose(algorithm)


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
    clock = Budget.typed(budget)
    knowledge_base = service.KnowledgeBase(kb, save=save)
    with service.Workers(Limits(time_limit, memory_limit * 1e9), jobs=jobs, scheduler=scheduler) as workers:
        consultation = _consultation(knowledge_base, frame, target, False, **settings)
        found = service.race(consultation, workers, clock, as_tuple(algorithms))
    return replace(found, notes=consultation.notes + found.notes)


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
    clock = None if budget is None else Budget.typed(budget)
    knowledge_base = service.KnowledgeBase(kb, save=save)
    source = service.as_request(frame)[0].source
    destination = service.Destination(output, "model", knowledge_base.path, [source]) if output else None
    with service.Workers(Limits(time_limit, memory_limit * 1e9), jobs=jobs, scheduler=scheduler) as workers:
        model = service.fit(_consultation(knowledge_base, frame, target, True, **settings), workers, algorithm, clock)
    if destination:
        model.save(destination)
    return model


def forecast(
    frame: object,
    target: str | None = None,
    *,
    horizon: str | float | None = None,
    algorithm: str | None = None,
    future: object = None,
    budget: str | float | None = None,
    range: float = COVERAGE,
    total_by: str | Iterable[str] = (),
    profile: str | None = None,
    metric: str | None = None,
    prefer: str | Iterable[str] = (),
    trade: str | Iterable[str] = (),
    limit: str | Iterable[str] = (),
    method: str | None = None,
    k: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    time_limit: float = FIT_LIMITS.seconds,
    memory_limit: float = FIT_LIMITS.memory / 1e9,
    save: bool = True,
    kb: str | Path | None = None,
    **reading: Any,
) -> PanelForecast:
    """Each series' coming periods up to the `horizon`, such as "8 weeks", as `metal forecast` gives them.

    The result has the frames `forecasts` and `totals`, the model's `card`, and `notes`. Ranges hold the share `range`
    of the outcomes. `future` is a frame or a file with the known-ahead columns; without it, columns that vary in time
    are left out. `reading` takes `time`, `series`, `every` and the rest of `advise`. The others are those of `fit`.
    """
    options = ForecastOptions(future, range, tuple(map(str, as_tuple(total_by))))
    clock = None if budget is None else Budget.typed(budget)
    knowledge_base = service.KnowledgeBase(kb, save=save)
    request = service.as_request(frame, target, horizon=horizon, **reading)
    with service.Workers(Limits(time_limit, memory_limit * 1e9), jobs=jobs, scheduler=scheduler) as workers:
        return service.forecast(
            knowledge_base,
            service.open_dataset(knowledge_base, *request, whole=True),
            workers,
            options,
            algorithm=algorithm,
            budget=clock,
            preferences=_profile_request(profile, metric, prefer, trade, limit),
            refocusing=_refocusing(method, k),
        )


def load_model(path: str | Path, *, trust: str | Iterable[str] = ()) -> Model:
    """The model in a file from a source that you trust. `trust` names the types of an own algorithm that may load."""
    model, notes = service.load_model(Path(path).expanduser(), as_tuple(trust))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return model


def evaluate(
    model: Model | str | Path,
    data: object,
    *,
    against: Model | str | Path | None = None,
    trust: str | Iterable[str] = (),
    save: bool = True,
    kb: str | Path | None = None,
    **reading: Any,
) -> Evaluation:
    """Score a model on later rows and store the outcome with its consultation, as `metal evaluate` does.

    `against` is another model, its file, or a column of `data`. `reading` takes the fields of `ReadOptions`.
    """
    options = _read_options(reading)
    if isinstance(model, str | Path):
        model = load_model(model, trust=trust)
    knowledge_base = service.KnowledgeBase(kb) if save else None
    return service.evaluate(knowledge_base, model, data, options, against, as_tuple(trust))


def import_results(
    results: str | Path,
    *,
    datasets: str | Path | None = None,
    name: str | None = None,
    examples: int | None = None,
    column: str | Iterable[str] = (),
    alias: str | Iterable[str] = (),
    mix: bool = False,
    kb: str | Path | None = None,
) -> Imported:
    """The counts and notes of importing MLflow's runs, others' results or an export, as `metal import` does.

    For MLflow's runs, each `column` is like "dataset=COL", and each `alias` like "MyNet=mlp".
    """
    hints = parse_hints(name, examples, as_tuple(column), as_tuple(alias))
    counts = Path(datasets).expanduser() if datasets else None
    path = Path(kb or service.default_path()).expanduser()
    return service.import_results(path, Path(results).expanduser(), counts, mix=mix, hints=hints)


def export(
    folder: str | Path,
    *,
    only: str | Iterable[str] = (),
    anonymous: bool = False,
    measurements_only: bool = False,
    force: bool = False,
    kb: str | Path | None = None,
) -> Exported:
    """The count and notes of writing the knowledge base, or `only` some datasets, as `metal export` does."""
    return service.export(
        service.KnowledgeBase(kb),
        Path(folder).expanduser(),
        only=as_tuple(only),
        anonymous=anonymous,
        measurements_only=measurements_only,
        force=force,
    )


def refresh(
    model: str | Path,
    data: object,
    *,
    budget: str | float | None = None,
    onnx: bool = False,
    accept_changes: bool = False,
    trust: str | Iterable[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    time_limit: float = FIT_LIMITS.seconds,
    memory_limit: float = FIT_LIMITS.memory / 1e9,
    save: bool = True,
    kb: str | Path | None = None,
    **reading: Any,
) -> Refresh:
    """Train a model file again on its grown table, and replace it unless that is worse, as `metal refresh` does.

    The result says whether it was `replaced`, and its first note why. With a `budget` it races again. `onnx` renews the
    ONNX file of the same name, and `accept_changes` learns from rows that look spoiled. `reading` takes the fields of
    `ReadOptions`. No knowledge base is created.
    """
    if not isinstance(model, str | Path):
        raise MetalError("This refreshes a model's file.", "Give its path, or call the model's own refresh")
    clock = None if budget is None else Budget.typed(budget)
    options = _read_options(reading)
    with service.Workers(Limits(time_limit, memory_limit * 1e9), jobs=jobs, scheduler=scheduler) as workers:
        return service.refresh(
            Path(model),
            data,
            workers,
            Path(kb or service.default_path()).expanduser(),
            options,
            budget=clock,
            onnx=onnx,
            accept_changes=accept_changes,
            trust=as_tuple(trust),
            save=save,
        )


def download(model: str) -> Path:
    """The folder of a pretrained forecaster, such as "chronos_2", once it has been fetched from the Hugging Face Hub.

    No other function downloads anything.
    """
    return service.download(model)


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
) -> Consultation:
    dataset = service.open_dataset(knowledge_base, *service.as_request(frame, target, **reading), whole=whole)
    preferences = _profile_request(profile, metric, prefer, trade, limit)
    return service.Consultation.open(knowledge_base, dataset, preferences, _refocusing(method, k))


def _read_options(reading: dict[str, Any]) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions)]
    return ReadOptions(**{find_name(name, known, "argument"): value for name, value in reading.items()})


def _refocusing(method: str | None, k: int | None) -> dict[str, Any]:
    return {name: value for name, value in {"method": method, "k": k}.items() if value is not None}


def _profile_request(name: str | None, metric: str | None, *texts: str | Iterable[str]) -> ProfileRequest:
    prefer, trade, limits = map(as_tuple, texts)
    return ProfileRequest(name, {"metric": metric, "prefer": prefer, "trade": trade, "limits": limits})
