"""A forecast of series as tables: whole for programs, and short and rounded for a planner."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from kb.types.panel_forecast import AMOUNTS, Course, PanelForecast, Total
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import capitalised
from solver.names import counted, joined

_DIGITS = 3  # of an amount below 100; a forecast is never surer than that
_MOST_DECIMALS = 9
_MOST_PERIODS = 14  # in a table for people
_MOST_SERIES = 10


def forecast_document(forecast: PanelForecast) -> dict[str, Any]:
    """The forecast as JSON has it."""
    n_keys = len(forecast.series_columns)
    periods = [
        {"series": dict(zip(forecast.series_columns, row, strict=False))}
        | dict(zip(("time", *AMOUNTS), row[n_keys:], strict=True))
        for row in forecast.tabulate_periods()[1]
    ]
    totals = [
        {"by": dict(total.by)} | {name: getattr(total, name) for name in AMOUNTS}
        for total in (forecast.overall.total, *forecast.group_totals)
    ]
    return {"forecasts": periods, "totals": totals, "card": asdict(forecast.card), "notes": forecast.notes}


def whole_sheets(forecast: PanelForecast) -> list[Sheet]:
    """All forecasts, and then all totals, for CSV or a workbook."""
    tables = {"Forecasts": forecast.tabulate_periods(), "Totals": forecast.tabulate_totals()}
    return [
        Sheet(title, [Field(name, name) for name in header], [dict(zip(header, row, strict=True)) for row in rows])
        for title, (header, rows) in tables.items()
    ]


def planner_sheets(forecast: PanelForecast) -> list[Sheet]:
    """The totals, the first periods of all series together, and the largest series."""
    sheets = [totals_sheet(forecast, [forecast.overall.total, *forecast.group_totals], totals_title(forecast))]
    if forecast.times[1:] and not any(forecast.time_column in total.by for total in forecast.group_totals):
        sheets.append(periods_sheet(forecast, forecast.overall, _MOST_PERIODS))
    is_listed = len(forecast.series_columns) == 1 and any(
        forecast.series_columns[0] in total.by for total in forecast.group_totals
    )
    if len(forecast.series) > 1 and not is_listed:
        largest = [course.total for course in sort_by_size(forecast.series)[:_MOST_SERIES]]
        which = f"The {len(largest)} largest of {len(forecast.series):,}" if forecast.series[_MOST_SERIES:] else "Each"
        sheets.append(totals_sheet(forecast, largest, f"{which} series, over the {span_of(forecast)}"))
    return sheets


def is_shown_whole(forecast: PanelForecast) -> bool:
    """Whether `planner_sheets` hold every forecast."""
    return len(forecast.series) == 1 and len(forecast.times) <= _MOST_PERIODS


def totals_title(forecast: PanelForecast) -> str:
    what = "Mean" if forecast.is_share else "Total"
    return f"{what} {forecast.card.target} over {counted(len(forecast.times), forecast.period)}, {dates_of(forecast)}"


def totals_sheet(forecast: PanelForecast, totals: Sequence[Total], title: str = "") -> Sheet:
    """A row for each total, beside that of the latest periods. Totals of shares are shown as their means."""
    columns = list(dict.fromkeys(name for total in totals for name in total.by))
    is_mixed = any(total.by and len(total.by) < len(columns) for total in totals)
    rows = []
    for place, total in enumerate(totals):
        count = total.n_values if forecast.is_share else 1
        amounts = {name: getattr(total, name) / count for name in AMOUNTS}
        before = None if total.before is None else total.before / count
        name = f"{joined(list(total.by))}: {name_of(total)}" if is_mixed and total.by else name_of(total)
        rows.append({"place": place, "name": name, **amounts, "before": before})
    show = amount_shower(forecast)
    heading = "" if is_mixed else capitalised(", ".join(columns))
    fields = [Field("name", heading), *_amount_fields(forecast), Field("before", f"Last {span_of(forecast)}", show)]
    return Sheet(title, fields, rows)


def periods_sheet(forecast: PanelForecast, course: Course, most: int | None = None) -> Sheet:
    """A row for each of the course's coming periods, or for the `most` first."""
    count = divisor_of(forecast, course)
    columns = ((amounts / count).tolist() for amounts in (course.predictions, course.lows, course.highs))
    rows = [dict(zip(("time", *AMOUNTS), row, strict=True)) for row in zip(forecast.times, *columns, strict=True)]
    title = f"By {forecast.period}"
    if not course.total.by and len(forecast.series) > 1:
        title += f", {'the mean of ' if forecast.is_share else ''}all series"
    if most and len(rows) > most:
        title += f": the first {most} of {len(rows):,}"
    return Sheet(title, [Field("time", capitalised(forecast.time_column)), *_amount_fields(forecast)], rows[:most])


def range_sentence(forecast: PanelForecast) -> str:
    return f"Each outcome should lie between its Low and its High {100 * forecast.coverage:g} times in 100."


def sort_by_size(courses: Sequence[Course]) -> list[Course]:
    """The series with the largest coming total first."""
    return sorted(courses, key=lambda course: -abs(course.total.prediction))


def divisor_of(forecast: PanelForecast, course: Course) -> int:
    """What a course's values are divided by to be shown: the number of series in a sum of shares, and else 1."""
    return course.total.n_values // len(forecast.times) if forecast.is_share else 1


def name_of(total: Total) -> str:
    return ", ".join(value or "(empty)" for value in total.by.values()) or "All"


def span_of(forecast: PanelForecast) -> str:
    """The horizon in words, to follow "the" or "last": such as "8 weeks", or "week" for one."""
    return counted(len(forecast.times), forecast.period) if forecast.times[1:] else forecast.period


def dates_of(forecast: PanelForecast) -> str:
    """The first and the last period."""
    return " to ".join(dict.fromkeys([forecast.times[0], forecast.times[-1]]))


def amount_shower(forecast: PanelForecast) -> Callable[[float], str]:
    """The function that words this forecast's amounts: with three digits, or whole, and never with an exponent."""
    usual = abs(forecast.overall.total.prediction) / forecast.overall.total.n_values
    most_decimals = _count_decimals(usual) + 1 if usual < 1 else _DIGITS - 1

    def show(amount: float) -> str:
        return f"{amount:z,.{min(_count_decimals(amount), most_decimals)}f}"

    return show


def _count_decimals(amount: float) -> int:
    return min(max(_DIGITS - 1 - math.floor(math.log10(abs(amount))), 0), _MOST_DECIMALS) if amount else 0


def _amount_fields(forecast: PanelForecast) -> list[Field]:
    show = amount_shower(forecast)
    quantile = forecast.card.quantile
    heading = f"Covers {100 * quantile:g}%" if quantile else "Forecast"
    return [Field("prediction", heading, show), Field("low", "Low", show), Field("high", "High", show)]
