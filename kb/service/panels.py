"""Settle whether a dataset is a panel under its goal, and tell the client how its series were read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from typing import NoReturn

from kb.forecasting.characteristics import characterise_panel
from kb.forecasting.grid import spell_time
from kb.forecasting.panel import Mend, Panel
from kb.service.datasets import read_with_leaks
from kb.trials.panels import MendedTable, find_obstacle, find_series_columns, mend_table, names_people
from kb.trials.rows import count_horizon_periods
from kb.types.characteristics import PANEL_MEANINGS
from kb.types.datasets import Characteristics, Dataset
from kb.types.request import Goal
from kb.types.table import Table
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, joined, listed, quoted

MOST_HORIZON_PERIODS = 1_000  # further ahead, a series' past values tell little, and other columns decide

# Chosen on the tuning half of the tables in time order; see tests/benchmarks/related.py.
_FAR_HORIZON_SHARE = 0.25
_SHORT_HISTORY = 60  # periods
_TELLING_COLUMNS = 0.3
_MOST_EXAMPLES = 3
_DIGITS = 4


def with_panel(dataset: Dataset, goal: Goal) -> tuple[Dataset, Goal]:
    """The dataset and the goal with its `panel_series`, if the table is a panel. That is read whole, and characterised.

    A table that only looks like one stays a table of rows. If the user has named series or a period, it is refused.
    """
    characteristics = {
        name: value for name, value in dataset.record.characteristics.items() if name not in PANEL_MEANINGS
    }
    dataset = replace(dataset, record=replace(dataset.record, characteristics=characteristics), panel_notes=())
    goal = replace(goal, panel_series=None)
    if goal.series or goal.every:
        return _read_as_panel(dataset, goal)
    with suppress(MetalError):
        as_panel, panel_goal = _read_as_panel(dataset, goal)
        if not panel_goal.is_panel:
            return replace(dataset, panel_notes=tuple(_note_series_of_people(dataset.rows, goal))), goal
        if goal.known_ahead is not None or not _do_columns_decide(as_panel.record.characteristics):
            return as_panel, panel_goal
    return dataset, goal


def refuse_as_panel(dataset: Dataset, goal: Goal) -> NoReturn:
    """Raise the error that says why a table is no panel under this goal, which `with_panel` keeps to itself."""
    if obstacle := find_obstacle(dataset.rows, goal):
        raise obstacle
    _read_as_panel(dataset, goal)
    raise MetalError(
        f"The rows form no series: that takes a row for each of many evenly spaced times in {quoted(goal.time or '')}.",
        Remedy("If they are single sales or events, add them up by period", "every", "week"),
        Remedy("Or name the columns that tell the series apart", "series"),
    )


def describe_mends(mended: MendedTable) -> list[Note]:
    """A note on each kind of fault that was mended in a panel."""
    panel = mended.panel
    return [_describe_mend(mend, panel, is_of_events=mend not in panel.mends) for mend in mended.mends]


def describe_panel(panel: Panel) -> str:
    """A sentence on the series and their calendar."""
    by = f" by {listed(panel.series_columns, len(panel.series_columns))}" if panel.series_columns else ""
    count = f"{panel.n_series:,} series{by}" if by else "one series"
    return f"The table holds {count}, over {counted(panel.n_periods, panel.grid.period_name)}."


def _read_as_panel(dataset: Dataset, goal: Goal) -> tuple[Dataset, Goal]:
    table = dataset.rows
    series = find_series_columns(table, goal)
    if series is not None and len(table.labels) < table.n_examples:
        assert dataset.request is not None
        table = read_with_leaks(dataset.request, dataset.frame, whole=True)
        if table.fingerprint != dataset.rows.fingerprint:
            raise MetalError(f"{dataset.request.source} changed while it was read.", "Try again")
        series = find_series_columns(table, goal)
    if series is None:
        return dataset, goal
    if set(series) & set(people := table.reading.person_columns):  # the reader's note would say that it is left out
        table = replace(table, notes=tuple(note for note in table.notes if not note.startswith(f"{listed(people)}: ")))
    goal = replace(goal, panel_series=series)
    mended = mend_table(table, goal)
    horizon = count_horizon_periods(mended, goal)
    if horizon > MOST_HORIZON_PERIODS:
        periods = counted(horizon, mended.panel.grid.period_name)
        cause = f"The horizon is {periods}, and forecasters reach up to {MOST_HORIZON_PERIODS:,}."
        raise MetalError(
            cause, Remedy("Give a shorter one", "horizon"), Remedy("Or add up by a longer period", "every")
        )
    characteristics = {
        **dataset.record.characteristics,
        **asdict(characterise_panel(mended.panel, horizon)),
        "n_values": mended.table.n_examples,
    }
    record = replace(dataset.record, characteristics=characteristics)
    return replace(dataset, record=record, table=table, panel_notes=tuple(_list_notes(mended, goal))), goal


def _do_columns_decide(panel: Characteristics) -> bool:
    """Whether a model of the other columns does better: far ahead, where the history is short or they tell much."""
    is_far = panel["n_known_terms"] > 0 and panel["horizon_share"] > _FAR_HORIZON_SHARE
    return is_far and (panel["length"] < _SHORT_HISTORY or panel["known_strength"] > _TELLING_COLUMNS)


def _note_series_of_people(table: Table, goal: Goal) -> Iterator[Note]:
    """A warning if the table would be a panel, but for a column that was left out since it names people."""
    people = [column.name for column in table.reading.attributes if names_people(column, table)]
    series = find_series_columns(table, goal, with_people=True) if people else None
    if names := [name for name in series or () if name in people]:
        cause = f"Each {quoted(names[0])} has a series, but gets no forecast of their own, since that names a person."
        remedy = Remedy("For that, name it as the series; the model file then holds those names", "series", names[0])
        yield Note(cause, remedy, level="warning")


def _list_notes(mended: MendedTable, goal: Goal) -> Iterator[Note]:
    panel = mended.panel
    remedies = [] if goal.series or not panel.series_columns else [Remedy("You can name other columns", "series")]
    if goal.every and not panel.series_columns:
        remedies.append(Remedy("To forecast parts of the total, name their column", "series"))
    yield Note(describe_panel(panel), *remedies, level="fact")
    yield from describe_mends(mended)
    if mended.unused and goal.known_ahead is None:
        yield Note(f"Forecasters do not use {listed(mended.unused)}: text, dates and many categories are left out.")


def _describe_mend(mend: Mend, panel: Panel, *, is_of_events: bool) -> Note:
    """What was wrong, what was done about it, and where. A warning is for what the client should look at."""
    count = len(mend.rows)
    period = panel.grid.period_name
    time = quoted(panel.time_column)
    places = _name_places(mend, panel)
    match mend.kind:
        case "typo":
            found = [
                f"{_spell_amount(value)} at {place} (used: {_spell_amount(usual)})"
                for value, place, usual in zip(mend.values, places, mend.replacements, strict=False)
            ]
            cause = f"Replaced {counted(count, 'value')} far out of line, as a typo would be: {joined(found)}."
            return Note(cause, "If such a value is real, add a column that explains it", level="warning")
        case "unfinished" if is_of_events:
            return Note(f"Left out {counted(count, 'row')} of a first or last {period} that is only partly covered.")
        case "unfinished":
            cause = f"The last {period}, {spell_time(mend.times[0])}, is far too low, and is left out as unfinished."
            return Note(cause, level="warning")
        case "absent zero":
            cause = f"The target is never 0, so each {period} without a value counts as 0: {count:,} in all."
            return Note(cause, "If only some of them had 0, add the rows of those", level="warning")
        case "absent":
            return Note(
                f"No value for {counted(count, period)}, such as {places[0]}. That counts as unknown, not as 0."
            )
        case "repeated":
            cause = f"Several rows for {counted(count, period)}, such as {places[0]}. Their mean is used."
            return Note(cause, Remedy("If they should be added up, name the period", "every"), level="warning")
        case "closed time":
            return Note(f"Left out {counted(count, 'row')} at times that hardly ever have one, such as {places[0]}.")
    return Note(f"Left out {counted(count, 'row')} whose {time} lies far from all others: {joined(places)}.")


def _spell_amount(amount: float) -> str:
    """With four digits, or whole if it has more."""
    return f"{amount:,.0f}" if len(f"{abs(amount):.0f}") >= _DIGITS else f"{amount:.{_DIGITS}g}"


def _name_places(mend: Mend, panel: Panel) -> list[str]:
    """The time and the series of the mend's first cells."""
    places = []
    for series, time in zip(mend.series[:_MOST_EXAMPLES], mend.times, strict=False):
        key = ", ".join(panel.keys[series]) if series >= 0 else ""
        places.append(spell_time(time) + (f" for {quoted(key)}" if key else ""))
    return places
