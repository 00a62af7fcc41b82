"""A delivered model, as a scikit-learn estimator that finds its columns by name."""

import io
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.metaestimators import available_if

from kb.delivery import model_file
from kb.delivery.destination import Destination
from kb.delivery.new_rows import CheckedRows
from kb.delivery.privacy import enclosing_ranges, made_up_rows, typed_rows, without_rare_levels
from kb.delivery.threads import one_thread
from kb.reading.applying import NewRows
from kb.steps.pipeline import TablePipeline
from kb.trials.decisions import class_weights, decided
from kb.types.card import Card
from kb.types.datasets import now
from kb.types.metrics import METRICS
from kb.types.reading import Reading
from solver.names import joined

_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-9


class Model(BaseEstimator):
    """Its methods take a pandas or Polars frame, an Arrow table, a dict of columns, or the path of a file.

    It answers with the weighted mean of its `pipelines`, and `class_weights` are its decision rule. `card` says what it
    was trained on and how well it did. Doubts about new rows come as warnings.
    """

    notes: tuple[str, ...] = ()
    _file: tuple[Card, bytes, list[str]] | None = None

    def __init__(
        self,
        pipelines: Sequence[TablePipeline],
        weights: Sequence[float],
        class_weights: Sequence[float],
        reading: Reading,
        card: Card,
    ) -> None:
        self.pipelines = pipelines
        self.weights = weights
        self.class_weights = class_weights
        self.reading = reading
        self.card = card

    def __repr__(self, *_: object) -> str:
        card = self.card
        return f"<METAL model: {card.algorithm} predicts {card.target!r} from {len(card.columns)} columns>"

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.card.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.card.columns)

    @property
    def gives_probabilities(self) -> bool:
        return self.pipelines[0].gives == "probabilities"

    def fit(self, X: object, y: Any) -> Self:
        """Train the same pipelines afresh, as scikit-learn's tools do. The card's scores no longer hold, and go."""
        rows = pd.concat([batch.attributes for batch in NewRows(self.reading, X)])
        labels = self._learn_labels(np.asarray(y))
        n_classes = len(self.reading.target.levels)
        self.pipelines_ = [clone(each).set_params(n_classes=n_classes).fit(rows, labels) for each in self.pipelines]
        self.reading = without_rare_levels(self.reading, rows)
        untested = replace(self.card, scores={}, baseline={}, folds="", split=None)
        untested = replace(untested, expected=None, expected_range=None, beats_baseline=None)
        self.card = replace(untested, rows=len(rows), rows_unused=0, ranges=enclosing_ranges(rows), trained_at=now())
        return self

    def predict(self, X: object) -> np.ndarray:
        return self._read_and_answer(X)

    def answers(self, rows: pd.DataFrame) -> np.ndarray:
        """For rows that are typed already: a number each, or a column for each class of the reading."""
        with one_thread:
            return np.average([each.answers(rows) for each in self.pipelines_], axis=0, weights=self.weights)

    def save(self, path: str | Path | Destination) -> list[str]:
        """Write the model file, and give the types that its reader must trust: those of an own algorithm."""
        if not isinstance(path, Destination):
            path = Destination(path, "model", reading=[self.reading.origin.location])
        content, strangers = self.as_file()
        with path.open() as file:
            file.write(content)
        return strangers

    def as_file(self) -> tuple[bytes, list[str]]:
        """The content of its file, and the types in it that a reader must trust. It is made once for each card."""
        if self._file is None or self._file[0] is not self.card:
            probe = made_up_rows(self.reading, self.card)
            reading = replace(self.reading, origin=replace(self.reading.origin, location=""))  # it may be handed on
            answers = self.answers_to_check(typed_rows(probe, reading)).tolist()
            index = model_file.Index(self.card, reading, probe, answers, tuple(self.weights), tuple(self.class_weights))
            content = io.BytesIO()
            strangers = model_file.write_model(content, index, self.pipelines_)
            self._file = (self.card, content.getvalue(), strangers)
        return self._file[1:]

    def answers_to_check(self, rows: pd.DataFrame) -> np.ndarray:
        """Those that a file holds, to be given again after an upgrade."""
        answers = self.answers(rows)
        return answers if self.gives_probabilities or answers.ndim == 1 else decided(answers, ())

    def _learn_labels(self, y: np.ndarray) -> np.ndarray:
        return y.astype(float)

    def _read_and_answer(self, data: object) -> np.ndarray:
        rows = CheckedRows(NewRows(self.reading, data), self.card)
        answers = np.concatenate([self.answers(batch.attributes) for batch in rows])
        for note in rows.notes:
            warnings.warn(note, stacklevel=3)
        return answers


class Regressor(RegressorMixin, Model):
    pass


class Classifier(ClassifierMixin, Model):
    """`classes_` are sorted, as scikit-learn's scorers assume. The pipelines know each by its place in the reading."""

    @property
    def classes_(self) -> np.ndarray:
        return self._labels[self._order]

    def predict(self, X: object) -> np.ndarray:
        return self._labels[decided(self._read_and_answer(X), self.class_weights)]

    @available_if(lambda model: model.gives_probabilities)
    def predict_proba(self, X: object) -> np.ndarray:
        return self._read_and_answer(X)[:, self._order]

    @property
    def _labels(self) -> np.ndarray:
        return np.array(self.reading.labels, dtype=object if isinstance(self.reading.labels[0], str) else None)

    @property
    def _order(self) -> np.ndarray:
        return np.argsort(self._labels, kind="stable")

    def _learn_labels(self, y: np.ndarray) -> np.ndarray:
        labels, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        target = replace(self.reading.target, levels=tuple(map(str, labels)))
        self.reading = replace(self.reading, labels=tuple(labels.tolist()), target=target)
        self.class_weights = class_weights(METRICS[self.card.metric], sizes.tolist(), self.pipelines[0].gives)
        return codes


def fitted_model(
    pipelines: Sequence[TablePipeline], weights: Sequence[float], rule: Sequence[float], reading: Reading, card: Card
) -> Model:
    kind = Classifier if card.task == "classification" else Regressor
    model = kind(pipelines, weights, rule, reading, card)
    model.pipelines_ = list(pipelines)
    return model


def load_model(path: Path, trust: Collection[str] = ()) -> tuple[Model, list[str]]:
    """The model and notes on it. Under other library versions it must first give its stored answers again."""
    index, pipelines = model_file.read_model(path, trust)
    model = fitted_model(pipelines, index.weights, index.class_weights, index.reading, index.card)
    if not (clash := model_file.version_clash(path, index.card)):
        return model, []
    try:
        answers = model.answers_to_check(typed_rows(index.probe, index.reading))
        np.testing.assert_allclose(answers, index.answers, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE)
    except Exception as error:
        raise clash from error
    made_with = joined([f"{name} {number}" for name, number in model_file.other_versions(index.card).items()])
    note = f"{path} was made with {made_with}. With the versions here it gives the same answers on its test rows."
    return model, [note]
