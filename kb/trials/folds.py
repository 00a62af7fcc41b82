"""Split a table into the folds that every algorithm sees."""

import hashlib
import math
from dataclasses import replace

import numpy as np
import pandas as pd

from kb.steps.copies import find_originals
from kb.steps.splitting import INDEPENDENT, Fold, group_folds, learnable_folds, random_folds
from kb.trials.backtests import backtest_folds, choose_goal_horizon, delay_too_long, infer_time_unit, number_time_blocks
from kb.trials.naive import naive_forecasts
from kb.trials.panels import mend_table
from kb.trials.problem import Problem
from kb.trials.rows import Rows, count_tested_rows, positive_class, rows_of
from kb.types.metrics import Worth
from kb.types.request import Goal, Split
from kb.types.runs import PARTS
from kb.types.table import Table
from solver.errors import MetalError, Remedy
from solver.names import quoted

VERSION = 1  # raise it if the same rows would get other folds, so that earlier trials stop counting
LEAST_TRIAL_FOLDS = 3  # so that there is a spread to show

_FOLDS_UP_TO_ROWS = ((300, 10), (1_500, 5), (3_000, 3), (10_000, 2))
_WORK = 2_000_000  # rows times attributes times models that a booster fits, over all folds
_LEAST_TESTED_ROWS = 250
_LEAST_TESTED_RARE_ROWS = 400  # of the rarer of two classes
_BLOCKS_IN_A_FOLD = 8
_LEAST_TIME_BLOCKS = 3  # a delay may leave fewer to test, among which no lead could be clear


def fold_count(rows: int, attributes: int, classes: int, rare_rows: int | None = None) -> int:
    """The number of folds in the measuring protocol: more for small, noisy tables, and fewer where a fit is costly."""
    wanted = next((folds for limit, folds in _FOLDS_UP_TO_ROWS if rows <= limit), 1)
    affordable = _WORK // (rows * attributes * (classes if classes > 2 else 1))
    needed = min(math.ceil(_LEAST_TESTED_ROWS * PARTS / rows), PARTS)
    for_the_rare = min(math.ceil(_LEAST_TESTED_RARE_ROWS * PARTS / rare_rows), PARTS) if rare_rows else 1
    return max(min(wanted, max(affordable, needed)), for_the_rare)


def protocol_problem(table: Table, goal: Goal) -> Problem:
    """The problem that the measuring protocol runs. Groups and times vary more, so they get a trial's folds."""
    problem = trial_problem(table, replace(goal, positive=None))
    return problem.part(problem.usual_folds if goal.split.column else _count_protocol_folds(problem.rows))


def trial_problem(table: Table, goal: Goal) -> Problem:
    """The problem with all folds that a race may run. The table must have been read with the goal's columns."""
    rows = _sample_rows(table, goal)
    _check_classes(rows)
    least = PARTS if goal.protected else LEAST_TRIAL_FOLDS  # a small group needs all its rows tested
    usual = max(_count_protocol_folds(rows), least)
    column = goal.split.column or ""
    copies = 0
    split = split_of(table, goal)
    horizon = split.horizon
    if rows.relation.times is not None and horizon:
        folds = rows.cells.split() if rows.cells else backtest_folds(rows.relation.times, horizon, split.delay)
        if split.delay and not folds:
            raise delay_too_long(goal)
        blocks = number_time_blocks(rows.relation.times, horizon)
        if split.delay and len(np.unique(blocks[np.concatenate([fold.test for fold in folds])])) < _LEAST_TIME_BLOCKS:
            entities = rows.number_entities()
            blocks = pd.factorize(np.arange(len(rows)) if entities is None else entities)[0] % _BLOCKS_IN_A_FOLD
    elif rows.relation.groups is not None:
        if len(np.unique(rows.relation.groups)) < 2:
            raise MetalError(f"Column {column!r} has one value, so it cannot split the rows into groups.")
        folds = group_folds(rows.labels, rows.relation, max(usual, PARTS))
        blocks = _number_blocks(rows.relation.groups, folds)
    else:
        originals = find_originals(rows.attributes, rows.labels)
        copies = len(rows) - len(np.unique(originals))
        folds = random_folds(rows.labels, originals, max(usual, PARTS), stratified=bool(rows.n_classes))
        blocks = _number_blocks(originals, folds)
    folds = learnable_folds(folds, rows.labels)
    if not folds:
        cause = "In every fold, the rows to train on all have the same target."
        raise MetalError(cause, "Split the rows by another column")
    positive = positive_class(table, goal.positive)
    remarks = ["copies together"] if copies else []
    if positive is not None and positive != positive_class(table, None):
        remarks.append(f"positive class {table.reading.target.levels[positive]!r}")
    if goal.weight:
        remarks.append(f"weighted by {goal.weight}")
    rows_digest = _rows_digest(table, goal, rows, split.horizon)
    sizes = (
        np.bincount(rows.labels, rows.weights, rows.n_classes)
        if (goal.weight or rows.n_open) and rows.n_classes
        else None
    )
    class_sizes = tuple(table.class_counts.values() if sizes is None else sizes.tolist())
    return Problem(
        rows=rows,
        folds=folds,
        usual_folds=len(folds) if rows.cells else min(usual, len(folds)),
        size=len(rows),
        blocks=blocks,
        split=split,
        rows_digest=rows_digest,
        worth=_goal_worth(goal, class_sizes, positive),
        positive=positive,
        class_sizes=class_sizes,
        copies=copies,
        remarks=tuple(remarks),
        naive=[naive_forecasts(rows, *fold, horizon) for fold in folds if horizon],
        quantile=goal.quantile or None,
    )


def problem_digest(table: Table, goal: Goal) -> str:
    """The `rows_digest` that `trial_problem` would give, without the work of making its folds.

    It covers the rows as a model gets them, how they are related, and the positive class.
    """
    return _rows_digest(table, goal, _sample_rows(table, goal), split_of(table, goal).horizon)


def _goal_worth(goal: Goal, class_sizes: tuple[float, ...], positive: int | None) -> Worth | None:
    if not (goal.gain and goal.cost):
        return None
    if len(class_sizes) != 2 or positive is None:
        raise MetalError("A gain and a cost are for a target of two classes.", Remedy("Drop them", "gain", "0"))
    return Worth(goal.gain, goal.cost, class_sizes[positive] / sum(class_sizes))


def _rows_digest(table: Table, goal: Goal, rows: Rows, horizon: float | None) -> str:
    kinds = [(column.format.kind, len(column.levels)) for column in rows.reading.attributes]
    facts = (VERSION, table.fingerprint, kinds, goal.split.kind, positive_class(table, goal.positive))
    digest = hashlib.blake2b(repr(facts).encode(), digest_size=16)
    numbers = rows.attributes.select_dtypes("number")
    others = rows.attributes.select_dtypes(exclude="number")
    arrays = [np.nan_to_num(numbers.to_numpy(float), nan=np.inf), rows.labels]
    arrays += [pd.util.hash_pandas_object(column, index=False).to_numpy() for _, column in others.items()]
    arrays += [array for array in (rows.relation.groups, rows.relation.weights) if array is not None]
    for at, names in enumerate([[rows.shape.exposure], rows.shape.increasing, rows.shape.decreasing]):
        arrays += [np.array([at, place]) for place, name in enumerate(rows.attributes) if name in names]
    if rows.relation.protected is not None:
        arrays.append(rows.relation.protected)
    if rows.cells:
        arrays.append(rows.cells.series)
    if rows.relation.times is not None:
        arrays += [rows.relation.times, np.array(horizon)]
    if rows.relation.delay:
        arrays.append(np.array(rows.relation.delay))
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def _sample_rows(table: Table, goal: Goal) -> Rows:
    """The rows that trials use: the reader's random sample, even if the table was read whole; or a panel's."""
    count = count_tested_rows(table)
    return rows_of(table.first(count) if count < len(table.labels) and not goal.is_panel else table, goal)


def _count_protocol_folds(rows: Rows) -> int:
    rare_rows = int(np.bincount(rows.labels).min()) if rows.n_classes == 2 else None
    return fold_count(len(rows), len(rows.reading.attributes), rows.n_classes, rare_rows)


def _check_classes(rows: Rows) -> None:
    if not rows.n_classes:
        return
    sizes = np.bincount(rows.labels, minlength=2)
    if (sizes > 1).sum() < 2:
        rare = quoted(rows.reading.target.levels[int(sizes.argmin())])
        cause = f"A class of one row, such as {rare}, cannot be both learned and tested."
        raise MetalError(cause, "Add more rows of it")


def split_of(table: Table, goal: Goal) -> Split:
    """The goal's split, with its horizon and delay. The table must have been read with the goal's column."""
    if not (column := goal.time):
        return goal.split
    table = mend_table(table, goal).table if goal.is_panel else table.first(count_tested_rows(table))
    known = rows_of(table, goal).relation if goal.delay else INDEPENDENT
    horizon = choose_goal_horizon(table, goal, known.times)
    unit = infer_time_unit(column, is_dated=table.is_split_dated)
    return Split("time", column, horizon, unit, table.is_split_dated, known.delay)


def _number_blocks(units: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """Each row's block for the jackknife, of shape (rows,). A block lies within the first fold that tests it.

    `units` numbers the groups or the sets of duplicates, and the rows of one unit share a block.
    """
    blocks = np.zeros(len(units), dtype=int)
    for number, fold in reversed(list(enumerate(folds))):
        blocks[fold.test] = number * _BLOCKS_IN_A_FOLD + pd.factorize(units[fold.test])[0] % _BLOCKS_IN_A_FOLD
    return blocks
