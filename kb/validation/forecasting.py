"""How close the forecasts of time and size come."""

import numpy as np

from kb.advice.costs import fit_costs, forecast_costs, log_cost
from kb.advice.distances import family_splits
from kb.advice.knowledge import Knowledge
from kb.advice.matrices import moments, shared_names
from kb.model.criteria import COSTS
from kb.validation.judging import Figures, mean, untuned


def forecast_figures(knowledge: Knowledge, seed: int = 0, untuned_only: bool = False) -> list[Figures]:
    names, costs = shared_names(knowledge), [cost for cost in COSTS if cost in knowledge.criteria]
    splits = list(family_splits(knowledge, seed))
    forecasts = []
    for tested, others in splits:
        fitted, targets = fit_costs(knowledge.subset(others), names), [knowledge.characteristics[at] for at in tested]
        forecasts.append(forecast_costs(fitted, names, targets, knowledge.rows[tested]))
    among = untuned(knowledge) if untuned_only else slice(None)

    def figures(cost: str) -> Figures:
        actual = log_cost(knowledge, cost)
        miss, baseline_miss, margin = np.full((3, *actual.shape), np.nan)
        for (tested, others), forecast in zip(splits, forecasts, strict=True):
            values, factors = forecast[cost]
            miss[tested] = np.abs(np.log(values) - actual[tested])
            baseline_miss[tested] = np.abs(moments(actual[others])[0] - actual[tested])
            margin[tested] = np.log(factors)
        return {
            "cost": cost,
            "runs": int((~np.isnan(miss[among])).sum()),
            "within_2x": _share_within(np.log(2), miss[among]),
            "baseline": _share_within(np.log(2), baseline_miss[among]),
            "in_range": _share_within(margin[among], miss[among]),
        }

    return [figures(cost) for cost in costs]


def _share_within(margin: np.ndarray | float, miss: np.ndarray) -> float | None:
    room = margin - miss
    return mean(np.where(np.isnan(room), np.nan, room >= 0))
