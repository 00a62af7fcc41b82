"""Read the target: which task it poses, and which rows have an answer."""

from dataclasses import dataclass, replace

import numpy as np

from kb.data import limits
from kb.data.cells import Distinct
from kb.data.columns import Quantity, Text, type_column
from kb.data.grid import Grid
from kb.data.levels import Levels, levels_of
from kb.data.model import TASKS, Column, Role, Task
from kb.data.numbers import parse_numbers
from kb.data.roles import NEARLY_ALL, Judged
from kb.data.spelling import number_label
from solver.errors import MetalError
from solver.names import counted, listed, quoted

MOST_NUMBERED_CLASSES = 20  # more whole numbers than this are taken for amounts
_SMALL_CLASS = 5


@dataclass(frozen=True, eq=False)
class Target:
    judged: Judged  # over the answered rows
    task: Task
    answered: np.ndarray
    class_counts: dict[str, int]
    notes: tuple[str, ...]


def read_target(grid: Grid, name: str, task: Task | None, asked: Role | None, *, chosen: bool) -> Target:
    """`asked` is the role that the user gave the column, and `chosen` whether they named it as the target."""
    if task not in (None, *TASKS):
        raise MetalError(f"There is no task {task!r}. Give --task classification or --task regression.")
    if task is None and asked:
        task = "regression" if asked == "numeric" else "classification"
    cells = grid.column(name)
    typed = type_column(cells, grid.conventions, insist=task == "regression")
    notes = [] if chosen else [f"The last column, {quoted(name)}, is taken as the target. --target names another."]
    guessed, doubt = task is None, None
    if task is None:
        task, doubt = _guess_task(typed)
        notes += [f"{quoted(name)} {doubt}."] if doubt else []

    content: Quantity | Levels
    if task == "classification":
        _check_classes(name, _count_values(typed) if isinstance(typed, Quantity) else 0)
        levels = levels_of(typed, cells, as_written=asked == "symbolic")
        answered = levels.codes >= 0
        content = replace(levels, codes=levels.codes[answered])
        class_counts = dict(zip(levels.labels, np.bincount(content.codes).tolist(), strict=True))
        remarks = levels.remarks + (typed.remarks if isinstance(typed, Text) and guessed else ())
        _check_answers(name, int(answered.sum()), levels.labels[:2], grid.n_rows)
        _check_classes(name, len(class_counts), len(content.codes))
        notes += _small_classes(class_counts)
    else:
        quantity = _as_amounts(grid, name, typed)
        answered = ~np.isnan(quantity.values)
        content, class_counts, remarks = replace(quantity, values=quantity.values[answered]), {}, quantity.remarks
        ends = {content.values.min(), content.values.max()} if answered.any() else set()
        _check_answers(name, int(answered.sum()), list(map(number_label, ends)), grid.n_rows)
    if not answered.all():
        notes.append(f"Left out {counted(int((~answered).sum()), 'row')} with no value for {quoted(name)}.")
    unsure = bool(not chosen or doubt or (typed.unsure if isinstance(typed, Quantity) else remarks))
    column = Column(name, "target", "chosen" if chosen else "the last column", unsure, len(class_counts))
    return Target(Judged(column, content, remarks), task, answered, class_counts, tuple(notes))


def _count_values(typed: Quantity) -> int:
    return len(np.unique(typed.values[~np.isnan(typed.values)]))


def _guess_task(typed: Quantity | Text) -> tuple[Task, str | None]:
    """The task, and why it might be the other one."""
    if isinstance(typed, Text):
        return "classification", None
    known = typed.values[~np.isnan(typed.values)]
    distinct = _count_values(typed)
    whole = typed.reading.kind == "number" and bool((known == np.floor(known)).all())
    if distinct <= 2:
        return "classification", None
    held = f"holds {distinct:,} different {'whole numbers' if whole else 'values'}"
    if whole and distinct <= min(MOST_NUMBERED_CLASSES, len(known) / 3):
        return "classification", f"{held}, taken as classes. If they are amounts, give --task regression"
    if distinct <= MOST_NUMBERED_CLASSES or (whole and distinct <= min(limits.MAX_CLASSES, len(known) / 3)):
        return "regression", f"{held}, taken as amounts. If they are classes, give --task classification"
    return "regression", None


def _as_amounts(grid: Grid, name: str, typed: Quantity | Text) -> Quantity:
    if isinstance(typed, Quantity) and typed.strays <= np.count_nonzero(~np.isnan(typed.values)):
        return typed
    column = Distinct.of(grid.column(name))
    stray = np.isnan(parse_numbers(column, grid.conventions).numbers) & ~column.missing
    if not stray.any():
        raise _empty(name)
    row, text = column.first(stray)
    raise MetalError(
        f"Regression needs numbers, but {quoted(name)} has {quoted(text)} on {grid.place(row)}. "
        "Give --task classification, or another --target."
    )


def _empty(name: str) -> MetalError:
    return MetalError(f"The target {quoted(name)} is empty. Name another column with --target.")


def _check_answers(name: str, rows: int, some_values: list[str], all_rows: int) -> None:
    if not rows:
        raise _empty(name)
    if rows < limits.MIN_ROWS:
        which = "" if rows == all_rows else f" with a value for {quoted(name)}"
        raise MetalError(f"The table has only {counted(rows, 'row')}{which}. At least {limits.MIN_ROWS} are needed.")
    if len(some_values) == 1:
        raise MetalError(
            f"The target {quoted(name)} has only one value, {quoted(some_values[0])}, so there is nothing to predict. "
            "Name another column with --target."
        )


def _check_classes(name: str, classes: int, rows: int | None = None) -> None:
    remedy = "Name another column with --target or, if it holds amounts, give --task regression."
    if classes > limits.MAX_CLASSES:
        limit = f"and the limit is {limits.MAX_CLASSES:,}"
        raise MetalError(f"The target {quoted(name)} has {classes:,} classes, {limit}. {remedy}")
    if rows and classes >= NEARLY_ALL * rows:
        raise MetalError(f"The target {quoted(name)} has another value in nearly every row, so no classes. {remedy}")


def _small_classes(class_counts: dict[str, int]) -> list[str]:
    small = [label for label, count in class_counts.items() if count < _SMALL_CLASS]
    which = f"The class {listed(small)} has" if len(small) == 1 else f"The classes {listed(small)} have"
    return [f"{which} fewer than {_SMALL_CLASS} rows: kept, but too few to appear in every fold."] if small else []
