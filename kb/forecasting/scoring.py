"""The mean absolute scaled error, by which series of any size count alike."""

import numpy as np

from kb.forecasting.smoothing import average, delay, divide, fill


def measure_naive_errors(values: np.ndarray, season: int) -> np.ndarray:
    """Each series' mean absolute change over one season, shape (series,): the unit of its scaled errors.

    A series that is shorter than a season has its change over one period. One that never changed has NaN.
    """
    changes = fill(average(np.abs(values - delay(values, season))), average(np.abs(values - delay(values, 1))))
    return np.where(changes > 0, changes, np.nan)


def compute_mase(errors: np.ndarray, series: np.ndarray, naive_errors: np.ndarray) -> float:
    """The mean over the series of their mean absolute error in their own unit; NaN if none has a unit.

    `errors` and `series` have the shape (rows,). `series` are places in `naive_errors`, or -1 for a new one.
    """
    is_scored = (series >= 0) & ~np.isnan(errors)
    sums = np.bincount(series[is_scored], np.abs(errors[is_scored]), len(naive_errors))
    counts = np.bincount(series[is_scored], minlength=len(naive_errors))
    return float(average(divide(sums, counts) / naive_errors, axis=0))
