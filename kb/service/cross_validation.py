"""Collect an algorithm's cross-validation from what its consultation has stored."""

from typing import NoReturn

from kb.advice.counting import run_of
from kb.service.advising import find_current_delivery
from kb.service.candidates import resolve_blend_members
from kb.service.consultation import Consultation
from kb.service.racing import Contest
from kb.trials.cross_validation import CrossValidation
from kb.trials.estimates import estimate_of
from kb.types.estimates import Estimate
from kb.types.recipes import BLEND, Recipe
from kb.types.runs import UNFINISHED, Measurement, Run
from solver.errors import MetalError, Remedy


def collect_cross_validation(
    consultation: Consultation, contest: Contest, name: str, run: Run | None = None
) -> CrossValidation:
    """The cross-validation of `run`, or else of the run that the ranking shows under this name. It trains nothing."""
    advice = consultation.advice
    evidence = consultation.evidence
    run = run or evidence.best_tested(name)
    assert run is not None
    taken = run.measurement
    delivery = find_current_delivery(consultation.record, advice.metric)
    if delivery and run_of(delivery, [run]):
        estimate: Estimate | None = delivery.estimate
    else:
        rivals = (evidence.best_tested(other) for other in dict.fromkeys(each.algorithm for each in evidence.runs))
        estimate = estimate_of(taken, [rival.measurement for rival in rivals if rival], advice.metric)
    is_blend = name == BLEND
    members = resolve_blend_members(run.recipe, advice.metric) if is_blend else [(contest.runner.candidates[name], 1.0)]
    problem = contest.problem.part(taken.folds, taken.rows)
    return CrossValidation(members, advice.metric, run, problem, contest.find_held_out(run), estimate)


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
