"""A model's promises and outcomes over time, in characters. Shapes tell them apart, so no colour is needed."""

from functools import partial

from textual.content import Content
from textual.widget import Widget

from metal_tui.output.history import PromiseCurves
from metal_tui.widgets.axes import draw_with_axes, find_cell
from metal_tui.widgets.text import MUTED, literal, muted

_OUTCOME = "bold $text-accent"


class PromisePlot(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id, classes="panel")
        self._curves: PromiseCurves | None = None

    def show(self, curves: PromiseCurves | None) -> None:
        self._curves = curves
        self.border_title = literal(f"{curves.title} · ─ promise · ● outcome" if curves else "Promise and outcome")
        self.refresh()

    def render(self) -> Content:
        if self._curves is None:
            return muted(" No model has been scored on later rows yet.")
        return draw_with_axes(self.size, self._curves, partial(_draw, self._curves))


def _draw(curves: PromiseCurves, width: int, height: int) -> list[Content]:
    """Each promise is a level stroke, as wide as its share of the plot, and its outcome a dot."""
    cells = [[(" ", "")] * width for _ in range(height)]
    for x in range(width):
        promise = curves.promises[find_cell((x + 0.5) / width, len(curves.promises))][1]
        cells[find_cell(1 - promise, height)][x] = ("─", MUTED)
    for across, up in curves.outcomes:
        cells[find_cell(1 - up, height)][find_cell(across, width)] = ("●", _OUTCOME)
    return [Content.assemble(*row) for row in cells]
