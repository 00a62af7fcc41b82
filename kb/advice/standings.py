"""From the belief to a ranking: the order, ties within the noise, what breaks a limit, and each one's chances."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kb.advice.engine import Engine
from kb.advice.evidence import BeforeTrials, Evidence
from kb.advice.forecasts import LIKELY, finite_or_none
from kb.advice.obstacles import obstacle_of
from kb.trials.estimates import estimate_of
from kb.types.advice import Advice, Entry, Forecast
from kb.types.criteria import DISPARITY, in_human_units, plain_name
from kb.types.estimates import COVERAGE, Estimate
from kb.types.metrics import METRICS
from kb.types.runs import PARTS
from solver.agreement import shared_ranks
from solver.belief import chances_of_best
from solver.dea.preferences import Limit

_ENDS = ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)


def before_trials(engine: Engine, advice: Advice, levels: Mapping[str, int | None] | None = None) -> BeforeTrials:
    """What eq. 5 leads one to expect."""
    return BeforeTrials(engine, advice, engine.entries(advice), engine.prior(advice), levels or {})


def ranked(evidence: Evidence, promised: Mapping[str, Estimate] | None = None) -> Advice:
    """The advice under this evidence. `promised` holds the estimate on a delivered model's card, which stays."""
    advice = evidence.before.advice
    entries = [_entry(evidence, name, (promised or {}).get(name)) for name in evidence.names]
    if advice.task == "classification":  # in regression, high chances have not come true
        chances = chances_of(evidence).tolist()
        entries = [replace(entry, chance_best=chance) for entry, chance in zip(entries, chances, strict=True)]
    advice = within_limits(advice, entries, evidence.before.blend_members)
    baselines = dict(advice.baselines)
    if evidence.baseline is not None:
        baselines[advice.metric.key] = evidence.baseline
    ranking = _with_ties(advice.ranking, evidence)
    return replace(advice, ranking=ranking, tried=bool(evidence.latest), baselines=baselines)


def chances_of(evidence: Evidence) -> np.ndarray:
    """Each one's chance of truly being the best. One that breaks a limit, or does not finish, never is."""
    fails = np.random.RandomState(1).uniform(size=evidence.utilities.shape) < evidence.risks
    return chances_of_best(np.where(fails | ~evidence.is_allowed, -np.inf, evidence.utilities))


def within_limits(advice: Advice, entries: Sequence[Entry], blend_members: Sequence[str] = ()) -> Advice:
    """The advice with these entries as its ranking, but for those that break a limit or cannot keep to the goal."""
    limits = advice.preferences.parsed_limits()
    if all(entry.forecast.disparity is None for entry in entries):  # until a trial tells it, the order says what to try
        limits = [limit for limit in limits if limit.criterion != DISPARITY]
    kept = []
    set_aside = []
    for entry in in_rank_order([entry for entry in entries if entry.score is not None or entry.note]):
        obstacle = obstacle_of(entry.algorithm, advice, blend_members)
        breaches = [obstacle, *(_breach(entry, limit, advice.task) for limit in limits)]
        if any(breaches):
            set_aside.append(replace(entry, rank=None, note="; ".join(filter(None, breaches))))
        else:
            kept.append(entry)
    return replace(advice, ranking=tuple(in_rank_order(kept)), set_aside=tuple(set_aside))


def in_rank_order(entries: Sequence[Entry]) -> list[Entry]:
    """The entries by score, but one that is expected not to finish, or did not, after all that are."""
    ordered: list[Entry] = []
    for is_doomed in (False, True):
        group = [entry for entry in entries if ((entry.forecast.risk or 0) > LIKELY) == is_doomed]
        ranks = len(ordered) + shared_ranks(np.array([entry.score for entry in group], dtype=float))
        ordered += [replace(entry, rank=int(rank)) for entry, rank in zip(group, ranks, strict=True)]
    return sorted(ordered, key=lambda entry: (entry.rank, entry.algorithm))


def may_keep_limits(entry: Entry, advice: Advice) -> bool:
    """Whether it breaks no limit by what is known. A trial tells the rest."""
    values = [(limit, value_of(entry, limit.criterion)) for limit in advice.preferences.parsed_limits()]
    return all(value is None or limit.admits(value) for limit, value in values)


def value_of(entry: Entry, criterion: str) -> float | None:
    if criterion == "understandability":
        return entry.understandability
    return getattr(entry.forecast, "quality" if criterion in METRICS else criterion)


def _entry(evidence: Evidence, name: str, promised: Estimate | None) -> Entry:
    at = evidence.place[name]
    forecast_entries = evidence.before.entries
    if at < len(forecast_entries):
        entry = forecast_entries[at]
    else:
        entry = Entry(None, name, None, 0.0, evidence.levels[at], Forecast())
    if name in evidence.faults:
        forecast = replace(entry.forecast, quality=None, gap=None, risk=1.0)
        return replace(entry, score=None, forecast=forecast, note=evidence.faults[name])
    forecast = _with_believed_quality(entry.forecast, evidence, at)
    if not evidence.is_tried.any():
        return replace(entry, forecast=forecast)

    gap = 100 * float(evidence.shown_qualities[evidence.risks < 1].max() - evidence.shown_qualities[at])
    forecast = _with_costs(forecast, evidence, name)
    forecast = replace(forecast, gap=gap, risk=float(evidence.risks[at]), measured=bool(evidence.is_paired[at]))
    note = ""
    if evidence.is_tried[at]:
        if estimate := promised or _estimate_on_shared_folds(evidence, name):
            forecast = _with_estimate(forecast, estimate)
        if score := evidence.largest[name].scores.get(evidence.metric.key):
            forecast = replace(forecast, disparity=score.disparity, disparity_noise=score.disparity_noise)
        if not forecast.measured:
            note = f"tried on a sample of {evidence.largest[name].rows:,} rows"
    return replace(entry, score=finite_or_none(evidence.scores[at]), forecast=forecast, note=note)


def _with_believed_quality(forecast: Forecast, evidence: Evidence, at: int) -> Forecast:
    value = float(evidence.values[at])
    if np.isnan(value):
        return replace(forecast, quality=None)
    ends = [evidence.in_own_units(float(min(end, 1))) for end in np.quantile(evidence.belief.draws[:, at], _ENDS)]
    if np.isnan(ends).any():
        return replace(forecast, quality=value)
    low = evidence.metric.bounded(min(*ends, value))
    return replace(forecast, quality=value, ranges={**forecast.ranges, "quality": (low, max(*ends, value))})


def _with_costs(forecast: Forecast, evidence: Evidence, name: str) -> Forecast:
    """The forecast with the costs that trials have shown. A measured cost has no range."""
    at = evidence.place[name]
    costs: dict[str, Any] = {cost: finite_or_none(values[at]) for cost, values in evidence.costs().items()}
    ranges = {}
    for key, (low, high) in forecast.ranges.items():
        if key not in costs:
            ranges[key] = (low, high)
        elif name not in evidence.largest:
            growth = costs[key] / getattr(forecast, key)
            ranges[key] = (low * growth, high * growth)
    return replace(forecast, **costs, ranges=ranges)


def _estimate_on_shared_folds(evidence: Evidence, name: str) -> Estimate | None:
    """A tried algorithm's estimate. If its few folds were easy or hard ones, it moves as far as its figure did."""
    metric = evidence.metric
    at = evidence.place[name]
    taken = evidence.largest[name]
    estimate = estimate_of(taken, evidence.largest.values(), metric)
    if estimate is None or not evidence.is_paired[at]:
        return estimate
    value = float(evidence.values[at])
    shift = value - taken.values[metric.key]
    if not shift or (taken.folds or 0) >= PARTS:  # once every row has been tested, it is what a card would say
        return replace(estimate, low=min(estimate.low, value), high=max(estimate.high, value))
    return replace(
        estimate,
        expected=metric.bounded(estimate.expected + shift),
        low=metric.bounded(estimate.low + shift),
        high=metric.bounded(estimate.high + shift),
        baseline=estimate.baseline if evidence.baseline is None else evidence.baseline,
    )


def _with_estimate(forecast: Forecast, estimate: Estimate) -> Forecast:
    return replace(
        forecast,
        expected=estimate.expected,
        ranges={**forecast.ranges, "quality": (estimate.low, estimate.high)},
        baseline=estimate.baseline,
        beats_baseline=estimate.beats_baseline,
    )


def _with_ties(entries: Sequence[Entry], evidence: Evidence) -> tuple[Entry, ...]:
    """The entries in their order, where those that the trials cannot tell apart share a rank."""
    if not evidence.is_tried.any():
        return tuple(entries)
    tied: list[Entry] = []
    while rest := entries[len(tied) :]:
        rank = len(tied) + 1
        tied += [replace(entry, rank=rank) for entry in rest[: _count_tied(rest, evidence)]]
    return tuple(tied)


def _count_tied(entries: Sequence[Entry], evidence: Evidence) -> int:
    """How many share the first one's rank. A tie has no holes, so the order is always that of the scores.

    It runs through the tried ones within the noise of the first. It also takes in one that is no worse than one of
    them in any figure, as a blend's score, which allows for new rows, could otherwise contradict the figures.
    """
    utilities = evidence.later_qualities - evidence.penalties.mean(axis=0)
    figures = _stack_figures(evidence)
    places = [evidence.place[entry.algorithm] for entry in entries]
    head = places[0]
    is_tried = evidence.is_paired & (evidence.risks == 0)
    is_unbroken = is_tried[head]
    count = 1
    for number, at in enumerate(places[1:], start=1):
        if is_tried[at]:
            is_unbroken &= abs(utilities[head] - utilities[at]) <= evidence.noise_between(head, at)
        is_no_worse = evidence.risks[at] <= LIKELY and (figures[at] >= figures[places[:count]]).all(axis=1).any()
        if (is_tried[at] and is_unbroken) or is_no_worse or entries[number].rank == entries[count - 1].rank:
            count = number + 1
    return count


def _stack_figures(evidence: Evidence) -> np.ndarray:
    """Each one's figures on the profile's criteria, shape (names, criteria), signed so that more is better."""
    ranker = evidence.ranker
    costs = [-evidence.column(name) for name in ranker.inputs]
    merits = [evidence.column(name) for name in ranker.outputs if name != evidence.metric.criterion]
    return np.column_stack([evidence.shown_qualities, *merits, *costs])


def _breach(entry: Entry, limit: Limit, task: str) -> str:
    value = value_of(entry, limit.criterion)
    if value is None:
        return f"{plain_name(limit.criterion, task)} is not known, so its limit cannot be checked"
    if limit.admits(value):
        return ""
    found = in_human_units(limit.criterion, value)
    allowed = in_human_units(limit.criterion, limit.value)
    return f"{plain_name(limit.criterion, task)} {found} is {'over' if limit.operator == '<=' else 'under'} {allowed}"
