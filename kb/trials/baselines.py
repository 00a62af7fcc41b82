"""What can be predicted without a model: one constant for all rows or, in time order, a naive forecast."""

from dataclasses import replace

import numpy as np

from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.trials.scoring import ScoredRows
from kb.types.metrics import Metric, metrics_for, metrics_of
from kb.types.table import Table


def predict_baseline(problem: Problem, metric: Metric) -> ScoredRows:
    """The test rows with the best constant of each fold's training rows, or with a naive forecast that does better."""
    scored = predict_baselines(problem, metric)
    return scored[0] if len(scored) == 1 else max(scored, key=lambda each: metric.sign * each.score(metric))


def predict_baselines(problem: Problem, metric: Metric) -> list[ScoredRows]:
    """The test rows with the best constant of each fold's training rows, and then with each naive forecast."""
    rows = problem.rows
    kind = "probabilities" if rows.n_classes else "numbers"
    constants = []
    for train, test in problem.folds:
        constant = best_constant(metric, rows, train)
        constants.append(np.tile(constant, (len(test), 1)) if rows.n_classes else constant * rows.exposures[test])
    rivals = [constants, *zip(*problem.naive[: len(constants)], strict=False)]
    goal = baseline_goal(metric)
    return [problem.scored_rows([HeldOut(each, kind) for each in by_fold], goal) for by_fold in rivals]


def baseline_goal(metric: Metric) -> Metric:
    """The metric whose decision rule the baseline uses: the goal for profit or a quantile, else the task's first."""
    return metric if metric.is_profit or metric.coverage else metrics_of(metric.task)[0]


def best_constant(metric: Metric, rows: Rows, places: np.ndarray) -> np.ndarray:
    """The best constant prediction for the rows at these indices.

    It is each class's share, of shape (classes,), or else a scalar for one unit of exposure.
    """
    weights = rows.weights[places]
    if rows.n_classes:
        return np.bincount(rows.labels[places], weights, rows.n_classes) / weights.sum()
    exposures = rows.exposures[places]
    rates = rows.labels[places] / np.where(exposures, exposures, 1)
    return np.array(metric.loss.best_constant(rates, weights * exposures))


def score_table_baselines(table: Table, positive: int | None) -> dict[str, float]:
    """By metric key, the score of the best constant prediction on the whole table, with no rows held out."""
    sizes = np.array(list(table.class_counts.values()), dtype=float)
    truth = np.arange(len(sizes)) if len(sizes) else table.labels  # a class stands for all its rows
    weights = sizes if len(sizes) else np.ones(len(truth))
    one_period = np.zeros(len(truth), dtype=int)
    shares = np.tile(sizes / sizes.sum(), (len(truth), 1))
    scored = ScoredRows(truth, shares, "probabilities", weights, one_period, one_period, positive)
    found = {}
    for metric in metrics_for(table.task, None, float(truth.min())):
        if not len(sizes):
            constant = metric.loss.best_constant(truth, weights)
            scored = replace(scored, predictions=np.full(len(truth), constant), kind="numbers")
        if np.isfinite(value := scored.score(metric)):
            found[metric.key] = round(value, 12) + 0.0 if metric.is_relative_to_spread else value  # R² is exactly 0
    return found


def score_fold_baselines(problem: Problem) -> dict[str, float]:
    """By metric key, the baseline's score on the problem's usual folds."""
    usual = problem.part(problem.usual_folds)
    found = {metric.key: predict_baseline(usual, metric).score(metric) for metric in problem.metrics}
    return {key: value for key, value in found.items() if np.isfinite(value)}
