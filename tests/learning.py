"""Train in the test's own process, which is quicker than a worker."""

from dataclasses import replace

import pytest
from kb.recipes.blends import other_settings

from kb.reading.load import read_table
from kb.recipes.catalogue import CATALOGUE
from kb.recipes.pipelines import pipeline_recipe
from kb.trials.evaluation import evaluate
from kb.trials.folds import trial_problem
from kb.trials.job import Job
from kb.types.request import NO_GOAL, DataRequest
from kb.types.runs import Limits
from kb.workers.pools import missing_here

RUNNERS = {
    task: {each.id: each for algorithm in ours.values() for each in (algorithm, *other_settings(algorithm))}
    for task, ours in CATALOGUE.items()
}


def table_of(frame, target=None, **request):
    return read_table(DataRequest("frame", target, **request), frame, whole=True)


def problem_of(frame, target=None, folds=2, goal=NO_GOAL):
    problem = trial_problem(table_of(frame, target, goal=goal), goal)
    return replace(problem, folds=problem.folds[:folds])


def algorithm_for(task, name):
    algorithm = RUNNERS[task][name]
    if missing_here([algorithm.package]):
        pytest.skip(f"{algorithm.package} is not installed")
    return algorithm


def scores(frame, name, target=None, folds=2, metric="accuracy", goal=NO_GOAL):
    table, problem = table_of(frame, target), problem_of(frame, target, folds, goal)
    recipe = pipeline_recipe(algorithm_for(table.task, name).suited_to(metric), table)
    return evaluate(problem, Job(name, recipe, Limits()), int).measurement.values
