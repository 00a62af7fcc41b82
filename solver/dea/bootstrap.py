"""A studentised bootstrap of the radial scores.

The best of a sample fall short of what is possible, so every score is too kind. As in Simar and Wilson (Management
Science 44, 1998), each draw puts the units at new distances from the estimated frontier, and shows how much of each
distance the frontier of such a sample hides. A *distance* is log(1/θ) or log φ: 0 on the frontier, and more behind it.

The observed distances are too short, and many are 0, so draws from them would hide too little. The draws come from a
Weibull distribution instead, and what each hides is measured against the mean distance that it shows.
"""

import math
from dataclasses import dataclass

import numpy as np

from solver.dea.batches import samples_at_once, solve_samples
from solver.dea.models import ScoredTable, pose
from solver.dea.problems import Tick
from solver.dea.radial import SAME_SCORE, efficiencies, radial_scores
from solver.dea.results import CONFIDENCE, MOST_HIDDEN_FACTOR

# A table hardly tells the shape, so each draw has its own: from most units near the frontier, to few.
WEIBULL_SHAPES = (1.0, 2.0)
DRAWS_PER_PILOT_DRAW = 10
# The estimated frontier is flatter than the true one and hides less, so the pilot's correction is damped. This power
# and the shapes were tuned on other simulations than those of docs/figures.md.
PILOT_POWER = 0.7
# A draw in which no unit is behind sets no bound. This keeps the draws finite.
MOST_ADDED_DISTANCE = 1.0


@dataclass(frozen=True)
class Intervals:
    """Each unit's corrected radial score and the ends of its interval, or NaN."""

    corrected: np.ndarray
    low: np.ndarray
    high: np.ndarray


def bootstrap_scores(radial: ScoredTable, draws: int, seed: int, tick: Tick) -> Intervals | None:
    """The corrected scores with their intervals, or None if no unit is behind the frontier.

    The truth is never better than the radial score, so that is one end of each interval.
    """
    distances = -np.log(efficiencies(radial.ranker, radial.scores))
    scored = np.flatnonzero(~np.isnan(distances))
    if len(scored) < 2 or not (distances > SAME_SCORE).any():
        return None
    observed_mean = distances[scored].mean()
    random = np.random.default_rng(seed)

    def simulate(mean: float, count: int, tick: Tick) -> tuple[np.ndarray, np.ndarray]:
        """The hidden distances, of shape (draws, scored units), and the mean distance that each draw shows."""
        drawn = mean * _draw_distances(count, len(scored), random)
        in_draws = _score_against_draws(radial, scored, np.exp(drawn - distances[scored]), tick)
        hidden = np.maximum(distances[scored] - np.log(in_draws), 0)
        return hidden, np.maximum(np.nanmean(drawn - hidden, axis=1), np.finfo(float).eps)

    _, pilot_means = simulate(observed_mean, math.ceil(draws / DRAWS_PER_PILOT_DRAW), lambda solved: tick(0))
    true_mean = observed_mean * (observed_mean / pilot_means.mean()) ** PILOT_POWER
    hidden, shown_means = simulate(min(true_mean, observed_mean + MOST_ADDED_DISTANCE), draws, tick)
    studentised = np.minimum(hidden * observed_mean / shown_means[:, None], math.log(MOST_HIDDEN_FACTOR))

    typical, most = np.full((2, len(distances)), np.nan)
    most[scored] = np.exp(np.quantile(studentised, CONFIDENCE, axis=0, method="weibull"))
    typical[scored] = np.minimum(np.exp(np.median(hidden, axis=0)), most[scored])
    best = np.where(np.isnan(typical), np.nan, radial.scores)
    if radial.ranker.orientation == "out":
        return Intervals(best * typical, best, best * most)
    return Intervals(best / typical, best / most, best)


def _draw_distances(draws: int, units: int, random: np.random.Generator) -> np.ndarray:
    """Distances with a mean of 1, of shape (draws, units)."""
    shapes = random.uniform(*WEIBULL_SHAPES, draws)
    means = np.array([math.gamma(1 + 1 / shape) for shape in shapes])
    return random.weibull(shapes[:, None], (draws, units)) / means[:, None]


def _score_against_draws(radial: ScoredTable, scored: np.ndarray, setbacks: np.ndarray, tick: Tick) -> np.ndarray:
    """1/θ or φ of each real unit against the frontier of the drawn ones, of shape (draws, scored units).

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
