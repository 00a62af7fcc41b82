"""The cost plot as inline SVG."""

from html import escape

from metal_tui.chart import Chart, Mark
from metal_tui.output.text import visible

_WIDTH, _HEIGHT = 800, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 785, 30, 360
_LETTER, _LINE = 6.4, 13  # the room that a label takes

Box = tuple[float, float, float, float]


def escaped(text: object) -> str:
    return escape(visible(text))


def svg_plot(chart: Chart) -> str:
    parts = []
    for share, label in chart.y_ticks:
        y = _down(share)
        parts.append(f'<path class="grid" d="M{_LEFT} {y}H{_RIGHT}"/>{_text(_LEFT - 8, y + 4, label, "end")}')
    for share, label in chart.x_ticks:
        x = _across(share)
        parts.append(f'<path class="grid" d="M{x} {_TOP}V{_BOTTOM}"/>{_text(x, _BOTTOM + 24, label, "middle")}')
    route = " ".join(f"{_across(mark.x)},{_down(mark.y)}" for mark in chart.frontier)
    key = f"{chart.cost}, on a logarithmic scale. Filled points are on the frontier."
    return "\n".join(
        [
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escaped(chart.title)}">',
            *parts,
            f'<polyline points="{route}"/>',
            *map(_dot, chart.marks),
            *_labels(chart),
            _text((_LEFT + _RIGHT) / 2, _HEIGHT - 10, key, "middle"),
            f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 14, chart.quality, "middle")}</g>',
            "</svg>",
        ]
    )


def _across(share: float) -> float:
    return round(_LEFT + share * (_RIGHT - _LEFT), 1)


def _down(share: float) -> float:
    return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)


def _text(x: float, y: float, text: str, anchor: str = "start", kind: str = "axis") -> str:
    return f'<text class="{kind}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escaped(text)}</text>'


def _dot(mark: Mark) -> str:
    kind, title = "frontier" if mark.point.on_frontier else "other", escaped(mark.point.algorithm)
    return f'<circle class="{kind}" cx="{_across(mark.x)}" cy="{_down(mark.y)}" r="5"><title>{title}</title></circle>'


def _labels(chart: Chart) -> list[str]:
    """The best ranked choose their place first. Where a name finds no room, the rank alone may."""
    taken: list[Box] = [(_across(m.x) - 5, _down(m.y) - 5, _across(m.x) + 5, _down(m.y) + 5) for m in chart.marks]
    labels = []
    for mark in sorted(chart.marks, key=lambda mark: mark.point.rank or 0):
        name = f"{mark.point.rank}. {visible(mark.point.algorithm)}{' (lower still)' if mark.is_below else ''}"
        for text in (name, str(mark.point.rank)):
            if box := _free_box(mark, len(text) * _LETTER, taken):
                taken.append(box)
                labels.append(_text(box[0], box[3] - 3, text, kind="first" if mark.point.rank == 1 else "name"))
                break
    return labels


def _free_box(mark: Mark, width: float, taken: list[Box]) -> Box | None:
    x, y = _across(mark.x), _down(mark.y)
    beside = [(left, y - _LINE / 2) for left in (x + 8, x - 8 - width)]
    around = [(left, top) for top in (y - 6 - _LINE, y + 6) for left in (x - width / 2, x, x - width)]
    for left, top in around + beside if mark.point.on_frontier else beside + around:  # clear of the line
        right, bottom = left + width, top + _LINE
        is_free = not any(left < box[2] and box[0] < right and top < box[3] and box[1] < bottom for box in taken)
        if is_free and left >= _LEFT and right <= _WIDTH:
            return left, top, right, bottom
    return None
