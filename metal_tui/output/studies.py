"""The parts of an efficiency study beyond its ranking, as tables and sentences: scale, intervals and change."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from statistics import geometric_mean
from typing import Any

from kb.types.units import RankedUnits
from metal_tui.output.sheet import Field, Sheet, fixed
from solver.dea.meanings import percentage
from solver.dea.results import CONFIDENCE, MOST_HIDDEN_FACTOR, STILL, Change, Mover, UnitResult

SCALE_LEGEND = (
    "Management compares a unit with others of its size, and scale its size with the best size. 1 is best in both."
)
INTERVAL_LEGEND = (
    "The best units in a table fall short of what is possible, so the truth is never better than the radial score. "
    f"Corrected is an estimate of it, and low to high holds it for about {CONFIDENCE:.0%} of units. "
    "That takes the data to be exact, and some units to come near what is possible."
)
CHANGE_LEGEND = (
    "Change is in productivity (the Malmquist index). Catch-up is a unit's move towards the best, by management and "
    "by scale, and frontier is the move of the best. The parts multiply. A leader is itself the best, so the column "
    "Others has the frontier's move without it."
)
CHANGE_PARTS = ("change", "catch_up", "frontier_shift", "pure_catch_up", "scale_change")
_LEAST_SCALE_LOSS = 0.01
_SIZES = {"increasing": "too small", "decreasing": "too large"}


class Handicap(StrEnum):
    MANAGEMENT = "management"
    TOO_SMALL = "size: too small"
    TOO_LARGE = "size: too large"
    NEITHER = "neither"


def growth(factor: float) -> str:
    """1.05 as +5.0%."""
    return "0.0%" if abs(factor - 1) < STILL else f"{factor - 1:+,.1%}"


CHANGE_FIELDS = (
    Field("change", "Change", growth),
    Field("catch_up", "Catch-up", growth),
    Field("frontier_shift", "Frontier", growth),
    Field("pure_catch_up", "Management", growth),
    Field("scale_change", "Scale", growth),
)


def period_fields(ranked: RankedUnits) -> list[Field]:
    """The field of the period, if there are periods."""
    return [Field("period", "Period")] if ranked.period else []


def study_sheets(ranked: RankedUnits) -> list[Sheet]:
    """A table for each part that the study has."""
    sheets = []
    if ranked.scale:
        sheets.append(scale_sheet(ranked, ranked.result.ranking))
    if ranked.bootstrap:
        sheets.append(intervals_sheet(ranked, ranked.result.ranking))
    if ranked.result.changes:
        sheets += [changes_sheet(ranked.result.changes), mean_changes_sheet(ranked, "period")]
    return sheets


def study_legends(ranked: RankedUnits) -> list[str]:
    """How to read each part that the study has."""
    parts = {SCALE_LEGEND: ranked.scale, INTERVAL_LEGEND: ranked.bootstrap, CHANGE_LEGEND: ranked.result.changes}
    return [legend for legend, is_there in parts.items() if is_there]


def scale_sheet(ranked: RankedUnits, units: Sequence[UnitResult]) -> Sheet:
    fields = [
        *period_fields(ranked),
        Field("unit", "Unit"),
        Field("pure_efficiency", "Management", fixed(3)),
        Field("scale_efficiency", "Scale", fixed(3)),
        Field("returns", "Returns"),
        Field("held_back_by", "Held back by"),
    ]
    rows = [
        vars(unit) | {"pure_efficiency": pure_efficiency(ranked, unit), "held_back_by": main_handicap(ranked, unit)}
        for unit in units
    ]
    return Sheet("Size or management", fields, rows)


def pure_efficiency(ranked: RankedUnits, unit: UnitResult) -> float | None:
    """θ or 1/φ under variable returns, if the unit's scale was measured."""
    if not unit.radial_score or unit.scale_efficiency is None:
        return None
    efficiency = 1 / unit.radial_score if ranked.ranker.orientation == "out" else unit.radial_score
    return efficiency if ranked.ranker.rts == "vrs" else efficiency / unit.scale_efficiency


def intervals_sheet(ranked: RankedUnits, units: Sequence[UnitResult]) -> Sheet:
    fields = [
        *period_fields(ranked),
        Field("unit", "Unit"),
        Field("radial_score", "Radial", fixed(3)),
        Field("corrected", "Corrected", fixed(3)),
        Field("low", "Low", fixed(3)),
        Field("high", "High", fixed(3)),
        Field("likely", "Could make more by" if ranked.ranker.orientation == "out" else "Could save"),
    ]
    return Sheet("How sure", fields, [vars(unit) | {"likely": likely_range(unit)} for unit in units])


def likely_range(unit: UnitResult) -> str | None:
    """The unit's interval as a saving or a gain, such as 4% to 12%."""
    if unit.low is None or unit.high is None:
        return None
    least, most = sorted([abs(unit.low - 1), abs(unit.high - 1)])
    if math.isclose(unit.high / unit.low, MOST_HIDDEN_FACTOR):
        return f"{least:,.0%} or more"
    return f"{least:,.0%} to {percentage(most)}"


def changes_sheet(changes: Sequence[Change]) -> Sheet:
    *main_parts, management, scale = CHANGE_FIELDS
    fields = [
        Field("period", "Period"),
        Field("unit", "Unit"),
        *main_parts,
        Field("others_shift", "Others", growth),
        management,
        scale,
        Field("mainly", "Mainly"),
        Field("status"),
        Field("note"),
    ]
    return Sheet("Change", fields, [vars(change) | {"mainly": change.mainly or change.status} for change in changes])


def mean_changes_sheet(ranked: RankedUnits, key: str) -> Sheet:
    """The geometric mean of each part over the changes that are whole, for each "period" or each "unit"."""
    groups = defaultdict(list)
    for change in ranked.result.changes:
        if change.status == "ok":
            groups[getattr(change, key)].append(change)
    rows = [{key: label, "count": len(changes)} | mean_change(changes) for label, changes in groups.items()]
    count = Field("count", "Units" if key == "period" else "Changes")
    return Sheet(f"Mean change by {key}", [Field(key, key.capitalize()), count, *CHANGE_FIELDS], rows)


def mean_change(changes: Iterable[Change]) -> dict[str, Any]:
    """The geometric mean of each part over the changes that are whole. Empty if none is."""
    whole = [change for change in changes if change.status == "ok"]
    return {part: geometric_mean(getattr(change, part) for change in whole) for part in CHANGE_PARTS if whole}


def unit_findings(ranked: RankedUnits, unit: UnitResult, change: Change | None) -> list[str]:
    """A sentence on each part of the study that has a result for this unit."""
    sentences = []
    if likely := likely_range(unit):
        verb = "gain" if ranked.ranker.orientation == "out" else "save"
        sentences.append(f"Allowing for chance, it could {verb} {likely}.")
    if unit.scale_efficiency is not None:
        loss = 1 - unit.scale_efficiency
        if unit.returns in _SIZES and loss >= _LEAST_SCALE_LOSS:
            sentences.append(f"It is {_SIZES[unit.returns]}: its size costs it {loss:.0%}.")
        else:
            sentences.append("Its size costs it next to nothing." if loss else "Its size costs it nothing.")
    if change is None:
        return sentences
    before = ranked.result.periods[ranked.result.periods.index(change.period) - 1]
    if change.change is None or change.catch_up is None or change.frontier_shift is None:
        return [*sentences, f"Its change since {before} is {change.status}. {change.note}"]
    parts = f"catch-up {growth(change.catch_up)}, frontier {growth(change.frontier_shift)}"
    if change.mainly in (Mover.OWN_FALL, Mover.OWN_GAIN):
        parts = f"{change.mainly}, since it sets the frontier"
        parts += "" if change.others_shift is None else f"; the best of the others {growth(change.others_shift)}"
    return [*sentences, f"Productivity since {before}: {growth(change.change)} ({parts})."]


def main_handicap(ranked: RankedUnits, unit: UnitResult) -> Handicap | None:
    """Whichever of size and management costs the unit more, if its scale was measured."""
    pure = pure_efficiency(ranked, unit)
    if pure is None or unit.scale_efficiency is None:
        return None
    if min(pure, unit.scale_efficiency) > 1 - STILL:
        return Handicap.NEITHER
    if pure <= unit.scale_efficiency:
        return Handicap.MANAGEMENT
    return Handicap.TOO_SMALL if unit.returns == "increasing" else Handicap.TOO_LARGE
