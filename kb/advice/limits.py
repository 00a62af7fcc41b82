"""Lay a dataset's own measurements over the forecasts, and set aside what breaks a limit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from kb.advice.engine import in_rank_order
from kb.model.advice import Advice, Entry, Forecast
from kb.model.criteria import ALL_COSTS, METRICS, in_human_units, plain_name, value_key
from kb.model.runs import UNFINISHED, Measurement
from solver.dea.preferences import Limit


def settled(advice: Advice, entries: Iterable[Entry], measurements: Sequence[Measurement] = ()) -> Advice:
    """The advice with these entries as its ranking."""
    taken = {measurement.algorithm: measurement for measurement in measurements}
    limits, kept, set_aside = advice.preferences.parsed_limits(), [], []
    for entry in entries:
        if entry.rank is None:  # a measurement may clear the limit that set it aside
            entry = replace(entry, note="")
        if entry.algorithm in taken:
            entry = _with_measurement(entry, taken[entry.algorithm], advice.preferences.metric)
        if breaches := [text for limit in limits if (text := _breach(entry, limit, advice.task))]:
            set_aside.append(replace(entry, rank=None, note="; ".join(breaches)))
        else:
            kept.append(entry)
    return replace(advice, ranking=tuple(in_rank_order(kept)), set_aside=tuple(set_aside))


def value_of(entry: Entry, criterion: str) -> float | None:
    if criterion == "understandability":
        return entry.understandability
    return getattr(entry.forecast, "quality" if criterion in METRICS else criterion)


def _with_measurement(entry: Entry, measurement: Measurement, metric: str) -> Entry:
    if measurement.status != "ok":
        note = f"{UNFINISHED[measurement.status]} when tried"
        return replace(entry, forecast=replace(entry.forecast, risk=1.0), note=note)
    costs: dict[str, Any] = {cost: measurement.values.get(cost) for cost in ALL_COSTS}
    quality = measurement.values.get(value_key(metric))
    measured = Forecast(**costs, quality=quality, gap=entry.forecast.gap, risk=0.0, measured=True)
    return replace(entry, forecast=measured)


def _breach(entry: Entry, limit: Limit, task: str) -> str:
    value = value_of(entry, limit.criterion)
    if value is None or limit.admits(value):
        return ""
    found, allowed = (in_human_units(limit.criterion, number) for number in (value, limit.value))
    return f"{plain_name(limit.criterion, task)} {found} is {'over' if limit.operator == '<=' else 'under'} {allowed}"
