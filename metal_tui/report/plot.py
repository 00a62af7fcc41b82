"""Where things go in the report's plots."""

from collections import Counter
from collections.abc import Iterator

from metal_tui.output.chart import Chart, Mark
from metal_tui.output.text import visible

WIDTH = 800
HEIGHT = 420
LEFT = 70
RIGHT = 785
TOP = 30
BOTTOM = 360
SQUARE = 280
SQUARE_LEFT = 80
SQUARE_TOP = 30
_LETTER = 6.4
_LINE = 13  # the room that a label takes

Box = tuple[float, float, float, float]


def across(share: float) -> float:
    return round(LEFT + share * (RIGHT - LEFT), 1)


def down(share: float) -> float:
    return round(BOTTOM - share * (BOTTOM - TOP), 1)


def in_square(x: float, y: float) -> tuple[float, float]:
    return round(SQUARE_LEFT + x * SQUARE, 1), round(SQUARE_TOP + (1 - y) * SQUARE, 1)


def labels(chart: Chart) -> Iterator[tuple[Mark, Box, str]]:
    """The best ranked choose their place first. Where a name finds no room, a rank that is not shared may."""
    holders = Counter(mark.point.rank for mark in chart.marks)
    taken: list[Box] = [(across(m.x) - 5, down(m.y) - 5, across(m.x) + 5, down(m.y) + 5) for m in chart.marks]
    taken.append((0, BOTTOM + _LINE, WIDTH, HEIGHT))  # the scale
    for mark in sorted(chart.marks, key=lambda mark: mark.point.rank or 0):
        name = f"{mark.point.rank}. {visible(mark.point.title)}{' (lower still)' if mark.is_below else ''}"
        for text in (name, str(mark.point.rank)) if holders[mark.point.rank] == 1 else (name,):
            if box := free_box(across(mark.x), down(mark.y), text, taken, is_on_line=mark.point.on_frontier):
                taken.append(box)
                yield mark, box, text
                break


def free_box(x: float, y: float, text: str, taken: list[Box], *, is_on_line: bool) -> Box | None:
    """Room for a label near this place, if there is any."""
    width = len(text) * _LETTER
    beside = [(left, y - _LINE / 2) for left in (x + 8, x - 8 - width)]
    around = [(left, top) for top in (y - 6 - _LINE, y + 6) for left in (x - width / 2, x, x - width)]
    for left, top in around + beside if is_on_line else beside + around:  # clear of the line
        right = left + width
        bottom = top + _LINE
        is_free = not any(left < box[2] and box[0] < right and top < box[3] and box[1] < bottom for box in taken)
        if is_free and left >= LEFT and right <= WIDTH:
            return left, top, right, bottom
    return None
