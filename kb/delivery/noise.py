"""A score on later rows, with how far luck could have moved it: by the jackknife, over blocks of related rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kb.delivery.clusters import stretches
from kb.steps.dealing import Relation
from kb.trials.decisions import decided
from kb.trials.scoring import score_of_labels
from kb.types.metrics import Metric

_BLOCKS = 40
_STRETCHES = 6  # few, since neighbouring stretches share their luck too


@dataclass(frozen=True, eq=False)
class Scorer:
    """Anything that answers: a model, the baseline or a client's column. `gives` is as a pipeline's.

    `row_weights` say how much each row counts, if they differ.
    """

    answers: np.ndarray
    gives: str
    class_weights: tuple[float, ...] = ()
    row_weights: np.ndarray | None = None

    def allows(self, metric: Metric) -> bool:
        if metric.needs == "order":
            return self.gives != "labels"
        return metric.needs_rule or metric.needs == self.gives

    def of_rows(self, chosen: np.ndarray) -> "Scorer":
        row_weights = None if self.row_weights is None else self.row_weights[chosen]
        return Scorer(self.answers[chosen], self.gives, self.class_weights, row_weights)

    def scores(self, metric: Metric, truth: np.ndarray, positive: int | None, masks: np.ndarray) -> np.ndarray:
        """The metric on the rows of each line of `masks`; NaN where they do not allow it."""
        if self.answers.ndim == 2 and truth.max() >= self.answers.shape[1]:
            return self._with_one_more_class().scores(metric, truth, positive, masks)
        masks = masks if self.row_weights is None else masks * self.row_weights
        with np.errstate(divide="ignore", invalid="ignore"):
            if metric.needs_rule:
                return score_of_labels(metric, truth, decided(self.answers, self.class_weights), positive, masks)
            if metric.needs != "order":
                return metric.score(truth, self.answers, masks)
            classes = np.unique(truth) if positive is None else [positive]
            by_class = np.array([metric.score(truth == label, self.answers[:, label], masks) for label in classes])
            return np.nansum(by_class, axis=0) / np.isfinite(by_class).sum(axis=0)

    def _with_one_more_class(self) -> "Scorer":
        """The same, with a class that it never answers."""
        never = np.full(len(self.answers), self.answers.min() - 1 if self.gives == "margins" else 0)
        class_weights = (*self.class_weights, 0.0) if self.class_weights else ()
        return Scorer(np.column_stack([self.answers, never]), self.gives, class_weights, self.row_weights)


@dataclass(frozen=True)
class Noise:
    """A standard error, with its degrees of freedom."""

    error: float
    freedom: float

    def margin(self, coverage: float) -> float:
        """Half the width of the range that holds so often."""
        return float(stdtrit(self.freedom, (1 + coverage) / 2) * self.error)

    def plus(self, known_error: float) -> "Noise":
        """With an independent error added. The degrees of freedom are Welch and Satterthwaite's."""
        error = float(np.hypot(self.error, known_error))
        return Noise(error, self.freedom * (error / self.error) ** 4 if self.error else np.inf)


def blocks_of(relation: Relation, n_rows: int) -> np.ndarray:
    """Each row's block. Rows that are not known to be related stay with their neighbours in the table."""
    if relation.times is not None:
        return stretches(relation.times, _STRETCHES)
    if relation.groups is not None:
        return pd.factorize(relation.groups)[0] % _BLOCKS
    return np.arange(n_rows) * min(_BLOCKS, n_rows) // n_rows


def jackknife(
    scorer: Scorer, metric: Metric, truth: np.ndarray, positive: int | None, blocks: np.ndarray
) -> np.ndarray:
    """The score on all rows, and then without each block. One at a time, since there may be millions of rows."""
    left_out = [-1, *np.unique(blocks)]
    return np.concatenate([scorer.scores(metric, truth, positive, (blocks != block)[None]) for block in left_out])


def noise_of(scores: np.ndarray) -> Noise | None:
    """The noise that the scores of a jackknife show; None if there is but one block, or all rests on one."""
    left = scores[1:]
    if len(left) < 2 or not np.isfinite(scores).all():
        return None
    unit = np.abs(left - left.mean()).max() or 1  # so that squares stay finite
    return Noise(float(unit * np.sqrt(len(left) - 1) * ((left - left.mean()) / unit).std()), len(left) - 1)
