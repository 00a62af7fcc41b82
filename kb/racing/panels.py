"""A race on a panel. Its few backtests cannot pick a winner, so all that fit the budget are tested and blended."""

from collections.abc import Mapping, Sequence

import numpy as np

from kb.forecasting.blending import PRIOR_LOG_LOSSES, measure_losses, weigh_methods
from kb.forecasting.forecaster import LAG_BOOSTING
from kb.racing.blending import WEIGHT_DIGITS, blend_costs, with_blend_costs
from kb.racing.leaderboard import Leaderboard
from kb.racing.scheduler import Scheduler, Step
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem

_LEAST_LOSS = 0.05  # of the baseline's, so that a cost is never beyond all price


def find_prior_log_losses(leaderboard: Leaderboard) -> dict[str, float]:
    """The logarithm of each candidate's expected loss before any trial, up to a constant.

    It is the neighbouring panels' where they have measured the candidate, and else that of panels in general.
    """
    before = leaderboard.before
    near = before.engine.forecast_log_losses(before.advice)
    shift = near[LAG_BOOSTING] - PRIOR_LOG_LOSSES[LAG_BOOSTING] if LAG_BOOSTING in near else 0.0  # to one zero
    return {name: near.get(name, PRIOR_LOG_LOSSES.get(name, 0.0) + shift) for name in leaderboard.candidates}


class PanelScheduler(Scheduler):
    """It gives each candidate all backtests: first those that won on siblings, and then the likeliest."""

    def _rank(self, names: list[str]) -> list[str]:
        return sorted(names, key=find_prior_log_losses(self._leaderboard).__getitem__)

    def _plan(self, name: str, seconds_left: float) -> Step | None:
        step = self._plan_least(name)
        return step if step.seconds <= seconds_left else None

    def _plan_least(self, name: str) -> Step:
        return Step(name, self._layout.size, self._whole_seconds(name))


class PanelBlending:
    """The blend of those in `held_out` that have had all backtests. Earlier evidence steadies their weights."""

    def __init__(self, leaderboard: Leaderboard, problem: Problem, held_out: Mapping[str, Sequence[HeldOut]]) -> None:
        n_folds = max(map(len, held_out.values()))
        self.problem = problem.part(n_folds)
        self._leaderboard = leaderboard
        self._held_out = {name: folds for name, folds in held_out.items() if len(folds) == n_folds}
        cells = problem.rows.cells
        assert cells is not None
        loss = leaderboard.evidence.metric.loss
        backtests = cells.arrange_actuals(self.problem.folds)
        self._losses = {
            name: measure_losses(
                cells.panel,
                backtests,
                cells.arrange_forecasts(self.problem.folds, folds),
                "squared" if loss.quantile is None else "quantile",
                loss.quantile or 0,
            )
            for name, folds in self._held_out.items()
        }

    def members(self) -> dict[str, float]:
        """The weight of each member, the heaviest first."""
        weights = self._weigh(np.arange(len(self.problem.folds)))
        return {name: round(weights[name], WEIGHT_DIGITS) for name in sorted(weights, key=lambda name: -weights[name])}

    def cross_fit(self, members: Mapping[str, float]) -> list[HeldOut]:
        """The blend's predictions on each backtest, with weights that the other backtests gave."""
        numbers = np.arange(len(self.problem.folds))
        blended = []
        for number in numbers.tolist():
            weights = self._weigh(numbers[numbers != number])
            predictions = sum(weight * self._held_out[name][number].predictions for name, weight in weights.items())
            blended.append(HeldOut(np.asarray(predictions), "numbers"))
        costs = blend_costs(self._leaderboard, self._held_out, list(members), self.problem.size)
        return [with_blend_costs(self._leaderboard, blended[0], costs), *blended[1:]]

    def _weigh(self, backtests: np.ndarray) -> dict[str, float]:
        """The weights by these backtests. A candidate's costs count as more loss, and the lightest go if need be."""
        board = self._leaderboard
        evidence = board.evidence
        priors = find_prior_log_losses(board)
        loss = max(1 - float(evidence.qualities[evidence.is_paired].max(initial=0)), _LEAST_LOSS)
        prices = {name: board.penalty(blend_costs(board, self._held_out, [name])) / loss for name in self._losses}
        cheapest = min(prices.values())
        losses = {
            name: self._losses[name][backtests] for name in prices if np.isfinite(prices[name]) or np.isinf(cheapest)
        }
        surcharges = {name: float(np.nan_to_num(prices[name] - cheapest, nan=0)) for name in losses}
        weights = weigh_methods(losses, priors, surcharges)
        while len(weights) > 1 and np.isinf(board.penalty(blend_costs(board, self._held_out, list(weights)))):
            lightest = min(weights, key=weights.__getitem__)
            weights = weigh_methods({name: losses[name] for name in weights if name != lightest}, priors, surcharges)
        return weights
