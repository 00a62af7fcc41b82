"""Made-up tables whose later rows come from the same source as the earlier ones, and a quick way to a model."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kb import service
from kb.advice.estimates import estimate_of
from kb.delivery.model import fitted_model
from kb.delivery.privacy import enclosing_ranges, without_rare_levels
from kb.delivery.reference import reference_of, with_test
from kb.recipes.calls import build
from kb.recipes.pipelines import pipeline_call
from kb.trials.decisions import class_weights
from kb.trials.folds import trial_problem
from kb.trials.held_out import HeldOut
from kb.trials.scoring import measured
from kb.types.card import Card
from kb.types.metrics import METRICS, metrics_of
from kb.types.profiles import ProfileRequest
from kb.types.request import NO_GOAL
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


def delivered(frame, target, algorithms, metric=None, goal=NO_GOAL):
    """The model of one algorithm or an even blend of several, trained in this process and tested on three folds."""
    table = table_of(frame, target, goal=goal)
    problem = trial_problem(table, goal).part(3)
    rows = problem.rows
    metric = METRICS[metric] if metric else metrics_of(table.task)[0]
    calls = [pipeline_call(algorithm_for(table.task, name), rows.reading) for name in algorithms.split()]

    def trained_on(part):
        return [build(call).fit(part.attributes, part.labels) for call in calls]

    held_out = []
    for train, test in problem.folds:
        pipelines = trained_on(rows.take(train))
        answers = np.mean([pipeline.answers(rows.attributes.iloc[test]) for pipeline in pipelines], axis=0)
        held_out.append(HeldOut(answers, pipelines[0].gives))
    taken = measured(algorithms, problem, held_out)
    estimate = estimate_of(taken, [], metric)
    reading = without_rare_levels(rows.reading, rows.attributes)
    card = Card(
        dataset="frame",
        target=target,
        task=table.task,
        algorithm=algorithms,
        recipe="",
        metric=metric.name,
        scores={metric.key: estimate.expected},
        baseline={metric.key: estimate.baseline},
        folds="",
        rows=len(rows),
        columns=tuple(rows.attributes),
        ranges=enclosing_ranges(rows.attributes),
        versions={},
        trained_at="2026-01-01",
        positive=None if problem.positive is None else reading.target.levels[problem.positive],
        expected=estimate.expected,
        expected_range=(estimate.low, estimate.high),
        split=problem.split,
        last_time=None if rows.relation.times is None else float(rows.relation.times.max()),
    )
    reference = with_test(reference_of(rows, reading), reading, problem, held_out, metric)
    rule = class_weights(metric, problem.class_sizes, problem.positive, held_out[0].gives)
    return fitted_model(trained_on(rows), [1 / len(calls)] * len(calls), rule, reading, card, reference)
