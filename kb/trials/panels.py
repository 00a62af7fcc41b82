"""Whether a table is a panel under a goal, and its rows once they are added up and mended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from re import fullmatch
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from kb.forecasting.events import add_up_events
from kb.forecasting.grid import DAY, Grid, find_grid, parse_period, read_clock
from kb.forecasting.keys import LEAST_UNIQUE_SHARE, propose_series_columns, spell_keys
from kb.forecasting.panel import Mend, Panel, find_ceiling, read_panel
from kb.steps.features import MAIL_ADDRESS
from kb.types.reading import NO_ZONE, ONE_HOT_LEVELS, SEVERAL_ZONES, UTC, ColumnReading
from kb.types.request import Goal
from kb.types.table import Table
from solver.errors import MetalError, Remedy
from solver.names import listed, quoted

_MOST_HOURS_AHEAD = pd.Timedelta(hours=13)  # of UTC, in New Zealand's summer; Hawaii's midnight then stays in its day
_FINER_PERIOD = 2  # times, so that the rows of working days can be added up by day
_MOST_MISSING_SHARE = 0.5  # above it, an empty cell means none, as beside the names of holidays
_CALENDAR_PARTS = ("year", "quarter", "month", "day", "day_of_week", "day_of_year", "hour")


@dataclass(frozen=True, eq=False)
class MendedTable:
    """A panel, and a `table` with a row for each of its values. `cells`, shape (rows, 2), has their series and periods.

    The panel's `source_rows` are places in `source`. `mends` include those of adding up. `unused` names the columns
    that vary within a series, and that no forecaster gets.
    """

    panel: Panel
    table: Table
    cells: np.ndarray
    source: pd.DataFrame
    mends: tuple[Mend, ...]
    unused: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class MendedRows:
    """The `attributes` and `labels` of each of a panel's values, shuffled. The other fields are a `MendedTable`'s."""

    panel: Panel
    attributes: pd.DataFrame
    labels: np.ndarray
    cells: np.ndarray
    source: pd.DataFrame
    mends: tuple[Mend, ...]


_mended_tables: WeakKeyDictionary[Table, dict[tuple, MendedTable]] = WeakKeyDictionary()  # each takes seconds


def find_series_columns(table: Table, goal: Goal, *, with_people: bool = False) -> tuple[str, ...] | None:
    """The columns that tell the series apart: as named, or else as proposed. None if the table is no panel.

    On a sample of the rows, None is sure and any other result is not. What the user has named is refused if it
    cannot be. A column that names a person is proposed only `with_people`, since a forecaster's file holds its series.
    """
    is_named = bool(goal.series or goal.every)
    if obstacle := find_obstacle(table, goal):
        if is_named:
            raise obstacle
        return None
    if goal.series:
        return _list_telling_series(table, goal)
    table = with_local_days(table.with_counter(), goal)
    assert goal.time
    usable = [
        column.name
        for column in table.reading.attributes
        if column.name == goal.time or (not column.is_text and (with_people or not names_people(column, table)))
    ]
    share = len(table.labels) / table.n_examples
    proposed = propose_series_columns(table.attributes[usable], goal.time, share)
    if proposed is None and not goal.every and (is_copy := _find_copies(table)).any():
        proposed = propose_series_columns(table.attributes[usable][~is_copy], goal.time, share)
    if proposed is not None or not goal.every:
        return proposed
    categories = [column.name for column in table.reading.attributes if column.levels and column.name in usable]
    return tuple(categories) if len(categories) == 1 else ()


def names_people(column: ColumnReading, table: Table) -> bool:
    """Whether the reader took the column for one of people, or it has mail addresses, as one that was asked for may."""
    return column.name in table.reading.person_columns or _has_mail_addresses(column)


def mend_table(table: Table, goal: Goal) -> MendedTable:
    """The panel of a whole table, under a goal whose series have been found."""
    known = _mended_tables.setdefault(table, {})
    key = (goal.time, goal.panel_series, goal.every, goal.known_ahead)
    if key not in known:
        known[key] = _mend_table(with_local_days(table.with_counter(), goal), goal)
    return known[key]


def mend_rows(
    source: pd.DataFrame,
    target: np.ndarray,
    time: str,
    series: Sequence[str],
    known: Sequence[str],
    grid: Grid | None,
    ceiling: float,
    *,
    adds_up: bool,
) -> MendedRows:
    """The mended rows of a panel, on the `grid` if that is given. With `adds_up`, the source has single events."""
    event_mends: tuple[Mend, ...] = ()
    if adds_up:
        assert grid is not None
        source, target, event_mends = add_up_events(source, target, time, series, grid)
    panel = read_panel(source, target, time, series, known, grid=grid, ceiling=ceiling)
    attributes, labels = panel.make_rows(source[[each for each in source if each in (time, *series, *known)]])
    shuffled = np.random.RandomState(0).permutation(len(labels))
    cells = np.argwhere(~np.isnan(panel.values))[shuffled]
    return MendedRows(panel, attributes.iloc[shuffled], labels[shuffled], cells, source, (*event_mends, *panel.mends))


def find_obstacle(table: Table, goal: Goal) -> MetalError | None:
    """The error that says why the table holds no series under this goal, whatever its rows are."""
    if not goal.time:
        return MetalError("Series need a time order.", Remedy("Name its column", "time"))
    if table.class_counts:
        cause = "A series is of numbers, and the target is read as classes."
        return MetalError(cause, Remedy("If it holds numbers, say so", "task", "regression"))
    if table.reading.target.format.kind != "number":
        return MetalError(f"A series is of plain numbers, and {quoted(table.target)} holds dates or durations.")
    if goal.amount_columns or goal.monotone_columns:
        cause = "Forecasters take no weight, exposure or monotone column."
        return MetalError(cause, "Drop that, or drop the series and the period")
    if goal.protected:
        cause = "Forecasters take no protected column: they forecast each series from its own past, and judge no one."
        return MetalError(cause, Remedy("Drop it, or drop the series and the period", "protected", ""))
    if goal.delay:
        cause = "Forecasters take no delay: they go on from each series' last known value."
        remedy = "Leave out the periods that are not yet known, and add them to the horizon"
        return MetalError(cause, remedy, Remedy("Then drop the delay", "delay", "0"))
    attributes = table.with_counter().attributes
    if goal.time not in attributes or attributes[goal.time].dtype.kind not in "fM":
        return MetalError(f"Series need {quoted(goal.time)} among the columns in use, as dates or numbers.")
    for name in _list_telling_series(table, goal):
        if name not in attributes or not (attributes[name].dtype == "category" or attributes[name].dtype.kind == "f"):
            cause = f"{quoted(name)} is not used as categories, so it cannot tell the series apart."
            return MetalError(cause, Remedy("Make it symbolic", "as_symbolic", name))
    return None


def _list_telling_series(table: Table, goal: Goal) -> tuple[str, ...]:
    """The series columns that the user named, but for those of one value, such as a lone series' name."""
    constant = [column.name for column in table.columns if column.reason == "constant"]
    return tuple(name for name in goal.series or () if name not in constant)


def _mend_table(table: Table, goal: Goal) -> MendedTable:
    time = goal.time
    series = goal.panel_series
    assert time and series is not None
    grid = parse_period(goal.every) if goal.every else None
    if grid:
        _check_not_finer(grid, table.attributes[time])
    varying = [] if grid else _find_varying_columns(table, table.attributes, time, series)
    known = [column.name for column in varying if _may_be_known_ahead(column, goal)]
    is_percentage = table.reading.target.format.is_share
    ceiling = np.inf if grid else find_ceiling(table.labels, table.target, is_percentage=is_percentage)
    rows = mend_rows(table.attributes, table.labels, time, series, known, grid, ceiling, adds_up=grid is not None)
    _check_one_row_each(rows.panel, table)

    attributes = rows.attributes
    is_dated = attributes[time].dtype.kind == "M"
    reading = replace(
        table.reading,
        # What is typical of all rows is no stand-in for a missing time, series or price.
        attributes=tuple(replace(each, typical=None) for each in table.reading.attributes if each.name in attributes),
        person_columns=(),
        person_key=None,
    )
    mended = replace(
        table,
        reading=reading,
        attributes=attributes[[column.name for column in reading.attributes]],
        labels=rows.labels,
        n_examples=len(rows.labels),
        split_values=read_clock(attributes[time]) / (DAY if is_dated else 1),
        is_split_dated=is_dated,
        joined_dates={},
    )
    unused = tuple(column.name for column in varying if column.name not in known)
    return MendedTable(rows.panel, mended, rows.cells, rows.source, rows.mends, unused)


def _find_varying_columns(table: Table, source: pd.DataFrame, time: str, series: Sequence[str]) -> list[ColumnReading]:
    """The columns that say more than a row's series or its time does."""
    others = [
        column
        for column in table.reading.attributes
        if column.name in source and column.name not in (time, *series, *table.reading.person_columns)
    ]
    if not others:
        return []
    groupings = [spell_keys(source, series)[0]]
    if source[time].dtype.kind == "M":
        dates = source[time].dt
        parts = [getattr(dates, part) for part in _CALENDAR_PARTS]
        # A part that hardly recurs, as the day of the year among weeks, would explain any column.
        groupings += [part.to_numpy() for part in parts if 2 * part.nunique() <= source[time].nunique()]

    def varies(name: str) -> bool:
        codes = pd.Series(pd.factorize(source[name])[0])
        is_flag = source[name].dtype == "category" and (codes < 0).mean() > _MOST_MISSING_SHARE
        present = codes if is_flag else codes[codes >= 0]
        by_group = (present.groupby(grouping[present.index]) for grouping in groupings)
        return all((groups.min() != groups.max()).any() for groups in by_group)

    return [column for column in others if varies(column.name)]


def _has_mail_addresses(column: ColumnReading) -> bool:
    """Whether a forecaster's file would hold one. Making the column symbolic does not ask for that."""
    return any(fullmatch(MAIL_ADDRESS, level) for level in column.levels)


def _may_be_known_ahead(column: ColumnReading, goal: Goal) -> bool:
    if _has_mail_addresses(column) or (goal.known_ahead is not None and column.name not in goal.known_ahead):
        return False
    return len(column.levels) <= ONE_HOT_LEVELS if column.levels else column.format.kind in ("number", "duration")


def with_local_days(table: Table, goal: Goal) -> Table:
    """The table with its time on the local clock, if that has a zone and counts days. In UTC some fall a day early."""
    column = next(each for each in table.reading.attributes if each.name == goal.time)
    form = column.format
    times = table.attributes[column.name]
    if form.kind != "date" or form.zone in (NO_ZONE, UTC) or (form.zone == SEVERAL_ZONES and not form.at_midnight):
        return table
    if form.zone == SEVERAL_ZONES:
        local = (times + _MOST_HOURS_AHEAD).dt.normalize()
    else:
        local = times.dt.tz_localize(UTC).dt.tz_convert(form.zone).dt.tz_localize(None)
    grid = parse_period(goal.every) if goal.every else find_grid(local.dropna())
    if grid is None or grid.is_finer_than_days:
        return table
    as_local = replace(column, format=replace(form, zone=NO_ZONE))
    columns = tuple(as_local if each is column else each for each in table.reading.attributes)
    reading = replace(table.reading, attributes=columns)
    return replace(table, reading=reading, attributes=table.attributes.assign(**{column.name: local}))


def _find_copies(table: Table) -> np.ndarray:
    """Whether each row repeats an earlier one in all cells, as where two exports overlap. Shape (rows,)."""
    return (
        pd.concat([table.attributes, pd.Series(table.labels, table.attributes.index)], axis=1).duplicated().to_numpy()
    )


def _check_not_finer(grid: Grid, times: pd.Series) -> None:
    """Refuse a period that is shorter than those of the rows, most of which would count as 0."""
    own = find_grid(times.dropna()) if times.dtype.kind == "M" else None
    if own and own.period_length > _FINER_PERIOD * grid.period_length:
        cause = f"The rows have one time for each {own.period_name}, so they cannot be added up by a shorter period."
        raise MetalError(cause, Remedy("Give a longer one", "every"))


def _check_one_row_each(panel: Panel, table: Table) -> None:
    """Refuse series that were named so that many periods have several rows, which are no copies."""
    n_repeated = sum(len(mend.rows) for mend in panel.mends if mend.kind == "repeated")
    if n_repeated and n_repeated - _find_copies(table).sum() > (1 - LEAST_UNIQUE_SHARE) * len(table.labels):
        names = listed([*panel.series_columns, panel.time_column])
        raise MetalError(
            f"In {n_repeated:,} cases, several rows have the same {names}.",
            Remedy("Name each column that tells the series apart", "series"),
            Remedy("Or add the rows up by period", "every"),
        )
