"""A predictor to and from a model file."""

import io
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from kb.delivery import model_file
from kb.delivery.predictor import Predictor
from kb.delivery.privacy import make_up_rows, type_made_up_rows
from kb.delivery.quantities import as_amounts
from kb.delivery.reference import Reference
from kb.forecasting.summary import PanelSummary
from kb.steps.decisions import LIKELIEST_CLASS
from kb.steps.group_effects import GroupEffects
from solver.errors import Note
from solver.names import joined

_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class PackedModel:
    """The `content` of a model file, and the `unknown_types` in it that a reader must trust: an own algorithm's."""

    content: bytes
    unknown_types: list[str]


def pack_predictor(predictor: Predictor) -> PackedModel:
    reading = predictor.reading
    reading = replace(reading, origin=replace(reading.origin, location=""))  # the file may be handed on
    probe = make_up_rows(reading, predictor.card)
    if panel := predictor.panel:
        probe[panel.time_column] = _spread_over_horizon(panel, len(probe[panel.time_column]))
    index = model_file.Index(
        card=predictor.card,
        reading=reading,
        probe=probe,
        predictions=_predict_probe(predictor, type_made_up_rows(probe, reading)).tolist(),
        weights=tuple(predictor.weights),
        rule=predictor.rule,
        reference=msgspec.to_builtins(predictor.reference),
        preferences=predictor.preferences,
        group_effects=msgspec.to_builtins(predictor.group_effects),
    )
    content = io.BytesIO()
    parts = [*predictor.pipelines, predictor.panel] if predictor.panel else predictor.pipelines
    unknown_types = model_file.write_model(content, index, parts)
    return PackedModel(content.getvalue(), unknown_types)


def load_predictor(path: Path, trust: Collection[str] = ()) -> tuple[Predictor, list[Note]]:
    """The predictor in a file, and notes on it. Under other library versions it must repeat its stored predictions."""
    index, pipelines = model_file.read_model(path, trust)
    try:
        reference = msgspec.convert(index.reference, Reference) if index.reference else None
        group_effects = msgspec.convert(index.group_effects, GroupEffects) if index.group_effects else None
    except msgspec.ValidationError as error:
        raise model_file.not_a_model(path) from error
    panel = pipelines.pop() if index.card.holds_series and pipelines else None
    if len(pipelines) != len(index.weights) or isinstance(panel, PanelSummary) != index.card.holds_series:
        raise model_file.not_a_model(path)
    predictor = Predictor(
        pipelines,
        index.weights,
        index.rule,
        index.reading,
        index.card,
        reference,
        panel,
        index.preferences,
        group_effects,
    )
    if not (clash := model_file.version_clash(path, index.card)):
        return predictor, []
    try:
        predictions = _predict_probe(predictor, type_made_up_rows(index.probe, index.reading))
        np.testing.assert_allclose(predictions, index.predictions, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE)
    except Exception as error:
        raise clash from error
    made_with = joined([f"{name} {number}" for name, number in model_file.other_versions(index.card).items()])
    note = Note(f"{path} was made with {made_with}. With the versions here it predicts the same for its test rows.")
    return predictor, [note]


def _spread_over_horizon(panel: PanelSummary, count: int) -> list[float]:
    """Times of coming periods, with dates in days. A forecaster treats those otherwise than times of its history."""
    steps = np.linspace(1, panel.horizon, count).astype(np.int64)
    return as_amounts(panel.grid.stamp(panel.last_period + steps)).tolist()


def _predict_probe(predictor: Predictor, rows: pd.DataFrame) -> np.ndarray:
    """The predictions that a file stores: numbers or probabilities, or else only each row's class."""
    predictions = predictor.predict(rows)
    if predictor.gives_probabilities or predictions.ndim == 1:
        return predictions
    return LIKELIEST_CLASS.classes(predictions)
