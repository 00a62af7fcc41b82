"""Small made-up panels, and their models as `fit` delivers them."""

import numpy as np
import pandas as pd

from kb import service
from kb.types.profiles import ProfileRequest
from tests.simulation import SimulatedWorkers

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


def fit_panel(base, data, algorithm=None, metric=None, **goal):
    model = service.fit(consult(base, data, metric, **goal), SimulatedWorkers(), algorithm)
    assert model.predictor.panel
    return model
