"""What a report is made of, whatever its format. All text is raw here: each format escapes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from kb.types.appraisal import Points
from metal_tui.output.chart import Chart, round_numbers
from metal_tui.output.forecast_curves import Curves
from metal_tui.output.sheet import Sheet, percent, plain

Ticks = list[tuple[float, str]]
_MOST_STEPS = 5  # between the ticks of a small plot


@dataclass(frozen=True)
class SquarePlot:
    """A square plot. All places run from 0 to 1, rightwards and upwards. `guide` is a dashed line to compare with.

    `thin_lines` are drawn behind `line`, by their names. Without `up_ticks`, both axes have `ticks`.
    """

    title: str
    across: str
    up: str
    ticks: Ticks
    line: Points = ()
    dots: Points = ()
    guide: Points = ((0, 0), (1, 1))
    thin_lines: Mapping[str, Points] = field(default_factory=dict)
    up_ticks: Ticks | None = None
    dot_labels: Sequence[str] = ()


@dataclass(frozen=True)
class SquarePlots:
    """Side by side."""

    graphs: Sequence[SquarePlot]


@dataclass(frozen=True)
class TimePlot:
    """The truth over all time, and the forecast from `origin` on, or two other lines that `key` names.

    All places run from 0 to 1.
    """

    title: str
    truth: Points
    forecast: Points
    origin: float | None
    time_ticks: Ticks
    value_ticks: Ticks
    key: str = "Grey: the truth. Coloured: the forecast, from the dashed line on."


@dataclass(frozen=True)
class ForecastPlot:
    """A series' history, forecast and range. `sketch` says the same in a line of text, for a format without plots."""

    curves: Curves
    value_ticks: Ticks
    is_small: bool
    sketch: str


# A paragraph, a list, a table or plots
Block = str | list[str] | Sheet | Chart | SquarePlots | TimePlot | ForecastPlot
Sections = dict[str, list[Block]]


@dataclass(frozen=True)
class Report:
    title: str
    byline: str
    answer: str
    pick_label: str
    pick: str
    figures: list[tuple[str, str]]
    sections: Sections
    appendix: Sections


SHARE_TICKS = [(step / 4, percent(step / 4)) for step in range(5)]


def scaled(points: Points, show: Callable[[float], str] = plain) -> tuple[Points, Ticks]:
    """On one scale for both axes, with ticks at round numbers."""
    low = min(map(min, points))
    high = max(map(max, points))
    span = (high - low) or abs(high) or 1
    return [((x - low) / span, (y - low) / span) for x, y in points], round_ticks(low, span, show)


def round_ticks(low: float, span: float, show: Callable[[float], str]) -> Ticks:
    return [((value - low) / span, show(value)) for value in round_numbers(low, span, _MOST_STEPS)]
