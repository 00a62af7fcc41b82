"""Forecast the algorithms' quality: the best one's from the landmarks, and each one's gap from the neighbours."""

import math
from collections.abc import Sequence

import numpy as np

from kb.advice.knowledge import Knowledge
from kb.advice.matrices import as_matrix, moments, near_mean, standardised
from kb.types.characteristics import is_characterised
from kb.types.datasets import Characteristics
from solver import gaussian_process
from solver.belief import Prior
from solver.focusing import focus_on

_KERNEL = gaussian_process.Kernel(plane=5.0, surface=0.3, reach=1.5, noise=0.03)
_HEADROOM_FLOOR = 0.02  # so that a perfect score has a logarithm
_LEAST_DATASETS = 8
_LEAST_SCALE = 0.003
_FARTHEST_ERROR = 3
_DIAGONAL_SHARE = 0.1
_UNKNOWN_LEVEL = 0.5


class Qualities:
    """Of one criterion. A criterion that only a few datasets have would mislead about all others, so it is unknown."""

    def __init__(self, knowledge: Knowledge, criterion: str) -> None:
        is_known = criterion in knowledge.criteria
        values = knowledge.values[criterion] if is_known else np.full(knowledge.status.shape, np.nan)
        best = np.fmax.reduce(values, axis=1)
        self._gaps = best[:, None] - values

        features = _features(knowledge.characteristics)
        usable = ~np.isnan(best + features[:, 0])
        self._moments = moments(features[usable])
        self._points, outcomes = standardised(features[usable], *self._moments), _log_headroom(best[usable, None])
        self._fit = None
        if usable.sum() >= _LEAST_DATASETS:
            self._fit = gaussian_process.fit(_KERNEL, self._points, outcomes, knowledge.families[usable])

    def gaps(self, weights: np.ndarray) -> np.ndarray:
        """How far each algorithm is expected behind the best."""
        return near_mean(weights, self._gaps)

    def best(self, target: Characteristics) -> tuple[float, float]:
        """The best algorithm's quality and the deviation of that forecast. Without landmarks there is none."""
        if self._fit is None or not is_characterised(target):
            return math.nan, _UNKNOWN_LEVEL
        similarity = _KERNEL(standardised(_features([target]), *self._moments), self._points)
        headroom = np.exp(similarity @ self._fit.coefficients + self._fit.means).item()
        return min(1 + _HEADROOM_FLOOR - headroom, 1.0), headroom * float(np.quantile(np.abs(self._fit.misses), 0.68))

    def error_covariance(self, distances: np.ndarray, n_neighbours: int) -> np.ndarray:
        """Of the gaps' errors, each in units of its `_scales`, on datasets whose family `distances` leave out."""
        errors = np.zeros(self._gaps.shape)
        for position, row in enumerate(distances):
            focus, weights = focus_on(row, n_neighbours), np.zeros(len(row))
            weights[focus.indices] = focus.weights
            gaps = self.gaps(weights)
            errors[position] = (gaps - self._gaps[position]) / _scales(gaps)
        counts = (~np.isnan(errors)).sum(axis=0)
        errors = np.clip(np.nan_to_num(errors), -_FARTHEST_ERROR, _FARTHEST_ERROR) / np.sqrt(np.maximum(counts, 1))
        covariance = errors.T @ errors
        # An algorithm that few datasets know is taken to be as uncertain as its gap is wide.
        own = np.where(counts >= _LEAST_DATASETS, np.diag(covariance), 1.0)
        return (1 - _DIAGONAL_SHARE) * covariance + np.diag(own - (1 - _DIAGONAL_SHARE) * np.diag(covariance) + 1e-4)

    def prior(self, weights: np.ndarray, target: Characteristics, error_covariance: np.ndarray) -> Prior:
        """An unknown level is put at a half."""
        (best, deviation), gaps = self.best(target), self.gaps(weights)
        gaps = np.nan_to_num(gaps, nan=np.nanmax([*gaps, 0.01]))
        scales = _scales(gaps)
        level = _UNKNOWN_LEVEL if math.isnan(best) else best
        return Prior(level - gaps, error_covariance * np.outer(scales, scales), deviation)


def _scales(gaps: np.ndarray) -> np.ndarray:
    """The error of a gap grows with it, and with the gaps of the other algorithms."""
    known = gaps[~np.isnan(gaps)]
    return (gaps + (np.median(known) if len(known) else 0)) / 2 + _LEAST_SCALE


def _features(datasets: Sequence[Characteristics]) -> np.ndarray:
    def best(kind: str) -> list[float]:
        return [max((v for name, v in known.items() if name.startswith(kind)), default=math.nan) for known in datasets]

    landmarks = _log_headroom(np.column_stack([best("landmark_"), best("brier_")]))
    sizes = np.log(np.maximum(as_matrix(datasets, ("n_examples", "n_classes")), 1))
    return np.hstack([landmarks, sizes, as_matrix(datasets, ("majority_share", "learning_slope"))])


def _log_headroom(qualities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(1 - qualities, 0) + _HEADROOM_FLOOR)
