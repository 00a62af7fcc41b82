"""Find the columns that may say how a table's rows are related: by a time order, or in groups.

Data cannot say whether new rows will bring new values of a column, as with patients, or known ones, as with postcodes.
So names count too, and a column that is only possibly a group is offered, not taken.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kb.characteristics.sample import as_numbers
from kb.reading.joined_dates import YEAR_WORDS, YEARS
from kb.reading.spelling import split_words
from kb.reading.stray_times import find_stray_times
from kb.types.table import Table

_PERIOD_WORDS = {"day", "week", "month", "quarter", "period", "time", "timestamp", "date", "t", "trend"}
# Of a date that belongs to a person or a thing, and not to the event that the row records.
_LIFE_WORDS = re.compile(
    r"birth.*|born|dob|geburt.*|hired?|join.*|built|build|construct.*|found.*|remod.*|renov.*|expir.*|since|model"
    r"|manufact.*|mfg|regist.*|signup|member.*|releas.*|complet.*|graduat.*|due|death|died|last|first"
)
_ID_WORDS = {"id", "no", "nr", "num", "number", "key"}
_UNIT_WORDS = re.compile(
    r"(customer|cust|client|patient|subject|subj|person|user|household|family|account|device|respondent|participant"
    r"|member|student|pupil|child|employee|driver|policy|policyholder|speaker|session|individual|animal|kunde)(s|id|no|nr)?"
)
_SHARED_WORDS = re.compile(
    r"(zip|zipcode|postcode|postal|plz|product|item|sku|stock|article|store|shop|branch|region|city|town|county|state"
    r"|country|district|area|neighbou?rhood|brand|make|model|category|type|class|code|dept|department|team|station"
    r"|occupation|job|merchant|vendor|supplier|route|origin|dest|carrier|language|name|age|hour|minute)s?"
)
_MOST_ROWS = 20_000
_MOST_COLUMNS = 60
_LEAST_TIMES = 3
_LEAST_PERIODS = 12
_MOSTLY = 0.9
_LEAST_EARLY_ROWS = 0.05  # in the first third of the span; the dates of lives and products thin out further
_HOURS_A_DAY = 24
_MOST_LOADS = 5
_LOADED_SHARE = 0.8
_LEAST_NAMED_GROUPS = 8
_LEAST_GROUPS = 20
_DENSE_CODES = 0.5  # the share of a run of numbers that are in use
_LEAST_GROUP_SIZE = 1.5
_EVEN_SIZES = 0.6  # the groups' deviation over their mean size; those of places and products differ more
_CODE = re.compile(r"\D{0,12}\d+\D?")


@dataclass(frozen=True)
class Candidate:
    """A column that may relate the rows. If it `is_likely`, it is taken by default, for the reason in `sign`."""

    column: str
    is_likely: bool
    sign: str = ""


def time_candidates(table: Table) -> list[Candidate]:
    """The columns that could order the rows in time, the likeliest first.

    A date comes before one that is joined from a year and a month, and that before a year. Of several, the one that
    spans least comes first, as an event's does.
    """
    rows = table.attributes.iloc[:_MOST_ROWS]
    columns = dict(rows.items())
    columns |= {name: pd.Series(dates[:_MOST_ROWS], rows.index) for name, dates in table.joined_dates.items()}
    found = []
    for name, column in columns.items():
        if (times := _sound_times(name, column)) is not None and (candidate := _as_time(name, times)):
            is_joined = name in table.joined_dates
            rank = (not candidate.is_likely, column.dtype.kind != "M", is_joined, np.ptp(as_numbers(times)))
            found.append((rank, replace(candidate, sign="joins columns into dates") if is_joined else candidate))
    return [candidate for _, candidate in sorted(found, key=lambda each: each[0])]


def _sound_times(name: str, column: pd.Series) -> pd.Series | None:
    """The column without its stray times; None if it holds no times, or too many are missing."""
    is_dated = column.dtype.kind == "M"
    if not (is_dated or (column.dtype.kind == "f" and split_words(name) & (_PERIOD_WORDS | YEAR_WORDS))):
        return None
    times = column[~find_stray_times(as_numbers(column), is_dated=is_dated)]
    return times if times.notna().all() else None


def group_candidates(table: Table) -> list[Candidate]:
    """The columns that could group the rows: the likeliest first, and of several the one with the most groups."""
    rows = table.attributes.iloc[:, :_MOST_COLUMNS].sort_index()
    is_coded = {name: column.dtype == "category" or column.dtype.kind in "fM" for name, column in rows.items()}
    codes = {name: pd.factorize(as_numbers(rows[name]))[0] for name in rows if is_coded[name]}
    found = []
    for name, own in codes.items():
        count = own.max() + 1
        repeats = _LEAST_NAMED_GROUPS <= count <= np.count_nonzero(own >= 0) / _LEAST_GROUP_SIZE
        if repeats and (candidate := _as_group(name, rows[name], codes)):
            found.append((not candidate.is_likely, -count, candidate))
    return [candidate for *_, candidate in sorted(found, key=lambda each: each[:2])]


def _as_time(name: str, column: pd.Series) -> Candidate | None:
    words = split_words(name)
    times = as_numbers(column)
    distinct = np.unique(times)
    if len(distinct) < _LEAST_TIMES:
        return None
    is_of_a_life = any(map(_LIFE_WORDS.fullmatch, words))
    steps = np.diff(times[np.argsort(column.index)])
    is_sorted = max((steps >= 0).mean(), (steps <= 0).mean()) == 1
    is_covered = (times <= distinct[0] + np.ptp(distinct) / 3).mean() >= _LEAST_EARLY_ROWS
    if column.dtype.kind == "M":
        is_within_a_day = np.ptp(distinct) < 1  # times of day, which come round again
        is_no_order = is_of_a_life or is_within_a_day or _are_bulk_loads(times)
        return Candidate(name, (is_covered or is_sorted) and not is_no_order, "holds dates")
    is_whole = (distinct == np.floor(distinct)).all()
    are_years = YEARS[0] <= distinct[0] and distinct[-1] <= YEARS[1]
    if are_years and words & YEAR_WORDS:
        sizes = np.unique(times, return_counts=True)[1]
        is_even = sizes.std() <= _EVEN_SIZES * sizes.mean()
        return Candidate(name, (is_even or is_sorted) and not is_of_a_life, "holds years")
    if not words & (_PERIOD_WORDS | YEAR_WORDS):
        return None
    counts_up = is_whole and len(distinct) > _LEAST_PERIODS and len(distinct) > _MOSTLY * np.ptp(distinct)
    return Candidate(name, len(words) == 1 and counts_up and is_sorted, "counts up through the rows")


def _are_bulk_loads(days: np.ndarray) -> bool:
    """Whether most rows were stamped within the same hour, or in a few bursts: when they were loaded, not made."""
    sizes = np.sort(np.unique(np.floor(days * _HOURS_A_DAY), return_counts=True)[1])
    has_bursts = len(np.unique(days)) > len(sizes)
    n_loads = _MOST_LOADS if has_bursts else 1
    return bool(sizes[-n_loads:].sum() >= _LOADED_SHARE * len(days))


def _as_group(name: str, column: pd.Series, codes: dict[str, np.ndarray]) -> Candidate | None:
    words = split_words(name)
    own = codes[name]
    if column.dtype == "category":
        are_codes = np.mean([bool(_CODE.fullmatch(level)) for level in column.cat.categories]) >= _MOSTLY
    else:
        values = column.dropna().unique()
        if column.dtype.kind != "f" or (values != np.floor(values)).any():
            return None
        are_codes = len(values) > _DENSE_CODES * values.max() and values.min() >= 0
    others = words - _ID_WORDS
    is_shared = any(map(_SHARED_WORDS.fullmatch, others)) or bool(words & (_PERIOD_WORDS | YEAR_WORDS))
    is_unit = len(others) == 1 and any(map(_UNIT_WORDS.fullmatch, others))
    is_named_id = "id" in words or (bool(words) and not others)
    is_together = np.count_nonzero(np.diff(own)) < (own.max() + 1) / _MOSTLY
    sizes = np.bincount(own[own >= 0])
    is_even = sizes.std() <= _EVEN_SIZES * sizes.mean()
    could_be_a_count = column.dtype != "category" and own.max() + 1 < _LEAST_GROUPS and not (is_even or is_together)
    is_bare_id = is_named_id and not others and ("id" in words or own.max() + 1 >= _LEAST_GROUPS)
    if (is_unit or is_bare_id) and not could_be_a_count:
        return Candidate(name, True, "repeats, and names who or what a row is about")
    if own.max() + 1 < _LEAST_GROUPS or not (column.dtype == "category" or is_named_id or are_codes or is_together):
        return None
    has_constants = any(_is_constant_within(own, other) for other_name, other in codes.items() if other_name != name)
    signs = sum((is_together, is_even, are_codes, is_named_id))
    if has_constants and signs >= 2 and not is_shared:
        return Candidate(name, True, "repeats, and other columns stay the same within it")
    return Candidate(name, False) if column.dtype == "category" or is_named_id else None


def _is_constant_within(groups: np.ndarray, values: np.ndarray) -> bool:
    """Whether the values vary, but not within a group, and are not just the groups under another name."""
    n_groups = groups.max() + 1
    sizes = np.bincount(values + 1)
    if sizes.max() > _MOSTLY * len(values) or values.max() + 1 >= n_groups:
        return False
    return len(pd.unique(groups * len(sizes) + values + 1)) <= n_groups + 1
