"""For rows in time order: the backtests as curves, and the trend as a client can read it."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from kb.steps.pipeline import ForecastPipeline, TablePipeline
from kb.trials.baselines import predict_baseline
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.scoring import ScoredRows
from kb.types.appraisal import Backtests, Points, Rows, TrendTerms
from kb.types.metrics import Metric

_MOST_POINTS = 150
_LEAST_ROWS = 3  # in a point, so that it is no single row's
_MOST_DISTANCES = 4


def summarise_backtests(problem: Problem, held_out: Sequence[HeldOut], goal: Metric) -> Backtests:
    """The outcomes and the latest backtest's forecast as curves, and the scores by how far ahead a row lay.

    For classes, the curves show the share of the positive class, or else of the commonest.
    """
    tested = problem.scored_rows(held_out, goal)
    times = problem.rows.relation.times
    assert times is not None
    truth = problem.rows.labels
    predictions = tested.predictions
    label = None
    if problem.rows.n_classes:
        positive = int(np.argmax(problem.class_sizes)) if problem.positive is None else problem.positive
        label = problem.rows.reading.target.levels[positive]
        truth = truth == positive
        predictions = predictions[:, positive] if tested.kind == "probabilities" else tested.classes == positive
    train, test = problem.folds[0]
    points = _number_points(times)
    return Backtests(
        label=label,
        origin=float(times[train].max()),
        truth=_mean_curve(points, times, truth),
        forecast=_mean_curve(points[test], times[test], predictions[tested.periods == 0]),
        by_distance=_score_by_distance(tested, problem.part(len(held_out)), goal, times),
    )


def separate_trend(model: ForecastPipeline) -> tuple[TablePipeline, TrendTerms]:
    """A pipeline that predicts what the model adds to its trend, in the target or its logarithm, and that trend."""
    trend = model.trend_
    pipeline = copy(model.pipeline_)
    pipeline.offset_ *= trend.unit_
    pipeline.scale_ *= trend.unit_
    slope = (trend.future_slope_ + trend.latest_slopes_[1:].mean()) * trend.unit_ / trend.span_
    return pipeline, TrendTerms(tuple(trend.entities), trend.is_logged_, float(np.nan_to_num(slope)))


def _number_points(times: np.ndarray) -> np.ndarray:
    """Each row's point on a curve. Rows of one time share theirs."""
    count = max(min(_MOST_POINTS, len(times) // _LEAST_ROWS), 1)
    return np.searchsorted(np.quantile(times, np.arange(1, count) / count, method="lower"), times)


def _mean_curve(points: np.ndarray, times: np.ndarray, values: np.ndarray) -> Points:
    return [(float(times[points == at].mean()), float(values[points == at].mean())) for at in np.unique(points)]


def _score_by_distance(tested: ScoredRows, problem: Problem, goal: Metric, times: np.ndarray) -> Rows:
    """The model's and the baseline's score in each band of distance from the origin."""
    # Under a delay, the origin lies after the last training row.
    ahead = np.concatenate([times[test] - times[times < times[test].min()].max() for _, test in problem.folds])
    shares = np.arange(1, _MOST_DISTANCES + 1) / _MOST_DISTANCES
    ends = np.unique(np.quantile(ahead, shares, method="lower"))
    masks = np.searchsorted(ends, ahead) == np.arange(len(ends))[:, None]
    own = tested.scores(goal, masks)
    naive = predict_baseline(problem, goal).scores(goal, masks)
    return [
        {"ahead": float(end), "rows": int(mask.sum()), "model": float(score), "baseline": float(baseline)}
        for end, mask, score, baseline in zip(ends, masks, own, naive, strict=True)
        if np.isfinite(score + baseline)
    ]
