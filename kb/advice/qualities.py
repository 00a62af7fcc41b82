"""Forecast the algorithms' quality: the best one's from the landmarks, and each one's gap from the neighbours."""

import math
from collections.abc import Sequence

import numpy as np

from kb.advice.knowledge import Knowledge
from kb.advice.matrices import as_matrix, moments, near_mean, standardised
from kb.types.characteristics import RELATIONS, is_characterised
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
_ONE_DEVIATION = 0.68
_RELATED_PRIOR_WEIGHT = 1.0  # as of so many datasets on which the forecast needed no correction
_RELATED_DEVIATION = 0.7


class Qualities:
    """Of one criterion. A criterion that only a few datasets have would mislead about all others, so it is unknown."""

    def __init__(self, knowledge: Knowledge, criterion: str) -> None:
        is_known = criterion in knowledge.criteria
        values = knowledge.values[criterion] if is_known else np.full(knowledge.status.shape, np.nan)
        best = np.fmax.reduce(values, axis=1)
        self._gaps = best[:, None] - values

        features = _features(knowledge.characteristics)
        outcomes = _log_headroom(best)
        is_usable = ~np.isnan(best + features[:, 0])
        relations = np.array(list(map(_relation, knowledge.characteristics)))
        at_random = is_usable & (relations == "")
        self._moments = moments(features[at_random])
        self._points = standardised(features[at_random], *self._moments)
        self._fit = None
        self._related: dict[str, tuple[np.ndarray, np.ndarray]] = {}  # by relation: as forecast at random, and as found
        if at_random.sum() >= _LEAST_DATASETS:
            families = knowledge.families[at_random]
            self._fit = gaussian_process.fit(_KERNEL, self._points, outcomes[at_random, None], families)
            for name in RELATIONS.values():
                are_related = is_usable & (relations == name)
                self._related[name] = (self._at_random(features[are_related]), outcomes[are_related])

    def gaps(self, weights: np.ndarray) -> np.ndarray:
        """How far each algorithm is expected behind the best."""
        return near_mean(weights, self._gaps)

    def best(self, target: Characteristics) -> tuple[float, float]:
        """The best algorithm's quality and the deviation of that forecast. Without landmarks there is none."""
        if self._fit is None or not is_characterised(target):
            return math.nan, _UNKNOWN_LEVEL
        log_headroom = self._at_random(_features([target])).item()
        deviation = float(np.quantile(np.abs(self._fit.misses), _ONE_DEVIATION))
        if relation := _relation(target):
            log_headroom, deviation = _corrected(log_headroom, *self._related[relation])
        headroom = math.exp(log_headroom)
        return min(1 + _HEADROOM_FLOOR - headroom, 1.0), headroom * deviation

    def _at_random(self, features: np.ndarray) -> np.ndarray:
        """The logarithm of each one's headroom, as the landmarks forecast it for rows drawn at random."""
        assert self._fit is not None
        similarity = _KERNEL(standardised(features, *self._moments), self._points)
        return (similarity @ self._fit.coefficients + self._fit.means)[:, 0]

    def error_covariance(self, distances: np.ndarray, n_neighbours: int) -> np.ndarray:
        """Of the gaps' errors, each in units of its `scale_errors`, on datasets whose family `distances` leave out."""
        errors = np.zeros(self._gaps.shape)
        for position, row in enumerate(distances):
            focus = focus_on(row, n_neighbours)
            weights = np.zeros(len(row))
            weights[focus.indices] = focus.weights
            gaps = self.gaps(weights)
            errors[position] = (gaps - self._gaps[position]) / scale_errors(gaps)
        counts = (~np.isnan(errors)).sum(axis=0)
        errors = np.clip(np.nan_to_num(errors), -_FARTHEST_ERROR, _FARTHEST_ERROR) / np.sqrt(np.maximum(counts, 1))
        covariance = errors.T @ errors
        # An algorithm that few datasets know is taken to be as uncertain as its gap is wide.
        own = np.where(counts >= _LEAST_DATASETS, np.diag(covariance), 1.0)
        return (1 - _DIAGONAL_SHARE) * covariance + np.diag(own - (1 - _DIAGONAL_SHARE) * np.diag(covariance) + 1e-4)

    def prior(self, weights: np.ndarray, target: Characteristics, error_covariance: np.ndarray) -> Prior:
        """An unknown level is put at a half."""
        best, deviation = self.best(target)
        gaps = self.gaps(weights)
        gaps = np.nan_to_num(gaps, nan=np.nanmax([*gaps, 0.01]))
        scales = scale_errors(gaps)
        level = _UNKNOWN_LEVEL if math.isnan(best) else best
        return Prior(level - gaps, error_covariance * np.outer(scales, scales), deviation)


def _relation(known: Characteristics) -> str:
    return next((name for name in RELATIONS.values() if known.get(name)), "")


def _corrected(forecast: float, forecasts: np.ndarray, found: np.ndarray) -> tuple[float, float]:
    """The forecast and its deviation, by a line through the misses on the datasets whose rows are related alike."""
    centre = forecasts.mean() if len(found) else forecast
    terms = np.column_stack([np.ones(len(found)), forecasts - centre])
    line = np.linalg.solve(terms.T @ terms + _RELATED_PRIOR_WEIGHT * np.eye(2), terms.T @ (found - forecasts))
    squares = np.square(found - forecasts - terms @ line).sum() + _RELATED_PRIOR_WEIGHT * _RELATED_DEVIATION**2
    deviation = math.sqrt(squares / max(len(found) - 1, _RELATED_PRIOR_WEIGHT))
    return float(forecast + line @ (1, forecast - centre)), deviation


def scale_errors(gaps: np.ndarray) -> np.ndarray:
    """The scale of each gap's error, shape (algorithms,). It grows with that gap, and with those of the others."""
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
