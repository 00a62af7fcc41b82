"""The step Calendar in a graph. Its divisions are the step's own, so that each part is the very same double."""

from collections.abc import Sequence

import numpy as np

from kb.conversion.blocks import Block, Features
from kb.conversion.ensembles import summed
from kb.conversion.graph import Tensor, side_by_side
from kb.conversion.inputs import MICROSECONDS_IN_A_DAY, Inputs
from kb.libraries.trees import just_below, staircase
from kb.steps.features import EPOCH_WEEKDAY, Calendar

_YEARS_IN_AN_ERA = 400  # after which the calendar repeats
_YEAR_STARTS = np.arange(_YEARS_IN_AN_ERA + 1).astype("datetime64[Y]").astype("datetime64[D]").astype(float)
_DAYS_IN_A_WEEK = 7
_DAYS_IN_A_MONTH = 31
_DAYS_IN_A_YEAR = 366
_COMMON_YEAR = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_LEAP_YEAR = (31, 29, *_COMMON_YEAR[2:])
_MONTH_STARTS = np.cumsum([0.0, *_COMMON_YEAR, *_LEAP_YEAR[:-1]])  # in a common year, and a leap year after it
_COSINE_LEAD = 0.5  # on the sine, in half turns
_SHORT_PI = float(np.float32(np.pi))
_PARTS_OF_PI = (_SHORT_PI, np.pi - _SHORT_PI, np.sin(np.pi))  # the first two are short, so their multiples are exact


def calendar_block(inputs: Inputs, step: Calendar, names: Sequence[str]) -> Block:
    parts = _parts(inputs, names)
    n_dates = len(names)
    if step.waves:
        waves = [
            (n_dates * cycle + date, 2 * np.pi * wave)
            for cycle, n_waves in enumerate(step.n_waves_, start=1)
            for wave in range(1, n_waves + 1)
            for date in range(n_dates)
        ]
        angles = parts.take(2 * [place for place, _ in waves]) * (2 * [frequency for _, frequency in waves])
        days = parts.take(range(n_dates))
        parts = side_by_side([days, _sines(angles, np.repeat([0, _COSINE_LEAD], len(waves)))]) if waves else days
    kept = np.flatnonzero(step.varies_).tolist()
    return Block(parts.take(kept), len(kept), [names[at] for at in kept if at < n_dates])


def _parts(inputs: Inputs, names: Sequence[str]) -> Tensor:
    """The dates' days since 1970, and then their places in the day, the week, the month and the year."""
    stamps = inputs.microseconds(names)
    days = stamps / MICROSECONDS_IN_A_DAY
    whole_days = days.apply("Floor")
    day_of_era = _remainder(whole_days, _YEAR_STARTS[-1])

    def by_period(values: Tensor, starts: np.ndarray, of_periods: np.ndarray) -> Tensor:
        trees = [staircase(at, just_below(starts[1:]), of_periods, np.nan, at) for at in range(len(names))]
        return summed(Features(inputs, [Block(values, len(names))]), trees, len(names))

    years = _YEAR_STARTS[:-1]
    is_leap = np.diff(_YEAR_STARTS) == _DAYS_IN_A_YEAR
    day_of_year = day_of_era - by_period(day_of_era, years, years)
    day_of_two_years = day_of_year + by_period(day_of_era, years, is_leap * float(sum(_COMMON_YEAR)))
    day_of_month = day_of_two_years - by_period(day_of_two_years, _MONTH_STARTS, _MONTH_STARTS)
    cycles = [
        (stamps - whole_days * MICROSECONDS_IN_A_DAY, MICROSECONDS_IN_A_DAY),
        (_remainder(whole_days + EPOCH_WEEKDAY, _DAYS_IN_A_WEEK), _DAYS_IN_A_WEEK),
        (day_of_month, _DAYS_IN_A_MONTH),
        (day_of_year, _DAYS_IN_A_YEAR),
    ]
    lengths = np.repeat([1, *(length for _, length in cycles)], len(names))
    return side_by_side([days, *(place for place, _ in cycles)]) / lengths


def _sines(angles: Tensor, leads: np.ndarray) -> Tensor:
    """The sine of each angle plus its lead times π. Older runtimes have no cosine in double precision.

    Whole half turns are taken off exactly. At two readings a day a wave is 0 but for rounding, which a model then
    scales up and learns from, so the last digits near a zero must be NumPy's.
    """
    half_turns = (angles / np.pi + leads).apply("Round")
    for part in _PARTS_OF_PI:
        angles -= (half_turns - leads) * part
    return angles.apply("Sin") * (_remainder(half_turns, 2) * -2 + 1)


def _remainder(values: Tensor, divisor: float) -> Tensor:
    return values - (values / divisor).apply("Floor") * divisor
