"""Simar and Wilson's smoothed bootstrap of the radial scores (Management Science 44, 1998).

The best of a sample fall short of what is possible, so every score is too kind. Each draw puts the units at new
distances from the estimated frontier, and shows how far the frontier of such a sample falls short of that one.
A *distance* is 1/θ or φ: 1 on the frontier, and more behind it.
"""

from dataclasses import dataclass

import numpy as np

from solver.dea.batches import samples_at_once, solve_samples
from solver.dea.models import ScoredTable, pose
from solver.dea.problems import Tick
from solver.dea.radial import SAME_SCORE, efficiencies, radial_scores

CONFIDENCE = 0.95
# Silverman's rule of thumb: bandwidth = 0.9·min(σ, interquartile range / 1.349)·n^(-1/5)
SILVERMAN_FACTOR = 0.9
SILVERMAN_EXPONENT = -1 / 5
NORMAL_INTERQUARTILE_RANGE = 1.349


@dataclass(frozen=True)
class Intervals:
    """Each unit's corrected radial score and the ends of its interval, or NaN."""

    corrected: np.ndarray
    low: np.ndarray
    high: np.ndarray


def bootstrap_scores(radial: ScoredTable, draws: int, seed: int, tick: Tick) -> Intervals | None:
    """The corrected scores with their intervals, or None if no unit is behind the frontier."""
    distances = 1 / efficiencies(radial.ranker, radial.scores)
    scored = np.flatnonzero(~np.isnan(distances))
    if len(scored) < 2 or not (distances > 1 + SAME_SCORE).any():
        return None
    drawn = draw_distances(distances[scored], draws, np.random.default_rng(seed))
    # The true distance is to the estimated one as that is to the one in a draw.
    estimates = 2 * distances[scored] - _distances_in_draws(radial, scored, drawn / distances[scored], tick)
    tail = (1 - CONFIDENCE) / 2
    corrected, nearest, furthest = np.full((3, len(distances)), np.nan)
    corrected[scored] = estimates.mean(axis=0)
    nearest[scored], furthest[scored] = np.quantile(estimates, [tail, 1 - tail], axis=0, method="normal_unbiased")
    if radial.ranker.orientation == "out":
        return Intervals(corrected, nearest, furthest)
    return Intervals(1 / corrected, 1 / furthest, 1 / nearest)


def draw_distances(distances: np.ndarray, draws: int, random: np.random.Generator) -> np.ndarray:
    """Draws × units, from a kernel density of the distances that is reflected at 1 and keeps their variance."""
    mirrored = np.append(distances, 2 - distances)
    bandwidth = _bandwidth(distances)
    picked = random.choice(mirrored, (draws, len(distances)))
    centres = picked.mean(axis=1, keepdims=True)
    smoothed = picked + bandwidth * random.standard_normal(picked.shape)
    shrunk = centres + (smoothed - centres) / np.sqrt(1 + bandwidth**2 / mirrored.var(ddof=1))
    return 1 + np.abs(shrunk - 1)


def _bandwidth(distances: np.ndarray) -> float:
    """Silverman's rule, with the shape of the mirrored distances. Those of 1 are an artefact, and set no shape."""
    behind = distances[distances > 1 + SAME_SCORE]
    mirrored = np.append(behind, 2 - behind)
    lower, upper = np.quantile(mirrored, [0.25, 0.75])
    narrowing = min(1.0, (upper - lower) / NORMAL_INTERQUARTILE_RANGE / mirrored.std(ddof=1))
    return SILVERMAN_FACTOR * narrowing * distances.std(ddof=1) * len(distances) ** SILVERMAN_EXPONENT


def _distances_in_draws(radial: ScoredTable, scored: np.ndarray, setbacks: np.ndarray, tick: Tick) -> np.ndarray:
    """Draws × scored units: the distance of the real unit from the frontier of the drawn ones.

    A drawn unit has `setbacks` times the inputs of the real one, or that many times less of its outputs.
    """
    ranker = radial.ranker
    problem = pose(ranker, radial.columns, radial.restrictions).for_points(scored)
    is_oriented = radial.columns.belong_to(ranker.oriented_criteria)
    factors = np.ones((len(setbacks), len(problem.peers), 1))
    factors[:, scored, 0] = 1 / setbacks if ranker.orientation == "out" else setbacks
    optima = np.empty(setbacks.shape)
    for points, part in problem.split_by_unscaled_values():
        at_once = samples_at_once(part, ranker.solver)
        for start in range(0, len(factors), at_once):
            draws = slice(start, start + at_once)
            samples = part.peers * np.where(is_oriented, factors[draws], 1.0)
            optima[draws, points] = solve_samples(part, samples, scored[points], ranker.solver, tick)
    return 1 / efficiencies(ranker, radial_scores(ranker, optima))
