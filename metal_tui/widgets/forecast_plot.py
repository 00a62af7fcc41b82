"""A series' history, forecast and range, in characters. Shading marks the range, so no colour is needed."""

from collections import defaultdict
from itertools import pairwise

from textual.content import Content
from textual.widget import Widget

from metal_tui.output.forecast_curves import Curves
from metal_tui.widgets.axes import draw_with_axes, find_cell
from metal_tui.widgets.plot import DOT_BITS
from metal_tui.widgets.text import MUTED, literal

_BRAILLE = 0x2800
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
        if curves is None:
            return Content("")
        return draw_with_axes(self.size, curves, lambda width, height: _Canvas(curves, width, height).lines())


class _Canvas:
    """Cells of two by four braille dots."""

    def __init__(self, curves: Curves, width: int, height: int) -> None:
        self._width = width
        self._height = height
        self._first_coming = find_cell(curves.forecast[0][0], width)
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

    def lines(self) -> list[Content]:
        return [self._line(y) for y in range(self._height)]

    def _line(self, y: int) -> Content:
        def cell(x: int) -> tuple[str, str]:
            if dots := self._dots.get((x, y)):
                return chr(_BRAILLE + dots), _FORECAST if x >= self._first_coming else ""
            return ("░" if (x, y) in self._shaded else "┊" if x == self._first_coming - 1 else " "), MUTED

        return Content.assemble(*map(cell, range(self._width)))

    def _place(self, point: tuple[float, float]) -> Cell:
        """The dot at these shares of the width and the height."""
        return find_cell(point[0], 2 * self._width), find_cell(1 - point[1], 4 * self._height)

    def _trace(self, points: list[tuple[float, float]]) -> list[Cell]:
        """The dots of a line through the points."""
        places = list(map(self._place, points))
        dots = places[-1:]
        for (x0, y0), (x1, y1) in pairwise(places):
            steps = max(abs(x1 - x0), abs(y1 - y0), 1)
            dots += [(round(x0 + (x1 - x0) * at / steps), round(y0 + (y1 - y0) * at / steps)) for at in range(steps)]
        return dots
