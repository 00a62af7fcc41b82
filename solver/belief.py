"""A belief about the true qualities of some units, from a forecast and from noisy observations."""

from dataclasses import dataclass
from functools import cache

import numpy as np

# Forecasts are far off on a few datasets, so the size of their errors is itself unknown.
_ERROR_SIZES = np.array([0.35, 0.7, 1.4, 3.0, 10.0])
_SIZE_CHANCES = np.array([0.25, 0.42, 0.26, 0.06, 0.01])
# So is that of the error which all units share, or a surprise in it would be blamed on their differences.
_LEVEL_SIZES = np.array([0.85, 4.0])
_LEVEL_CHANCES = np.array([0.88, 0.12])
_DRAWS = 1_000


@dataclass(frozen=True, eq=False)
class Prior:
    """`covariance` is that of the forecast's errors, beside one that all units share, whose deviation is `level`."""

    means: np.ndarray
    covariance: np.ndarray
    level: float

    @property
    def deviations(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    def levelled(self, share: float) -> "Prior":
        """The prior with only this share of its differences, in the means and in the deviations."""
        means = np.median(self.means) + share * (self.means - np.median(self.means))
        factors = (np.median(self.deviations) / self.deviations) ** (1 - share)
        return Prior(means, self.covariance * np.outer(factors, factors), self.level)

    def with_relative(self, parent: int, deviation: float) -> "Prior":
        """The prior with one more unit, which differs from `parent` by about `deviation`."""
        places = [*range(len(self.means)), parent]
        covariance = self.covariance[np.ix_(places, places)]
        covariance[-1, -1] += deviation**2
        return Prior(self.means[places], covariance, self.level)


@dataclass(frozen=True, eq=False)
class Belief:
    """`draws` has a row for each of many equally likely truths. They are seeded, so equal evidence gives equal ones."""

    means: np.ndarray
    draws: np.ndarray


def conditioned(prior: Prior, units: np.ndarray, values: np.ndarray, noise: np.ndarray) -> Belief:
    """`values` were observed of `units`, which may repeat, and `noise` is the covariance of their errors."""
    identity = np.eye(len(prior.means))
    weighed = np.linalg.solve(noise, identity[units]).T
    information = weighed @ identity[units]
    pull = weighed @ (values - prior.means[units])
    sizes, levels = (each.reshape(-1, 1, 1) for each in np.meshgrid(_ERROR_SIZES, prior.level * _LEVEL_SIZES))
    before = sizes**2 * prior.covariance + levels**2
    narrowing = identity + before @ information
    after = np.linalg.solve(narrowing, before)
    shifts = after @ pull
    fits = (
        np.log(np.outer(_LEVEL_CHANCES, _SIZE_CHANCES).ravel()) + (shifts @ pull - np.linalg.slogdet(narrowing)[1]) / 2
    )
    chances = np.exp(fits - np.logaddexp.reduce(fits))

    variances, axes = np.linalg.eigh(after)
    roots = (axes * np.sqrt(np.maximum(variances, 0))[:, None]) @ axes.transpose(0, 2, 1)
    blocks = np.split(_normals(len(identity)), np.round(np.cumsum(chances[:-1]) * _DRAWS).astype(int))
    draws = np.vstack([shift + block @ root for shift, block, root in zip(shifts, blocks, roots, strict=True)])
    return Belief(prior.means + chances @ shifts, prior.means + draws)


def summarise_belief(belief: Belief, level_weights: np.ndarray) -> Prior:
    """The prior for further observations that has the belief's means and spread. `level_weights` sum to 1."""
    levels = belief.draws @ level_weights
    covariance = np.atleast_2d(np.cov(belief.draws - levels[:, None], rowvar=False))
    # `conditioned` will widen both by its unknown sizes again.
    level = float(levels.std() / np.sqrt(_LEVEL_CHANCES @ _LEVEL_SIZES**2))
    return Prior(belief.means, covariance / (_SIZE_CHANCES @ _ERROR_SIZES**2), level)


def chances_of_best(draws: np.ndarray) -> np.ndarray:
    """For each unit, the share of the draws that it wins. Minus infinity never wins."""
    winners = draws.argmax(axis=1)[np.isfinite(draws).any(axis=1)]
    return np.bincount(winners, minlength=draws.shape[1]) / max(len(winners), 1)


def expected_gains(draws: np.ndarray, leader: int) -> np.ndarray:
    """What knowing each unit's truth would add to the leader's."""
    return np.maximum(draws - draws[:, [leader]], 0).mean(axis=0)


@cache
def _normals(n_units: int) -> np.ndarray:
    """In opposite pairs, which makes their means exact."""
    half = np.random.RandomState(0).normal(size=(n_units, _DRAWS // 2)).T
    return np.stack([half, -half], axis=1).reshape(_DRAWS, n_units)
