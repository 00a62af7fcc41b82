"""Points and lines on two axes, laid out for a report's page."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from metal_tui.output.chart import round_numbers
from metal_tui.output.sheet import plain
from metal_tui.output.text import visible
from metal_tui.report import plot
from metal_tui.report.blocks import Ticks
from solver.dea.outline import Point

MOST_TICKS = 7
MOST_LABELS = 40
LONGEST_LABEL = 24
_MARGIN = 0.04  # of an axis, beyond its extreme values
_DOT_RADIUS = 5


@dataclass(frozen=True)
class Axis:
    """`ticks` are at values between `low` and `high`."""

    title: str
    low: float
    high: float
    ticks: Ticks
    is_logarithmic: bool = False

    def share(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        if self.is_logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Dot:
    name: str
    point: Point
    is_filled: bool


@dataclass(frozen=True)
class Polyline:
    """`style` is a class of the style sheet."""

    name: str
    points: Sequence[Point]
    style: str


@dataclass(frozen=True)
class Picture:
    """Dots earlier in the list are labelled first."""

    caption: str
    across: Axis
    up: Axis
    lines: Sequence[Polyline]
    dots: Sequence[Dot] = ()

    def place(self, point: Point) -> Point:
        """Where the point is on the page."""
        return plot.across(self.across.share(point[0])), plot.down(self.up.share(point[1]))

    def labels(self) -> Iterator[tuple[str, plot.Box]]:
        """The names that find room beside their dots."""
        places = [self.place(dot.point) for dot in self.dots]
        taken = [(x - _DOT_RADIUS, y - _DOT_RADIUS, x + _DOT_RADIUS, y + _DOT_RADIUS) for x, y in places]
        for dot, (x, y) in zip(self.dots[:MOST_LABELS], places, strict=False):
            name = visible(dot.name)
            name = name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 1]}…"
            if box := plot.free_box(x, y, name, taken, is_on_line=dot.is_filled):
                taken.append(box)
                yield name, box


def linear_axis(title: str, values: Sequence[float], show: Callable[[float], str] = plain) -> Axis:
    """An axis that holds the values, with ticks at round numbers."""
    span = (max(values) - min(values)) or abs(values[0]) or 1.0
    low = min(values) if min(values) == 0 < max(values) else min(values) - _MARGIN * span
    high = max(values) + _MARGIN * span
    return Axis(title, low, high, [(value, show(value)) for value in round_numbers(low, high - low, MOST_TICKS)])


def logarithmic_axis(title: str, values: Sequence[float], show: Callable[[float], str] = plain) -> Axis:
    """An axis that holds the positive values, with ticks at powers of ten."""
    margin = (max(values) / min(values)) ** _MARGIN
    low = min(values) / margin
    high = max(values) * margin
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    ticks = [(10.0**power, show(10.0**power)) for power in powers[:: 1 + len(powers) // MOST_TICKS]]
    return Axis(f"{title}, on a logarithmic scale", low, high, ticks, is_logarithmic=True)
