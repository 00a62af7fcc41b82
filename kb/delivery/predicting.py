"""A model's predictions for new rows, a batch at a time, with the flags, ranges and reasons that were asked for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kb.delivery.new_rows import CheckedRows
from kb.delivery.predictor import Predictor
from kb.delivery.quantities import plain_values, restore_type
from kb.delivery.sure_rows import find_sure_level, select_probabilities
from kb.delivery.word_reasons import find_strongest_words
from kb.reading.applying import Batch, NewRows
from kb.types.predictions import PredictOptions, SureLevel
from kb.types.reading import ColumnReading
from solver.errors import MetalError, Note, Remedy

FIT_AGAIN = "Fit it again"
_MEDIAN = 0.5
_ROUNDING = 1e-12
# More rows are unsure than in the test: by this share, which the final training can explain, and so many deviations.
_UNSURE_MARGIN = 0.1
_UNSURE_DEVIATIONS = 3


@dataclass(frozen=True, eq=False)
class Reasons:
    """The columns that moved each prediction most, with their values and effects, each of shape (rows, reasons).

    The strongest comes first. Where fewer columns had an effect, the rest is None. The value of a text is its
    strongest words.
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
    is_unsure: np.ndarray | None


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
        n_unsure = 0
        for batch in self._rows:
            end = start + len(batch.attributes)
            found = _predict_batch(self._predictor, batch, self._options, None if is_top is None else is_top[start:end])
            n_unsure += 0 if found.is_unsure is None else int(found.is_unsure.sum())
            yield found
            start = end
        if self._options.sure:
            self._own_notes += _note_unsure_rows(self._predictor, self._options.sure, n_unsure, start)

    def _find_top_rows(self, count: int) -> np.ndarray:
        """A mask of the `count` rows that are likeliest to be positive, of shape (rows,).

        It takes a pass of its own over the table, since the last row may be the likeliest.
        """
        predictor = self._predictor
        batches = CheckedRows(self._new_rows, predictor.card)
        scores = np.concatenate([predictor.predict(batch.attributes, batch.groups) for batch in batches])
        scores = scores[:, predictor.positive]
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
    predictions = predictor.blank_off_grid(rows, predictor.predict(rows, batch.groups))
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
    reasons = _find_reasons(predictor, batch, predictions, classes, options.reasons) if options.reasons else None
    worth = predictor.card.worth if predictor.gives_probabilities else None
    gains = worth.gain * predictions[:, predictor.positive] - worth.cost if worth else None
    is_unsure = _find_unsure_rows(predictor, predictions, decisions, options.sure) if options.sure else None
    return PredictedBatch(batch.kept, predictions, decisions, ends, reasons, gains, is_unsure)


def _list_sure_levels(predictor: Predictor) -> tuple[SureLevel, ...]:
    return predictor.reference.sure_levels if predictor.reference else ()


def _find_unsure_rows(predictor: Predictor, predictions: np.ndarray, classes: np.ndarray, rate: float) -> np.ndarray:
    """A mask of the rows to leave to a person, of shape (rows,). That is all of them if the rate is out of reach."""
    level = find_sure_level(_list_sure_levels(predictor), rate)
    return select_probabilities(predictions, classes) < (level.probability if level else np.inf)


def _note_unsure_rows(predictor: Predictor, rate: float, n_unsure: int, n_rows: int) -> list[Note]:
    """A caution if the rate is out of reach, or if so many rows are unsure that they are unlike the tested ones."""
    level = find_sure_level(_list_sure_levels(predictor), rate)
    if level is None:
        most = math.floor(1000 * max(each.least_rate for each in _list_sure_levels(predictor))) / 1000
        cause = f"Every row is unsure: the model's test shows no rows to be right {100 * rate:g}% of the time."
        return [Note(cause, Remedy(f"Ask for {100 * most:g}% at most, which it does show", "sure", f"{most:g}"))]
    expected = 1 - level.share
    margin = _UNSURE_MARGIN + _UNSURE_DEVIATIONS * math.sqrt(expected * level.share / n_rows)
    if n_unsure / n_rows <= expected + margin:
        return []
    cause = f"{n_unsure / n_rows:.0%} of these rows are unsure, against {expected:.0%} in the model's test."
    return [Note(f"{cause} They seem to be harder, so the rate may not hold for the others.", "Check a sample")]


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
    predictor: Predictor, batch: Batch, predictions: np.ndarray, classes: np.ndarray | None, count: int
) -> Reasons:
    rows = batch.attributes
    columns = predictor.reading.attributes
    if predictor.reading.group is None:
        places, effects = predictor.explainer.effects(rows, predictions, classes, count)
    else:
        places, effects = _find_effects_with_group(predictor, rows, predictions, classes, count)
        columns = (*columns, predictor.reading.group)
        rows = pd.concat([rows, batch.groups], axis=1)
    effects = np.nan_to_num(effects)  # a row without a prediction has no reasons
    reasons = Reasons(*(np.full(places.shape, None) for _ in range(3)))
    for place in np.unique(places[effects != 0]):
        column = columns[place]
        chosen = np.nonzero((places == place) & (effects != 0))
        reasons.columns[chosen] = column.name
        if column.is_text:
            explained = None if classes is None else classes[chosen[0]]
            cells = find_strongest_words(
                predictor.predict, rows.iloc[chosen[0]], column.name, explained, effects[chosen]
            )
        else:
            cells = _format_cells(column, rows[column.name].iloc[chosen[0]])
        reasons.values[chosen] = np.array(cells, dtype=object)
        reasons.effects[chosen] = effects[chosen]
    return reasons


def _find_effects_with_group(
    predictor: Predictor, rows: pd.DataFrame, predictions: np.ndarray, classes: np.ndarray | None, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """As the explainer's `effects`, with the group as one more column. Its effect is what it adds to a new group's."""
    as_new = predictor.predict(rows)
    places, effects = predictor.explainer.effects(rows, as_new, classes, count)
    of_group = predictions - as_new if classes is None else (predictions - as_new)[np.arange(len(rows)), classes]
    of_group[np.abs(of_group) < _ROUNDING] = 0
    places = np.column_stack([places, np.full(len(rows), len(predictor.reading.attributes))])
    effects = np.column_stack([effects, of_group])
    order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
    return np.take_along_axis(places, order, axis=1), np.take_along_axis(effects, order, axis=1)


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
    if options.sure is not None:
        if card.task != "classification":
            cause = f"The model predicts amounts of {card.target!r}, which are never simply right or wrong."
            raise MetalError(cause, Remedy("For how sure each is, ask for ranges", "coverage", "0.8"))
        if not predictor.gives_probabilities:
            raise MetalError(
                f"{card.algorithm} gives no probabilities to tell unsure rows by.", "Fit another algorithm"
            )
        if not _list_sure_levels(predictor):
            raise MetalError("The model keeps no rates from held-out rows, which marking unsure rows needs.", FIT_AGAIN)
    if options.reasons and not predictor.reference:
        raise MetalError("The model is from an earlier METAL, and lacks what reasons need.", FIT_AGAIN)


def _format_cells(column: ColumnReading, cells: pd.Series) -> list:
    """The cells as plain values, with None for a missing value."""
    if column.levels:
        return [cell if isinstance(cell, str) else None for cell in cells.tolist()]
    values = cells.to_numpy()
    if column.format.kind != "date":
        return plain_values(restore_type(values, column.format), column.format)
    return [text and text.removesuffix(" 00:00:00") for text in plain_values(values, column.format)]
