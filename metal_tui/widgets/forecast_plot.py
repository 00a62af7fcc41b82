"""A series' history, forecast and range, in characters. Shading marks the range, so no colour is needed."""

import math
from collections import defaultdict
from itertools import pairwise

from textual.content import Content
from textual.widget import Widget

from metal_tui.output.chart import round_numbers
from metal_tui.output.forecast_curves import Curves
from metal_tui.widgets.plot import DOT_BITS
from metal_tui.widgets.text import MUTED, literal, muted

_BRAILLE = 0x2800
_LEAST_WIDTH = 20
_ROWS_FOR_A_TICK = 2
_FORECAST = "bold $text-accent"

Cell = tuple[int, int]


class ForecastPlot(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=f"panel {classes}")
        self._curves: Curves | None = None

    def show(self, curves: Curves) -> None:
        self._curves = curves
        self.border_title = literal(f"{curves.title} · ░ is the forecast's range")
        self.refresh()

    def render(self) -> Content:
        curves = self._curves
        height = self.size.height - 2
        if curves is None or height < 2:
            return Content("")
        ticks = {
            min(int((1 - curves.share_of(value)) * height), height - 1): curves.show(value)
            for value in round_numbers(curves.least, curves.span, max(height // _ROWS_FOR_A_TICK, 2) + 1)
        }
        margin = max(map(len, ticks.values()), default=0) + 3
        width = self.size.width - margin - 1
        if width < _LEAST_WIDTH:
            return muted(" There is no room for a plot.")
        canvas = _Canvas(curves, width, height)
        rows = [muted((f"{ticks[y]} ┤" if y in ticks else "│").rjust(margin)) + canvas.line(y) for y in range(height)]
        axis = ["─"] * width
        labels = " " * (margin + width)
        for share, label in curves.time_ticks:  # a label that finds no room gives way to those before it
            x = canvas.column_of(share)
            start = max(min(margin + x - len(label) // 2, margin + width - len(label)), 1)
            if labels[start - 1 : start + len(label) + 1].isspace():
                axis[x] = "┬"
                labels = labels[:start] + label + labels[start + len(label) :]
        return Content("\n").join([*rows, muted("└".rjust(margin) + "".join(axis)), muted(labels)])


class _Canvas:
    """Cells of two by four braille dots."""

    def __init__(self, curves: Curves, width: int, height: int) -> None:
        self._width = width
        self._height = height
        self._first_coming = self.column_of(curves.forecast[0][0])
        self._dots: dict[Cell, int] = defaultdict(int)
        self._shaded: set[Cell] = set()
        for line in (*curves.history, curves.forecast):
            for x, y in self._trace(line):
                self._dots[x // 2, y // 4] |= DOT_BITS[x % 2][y % 4]
        tops: dict[int, int] = {}
        for x, y in self._trace(curves.highs):
            tops[x // 2] = min(y // 4, tops.get(x // 2, height))
        for x, y in self._trace(curves.lows):
            self._shaded |= {(x // 2, row) for row in range(tops[x // 2], y // 4 + 1)}

    def column_of(self, share: float) -> int:
        return self._place((share, 0))[0] // 2

    def line(self, y: int) -> Content:
        def cell(x: int) -> tuple[str, str]:
            if dots := self._dots.get((x, y)):
                return chr(_BRAILLE + dots), _FORECAST if x >= self._first_coming else ""
            return ("░" if (x, y) in self._shaded else "┊" if x == self._first_coming - 1 else " "), MUTED

        return Content.assemble(*map(cell, range(self._width)))

    def _place(self, point: tuple[float, float]) -> Cell:
        """The dot at these shares of the width and the height."""
        across = min(math.floor(point[0] * 2 * self._width), 2 * self._width - 1)
        return across, min(math.floor((1 - point[1]) * 4 * self._height), 4 * self._height - 1)

    def _trace(self, points: list[tuple[float, float]]) -> list[Cell]:
        """The dots of a line through the points."""
        places = list(map(self._place, points))
        dots = places[-1:]
        for (x0, y0), (x1, y1) in pairwise(places):
            steps = max(abs(x1 - x0), abs(y1 - y0), 1)
            dots += [(round(x0 + (x1 - x0) * at / steps), round(y0 + (y1 - y0) * at / steps)) for at in range(steps)]
        return dots
