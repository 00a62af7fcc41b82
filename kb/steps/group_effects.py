"""A shrunken effect for each known group, on top of a model that was trained without the groups.

Later rows of a new group get that model's prediction. Those of a known group also get what its earlier rows showed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from kb.steps.features import LEAST_ROWS
from kb.types.losses import POISSON_DEVIANCE

Link = Literal["sum", "product", "odds"]  # how an effect joins a prediction

SHRINKAGES = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)  # in typical rows that show no effect
LEAST_GAIN = 0.01  # of the held-out loss
TINY = 1e-9
MOST_LOG_ODDS = 3  # one step of Newton's method overshoots beyond


@dataclass(frozen=True)
class GroupEffects:
    """`values` has the effects of each level of the reading's `group`. No number is predicted under `least`."""

    link: Link
    values: tuple[tuple[float, ...], ...]
    least: float | None = None

    @cached_property
    def table(self) -> np.ndarray:
        """The effects, of shape (levels + 1, outputs). The last line is for all other groups."""
        return np.pad(np.array(self.values), ((0, 1), (0, 0)))

    def is_known(self, groups: pd.Series) -> np.ndarray:
        return groups.cat.codes.between(0, len(self.values) - 1).to_numpy()

    def apply(self, predictions: np.ndarray, groups: pd.Series) -> np.ndarray:
        places = np.where(self.is_known(groups), groups.cat.codes, -1)
        moved = add_effects(self.link, predictions, self.table[places])
        return moved if self.least is None else np.maximum(moved, self.least)


@dataclass(frozen=True, eq=False)
class GroupedErrors:
    """Rows with their `predictions` and `truth`. `groups` numbers each one's group from 0, or is negative for none."""

    link: Link
    predictions: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    def choose_shrinkage(self) -> float | None:
        """The shrinkage at which a group's other rows best correct each held-out row; None if they hardly do."""
        losses = [self._loss(self.correct_by_other_rows(shrinkage)) for shrinkage in SHRINKAGES]
        pays = min(losses) < (1 - LEAST_GAIN) * self._loss(self.predictions)
        return SHRINKAGES[int(np.argmin(losses))] if pays else None

    def fit_effects(self, shrinkage: float) -> np.ndarray:
        """Each group's effects, of shape (groups + 1, outputs). They are 0 for a small group, and in the last line."""
        errors, information = self._split_errors()
        return self._sum_by_group(errors) / (self._sum_by_group(information) + shrinkage * information.mean(0) + TINY)

    def correct_by_other_rows(self, shrinkage: float) -> np.ndarray:
        """The predictions with the effects that the other rows of each one's group give."""
        errors, information = self._split_errors()
        places = np.maximum(self.groups, -1)
        is_known = self._count_rows()[places, None] >= LEAST_ROWS
        of_others = is_known * (self._sum_by_group(errors)[places] - errors)
        known = is_known * (self._sum_by_group(information)[places] - information)
        return add_effects(self.link, self.predictions, of_others / (known + shrinkage * information.mean(0) + TINY))

    def _split_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted error, and how much it tells of an effect. Both have the shape (rows, outputs)."""
        predictions = self.predictions.reshape(len(self.truth), -1)
        truth = np.eye(predictions.shape[1])[self.truth] if self.link == "odds" else self.truth[:, None]
        information = {
            "sum": np.ones_like(predictions),
            "product": predictions,
            "odds": predictions * (1 - predictions),
        }
        return self.weights[:, None] * (truth - predictions), self.weights[:, None] * information[self.link]

    def _count_rows(self) -> np.ndarray:
        return np.bincount(self.groups[(self.groups >= 0) & (self.weights > 0)], minlength=self.groups.max() + 2)

    def _sum_by_group(self, values: np.ndarray) -> np.ndarray:
        is_large = self._count_rows() >= LEAST_ROWS
        has_group = self.groups >= 0
        sums = [np.bincount(self.groups[has_group], column[has_group], len(is_large)) for column in values.T]
        return np.column_stack(sums) * is_large[:, None]

    def _loss(self, predictions: np.ndarray) -> float:
        if self.link == "odds":
            return float(self.weights @ -np.log(predictions[np.arange(len(self.truth)), self.truth] + TINY))
        if self.link == "product":
            return float(self.weights @ POISSON_DEVIANCE.of_rows(np.maximum(self.truth, 0), predictions))
        return float(self.weights @ (predictions - self.truth) ** 2)


def add_effects(link: Link, predictions: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """The predictions with each row's effects, which have the shape (rows, outputs)."""
    if link == "sum":
        return predictions + effects[:, 0]
    if link == "product":
        return predictions * (1 + effects[:, 0])
    odds = predictions * as_odds_factors(effects)
    return odds / odds.sum(axis=1, keepdims=True)


def as_odds_factors(effects: np.ndarray) -> np.ndarray:
    """What each class's probability is multiplied by. One class's error is the others' too, so each takes a share."""
    n_classes = effects.shape[1]
    return np.exp(np.clip(effects, -MOST_LOG_ODDS, MOST_LOG_ODDS) * (n_classes - 1) / n_classes)
