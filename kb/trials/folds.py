"""The splits that every algorithm sees on a dataset."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from kb.characteristics.copies import find_originals
from kb.reading.limits import SAMPLE_CELLS, SAMPLE_ROWS
from kb.trials.job import Fold, Problem
from kb.types.request import Goal
from kb.types.runs import PARTS
from kb.types.table import Table, Task
from solver.errors import MetalError, Remedy
from solver.names import counted, find_name, quoted

PROTOCOL = "protocol 2"  # names the standard folds in stored runs; raise it if they change
_FOLDS_UP_TO_ROWS = ((300, 10), (1_500, 5), (3_000, 3), (10_000, 2))
_WORK = 2_000_000  # rows times attributes times models that a booster fits, over all folds
_LEAST_SAMPLE, _SAMPLE_STEP = 1_500, 4
_LEAST_TESTED_ROWS = 250
_LEAST_TESTED_RARE_ROWS = 400  # of the rarer of two classes
LEAST_TRIAL_FOLDS = 3  # so that there is a spread to show


def fold_count(rows: int, attributes: int, classes: int, rare_rows: int | None = None) -> int:
    """Most folds on small datasets, where noise is worst; fewer where width or many classes make a fold dear."""
    wanted = next((folds for limit, folds in _FOLDS_UP_TO_ROWS if rows <= limit), 1)
    affordable = _WORK // (rows * attributes * (classes if classes > 2 else 1))
    needed = min(math.ceil(_LEAST_TESTED_ROWS * PARTS / rows), PARTS)
    for_the_rare = min(math.ceil(_LEAST_TESTED_RARE_ROWS * PARTS / rare_rows), PARTS) if rare_rows else 1
    return max(min(wanted, max(affordable, needed)), for_the_rare)


def protocol_problem(table: Table) -> Problem:
    return replace(_problem(table, Goal(), least_folds=1), split=PROTOCOL)


def trial_problem(table: Table, goal: Goal, *, every_row: bool = False) -> Problem:
    """The table must have been read with the goal's `group` or `time`. `every_row` adds folds until each is tested."""
    problem = _problem(table, goal, PARTS if every_row and not goal.time else LEAST_TRIAL_FOLDS)
    kind = f"grouped by {goal.group}" if goal.group else f"in the order of {goal.time}" if goal.time else "at random"
    parts = [f"{len(problem.folds)} folds", kind]
    parts += ["copies together"] if problem.copies else []
    if problem.positive is not None and problem.positive != _positive_class(table, None):
        parts.append(f"positive class {table.reading.target.levels[problem.positive]!r}")
    return replace(problem, split=", ".join(parts))


def sample_sizes(problem: Problem) -> list[int]:
    """The numbers of rows that a race may train on, the smallest first."""
    sizes = (problem.rows // _SAMPLE_STEP**power for power in (2, 1))
    return [*(rows for rows in sizes if rows >= _LEAST_SAMPLE), problem.rows]


def first_folds(problem: Problem, count: int, rows: int) -> Problem:
    """Tested on the same rows as before, but trained as on a table of `rows`."""
    folds, share = problem.folds[:count], rows / len(problem.labels)
    folds = [(sample_of(problem, train, round(share * len(train))), test) for train, test in folds]
    split = f"{counted(count, 'fold')}, {problem.split.partition(', ')[2]}"
    return replace(problem, folds=folds, split=split, sample_rows=rows)


def sample_of(problem: Problem, places: np.ndarray, count: int) -> np.ndarray:
    """The first of these rows, which the reader has shuffled, and one of each class that they lack."""
    if count >= len(places) or not problem.n_classes:
        return places[:count]
    return np.union1d(places[:count], places[np.unique(problem.labels[places], return_index=True)[1]])


def _problem(table: Table, goal: Goal, least_folds: int) -> Problem:
    """On the reader's sample, even if the table was read whole."""
    width, n_classes = len(table.reading.attributes), len(table.class_counts)
    rows = min(len(table.labels), SAMPLE_ROWS, SAMPLE_CELLS // width)
    attributes, labels, n_copies = table.attributes.iloc[:rows], table.labels[:rows], 0
    _check_classes(table, labels)
    rare_rows = int(np.bincount(labels).min()) if n_classes == 2 else None
    count = max(fold_count(rows, width, n_classes, rare_rows), least_folds)
    keys = np.arange(rows) if table.split_values is None else table.split_values[:rows]
    if goal.time:
        folds = _forward_folds(keys, min(count, PARTS), goal.time)
    elif goal.group:
        folds = _rounds(partial(_group_parts, keys, column=goal.group), count)
    else:
        originals, copy_of = np.unique(find_originals(attributes, labels), return_inverse=True)
        folds = _rounds(lambda random: _row_parts(labels[originals], table.task, random)[copy_of], count)
        n_copies = rows - len(originals)
    if not (folds := [(train, test) for train, test in folds if np.ptp(labels[train]) > 0]):
        raise MetalError(
            "In every fold, the rows to train on all have the same target.", "Split the rows by another column"
        )
    return Problem(table.reading, attributes, labels, folds, "", _positive_class(table, goal.positive), n_copies)


def _check_classes(table: Table, labels: np.ndarray) -> None:
    if table.class_counts and ((sizes := np.bincount(labels, minlength=2)) > 1).sum() < 2:
        rare = quoted(table.reading.target.levels[int(sizes.argmin())])
        raise MetalError(
            f"A class of one row, such as {rare}, cannot be both learned and tested.", "Add more rows of it"
        )


def _positive_class(table: Table, typed: str | None) -> int | None:
    """The class that is named, or else the rarer of two."""
    classes = list(table.class_counts)
    if typed and not classes:
        raise MetalError("A target of numbers has no positive class.", Remedy("Leave it out", "positive"))
    if typed:
        return classes.index(find_name(typed, classes, "class"))
    sizes = list(table.class_counts.values())
    return int(sizes[1] <= sizes[0]) if len(classes) == 2 else None


def _rounds(deal: Callable[[np.random.RandomState], np.ndarray], count: int) -> list[Fold]:
    """`deal` gives each row a part. Each part is tested once, and then the rows are dealt again."""
    folds: list[Fold] = []
    random = np.random.RandomState(0)
    while len(folds) < count:
        parts = deal(random)
        folds += [(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in np.unique(parts)]
    return folds[:count]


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
