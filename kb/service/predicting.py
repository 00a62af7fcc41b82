"""Predict a file of any size, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from kb.delivery.later_rows import LaterRows
from kb.delivery.predicting import BatchPredictions, PredictedBatch
from kb.delivery.quantities import plain_values
from kb.model import Model, load_model
from kb.types.criteria import PROFIT_UNITS, money, profit_base
from kb.types.predictions import PLAIN_PREDICTIONS, PredictOptions
from kb.types.request import ReadOptions
from solver.errors import MetalError, Note, Remedy
from solver.names import counted, quoted

__all__ = ["Model", "Predictions", "load_model"]


class Predictions:
    """A model's predictions for a file, as rows of plain values.

    Iterate once for a list of rows for each batch, in the file's order. `notes` are complete after that.
    A row has a cell for each name in `header`: those of `kept_names`, of `prediction_names` (the prediction, with any
    range, expected gain or mark as unsure), of `share_names` (the probability of each of `classes`), and of each of
    `reason_names`.
    """

    def __init__(
        self,
        model: Model,
        data: str,
        options: ReadOptions,
        keep: Sequence[str] = (),
        asked: PredictOptions = PLAIN_PREDICTIONS,
    ) -> None:
        predictor = model.predictor
        rows = LaterRows(predictor.reading, data, options, keep)
        self._predictor = predictor
        self._batches = BatchPredictions(predictor, rows, asked)
        self._n_flagged = 0
        self._flagged_weight = 0.0
        self._flagged_gain = 0.0
        self.n_rows = rows.n_rows
        self.classes = predictor.reading.target.levels if predictor.gives_probabilities else ()
        self.kept_names = rows.kept_names
        self.prediction_names = ["prediction", *(("low", "high") if asked.coverage else ())]
        self.prediction_names += ["expected_gain"] if predictor.card.worth and self.classes else []
        self.prediction_names += ["unsure"] if asked.sure else []
        self._sure = asked.sure
        self._n_unsure = 0
        self._weights = _read_weights(rows, predictor.card.weight) if "expected_gain" in self.prediction_names else None
        self.share_names = [f"p_{label}" for label in self.classes]
        n_columns = len(predictor.card.columns) + bool(predictor.reading.group)
        numbers = range(1, 1 + min(asked.reasons or 0, n_columns))
        self.reason_names = [(f"reason_{number}", f"value_{number}", f"effect_{number}") for number in numbers]
        self.header = [*self.kept_names, *self.prediction_names, *self.share_names]
        self.header += [name for names in self.reason_names for name in names]
        if twins := [name for name in self.kept_names if self.header.count(name) > 1]:
            cause = f"The output would have two columns called {quoted(twins[0])}."
            raise MetalError(cause, Remedy("Leave it out", "keep"))

    def __iter__(self) -> Iterator[list[tuple]]:
        start = 0
        for batch in self._batches:
            end = start + len(batch.decisions)
            if batch.expected_gains is not None:
                is_flagged = batch.decisions == self._predictor.positive
                self._n_flagged += int(is_flagged.sum())
                weights = np.ones(end - start) if self._weights is None else self._weights[start:end]
                self._flagged_weight += float(weights[is_flagged].sum())
                self._flagged_gain += float(weights[is_flagged] @ batch.expected_gains[is_flagged])
            if batch.is_unsure is not None:
                self._n_unsure += int(batch.is_unsure.sum())
            start = end
            yield list(zip(*self._columns(batch), strict=True))

    @property
    def notes(self) -> list[Note]:
        if self._predictor.card.task == "classification" and not self.classes:
            return [*self._batches.notes, Note(f"{self._predictor.card.algorithm} gives no probabilities.")]
        facts = [self._profit_sentence()] if "expected_gain" in self.prediction_names else []
        if self._sure and self._n_unsure < self.n_rows:
            facts.append(
                f"Unsure, and left to a person: {self._n_unsure:,} of {counted(self.n_rows, 'row')}. "
                f"Of the others, {100 * self._sure:g}% or more should be right."
            )
        return [*self._batches.notes, *(Note(fact, level="fact") for fact in facts)]

    def _profit_sentence(self) -> str:
        """What acting on the flagged rows is expected to bring, with rows weighted as in the model's report."""
        weight = self._predictor.card.weight
        lead = f"Acting on the {counted(self._n_flagged, 'flagged row')} is expected to make a profit of"
        if weight is None:
            return f"{lead} {money(self._flagged_gain)}."
        if self._weights is None:
            return (
                f"{lead} {money(self._flagged_gain)}, if each row counts once. The model's own figures count each as "
                f"much as its {quoted(weight)}, which this table does not give for all rows."
            )
        total_weight = self._weights.sum()
        return (
            f"{lead} {money(PROFIT_UNITS * self._flagged_gain / total_weight)} for every {profit_base(weight)} scored, "
            f"or {money(self._flagged_gain)} in all. They are {self._n_flagged / self.n_rows:.0%} of the rows, and "
            f"hold {self._flagged_weight / total_weight:.0%} of the weight."
        )

    def _columns(self, batch: PredictedBatch) -> Iterator[list]:
        """The batch's cells for each name in `header`."""
        target = self._predictor.reading.target
        yield from (batch.kept[name] for name in self.kept_names)
        if target.levels:
            yield [target.levels[at] for at in batch.decisions]
        else:
            for amounts in (batch.decisions, *(() if batch.ends is None else batch.ends.T)):
                yield plain_values(amounts, target.format, are_days=self._predictor.predicts_days)
        if batch.expected_gains is not None:
            yield batch.expected_gains.tolist()
        if batch.is_unsure is not None:
            yield batch.is_unsure.tolist()
        if self.classes:
            yield from batch.predictions.T.tolist()
        if reasons := batch.reasons:
            for slot in range(len(self.reason_names)):
                yield from (cells[:, slot].tolist() for cells in (reasons.columns, reasons.values, reasons.effects))


def _read_weights(rows: LaterRows, column: str | None) -> np.ndarray | None:
    """The new rows' weights, shape (rows,), or None unless every row has a usable one. Predictions need none."""
    with suppress(MetalError):
        weights = rows.goal_amounts(column) if column else None
        if weights is not None and (weights >= 0).all() and weights.any():
            return weights
    return None
