"""Cross-validate one pipeline and take its criteria, or train it on all rows. This runs inside a worker."""

import pickle
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from kb.model.runs import Measurement
from kb.training.calls import build
from kb.training.job import Job, Outcome, Problem
from kb.training.scores import quality_scores, roc_auc

T = TypeVar("T")

BATCH_ROWS = 1_000
_CLOCK_NOISE = 0.02
_COSTED_FOLDS = 2  # costs vary little between folds, and repeating short timings is dear
_AUC_ROWS = 4_000


def train_on_all_rows(problem: Problem, job: Job, start_stage: Callable[[int], None]) -> Outcome:
    build(job.recipe)  # so that imports are not timed
    start_stage(0)
    model, seconds = _timed(partial(_fit, job, problem.attributes, problem.labels), repeat=False)
    return Outcome(Measurement(job.algorithm, "ok", {"train_time": seconds}), model=pickle.dumps(model))


def evaluate(problem: Problem, job: Job, start_stage: Callable[[int], None]) -> Measurement:
    """Calls `start_stage` with the fold's number before each fit and test, so that each has the full time limit."""
    by_fold: dict[str, list[float]] = defaultdict(list)
    costs: dict[str, list[float]] = defaultdict(list)
    truths, predictions = [], []
    classifies = problem.task == "classification"
    build(job.recipe)  # so that imports are not timed
    for number, (train, test) in enumerate(problem.folds):
        rows, labels = problem.attributes.iloc[train], problem.labels[train]
        test_rows, truth = problem.attributes.iloc[test], problem.labels[test]
        # A tiny class may be absent from this fold, and some estimators need codes without holes.
        classes, fit_labels = np.unique(labels, return_inverse=True) if classifies else (None, labels)
        costed = number < _COSTED_FOLDS

        start_stage(number)
        model, seconds = _timed(partial(_fit, job, rows, fit_labels), repeat=costed)
        start_stage(number)
        truths.append(truth)
        predictions.append(_predict(model, test_rows, classes))
        for criterion, score in quality_scores(problem.task, truth, predictions[-1]).items():
            by_fold[criterion].append(score)
        if (
            classes is not None
            and (auc := roc_auc(model, test_rows.iloc[:_AUC_ROWS], truth[:_AUC_ROWS], classes)) is not None
        ):
            by_fold["roc_auc"].append(auc)
        if costed:
            batch = test_rows.iloc[np.arange(BATCH_ROWS) % len(test_rows)]
            recalled = _predict(model, rows.iloc[:BATCH_ROWS], classes)
            by_fold["train_accuracy"].append(quality_scores(problem.task, labels[:BATCH_ROWS], recalled)["accuracy"])
            costs["train_time"].append(seconds)
            costs["test_time"].append(_timed(partial(model.predict, batch), repeat=True)[1])
            costs["model_size"].append(len(pickle.dumps(model)))

    values = {criterion: float(np.mean(scores)) for criterion, scores in by_fold.items()}
    # Pooled over folds, because R² and balanced accuracy are unstable on a few rows.
    values |= quality_scores(problem.task, np.concatenate(truths), np.concatenate(predictions))
    # The least, because a first call and a busy machine only ever add time.
    values |= {criterion: float(min(taken)) for criterion, taken in costs.items()}
    spread = {name: float(np.std(taken, ddof=1)) for name, taken in (by_fold | costs).items() if len(taken) > 1}
    return Measurement(job.algorithm, "ok", values, spread, len(problem.labels), len(problem.folds))


def _fit(job: Job, rows: pd.DataFrame, labels: np.ndarray) -> Any:
    return build(job.recipe).fit(rows, labels)


def _predict(model: Any, rows: pd.DataFrame, classes: np.ndarray | None) -> np.ndarray:
    predicted = np.asarray(model.predict(rows)).reshape(len(rows))
    if not np.isfinite(predicted).all():
        raise ValueError("the predictions hold NaN or infinity")
    return predicted if classes is None else classes[predicted.astype(int)]


def _timed(work: Callable[[], T], *, repeat: bool) -> tuple[T, float]:
    start, calls = time.process_time(), 0
    while True:
        result = work()
        calls += 1
        spent = time.process_time() - start
        if not repeat or spent >= _CLOCK_NOISE:
            return result, spent / calls
