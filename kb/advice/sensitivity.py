"""At which trade-off another algorithm would pass the first pick."""

from collections.abc import Callable, Collection, Sequence

from kb.advice.engine import Engine
from kb.advice.explanation import is_notably_cheaper
from kb.types.advice import Advice, Entry
from kb.types.criteria import ALL_COSTS, DISPARITY
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, Profile
from solver.dea.preferences import TradeOff

# Never 0, which Universal Additive refuses.
_PRICES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 7.5, 10.0, 15.0, 20.0)


def tipping_points(engine: Engine, advice: Advice, rerank: Callable[[Profile], Advice]) -> list[str]:
    """A paragraph for each trade-off. It ranks a dozen times over, so it takes a moment."""
    if len(advice.ranking) < 2 or not (advice.canonical or engine.knowledge.weights(advice.basis).any()):
        return []
    is_told = any(entry.forecast.disparity is not None for entry in advice.ranking)
    criteria = {*engine.knowledge.criteria, *([DISPARITY] if is_told else [])}
    trade_offs = advice.preferences.ranker(criteria)[0].trade_offs
    if not trade_offs:
        default = BUILT_IN[DEFAULT_PROFILE].with_goal_of(advice.preferences)
        first = rerank(default).entry().algorithm
        return [f"This profile has no trade-offs. With those of {default.name}, {first} comes first."]
    return [_describe_changes(advice, trade_off, rerank) for trade_off in trade_offs]


def _describe_changes(advice: Advice, trade_off: TradeOff, rerank: Callable[[Profile], Advice]) -> str:
    """The trade-off, and who would pass the first pick if its price rose or fell.

    A higher price can only speak for one that is better on the criterion, and a lower for one that is worse. Others
    may pass too, but only because they were all but level with the first pick.
    """
    current = advice.ranking[0]
    criterion = trade_off.criterion
    floor = "" if trade_off.floor is None else f"@{trade_off.floor:g}"

    def list_ahead(price: float) -> list[str]:
        ranking = rerank(advice.preferences.amended(trade=[f"{criterion}={price:g}:{price:g}{floor}"])).ranking
        order = [entry.algorithm for entry in ranking]
        return order[: order.index(current.algorithm)] if current.algorithm in order else order

    better = {entry.algorithm for entry in advice.ranking if _may_be_better(entry, current, criterion)}
    worse = {entry.algorithm for entry in advice.ranking if _may_be_better(current, entry, criterion)}
    higher = _find_change([price for price in _PRICES if price > trade_off.high], list_ahead, better)
    worse -= {higher[1]} if higher else set()
    lower = _find_change([price for price in _PRICES[::-1] if price < trade_off.low], list_ahead, worse)
    changes = [
        f"If it were worth {how} {change[0]:g}, {change[1]} would pass {current.algorithm}."
        for how, change in (("as much as", higher), ("only", lower))
        if change
    ]
    unchanged = (
        f"At any worth from {_PRICES[0]:g} to {_PRICES[-1]:g}, that is no reason to replace {current.algorithm}."
    )
    return " ".join([advice.preferences.worth_sentence(trade_off, advice.task), *(changes or [unchanged])])


def _may_be_better(entry: Entry, other: Entry, criterion: str) -> bool:
    """Whether it is notably better on the criterion; also True where entries hold no figure of that."""
    if criterion == DISPARITY:
        own, theirs = (each.forecast.disparity for each in (entry, other))
        return own is not None and theirs is not None and own < theirs
    if criterion in ALL_COSTS:
        return is_notably_cheaper(getattr(entry.forecast, criterion), getattr(other.forecast, criterion))
    return criterion != "understandability" or (entry.understandability or 0) > (other.understandability or 0)


def _find_change(
    prices: Sequence[float], list_ahead: Callable[[float], list[str]], rivals: Collection[str]
) -> tuple[float, str] | None:
    """The first price, by bisection, at which one of the rivals is ahead, and the best of them there; or None."""

    def find_rival(price: float) -> str | None:
        return next((name for name in list_ahead(price) if name in rivals), None)

    if not (prices and rivals) or (leader := find_rival(prices[-1])) is None:
        return None
    low = 0
    high = len(prices) - 1
    while low < high:
        middle = (low + high) // 2
        if rival := find_rival(prices[middle]):
            high = middle
            leader = rival
        else:
            low = middle + 1
    return prices[high], leader
