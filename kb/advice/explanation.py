"""Say in plain sentences why an algorithm stands where it does."""

import numpy as np

from kb.advice.engine import Engine
from kb.advice.forecasts import LIKELY
from kb.types.advice import Advice, Entry
from kb.types.criteria import COSTS, in_human_units, plain_name
from kb.types.recipes import BLEND
from solver.agreement import shared_ranks
from solver.focusing import combine
from solver.names import joined

PRIVATE = "An earlier consultation"

_NOTABLE_RATIO = 1.5
_NOTABLE_POINTS = 0.05
_NOTABLE_RISK = 0.05
_NAMED_NEIGHBOURS = 3


def explain(engine: Engine, advice: Advice, algorithm: str | None = None, *, is_private: bool = False) -> list[str]:
    """The sentences. With `is_private` they name no dataset but the shipped ones, since a client is to read them."""
    entry = advice.entry(algorithm)
    rival = next((other for other in advice.ranking if other.algorithm != entry.algorithm), None)
    sentences = [
        _standing(advice, entry),
        _outlook(advice, entry),
        _against(engine, advice, entry, rival) if rival else "",
        _grounds(engine, advice, entry, is_private),
        _doubts(advice, entry),
    ]
    return [sentence for sentence in sentences if sentence]


def _standing(advice: Advice, entry: Entry) -> str:
    if entry.rank is None:
        return f"{entry.algorithm} is set aside: {entry.note}."
    if entry.score is None:
        return f"{entry.algorithm} ranks last: it {entry.note}."
    ties = [other.algorithm for other in advice.ranking if other.rank == entry.rank and other is not entry]
    noise = " within the noise" if advice.tried and entry.forecast.measured else ""
    tied = f", tied{noise} with {joined(ties)}" if ties else ""
    return (
        f"{entry.algorithm} ranks {entry.rank} of {len(advice.ranking)} under {advice.preferences.label}{tied}, "
        f"with a score of {entry.score:.3f} (1 is level with the best mix of the others in quality and costs)."
    )


def _outlook(advice: Advice, entry: Entry) -> str:
    forecast = entry.forecast
    metric = plain_name(advice.preferences.metric, advice.task)
    parts = []
    if forecast.measured and forecast.quality is not None:
        parts.append(f"{metric} {in_human_units(advice.preferences.metric, forecast.quality)}")
    elif forecast.gap is not None:
        parts.append(f"{forecast.gap:.1f} points behind the best {metric}")
    for cost, phrase in zip(COSTS, ("{} to train", "{} to predict 1,000 rows", "{} in size"), strict=True):
        if (value := getattr(forecast, cost)) is not None:
            parts.append(phrase.format(in_human_units(cost, value)))
    return f"{'Measured' if forecast.measured else 'Expect about'}: {joined(parts)}." if parts else ""


def _against(engine: Engine, advice: Advice, entry: Entry, rival: Entry) -> str:
    """The criteria of the profile on which the two differ."""
    better: list[str] = []
    worse: list[str] = []
    own = entry.forecast
    other = rival.forecast
    if own.gap is not None and other.gap is not None and abs(points := other.gap - own.gap) >= _NOTABLE_POINTS:
        metric = plain_name(advice.preferences.metric, advice.task)
        if advice.goal.is_panel and BLEND in (entry.algorithm, rival.algorithm):  # the backtests may say otherwise
            metric = f"the {metric} to expect on later periods"
        (better if points > 0 else worse).append(f"{metric} (by {abs(points):.1f} points)")
    for cost in COSTS:
        mine = getattr(own, cost)
        theirs = getattr(other, cost)
        if mine and theirs and (ratio := max(mine / theirs, theirs / mine)) >= _NOTABLE_RATIO:
            (better if mine < theirs else worse).append(f"{plain_name(cost)} ({ratio:,.{0 if ratio >= 10 else 1}f}×)")
    weighed = "understandability" in engine.ideal(advice.preferences).ranker.criteria
    if weighed and (levels := (entry.understandability or 0) - (rival.understandability or 0)):
        (better if levels > 0 else worse).append("understandability")
    sides = [f"{verb} on {joined(criteria)}" for verb, criteria in (("wins", better), ("loses", worse)) if criteria]
    role = "the first pick" if rival is advice.ranking[0] else "the runner-up"
    return f"Against {rival.algorithm}, {role}, it {', and '.join(sides) or 'differs little on any criterion'}."


def _grounds(engine: Engine, advice: Advice, entry: Entry, is_private: bool) -> str:
    if not advice.tried:
        return _peers(engine, advice, entry) if advice.canonical else _witnesses(engine, advice, entry, is_private)
    if entry.score is None or entry.rank is None:
        return ""
    sentences = []
    tied = [other for other in advice.ranking if other.rank == entry.rank and other.forecast.measured]
    is_behind_a_tie = any((other.forecast.gap or 0) < (entry.forecast.gap or 0) - _NOTABLE_POINTS for other in tied)
    if entry.algorithm == BLEND and advice.goal.is_panel:
        sentences.append(
            "A few backtests cannot tell the best forecaster, and a blend holds up better on later periods."
        )
    elif entry is advice.ranking[0] and is_behind_a_tie:
        decider = "and blends usually hold up better on new rows" if entry.algorithm == BLEND else "so the costs decide"
        sentences.append(f"So small a difference may be luck, {decider}.")
    elif not entry.forecast.measured:
        how = entry.note or "not tried"
        sentences.append(f"It was {how}, so its forecast has moved with the results of those like it.")
    if advice.states_chances:
        sentences.append(f"Its chance of being the best under these preferences is {entry.chance_best:.0%}.")
    return " ".join(sentences)


def _witnesses(engine: Engine, advice: Advice, entry: Entry, is_private: bool) -> str:
    """The measured datasets that did most to lift it above, or pull it below, the average algorithm."""
    knowledge = engine.knowledge
    basis = knowledge.weights(advice.basis)
    if not basis.any() or entry.algorithm not in knowledge.algorithms:
        return ""
    weights, scores = engine.ideal(advice.preferences).evidence(basis, advice.characteristics)
    column = knowledge.algorithms.index(entry.algorithm)
    ranks = shared_ranks(scores)
    pull = weights * (scores[:, column] - combine(np.ones(scores.shape[1]), scores.T)[0])
    known = np.flatnonzero(~np.isnan(pull))
    if not len(known):
        return ""
    lifts = pull[known].sum() >= 0
    strongest = known[np.argsort(-pull[known] if lifts else pull[known], kind="stable")][:_NAMED_NEIGHBOURS]
    named = []
    for row in strongest:
        record = knowledge.records[np.flatnonzero(basis)[row]]
        name = PRIVATE.lower() if is_private and record.origin != "shipped" else record.name
        named.append(f"{name} (rank {ranks[row, column]}, weight {weights[row]:.0%})")
    kind = "panels" if knowledge.is_of_panels else "datasets"
    return (
        f"It is in the top three on {int((ranks[known, column] <= 3).sum())} of {len(known)} similar {kind}, "
        f"and is {'lifted' if lifts else 'held back'} most by {joined(named)}."
    )


def _peers(engine: Engine, advice: Advice, entry: Entry) -> str:
    if entry.score is None:
        return ""
    analysis = engine.ideal(advice.preferences).analysis(engine.knowledge.index[advice.dataset])
    peers = next((unit.peers for unit in analysis.ranking if unit.unit == entry.algorithm), None)
    if not peers:
        return ""
    return f"On this dataset it is judged against {joined([f'{peer} ({share:.2f})' for peer, share in peers.items()])}."


def _doubts(advice: Advice, entry: Entry) -> str:
    doubts = []
    if advice.tried and entry.forecast.measured:
        return ""
    if entry.score is not None and entry.support == 0:
        doubts.append("No neighbour has a result for it, so its score is its mean over the datasets that do.")
    elif 0 < entry.support < 0.995:
        doubts.append(f"Only {entry.support:.0%} of the neighbours' weight has a result for it.")
    if entry.score is not None and not entry.forecast.measured and (entry.forecast.risk or 0) >= _NOTABLE_RISK:
        doubts.append(f"The risk that it fails or passes the time limit is {entry.forecast.risk:.0%}.")
    if entry.score is not None and (entry.forecast.risk or 0) > LIKELY:
        doubts.append("So it stands after those that should finish, whatever its score.")
    return " ".join(doubts)
