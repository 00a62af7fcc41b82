"""Rows to learn from, which travel with their labels and with how they are related."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kb.recipes.pipelines import TimeOrder
from kb.steps.dealing import INDEPENDENT, Relation
from kb.trials.entities import entity_columns
from kb.types.reading import Reading
from kb.types.request import Split
from kb.types.table import Table, Task
from solver.errors import MetalError, Remedy
from solver.names import quoted


@dataclass(frozen=True, eq=False)
class Rows:
    """`reading` has the columns that a model gets. The reader has shuffled the rows, so every prefix is a sample."""

    reading: Reading
    attributes: pd.DataFrame
    labels: np.ndarray
    relation: Relation = INDEPENDENT
    order: TimeOrder | None = None  # None also where the user has left the time out of the model

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_classes(self) -> int:
        return len(self.reading.target.levels)

    @property
    def task(self) -> Task:
        return "classification" if self.n_classes else "regression"

    def take(self, places: np.ndarray) -> "Rows":
        relation = self.relation.of_rows(places)
        return Rows(self.reading, self.attributes.iloc[places], self.labels[places], relation, self.order)

    def sample_of(self, places: np.ndarray, count: int) -> np.ndarray:
        """The first `count` of these places, and one of each class that those lack."""
        if count >= len(places) or not self.n_classes:
            return places[:count]
        first_of_each_class = np.unique(self.labels[places], return_index=True)[1]
        return np.union1d(places[:count], places[first_of_each_class])


def rows_of(table: Table, split: Split) -> Rows:
    """The table's rows, which must have been read with the split's column. A model never learns a row's group."""
    rows = Rows(table.reading, table.attributes, table.labels)
    if split.column is None:
        return rows
    assert table.split_values is not None
    if split.kind == "time":
        if np.isnan(table.split_values).any():
            cause = f"Column {quoted(split.column)} has gaps, so it cannot order the rows."
            raise MetalError(cause, "Fill them, or leave those rows out")
        return _in_time_order(table, split.column, table.split_values)
    groups = pd.factorize(table.split_values)[0]
    groups = np.where(groups < 0, -1 - np.arange(len(groups)), groups)  # a row with no group is one of its own
    kept = tuple(column for column in table.reading.attributes if column.name != split.column)
    if not kept:
        cause = f"Beside the groups in {quoted(split.column)}, there is no column to learn from."
        raise MetalError(cause, Remedy("Take the rows as independent", "independent", True))
    attributes = table.attributes[[column.name for column in kept]]
    return Rows(replace(table.reading, attributes=kept), attributes, table.labels, Relation(groups=groups))


def _in_time_order(table: Table, column: str, times: np.ndarray) -> Rows:
    table = table.with_counter()
    attributes = table.attributes
    rows = Rows(table.reading, attributes, table.labels, Relation(times=times))
    if column not in attributes or attributes[column].dtype.kind not in "fM":
        return rows
    entities = entity_columns(attributes.drop(columns=column), table.labels, times, table.n_examples)
    return replace(rows, order=TimeOrder(column, entities or (), is_panel=entities is not None))
