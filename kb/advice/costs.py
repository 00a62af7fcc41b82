"""Forecast training time, prediction time and size from a dataset's size and shape."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from kb.advice.cache import Arrays
from kb.advice.knowledge import Knowledge
from kb.advice.matrices import as_matrix, moments, standardised
from kb.advice.panel_costs import count_work, fit_rates
from kb.types.characteristics import describes_panel
from kb.types.criteria import ALL_COSTS, COSTS
from kb.types.datasets import Characteristics
from kb.types.estimates import COVERAGE
from solver import gaussian_process

DEVIATIONS_IN_RANGE = NormalDist().inv_cdf((1 + COVERAGE) / 2)

Costs = dict[str, tuple[np.ndarray, np.ndarray]]

_KERNEL = gaussian_process.Kernel(plane=10.0, surface=1.0, reach=1.5, noise=0.05)
_SHAPES = ("tree_leaf_share", "tree_depth", "distinct_share", "duplicate_share", "class_balance")
_SHAPE_WEIGHT = 0.4
_ENOUGH_DATASETS = 8
_CLASSES = 2  # the place of that feature
LEAST_COST = 1e-6
# An ONNX file's latency over its model's, until a trial times it: the median in tests/benchmarks/latency.py.
ONNX_SHARE_OF_LATENCY = 0.01


def _features(datasets: Sequence[Characteristics], names: Sequence[str], rows: np.ndarray) -> np.ndarray:
    numeric, symbolic, classes, encoded = as_matrix(datasets, ("n_numeric", "n_symbolic", "n_classes", "n_encoded")).T
    numeric = np.nan_to_num(numeric)
    symbolic = np.nan_to_num(symbolic)
    width = np.where(np.isnan(encoded) | ("n_encoded" not in names), numeric + 4 * symbolic, encoded)
    models = np.where(classes > 2, classes, 1)  # a booster fits one for two classes, else one for each
    sizes = np.log([rows, width + 1, models, numeric + 1, symbolic + 1]).T
    shapes = as_matrix(datasets, [name for name in _SHAPES if name in names])
    texts = np.nan_to_num(as_matrix(datasets, [name for name in ("text_length",) if name in names]))
    has_trend = np.nan_to_num(as_matrix(datasets, [name for name in ("in_time",) if name in names]))
    return np.hstack([sizes, np.log1p(texts), has_trend, np.log(shapes + 0.05)])


def _points(features: np.ndarray, arrays: Arrays) -> np.ndarray:
    weights = np.where(np.arange(features.shape[1]) < 3, 1.0, _SHAPE_WEIGHT)  # rows, width and classes matter most
    return standardised(features, arrays["means"], arrays["deviations"]) * weights


def fit_costs(knowledge: Knowledge, names: Sequence[str]) -> Arrays:
    """One regression of the logarithm for each cost and algorithm, on the rows that were measured."""
    if describes_panel(names):
        return _fit_panel_costs(knowledge)
    features = _features(knowledge.characteristics, names, knowledge.rows)
    arrays = dict(zip(("means", "deviations"), moments(features), strict=True))
    arrays["points"] = _points(features, arrays)
    arrays["most classes"] = features[:, _CLASSES].max()
    for cost in _list_known_costs(knowledge):
        measured = knowledge.values[cost]
        outcomes = _completed(np.log(np.maximum(measured, LEAST_COST)))
        fit = gaussian_process.fit(_KERNEL, arrays["points"], outcomes, knowledge.families)
        arrays |= {f"{cost} means": fit.means, f"{cost} slopes": fit.coefficients}
        arrays[f"{cost} margin"] = _find_margins(np.where(np.isnan(measured), np.nan, fit.misses))
    return arrays


def _fit_panel_costs(knowledge: Knowledge) -> Arrays:
    work = count_work(knowledge.characteristics, knowledge.rows)
    arrays: Arrays = {}
    for cost in _list_known_costs(knowledge):
        rates, misses = fit_rates(work, np.maximum(knowledge.values[cost], LEAST_COST), knowledge.families)
        arrays |= {f"{cost} rates": rates, f"{cost} margin": _find_margins(misses)}
    return arrays


def _list_known_costs(knowledge: Knowledge) -> set[str]:
    return (set(COSTS) & set(knowledge.values)) | (set(ALL_COSTS) & set(knowledge.criteria))


def forecast_costs(
    arrays: Arrays, names: Sequence[str], datasets: Sequence[Characteristics], rows: np.ndarray
) -> Costs:
    """For each cost: datasets by algorithms, and each algorithm's factor within which `COVERAGE` of outcomes lie."""
    if describes_panel(names):
        work = count_work(datasets, rows)
        known = [cost for cost in ALL_COSTS if f"{cost} rates" in arrays]
        return {cost: (work @ arrays[f"{cost} rates"], np.exp(arrays[f"{cost} margin"])) for cost in known}
    features = _features(datasets, names, rows)
    excess = np.maximum(features[:, [_CLASSES]] - arrays["most classes"], 0)
    classes = np.eye(features.shape[1])[_CLASSES]
    near, fewer = (_KERNEL(_points(features - (excess + step) * classes, arrays), arrays["points"]) for step in (0, 1))

    def forecast(cost: str) -> np.ndarray:
        """Beyond all class counts that were measured, a cost that grew with them at all grows in proportion.

        So does every training time: each algorithm does some work for each class, which a few classes hide.
        """
        slopes = arrays[f"{cost} slopes"]
        growth = 1 if cost == "train_time" else np.clip(3 * (near - fewer) @ slopes, 0, 1)
        return np.exp(near @ slopes + arrays[f"{cost} means"] + growth * excess)

    values = {cost: forecast(cost) for cost in ALL_COSTS if f"{cost} means" in arrays}
    if {"train_memory", "model_size"} <= set(values):  # the model itself has to fit
        values["train_memory"] = np.maximum(values["train_memory"], values["model_size"] * (excess > 0))
    return {cost: (found, np.exp(arrays[f"{cost} margin"])) for cost, found in values.items()}


def _completed(logs: np.ndarray) -> np.ndarray:
    """An algorithm measured on few datasets is taken to grow as the typical one does, at its own level."""
    known = ~np.isnan(logs)
    common = known.sum(axis=0) >= _ENOUGH_DATASETS
    if common.any():
        typical = moments((logs - moments(logs)[0])[:, common].T)[0]
        for column in np.flatnonzero(~common & known.any(axis=0)):
            logs[:, column] = typical + np.nanmean(logs[:, column] - typical)
    return logs


def _find_margins(misses: np.ndarray) -> np.ndarray:
    """The size that `COVERAGE` of each algorithm's misses stay within, shape (algorithms,). NaN stands for no run."""
    return np.array([_margin(column[~np.isnan(column)]) for column in np.abs(misses).T])


def _margin(misses: np.ndarray) -> float:
    if len(misses) < _ENOUGH_DATASETS:
        return np.nan
    return float(np.quantile(misses, min(COVERAGE * (len(misses) + 1) / len(misses), 1)))
