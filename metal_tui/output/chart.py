"""Quality against one cost, with the algorithms that no other beats on both. Laid out for terminal and report."""

import math
from dataclasses import dataclass
from statistics import median

from kb.types.advice import Advice, Forecast
from kb.types.criteria import in_human_units, plain_name
from metal_tui.output.text import capitalised

_DEPTH = 4  # the axis reaches this many times as far below the best as the median does


@dataclass(frozen=True)
class Point:
    algorithm: str
    rank: int | None
    cost: float
    quality: float
    on_frontier: bool
    title: str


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
        return f"{capitalised(self.quality)} against {self.cost}"

    @property
    def frontier(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.point.on_frontier]


def chart_of(advice: Advice, cost: str) -> Chart:
    """Costs are on a logarithmic axis."""
    points = frontier_points(advice, cost)
    names = (_quality_name(advice), plain_name(cost))
    if not points:
        return Chart(*names, [], [], [])
    left = math.log10(points[0].cost) - 0.1
    right = math.log10(points[-1].cost) + 0.1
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
    y_ticks = [(step / 4, _tick(advice, top - height * (1 - step / 4))) for step in range(5)]
    return Chart(*names, [*map(mark, points)], x_ticks, y_ticks)


def frontier_points(advice: Advice, cost: str) -> list[Point]:
    """Cheapest first. Where only the gap to the best is forecast, quality is minus that gap."""
    has_level = _has_level(advice)
    known = []
    for entry in advice.ranking:
        forecast = entry.forecast
        quality = forecast.quality if has_level else None if forecast.gap is None else -forecast.gap / 100
        if (amount := getattr(forecast, cost)) and quality is not None:
            known.append((amount, quality, entry))
    points = []
    for amount, quality, entry in sorted(known, key=lambda found: (found[0], -found[1])):
        beaten = any(a <= amount and q >= quality and (a, q) != (amount, quality) for a, q, _ in known)
        points.append(Point(entry.algorithm, entry.rank, amount, quality, not beaten, advice.title(entry.algorithm)))
    return points


def _quality_name(advice: Advice) -> str:
    name = plain_name(advice.preferences.metric, advice.task)
    return name if _has_level(advice) or _loss_at_no_gap(advice) is not None else f"{name} less the best"


def _tick(advice: Advice, quality: float) -> str:
    """A loss is drawn by its gap, so that up is better, and labelled in its own units."""
    if (least := _loss_at_no_gap(advice)) is None:
        return f"{quality:.3f}"
    return in_human_units(advice.preferences.metric, least - quality * advice.baselines[advice.preferences.metric])


def _loss_at_no_gap(advice: Advice) -> float | None:
    metric = advice.preferences.metric
    first = advice.ranking[0].forecast if advice.ranking else Forecast()
    if not advice.metric.is_loss or metric not in advice.baselines or first.quality is None or first.gap is None:
        return None
    return first.quality - first.gap / 100 * advice.baselines[metric]


def _has_level(advice: Advice) -> bool:
    is_score = not advice.metric.is_loss
    return is_score and any(entry.forecast.quality is not None for entry in advice.ranking)


def round_numbers(low: float, span: float, most_steps: int) -> list[float]:
    """The multiples of 1, 2 or 5 times a power of ten that part the span from `low` into at most so many steps."""
    decade = 10.0 ** math.floor(math.log10(span / most_steps))
    step = next(decade * factor for factor in (1, 2, 5, 10, 20) if span / (decade * factor) <= most_steps)
    return [number * step for number in range(math.ceil(low / step), math.floor((low + span) / step) + 1)]
