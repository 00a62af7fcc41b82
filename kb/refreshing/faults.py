"""Signs that rows are spoiled: a changed unit, an emptied, stuck or recoded column, lost rows, and wrong outcomes.

New rows are judged in batches, against earlier batches of the same length, so that the usual noise and the seasons
raise no alarm.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from kb.delivery.histograms import Histogram
from solver.names import quoted

# Factors by which a column's size lies beyond that of every earlier batch. See tests/benchmarks/refresh_alarms.py.
_DOUBTFUL_FACTOR = 1.7  # pounds for kilograms make 2.2, less the noise
_SURE_FACTOR = 6  # a slipped digit makes 10, less the noise
_RESTATED_FACTOR = 1.5  # for rows that the model has learned from, which have no such noise
# A unit also changes the spread. On a scale of logarithms, Fahrenheit for Celsius widens it by 0.4 of the size's rise.
_LEAST_WIDENING = 1 / 3
_MOST_MISFIT = 0.3  # of the values' size; the bins alone can make half of that
_PERCENTILES = (np.arange(100) + 0.5) / 100
_DECILES = np.linspace(0.1, 0.9, 9)
_EMPTY_SHARE = 0.9
_USUALLY_EMPTY_SHARE = 0.5
_MOST_RECODED_LEVELS = 12
_RECODED_SHARE = 0.6
_USUALLY_NEW_SHARE = 0.15
_THIN_SHARE = 0.75  # of the fewest rows that a time has lately had
_RECENT_BATCHES = 8  # a week of days, and one more
_FALSE_SWAPS = 0.01  # for a model with no skill at all, and far fewer for any other
_LEAST_SWAP_SCORE = 3  # in standard errors
_CLEAR_ORDER = 2  # likewise
_OVERWHELMING_SHARE = 0.75
_MOST_PAIRED_CLASSES = 20
_STUCK_SHARE = 0.1  # of the other values that every earlier batch had
_LEAST_EXPECTED_OTHERS = 10
_NEGATED_SHARE = 0.9
_NINES = [10.0**digits - 1 for digits in range(2, 10)]
_MISSING_CODES = [*_NINES[1:], *np.negative(_NINES)]  # 99 is too often a real value
_LEAST_CODED_ROWS = 3
_MIXED_UP_SHARE = 0.5  # of the correlation that every earlier batch had
_LEAST_MIX_UP_SCORE = 4  # in standard errors, which are too small for related rows
_MOST_CORRELATION = 0.95  # Fisher's z makes too much of the steps beyond it


@dataclass(frozen=True)
class Fault:
    """What is wrong with some rows, as a clause. Unless it `is_sure`, the world may really have changed so.

    One that `may_last` is sure only if it passes.
    """

    clause: str
    is_sure: bool
    may_last: bool = False

    @property
    def may_be_real(self) -> bool:
        return self.may_last or not self.is_sure


def find_changed_sizes(
    new: pd.DataFrame, batches: np.ndarray, earlier: pd.DataFrame, earlier_batches: np.ndarray
) -> dict[int, Fault]:
    """By batch, the column of amounts that is furthest out of line, if one is. `batches` has each new row's number."""
    if new.columns.empty:
        return {}
    usual = _measure_sizes(earlier, earlier_batches)
    sizes = _measure_sizes(new, batches)
    excess = np.maximum(sizes / usual.max(), usual.min() / sizes)
    noise = np.sqrt(usual.max() / usual.min())
    widening = _measure_spreads(new, batches) / _measure_spreads(earlier, earlier_batches).median()
    is_mere_shift = np.log(widening) / np.log(sizes / usual.median()) < _LEAST_WIDENING
    is_out_of_line = (excess >= np.maximum(noise, _DOUBTFUL_FACTOR)) & (~is_mere_shift | (excess >= _SURE_FACTOR))
    excess = excess.where(is_out_of_line).dropna(how="all")
    faults = {}
    for batch, name in excess.idxmax(axis=1).items():
        clause = _describe_factor(name, sizes[name][excess[name].dropna().index].median() / usual[name].median())
        faults[batch] = Fault(clause, is_sure=excess[name][batch] >= _SURE_FACTOR)
    return faults


def find_emptied_columns(
    new: pd.DataFrame, batches: np.ndarray, earlier: pd.DataFrame, earlier_batches: np.ndarray
) -> dict[int, Fault]:
    """By batch, a column that is empty there, though it was mostly filled in every earlier batch."""
    was_filled = earlier.isna().groupby(earlier_batches).mean().max() <= _USUALLY_EMPTY_SHARE
    is_emptied = (new.isna().groupby(batches).mean() >= _EMPTY_SHARE) & was_filled
    names = is_emptied[is_emptied.any(axis=1)].idxmax(axis=1)
    return {batch: Fault(f"{quoted(name)} is empty", is_sure=False) for batch, name in names.items()}


def find_recoded_levels(
    new: pd.Series, batches: np.ndarray, earlier: pd.Series, earlier_batches: np.ndarray
) -> dict[int, Fault]:
    """The batches in which a column of categories has mostly new levels, though earlier batches brought few.

    Many levels may name clinics or shops, of which new ones come. One new level alone may name a month or a campaign.
    """
    if earlier.nunique() > _MOST_RECODED_LEVELS:
        return {}
    first_batches = pd.Series(earlier_batches, earlier.index).groupby(earlier, observed=True).transform("min")
    usual = (first_batches == earlier_batches).groupby(earlier_batches).mean().iloc[1:]  # in the first, all are new
    is_unseen = new.notna() & ~new.isin(earlier.unique())
    if usual.empty or usual.max() > _USUALLY_NEW_SHARE or is_unseen.sum() < _LEAST_EXPECTED_OTHERS:
        return {}
    has_several = new.where(is_unseen).groupby(batches).nunique() > 1
    is_recoded = has_several & (is_unseen.groupby(batches).mean() >= _RECODED_SHARE)
    example = quoted(str(new[is_unseen].mode().iloc[0]))
    clause = f"{quoted(str(new.name))} has mostly new values, such as {example}, as if it had been coded anew"
    return dict.fromkeys(is_recoded.index[is_recoded], Fault(clause, is_sure=True, may_last=True))


def find_stuck_values(
    new: pd.Series, batches: np.ndarray, earlier: pd.Series, earlier_batches: np.ndarray, *, is_sure: bool
) -> dict[int, Fault]:
    """The batches in which a column that always varied has next to one value, as a default leaves it."""
    usual = _measure_variety(earlier, earlier_batches).min()
    is_telling = usual * new.groupby(batches).count() >= _LEAST_EXPECTED_OTHERS
    is_stuck = is_telling & (_measure_variety(new, batches) <= _STUCK_SHARE * usual)
    clause = f"{quoted(str(new.name))} hardly varies, as if it had not been filled in"
    return dict.fromkeys(is_stuck.index[is_stuck], Fault(clause, is_sure, may_last=True))


def find_missing_codes(new: pd.DataFrame, batches: np.ndarray, earlier: pd.DataFrame) -> dict[int, Fault]:
    """By batch, a column of amounts that now holds a code such as -999, beyond all its earlier values."""
    is_beyond = (new > earlier.max()) | (new < earlier.min())
    is_code = is_beyond & new.isin(_MISSING_CODES)
    n_codes = is_code.sum()
    has_grown_past_it = 2 * n_codes < is_beyond.sum()
    faults: dict[int, Fault] = {}
    for name in new.columns[(n_codes >= _LEAST_CODED_ROWS) & ~has_grown_past_it]:
        code = new[name][is_code[name]].mode()[0]
        fault = Fault(f"{quoted(name)} holds {code:.0f}, as if that stood for a missing value", is_sure=True)
        faults |= dict.fromkeys(np.unique(batches[is_code[name]]).tolist(), fault)
    return faults


def find_changed_sign(new: pd.Series, batches: np.ndarray, earlier: pd.Series) -> dict[int, Fault]:
    """The batches in which an amount that never was negative is so nearly throughout."""
    is_negated = ((new < 0).groupby(batches).mean() >= _NEGATED_SHARE) & (earlier.min() >= 0)
    fault = Fault(f"{quoted(str(new.name))} is negative, which it never was", is_sure=True, may_last=True)
    return dict.fromkeys(is_negated.index[is_negated], fault)


def find_mixed_up_outcomes(
    new: pd.DataFrame, batches: np.ndarray, earlier: pd.DataFrame, earlier_batches: np.ndarray, promised: float
) -> dict[int, Fault]:
    """The batches whose amounts have lost their order. Both frames hold the outcomes, and then what was expected.

    A model flatters its own rows, so the earlier batches' correlation counts only up to the `promised` one.
    """
    usual = min(_correlate_ranks(earlier, earlier_batches).fillna(0).min(), promised, _MOST_CORRELATION)
    found = _correlate_ranks(new, batches)
    is_mixed_up = has_lost_correlation(found, usual, new.notna().all(axis=1).groupby(batches).sum())
    return dict.fromkeys(found.index[is_mixed_up], describe_mixed_up(new.columns[0]))


def has_lost_correlation(found: ArrayLike, usual: float, n_rows: ArrayLike) -> np.ndarray:
    """Whether each correlation is a small part of the `usual` one, and clearly so by Fisher's z."""
    found = np.clip(np.asarray(found), -_MOST_CORRELATION, _MOST_CORRELATION)
    usual = min(usual, _MOST_CORRELATION)
    scores = (np.arctanh(max(usual, 0)) - np.arctanh(found)) * np.sqrt(np.maximum(np.asarray(n_rows) - 3, 0))
    return (usual > 0) & (found < _MIXED_UP_SHARE * usual) & (scores > _LEAST_MIX_UP_SCORE)


def describe_mixed_up(target: str) -> Fault:
    clause = f"{quoted(target)} no longer follows from the other columns, as if the rows had been mixed up"
    return Fault(clause, is_sure=True, may_last=True)


def find_thin_batches(
    times: np.ndarray, batches: np.ndarray, earlier_times: np.ndarray, earlier_batches: np.ndarray, least_rows: int
) -> dict[int, Fault]:
    """The batches with far fewer rows for each time than the latest earlier ones, if those had `least_rows` or more.

    A thin last batch after a full one may just be under way, and is let pass.
    """
    usual = _count_rows_per_time(earlier_times, earlier_batches).iloc[-_RECENT_BATCHES:]
    counts = _count_rows_per_time(times, batches)
    thin = counts[counts < _THIN_SHARE * usual.min() * np.sqrt(usual.min() / usual.max())]
    if usual.min() < least_rows or (len(counts) > 1 and list(thin.index) == [counts.index[-1]]):
        return {}
    return {
        batch: Fault(
            f"rows are missing: there are {count:,.0f} for each time, where there were {usual.iloc[-1]:,.0f}", False
        )
        for batch, count in thin.items()
    }


def find_swapped_labels(
    labels: np.ndarray, predictions: np.ndarray, batches: np.ndarray, classes: tuple[str, ...]
) -> dict[int, Fault]:
    """The run of batches in which two classes most clearly have each other's labels, if there is one.

    `predictions` are the live model's, of shape (rows, classes). Labels must both contradict them beyond chance and
    run against their order, since a mere change in the classes' shares leaves that order right.
    """
    n_batches = int(batches.max()) + 1
    runs = list(combinations(range(n_batches + 1), 2))
    commonest = np.argsort(-np.bincount(labels, minlength=len(classes)), kind="stable")[:_MOST_PAIRED_CLASSES]
    pairs = list(combinations(sorted(commonest.tolist()), 2))
    starts, ends = np.array(runs).T
    best_score = max(-ndtri(_FALSE_SWAPS / (len(runs) * len(pairs))), _LEAST_SWAP_SCORE)
    faults = {}
    for first, second in pairs:
        chosen = (labels == first) | (labels == second)
        leanings = predictions[chosen, first] - predictions[chosen, second]
        is_first = labels[chosen] == first
        contradictions = np.where(is_first, -leanings, leanings)
        sums = np.cumsum(np.append(0, np.bincount(batches[chosen], contradictions, n_batches)))
        squares = np.cumsum(np.append(0, np.bincount(batches[chosen], contradictions**2, n_batches)))
        scores = (sums[ends] - sums[starts]) / np.sqrt(np.maximum(squares[ends] - squares[starts], np.finfo(float).eps))
        start, end = runs[int(scores.argmax())]
        in_run = (start <= batches[chosen]) & (batches[chosen] < end)
        if scores.max() > best_score and _is_order_wrong(leanings[in_run], is_first[in_run]):
            best_score = scores.max()
            clause = f"the labels {quoted(classes[first])} and {quoted(classes[second])} seem to be swapped"
            faults = dict.fromkeys(range(start, end), Fault(clause, is_sure=True))
    return faults


def find_restated_size(name: str, then: Histogram, now: Histogram, *, may_hold_new_rows: bool) -> Fault | None:
    """The fault of a column whose amounts have another size than the same rows had in training.

    New rows among them may have drifted, so a small factor then counts only if the distribution has kept its shape.
    """
    before = _list_percentiles(then)
    after = _list_percentiles(now)
    if not (before.any() and after.any()):
        return None
    factor = float(np.abs(after).mean() / np.abs(before).mean())
    fault = describe_restated(name, factor)
    has_same_shape = np.abs(after / factor - before).mean() <= _MOST_MISFIT * np.abs(before).mean()
    is_doubtful = max(factor, 1 / factor) >= _RESTATED_FACTOR and (has_same_shape or not may_hold_new_rows)
    return fault if fault.is_sure or is_doubtful else None


def describe_restated(name: str, factor: float) -> Fault:
    """The fault of a column that is `factor` times what it was in training."""
    return Fault(_describe_factor(name, factor), max(factor, 1 / factor) >= _SURE_FACTOR)


def _list_percentiles(histogram: Histogram) -> np.ndarray:
    """The typical value of the bin that holds each percentile of the known values; all 0 if it has none."""
    if not histogram.values:
        return np.zeros(len(_PERCENTILES))
    running = np.cumsum(histogram.shares[: len(histogram.values)])
    return np.array(histogram.values)[np.searchsorted(running, _PERCENTILES * running[-1])]


def _measure_sizes(amounts: pd.DataFrame, batches: np.ndarray) -> pd.DataFrame:
    """For each batch and column, the mean of the deciles of its absolute values. Zeros do not count."""
    deciles = amounts.abs().where(amounts != 0).groupby(batches).quantile(_DECILES, interpolation="nearest")
    return deciles.groupby(level=0).mean()


def _measure_spreads(amounts: pd.DataFrame, batches: np.ndarray) -> pd.DataFrame:
    """For each batch and column, the distance between its outer deciles; NaN where that is 0."""
    grouped = amounts.groupby(batches)
    spreads = grouped.quantile(_DECILES[-1]) - grouped.quantile(_DECILES[0])
    return spreads.where(spreads > 0)


def _measure_variety(values: pd.Series, batches: np.ndarray) -> pd.Series:
    """For each batch, the share of its known values that are not its commonest."""
    grouped = values.groupby(batches)
    return 1 - grouped.value_counts().groupby(level=0).max() / grouped.count()


def _correlate_ranks(pairs: pd.DataFrame, batches: np.ndarray) -> pd.Series:
    """For each batch, Spearman's correlation of the two columns; NaN where one does not vary."""
    return pairs.groupby(batches).corr("spearman").iloc[::2, 1].droplevel(1)


def _count_rows_per_time(times: np.ndarray, batches: np.ndarray) -> pd.Series:
    grouped = pd.Series(times).groupby(batches)
    return grouped.size() / grouped.nunique()


def _is_order_wrong(leanings: np.ndarray, is_first: np.ndarray) -> bool:
    """Whether the model leans less to the first class on that one's rows than on the others.

    A rare class has too few rows to show that. So where nearly all labels contradict the model, it is enough that
    the order is not clearly right.
    """
    if is_first.all() or not is_first.any():
        return False
    lead = leanings[is_first].mean() - leanings[~is_first].mean()
    error = leanings.std() * np.sqrt(1 / is_first.sum() + 1 / (~is_first).sum())
    is_overwhelming = np.mean((leanings > 0) != is_first) > _OVERWHELMING_SHARE
    return bool(lead < (_CLEAR_ORDER * error if is_overwhelming else 0))


def _describe_factor(name: str, factor: float) -> str:
    rounded = f"{float(f'{max(factor, 1 / factor):.2g}'):,.10g}"
    size = f"{rounded} times" if factor > 1 else f"1/{rounded} of"
    return f"{quoted(name)} is about {size} what it was, as if its unit had changed"
