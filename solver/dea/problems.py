"""What a back end is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

NOBODY = -1
INFEASIBLE = -np.inf
UNBOUNDED = np.inf
NEGLIGIBLE_SHARE = 1e-12


class Programme(Enum):
    """The linear programmes that all the models are made of. programmes.py states them."""

    STEP = "the longest step along a direction that stays in the hull"
    SLACK = "the largest sum of slacks up to the hull"
    SHORTFALL = "minus the least sum of shortfalls that brings a point back to the hull"


@dataclass(frozen=True)
class Problem:
    """One programme, to be solved for each of `points`. Inputs are negated, so more is better in every column.

    Point i has the direction `directions[i]`, and may not use the peer `left_out[i]`.
    The weights must meet `restrictions @ weights >= least`.
    """

    programme: Programme
    convex: bool
    peers: np.ndarray
    points: np.ndarray
    directions: np.ndarray
    left_out: np.ndarray
    restrictions: np.ndarray
    least: np.ndarray


@dataclass(frozen=True)
class Solution:
    """The optimum for one point, or INFEASIBLE or UNBOUNDED. Shares (λ by peer) and weights come on request."""

    value: float
    shares: dict[int, float] = field(default_factory=dict)
    weights: np.ndarray | None = None

    @property
    def exists(self) -> bool:
        return INFEASIBLE < self.value < UNBOUNDED


# A back end takes a problem, whether shares and weights are wanted, and a function to call after each point.
Tick = Callable[[], None]
BackEnd = Callable[[Problem, bool, Tick], list[Solution]]


def no_tick() -> None:
    """For callers that show no progress."""
