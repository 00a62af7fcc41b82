"""The splits that every algorithm sees on a dataset."""

import numpy as np

from kb.data.model import Dataset
from solver.errors import MetalError

Fold = tuple[np.ndarray, np.ndarray]

PARTS = 5  # every fold trains on four fifths, so costs compare across datasets
_FOLDS_UP_TO_ROWS = ((500, 10), (3_000, 5), (6_000, 3), (20_000, 2))
_WIDE_ATTRIBUTES = 200
_TEST_ROWS = 10_000


def fold_count(rows: int, attributes: int) -> int:
    """Most folds on small datasets, where noise is worst and fits are cheap."""
    count = next((folds for limit, folds in _FOLDS_UP_TO_ROWS if rows <= limit), 1)
    if attributes >= _WIDE_ATTRIBUTES:
        return min(count, PARTS if rows <= 1_000 else 2)
    return count


def make_folds(dataset: Dataset, group: str | None = None, time: str | None = None) -> list[Fold]:
    if group and time:
        raise MetalError("Folds follow either groups or time. Give --group or --time, not both.")
    count = fold_count(*dataset.values.shape)
    if time:
        return _forward_folds(dataset.kept[time], min(count, PARTS), time)
    folds: list[Fold] = []
    random = np.random.RandomState(0)
    while len(folds) < count:
        parts = _group_parts(dataset.kept[group], random, group) if group else _row_parts(dataset, random)
        folds += [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]
    return [(train, test[:_TEST_ROWS]) for train, test in folds[:count]]


def _row_parts(dataset: Dataset, random: np.random.RandomState) -> np.ndarray:
    """Deal rows out like cards, class by class, which stratifies and copes with a class of one."""
    order = random.permutation(len(dataset.labels))
    if dataset.task == "classification":
        order = order[np.argsort(dataset.labels[order], kind="stable")]
    parts = np.empty(len(order), dtype=int)
    parts[order] = np.arange(len(order)) % PARTS
    return parts


def _group_parts(groups: np.ndarray, random: np.random.RandomState, column: str) -> np.ndarray:
    _, members = np.unique(groups, return_inverse=True)
    n_groups = members.max() + 1
    if n_groups < 2:
        raise MetalError(f"Column {column!r} has one value, so it cannot split the rows into groups.")
    return random.permutation(n_groups)[members] % PARTS


def _forward_folds(times: np.ndarray, count: int, column: str) -> list[Fold]:
    """Each fold tests one stretch of the later half and trains on all that is strictly earlier."""
    if np.isnan(times).any():
        raise MetalError(f"Column {column!r} has gaps, so it cannot order the rows. Fill them or leave those rows out.")
    starts = np.unique(np.quantile(times, np.linspace(0.5, 1, count, endpoint=False), method="higher"))
    starts = starts[starts > times.min()]
    if not len(starts):
        raise MetalError(f"Column {column!r} has too few different values to put the rows in time order.")
    return [
        (np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end)))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
