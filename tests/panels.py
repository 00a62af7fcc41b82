"""Small made-up panels, and what tests of their models share."""

import pickle

import numpy as np
import pandas as pd

from kb import service
from kb.trials.folds import trial_problem
from kb.trials.job import Job
from kb.types.profiles import ProfileRequest
from kb.types.request import Goal
from kb.types.runs import Limits
from kb.workers import sharding
from kb.workers.training import cross_validate, fit_pipeline
from tests.learning import algorithm_for, table_of

N_LATER = 8


def shop_sales(times=None, shops=("harbour", "station", "mall", "park", "dock"), seed=0, size=50):
    """A row for each time and shop. Sales rise on an offer and with a sunny forecast, and fall with the price."""
    random = np.random.RandomState(seed)
    times = pd.date_range("2023-01-02", periods=60, freq="7D") if times is None else times
    frame = pd.MultiIndex.from_product([times, shops], names=["when", "shop"]).to_frame(index=False)
    frame["price"] = random.choice([4.0, 4.5, 5.0], len(frame))
    frame["sky"] = random.choice(["sun", "rain"], len(frame))
    means = size * (1 + pd.factorize(frame.shop)[0]) * (5 / frame.price) ** 2 * np.where(frame.sky == "sun", 1.2, 1)
    return frame.assign(sales=random.poisson(means))


def split_off_later(frame, count=N_LATER):
    """The history, and the rows of the last `count` times."""
    is_later = frame.when >= np.unique(frame.when)[-count]
    return frame[~is_later].reset_index(drop=True), frame[is_later].reset_index(drop=True)


def consult(base, data, metric=None, limits=(), **goal):
    goal = {"time": "when", "horizon": f"{N_LATER} weeks", "task": "regression"} | goal
    dataset = service.open_dataset(base, *service.as_request(data, "sales", **goal), whole=True)
    return service.Consultation.open(base, dataset, ProfileRequest(None, {"metric": metric, "limits": tuple(limits)}))


def assert_sharding_changes_nothing(method, monkeypatch, **where):
    """The method's backtests and its final model are the same on these workers as in one piece."""
    monkeypatch.setattr(sharding, "LEAST_SERIES_IN_A_SHARD", 2)
    history, later = split_off_later(shop_sales(shops=list("abcdefg")))
    history = history[(history.shop != "a") | (history.index > 290)]  # so that some backtests lack a series
    later.loc[0, "shop"] = "new"
    rows = pd.concat([history, later, later.assign(when=later.when + pd.Timedelta(weeks=9))])
    goal = Goal(time="when", horizon="8 weeks", panel_series=("shop",))
    problem = trial_problem(table_of(history, "sales", goal=goal), goal)
    algorithm = algorithm_for("regression", method)
    job = Job(method, problem.rows.pipeline(algorithm), Limits(), costed_folds=0)
    with service.Workers(**where) as workers:
        assert len(sharding.split_job(job, problem, workers.size)) > 1
        tested = workers.run(problem, algorithm, costed_folds=0, may_spread=True)
        trained = pickle.loads(workers.run(problem.rows, algorithm, may_spread=True).model)
    assert tested.measurement.scores == cross_validate(problem, job, int).measurement.scores
    np.testing.assert_array_equal(trained.predict(rows), fit_pipeline(job.pipeline, problem.rows).predict(rows))
