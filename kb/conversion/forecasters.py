"""A forecaster in a graph, which looks up its tables by series and step as `Forecaster.predict_cells` does."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kb.conversion.blocks import Block, Features
from kb.conversion.graph import Tensor, side_by_side, where
from kb.conversion.grids import find_periods, floor_divide, remainder
from kb.conversion.inputs import Inputs
from kb.conversion.tree_models import booster_predictions
from kb.forecasting.forecaster import Forecaster
from kb.forecasting.known import MOST_LOG_EFFECT, Term
from kb.forecasting.learning import BoostedTables
from kb.forecasting.outline import Outline
from kb.types.reading import Reading

_UNKNOWN = -1


def forecaster_predictions(inputs: Inputs, forecaster: Forecaster) -> Tensor:
    """A column of the predictions."""
    steps = (find_periods(inputs, forecaster.time, forecaster.grid_) - forecaster.last_period_).filled(1)
    series = _locate_series(inputs, forecaster) if forecaster.series else remainder(steps, 1)
    n_steps = forecaster.forecasts_.shape[1]
    cells = series * n_steps + (steps.clip(1, n_steps) - 1).cast(np.int64)
    coming = cells.look_up(forecaster.forecasts_.ravel())
    effects: Tensor | int = 1
    if forecaster.terms_:
        usual = _look_up_rows(series, forecaster.usual_known_)
        known = side_by_side([_encode_term(inputs, term) for term in forecaster.terms_]).filled(usual)
        known = known.apply("Max", forecaster.known_bounds_[0]).apply("Min", forecaster.known_bounds_[1])
        logs = ((known - usual) * _look_up_rows(series, forecaster.slopes_)).reduce("ReduceSum", 1, keeps_axis=True)
        effects = logs.clip(-MOST_LOG_EFFECT, MOST_LOG_EFFECT).apply("Exp")
        if forecaster.boosted_:
            coming = _boost(inputs, forecaster.boosted_, series, cells, known, effects)
    is_later = steps >= 1
    is_coming = is_later.apply("And", steps < n_steps + 1)
    forecasts = where(is_coming, coming, _look_up_outline(forecaster.outline_, series, steps))
    predictions = (forecasts * effects - series.look_up(forecaster.offsets_)).clip(*forecaster.bounds_)
    return where(is_later.apply("And", series.look_up(forecaster.is_closed_)), 0, predictions)


def list_levels(forecaster: Forecaster, reading: Reading) -> Iterator[tuple[str, str]]:
    """Each column of categories with each level that the forecaster knows, as a series or as a known-ahead term."""
    symbolic = {column.name for column in reading.attributes if column.levels or column.is_text}
    for name, keys in zip(forecaster.series, forecaster.keys_.T, strict=True):
        if name in symbolic:
            yield from ((name, key) for key in np.unique(keys).tolist() if key)
    yield from ((name, level) for name, level in forecaster.terms_ if level)


def read_numeric_keys(keys: np.ndarray) -> np.ndarray:
    """The numbers that keys of one column spell, with NaN for the empty one."""
    return np.where(keys == "", "nan", keys).astype(float)


def _locate_series(inputs: Inputs, forecaster: Forecaster) -> Tensor:
    """A column of each row's place in the keys, which for a new series is that of the typical one.

    The columns are joined one at a time, and numbered afresh after each, so that the numbers stay small.
    """
    of_keys = np.zeros(len(forecaster.keys_), np.int64)
    of_rows = inputs.graph.constant(0, np.int64)
    for name, keys in zip(forecaster.series, forecaster.keys_.T, strict=True):
        codes, distinct = pd.factorize(keys)
        radix = len(distinct) + 1  # so that an unknown value is never taken for the last one of another series
        of_keys, joined = pd.factorize(of_keys * radix + codes)  # the keys are distinct, so they end as their places
        of_rows = (of_rows * radix + _find_values(inputs, name, np.asarray(distinct))).apply(
            "LabelEncoder",
            keys_int64s=joined.astype(np.int64),
            values_int64s=np.arange(len(joined), dtype=np.int64),
            default_int64=_UNKNOWN,
        )
    return where(of_rows < 0, forecaster.new_series_, of_rows).reshape(0, 1)


def _find_values(inputs: Inputs, name: str, distinct: np.ndarray) -> Tensor:
    """For each row, the place of its cell among a key column's distinct values, or -1."""
    if name in inputs.levels:
        texts = distinct.tolist()
        missing = texts.index("") if "" in texts else _UNKNOWN
        return inputs.codes(name).look_up(inputs.places(name, texts, missing, _UNKNOWN).astype(np.int64))
    return inputs.graph.add(
        "LabelEncoder",
        [inputs.numbers([name]).reshape(-1).filled(np.inf)],  # no cell is infinite, and NaN equals nothing
        np.int64,
        keys_tensor=np.nan_to_num(read_numeric_keys(distinct), nan=np.inf),
        values_int64s=np.arange(len(distinct), dtype=np.int64),
        default_int64=_UNKNOWN,
    )


def _encode_term(inputs: Inputs, term: Term) -> Tensor:
    name, level = term
    if level is None:
        return inputs.numbers([name])
    flags = [each == level for each in (*inputs.levels[name], "", None)]
    return inputs.codes(name).look_up(np.array(flags, float)[:, None])


def _look_up_rows(places: Tensor, table: np.ndarray) -> Tensor:
    """A matrix of the table's rows at this column of places."""
    return places.reshape(-1).look_up(table)


def _look_up_outline(outline: Outline, series: Tensor, steps: Tensor) -> Tensor:
    n_levels = outline.levels.shape[1]
    season = outline.profiles.shape[1]
    periods = steps + (outline.n_periods - 1)
    stretches = where(steps < 1, floor_divide(periods.at_least(0), outline.stretch), n_levels - 1).cast(np.int64)
    levels = (series * n_levels + stretches).look_up(outline.levels.ravel())
    return levels * (series * season + remainder(periods, season)).look_up(outline.profiles.ravel())


def _boost(
    inputs: Inputs, tables: BoostedTables, series: Tensor, cells: Tensor, known: Tensor, effects: Tensor
) -> Tensor:
    """A column of the forecasts before their known-ahead effect. The booster's features are in single precision."""
    of_past = tables.features.reshape(-1, tables.features.shape[2]).astype(np.float32)
    of_row = side_by_side([known, known - _look_up_rows(series, tables.recent_known), effects]).cast(np.float32)
    matrix = side_by_side([_look_up_rows(cells, of_past), of_row]).cast(float)
    amounts = booster_predictions(Features(inputs, [Block(matrix, tables.booster.n_features_in_)]), tables.booster)
    return cells.look_up(tables.anchors.ravel()) + cells.look_up(tables.spreads.ravel()) * amounts
