"""Find the few rows that have no place in a time order: their time is missing, a placeholder, or mistyped."""

import numpy as np

_MOST_STRAYS = 0.1  # of the rows; with more, the column is no time order with a few faults
_MOST_TYPOS = 0.01  # of the rows
_LEAST_CENTRAL_TIMES = 3
_JUMP = 10  # times the longest step between the times before it
_WRONG_YEAR_DAYS = 300
_PLACEHOLDER_DAYS = 5 * 365


def find_stray_times(times: np.ndarray, *, is_dated: bool) -> np.ndarray:
    """Whether each time, in days if `is_dated`, is NaN or far from all others. If too many are, none is marked."""
    is_stray = np.isnan(times)
    most = max(1, _MOST_STRAYS * len(times))
    if is_stray.sum() > most or is_stray.all():
        return np.zeros(len(times), dtype=bool)
    known = times[~is_stray]
    is_stray |= times > _last_sound_time(known, is_dated)
    is_stray |= times < -_last_sound_time(-known, is_dated)
    return is_stray if is_stray.sum() <= most else np.isnan(times)


def _last_sound_time(times: np.ndarray, is_dated: bool) -> float:
    """The time before the first jump that cuts off a few late rows, or else the last time.

    A jump dwarfs every step between the centre and it, so times that merely thin out are sound.
    """
    distinct, counts = np.unique(times, return_counts=True)
    n_later = len(times) - np.cumsum(counts)
    most = max(1, _MOST_STRAYS * len(times))
    first = int(np.argmax(np.cumsum(counts) > most))
    steps = np.diff(distinct[first:])
    longest_before = np.maximum.accumulate(np.append(0, steps))[:-1]
    n_cut_off = n_later[first:-1]
    if is_dated:
        are_typos = n_cut_off <= max(1, _MOST_TYPOS * len(times))
        least_jump = np.where(are_typos, _WRONG_YEAR_DAYS, _PLACEHOLDER_DAYS)
    else:
        least_jump = distinct[first:-1] - distinct[first]
    is_jump = (steps > _JUMP * longest_before) & (steps > least_jump) & (n_cut_off <= most)
    is_jump[: _LEAST_CENTRAL_TIMES - 1] = False
    return float(distinct[first + is_jump.argmax()] if is_jump.any() else distinct[-1])
