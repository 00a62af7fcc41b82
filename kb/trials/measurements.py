"""From held-out predictions to a measurement: each score with its range and its baseline, and the costs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from kb.steps.decisions import DecisionRule
from kb.trials.baselines import predict_baseline
from kb.trials.disparity import compare_scored
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.scoring import Jackknife
from kb.types.criteria import READING_LATENCY
from kb.types.estimates import COVERAGE, Score
from kb.types.fairness import Fairness
from kb.types.metrics import LEAST_QUALITY, Metric
from kb.types.runs import Measurement

# The folds' models share most of their training rows, so the blocks scatter less than new data would.
_WIDENING = 1.15
_LATER_SHARE = 0.5  # a range is for the score on new rows that are so many, against the table's
_CLEAR_LEAD = 0.95  # the share of differences by noise alone that stay within the lead's margin
_CLEAR_LEAD_ON_A_PANEL = 0.8  # its blocks are so few that 0.95 doubted most of the leads that then came true
_STORED_DIGITS = 7

# The future can differ from every backtest. These were chosen on the tuning half of the tables in time order.
_OLDER_ORIGIN = 0.5  # what a backtest counts, against the one after it
_MARGIN_FACTOR = 1.3
_ORIGIN_FACTOR = 1.5
_USUAL_ORIGIN_SPREAD = 0.15  # of the loss's logarithm, where there is only one backtest
_SURPRISES = {"regression": 0.3, "classification": 0.12}
_WIDEST_REACH = 1.5


def score_folds(algorithm: str, problem: Problem, held_out: Sequence[HeldOut]) -> Measurement:
    """The measurement that the problem's first folds give. Each metric is taken with the rule that suits it."""
    problem = problem.part(len(held_out))
    numbers = np.arange(len(held_out))
    values, spread = _summarise_costs(held_out)
    by_fold = {}
    scores = {}
    by_rule: dict[DecisionRule, Fairness] = {}
    for metric in problem.metrics:
        scored = problem.scored_rows(held_out, metric)
        first_folds = scored.periods <= numbers[:, None]
        so_far = scored.scores(metric, first_folds)
        if np.isnan(so_far[-1]):
            continue
        of_folds = scored.scores(metric, scored.periods == numbers[:, None])
        baseline = predict_baseline(problem, metric)
        score = _score_with_margins(metric, problem, scored.jackknife(metric), baseline.jackknife(metric))
        if scored.in_time:
            score = replace(score, outlook=_outlook(metric, score, of_folds, is_panel=scored.series is not None))
        if problem.rows.groupings:
            fairness = by_rule.get(scored.rule) or by_rule.setdefault(scored.rule, compare_scored(problem, scored))
            score = replace(score, disparity=fairness.disparity, disparity_noise=fairness.disparity_noise)
        scores[metric.key] = score
        values[metric.key] = score.value
        if np.isfinite(of_folds).sum() > 1:
            spread[metric.key] = float(np.nanstd(of_folds, ddof=1))
        qualities = _as_qualities(metric, so_far, baseline.scores(metric, first_folds))
        if np.isfinite(qualities[-1]):
            values.setdefault(metric.criterion, float(qualities[-1]))
            qualities = np.where(np.isnan(qualities), qualities[-1], qualities)
            by_fold[metric.criterion] = np.diff(qualities * (numbers + 1), prepend=0).tolist()
    return Measurement(algorithm, "ok", values, spread, problem.size, len(held_out), by_fold=by_fold, scores=scores)


def range_widening(problem: Problem) -> float:
    """The factor by which a range is wider than the score's own error, since new rows bring noise of their own.

    In time order it is 1, since the outlook allows for that.
    """
    if problem.split.kind == "time":
        return 1.0
    return float(np.sqrt(1 + len(np.unique(problem.test_places)) / (_LATER_SHARE * len(problem.rows))))


def _as_qualities(metric: Metric, values: np.ndarray, baselines: np.ndarray) -> np.ndarray:
    """The metric's values as the ranking uses them: more is better, and 1 is perfect."""
    if metric.is_loss:
        return np.maximum(1 - values / np.where(baselines > 0, baselines, np.nan), LEAST_QUALITY)
    return np.maximum(values / metric.perfect, LEAST_QUALITY)


def _summarise_costs(held_out: Sequence[HeldOut]) -> tuple[dict[str, float], dict[str, float]]:
    """Each cost, and its standard deviation over the folds. A cost is the least seen, since load only adds to it."""
    values = {}
    spread = {}
    for name in sorted({name for fold in held_out for name in fold.costs} - {READING_LATENCY}):
        seen = [fold.costs[name] for fold in held_out if name in fold.costs]
        values[name] = float(np.mean(seen) if name == "train_accuracy" else min(seen))
        if len(seen) > 1:
            spread[name] = float(np.std(seen, ddof=1))
    return values, spread


def _score_with_margins(metric: Metric, problem: Problem, own: Jackknife, baseline: Jackknife) -> Score:
    """The score with the half-width of its range, and the lead over the baseline that noise could explain."""
    if not own.degrees_of_freedom:  # one block tells nothing of the noise
        unknown = max(abs(own.value), abs(baseline.value))
        return Score(own.value, baseline.value, unknown, unknown, [own.value])
    error = _WIDENING * np.hypot(own.standard_error, _cost_of_one_miss(metric, problem)) * range_widening(problem)
    return Score(
        value=own.value,
        baseline=baseline.value,
        margin=float(stdtrit(own.degrees_of_freedom, (1 + COVERAGE) / 2) * error),
        lead_margin=(own - baseline).margin(_CLEAR_LEAD_ON_A_PANEL if problem.rows.cells else _CLEAR_LEAD),
        by_block=[float(f"{pseudo_value:.{_STORED_DIGITS}g}") for pseudo_value in own.pseudo_values],
    )


def _outlook(metric: Metric, score: Score, of_folds: np.ndarray, *, is_panel: bool) -> tuple[float, float, float]:
    """The low end, the centre and the high end of the score on later rows, evenly spaced in the loss's logarithm.

    Its width combines the noise of the test rows, the spread between the origins, and an allowance for unseen change.
    A panel's backtests count alike, as for its baseline: a forecaster follows a new level, so that surprise passes.
    """
    values = of_folds[np.isfinite(of_folds)] if np.isfinite(of_folds).any() else np.array([score.value])
    losses = values if metric.is_loss else np.maximum(metric.perfect - values, 0)
    loss = np.average(losses, weights=None if is_panel else _OLDER_ORIGIN ** np.arange(len(losses)))
    floor = score.margin + np.finfo(float).tiny  # so that a loss of 0 has a logarithm
    power = 2 if metric.is_relative_to_spread else 1  # what R² lacks is a square
    spread = np.log(np.maximum(losses, floor)).std(ddof=1) if len(losses) > 1 else power * _USUAL_ORIGIN_SPREAD
    parts = (_MARGIN_FACTOR * score.margin / max(loss, floor), _ORIGIN_FACTOR * spread, power * _SURPRISES[metric.task])
    reach = min(float(np.linalg.norm(parts)), power * _WIDEST_REACH)
    ends = np.array([loss * np.exp(-reach), loss, max(loss * np.exp(reach), loss + score.margin)])
    low, centre, high = (ends if metric.is_loss else metric.perfect - ends[::-1]).tolist()
    return low, centre, high


def _cost_of_one_miss(metric: Metric, problem: Problem) -> float:
    """The change in the score from one more wrong row. It keeps a perfect score on few rows from seeming certain."""
    if metric.needs == "numbers":
        return 0.0
    places = np.unique(problem.test_places)
    groups = problem.rows.relation.groups
    count = len(places) if groups is None else len(np.unique(groups[places]))
    if metric.needs == "order" or metric.weighs_classes_alike:
        sizes = np.unique(problem.rows.labels[places], return_counts=True)[1]
        count = min(count, len(sizes) * sizes.min())
    return (metric.worth.gain if metric.worth else 1) / count
