"""What runs inside a worker: cross-validate one pipeline and take its costs, or train it on all rows."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from kb.delivery.assembling import assemble_untested
from kb.delivery.latency import time_one_onnx_row, time_one_row, time_reading
from kb.delivery.onnx_file import check_convertible
from kb.recipes.calls import Call, build
from kb.steps.decisions import LIKELIEST_CLASS
from kb.steps.pipeline import TablePipeline
from kb.steps.splitting import Fold
from kb.trials.held_out import HeldOut
from kb.trials.job import Job, Outcome
from kb.trials.measurements import score_folds
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.trials.sharing import Shared
from kb.trials.usage import memory_growth, time_work
from kb.types.criteria import BATCH_ROWS, ONNX_LATENCY, READING_LATENCY
from kb.types.metrics import ACCURACY, LEAST_QUALITY, R2
from kb.types.runs import PARTS, Measurement
from solver.errors import MetalError

StartStage = Callable[[int], None]  # called with the fold's number before each fit and test, to restart the time limit


def train_on_all_rows(rows: Rows, job: Job, start_stage: StartStage) -> Outcome:
    start_stage(0)
    pipeline, seconds = time_work(partial(fit_pipeline, job.pipeline, rows), repeat=False)
    return Outcome(Measurement(job.algorithm, "ok", {"train_time": seconds}), model=pickle.dumps(pipeline))


def cross_validate(problem: Problem, job: Job, start_stage: StartStage) -> Outcome:
    """The outcome on all folds of the problem. Those whose predictions the job brings along are not run again."""
    held_out = list(job.earlier)
    pipeline = None
    for number in range(len(held_out), len(problem.folds)):
        restart = partial(start_stage, number)
        pipeline, fold = _run_fold(problem, problem.folds[number], job, restart, is_costed=number < job.costed_folds)
        held_out.append(fold)
    measurement = score_folds(job.algorithm, problem, held_out)
    for loss, other_pipeline in job.for_other_losses.items():
        measurement = _add_metrics_of_loss(
            measurement, problem, loss, replace(job, pipeline=other_pipeline), start_stage
        )
    model = pickle.dumps(pipeline) if job.keeps_model and pipeline else b""
    return Outcome(measurement, model=model, held_out=tuple(held_out))


def fit_pipeline(pipeline: Call, rows: Rows) -> TablePipeline:
    return build(pipeline).fit(rows.attributes, rows.labels, rows.relation)


def _run_fold(
    problem: Problem, fold: Fold, job: Job, start_stage: Callable[[], None], *, is_costed: bool
) -> tuple[TablePipeline, HeldOut]:
    training = problem.rows.take(fold.train)
    start_stage()
    pipeline, costs = (
        _fit_with_costs(job.pipeline, training) if is_costed else (fit_pipeline(job.pipeline, training), {})
    )
    start_stage()
    predictions = pipeline.predict(problem.rows.attributes.iloc[fold.test])
    if not np.isfinite(predictions).all():
        raise ValueError("the predictions hold NaN or infinity")
    if is_costed:
        # A forecaster does other work for a coming period than for one of its history.
        usual_rows = problem.rows.take(fold.test) if training.cells else training
        costs |= _measure_use(job.algorithm, pipeline, usual_rows, times_onnx=problem.times_onnx)
        if problem.split.kind == "time":  # backtests differ in size, and a cost is that of four fifths of the rows
            costs["train_time"] *= problem.size * (PARTS - 1) / PARTS / len(training)
    return pipeline, HeldOut(predictions, pipeline.kind, costs)


def _fit_with_costs(call: Call, training: Rows) -> tuple[TablePipeline, dict[str, float]]:
    spared = Shared.spared_seconds
    with memory_growth() as costs:
        pipeline, costs["train_time"] = time_work(partial(fit_pipeline, call, training), repeat=True)
    if Shared.spared_seconds > spared:
        costs.pop("train_memory", None)  # it lacks that of the shared step
    return pipeline, costs


def _measure_use(algorithm: str, pipeline: TablePipeline, training: Rows, *, times_onnx: bool) -> dict[str, float]:
    """The costs of using the pipeline as a delivered model, and its score on its own training rows."""
    batch = training.take(np.arange(BATCH_ROWS) % len(training))
    predictor = assemble_untested(algorithm, [pipeline], [1.0], batch)
    predictions, batch_seconds = time_work(partial(predictor.predict, batch.attributes), repeat=True)
    costs = {
        "train_accuracy": _score_training_rows(predictions[: len(training)], training),
        "test_time": batch_seconds,
        "latency": time_one_row(predictor, batch.attributes),
        READING_LATENCY: time_reading(predictor, batch.attributes),
        "model_size": len(pickle.dumps(pipeline)),
    }
    if training.cells:
        del costs["train_accuracy"]
    if times_onnx:
        try:
            check_convertible(predictor)
        except MetalError:  # this worker lacks the extra, so the time stays a forecast
            return costs
        costs[ONNX_LATENCY] = time_one_onnx_row(predictor)
    return costs


def _score_training_rows(predictions: np.ndarray, training: Rows) -> float:
    """The accuracy or the R² of these predictions for the first training rows."""
    truth = training.labels[: len(predictions)]
    weights = np.ones((1, len(truth)))
    if training.n_classes:
        return float(ACCURACY.score(truth, LIKELIEST_CLASS.classes(predictions), weights)[0])
    return max(float(np.nan_to_num(R2.score(truth, predictions, weights)[0])), LEAST_QUALITY)


def _add_metrics_of_loss(
    measurement: Measurement, problem: Problem, loss: str, job: Job, start: StartStage
) -> Measurement:
    """The measurement, with the metrics of this loss scored on the job's pipeline, which is trained for it."""
    restart = partial(start, len(problem.folds) - 1)
    held_out = [_run_fold(problem, fold, job, restart, is_costed=False)[1] for fold in problem.folds]
    suited = score_folds(measurement.algorithm, problem, held_out)
    served = [metric for metric in problem.metrics if metric.loss.name == loss]
    keys = {key for metric in served for key in (metric.key, metric.criterion)}
    values = {key: value for key, value in suited.values.items() if key in keys}
    spread = {key: value for key, value in suited.spread.items() if key in keys}
    return replace(measurement, values={**measurement.values, **values}, spread={**measurement.spread, **spread})
