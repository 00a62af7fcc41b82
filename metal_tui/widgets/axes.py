"""The axes of a plot over time, in characters."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

from textual.content import Content
from textual.geometry import Size

from metal_tui.output.chart import round_numbers
from metal_tui.widgets.text import muted

_LEAST_WIDTH = 20
_ROWS_FOR_A_TICK = 2


class Scales(Protocol):
    """Values run from `least` over `span`, and `show` words one. `time_ticks` come in their order of importance."""

    @property
    def least(self) -> float: ...
    @property
    def span(self) -> float: ...
    @property
    def time_ticks(self) -> Sequence[tuple[float, str]]: ...
    @property
    def show(self) -> Callable[[float], str]: ...


def find_cell(share: float, count: int) -> int:
    """The one of so many cells, from 0, that holds this share of their length."""
    return min(math.floor(share * count), count - 1)


def draw_with_axes(size: Size, scales: Scales, draw: Callable[[int, int], Sequence[Content]]) -> Content:
    """A plot of this size. `draw` gets the width and the height that the axes leave, and gives a line for each row."""
    height = size.height - 2
    if height < 2:
        return Content("")
    ticks = {
        find_cell(1 - (value - scales.least) / scales.span, height): scales.show(value)
        for value in round_numbers(scales.least, scales.span, max(height // _ROWS_FOR_A_TICK, 2) + 1)
    }
    margin = max(map(len, ticks.values()), default=0) + 3
    width = size.width - margin - 1
    if width < _LEAST_WIDTH:
        return muted(" There is no room for a plot.")
    lines = enumerate(draw(width, height))
    rows = [muted((f"{ticks[y]} ┤" if y in ticks else "│").rjust(margin)) + line for y, line in lines]
    axis = ["─"] * width
    labels = " " * (margin + width)
    for share, label in scales.time_ticks:  # a label that finds no room gives way to those before it
        x = find_cell(share, width)
        start = max(min(margin + x - len(label) // 2, margin + width - len(label)), 1)
        if labels[start - 1 : start + len(label) + 1].isspace():
            axis[x] = "┬"
            labels = labels[:start] + label + labels[start + len(label) :]
    return Content("\n").join([*rows, muted("└".rjust(margin) + "".join(axis)), muted(labels)])
