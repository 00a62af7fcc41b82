"""Say why a unit has no score: the preferences clash, the unit cannot meet them, or its score is uncertain."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from solver.dea.models import ScoredTable, pose
from solver.dea.problems import INFEASIBLE, NOBODY, UNBOUNDED, DeaProblem, Programme
from solver.dea.ranker import Ranker
from solver.dea.restrictions import WeightRestrictions
from solver.dea.solving import solve
from solver.errors import MetalError
from solver.names import listed

TOO_CLOSE = (
    "Its score cannot be computed reliably: values in a column are almost equal, or differ too widely in size. "
    "Round the columns, or leave out the extremes."
)


class ClashError(MetalError):
    """No weights meet all of `preferences`, though some meet all but any one of them."""

    def __init__(self, cause: str, *remedies: str, preferences: tuple[str, ...] = ()) -> None:
        super().__init__(cause, *remedies)
        self.preferences = preferences


def refuse_clashes(evaluation: ScoredTable) -> None:
    """Clashing preferences leave no unit a score, so a table that has one needs no check."""
    ranker = evaluation.ranker
    restrictions = evaluation.restrictions
    if not np.isnan(evaluation.scores).all() or _admit_weights(ranker, restrictions):
        return
    clashing = restrictions.preferences
    for preference in restrictions.preferences:
        others = tuple(other for other in clashing if other != preference)
        if not _admit_weights(ranker, restrictions.only(others)):
            clashing = others
    rule = {
        "universal-radial": "weights are 0 or more and sum to 1",
        "universal-additive": "the universal-additive model needs every weight above 0",
    }.get(ranker.model, "weights are 0 or more, and not all 0")
    if len(clashing) == 1:
        cause = f"The preference {listed(clashing)} cannot be met"
        remedy = "Loosen or remove it"
    else:
        cause = f"The preferences {listed(clashing)} clash"
        remedy = "Loosen or remove one of them"
    raise ClashError(f"{cause}: {rule}.", remedy, preferences=clashing)


def explain_unscored(evaluation: ScoredTable) -> dict[int, tuple[str, str]]:
    """The status and the note of each unit that has no score."""
    if evaluation.solutions is None:
        return {}
    ranker = evaluation.ranker
    optima = evaluation.solutions.optima
    units = np.flatnonzero(np.isnan(evaluation.scores)).tolist()
    # Every score of a universal model depends on the base point, so a fault there is every unit's.
    base_failed = ranker.is_universal and not np.isfinite(optima[-1])
    point_of = {unit: len(optima) - 1 if base_failed else unit for unit in units}
    points = sorted(set(point_of.values()))
    side = "reaches its outputs" if ranker.orientation == "in" else "keeps within its inputs"
    if ranker.fixed:
        side += " without an easier lot"
    out_of_reach = f"No mix of the other units {side}. The universal models can score it."
    reasons = {point: out_of_reach for point in points if optima[point] == INFEASIBLE}
    for point, unmet in _unmet(evaluation, [point for point in points if optima[point] == UNBOUNDED]).items():
        reasons[point] = _unbounded_reason(ranker, unmet)
    return {
        unit: ("infeasible", reasons[point]) if point in reasons else ("uncertain", TOO_CLOSE)
        for unit, point in point_of.items()
    }


def _admit_weights(ranker: Ranker, restrictions: WeightRestrictions) -> bool:
    """Weights exist if and only if the programme of a point that is its own only peer is bounded."""
    origin = np.zeros((1, restrictions.matrix.shape[1]))
    programme = Programme.SLACK if ranker.model == "universal-additive" else Programme.STEP
    matrix = restrictions.matrix
    least = restrictions.least
    direction = origin + 1
    if not ranker.is_universal:
        # A ratio model's weights have no fixed sum, but must not all be 0.
        if (least > 0).any():
            # A lower bound already keeps them from 0, so no sum is imposed.
            direction = origin
            programme = Programme.SLACK
        else:
            # Small enough weights meet every upper bound, so only the ratios can clash.
            matrix = matrix[least == 0]
            least = least[least == 0]
    problem = DeaProblem(programme, True, origin, origin, direction, np.array([NOBODY]), matrix, least)
    return solve(problem, ranker.solver).optima[0] != UNBOUNDED


def _unmet(evaluation: ScoredTable, points: list[int]) -> dict[int, tuple[str, ...]]:
    """For each point, preferences that it cannot meet together, none of which can be left out."""
    ranker = evaluation.ranker
    restrictions = evaluation.restrictions
    unmet = dict.fromkeys(points, restrictions.preferences)
    problem = pose(ranker, evaluation.columns, restrictions)
    for preference in restrictions.preferences:
        points_by_trial = defaultdict(list)
        for point, suspects in unmet.items():
            points_by_trial[tuple(other for other in suspects if other != preference)].append(point)
        for trial, chosen in points_by_trial.items():
            kept = restrictions.only(trial)
            relaxed = replace(problem.for_points(chosen), restrictions=kept.matrix, least=kept.least)
            for point, optimum in zip(chosen, solve(relaxed, ranker.solver).optima, strict=True):
                if optimum == UNBOUNDED:
                    unmet[point] = trial
    return unmet


def _unbounded_reason(ranker: Ranker, unmet: tuple[str, ...]) -> str:
    if unmet:
        whose = "on this table" if ranker.is_universal else "for this unit"
        return f"No weights {whose} meet {listed(unmet)}. Loosen {'it' if len(unmet) == 1 else 'one of them'}."
    if ranker.lower_is_better:
        cause = "Its outputs are all 0, or another unit makes them from no input"
    else:
        cause = "A unit makes outputs from no input" if ranker.is_universal else "Its inputs are all 0"
    return f"{cause}. The universal models with variable returns to scale (vrs) can score it."
