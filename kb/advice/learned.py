"""The learned distance.

A dataset's *behaviour* is how the algorithms rank on it, how far apart they are, and what they cost. A regression
from MD1 gives the behaviour to expect of a target. A canonical dataset is near if its measured behaviour resembles
that, and nearer still if it helps a mix of neighbours to match it. Distance is the inverse of that proximity.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kb.advice.cache import Arrays
from kb.advice.knowledge import FARTHEST_LOG_LOSS, Knowledge
from kb.advice.matrices import as_matrix, moments, standardised
from kb.types.characteristics import PANEL_MEANINGS, RELATIONS, describes_panel
from kb.types.criteria import COSTS
from kb.types.datasets import Characteristics
from kb.types.profiles import FLOORS
from solver import gaussian_process
from solver.agreement import mean_ranks

_NOISES = (0.15, 0.3, 0.6, 1.2, 2.5, 5.0)  # each fit takes the one that does best on its own held-out families
_KERNEL = gaussian_process.Kernel(plane=0.2, surface=1.0, reach=1.3, noise=0.0)
_FARTHEST_DEVIATIONS = 3
_BEHAVIOUR_QUALITIES = ("accuracy", "roc_auc", "log_loss_skill", "mae_skill")
_COST_WEIGHT = 0.25  # in behaviour, against quality
_SKILLS_ON_PANELS = ("mase_skill", "rmse_skill")

# How much each kind of feature counts. Landmarks count mostly by how they compare with each other.
_MEASURE_EMPHASIS = 0.7
_SIZE_EMPHASIS = 2.5
_RELATION_EMPHASIS = 6.0
_COMPARISON_EMPHASIS = 1.0
_BEST_LANDMARK_EMPHASIS = 1.5
_PANEL_LANDMARK_EMPHASIS = 2.0  # against 1 for any other characteristic of a panel
_LANDMARK_KINDS = ("landmark_", "brier_")
_LINEAR_BELOW = 0.2  # larger measures count by their logarithm
_ONE_POINT = 0.01
_SMALL_SHARE = 0.05  # of the best landmark's loss

_SUM_WEIGHT = 10.0  # how firmly the shares of a mix are held to a sum of 1
_SHORTLIST = 120
_MIX_SHRINKAGE = 0.1
_RESEMBLANCE_SHARE = 0.4
_TWIN_PROXIMITY = 0.3  # of a consultation with the target's very characteristics; canonical ones sum to 1
_TWIN_REACH = 0.2
_TWIN_LANDMARK_WEIGHT = 0.2  # on a small dataset, landmarks move a lot when a few rows do


def fit_learned(knowledge: Knowledge, names: Sequence[str]) -> Arrays:
    features = _features(knowledge.characteristics, names)
    arrays = dict(zip(("means", "deviations"), moments(features.values), strict=True))
    points = _points(features, arrays)
    behaviour = _behaviour_on_panels(knowledge) if knowledge.is_of_panels else _behaviour(knowledge)
    fits = [
        gaussian_process.fit(replace(_KERNEL, noise=noise), points, behaviour, knowledge.families) for noise in _NOISES
    ]
    best = min(fits, key=lambda fit: np.square(fit.misses).sum())
    return arrays | {"points": points, "slopes": best.coefficients, "behaviour": behaviour}


class LearnedSpace:
    def __init__(self, names: Sequence[str], arrays: Arrays) -> None:
        self._names = names
        self._arrays = arrays

    def place(self, datasets: Sequence[Characteristics]) -> np.ndarray:
        return _points(_features(datasets, self._names), self._arrays)

    def to_canonical(self, place: np.ndarray) -> np.ndarray:
        from scipy.optimize import nnls

        behaviour = self._arrays["behaviour"]
        expected = (_KERNEL(place[None], self._arrays["points"]) @ self._arrays["slopes"])[0]
        resemblance = 1 / (np.square(behaviour - expected).sum(axis=1) + 1e-6) ** 2
        near = np.argsort(-resemblance, kind="stable")[:_SHORTLIST]
        resemblance /= resemblance[near].sum()
        # Shares that sum to 1, whose mix comes close to what is expected, and that stay near plain resemblance.
        pull = np.sqrt(_MIX_SHRINKAGE)
        equations = np.vstack([behaviour[near].T, np.full(len(near), _SUM_WEIGHT), pull * np.eye(len(near))])
        shares = nnls(equations, np.concatenate([expected, [_SUM_WEIGHT], pull * resemblance[near]]))[0]
        proximity = _RESEMBLANCE_SHARE * resemblance
        proximity[near] += (1 - _RESEMBLANCE_SHARE) * shares
        return 1 / proximity

    def between(self, place: np.ndarray, others: np.ndarray) -> np.ndarray:
        """With no behaviour to compare, a consultation is near only as far as its characteristics are."""
        weights = np.where(_features([], self._names).is_landmark, _TWIN_LANDMARK_WEIGHT, 1.0)
        return (1 + np.square(others - place) @ weights / weights.sum() / _TWIN_REACH) ** 2 / _TWIN_PROXIMITY


@dataclass(frozen=True, eq=False)
class _Features:
    """A row for each dataset, and for each column how much it counts and whether it comes from landmarks."""

    values: np.ndarray
    emphasis: np.ndarray
    is_landmark: np.ndarray


def _features(datasets: Sequence[Characteristics], names: Sequence[str]) -> _Features:
    if describes_panel(names):
        return _features_of_panels(datasets, names)

    def columns(wanted: Callable[[str], bool]) -> np.ndarray:
        return as_matrix(datasets, list(filter(wanted, names)))

    measures = columns(lambda name: not name.startswith(_LANDMARK_KINDS) and name not in RELATIONS.values())
    relations = columns(lambda name: name in RELATIONS.values())
    sizes = columns(lambda name: name in ("n_examples", "n_encoded"))
    blocks = [(_MEASURE_EMPHASIS, np.arcsinh(measures / _LINEAR_BELOW)), (_SIZE_EMPHASIS, np.log1p(sizes))]
    blocks.append((_RELATION_EMPHASIS, relations))
    n_plain = sum(block.shape[1] for _, block in blocks)
    for kind in _LANDMARK_KINDS:
        blocks += _landmark_blocks(as_matrix(datasets, [name for name in names if name.startswith(kind)]))
    emphasis = np.concatenate([np.full(block.shape[1], weight) for weight, block in blocks])
    return _Features(
        values=np.hstack([block for _, block in blocks]),
        emphasis=emphasis / np.sqrt(np.square(emphasis).mean()),
        is_landmark=np.arange(len(emphasis)) >= n_plain,
    )


def _features_of_panels(panels: Sequence[Characteristics], names: Sequence[str]) -> _Features:
    """The measures, and the logarithm of each landmark's loss over the best one's."""
    landmarks = [name for name in names if name.startswith(_LANDMARK_KINDS)]
    measures = as_matrix(panels, [name for name in names if name in PANEL_MEANINGS and name not in landmarks])
    logs = np.log(1 - as_matrix(panels, landmarks) + _ONE_POINT)
    behind = np.minimum(logs - np.fmin.reduce(logs, axis=1, keepdims=True, initial=np.inf), FARTHEST_LOG_LOSS)
    values = np.hstack([np.arcsinh(measures / _LINEAR_BELOW), behind])
    is_landmark = np.arange(values.shape[1]) >= measures.shape[1]
    emphasis = np.where(is_landmark, _PANEL_LANDMARK_EMPHASIS, 1.0)
    return _Features(values, emphasis / np.sqrt(np.square(emphasis).mean()), is_landmark)


def _landmark_blocks(scores: np.ndarray) -> list[tuple[float, np.ndarray]]:
    if not scores.shape[1]:
        return []
    best = np.fmax.reduce(scores, axis=1, keepdims=True)
    return [
        (_COMPARISON_EMPHASIS, mean_ranks(scores)),
        (_COMPARISON_EMPHASIS, np.log(best - scores + _ONE_POINT)),
        (_COMPARISON_EMPHASIS, np.log((best - scores) / (1 - best + 2 * _ONE_POINT) + _SMALL_SHARE)),
        (_BEST_LANDMARK_EMPHASIS, best),
    ]


def _points(features: _Features, arrays: Arrays) -> np.ndarray:
    deviations = standardised(features.values, arrays["means"], arrays["deviations"])
    return np.clip(deviations, -_FARTHEST_DEVIATIONS, _FARTHEST_DEVIATIONS) * features.emphasis


def _behaviour(knowledge: Knowledge) -> np.ndarray:
    """Centred, with a mean squared length of 1. It depends on no profile, so a change of preference needs no refit."""
    unfinished = ~np.isin(knowledge.status, ("", "ok"))
    blocks = []
    qualities = [knowledge.values[name] for name in _BEHAVIOUR_QUALITIES if name in knowledge.criteria]
    for quality in qualities:
        ranks = mean_ranks(np.where(unfinished, -np.inf, quality))
        weight = len(qualities) ** -0.5
        worst, best = (extreme.reduce(quality, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
        blocks.append((weight, ranks / (np.fmax.reduce(ranks, axis=1, keepdims=True) + 1)))
        blocks.append((weight, np.where(unfinished, 0, (quality - worst) / (best - worst + 0.005))))
    for cost in (cost for cost in COSTS if cost in knowledge.values):
        logs = np.log10(knowledge.values[cost] + FLOORS[cost] / 10)
        logs = np.where(unfinished, np.fmax.reduce(logs, axis=1, keepdims=True), logs)
        blocks.append((_COST_WEIGHT, logs - np.fmin.reduce(logs, axis=1, keepdims=True)))
    centred = [(weight, np.nan_to_num(block - moments(block)[0])) for weight, block in blocks]
    behaviour = np.hstack([np.zeros((len(knowledge), 1)), *(w * block / (block.std() or 1) for w, block in centred)])
    return behaviour / (np.sqrt(np.square(behaviour).sum(axis=1).mean()) or 1)


def _behaviour_on_panels(knowledge: Knowledge) -> np.ndarray:
    """The forecasters' relative losses, centred, with a mean squared length of 1. Costs follow from the size alone."""
    blocks = [knowledge.compute_log_losses(skill) for skill in _SKILLS_ON_PANELS if skill in knowledge.criteria]
    centred = [np.nan_to_num(block - moments(block)[0]) for block in blocks]
    behaviour = np.hstack([np.zeros((len(knowledge), 1)), *centred])
    return behaviour / (np.sqrt(np.square(behaviour).sum(axis=1).mean()) or 1)
