"""Scale efficiency and the direction of returns: whether a unit's size holds it back."""

import numpy as np

from solver.dea.models import ScoredTable
from solver.dea.radial import SAME_SCORE, efficiencies


def measure_scale(constant: ScoredTable, variable: ScoredTable) -> tuple[np.ndarray, list[str | None]]:
    """Each unit's efficiency under constant returns over that under variable returns, and its direction of returns.

    Under constant returns the peers' shares sum to less than 1 if they were scaled down to meet the unit, which is
    then too small: its returns are increasing. Where scale costs anything, all optimal mixes agree on that.
    """
    assert constant.solutions is not None  # only a universal model has none
    ratios = efficiencies(constant.ranker, constant.scores) / efficiencies(variable.ranker, variable.scores)
    ratios[ratios > 1 - SAME_SCORE] = 1.0
    share_sums = constant.solutions.shares.sum(axis=1)
    return ratios, [_direction(ratio, share_sum) for ratio, share_sum in zip(ratios, share_sums, strict=True)]


def _direction(scale_efficiency: float, share_sum: float) -> str | None:
    if np.isnan(scale_efficiency):
        return None
    if scale_efficiency == 1:
        return "constant"
    return "increasing" if share_sum < 1 else "decreasing"
