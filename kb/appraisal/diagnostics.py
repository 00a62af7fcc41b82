"""Curves and tables from held-out answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn import metrics

from kb.trials.decisions import threshold_of
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.scoring import Tested
from kb.types.appraisal import Diagnostics, Flagging, Points, Rows
from kb.types.metrics import Metric
from kb.types.runs import PARTS

_MOST_POINTS = 400
_DEPTHS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1)  # shares of the rows, the likeliest first
_LIFT_BANDS = 10
_ROWS_IN_A_BAND = 30
_MOST_BANDS = 10
_ERROR_SHARES = (0.5, 0.8, 0.95)


def diagnose(problem: Problem, held_out: Sequence[HeldOut], goal: Metric) -> Diagnostics:
    tested = Tested.of(problem, held_out[:PARTS])  # further folds test the same rows again
    return _of_classes(tested, goal) if problem.rows.n_classes else _of_numbers(tested, goal)


def _of_numbers(tested: Tested, goal: Metric) -> Diagnostics:
    truth = tested.truth
    predicted = tested.answers
    weights = tested.weights + np.finfo(float).tiny  # so that every band has a mean
    total = weights @ truth
    found = Diagnostics(
        len(truth), total_error=float(weights @ predicted / total - 1) if truth.min() >= 0 < total else None
    )
    if goal.loss.has_log_link or tested.problem.rows.shape.exposure:
        return replace(found, lift=_lift(tested))
    sizes = np.abs(predicted - truth)
    bands: Rows = [
        {
            "from": float(predicted[band].min()),
            "to": float(predicted[band].max()),
            "rows": len(band),
            "predicted": float(np.average(predicted[band], weights=weights[band])),
            "truth": float(np.average(truth[band], weights=weights[band])),
            "error": float(np.average(sizes[band], weights=weights[band])),
        }
        for band in _bands(predicted, most=5)
    ]
    quantiles = np.quantile(sizes, _ERROR_SHARES, weights=weights, method="inverted_cdf").tolist()
    error_sizes = dict(zip(_ERROR_SHARES, quantiles, strict=True))
    return replace(found, errors=_thinned(truth, predicted), error_bands=bands, error_sizes=error_sizes)


def _lift(tested: Tested) -> Rows:
    """Bands of equal exposure by the predicted rate, the lowest first, each with its rate as predicted and as seen."""
    exposures = tested.problem.rows.exposures[tested.places]
    sizes = tested.weights * exposures
    rates = tested.answers / np.where(exposures, exposures, 1)
    count = int(np.clip(len(rates) // _ROWS_IN_A_BAND, 1, _LIFT_BANDS))
    edges = np.quantile(rates, np.arange(1, count) / count, weights=sizes, method="inverted_cdf")
    bands = np.searchsorted(edges, rates)
    band_sizes = np.bincount(bands, sizes)
    predicted = np.bincount(bands, tested.weights * tested.answers)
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


def _of_classes(tested: Tested, goal: Metric) -> Diagnostics:
    """Without a class that matters, the curves are the rarest one's, and calibration is that of each row's answer."""
    problem = tested.problem
    truth = tested.truth
    predicted = tested.labels(goal)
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
    found = replace(found, positive=labels[positive], flagging=_flagging(tested, goal, positive))
    if tested.gives == "labels":
        return found
    weights = tested.weights + np.finfo(float).tiny
    is_positive = truth == positive
    scores = tested.answers[:, positive]
    precision, recall, _ = metrics.precision_recall_curve(is_positive, scores, sample_weight=weights)
    found = replace(
        found,
        gains=_gains(tested, positive),
        roc=_thinned(*metrics.roc_curve(is_positive, scores, sample_weight=weights)[:2]),
        precision_recall=_thinned(recall[:-1], precision[:-1]),
    )
    if tested.gives != "probabilities":
        return found
    stated = scores
    came_true = is_positive
    if problem.positive is None:
        stated = tested.answers[np.arange(len(truth)), predicted]
        came_true = predicted == truth
    calibration: Rows = [
        {
            "stated": float(np.average(stated[band], weights=weights[band])),
            "seen": float(np.average(came_true[band], weights=weights[band])),
            "rows": len(band),
        }
        for band in _bands(stated, _MOST_BANDS)
    ]
    return replace(found, calibration=calibration)


def _flagging(tested: Tested, goal: Metric, positive: int) -> Flagging:
    shares = tested.weights / tested.weights.sum()
    is_case = tested.truth == positive
    is_flagged = tested.labels(goal) == positive
    cases = float(shares @ is_case)
    flagged = float(shares @ is_flagged)
    hits = float(shares @ (is_case & is_flagged))
    has_threshold = tested.gives == "probabilities" and tested.answers.shape[1] == 2
    threshold = threshold_of(tested.rule(goal), positive) if has_threshold else None
    return Flagging(threshold, cases, flagged, hits / (cases or 1), hits / flagged if flagged else None)


def _gains(tested: Tested, positive: int) -> Rows:
    """What acting on the likeliest rows finds, at each depth. Rows that are equally likely stay together."""
    order = np.argsort(-tested.answers[:, positive])
    scores = tested.answers[order, positive]
    shares = tested.weights[order] / tested.weights.sum()
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    flagged = np.cumsum(shares)[ends]
    hits = np.cumsum(shares * (tested.truth[order] == positive))[ends]
    places = np.unique([np.abs(flagged - depth).argmin() for depth in _DEPTHS])
    worth = tested.problem.worth
    return [
        {
            "flagged": float(flagged[at]),
            "threshold": float(scores[ends[at]]) if tested.gives == "probabilities" else None,
            "recall": float(hits[at] / hits[-1]),
            "precision": float(hits[at] / flagged[at]),
            "lift": float(hits[at] / flagged[at] / hits[-1]),
            "profit": float(worth.gain * hits[at] - worth.cost * flagged[at]) if worth else None,
        }
        for at in places
        if flagged[at] and hits[-1] and (ends[at] + 1 >= _ROWS_IN_A_BAND or at == places[-1])
    ]


def _bands(values: np.ndarray, most: int) -> list[np.ndarray]:
    """The places of about equally many rows each, in the order of the values. Equal values stay together."""
    count = int(np.clip(len(values) // _ROWS_IN_A_BAND, 1, most))
    numbers = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _thinned(across: np.ndarray, up: np.ndarray) -> Points:
    places = np.unique(np.linspace(0, len(across) - 1, _MOST_POINTS).round().astype(int))
    return list(zip(across[places].tolist(), up[places].tolist(), strict=True))
