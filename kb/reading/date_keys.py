"""Read whole numbers such as 20240131 and 202401 as the dates that they stand for."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.reading.cells import PROBED_CELLS, DistinctCells, as_text, is_number, is_text
from kb.reading.numbers import Quantity
from kb.reading.spelling import split_words
from kb.types.reading import NO_ZONE, CellFormat, ColumnReading
from solver.errors import Note, Remedy
from solver.names import counted

DAY_KEY = "%Y%m%d"
MONTH_KEY = "%Y%m"
WEEK_KEY = "%G%V"
KEY_PERIODS = {DAY_KEY: "day", MONTH_KEY: "month", WEEK_KEY: "week"}
WEEK_WORDS = {"week", "wk", "kw", "woche", "semaine", "semana"}
NOT_A_TIME = np.datetime64("NaT", "us")

_KEY = r"(19|20)\d{4}(\d\d)?(\.0)?"
_NO_DATE = r"(0|-1|9999\d*)(\.0)?"  # what databases write where there is none
_DATE_WORDS = re.compile(
    r".*(date|datum|month|monat|week|period|periode)(key|id)?|day|tag|time|dt|ds|ym|ymd|yyyy.*|fecha|mes|mois|jour"
)
_LEAST_KEY_SHARE = 0.95
_LEAST_UNNAMED_DATES = 13  # so many keys cannot all be valid by chance, nor be codes that count from 1 to 12
_LAST_WEEK = 53
_SPELLINGS = {DAY_KEY: "year, month and day", MONTH_KEY: "year and month", WEEK_KEY: "year and week"}


def read_date_keys(name: str, cells: pa.ChunkedArray) -> Quantity | None:
    """The column's dates if it holds such keys, or else None. Unless its name says so, many must be valid."""
    if not _starts_with_keys(cells):
        return None
    column = DistinctCells.of(cells)
    is_filled = ~column.valueless & ~stands_for_no_date(column)
    words = split_words(name)
    is_weekly = bool(words & WEEK_WORDS) or name.casefold().endswith("week")
    is_named = is_weekly or any(map(_DATE_WORDS.fullmatch, words))
    for form in (DAY_KEY, WEEK_KEY if is_weekly else MONTH_KEY, WEEK_KEY):
        dates = parse_date_keys(column, form)
        is_date = ~np.isnat(dates)
        n_strays = column.count(is_filled & ~is_date)
        if not is_date.any() or n_strays > max(1, (1 - _LEAST_KEY_SHARE) * column.count(is_filled)):
            continue
        if len(np.unique(dates[is_date])) > 1 and (is_named or _shows_calendar(dates[is_date], form)):
            cause = f"numbers like {column.first(is_date)[1]} are read as dates: {_SPELLINGS[form]}."
            if n_undated := column.count(~column.valueless & ~is_date):
                cause += f" Counted as missing: {counted(n_undated, 'cell')} with no such date."
            remark = Note(cause, Remedy("If they are amounts, say so", "as_numeric"))
            return Quantity(dates[column.codes], CellFormat("date", date_formats=(form,), zone=NO_ZONE), (remark,))
    return None


def period_of(column: ColumnReading) -> str:
    """The unit that a key or a joined date counts in, such as "month"; empty for any other column."""
    if column.parts:
        return column.parts[-1][0]
    return next((KEY_PERIODS[form] for form in column.format.date_formats if form in KEY_PERIODS), "")


def parse_date_keys(column: DistinctCells, form: str) -> np.ndarray:
    """Each distinct cell's date, or NaT unless it is a key of this form. A period is read as its first day."""
    is_key = column.matching(f"^{_KEY}$")
    keys = np.full(len(column.values), np.nan)
    keys[is_key] = column.values.filter(is_key).cast(pa.float64()).to_numpy()
    head, tail = np.divmod(keys, 100)
    if form == DAY_KEY:
        return calendar_dates(head // 100, head % 100, tail)
    return week_starts(head, tail) if form == WEEK_KEY else calendar_dates(head, tail, np.ones(len(keys)))


def stands_for_no_date(column: DistinctCells) -> np.ndarray:
    """Whether each distinct cell is a placeholder among keys, such as 0 or 99991231."""
    return column.matching(f"^{_NO_DATE}$")


def calendar_dates(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The dates of these whole numbers, as floats of one shape. NaT where one is NaN, or there is no such date."""
    is_valid = (years >= 1000) & (years <= 9999) & (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    month_starts = np.where(is_valid, (years - 1970) * 12 + months - 1, 0).astype(int).astype("datetime64[M]")
    dates = month_starts + np.where(is_valid, days - 1, 0).astype(int).astype("timedelta64[D]")
    return np.where(is_valid & (dates < month_starts + 1), dates, NOT_A_TIME)


def week_starts(years: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """The Monday of each ISO week, or NaT. Week 0 is the one before week 1, as some programs count."""
    is_valid = (weeks >= 0) & (weeks <= _LAST_WEEK)
    ones = np.ones(len(years))
    in_first_week = calendar_dates(np.where(is_valid, years, np.nan), ones, 4 * ones).astype("datetime64[D]")
    first_mondays = np.busday_offset(in_first_week, 0, roll="backward", weekmask="Mon")
    offsets = np.where(is_valid, weeks - 1, 0).astype(int).astype("timedelta64[W]")
    return (first_mondays + offsets).astype("datetime64[us]")


def _starts_with_keys(cells: pa.ChunkedArray) -> bool:
    """Whether the first cells look like keys, which spares any other column a closer look."""
    if not (is_text(cells) or is_number(cells)):
        return False
    first = as_text(cells[:PROBED_CELLS]).drop_null()
    if not any(pc.any(pc.starts_with(first, century)).as_py() for century in ("19", "20")):
        return False
    n_keys = pc.sum(pc.match_substring_regex(first, rf"^({_KEY}|{_NO_DATE})?\s*$")).as_py()
    return 2 * n_keys >= len(first)


def _shows_calendar(dates: np.ndarray, form: str) -> bool:
    """Whether the dates are many, run on into the next month or year, and leave out few of the months between."""
    distinct = np.unique(dates)
    months = np.unique(distinct.astype("datetime64[M]"))
    n_cycles = len(months if form == DAY_KEY else np.unique(distinct.astype("datetime64[Y]")))
    is_dense = form == DAY_KEY or 2 * len(months) > np.ptp(months).astype(int)
    is_whole_year = form != WEEK_KEY or len(distinct) > _LAST_WEEK
    return len(distinct) >= _LEAST_UNNAMED_DATES and n_cycles > 1 and is_dense and is_whole_year
