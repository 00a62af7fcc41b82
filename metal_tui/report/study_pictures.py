"""The pictures of an efficiency study: its frontier, the distance from it, and change over time."""

from collections.abc import Sequence
from dataclasses import dataclass

from kb.types.units import RankedUnits
from metal_tui.output.studies import growth, mean_changes_sheet
from metal_tui.output.units import amount
from metal_tui.report.pictures import MOST_TICKS, Axis, Dot, Picture, Polyline, linear_axis, logarithmic_axis
from solver.dea.outline import Point, frontier_corners
from solver.dea.results import UnitResult, is_on_frontier

MOST_DOTS = 1000
# Sizes that differ by more than this factor are drawn on a logarithmic scale.
WIDE_RANGE = 50
_CHANGE_LINES = {
    "change": ("Productivity", "curve"),
    "frontier_shift": ("The frontier's move", "guide"),
    "catch_up": ("Catch-up", "second"),
}


@dataclass(frozen=True)
class _Plane:
    """Two criteria to plot, each divided by the criterion `per` if there is one."""

    across: str
    up: str
    per: str = ""

    def title(self, criterion: str) -> str:
        return f"{criterion} per {self.per}" if self.per else criterion


def frontier_picture(ranked: RankedUnits, units: Sequence[UnitResult], earlier: Sequence[UnitResult]) -> Picture | None:
    """The units in a plane with their frontier, and that of `earlier` ones. None if no two criteria can be drawn."""
    plane = _plane(ranked)
    if plane is None:
        return None
    points = _points(ranked, units, plane)
    earlier_points = _points(ranked, earlier, plane)
    signs = (_sign(ranked, plane.across), _sign(ranked, plane.up))
    xs, ys = zip(*points, *frontier_corners(earlier_points, signs), strict=True)
    is_ray = ranked.ranker.rts == "crs" and len(ranked.ranker.criteria) == 2 and min(xs) > 0
    origin = [0.0] if is_ray else []
    across = linear_axis(plane.title(plane.across), [*xs, *origin], amount)
    up = linear_axis(plane.title(plane.up), [*ys, *origin], amount)
    lines = []
    for members, drawn, style in ((units, points, "curve"), (earlier, earlier_points, "guide")):
        if drawn:
            outline = _ray(drawn, across, up) if is_ray else _outline(drawn, signs, across, up)
            lines.append(
                Polyline(f"The frontier in {members[0].period}" if ranked.period else "The frontier", outline, style)
            )
    return Picture(_frontier_caption(ranked, plane), across, up, lines, _dots(ranked, units, points))


def distance_picture(ranked: RankedUnits, units: Sequence[UnitResult]) -> Picture | None:
    """One criterion against its value on the frontier, which all criteria decide. None without radial scores."""
    ranker = ranked.ranker
    scored = [unit for unit in units if unit.radial_score is not None]
    numeric = [criterion for criterion in ranker.oriented_criteria if criterion not in ranker.ordinals]
    if not scored or not numeric:
        return None
    criterion = numeric[0]
    actual = [_value(ranked, unit, criterion) for unit in scored]
    possible = [value * (unit.radial_score or 0.0) for value, unit in zip(actual, scored, strict=True)]
    values = [*actual, *possible]
    make_axis = logarithmic_axis if 0 < min(values) * WIDE_RANGE < max(values) else linear_axis
    if ranker.orientation == "out":
        title = f"{criterion} that it could make"
        reading = "The higher a unit stands above the line, the more it could make with what it has."
    else:
        title = f"{criterion} that would do"
        reading = "The further a unit lies below the line, the more it could save and still make the same."
    across = make_axis(f"Actual {criterion}", values, amount)
    up = make_axis(title, values, amount)
    diagonal = Polyline("The frontier", [(across.low, up.low), (across.high, up.high)], "curve")
    dots = _dots(ranked, scored, list(zip(actual, possible, strict=True)))
    return Picture(f"All criteria count in this picture. {reading}", across, up, [diagonal], dots)


def change_picture(ranked: RankedUnits) -> Picture | None:
    """The mean changes, multiplied up from the first period for as long as every period has one."""
    periods = ranked.result.periods
    means = {row["period"]: row for row in mean_changes_sheet(ranked, "period").rows}
    levels = {part: [1.0] for part in _CHANGE_LINES}
    for period in periods[1:]:
        if period not in means:
            break
        for part, series in levels.items():
            series.append(series[-1] * means[period][part])
    count = len(levels["change"])
    if count == 1:
        return None
    ticks = [(float(place), periods[place]) for place in range(0, count, 1 + (count - 1) // MOST_TICKS)]
    margin = (count - 1) / (2 * MOST_TICKS)
    across = Axis(ranked.period, -margin, count - 1 + margin, ticks)
    up = linear_axis(f"Change since {periods[0]}", [level for series in levels.values() for level in series], growth)
    lines = [Polyline(name, list(enumerate(levels[part])), style) for part, (name, style) in _CHANGE_LINES.items()]
    return Picture("The geometric mean over the units, from each period to the next, multiplied up.", across, up, lines)


def _plane(ranked: RankedUnits) -> _Plane | None:
    """Three criteria fit a plane as two ratios. Of more, the first input and the first output are drawn."""
    ranker = ranked.ranker
    numeric = [name for name in ranker.criteria if name not in ranker.ordinals]
    numeric.sort(key=lambda name: (name in ranker.fixed, name in ranker.undesirable))
    inputs = [name for name in numeric if name in ranker.inputs]
    outputs = [name for name in numeric if name in ranker.outputs]
    if not (inputs and outputs):
        return _Plane(numeric[0], numeric[1]) if len(numeric) > 1 else None
    if len(numeric) == len(ranker.criteria) == 3:
        pair, (per,) = (inputs, outputs) if len(inputs) == 2 else (outputs, inputs)
        # A ratio would scale a fixed criterion with the unit's size.
        if not ranker.fixed and all(float(values[per]) > 0 for values in ranked.actual.values()):
            return _Plane(pair[0], pair[1], per)
    return _Plane(inputs[0], outputs[0])


def _frontier_caption(ranked: RankedUnits, plane: _Plane) -> str:
    ranker = ranked.ranker
    sentences = ["Filled points are the units on the frontier."]
    if plane.per and ranker.rts == "vrs":
        sentences.append("The line ignores size, so a very large or small unit can be filled and yet lie behind it.")
    elif not plane.per and len(ranker.criteria) > 2:
        sentences.append("The line is that of these two criteria alone; a unit behind it may lead on another.")
    if ranker.prefer or ranker.trade:
        sentences.append("The line takes no account of the restrictions.")
    return " ".join(sentences)


def _outline(points: Sequence[Point], signs: Point, across: Axis, up: Axis) -> list[Point]:
    """The frontier's corners, continued from both ends to the edge of the picture on the worse side."""
    corners = frontier_corners(points, signs)
    worst_across = across.low if signs[0] > 0 else across.high
    worst_up = up.low if signs[1] > 0 else up.high
    return [(corners[0][0], worst_up), *corners, (worst_across, corners[-1][1])]


def _ray(points: Sequence[Point], across: Axis, up: Axis) -> list[Point]:
    """Under constant returns: from the origin, through the best ratio, to the edge of the picture."""
    slope = max(y / x for x, y in points)
    end = min(across.high, up.high / slope) if slope else across.high
    return [(0.0, 0.0), (end, end * slope)]


def _dots(ranked: RankedUnits, units: Sequence[UnitResult], points: Sequence[Point]) -> list[Dot]:
    """Those on the frontier come first, and then the furthest from it. Of a long table, a sample follows."""
    dots = [
        Dot(unit.unit, point, is_on_frontier(ranked.ranker, unit)) for unit, point in zip(units, points, strict=True)
    ]
    filled = [dot for dot in dots if dot.is_filled]
    others = [dot for dot in reversed(dots) if not dot.is_filled]
    return [*filled[:MOST_DOTS], *others[:: 1 + len(others) // MOST_DOTS]]


def _points(ranked: RankedUnits, units: Sequence[UnitResult], plane: _Plane) -> list[Point]:
    points = []
    for unit in units:
        divisor = _value(ranked, unit, plane.per) if plane.per else 1.0
        points.append((_value(ranked, unit, plane.across) / divisor, _value(ranked, unit, plane.up) / divisor))
    return points


def _value(ranked: RankedUnits, unit: UnitResult, criterion: str) -> float:
    return float(ranked.actual[unit.unit, unit.period][criterion])


def _sign(ranked: RankedUnits, criterion: str) -> float:
    return -1.0 if criterion in ranked.ranker.inputs else 1.0
