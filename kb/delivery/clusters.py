"""Clusters of rows that share their noise, being of one group or close in time, and how much less such rows tell."""

import numpy as np
import pandas as pd

_LEAST_STEPS_FOR_A_TREND = 4
_MEDIAN_SQUARE = 0.455  # of a standard normal number


def number_time_clusters(times: np.ndarray, count: int) -> np.ndarray:
    """Each row's cluster, of shape (rows,): up to `count` spans of time with about as many rows each.

    They are numbered from 0, the earliest first. Rows of the same time stay together.
    """
    distinct, places = np.unique(times, return_inverse=True)
    if len(distinct) <= count:
        return places
    starts = np.quantile(times, np.arange(1, count) / count, method="higher")
    return pd.factorize(np.searchsorted(starts, times, side="right"), sort=True)[0]


def cluster_size(clusters: np.ndarray) -> float:
    """The size of a row's cluster, on average over the rows."""
    return float((np.bincount(clusters).astype(float) ** 2).sum() / len(clusters))


def intraclass_correlation(values: np.ndarray, clusters: np.ndarray) -> float:
    """The share of the values' variance that lies between clusters, by a one-way analysis of variance."""
    sizes = np.bincount(clusters)
    n_rows = len(values)
    n_clusters = len(sizes)
    if not 1 < n_clusters < n_rows or not np.ptp(values):
        return 0.0
    means = np.bincount(clusters, values) / sizes
    between = sizes @ (means - values.mean()) ** 2 / (n_clusters - 1)
    within = ((values - means[clusters]) ** 2).sum() / (n_rows - n_clusters)
    usual_size = (n_rows - cluster_size(clusters)) / (n_clusters - 1)
    return float(np.clip((between - within) / (between + (usual_size - 1) * within), 0, 1))


def correlation_between_steps(values: np.ndarray, clusters: np.ndarray) -> float:
    """The intraclass correlation within clusters that follow in time, judged by the median step between their means.

    A trend or a single jump is no noise. It would make the variance large, but leaves most steps alike.
    """
    sizes = np.bincount(clusters)
    if not 1 < len(sizes) < len(values) or not np.ptp(values):
        return 0.0
    means = np.bincount(clusters, values) / sizes
    within = ((values - means[clusters]) ** 2).sum() / (len(values) - len(sizes))
    steps = np.diff(means)
    if len(steps) >= _LEAST_STEPS_FOR_A_TREND:
        steps -= np.median(steps)
    between = np.median(steps**2) / _MEDIAN_SQUARE / 2 - np.mean(within / sizes)
    return float(np.clip(between / values.var(), 0, 1))


def correlation_at_a_time(values: np.ndarray, stretches: np.ndarray, times: np.ndarray) -> float:
    """The share of the values' variance that rows of the same time share, beyond what their stretch of time does."""
    if not np.ptp(values):
        return 0.0
    residuals = values - (np.bincount(stretches, values) / np.bincount(stretches))[stretches]
    return intraclass_correlation(residuals, pd.factorize(times)[0]) * float(residuals.var() / values.var())


def design_effect(correlation: float, size: float) -> float:
    """How many rows of such clusters tell as much as one independent row: Kish's 1 + (size - 1) · correlation."""
    return 1 + (size - 1) * correlation
