"""Train in the test's own process, which is quicker than a worker."""

import pytest

from kb.reading.load import read_table
from kb.recipes.catalogue import TRAINABLE
from kb.trials.folds import trial_problem
from kb.trials.job import Job
from kb.types.metrics import metric_named
from kb.types.request import NO_GOAL, DataRequest
from kb.types.runs import Limits
from kb.workers.pools import missing_here
from kb.workers.training import cross_validate


def table_of(frame, target=None, **request):
    return read_table(DataRequest("frame", target, **request), frame, whole=True)


def problem_of(frame, target=None, folds=2, goal=NO_GOAL):
    return trial_problem(table_of(frame, target, goal=goal), goal).part(folds)


def algorithm_for(task, name):
    algorithm = TRAINABLE[task][name]
    if missing_here([algorithm.package]):
        pytest.skip(f"{algorithm.package} is not installed")
    return algorithm


def measurement_of(frame, name, target=None, folds=2, metric="accuracy", goal=NO_GOAL):
    """The algorithm's measurement, as it is trained for the metric."""
    problem = problem_of(frame, target, folds, goal)
    task = problem.rows.task
    algorithm = algorithm_for(task, name).adapt_to_metric(metric_named(metric, task))
    pipeline = problem.rows.pipeline(algorithm)
    return cross_validate(problem, Job(name, pipeline, Limits()), int).measurement


def scores(*arguments, **settings):
    return measurement_of(*arguments, **settings).values
