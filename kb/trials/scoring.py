"""Predictions beside their truth, and the one way from those to a score. Trials, reviews and scripts all use it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from kb.steps.decisions import (
    LIKELIEST_CLASS,
    DecisionRule,
    best_threshold,
    covering_rule,
    default_rule,
    paying_threshold,
    threshold_rule,
)
from kb.types.metrics import Metric

MOST_MASK_CELLS = 5_000_000  # scored at once, since a review may have millions of rows


@dataclass(frozen=True, eq=False)
class Jackknife:
    """A score on all rows, and on those that are left without each block. Both arrays have the shape (blocks,)."""

    value: float
    without_blocks: np.ndarray
    block_sizes: np.ndarray

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        """The difference of two scores on the same blocks, in which the noise that they share cancels."""
        return Jackknife(self.value - other.value, self.without_blocks - other.without_blocks, self.block_sizes)

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.block_sizes) - 1

    @property
    def pseudo_values(self) -> np.ndarray:
        """What each block says of the score, of shape (blocks,). Their mean is the score."""
        return self.value + self._deviations

    @property
    def standard_error(self) -> float:
        deviations = self._deviations
        unit = np.abs(deviations).max() or 1  # so that squares stay finite
        return float(unit * (deviations / unit).std(ddof=1) / np.sqrt(len(deviations)))

    def margin(self, coverage: float) -> float:
        """Half the width of the confidence interval at this coverage, by Student's t."""
        return float(stdtrit(self.degrees_of_freedom, (1 + coverage) / 2) * self.standard_error)

    @property
    def _deviations(self) -> np.ndarray:
        """For each block: blocks · (1 - its share of the rows) · (score - score without it), less their mean."""
        shares = self.block_sizes / self.block_sizes.sum()
        deviations = len(shares) * (1 - shares) * np.nan_to_num(self.value - self.without_blocks)
        return deviations - deviations.mean()


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Rows with their `truth` and their `predictions`. Every array has a place for each row.

    `kind` says what the predictions are: "numbers", of shape (rows,), or "probabilities", "margins" or "labels", of
    shape (rows, classes). A class in `truth` is its index, as is the `positive` one. The `rule` turns predictions
    into classes. A `period` is a fold of a trial, or one horizon of a review; they follow each other if `in_time`.
    Rows of one of the `blocks` share their noise. A panel's rows have `series`, and the `units` of their scaled errors.
    """

    truth: np.ndarray
    predictions: np.ndarray
    kind: str
    weights: np.ndarray
    periods: np.ndarray
    blocks: np.ndarray
    positive: int | None = None
    in_time: bool = False
    rule: DecisionRule = LIKELIEST_CLASS
    series: np.ndarray | None = None
    units: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def classes(self) -> np.ndarray:
        """The class that the rule gives each row, as its index."""
        return self.rule.classes(self.predictions)

    def take(self, chosen: np.ndarray) -> "ScoredRows":
        """The rows that a mask or an array of indices chooses."""
        arrays = ("truth", "predictions", "weights", "periods", "blocks", "series", "units")
        return replace(self, **{name: each[chosen] for name in arrays if (each := getattr(self, name)) is not None})

    def with_series(self, series: np.ndarray, naive_errors: np.ndarray) -> "ScoredRows":
        """The same rows as those of a panel. `series` are places in `naive_errors`, or -1 for a new one."""
        return replace(self, series=series, units=np.where(series < 0, np.nan, naive_errors[series]))

    def with_rule_for(self, goal: Metric, class_sizes: Sequence[float]) -> "ScoredRows":
        """The same rows under the rule of a model for this goal. It is chosen on these very rows.

        A rule for numbers is applied to the predictions at once.
        """
        if goal.coverage:
            rule = covering_rule(self.truth, self.predictions, self.weights, goal)
            return replace(self, predictions=rule.numbers(self.predictions), rule=rule)
        has_threshold = goal.threshold_aim and self.kind == "probabilities" and len(class_sizes) == 2
        if not has_threshold or self.positive is None:
            return replace(self, rule=default_rule(goal, class_sizes, self.positive, self.kind))
        is_case = self.truth == self.positive
        probabilities = self.predictions[:, self.positive]
        if goal.worth:
            threshold = paying_threshold(is_case, probabilities, goal.worth.break_even, self.weights)
        else:
            threshold = best_threshold(is_case, probabilities, str(goal.threshold_aim), self.weights)
        return replace(self, rule=threshold_rule(threshold, self.positive))

    def allows(self, metric: Metric) -> bool:
        """Whether the predictions are of a kind that the metric can judge."""
        if metric.is_scaled:
            return self.units is not None
        if metric.needs == "order":
            return self.kind != "labels"
        return metric.needs_rule or metric.needs == self.kind

    def score(self, metric: Metric) -> float:
        """The metric on all rows; NaN if they do not allow it."""
        return float(self.scores(metric, np.ones((1, len(self)), dtype=bool))[0])

    def scores(self, metric: Metric, masks: np.ndarray) -> np.ndarray:
        """The metric on each subset of the rows, of shape (subsets,), for `masks` of shape (subsets, rows)."""
        if not self.allows(metric):
            return np.full(len(masks), np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            if metric.needs == "order":
                return self._mean_over_periods(metric, masks)
            weights = masks * self.weights
            if metric.needs == "flags":
                return metric.score(self.truth == self.positive, self.classes == self.positive, weights)
            if metric.needs == "labels":
                return metric.score(self.truth, self.classes, weights)
            if metric.is_scaled:
                return self._scaled_scores(metric, weights)
            if metric.is_relative_to_spread and self.in_time:  # so that a trend between the periods earns no credit
                means = self._period_means()
                return metric.score(self.truth - means, self.predictions - means, weights)
            return metric.score(self.truth, self.predictions, weights)

    def jackknife(self, metric: Metric) -> Jackknife:
        """The metric on all rows, and with each block left out in turn."""
        blocks, sizes = np.unique(self.blocks, return_counts=True)
        at_once = max(MOST_MASK_CELLS // len(self), 1)
        batches = np.split(blocks, range(at_once, len(blocks), at_once))
        without_blocks = np.concatenate([self.scores(metric, self.blocks != batch[:, None]) for batch in batches])
        return Jackknife(self.score(metric), without_blocks, sizes)

    def _scaled_scores(self, metric: Metric, weights: np.ndarray) -> np.ndarray:
        """The metric in each series' unit, where all series weigh alike. One that never changed has no unit."""
        assert self.series is not None and self.units is not None
        has_unit = ~np.isnan(self.units)
        units = np.where(has_unit, self.units, 1)
        shares = has_unit / np.bincount(self.series + 1)[self.series + 1]
        return metric.score(self.truth / units, self.predictions / units, weights * shares)

    def _period_means(self) -> np.ndarray:
        """The mean truth of each row's period."""
        sums = np.bincount(self.periods, self.weights * self.truth)
        return np.nan_to_num(sums / np.bincount(self.periods, self.weights))[self.periods]

    def _mean_over_periods(self, metric: Metric, masks: np.ndarray) -> np.ndarray:
        """The mean of a ranking metric over the periods, shape (subsets,). Two folds' scores do not rank together."""
        periods = [self.periods == period for period in np.unique(self.periods)]
        by_period = np.array([self.take(rows)._scores_of_order(metric, masks[:, rows]) for rows in periods])
        return np.nansum(by_period, axis=0) / np.isfinite(by_period).sum(axis=0)

    def _scores_of_order(self, metric: Metric, masks: np.ndarray) -> np.ndarray:
        """The positive class against the rest, or the mean of all classes against the rest if none is positive."""
        classes = [label for label in np.unique(self.truth) if self.positive in (None, label) and np.ptp(self.truth)]
        if not classes:
            return np.full(len(masks), np.nan)
        # Most subsets hold all of a period or none of it, and need no sorting of their own.
        is_partial = masks.any(axis=1) & ~masks.all(axis=1)
        weights = np.vstack([self.weights, masks[is_partial] * self.weights])
        by_class = np.array([metric.score(self.truth == at, self.predictions[:, at], weights) for at in classes])
        found = np.where(np.isnan(by_class), by_class[:, :1], by_class).mean(axis=0)
        scores = np.where(masks.any(axis=1), found[0], np.nan)
        scores[is_partial] = found[1:]
        return scores
