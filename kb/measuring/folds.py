"""The splits that every algorithm sees on a dataset."""

import math

import numpy as np

from kb.data.model import Dataset
from solver.errors import MetalError

Fold = tuple[np.ndarray, np.ndarray]

PARTS = 5  # every fold trains on four fifths, so costs compare across datasets
_FOLDS_UP_TO_ROWS = ((300, 10), (1_500, 5), (3_000, 3), (10_000, 2))
_WORK = 2_000_000  # rows times attributes times models that a booster fits, over all folds
_LEAST_TESTED_ROWS = 250
_TEST_ROWS = 10_000


def fold_count(rows: int, attributes: int, classes: int) -> int:
    """Most folds on small datasets, where noise is worst; fewer where width or many classes make a fold dear."""
    wanted = next((folds for limit, folds in _FOLDS_UP_TO_ROWS if rows <= limit), 1)
    affordable = _WORK // (rows * attributes * (classes if classes > 2 else 1))
    needed = min(math.ceil(_LEAST_TESTED_ROWS * PARTS / rows), PARTS)
    return min(wanted, max(affordable, needed))


def make_folds(dataset: Dataset, group: str | None = None, time: str | None = None, at_least: int = 1) -> list[Fold]:
    if group and time:
        raise MetalError("Folds follow either groups or time. Give --group or --time, not both.")
    count = max(fold_count(len(dataset.labels), len(dataset.attributes), len(dataset.class_counts)), at_least)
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
