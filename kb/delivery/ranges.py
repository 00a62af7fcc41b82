"""Prediction intervals ("ranges") for numbers, by split conformal prediction on a model's held-out errors.

Each error is divided by its expected size, whose logarithm is a sum of shrunken means: one for the prediction's bin,
and one for the row's bin in each column. A target that is often 0, such as claims, gets a hurdle model: the chance of
a 0 follows the prediction, and only the other outcomes have errors.

Model files store the fields of `ErrorModel` and `Hurdle` by name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.isotonic import IsotonicRegression

from kb.delivery.bins import bin_numbers, choose_bin_edges
from solver.errors import MetalError

_FOLDS = 5
_STORED_LEVELS = np.linspace(0, 1, 201)
_STORED_DIGITS = 5
_SMALL_ERROR = 0.02  # of the mean error, added to each so that those near 0 do not rule the logarithms
_STANDARD_ERRORS = 4  # by which the bins' means must differ beyond chance, since many columns are tried
_LEAST_ZERO_SHARE = 0.05  # with fewer, even the lowest predictions seldom have a range that ends at 0
_MOST_NEGATIVE_SHARE = 0.01  # a few refunds among the claims count as zeros
_LEAST_STRATUM_ROWS = 100  # for ten outcomes beyond each end of a range of 80%
_POOLED_END_ROWS = 30  # an isotonic fit follows single rows at its ends
_RISK_BANDS = 10  # in each of which a range should hold


@dataclass(frozen=True)
class Hurdle:
    """How often the outcome is 0, and how the other outcomes lie round the prediction.

    The chance of a 0 is `zero_shares` at the rising `predictions`, and linear in between. `cuts` divide the predictions
    into strata. Each has its own `quantiles` of the scaled errors, since a claim lies far above a low risk's prediction
    but on either side of a high risk's.
    """

    predictions: tuple[float, ...]
    zero_shares: tuple[float, ...]
    cuts: tuple[float, ...]
    quantiles: tuple[tuple[float, ...], ...]

    def predict_ends(self, predictions: np.ndarray, scales: np.ndarray, coverage: float, n_rows: int) -> np.ndarray:
        """The low and high ends, of shape (rows, 2). `n_rows` is the number of held-out rows behind the model.

        The tails are equal, unless the range starts at 0. Nothing lies below it then, so it can end sooner: at the
        coverage, plus one standard error of the share that holds in a band of risk.
        """
        tail = (1 - coverage) / 2
        margin = min(np.sqrt(coverage * (1 - coverage) * _RISK_BANDS / n_rows), tail)
        zero_shares = np.interp(predictions, self.predictions, self.zero_shares)
        high_levels = np.where(zero_shares >= tail, coverage + margin, 1 - tail)
        levels = np.column_stack([np.full(len(predictions), tail), high_levels])
        nonzero_levels = (levels - zero_shares[:, None]) / np.maximum(1 - zero_shares[:, None], np.finfo(float).eps)
        errors = np.empty_like(levels)
        strata = np.searchsorted(self.cuts, predictions, side="right")
        for stratum, quantiles in enumerate(self.quantiles):
            errors[strata == stratum] = _interpolate_quantiles(quantiles, nonzero_levels[strata == stratum])
        if (highest := self.predictions[-1]) > 0:  # beyond the tested risks, the spread grows as a Poisson count's
            scales = scales * np.sqrt(np.maximum(predictions / highest, 1))
        ends = np.maximum(predictions[:, None] + scales[:, None] * errors, 0)
        return np.where(nonzero_levels <= 0, 0, ends)


@dataclass(frozen=True)
class ErrorModel:
    """The distribution of a model's errors (outcome less prediction), learned from `rows` held-out rows.

    An error's expected size is a product of factors. `by_prediction` has their logarithms for the prediction's bins,
    which `cuts` divide, and `by_column` for the bins of each column that matters. `quantiles` are those of the errors
    over their expected sizes, at even steps from 0 to 1. With a `hurdle`, all these are of the outcomes above 0.
    """

    cuts: tuple[float, ...]
    by_prediction: tuple[float, ...]
    by_column: Mapping[str, tuple[float, ...]]
    quantiles: tuple[float, ...]
    rows: int
    hurdle: Hurdle | None = None
    are_outcomes_whole: bool = False

    def check_coverage(self, coverage: float) -> None:
        """Refuses a range whose ends would lie beyond all held-out errors."""
        most = (self.rows - 1) / (self.rows + 1)
        if coverage > most:
            cause = f"The model was tested on {self.rows:,} rows, which is too few for a range of {coverage:g}."
            raise MetalError(cause, f"Ask for {np.floor(100 * most) / 100:g} or less")

    def predict_ends(
        self, predictions: np.ndarray, bins: Mapping[str, np.ndarray], coverage: float, *, is_central: bool = True
    ) -> np.ndarray:
        """The low and high ends, of shape (rows, 2). `bins` has each row's bin in the columns of `by_column`.

        The tails are equal, but a range moves as far as it must to hold a prediction that `is_central`: a mean or a
        median, not a 90th percentile. With a hurdle it does not, as the mean of rare claims is no likely outcome.
        """
        log_scales = np.take(self.by_prediction, bin_numbers(predictions, self.cuts))
        for name, terms in self.by_column.items():
            log_scales = log_scales + np.take(terms, bins[name])
        scales = np.exp(log_scales)
        if self.hurdle:
            return self.hurdle.predict_ends(predictions, scales, coverage, self.rows)
        lower_tail = (1 - coverage) / 2
        if is_central:
            share_below = float(np.interp(0, self.quantiles, np.linspace(0, 1, len(self.quantiles))))
            lower_tail = min(max(lower_tail, share_below - coverage), share_below)
        low, high = _interpolate_quantiles(self.quantiles, np.array([lower_tail, lower_tail + coverage]))
        if is_central:
            low = min(low, 0)
            high = max(high, 0)
        return predictions[:, None] + scales[:, None] * [low, high]


def fit_error_model(
    truth: np.ndarray, predictions: np.ndarray, blocks: np.ndarray, bins: Mapping[str, tuple[np.ndarray, int]]
) -> ErrorModel:
    """The model of the errors of these held-out predictions. All arrays have shape (rows,).

    Rows of one of the `blocks` are related. `bins` has, for each column, the rows' bins and the number of bins.
    """
    is_positive = truth > 0
    is_often_zero = np.mean(truth == 0) >= _LEAST_ZERO_SHARE and np.mean(truth < 0) <= _MOST_NEGATIVE_SHARE
    are_whole = bool((truth == np.floor(truth)).all())
    if not (is_often_zero and is_positive.any()):
        return replace(_fit_scaled_errors(truth, predictions, blocks, bins)[0], are_outcomes_whole=are_whole)
    positive_bins = {name: (row_bins[is_positive], n_bins) for name, (row_bins, n_bins) in bins.items()}
    model, errors = _fit_scaled_errors(truth[is_positive], predictions[is_positive], blocks[is_positive], positive_bins)
    hurdle = _fit_hurdle(predictions, is_positive, errors)
    return replace(model, rows=len(truth), hurdle=hurdle, are_outcomes_whole=are_whole)


def _fit_hurdle(predictions: np.ndarray, is_positive: np.ndarray, scaled_errors: np.ndarray) -> Hurdle:
    """The hurdle of these rows. `scaled_errors` has one value for each row whose outcome `is_positive`."""
    end_share = min(_POOLED_END_ROWS / len(predictions), 0.5)
    pooled = np.clip(predictions, *np.quantile(predictions, [end_share, 1 - end_share]))
    zero_shares = IsotonicRegression(increasing=False).fit(pooled, ~is_positive)
    cuts = choose_bin_edges(predictions[is_positive], _LEAST_STRATUM_ROWS)
    strata = bin_numbers(predictions[is_positive], cuts)
    return Hurdle(
        predictions=tuple(zero_shares.X_thresholds_.tolist()),  # rounding could make neighbours equal
        zero_shares=_round_for_storage(zero_shares.y_thresholds_),
        cuts=cuts,
        quantiles=tuple(_tabulate_quantiles(scaled_errors[strata == stratum]) for stratum in range(len(cuts) + 1)),
    )


def _fit_scaled_errors(
    truth: np.ndarray, predictions: np.ndarray, blocks: np.ndarray, bins: Mapping[str, tuple[np.ndarray, int]]
) -> tuple[ErrorModel, np.ndarray]:
    """A model with no hurdle, and each row's error over its expected size, of shape (rows,).

    That size is learned without the row's block, as a new row's will be.
    """
    errors = truth - predictions
    log_sizes = np.log(np.abs(errors) + (_SMALL_ERROR * np.abs(errors).mean() or 1))
    log_sizes -= log_sizes.mean()
    cuts = choose_bin_edges(predictions)
    binnings = [(bin_numbers(predictions, cuts), len(cuts) + 2), *bins.values()]
    folds = pd.factorize(blocks)[0] % _FOLDS
    has_folds = bool(np.ptp(folds))
    log_scales = np.zeros(len(errors))
    for fold in np.unique(folds) if has_folds else ():
        terms = _fit_additive_terms(log_sizes, binnings, folds != fold)
        for (row_bins, _), term in zip(binnings, terms, strict=True):
            log_scales[folds == fold] += term[row_bins[folds == fold]]
    scaled_errors = errors / np.exp(log_scales)
    by_prediction, *by_column = _fit_additive_terms(log_sizes, binnings, np.full(len(errors), has_folds))
    model = ErrorModel(
        cuts=cuts,
        by_prediction=_round_for_storage(by_prediction),
        by_column={name: _round_for_storage(term) for name, term in zip(bins, by_column, strict=True) if term.any()},
        quantiles=_tabulate_quantiles(scaled_errors),
        rows=len(errors),
    )
    return model, scaled_errors


def _fit_additive_terms(
    values: np.ndarray, binnings: Sequence[tuple[np.ndarray, int]], is_training: np.ndarray
) -> list[np.ndarray]:
    """For each binning, what each of its bins adds to the training values, of shape (bins,).

    The binning that explains most is fitted first, and each later one to the residuals.
    """
    residuals = values[is_training]
    training = [(row_bins[is_training], n_bins) for row_bins, n_bins in binnings]
    terms = [_estimate_bin_effects(residuals, *binning) for binning in training]
    explained = [float((term[row_bins] ** 2).sum()) for term, (row_bins, _) in zip(terms, training, strict=True)]
    for index in np.argsort(np.negative(explained), kind="stable"):
        if terms[index].any():
            row_bins, n_bins = training[index]
            terms[index] = _estimate_bin_effects(residuals, row_bins, n_bins)
            residuals = residuals - terms[index][row_bins]
    return terms


def _estimate_bin_effects(values: np.ndarray, row_bins: np.ndarray, n_bins: int) -> np.ndarray:
    """Each bin's mean less the mean of all, shrunk by empirical Bayes; zeros if noise could explain them."""
    sizes = np.bincount(row_bins, minlength=n_bins)
    freedom = np.count_nonzero(sizes) - 1
    if not 0 < freedom < len(values) - 1:
        return np.zeros(n_bins)
    deviations = values - values.mean()
    sums = np.bincount(row_bins, deviations, minlength=n_bins)
    between = (sums**2 / np.maximum(sizes, 1)).sum()
    noise = max((deviations**2).sum() - between, 0) / (len(values) - freedom - 1)
    if not noise or between <= noise * (freedom + _STANDARD_ERRORS * np.sqrt(2 * freedom)):
        return np.zeros(n_bins)
    variance_of_bins = (between - noise * freedom) / len(values)
    return sums / (sizes + noise / variance_of_bins)


def _tabulate_quantiles(values: np.ndarray) -> tuple[float, ...]:
    """The quantiles at the stored levels. Weibull's positions are those that a new value falls below as stated."""
    return _round_for_storage(np.quantile(values, _STORED_LEVELS, method="weibull"))


def _interpolate_quantiles(quantiles: Sequence[float], levels: np.ndarray) -> np.ndarray:
    return np.interp(levels, np.linspace(0, 1, len(quantiles)), quantiles)


def _round_for_storage(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.{_STORED_DIGITS}g}") for value in values)
