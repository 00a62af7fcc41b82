"""A model's numbers as what they stand for in the client's table: amounts, dates or durations."""

import numpy as np
import pandas as pd

from kb.types.reading import NO_ZONE, SEVERAL_ZONES, UTC, CellFormat

_SECONDS_IN_A_DAY = 86_400
_MOST_DAYS = 2_900_000  # from 1970 to the year 9999, beyond which no program shows a date
_LEAST_DAYS = -719_000  # back to the year 1


def restore_type(amounts: np.ndarray, form: CellFormat) -> np.ndarray:
    """The numbers in their column's type: days become dates or durations, to the second, and others stay.

    A time that had a zone is in UTC.
    """
    if form.kind not in ("date", "duration"):
        return amounts
    seconds = np.round(np.clip(amounts, _LEAST_DAYS, _MOST_DAYS) * _SECONDS_IN_A_DAY)
    durations = seconds.astype("timedelta64[s]")
    return durations + np.datetime64(0, "s") if form.kind == "date" else durations


def as_amounts(values: np.ndarray) -> np.ndarray:
    """The values as floats, with dates and durations in days. It is the reverse of `restore_type`."""
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return values / np.timedelta64(1, "D") if values.dtype.kind == "m" else values.astype(float)


def plain_values(values: np.ndarray, form: CellFormat, *, are_days: bool = False) -> list:
    """The values for a file: numbers, text that reads back as the same date or duration, or None if missing."""
    if values.dtype.kind == "M":
        plain = _date_texts(values, form, are_days)
    elif values.dtype.kind == "m":
        plain = list(map(str, pd.TimedeltaIndex(values)))
    else:
        plain = values.tolist()
    missing = np.isnan(values)
    return (
        [None if is_missing else value for value, is_missing in zip(plain, missing, strict=True)]
        if missing.any()
        else plain
    )


def _date_texts(times: np.ndarray, form: CellFormat, are_days: bool) -> list[str]:
    if are_days:
        return np.datetime_as_string(times, "D").tolist()
    moments = pd.DatetimeIndex(times.astype("datetime64[s]"))
    if form.zone != NO_ZONE:
        moments = moments.tz_localize(UTC).tz_convert(UTC if form.zone == SEVERAL_ZONES else form.zone)
    return list(map(str, moments))
