"""A model as an ONNX file, which is handed over only once it has given the model's own predictions."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.util import find_spec

import numpy as np

from kb.conversion import outputs
from kb.conversion.graph import where
from kb.conversion.grids import names_period
from kb.conversion.inputs import Inputs, origin_of
from kb.conversion.made_up import as_table, made_up_inputs, with_panel_cells
from kb.conversion.obstacles import check_model
from kb.conversion.pipelines import learned_levels
from kb.delivery.predictor import Predictor
from kb.delivery.quantities import restore_type
from kb.reading.applying import Batch, NewRows
from kb.steps.pipeline import predict_blend
from kb.types.conversion import Conversion, OnnxValue
from kb.types.reading import NO_ZONE, ColumnReading
from kb.types.request import ReadOptions
from solver.errors import MetalError

TOLERANCE = 1e-5
_USUAL_SIZE = 0.75  # the quantile of the amounts' sizes, which the tolerance is a share of for smaller ones
_BATCH_ROWS = 250  # a batch takes memory for each row and tree


def check_convertible(predictor: Predictor) -> None:
    """Refuses at once what is known not to convert, or not on this machine."""
    check_model(predictor.pipelines, predictor.reading, predictor.card)
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise MetalError("Converting needs the extra onnx.", "Install it with: pip install onnx onnxruntime")


def convert_predictor(predictor: Predictor) -> tuple[bytes, Conversion]:
    """The file's content, and what its user needs to know of it."""
    check_convertible(predictor)
    from kb.conversion import runtime

    inputs = write_graph(predictor)
    classes = predictor.reading.target.levels
    metadata = {"card": json.dumps(asdict(predictor.card)), **({"classes": json.dumps(classes)} if classes else {})}
    content = runtime.file_content(inputs.graph, metadata)
    rows = made_up_inputs(inputs, predictor.card.ranges)
    if predictor.panel:
        rows = with_panel_cells(rows, inputs, predictor.panel)
    n_rows = len(next(iter(rows.values())))
    session = runtime.open_session(content)
    batches = [
        session.run(None, {name: cells[start : start + _BATCH_ROWS] for name, cells in rows.items()})
        for start in range(0, n_rows, _BATCH_ROWS)
    ]
    difference = _check_difference(
        predictor, inputs, rows, [np.concatenate(each) for each in zip(*batches, strict=True)]
    )
    values = tuple(
        _describe_value(column, column.name, name in inputs.levels) for name, column in inputs.columns.items()
    )
    prediction = _describe_value(predictor.reading.target, outputs.PREDICTION, bool(classes))
    return content, Conversion(values, prediction, classes, len(content), n_rows, difference, TOLERANCE)


def write_graph(predictor: Predictor) -> Inputs:
    """The `Inputs` whose `graph` is the predictor's finished ONNX graph."""
    inputs = Inputs(predictor.reading, learned_levels(predictor.pipelines, predictor.reading))
    predictions = outputs.blended_predictions(inputs, predictor.pipelines, predictor.weights)
    if predictor.reading.group and predictor.group_effects:
        predictions = outputs.add_group_effects(inputs, predictions, predictor.reading.group, predictor.group_effects)
    target = predictor.reading.target
    if predictor.card.quantile:
        predictions = outputs.apply_rule(predictions, predictor.rule)
    if panel := predictor.panel:
        is_on_grid = names_period(inputs, panel.time_column, panel.grid)
        predictions = where(is_on_grid, predictions.clip(*panel.bounds), np.nan)
    if target.levels:
        outputs.add_classes(predictions, target.levels, predictor.rule.class_weights)
    elif target.format.kind == "number":
        outputs.add_amounts(predictions)
    else:
        least, most = _in_onnx_units(predictor, np.array([-np.inf, np.inf]))
        seconds = outputs.in_seconds(predictions, are_whole=predictor.predicts_days) - origin_of(target.format)
        outputs.add_amounts(seconds.clip(least, most))
    return inputs


def _check_difference(
    predictor: Predictor, inputs: Inputs, rows: Mapping[str, np.ndarray], given: list[np.ndarray]
) -> float:
    """The largest difference between the file's predictions and the model's. One beyond the tolerance is refused."""
    read = NewRows(predictor.reading, as_table(rows, inputs), ReadOptions(decimal="."))
    predictions = np.concatenate([_predict_unfinished(predictor, batch) for batch in read])
    differences = (
        _class_differences(predictor, predictions, *given)
        if predictor.reading.target.levels
        else _number_differences(predictor, predictions, *given)
    )
    if n_wrong := np.count_nonzero(~(differences <= TOLERANCE)):
        cause = (
            f"As ONNX, {predictor.card.algorithm} gives other predictions than the model on {n_wrong:,} of "
            f"{len(predictions):,} made-up rows, so no file is written."
        )
        raise MetalError(cause, "Fit another algorithm, and report this as a fault of METAL")
    return float(differences.max())


def _predict_unfinished(predictor: Predictor, batch: Batch) -> np.ndarray:
    """The predictions before any rounding by the decision rule."""
    predictions = predict_blend(predictor.pipelines, predictor.weights, batch.attributes)
    return predictor.blank_off_grid(batch.attributes, predictor.add_group_effects(predictions, batch.groups))


def _class_differences(
    predictor: Predictor, predictions: np.ndarray, onnx_predictions: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Each row's largest difference in a probability or, if that is more, how far its class is behind the winner."""
    weighted = predictions * (predictor.rule.class_weights or 1)
    is_predicted = onnx_predictions[:, None] == np.array(predictor.reading.target.levels, dtype=object)
    behind = weighted.max(axis=1) - np.where(is_predicted, weighted, -np.inf).max(axis=1)
    return np.maximum(np.abs(probabilities - predictions).max(axis=1), behind)


def _number_differences(predictor: Predictor, predictions: np.ndarray, onnx_predictions: np.ndarray) -> np.ndarray:
    """Each row's difference, as a share of its amount or of a usual one. Either rounding of a tie passes."""
    expected = _in_onnx_units(predictor, predictor.finish_numbers(predictions))
    sizes = np.abs(expected)
    sizes = np.maximum(sizes, np.nanquantile(sizes, _USUAL_SIZE) or 1)
    differences = np.abs(onnx_predictions - expected) / sizes
    is_alike = (onnx_predictions == expected) | (np.isnan(onnx_predictions) & np.isnan(expected))
    if predictor.reading.target.format.kind != "number" or predictor.rule.is_whole:
        slack = TOLERANCE * np.nanstd(predictions)
        low, high = (
            _in_onnx_units(predictor, predictor.finish_numbers(predictions + shift)) for shift in (-slack, slack)
        )
        is_alike |= (low <= onnx_predictions) & (onnx_predictions <= high)
    return np.where(is_alike, 0, differences)


def _in_onnx_units(predictor: Predictor, predictions: np.ndarray) -> np.ndarray:
    """The predictions, with dates and durations in seconds."""
    form = predictor.reading.target.format
    typed = restore_type(np.round(predictions) if predictor.predicts_days else predictions, form)
    if typed.dtype.kind == "f":
        return typed
    return np.where(np.isnat(typed), np.nan, typed.astype(np.int64) - origin_of(form))


def _describe_value(column: ColumnReading, name: str, is_symbolic: bool) -> OnnxValue:
    """The name and the kind of the ONNX input or output for this column."""
    form = column.format
    if is_symbolic:
        return OnnxValue(name, "level")
    if origin_of(form):
        return OnnxValue(name, "local_time" if form.zone == NO_ZONE else "utc_time")
    if form.kind == "date":
        return OnnxValue(name, "local_date" if form.zone == NO_ZONE else "utc_date")
    if form.kind == "duration":
        return OnnxValue(name, "duration")
    return OnnxValue(name, "fraction" if "%" in form.units else "number")
