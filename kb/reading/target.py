"""Read the target: which task it poses, and which rows have an answer."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kb.reading import limits
from kb.reading.cells import DistinctCells, is_text
from kb.reading.columns import Text, type_column
from kb.reading.levels import Levels, commonest, levels_of
from kb.reading.numbers import Quantity, are_whole, parse_numbers
from kb.reading.raw import RawTable
from kb.reading.roles import NEARLY_ALL, TypedColumn, is_identifier
from kb.reading.spelling import number_label, split_words
from kb.types.reading import Label
from kb.types.table import TASKS, Column, Role, Task
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, listed, quoted

MOST_NUMBERED_CLASSES = 20  # more whole numbers than this are taken for amounts
_SMALL_CLASS = 5
_CLASS_WORDS = re.compile(
    r"(class|label|category|type|kind|grade|rating|star|level|stage|status|state|severity|priority|code|id|group"
    r"|segment|cluster|rank|quality|outcome|diagnosis|species|digit)(s|es)?"
)
_COUNT_WORDS = re.compile(r"n|num|number|count|cnt|total|qty|quantity|sold|demand|volume|anzahl|menge|\w{2,}[^\Wisu]s")
_LONGEST_SCALE = 11  # of ratings, from 0 to 10
_LEAST_UNNAMED_COUNTS = 5
_TAIL_SHARE = 0.1  # of the rows have one of the two largest counts, at most
_TEXT_FORMATS = ("delimited", "workbook", "arff")
_LABEL_TYPES: dict[str, Callable[[str], Label]] = {
    r"[-+]?\d{1,100}": int,
    r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?": float,
    r"(?i)true|false": lambda text: text.lower() == "true",
}
_ANOTHER_TARGET = Remedy("Name another column as the target", "target")
_AS_AMOUNTS = Remedy("If they are amounts, say so", "task", "regression")
_AS_CLASSES = Remedy("If they are classes, say so", "task", "classification")


@dataclass(frozen=True, eq=False)
class Target:
    typed: TypedColumn  # over the answered rows
    task: Task
    answered: np.ndarray
    class_counts: dict[str, int]  # by the classes as they were typed
    labels: tuple[Label, ...]
    notes: tuple[Note, ...]
    could_be_either_task: bool
    could_be_counts: bool  # it was taken for classes, but its name or its shape is that of small counts

    def class_counts_without(self, is_left_out: np.ndarray) -> dict[str, int]:
        """The counts without these answered rows. Each class keeps at least 1, as its share is divided by."""
        if not self.class_counts:
            return {}
        lost = np.bincount(self.take(np.flatnonzero(is_left_out)), minlength=len(self.class_counts)).tolist()
        return {label: max(count - lost[at], 1) for at, (label, count) in enumerate(self.class_counts.items())}

    def take(self, rows: np.ndarray) -> np.ndarray:
        content = self.typed.content
        return content.codes[rows].astype(int) if isinstance(content, Levels) else content.amounts[rows]


def read_target(
    raw: RawTable, name: str, task: Task | None, asked: Role | None, *, chosen: bool, as_counts: bool = False
) -> Target:
    """The target in the named column. `asked` is the role that the user gave it, and `chosen` whether they named it.

    With `as_counts`, a guess takes few whole numbers for amounts, not for classes.
    """
    if task not in (None, *TASKS):
        raise MetalError(f"There is no task {task!r}.", Remedy("Choose classification or regression", "task"))
    if task is None and asked:
        task = "regression" if asked == "numeric" else "classification"
    cells = raw.column(name)
    typed = type_column(cells, raw.conventions, insist=task == "regression")
    if isinstance(typed, Text) and raw.conventions.stores_types:
        typed = replace(typed, literal=True)  # a class called NA must not lose its rows
    if isinstance(typed, Quantity) and typed.doubt and asked != "symbolic":
        raise typed.doubt.question(raw, name)
    notes = []
    if not chosen:
        remedy = Remedy("If it is not, name the target", "target")
        notes.append(Note(f"The last column, {quoted(name)}, is taken as the target.", remedy))
    guessed = task is None
    doubt = None
    if task is None:
        task, doubt = _guess_task(typed, as_counts)
        notes += [doubt.after(f"{quoted(name)} ")] if doubt else []

    content: Quantity | Levels
    class_counts: dict[str, int] = {}
    labels: tuple[Label, ...] = ()
    if task == "classification":
        stored_numerals = raw.conventions.stores_types and isinstance(typed, Quantity) and typed.format.kind == "number"
        levels = _as_classes(name, typed, cells, as_written=asked == "symbolic" or stored_numerals)
        answered = levels.codes >= 0
        content = replace(levels, codes=levels.codes[answered])
        classes, labels = _class_names(levels, cells, from_text=raw.origin.format in _TEXT_FORMATS)
        class_counts = dict(zip(classes, np.bincount(content.codes).tolist(), strict=True))
        remarks = levels.remarks + (typed.remarks if isinstance(typed, Text) and guessed else ())
        notes += _small_classes(class_counts)
    else:
        quantity = _as_amounts(raw, name, typed)
        answered = ~np.isnan(quantity.values)
        content = replace(quantity, values=quantity.values[answered])
        remarks = quantity.remarks
        if content.format.kind == "number" and are_whole(content.values) and is_identifier(name, content.values):
            warning = f"the target {quoted(name)} looks like an identifier, which cannot be learned."
            notes.append(Note(warning, _ANOTHER_TARGET, level="warning"))
    if not answered.all():
        notes.append(Note(f"Left out {counted(int((~answered).sum()), 'row')} with no value for {quoted(name)}."))
    unsure = bool(not chosen or doubt or (typed.unsure if isinstance(typed, Quantity) else remarks))
    column = Column(name, "target", "chosen" if chosen else "the last column", unsure, len(class_counts))
    could_be_counts = bool(doubt and class_counts) and isinstance(typed, Quantity) and _look_like_counts(name, typed)
    typed_column = TypedColumn(column, content, remarks)
    return Target(typed_column, task, answered, class_counts, labels, tuple(notes), bool(doubt), could_be_counts)


def _look_like_counts(name: str, numbers: Quantity) -> bool:
    """Whether a few whole numbers are named like counts, or thin out towards the largest as counts do."""
    words = split_words(name)
    values, sizes = np.unique(numbers.known_amounts, return_counts=True)
    if values[0] < 0 or any(map(_CLASS_WORDS.fullmatch, words)):
        return False
    if any(map(_COUNT_WORDS.fullmatch, words)):
        return True
    is_no_scale = len(values) > _LONGEST_SCALE or (values[0] == 0 and len(values) >= _LEAST_UNNAMED_COUNTS)
    return bool(is_no_scale and sizes[-2:].sum() <= _TAIL_SHARE * sizes.sum())


def _guess_task(typed: Quantity | Text, as_counts: bool) -> tuple[Task, Note | None]:
    """The task, and why it might be the other one."""
    if isinstance(typed, Text):
        return "classification", None
    known = typed.known_amounts
    counts = np.unique(known, return_counts=True)[1]
    distinct = len(counts)
    whole = typed.format.kind == "number" and are_whole(known)
    if distinct <= 2:
        return "classification", None
    held = f"holds {distinct:,} different {'whole numbers' if whole else 'values'}"
    could_be_classes = whole and distinct <= min(limits.MAX_CLASSES, len(known) / 3)
    # Amounts that are mostly 0 have few different values too, but nearly all of them are rare.
    scattered = distinct > 5 and 2 * counts.max() > len(known) and np.quantile(counts, 0.75) < _SMALL_CLASS
    if could_be_classes and distinct <= MOST_NUMBERED_CLASSES and not (scattered or as_counts):
        return "classification", Note(f"{held}, taken as classes.", _AS_AMOUNTS)
    if could_be_classes or distinct <= MOST_NUMBERED_CLASSES:
        return "regression", Note(f"{held}, taken as amounts.", _AS_CLASSES)
    return "regression", None


def _as_classes(name: str, typed: Quantity | Text, cells: pa.ChunkedArray, *, as_written: bool) -> Levels:
    if isinstance(typed, Quantity):  # checked early, as naming millions of amounts would be slow
        _check_class_limit(name, len(np.unique(typed.known_amounts)))
    levels = levels_of(typed, cells, as_written=as_written)
    n_answered = int(np.count_nonzero(levels.codes >= 0))
    _check_answers(name, n_answered, levels.labels[:2], len(cells))
    _check_class_limit(name, len(levels.labels))
    if len(levels.labels) >= NEARLY_ALL * n_answered:
        cause = f"The target {quoted(name)} has another value in nearly every row, so no classes."
        raise MetalError(cause, _ANOTHER_TARGET, _AS_AMOUNTS)
    return levels


def _class_names(levels: Levels, cells: pa.ChunkedArray, *, from_text: bool) -> tuple[list[str], tuple[Label, ...]]:
    """The classes in their commonest spelling, and as a Python program would hold them."""
    column = DistinctCells.of(cells)
    counts: list[Counter[str]] = [Counter() for _ in levels.labels]
    row_of: dict[str, int] = {}
    for text, count, row in zip(column.values.to_pylist(), column.counts, column.some_rows().tolist(), strict=True):
        if levels.codes[row] >= 0:
            counts[levels.codes[row]][text] += count
            row_of[text] = row
    spellings = list(map(commonest, counts))
    classes = spellings if is_text(cells) or pa.types.is_integer(cells.type) else levels.labels
    if from_text:
        return classes, _as_pandas_reads(classes)
    try:
        stored = [cells[row_of[spelling]].as_py() for spelling in spellings]
    except (OverflowError, ValueError):  # dates beyond Python's range
        return classes, tuple(classes)
    return classes, tuple(value if isinstance(value, Label) else classes[at] for at, value in enumerate(stored))


def _as_pandas_reads(classes: list[str]) -> tuple[Label, ...]:
    """Whole numbers, numbers or truth values if all classes are such and stay apart; else the text."""
    for pattern, convert in _LABEL_TYPES.items():
        if all(re.fullmatch(pattern, text, re.ASCII) for text in classes):
            labels = tuple(map(convert, classes))
            return labels if len(set(labels)) == len(labels) else tuple(classes)
    return tuple(classes)


def _as_amounts(raw: RawTable, name: str, typed: Quantity | Text) -> Quantity:
    if isinstance(typed, Quantity) and typed.strays <= len(known := typed.known_amounts):
        extremes = {known.min(), known.max()} if len(known) else set()
        _check_answers(name, len(known), list(map(number_label, extremes)), raw.n_rows)
        return typed
    column = DistinctCells.of(raw.column(name))
    stray = np.isnan(parse_numbers(column, raw.conventions).values) & ~column.missing
    if not stray.any():
        raise _empty(name)
    row, text = column.first(stray)
    cause = f"Regression needs numbers, but {quoted(name)} has {quoted(text)} on {raw.place(row)}."
    raise MetalError(cause, _ANOTHER_TARGET, _AS_CLASSES)


def _empty(name: str) -> MetalError:
    return MetalError(f"The target {quoted(name)} is empty.", _ANOTHER_TARGET)


def _check_answers(name: str, rows: int, some_values: list[str], all_rows: int) -> None:
    if not rows:
        raise _empty(name)
    if rows < limits.MIN_ROWS:
        which = "" if rows == all_rows else f" with a value for {quoted(name)}"
        raise MetalError(f"The table has only {counted(rows, 'row')}{which}. At least {limits.MIN_ROWS} are needed.")
    if len(some_values) == 1:
        cause = f"The target {quoted(name)} has only one value, {quoted(some_values[0])}"
        raise MetalError(f"{cause}, so there is nothing to predict.", _ANOTHER_TARGET)


def _check_class_limit(name: str, classes: int) -> None:
    if classes > limits.MAX_CLASSES:
        cause = f"The target {quoted(name)} has {classes:,} classes, and the limit is {limits.MAX_CLASSES:,}."
        raise MetalError(cause, _ANOTHER_TARGET, _AS_AMOUNTS)


def _small_classes(class_counts: dict[str, int]) -> list[Note]:
    small = [label for label, count in class_counts.items() if count < _SMALL_CLASS]
    if not small:
        return []
    which = f"The class {listed(small)} has" if len(small) == 1 else f"The classes {listed(small)} have"
    return [Note(f"{which} fewer than {_SMALL_CLASS} rows: kept, but too few to appear in every fold.")]
