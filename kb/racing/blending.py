"""Which finishers to blend, and what their blend predicts for rows that did not set its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
from scipy.special import softmax

from kb.racing.blend_weights import BlendObjective
from kb.racing.leaderboard import Leaderboard
from kb.trials.held_out import HeldOut, multiply_costs
from kb.trials.problem import Problem
from kb.trials.scoring import ScoredRows
from kb.types.criteria import ALL_COSTS, ONNX_LATENCY, READING_LATENCY
from kb.types.metrics import LEAST_PROBABILITY, RMSE, of_true_class

_MOST_ROWS = 10_000
_CROSS_PARTS = 4
_LEAST_WEIGHT = 0.05  # a lighter member is not worth its room in the file
_LEAST_PRESENT_WEIGHT = 0.5  # a fold tests the blend only if members of so much weight were run on it
_TINY_WEIGHT = 1e-9
_BROKEN_LIMIT = 1e3  # for each member, so that a blend that breaks a limit sheds one
WEIGHT_DIGITS = 3


class Blending:
    """The search for a blend of a race's candidates.

    `held_out` has the predictions of those that may be blended, on the first folds of `problem`. `cost_factors` say how
    many times its own fold models a member has in a blend.
    """

    def __init__(
        self,
        leaderboard: Leaderboard,
        problem: Problem,
        held_out: Mapping[str, Sequence[HeldOut]],
        cost_factors: Mapping[str, float] | None = None,
    ) -> None:
        self.problem = problem
        self._leaderboard = leaderboard
        self._settings = leaderboard.before.settings
        self._held_out = held_out
        self._names = list(held_out)
        self._cost_factors = cost_factors
        tested = [problem.scored_rows(folds) for folds in held_out.values()]
        most_tested = max(tested, key=lambda each: len(each.truth))
        self._truth = most_tested.truth
        self._folds = most_tested.periods
        self._blocks = most_tested.blocks
        self._row_weights = most_tested.weights
        self._predictions = np.full((len(self._truth), len(tested)), np.nan)
        for at, each in enumerate(tested):
            self._predictions[: len(each.truth), at] = _predictions_for_loss(each)

    def members(self) -> dict[str, float]:
        """The weight of each member of the best blend, the heaviest first."""
        weights = self._fit_weights(np.arange(len(self._truth)))
        return {self._names[at]: round(float(weights[at]), WEIGHT_DIGITS) for at in np.argsort(-weights) if weights[at]}

    def cross_fit(self, members: Mapping[str, float]) -> list[HeldOut]:
        """The blend's predictions on each fold, with weights that were fitted on other rows.

        On a fold that a member was not run on, the others share its weight.
        """
        parts = self._blocks % _CROSS_PARTS
        if not np.ptp(parts):  # all rows are of one group
            parts = np.arange(len(parts)) % _CROSS_PARTS
        by_part = [self._fit_weights(np.flatnonzero(parts != part)) for part in range(_CROSS_PARTS)]
        weights_of_rows = np.array(by_part)[parts] + _TINY_WEIGHT
        blended: list[HeldOut] = []
        for fold in np.unique(self._folds):
            present = [name for name in self._names if len(self._held_out[name]) > fold]
            if sum(members.get(name, 0) for name in present) < _LEAST_PRESENT_WEIGHT:
                break
            weights = weights_of_rows[self._folds == fold][:, np.isin(self._names, present)]
            weights /= weights.sum(axis=1, keepdims=True)
            parts_of_blend = [self._held_out[name][fold] for name in present]
            predictions = np.einsum("rm,mr...->r...", weights, np.array([each.predictions for each in parts_of_blend]))
            blended.append(HeldOut(predictions, parts_of_blend[0].kind))
        costs = blend_costs(self._leaderboard, self._held_out, list(members), self.problem.size, self._cost_factors)
        return [with_blend_costs(self._leaderboard, blended[0], costs), *blended[1:]]

    def _fit_weights(self, places: np.ndarray) -> np.ndarray:
        """The best weights on the rows at these indices, of shape (candidates,).

        A candidate gets 0 if it would weigh little, cost more than it adds, or break a limit.
        """
        settings = self._settings
        evidence = self._leaderboard.evidence
        at = [evidence.place[name] for name in self._names]
        places = places[:: len(places) // _MOST_ROWS + 1]
        loss = evidence.metric.loss
        pull = settings.blend_pull_in_time if self.problem.split.kind == "time" else 0.0
        objective = BlendObjective(
            self._predictions[places], self._truth[places], loss, pull, self._row_weights[places]
        )
        logits = objective.best_logits()
        weights = softmax(logits)
        logits[weights < min(_LEAST_WEIGHT, weights.max())] = -np.inf
        # What a change in the logarithm of the training loss is worth in quality. RMSE is that loss's root.
        worth = max(1 - evidence.qualities[at].max(), 0) / (2 if evidence.metric is RMSE else 1)

        def burden(logits: np.ndarray) -> float:
            names = [name for name, logit in zip(self._names, logits, strict=True) if logit > -np.inf]
            costs = blend_costs(self._leaderboard, self._held_out, names, factors=self._cost_factors)
            penalty = min(self._leaderboard.penalty(costs), _BROKEN_LIMIT * len(names))
            return worth * objective.value(logits) + penalty

        while len(kept := np.flatnonzero(logits > -np.inf)) > 1:
            lighter = min((np.where(np.arange(len(logits)) == gone, -np.inf, logits) for gone in kept), key=burden)
            if burden(lighter) >= burden(logits):
                break
            logits = lighter
        return softmax(logits)


def blend_costs(
    leaderboard: Leaderboard,
    held_out: Mapping[str, Sequence[HeldOut]],
    names: Sequence[str],
    rows: int | None = None,
    factors: Mapping[str, float] | None = None,
) -> dict[str, float]:
    """The costs of a blend of the named candidates, which are trained one after the other, and are all kept."""
    evidence = leaderboard.evidence
    reading = median(folds[0].costs.get(READING_LATENCY, 0) for folds in held_out.values())
    reading *= not evidence.profile.must_be_portable
    members = []
    for name in names:
        alone = {cost: values[evidence.place[name]] for cost, values in evidence.costs(rows).items()}
        members.append(multiply_costs(alone | {READING_LATENCY: reading}, (factors or {}).get(name, 1)))
    each = {cost: np.array([member[cost] for member in members]) for cost in ALL_COSTS}
    costs = {cost: values.sum() for cost, values in each.items()}
    costs["train_memory"] = costs["model_size"] + np.maximum(each["train_memory"] - each["model_size"], 0).max()
    costs["latency"] = max(costs["latency"] - (len(names) - 1) * reading, each["latency"].max())  # a row is read once
    return {cost: float(value) for cost, value in costs.items() if np.isfinite(value)}


def with_blend_costs(leaderboard: Leaderboard, fold: HeldOut, costs: Mapping[str, float]) -> HeldOut:
    """A blend's first fold with its costs. Under the limit on portability, their latency is that of the ONNX file."""
    is_portable = leaderboard.evidence.profile.must_be_portable
    named = {ONNX_LATENCY if is_portable and cost == "latency" else cost: value for cost, value in costs.items()}
    return replace(fold, costs=named)


def _predictions_for_loss(tested: ScoredRows) -> np.ndarray:
    """Each row's number, or the probability that was given to its true class."""
    if tested.kind == "numbers":
        return tested.predictions
    return np.minimum(of_true_class(tested.truth, tested.predictions), 1 - LEAST_PROBABILITY)
