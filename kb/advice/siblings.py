"""The forecast for a dataset, joined with the trials on its siblings.

A sibling's trial observes this dataset's qualities, with three errors: the noise of its folds, how far the two
tables' levels differ, and how far each algorithm truly does otherwise there.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kb.advice.evidence import BeforeTrials, Evidence
from kb.advice.forecasts import finite_or_none
from kb.advice.kinship import UNKNOWN_UNLIKENESS, measure_unlikeness
from kb.advice.observations import observe
from kb.advice.other_metrics import translate_scores
from kb.advice.qualities import scale_errors
from kb.types.advice import Advice, Entry, Learned
from kb.types.criteria import ALL_COSTS, TIMES
from kb.types.datasets import Characteristics
from kb.types.metrics import LEAST_QUALITY
from kb.types.runs import Measurement
from solver.belief import Prior, conditioned, summarise_belief
from solver.errors import Note
from solver.names import counted, quoted

_POINTS = 100
_ONE_POINT = 0.01
_N_LEADERS = 5
_N_FALLERS = 3
_UNKNOWN_LEVEL_DEVIATION = 1.0


@dataclass(frozen=True)
class Sibling:
    """A sibling's measurements. `winners` has the weight of each member of the model that won there.

    `is_timed_here` says that its times were taken on this machine.
    """

    name: str
    taken: Sequence[Measurement]
    characteristics: Characteristics = field(default_factory=dict)
    rating: float = 1.0
    winners: Mapping[str, float] = field(default_factory=dict)
    is_timed_here: bool = False


@dataclass(frozen=True, eq=False)
class _Testimony:
    """One sibling's `qualities` of the algorithms at `places`, shape (runs,), and their `errors`' covariance."""

    places: np.ndarray
    qualities: np.ndarray
    errors: np.ndarray


def learn_from_siblings(before: BeforeTrials, siblings: Sequence[Sibling]) -> BeforeTrials:
    """The expectations once the siblings' trials are known. The likest sibling comes first."""
    if not siblings:
        return before
    prior = before.prior
    testimonies = []
    learned = []
    for sibling in siblings:
        if testimony := _take_testimony(before, sibling):
            testimonies.append(testimony)
            earlier = prior
            prior = _condition_prior(before.prior, testimonies, before.settings.kept_doubt)
            moves = prior.means - earlier.means
            moves -= _find_level_weights(before.prior) @ moves
            points = np.round(_POINTS * moves, 1).tolist()
            moved = zip(before.engine.knowledge.algorithms, points, strict=True)
            learned += [Learned(sibling.name, algorithm, move) for algorithm, move in moved if move]
    if testimonies:
        prior = replace(prior, level=math.hypot(prior.level, _estimate_own_noise(before, prior)))
    after = replace(
        before,
        prior=prior,
        cost_factors={cost: _find_cost_factors(before, siblings, cost) for cost in ALL_COSTS},
        learned=sorted(learned, key=lambda each: -abs(each.points)),
        favourites=_pool_winners(siblings),
    )
    return replace(after, entries=_move_entries(before, after, siblings))


def describe_learned(advice: Advice) -> list[Note]:
    """A note on what the siblings' trials moved, or an empty list once the dataset has trials of its own.

    It names the leader that rose most, and the algorithm that fell most without dropping far behind.
    """
    if advice.tried or not advice.learned:
        return []
    totals: defaultdict[str, float] = defaultdict(float)
    for each in advice.learned:
        totals[each.algorithm] += each.points
    ranked = [entry.algorithm for entry in advice.ranking]
    risers = [name for name in ranked[:_N_LEADERS] if round(totals[name], 1) > 0]
    fallers = [name for name in ranked if round(totals[name], 1) < 0]
    named = [
        *sorted(risers, key=lambda name: -totals[name])[:1],
        *sorted(fallers[:_N_FALLERS], key=lambda name: totals[name])[:1],
    ]
    if not named:
        return []
    moves = [
        f"{advice.title(name)} {'up' if totals[name] > 0 else 'down'} {abs(totals[name]):.1f} points" for name in named
    ]
    first, *others = (name for name in advice.siblings if any(each.dataset == name for each in advice.learned))
    tables = f"{quoted(first)} and {counted(len(others), 'more table')}" if others else f"{quoted(first)}, a table"
    ending = "" if others else ","
    return [Note(f"Your trials on {tables} like this one{ending} moved {', and '.join(moves)}.", level="fact")]


def _take_testimony(before: BeforeTrials, sibling: Sibling) -> _Testimony | None:
    """What the sibling says of the algorithms that have a forecast; None if it has a score for none of them."""
    settings = before.settings
    advice = before.advice
    criterion = advice.metric.criterion
    algorithms = before.engine.knowledge.algorithms
    finished = [each for each in sibling.taken if each.status == "ok" and each.algorithm in algorithms]
    scored = [each for each in finished if criterion in each.values] or translate_scores(before, finished)
    if not scored:
        return None
    places = np.array([algorithms.index(each.algorithm) for each in scored])
    seen = observe(scored, criterion, settings, in_time=bool(advice.goal.time))
    of_runs = np.eye(len(scored))[seen.runs]
    weighed = np.linalg.solve(seen.noise, of_runs).T
    noise = np.linalg.inv(weighed @ of_runs)
    qualities = np.maximum(noise @ weighed @ seen.values, LEAST_QUALITY)

    unlikeness = measure_unlikeness(advice.characteristics, sibling.characteristics)
    unlikeness = UNKNOWN_UNLIKENESS if unlikeness is None else unlikeness
    rows = advice.characteristics["n_examples"]
    growths = np.log([rows / (each.rows or rows) for each in scored])
    least_share = settings.sibling_difference_in_time if advice.goal.time else settings.sibling_difference
    shares = np.hypot(
        least_share + settings.difference_by_unlikeness * unlikeness**2, settings.difference_by_rows * growths
    )
    prior = before.prior
    scales = np.maximum(
        scale_errors(qualities.max() - qualities), scale_errors(prior.means.max() - prior.means)[places]
    )
    correlations = (prior.covariance / np.outer(prior.deviations, prior.deviations))[np.ix_(places, places)]
    differences = correlations * np.outer(shares * scales, shares * scales)
    errors = noise + differences + _find_level_deviation(before, sibling, unlikeness) ** 2
    return _Testimony(places, qualities, errors / sibling.rating)


def _find_level_deviation(before: BeforeTrials, sibling: Sibling, unlikeness: float) -> float:
    """How far all algorithms alike may score otherwise on the sibling. The landmarks tell of a leak or a new signal."""
    engine = before.engine
    qualities = engine.qualities(before.advice.preferences.quality_among(engine.knowledge.criteria)[0])
    ours, deviation = qualities.best(before.advice.characteristics)
    theirs = qualities.best(sibling.characteristics)[0]
    if math.isnan(ours - theirs):
        return _UNKNOWN_LEVEL_DEVIATION
    return math.hypot(deviation * (before.settings.sibling_difference + unlikeness), 2 * (ours - theirs))


def _condition_prior(prior: Prior, testimonies: Sequence[_Testimony], kept_doubt: float) -> Prior:
    """The belief after these testimonies, as the prior of this dataset's own trials."""
    places = np.concatenate([each.places for each in testimonies])
    errors = np.zeros((len(places), len(places)))
    start = 0
    for each in testimonies:
        block = slice(start, start + len(each.places))
        errors[block, block] = each.errors
        start = block.stop
    belief = conditioned(prior, places, np.concatenate([each.qualities for each in testimonies]), errors)
    informed = summarise_belief(belief, _find_level_weights(prior))
    return replace(informed, covariance=informed.covariance + kept_doubt * prior.covariance)


def _estimate_own_noise(before: BeforeTrials, prior: Prior) -> float:
    """How far this table's own rows may move all scores by chance, which no sibling can tell."""
    settings = before.settings
    n_rows = before.advice.characteristics["n_examples"]
    headroom = max(1 - float(prior.means.max()), 1 / n_rows)
    return settings.shared_noise * settings.noise * math.sqrt(headroom / n_rows)


def _find_level_weights(prior: Prior) -> np.ndarray:
    """The weight of each algorithm in the level, shape (algorithms,). The weak ones scatter, so they count little."""
    precisions = prior.deviations**-2
    return precisions / precisions.sum()


def _find_cost_factors(before: BeforeTrials, siblings: Sequence[Sibling], cost: str) -> np.ndarray:
    """The geometric mean of each algorithm's measured cost over its forecast, pulled to 1, shape (algorithms,)."""
    algorithms = before.engine.knowledge.algorithms
    logs = np.zeros(len(algorithms))
    weights = np.full(len(algorithms), before.settings.cost_forecast_weight)
    for sibling in siblings:
        if cost in TIMES and not sibling.is_timed_here:
            continue
        is_comparable = sibling.characteristics.keys() >= before.advice.characteristics.keys()
        shape = sibling.characteristics if is_comparable else before.advice.characteristics
        for taken in sibling.taken:
            if not (taken.algorithm in algorithms and taken.rows and taken.values.get(cost, 0) > 0):
                continue
            at = algorithms.index(taken.algorithm)
            forecasts = before.engine.costs({name: shape[name] for name in before.advice.characteristics}, taken.rows)
            if cost in forecasts and forecasts[cost][0][at] > 0:
                logs[at] += sibling.rating * math.log(taken.values[cost] / forecasts[cost][0][at])
                weights[at] += sibling.rating
    return np.exp(logs / weights)


def _pool_winners(siblings: Sequence[Sibling]) -> dict[str, float]:
    """The mean weight of each algorithm or variant in the models that won, the heaviest first."""
    raced = [sibling for sibling in siblings if sibling.winners]
    pooled: Counter[str] = Counter()
    for sibling in raced:
        pooled.update({name: sibling.rating * weight / len(raced) for name, weight in sibling.winners.items()})
    return dict(pooled.most_common())


def _move_entries(before: BeforeTrials, after: BeforeTrials, siblings: Sequence[Sibling]) -> list[Entry]:
    """The entries with the scores, gaps, costs and risks that follow from the new belief.

    Eq. 5's score is not quite the DEA's on the forecasts. That part of it fades as far as the siblings settle matters.
    """
    forecast = Evidence(before)
    informed = Evidence(after)
    doubts = np.minimum(np.diag(after.prior.covariance) / np.diag(before.prior.covariance), 1)
    # A universal model's scores draw together as far as the qualities spread out.
    spreads = [np.ptp(each.qualities) + _ONE_POINT for each in (forecast, informed)]
    kept_share = np.median(doubts) * min(spreads[0] / spreads[1], 1)
    # A gap is to whichever proves best, so the leader has one too, which shrinks with the doubt.
    least_gap = min((each.forecast.gap for each in before.entries if each.forecast.gap is not None), default=0.0)
    gaps = _POINTS * (informed.qualities.max() - informed.qualities) + least_gap * math.sqrt(np.median(doubts))
    entries = []
    for at, entry in enumerate(before.entries):
        score = entry.score
        if score is not None:
            score = float(informed.scores[at] + kept_share * (score - forecast.scores[at]))
        factors = {cost: float(each[at]) for cost, each in after.cost_factors.items()}
        old = entry.forecast
        costs = {cost: factor * value for cost, factor in factors.items() if (value := getattr(old, cost)) is not None}
        moved = replace(
            old,
            **costs,
            ranges={key: (low * factors[key], high * factors[key]) for key, (low, high) in old.ranges.items()},
            quality=None if old.quality is None else finite_or_none(informed.values[at]),
            gap=None if old.gap is None else float(gaps[at]),
            risk=_update_risk(before, entry, siblings),
        )
        entries.append(replace(entry, score=score, forecast=moved))
    return entries


def _update_risk(before: BeforeTrials, entry: Entry, siblings: Sequence[Sibling]) -> float | None:
    """Its chance of not finishing, if it did not on some sibling. A limit tells nothing about a smaller table."""
    rows = before.advice.characteristics["n_examples"]
    n_failed = 0.0
    n_tried = 0.0
    for sibling in siblings:
        if last := next((each for each in reversed(sibling.taken) if each.algorithm == entry.algorithm), None):
            is_telling = last.status == "failed" or (last.rows or rows) <= rows
            n_tried += sibling.rating
            n_failed += sibling.rating * (last.status != "ok" and is_telling)
    if not n_failed:
        return entry.forecast.risk
    weight = before.settings.cost_forecast_weight
    return (weight * (entry.forecast.risk or 0) + n_failed) / (weight + n_tried)
