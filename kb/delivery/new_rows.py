"""Rows on their way into a model: in slices that bound its memory, and watched for values that it has never met."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kb.characteristics.sample import as_numbers
from kb.forecasting.grid import spell_time
from kb.forecasting.keys import spell_keys
from kb.forecasting.summary import PanelSummary
from kb.reading.applying import Batch, NewRows
from kb.steps.pipeline import columns_of
from kb.types.card import Card
from kb.types.request import DAYS_IN, Split
from solver.errors import MetalError, Note
from solver.names import counted, joined, quoted

_SLICE_ROWS = 5_000
_LONGEST_MONTH = 31


def as_times(column: pd.Series) -> np.ndarray:
    """A time column as numbers or days, of shape (rows,). One of few values, such as years, may be categorical."""
    if column.dtype != "category":
        return as_numbers(column)
    levels = pd.Series([*column.cat.categories, None], dtype=object)
    times = pd.to_numeric(levels, errors="coerce").to_numpy(float)
    if np.isnan(times).all():
        times = as_numbers(pd.to_datetime(levels, errors="coerce", format="ISO8601", utc=True).dt.tz_localize(None))
    return times[column.cat.codes]


def _farthest_ahead(split: Split) -> float | None:
    """How far ahead a row may lie. A horizon counts months of average length, and the client's may be long ones."""
    if split.horizon and split.unit == "day" and split.horizon >= DAYS_IN["month"]:
        return split.horizon * _LONGEST_MONTH / DAYS_IN["month"]
    return split.horizon


class CheckedRows:
    """New rows in slices. Once they are iterated, `notes` names the rows whose predictions deserve less trust.

    A value is far outside the training range if it misses that by more than the range is wide. A forecaster of a
    `panel` has no forecast for a row whose time names no period of its calendar. If most rows are such, they are of
    another calendar, and all are refused.
    """

    def __init__(self, rows: NewRows, card: Card, panel: PanelSummary | None = None) -> None:
        self._rows = rows
        self._panel = panel
        self._n_rows = 0
        self._n_off_grid = 0
        self._off_grid_example = ""
        self._n_of_new_series = 0
        self._new_series_example = ""
        self._card = card
        self._time_column = card.split.column if card.split and card.last_time is not None else None
        self._horizon = _farthest_ahead(card.split) if card.split and self._time_column else None
        self._delay = card.split.delay if card.split else 0.0
        # Time is meant to move on, so the horizon watches it. A series' number is a name.
        unwatched = [None if self._horizon is None else self._time_column, *(card.series or ())]
        self._ranges = {name: ends for name, ends in card.ranges.items() if name not in unwatched}
        self._dates = [each.name for each in rows.reading.attributes if each.format.kind == "date" and not each.levels]
        self._n_beyond = 0
        self._n_negative_exposures = 0
        self._far: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._rows:
            for start in range(0, len(batch.attributes), _SLICE_ROWS):
                rows = slice(start, start + _SLICE_ROWS)
                attributes = batch.attributes if len(batch.attributes) <= _SLICE_ROWS else batch.attributes.iloc[rows]
                attributes = attributes.copy()  # which joins the columns, so each step is quicker
                self._count_far(attributes)
                if self._panel:
                    self._check_periods(self._panel, attributes)
                else:
                    self._count_beyond(attributes)
                if self._card.exposure:
                    self._n_negative_exposures += int((attributes[self._card.exposure] < 0).sum())
                groups = None if batch.groups is None else batch.groups.iloc[rows]
                yield Batch(attributes, {name: cells[rows] for name, cells in batch.kept.items()}, groups)

    def _count_far(self, attributes: pd.DataFrame) -> None:
        watched = columns_of(attributes, list(self._ranges))
        dates = {name: as_numbers(watched[name]) for name in self._dates if name in self._ranges}
        values = (watched.assign(**dates) if dates else watched).to_numpy(float)
        least, most = np.reshape(list(self._ranges.values()), (-1, 2)).T
        counts = ((values < least - (most - least)) | (values > most + (most - least))).sum(axis=0)
        self._far.update(dict(zip(self._ranges, counts.tolist(), strict=True)))

    def _count_beyond(self, attributes: pd.DataFrame) -> None:
        if self._horizon is not None and self._time_column in attributes:
            ahead = as_times(attributes[self._time_column]) - self._card.last_time - self._delay
            self._n_beyond += int(np.count_nonzero(ahead > self._horizon))

    def _check_periods(self, panel: PanelSummary, attributes: pd.DataFrame) -> None:
        is_on = panel.names_period(attributes)
        self._n_rows += len(attributes)
        self._n_off_grid += int(np.count_nonzero(~is_on))
        if not (self._off_grid_example or is_on.all()):
            time = attributes[panel.time_column].to_numpy()[~is_on][0]
            self._off_grid_example = f"an empty {quoted(panel.time_column)}" if pd.isna(time) else spell_time(time)
        if 2 * self._n_off_grid > self._n_rows:
            remedy = f"Give one row for each {panel.grid.period_name} that the history would have"
            raise MetalError(f"{self._describe_off_grid(panel)}.", remedy)
        series, steps = panel.locate(attributes)
        is_new = is_on & (series < 0)
        self._n_of_new_series += int(np.count_nonzero(is_new))
        if is_new.any() and not self._new_series_example:
            self._new_series_example = ", ".join(spell_keys(attributes[is_new][:1], panel.series_columns)[1][0])
        self._n_beyond += int(np.count_nonzero(is_on & (steps > panel.n_unfinished + panel.horizon)))

    def _describe_off_grid(self, panel: PanelSummary) -> str:
        own = spell_time(panel.grid.stamp(np.array([panel.last_period]))[0])
        return (
            f"The model forecasts each {panel.grid.period_name} as a whole, such as {own}, and "
            f"{self._off_grid_example} names none of those"
        )

    def _panel_notes(self, panel: PanelSummary) -> Iterator[Note]:
        if self._n_off_grid:
            cause = f"No forecast for {counted(self._n_off_grid, 'row')}. {self._describe_off_grid(panel)}."
            yield Note(cause, "Correct those times", level="warning")
        if self._n_of_new_series:
            rows = counted(self._n_of_new_series, "row")
            cause = f"The model has no history of the series in {rows}, such as {quoted(self._new_series_example)}."
            yield Note(f"{cause} Those get a typical series' forecast, with a wide range.", level="warning")

    def _horizon_note(self) -> Note:
        split = self._card.split or Split()
        last_time = self._card.last_time or 0
        last = np.datetime64(math.floor(last_time), "D") if split.is_dated else f"{last_time:.15g}"
        cause = (
            f"In {counted(self._n_beyond, 'row')}, {quoted(split.column or '')} lies beyond the horizon of "
            f"{split.ahead}{' and the delay' if split.delay else ''} after {last}, where training ended. "
            "The model was not tested that far ahead."
        )
        return Note(
            cause, "Trust those predictions less, refresh the model with later rows, or fit it with a longer horizon"
        )

    def _exposure_note(self) -> Note:
        rows = counted(self._n_negative_exposures, "row")
        cause = f"The exposure {quoted(self._card.exposure or '')} is negative in {rows}, so the prediction there is 0."
        return Note(cause, "Correct those cells", level="warning")

    @property
    def notes(self) -> list[Note]:
        panel = self._panel
        far = [f"{quoted(name)} in {counted(count, 'row')}" for name, count in self._far.most_common(5) if count]
        cause = f"Some values lie far outside the range seen in training: {joined(far)}."
        return [
            *(self._rows.notes_apart_from(panel.series_columns, panel.time_column) if panel else self._rows.notes),
            *([Note(cause, "Check their units, and trust those predictions less")] if far else []),
            *([self._horizon_note()] if self._n_beyond else []),
            *(self._panel_notes(panel) if panel else []),
            *([self._exposure_note()] if self._n_negative_exposures else []),
        ]
