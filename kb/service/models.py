"""A delivered model, as a scikit-learn estimator that finds its columns by name."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.metaestimators import available_if

from kb.characteristics.sample import as_numbers
from kb.delivery import model_file
from kb.delivery.new_rows import CheckedRows
from kb.reading.applying import NewRows
from kb.service.destination import Destination
from kb.types.card import Card
from kb.types.datasets import now
from kb.types.reading import ColumnReading, Reading
from solver.names import joined

_PROBE_ROWS = 8


class Model(BaseEstimator):
    """Its methods take a pandas or Polars frame, an Arrow table, a dict of columns, or the path of a file.

    `card` says what it was trained on and how well it did. Doubts about new rows come as warnings.
    """

    notes: tuple[str, ...] = ()

    def __init__(self, pipeline: Any, reading: Reading, card: Card) -> None:
        self.pipeline, self.reading, self.card = pipeline, reading, card

    def __repr__(self, *_: object) -> str:
        return (
            f"<METAL model: {self.card.algorithm} predicts {self.card.target!r} from {len(self.card.columns)} columns>"
        )

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.card.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.card.columns)

    def fit(self, X: object, y: Any) -> Self:
        """Train the same pipeline afresh, as scikit-learn's tools do. The card's scores no longer hold, and go."""
        rows = pd.concat([batch.attributes for batch in NewRows(self.reading, X)])
        self.pipeline_ = clone(self.pipeline).fit(rows, self._encoded(np.asarray(y)))
        untested = replace(self.card, scores={}, baseline={}, folds="", expected=None)
        self.card = replace(untested, rows=len(rows), rows_unused=0, ranges=numeric_ranges(rows), trained_at=now())
        return self

    def predict(self, X: object) -> np.ndarray:
        return self._apply(self.answers, X)

    def answers(self, rows: pd.DataFrame) -> np.ndarray:
        """For rows that are typed already: numbers, or places among the classes."""
        with warnings.catch_warnings(action="ignore"):  # the libraries' warnings are about their inner arrays
            return np.asarray(self.pipeline_.predict(rows), dtype=float).reshape(len(rows))

    def save(self, path: str | Path | Destination) -> list[str]:
        """Write the model file, and give the types that its reader must trust: those of an own algorithm."""
        probe = _probe(self.reading, self.card)
        reading = replace(self.reading, origin=replace(self.reading.origin, location=""))  # the file may be handed on
        index = model_file.Index(self.card, reading, probe, self._on_probe(probe))
        own_file = self.reading.origin.location
        with (path if isinstance(path, Destination) else Destination(path, reading=[own_file])).open() as file:
            return model_file.write_model(file, index, self.pipeline_)

    def _on_probe(self, probe: Mapping[str, list]) -> list:
        rows = _typed(probe, self.reading)
        return (self.shares(rows) if hasattr(self, "predict_proba") else self.answers(rows)).tolist()

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        return y.astype(float)

    def _apply(self, method: Callable[[pd.DataFrame], np.ndarray], data: object) -> np.ndarray:
        rows = CheckedRows(NewRows(self.reading, data), self.card)
        answers = np.concatenate([method(batch.attributes) for batch in rows])
        for note in rows.notes:
            warnings.warn(note, stacklevel=3)
        return answers


class Regressor(RegressorMixin, Model):
    pass


class Classifier(ClassifierMixin, Model):
    """The pipeline knows each class by its place in `classes_`."""

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.reading.labels, dtype=object if isinstance(self.reading.labels[0], str) else None)

    def predict(self, X: object) -> np.ndarray:
        return self.classes_[self._apply(self.answers, X).astype(int)]

    @available_if(lambda model: hasattr(model.pipeline, "predict_proba"))
    def predict_proba(self, X: object) -> np.ndarray:
        return self._apply(self.shares, X)

    def shares(self, rows: pd.DataFrame) -> np.ndarray:
        """The probabilities for rows that are typed already."""
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(self.pipeline_.predict_proba(rows), dtype=float)

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        labels, codes = np.unique(y, return_inverse=True)
        self.reading = replace(self.reading, labels=tuple(labels.tolist()))
        self.reading = replace(self.reading, target=replace(self.reading.target, levels=tuple(map(str, labels))))
        return codes


def fitted_model(pipeline: Any, reading: Reading, card: Card) -> Model:
    model = (Classifier if card.task == "classification" else Regressor)(pipeline, reading, card)
    model.pipeline_ = pipeline
    return model


def load_model(path: Path, trust: Collection[str] = ()) -> tuple[Model, list[str]]:
    """The model and notes on it. Under other library versions it must first give its stored answers again."""
    index = model_file.read_index(path)
    with warnings.catch_warnings(action="ignore"):  # each library would warn of versions in its own words
        model = fitted_model(model_file.read_pipeline(path, index.card, trust), index.reading, index.card)
    if not (clash := model_file.version_clash(path, index.card)):
        return model, []
    try:
        np.testing.assert_allclose(model._on_probe(index.probe), index.answers, rtol=1e-5, atol=1e-9)
    except Exception as error:
        raise clash from error
    made_with = joined([f"{name} {number}" for name, number in model_file.other_versions(index.card).items()])
    return model, [
        f"{path} was made with {made_with}. With the versions here it gives the same answers on its test rows."
    ]


def numeric_ranges(attributes: pd.DataFrame) -> dict[str, tuple[float, float]]:
    columns = {name: as_numbers(column.dropna()) for name, column in attributes.items() if column.dtype.kind in "fM"}
    return {name: (float(values.min()), float(values.max())) for name, values in columns.items() if len(values)}


def _probe(reading: Reading, card: Card) -> dict[str, list]:
    """Rows drawn from the levels and the ranges, so that they hold nobody's data."""
    random = np.random.RandomState(0)
    return {
        column.name: [column.levels[at] for at in random.randint(len(column.levels), size=_PROBE_ROWS)]
        if column.levels
        else np.quantile(card.ranges.get(column.name, [0]), random.uniform(size=_PROBE_ROWS)).tolist()
        for column in reading.attributes
    }


def _typed(probe: Mapping[str, list], reading: Reading) -> pd.DataFrame:
    def typed(column: ColumnReading) -> object:
        if column.levels:
            return pd.Categorical(probe[column.name], column.levels)
        if column.is_text:
            return np.array(list(map(str, probe[column.name])), dtype=object)
        values = np.array(probe[column.name])
        return (values * 86_400e6).astype("datetime64[us]") if column.format.kind == "date" else values

    return pd.DataFrame({column.name: typed(column) for column in reading.attributes})
