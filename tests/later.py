"""Made-up tables whose later rows come from the same source as the earlier ones, and a quick way to a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kb import service
from kb.delivery.assembling import assemble_tested
from kb.model import wrap_predictor
from kb.trials.cross_validation import CrossValidation
from kb.trials.estimates import estimate_of
from kb.trials.folds import trial_problem
from kb.trials.held_out import HeldOut
from kb.trials.job import Job
from kb.trials.measurements import score_folds
from kb.types.metrics import METRICS, metrics_of, settle_metric
from kb.types.profiles import ProfileRequest
from kb.types.request import NO_GOAL
from kb.types.runs import Limits, Run
from kb.workers.training import cross_validate, fit_pipeline
from tests.learning import algorithm_for, table_of

RELATIONS = {"independent": {"independent": True}, "group": {"group": "patient"}, "time": {"time": "day"}}
ROWS_IN_A_CLUSTER = 10
_MEMORY = 0.8  # of a day's luck on the next


def visits(kind, n_rows, seed, first_day=0, dose_shift=0.0, dose_effect=2.0, classes=False):
    """The rows of a patient, or of a day, share their `level`, their `town` and a part of their error."""
    random = np.random.RandomState(seed)
    clusters = np.arange(n_rows) // (1 if kind == "independent" else ROWS_IN_A_CLUSTER)

    def shared():
        values = random.normal(size=clusters[-1] + 21)
        if kind == "time":
            values = lfilter([np.sqrt(1 - _MEMORY**2)], [1, -_MEMORY], values)
        return values[20:][clusters]

    frame = pd.DataFrame(
        {
            "level": shared().round(3),
            "dose": random.normal(dose_shift, size=n_rows).round(3),
            "ward": random.choice(["east", "west", "north"], n_rows, p=[0.6, 0.3, 0.1]),
            "town": [f"town{number}" for number in random.zipf(1.5, clusters[-1] + 1)[clusters] % 200],
            "spare": np.where(random.uniform(size=n_rows) < 0.1, np.nan, random.exponential(size=n_rows).round(3)),
        }
    )
    if kind == "group":
        frame["patient"] = [f"p{seed}-{cluster}" for cluster in clusters]
    if kind == "time":
        frame["day"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(first_day + clusters, "D")
    errors = 0.7 * shared() + 0.7 * random.normal(size=n_rows)
    result = dose_effect * frame["dose"] + frame["level"] + (frame["ward"] == "west") + errors
    return frame.assign(result=np.where(result > 1, "ill", "well") if classes else result.round(3))


def fitted(knowledge_base, workers, frame, target, algorithm, metric=None, **settings):
    dataset = service.open_dataset(knowledge_base, *service.as_request(frame, target, **settings), whole=True)
    preferences = ProfileRequest(None, {"metric": metric})
    return service.fit(service.Consultation.open(knowledge_base, dataset, preferences), workers, algorithm)


def delivered(frame, target, algorithms, metric=None, goal=NO_GOAL, task=None, n_folds=3):
    """The model of one algorithm or an even blend of several, put together as `fit` does it, after a few folds.

    It is trained in this process, with no knowledge base and no advice.
    """
    table = table_of(frame, target, goal=goal, task=task)
    problem = trial_problem(table, goal).part(n_folds)
    metric = settle_metric(METRICS[metric] if metric else metrics_of(table.task)[0], problem.worth, goal.quantile)
    names = algorithms.split()
    members = [(algorithm_for(table.task, name).adapt_to_metric(metric), 1 / len(names)) for name in names]
    calls = [problem.rows.pipeline(member) for member, _ in members]
    by_member = [cross_validate(problem, Job("", call, Limits(), costed_folds=0), int).held_out for call in calls]
    held_out = [
        HeldOut(np.mean([each.predictions for each in fold], axis=0), fold[0].kind)
        for fold in zip(*by_member, strict=True)
    ]
    taken = score_folds(algorithms, problem, held_out)
    validation = CrossValidation(members, metric, Run(taken), problem, held_out, estimate_of(taken, [], metric))
    pipelines = [fit_pipeline(call, problem.rows) for call in calls]
    return wrap_predictor(assemble_tested(validation, pipelines, problem.rows, goal, None, dataset="frame"))


def with_changes(model, **fields):
    """The model with these fields of its predictor replaced."""
    return wrap_predictor(replace(model.predictor, **fields))
