"""Our pipelines in a graph."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kb.conversion.estimators import estimator_predictions
from kb.conversion.features import features_of
from kb.conversion.forecasters import forecaster_predictions, list_levels
from kb.conversion.graph import Tensor
from kb.conversion.inputs import Inputs
from kb.conversion.trends import forecast
from kb.forecasting.forecaster import Forecaster
from kb.steps.features import Categories, TargetMeans
from kb.steps.fold_models import FoldMean
from kb.steps.pipeline import ExposurePipeline, ForecastPipeline, TablePipeline
from kb.types.reading import Reading


def pipeline_predictions(inputs: Inputs, pipeline: Any) -> Tensor:
    """A column for the amount, or for the probability of each class of the reading."""
    if isinstance(pipeline, Forecaster):
        return forecaster_predictions(inputs, pipeline)
    if isinstance(pipeline, FoldMean):
        first, *others = (pipeline_predictions(inputs, each) for each in pipeline.pipelines_)
        return sum(others, first) * (1 / len(pipeline.pipelines_))
    if isinstance(pipeline, ExposurePipeline):
        return inputs.numbers([pipeline.exposure]).at_least(0) * pipeline_predictions(inputs, pipeline.pipeline_)
    if isinstance(pipeline, ForecastPipeline):
        return forecast(inputs, pipeline.trend_, pipeline_predictions(inputs, pipeline.pipeline_)).at_least(
            pipeline.least_
        )
    predictions = estimator_predictions(features_of(inputs, pipeline), pipeline.estimator_)
    if not pipeline.n_classes:
        return (predictions * pipeline.scale_ + pipeline.offset_).at_least(pipeline.least_)
    has_met_all = len(pipeline.classes_) == pipeline.n_classes
    return predictions if has_met_all else predictions @ np.eye(pipeline.n_classes)[pipeline.classes_]


def fitted_steps(pipeline: Any) -> Iterator[tuple[Sequence[str], Any]]:
    """Each step of the pipeline, and its trend, with the columns that they are on. A forecaster is one step."""
    if isinstance(pipeline, Forecaster):
        yield pipeline.series, pipeline
        return
    if isinstance(pipeline, FoldMean):
        yield from (pair for each in pipeline.pipelines_ for pair in fitted_steps(each))
        return
    if isinstance(pipeline, TablePipeline):
        for (names, _), steps in zip(pipeline.blocks, pipeline.steps_, strict=True):
            yield from ((names, step) for step in steps)
        return
    if isinstance(pipeline, ForecastPipeline):
        yield pipeline.trend_.entities, pipeline.trend_
    yield from fitted_steps(pipeline.pipeline_)


def learned_levels(pipelines: Sequence[Any], reading: Reading) -> dict[str, list[str]]:
    """By column, the levels that any of them knows. After `Model.fit` those may be more than the reading has."""
    found: dict[str, dict[str, None]] = {}
    for names, step in (pair for pipeline in pipelines for pair in fitted_steps(pipeline)):
        if isinstance(step, Categories | TargetMeans):
            for name, levels in zip(names, step.levels_, strict=True):
                found.setdefault(name, {}).update(dict.fromkeys(levels))
        elif isinstance(step, Forecaster):
            for name, level in list_levels(step, reading):
                found.setdefault(name, {})[level] = None
    return {name: list(levels) for name, levels in found.items()}
