"""A plot of what each column of a scorecard adds, all on one scale."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta

from kb.types.appraisal import Scorecard, Shape
from metal_tui.output.sheet import plain
from metal_tui.report.blocks import SquarePlot, SquarePlots, Ticks, round_ticks

_MOST_NAMED_LEVELS = 20
_LONGEST_LEVEL = 24
_LONGEST_TITLE = 40
_MARGIN = 0.05  # of the scale, at each end
_EPOCH = date(1970, 1, 1)


def plot_shapes(card: Scorecard, shown: Mapping[str, Mapping[str, float]], amount: str) -> SquarePlots:
    """A curve for each number, and a dot for each level or word. `amount` names what the effects are of."""
    neutral = 1.0 if card.multiplies else 0.0
    effects = [neutral, *(effect for each in shown.values() for effect in each.values())]
    effects += [effect for name in shown if name in card.shapes for _, effect in card.shapes[name].points]
    span = (max(effects) - min(effects)) * (1 + 2 * _MARGIN) or 1.0
    low = min(effects) - _MARGIN * span / (1 + 2 * _MARGIN)
    ticks = round_ticks(low, span, plain)
    axis = f"{'Factor on' if card.multiplies else 'Adds to'} {amount}"

    def place(effect: float) -> float:
        return (effect - low) / span

    return SquarePlots(
        [
            _plot_curve(name, card.shapes[name], axis, ticks, place, neutral)
            if name in card.shapes
            else _plot_levels(name, each, axis, ticks, place, neutral)
            for name, each in shown.items()
        ]
    )


def _plot_curve(
    name: str, shape: Shape, axis: str, ticks: Ticks, place: Callable[[float], float], neutral: float
) -> SquarePlot:
    first = shape.points[0][0]
    span = shape.points[-1][0] - first
    across = round_ticks(first, span, _format_day if shape.is_date else plain)
    return SquarePlot(
        _shorten(name, _LONGEST_TITLE),
        name,
        axis,
        across[::2] if shape.is_date else across,
        line=[((value - first) / span, place(effect)) for value, effect in shape.points],
        guide=((0, place(neutral)), (1, place(neutral))),
        up_ticks=ticks,
    )


def _plot_levels(
    name: str, effects: Mapping[str, float], axis: str, ticks: Ticks, place: Callable[[float], float], neutral: float
) -> SquarePlot:
    is_named = len(effects) <= _MOST_NAMED_LEVELS
    levels = list(effects) if is_named else sorted(effects, key=lambda level: -effects[level])
    heights = {level: 1 - (at + 0.5) / len(levels) for at, level in enumerate(levels)}
    return SquarePlot(
        _shorten(name, _LONGEST_TITLE),
        axis,
        "" if is_named else f"Its {len(levels):,} values",
        ticks,
        dots=[(place(effects[level]), height) for level, height in heights.items()],
        guide=((place(neutral), 0), (place(neutral), 1)),
        up_ticks=[],
        dot_labels=[_shorten(level, _LONGEST_LEVEL) for level in levels if is_named],
    )


def _format_day(days: float) -> str:
    return (_EPOCH + timedelta(days=days)).isoformat()


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
