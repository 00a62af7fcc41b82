"""Tell which column holds the periods, and put them in order of time."""

import re
from collections.abc import Mapping, Sequence

from solver.errors import MetalError, Note, Remedy
from solver.names import listed, quoted

MOST_PERIODS = 1000
LEAST_UNITS_PER_PERIOD = 1.5  # on average, for a column to be proposed
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?)(?![a-z])"
)
_YEAR = re.compile(r"(19|20)\d\d")
_YEAR_IN_TEXT = re.compile(r"(?<![\d.])(19|20)\d\d(?!\d)|\.(19|20)\d\d$")
_TIME_WORD = re.compile(r"(?<![a-z])(year|yr|fy|date|period|quarter|qtr|month|week|season|wave)s?(?![a-z])")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MIDNIGHT = re.compile(r"(?<=\d)[T ]00:00(:00(\.0+)?)?$")


def period_label(cell: object) -> str:
    """The cell as text, with 2020.0 as 2020 and a date without its midnight."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return _MIDNIGHT.sub("", str(cell).strip())


def is_about_time(name: str, labels: Sequence[str]) -> bool:
    """Whether the column is named like a period, or has a year in each of its labels."""
    return bool(_TIME_WORD.search(name.casefold())) or all(_YEAR_IN_TEXT.search(label) for label in labels)


def propose_period(units: Sequence[object], columns: Mapping[str, Sequence[object]]) -> str | None:
    """The coarsest column of years or dates whose periods have several units each, and none of them twice."""
    period_counts = {}
    for name, cells in columns.items():
        labels = [period_label(cell) for cell in cells]
        periods = list(dict.fromkeys(labels))
        has_full_periods = 1 < len(periods) <= len(labels) / LEAST_UNITS_PER_PERIOD
        has_each_unit_once = len(set(zip(units, labels, strict=True))) == len(labels)
        if has_full_periods and has_each_unit_once and is_about_time(name, periods):
            period_counts[name] = len(periods)
    return min(period_counts, key=period_counts.__getitem__, default=None)


def period_note(period: str) -> Note:
    """The note that a column was taken for the period without being named."""
    overrule = Remedy("Name another column if that is wrong", "period")
    return Note(f"The names repeat, once for each {quoted(period)}, so that is the period.", overrule, level="fact")


def order_periods(labels: Sequence[str], stated: Sequence[object] = ()) -> tuple[tuple[str, ...], list[Note]]:
    """The distinct labels, earliest first, with a note if they do not tell their own order."""
    periods = list(dict.fromkeys(labels))
    if len(periods) > MOST_PERIODS:
        remedy = Remedy("Choose a coarser column, such as the year", "period")
        raise MetalError(f"The table has {len(periods):,} periods, and the limit is {MOST_PERIODS:,}.", remedy)
    if stated:
        order = [period_label(period) for period in stated]
        if lacking := [period for period in periods if period not in order]:
            raise MetalError(f"The order of the periods lacks {listed(lacking)}.", Remedy("Add it", "period_order"))
        return tuple(sorted(periods, key=order.index)), []
    if moments := _moments(periods):
        return tuple(sorted(periods, key=moments.__getitem__)), []
    cause = f"The periods are taken in the order of the table: {listed(periods)}."
    return tuple(periods), [Note(cause, "If that is not the order of time, sort the rows")]


def _moments(periods: list[str]) -> dict[str, tuple[float, ...]]:
    """For each period, numbers that sort in order of time. Empty if the labels do not tell that order."""
    if all(_NUMBER.fullmatch(period) for period in periods):
        return {period: (float(period),) for period in periods}
    texts = [_MONTH.sub(lambda month: f" {_MONTHS.index(month[0][:3]) + 1} ", each.casefold()) for each in periods]
    if len({re.sub(r"[\W_]|\d", "", text) for text in texts}) > 1:
        return {}
    moments: dict[str, tuple[float, ...]] = {}
    for period, text in zip(periods, texts, strict=True):
        numbers = re.findall(r"\d+", text)
        if len(numbers) == 2 and _YEAR.fullmatch(numbers[1]) and not _YEAR.fullmatch(numbers[0]):
            numbers.reverse()  # as in Q1 2020
        if len(numbers) > 1 and not _YEAR.fullmatch(numbers[0]):
            return {}
        moments[period] = tuple(map(float, numbers))
    return moments
