"""Outcomes that are known only some time after their row: which are still open, and what delay the labels betray."""

import time

import numpy as np

from kb.steps.splitting import TIME_TOLERANCE

_SECONDS_IN_A_DAY = 86_400
_LATEST_PART = 1 / 3  # of the delay. Rows in it have had at most so much of their time for an event.
_UNFINISHED_SHARE = 0.6  # of the events or the amount that earlier rows had
_LEAST_EXPECTED = 10  # events or rows, below which a shortfall may be noise
_LEAST_PAIRS = 30
_LEAST_REPEATING = 0.3  # the correlation of a label with the one before it
_LEAST_RUNS = 15
_MOST_SHORTER_RUNS = 0.05  # against those of the commonest length


def find_last_known_time(
    times: np.ndarray, labels: np.ndarray, n_classes: int, delay: float, *, is_dated: bool
) -> float:
    """The latest time whose outcomes can be known. Both arrays have the shape (rows,).

    No outcome is known before its day in the calendar. And if the latest rows lack the events that earlier ones had,
    the table was made at its last time, and its maker filled in outcomes that were still open.
    """
    now = time.time() // _SECONDS_IN_A_DAY + 1 if is_dated else np.inf
    if _are_latest_unfinished(times, labels, n_classes, delay):
        now = min(now, times.max())
    return float(now - delay * (1 - TIME_TOLERANCE))


def _are_latest_unfinished(times: np.ndarray, labels: np.ndarray, n_classes: int, delay: float) -> bool:
    """Whether a class, or the amount, falls far short in the latest rows, against the last that must be finished."""
    is_latest = times > times.max() - _LATEST_PART * delay
    finished = times[times <= times.max() - delay * (1 - TIME_TOLERANCE)]
    if not len(finished):
        return False
    is_earlier = (times <= finished.max()) & (times > finished.max() - delay)
    amounts = np.eye(n_classes)[labels] if n_classes else np.abs(labels)[:, None]
    usual = amounts[is_earlier].mean(axis=0)
    is_telling = (amounts[is_earlier] > 0).mean(axis=0) * is_latest.sum() >= _LEAST_EXPECTED
    return bool((is_telling & (amounts[is_latest].mean(axis=0) < _UNFINISHED_SHARE * usual)).any())


class LabelHistories:
    """Each entity's labels in the order of time. All arrays have the shape (rows,); an unknown entity is negative."""

    def __init__(self, entities: np.ndarray, times: np.ndarray, labels: np.ndarray) -> None:
        self._times, steps = np.unique(times, return_inverse=True)
        order = np.lexsort([steps, entities])
        order = order[entities[order] >= 0]
        self._labels = labels[order]
        is_same_entity = np.diff(entities[order]) == 0
        self._has_next = np.append(is_same_entity & (np.diff(steps[order]) == 1), False)
        self._is_leaving = np.append(~is_same_entity, True) & (steps[order] < len(self._times) - 1)

    @property
    def repeat(self) -> bool:
        """Whether an entity's label tends to be as it was the time before."""
        places = np.flatnonzero(self._has_next[: len(self._labels)])
        before, after = self._labels[places], self._labels[places + 1]
        if len(places) < _LEAST_PAIRS or not (np.ptp(before) and np.ptp(after)):
            return False
        return bool(np.corrcoef(before, after)[0, 1] >= _LEAST_REPEATING)

    def find_window(self) -> float | None:
        """The span of time that a label of two classes looks ahead, if it plainly spans several rows.

        One event then sets the label of all the rows whose window holds it, so one class never comes in shorter runs.
        """
        goes_on = self._has_next & (self._labels == np.roll(self._labels, -1))
        ends = np.flatnonzero(~goes_on)
        starts = np.append(0, ends[:-1] + 1)
        has_begun = np.roll(self._has_next, 1)[starts]
        for label in (0, 1):
            is_run = has_begun & (self._labels[starts] == label)
            is_whole = is_run & self._has_next[ends]
            if is_whole.sum() < _LEAST_RUNS:  # the event may be the last, as when a customer leaves
                is_whole |= is_run & self._is_leaving[ends]
            counts = np.bincount((ends - starts + 1)[is_whole], minlength=1)
            usual = int(counts.argmax())
            n_shorter = counts[: max(usual - 1, 2)].sum()  # a window that is no whole number of steps gives two lengths
            if counts[usual] >= _LEAST_RUNS and n_shorter <= _MOST_SHORTER_RUNS * counts[usual]:
                return float((self._times[usual:] - self._times[:-usual]).min())
        return None
