"""Quality measures of predictions."""

from typing import Any

import numpy as np

from kb.data.model import Task
from kb.measuring.job import Problem


def quality_scores(task: Task, truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    if task == "regression":
        error, variance = float(np.mean((truth - predicted) ** 2)), float(truth.var())
        return {"accuracy": max(1 - error / variance, -1.0) if variance else float(error == 0)}
    hits = truth == predicted
    sizes = np.bincount(truth)
    recalls = np.bincount(truth, weights=hits)[sizes > 0] / sizes[sizes > 0]
    return {"accuracy": float(hits.mean()), "balanced_accuracy": float(recalls.mean())}


def roc_auc(model: Any, rows: np.ndarray, truth: np.ndarray, classes: np.ndarray) -> float | None:
    """The mean one-against-rest area over the classes that both sides of the fold hold."""
    from scipy.stats import rankdata

    method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
    if method is None:
        return None
    scores = np.asarray(method(rows))
    ranks = rankdata(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=0)
    areas = []
    for column, label in enumerate(classes):
        inside = truth == label
        if 0 < (size := inside.sum()) < len(truth):
            areas.append((ranks[inside, column].mean() - (size + 1) / 2) / (len(truth) - size))
    return float(np.mean(areas)) if areas and np.isfinite(areas).all() else None


def baseline_scores(problem: Problem) -> dict[str, float]:
    """What always answering the majority class, or the mean, scores on the same folds."""
    truths, predictions = [], []
    for train, test in problem.folds:
        seen = problem.labels[train]
        truths.append(problem.labels[test])
        predictions.append(
            np.full(len(test), seen.mean() if problem.task == "regression" else np.bincount(seen).argmax())
        )
    scores = quality_scores(problem.task, np.concatenate(truths), np.concatenate(predictions))
    return scores if problem.task == "regression" else scores | {"roc_auc": 0.5}
