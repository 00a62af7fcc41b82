"""A user's table as the rest of the product sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from solver.errors import Note

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from kb.types.reading import ColumnReading, Reading

Task = Literal["classification", "regression"]
Role = Literal["numeric", "symbolic", "text", "target", "ignored"]

TASKS: tuple[Task, ...] = ("classification", "regression")


@dataclass(frozen=True)
class Column:
    """A column of the user's table, and what was made of it."""

    name: str
    role: Role
    reason: str
    unsure: bool = False
    n_levels: int = 0


@dataclass(frozen=True, eq=False)
class Table:
    """Exact counts of a user's table, and its rows: all of them, or a bounded sample.

    In `attributes` numbers are floats, durations are days, dates are times in UTC with no zone, a symbolic column is
    categorical, and text is strings. Its index gives each row's place among the rows that have a target. The rows are
    in a seeded order that depends on content alone, so every prefix is a random sample.
    """

    name: str
    task: Task
    columns: tuple[Column, ...]
    reading: Reading
    attributes: pd.DataFrame
    labels: np.ndarray  # numbers, or places in `class_counts`
    n_examples: int
    missing_share: float
    class_counts: Mapping[str, int]
    fingerprint: str
    notes: tuple[Note, ...] = ()
    could_be_either_task: bool = False  # the task was guessed, from numbers that could be classes
    leaks: Mapping[str, Note] = field(default_factory=dict)  # a warning on each column that gives the target away
    preview: tuple[tuple[str, ...], ...] = ()  # the first rows of the file as text
    split_values: np.ndarray | None = None  # of the column that the request's `group` or `time` names
    is_split_dated: bool = False  # those values are days since 1970
    counter: ColumnReading | None = None  # that `time`, if it was taken for an identifier or is a joined date
    amounts: Mapping[ColumnReading, np.ndarray] = field(default_factory=dict)  # the request's weight and exposure
    ignored_protected: Mapping[ColumnReading, pd.Series] = field(default_factory=dict)  # so they are no attributes
    joined_dates: Mapping[str, np.ndarray] = field(default_factory=dict)  # such as those that a year and a month make
    stray_dated_columns: frozenset[str] = frozenset()  # attributes with stray dates in any row, sampled or not
    n_untimed_rows: int = 0  # left out, also of the counts, since they have no place in the order of that `time`
    has_target: np.ndarray | None = None  # for each row of the file

    def first(self, count: int) -> Table:
        """The table with only its first rows, which are a random sample."""
        return self.take(slice(count))

    def take(self, chosen: slice | np.ndarray) -> Table:
        """The table with only the rows in this slice or mask. Its counts stay those of the whole."""
        return replace(
            self,
            attributes=self.attributes[chosen],
            labels=self.labels[chosen],
            split_values=None if self.split_values is None else self.split_values[chosen],
            amounts={column: values[chosen] for column, values in self.amounts.items()},
            ignored_protected={column: cells[chosen] for column, cells in self.ignored_protected.items()},
            joined_dates={name: dates[chosen] for name, dates in self.joined_dates.items()},
        )

    def with_amounts(self) -> Table:
        """The table with its weight, its exposure and its protected columns as attributes, whatever their roles."""
        if not (added := {**self.ignored_protected, **self.amounts}):
            return self
        columns = {column.name: column for column in (*self.reading.attributes, *added)}
        attributes = self.attributes.assign(**{column.name: values for column, values in added.items()})
        reading = replace(self.reading, attributes=tuple(columns.values()))
        return replace(self, reading=reading, attributes=attributes, amounts={}, ignored_protected={})

    def with_counter(self) -> Table:
        """The table with its time as an attribute, even if that looks like a row number.

        A joined date takes the place of its parts.
        """
        if self.counter is None:
            return self
        name = self.counter.name
        parts = dict(self.counter.parts).values()
        others = [column for column in self.reading.attributes if column.name not in parts]
        reading = replace(self.reading, attributes=(*others, self.counter))
        times = self.joined_dates.get(name, self.split_values)
        attributes = self.attributes[[column.name for column in others]].assign(**{name: times})
        return replace(self, reading=reading, attributes=attributes, counter=None)

    @property
    def target(self) -> str:
        return self.reading.target.name
