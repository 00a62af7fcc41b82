"""Reach into a trained pipeline, and write a column's values as people do, without giving a cell away."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from kb.steps.pipeline import TablePipeline

_MOST_DIGITS = 15
_MANY_DAYS = pd.Timedelta(days=10)
_SHOWN_DIGITS = 2  # of a value, counted from the size of its column's spread


def core_of(pipeline: TablePipeline) -> Any:
    """The estimator inside the one that tunes it."""
    return getattr(pipeline.estimator_, "model_", pipeline.estimator_)


def value_text(value: Any) -> str:
    """A number, date or level as a report shows it."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 and value.is_integer() else f"{value:.{_MOST_DIGITS}g}"
    return str(value)


def roundest_between(low: float, high: float) -> float:
    """The number with the fewest digits that is at least `low` and under `high`."""
    first = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    for decimals in range(first, first + _MOST_DIGITS):
        bound = round(math.ceil(low * 10.0**decimals) / 10.0**decimals, decimals)
        if low <= bound < high:
            return bound + 0.0
    return low


def round_values(column: pd.Series, shares: Sequence[float]) -> list[Any]:
    """Round values near these quantiles of a column of numbers or dates, so that none is one row's own."""
    values = column.quantile(shares, interpolation="lower").dropna()
    if column.dtype.kind == "M":
        return values.dt.floor("D" if column.max() - column.min() > _MANY_DAYS else "min").tolist()
    spread = column.quantile(0.75) - column.quantile(0.25)
    return [round_to_spread(value, spread) for value in values]


def round_to_spread(value: float, spread: float) -> float:
    """The value rounded to two digits of its column's spread, so that it is no row's own."""
    decimals = _SHOWN_DIGITS - 1 - math.floor(math.log10(spread or abs(value) or 1))
    return round(value, decimals) + 0.0
