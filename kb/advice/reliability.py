"""Reliability: the ρ that an advice can expect, calibrated on canonical datasets that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kb.advice.distances import Geometry
from kb.advice.ideal import IdealScores
from kb.advice.matrices import moments, standardised
from kb.advice.ranking import Candidates, rank
from kb.recipes.catalogue import CATALOGUE
from kb.types.advice import Focusing
from kb.types.characteristics import SAMPLE_CELLS, SAMPLE_ROWS
from kb.types.datasets import Characteristics, n_attributes
from solver.agreement import spearman
from solver.focusing import combine, fit_paper_reliability

_SHRINKAGE = 5.0
_ENOUGH_SERIES = 100


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The advice that each canonical dataset would have had, and the signs of its reliability."""

    scores: np.ndarray
    signs: np.ndarray
    reached: np.ndarray


def signs_of(
    focusing: Focusing, ideal: IdealScores, basis: np.ndarray, focused: Sequence[float], target: Characteristics
) -> np.ndarray:
    """What reliability is estimated from. For the paper's method, that is eq. 6's k focused distances."""
    if focusing.method == "paper":
        k = min(focusing.n_neighbours, len(ideal.knowledge))
        return np.pad(focused[:k], (0, max(k - len(focused), 0)), mode="edge")
    weights, scores = ideal.evidence(basis, target)
    recommended = combine(weights, scores)[0]
    neighbours_agree = weights @ np.nan_to_num(spearman(scores, recommended))
    if ideal.knowledge.is_of_panels:
        landmarks = np.array([target.get(f"landmark_{name}", np.nan) for name in ideal.knowledge.algorithms])
        landmarks_agree = np.nan_to_num(spearman(landmarks, recommended))
        # The errors of many series even out, which makes a ranking steadier.
        n_series = min(target.get("n_series", 1), _ENOUGH_SERIES)
        return np.array([neighbours_agree, landmarks_agree, np.log(n_series)])
    keys = {name: f"landmark_{algorithm.landmark}" for name, algorithm in CATALOGUE[ideal.knowledge.task].items()}
    landmarks = np.array([target.get(keys.get(name, ""), np.nan) for name in ideal.knowledge.algorithms])
    landmarks_agree = np.nan_to_num(spearman(landmarks, recommended))
    # More rows make a ranking steadier, but only those in the sample inform the advice.
    rows_seen = min(target["n_examples"], SAMPLE_ROWS)
    times_the_sample = np.clip(
        target["n_examples"] * target.get("n_encoded", n_attributes(target)) / SAMPLE_CELLS, 1, 100
    )
    return np.array([neighbours_agree, landmarks_agree, np.log(rows_seen), np.log(times_the_sample)])


def rehearse(focusing: Focusing, ideal: IdealScores, distances: np.ndarray) -> Rehearsal:
    """`distances` holds a row for each canonical dataset, infinite to those that it may not use."""
    truth = ideal.truth()
    scores = []
    signs = []
    for row, target in zip(distances, ideal.knowledge.characteristics, strict=True):
        ranking = rank(ideal, target, Candidates(row), focusing)
        scores.append(ranking.scores)
        signs.append(signs_of(focusing, ideal, ranking.basis, ranking.focus.focused_distances.tolist(), target))
    return Rehearsal(np.array(scores), np.array(signs), spearman(np.array(scores), truth))


def calibrate(geometry: Geometry, focusing: Focusing, ideal: IdealScores) -> np.ndarray:
    """An intercept and a slope for each sign, from the datasets of `ideal` alone; nothing if none can be judged."""
    if len(set(ideal.knowledge.families)) < 2:
        return np.array([])
    rehearsal = rehearse(focusing, ideal, geometry.on(ideal.knowledge).held_out_distances())
    judged = ~np.isnan(rehearsal.reached)
    if not judged.any():
        return np.array([])
    fit = fit_paper_reliability if focusing.method == "paper" else _ridge
    return fit(rehearsal.signs[judged], rehearsal.reached[judged])


def _ridge(signs: np.ndarray, reached: np.ndarray) -> np.ndarray:
    means, deviations = moments(signs)
    points = standardised(signs, means, deviations)
    slopes = np.linalg.solve(points.T @ points + _SHRINKAGE * np.eye(len(means)), points.T @ reached)
    slopes /= np.where(deviations > 0, deviations, np.inf)
    return np.array([reached.mean() - means @ slopes, *slopes])


def estimate(calibration: np.ndarray, signs: np.ndarray) -> float | None:
    if not len(calibration):
        return None
    return float(np.clip(calibration[0] + signs @ calibration[1:], 0, 1))
