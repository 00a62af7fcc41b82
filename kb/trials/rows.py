"""The training data of a goal: attributes and labels, with each row's group, time and weight."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kb.reading import limits
from kb.reading.people import may_name_people
from kb.reading.person_signs import LEAST_PEOPLE
from kb.reading.spelling import value_label
from kb.recipes.algorithm import FOLD_MEAN, Algorithm
from kb.recipes.calls import Call
from kb.recipes.pipelines import FREE_SHAPE, Shape, TimeOrder, pipeline_call
from kb.steps.splitting import INDEPENDENT, Relation, count_affordable_folds, number_groups
from kb.trials.backtests import choose_goal_horizon, read_delay
from kb.trials.delays import find_last_known_time
from kb.trials.entities import find_entity_columns
from kb.trials.panel_folds import PanelCells
from kb.trials.panels import MendedTable, mend_table
from kb.trials.protected import assign_groups, make_grouping
from kb.types.fairness import Grouping
from kb.types.reading import ColumnReading, Reading
from kb.types.request import Goal
from kb.types.runs import PARTS
from kb.types.table import Table, Task
from solver.errors import MetalError, Remedy
from solver.names import counted, find_name, listed, quoted

# At least this share of the rows needs a weight or an exposure above 0, or a fold might have none.
_MIN_NONZERO_SHARE = 0.5
_FEATURES_OF_A_TEXT = 17


@dataclass(frozen=True, eq=False)
class Rows:
    """A table as a model learns from it. The reader has shuffled it, so every prefix is a random sample.

    `reading` describes the columns of `attributes`. `labels`, shape (rows,), holds numbers or class indices. `relation`
    has the groups, times and weights, and `shape` names the exposure and the monotone columns. Those of a panel have
    `cells`, and are never sampled. `n_open` later rows were left out, since their outcome cannot be known yet.
    The `groupings` name the relation's protected groups. `group_column` has a level for each of the relation's groups,
    unless those may be people.
    """

    reading: Reading
    attributes: pd.DataFrame
    labels: np.ndarray
    relation: Relation = INDEPENDENT
    order: TimeOrder | None = None  # None also where the user has left the time out of the model
    shape: Shape = FREE_SHAPE
    cells: PanelCells | None = None
    n_open: int = 0
    groupings: tuple[Grouping, ...] = ()
    group_column: ColumnReading | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_classes(self) -> int:
        return len(self.reading.target.levels)

    @property
    def task(self) -> Task:
        return "classification" if self.n_classes else "regression"

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight, shape (rows,), with a mean of 1 over the whole table. All 1 if the goal has none."""
        return np.ones(len(self)) if self.relation.weights is None else self.relation.weights

    @property
    def exposures(self) -> np.ndarray:
        """Each row's exposure, shape (rows,). All 1 if the goal has none."""
        return self.attributes[self.shape.exposure].to_numpy() if self.shape.exposure else np.ones(len(self))

    def number_entities(self) -> np.ndarray | None:
        """For rows in time order, whom or what each is about, of shape (rows,); negative if that is unknown."""
        if self.relation.people is not None or not (self.order and self.order.entities):
            return self.relation.people
        return pd.factorize(pd.util.hash_pandas_object(self.attributes[list(self.order.entities)], index=False))[0]

    def pipeline(self, algorithm: Algorithm, *, shares_texts: bool = False) -> Call:
        """The call that builds this algorithm's untrained pipeline for these columns."""
        if algorithm.is_forecaster:
            assert self.cells is not None
            panel = self.cells.panel
            return algorithm.estimator.with_settings(
                time=panel.time_column,
                series=panel.series_columns,
                known=tuple(dict.fromkeys(name for name, _ in panel.terms)),
                horizon=self.cells.horizon + panel.n_unfinished,
                grid=panel.grid,
                ceiling=panel.ceiling,
                mends_values=False,
            )
        pipeline = pipeline_call(algorithm, self.reading, self.order, self.shape, shares_texts=shares_texts)
        if not (n_models := self.count_fold_models(algorithm)):
            return pipeline
        return Call(FOLD_MEAN, pipeline, n_models=n_models, n_classes=self.n_classes)

    def count_fold_models(self, algorithm: Algorithm) -> int:
        """How many fold models the algorithm's model is the mean of; 0 if it is trained once, on all rows."""
        if not algorithm.fold_models or self.relation.times is not None:
            return 0
        if algorithm.is_blended and len(self) <= limits.SAMPLE_ROWS:
            return PARTS
        width = sum(_FEATURES_OF_A_TEXT if column.has_words else 1 for column in self.reading.attributes)
        return count_affordable_folds(len(self), width * max(self.n_classes - 1, 1), algorithm.fold_models)

    def without(self, name: str) -> "Rows":
        """The same rows, of which a model does not get this column."""
        kept = tuple(column for column in self.reading.attributes if column.name != name)
        attributes = self.attributes[[column.name for column in kept]]
        left_out = [
            ColumnReading(name, each.position, each.format) for each in self.reading.attributes if each.name == name
        ]
        reading = replace(self.reading, attributes=kept, goal_columns=(*self.reading.goal_columns, *left_out))
        return replace(self, reading=reading, attributes=attributes)

    def take(self, places: np.ndarray) -> "Rows":
        """The rows at these indices, in that order."""
        relation = self.relation.of_rows(places)
        cells = self.cells and self.cells.of_rows(places)
        attributes = self.attributes.iloc[places]
        return replace(self, attributes=attributes, labels=self.labels[places], relation=relation, cells=cells)

    def first(self, count: int) -> "Rows":
        """A random sample of so many rows, with every class; or else all."""
        return self if count >= len(self) else self.take(self.sample_of(np.arange(len(self)), count))

    def sample_of(self, places: np.ndarray, count: int) -> np.ndarray:
        """The first `count` of these row indices, and one more for each class that those lack."""
        if count >= len(places) or not self.n_classes:
            return places[:count]
        first_of_each_class = np.unique(self.labels[places], return_index=True)[1]
        return np.union1d(places[:count], places[first_of_each_class])


def rows_of(table: Table, goal: Goal) -> Rows:
    """The table's rows, which must have been read with the goal's columns.

    A model gets no group, no weight and no protected column.
    """
    if goal.is_panel:
        return _panel_rows(mend_table(table, goal), goal)
    last_known_time = _find_last_known_time(table, goal)
    n_tested = count_tested_rows(table)
    table = table.with_amounts()
    table = table.with_counter() if goal.time else table
    rows = Rows(table.reading, table.attributes, table.labels)
    if goal.weight:
        weights = _read_amounts(rows, goal.weight, "weight")
        rows = replace(rows.without(goal.weight), relation=INDEPENDENT.weighted_by(weights))
    if goal.group:
        rows = _with_groups(rows.without(goal.group), table, goal.group)
    rows = _with_people(rows, table)
    if goal.protected:
        rows = _with_protected_groups(rows, goal.protected, n_tested)
    rows = _without_person_columns(rows, goal)
    rows = replace(rows, shape=_goal_shape(rows, goal, positive_class(table, goal.positive)))
    if not set(rows.attributes) - {goal.exposure}:
        raise _nothing_to_learn_from(goal, table.reading.person_columns)
    if not goal.time:
        return rows
    rows = _with_times(rows, table, goal.time)
    return _with_delay(rows, goal, read_delay(table, goal), last_known_time) if goal.delay else rows


def count_tested_rows(table: Table) -> int:
    """The size of the reader's random sample, which trials use even if the table was read whole."""
    return min(len(table.labels), limits.SAMPLE_ROWS, limits.SAMPLE_CELLS // len(table.reading.attributes))


def count_horizon_periods(mended: MendedTable, goal: Goal) -> int:
    """The number of periods that a panel is forecast ahead."""
    return mended.panel.grid.count_periods(choose_goal_horizon(mended.table, goal))


def positive_class(table: Table, typed: str | None) -> int | None:
    """The index of the class that is named, or else of the one of two that has fewer rows; otherwise None.

    Stored runs and shipped measurements rest on that default. A consultation that proposes another class names it.
    """
    classes = list(table.class_counts)
    if typed and not classes:
        raise MetalError("A target of numbers has no positive class.", Remedy("Leave it out", "positive"))
    if typed:
        return classes.index(find_name(typed, classes, "class"))
    if len(classes) != 2:
        return None
    first, second = table.class_counts.values()
    return 1 if second <= first else 0


def _panel_rows(mended: MendedTable, goal: Goal) -> Rows:
    table = mended.table
    panel = mended.panel
    return Rows(
        table.reading,
        table.attributes,
        table.labels,
        relation=replace(INDEPENDENT, times=table.split_values),
        order=TimeOrder(panel.time_column, panel.series_columns, is_panel=True),
        cells=PanelCells(panel, count_horizon_periods(mended, goal), *mended.cells.T),
    )


def _read_amounts(rows: Rows, name: str, role: str) -> np.ndarray:
    """The column that is the weight or the exposure, shape (rows,). Missing and negative values are refused."""
    amounts = rows.attributes[name].to_numpy(float)
    for count, fault in ((np.isnan(amounts).sum(), "is empty"), ((amounts < 0).sum(), "is negative")):
        if count:
            cause = f"The {role} {quoted(name)} {fault} in {counted(int(count), 'row')}."
            raise MetalError(cause, "Correct those rows, or leave them out")
    if (n_nonzero := np.count_nonzero(amounts)) < _MIN_NONZERO_SHARE * len(amounts):
        cause = f"The {role} {quoted(name)} is 0 in all but {counted(int(n_nonzero), 'row')}."
        raise MetalError(cause, "Leave out the rows where it is 0")
    return amounts


def _goal_shape(rows: Rows, goal: Goal, positive: int | None) -> Shape:
    """The goal's exposure and monotone columns, once they are known to suit the rows."""
    if goal.exposure:
        _check_exposure(rows, goal.exposure)
    if goal.monotone_columns and rows.n_classes > 2:
        cause = "Only a number, or the probability of one of two classes, can rise or fall with a column."
        raise MetalError(cause, Remedy("Leave it out", "increasing" if goal.increasing else "decreasing"))
    for name in goal.monotone_columns:
        if name not in rows.attributes or rows.attributes[name].dtype.kind != "f":
            cause = f"A prediction can rise or fall only with numbers, and {quoted(name)} is not used as such."
            raise MetalError(cause, Remedy("If it holds numbers, say so", "as_numeric", name))
    directions = [goal.increasing or (), goal.decreasing or ()]
    if positive == 0:  # an estimator constrains the probability of its second class
        directions.reverse()
    return Shape(goal.exposure or None, *directions)


def _check_exposure(rows: Rows, name: str) -> None:
    if rows.n_classes:
        cause = "An exposure is for counts and amounts, and the target is read as classes."
        raise MetalError(cause, Remedy("If it holds counts, say so", "task", "regression"))
    if count := np.count_nonzero(rows.labels[_read_amounts(rows, name, "exposure") == 0]):
        cause = f"The exposure {quoted(name)} is 0 in {counted(int(count), 'row')} whose target is not."
        raise MetalError(cause, "Correct those rows, or leave them out")


def _with_groups(rows: Rows, table: Table, name: str) -> Rows:
    """The rows with a number for each one's group, and with the groups' names unless a model must not hold those."""
    groups = number_groups(table.split_values)
    rows = replace(rows, relation=replace(rows.relation, groups=groups))
    column = next((each for each in table.reading.attributes if each.name == name), None)
    if column is None or column.is_text or may_name_people(table, name):
        return rows
    cells = table.attributes[name][groups >= 0].groupby(groups[groups >= 0]).first()
    levels = tuple(cell if isinstance(cell, str) else value_label(cell) for cell in cells.to_numpy())
    is_clear = len(set(levels)) == len(levels) == groups.max() + 1
    return replace(rows, group_column=replace(column, levels=levels, typical=None)) if is_clear else rows


def _with_people(rows: Rows, table: Table) -> Rows:
    """The rows with the person that each is about: by the person key, or by the groups if those are more."""
    key = rows.reading.person_key
    groups = rows.relation.groups
    people = pd.factorize(table.attributes[key])[0] if key else None
    if groups is not None and groups.max() + 1 >= LEAST_PEOPLE and (people is None or groups.max() >= people.max()):
        return replace(rows, reading=replace(rows.reading, person_key=None), relation=rows.relation.with_people(groups))
    return rows if people is None else replace(rows, relation=rows.relation.with_people(people))


def _with_protected_groups(rows: Rows, names: tuple[str, ...], n_tested: int) -> Rows:
    """The rows with their groups in place of these columns. The tested rows set those, so that all trainings agree."""
    columns = {column.name: column for column in rows.reading.attributes}
    for name in names:
        if name not in columns:
            cause = f"{quoted(name)} has no groups to compare: its values are all alike, or all different."
            raise MetalError(cause, Remedy("If it holds amounts, say so", "as_numeric", name))
    people = None if rows.relation.people is None else rows.relation.people[:n_tested]
    groupings = tuple(make_grouping(columns[name], rows.attributes[name][:n_tested], people) for name in names)
    groups = assign_groups(groupings, [rows.attributes[name] for name in names])
    for name in names:
        rows = rows.without(name)
    return replace(rows, relation=replace(rows.relation, protected=groups), groupings=groupings)


def _without_person_columns(rows: Rows, goal: Goal) -> Rows:
    """The rows without the columns that only name a person, unless the goal needs one."""
    needed = {goal.time, goal.exposure, *goal.monotone_columns}
    for name in set(rows.reading.person_columns) - needed:
        rows = rows.without(name)
    return rows


def _nothing_to_learn_from(goal: Goal, person_columns: tuple[str, ...]) -> MetalError:
    unused = dict.fromkeys(
        [*filter(None, [goal.group]), *goal.amount_columns, *(goal.protected or ()), *person_columns]
    )
    remedies = [Remedy("Take the rows as independent", "independent", True)] if goal.group else []
    if person_columns:
        remedies.append(Remedy("To learn from a column that names a person, make it symbolic", "as_symbolic"))
    return MetalError(f"Beside {listed(unused)}, there is no column to learn from.", *remedies)


def _find_last_known_time(table: Table, goal: Goal) -> float:
    """It is judged on the tested rows, so that trials and the final training agree."""
    if not (delay := read_delay(table, goal)):
        return np.inf
    sample = table.first(count_tested_rows(table))
    assert sample.split_values is not None
    n_classes = len(table.class_counts)
    return find_last_known_time(sample.split_values, sample.labels, n_classes, delay, is_dated=table.is_split_dated)


def _with_delay(rows: Rows, goal: Goal, delay: float, last_known_time: float) -> Rows:
    """The rows whose outcome can be known, with the delay in their relation."""
    assert rows.relation.times is not None
    known = np.flatnonzero(rows.relation.times <= last_known_time)
    if not len(known):
        cause = f"With a delay of {goal.delay}, no row's outcome can be known yet."
        raise MetalError(cause, Remedy("Add earlier rows, or check the delay", "delay"))
    rows = replace(rows, relation=replace(rows.relation, delay=delay), n_open=len(rows) - len(known))
    return rows.take(known) if rows.n_open else rows


def _with_times(rows: Rows, table: Table, column: str) -> Rows:
    """The rows with their times and, if the model gets the time column, the columns that tell their series apart."""
    times = table.split_values
    assert times is not None
    if np.isnan(times).any():
        cause = f"Column {quoted(column)} has missing values, so it cannot order the rows."
        raise MetalError(cause, "Fill them, or leave those rows out")
    rows = replace(rows, relation=replace(rows.relation, times=times))
    if column not in rows.attributes or rows.attributes[column].dtype.kind not in "fM":
        return rows
    others = rows.attributes.drop(columns=[column, *rows.shape.columns])
    entities = find_entity_columns(others, rows.labels, times, table.n_examples)
    return replace(rows, order=TimeOrder(column, entities or (), is_panel=entities is not None))
