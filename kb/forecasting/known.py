"""Columns that are known ahead, such as prices and holidays: as numbers, and as factors on a series' level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from kb.forecasting.grid import Grid, read_clock
from kb.forecasting.keys import spell_values
from kb.forecasting.smoothing import average, average_window, fill, fill_both_ways, fold_seasons

# A column, with the level that it flags, or with None where it holds numbers.
Term = tuple[str, str | None]

MOST_LOG_EFFECT = 3.0
LEAST_SEASONS = 4  # with fewer, the mean of a period of the season is mostly noise

_MOST_LEVELS = 12
_LEAST_BENT_VALUES = 40
_BEND_QUANTILES = (0.2, 0.4, 0.6, 0.8)
_LEAST_CELLS_FOR_A_TERM = 40  # with fewer, bends follow the noise
_MOST_BENT_NUMBERS = 30_000_000  # bounds the memory
_LEAST_ROWS_OF_A_LEVEL = 3  # a model file holds no rarer one
_ZERO_SHIFT = 0.2  # of a series' mean, added before the logarithm where it has zeros
_MEDIAN_WINDOW = 21
_LEAST_HALF_WINDOW = 6
_LONGEST_HALF_WINDOW = 48
_PRIOR_EFFECT = 0.1
_SERIES_AT_ONCE = 500  # bounds the memory
_SERIES_PRIOR_SHARE = 0.4  # of the common effect, by which that of a series may differ
_SERIES_PRIOR_DEVIATION = 0.01
_LEAST_VARIANCE_SHARE = 0.25  # of the median series', so that no quiet series decides alone
_LEAST_VARIANCE = 1e-6


def list_terms(X: pd.DataFrame, columns: Sequence[str]) -> list[Term]:
    """One term for each column of numbers, and one for each of the commonest levels of any other."""
    terms: list[Term] = []
    for name in columns:
        if X[name].dtype.kind in "biufM":
            terms.append((name, None))
        else:
            codes, levels = spell_values(X[name])
            counts = np.bincount(codes)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            commonest = commonest[counts[commonest] >= _LEAST_ROWS_OF_A_LEVEL]
            terms.extend((name, str(level)) for level in levels[commonest])
    return terms


def encode_terms(X: pd.DataFrame, terms: Sequence[Term]) -> np.ndarray:
    """The rows' terms as numbers, shape (rows, terms). Those of a column that `X` lacks are missing."""
    encoded = np.full((len(X), len(terms)), np.nan)
    spelled = {name: spell_values(X[name]) for name in {name for name, level in terms if level is not None} & set(X)}
    for place, (name, level) in enumerate(terms):
        if name in spelled:
            codes, levels = spelled[name]
            encoded[:, place] = (levels == level)[codes]
        elif name in X:
            encoded[:, place] = read_clock(X[name])
    return np.where(np.isfinite(encoded), encoded, np.nan)


def add_bends(terms: Sequence[Term], known: np.ndarray) -> tuple[list[Term], np.ndarray]:
    """The terms and their values, shape (series, periods, terms), with copies of those that have many values.

    A copy is raised to one of the term's quantiles, so that its slope bends the effect there. Demand for power, for
    one, rises with both cold and heat.
    """
    sample = known[:: -(-len(known) // _SERIES_AT_ONCE)]
    bends = [
        (place, knot)
        for place in range(len(terms))
        if len(np.unique(sample[..., place])) >= _LEAST_BENT_VALUES
        for knot in np.unique(np.quantile(sample[..., place], _BEND_QUANTILES))
    ]
    n_cells = known.shape[0] * known.shape[1]
    if len(terms) + len(bends) > min(n_cells / _LEAST_CELLS_FOR_A_TERM, _MOST_BENT_NUMBERS / n_cells):
        return list(terms), known
    copies = [np.maximum(known[..., place], knot) for place, knot in bends]
    return [*terms, *(terms[place] for place, _ in bends)], np.dstack([known, *copies])


def find_offsets(values: np.ndarray) -> np.ndarray:
    """What lifts each series as far above 0 as it ever was below, so that factors can act on it. Shape (series,)."""
    return -2 * np.nanmin(values, axis=1, initial=0)


def estimate_slopes(
    values: np.ndarray, known: np.ndarray, grid: Grid, prior: float = _PRIOR_EFFECT, *, are_rare: bool = False
) -> np.ndarray:
    """The rise of each series' logarithm with each term, shape (series, terms). No value may be negative.

    It is a ridge regression of what level and season leave, which pulls each series towards the slopes of all.
    `prior` is the log effect that one deviation of a term may be expected to have.
    Flags that `are_rare` are judged against a running median, or a new level near one would pass for its effect.
    """
    n_series, _, n_terms = known.shape
    if not n_terms:
        return np.zeros((n_series, 0))
    deviations = known[:: -(-n_series // _SERIES_AT_ONCE)].std(axis=(0, 1))
    deviations[deviations == 0] = 1
    blocks = [slice(first, first + _SERIES_AT_ONCE) for first in range(0, n_series, _SERIES_AT_ONCE)]
    sums = [_sum_products(values[block], known[block] / deviations, grid, are_rare) for block in blocks]
    grams, moments, variances = map(np.concatenate, zip(*sums, strict=True))

    precisions = 1 / np.maximum(variances, max(_LEAST_VARIANCE_SHARE * np.median(variances), _LEAST_VARIANCE))
    penalty = np.eye(n_terms) / prior**2
    common = np.linalg.solve(np.tensordot(precisions, grams, 1) + penalty, precisions @ moments)

    penalty = np.diag(1 / (min(_SERIES_PRIOR_DEVIATION, prior / 2) ** 2 + (_SERIES_PRIOR_SHARE * common) ** 2))
    unexplained = precisions[:, None] * (moments - grams @ common)
    own = np.linalg.solve(precisions[:, None, None] * grams + penalty, unexplained[..., None])[..., 0]
    return (common + own) / deviations


def compute_effects(known: np.ndarray, centres: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The factors by which these terms move their series. The arrays' last axis is that of the terms, and is summed."""
    return np.exp(np.clip(np.sum((known - centres) * slopes, axis=-1), -MOST_LOG_EFFECT, MOST_LOG_EFFECT))


def _sum_products(
    values: np.ndarray, known: np.ndarray, grid: Grid, are_rare: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each series' two sides of the normal equations, and the variance of its target."""
    shifts = np.where((values == 0).any(axis=1), _ZERO_SHIFT * average(values), 0)[:, None]
    logs = np.log(np.where(values + shifts > 0, values + shifts, np.nan))
    terms = np.where(np.isnan(logs), np.nan, known.transpose(2, 0, 1))
    if are_rare:
        adjusted = fill(fill_both_ways(logs - _find_season(logs, grid)), 0)
        levels = median_filter(adjusted, size=(1, _MEDIAN_WINDOW), mode="mirror")
        target = np.where(np.isnan(logs), 0, adjusted - levels)
        design = fill(terms, 0).transpose(1, 0, 2)
    else:
        target = _remove_level_and_season(logs, grid)
        design = np.stack([_remove_level_and_season(term, grid) for term in terms], axis=1)
    variances = np.sum(target**2, axis=1) / np.maximum(np.sum(~np.isnan(logs), axis=1), 1)
    return design @ design.transpose(0, 2, 1), np.einsum("skt,st->sk", design, target), variances


def _remove_level_and_season(values: np.ndarray, grid: Grid) -> np.ndarray:
    """What is left of the values, with 0 for missing ones."""
    return fill(_remove_level(values, grid) - _find_season(values, grid), 0)


def _remove_level(values: np.ndarray, grid: Grid) -> np.ndarray:
    has_short_season = grid.long_season > 0
    half_window = min(2 * grid.season, _LONGEST_HALF_WINDOW) if has_short_season else _LEAST_HALF_WINDOW
    return values - average_window(values, half_window, half_window)


def _find_season(values: np.ndarray, grid: Grid) -> np.ndarray:
    """The seasonal part of each value, which is 0 in a short history."""
    if grid.season == 1 or values.shape[1] < LEAST_SEASONS * grid.season:
        return np.zeros(values.shape)
    profile = average(fold_seasons(_remove_level(values, grid), grid.season))
    return profile[:, np.arange(values.shape[1]) % grid.season]
