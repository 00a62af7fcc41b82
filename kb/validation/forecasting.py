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
    actual = {cost: log_cost(knowledge, cost) for cost in costs}
    misses, plain_misses, margins = (
        {cost: np.full(knowledge.status.shape, np.nan) for cost in costs} for _ in range(3)
    )
    for tested, others in family_splits(knowledge, seed):
        targets = [knowledge.characteristics[position] for position in tested]
        forecasts = forecast_costs(fit_costs(knowledge.subset(others), names), names, targets, knowledge.rows[tested])
        for cost in costs:
            values, factors = forecasts[cost]
            misses[cost][tested] = np.abs(np.log(values) - actual[cost][tested])
            plain_misses[cost][tested] = np.abs(moments(actual[cost][others])[0] - actual[cost][tested])
            margins[cost][tested] = np.log(factors)
    among = untuned(knowledge) if untuned_only else slice(None)
    return [
        {
            "cost": cost,
            "runs": int((~np.isnan(misses[cost][among])).sum()),
            "within_2x": _share(np.log(2) - misses[cost][among]),
            "baseline": _share(np.log(2) - plain_misses[cost][among]),
            "in_range": _share((margins[cost] - misses[cost])[among]),
        }
        for cost in costs
    ]


def _share(room: np.ndarray) -> float | None:
    return mean(np.where(np.isnan(room), np.nan, room >= 0))
