"""The one way from held-out answers to scores. The ranking, the race, the card and the report all use it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from kb.steps.thresholds import best_threshold, paying_threshold
from kb.trials.decisions import as_class_weights, class_weights, decided
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.types.estimates import COVERAGE, Score
from kb.types.metrics import LEAST_QUALITY, Metric, metrics_for, metrics_of
from kb.types.runs import Measurement
from kb.types.table import Table

# The folds' models share most of their training rows, so the blocks scatter less than new data would.
_WIDENING = 1.15
_LATER_SHARE = 0.5  # a range is for the score on new rows that are so many, against the table's
_CLEAR_LEAD = 0.975  # the share of leads by luck alone that stay under the margin
_STORED_DIGITS = 7

# The future can differ from every backtest. These were chosen on the tuning half of the tables in time order.
_OLDER_ORIGIN = 0.5  # what a backtest counts, against the one after it
_MARGIN_FACTOR = 1.3
_ORIGIN_FACTOR = 1.5
_USUAL_ORIGIN_SPREAD = 0.15  # of the loss's logarithm, where there is only one backtest
_SURPRISES = {"regression": 0.3, "classification": 0.12}
_WIDEST_REACH = 1.5


@dataclass(frozen=True, eq=False)
class Tested:
    """The tested rows of all folds, one after the other: their places, truth and answers, and each one's fold."""

    problem: Problem
    places: np.ndarray
    truth: np.ndarray
    answers: np.ndarray
    gives: str
    folds: np.ndarray

    @staticmethod
    def of(problem: Problem, held_out: Sequence[HeldOut]) -> "Tested":
        tests = [fold.test for fold in problem.folds[: len(held_out)]]
        places = np.concatenate(tests)
        answers = np.concatenate([fold.answers for fold in held_out], dtype=float)
        folds = np.repeat(np.arange(len(tests)), list(map(len, tests)))
        return Tested(problem, places, problem.rows.labels[places], answers, held_out[0].gives, folds)

    @property
    def blocks(self) -> np.ndarray:
        return self.problem.blocks[self.places]

    @property
    def weights(self) -> np.ndarray:
        return self.problem.rows.weights[self.places]

    def labels(self, goal: Metric) -> np.ndarray:
        """The classes that a model for this goal gives."""
        return decided(self.answers, self.rule(goal))

    def rule(self, goal: Metric) -> tuple[float, ...]:
        """The classes' weights in a model for this goal. Of two classes, they stand for a threshold chosen here."""
        positive = self.problem.positive
        if not goal.threshold_aim or self.gives != "probabilities" or self.answers.shape[1] != 2 or positive is None:
            return class_weights(goal, self.problem.class_sizes, positive, self.gives)
        is_case = self.truth == positive
        if goal.worth:
            threshold = paying_threshold(is_case, self.answers[:, positive], goal.worth.break_even, self.weights)
        else:
            threshold = best_threshold(is_case, self.answers[:, positive], goal.threshold_aim, self.weights)
        return as_class_weights(threshold, positive)

    def score(self, metric: Metric, goal: Metric) -> float:
        """The metric of a model for that goal; NaN if its answers do not allow it."""
        return float(self.scores(metric, goal, np.ones((1, len(self.truth)), dtype=bool))[0])

    def scores(self, metric: Metric, goal: Metric, masks: np.ndarray) -> np.ndarray:
        """The metric on the rows of each line of `masks`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if metric.needs_rule:
                return score_of_labels(
                    metric, self.truth, self.labels(goal), self.problem.positive, self._weighted(masks)
                )
            if metric.needs == "order" and self.gives != "labels":
                return self._scores_of_order(metric, masks)
            if metric.needs != self.gives:
                return np.full(len(masks), np.nan)
            level = self._level_of_folds() if metric.is_relative_to_spread else 0
            return metric.score(self.truth - level, self.answers - level, self._weighted(masks))

    def _weighted(self, masks: np.ndarray) -> np.ndarray:
        return masks if self.problem.rows.relation.weights is None else masks * self.weights

    def _level_of_folds(self) -> np.ndarray | int:
        """Each row's fold's mean if the folds follow in time, so that a trend between them earns no credit."""
        if self.problem.split.kind != "time":
            return 0
        return (np.bincount(self.folds, self.weights * self.truth) / np.bincount(self.folds, self.weights))[self.folds]

    def _scores_of_order(self, metric: Metric, masks: np.ndarray) -> np.ndarray:
        """The mean over folds, since two models' scores do not sort together, and over classes if none is positive."""
        positive = self.problem.positive
        by_fold = []
        for fold in np.unique(self.folds):
            is_in_fold = self.folds == fold
            own_masks = masks[:, is_in_fold]
            is_partial = own_masks.any(axis=1) & ~own_masks.all(axis=1)
            weights = np.vstack([np.ones(is_in_fold.sum(), dtype=bool), own_masks[is_partial]])
            if self.problem.rows.relation.weights is not None:
                weights = weights * self.weights[is_in_fold]
            truth = self.truth[is_in_fold]
            answers = self.answers[is_in_fold]
            classes = [label for label in np.unique(truth) if positive in (None, label) and np.ptp(truth)]
            if not classes:
                continue
            by_class = np.array([metric.score(truth == label, answers[:, label], weights) for label in classes])
            found = np.where(np.isnan(by_class), by_class[:, :1], by_class).mean(axis=0)
            scores = np.where(own_masks.any(axis=1), found[0], np.nan)
            scores[is_partial] = found[1:]
            by_fold.append(scores)
        table = np.reshape(by_fold, (-1, len(masks)))
        return np.nansum(table, axis=0) / np.isfinite(table).sum(axis=0)


def score_of_labels(
    metric: Metric, truth: np.ndarray, labels: np.ndarray, positive: int | None, weights: np.ndarray
) -> np.ndarray:
    """The score of a metric that judges a decision rule."""
    if metric.needs == "flags":
        return metric.score(truth == positive, labels == positive, weights)
    return metric.score(truth, labels, weights)


def measured(algorithm: str, problem: Problem, held_out: Sequence[HeldOut]) -> Measurement:
    """The measurement that these folds give. Each metric is taken with the decision rule that suits it."""
    tested = Tested.of(problem, held_out)
    numbers = np.arange(len(held_out))[:, None]
    first_folds = tested.folds <= numbers
    single_folds = tested.folds == numbers
    without_blocks = tested.blocks != np.unique(tested.blocks)[:, None]
    masks = np.vstack([first_folds, single_folds, without_blocks])
    ends = [len(held_out), 2 * len(held_out)]

    values, spread = _costs(held_out)
    by_fold = {}
    scores = {}
    for metric in problem.metrics:
        so_far, of_folds, left = np.split(tested.scores(metric, metric, masks), ends)
        if np.isnan(so_far[-1]):
            continue
        baseline = baseline_of(problem.part(len(held_out)), metric)
        baseline_so_far, _, baseline_left = np.split(baseline.scores(metric, baseline_goal(metric), masks), ends)
        values[metric.key] = float(so_far[-1])
        if np.isfinite(of_folds).sum() > 1:
            spread[metric.key] = float(np.nanstd(of_folds, ddof=1))
        scores[metric.key] = _score(metric, tested, so_far[-1], left, baseline_so_far[-1], baseline_left)
        if problem.split.kind == "time":
            scores[metric.key] = replace(scores[metric.key], outlook=_outlook(metric, scores[metric.key], of_folds))
        qualities = _qualities(metric, so_far, baseline_so_far)
        if np.isfinite(qualities[-1]):
            values.setdefault(metric.criterion, float(qualities[-1]))
            qualities = np.where(np.isnan(qualities), qualities[-1], qualities)
            by_fold[metric.criterion] = np.diff(qualities * (numbers[:, 0] + 1), prepend=0).tolist()
    return Measurement(algorithm, "ok", values, spread, problem.size, len(held_out), by_fold=by_fold, scores=scores)


def baseline_of(problem: Problem, metric: Metric) -> Tested:
    """The best single answer by this metric, learned and tested on each fold, or a naive forecast that does better."""
    rows = problem.rows
    gives = "probabilities" if rows.n_classes else "numbers"
    single = []
    for train, test in problem.folds:
        answer = single_answer(metric, rows, train)
        single.append(np.tile(answer, (len(test), 1)) if rows.n_classes else answer * rows.exposures[test])
    rivals = [single, *zip(*problem.naive[: len(single)], strict=False)]
    tested = [Tested.of(problem, [HeldOut(answers, gives) for answers in by_fold]) for by_fold in rivals]
    if len(tested) == 1:
        return tested[0]
    return max(tested, key=lambda each: metric.sign * each.score(metric, baseline_goal(metric)))


def baseline_goal(metric: Metric) -> Metric:
    """The metric whose decision rule the baseline has: it gives all rows the commonest class, or the one that pays."""
    return metric if metric.is_profit else metrics_of(metric.task)[0]


def table_baselines(table: Table, positive: int | None) -> dict[str, float]:
    """Each metric of the best single answer on a table's own rows, by its key."""
    sizes = np.array(list(table.class_counts.values()))
    truth = np.arange(len(sizes)) if len(sizes) else table.labels  # a class stands for all its rows
    weights = (sizes if len(sizes) else np.ones(len(truth)))[None]
    found = {}
    for metric in metrics_for(table.task, None, float(truth.min())):
        answer = sizes / sizes.sum() if len(sizes) else np.array(metric.loss.best_constant(truth, weights[0]))
        answers = np.repeat(answer[None], len(truth), axis=0)
        if metric.needs == "order":
            classes = truth if positive is None else [positive]
            value = np.mean([metric.score(truth == label, answers[:, label], weights) for label in classes])
        else:
            value = metric.score(truth, decided(answers, ()) if metric.needs == "labels" else answers, weights)[0]
        if np.isfinite(value):
            found[metric.key] = round(float(value), 12) + 0.0 if metric.is_relative_to_spread else float(value)
    return found


def fold_baselines(problem: Problem) -> dict[str, float]:
    """Each metric of its baseline on the usual folds, by its key."""
    usual = problem.part(problem.usual_folds)
    found = {each.key: baseline_of(usual, each).score(each, baseline_goal(each)) for each in problem.metrics}
    return {key: value for key, value in found.items() if np.isfinite(value)}


def single_answer(metric: Metric, rows: Rows, places: np.ndarray) -> np.ndarray:
    """The best one for all of these rows: the classes' shares, or a number for one unit of exposure."""
    weights = rows.weights[places]
    if rows.n_classes:
        return np.bincount(rows.labels[places], weights, rows.n_classes) / weights.sum()
    exposures = rows.exposures[places]
    rates = rows.labels[places] / np.where(exposures, exposures, 1)
    return np.array(metric.loss.best_constant(rates, weights * exposures))


def _qualities(metric: Metric, values: np.ndarray, baselines: np.ndarray) -> np.ndarray:
    """The values as the ranking uses them."""
    if metric.is_loss:
        return np.maximum(1 - values / np.where(baselines > 0, baselines, np.nan), LEAST_QUALITY)
    return np.maximum(values / metric.perfect, LEAST_QUALITY)


def _costs(held_out: Sequence[HeldOut]) -> tuple[dict[str, float], dict[str, float]]:
    """Each cost and its spread. It is the least that was seen, since a busy machine only ever adds to it."""
    values = {}
    spread = {}
    for name in sorted({name for fold in held_out for name in fold.costs}):
        seen = [fold.costs[name] for fold in held_out if name in fold.costs]
        values[name] = float(np.mean(seen) if name == "train_accuracy" else min(seen))
        if len(seen) > 1:
            spread[name] = float(np.std(seen, ddof=1))
    return values, spread


def _score(
    metric: Metric, tested: Tested, value: float, left: np.ndarray, baseline: float, baseline_left: np.ndarray
) -> Score:
    """The score with its jackknife. `left` holds the metric on the rows that are left without each block."""
    sizes = np.unique(tested.blocks, return_counts=True)[1]
    if len(sizes) < 2:  # nothing tells how sure it is
        unknown = float(max(abs(value), abs(baseline)))
        return Score(float(value), float(baseline), unknown, unknown, [float(value)])
    own = _deviations(value, left, sizes)
    lead = own - _deviations(baseline, baseline_left, sizes)
    error = _WIDENING * np.hypot(_standard_error(own), _one_more_miss(metric, tested))
    error *= for_later_luck(tested.problem, len(np.unique(tested.places)))
    return Score(
        value=float(value),
        baseline=float(baseline),
        margin=float(stdtrit(len(sizes) - 1, (1 + COVERAGE) / 2) * error),
        lead_margin=float(stdtrit(len(sizes) - 1, _CLEAR_LEAD) * _standard_error(lead)),
        by_block=[float(f"{pseudo_value:.{_STORED_DIGITS}g}") for pseudo_value in value + own],
    )


def for_later_luck(problem: Problem, tested_rows: int) -> float:
    """The factor by which a range is wider than the score's own error, since new rows bring luck of their own.

    In time order the outlook allows for that.
    """
    if problem.split.kind == "time":
        return 1.0
    return float(np.sqrt(1 + tested_rows / (_LATER_SHARE * len(problem.rows))))


def _outlook(metric: Metric, score: Score, of_folds: np.ndarray) -> tuple[float, float, float]:
    """The range's low end, its centre and its high end on later rows. It is even in the logarithm of the loss.

    Its reach joins the noise of the tested rows, the spread between the origins, and a surprise that none of them had.
    """
    values = of_folds[np.isfinite(of_folds)] if np.isfinite(of_folds).any() else np.array([score.value])
    losses = values if metric.is_loss else np.maximum(metric.perfect - values, 0)
    loss = np.average(losses, weights=_OLDER_ORIGIN ** np.arange(len(losses)))
    floor = score.margin + np.finfo(float).tiny  # so that a loss of 0 has a logarithm
    power = 2 if metric.is_relative_to_spread else 1  # what R² lacks is a square
    spread = np.log(np.maximum(losses, floor)).std(ddof=1) if len(losses) > 1 else power * _USUAL_ORIGIN_SPREAD
    parts = (_MARGIN_FACTOR * score.margin / max(loss, floor), _ORIGIN_FACTOR * spread, power * _SURPRISES[metric.task])
    reach = min(float(np.linalg.norm(parts)), power * _WIDEST_REACH)
    ends = np.array([loss * np.exp(-reach), loss, max(loss * np.exp(reach), loss + score.margin)])
    low, centre, high = (ends if metric.is_loss else metric.perfect - ends[::-1]).tolist()
    return low, centre, high


def _deviations(value: float, left: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How far each block's pseudo-value lies from the score: blocks · (1 - its share) · (score - score without it)."""
    deviations = len(sizes) * (1 - sizes / sizes.sum()) * np.nan_to_num(value - left)
    return deviations - deviations.mean()


def _standard_error(deviations: np.ndarray) -> float:
    unit = np.abs(deviations).max() or 1  # so that squares stay finite
    return unit * (deviations / unit).std(ddof=1) / np.sqrt(len(deviations))


def _one_more_miss(metric: Metric, tested: Tested) -> float:
    """What one more wrong row would cost, so that a few rows that are all right do not pass for certainty."""
    if metric.needs == "numbers":
        return 0.0
    problem = tested.problem
    places = np.unique(tested.places)
    groups = problem.rows.relation.groups
    count = len(places) if groups is None else len(np.unique(groups[places]))
    if metric.needs == "order" or metric.weighs_classes_alike:
        sizes = np.unique(problem.rows.labels[places], return_counts=True)[1]
        count = min(count, len(sizes) * sizes.min())
    return (metric.worth.gain if metric.worth else 1) / count
