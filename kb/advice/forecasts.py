"""What to expect of each algorithm on a dataset, or what was measured there."""

import math
from statistics import NormalDist

import numpy as np

from kb.advice.cache import cached
from kb.advice.costs import COVERAGE, fit_costs, forecast_costs
from kb.advice.knowledge import Knowledge
from kb.advice.matrices import shared_names
from kb.model.advice import Forecast
from kb.model.criteria import ALL_COSTS, TIMES, criterion_of, value_key
from kb.model.datasets import Characteristics
from kb.training.environment import reference_seconds, this_machine
from solver.focusing import combine


class Forecaster:
    def __init__(self, knowledge: Knowledge, target: Characteristics) -> None:
        self._knowledge, self._target = knowledge, target
        names = shared_names(knowledge, target)
        fitted = cached(("costs", knowledge.digest, names), lambda: fit_costs(knowledge, names))
        costs = forecast_costs(fitted, names, [target], np.array([target["n_examples"]], dtype=float))
        self._costs = {cost: (values * _here(knowledge, cost), factors) for cost, (values, factors) in costs.items()}

    def forecasts(self, weights: np.ndarray, metric: str) -> list[Forecast]:
        """One for each algorithm of the knowledge. Quality, gap and crashes follow the basis, given as `weights`."""
        knowledge = self._knowledge
        # A criterion that only a few datasets have would mislead about all others.
        quality = _quality(knowledge, criterion_of(metric) if criterion_of(metric) in knowledge.criteria else "")
        best = np.fmax.reduce(quality, axis=1)
        gaps = _weighted(weights, best[:, None] - quality)
        crashes = _weighted(weights, np.where(knowledge.status == "", np.nan, knowledge.status == "failed"))
        top = self._best_quality(weights, best) if criterion_of(metric) == "accuracy" else math.nan
        forecasts = []
        for column, (gap, crash) in enumerate(zip(gaps, crashes, strict=True)):
            costs = {cost: (values[0, column], factors[column]) for cost, (values, factors) in self._costs.items()}
            forecasts.append(
                Forecast(
                    **{cost: finite_or_none(value) for cost, (value, _) in costs.items()},  # type: ignore[arg-type]
                    quality=finite_or_none(top - gap),
                    gap=finite_or_none(100 * gap),
                    risk=finite_or_none(
                        1 - (1 - crash) * self._chance_in_time(*costs.get("train_time", (np.nan, np.nan)))
                    ),
                    ranges={
                        cost: (float(value / factor), float(value * factor))
                        for cost, (value, factor) in costs.items()
                        if np.isfinite(value * factor)
                    },
                )
            )
        return forecasts

    def _best_quality(self, weights: np.ndarray, best: np.ndarray) -> float:
        """The best landmark, plus the share of what it leaves that the best algorithm won on the neighbours."""
        landmarks = np.array([_best_landmark(dataset) for dataset in self._knowledge.characteristics])
        best = np.where(np.isnan(landmarks), np.nan, best)  # both means must be over the same datasets
        left, left_by_best = combine(weights, 1 - np.column_stack([landmarks, best]))[0]
        return float(1 - (1 - _best_landmark(self._target)) * (left_by_best + 1e-9) / (left + 1e-9))

    def _chance_in_time(self, seconds: float, factor: float) -> float:
        if self._knowledge.time_limit is None or not factor > 1:
            return 1.0
        deviation = math.log(factor) / NormalDist().inv_cdf((1 + COVERAGE) / 2)
        return NormalDist(math.log(seconds), deviation).cdf(math.log(self._knowledge.time_limit))


def measured_forecasts(knowledge: Knowledge, position: int, metric: str) -> list[Forecast]:
    """A canonical dataset's own measurements, in the form of forecasts."""
    quality, in_own_units = (_quality(knowledge, key)[position] for key in (criterion_of(metric), value_key(metric)))
    costs = {
        cost: knowledge.values[cost][position] * _here(knowledge, cost)
        for cost in ALL_COSTS
        if cost in knowledge.values
    }
    return [
        Forecast(
            **{cost: finite_or_none(values[column]) for cost, values in costs.items()},  # type: ignore[arg-type]
            quality=finite_or_none(in_own_units[column]),
            gap=finite_or_none(100 * (np.fmax.reduce(quality) - quality[column])),
            risk=float(status != "ok") if status else None,
            measured=bool(status),
        )
        for column, status in enumerate(knowledge.status[position])
    ]


def finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _quality(knowledge: Knowledge, metric: str) -> np.ndarray:
    return knowledge.values.get(metric, np.full(knowledge.status.shape, np.nan))


def _weighted(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over the neighbours or, for an algorithm that none of them has, over all datasets."""
    near = combine(weights, values)[0]
    return np.where(np.isnan(near), combine(np.ones(len(weights)), values)[0], near)


def _best_landmark(characteristics: Characteristics) -> float:
    return max((value for name, value in characteristics.items() if name.startswith("landmark_")), default=math.nan)


def _here(knowledge: Knowledge, cost: str) -> float:
    """The factor that turns the knowledge's figure into this machine's. The cache keeps it steady between runs."""
    if cost not in TIMES or knowledge.reference_seconds is None:
        return 1.0
    found = cached(("reference", this_machine()), lambda: {"seconds": np.array(reference_seconds())})
    return float(found["seconds"]) / knowledge.reference_seconds
