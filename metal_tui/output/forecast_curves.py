"""A series' history, forecast and range as lines, for the app's plot and the report's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from kb.types.panel_forecast import Course, PanelForecast
from metal_tui.output.forecasts import amount_shower, divisor_of, name_of

_MARGIN = 0.04  # of the values' span, above and below them

Line = list[tuple[float, float]]


@dataclass(frozen=True)
class Curves:
    """All places run from 0 to 1, rightwards and upwards; upwards that is from `least` over `span`.

    `history` has a line for each stretch without missing values. `time_ticks` come in their order of importance.
    `show` words a value.
    """

    title: str
    history: list[Line]
    forecast: Line
    lows: Line
    highs: Line
    least: float
    span: float
    time_ticks: list[tuple[float, str]]
    show: Callable[[float], str]


def curves_of(forecast: PanelForecast, course: Course, n_past: int) -> Curves:
    """The curves of a course, with up to `n_past` periods of its history."""
    count = divisor_of(forecast, course)
    past, predictions, lows, highs = (
        (values / count).tolist()
        for values in (course.history[-n_past:], course.predictions, course.lows, course.highs)
    )
    values = [value for value in (*past, *predictions, *lows, *highs) if not math.isnan(value)]
    margin = _MARGIN * ((max(values) - min(values)) or abs(values[0]) or 1)
    least = min(values) - margin
    span = max(values) + margin - least
    times = [*forecast.past_times[-n_past:], *forecast.times]

    def place(values: list[float], start: int) -> Line:
        return [(at / (len(times) - 1), (value - least) / span) for at, value in enumerate(values, start)]

    stretches = groupby(place(past, 0), key=lambda point: math.isnan(point[1]))
    marked = dict.fromkeys([len(past), 0, len(times) - 1, len(past) // 2])
    show = amount_shower(forecast)
    name = name_of(course.total) if course.total.by else "mean" if forecast.is_share else "total"
    is_only = len(forecast.series) == 1 and not course.total.by
    return Curves(
        title=f"{forecast.card.target} by {forecast.period}" + ("" if is_only else f": {name}"),
        history=[list(points) for is_missing, points in stretches if not is_missing],
        forecast=place(predictions, len(past)),
        lows=place(lows, len(past)),
        highs=place(highs, len(past)),
        least=least,
        span=span,
        time_ticks=[(at / (len(times) - 1), _without_seconds(times[at])) for at in marked],
        show=lambda value: f"{value:z,.0f}" if value == round(value) else show(value),
    )


def _without_seconds(time: str) -> str:
    day, _, clock = time.partition("T")
    return f"{day} {clock[:5]}".strip()
