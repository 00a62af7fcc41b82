"""The cross-validation of one algorithm or blend. The card and the report take every figure from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from kb.advice.counting import run_of
from kb.advice.estimates import estimate_of
from kb.recipes.algorithm import Members
from kb.service.advising import find_current_delivery
from kb.service.candidates import resolve_blend_members
from kb.service.consultation import Consultation
from kb.service.racing import Contest
from kb.trials.decisions import class_weights
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.scoring import Tested
from kb.types.estimates import Estimate
from kb.types.metrics import MAE, Metric
from kb.types.recipes import BLEND, Recipe
from kb.types.runs import UNFINISHED, Measurement, Run
from solver.errors import MetalError, Remedy


@dataclass(frozen=True)
class CrossValidation:
    """An algorithm or a blend, with the run that scored it.

    `problem` has just the folds of that run, and `held_out` the predictions on each, or nothing if they were not kept.
    `scores` and `baselines` are by each metric's key. `estimate` is the quality to expect on new rows.
    """

    name: str
    members: Members
    run: Run
    problem: Problem
    held_out: Sequence[HeldOut]
    scores: Mapping[str, float]
    baselines: Mapping[str, float]
    estimate: Estimate | None

    def fit_decision_rule(self, goal: Metric, gives: str) -> tuple[float, ...]:
        """The weight of each class in the rule that turns probabilities into a label, as suits the metric `goal`."""
        if self.held_out:
            return Tested.of(self.problem, self.held_out).rule(goal)
        return class_weights(goal, self.problem.class_sizes, self.problem.positive, gives)

    def describe_folds(self, all_rows: int) -> str:
        """The folds in words, with the size of the sample if it is less than `all_rows`."""
        return self.problem.description + (f", of {self.problem.size:,} rows" if self.problem.size < all_rows else "")


def collect_cross_validation(
    consultation: Consultation, contest: Contest, name: str, run: Run | None = None
) -> CrossValidation:
    """The cross-validation of `run`, or else of the run that the ranking shows under this name. It trains nothing."""
    advice = consultation.advice
    goal = advice.metric
    evidence = consultation.evidence
    run = run or evidence.best_tested(name)
    assert run is not None
    taken = run.measurement
    problem = contest.problem.part(taken.folds, taken.rows)
    held_out = contest.find_held_out(run)
    scores = {key: score.value for key, score in taken.scores.items()}
    for metric in problem.metrics:
        # A deviance says nothing of a model that may predict 0, and MAE would have a tariff predict 0 for all.
        if (metric.loss.has_log_link and not goal.loss.has_log_link) or (goal.loss.has_log_link and metric is MAE):
            scores.pop(metric.key, None)
        # A run has each metric by the decision rule that suits it, but a model has the rule of its goal.
        has_other_rule = (metric.weighs_classes_alike, metric.threshold_aim) != (
            goal.weighs_classes_alike,
            goal.threshold_aim,
        )
        if metric.needs_rule and has_other_rule:
            del scores[metric.key]
            if held_out:
                scores[metric.key] = Tested.of(problem, held_out).score(metric, goal)
    delivery = find_current_delivery(consultation.record, advice.metric)
    if delivery and run_of(delivery, [run]):
        estimate: Estimate | None = delivery.estimate
    else:
        rivals = (evidence.best_tested(other) for other in dict.fromkeys(each.algorithm for each in evidence.runs))
        estimate = estimate_of(taken, [rival.measurement for rival in rivals if rival], advice.metric)
    return CrossValidation(
        name=name,
        members=resolve_blend_members(run.recipe, advice.metric)
        if name == BLEND
        else [(contest.runner.candidates[name], 1.0)],
        run=run,
        problem=problem,
        held_out=held_out,
        scores={key: scores[key] for key in taken.scores if key in scores},
        baselines={key: score.baseline for key, score in taken.scores.items() if key in scores},
        estimate=estimate,
    )


def find_newest_blend(consultation: Consultation) -> Recipe | None:
    """The recipe of the blend that the ranking shows, or else of the last that was made under any goal."""
    counted = consultation.evidence.best_tested(BLEND)
    made = [run for run in consultation.knowledge_base.history(consultation.record.name) if run.algorithm == BLEND]
    return counted.recipe if counted else made[-1].recipe if made else None


def refuse_unfinished(taken: Measurement | None) -> NoReturn:
    """Raise the error for training that failed or passed a limit, as `taken` says, or with None was stopped."""
    if taken is None:
        raise MetalError("Training was stopped, so there is no model.")
    if taken.status == "failed":
        raise MetalError(f"{taken.algorithm} failed on this data ({taken.detail}).", "Name another algorithm")
    remedy = Remedy("Name another algorithm, or raise the limit", taken.status)
    raise MetalError(f"{taken.algorithm} {UNFINISHED[taken.status]}: it {taken.detail}.", remedy)
