"""From the belief to a ranking: the order, ties within the noise, what breaks a limit, and each one's chances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kb.advice.costs import COVERAGE
from kb.advice.engine import Engine
from kb.advice.evidence import Evidence, Start
from kb.advice.forecasts import LIKELY, finite_or_none
from kb.types.advice import Advice, Entry, Forecast
from kb.types.criteria import METRICS, in_human_units, plain_name
from kb.types.runs import Measurement
from solver.agreement import shared_ranks
from solver.belief import chances_of_best
from solver.dea.preferences import Limit

_ENDS = ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)


@dataclass(frozen=True)
class Lesson:
    """A neighbour that is not canonical, but on which some algorithms were tried."""

    weight: float
    advice: Advice
    taken: Sequence[Measurement]


def start_of(
    engine: Engine, advice: Advice, lessons: Sequence[Lesson] = (), levels: Mapping[str, int | None] | None = None
) -> Start:
    """Eq. 5. Each lesson moves it as far as that neighbour's trials moved its own forecast, times its weight."""
    entries, prior = engine.entries(advice), engine.prior(advice)
    for lesson in lessons:
        theirs = start_of(engine, replace(lesson.advice, preferences=advice.preferences))
        before, after, count = Evidence(theirs), Evidence(theirs, lesson.taken), len(entries)
        gains = after.qualities[:count] - before.qualities  # a blend or an own algorithm has no forecast to move
        gains = lesson.weight * (gains - np.median(gains))
        rises = lesson.weight * np.nan_to_num(after.scores[:count] - before.scores)
        dangers = lesson.weight * np.maximum(after.risks[:count] - before.risks, 0)
        entries = [_taught(*parts) for parts in zip(entries, gains, rises, dangers, strict=True)]
        prior = replace(prior, means=prior.means + gains)
    return Start(engine, advice, entries, prior, levels or {})


def ranked(evidence: Evidence) -> Advice:
    """Until an algorithm has been tried, the scores are those of eq. 5."""
    advice, chances = evidence.start.advice, chances_of_best(evidence.worths)
    entries = [replace(_entry(evidence, at), chance_best=float(chance)) for at, chance in enumerate(chances)]
    advice = within_limits(advice, entries)
    baselines = {**advice.baselines, **({advice.preferences.metric: evidence.baseline} if evidence.baseline else {})}
    return replace(
        advice, ranking=_with_ties(advice.ranking, evidence), tried=bool(evidence.latest), baselines=baselines
    )


def within_limits(advice: Advice, entries: Sequence[Entry]) -> Advice:
    """The advice with these entries as its ranking, but for those that break a limit."""
    limits, kept, set_aside = advice.preferences.parsed_limits(), [], []
    for entry in in_rank_order([entry for entry in entries if entry.score is not None or entry.note]):
        if breaches := [text for limit in limits if (text := _breach(entry, limit, advice.task))]:
            set_aside.append(replace(entry, rank=None, note="; ".join(breaches)))
        else:
            kept.append(entry)
    return replace(advice, ranking=tuple(in_rank_order(kept)), set_aside=tuple(set_aside))


def in_rank_order(entries: Sequence[Entry]) -> list[Entry]:
    """By score, but one that is expected not to finish, or did not, comes after all that are."""
    ordered: list[Entry] = []
    for is_doomed in (False, True):
        group = [entry for entry in entries if ((entry.forecast.risk or 0) > LIKELY) == is_doomed]
        ranks = len(ordered) + shared_ranks(np.array([entry.score for entry in group], dtype=float))
        ordered += [replace(entry, rank=int(rank)) for entry, rank in zip(group, ranks, strict=True)]
    return sorted(ordered, key=lambda entry: (entry.rank, entry.algorithm))


def value_of(entry: Entry, criterion: str) -> float | None:
    if criterion == "understandability":
        return entry.understandability
    return getattr(entry.forecast, "quality" if criterion in METRICS else criterion)


def _taught(entry: Entry, gain: float, rise: float, danger: float) -> Entry:
    gap, risk = entry.forecast.gap, min((entry.forecast.risk or 0) + danger, 1)
    forecast = replace(entry.forecast, gap=None if gap is None else max(float(gap - 100 * gain), 0), risk=float(risk))
    return replace(entry, score=None if entry.score is None else float(entry.score + rise), forecast=forecast)


def _entry(evidence: Evidence, at: int) -> Entry:
    name, before = evidence.names[at], evidence.start.entries
    entry = before[at] if at < len(before) else Entry(None, name, None, 0.0, evidence.levels[at], Forecast())
    if name in evidence.faults:
        forecast = replace(entry.forecast, quality=None, gap=None, risk=1.0)
        return replace(entry, score=None, forecast=forecast, note=evidence.faults[name])
    quality = evidence.own_qualities[at]
    ends = [evidence.in_own_units(min(end, 1)) for end in np.quantile(evidence.belief.draws[:, at], _ENDS)]
    ranges = {} if np.isnan(quality) else {"quality": (float(min(*ends, quality)), float(max(*ends, quality)))}
    forecast = replace(entry.forecast, quality=finite_or_none(quality), ranges={**entry.forecast.ranges, **ranges})
    if not evidence.is_tried.any():
        return replace(entry, forecast=forecast)

    costs: dict[str, Any] = {cost: finite_or_none(values[at]) for cost, values in evidence.costs().items()}
    for cost, (low, high) in entry.forecast.ranges.items():
        if name not in evidence.largest:
            ranges[cost] = low * (growth := costs[cost] / getattr(entry.forecast, cost)), high * growth
    gap = 100 * float(evidence.qualities[evidence.risks < 1].max() - evidence.qualities[at])
    expected = finite_or_none(evidence.expected(name)) if evidence.is_tried[at] else None
    risk, measured = float(evidence.risks[at]), bool(evidence.is_paired[at])
    forecast = replace(forecast, **costs, gap=gap, risk=risk, ranges=ranges, measured=measured, expected=expected)
    note = (
        f"tried on a sample of {evidence.largest[name].rows:,} rows" if evidence.is_tried[at] and not measured else ""
    )
    return replace(entry, score=finite_or_none(evidence.scores[at]), forecast=forecast, note=note)


def _with_ties(entries: Sequence[Entry], evidence: Evidence) -> tuple[Entry, ...]:
    """A tried one shares the rank of an earlier one that is not clearly worth more, and so do untried ones between."""
    ranks, head = [entry.rank for entry in entries], None
    places = [evidence.place[entry.algorithm] for entry in entries]
    for position, place in enumerate(places):
        if not evidence.is_paired[place] or evidence.risks[place]:
            continue
        if head is not None and _is_close(evidence, places[head], place):
            ranks[head : position + 1] = [ranks[head]] * (position + 1 - head)
        else:
            head = position
    return tuple(replace(entry, rank=rank) for entry, rank in zip(entries, ranks, strict=True))


def _is_close(evidence: Evidence, first: int, second: int) -> bool:
    worths = evidence.qualities - evidence.handicaps.mean(axis=0)
    return abs(worths[first] - worths[second]) <= evidence.noise_between(first, second)


def _breach(entry: Entry, limit: Limit, task: str) -> str:
    value = value_of(entry, limit.criterion)
    if value is None or limit.admits(value):
        return ""
    found, allowed = (in_human_units(limit.criterion, number) for number in (value, limit.value))
    return f"{plain_name(limit.criterion, task)} {found} is {'over' if limit.operator == '<=' else 'under'} {allowed}"
