"""A trained model as plain parts. Predicting, reviewing, saving and converting each take one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kb.delivery.reasons import Explainer
from kb.delivery.reference import Reference
from kb.delivery.threads import one_thread
from kb.forecasting.summary import PanelSummary
from kb.steps.decisions import DecisionRule
from kb.steps.group_effects import GroupEffects
from kb.steps.pipeline import predict_blend
from kb.types.card import Card
from kb.types.profiles import Profile
from kb.types.reading import Reading


@dataclass(frozen=True, eq=False)
class Predictor:
    """It predicts the mean of its `pipelines` under their `weights`, and decides by its `rule`.

    `reading` says how to read new rows, and `card` what it was trained on and how well it did. `reference` sums up its
    training rows; a model file of format 1 has none. A forecaster of series also has the summary of its `panel`.
    `preferences` are those under which it was chosen, for a refresh to keep to. `group_effects` are for the levels of
    the reading's `group`.
    """

    pipelines: Sequence[Any]
    weights: Sequence[float]
    rule: DecisionRule
    reading: Reading
    card: Card
    reference: Reference | None = None
    panel: PanelSummary | None = None
    preferences: Profile | None = None
    group_effects: GroupEffects | None = None

    def __post_init__(self) -> None:
        """The card repeats the threshold and the kind of target, so those are always taken from the model itself."""
        target = self.reading.target
        threshold = None
        if len(target.levels) == 2 and self.positive is not None and self.gives_probabilities:
            threshold = self.rule.threshold(self.positive)
        card = replace(self.card, threshold=threshold, predicts=None if target.levels else target.format.kind)
        object.__setattr__(self, "card", card)

    @property
    def kind(self) -> str:
        """What its predictions are: numbers, probabilities, margins or labels."""
        return self.pipelines[0].kind

    @property
    def gives_probabilities(self) -> bool:
        return self.kind == "probabilities"

    @property
    def positive(self) -> int | None:
        """The index of the class that matters."""
        levels = self.reading.target.levels
        return levels.index(self.card.positive) if self.card.positive in levels else None

    @property
    def predicts_days(self) -> bool:
        """Whether its target is a date with no time of day."""
        return self.reading.target.format.kind == "date" and bool(self.reference and self.reference.is_whole)

    @cached_property
    def explainer(self) -> Explainer:
        """The explainer of a model that has a reference."""
        assert self.reference is not None
        return Explainer(self.predict, self.reading, self.reference.histograms)

    def predict(self, rows: pd.DataFrame, groups: pd.Series | None = None) -> np.ndarray:
        """For rows that have been read: numbers, of shape (rows,), or else a column for each class of the reading."""
        with one_thread:
            predictions = predict_blend(self.pipelines, self.weights, rows)
        predictions = self.add_group_effects(predictions, groups)
        return self.finish_numbers(predictions) if self.kind == "numbers" else predictions

    def add_group_effects(self, predictions: np.ndarray, groups: pd.Series | None) -> np.ndarray:
        """The predictions for rows of these groups. With None, all are taken to be new ones."""
        return (
            predictions if groups is None or not self.group_effects else self.group_effects.apply(predictions, groups)
        )

    def finish_numbers(self, predictions: np.ndarray) -> np.ndarray:
        """The pipelines' numbers under the rule, and within a panel's bounds."""
        numbers = self.rule.numbers(predictions)
        return np.clip(numbers, *self.panel.bounds) if self.panel else numbers

    def blank_off_grid(self, rows: pd.DataFrame, predictions: np.ndarray) -> np.ndarray:
        """The predictions, with NaN for each row whose time names no period of a panel's calendar."""
        return np.where(self.panel.names_period(rows), predictions, np.nan) if self.panel else predictions
