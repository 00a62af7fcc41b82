"""What the calendar does to a series beside its season: a month's weekdays, and holidays.

No country is assumed. Each effect is estimated from the history, so a day that is no holiday there gets none.
"""

import numpy as np
import pandas as pd

from kb.forecasting.grid import DAY
from kb.forecasting.known import LEAST_SEASONS, MOST_LOG_EFFECT, estimate_slopes
from kb.forecasting.panel import Panel

# The log effects that one deviation of a term may be expected to have.
_PRIOR_MONTH_EFFECT = 0.006
_PRIOR_HOLIDAY_EFFECT = 0.02

_EASTER_WEEK = np.arange(-6, 2)  # days from Easter Sunday
_EASTER_HOLIDAYS = (-2, 0, 1)
# Each has its month, and its first and last day.
_DATED_HOLIDAYS = (
    (1, 1, 1),
    (5, 1, 1),
    (7, 4, 4),
    (12, 24, 24),
    (12, 25, 25),
    (12, 26, 26),
    (12, 27, 30),
    (12, 31, 31),
)
# These have a weekday too: the last Monday of May, the first of September, Thanksgiving and the Friday after it.
_WEEKDAY_HOLIDAYS = ((5, 25, 31, 0), (9, 1, 7, 0), (11, 22, 28, 3), (11, 23, 29, 4))


def estimate_calendar_effects(panel: Panel, n_steps: int) -> np.ndarray:
    """The factors on each series in its history and `n_steps` periods after it, shape (series, periods + steps).

    No value of the panel may be negative. Only months and days get effects: on hours they did harm.
    """
    grid = panel.grid
    stamps = grid.stamp(panel.start + np.arange(panel.n_periods + n_steps))
    is_long_enough = panel.n_periods >= LEAST_SEASONS * grid.season
    if is_long_enough and grid.clock == "months" and grid.step == 1:
        terms = _count_days_of_months(stamps.astype("datetime64[M]"))
        prior = _PRIOR_MONTH_EFFECT
    elif is_long_enough and grid.clock == "seconds" and grid.step == DAY:
        terms = _flag_holidays(stamps.astype("datetime64[D]"))
        prior = _PRIOR_HOLIDAY_EFFECT
    else:
        return np.ones((panel.n_series, len(stamps)))
    terms = terms[:, np.ptp(terms[: panel.n_periods], axis=0) > 0]
    past = np.broadcast_to(terms[: panel.n_periods], (*panel.values.shape, terms.shape[1]))
    logs = (
        estimate_slopes(panel.values, past, grid, prior, are_rare=grid.clock != "months")
        @ (terms - np.median(terms, axis=0)).T
    )
    return np.exp(np.clip(logs, -MOST_LOG_EFFECT, MOST_LOG_EFFECT))


def _count_days_of_months(months: np.ndarray) -> np.ndarray:
    """Each month's Mondays, Tuesdays and so on, and its days of the Easter week, shape (months, 8)."""
    firsts = months.astype("datetime64[D]")
    ends = (months + 1).astype("datetime64[D]")
    weekdays = [np.busday_count(firsts, ends, weekmask=mask) for mask in np.eye(7, dtype=int).tolist()]
    easter_months = (_find_easters(firsts)[:, None] + _EASTER_WEEK).astype("datetime64[M]")
    return np.column_stack([*weekdays, np.sum(easter_months == months[:, None], axis=1)]).astype(float)


def _flag_holidays(days: np.ndarray) -> np.ndarray:
    """1 on each holiday, shape (days, holidays)."""
    dates = pd.DatetimeIndex(days.astype("datetime64[s]"))

    def flag(month: int, first: int, last: int) -> np.ndarray:
        return (dates.month == month) & (dates.day >= first) & (dates.day <= last)

    easters = _find_easters(days)
    flags = [days == easters + distance for distance in _EASTER_HOLIDAYS]
    flags += [flag(*holiday) for holiday in _DATED_HOLIDAYS]
    flags += [flag(*week) & (dates.day_of_week == weekday) for *week, weekday in _WEEKDAY_HOLIDAYS]
    return np.column_stack(flags).astype(float)


def _find_easters(days: np.ndarray) -> np.ndarray:
    """Easter Sunday of each day's year."""
    years, places = np.unique(days.astype("datetime64[Y]"), return_inverse=True)
    easters = [pd.Timestamp(year) + pd.offsets.Easter() for year in years]
    return np.array(easters, "datetime64[D]")[places]
