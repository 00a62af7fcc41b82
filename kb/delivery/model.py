"""A delivered model, as a scikit-learn estimator that finds its columns by name."""

import io
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from kb.delivery import model_file
from kb.delivery.answering import Answered, Answering, answered
from kb.delivery.destination import Destination
from kb.delivery.plain_row import plain_row
from kb.delivery.privacy import enclosing_ranges, made_up_rows, typed_rows, without_rare_levels
from kb.delivery.quantities import as_amounts
from kb.delivery.reasons import Explainer
from kb.delivery.reference import Reference, reference_of
from kb.delivery.serving import serving_copies
from kb.delivery.threads import one_thread
from kb.reading.applying import Batch, NewRows
from kb.steps.dealing import INDEPENDENT
from kb.steps.pipeline import TablePipeline
from kb.trials.decisions import class_weights, decided, threshold_of
from kb.trials.rows import Rows
from kb.types.card import Card
from kb.types.conversion import Conversion
from kb.types.datasets import now
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Evaluation
from kb.types.predictions import PLAIN_PREDICTIONS, PredictOptions
from kb.types.reading import Reading
from kb.types.request import NO_OPTIONS
from solver.names import joined

_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-9


class Model(BaseEstimator):
    """Its methods take a pandas or Polars frame, an Arrow table, a dict of columns, or the path of a file.

    It answers with the weighted mean of its `pipelines`, and `class_weights` are its decision rule. `card` says what it
    was trained on and how well it did, and `reference` sums up its training rows. Doubts about new rows come as
    warnings.
    """

    notes: tuple[str, ...] = ()
    _file: tuple[Card, bytes, list[str]] | None = None
    _serving: tuple[list, list] | None = None
    _explainer: tuple[Reference, Explainer] | None = None

    def __init__(
        self,
        pipelines: Sequence[TablePipeline],
        weights: Sequence[float],
        class_weights: Sequence[float],
        reading: Reading,
        card: Card,
        reference: Reference | None = None,
    ) -> None:
        self.pipelines = pipelines
        self.weights = weights
        self.class_weights = class_weights
        self.reading = reading
        self.card = card
        self.reference = reference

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
        return self.gives == "probabilities"

    @property
    def gives(self) -> str:
        """What its answers are: numbers, probabilities, margins or labels."""
        return self.pipelines[0].gives

    @property
    def positive(self) -> int | None:
        """The place of the class that matters."""
        levels = self.reading.target.levels
        return levels.index(self.card.positive) if self.card.positive in levels else None

    @property
    def predicts_days(self) -> bool:
        """Whether its target is a date with no time of day."""
        return self.reading.target.format.kind == "date" and bool(self.reference and self.reference.is_whole)

    def fit(self, X: object, y: Any, sample_weight: Any = None) -> Self:
        """Train the same pipelines afresh, as scikit-learn's tools do. The card's scores no longer hold, and go."""
        rows = pd.concat([batch.attributes for batch in NewRows(self.reading, X)])
        labels = self._learn_labels(np.asarray(y))
        n_classes = len(self.reading.target.levels)
        relation = INDEPENDENT if sample_weight is None else INDEPENDENT.weighted_by(np.asarray(sample_weight, float))
        untrained = [clone(each).set_params(n_classes=n_classes) for each in self.pipelines]
        self.pipelines_ = [each.fit(rows, labels, relation) for each in untrained]
        self.reading = without_rare_levels(self.reading, rows)
        untested = replace(self.card, scores={}, baseline={}, folds="", split=None, last_time=None, weight=None)
        untested = replace(untested, expected=None, expected_range=None, beats_baseline=None)
        self.card = replace(untested, rows=len(rows), rows_unused=0, ranges=enclosing_ranges(rows), trained_at=now())
        self.reference = reference_of(Rows(self.reading, rows, labels), self.reading)
        self._complete_card()
        return self

    def predict(self, X: object, *, threshold: float | None = None, top: int | None = None) -> np.ndarray:
        """A class, a number, a date or a duration for each row.

        The positive class goes by the model's own rule, or from a `threshold` on, or to the `top` likeliest rows.
        """
        batches = self._answered(X, PredictOptions(threshold, top))
        return self._as_labels(np.concatenate([batch.predictions for batch in batches]))

    def predict_range(self, X: object, coverage: float = COVERAGE) -> pd.DataFrame:
        """Each row's `prediction`, with a `low` and a `high` end between which this share of outcomes lies."""
        batches = self._answered(X, PredictOptions(coverage=coverage))
        low, high = np.concatenate([batch.ends for batch in batches if batch.ends is not None]).T
        predictions = np.concatenate([batch.predictions for batch in batches])
        return pd.DataFrame({"prediction": predictions, "low": low, "high": high})

    def reasons(self, X: object, count: int = 3) -> pd.DataFrame:
        """Up to `count` lines for each `row`, counted from 0: the `column`, `value` and `effect`, the strongest first.

        An effect is in the target's units, or in the probability of the positive class, or else of the predicted one.
        """
        found = [batch.reasons for batch in self._answered(X, PredictOptions(reasons=count)) if batch.reasons]
        columns = np.concatenate([each.columns for each in found])
        given = np.nonzero(pd.notna(columns))
        values = pd.Series(np.concatenate([each.values for each in found])[given], dtype=object)
        effects = np.concatenate([each.effects for each in found])[given].astype(float)
        return pd.DataFrame({"row": given[0], "column": columns[given], "value": values, "effect": effects})

    def evaluate(self, data: object, against: "str | Model | None" = None) -> Evaluation:
        """How it did on later rows, beside another model or a column of them. `kb.evaluate` also stores the outcome."""
        from kb.delivery.evaluating import Evaluator  # here, so that predicting does not wait for SciPy's statistics

        rival = (against.card.algorithm, against) if isinstance(against, Model) else against
        return Evaluator(self, data, NO_OPTIONS).evaluation(rival)

    def explainer(self) -> Explainer:
        """The explainer of a model that has a reference. It is made once."""
        assert self.reference is not None
        if self._explainer is None or self._explainer[0] is not self.reference:
            self._explainer = (self.reference, Explainer(self.answers, self.reading, self.reference.histograms))
        return self._explainer[1]

    def answers(self, rows: pd.DataFrame) -> np.ndarray:
        """For rows that are typed already: a number each, or a column for each class of the reading."""
        if self._serving is None or self._serving[0] is not self.pipelines_:
            self._serving = (self.pipelines_, serving_copies(self.pipelines_, are_ours=model_file.is_ours(self.card)))
        features: dict = {}
        with one_thread:
            answers = [each.answers(rows, features) for each in self._serving[1]]
        return np.average(answers, axis=0, weights=self.weights)

    def save(self, path: str | Path | Destination) -> list[str]:
        """Write the model file, and give the types that its reader must trust: those of an own algorithm."""
        if not isinstance(path, Destination):
            path = Destination(path, "model", reading=[self.reading.origin.location])
        content, strangers = self.as_file()
        with path.open() as file:
            file.write(content)
        return strangers

    def convert(self, path: str | Path | Destination) -> Conversion:
        """The inputs and outputs of the ONNX file that it writes. It refuses one that would answer otherwise."""
        from kb.delivery.onnx_file import converted  # here, so that predicting does not wait for it

        if not isinstance(path, Destination):
            path = Destination(path, "onnx", reading=[self.reading.origin.location])
        content, conversion = converted(self)
        with path.open() as file:
            file.write(content)
        return conversion

    def as_file(self) -> tuple[bytes, list[str]]:
        """The content of its file, and the types in it that a reader must trust. It is made once for each card."""
        if self._file is None or self._file[0] is not self.card:
            probe = made_up_rows(self.reading, self.card)
            reading = replace(self.reading, origin=replace(self.reading.origin, location=""))  # it may be handed on
            answers = self.answers_to_check(typed_rows(probe, reading)).tolist()
            rules = (tuple(self.weights), tuple(self.class_weights))
            reference = msgspec.to_builtins(self.reference)
            index = model_file.Index(self.card, reading, probe, answers, *rules, reference)
            content = io.BytesIO()
            strangers = model_file.write_model(content, index, self.pipelines_)
            self._file = (self.card, content.getvalue(), strangers)
        return self._file[1:]

    def answers_to_check(self, rows: pd.DataFrame) -> np.ndarray:
        """Those that a file holds, to be given again after an upgrade."""
        answers = self.answers(rows)
        return answers if self.gives_probabilities or answers.ndim == 1 else decided(answers, ())

    def _learn_labels(self, y: np.ndarray) -> np.ndarray:
        return as_amounts(y)

    def _as_labels(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def _answered(self, data: object, options: PredictOptions) -> list[Answered]:
        # A model without a reference is of format 1, whose steps need a frame.
        if options == PLAIN_PREDICTIONS and self.reference and (row := plain_row(data, self.reading, self.card)):
            return [answered(self, Batch(row, {}), options)]
        answering = Answering(self, NewRows(self.reading, data), options)
        batches = list(answering)
        for note in answering.notes:
            warnings.warn(note, stacklevel=3)
        return batches

    def _complete_card(self) -> None:
        """Have the card show what the model itself holds."""
        target = self.reading.target
        threshold = None
        if len(target.levels) == 2 and self.positive is not None and self.gives_probabilities:
            threshold = threshold_of(self.class_weights, self.positive)
        self.card = replace(self.card, threshold=threshold, predicts=None if target.levels else target.format.kind)


class Regressor(RegressorMixin, Model):
    def score(self, X: object, y: Any, sample_weight: Any = None) -> float:
        """R², also of dates and durations."""
        return r2_score(as_amounts(np.asarray(y)), as_amounts(self.predict(X)), sample_weight=sample_weight)


class Classifier(ClassifierMixin, Model):
    """`classes_` are sorted, as scikit-learn's scorers assume. The pipelines know each by its place in the reading."""

    @property
    def classes_(self) -> np.ndarray:
        return self._labels[self._order]

    @available_if(lambda model: model.gives_probabilities)
    def predict_proba(self, X: object) -> np.ndarray:
        return np.concatenate([batch.answers for batch in self._answered(X, PLAIN_PREDICTIONS)])[:, self._order]

    @available_if(lambda model: model.gives_probabilities and model.card.worth is not None)
    def expected_gain(self, X: object) -> np.ndarray:
        """What acting on each row is expected to bring: its probability times the gain, less the cost."""
        batches = self._answered(X, PLAIN_PREDICTIONS)
        return np.concatenate([batch.expected_gains for batch in batches if batch.expected_gains is not None])

    def _as_labels(self, predictions: np.ndarray) -> np.ndarray:
        return self._labels[predictions]

    @property
    def _labels(self) -> np.ndarray:
        return np.array(self.reading.labels, dtype=object if isinstance(self.reading.labels[0], str) else None)

    @property
    def _order(self) -> np.ndarray:
        return np.argsort(self._labels, kind="stable")

    def _learn_labels(self, y: np.ndarray) -> np.ndarray:
        labels = np.unique(y)
        if set(labels.tolist()) != set(self.reading.labels):  # else they keep their order, which directions refer to
            target = replace(self.reading.target, levels=tuple(map(str, labels)))
            self.reading = replace(self.reading, labels=tuple(labels.tolist()), target=target)
        codes = pd.Index(self.reading.labels).get_indexer(y)
        self.class_weights = class_weights(
            self.card.goal_metric, np.bincount(codes).tolist(), self.positive, self.gives
        )
        return codes


def fitted_model(
    pipelines: Sequence[TablePipeline],
    weights: Sequence[float],
    rule: Sequence[float],
    reading: Reading,
    card: Card,
    reference: Reference | None = None,
) -> Model:
    kind = Classifier if card.task == "classification" else Regressor
    model = kind(pipelines, weights, rule, reading, card, reference)
    model.pipelines_ = list(pipelines)
    model._complete_card()
    return model


def load_model(path: Path, trust: Collection[str] = ()) -> tuple[Model, list[str]]:
    """The model and notes on it. Under other library versions it must first give its stored answers again."""
    index, pipelines = model_file.read_model(path, trust)
    try:
        reference = msgspec.convert(index.reference, Reference) if index.reference else None
    except msgspec.ValidationError as error:
        raise model_file.not_a_model(path) from error
    model = fitted_model(pipelines, index.weights, index.class_weights, index.reading, index.card, reference)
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
