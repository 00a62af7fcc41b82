"""Predict a file of any size, a batch at a time."""

from collections.abc import Iterator, Sequence

from kb.delivery.model import Model, load_model
from kb.delivery.new_rows import CheckedRows
from kb.reading.applying import NewRows
from kb.trials.decisions import decided
from kb.types.request import ReadOptions
from solver.errors import MetalError, Remedy
from solver.names import quoted

__all__ = ["Model", "Predictions", "load_model"]


class Predictions:
    """Iterate once for a list of rows for each batch, in the file's order. `notes` are complete after that.

    A row holds the kept cells, the prediction and, if `classes` is not empty, the probability of each.
    """

    def __init__(self, model: Model, data: str, options: ReadOptions, keep: Sequence[str] = ()) -> None:
        rows = NewRows(model.reading, data, options, keep)
        self._model, self._rows = model, CheckedRows(rows, model.card)
        self.kept_names, self.n_rows = rows.kept_names, rows.n_rows
        self.classes = model.reading.target.levels if model.gives_probabilities else ()
        self.header = [*self.kept_names, "prediction", *(f"p_{label}" for label in self.classes)]
        if twins := [name for name in self.kept_names if self.header.count(name) > 1]:
            cause = f"The output would have two columns called {quoted(twins[0])}."
            raise MetalError(cause, Remedy("Leave it out", "keep"))

    def __iter__(self) -> Iterator[list[tuple]]:
        model, labels = self._model, self._model.reading.target.levels
        for batch in self._rows:
            answers = model.answers(batch.attributes)
            shares = answers.T.tolist() if self.classes else []
            predictions = [labels[at] for at in decided(answers, model.class_weights)] if labels else answers.tolist()
            yield list(zip(*(batch.kept[name] for name in self.kept_names), predictions, *shares, strict=True))

    @property
    def notes(self) -> list[str]:
        if self._model.card.task == "classification" and not self.classes:
            return [*self._rows.notes, f"{self._model.card.algorithm} gives no probabilities."]
        return self._rows.notes
