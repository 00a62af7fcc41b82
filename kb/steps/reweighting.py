"""Weights for training rows, under which a model errs more alike in the groups of protected columns.

The groups set only the weights. The model never gets them, and so has one threshold for all.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

# These were chosen on the tuning tables of tests/benchmarks/fairness.py.
REWEIGHTING_ROUNDS = 8
TILT_STEPS = {"classes": 3.0, "numbers": 0.7}
MOST_TILTS = {"classes": 2.0, "numbers": 0.5}
TILT_PRIOR_ROWS = 30  # a cell's error is shrunk, as if it had so many more rows with none
SURROGATE_CELLS = 400_000  # rows times features
SURROGATE_LEAST_ROWS = 2_000
SURROGATE_LEVELS = 32
SURROGATE_BINS = 8
SURROGATE_PENALTY = 30.0


def as_group_values(column: Any) -> pd.Series:
    """The column as its groups are made of it: a date counts by its year."""
    values = pd.Series(column)
    return values.dt.year.astype(float) if values.dtype.kind == "M" else values


def number_protected_groups(column: Any, levels: Sequence[Any] = (), edges: Sequence[float] = ()) -> np.ndarray:
    """Each row's group, of shape (rows,): its band or level, then one for any other level, and last for no value."""
    values = as_group_values(column)
    if edges:
        other = len(edges) + 1
        groups = np.searchsorted(edges, values.to_numpy(float), side="right")
    else:
        other = len(levels)
        groups = pd.Index(levels, dtype=object).get_indexer(values.astype(object))
    return np.select([values.isna().to_numpy(), groups < 0], [other + 1, other], groups)


def find_fair_weights(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, weights: np.ndarray | None, classifies: bool
) -> np.ndarray:
    """A factor on each row's weight, of shape (rows,). `groups` has the shape (rows, protected columns).

    A quick additive model stands in for the real one. In each round, the rows of a group and a class that it serves
    worse than the rest of that class gain weight. For numbers, a group whose predictions are too low gains weight on
    its high outcomes. Each class keeps its total weight.
    """
    kind = "classes" if classifies else "numbers"
    weights = np.ones(len(y)) if weights is None else weights
    classes = y if classifies else np.zeros(len(y), dtype=int)
    cells = groups * (classes.max() + 1) + classes[:, None]
    leverage = np.ones(len(y)) if classifies else (rankdata(y) / len(y) - 0.5) * np.sqrt(12)  # with a variance of 1
    tilts = np.zeros((groups.shape[1], cells.max() + 1))

    def to_factors() -> np.ndarray:
        factors = np.exp(leverage * np.take_along_axis(tilts.T, cells, axis=0).sum(axis=1))
        return factors * (np.bincount(classes, weights) / np.bincount(classes, weights * factors))[classes]

    sample = slice(max(SURROGATE_CELLS // X.shape[1], SURROGATE_LEAST_ROWS))  # the rows are shuffled
    features = OneHotEncoder().fit_transform(np.column_stack([bin_feature(column) for column in X[sample].T]))
    targets = np.eye(classes.max() + 1)[classes[sample]] if classifies else y[sample]
    steps = np.full(tilts.shape, TILT_STEPS[kind])
    last_shortfalls = np.zeros(tilts.shape)
    counted = weights[sample]
    sizes = np.array([np.bincount(each, counted, tilts.shape[1]) for each in cells[sample].T]) + TILT_PRIOR_ROWS
    for _ in range(REWEIGHTING_ROUNDS):
        surrogate = Ridge(SURROGATE_PENALTY).fit(features, targets, (weights * to_factors())[sample])
        errors = measure_shortfalls(y[sample], surrogate.predict(features))
        errors = counted * (errors - np.average(errors, weights=counted))
        shortfalls = np.array([np.bincount(each, errors, tilts.shape[1]) for each in cells[sample].T]) / sizes
        steps[shortfalls * last_shortfalls < 0] /= 2  # it overshot, as it does where a column gives the groups away
        tilts[:] = np.clip(tilts + steps * shortfalls, -MOST_TILTS[kind], MOST_TILTS[kind])
        last_shortfalls = shortfalls
    return to_factors()


def bin_feature(values: np.ndarray) -> np.ndarray:
    """A bin for each value, of shape (rows,). A feature with few values, such as a category's codes, keeps them."""
    codes, levels = pd.factorize(values)
    if len(levels) <= SURROGATE_LEVELS:
        return codes
    edges = np.nanquantile(values, np.arange(1, SURROGATE_BINS) / SURROGATE_BINS)
    return np.where(codes < 0, -1, np.searchsorted(edges, values))


def measure_shortfalls(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """By how much each prediction falls short, of shape (rows,): in standard deviations, or by rank in its class.

    Ranks need no threshold, which is chosen only later.
    """
    if predictions.ndim == 1:
        return (y - predictions) / ((y - predictions).std() or 1)
    shortfalls = np.zeros(len(y))
    for label in np.unique(y):
        is_member = y == label
        shortfalls[is_member] = 0.5 - (rankdata(predictions[is_member, label]) - 0.5) / is_member.sum()
    return shortfalls
