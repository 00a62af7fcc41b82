"""The rows of a panel's coming periods, with known-ahead columns from a table of the future, or as usual."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kb.forecasting.grid import spell_time
from kb.forecasting.keys import spell_keys
from kb.forecasting.panel import Panel
from kb.reading.applying import NewRows
from kb.reading.cells import as_text
from kb.reading.raw import RawTable
from kb.reading.sources import open_frame, open_source
from kb.trials.panels import MendedTable
from kb.types.reading import Reading
from kb.types.request import NO_OPTIONS
from solver.errors import MetalError, Note
from solver.names import counted, listed, loose, only_match, quoted

_USUAL_PERIODS = 28  # of a series' latest, which give its usual value
_LEAD = "In the table of the future: "


def list_known_columns(panel: Panel) -> list[str]:
    """The columns that a panel's forecasters take as known ahead."""
    return list(dict.fromkeys(name for name, _ in panel.terms))


def make_usual_rows(mended: MendedTable, horizon: int) -> pd.DataFrame:
    """A row for each live series and coming period, in that order. Known-ahead columns have their usual values."""
    panel = mended.panel
    rows = panel.make_coming_rows(mended.source, horizon)
    latest_rows = panel.source_rows[panel.is_live, -_USUAL_PERIODS:]
    series, periods = np.nonzero(latest_rows >= 0)
    for name in list_known_columns(panel):
        latest = mended.source[name].iloc[latest_rows[series, periods]].reset_index(drop=True)
        if latest.dtype == "category":
            commonest = latest.cat.codes.groupby(series).agg(lambda codes: codes.mode().iloc[0])
            rows[name] = pd.Categorical.from_codes(np.repeat(commonest.to_numpy(), horizon), dtype=latest.dtype)
        else:
            rows[name] = np.repeat(latest.groupby(series).median().to_numpy(), horizon)
    return rows[list(mended.table.attributes)]


class FutureTable:
    """A file or a frame with values for the coming periods. Its columns are read as those of the history were.

    `names` are the history's names for its columns that hold anything. It may lack series columns: its rows then hold
    for all series alike, as holidays do.
    """

    def __init__(self, data: object, reading: Reading) -> None:
        self._data = data
        try:
            raw = (
                open_source(data, NO_OPTIONS, reading)
                if isinstance(data, str | Path)
                else open_frame(data, NO_OPTIONS, reading)
            )
        except MetalError as error:
            raise MetalError(_LEAD + error.cause, *(remedy.action for remedy in error.remedies)) from error
        found = {name: only_match(name, raw.names) for name in reading.names}
        self.names = tuple(name for name, own in found.items() if own and _holds_anything(raw, own))
        self._foreign_names = [name for name in raw.names if name not in found.values()]

    def fill(self, mended: MendedTable, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
        """The coming `rows` with this table's values wherever it has them, and notes on what it lacks."""
        panel = mended.panel
        known = list_known_columns(panel)
        notes = []
        if self._foreign_names:
            cause = f"The history has no column {listed(self._foreign_names, conjunction='or')}, so it has no effect."
            notes.append(Note(_LEAD + cause, "If it has another name there, use that"))
        if not known:
            cause = "No column of it varies in the history as numbers or a few categories, so it changes nothing."
            return rows, [*notes, Note(_LEAD + cause, level="warning")]
        keys = [name for name in panel.series_columns if name in self.names]
        accounted = (*mended.table.reading.input_names, panel.time_column, *mended.unused, mended.table.target)
        if idle := [name for name in self.names if name not in accounted]:
            notes.append(Note(f"{_LEAD}The history shows no effect of {listed(idle)} beyond the series and calendar."))
        try:
            given, remarks = self._read(mended.table.reading, [panel.time_column, *keys, *known])
            wanted = _index_cells(panel, rows, keys)
            given = _select_coming(panel, given, rows)
            given.index = _index_cells(panel, given, keys)
            given = _without_repeats(panel, given, known, keys)
            places = given.index.get_indexer(wanted)
            if (places < 0).all():
                cause = f"It has none of the history's series, such as {_name_series(rows, keys)}"
                raise MetalError(f"{cause}, but {_name_series(given, keys)}.", "Spell them as the history does")
        except MetalError as error:
            raise MetalError(_LEAD + error.cause, *(remedy.action for remedy in error.remedies)) from error
        if len(strangers := given[~given.index.isin(wanted)]):
            cause = f"Left out {counted(len(strangers), 'row')} of series that have ended or have no history"
            remarks.append(Note(f"{cause}, such as {_name_series(strangers, keys)}."))
        if len(lacking := rows[places < 0]):
            cause = (
                f"It has no row for {len(lacking):,} of the {len(rows):,} forecasts, such as "
                f"{_name_cell(panel, lacking, keys)}. Those take the series' usual {listed(known)}."
            )
            remarks.append(Note(cause, level="warning"))
        rows = rows.copy()
        for name in known:
            values = given[name].iloc[places].set_axis(rows.index)
            is_given = places >= 0
            if values.dtype != "category" and (n_empty := int(values[is_given].isna().sum())):
                remarks.append(Note(f"{quoted(name)} is empty for {counted(n_empty, 'forecast')}, taken as usual."))
                is_given &= values.notna().to_numpy()
            rows[name] = values.where(is_given, rows[name].astype(values.dtype))
        used = Note(f"The forecast takes {listed(known, len(known))} from the table of the future.", level="fact")
        return rows, [used, *notes, *(note.after(_LEAD) for note in remarks)]

    def _read(self, reading: Reading, names: list[str]) -> tuple[pd.DataFrame, list[Note]]:
        """These columns of all rows, and the reader's notes. Nothing is filled in for a missing value."""
        columns = {column.name: column for column in reading.attributes}
        attributes = tuple(replace(columns[name], has_gaps=True, typical=None) for name in names)
        rows = NewRows(replace(reading, attributes=attributes), self._data)
        table = pd.concat([batch.attributes for batch in rows], ignore_index=True)
        for column in attributes:
            if column.levels:  # each batch may have brought its own unseen levels
                unseen = sorted(set(table[column.name].dropna()) - set(column.levels))
                table[column.name] = pd.Categorical(table[column.name], [*column.levels, *unseen])
        return table, [Note(note.cause, level=note.level) for note in rows.notes]  # settings are for the history


def _holds_anything(raw: RawTable, name: str) -> bool:
    return any(cell and cell.strip() for cell in as_text(raw.column(name)).unique().to_pylist())


def _select_coming(panel: Panel, given: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The given rows that fall in the periods of the coming `rows`. One that is for a part of a period is refused."""
    time = panel.time_column
    coming = rows[time].to_numpy()
    given = given[given[time].notna()]
    given = given[panel.grid.is_open(given[time])]
    given = given[np.isin(panel.grid.find_periods(given[time]), panel.grid.find_periods(rows[time]))]
    if given.empty:
        cause = f"No row is for the periods to forecast, {spell_time(coming.min())} to {spell_time(coming.max())}."
        raise MetalError(cause, f"Check its {quoted(time)}")
    if len(off_grid := given[time][~panel.grid.is_on(given[time])]):
        period = panel.grid.period_name
        cause = f"{spell_time(off_grid.to_numpy()[0])} names no whole {period}, as {spell_time(coming[0])} does."
        raise MetalError(cause, f"Give one row for each {period} that the history would have")
    return given


def _index_cells(panel: Panel, rows: pd.DataFrame, keys: list[str]) -> pd.MultiIndex:
    """Each row's period and its values of `keys`. Their case and spacing count only if series differ by those alone."""
    numbers, spelled = spell_keys(rows, keys)
    levels = [panel.grid.find_periods(rows[panel.time_column])]
    for name, texts in zip(keys, spelled.T, strict=True):
        own = set(panel.keys[:, panel.series_columns.index(name)])
        is_loose = len(set(map(loose, own))) == len(own)
        levels.append(np.array([loose(text) if is_loose else text for text in texts])[numbers])
    return pd.MultiIndex.from_arrays(levels)


def _without_repeats(panel: Panel, given: pd.DataFrame, known: list[str], keys: list[str]) -> pd.DataFrame:
    """The given rows with one for each cell of their index. Rows that contradict each other are refused."""
    is_repeat = given.index.duplicated()
    is_copy = pd.concat([given.index.to_frame(index=False), given[known].reset_index(drop=True)], axis=1).duplicated()
    if len(conflicts := given[is_repeat & ~is_copy.to_numpy()]):
        absent = [name for name in panel.series_columns if name not in keys]
        remedy = f"If they are for different series, add {listed(absent)}" if absent else "Keep one of them"
        raise MetalError(f"Several rows give different values for {_name_cell(panel, conflicts, keys)}.", remedy)
    return given[~is_repeat]


def _name_series(rows: pd.DataFrame, keys: list[str]) -> str:
    """The series of the first row."""
    return quoted(", ".join(spell_keys(rows.iloc[:1], keys)[1][0]))


def _name_cell(panel: Panel, rows: pd.DataFrame, keys: list[str]) -> str:
    """The time and the series of the first row."""
    time = spell_time(rows[panel.time_column].to_numpy()[0])
    return f"{time} of {_name_series(rows, keys)}" if keys else time
