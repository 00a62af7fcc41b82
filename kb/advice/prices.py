"""What costs and understandability are worth in quality, under a profile's trade-offs."""

from collections.abc import Callable, Sequence

import numpy as np

from solver.dea.preferences import TradeOff

_POINT = 0.01


def penalties(
    trade_offs: Sequence[TradeOff], value_of: Callable[[str], np.ndarray | float], n_draws: int | None = None
) -> np.ndarray:
    """The quality that the values are worth: at the middle of each price, or in a line for each draw of the prices.

    A cost counts by the logarithm of itself plus its floor, and each level of understandability counts against it.
    """
    amounts = [
        -value_of(each.criterion) if each.floor is None else np.log10(value_of(each.criterion) + each.floor)
        for each in trade_offs
    ]
    lows = _POINT * np.array([each.low for each in trade_offs])
    highs = _POINT * np.array([each.high for each in trade_offs])
    if n_draws is None:
        return (lows + highs) / 2 @ np.array(amounts)
    return np.random.RandomState(0).uniform(lows, highs, (n_draws, len(trade_offs))) @ np.array(amounts)
