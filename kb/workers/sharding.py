"""Spread one job over several workers by series, and join their outcomes into the one that a single worker gives."""

import pickle
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kb.forecasting.forecaster import SERIES_METHODS, Forecaster
from kb.forecasting.shards import Shard
from kb.recipes.algorithm import FORECASTER
from kb.trials.held_out import HeldOut
from kb.trials.job import Job, Material, Outcome
from kb.trials.measurements import score_folds
from kb.trials.problem import Problem

LEAST_SERIES_IN_A_SHARD = 50  # each worker also adjusts the whole panel, which fewer would not pay for


def split_job(job: Job, material: Material, n_workers: int) -> list[Job]:
    """A job for each shard of the series, or else the job itself."""
    cells = (material.rows if isinstance(material, Problem) else material).cells
    is_per_series = job.pipeline.path == FORECASTER and job.pipeline.kwargs["method"] in SERIES_METHODS
    n_shards = min(n_workers, cells.panel.n_series // LEAST_SERIES_IN_A_SHARD) if cells and is_per_series else 1
    if n_shards < 2:
        return [job]
    shards = [Shard(number, n_shards) for number in range(n_shards)]
    return [replace(job, pipeline=job.pipeline.with_settings(shard=tuple(each)), shard=each) for each in shards]


def join_outcomes(outcomes: Sequence[Outcome], material: Material, job: Job) -> Outcome:
    """The outcome of the whole `job`, from one for each of its shards. If one has failed, that is the outcome."""
    first = outcomes[0]
    if len(outcomes) == 1:
        return first
    if failures := [each for each in outcomes if each.measurement.status != "ok"]:
        return replace(failures[0], shard=None)
    model = b""
    if first.model:  # the pickles are our own workers'
        model = pickle.dumps(Forecaster.join_shards([pickle.loads(each.model) for each in outcomes]))
    if not isinstance(material, Problem):
        seconds = sum(each.measurement.values["train_time"] for each in outcomes)
        measurement = replace(first.measurement, values={"train_time": seconds})
        return replace(first, measurement=measurement, model=model, shard=None)
    new_folds = range(len(job.earlier), len(material.folds))
    held_out = (*job.earlier, *(_join_fold(outcomes, material, number) for number in new_folds))
    measurement = score_folds(job.algorithm, material, held_out)
    return replace(first, measurement=measurement, model=model, held_out=held_out, shard=None)


def _join_fold(outcomes: Sequence[Outcome], problem: Problem, number: int) -> HeldOut:
    """Each row's prediction by its own shard. The time to train is that of all shards together."""
    cells = problem.rows.cells
    assert cells is not None
    series = cells.series[problem.folds[number].test]
    folds = [each.held_out[number] for each in outcomes]
    masks = [each.shard.holds(cells.panel.keys)[series] for each in outcomes if each.shard]
    costs = dict(folds[0].costs)
    if "train_time" in costs:
        costs["train_time"] = sum(fold.costs["train_time"] for fold in folds)
    return HeldOut(np.select(masks, [fold.predictions for fold in folds]), folds[0].kind, costs)
