"""Cut numbers into bins of several rows each, at round numbers that lie between the values."""

import math
from collections.abc import Sequence

import numpy as np

from kb.steps.features import LEAST_ROWS

_QUANTILES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
_DIGITS_OF_A_FLOAT = 17
_DIGITS_OF_A_SPREAD = 3


def choose_bin_edges(values: np.ndarray, least_rows: int = LEAST_ROWS) -> tuple[float, ...]:
    """Rising bin edges near the quantiles of `values`, of which none may be missing.

    Each bin has `least_rows` or more. A value that many rows share gets a bin of its own.
    """
    if not len(values):
        return ()
    ordered = np.sort(values)
    quantiles = np.quantile(ordered, _QUANTILES, method="lower")
    starts = np.searchsorted(ordered, quantiles, side="left")
    ends = np.searchsorted(ordered, quantiles, side="right")
    is_common = ends - starts >= max(least_rows, _QUANTILES[0] * len(values))
    places = [0]
    for place in np.union1d(starts[is_common], ends).tolist():
        if places[-1] + least_rows <= place <= len(values) - least_rows:
            places.append(place)
    return tuple(_round_between(float(ordered[place - 1]), float(ordered[place])) for place in places[1:])


def bin_numbers(values: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    """Each value's bin, from 0 to `len(cuts)`. Missing values get the bin after those."""
    return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, side="right"))


def typical_value(values: np.ndarray) -> float:
    """The median if several rows share it, or else a round number near it, so as to reveal no single row's value."""
    median = float(np.quantile(values, 0.5, method="lower"))
    if np.count_nonzero(values == median) >= LEAST_ROWS:
        return median
    above = values[values > median]
    below = values[values < median]
    if len(above):
        return _round_between(median, float(above.min()))
    return _round_between(float(below.max()), median) if len(below) else float(f"{median:.1g}")


def round_to_spread(value: float, spread: float) -> float:
    """The value, without the digits that are too fine to matter beside this spread."""
    return round(value, _DIGITS_OF_A_SPREAD - math.floor(math.log10(spread))) if 0 < spread < math.inf else value


def _round_between(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between the two."""
    middle = low / 2 + high / 2
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, _DIGITS_OF_A_FLOAT))
    return next((number for number in roundings if low < number < high), high)
