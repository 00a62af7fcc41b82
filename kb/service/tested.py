"""A model with the trial that tested it. The card and the report take every figure from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from kb.advice.counting import run_of
from kb.advice.estimates import estimate_of
from kb.recipes.algorithm import Members
from kb.service.advising import find_current_delivery
from kb.service.candidates import members_of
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
class TestedModel:
    """`problem` has the folds that it was tested on. `scores` and `baselines` are by each metric's key."""

    name: str
    members: Members
    run: Run
    problem: Problem
    held_out: Sequence[HeldOut]
    scores: Mapping[str, float]
    baselines: Mapping[str, float]
    estimate: Estimate | None

    def rule(self, goal: Metric, gives: str) -> tuple[float, ...]:
        """The classes' weights in its decision rule."""
        if self.held_out:
            return Tested.of(self.problem, self.held_out).rule(goal)
        return class_weights(goal, self.problem.class_sizes, self.problem.positive, gives)

    def folds_text(self, all_rows: int) -> str:
        return self.problem.description + (f", of {self.problem.size:,} rows" if self.problem.size < all_rows else "")


def tested_model(consultation: Consultation, contest: Contest, name: str, run: Run | None = None) -> TestedModel:
    """The model that the ranking shows under this name, or the one of `run`."""
    advice = consultation.advice
    goal = advice.metric
    evidence = consultation.evidence
    run = run or evidence.best_tested(name)
    assert run is not None
    taken = run.measurement
    problem = contest.problem.part(taken.folds, taken.rows)
    held_out = contest.held_out(run)
    scores = {key: score.value for key, score in taken.scores.items()}
    for metric in problem.metrics:
        # A deviance says nothing of a model that may answer 0, and MAE would have a tariff answer 0 to all.
        if (metric.is_deviance and not goal.is_deviance) or (goal.is_deviance and metric is MAE):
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
    return TestedModel(
        name=name,
        members=members_of(run.recipe, advice.metric) if name == BLEND else [(contest.runner.candidates[name], 1.0)],
        run=run,
        problem=problem,
        held_out=held_out,
        scores={key: scores[key] for key in taken.scores if key in scores},
        baselines={key: score.baseline for key, score in taken.scores.items() if key in scores},
        estimate=estimate,
    )


def newest_blend(consultation: Consultation) -> Recipe | None:
    """The blend that the ranking shows, or else the last that was made under any goal."""
    counted = consultation.evidence.best_tested(BLEND)
    made = [run for run in consultation.knowledge_base.history(consultation.record.name) if run.algorithm == BLEND]
    return counted.recipe if counted else made[-1].recipe if made else None


def refuse_unfinished(taken: Measurement | None) -> NoReturn:
    """Raises the refusal for training that was stopped, or that ended as `taken` says."""
    if taken is None:
        raise MetalError("Training was stopped, so there is no model.")
    if taken.status == "failed":
        raise MetalError(f"{taken.algorithm} failed on this data ({taken.detail}).", "Name another algorithm")
    remedy = Remedy("Name another algorithm, or raise the limit", taken.status)
    raise MetalError(f"{taken.algorithm} {UNFINISHED[taken.status]}: it {taken.detail}.", remedy)
