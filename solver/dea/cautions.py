"""What a reader must know of one period's results, so as not to take them for more than they are."""

from collections.abc import Sequence

import numpy as np

from solver.dea.malmquist import Frontier
from solver.dea.meanings import percentage
from solver.dea.ranker import Ranker
from solver.dea.results import Caution, Change, Mover
from solver.dea.weak_points import WeakPoint, measure_hardships
from solver.errors import Note, Remedy
from solver.names import counted, joined

MOST_NAMED = 3
# Units are too few if there are fewer than this many for each criterion, and more than this share of them lead.
SCARCITIES = ((3, 1 / 3), (30, 1 / 2))
LEAST_FALL = 0.01


def caution_on_few_units(ranker: Ranker, period: str | None, units: int, leaders: int) -> list[Caution]:
    """One caution if so many criteria put many of the units on the frontier, and else none."""
    criteria = len(ranker.criteria)
    if leaders < 2 or not any(units < each * criteria and leaders > share * units for each, share in SCARCITIES):
        return []
    cause = (
        f"{leaders:,} of {units:,} are on the frontier, which a unit can reach for want of rivals. So the scores are "
        "too kind, and the order of the leaders says little."
    )
    headline = f"Too few units for {criteria} {'criterion' if criteria == 1 else 'criteria'}."
    return [Caution(period, headline, Note(cause, "Use fewer criteria, or add units"))]


def caution_on_ignored(
    ranker: Ranker, period: str | None, units: Sequence[str], ignored: Sequence[WeakPoint]
) -> list[Caution]:
    """One caution if any leader ignores a weak point, and else none. `ignored` has the worst first."""
    if not ignored:
        return []
    headline = f"{units[ignored[0].row]} is on the frontier, but ignores {ignored[0].criterion}."
    facts = [_describe_weak_point(ranker, units[point.row], point) for point in ignored[:MOST_NAMED]]
    if (leaders := len({point.row for point in ignored})) > 1:
        facts.append(f"In all, {leaders:,} leaders ignore a weak point.")
    reason = "Each unit is judged by the weights that suit it best, so a weak point can count for nothing."
    remedy = Remedy("To make it count, restrict the weights", "prefer")
    return [Caution(period, headline, Note(" ".join([*facts, reason]), remedy))]


def caution_on_hardest_lots(
    ranker: Ranker, period: str | None, units: Sequence[str], table: np.ndarray, leaders: list[int]
) -> list[Caution]:
    """One caution if a fixed criterion leaves a leader with nobody to be compared with, and else none."""
    facts = {}
    for criterion, hardships in zip(ranker.fixed, measure_hardships(ranker, table).T, strict=True):
        hardest, *tied = np.flatnonzero(hardships == hardships.max()).tolist()
        if hardest in leaders and not tied:
            extreme = "little" if criterion in ranker.inputs else "much"
            facts[units[hardest]] = f"No other unit has as {extreme} {criterion} as {units[hardest]}."
    if not facts:
        return []
    headline = f"{joined(list(facts))} {'has' if len(facts) == 1 else 'have'} no rival."
    reason = "The unit with the hardest lot is on the frontier whatever it does."
    return [Caution(period, headline, Note(" ".join([*facts.values(), reason])))]


def caution_on_own_falls(before: Frontier, after: Frontier, changes: Sequence[Change]) -> list[Caution]:
    """One caution if, among the changes between two periods, a leader's fall looks like the frontier's. Else none."""
    falls = {
        change.unit: (change.change, change.others_shift)
        for change in changes
        if change.mainly == Mover.OWN_FALL and change.change is not None and change.change < 1 - LEAST_FALL
    }
    if not falls:
        return []
    worst_first = sorted(falls, key=lambda unit: falls[unit][0])
    facts = []
    for unit in worst_first[:MOST_NAMED]:
        own, others = falls[unit]
        beside = "" if others is None else f", while the best of the others changed by {others - 1:+.1%}"
        move = _describe_worst_move(before, after, unit)
        facts.append(f"With {move}, the productivity of {unit} fell by {1 - own:.1%}{beside}.")
    if len(falls) == 1:
        headline = f"The fall of {worst_first[0]} is its own."
    else:
        rest = worst_first[1] if len(falls) == 2 else counted(len(falls) - 1, "other")
        headline = f"The falls of {worst_first[0]} and {rest} are their own."
    reason = "A leader takes the frontier down with it, so the tables book its fall as the frontier's."
    return [Caution(after.period, headline, Note(" ".join([*facts, reason])))]


def _describe_weak_point(ranker: Ranker, unit: str, point: WeakPoint) -> str:
    """Such as: North's ratio of complaints to sales is 0.25, where 0.09 is usual."""
    if point.criterion in ranker.ordinals:
        return f"{unit} has the worst level of {point.criterion}."
    value, usual = (f"{each:,.0f}" if 100 <= abs(each) < 1e15 else f"{each:.3g}" for each in (point.value, point.usual))
    measure = f"ratio of {point.criterion} to {point.per}" if point.per else f"figure for {point.criterion}"
    return f"{unit}'s {measure} is {value}, where {usual} is usual."


def _describe_worst_move(before: Frontier, after: Frontier, unit: str) -> str:
    """The criterion of a unit that worsened by the largest factor, such as: 200% more complaints."""
    ranker = after.constant.ranker
    old = before.table[before.units.index(unit)]
    new = after.table[after.units.index(unit)]
    is_input = np.isin(ranker.criteria, ranker.inputs)
    with np.errstate(divide="ignore", invalid="ignore"):
        worsenings = np.where(is_input, new / old, old / new)
    worst = np.where(np.isnan(worsenings) | np.isin(ranker.criteria, ranker.fixed), 0, worsenings).argmax()
    amount = f"{percentage(abs(new[worst] / old[worst] - 1))} " if old[worst] else ""
    return f"{amount}{'more' if new[worst] > old[worst] else 'less'} {ranker.criteria[worst]}"
