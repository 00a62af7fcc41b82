"""What runs inside a worker: cross-validate one pipeline and take its costs, or train it on all rows."""

import math
import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kb.delivery.assembling import assemble_untested
from kb.delivery.latency import time_one_onnx_row, time_one_row, time_reading
from kb.delivery.onnx_file import check_convertible
from kb.recipes.algorithm import FOLD_MEAN
from kb.recipes.calls import Call, build
from kb.steps.decisions import LIKELIEST_CLASS
from kb.steps.pipeline import TablePipeline
from kb.trials.held_out import HeldOut
from kb.trials.job import REFIT_FOLDS, Job, Outcome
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

_LEAST_SECONDS = 1e-9


def train_on_all_rows(rows: Rows, job: Job, start_stage: StartStage) -> Outcome:
    start_stage(0)
    pipeline, seconds = time_work(partial(fit_pipeline, job.pipeline, rows), repeat=False)
    measurement = Measurement(job.algorithm, "ok", {"train_time": seconds})
    return Outcome(measurement, model=pickle.dumps(pipeline), model_rows=len(rows))


def fit_pipeline(pipeline: Call, rows: Rows) -> TablePipeline:
    return build(pipeline).fit(rows.attributes, rows.labels, rows.relation)


def cross_validate(problem: Problem, job: Job, start_stage: StartStage) -> Outcome:
    outcome = CrossValidator(problem, job, start_stage).run()
    measurement = outcome.measurement
    for loss, pipeline in job.for_other_losses.items():
        suited = CrossValidator(problem, replace(job, pipeline=pipeline, costed_folds=0), start_stage).run()
        measurement = _with_metrics_of_loss(measurement, suited.measurement, problem, loss)
    return replace(outcome, measurement=measurement)


class CrossValidator:
    """Runs one job on the folds of a problem, for as long as the job's seconds last by the `clock`."""

    def __init__(
        self, problem: Problem, job: Job, start_stage: StartStage, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.problem = problem
        self.job = job
        self._start_stage = start_stage
        self._clock = clock
        self._has_fold_models = job.pipeline.path == FOLD_MEAN and not job.is_nested

    def run(self) -> Outcome:
        """The outcome on at least one more fold. Those whose predictions the job brings along are not run again."""
        job = self.job
        started = self._clock()
        are_the_model = self._has_fold_models and not job.earlier
        refit_folds = REFIT_FOLDS if job.keeps_model and not are_the_model else 0
        held_out = list(job.earlier)
        models: list[Any] = []
        spare_folds = math.inf
        while len(held_out) < len(self.problem.folds) and spare_folds >= 1 + refit_folds:
            model, fold = self.test_fold(len(held_out))
            models = [*models, model] if are_the_model else [model]
            held_out.append(fold)
            spent = max(self._clock() - started, _LEAST_SECONDS)
            spare_folds = (job.seconds / spent - 1) * (len(held_out) - len(job.earlier))
        outcome = Outcome(score_folds(job.algorithm, self.problem, held_out), held_out=tuple(held_out))
        if not job.keeps_model:
            return outcome
        rows = self.problem.rows.first(self.problem.size)
        if are_the_model:
            model = build(job.pipeline).set_params(n_models=PARTS).adopt(models[:PARTS], rows.labels)
            n_rows = len(rows)
        else:
            trained = self.problem.folds[len(held_out) - 1].train
            is_late = spare_folds < refit_folds and not self._has_fold_models and self._can_stand_in(trained)
            model = models[-1] if is_late else None
            n_rows = len(trained) if is_late else len(rows)
        return replace(outcome, model=pickle.dumps(model or self.train(rows)), model_rows=n_rows)

    def train(self, rows: Rows) -> Any:
        self._start_stage(len(self.problem.folds) - 1)
        return fit_pipeline(self.job.pipeline, rows)

    def test_fold(self, number: int) -> tuple[Any, HeldOut]:
        """The fold's model, and its predictions for the test rows."""
        problem = self.problem
        fold = problem.folds[number]
        rows = problem.rows
        training = rows.take(fold.train)
        fit: Callable[[], Any] = partial(fit_pipeline, self.job.pipeline, training)
        if self._has_fold_models:
            fit = partial(build(self.job.pipeline).fit_fold, rows.attributes, rows.labels, rows.relation, fold)
        is_costed = number < self.job.costed_folds
        self._start_stage(number)
        pipeline, costs = _fit_with_costs(fit) if is_costed else (fit(), {})
        self._start_stage(number)
        predictions = pipeline.predict(rows.attributes.iloc[fold.test])
        if not np.isfinite(predictions).all():
            raise ValueError("the predictions hold NaN or infinity")
        if is_costed:
            # A forecaster does other work for a coming period than for one of its history.
            usual_rows = rows.take(fold.test) if training.cells else training
            used = pipeline
            if self._has_fold_models:  # copies of this one stand in for the others
                used = build(self.job.pipeline)
                used.pipelines_ = [pipeline] * used.n_models
            costs |= _measure_use(self.job.algorithm, used, usual_rows, times_onnx=problem.times_onnx)
            if problem.split.kind == "time":  # backtests differ in size, and a cost is that of four fifths of the rows
                costs["train_time"] *= problem.size * (PARTS - 1) / PARTS / len(training)
            if self._has_fold_models:
                costs["train_time"] *= used.n_models / REFIT_FOLDS  # together they learn all rows
                costs["model_size"] *= used.n_models  # a pickle holds the copies only once
        return pipeline, HeldOut(predictions, pipeline.kind, costs)

    def _can_stand_in(self, trained: np.ndarray) -> bool:
        """Whether a model of these rows can be delivered. A backtest's lacks the latest rows."""
        rows = self.problem.rows
        has_all_classes = not rows.n_classes or len(np.unique(rows.labels[trained])) == rows.n_classes
        return has_all_classes and self.problem.split.kind != "time"


def _fit_with_costs(fit: Callable[[], TablePipeline]) -> tuple[TablePipeline, dict[str, float]]:
    spared = Shared.spared_seconds
    with memory_growth() as costs:
        pipeline, costs["train_time"] = time_work(fit, repeat=True)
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


def _with_metrics_of_loss(measurement: Measurement, suited: Measurement, problem: Problem, loss: str) -> Measurement:
    """The measurement, with the metrics of this loss as the pipeline scored that is `suited` to it."""
    served = [metric for metric in problem.metrics if metric.loss.name == loss]
    keys = {key for metric in served for key in (metric.key, metric.criterion)}
    values = {key: value for key, value in suited.values.items() if key in keys}
    spread = {key: value for key, value in suited.spread.items() if key in keys}
    return replace(measurement, values={**measurement.values, **values}, spread={**measurement.spread, **spread})
