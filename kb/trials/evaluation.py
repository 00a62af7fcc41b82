"""Cross-validate one pipeline and take its criteria, or train it on all rows. This runs inside a worker."""

import ctypes
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from kb.reading.applying import NewRows
from kb.recipes.calls import Call, build
from kb.trials.held_out import Answers, measurement_of
from kb.trials.job import Fold, Job, Outcome, Problem
from kb.trials.scores import accuracy, next_result
from kb.trials.sharing import SharedFits
from kb.trials.usage import childrens_seconds
from kb.types.runs import Measurement

T = TypeVar("T")
StartStage = Callable[[int], None]  # called with the fold's number before each fit and test, to restart the time limit

BATCH_ROWS = 1_000
_CLOCK_NOISE = 0.02
_LEAST_MEMORY = 1e6  # less is the allocator's noise
_COSTED_FOLDS = 2  # costs vary little between folds, and repeating short timings is dear


def train_on_all_rows(problem: Problem, job: Job, start_stage: StartStage) -> Outcome:
    start_stage(0)
    model, seconds = _timed(partial(_fit, job.recipe, problem.attributes, problem.labels), repeat=False)
    return Outcome(Measurement(job.algorithm, "ok", {"train_time": seconds}), model=pickle.dumps(model))


def evaluate(problem: Problem, job: Job, start_stage: StartStage) -> Outcome:
    results, model = list(job.earlier), None
    for number, fold in list(enumerate(problem.folds))[len(results) :]:
        is_costed = number < (1 if job.earlier else _COSTED_FOLDS)
        model, answers, costs = _run_fold(problem, job, fold, partial(start_stage, number), is_costed)
        results.append(next_result(problem, results, answers, costs))
    taken = measurement_of(job.algorithm, problem.rows, results)
    return Outcome(
        taken, model=pickle.dumps(model) if job.keeps_model and model is not None else b"", results=tuple(results)
    )


def _run_fold(
    problem: Problem, job: Job, fold: Fold, start_stage: Callable[[], None], is_costed: bool
) -> tuple[Any, Answers, dict[str, float]]:
    rows = problem.attributes.iloc[fold[0]]
    labels = problem.labels[fold[0]]
    test_rows = problem.attributes.iloc[fold[1]]
    # A tiny class may be absent from this fold, and some estimators need codes without holes.
    classes, fit_labels = np.unique(labels, return_inverse=True) if problem.n_classes else (None, labels)
    start_stage()
    spared = SharedFits.spared_seconds
    with _memory_growth() as costs:
        model, costs["train_time"] = _timed(partial(_fit, job.recipe, rows, fit_labels), repeat=is_costed)
    if SharedFits.spared_seconds > spared:
        costs.pop("train_memory", None)  # it lacks that of the shared step
    start_stage()
    answers = answers_of(model, test_rows, classes, problem.n_classes)
    if job.balances and classes is not None and answers.scores is not None and answers.are_probabilities:
        leading = (answers.scores[:, classes] / np.bincount(fit_labels)).argmax(axis=1)
        answers = replace(answers, balanced=classes[leading])
    if is_costed:
        batch, one_row = test_rows.iloc[np.arange(BATCH_ROWS) % len(test_rows)], test_rows.iloc[:1].to_dict("list")
        recalled = _predict(model, rows.iloc[:BATCH_ROWS], classes)
        costs["train_accuracy"] = accuracy(problem.task, labels[:BATCH_ROWS], recalled)
        costs["test_time"] = _timed(partial(model.predict, batch), repeat=True)[1]
        costs["latency"] = _timed(
            lambda: [model.predict(b.attributes) for b in NewRows(problem.reading, one_row)], repeat=True
        )[1]
        costs["model_size"] = len(pickle.dumps(model))
    if job.for_mae:
        start_stage()
        answers = replace(answers, medians=_predict(_fit(job.for_mae, rows, labels), test_rows, None))
    return model, answers, costs if is_costed else {}


def _fit(recipe: Call, rows: pd.DataFrame, labels: np.ndarray) -> Any:
    return build(recipe).fit(rows, labels)


def _predict(model: Any, rows: pd.DataFrame, classes: np.ndarray | None) -> np.ndarray:
    predicted = np.asarray(model.predict(rows)).reshape(len(rows))
    if not np.isfinite(predicted).all():
        raise ValueError("the predictions hold NaN or infinity")
    return predicted.astype(float) if classes is None else classes[predicted.astype(int)]


def answers_of(model: Any, rows: pd.DataFrame, classes: np.ndarray | None, n_classes: int) -> Answers:
    """`classes` are those that the model has learned."""
    if isinstance(model, Pipeline):  # so that the features are made once
        model, rows = model[-1], model[:-1].transform(rows)
    answers, are_probabilities = Answers(_predict(model, rows, classes)), hasattr(model, "predict_proba")
    method = model.predict_proba if are_probabilities else getattr(model, "decision_function", None)
    if classes is None or method is None or not np.isfinite(found := np.asarray(method(rows), dtype=float)).all():
        return answers
    scores = np.zeros((len(rows), n_classes))
    scores[:, classes] = np.column_stack([-found, found]) if found.ndim == 1 else found
    return replace(answers, scores=scores, are_probabilities=are_probabilities)


def _timed(work: Callable[[], T], *, repeat: bool) -> tuple[T, float]:
    before, start, calls = childrens_seconds(), _own_seconds(), 0
    while True:
        result = work()
        calls += 1
        spent = _own_seconds() - start
        if not repeat or spent >= _CLOCK_NOISE:
            return result, (spent + max(childrens_seconds() - before, 0)) / calls


def _own_seconds() -> float:
    """As if nothing were shared, since a cost is that of the algorithm on its own."""
    return time.process_time() + SharedFits.spared_seconds


@contextmanager
def _memory_growth() -> Iterator[dict[str, float]]:
    """Yields costs, and adds `train_memory`: how far the block's peak lay above its start. Only Linux can tell."""
    costs: dict[str, float] = {}
    before = None
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)  # or what an earlier fit has freed would hide this one's growth
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _peak_bytes()
    yield costs
    if before is not None:
        costs["train_memory"] = max(_peak_bytes() - before, _LEAST_MEMORY)


def _peak_bytes() -> float:
    return 1024 * float(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
