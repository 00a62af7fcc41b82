"""The learned distance.

A dataset's *behaviour* is how the algorithms rank on it, how far apart they are, and what they cost. A regression
from MD1 gives the behaviour to expect of a target. A canonical dataset is near if its measured behaviour resembles
that, and nearer still if it helps a mix of neighbours to match it. Distance is the inverse of that proximity.
"""

from collections.abc import Sequence

import numpy as np

from kb.advice.cache import Arrays
from kb.advice.features import as_matrix, moments, standardised
from kb.advice.knowledge import Characteristics, Knowledge
from kb.advice.profiles import FLOORS
from solver import smoothing
from solver.agreement import mean_ranks

_NOISES = (0.15, 0.3, 0.6, 1.2, 2.5, 5.0)  # each fit takes the one that does best on its own held-out families
_COST_WEIGHT = 0.25
_SHORTLIST = 50
_MIX_SHRINKAGE = 0.1
_RESEMBLANCE_SHARE = 0.4
_TWIN_PROXIMITY = 0.3  # of a consultation with the target's very characteristics; canonical ones sum to 1
_TWIN_REACH = 0.2
_TWIN_LANDMARK_WEIGHT = 0.2  # on a small dataset, landmarks move a lot when a few rows do


def _kernel(noise: float = 0.0) -> smoothing.Kernel:
    return smoothing.Kernel(plane=0.2, surface=1.0, reach=1.3, noise=noise)


def fit_learned(knowledge: Knowledge, names: Sequence[str]) -> Arrays:
    features, emphasis, _ = _features(knowledge.characteristics, names)
    arrays = dict(zip(("means", "deviations"), moments(features), strict=True))
    points, behaviour = _points(features, emphasis, arrays), _behaviour(knowledge)
    fits = [smoothing.fit(_kernel(noise), points, behaviour, knowledge.families) for noise in _NOISES]
    best = min(fits, key=lambda fit: np.square(fit.misses).sum())
    return arrays | {"points": points, "slopes": best.coefficients, "behaviour": behaviour}


class LearnedSpace:
    def __init__(self, names: Sequence[str], arrays: Arrays) -> None:
        self._names, self._arrays = names, arrays

    def place(self, datasets: Sequence[Characteristics]) -> np.ndarray:
        features, emphasis, _ = _features(datasets, self._names)
        return _points(features, emphasis, self._arrays)

    def to_canonical(self, place: np.ndarray) -> np.ndarray:
        from scipy.optimize import nnls

        behaviour = self._arrays["behaviour"]
        expected = (_kernel()(place[None], self._arrays["points"]) @ self._arrays["slopes"])[0]
        resemblance = 1 / (np.square(behaviour - expected).sum(axis=1) + 1e-6) ** 2
        near = np.argsort(-resemblance, kind="stable")[:_SHORTLIST]
        resemblance /= resemblance[near].sum()
        # Shares that sum to 1, whose mix comes close to what is expected, and that stay near plain resemblance.
        pull = np.sqrt(_MIX_SHRINKAGE)
        equations = np.vstack([behaviour[near].T, np.full(len(near), 10.0), pull * np.eye(len(near))])
        shares = nnls(equations, np.concatenate([expected, [10.0], pull * resemblance[near]]))[0]
        proximity = _RESEMBLANCE_SHARE * resemblance
        proximity[near] += (1 - _RESEMBLANCE_SHARE) * shares
        return 1 / proximity

    def between(self, place: np.ndarray, others: np.ndarray) -> np.ndarray:
        """With no behaviour to compare, a consultation is near only as far as its characteristics are."""
        is_landmark = _features([], self._names)[2]
        weights = np.where(is_landmark, _TWIN_LANDMARK_WEIGHT, 1.0)
        return (1 + np.square(others - place) @ weights / weights.sum() / _TWIN_REACH) ** 2 / _TWIN_PROXIMITY


def _features(datasets: Sequence[Characteristics], names: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns, how much each counts, and which come from landmarks: those count mostly by how they compare."""
    matrix = as_matrix(datasets, names)

    def columns(*prefixes: str) -> np.ndarray:
        return np.array([name.startswith(prefixes) for name in names], dtype=bool)

    blocks = [
        (0.7, np.arcsinh(5 * matrix[:, ~columns("landmark_", "brier_")])),
        (2.5, np.log1p(np.abs(matrix[:, columns("n_examples", "n_encoded")]))),
    ]
    n_plain = sum(block.shape[1] for _, block in blocks)
    for prefix in ("landmark_", "brier_"):
        if (scores := matrix[:, columns(prefix)]).shape[1]:
            best = np.fmax.reduce(scores, axis=1, keepdims=True)
            blocks += [(1.0, mean_ranks(scores)), (1.0, np.log(best - scores + 0.01)), (1.5, best)]
    emphasis = np.concatenate([np.full(block.shape[1], weight) for weight, block in blocks])
    emphasis /= np.sqrt(np.square(emphasis).mean())
    return np.hstack([block for _, block in blocks]), emphasis, np.arange(len(emphasis)) >= n_plain


def _points(features: np.ndarray, emphasis: np.ndarray, arrays: Arrays) -> np.ndarray:
    return np.clip(standardised(features, arrays["means"], arrays["deviations"]), -3, 3) * emphasis


def _behaviour(knowledge: Knowledge) -> np.ndarray:
    """Centred, with a mean squared length of 1. It depends on no profile, so a change of preference needs no refit."""
    unfinished = ~np.isin(knowledge.status, ("", "ok"))
    blocks = []
    if "accuracy" in knowledge.values:
        accuracy = knowledge.values["accuracy"]
        ranks = mean_ranks(np.where(unfinished, -np.inf, accuracy))
        worst, best = (extreme.reduce(accuracy, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
        blocks.append((1.0, ranks / (np.fmax.reduce(ranks, axis=1, keepdims=True) + 1)))
        blocks.append((1.0, np.where(unfinished, 0, (accuracy - worst) / (best - worst + 0.005))))
    for cost in (cost for cost in FLOORS if cost in knowledge.values):
        logs = np.log10(knowledge.values[cost] + FLOORS[cost] / 10)
        logs = np.where(unfinished, np.fmax.reduce(logs, axis=1, keepdims=True), logs)
        blocks.append((_COST_WEIGHT, logs - np.fmin.reduce(logs, axis=1, keepdims=True)))
    centred = [(weight, np.nan_to_num(block - moments(block)[0])) for weight, block in blocks]
    behaviour = np.hstack([np.zeros((len(knowledge), 1)), *(w * block / (block.std() or 1) for w, block in centred)])
    return behaviour / (np.sqrt(np.square(behaviour).sum(axis=1).mean()) or 1)
