"""Find what is wrong in a history: stray times, periods without a row, an unfinished period and mistyped cells."""

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from kb.forecasting.grid import DAYS_IN_A_YEAR, Grid
from kb.forecasting.smoothing import average, delay, divide, fill, fill_both_ways, fill_forward, take_median

_LEAST_STRAY_DISTANCE = 8  # in usual spacings
_LEAST_STRAY_EXCESS = 3  # times the longest spacing that recurs, such as a weekend
_LEAST_RECURRENCES = 3
_MOST_STRAY_NEIGHBOURS = 2  # more times in a row are a stretch of real history
_MOST_STRAY_SHARE = 0.2  # of the rows

_LARGEST_SMALL_COUNT = 5
_LEAST_SURE_TOTAL = 30  # a panel that sells so many in a usual period does not sell none by chance

_LEAST_IDLE_PERIODS = 4
_LEAST_IDLE_SEASONS = 2  # of hours or days, where a few zeros are a holiday
_LEAST_IDLE_EXCESS = 3  # times the longest run between sales

_LEAST_PERIODS_TO_JUDGE = 8
_MOST_FINISHED_SHARE = 0.75  # of the expected total
_UNFINISHED_MARGIN = 0.85  # below the lowest share of earlier periods
_LOWEST_SHARE_QUANTILE = 0.01
_LEAST_FALLING_SHARE = 0.6  # of the series
_RECENT_PERIODS = 3

_NEIGHBOURHOOD = 7
_LEAST_TYPO_FACTOR = 6  # a slipped digit makes 10, less the noise
_LEAST_TYPO_EXCESS = 3  # times the series' other peaks
_MOST_TYPOS_OF_ANY_SERIES = 2
_MOST_TYPO_SHARE = 0.005  # of a series' cells, beside those
_MOST_EXPLAINED_FACTOR = 80  # a deep discount comes near it, and two slipped digits make 100
_LEAST_LUMPY_TYPO_FACTOR = 50
_MOST_STEADY_ZERO_SHARE = 0.2  # with more zeros, a large order is nothing strange
_MOST_STEADY_DIP = 2  # a series that often halves may well come near 0
_LEAST_COUNT_TO_LOSE_A_DIGIT = 50
_LEAST_ECHOING_SERIES = 2
_LEAST_ECHOING_SHARE = 0.25
_USUAL_QUANTILES = (0.15, 0.85)
_YEARLY_DRIFT_DAYS = 7


def find_stray_times(readings: np.ndarray) -> np.ndarray:
    """Whether each time is missing, or lies far before or after the others as a placeholder or a mistyped year does."""
    is_stray = np.isnan(readings)
    distinct, counts = np.unique(readings[~is_stray], return_counts=True)
    if len(distinct) < _LEAST_PERIODS_TO_JUDGE:
        return is_stray
    spacings = np.diff(distinct)
    shares = np.cumsum(counts)[:-1] / counts.sum()
    central = spacings[np.abs(shares - 0.5) <= 0.5 - _MOST_STRAY_SHARE]
    recurring = np.sort(central)[-_LEAST_RECURRENCES] if len(central) >= _LEAST_RECURRENCES else 0
    far = max(_LEAST_STRAY_DISTANCE * np.median(spacings), _LEAST_STRAY_EXCESS * recurring)
    stretches = np.concatenate([[0], np.cumsum(spacings > far)])
    starts = np.flatnonzero(np.diff(stretches, prepend=-1))
    ends = np.append(starts[1:], len(distinct)) - 1
    is_small = np.bincount(stretches, counts) <= _MOST_STRAY_SHARE * counts.sum()
    is_body = ~is_small | (ends - starts >= _MOST_STRAY_NEIGHBOURS)
    if not is_body.any():
        return is_stray
    first = distinct[starts[is_body][0]]
    last = distinct[ends[is_body][-1]]
    # A whole batch may bear a wrong year. It is told from a reopening by lying farther off than the history is long.
    main = np.bincount(stretches, counts).argmax()
    length = distinct[ends[main]] - distinct[starts[main]]
    for at in np.flatnonzero(spacings > max(length, far)):
        if at < starts[main] and counts[: at + 1].sum() <= _MOST_STRAY_SHARE * counts.sum():
            first = max(first, distinct[at + 1])
        elif at >= ends[main] and counts[at + 1 :].sum() <= _MOST_STRAY_SHARE * counts.sum():
            last = min(last, distinct[at])
    return is_stray | (readings < first) | (readings > last)


def find_absent_zeros(values: np.ndarray, has_row: np.ndarray) -> np.ndarray:
    """The cells without a row that stand for 0, shape (series, periods): those of counts that never show a 0.

    Counts that never come near 0 have lost their rows instead, and so has a period in which a busy panel has none.
    """
    present = values[~np.isnan(values)]
    are_counts = (present % 1 == 0).all() and (present != 0).all() and np.median(present) > 0
    if not are_counts or np.abs(present).min() > _LARGEST_SMALL_COUNT:
        return np.zeros(values.shape, bool)
    is_busy = np.median(np.nansum(values, axis=0)) >= _LEAST_SURE_TOTAL
    is_outage = is_busy & ~has_row.any(axis=0) & (len(values) > 1)
    return ~has_row & np.maximum.accumulate(has_row, axis=1) & ~is_outage


def find_idle_ends(values: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The zeros before each series' launch, shape (series, periods), and whether it has closed, shape (series,).

    Either is a run of zeros at one end that is far longer than any between the series' sales.
    """
    periods = np.arange(values.shape[1])
    is_active = np.nan_to_num(values) != 0
    zeros_so_far = np.cumsum(values == 0, axis=1)
    runs = zeros_so_far - fill_forward(np.where(is_active, zeros_so_far, np.nan))
    longest = np.where(is_active[:, 1:], fill(runs[:, :-1], 0), 0).max(axis=1, initial=0)
    least = max(_LEAST_IDLE_PERIODS, _LEAST_IDLE_SEASONS * grid.season if grid.long_season else 0)
    limits = np.maximum(_LEAST_IDLE_EXCESS * longest, least)
    has_record = is_active.sum(axis=1) >= _LEAST_PERIODS_TO_JUDGE
    is_early = periods < is_active.argmax(axis=1)[:, None]
    was_launched = has_record & (np.sum(is_early & (values == 0), axis=1) >= limits)
    return is_early & was_launched[:, None], has_record & (runs[:, -1] >= limits)


def is_last_period_unfinished(values: np.ndarray, season: int) -> bool:
    """Whether most series end far lower than their recent periods and their season have ever let them."""
    if values.shape[1] < _LEAST_PERIODS_TO_JUDGE or np.nansum(values) <= 0:
        return False
    recent = take_median(np.stack([delay(values, lag) for lag in range(1, _RECENT_PERIODS + 1)]), axis=0)
    if not 1 < season < values.shape[1] - _RECENT_PERIODS - 1:
        return _ends_unusually_low(values, recent)
    # Of two seasons the lower is expected, since either may hold a promotion or a typo.
    rises = divide(values, recent)
    earlier = fill(delay(rises, 2 * season), 1)
    return _ends_unusually_low(values, recent * np.fmin(delay(rises, season), earlier))


def find_typos(values: np.ndarray, known: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Whether each cell is mistyped, and what is usual around it. Both have the shape (series, periods).

    A typo is many times above or below its neighbours, and far beyond the series' other peaks or dips. It is not
    one if the other series, the same time of an earlier or later year, or a known-ahead column explain it.
    """
    usual = median_filter(fill_both_ways(values), size=(1, _NEIGHBOURHOOD), mode="mirror")
    sizes = np.where(values == 0, np.nan, np.abs(values))
    typical = take_median(sizes)[:, None]
    rises = sizes / np.where(usual == 0, typical, np.abs(usual))
    # A series that crosses 0 is often many times its neighbours, and often next to nothing.
    crosses_zero = (np.sum(values < 0, axis=1) > _MOST_TYPOS_OF_ANY_SERIES)[:, None]
    rises = np.where(crosses_zero, sizes / np.maximum(np.abs(usual), typical), rises)
    falls = np.where(crosses_zero | (usual == 0), np.nan, 1 / rises)
    is_lumpy = (average(np.where(np.isnan(values), np.nan, values == 0)) > _MOST_STEADY_ZERO_SHARE)[:, None]
    is_small_count = (values % 1 == 0) & (usual < _LEAST_COUNT_TO_LOSE_A_DIGIT)
    is_high = _find_lone_peaks(rises) & (~is_lumpy | (rises > _LEAST_LUMPY_TYPO_FACTOR))
    is_low = _find_lone_peaks(falls, _MOST_STEADY_DIP) & ~is_lumpy & ~is_small_count
    is_typo = is_high | is_low
    for factors, is_peak in ((rises, is_high), (falls, is_low)):
        for series, period in zip(*np.nonzero(is_peak & (factors < _MOST_EXPLAINED_FACTOR)), strict=True):
            is_typo[series, period] = not _is_explained(factors, known[series], grid, series, period)
    return is_typo, usual


def _ends_unusually_low(values: np.ndarray, expected: np.ndarray) -> bool:
    both = ~np.isnan(values + expected)
    shares = divide(np.sum(values, axis=0, where=both), np.sum(expected, axis=0, where=both))
    earlier = shares[:-1][~np.isnan(shares[:-1])]
    is_judged = both[:, -1] & (expected[:, -1] > 0)
    if len(earlier) <= _RECENT_PERIODS or not is_judged.any():
        return False
    lowest = np.quantile(earlier, _LOWEST_SHARE_QUANTILE, method="lower")
    is_low = 0 <= shares[-1] < min(_MOST_FINISHED_SHARE, _UNFINISHED_MARGIN * lowest)
    falls = values[is_judged, -1] < _MOST_FINISHED_SHARE * expected[is_judged, -1]
    return bool(is_low and falls.mean() >= _LEAST_FALLING_SHARE)


def _find_lone_peaks(factors: np.ndarray, most_other_peak: float = np.inf) -> np.ndarray:
    n_present = np.sum(~np.isnan(factors), axis=1)
    n_allowed = np.minimum(_MOST_TYPOS_OF_ANY_SERIES + (_MOST_TYPO_SHARE * n_present).astype(int), factors.shape[1] - 1)
    descending = -np.sort(-fill(factors, 1), axis=1)
    other_peaks = descending[np.arange(len(factors)), n_allowed]
    limits = np.maximum(_LEAST_TYPO_FACTOR, other_peaks * np.maximum(other_peaks, _LEAST_TYPO_EXCESS))
    beside = np.pad(fill(factors, 1), ((0, 0), (1, 1)), constant_values=1)
    is_lone = np.maximum(beside[:, :-2], beside[:, 2:]) < np.cbrt(factors)
    is_judged = (n_present >= _LEAST_PERIODS_TO_JUDGE) & (other_peaks <= most_other_peak)
    return is_lone & (factors > limits[:, None]) & is_judged[:, None]


def _is_explained(factors: np.ndarray, known: np.ndarray, grid: Grid, series: int, period: int) -> bool:
    echo = np.cbrt(factors[series, period])  # what the same cause would at least do elsewhere
    others = np.delete(factors[:, period], series)
    others = others[~np.isnan(others)]
    n_needed = max(_LEAST_ECHOING_SHARE * len(others), min(_LEAST_ECHOING_SERIES, len(others)))
    if len(others) and np.sum(others > echo) >= n_needed:
        return True
    lowest, highest = np.quantile(known, _USUAL_QUANTILES, axis=0)
    if ((known[period] < lowest) | (known[period] > highest)).any():
        return True
    year = grid.season if grid.clock == "numbers" else round(DAYS_IN_A_YEAR / grid.period_length)
    drift = 0 if grid.clock == "numbers" else int(_YEARLY_DRIFT_DAYS / grid.period_length)
    nearby_peaks = maximum_filter1d(fill(factors[series], 1), 2 * drift + 1)
    other_years = [at for at in (period - year, period + year) if 0 <= at < factors.shape[1]]
    return any(nearby_peaks[at] > echo**2 for at in other_years)
