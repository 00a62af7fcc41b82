"""Forecast a forecaster's costs as a sum of parts, each in proportion to one kind of work.

Such a sum still holds for a hundred times the series that were measured. A regression of logarithms does not: on small
panels the fixed part hides the growth.
"""

from collections.abc import Sequence

import numpy as np

from kb.advice.matrices import as_matrix
from kb.types.datasets import Characteristics

# A method that fits each series on its own keeps about so much of it, and a pooled one draws about so many examples.
_KEPT_SEASONS = 10
_LEAST_KEPT_PERIODS = 120
_KEPT_LONG_SEASONS = 6
_VALUES_FOR_ALL_EXAMPLES = 2_000
_LEAST_PANELS_FOR_PARTS = 8
_REWEIGHTINGS = 3


def count_work(panels: Sequence[Characteristics], rows: np.ndarray) -> np.ndarray:
    """The amounts of each kind of work, shape (panels, kinds), where each panel has this number of `rows`."""
    names = ("n_series", "horizon", "season", "long_season", "n_known_terms")
    n_series, horizon, season, long_season, n_terms = as_matrix(panels, names).T
    length = rows / n_series
    kept = np.minimum(length, np.maximum(_KEPT_SEASONS * season, _LEAST_KEPT_PERIODS))
    kept_for_long_season = np.minimum(length, _KEPT_LONG_SEASONS * long_season)
    n_seasonal_series = n_series * (season > 1)
    n_forecasts = n_series * horizon
    has_terms = n_terms > 0
    examples = np.minimum(rows, _VALUES_FOR_ALL_EXAMPLES)
    kinds = [np.ones(len(rows)), has_terms, examples, rows, rows * n_terms, n_forecasts, n_forecasts * has_terms]
    kinds += [n_series, n_seasonal_series, n_seasonal_series * kept, n_series * kept_for_long_season]
    return np.nan_to_num(np.column_stack(kinds))


def fit_rates(work: np.ndarray, costs: np.ndarray, families: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each algorithm's cost for a unit of work, shape (kinds, algorithms), and the misses on held-out families.

    `costs` have the shape (panels, algorithms), with NaN where one was not measured. So have the misses, which are
    logarithms of ratios.
    """
    rates = np.full((work.shape[1], costs.shape[1]), np.nan)
    misses = np.full(costs.shape, np.nan)
    for column, measured in enumerate(costs.T):
        is_known = ~np.isnan(measured)
        if is_known.any():
            rates[:, column] = _fit_one(work[is_known], measured[is_known])
        for family in np.unique(families[is_known]):
            is_tested = is_known & (families == family)
            if (is_other := is_known & ~is_tested).any():
                forecast = work[is_tested] @ _fit_one(work[is_other], measured[is_other])
                misses[is_tested, column] = np.log(measured[is_tested] / forecast)
    return rates, misses


def _fit_one(work: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The rates, none below 0, with the least relative errors. Few panels only tell a mean."""
    from scipy.optimize import nnls

    if len(costs) < _LEAST_PANELS_FOR_PARTS:
        return np.eye(work.shape[1])[0] * np.exp(np.log(costs).mean())
    units = np.maximum(work.max(axis=0), 1)
    scales = costs
    for _ in range(_REWEIGHTINGS):  # errors that are relative to the costs alone would favour low forecasts
        rates = nnls(work / units / scales[:, None], costs / scales)[0] / units
        rates[0] = max(rates[0], np.finfo(float).eps * costs.min())  # so that every forecast has a logarithm
        scales = np.sqrt(costs * (work @ rates))
    return rates
