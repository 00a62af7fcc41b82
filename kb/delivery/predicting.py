"""A model's predictions for new rows, a batch at a time, with the flags, ranges and reasons that were asked for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kb.delivery.new_rows import CheckedRows
from kb.delivery.predictor import Predictor
from kb.delivery.quantities import plain_values, restore_type
from kb.reading.applying import Batch, NewRows
from kb.types.predictions import PredictOptions
from kb.types.reading import ColumnReading
from solver.errors import MetalError, Note

FIT_AGAIN = "Fit it again"
_MEDIAN = 0.5


@dataclass(frozen=True, eq=False)
class Reasons:
    """The columns that moved each prediction most, with their values and effects, each of shape (rows, reasons).

    The strongest comes first. Where fewer columns had an effect, the rest is None.
    """

    columns: np.ndarray
    values: np.ndarray
    effects: np.ndarray


@dataclass(frozen=True, eq=False)
class PredictedBatch:
    """The predictions for one batch of rows. What was not asked for is None.

    `kept` has the columns to copy to the output. `predictions` has the shape (rows,) for numbers and
    (rows, classes) otherwise. `decisions`, of shape (rows,), are indices of classes, or else numbers, dates or
    durations, as are the low and high `ends` of the ranges, of shape (rows, 2).
    """

    kept: dict[str, list[str]]
    predictions: np.ndarray
    decisions: np.ndarray
    ends: np.ndarray | None
    reasons: Reasons | None
    expected_gains: np.ndarray | None


class BatchPredictions:
    """An iterator over the predictions for each batch of new rows. Iterate once; `notes` are complete after that.

    Options that the model cannot serve are refused at once, before any row is read.
    """

    def __init__(self, predictor: Predictor, rows: NewRows, options: PredictOptions) -> None:
        check_options(predictor, options)
        self._predictor = predictor
        self._new_rows = rows
        self._rows = CheckedRows(rows, predictor.card, predictor.panel)
        self._options = options
        self._own_notes: list[Note] = []

    @property
    def notes(self) -> list[Note]:
        return [*self._rows.notes, *self._own_notes]

    def __iter__(self) -> Iterator[PredictedBatch]:
        is_top = self._find_top_rows(self._options.top) if self._options.top else None
        start = 0
        for batch in self._rows:
            end = start + len(batch.attributes)
            yield _predict_batch(self._predictor, batch, self._options, None if is_top is None else is_top[start:end])
            start = end

    def _find_top_rows(self, count: int) -> np.ndarray:
        """A mask of the `count` rows that are likeliest to be positive, of shape (rows,).

        It takes a pass of its own over the table, since the last row may be the likeliest.
        """
        predictor = self._predictor
        batches = CheckedRows(self._new_rows, predictor.card)
        scores = np.concatenate([predictor.predict(batch.attributes)[:, predictor.positive] for batch in batches])
        is_top = np.zeros(len(scores), dtype=bool)
        is_top[np.argsort(-scores, kind="stable")[:count]] = True  # of equal rows, the earlier ones
        if count >= len(scores):
            self._own_notes.append(Note(f"There are only {len(scores):,} rows, so all are flagged."))
        elif n_tied := np.count_nonzero(scores[~is_top] == scores[is_top].min()):
            self._own_notes.append(
                Note(f"Left unflagged for coming later, though as likely as the last flagged row: {n_tied:,}.")
            )
        return is_top


def _predict_batch(
    predictor: Predictor, batch: Batch, options: PredictOptions, is_top: np.ndarray | None = None
) -> PredictedBatch:
    """The predictions for one batch. `is_top` marks its rows that are among the likeliest of the whole table."""
    rows = batch.attributes
    predictions = predictor.blank_off_grid(rows, predictor.predict(rows))
    classes = None
    ends = None
    if predictor.reading.target.levels:
        decisions = _decide_classes(predictor, options, predictions, is_top)
        classes = decisions if predictor.positive is None else np.full(len(rows), predictor.positive)
    else:
        form = predictor.reading.target.format
        decisions = restore_type(np.round(predictions) if predictor.predicts_days else predictions, form)
        if options.coverage:
            ends = restore_type(_predict_ranges(predictor, rows, predictions, options.coverage), form)
    reasons = _find_reasons(predictor, rows, predictions, classes, options.reasons) if options.reasons else None
    worth = predictor.card.worth if predictor.gives_probabilities else None
    gains = worth.gain * predictions[:, predictor.positive] - worth.cost if worth else None
    return PredictedBatch(batch.kept, predictions, decisions, ends, reasons, gains)


def _decide_classes(
    predictor: Predictor, options: PredictOptions, predictions: np.ndarray, is_flagged: np.ndarray | None
) -> np.ndarray:
    """The index of each row's class: by the threshold or the flags if there are any, else by the model's own rule."""
    if options.threshold is not None:
        is_flagged = predictions[:, predictor.positive] >= options.threshold
    if is_flagged is None or predictor.positive is None:
        return predictor.rule.classes(predictions)
    others = predictions.copy()
    others[:, predictor.positive] = -np.inf
    return np.where(is_flagged, predictor.positive, predictor.rule.classes(others))


def _predict_ranges(predictor: Predictor, rows: pd.DataFrame, predictions: np.ndarray, coverage: float) -> np.ndarray:
    """The low and high ends, of shape (rows, 2). They are whole, or not negative, where all outcomes were."""
    if predictor.panel:
        ends = predictor.panel.bound_rows(rows, predictions, coverage)
        return np.where(np.isnan(predictions)[:, None], np.nan, ends)
    reference = predictor.reference
    assert reference and reference.errors
    bins = reference.bins(predictor.reading, rows, list(reference.errors.by_column))
    is_central = predictor.card.goal_metric.loss.quantile in (None, _MEDIAN)
    ends = reference.errors.predict_ends(predictions, bins, coverage, is_central=is_central)
    if predictor.predicts_days:  # inwards, which leaves the same days inside
        days = np.round(predictions)
        low = np.ceil(ends[:, 0])
        high = np.floor(ends[:, 1])
        ends = np.column_stack([np.minimum(low, days), np.maximum(high, days)] if is_central else [low, high])
    elif reference.errors.are_outcomes_whole:  # this keeps every whole number that was inside
        ends = np.round(ends) + 0.0  # adding 0 turns -0 into 0
    if reference.is_never_negative:
        ends = np.maximum(ends, 0)
    if predictor.card.exposure:
        ends[rows[predictor.card.exposure].to_numpy() <= 0] = 0
    return ends


def _find_reasons(
    predictor: Predictor, rows: pd.DataFrame, predictions: np.ndarray, classes: np.ndarray | None, count: int
) -> Reasons:
    columns = predictor.reading.attributes
    places, effects = predictor.explainer.effects(rows, predictions, classes, count)
    effects = np.nan_to_num(effects)  # a row without a prediction has no reasons
    reasons = Reasons(*(np.full(places.shape, None) for _ in range(3)))
    for place in np.unique(places[effects != 0]):
        column = columns[place]
        chosen = np.nonzero((places == place) & (effects != 0))
        reasons.columns[chosen] = column.name
        reasons.values[chosen] = np.array(_format_cells(column, rows[column.name].iloc[chosen[0]]), dtype=object)
        reasons.effects[chosen] = effects[chosen]
    return reasons


def check_options(predictor: Predictor, options: PredictOptions) -> None:
    """Raises a `MetalError` if the options ask for something that this model cannot give."""
    card = predictor.card
    if options.threshold is not None or options.top is not None:
        if card.task != "classification":
            raise MetalError(f"The model predicts amounts of {card.target!r}, so there is no class to flag rows for.")
        if predictor.positive is None:
            raise MetalError("The model has no positive class to flag rows for.", "Fit it again, naming that class")
        if options.threshold is not None and not predictor.gives_probabilities:
            raise MetalError(f"{card.algorithm} gives no probabilities for a threshold.", "Fit another algorithm")
        if predictor.kind == "labels":
            raise MetalError(f"{card.algorithm} does not put rows in order of likelihood.", "Fit another algorithm")
    if options.coverage is not None:
        if card.task == "classification":
            raise MetalError("Ranges are for amounts, and the model predicts classes.", "Use its probabilities")
        if predictor.reference and predictor.reference.errors:
            predictor.reference.errors.check_coverage(options.coverage)
        elif not (predictor.panel and predictor.panel.ranges):
            raise MetalError("The model keeps no held-out errors, which ranges need.", FIT_AGAIN)
    if options.reasons and not predictor.reference:
        raise MetalError("The model is from an earlier METAL, and lacks what reasons need.", FIT_AGAIN)


def _format_cells(column: ColumnReading, cells: pd.Series) -> list:
    """The cells as plain values, with None for a missing value."""
    if column.levels or column.is_text:
        return [cell if isinstance(cell, str) else None for cell in cells.tolist()]
    values = cells.to_numpy()
    if column.format.kind != "date":
        return plain_values(restore_type(values, column.format), column.format)
    return [text and text.removesuffix(" 00:00:00") for text in plain_values(values, column.format)]
