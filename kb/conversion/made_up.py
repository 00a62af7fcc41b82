"""Made-up rows that try a graph where it could go wrong: at splits, missing values and levels of any spelling."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from kb.conversion.forecasters import read_numeric_keys
from kb.conversion.inputs import SECONDS_IN_A_DAY, Inputs, origin_of
from kb.forecasting.summary import PanelSummary
from kb.types.reading import NO_ZONE, UTC, ColumnReading

N_ROWS = 2_000
_INCOMPLETE_ROW_SHARE = 0.3  # the others are complete, so that they reach deep leaves
_MISSING_SHARE = 0.2  # of those rows' cells
_UNSEEN_LEVEL = "987654321"  # a number, so that a column of numbered levels can read it too
_FARTHEST_THRESHOLD = 1e30  # any beyond only splits off the missing values
_SECONDS_IN_AN_HOUR = 3_600
_FARTHEST_SECONDS = 9e9  # from 1970, which pandas can hold in any unit


def made_up_inputs(inputs: Inputs, ranges: Mapping[str, Sequence[float]]) -> dict[str, np.ndarray]:
    """The rows by column, as the graph takes them. They come from the model alone, and are the same each time."""
    random = np.random.RandomState(0)
    is_incomplete = random.uniform(size=N_ROWS) < _INCOMPLETE_ROW_SHARE
    rows = {}
    for name, column in inputs.columns.items():
        is_missing = is_incomplete & (random.uniform(size=N_ROWS) < _MISSING_SHARE)
        if name in inputs.levels:
            levels = np.array([*inputs.levels[name], _UNSEEN_LEVEL], dtype=object)
            spellings = np.array(list(inputs.spellings[name]), dtype=object)
            rows[name] = np.where(is_missing, "", _mixed([levels, levels, levels, spellings], random))
        else:
            thresholds = np.unique(np.concatenate([[], *inputs.thresholds[name]]))
            thresholds = thresholds[np.abs(thresholds) < _FARTHEST_THRESHOLD]
            values = _mixed(_amounts(column, thresholds, ranges.get(name, (0, 1)), random), random)
            rows[name] = np.where(is_missing, np.nan, values)
    return rows


def with_panel_cells(rows: Mapping[str, np.ndarray], inputs: Inputs, panel: PanelSummary) -> dict[str, np.ndarray]:
    """The rows, the first half of them moved to the panel's own series and to the periods around its horizon."""
    random = np.random.RandomState(0)
    count = N_ROWS // 2
    steps = random.randint(-1, panel.n_unfinished + panel.horizon + 3, count)
    stamps = panel.grid.stamp(panel.last_period + steps).astype(float)
    moved = {panel.time_column: stamps - origin_of(inputs.columns[panel.time_column].format)}
    keys = panel.keys[random.randint(len(panel.keys), size=count)]
    for name, texts in zip(panel.series_columns, keys.T, strict=True):
        moved[name] = texts.astype(object) if name in inputs.levels else read_numeric_keys(texts)
    return {**rows, **{name: np.concatenate([cells, rows[name][count:]]) for name, cells in moved.items()}}


def as_table(rows: Mapping[str, np.ndarray], inputs: Inputs) -> pd.DataFrame:
    """The same rows as `predict` takes them."""

    def typed(name: str) -> object:
        form = inputs.columns[name].format
        if name in inputs.levels or form.kind == "number":
            return rows[name]
        durations = pd.to_timedelta(rows[name] + origin_of(form), unit="s").as_unit("us")
        return (
            durations + pd.Timestamp(0, tz=None if form.zone == NO_ZONE else UTC) if form.kind == "date" else durations
        )

    return pd.DataFrame({name: typed(name) for name in rows})


def _amounts(
    column: ColumnReading, thresholds: np.ndarray, ends: Sequence[float], random: np.random.RandomState
) -> list[np.ndarray]:
    """Sorts of value: at and beside the thresholds, within the training range, round, and beyond that range."""
    least, most = ends
    inside = np.quantile([least, most], random.uniform(size=N_ROWS))
    beyond = inside + random.choice([-1, 0, 1], N_ROWS) * (most - least)
    if column.format.kind == "number":
        beside = [np.nextafter(thresholds, -np.inf), thresholds, np.nextafter(thresholds, np.inf)]
        near = np.concatenate(beside)
        return [near, near, inside, np.round(inside), beyond]
    seconds = np.round(thresholds * SECONDS_IN_A_DAY)
    near = np.concatenate([seconds - 1, seconds, seconds + 1])
    hours = np.round(inside * SECONDS_IN_A_DAY / _SECONDS_IN_AN_HOUR) * _SECONDS_IN_AN_HOUR
    sorts = [near, hours, np.round(inside) * SECONDS_IN_A_DAY, np.round(beyond * SECONDS_IN_A_DAY)]
    return [np.clip(each, -_FARTHEST_SECONDS, _FARTHEST_SECONDS) - origin_of(column.format) for each in sorts]


def _mixed(sorts: Sequence[np.ndarray], random: np.random.RandomState) -> np.ndarray:
    """A value for each row, as many of each sort. None of a sort is repeated before all of it have come."""
    sorts = [each for each in sorts if len(each)]
    drawn = [np.resize(random.permutation(each), N_ROWS // len(sorts) + 1) for each in sorts]
    return random.permutation(np.concatenate(drawn))[:N_ROWS]
