"""The Malmquist index under constant returns, with the parts of Färe, Grosskopf, Norris and Zhang."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from solver.dea.models import ScoredTable, pose_visitors
from solver.dea.problems import NOBODY, Tick
from solver.dea.radial import SAME_SCORE, efficiencies, radial_scores
from solver.dea.results import STILL, Change, Mover, number_or_none
from solver.dea.solving import solve
from solver.names import listed


@dataclass(frozen=True)
class Frontier:
    """One period's units, with their radial scores under constant and under variable returns."""

    period: str
    units: Sequence[str]
    table: np.ndarray
    constant: ScoredTable
    variable: ScoredTable


def measure_changes(before: Frontier, after: Frontier, tick: Tick) -> dict[str, Change]:
    """The change of each unit that is in both periods. Each frontier is made of all the units of its period."""
    row_before = {unit: row for row, unit in enumerate(before.units)}
    new_rows = np.array([row for row, unit in enumerate(after.units) if unit in row_before])
    old_rows = np.array([row_before[after.units[row]] for row in new_rows])
    if len(new_rows) == 0:
        return {}
    ranker = after.constant.ranker
    old_on_old = efficiencies(ranker, before.constant.scores[old_rows])
    new_on_new = efficiencies(ranker, after.constant.scores[new_rows])
    nobody = np.full(len(new_rows), NOBODY)
    new_on_old, is_new_uncertain = _against(before.constant, after.table[new_rows], nobody, tick)
    old_on_new, is_old_uncertain = _against(after.constant, before.table[old_rows], nobody, tick)

    catch_up = new_on_new / old_on_old
    frontier_shift = np.sqrt(new_on_old / new_on_new) * np.sqrt(old_on_old / old_on_new)
    old_pure = efficiencies(ranker, before.variable.scores[old_rows])
    pure_catch_up = efficiencies(ranker, after.variable.scores[new_rows]) / old_pure
    parts = [catch_up * frontier_shift, catch_up, frontier_shift, pure_catch_up, catch_up / pure_catch_up]

    led_before = old_on_old > 1 - SAME_SCORE
    leads_after = new_on_new > 1 - SAME_SCORE
    leaders = np.flatnonzero(led_before | leads_after)
    others_shift = frontier_shift.copy()
    others_shift[leaders] = _measure_others_shift(before, after, old_rows[leaders], new_rows[leaders], tick)
    # A frontier falls from where its old leaders stood, and rises to where its new ones stand.
    sets_frontier = np.where(frontier_shift < 1, led_before, leads_after)

    is_uncertain = is_new_uncertain | is_old_uncertain
    is_uncertain |= _is_uncertain(before)[old_rows] | _is_uncertain(after)[new_rows]
    lacks_old = np.isnan(old_on_old + new_on_old + old_pure)
    changes = {}
    for place, numbers in enumerate(np.column_stack(parts).tolist()):
        unit = after.units[new_rows[place]]
        change, catch, shift, pure, scale = map(number_or_none, numbers)
        others = number_or_none(others_shift[place])
        mainly = _find_mover(catch, shift, others, sets_frontier[place]) if catch and shift else None
        changes[unit] = Change(
            unit, after.period, change, catch, shift, pure, scale, others_shift=others, mainly=mainly
        )
        if None in (change, scale):
            frontier = before.period if lacks_old[place] else after.period
            changes[unit] = _explained(changes[unit], frontier, is_uncertain[place])
    return changes


def _measure_others_shift(
    before: Frontier, after: Frontier, old_rows: np.ndarray, new_rows: np.ndarray, tick: Tick
) -> np.ndarray:
    """For each unit, the frontier's shift with that unit left out of both periods. NaN if it is then out of reach."""
    points = np.vstack([before.table[old_rows], after.table[new_rows]])
    on_old, _ = _against(before.constant, points, np.tile(old_rows, 2), tick)
    on_new, _ = _against(after.constant, points, np.tile(new_rows, 2), tick)
    return np.sqrt(on_old / on_new).reshape(2, -1).prod(axis=0)


def _find_mover(catch_up: float, shift: float, others_shift: float | None, sets_frontier: bool) -> Mover:
    """A shift is the unit's own if it sets the frontier, unless the others' frontier went most of the way too."""
    if max(abs(catch_up - 1), abs(shift - 1)) < STILL:
        return Mover.NOTHING
    if abs(math.log(catch_up)) > abs(math.log(shift)):
        return Mover.CAUGHT_UP if catch_up > 1 else Mover.FELL_BEHIND
    if sets_frontier and math.log(others_shift or 1) / math.log(catch_up * shift) < 1 / 2:
        return Mover.OWN_GAIN if shift > 1 else Mover.OWN_FALL
    return Mover.FRONTIER_ROSE if shift > 1 else Mover.FRONTIER_FELL


def _against(
    frontier: ScoredTable, table: np.ndarray, left_out: np.ndarray, tick: Tick
) -> tuple[np.ndarray, np.ndarray]:
    """The efficiency of each row against a period's units but the one `left_out`, and whether it is uncertain."""
    ranker = frontier.ranker
    columns = frontier.columns
    problem = pose_visitors(frontier, columns.sign * table / columns.scale, left_out)
    optima = solve(problem, ranker.solver, tick).optima
    return efficiencies(ranker, radial_scores(ranker, optima)), np.isnan(optima)


def _is_uncertain(frontier: Frontier) -> np.ndarray:
    assert frontier.constant.solutions is not None and frontier.variable.solutions is not None
    return np.isnan(frontier.constant.solutions.optima) | np.isnan(frontier.variable.solutions.optima)


def _explained(change: Change, frontier: str, is_uncertain: bool) -> Change:
    if is_uncertain:
        return replace(change, status="uncertain", note="One of its scores cannot be computed reliably.")
    note = (
        f"A fixed criterion, a value of 0 or a restriction puts it out of reach of the units of {listed([frontier])}."
    )
    return replace(change, status="infeasible", note=note)
