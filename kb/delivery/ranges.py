"""Ranges for predicted numbers: split conformal prediction on held-out errors, each divided by its expected size.

The logarithm of that size is a sum of shrunken means: one for the prediction's bin, and one for each column's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kb.delivery.bins import bin_numbers, cuts_of
from solver.errors import MetalError

_PARTS = 5
_STEPS = 200  # between the stored quantiles
_STORED_DIGITS = 5
_SMALL_ERROR = 0.02  # of the mean error, added to each so that those near 0 do not rule the logarithms
_STANDARD_ERRORS = 4  # by which the bins' means must differ beyond chance, since many columns are tried


@dataclass(frozen=True)
class ErrorModel:
    """`quantiles` are those of the signed errors over their expected sizes, evenly spaced from 0 to 1.

    `by_answer` and `by_column` hold the logarithm of the factor on that size for each bin. It rests on `rows`.
    """

    cuts: tuple[float, ...]
    by_answer: tuple[float, ...]
    by_column: Mapping[str, tuple[float, ...]]
    quantiles: tuple[float, ...]
    rows: int

    def check(self, coverage: float) -> None:
        """Refuses a range whose ends would lie beyond all held-out errors."""
        most = (self.rows - 1) / (self.rows + 1)
        if coverage > most:
            cause = f"The model was tested on {self.rows:,} rows, which is too few for a range of {coverage:g}."
            raise MetalError(cause, f"Ask for {np.floor(100 * most) / 100:g} or less")

    def ends(self, answers: np.ndarray, bins: Mapping[str, np.ndarray], coverage: float) -> np.ndarray:
        """A low and a high end for each answer. The tails are equal, unless the range would then miss the answer."""
        shares = np.linspace(0, 1, len(self.quantiles))
        below_answer = float(np.interp(0, self.quantiles, shares))
        lower_tail = np.clip((1 - coverage) / 2, below_answer - coverage, below_answer)
        low, high = np.interp([lower_tail, lower_tail + coverage], shares, self.quantiles)
        logarithms = np.take(self.by_answer, bin_numbers(answers, self.cuts))
        for name, terms in self.by_column.items():
            logarithms = logarithms + np.take(terms, bins[name])
        return answers[:, None] + np.exp(logarithms)[:, None] * [min(low, 0), max(high, 0)]


def error_model(
    truth: np.ndarray, answers: np.ndarray, blocks: np.ndarray, bins: Mapping[str, tuple[np.ndarray, int]]
) -> ErrorModel:
    """The model of these held-out errors. `bins` has each row's bin in a column, and the number of its bins.

    Each error is divided by a size that was learned without its block, as a new row's will be.
    """
    errors = truth - answers
    logarithms = np.log(np.abs(errors) + (_SMALL_ERROR * np.abs(errors).mean() or 1))
    logarithms -= logarithms.mean()
    cuts = cuts_of(answers)
    binnings = [(bin_numbers(answers, cuts), len(cuts) + 2), *bins.values()]
    parts = pd.factorize(blocks)[0] % _PARTS
    expected = np.zeros(len(errors))
    for part in np.unique(parts) if np.ptp(parts) else ():
        terms = _terms(logarithms, binnings, parts != part)
        for (places, _), term in zip(binnings, terms, strict=True):
            expected[parts == part] += term[places[parts == part]]
    quantiles = np.quantile(errors / np.exp(expected), np.linspace(0, 1, _STEPS + 1), method="weibull")
    by_answer, *by_column = _terms(logarithms, binnings, np.full(len(errors), bool(np.ptp(parts))))
    return ErrorModel(
        cuts=cuts,
        by_answer=_shortened(by_answer),
        by_column={name: _shortened(term) for name, term in zip(bins, by_column, strict=True) if term.any()},
        quantiles=_shortened(quantiles),
        rows=len(errors),
    )


def _terms(values: np.ndarray, binnings: Sequence[tuple[np.ndarray, int]], chosen: np.ndarray) -> list[np.ndarray]:
    """For each binning, what its bins add to the chosen values. The one that tells most is taken first."""
    rest = values[chosen]
    own = [(places[chosen], n_bins) for places, n_bins in binnings]
    terms = [_shrunken_means(rest, *binning) for binning in own]
    for at in sorted(range(len(own)), key=lambda at: -float((terms[at][own[at][0]] ** 2).sum())):
        if terms[at].any():
            terms[at] = _shrunken_means(rest, *own[at])
            rest = rest - terms[at][own[at][0]]
    return terms


def _shrunken_means(values: np.ndarray, places: np.ndarray, n_bins: int) -> np.ndarray:
    """Each bin's mean less the mean of all, shrunk by empirical Bayes; zeros if chance could explain them."""
    sizes = np.bincount(places, minlength=n_bins)
    freedom = np.count_nonzero(sizes) - 1
    if not 0 < freedom < len(values) - 1:
        return np.zeros(n_bins)
    deviations = values - values.mean()
    sums = np.bincount(places, deviations, minlength=n_bins)
    between = (sums**2 / np.maximum(sizes, 1)).sum()
    noise = max((deviations**2).sum() - between, 0) / (len(values) - freedom - 1)
    if not noise or between <= noise * (freedom + _STANDARD_ERRORS * np.sqrt(2 * freedom)):
        return np.zeros(n_bins)
    variance_of_bins = (between - noise * freedom) / len(values)
    return sums / (sizes + noise / variance_of_bins)


def _shortened(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.{_STORED_DIGITS}g}") for value in values)
