"""A delivered model, as a scikit-learn estimator that finds its columns by name. It is thin over a `Predictor`."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from kb.delivery.onnx_file import convert_predictor
from kb.delivery.predicting import BatchPredictions, PredictedBatch
from kb.delivery.predictor import Predictor
from kb.delivery.quantities import as_amounts
from kb.delivery.refitting import refit_predictor
from kb.delivery.saving import PackedModel, load_predictor, pack_predictor
from kb.destination import Destination
from kb.reading.applying import NewRows
from kb.types.card import Card
from kb.types.conversion import Conversion
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Evaluation
from kb.types.predictions import PLAIN_PREDICTIONS, PredictOptions
from kb.types.refresh import Refresh
from kb.types.request import NO_OPTIONS
from kb.types.runs import FIT_LIMITS
from solver.errors import Note


class Model(BaseEstimator):
    """A trained model. Its methods take a pandas or Polars frame, an Arrow table, a dict of columns, or a file's path.

    `card` says what it was trained on and how well it did. Doubts about new rows come as warnings.
    """

    notes: tuple[Note, ...] = ()

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def __repr__(self, *_: object) -> str:
        card = self.card
        return f"<METAL model: {card.algorithm} predicts {card.target!r} from {len(card.columns)} columns>"

    @property
    def card(self) -> Card:
        return self.predictor.card

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.card.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.card.columns)

    @cached_property
    def packed(self) -> PackedModel:
        """The content of its model file, which is made only once."""
        return pack_predictor(self.predictor)

    def fit(self, X: object, y: Any, sample_weight: Any = None) -> Self:
        """The model itself, trained afresh on these rows, as scikit-learn's tools need. The card loses its scores."""
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        self.predictor = refit_predictor(self.predictor, X, np.asarray(y), weights)
        self.is_fitted_ = True
        self.__dict__.pop("packed", None)
        return self

    def predict(self, X: object, *, threshold: float | None = None, top: int | None = None) -> np.ndarray:
        """A class, a number, a date or a duration for each row.

        The positive class goes by the model's own rule, or from a `threshold` on, or to the `top` likeliest rows.
        """
        batches = self._predict_batches(X, PredictOptions(threshold, top))
        return self._as_labels(np.concatenate([batch.decisions for batch in batches]))

    def predict_range(self, X: object, coverage: float = COVERAGE) -> pd.DataFrame:
        """Each row's `prediction`, with a `low` and a `high` end between which this share of outcomes lies."""
        batches = self._predict_batches(X, PredictOptions(coverage=coverage))
        low, high = np.concatenate([batch.ends for batch in batches if batch.ends is not None]).T
        predictions = np.concatenate([batch.decisions for batch in batches])
        return pd.DataFrame({"prediction": predictions, "low": low, "high": high})

    def is_unsure(self, X: object, sure: float) -> np.ndarray:
        """A mask of the rows to leave to a person, so that the others' classes are right at the rate `sure`."""
        batches = self._predict_batches(X, PredictOptions(sure=sure))
        return np.concatenate([batch.is_unsure for batch in batches if batch.is_unsure is not None])

    def reasons(self, X: object, count: int = 3) -> pd.DataFrame:
        """Up to `count` lines for each `row`, counted from 0: the `column`, `value` and `effect`, the strongest first.

        An effect is in the target's units, or in the probability of the positive class, or else of the predicted one.
        The value of a text is its strongest words.
        """
        found = [batch.reasons for batch in self._predict_batches(X, PredictOptions(reasons=count)) if batch.reasons]
        columns = np.concatenate([each.columns for each in found])
        given = np.nonzero(pd.notna(columns))
        values = pd.Series(np.concatenate([each.values for each in found])[given], dtype=object)
        effects = np.concatenate([each.effects for each in found])[given].astype(float)
        return pd.DataFrame({"row": given[0], "column": columns[given], "value": values, "effect": effects})

    def evaluate(self, data: object, against: "str | Model | None" = None) -> Evaluation:
        """How it did on later rows, beside another model or a column of them. `kb.evaluate` also stores the outcome."""
        from kb.review.panels import open_review  # here, so that predicting does not wait for SciPy's statistics

        rival = (against.card.algorithm, against.predictor) if isinstance(against, Model) else against
        return open_review(self.predictor, data, NO_OPTIONS).evaluate(rival)

    def refresh(self, data: object, *, accept_changes: bool = False) -> Refresh:
        """How a refresh on the grown table ended. If it is `replaced`, this object is the new model; no file changes.

        `kb.refresh` works on a model's file, can race again, and stores the outcome.
        """
        from kb.refreshing.deciding import decide_refresh  # here, so that predicting does not wait for training's code
        from kb.workers.workers import Workers

        with Workers(FIT_LIMITS) as workers:
            decision = decide_refresh(self.predictor, data, NO_OPTIONS, workers, accept_changes=accept_changes)
        limit = self.predictor.preferences.most_disparity if self.predictor.preferences else None
        if decision.challenger and (breach := decision.challenger.card.find_disparity_breach(limit)):
            return replace(decision.result, replaced=False, card=self.card, notes=(Note(breach),))
        if decision.challenger:
            self.predictor = decision.challenger
            self.notes = decision.result.notes
            self.__dict__.pop("packed", None)
        return decision.result

    def save(self, path: str | Path | Destination) -> list[str]:
        """The types that a reader must trust, those of an own algorithm, once the model file is written."""
        with self._destination(path, "model").open() as file:
            file.write(self.packed.content)
        return self.packed.unknown_types

    def convert(self, path: str | Path | Destination) -> Conversion:
        """The inputs and outputs of the ONNX file that it writes. It refuses one that would predict otherwise."""
        destination = self._destination(path, "onnx")
        content, conversion = convert_predictor(self.predictor)
        with destination.open() as file:
            file.write(content)
        return conversion

    def _destination(self, path: str | Path | Destination, kind: Any) -> Destination:
        if isinstance(path, Destination):
            return path
        return Destination(path, kind, reading=[self.predictor.reading.origin.location])

    def _as_labels(self, decisions: np.ndarray) -> np.ndarray:
        return decisions

    def _predict_batches(self, data: object, options: PredictOptions) -> list[PredictedBatch]:
        predictions = BatchPredictions(self.predictor, NewRows(self.predictor.reading, data), options)
        batches = list(predictions)
        for note in predictions.notes:
            warnings.warn(note, stacklevel=3)
        return batches


class Regressor(RegressorMixin, Model):
    def score(self, X: object, y: Any, sample_weight: Any = None) -> float:
        """R², also of dates and durations."""
        return r2_score(as_amounts(np.asarray(y)), as_amounts(self.predict(X)), sample_weight=sample_weight)


class Classifier(ClassifierMixin, Model):
    """`classes_` are sorted, as scikit-learn's scorers assume. The predictor knows each by its index in the reading."""

    @property
    def classes_(self) -> np.ndarray:
        return self._labels[self._order]

    @available_if(lambda model: model.predictor.gives_probabilities)
    def predict_proba(self, X: object) -> np.ndarray:
        batches = self._predict_batches(X, PLAIN_PREDICTIONS)
        return np.concatenate([batch.predictions for batch in batches])[:, self._order]

    @available_if(lambda model: model.predictor.gives_probabilities and model.card.worth is not None)
    def expected_gain(self, X: object) -> np.ndarray:
        """What acting on each row is expected to bring: its probability times the gain, less the cost."""
        batches = self._predict_batches(X, PLAIN_PREDICTIONS)
        return np.concatenate([batch.expected_gains for batch in batches if batch.expected_gains is not None])

    def _as_labels(self, decisions: np.ndarray) -> np.ndarray:
        return self._labels[decisions]

    @property
    def _labels(self) -> np.ndarray:
        labels = self.predictor.reading.labels
        return np.array(labels, dtype=object if isinstance(labels[0], str) else None)

    @property
    def _order(self) -> np.ndarray:
        return np.argsort(self._labels, kind="stable")


def wrap_predictor(predictor: Predictor) -> Model:
    """The classifier or the regressor over this predictor."""
    model = Classifier(predictor) if predictor.card.task == "classification" else Regressor(predictor)
    model.is_fitted_ = True  # as scikit-learn tells it from a clone
    return model


def load_model(path: Path, trust: Collection[str] = ()) -> tuple[Model, list[Note]]:
    """The model in a file, and notes on it."""
    predictor, notes = load_predictor(path, trust)
    return wrap_predictor(predictor), notes
