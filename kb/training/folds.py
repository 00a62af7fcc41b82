"""The splits that every algorithm sees on a dataset."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kb.model.table import Table, Task
from kb.reading.limits import SAMPLE_CELLS, SAMPLE_ROWS
from kb.training.job import Fold, Problem
from solver.errors import MetalError

PROTOCOL = "protocol 1"  # names the standard folds in stored runs; raise it if they change
PARTS = 5  # every fold trains on four fifths, so costs compare across datasets
_FOLDS_UP_TO_ROWS = ((300, 10), (1_500, 5), (3_000, 3), (10_000, 2))
_WORK = 2_000_000  # rows times attributes times models that a booster fits, over all folds
_LEAST_TESTED_ROWS = 250
_TEST_ROWS = 10_000
_LEAST_TRIAL_FOLDS = 3  # so that there is a spread to show


def fold_count(rows: int, attributes: int, classes: int) -> int:
    """Most folds on small datasets, where noise is worst; fewer where width or many classes make a fold dear."""
    wanted = next((folds for limit, folds in _FOLDS_UP_TO_ROWS if rows <= limit), 1)
    affordable = _WORK // (rows * attributes * (classes if classes > 2 else 1))
    needed = min(math.ceil(_LEAST_TESTED_ROWS * PARTS / rows), PARTS)
    return min(wanted, max(affordable, needed))


def protocol_problem(table: Table) -> Problem:
    return _problem(table, None, None, least_folds=1, split=PROTOCOL)


def trial_problem(table: Table, group: str | None = None, time: str | None = None) -> Problem:
    """The table must have been read with that `group` or `time`."""
    problem = _problem(table, group, time, _LEAST_TRIAL_FOLDS, "")
    kind = f"grouped by {group}" if group else f"in the order of {time}" if time else "at random"
    return replace(problem, split=f"{len(problem.folds)} folds, {kind}")


def _problem(table: Table, group: str | None, time: str | None, least_folds: int, split: str) -> Problem:
    """On the reader's sample, even if the table was read whole."""
    width = len(table.reading.attributes)
    rows = min(len(table.labels), SAMPLE_ROWS, SAMPLE_CELLS // width)
    count = max(fold_count(rows, width, len(table.class_counts)), least_folds)
    labels, keys = table.labels[:rows], np.arange(rows) if table.split_values is None else table.split_values[:rows]
    if time:
        folds = _forward_folds(keys, min(count, PARTS), time)
    elif group:
        folds = _rounds(lambda random: _group_parts(keys, random, group), count)
    else:
        folds = _rounds(lambda random: _row_parts(labels, table.task, random), count)
    return Problem(table.task, table.attributes.iloc[:rows], labels, folds, split)


def _rounds(deal: Callable[[np.random.RandomState], np.ndarray], count: int) -> list[Fold]:
    """`deal` gives each row a part. Each part is tested once, and then the rows are dealt again."""
    folds: list[Fold] = []
    random = np.random.RandomState(0)
    while len(folds) < count:
        parts = deal(random)
        folds += [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]
    return [(train, test[:_TEST_ROWS]) for train, test in folds[:count]]


def _row_parts(labels: np.ndarray, task: Task, random: np.random.RandomState) -> np.ndarray:
    """Deal rows out like cards, class by class, which stratifies and copes with a class of one."""
    order = random.permutation(len(labels))
    if task == "classification":
        order = order[np.argsort(labels[order], kind="stable")]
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
        raise MetalError(
            f"Column {column!r} has gaps, so it cannot order the rows.", "Fill them, or leave those rows out"
        )
    starts = np.unique(np.quantile(times, np.linspace(0.5, 1, count, endpoint=False), method="higher"))
    starts = starts[starts > times.min()]
    if not len(starts):
        raise MetalError(f"Column {column!r} has too few different values to put the rows in time order.")
    return [
        (np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end)))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
