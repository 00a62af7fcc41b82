"""Curves and tables from held-out predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn import metrics

from kb.delivery.sure_rows import find_sure_level, measure_sure_levels
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.scoring import ScoredRows
from kb.types.appraisal import ClassCurves, Diagnostics, Flagging, Points, Rows
from kb.types.metrics import Metric, Worth
from kb.types.runs import PARTS

_MAX_POINTS = 400
_POINTS_OF_A_CLASS = 80
_SURE_RATES = (0.8, 0.9, 0.95, 0.98, 0.99)
_DEPTHS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1)  # shares of the rows, the likeliest first
_LIFT_BANDS = 10
_ROWS_IN_A_BAND = 30
_MAX_BANDS = 10
_MAX_ERROR_BANDS = 5
_ERROR_SHARES = (0.5, 0.8, 0.95)


def diagnose(problem: Problem, held_out: Sequence[HeldOut], goal: Metric) -> Diagnostics:
    """The diagnostics of a model's predictions on each fold, under the decision rule that suits the metric `goal`."""
    every_fold = problem.scored_rows(held_out, goal)
    tested = every_fold.take(every_fold.periods < PARTS)  # further folds test the same rows again
    return (
        _diagnose_classifier(tested, problem) if problem.rows.n_classes else _diagnose_regressor(tested, problem, goal)
    )


def _diagnose_regressor(tested: ScoredRows, problem: Problem, goal: Metric) -> Diagnostics:
    """The diagnostics of a regressor: a lift table for counts and claims, and otherwise the sizes of its errors."""
    truth = tested.truth
    predicted = tested.predictions
    weights = tested.weights + np.finfo(float).tiny  # so that every band has a mean
    total = weights @ truth
    found = Diagnostics(
        len(truth), total_error=float(weights @ predicted / total - 1) if truth.min() >= 0 < total else None
    )
    if not goal.coverage and (goal.loss.has_log_link or problem.rows.shape.exposure):
        return replace(found, lift=_lift(tested, problem.rows.exposures[problem.test_places[: len(tested)]]))
    sizes = np.abs(predicted - truth)
    bands: Rows = [
        {
            "from": float(predicted[band].min()),
            "to": float(predicted[band].max()),
            "rows": len(band),
            "predicted": float(np.average(predicted[band], weights=weights[band])),
            "truth": float(np.average(truth[band], weights=weights[band])),
            "error": float(np.average(sizes[band], weights=weights[band])),
            "coverage": float(np.average((truth <= predicted)[band], weights=weights[band])),
        }
        for band in _bands(predicted, max_bands=_MAX_ERROR_BANDS)
    ]
    if goal.coverage:
        found = replace(found, coverage=float(np.average(truth <= predicted, weights=weights)))
    quantiles = np.quantile(sizes, _ERROR_SHARES, weights=weights, method="inverted_cdf").tolist()
    error_sizes = dict(zip(_ERROR_SHARES, quantiles, strict=True))
    return replace(found, errors=_thin_points(truth, predicted), error_bands=bands, error_sizes=error_sizes)


def _lift(tested: ScoredRows, exposures: np.ndarray) -> Rows:
    """Bands of equal exposure by the predicted rate, the lowest first, each with its rate as predicted and as seen."""
    sizes = tested.weights * exposures
    rates = tested.predictions / np.where(exposures, exposures, 1)
    count = int(np.clip(len(rates) // _ROWS_IN_A_BAND, 1, _LIFT_BANDS))
    edges = np.quantile(rates, np.arange(1, count) / count, weights=sizes, method="inverted_cdf")
    bands = np.searchsorted(edges, rates)
    band_sizes = np.bincount(bands, sizes)
    predicted = np.bincount(bands, tested.weights * tested.predictions)
    seen = np.bincount(bands, tested.weights * tested.truth)
    overall = seen.sum() / sizes.sum() or 1
    return [
        {
            "band": number,
            "share": float(band_sizes[at] / sizes.sum()),
            "predicted": float(predicted[at] / band_sizes[at]),
            "seen": float(seen[at] / band_sizes[at]),
            "lift": float(seen[at] / band_sizes[at] / overall),
        }
        for number, at in enumerate(np.flatnonzero(band_sizes), start=1)
    ]


def _diagnose_classifier(tested: ScoredRows, problem: Problem) -> Diagnostics:
    """The diagnostics of a classifier.

    Without a positive class, the gains are the rarest one's, and calibration is that of each row's predicted class.
    """
    truth = tested.truth
    predicted = tested.classes
    labels = problem.rows.reading.target.levels
    counts = metrics.confusion_matrix(truth, predicted, labels=np.arange(len(labels))).tolist()
    confusion = {
        label: dict(zip(labels, row, strict=True)) for label, row in zip(labels, counts, strict=True) if any(row)
    }
    found = Diagnostics(len(truth), confusion=confusion)
    present, sizes = np.unique(truth, return_counts=True)
    positive = present[sizes.argmin()] if problem.positive is None else problem.positive
    if positive not in present or len(present) < 2:
        return found
    found = replace(found, positive=labels[positive], flagging=_flagging(tested, positive))
    if tested.kind == "labels":
        return found
    weights = tested.weights + np.finfo(float).tiny
    is_positive = truth == positive
    scores = tested.predictions[:, positive]
    curves = _trace_curves(tested, positive, labels[positive], _MAX_POINTS)
    by_class = [_trace_curves(tested, at, labels[at], _POINTS_OF_A_CLASS) for at in present if len(labels) > 2]
    found = replace(
        found,
        gains=_gains(tested, positive, problem.worth),
        roc=curves.roc,
        precision_recall=curves.precision_recall,
        by_class=sorted(by_class, key=lambda each: each.average_precision),
    )
    if tested.kind != "probabilities":
        return found
    stated = scores
    came_true = is_positive
    if problem.positive is None:
        stated = tested.predictions[np.arange(len(truth)), predicted]
        came_true = predicted == truth
    calibration: Rows = [
        {
            "stated": float(np.average(stated[band], weights=weights[band])),
            "seen": float(np.average(came_true[band], weights=weights[band])),
            "rows": len(band),
        }
        for band in _bands(stated, _MAX_BANDS)
    ]
    levels = measure_sure_levels(tested)
    sure_levels = {rate: find_sure_level(levels, rate) for rate in _SURE_RATES}
    return replace(found, calibration=calibration, sure_levels=sure_levels)


def _trace_curves(tested: ScoredRows, place: int, label: str, n_points: int) -> ClassCurves:
    """The curves of the class at this place against all others."""
    is_case = tested.truth == place
    scores = tested.predictions[:, place]
    weights = tested.weights + np.finfo(float).tiny
    false_alarms, hits, _ = metrics.roc_curve(is_case, scores, sample_weight=weights)
    precision, recall, _ = metrics.precision_recall_curve(is_case, scores, sample_weight=weights)
    return ClassCurves(
        label=label,
        share=float(np.average(is_case, weights=weights)),
        roc=_thin_curve(false_alarms, hits, n_points),
        precision_recall=_thin_curve(recall[:-1], precision[:-1], n_points),
        roc_auc=float(metrics.auc(false_alarms, hits)),
        average_precision=float(-np.diff(recall) @ precision[:-1]),
    )


def _flagging(tested: ScoredRows, positive: int) -> Flagging:
    """How many rows the model's own decision rule flags, and how many real cases it finds."""
    shares = tested.weights / tested.weights.sum()
    is_case = tested.truth == positive
    is_flagged = tested.classes == positive
    cases = float(shares @ is_case)
    flagged_weight = float(shares @ is_flagged)
    hits = float(shares @ (is_case & is_flagged))
    has_threshold = tested.kind == "probabilities" and tested.predictions.shape[1] == 2
    threshold = tested.rule.threshold(positive) if has_threshold else None
    precision = hits / flagged_weight if flagged_weight else None
    return Flagging(threshold, cases, float(is_flagged.mean()), flagged_weight, hits / (cases or 1), precision)


def _gains(tested: ScoredRows, positive: int, worth: Worth | None) -> Rows:
    """What acting on the likeliest rows finds, at each depth. Rows that are equally likely stay together.

    The depth, `flagged`, is a share of the rows, as a list is cut. All else is by weight, and `profit` per unit of it.
    """
    order = np.argsort(-tested.predictions[:, positive])
    scores = tested.predictions[order, positive]
    shares = tested.weights[order] / tested.weights.sum()
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    flagged = (ends + 1) / len(scores)
    flagged_weight = np.cumsum(shares)[ends]
    hits = np.cumsum(shares * (tested.truth[order] == positive))[ends]
    indices = np.unique([np.abs(flagged - depth).argmin() for depth in _DEPTHS])
    return [
        {
            "flagged": float(flagged[at]),
            "flagged_weight": float(flagged_weight[at]),
            "threshold": float(scores[ends[at]]) if tested.kind == "probabilities" else None,
            "recall": float(hits[at] / hits[-1]),
            "precision": float(hits[at] / flagged_weight[at]),
            "lift": float(hits[at] / flagged_weight[at] / hits[-1]),
            "profit": float(worth.gain * hits[at] - worth.cost * flagged_weight[at]) if worth else None,
        }
        for at in indices
        if flagged_weight[at] and hits[-1] and (ends[at] + 1 >= _ROWS_IN_A_BAND or at == indices[-1])
    ]


def _bands(values: np.ndarray, max_bands: int) -> list[np.ndarray]:
    """The row indices of bands of about equal size, in the order of the values. Equal values stay together."""
    count = int(np.clip(len(values) // _ROWS_IN_A_BAND, 1, max_bands))
    numbers = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _thin_curve(x: np.ndarray, y: np.ndarray, n_points: int) -> Points:
    """So many of a curve's points, evenly spaced along its length. A rare class has its bends among very few rows."""
    lengths = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
    indices = np.unique(np.searchsorted(lengths, np.linspace(0, lengths[-1], n_points)))
    return list(zip(x[indices].tolist(), y[indices].tolist(), strict=True))


def _thin_points(x: np.ndarray, y: np.ndarray) -> Points:
    """An evenly spaced selection of the points, few enough to draw."""
    indices = np.unique(np.linspace(0, len(x) - 1, _MAX_POINTS).round().astype(int))
    return list(zip(x[indices].tolist(), y[indices].tolist(), strict=True))
