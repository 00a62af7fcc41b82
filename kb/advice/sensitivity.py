"""At which trade-off the first pick would change."""

from collections.abc import Callable
from dataclasses import replace

from kb.advice.engine import Engine
from kb.types.advice import Advice
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, Profile
from solver.dea.preferences import TradeOff

# Never 0, which Universal Additive refuses.
_PRICES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 7.5, 10.0, 15.0, 20.0)


def tipping_points(engine: Engine, advice: Advice, rerank: Callable[[Profile], Advice]) -> list[str]:
    """A sentence for each trade-off. It ranks a dozen times over, so it takes a moment."""
    if len(advice.ranking) < 2 or not (advice.canonical or engine.knowledge.weights(advice.basis).any()):
        return []

    def first_pick(profile: Profile) -> str:
        return rerank(replace(profile, limits=advice.preferences.limits)).entry().algorithm

    trade_offs = engine.ideal(advice.preferences).ranker.trade_offs
    if not trade_offs:
        default = BUILT_IN[DEFAULT_PROFILE].amended(metric=advice.preferences.metric)
        return [f"This profile has no trade-offs. With those of {default.name}, {first_pick(default)} comes first."]
    return [_sentence(advice, trade_off, first_pick) for trade_off in trade_offs]


def _sentence(advice: Advice, trade_off: TradeOff, first_pick: Callable[[Profile], str]) -> str:
    current = advice.ranking[0].algorithm
    floor = "" if trade_off.floor is None else f"@{trade_off.floor:g}"

    def pick_at(price: float) -> str:
        return first_pick(advice.preferences.amended(trade=[f"{trade_off.criterion}={price:g}:{price:g}{floor}"]))

    dearer = _first_change([price for price in _PRICES if price > trade_off.high], pick_at, current)
    cheaper = _first_change([price for price in _PRICES[::-1] if price < trade_off.low], pick_at, current)
    changes = [f"{leader} would come first at {price:g} points" for price, leader in filter(None, (dearer, cheaper))]
    outcome = ", and ".join(changes) or f"{current} stays first from {_PRICES[0]:g} to {_PRICES[-1]:g} points"
    return f"{advice.preferences.worth_sentence(trade_off, advice.task)[:-1]}; {outcome}."


def _first_change(prices: list[float], pick_at: Callable[[float], str], current: str) -> tuple[float, str] | None:
    """Bisect for the first price at which another algorithm leads."""
    if not prices or (leader := pick_at(prices[-1])) == current:
        return None
    low = 0
    high = len(prices) - 1
    while low < high:
        middle = (low + high) // 2
        if (pick := pick_at(prices[middle])) == current:
            low = middle + 1
        else:
            high = middle
            leader = pick
    return prices[high], leader
