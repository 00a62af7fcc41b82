"""How close the forecasts come: of costs, of quality, and of the risk of not finishing."""

import numpy as np

from kb.advice.costs import LEAST_COST
from kb.advice.engine import Engine
from kb.advice.evidence import Evidence
from kb.advice.forecasts import UNTIMED_LATENCY
from kb.advice.matrices import moments
from kb.advice.standings import before_trials, ranked
from kb.types.advice import Focusing, Forecast
from kb.types.criteria import ALL_COSTS
from kb.types.metrics import METRICS
from kb.types.profiles import Profile
from kb.validation.judging import Figures, calibration, mean
from kb.validation.unseen import as_measured, unseen_advice

_LEAST_SHORTFALL = 0.005  # so that a perfect score has a logarithm


def forecast_figures(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> list[Figures]:
    """Quality is judged by what it lacks to be perfect, such as the error rate."""
    knowledge = engine.knowledge
    forecasts = _forecasts(engine, profile, seed, among)

    def figures(criterion: str, key: str) -> Figures:
        stated = np.full((3, *knowledge.status.shape), np.nan)
        for cell, forecast in forecasts.items():
            stated[:, *cell] = getattr(forecast, key), *forecast.ranges.get(key, (None, None))
        actual = knowledge.values[criterion]
        if key == "latency":  # the forecast is of the whole call, of which the runs timed a part
            actual = actual + UNTIMED_LATENCY
        if key == "quality":
            stated = stated if METRICS[profile.metric].is_loss else 1 - stated
            actual = 1 - actual
        floor = _LEAST_SHORTFALL if key == "quality" else LEAST_COST
        value, *ends = np.log(np.maximum(stated, floor))
        actual = np.log(np.maximum(actual, floor))
        typical = np.array([moments(actual[knowledge.families != family])[0] for family in knowledge.families])
        return {
            "cost": key,
            "runs": int((~np.isnan(value + actual)).sum()),
            "within_2x": _share_above_0(np.log(2) - abs(value - actual)),
            "baseline": _share_above_0((np.log(2) - abs(typical - actual))[among]),
            "in_range": _share_above_0((actual - ends[0]) * (ends[1] - actual)),
        }

    wanted = {**{cost: cost for cost in ALL_COSTS}, profile.criterion: "quality"}
    rows = [figures(criterion, key) for criterion, key in wanted.items() if criterion in knowledge.criteria]
    return [row for row in rows if row["runs"]]


def risk_figures(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> list[Figures]:
    status = engine.knowledge.status
    forecasts = _forecasts(engine, profile, seed, among)
    cases = [(f.risk, status[cell] != "ok") for cell, f in forecasts.items() if status[cell] and f.risk is not None]
    return calibration(*np.array(cases).T) if cases else []


def _forecasts(engine: Engine, profile: Profile, seed: int, among: np.ndarray) -> dict[tuple[int, int], Forecast]:
    """By dataset and algorithm."""
    return {
        (position, engine.knowledge.algorithms.index(entry.algorithm)): entry.forecast
        for position, without, advice in unseen_advice(engine, profile, Focusing(), seed, among)
        for entry in ranked(Evidence(before_trials(without, as_measured(engine, position, advice)))).entries
    }


def _share_above_0(room: np.ndarray) -> float | None:
    return mean(np.where(np.isnan(room), np.nan, room >= 0))
