"""Rows that came after a model was trained, with their outcomes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kb.delivery.new_rows import as_times
from kb.delivery.quantities import as_amounts
from kb.reading.applying import NewRows
from kb.reading.columns import Text, type_column
from kb.reading.converting import NewColumn
from kb.reading.evidence import FormatEvidence
from kb.reading.load import read_groups
from kb.reading.spelling import read_number
from kb.steps.splitting import number_groups
from kb.trials.protected import assign_groups
from kb.types.fairness import Grouping
from kb.types.reading import CellFormat, ColumnReading
from kb.types.request import Split
from solver.errors import MetalError, Note
from solver.names import counted, only_match, quoted

NO_CLASS = -1
UNKNOWN_CLASS = -2


class LaterRows(NewRows):
    """New rows of which further columns can be read whole: the target, the goal's columns, a rival's predictions."""

    @property
    def names(self) -> tuple[str, ...]:
        return self._raw.names

    def name_of(self, trained_name: str) -> str | None:
        """The table's name for a column of training, or None. A table without a header must have all columns."""
        if not self._raw.origin.has_header and len(self.names) < len(self.reading.names):
            return None
        return only_match(trained_name, self.names)

    def outcomes(self) -> np.ndarray | None:
        """Each row's number or class index, of shape (rows,), with NaN where it is missing.

        Classes that training never saw share the index after the last. The result is None if the table lacks the
        target.
        """
        target = self.reading.target
        if (name := self.name_of(target.name)) is None:
            return None
        if not target.levels:
            return self.amounts(name, target.format)
        places = self.classes(name)
        if n_unknown := np.count_nonzero(places == UNKNOWN_CLASS):
            row = int(np.argmax(places == UNKNOWN_CLASS))
            like = f"like {quoted(str(self._raw.column(name)[row].as_py()))} on {self._raw.place(row)}"
            cause = f"{quoted(name)} has a class that training never saw in {counted(int(n_unknown), 'row')}, {like}."
            if n_unknown > np.count_nonzero(places >= 0):
                raise MetalError(cause, "Spell the classes as in training")
            remedy = "If their outcome is still open, empty those cells"
            self.notes.append(Note(f"{cause} They count as rows that the model got wrong.", remedy, level="warning"))
        return np.select([places == NO_CLASS, places == UNKNOWN_CLASS], [np.nan, len(target.levels)], places)

    def has_outcome(self) -> np.ndarray:
        """A mask of the rows whose target is not missing, of shape (rows,)."""
        target = self.reading.target
        if (name := self.name_of(target.name)) is None:
            return np.zeros(self.n_rows, dtype=bool)
        if target.levels:
            return self.classes(name) != NO_CLASS
        column = self._column(name, ColumnReading(name, self._raw.positions[name], target.format))
        return ~pd.isna(np.asarray(column.read(self._raw.column(name), 0)))

    def times(self, split: Split | None) -> np.ndarray | None:
        """Each row's time, of shape (rows,), with NaN where it is missing; None if no row has one in this split."""
        if split is None or split.kind != "time" or split.column is None:
            return None
        times: np.ndarray | None
        if any(column.name == split.column for column in self.reading.attributes):
            times = np.concatenate([as_times(batch.attributes[split.column]) for batch in self])
        else:
            times = self.goal_amounts(split.column)
        return None if times is None or np.isnan(times).all() else times

    def amounts(self, name: str, form: CellFormat) -> np.ndarray:
        """A column's numbers, of shape (rows,), with dates and durations in days."""
        column = self._column(name, ColumnReading(name, self._raw.positions[name], form))
        values = as_amounts(np.asarray(column.read(self._raw.column(name), 0)))
        notes = column.verdict()
        self.notes += [note for note in notes if note not in self.notes and np.isfinite(values).any()]
        return values

    def classes(self, name: str) -> np.ndarray:
        """Each cell's class index, `NO_CLASS` or `UNKNOWN_CLASS`, of shape (rows,). A class 1 may be written as 1.0."""
        target = self.reading.target
        decimal = target.format.decimal
        as_text = replace(target, format=replace(target.format, kind="text"))
        cells = pd.Categorical(self._column(name, as_text).read(self._raw.column(name), 0))
        by_number = {read_number(level, decimal): at for at, level in enumerate(target.levels)}
        by_number.pop(None, None)
        unseen = cells.categories[len(target.levels) :]
        places = [*range(len(target.levels)), *(by_number.get(read_number(each, decimal)) for each in unseen)]
        return np.array([*(UNKNOWN_CLASS if at is None else at for at in places), NO_CLASS])[cells.codes]

    def goal_amounts(self, trained_name: str) -> np.ndarray | None:
        """The weights or the times, shape (rows,), read as in training; None if the table lacks the column."""
        if (name := self.name_of(trained_name)) is None:
            return None
        for column in self.reading.goal_columns:
            if column.name == trained_name:
                return self.amounts(name, column.format)
        # Older model files do not say how the column was read, so it is typed as training would type it.
        typed = type_column(self._raw.column(name), self._raw.conventions, insist=True)
        return self.amounts(name, CellFormat("number") if isinstance(typed, Text) else typed.format)

    def groups(self, name: str) -> np.ndarray:
        """A number for each row's group, told apart as in training. A row with none is a group of its own."""
        return number_groups(read_groups(self._raw.column(name), self._raw.conventions))

    def protected_groups(self, groupings: Sequence[Grouping]) -> np.ndarray:
        """Each row's group in each protected column, of shape (rows, groupings). The table must have those."""
        columns = []
        for grouping in groupings:
            name = self.name_of(grouping.column.name)
            assert name is not None
            columns.append(self._column(name, grouping.column).read(self._raw.column(name), 0))
        return assign_groups(groupings, columns)

    def _column(self, name: str, trained: ColumnReading) -> NewColumn:
        return NewColumn(trained, name, self._raw, FormatEvidence(self._raw, {name: trained}), self.reading.origin)
