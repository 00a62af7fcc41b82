"""Running statistics of many series at once. Arrays have the shape (series, periods), and NaN is a missing value."""

import numpy as np


def fill_forward(values: np.ndarray) -> np.ndarray:
    """The values, with the latest earlier one in the place of each missing one. Time is axis 1."""
    periods = np.arange(values.shape[1]).reshape(-1, *[1] * (values.ndim - 2))
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, periods), axis=1)
    return np.take_along_axis(values, latest, axis=1)


def fill_both_ways(values: np.ndarray) -> np.ndarray:
    """The values filled forward, and before a series' start with its first one."""
    return fill_forward(fill_forward(values)[:, ::-1])[:, ::-1]


def delay(values: np.ndarray, n_periods: int) -> np.ndarray:
    """For each period, the value of `n_periods` earlier."""
    return np.pad(values, ((0, 0), (n_periods, 0)), constant_values=np.nan)[:, : values.shape[1]]


def fold_seasons(values: np.ndarray, season: int) -> np.ndarray:
    """The values in the shape (series, seasons, periods of a season). The last season is padded with NaN."""
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % season)), constant_values=np.nan)
    return padded.reshape(len(values), -1, season)


def smooth(values: np.ndarray, rate: float, season: int = 1) -> np.ndarray:
    """The exponentially weighted mean up to each period, in which the latest value weighs `rate`.

    With a season, it is the mean of that period of the season alone.
    """
    from scipy.signal import lfilter  # here, since only panels need it

    folded = fold_seasons(values, season)
    is_present = ~np.isnan(folded)
    sums = lfilter([1.0], [1.0, rate - 1.0], np.where(is_present, folded, 0), axis=1)
    weights = lfilter([1.0], [1.0, rate - 1.0], is_present, axis=1)
    means = fill_forward(divide(sums, np.where(is_present, weights, 0)))
    return means.reshape(len(values), -1)[:, : values.shape[1]]


def average_window(values: np.ndarray, n_before: int, n_after: int = 0) -> np.ndarray:
    """The mean of each period together with so many before and after it."""
    periods = np.arange(values.shape[1])
    starts = np.maximum(periods - n_before, 0)
    ends = np.minimum(periods + n_after + 1, values.shape[1])
    sums = np.pad(np.nancumsum(values, axis=1), ((0, 0), (1, 0)))
    counts = np.pad(np.cumsum(~np.isnan(values), axis=1), ((0, 0), (1, 0)))
    return divide(sums[:, ends] - sums[:, starts], counts[:, ends] - counts[:, starts])


def average_season_around(values: np.ndarray, season: int) -> np.ndarray:
    """The mean of the whole season whose middle each period is. It looks `season // 2` periods ahead."""
    longer = season // 2
    shorter = (season - 1) // 2
    return (average_window(values, longer, shorter) + average_window(values, shorter, longer)) / 2


def average(values: np.ndarray, axis: int = 1) -> np.ndarray:
    """The mean along an axis of the values that are present, and NaN where there is none."""
    return divide(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))


def take_median(values: np.ndarray, axis: int = 1) -> np.ndarray:
    """The median along an axis of the values that are present, and NaN where there is none."""
    ordered = np.sort(values, axis=axis)
    counts = np.sum(~np.isnan(values), axis=axis, keepdims=True)
    lower = np.take_along_axis(ordered, np.maximum(counts - 1, 0) // 2, axis)
    upper = np.take_along_axis(ordered, counts // 2, axis)
    return np.squeeze(lower + upper, axis) / 2


def divide(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """The quotients, with NaN where a denominator is 0."""
    return numerators / np.where(denominators == 0, np.nan, denominators)


def fill(values: np.ndarray, substitutes: np.ndarray | float) -> np.ndarray:
    """The values, with the substitutes in the place of missing ones."""
    return np.where(np.isnan(values), substitutes, values)
