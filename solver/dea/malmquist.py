"""The Malmquist index under constant returns, with the parts of Färe, Grosskopf, Norris and Zhang."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from solver.dea.models import ScoredTable, pose
from solver.dea.problems import Tick
from solver.dea.radial import efficiencies, radial_scores
from solver.dea.results import Change, number_or_none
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
    new_rows = [row for row, unit in enumerate(after.units) if unit in row_before]
    old_rows = [row_before[after.units[row]] for row in new_rows]
    if not new_rows:
        return {}
    ranker = after.constant.ranker
    old_on_old = efficiencies(ranker, before.constant.scores[old_rows])
    new_on_new = efficiencies(ranker, after.constant.scores[new_rows])
    new_on_old, is_new_uncertain = _against(before.constant, after.table[new_rows], tick)
    old_on_new, is_old_uncertain = _against(after.constant, before.table[old_rows], tick)

    catch_up = new_on_new / old_on_old
    frontier_shift = np.sqrt(new_on_old / new_on_new) * np.sqrt(old_on_old / old_on_new)
    old_pure = efficiencies(ranker, before.variable.scores[old_rows])
    pure_catch_up = efficiencies(ranker, after.variable.scores[new_rows]) / old_pure
    parts = [catch_up * frontier_shift, catch_up, frontier_shift, pure_catch_up, catch_up / pure_catch_up]

    is_uncertain = is_new_uncertain | is_old_uncertain
    is_uncertain |= _is_uncertain(before)[old_rows] | _is_uncertain(after)[new_rows]
    lacks_old = np.isnan(old_on_old + new_on_old + old_pure)
    changes = {}
    for place, numbers in enumerate(np.column_stack(parts).tolist()):
        unit = after.units[new_rows[place]]
        change, catch, shift, pure, scale = map(number_or_none, numbers)
        changes[unit] = Change(unit, after.period, change, catch, shift, pure, scale)
        if None in (change, scale):
            frontier = before.period if lacks_old[place] else after.period
            changes[unit] = _explained(changes[unit], frontier, is_uncertain[place])
    return changes


def _against(frontier: ScoredTable, table: np.ndarray, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
    """The efficiency of each row against another period's units, and whether it is uncertain."""
    ranker = frontier.ranker
    columns = frontier.columns
    visitors = replace(columns, values=columns.sign * table / columns.scale)
    problem = replace(pose(ranker, visitors, frontier.restrictions), peers=columns.values)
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
