"""Cross-validate one pipeline and take its costs, or train it on all rows. This runs inside a worker."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kb.reading.applying import NewRows
from kb.recipes.calls import Call, build
from kb.steps.pipeline import TablePipeline
from kb.trials.decisions import decided
from kb.trials.held_out import HeldOut
from kb.trials.job import Job, Outcome
from kb.trials.problem import Fold, Problem
from kb.trials.rows import Rows
from kb.trials.scoring import measured
from kb.trials.sharing import Shared
from kb.trials.usage import memory_growth, timed
from kb.types.criteria import BATCH_ROWS
from kb.types.metrics import ACCURACY, LEAST_QUALITY, R2
from kb.types.reading import SEVERAL_ZONES, ColumnReading
from kb.types.runs import PARTS, Measurement

StartStage = Callable[[int], None]  # called with the fold's number before each fit and test, to restart the time limit


def train_on_all_rows(rows: Rows, job: Job, start_stage: StartStage) -> Outcome:
    start_stage(0)
    model, seconds = timed(partial(trained, job.pipeline, rows), repeat=False)
    return Outcome(Measurement(job.algorithm, "ok", {"train_time": seconds}), model=pickle.dumps(model))


def evaluate(problem: Problem, job: Job, start_stage: StartStage) -> Outcome:
    held_out = list(job.earlier)
    model = None
    for number in range(len(held_out), len(problem.folds)):
        restart = partial(start_stage, number)
        model, answered = _run_fold(
            problem.rows, problem.folds[number], job.pipeline, restart, number < job.costed_folds
        )
        if problem.split.kind == "time" and answered.costs:  # they are to be those of four fifths of the rows
            share = len(problem.folds[number].train) / problem.size * PARTS / (PARTS - 1)
            answered = replace(answered, costs={**answered.costs, "train_time": answered.costs["train_time"] / share})
        held_out.append(answered)
    taken = measured(job.algorithm, problem, held_out)
    for loss, pipeline in job.for_other_losses.items():
        taken = _with_metrics_of_loss(taken, problem, loss, pipeline, start_stage)
    return Outcome(taken, model=pickle.dumps(model) if job.keeps_model and model else b"", held_out=tuple(held_out))


def trained(pipeline: Call, rows: Rows) -> TablePipeline:
    return build(pipeline).fit(rows.attributes, rows.labels, rows.relation)


def _run_fold(
    rows: Rows, fold: Fold, pipeline: Call, start_stage: Callable[[], None], is_costed: bool
) -> tuple[TablePipeline, HeldOut]:
    training = rows.take(fold.train)
    testing = rows.attributes.iloc[fold.test]
    start_stage()
    model, costs = _trained_with_costs(pipeline, training) if is_costed else (trained(pipeline, training), {})
    start_stage()
    answers = model.answers(testing)
    if not np.isfinite(answers).all():
        raise ValueError("the predictions hold NaN or infinity")
    return model, HeldOut(answers, model.gives, costs | _costs_of_use(model, training, testing) if is_costed else {})


def _trained_with_costs(pipeline: Call, training: Rows) -> tuple[TablePipeline, dict[str, float]]:
    spared = Shared.spared_seconds
    with memory_growth() as costs:
        model, costs["train_time"] = timed(partial(trained, pipeline, training), repeat=True)
    if Shared.spared_seconds > spared:
        costs.pop("train_memory", None)  # it lacks that of the shared step
    return model, costs


def _costs_of_use(model: TablePipeline, training: Rows, testing: pd.DataFrame) -> dict[str, float]:
    batch = training.take(np.arange(BATCH_ROWS) % len(training))
    answers, batch_seconds = timed(partial(model.answers, batch.attributes), repeat=True)
    one_row = {column.name: _as_given(testing[column.name][:1], column) for column in training.reading.attributes}

    def read_and_answer() -> None:
        for typed in NewRows(training.reading, one_row):
            model.answers(typed.attributes)

    return {
        "train_accuracy": _training_score(answers[: len(training)], training),
        "test_time": batch_seconds,
        "latency": timed(read_and_answer, repeat=True)[1],
        "model_size": len(pickle.dumps(model)),
    }


def _as_given(values: pd.Series, column: ColumnReading) -> list:
    """The values as a client would pass them: durations are no bare days, and times in UTC say so."""
    if values.dtype.kind == "f" and column.format.kind == "duration":
        return pd.to_timedelta(values, "D").tolist()
    if values.dtype.kind == "M" and column.format.zone == SEVERAL_ZONES:
        return values.dt.tz_localize("UTC").tolist()
    return values.tolist()


def _training_score(answers: np.ndarray, training: Rows) -> float:
    """The score of these answers to the first training rows."""
    truth = training.labels[: len(answers)]
    weights = np.ones((1, len(truth)))
    if training.n_classes:
        return float(ACCURACY.score(truth, decided(answers, ()), weights)[0])
    return max(float(np.nan_to_num(R2.score(truth, answers, weights)[0])), LEAST_QUALITY)


def _with_metrics_of_loss(
    taken: Measurement, problem: Problem, loss: str, pipeline: Call, start_stage: StartStage
) -> Measurement:
    """The measurement, with the metrics that this loss serves taken from the pipeline that is trained for it."""
    restart = partial(start_stage, len(problem.folds) - 1)
    held_out = [_run_fold(problem.rows, fold, pipeline, restart, is_costed=False)[1] for fold in problem.folds]
    suited = measured(taken.algorithm, problem, held_out)
    served = [metric for metric in problem.metrics if metric.loss.name == loss]
    keys = {key for metric in served for key in (metric.key, metric.criterion)}
    values = {key: value for key, value in suited.values.items() if key in keys}
    spread = {key: value for key, value in suited.spread.items() if key in keys}
    return replace(taken, values={**taken.values, **values}, spread={**taken.spread, **spread})
