"""The report's words and plots for rows in time order."""

import math
from datetime import datetime, timedelta

from kb.types.appraisal import Appraisal, Backtests, Points, TrendTerms
from kb.types.criteria import in_human_units
from kb.types.request import DAYS_IN, Split, span_text
from metal_tui.output.sheet import Field, Sheet, percent, plain
from metal_tui.output.text import capitalised
from metal_tui.report.blocks import Block, TimePlot, round_ticks
from solver.names import joined, quoted

_EPOCH = datetime(1970, 1, 1)
_FEW_DAYS = 5
_DATE_TICKS = 5


def over_time(appraisal: Appraisal) -> list[Block]:
    found = appraisal.backtests
    split = appraisal.split
    if found is None:
        return []
    metric = appraisal.advice.metric
    fields = [
        Field("ahead", "Ahead by up to", lambda amount: span_text(amount, split.unit)),
        Field("rows", "Rows"),
        Field("model", capitalised(metric.title), lambda value: in_human_units(metric.name, value)),
        Field("baseline", "Baseline", lambda value: in_human_units(metric.name, value)),
    ]
    origin = _time_text(found.origin, split, split.horizon or 0)
    later = f"at least {span_text(split.delay, split.unit)} later" if split.delay else "after it"
    return [
        f"In the latest backtest, the model learned from the rows up to {origin}, and predicted those {later}.",
        _plot(found, split, appraisal.target or ""),
        f"The table pools all backtests, by how far ahead each row lay. Nothing was tested beyond {split.ahead}.",
        Sheet("", fields, found.by_distance),
    ]


def trend_sentence(trend: TrendTerms, split: Split, target: str) -> str:
    """What the model starts from, before its rules or its scorecard."""
    unit = "month" if split.unit == "day" else split.unit or f"unit of {quoted(split.column or '')}"
    step = trend.slope * (DAYS_IN[unit] if split.unit == "day" else 1)
    change = f"{math.expm1(step):+.1%}" if trend.is_logged else f"{'+' if step > 0 else ''}{plain(step)}"
    whose = f"each {joined(list(map(quoted, trend.entities)))}" if trend.entities else quoted(target)
    scale = ", in logarithms: 0.1 means about 10% more" if trend.is_logged else ""
    return (
        f"The model starts from the latest level of {whose}, and from a trend that goes on at {change} a {unit}. "
        f"What follows is what it adds to that{scale}."
    )


def _plot(found: Backtests, split: Split, target: str) -> TimePlot:
    times, values = zip(*found.truth, *found.forecast, strict=True)
    first = min(times)
    span = (max(times) - first) or 1
    least = min(values)
    height = (max(values) - least) or abs(least) or 1

    def placed(points: Points) -> Points:
        return [((time - first) / span, (value - least) / height) for time, value in points]

    shares = (step / (_DATE_TICKS - 1) for step in range(_DATE_TICKS))
    dates = [(share, _time_text(first + share * span, split, span)) for share in shares]
    return TimePlot(
        title=f"Share of {quoted(found.label)}" if found.label else f"Mean {target}",
        truth=placed(found.truth),
        forecast=placed(found.forecast),
        origin=max(found.origin - first, 0) / span,
        time_ticks=dates if split.is_dated else round_ticks(first, span, lambda time: f"{time:g}"),
        value_ticks=round_ticks(least, height, percent if found.label else plain),
    )


def _time_text(time: float, split: Split, span: float) -> str:
    if not split.is_dated:
        return f"{time:g}"
    return f"{_EPOCH + timedelta(days=time):%Y-%m-%d{' %H:%M' if span < _FEW_DAYS else ''}}"
