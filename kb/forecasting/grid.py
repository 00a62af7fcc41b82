"""The calendar of a panel: which period a time falls in, and how many periods make a season."""

import re
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from solver.errors import MetalError, Remedy
from solver.names import quoted

Unit = Literal["hour", "day", "working day", "week", "month", "quarter", "year"]

MINUTE = 60
HOUR = 3600
DAY = 86_400
WEEK = 7 * DAY
DAYS_IN_A_YEAR = 365.25
WEEKS_IN_A_YEAR = 52
MONTH_END = 31

_A_MONDAY = 4 * DAY  # 5 January 1970
_MONTHS_IN: dict[str, int] = {"month": 1, "quarter": 3, "year": 12}
_SECONDS_IN: dict[str, int] = {"hour": HOUR, "day": DAY, "working day": DAY, "week": WEEK}
_SEASON_OF_A_COUNTER = {"hour": 24, "day": 7, "week": WEEKS_IN_A_YEAR, "month": 12, "quarter": 4}
_LEAST_SHARE_ON_GRID = 0.9
LEAST_DAILY_SPACING = 20 * HOUR  # a daily reading may be taken at any time of the day
_LEAST_MONTHLY_SPACING = 28 * DAY
LEAST_ROUNDED_SPACING = 10 * MINUTE  # from here on, the seconds of a stamp are a logger's delay
WEEKEND_SLACK = 3  # days by which the first or last working day of a month may lie inside it
_LEAST_WEEKS_TO_SEE_CLOSING = 3
_MOST_USE_WHEN_CLOSED = 0.05  # of the busiest weekday's, or time of day's
STEP_TOLERANCE = 1e-6  # of a step
_PERIOD = re.compile(r"([1-9]\d{0,3})?\s*([a-z][a-z ]*?)(?:s|ly)?")
_UNITS_BY_PRECEDENCE: list[Unit] = sorted(get_args(Unit), key=len)  # so that "w" is a week


@dataclass(frozen=True)
class Grid:
    """Periods of `step` units of the clock, of which number 0 starts at `origin`. Dates are counted from 1970.

    Of each `cycle` steps only the `open_steps` are periods, as the five working days are of seven days.
    A period of months is stamped on `stamp_day` of its first month, or with `MONTH_END` on its last day.
    `season` is 1 where there is none. `long_season` is the week of hours, the year of days, and else 0.
    """

    clock: Literal["seconds", "months", "numbers"]
    step: float
    origin: float
    season: int = 1
    long_season: int = 0
    cycle: int = 1
    open_steps: tuple[int, ...] = (0,)
    stamp_day: int = 1

    @property
    def period_length(self) -> float:
        """The mean time from one period to the next, in days, or in the unit of a column of numbers."""
        unit = {"seconds": 1 / DAY, "months": DAYS_IN_A_YEAR / 12, "numbers": 1}[self.clock]
        return self.step * unit * self.cycle / len(self.open_steps)

    @property
    def period_name(self) -> str:
        """What people call one period, such as "week"; or else "period"."""
        lengths = {"months": _MONTHS_IN, "seconds": _SECONDS_IN, "numbers": {}}[self.clock]
        return next((unit for unit, length in lengths.items() if length == self.step), "period")

    @property
    def is_finer_than_days(self) -> bool:
        return self.clock == "seconds" and self.step < DAY

    def count_periods(self, span: float) -> int:
        """The number of periods, at least 1, in a span that has the unit of `period_length`."""
        return max(1, round(span / self.period_length))

    def find_periods(self, times: pd.Series) -> np.ndarray:
        """The number of each time's period, shape (rows,). No time may be missing.

        A time belongs to the month or the day that holds it, and else to the period with the nearest stamp.
        """
        cycles, steps = np.divmod(np.round(self._count_steps(times)).astype(np.int64), self.cycle)
        return cycles * len(self.open_steps) + np.searchsorted(self.open_steps, steps, side="right") - 1

    def count_periods_after(self, period: int, times: pd.Series) -> np.ndarray:
        """How many periods each time lies after this one, shape (rows,). A missing time counts as the next."""
        has_time = times.notna().to_numpy()
        steps = np.ones(len(times), np.int64)
        steps[has_time] = self.find_periods(times[has_time]) - period
        return steps

    def stamp(self, periods: np.ndarray) -> np.ndarray:
        """The time by which the table would name each period: dates, or numbers."""
        cycles, places = np.divmod(periods, len(self.open_steps))
        readings = self.origin + self.step * (cycles * self.cycle + np.array(self.open_steps)[places])
        if self.clock == "numbers":
            return readings
        if self.clock == "seconds":
            return readings.astype(np.int64).astype("datetime64[s]")
        months = readings.astype(np.int64).astype("datetime64[M]")
        if self.stamp_day == MONTH_END:
            months = months + int(self.step) - 1
        last_days = (months + 1).astype("datetime64[D]") - 1
        return np.minimum(months.astype("datetime64[D]") + self.stamp_day - 1, last_days).astype("datetime64[s]")

    def is_open(self, times: pd.Series) -> np.ndarray:
        """Whether each time lies outside the weekdays and hours that the grid leaves out, shape (rows,)."""
        return np.isin(np.round(self._count_steps(times)) % self.cycle, self.open_steps)

    def is_on(self, times: pd.Series) -> np.ndarray:
        """Whether each time names a whole period, shape (rows,). Months may be named by their start or their end."""
        if self.clock != "months":
            steps = self._count_steps(times)
            return (np.abs(steps - np.round(steps)) < STEP_TOLERANCE) & self.is_open(times)
        periods = self.find_periods(times)
        days = read_clock(times) // DAY
        is_near = np.zeros(len(times), bool)
        for stamp_day in (1, self.stamp_day, MONTH_END):
            stamps = replace(self, stamp_day=stamp_day).stamp(periods).astype(np.int64) // DAY
            is_near |= np.abs(days - stamps) <= WEEKEND_SLACK
        return is_near

    def _count_steps(self, times: pd.Series) -> np.ndarray:
        readings = read_clock(times)
        if self.clock == "months":
            return (_count_months(readings) - self.origin) // self.step
        if self.clock == "seconds":
            readings = _drop_jitter(readings, self.step)
        return (readings - self.origin) / self.step


def read_clock(times: pd.Series) -> np.ndarray:
    """Dates as seconds since 1970 on the local clock, and numbers as they are, shape (rows,). Missing ones are NaN."""
    if times.dtype.kind != "M":
        return times.to_numpy(float, na_value=np.nan)
    if isinstance(times.dtype, pd.DatetimeTZDtype):
        times = times.dt.tz_localize(None)
    return (times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def spell_time(time: np.datetime64 | np.floating) -> str:
    """A number as it is, or a date in ISO 8601, with its time of day unless that is midnight."""
    if time.dtype.kind != "M":
        return f"{time:.15g}"
    return pd.Timestamp(time).isoformat().removesuffix("T00:00:00")


def find_grid(times: pd.Series) -> Grid | None:
    """The coarsest grid that nearly all of these times lie on, or None. No time may be missing."""
    readings = np.unique(read_clock(times))
    if len(readings) < 2:
        return None
    if times.dtype.kind != "M":
        return _find_grid_of_numbers(readings, str(times.name))
    spacing = float(np.median(np.diff(readings)))
    if spacing >= _LEAST_MONTHLY_SPACING and (grid := _find_grid_of_months(readings)):
        return grid
    readings = _drop_jitter(readings, spacing)
    distinct = np.unique(readings)
    if len(distinct) < 2:
        return None
    usual_step = _find_commonest(np.diff(distinct))
    for step in (usual_step, *(step for step in (WEEK, DAY, HOUR) if step < usual_step)):
        offsets = (readings - _A_MONDAY) % step
        offset = _find_commonest(offsets)
        if np.mean(offsets == offset) >= _LEAST_SHARE_ON_GRID:
            return _close_unused_steps(_make_grid_of_seconds(step, _A_MONDAY + offset), distinct)
    return None


def parse_period(typed: str) -> Grid:
    """The grid of a period as people type it: "week", "2 weeks", "1d" or "monthly"."""
    match = _PERIOD.fullmatch(typed.strip().lower().replace("daily", "day"))
    units = [unit for unit in _UNITS_BY_PRECEDENCE if match and unit.startswith(match[2])]
    if not (match and units):
        raise MetalError(f"{quoted(typed)} is no period.", Remedy("Give one such as day, week or '3 months'", "every"))
    return make_grid(units[0], int(match[1] or 1))


def make_grid(unit: Unit, count: int = 1) -> Grid:
    """The grid whose periods are `count` of this unit long. Weeks start on Monday, and years in January."""
    if unit in _MONTHS_IN:
        return _make_grid_of_months(count * _MONTHS_IN[unit], 0, 1)
    grid = _make_grid_of_seconds(count * _SECONDS_IN[unit], _A_MONDAY)
    if unit == "working day" and count == 1:
        return replace(grid, season=5, long_season=5 * WEEKS_IN_A_YEAR, cycle=7, open_steps=(0, 1, 2, 3, 4))
    return grid


def _find_grid_of_numbers(numbers: np.ndarray, column: str) -> Grid | None:
    step = _find_commonest(np.diff(numbers))
    season = next((season for unit, season in _SEASON_OF_A_COUNTER.items() if unit in column.lower()), 1)
    grid = Grid("numbers", step, float(numbers[len(numbers) // 2]), season if step == 1 else 1)
    return grid if grid.is_on(pd.Series(numbers)).mean() >= _LEAST_SHARE_ON_GRID else None


def _find_grid_of_months(seconds: np.ndarray) -> Grid | None:
    dates = pd.DatetimeIndex(seconds.astype(np.int64).astype("datetime64[s]"))
    days = dates.day.to_numpy()
    months = _count_months(seconds)
    step = int(_find_commonest(np.diff(months)))
    if not step or _find_commonest(np.diff(seconds)) == 4 * WEEK:
        return None
    stamp_day = int(_find_commonest(days))
    if np.mean(dates.days_in_month.to_numpy() - days <= WEEKEND_SLACK) >= _LEAST_SHARE_ON_GRID:
        return _make_grid_of_months(step, int(_find_commonest((months + 1) % step)), MONTH_END)
    if np.mean(np.abs(days - stamp_day) <= WEEKEND_SLACK) >= _LEAST_SHARE_ON_GRID:
        return _make_grid_of_months(step, int(_find_commonest(months % step)), stamp_day)
    return None


def _make_grid_of_months(step: int, origin: int, stamp_day: int) -> Grid:
    return Grid("months", step, origin, 1 if 12 % step else 12 // step, stamp_day=stamp_day)


def _make_grid_of_seconds(step: float, origin: float) -> Grid:
    grid = Grid("seconds", step, origin)
    if step < DAY and not DAY % step:
        return replace(grid, season=int(DAY // step), long_season=int(WEEK // step))
    if step == DAY:
        return replace(grid, season=7, long_season=7 * WEEKS_IN_A_YEAR)
    if not WEEKS_IN_A_YEAR * WEEK % step:
        return replace(grid, season=int(WEEKS_IN_A_YEAR * WEEK // step))
    return grid


def _close_unused_steps(grid: Grid, seconds: np.ndarray) -> Grid:
    """The grid without the weekdays and the times of day at which there is hardly ever a row."""
    if DAY % grid.step or grid.step < MINUTE or np.ptp(seconds) < _LEAST_WEEKS_TO_SEE_CLOSING * WEEK:
        return grid
    steps_in_a_day = int(DAY // grid.step)
    cycle = 7 * steps_in_a_day
    steps = np.round((seconds - grid.origin) / grid.step).astype(np.int64) % cycle
    uses = np.bincount(steps, minlength=cycle).reshape(7, steps_in_a_day)
    open_days = uses.sum(axis=1) > _MOST_USE_WHEN_CLOSED * uses.sum(axis=1).max()
    open_times = uses.sum(axis=0) > _MOST_USE_WHEN_CLOSED * uses.sum(axis=0).max()
    open_steps = tuple(np.flatnonzero(np.outer(open_days, open_times)).tolist())
    if len(open_steps) == cycle:
        return grid
    grid = replace(grid, cycle=cycle, open_steps=open_steps)
    if grid.is_finer_than_days:
        return replace(grid, season=int(open_times.sum()), long_season=len(open_steps))
    return replace(grid, season=len(open_steps), long_season=len(open_steps) * WEEKS_IN_A_YEAR)


def _drop_jitter(seconds: np.ndarray, spacing: float) -> np.ndarray:
    if spacing >= LEAST_DAILY_SPACING:
        return seconds // DAY * DAY
    precision = MINUTE if spacing >= LEAST_ROUNDED_SPACING else 1
    return np.round(seconds / precision) * precision


def _count_months(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype(np.int64).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def _find_commonest(values: np.ndarray) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])
