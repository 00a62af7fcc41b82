"""Read a table that has each unit once in every period: which columns say so, and the order of its dates."""

from collections.abc import Sequence
from datetime import datetime

from kb.reading.dates import date_format
from kb.reading.strict import StrictTable
from solver.dea.periods import is_about_time, period_label, propose_period
from solver.errors import MetalError, Remedy
from solver.names import quoted

_DATE_ORDERS = ("dmy", "mdy")


def find_panel(table: StrictTable, names: Sequence[str], periods: Sequence[str]) -> tuple[str, str] | None:
    """The first of `names` whose values repeat beside a year or date among `periods`, and that column."""
    times = {column: period_labels(table, column) for column in periods if _holds_time(table, column)}
    if not times:
        return None
    for name in names:
        units = table.text(name)
        if name not in times and len(set(units)) < len(units) and (period := propose_period(units, times)):
            return name, period
    return None


def period_labels(table: StrictTable, column: str) -> list[str]:
    """The column's cells as the ranker names periods. An empty cell is empty text."""
    return [period_label(text or "") for text in table.text(column)]


def order_of_dates(labels: Sequence[str], column: str, date_order: str | None) -> list[str]:
    """The distinct labels in order of time if all are dates with a day, such as 31/01/2024, and else none."""
    distinct = list(dict.fromkeys(labels))
    readings = [_sorted_as_dates(distinct, order) for order in ([date_order] if date_order else _DATE_ORDERS)]
    orders = [reading for reading in readings if reading]
    if any(order != orders[0] for order in orders):
        raise MetalError(
            f"The order of the dates in {quoted(column)}, such as {quoted(distinct[0])}, depends on whether the day "
            "or the month comes first.",
            Remedy("Say which", "date_order", "dmy"),
        )
    return orders[0] if orders else []


def _holds_time(table: StrictTable, column: str) -> bool:
    return is_about_time(column, [text for text in set(table.text(column)) if text])


def _sorted_as_dates(labels: list[str], order: str) -> list[str]:
    try:
        dates = {label: datetime.strptime(label, date_format(label, order) or "") for label in labels}
        return sorted(labels, key=dates.__getitem__)
    except (ValueError, TypeError):  # one is no date, or only some have a time zone
        return []
