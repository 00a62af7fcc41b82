"""Read a grown table for training, with the columns, the roles and the goal that a model's file tells."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb.delivery.later_rows import LaterRows
from kb.delivery.predictor import Predictor
from kb.reading.dates import day_and_month
from kb.reading.load import read_table
from kb.types.card import Card
from kb.types.files import kind_by_ending
from kb.types.reading import ColumnReading, Reading
from kb.types.request import DataRequest, Goal, ReadOptions
from kb.types.table import Role, Table
from solver.errors import MetalError
from solver.names import quoted


@dataclass(frozen=True, eq=False)
class GrownTable:
    """The `table` to train on, which `request` reads from its source or from `frame`.

    `later` has the same rows as the live model reads them. `lost_columns` are those of the model that now hold no
    usable values.
    """

    table: Table
    request: DataRequest
    frame: object
    later: LaterRows
    lost_columns: tuple[str, ...]

    @property
    def goal(self) -> Goal:
        return self.request.goal

    def find_file_rows(self, attributes: pd.DataFrame) -> np.ndarray:
        """The place in the file of each of these rows of the table, of shape (rows,)."""
        assert self.table.has_target is not None
        return np.flatnonzero(self.table.has_target)[attributes.index]

    def without(self, is_left_out: np.ndarray) -> "GrownTable":
        """The same, without the table's rows that this mask marks."""
        table = self.table.take(~is_left_out)
        sizes = np.bincount(table.labels, minlength=len(table.class_counts)) if table.class_counts else np.empty(0)
        class_counts = dict(zip(table.class_counts, np.maximum(sizes, 1).tolist(), strict=True))
        return replace(self, table=replace(table, n_examples=len(table.labels), class_counts=class_counts))


def read_grown_table(live: Predictor, later: LaterRows, data: object, options: ReadOptions) -> GrownTable:
    """The file or the frame, read whole. Columns that the model did not learn from are ignored, as are new ones."""
    frame = None if isinstance(data, str | Path) else data
    request = _make_request(live, later, "frame" if frame is not None else str(data), options)
    table, request = _read_as_trained(request, frame, live.reading)
    if changed := _find_changed_columns(live, table):
        request = _insist_on_roles(request, live, changed)
    if unmarked := [name for name in live.reading.person_columns if _is_learned_by_mistake(name, live, table)]:
        request = replace(request, ignore=(*request.ignore, *unmarked))
    if changed or unmarked:
        table, request = _read_as_trained(request, frame, live.reading)
    usable = {column.name for column in table.with_amounts().with_counter().reading.attributes}
    lost_columns = tuple(column.name for column in live.reading.attributes if column.name not in usable)
    return GrownTable(table, request, frame, later, lost_columns)


def restore_goal(card: Card) -> Goal:
    """The model's whole goal, with its split and its horizon. A forecaster knows the same columns ahead."""
    split = card.split
    assert split is not None
    goal = replace(card.goal, group="", time="")
    if split.kind == "group":
        return replace(goal, group=split.column)
    if split.kind == "time" and split.horizon:
        horizon = np.format_float_positional(split.horizon, trim="0") + (" days" if split.is_dated else "")
        goal = replace(goal, time=split.column, horizon=horizon)
    if goal.is_panel:
        return replace(goal, series=goal.panel_series or None, known_ahead=tuple(card.columns))
    return goal


def with_trained_table(reading: Reading, data: object, options: ReadOptions) -> ReadOptions:
    """The options, with training's table if the data is a database as it was then."""
    is_database = isinstance(data, str | Path) and kind_by_ending(data) == "database"
    if is_database and reading.origin.format == "sqlite" and options.table is None:
        return replace(options, table=reading.origin.sheet)
    return options


def _make_request(live: Predictor, later: LaterRows, source: str, options: ReadOptions) -> DataRequest:
    """The request that leaves the model's columns to the reader. Those that name people stay, to count people by."""
    card = live.card
    reading = live.reading
    goal = restore_goal(card)
    if later.name_of(card.target) is None:
        raise MetalError(f"The table lacks the target {quoted(card.target)}, so nothing can be learned.", "Add it")
    with_effects = [reading.group.name] if reading.group else []
    used = {later.name_of(name) for name in (*reading.input_names, *reading.person_columns, *with_effects, card.target)}
    joined_dates = [column.name for column in reading.attributes if column.parts]
    ignored = tuple(name for name in later.names if name not in used and name not in joined_dates)
    as_written = (card.target,) if reading.target.levels and _keeps_spellings(reading.target) else ()
    return DataRequest(source, card.target, card.task, None, ignored, (), as_written, options, goal)


def _read_as_trained(request: DataRequest, frame: object, trained: Reading) -> tuple[Table, DataRequest]:
    """The table, and the request that read it. Where a number or a date can be read in two ways, training decides."""
    try:
        return read_table(request, frame, whole=True, trained=trained), request
    except MetalError as error:
        habits = _find_habits(trained)
        asked = [each.setting for each in error.remedies if each.setting in habits]
        if not asked or getattr(request.options, asked[0]):
            raise
        answer: dict = {asked[0]: habits[asked[0]]}
        return _read_as_trained(replace(request, options=replace(request.options, **answer)), frame, trained)


def _find_habits(trained: Reading) -> dict[str, str]:
    """By read option, the decimal mark and the order of dates that training showed."""
    habits = {}
    for column in (*trained.goal_columns, *trained.attributes, trained.target):
        if column.format.marks:
            habits["decimal"] = column.format.decimal
        for order, _ in filter(None, map(day_and_month, column.format.date_formats)):
            habits["date_order"] = order
    return habits


def _find_changed_columns(live: Predictor, table: Table) -> list[ColumnReading]:
    """The model's columns that the reader, left to itself, has now taken for something else."""
    table = table.with_amounts().with_counter()
    now = {column.name: column for column in table.reading.attributes}
    newly_personal = set(table.reading.person_columns) - set(live.reading.person_columns)

    def is_changed(then: ColumnReading) -> bool:
        column = now.get(then.name)
        if column is None or then.name in newly_personal:
            return True
        role = "symbolic" if column.levels else "text" if column.is_text else "numeric"
        if role != _find_role(then, live):
            return True
        return column.format.kind != then.format.kind or (role == "symbolic" and _keeps_spellings(then))

    return list(filter(is_changed, live.reading.attributes))


def _insist_on_roles(request: DataRequest, live: Predictor, columns: list[ColumnReading]) -> DataRequest:
    def with_role(role: Role) -> tuple[str, ...]:
        return tuple(column.name for column in columns if _find_role(column, live) == role)

    symbolic = (*request.symbolic, *with_role("symbolic"))
    return replace(request, numeric=with_role("numeric"), symbolic=symbolic, text=with_role("text"))


def _find_role(column: ColumnReading, live: Predictor) -> Role:
    """The role of a model's column. One whose levels were all too rare to keep has neither those nor a histogram."""
    assert live.reference is not None
    if column.levels or column.name not in live.reference.histograms:
        return "symbolic"
    return "text" if column.is_text else "numeric"


def _keeps_spellings(column: ColumnReading) -> bool:
    return column.format.kind == "text" and not column.format.folded


def _is_learned_by_mistake(name: str, live: Predictor, table: Table) -> bool:
    """Whether a column that was left out for naming people is no longer recognised as such."""
    return name in table.attributes and name not in (*table.reading.person_columns, *live.card.columns)
