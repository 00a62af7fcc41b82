"""Quality against a cost, in characters. Shapes tell the frontier from the rest, so no colour is needed."""

from itertools import pairwise

from rich.cells import cell_len
from textual.content import Content
from textual.widget import Widget

from metal_tui.output.chart import Chart, Mark
from metal_tui.output.text import visible
from metal_tui.widgets.text import MUTED, literal, muted

_MARGIN = 9
DOT_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))  # of a braille cell, by column and row
_FRONTIER = "$text-primary"
_CHOSEN = "bold $text-accent"


class FrontierPlot(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=f"panel {classes}")
        self.chart: Chart | None = None
        self._chosen = ""

    def show(self, chart: Chart, chosen: str) -> None:
        self.chart = chart
        self._chosen = chosen
        self.border_title = literal(f"{chart.title} · a changes the cost")
        self.refresh()

    def render(self) -> Content:
        width = self.size.width - _MARGIN - 1
        height = self.size.height - 3
        if not self.chart or not self.chart.marks or width < 10 or height < 2:
            return muted(" There is nothing to plot.")
        canvas = _Canvas(width, height)
        canvas.draw(self.chart, self._chosen)
        ticks = {canvas.row_of(share): label for share, label in self.chart.y_ticks}
        rows = [
            muted(f"{ticks[y]:>{_MARGIN - 2}} ┤" if y in ticks else "│".rjust(_MARGIN)) + canvas.line(y)
            for y in range(height)
        ]
        axis = ["─"] * width
        labels = ""
        for share, label in self.chart.x_ticks:
            axis[x := canvas.column_of(share)] = "┬"
            start = min(_MARGIN + x - len(label) // 2, _MARGIN + width - len(label))
            labels = labels.ljust(start) + label if start > len(labels) else labels
        key = "● frontier: nothing is both better and cheaper  ○ other  ◆ selected"
        key = key if len(key) <= width else "● frontier  ○ other  ◆ selected"
        below = ["└".rjust(_MARGIN) + "".join(axis), labels, " " * _MARGIN + key]
        return Content("\n").join([*rows, *map(muted, below)])


class _Canvas:
    def __init__(self, width: int, height: int) -> None:
        self._width = width
        self._height = height
        self._cells: dict[tuple[int, int], tuple[str, str]] = {}
        self._dots: dict[tuple[int, int], int] = {}

    def column_of(self, share: float) -> int:
        return round(share * (self._width - 1))

    def row_of(self, share: float) -> int:
        return round((1 - share) * (self._height - 1))

    def draw(self, chart: Chart, chosen: str) -> None:
        for start, end in pairwise(chart.frontier):
            self._join(start, end)
        by_interest = sorted(
            chart.marks, key=lambda m: (m.point.algorithm != chosen, not m.point.on_frontier, m.point.rank or 0)
        )
        styled = [(mark, *_look(mark, chosen)) for mark in by_interest]
        for mark, shape, style in styled:
            self._cells.setdefault((self.column_of(mark.x), self.row_of(mark.y)), (shape, style))
        for mark, shape, style in styled:
            if self._cells[self.column_of(mark.x), self.row_of(mark.y)] == (shape, style):
                self._label(mark, style)

    def line(self, y: int) -> Content:
        def cell(x: int) -> tuple[str, str]:
            dots = self._dots.get((x, y))
            return self._cells.get((x, y)) or ((chr(0x2800 + dots), _FRONTIER) if dots else (" ", ""))

        return Content.assemble(*map(cell, range(self._width)))

    def _join(self, start: Mark, end: Mark) -> None:
        (x0, y0), (x1, y1) = ((2 * self.column_of(m.x), 4 * self.row_of(m.y) + 2) for m in (start, end))
        steps = max(abs(x1 - x0), abs(y1 - y0), 1)
        for step in range(steps):
            x = round(x0 + (x1 - x0) * step / steps)
            y = round(y0 + (y1 - y0) * step / steps)
            self._dots[x // 2, y // 4] = self._dots.get((x // 2, y // 4), 0) | DOT_BITS[x % 2][y % 4]

    def _label(self, mark: Mark, style: str) -> None:
        """Beside its point if there is room; only the chosen one may move a line up or down."""
        name = visible(mark.point.title) + (" (lower)" if mark.is_below else "")
        x = self.column_of(mark.x)
        y = self.row_of(mark.y)
        length = cell_len(name)
        places = [(x + 2, y), (x - length - 1, y)]
        if style == _CHOSEN:
            places += [(max(min(x - length // 2, self._width - length), 0), y + step) for step in (1, -1)]
        for left, row in places:
            is_inside = 0 <= left <= self._width - length and 0 <= row < self._height
            if is_inside and not any((at, row) in self._cells for at in range(left - 1, left + length + 1)):
                self._cells |= {(at, row): ("", "") for at in range(left, left + length)}
                self._cells[left, row] = (name, style)
                return


def _look(mark: Mark, chosen: str) -> tuple[str, str]:
    if mark.point.algorithm == chosen:
        return "◆", _CHOSEN
    return ("●", _FRONTIER) if mark.point.on_frontier else ("○", MUTED)
