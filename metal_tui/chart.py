"""Where the points and ticks of the cost plot go, for the terminal and the report alike."""

import math
from dataclasses import dataclass
from statistics import median

from kb.advice.frontier import Point, frontier_points, quality_name
from kb.advice.model import Advice
from kb.criteria import in_human_units, plain_name

_DEPTH = 4  # the axis reaches this many times as far below the best as the median does


@dataclass(frozen=True)
class Mark:
    """`x` and `y` run from 0 to 1, rightwards and upwards. A point below the axis is drawn on it."""

    point: Point
    x: float
    y: float
    is_below: bool


@dataclass(frozen=True)
class Chart:
    quality: str
    cost: str
    marks: list[Mark]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]

    @property
    def title(self) -> str:
        return f"{self.quality[0].upper()}{self.quality[1:]} against {self.cost}"

    @property
    def frontier(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.point.on_frontier]


def chart_of(advice: Advice, cost: str) -> Chart:
    """Costs are on a logarithmic axis."""
    points, names = frontier_points(advice, cost), (quality_name(advice), plain_name(cost))
    if not points:
        return Chart(*names, [], [], [])
    left, right = math.log10(points[0].cost) - 0.1, math.log10(points[-1].cost) + 0.1
    qualities = [point.quality for point in points]
    top = max(qualities)
    height = max(min(top - min(qualities), max(_DEPTH * (top - median(qualities)), 0.05)), 0.004)

    def across(amount: float) -> float:
        return (math.log10(amount) - left) / (right - left)

    def mark(point: Point) -> Mark:
        y = 1 - (top - point.quality) / height
        return Mark(point, across(point.cost), max(y, 0), y < -1e-9)

    decades = [10.0**power for power in range(math.ceil(left), math.floor(right) + 1)]
    amounts = decades if len(decades) > 1 else [points[0].cost, points[-1].cost]
    x_ticks = [(across(amount), in_human_units(cost, amount)) for amount in amounts]
    y_ticks = [(step / 4, f"{top - height * (1 - step / 4):.3f}") for step in range(5)]
    return Chart(*names, [*map(mark, points)], x_ticks, y_ticks)
