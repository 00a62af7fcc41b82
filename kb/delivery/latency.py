"""Measure the latency for one row, on the very calls that a client makes. Trials and deliveries both use this."""

from collections.abc import Callable
from statistics import median

import pandas as pd

from kb.conversion.made_up import made_up_inputs
from kb.delivery.new_rows import CheckedRows
from kb.delivery.onnx_file import write_graph
from kb.delivery.predicting import BatchPredictions
from kb.delivery.predictor import Predictor
from kb.reading.applying import NewRows
from kb.trials.usage import time_work
from kb.types.predictions import PLAIN_PREDICTIONS
from kb.types.reading import SEVERAL_ZONES, ColumnReading

_TIMINGS = 3  # the first also fills the caches, as a live service's first call does


def time_one_row(predictor: Predictor, rows: pd.DataFrame) -> float:
    """The CPU seconds to read and predict the first of these rows, when it is passed to the model as a frame."""
    row = _first_row_as_input(predictor, rows)
    return _median_seconds(
        lambda: list(BatchPredictions(predictor, NewRows(predictor.reading, row), PLAIN_PREDICTIONS))
    )


def time_reading(predictor: Predictor, rows: pd.DataFrame) -> float:
    """The part of `time_one_row` that reads and checks the row, which the members of a blend share."""
    row = _first_row_as_input(predictor, rows)
    return _median_seconds(lambda: list(CheckedRows(NewRows(predictor.reading, row), predictor.card, predictor.panel)))


def time_one_onnx_row(predictor: Predictor) -> float:
    """The CPU seconds that ONNX Runtime takes for one made-up row. It needs the extra `onnx`."""
    from kb.conversion import runtime

    inputs = write_graph(predictor)
    session = runtime.open_session(runtime.file_content(inputs.graph, {}))
    row = {name: cells[:1] for name, cells in made_up_inputs(inputs, predictor.card.ranges).items()}
    return _median_seconds(lambda: session.run(None, row))


def _median_seconds(work: Callable[[], object]) -> float:
    return median(time_work(work, repeat=True)[1] for _ in range(_TIMINGS))


def _first_row_as_input(predictor: Predictor, rows: pd.DataFrame) -> pd.DataFrame:
    columns = predictor.reading.attributes
    return pd.DataFrame({column.name: _as_client_values(rows[column.name][:1], column) for column in columns})


def _as_client_values(values: pd.Series, column: ColumnReading) -> list:
    """The values as a client would pass them: durations are no bare days, and times in UTC say so."""
    if values.dtype.kind == "f" and column.format.kind == "duration":
        return pd.to_timedelta(values, "D").tolist()
    if values.dtype.kind == "M" and column.format.zone == SEVERAL_ZONES:
        return values.dt.tz_localize("UTC").tolist()
    return values.tolist()
