"""Read a column as dates, with their time zone, or as durations."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kb.reading.cells import DistinctCells, any_match, flags
from kb.reading.date_keys import KEY_PERIODS
from kb.reading.numbers import Doubt, Quantity
from kb.reading.raw import Conventions
from kb.types.reading import NO_ZONE, SEVERAL_ZONES, UTC, CellFormat

_MOST_FORMATS = 8
CENTURY = 100
_LATEST_START = 2035  # no column with years of two digits is taken to start later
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
_SHAPES = [re.compile(rf"{_WEEKDAY}{day}(?:(?:,? +|T){_TIME})?", re.IGNORECASE) for day in _DATES]
_SHAPES.append(re.compile(_TIME, re.IGNORECASE))
# A period is read as its first day.
_PERIODS = {
    "quarter": re.compile(r"\d{4}[- ]?Q\d|Q\d[- /]\d{4}"),
    "week": re.compile(r"\d{4}-?W\d\d"),
    "span": re.compile(r"\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d"),
}
_AMOUNT = r"\d{1,9}(?:\.\d+)?"
# As pandas, Python and spreadsheets write a duration, as ISO 8601 does, and as people do: 2h 50m.
_DURATIONS = (
    rf"^(?:(?P<days>-?{_AMOUNT}) days?,? ?\+?)?"
    rf"(?:(?P<minus>-?)(?P<hours>\d{{1,9}}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?$",
    rf"^(?P<minus>-?)P(?:(?P<days>-?{_AMOUNT})D)?"
    rf"(?:T(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?$",
    rf"(?i)^(?P<minus>-?)(?:(?P<days>{_AMOUNT}) ?d(?:ays?)?,? ?)?(?:(?P<hours>{_AMOUNT}) ?h(?:(?:ou)?rs?)?,? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?m(?:in(?:ute)?s?)?,? ?)?(?:(?P<seconds>{_AMOUNT}) ?s(?:ec(?:ond)?s?)?)?$",
)
WITH_OFFSET = r"(?i)(?P<time>\d:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?P<offset>z|utc|gmt|[-+]\d\d(?::?\d\d)?)$"
_MIDNIGHT = r"[T ]00:00(:00([.,]0+)?)? ?[-+Z]"
_SERIAL_NUMBER = r"^\d{5}([.,]\d+)?$"
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")  # from which spreadsheets count days
_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}


def date_format(text: str, order: str = "dmy") -> str | None:
    """The `strptime` format that the text has, if it looks like a date or a time of day; or its kind of period."""
    if _ISO.fullmatch(text):
        return "ISO8601"
    if period := next((name for name, shape in _PERIODS.items() if shape.fullmatch(text)), None):
        return period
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


def day_and_month(form: str) -> tuple[str, str] | None:
    """The order and the separator of a format that starts with day and month in figures, as 01/02/2024 does."""
    found = re.search(r"%([dm])([-/.])%([dm])[-/.]%[yY]", form)
    return (found[1] + found[3] + "y", found[2]) if found else None


def parse_dates(column: DistinctCells, conventions: Conventions) -> Quantity:
    """The dates in the order that is given, else in the one that makes more cells into dates, else in a likely one."""
    day_first = dates_in_order(column, conventions.date_order or "dmy")
    if conventions.date_order or not any(map(day_and_month, day_first.format.date_formats)):
        return day_first
    month_first = dates_in_order(column, "mdy")
    lead = column.count(np.isnat(month_first.values)) - column.count(np.isnat(day_first.values))
    differing = differing_dates(day_first.values, month_first.values)
    if lead:
        return day_first if lead > 0 else month_first
    if not differing.any():  # dates like 1/1/2024 must not teach a model an order
        formats = tuple(form for form in day_first.format.date_formats if not day_and_month(form))
        return Quantity(day_first.values, replace(day_first.format, date_formats=formats))
    readings = {"dmy": day_first, "mdy": month_first}
    monthly = next((order for order, dates in readings.items() if _are_months(dates.values)), None)
    have_points = column.matching(r"^\D*\d+\.")  # wherever 01.02.2024 is the custom, the day comes first
    order = conventions.proven("date") or monthly or ("dmy" if have_points[differing].all() else None)
    if order:
        return readings[order]
    return replace(day_first, doubt=Doubt("date", *column.first(differing)))


def _are_months(stamps: np.ndarray) -> bool:
    """Whether these are the first days of several months in several years, and so hardly the first days of January."""
    days = stamps[~np.isnat(stamps)].astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    has_several_years = len(np.unique(days.astype("datetime64[Y]"))) > 1
    return bool((days == months).all()) and has_several_years and len(np.unique(months.astype(int) % 12)) > 1


def proven_orders(texts: pa.ChunkedArray) -> list[str]:
    """The orders that some cell can only be read in, as 13/01/2024 can."""
    above_12 = r"(1[3-9]|2\d|3[01])"
    up_to_12 = r"(0?[1-9]|1[0-2])"
    year = r"(\d{4}|\d\d)($|[ ,T])"
    parts = {"dmy": (above_12, up_to_12, year), "mdy": (up_to_12, above_12, year)}
    return [order for order in parts if any_match(texts, r"^([A-Za-z]+,? )?" + "[-/.]".join(parts[order]))]


def differing_dates(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (some < others) | (some > others)


def dates_in_order(column: DistinctCells, order: str, trained: CellFormat | None = None) -> Quantity:
    """Each cell's date by its own format. One that shows none, like 1.2.10, gets training's or the column's."""
    stamps = np.full(len(column.values), "NaT", "datetime64[us]")
    has_short_year = np.zeros(len(stamps), dtype=bool)
    shapes = pc.replace_substring_regex(column.values, r"\d", "1").dictionary_encode()
    shape_of = shapes.indices.to_numpy()
    formats = [date_format(shape, order) for shape in shapes.dictionary.to_pylist()]
    for shape, form in enumerate(formats):
        if form:
            stamps[shape_of == shape] = _to_stamps(column.values.filter(shape_of == shape), form)
            has_short_year[shape_of == shape] = "%y" in form
    found = tuple(dict.fromkeys(filter(None, formats)))[:_MOST_FORMATS]
    for form in found if trained is None else trained.date_formats:
        unread = np.isnat(stamps) & column.matching(r"\d")  # for "today" and "now", pandas would ask the clock
        is_for_pandas = "%" in form and form not in KEY_PERIODS  # pandas would take 45123 for March 4512
        if unread.any() and is_for_pandas and (day_and_month(form) or (order,))[0] == order:
            stamps[unread] = _to_stamps(column.values.filter(unread), form)
            has_short_year[unread] = "%y" in form
    has_short_year &= ~np.isnat(stamps)
    if has_short_year.any():
        stamps[has_short_year] = _in_their_century(stamps[has_short_year], trained)
    is_date = ~np.isnat(stamps)
    zone = zone_of(column, is_date)
    at_midnight = zone == SEVERAL_ZONES and bool(column.matching(_MIDNIGHT)[is_date].all())
    return Quantity(stamps, CellFormat("date", date_formats=found, zone=zone, at_midnight=at_midnight))


def _in_their_century(stamps: np.ndarray, trained: CellFormat | None) -> np.ndarray:
    """Dates whose years had two digits, in training's hundred years or else in those that suit them."""
    years = stamps.astype("datetime64[Y]").astype(int) + 1970
    first_year = trained.first_year if trained else _first_year(np.unique(years))
    months = stamps.astype("datetime64[M]")
    shift = 12 * ((years - first_year) % CENTURY + first_year - years)
    return months + shift.astype("timedelta64[M]") + (stamps - months)


def _first_year(years: np.ndarray) -> int:
    """Where sorted years start that were read as 1969 to 2068. If some lie far ahead, it is after their widest gap."""
    if years[-1] <= _LATEST_START:
        return int(years[0])
    jumps = np.diff(years, prepend=years[-1] - CENTURY)
    start = int(years[jumps.argmax()])
    return start if start == years[0] <= _LATEST_START else start - CENTURY


def _to_stamps(texts: pa.Array, form: str) -> np.ndarray:
    if form in _PERIODS:
        return np.array([_period_start(text, form) for text in texts.to_pylist()], "datetime64[us]")
    if form == "ISO8601":
        with suppress(pa.ArrowInvalid):  # Arrow is much quicker, but gives up at a zone or an impossible date
            return texts.cast(pa.timestamp("us")).to_numpy()
    import pandas as pd

    texts = pc.replace_substring_regex(texts, "[ſıİ]", "?")  # pandas takes these for letters of a month, and then fails
    stamps = pd.to_datetime(texts.to_numpy(zero_copy_only=False), format=form, errors="coerce", utc=True)
    return stamps.tz_localize(None).to_numpy().astype("datetime64[us]")


def _period_start(text: str, period: str) -> date | None:
    try:
        if period == "quarter":
            year = re.findall(r"\d{4}", text)[0]
            quarter = text[text.index("Q") + 1]
            return date(int(year), 3 * int(quarter) - 2, 1)
        return date.fromisoformat(text.partition("/")[0])
    except ValueError:
        return None


def serial_dates(column: DistinctCells, first_year: int) -> np.ndarray:
    """Each distinct cell's date as a spreadsheet's serial number; NaT outside the century from that year."""
    stamps = np.full(len(column.values), "NaT", "datetime64[us]")
    is_serial = column.matching(_SERIAL_NUMBER)
    days = pc.replace_substring(column.values.filter(is_serial), ",", ".").cast(pa.float64()).to_numpy()
    stamps[is_serial] = _SERIAL_ZERO + np.rint(days * _SECONDS["days"]).astype("timedelta64[s]")
    is_near = (stamps >= np.datetime64(f"{first_year:04}")) & (stamps < np.datetime64(f"{first_year + CENTURY:04}"))
    return np.where(is_near, stamps, np.datetime64("NaT", "us"))


def is_duration(text: str) -> bool:
    return any(map(str.isdigit, text)) and any(re.match(pattern, text) for pattern in _DURATIONS)


def holds_durations(column: DistinctCells) -> bool:
    """Cells like 6:30 are times of day, unless another has days, a sign or more than 23 hours.

    Cells like 5 m are numbers with a unit, unless another has two units.
    """
    no_time_of_day = r"\d days?|^-?P[T\d]|^(-\d+|2[4-9]|[3-9]\d|\d{3,}):|\d ?(?i:[dhm][a-z]*,? ?[\d.]+ ?[hms])"
    return column.could_be(is_duration) and any_match(column.values, no_time_of_day)


def parse_durations(column: DistinctCells) -> Quantity:
    """In days."""
    days = np.full(len(column.values), np.nan)
    for pattern in _DURATIONS:
        chosen = column.matching(pattern) & column.matching(r"\d")
        parts = pc.extract_regex(column.values.filter(chosen), pattern)
        amounts = {unit: pc.utf8_lpad(parts.field(unit), 1, "0").cast(pa.float64()).to_numpy() for unit in _SECONDS}
        seconds = sum(amounts[unit] * length for unit, length in _SECONDS.items())
        days[chosen] = np.where(flags(pc.equal(parts.field("minus"), "-")), -seconds, seconds) / _SECONDS["days"]
    return Quantity(days, CellFormat("duration"))


def zone_of(column: DistinctCells, is_date: np.ndarray) -> str:
    """The offset that the column's dates share. Where only some have one, the others were read as UTC."""
    has_offset = column.matching(WITH_OFFSET)
    if not has_offset[is_date].any():
        return NO_ZONE
    if not has_offset[is_date].all():
        return UTC
    offsets = set()
    for written in pc.extract_regex(column.values.filter(is_date), WITH_OFFSET).field("offset").unique().to_pylist():
        digits = re.sub(r"\D", "", written).ljust(4, "0")
        offsets.add(f"{'-' if '-' in written else '+'}{digits[:2]}:{digits[2:]}" if int(digits) else UTC)
    return offsets.pop() if len(offsets) == 1 else SEVERAL_ZONES


def without_offsets(column: DistinctCells) -> DistinctCells:
    return DistinctCells(pc.replace_substring_regex(column.values, WITH_OFFSET, r"\1"), column.codes)


def in_utc(clock_times: np.ndarray, zone: str) -> np.ndarray:
    """The moments at which the zone's clocks show these times. Of an hour that comes twice, the first."""
    import pandas as pd

    summer = np.ones(len(clock_times), dtype=bool)
    moments = pd.DatetimeIndex(clock_times).tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
    return moments.tz_convert(None).to_numpy()
