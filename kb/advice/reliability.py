"""Reliability: the ρ that an advice can expect, calibrated on canonical datasets that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kb.advice.features import moments, standardised
from kb.advice.ideal import IdealScores
from kb.advice.knowledge import Characteristics, n_attributes
from kb.advice.spaces import Geometry
from kb.characteristics.sample import SAMPLE_CELLS, SAMPLE_ROWS
from solver.agreement import spearman
from solver.focusing import combine, fit_paper_reliability, focus_on

_SHRINKAGE = 5.0
# The landmark that is a small version of each algorithm.
_LANDMARK_OF = {
    "shallow_tree": "landmark_shallow_tree",
    "decision_tree": "landmark_tree",
    "extra_trees": "landmark_extra_trees",
    "xgboost": "landmark_boosting",
    "lda": "landmark_linear",
    "ridge": "landmark_linear",
    "spline_gam": "landmark_additive",
    "rbf_network": "landmark_kernel",
    "knn": "landmark_10nn",
    "naive_bayes": "landmark_naive_bayes",
    "qda": "landmark_quadratic",
}


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The advice that each canonical dataset would have had, and the signs of its reliability."""

    scores: np.ndarray
    signs: np.ndarray
    reached: np.ndarray


def signs_of(
    method: str, k: int, ideal: IdealScores, weights: np.ndarray, focused: Sequence[float], target: Characteristics
) -> np.ndarray:
    """What reliability is estimated from: eq. 6's k focused distances, or agreement with the advice, and size."""
    if method == "paper":
        return np.pad(focused, (0, k - len(focused)), mode="edge")
    weights, scores = ideal.evidence(weights, target)
    recommended = combine(weights, scores)[0]
    agreement = weights @ np.nan_to_num(spearman(scores, recommended))
    # More rows make a ranking steadier, but only those in the sample inform the advice.
    rows, cells = target["n_examples"], target["n_examples"] * target.get("n_encoded", n_attributes(target))
    landmarks = np.array([target.get(_LANDMARK_OF.get(name, ""), np.nan) for name in ideal.knowledge.algorithms])
    confirmation = np.nan_to_num(spearman(landmarks, recommended))
    return np.array([agreement, confirmation, *np.log([min(rows, SAMPLE_ROWS), np.clip(cells / SAMPLE_CELLS, 1, 100)])])


def rehearse(method: str, k: int, ideal: IdealScores, distances: np.ndarray) -> Rehearsal:
    """`distances` holds a row for each canonical dataset, infinite to those that it may not use."""
    knowledge, truth = ideal.knowledge, ideal.truth()
    scores, signs = [], []
    for row, target in zip(distances, knowledge.characteristics, strict=True):
        focus = focus_on(row, k)
        weights = np.bincount(focus.indices, focus.weights, len(knowledge))
        scores.append(ideal.recommend(weights, target, among=np.isfinite(row))[0])
        signs.append(signs_of(method, k, ideal, weights, focus.focused_distances.tolist(), target))
    return Rehearsal(np.array(scores), np.array(signs), spearman(np.array(scores), truth))


def calibrated_on(geometry: Geometry, k: int, ideal: IdealScores, positions: np.ndarray) -> np.ndarray:
    """The calibration that a knowledge base of these datasets alone would have."""
    within = ideal.subset(positions)
    return calibration_of(geometry.on(within.knowledge), k, within)


def calibration_of(geometry: Geometry, k: int, ideal: IdealScores) -> np.ndarray:
    if len(set(ideal.knowledge.families)) < 2:
        return np.array([])
    rehearsal = rehearse(geometry.method, k, ideal, geometry.held_out_distances())
    return _calibrate(geometry.method, rehearsal.signs, rehearsal.reached)


def _calibrate(method: str, signs: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """An intercept and a slope for each sign; nothing where no dataset could be judged."""
    judged = ~np.isnan(reached)
    signs, reached = signs[judged], reached[judged]
    if not len(reached):
        return np.array([])
    if method == "paper":
        return fit_paper_reliability(signs, reached)
    means, deviations = moments(signs)
    points = standardised(signs, means, deviations)
    slopes = np.linalg.solve(points.T @ points + _SHRINKAGE * np.eye(len(means)), points.T @ reached)
    slopes /= np.where(deviations > 0, deviations, np.inf)
    return np.array([reached.mean() - means @ slopes, *slopes])


def estimate(calibration: np.ndarray, signs: np.ndarray) -> float | None:
    if not len(calibration):
        return None
    return float(np.clip(calibration[0] + signs @ calibration[1:], 0, 1))
