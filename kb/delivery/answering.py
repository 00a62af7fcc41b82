"""A model's answers to new rows, with all that was asked for beside them, a batch at a time."""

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


@dataclass(frozen=True, eq=False)
class Reasons:
    """A line for each row, the strongest reason first. Where fewer columns moved the answer, the rest is None."""

    columns: np.ndarray
    values: np.ndarray
    effects: np.ndarray


@dataclass(frozen=True, eq=False)
class Answered:
    """`predictions` are the classes' places, or else typed amounts, as are the low and high `ends` of their ranges."""

    kept: dict[str, list[str]]
    answers: np.ndarray
    predictions: np.ndarray
    ends: np.ndarray | None
    reasons: Reasons | None
    expected_gains: np.ndarray | None


class Answering:
    """Making one refuses what the model cannot give. Iterate once; `notes` are complete after that."""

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
        is_top = self._top_rows(self._options.top) if self._options.top else None
        start = 0
        for batch in self._rows:
            end = start + len(batch.attributes)
            yield answered(self._model, batch, self._options, None if is_top is None else is_top[start:end])
            start = end

    def _top_rows(self, count: int) -> np.ndarray:
        """This takes a pass of its own, since the last row may be the likeliest."""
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
    """The answers to one batch. `is_top` marks its rows that are among the likeliest of the whole table."""
    rows = batch.attributes
    answers = model.answers(rows)
    classes = None
    ends = None
    if model.reading.target.levels:
        predictions = _classes(model, options, answers, is_top)
        classes = predictions if model.positive is None else np.full(len(rows), model.positive)
    else:
        predictions, ends = _amounts(model, options, rows, answers)
    reasons = _reasons(model, rows, answers, classes, options.reasons) if options.reasons else None
    worth = model.card.worth if model.gives_probabilities else None
    gains = worth.gain * answers[:, model.positive] - worth.cost if worth else None
    return Answered(batch.kept, answers, predictions, ends, reasons, gains)


def _classes(model: Model, options: PredictOptions, answers: np.ndarray, is_flagged: np.ndarray | None) -> np.ndarray:
    if options.threshold is not None:
        is_flagged = answers[:, model.positive] >= options.threshold
    if is_flagged is None or model.positive is None:
        return decided(answers, model.class_weights)
    return with_flags(answers, model.class_weights, model.positive, is_flagged)


def _amounts(
    model: Model, options: PredictOptions, rows: pd.DataFrame, answers: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    form = model.reading.target.format
    reference = model.reference
    predictions = np.round(answers) if model.predicts_days else answers
    if not (options.coverage and reference and reference.errors):
        return typed_amounts(predictions, form), None
    bins = reference.bins(model.reading, rows, list(reference.errors.by_column))
    ends = reference.errors.ends(answers, bins, options.coverage)
    if model.predicts_days:  # inwards, which leaves the same days inside
        low = np.minimum(np.ceil(ends[:, 0]), predictions)
        high = np.maximum(np.floor(ends[:, 1]), predictions)
        ends = np.column_stack([low, high])
    if reference.is_never_negative:
        ends = np.maximum(ends, 0)
    return typed_amounts(predictions, form), typed_amounts(ends, form)


def _reasons(model: Model, rows: pd.DataFrame, answers: np.ndarray, classes: np.ndarray | None, count: int) -> Reasons:
    columns = model.reading.attributes
    places, effects = model.explainer().effects(rows, answers, classes, count)
    reasons = Reasons(*(np.full(places.shape, None) for _ in range(3)))
    for place in np.unique(places[effects != 0]):
        column = columns[place]
        chosen = np.nonzero((places == place) & (effects != 0))
        reasons.columns[chosen] = column.name
        reasons.values[chosen] = np.array(_cells(column, rows[column.name].iloc[chosen[0]]), dtype=object)
        reasons.effects[chosen] = effects[chosen]
    return reasons


def check_options(model: Model, options: PredictOptions) -> None:
    """Refuses what this model cannot give."""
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
        model.reference.errors.check(options.coverage)
    if options.reasons and not model.reference:
        raise MetalError("The model is from an earlier METAL, and lacks what reasons need.", FIT_AGAIN)


def _cells(column: ColumnReading, cells: pd.Series) -> list:
    """The cells as plain values, with None for a gap."""
    if column.levels or column.is_text:
        return [cell if isinstance(cell, str) else None for cell in cells.tolist()]
    values = cells.to_numpy()
    if column.format.kind != "date":
        return plain_values(typed_amounts(values, column.format), column.format)
    return [text and text.removesuffix(" 00:00:00") for text in plain_values(values, column.format)]
