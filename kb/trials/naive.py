"""The forecasts that need no model, which are the honest baselines for rows in time order."""

import numpy as np
import pandas as pd

from kb.steps.splitting import Fold
from kb.trials.rows import Rows

_CYCLE_DAYS = (1, 7, 364)
_SECONDS_IN_A_DAY = 86_400
_TRUST_IN_THE_LAST_CLASS = 0.8


def naive_forecasts(rows: Rows, train: np.ndarray, test: np.ndarray, horizon: float) -> list[np.ndarray]:
    """The naive forecasts for the test rows, each of shape (test rows,) or (test rows, classes).

    The first is the recent mean. A panel also gets each entity's last value and, for dates, its value at the same point
    of the last day, week and year. Under a delay, each person's last known outcome is one too.
    """
    if rows.cells:
        return rows.cells.forecast_naively(Fold(train, test))
    forecasts = _forecast_rates(rows, train, test, horizon)
    return forecasts if rows.n_classes else [forecast * rows.exposures[test] for forecast in forecasts]


def find_recent_rows(rows: Rows, train: np.ndarray, horizon: float) -> np.ndarray:
    """The indices of the training rows within the last horizon."""
    assert rows.relation.times is not None
    times = rows.relation.times[train]
    return train[times > times.max() - horizon]


def forecast_recent_mean(rows: Rows, train: np.ndarray, horizon: float) -> np.ndarray:
    """The recent share of each class, of shape (classes,), or else the recent mean for one unit of exposure."""
    values = _as_rates(rows)
    lately = find_recent_rows(rows, train, horizon)
    recent = np.average(values[lately], axis=0, weights=(rows.weights * rows.exposures)[lately] + np.finfo(float).eps)
    if rows.n_classes:  # so that no class is impossible
        recent = _TRUST_IN_THE_LAST_CLASS * recent + (1 - _TRUST_IN_THE_LAST_CLASS) * values[train].mean(axis=0)
    return np.asarray(recent)


def _as_rates(rows: Rows) -> np.ndarray:
    """Each row's class as shape (rows, classes), or else its target for one unit of exposure, of shape (rows,)."""
    exposures = rows.exposures
    return np.eye(rows.n_classes)[rows.labels] if rows.n_classes else rows.labels / np.where(exposures, exposures, 1)


def _forecast_rates(rows: Rows, train: np.ndarray, test: np.ndarray, horizon: float) -> list[np.ndarray]:
    """The naive forecasts for one unit of exposure."""
    times = rows.relation.times
    assert times is not None
    train = train[np.argsort(times[train], kind="stable")]
    values = _as_rates(rows)
    recent = forecast_recent_mean(rows, train, horizon)
    forecasts = [np.repeat(recent[None], len(test), axis=0)]
    if rows.order is not None and rows.order.is_panel:
        entities = pd.util.hash_pandas_object(rows.attributes[list(rows.order.entities)].assign(one=1), index=False)
        is_dated = rows.attributes[rows.order.column].dtype.kind == "M"
    elif rows.relation.delay and (people := rows.relation.people) is not None:
        entities = np.where(people < 0, -1 - np.arange(len(people)), people)
        is_dated = False  # a person has no cycles
    else:
        return forecasts

    seconds = np.round(times * _SECONDS_IN_A_DAY)
    cycles = [days for days in _CYCLE_DAYS if is_dated and days <= np.ptp(times[train])]
    last = forecasts[0]
    for phases in (np.zeros(len(times)), *(seconds % (days * _SECONDS_IN_A_DAY) for days in cycles)):
        keys = pd.MultiIndex.from_arrays([entities, phases]).factorize()[0]
        latest = np.full(keys.max() + 1, -1)
        latest[keys[train]] = train
        found = latest[keys[test]]
        forecast = last.copy()
        forecast[found >= 0] = values[found[found >= 0]]
        last = forecast if len(forecasts) == 1 else last
        if rows.n_classes:
            forecast = _TRUST_IN_THE_LAST_CLASS * forecast + (1 - _TRUST_IN_THE_LAST_CLASS) * recent
        forecasts.append(forecast)
    return forecasts
