"""A model's predictions for new rows, a batch at a time, with the flags, ranges and reasons that were asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kb.delivery.flagging import top_rows, with_flags
from kb.delivery.new_rows import CheckedRows
from kb.delivery.quantities import plain_values, typed_amounts
from kb.reading.applying import Batch, NewRows
from kb.trials.decisions import decided
from kb.types.predictions import PredictOptions
from kb.types.reading import ColumnReading
from solver.errors import MetalError

if TYPE_CHECKING:
    from kb.delivery.model import Model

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
class Answered:
    """The predictions for one batch of rows. What was not asked for is None.

    `kept` has the columns to copy to the output. `answers` is the model's raw output, of shape (rows,) for numbers and
    (rows, classes) otherwise. `predictions`, of shape (rows,), are indices of classes, or else numbers, dates or
    durations, as are the low and high `ends` of the ranges, of shape (rows, 2).
    """

    kept: dict[str, list[str]]
    answers: np.ndarray
    predictions: np.ndarray
    ends: np.ndarray | None
    reasons: Reasons | None
    expected_gains: np.ndarray | None


class Answering:
    """An iterator over the predictions for each batch of new rows. Iterate once; `notes` are complete after that.

    Options that the model cannot serve are refused at once, before any row is read.
    """

    def __init__(self, model: Model, rows: NewRows, options: PredictOptions) -> None:
        check_options(model, options)
        self._model = model
        self._new_rows = rows
        self._rows = CheckedRows(rows, model.card)
        self._options = options
        self._own_notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        return [*self._rows.notes, *self._own_notes]

    def __iter__(self) -> Iterator[Answered]:
        is_top = self._find_top_rows(self._options.top) if self._options.top else None
        start = 0
        for batch in self._rows:
            end = start + len(batch.attributes)
            yield answered(self._model, batch, self._options, None if is_top is None else is_top[start:end])
            start = end

    def _find_top_rows(self, count: int) -> np.ndarray:
        """A mask of the `count` rows that are likeliest to be positive, of shape (rows,).

        It takes a pass of its own over the table, since the last row may be the likeliest.
        """
        model = self._model
        batches = CheckedRows(self._new_rows, model.card)
        scores = np.concatenate([model.answers(batch.attributes)[:, model.positive] for batch in batches])
        is_top = top_rows(scores, count)
        if count >= len(scores):
            self._own_notes.append(f"There are only {len(scores):,} rows, so all are flagged.")
        elif n_tied := np.count_nonzero(scores[~is_top] == scores[is_top].min()):
            self._own_notes.append(
                f"Left unflagged for coming later, though as likely as the last flagged row: {n_tied:,}."
            )
        return is_top


def answered(model: Model, batch: Batch, options: PredictOptions, is_top: np.ndarray | None = None) -> Answered:
    """The predictions for one batch. `is_top` marks its rows that are among the likeliest of the whole table."""
    rows = batch.attributes
    answers = model.answers(rows)
    classes = None
    ends = None
    if model.reading.target.levels:
        predictions = _decide_classes(model, options, answers, is_top)
        classes = predictions if model.positive is None else np.full(len(rows), model.positive)
    else:
        form = model.reading.target.format
        predictions = typed_amounts(np.round(answers) if model.predicts_days else answers, form)
        if options.coverage:
            ends = typed_amounts(_predict_ranges(model, rows, answers, options.coverage), form)
    reasons = _find_reasons(model, rows, answers, classes, options.reasons) if options.reasons else None
    worth = model.card.worth if model.gives_probabilities else None
    gains = worth.gain * answers[:, model.positive] - worth.cost if worth else None
    return Answered(batch.kept, answers, predictions, ends, reasons, gains)


def _decide_classes(
    model: Model, options: PredictOptions, answers: np.ndarray, is_flagged: np.ndarray | None
) -> np.ndarray:
    """The index of each row's class: by the threshold or the flags if there are any, else by the model's own rule."""
    if options.threshold is not None:
        is_flagged = answers[:, model.positive] >= options.threshold
    if is_flagged is None or model.positive is None:
        return decided(answers, model.class_weights)
    return with_flags(answers, model.class_weights, model.positive, is_flagged)


def _predict_ranges(model: Model, rows: pd.DataFrame, predictions: np.ndarray, coverage: float) -> np.ndarray:
    """The low and high ends, of shape (rows, 2). They are whole, or not negative, where all outcomes were."""
    reference = model.reference
    assert reference and reference.errors
    bins = reference.bins(model.reading, rows, list(reference.errors.by_column))
    is_central = model.card.goal_metric.loss.quantile in (None, _MEDIAN)
    ends = reference.errors.predict_ends(predictions, bins, coverage, is_central=is_central)
    if reference.is_whole:  # this keeps every whole number that was inside
        ends = np.round(ends) + 0.0  # adding 0 turns -0 into 0
    if reference.is_never_negative:
        ends = np.maximum(ends, 0)
    if model.card.exposure:
        ends[rows[model.card.exposure].to_numpy() <= 0] = 0
    return ends


def _find_reasons(
    model: Model, rows: pd.DataFrame, answers: np.ndarray, classes: np.ndarray | None, count: int
) -> Reasons:
    columns = model.reading.attributes
    places, effects = model.explainer().effects(rows, answers, classes, count)
    reasons = Reasons(*(np.full(places.shape, None) for _ in range(3)))
    for place in np.unique(places[effects != 0]):
        column = columns[place]
        chosen = np.nonzero((places == place) & (effects != 0))
        reasons.columns[chosen] = column.name
        reasons.values[chosen] = np.array(_format_cells(column, rows[column.name].iloc[chosen[0]]), dtype=object)
        reasons.effects[chosen] = effects[chosen]
    return reasons


def check_options(model: Model, options: PredictOptions) -> None:
    """Raises a `MetalError` if the options ask for something that this model cannot give."""
    card = model.card
    if options.threshold is not None or options.top is not None:
        if card.task != "classification":
            raise MetalError(f"The model predicts amounts of {card.target!r}, so there is no class to flag rows for.")
        if model.positive is None:
            raise MetalError("The model has no positive class to flag rows for.", "Fit it again, naming that class")
        if options.threshold is not None and not model.gives_probabilities:
            raise MetalError(f"{card.algorithm} gives no probabilities for a threshold.", "Fit another algorithm")
        if model.gives == "labels":
            raise MetalError(f"{card.algorithm} does not put rows in order of likelihood.", "Fit another algorithm")
    if options.coverage is not None:
        if card.task == "classification":
            raise MetalError("Ranges are for amounts, and the model predicts classes.", "Use its probabilities")
        if not (model.reference and model.reference.errors):
            raise MetalError("The model keeps no held-out errors, which ranges need.", FIT_AGAIN)
        model.reference.errors.check_coverage(options.coverage)
    if options.reasons and not model.reference:
        raise MetalError("The model is from an earlier METAL, and lacks what reasons need.", FIT_AGAIN)


def _format_cells(column: ColumnReading, cells: pd.Series) -> list:
    """The cells as plain values, with None for a missing value."""
    if column.levels or column.is_text:
        return [cell if isinstance(cell, str) else None for cell in cells.tolist()]
    values = cells.to_numpy()
    if column.format.kind != "date":
        return plain_values(typed_amounts(values, column.format), column.format)
    return [text and text.removesuffix(" 00:00:00") for text in plain_values(values, column.format)]
