"""Forecast a panel's coming periods from its history, by the model that `fit` delivers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kb.characteristics.relation import time_candidates
from kb.delivery.future_rows import FutureTable, make_usual_rows
from kb.delivery.panel_forecast import find_groupings, forecast_panel
from kb.forecasting.panel import Panel
from kb.service.consultation import Consultation
from kb.service.datasets import reread_for_metric
from kb.service.delivering import fit
from kb.service.knowledge_base import KnowledgeBase
from kb.service.panels import refuse_as_panel
from kb.service.proposing import propose_goal
from kb.store import datasets
from kb.trials.panels import mend_table
from kb.trials.rows import count_horizon_periods
from kb.types.datasets import Dataset
from kb.types.metrics import MASE
from kb.types.panel_forecast import ForecastOptions, PanelForecast
from kb.types.profiles import AS_STORED, Profile, ProfileRequest
from kb.types.races import Budget
from kb.workers.workers import Workers
from solver.errors import MetalError, Note, Remedy
from solver.names import listed

_PERIOD_TOLERANCE = 0.1  # so that 90 days are three months


def forecast(
    knowledge_base: KnowledgeBase,
    dataset: Dataset,
    workers: Workers,
    options: ForecastOptions,
    *,
    algorithm: str | None = None,
    budget: Budget | None = None,
    preferences: ProfileRequest | Profile = AS_STORED,
    refocusing: Mapping[str, Any] | None = None,
    announce: Callable[..., object] = lambda *notes: None,
) -> PanelForecast:
    """Each live series' coming periods and their totals, with ranges. The consultation and its model are stored.

    All that can be refused is refused before any training. Then `announce` is called with the first of the notes.
    """
    dataset = _as_series(knowledge_base, dataset)
    future = None if options.future is None else FutureTable(options.future, dataset.rows.reading)
    dataset = dataset.asking_for(replace(dataset.record.goal, known_ahead=future.names if future else ()))
    consultation = Consultation.open(knowledge_base, dataset, preferences, refocusing)
    goal = consultation.record.goal
    if not goal.is_panel:
        refuse_as_panel(consultation.dataset, goal)
    if not goal.horizon:
        raise MetalError("A forecast needs a horizon.", Remedy("Say how far ahead, as in '8 weeks'", "horizon"))
    table = consultation.dataset.rows
    mended = mend_table(table, goal)
    _check_horizon_unit(goal.horizon.strip(), mended.panel)
    groupings = find_groupings(table, mended.panel, options.total_by)
    rows = make_usual_rows(mended, count_horizon_periods(mended, goal))
    rows, future_notes = future.fill(mended, rows) if future else (rows, [])
    read_notes = consultation.notes
    first_notes = (*map(_without_remedies_for_rows, read_notes), *future_notes, *_note_unused_columns(mended.unused))
    announce(*first_notes)

    model = fit(consultation, workers, algorithm, budget)
    if isinstance(options.future, str | Path):
        _remember_future(consultation, Path(options.future))
    made = forecast_panel(model.predictor, mended.panel, rows, options.coverage, groupings)
    return replace(made, notes=(*first_notes, *model.notes[len(read_notes) :], *made.notes))


def _remember_future(consultation: Consultation, path: Path) -> None:
    """Keep the file's path with the delivery, so that a report shows the same forecast."""
    if delivery := consultation.record.delivery:
        with consultation.write() as db:
            model_file = datasets.delivered_model(db, consultation.record.id)
            datasets.set_delivery(db, consultation.record.id, replace(delivery, future=str(path.resolve())), model_file)


def _as_series(knowledge_base: KnowledgeBase, dataset: Dataset) -> Dataset:
    """The dataset with a target of small counts as numbers, and in time order even where that would not be proposed."""
    dataset = reread_for_metric(dataset, MASE.name)
    asked = dataset.record.goal
    if asked.is_split_settled and not asked.time:
        raise MetalError("A forecast needs rows that follow in time.", Remedy("Name the column of times", "time"))
    if asked.time or propose_goal(knowledge_base, dataset).time:
        return dataset
    if not (times := time_candidates(dataset.rows)):
        cause = "A forecast needs a column of times, and none holds dates, years or numbered periods."
        raise MetalError(cause, Remedy("If there is one, name it", "time"), "To predict single rows, fit a model")
    return dataset.asking_for(replace(asked, group="", time=times[0].column))


def _check_horizon_unit(typed: str, panel: Panel) -> None:
    """Refuse a bare number, which counts days, where it may well mean periods: of weekly rows, 8 but not 91."""
    grid = panel.grid
    if not typed.isdecimal() or grid.clock == "numbers" or int(typed) >= panel.n_periods:
        return
    n_periods = int(typed) / grid.period_length
    is_uneven = abs(n_periods - round(n_periods)) > _PERIOD_TOLERANCE
    if grid.is_finer_than_days or (is_uneven and grid.period_name != "day"):
        cause = f"A horizon of {typed} could mean days or {grid.period_name}s."
        raise MetalError(cause, Remedy("Give its unit, as in '8 weeks' or '48 hours'", "horizon"))


def _without_remedies_for_rows(note: Note) -> Note:
    """The note without those of its remedies that a forecast would refuse."""
    remedies = (remedy for remedy in note.remedies if remedy.setting not in ("independent", "weight", "exposure"))
    return Note(note.cause, *remedies, level=note.level)


def _note_unused_columns(names: tuple[str, ...]) -> list[Note]:
    if not names:
        return []
    cause = f"The forecast leaves out {listed(names)}, which {'varies' if len(names) == 1 else 'vary'} in time."
    return [Note(cause, Remedy("Numbers and a few categories can be used if you give their coming values", "future"))]
