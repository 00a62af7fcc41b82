"""Read a column as dates, counted in days since 1970."""

import re

import numpy as np
import pyarrow as pa

from kb.data.cells import Distinct
from kb.data.numbers import Parsed
from kb.data.recipe import Reading
from solver.names import quoted

_MOST_FORMATS = 8
_MONTH = r"(?P<month>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?: ?(?P<half>[ap]m))?(?: ?(?P<zone>z|[-+]\d\d:?\d\d)| utc| gmt)?"
)
_ISO = re.compile(r"[12]\d{3}-[01]\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?)?")
_DATES = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(?P<first>\d\d?)[-/.](?P<other>\d\d?)[-/.]" + _YEAR,  # not a version, 1.2.10
    r"(?P<day>\d\d?)\.?[- /]?" + _MONTH + r"[.,]?[- /]?" + _YEAR,
    _MONTH + r"\.? (?P<day>\d\d?),? " + _YEAR,
    _MONTH + r"[- ](?P<year>\d{4})",
)
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? )?"
_SHAPES = [re.compile(rf"{_WEEKDAY}{date}(?:(?:,? +|T){_TIME})?", re.IGNORECASE) for date in _DATES]
_SHAPES.append(re.compile(_TIME, re.IGNORECASE))


def date_format(text: str, order: str = "dmy") -> str | None:
    """The `strptime` format that the text has, if it looks like a date or a time of day."""
    if _ISO.fullmatch(text):
        return "ISO8601"
    found = next(filter(None, (shape.fullmatch(text) for shape in _SHAPES)), None)
    if found is None:
        return None
    parts = {name: part for name, part in found.groupdict().items() if part}
    month = parts.get("month", "")
    directives = {
        "weekday": "%a" if len(parts.get("weekday", "")) == 3 else "%A",
        "year": "%Y" if len(parts.get("year", "")) == 4 else "%y",
        "month": "%m" if month.isdigit() else "%b" if len(month) == 3 else "%B",
        "first": "%" + order[0],
        "other": "%" + order[1],
        "hour": "%I" if "half" in parts else "%H",
    } | {"day": "%d", "minute": "%M", "second": "%S", "fraction": "%f", "half": "%p", "zone": "%z"}
    for name in sorted(parts, key=found.start, reverse=True):
        text = text[: found.start(name)] + directives[name] + text[found.end(name) :]
    return text


def stored_days(cells: pa.ChunkedArray) -> np.ndarray:
    return _days(cells.to_numpy())


def parse_dates(column: Distinct, order: str | None) -> Parsed:
    """Without an order given, the one that makes more cells into dates wins."""
    chosen = _parse(column, order or "dmy")
    if order or not any(re.search("%d.%m", form) for form in chosen.reading.date_formats):
        return chosen
    other = _parse(column, "mdy")
    lead = int(column.counts @ np.isnan(other.numbers)) - int(column.counts @ np.isnan(chosen.numbers))
    differing = np.abs(chosen.numbers - other.numbers) > 0
    if lead or not differing.any():
        return chosen if lead >= 0 else other
    row, text = column.first(differing)
    return Parsed(chosen.numbers, chosen.reading, doubt=(row, f"{quoted(text)} could have the day or the month first"))


def _parse(column: Distinct, order: str) -> Parsed:
    import pandas as pd

    texts = column.values.to_pandas()
    days = np.full(len(texts), np.nan)
    formats: list[str] = []
    while len(formats) < _MOST_FORMATS:
        unread = np.isnan(days) & ~column.valueless
        shapes = (date_format(text, order) for text in texts[unread].head(1000))
        form = next((shape for shape in shapes if shape and shape not in formats), None)
        if form is None:
            break
        formats.append(form)
        stamps = pd.to_datetime(texts[unread], format=form, errors="coerce", utc=True)
        days[unread] = _days(stamps.dt.tz_localize(None).to_numpy())
    return Parsed(days, Reading("date", date_formats=tuple(formats)))


def _days(stamps: np.ndarray) -> np.ndarray:
    return (stamps.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
