"""The cross-validation of one algorithm or blend. The card and the report take every figure from here."""

from collections.abc import Sequence
from dataclasses import dataclass

from kb.recipes.algorithm import Members
from kb.steps.decisions import DecisionRule, default_rule
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.types.estimates import Estimate
from kb.types.metrics import Metric
from kb.types.runs import Run


@dataclass(frozen=True)
class CrossValidation:
    """An algorithm or a blend, with the run that scored it for the metric `goal`.

    `problem` has just the folds of that run, and `held_out` the predictions on each, or nothing if they were not kept.
    `estimate` is the quality to expect on new rows.
    """

    members: Members
    goal: Metric
    run: Run
    problem: Problem
    held_out: Sequence[HeldOut]
    estimate: Estimate | None

    @property
    def name(self) -> str:
        return self.run.algorithm

    @property
    def scores(self) -> dict[str, float]:
        """By key, the score on each metric that is relevant to the goal, under the model's own decision rule."""
        stored = self.run.measurement.scores
        scores = {}
        for metric in self.problem.metrics:
            if metric.key not in stored or not _is_relevant(metric, self.goal):
                continue
            if not metric.needs_rule or _has_same_rule(metric, self.goal):
                scores[metric.key] = stored[metric.key].value
            elif self.held_out:  # a run has each metric under the rule that suits that metric
                scores[metric.key] = self.problem.scored_rows(self.held_out, self.goal).score(metric)
        return scores

    @property
    def baselines(self) -> dict[str, float]:
        """The baseline's value for each of `scores`."""
        return {key: self.run.measurement.scores[key].baseline for key in self.scores}

    def choose_rule(self, kind: str) -> DecisionRule:
        """The decision rule of the model, whose predictions are of this kind."""
        if self.held_out:
            return self.problem.scored_rows(self.held_out, self.goal).rule
        return default_rule(self.goal, self.problem.class_sizes, self.problem.positive, kind)

    def describe_folds(self, all_rows: int) -> str:
        """The folds in words, with the size of the sample if it is less than `all_rows`."""
        return self.problem.description + (f", of {self.problem.size:,} rows" if self.problem.size < all_rows else "")


def _is_relevant(metric: Metric, goal: Metric) -> bool:
    """Whether the metric says anything useful about a model that was trained for the goal.

    A deviance says nothing of a model that may predict 0, and a median's loss would have a tariff predict 0.
    """
    if goal.coverage:  # it is meant to lie off the centre
        return metric.key == goal.key
    if goal.loss.has_log_link:
        return metric.loss.balances
    return not metric.loss.has_log_link


def _has_same_rule(metric: Metric, goal: Metric) -> bool:
    return (metric.weighs_classes_alike, metric.threshold_aim) == (goal.weighs_classes_alike, goal.threshold_aim)
