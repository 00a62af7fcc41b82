"""Quality measures of predictions."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, recall_score, roc_auc_score

from kb.model.table import Task
from kb.training.job import Problem


def quality_scores(task: Task, truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    if task == "regression":
        return {"accuracy": max(float(r2_score(truth, predicted)), -1.0) if len(truth) > 1 else 0.0}
    balanced = recall_score(truth, predicted, labels=np.unique(truth), average="macro")
    return {"accuracy": float(accuracy_score(truth, predicted)), "balanced_accuracy": float(balanced)}


def roc_auc(model: Any, rows: pd.DataFrame, truth: np.ndarray, classes: np.ndarray) -> float | None:
    """The mean one-against-rest area over the classes that both sides of the fold hold."""
    method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
    if method is None or not np.isfinite(scores := np.asarray(method(rows))).all():
        return None
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    tested = [(truth == label, scores[:, column]) for column, label in enumerate(classes)]
    areas = [roc_auc_score(inside, score) for inside, score in tested if 0 < inside.sum() < len(truth)]
    return float(np.mean(areas)) if areas else None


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
