"""What a report says of a forecaster of series: the forecast, its totals, its errors, and what was mended."""

import math

from kb.types.appraisal import Appraisal, DistanceErrors, Outlook
from kb.types.panel_forecast import AMOUNTS, Course, PanelForecast
from metal_tui.output.forecast_curves import curves_of
from metal_tui.output.forecasts import (
    amount_shower,
    dates_of,
    periods_sheet,
    range_sentence,
    sort_by_size,
    span_of,
    totals_sheet,
)
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import capitalised
from metal_tui.report.answer import Answer, Figures, share_text
from metal_tui.report.blocks import Block, ForecastPlot, Sections, round_ticks
from solver.names import counted, joined, listed, quoted

_MOST_PLOTTED_SERIES = 4
_MOST_LISTED = 20  # series, or values of a column
_MOST_PERIODS = 31
_PAST_HORIZONS = 6  # of history in a plot
_LEAST_PAST_PERIODS = 60
_SKETCH_LENGTH = 48
_BARS = "▁▂▃▄▅▆▇█"


def forecast_answer(outlook: Outlook) -> Answer:
    forecast = outlook.forecast
    total, low, high = _word_grand_total(forecast)
    what = f"{'a mean' if forecast.is_share else 'a total'} {quoted(forecast.card.target)} of"
    when = f"over the {span_of(forecast)} from {forecast.times[0]}"
    steps = [
        f"Allow for {low} to {high}. The outcome should lie in that range {100 * forecast.coverage:g} times in 100."
    ]
    if quantile := forecast.card.quantile:
        sentence = f"To cover {100 * quantile:g}% of outcomes, plan for {what} {total} {when}."
        steps.append("Do not add the forecasts up. Each allows for its own chance, and a total needs less allowance.")
    else:
        sentence = f"Plan on {what} about {total} {when}."
        steps.append(
            "Do not add up the Lows or the Highs. Each total has a range of its own, from its own past errors."
        )
    if forecast.card.beats_baseline is False:
        steps.append("In the tests, the model was not clearly better than repeating the past. Rely on the ranges.")
    if outlook.assumed_columns:
        lead = f"These figures take {listed(outlook.assumed_columns)}"
        if outlook.has_future:
            steps.append(f"{lead} as you have planned. If the plans change, forecast again.")
        else:
            steps.append(f"{lead} as usual of late. For your own plans, have a forecast made on those.")
    return Answer(sentence, [*steps, f"Forecast again as each new {forecast.period} comes in: near ones are surer."])


def forecast_figures(outlook: Outlook) -> Figures:
    """The grand total's range, what the latest periods had, and the usual error."""
    forecast = outlook.forecast
    _, low, high = _word_grand_total(forecast)
    before = totals_sheet(forecast, [forecast.overall.total]).rows[0]["before"]
    figures = [
        (f"is its range, {100 * forecast.coverage:g} times in 100", f"{low} to {high}"),
        (f"in the last {span_of(forecast)}", amount_shower(forecast)(before)),
    ]
    if outlook.errors.of_series is not None and not forecast.card.quantile:
        whose = "one series in " if forecast.series[1:] else ""
        figures.append((f"is the usual error for {whose}one {forecast.period}", share_text(outlook.errors.of_series)))
    return figures


def forecast_sections(appraisal: Appraisal, outlook: Outlook) -> Sections:
    forecast = outlook.forecast
    mends = [capitalised(note.cause) for note in outlook.mends]
    return {
        "The forecast": _overall(forecast),
        "Totals": _totals(forecast),
        "The largest series": _largest_series(forecast),
        "How far off it has been": _errors(appraisal, outlook),
        "What was mended in the data": (
            ["The model learned from the mended figures. Your file is unchanged.", mends]
            if mends
            else ["Nothing: no period was absent, repeated or unfinished, and no value or date was far out of line."]
        ),
    }


def _word_grand_total(forecast: PanelForecast) -> list[str]:
    """The grand total, and its low and its high end."""
    row = totals_sheet(forecast, [forecast.overall.total]).rows[0]
    return [amount_shower(forecast)(row[key]) for key in AMOUNTS]


def _overall(forecast: PanelForecast) -> list[Block]:
    table = periods_sheet(forecast, forecast.overall, _MOST_PERIODS)
    return [
        _plot(forecast, forecast.overall),
        f"{table.title}:",
        table,
        range_sentence(forecast),
        *(note.cause for note in forecast.notes),
    ]


def _totals(forecast: PanelForecast) -> list[Block]:
    verb = "Averaged" if forecast.is_share else "Added up"
    blocks: list[Block] = [f"{verb} over the {span_of(forecast)}, {dates_of(forecast)}."]
    blocks.append(totals_sheet(forecast, [forecast.overall.total]))
    for name in dict.fromkeys(name for total in forecast.group_totals for name in total.by):
        totals = sorted((each for each in forecast.group_totals if name in each.by), key=lambda each: -each.prediction)
        if len(totals) > 1:
            largest = f", the {_MOST_LISTED} largest of {len(totals):,}" if len(totals) > _MOST_LISTED else ""
            blocks += [f"By {quoted(name)}{largest}:", totals_sheet(forecast, totals[:_MOST_LISTED])]
    return blocks


def _largest_series(forecast: PanelForecast) -> list[Block]:
    if len(forecast.series) == 1:
        return []
    largest = sort_by_size(forecast.series)[:_MOST_LISTED]
    which = f"The {len(largest)} largest of {len(forecast.series):,}" if forecast.series[_MOST_LISTED:] else "All"
    return [
        *(_plot(forecast, course, is_small=True) for course in largest[:_MOST_PLOTTED_SERIES]),
        f"{which} series, over the {span_of(forecast)}:",
        totals_sheet(forecast, [course.total for course in largest]),
    ]


def _errors(appraisal: Appraisal, outlook: Outlook) -> list[Block]:
    forecast = outlook.forecast
    errors = outlook.errors
    intro = (
        f"The model was tested from {counted(errors.n_backtests, 'earlier date')}. It learned from the history up to "
        f"there, and forecast the next {span_of(forecast)}."
    )
    if outlook.assumed_columns:
        intro += f" It was given the true {listed(outlook.assumed_columns)} of those."
    if appraisal.diagnostics and (coverage := appraisal.diagnostics.coverage) is not None:
        return [f"{intro} {share_text(coverage)} of the outcomes stayed within their forecast."]

    def distance(band: DistanceErrors) -> str:
        last = counted(band.last_step, forecast.period)
        return last if band.first_step == band.last_step else f"{band.first_step} to {last}"

    has_several = len(forecast.series) > 1
    fields = [
        Field("distance", "Ahead by"),
        Field("of_series", "One series" if has_several else "The model", share_text),
        Field("of_naive", "The naive forecast", share_text),
        *([Field("of_all", "All series together", share_text)] if has_several else []),
    ]
    misses = [f"{share_text(abs(error))} too {'high' if error > 0 else 'low'}" for error in errors.of_totals]
    return [
        f"{intro} These are its errors for one {forecast.period}, as a share of what really happened:",
        Sheet("", fields, [vars(band) | {"distance": distance(band)} for band in errors.by_distance]),
        "The naive forecast needs no model: it is the best of a few simple rules, such as repeating the last "
        f"season.{' Large series count more than small ones here.' if has_several else ''}",
        *([f"The total over the {span_of(forecast)} was {joined(misses)}, the latest test first."] if misses else []),
    ]


def _plot(forecast: PanelForecast, course: Course, *, is_small: bool = False) -> ForecastPlot:
    n_past = max(_PAST_HORIZONS * len(forecast.times), _LEAST_PAST_PERIODS)
    curves = curves_of(forecast, course, n_past)
    ticks = round_ticks(curves.least, curves.span, curves.show)
    past = [point for line in curves.history for point in line]
    every = math.ceil((len(past) + len(curves.forecast)) / _SKETCH_LENGTH)
    before, after = (_sketch([height for _, height in line], every) for line in (past, curves.forecast))
    sketch = f"{capitalised(curves.title)}, since {curves.time_ticks[1][1]}: {before} and then the forecast {after}"
    return ForecastPlot(curves, ticks, is_small, sketch)


def _sketch(heights: list[float], every: int) -> str:
    """Heights from 0 to 1 as a row of bars, each of which is the mean of `every` of them."""
    parts = (heights[start : start + every] for start in range(0, len(heights), every))
    return "".join(_BARS[int(sum(part) / len(part) * len(_BARS))] for part in parts)
