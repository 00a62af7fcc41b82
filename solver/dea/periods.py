"""Tell which column holds the periods, and put them in order of time."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from solver.dea.cycles import MONTHS, find_cycle
from solver.errors import MetalError, Note, Remedy
from solver.names import listed, quoted

MOST_PERIODS = 1000
LEAST_UNITS_PER_PERIOD = 1.5  # on average, for a column to be proposed
_MOST_NAMED_PERIODS = 5
_REGULAR_MONTH_STEPS = ({1}, {3}, {6}, {12})
_WORD = re.compile(r"[a-z]+")
_PART_DOT_YEAR = re.compile(r"\d\d?\.(19|20)\d\d")
_FISCAL_YEAR = re.compile(r"fy ?(?P<named>\d{4}|\d\d)([/-]\d+)?|(?P<first>(19|20)\d\d)[/-]\d\d(\d\d)?")
_SHORT_OR_FISCAL_YEAR = r"(fy ?)?(?P<year>\d{4}|\d\d)([/-]\d\d(\d\d)?)?"
_YEAR_AND_PART = (
    re.compile(rf"[qh](?P<part>[1-4])\W*{_SHORT_OR_FISCAL_YEAR}"),
    re.compile(rf"(?P<part>[1-4])[qh]\W*{_SHORT_OR_FISCAL_YEAR}"),
    re.compile(rf"{_SHORT_OR_FISCAL_YEAR}\W*[qh](?P<part>[1-4])"),
    re.compile(r"(?P<part>[a-z]+)\W*(?P<year>\d\d)"),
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


def order_periods(
    labels: Sequence[str], units: Sequence[str], column: str, stated: Sequence[object] = ()
) -> tuple[tuple[str, ...], list[Note]]:
    """The distinct labels, earliest first, with a note on the order unless the labels settle it.

    `labels` and `units` have one item for each row. `column` is the name of the labels' column.
    """
    periods = list(dict.fromkeys(labels))
    if len(periods) > MOST_PERIODS:
        remedy = Remedy("Choose a coarser column, such as the year", "period")
        raise MetalError(f"The table has {len(periods):,} periods, and the limit is {MOST_PERIODS:,}.", remedy)
    if stated:
        order = [period_label(period) for period in stated]
        if lacking := [period for period in periods if period not in order]:
            raise MetalError(f"The order of the periods lacks {listed(lacking)}.", Remedy("Add it", "period_order"))
        return tuple(sorted(periods, key=order.index)), []
    if len(periods) == 1:
        return tuple(periods), []
    table_order = _find_table_order(labels, units)
    periods = table_order or periods
    # Where the units disagree, the rows tell no more of time than rows that are sorted by label.
    as_listed = table_order or sorted(periods, key=str.casefold)
    if order := _order_within_cycle(as_listed, column) or _order_fiscal_months(as_listed):
        cause = f"The periods are taken in the order {_describe_order(order)}."
        advice = "If that is not the order of time, give each its calendar year, as in 2024-01"
        return tuple(order), [Note(cause, advice, level="fact")]
    if sort_keys := _find_sort_keys(periods):
        return tuple(sorted(periods, key=sort_keys.__getitem__)), []
    cause = f"The periods are taken in the order of the table: {listed(periods)}."
    return tuple(periods), [Note(cause, "If that is not the order of time, sort the rows")]


def _find_table_order(labels: Sequence[str], units: Sequence[str]) -> list[str]:
    """The distinct labels in an order that suits each unit's rows. Empty if the units disagree.

    The order in which they first appear would not do in a table that is sorted by unit, if the first lacks a period.
    """
    first_places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(first_places, ()))
    last_label: dict[str, str] = {}
    for label, unit in zip(labels, units, strict=True):
        if last_label.get(unit, label) != label:
            sorter.add(label, last_label[unit])
        last_label[unit] = label
    try:
        sorter.prepare()
    except CycleError:
        return []
    order = []
    ready: set[str] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        order.append(min(ready, key=first_places.__getitem__))
        ready.remove(order[-1])
        sorter.done(order[-1])
    return order


def _order_within_cycle(periods: list[str], column: str) -> list[str]:
    """Periods that come round again, such as months with no year, in order of time. Empty for other labels."""
    cycle = find_cycle(periods, column)
    return cycle.order_in_time() if cycle else []


def _order_fiscal_months(periods: list[str]) -> list[str]:
    """Labels such as "FY24 Apr" or "Jan 2023/24" in order of time. Empty for other labels.

    A fiscal year may start in any month, so each year's months are ordered as those with no year are.
    """
    periods_by_year: dict[int, dict[str, str]] = defaultdict(dict)
    for period in periods:
        year = _FISCAL_YEAR.search(period.casefold())
        month = _FISCAL_YEAR.sub("", period.casefold()).strip(" ,-/_")
        if not (year and month in MONTHS):
            return []
        periods_by_year[_expand_year(year["named"] or year["first"])][month] = period
    order = []
    for _, period_of in sorted(periods_by_year.items()):
        order += [period_of[month] for month in _order_within_cycle(list(period_of), "")]
    return order if len(order) == len(periods) else []


def _find_sort_keys(periods: list[str]) -> dict[str, tuple[float, ...]]:
    """For each period, numbers that sort in order of time. Empty if the labels do not tell that order."""
    if all(map(_NUMBER.fullmatch, periods)) and not all(map(_PART_DOT_YEAR.fullmatch, periods)):
        return {period: (float(period),) for period in periods}
    if keys := _read_years_and_parts(periods):
        return keys
    texts = [_WORD.sub(lambda word: f" {MONTHS.get(word[0], word[0])} ", period.casefold()) for period in periods]
    if len({re.sub(r"[\W_]|\d", "", text) for text in texts}) > 1:
        return {}
    for period, text in zip(periods, texts, strict=True):
        numbers = re.findall(r"\d+", text)
        if len(numbers) == 2 and _YEAR.fullmatch(numbers[1]) and not _YEAR.fullmatch(numbers[0]):
            numbers.reverse()  # as in Jan 2020
        if len(numbers) > 1 and not _YEAR.fullmatch(numbers[0]):
            return {}
        keys[period] = tuple(map(float, numbers))
    return keys


def _read_years_and_parts(periods: list[str]) -> dict[str, tuple[float, ...]]:
    """The year and the part of it in labels such as "Q4 FY23", "4Q23" or "Nov-23". Empty for other labels."""
    for pattern in _YEAR_AND_PART:
        matches = [match for period in periods if (match := pattern.fullmatch(period.casefold()))]
        if len(matches) < len(periods) or not all(each["part"].isdigit() or each["part"] in MONTHS for each in matches):
            continue
        years = [_expand_year(match["year"]) for match in matches]
        parts = [MONTHS.get(match["part"]) or int(match["part"]) for match in matches]
        if matches[0]["part"] in MONTHS:
            # The 23 of "Nov 23" could be a day. It is a year if that gives a regular series.
            months = sorted(12 * year + month for year, month in zip(years, parts, strict=True))
            if {later - earlier for earlier, later in pairwise(months)} not in _REGULAR_MONTH_STEPS:
                continue
        return dict(zip(periods, zip(years, parts, strict=True), strict=True))
    return {}


def _expand_year(digits: str) -> int:
    """The year with its century. Two digits stand for 1969 to 2068."""
    return datetime.strptime(digits, "%y").year if len(digits) == 2 else int(digits)


def _describe_order(order: list[str]) -> str:
    """Such as: 'Apr', 'May', 'Jun', …, 'Mar'."""
    names = [quoted(period) for period in order]
    if len(names) > _MOST_NAMED_PERIODS:
        names[_MOST_NAMED_PERIODS - 2 : -1] = ["…"]
    return ", ".join(names)
