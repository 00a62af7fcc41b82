"""Curves and tables from held-out answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn import metrics

from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.scoring import Tested
from kb.types.appraisal import Diagnostics, Points, Rows
from kb.types.metrics import Metric
from kb.types.runs import PARTS

_MOST_POINTS = 400
_THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
_ROWS_IN_A_BAND = 30
_MOST_BANDS = 10
_ERROR_SHARES = (0.5, 0.8, 0.95)


def diagnose(problem: Problem, held_out: Sequence[HeldOut], goal: Metric) -> Diagnostics:
    tested = Tested.of(problem, held_out[:PARTS])  # further folds test the same rows again
    return _of_classes(tested, goal) if problem.rows.n_classes else _of_numbers(tested.truth, tested.answers)


def _of_numbers(truth: np.ndarray, predicted: np.ndarray) -> Diagnostics:
    sizes = np.abs(predicted - truth)
    bands: Rows = [
        {
            "from": float(predicted[band].min()),
            "to": float(predicted[band].max()),
            "rows": len(band),
            "predicted": float(predicted[band].mean()),
            "truth": float(truth[band].mean()),
            "error": float(sizes[band].mean()),
        }
        for band in _bands(predicted, most=5)
    ]
    quantiles = {share: float(np.quantile(sizes, share)) for share in _ERROR_SHARES}
    return Diagnostics(len(truth), errors=_thinned(truth, predicted), error_bands=bands, error_sizes=quantiles)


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
    if tested.gives == "labels" or positive not in present or len(present) < 2:
        return found
    is_positive = truth == positive
    scores = tested.answers[:, positive]
    precision, recall, _ = metrics.precision_recall_curve(is_positive, scores)
    found = replace(
        found,
        positive=labels[positive],
        roc=_thinned(*metrics.roc_curve(is_positive, scores)[:2]),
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
        {"stated": float(stated[band].mean()), "seen": float(came_true[band].mean()), "rows": len(band)}
        for band in _bands(stated, _MOST_BANDS)
    ]
    return replace(found, thresholds=_thresholds(is_positive, scores), calibration=calibration)


def _thresholds(is_positive: np.ndarray, shares: np.ndarray) -> Rows:
    """Those that flag some rows but not all, and more than the one before."""
    distinct = {int((shares >= threshold).sum()): threshold for threshold in reversed(_THRESHOLDS)}
    flags = {threshold: shares >= threshold for count, threshold in sorted(distinct.items()) if 0 < count < len(shares)}
    return [
        {
            "threshold": threshold,
            "flagged": float(flagged.mean()),
            "recall": float(flagged[is_positive].mean()),
            "precision": float(is_positive[flagged].mean()),
            "false_alarms": float(flagged[~is_positive].mean()),
        }
        for threshold, flagged in flags.items()
    ]


def _bands(values: np.ndarray, most: int) -> list[np.ndarray]:
    """The places of about equally many rows each, in the order of the values. Equal values stay together."""
    count = int(np.clip(len(values) // _ROWS_IN_A_BAND, 1, most))
    numbers = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _thinned(across: np.ndarray, up: np.ndarray) -> Points:
    places = np.unique(np.linspace(0, len(across) - 1, _MOST_POINTS).round().astype(int))
    return list(zip(across[places].tolist(), up[places].tolist(), strict=True))
