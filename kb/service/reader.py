"""METAL's reader, for a script whose file pandas alone would read differently."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kb.delivery.quantities import restore_type
from kb.reading.applying import NewRows
from kb.reading.load import read_table
from kb.service.datasets import as_request
from kb.trials.panels import with_local_days
from kb.types.reading import Reading
from solver.names import find_name


class Reader:
    """A table as METAL reads it: the rows that have a target, in the file's order.

    `attributes` is a frame with one line for each row, and `answers` the target, of shape (rows,). `split_values` has
    each row's group or time, and `row_weights` its weight; either may be None. `order` has the row indices in the
    order that METAL trains on.
    """

    def __init__(
        self, data: str | Path, target: str | None = None, *, local_days: bool = False, **settings: Any
    ) -> None:
        """`settings` are the arguments of `kb.advise` that say how to read.

        With `local_days`, a time that has a zone is read as a panel's is: on the local clock, if it counts days.
        """
        request, frame = as_request(data, target, **settings)
        table = read_table(request, frame, whole=True).with_counter().with_amounts()
        table = with_local_days(table, request.goal) if local_days else table
        in_order = np.argsort(table.attributes.index)
        labels = table.labels[in_order]
        weight = request.goal.weight and find_name(request.goal.weight, table.attributes.columns, "column")
        group = request.goal.group and find_name(request.goal.group, table.reading.names, "column")
        protected = [find_name(typed, table.reading.names, "column") for typed in request.goal.protected or ()]
        unused = {weight, group, *protected, *table.reading.person_columns} - {request.goal.time, request.goal.exposure}
        needed = tuple(column for column in table.reading.attributes if column.name not in unused)
        self._columns = table.reading.attributes
        group_column = next((replace(each, typical=None) for each in self._columns if each.name == group), None)
        self._reading = replace(table.reading, attributes=needed, group=group_column)
        self._are_days = table.reading.target.format.kind == "date" and bool((labels == np.floor(labels)).all())
        self.order = np.argsort(in_order)
        self.attributes = table.attributes.iloc[in_order]
        self.answers = pd.Series(np.array(table.reading.labels)[labels] if table.class_counts else labels)
        self.row_weights = self.attributes.pop(weight).to_numpy() if weight else None
        self.split_values = None if table.split_values is None else table.split_values[in_order]

    def read(self, data: str | Path) -> pd.DataFrame:
        """The attributes that a model learns from, read in the same way from another file; and any groups."""
        return _read_attributes(self._reading, data)

    def read_only(self, names: Collection[str]) -> Callable[[str | Path], pd.DataFrame]:
        """A function like `read` for these columns alone. It fills in no missing value, as a forecaster does that."""
        kept = tuple(replace(column, typical=None) for column in self._columns if column.name in names)
        return partial(_read_attributes, replace(self._reading, attributes=kept))

    def as_outcomes(self, days: np.ndarray) -> np.ndarray:
        """Predicted days as the dates or the durations that the target holds."""
        return restore_type(np.round(days) if self._are_days else days, self._reading.target.format)


def _read_attributes(reading: Reading, data: str | Path) -> pd.DataFrame:
    batches = [pd.concat([batch.attributes, batch.groups], axis=1) for batch in NewRows(reading, data)]
    return pd.concat(batches, ignore_index=True)
