"""Split the way to a unit's radial target into the part that is in proportion, and the slack beyond it."""

from dataclasses import dataclass

import numpy as np

from solver.dea.models import ScoredTable

# As shares of the unit's own value, and where that is 0, of the column's largest
NEGLIGIBLE_MOVE = 1e-8
NEGLIGIBLE_MOVE_FROM_ZERO = 1e-12


@dataclass(frozen=True)
class Savings:
    """Units × criteria, in natural units: less of an input, or more of an output. A unit with no score has NaN."""

    scores: np.ndarray
    proportional: np.ndarray
    slack: np.ndarray


def split_savings(radial: ScoredTable, table: np.ndarray, targets: np.ndarray) -> Savings:
    """The two parts that lead from `table` to `targets`. Under restrictions, slack may be negative."""
    ranker = radial.ranker
    # Restrictions that tie inputs to outputs can drive θ below 0, where it is no proportion.
    scores = np.where(radial.scores >= 0, radial.scores, np.nan)
    is_oriented = np.array([criterion in ranker.oriented_criteria for criterion in ranker.criteria])
    sign = np.array([-1.0 if criterion in ranker.inputs else 1.0 for criterion in ranker.criteria])
    moved = np.where(is_oriented, (scores[:, None] - 1) * table, 0.0)
    slack = without_noise(sign * (targets - table - moved), table)
    return Savings(scores, 0.0 + sign * moved, slack)  # adding 0.0 turns -0.0 into 0.0


def without_noise(moves: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Moves from the table's values, with 0 for those that rounding can explain."""
    sizes = np.abs(table)
    noise = np.where(sizes > 0, NEGLIGIBLE_MOVE * sizes, NEGLIGIBLE_MOVE_FROM_ZERO * sizes.max(axis=0))
    return np.where(np.abs(moves) <= noise, 0.0, moves)
