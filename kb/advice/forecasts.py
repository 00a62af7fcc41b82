"""What to expect of each algorithm on a dataset, or what was measured there."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from kb.advice.cache import cached
from kb.advice.costs import DEVIATIONS_IN_RANGE, ONNX_SHARE_OF_LATENCY, Costs, fit_costs, forecast_costs
from kb.advice.knowledge import Knowledge
from kb.advice.matrices import near_mean
from kb.advice.qualities import Qualities
from kb.environment import reference_seconds, this_machine
from kb.types.advice import Advice, Forecast
from kb.types.criteria import ALL_COSTS, TIMES
from kb.types.datasets import Characteristics
from kb.types.metrics import Metric
from kb.types.runs import Limits

LIKELY = 0.5
# The shipped latencies lack the seconds to take a row from a frame and check it; see tests/benchmarks/latency.py.
UNTIMED_LATENCY = 1.3e-3


class Forecaster:
    """Times are those of this machine."""

    def __init__(self, knowledge: Knowledge, names: tuple[str, ...]) -> None:
        self._knowledge = knowledge
        self._names = names
        self._fitted = cached(("costs", knowledge.digest, names), lambda: fit_costs(knowledge, names))
        self._here = {cost: _here(knowledge, cost) for cost in ALL_COSTS}

    def costs(self, target: Characteristics, rows: float | None = None) -> Costs:
        """For all of the target's rows, or for a sample of `rows`."""
        found = forecast_costs(self._fitted, self._names, [target], np.array([rows or target["n_examples"]], float))
        if "latency" in found:
            found["latency"] = (found["latency"][0] + UNTIMED_LATENCY, found["latency"][1])
        return {cost: (values[0] * self._here[cost], factors) for cost, (values, factors) in found.items()}

    def forecasts(self, advice: Advice, qualities: Qualities) -> list[Forecast]:
        """One for each algorithm of the knowledge."""
        weights = self._knowledge.weights(advice.basis)
        target = advice.characteristics
        costs = self.costs(target)
        best = qualities.best(target)[0]
        baseline = advice.baselines.get(advice.metric.key)
        outlooks = zip(qualities.gaps(weights), risks(self._knowledge, weights, costs), strict=True)
        return [
            Forecast(
                **{cost: finite_or_none(values[column]) for cost, (values, _) in costs.items()},  # type: ignore[arg-type]
                quality=finite_or_none(advice.metric.in_own_units(best - gap, baseline)),
                gap=finite_or_none(100 * gap),
                risk=finite_or_none(risk),
                ranges={
                    cost: (float(values[column] / factors[column]), float(values[column] * factors[column]))
                    for cost, (values, factors) in costs.items()
                    if np.isfinite(values[column] * factors[column])
                },
            )
            for column, (gap, risk) in enumerate(outlooks)
        ]


def risks(knowledge: Knowledge, weights: np.ndarray, costs: Costs) -> np.ndarray:
    """Each algorithm's chance to crash, as on the neighbours, or to pass the limit on time or on memory."""
    sound = 1 - near_mean(weights, np.where(knowledge.status == "", np.nan, knowledge.status == "failed"))
    if knowledge.time_limit is None:
        return 1 - sound
    # A model that is saved is in memory twice.
    bounds = {"train_time": knowledge.time_limit, "train_memory": Limits.memory, "model_size": Limits.memory / 2}
    within = {cost: _chances_within(bound, *costs[cost]) for cost, bound in bounds.items() if cost in costs}
    in_memory = np.minimum(within.get("train_memory", 1), within.get("model_size", 1))
    return 1 - sound * within.get("train_time", 1) * in_memory


def measured_forecasts(knowledge: Knowledge, position: int, metric: Metric) -> list[Forecast]:
    """A canonical dataset's own measurements, in the form of forecasts."""
    unknown = np.full(knowledge.status.shape, np.nan)
    quality, own = (knowledge.values.get(key, unknown)[position] for key in (metric.criterion, metric.key))
    costs = {
        cost: knowledge.values[cost][position] * _here(knowledge, cost)
        for cost in ALL_COSTS
        if cost in knowledge.values
    }
    return [
        Forecast(
            **{cost: finite_or_none(values[column]) for cost, values in costs.items()},  # type: ignore[arg-type]
            quality=finite_or_none(own[column]),
            gap=finite_or_none(100 * (np.fmax.reduce(quality) - quality[column])),
            risk=float(status != "ok") if status else None,
            measured=bool(status),
        )
        for column, status in enumerate(knowledge.status[position])
    ]


def with_onnx_latency(forecast: Forecast) -> Forecast:
    """The forecast with the latency of the model's ONNX file in place of the model's own."""
    if forecast.latency is None:
        return forecast
    ranges = {cost: ends for cost, ends in forecast.ranges.items() if cost != "latency"}
    return replace(forecast, latency=ONNX_SHARE_OF_LATENCY * forecast.latency, ranges=ranges)


def reference_key() -> tuple:
    return "reference", this_machine()


def finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _chances_within(bound: float, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """A cost is taken as log-normal. One that has no range is taken to stay within its bound."""
    deviations = np.log(np.where(factors > 1, factors, np.nan)) / DEVIATIONS_IN_RANGE
    return np.nan_to_num([NormalDist().cdf(score) for score in np.log(bound / values) / deviations], nan=1.0)


def _here(knowledge: Knowledge, cost: str) -> float:
    """The factor that turns the knowledge's figure into this machine's. The cache keeps it steady between runs."""
    if cost not in TIMES or knowledge.reference_seconds is None:
        return 1.0
    found = cached(reference_key(), lambda: {"seconds": np.array(reference_seconds())})
    return float(found["seconds"]) / knowledge.reference_seconds
