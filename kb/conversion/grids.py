"""A panel's calendar in a graph, step by step as in `Grid`. Every tensor is a column, and NaN for a missing time."""

import numpy as np

from kb.conversion.graph import Tensor, side_by_side, where
from kb.conversion.inputs import MICROSECONDS_IN_A_SECOND, Inputs
from kb.forecasting.grid import (
    DAY,
    LEAST_DAILY_SPACING,
    LEAST_ROUNDED_SPACING,
    MINUTE,
    MONTH_END,
    STEP_TOLERANCE,
    WEEKEND_SLACK,
    Grid,
)

# Years that start in March end with their leap day, and any five of their months in a row have 153 days.
_MONTHS_FROM_MARCH_0 = 1970 * 12 - 2
_DAYS_FROM_MARCH_0 = 719_468
_DAYS_IN_FIVE_MONTHS = 153
_MEAN_MONTH = 146_097 / 4_800  # days


def find_periods(inputs: Inputs, time: str, grid: Grid) -> Tensor:
    """The number of each row's period."""
    steps = _count_steps(_read_clock(inputs, time, grid), grid).apply("Round")
    if grid.cycle == 1:
        return steps
    places = np.searchsorted(grid.open_steps, np.arange(grid.cycle), side="right") - 1.0
    return floor_divide(steps, grid.cycle) * len(grid.open_steps) + remainder(steps, grid.cycle).look_up(places)


def names_period(inputs: Inputs, time: str, grid: Grid) -> Tensor:
    """Whether each row's time names a whole period."""
    readings = _read_clock(inputs, time, grid)
    steps = _count_steps(readings, grid)
    if grid.clock != "months":
        whole = steps.apply("Round")
        is_open = remainder(whole, grid.cycle).look_up(np.isin(np.arange(grid.cycle), grid.open_steps))
        return ((steps - whole).apply("Abs") < STEP_TOLERANCE).apply("And", is_open)
    months = steps * grid.step + grid.origin
    stamps = [_find_first_day(months), _find_first_day(months + grid.step) - 1]
    if grid.stamp_day != MONTH_END:
        stamps.append((stamps[0] + (grid.stamp_day - 1)).apply("Min", _find_first_day(months + 1) - 1))
    distances = (side_by_side(stamps) - floor_divide(readings, DAY)).apply("Abs")
    return distances.filled(np.inf).reduce("ReduceMin", 1, keeps_axis=True) < WEEKEND_SLACK + 1


def floor_divide(values: Tensor, divisor: float) -> Tensor:
    return (values / divisor).apply("Floor")


def remainder(values: Tensor, divisor: int) -> Tensor:
    """What is left of whole numbers, as an index from 0 to `divisor` - 1 whatever the input is."""
    left = values - floor_divide(values, divisor) * divisor
    return where(left.apply("IsNaN"), 0, left).clip(0, divisor - 1).cast(np.int64)


def _read_clock(inputs: Inputs, time: str, grid: Grid) -> Tensor:
    return inputs.numbers([time]) if grid.clock == "numbers" else inputs.microseconds([time]) / MICROSECONDS_IN_A_SECOND


def _count_steps(readings: Tensor, grid: Grid) -> Tensor:
    if grid.clock == "months":
        return floor_divide(_count_months(floor_divide(readings, DAY)) - grid.origin, grid.step)
    if grid.clock == "seconds" and grid.step >= LEAST_DAILY_SPACING:
        readings = floor_divide(readings, DAY) * DAY
    elif grid.clock == "seconds":
        precision = MINUTE if grid.step >= LEAST_ROUNDED_SPACING else 1
        readings = (readings / precision).apply("Round") * precision
    return (readings - grid.origin) / grid.step


def _count_months(days: Tensor) -> Tensor:
    """The month that holds each day, both counted from 1970. It starts at the nearest month's start, or before it."""
    nearest = (days / _MEAN_MONTH).apply("Round")
    return nearest - (days < _find_first_day(nearest)).cast(float)


def _find_first_day(months: Tensor) -> Tensor:
    """Each month's first day, both counted from 1970."""
    from_march = months + _MONTHS_FROM_MARCH_0
    years = floor_divide(from_march, 12)
    leap_days = floor_divide(years, 4) - floor_divide(years, 100) + floor_divide(years, 400)
    day_of_year = floor_divide((from_march - years * 12) * _DAYS_IN_FIVE_MONTHS + 2, 5)
    return years * 365 + leap_days + day_of_year - _DAYS_FROM_MARCH_0
