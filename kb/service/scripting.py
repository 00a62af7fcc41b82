"""Deliver a consultation's decision as a script, which trains the model that `fit` would."""

from dataclasses import replace

from kb.advice.counting import run_of
from kb.recipes.algorithm import Members
from kb.recipes.catalogue import NAMEABLE
from kb.recipes.selection import own_algorithm
from kb.script.writing import write_training_script
from kb.service.advising import find_current_delivery
from kb.service.candidates import all_set_aside_error, resolve_blend_members
from kb.service.consultation import Consultation
from kb.service.cross_validation import find_newest_blend
from kb.service.racing import read_held_out
from kb.steps.decisions import DecisionRule
from kb.trials.folds import trial_problem
from kb.trials.problem import Problem
from kb.types.losses import DEVIANCES
from kb.types.recipes import BLEND
from kb.types.runs import Run
from solver.errors import MetalError
from solver.names import find_name


def write_script(consultation: Consultation, typed: str | None = None) -> str:
    """The source of a script that trains the algorithm whose name is `typed`, or else the decision."""
    advice = consultation.advice
    choices = dict.fromkeys([*(entry.algorithm for entry in advice.entries), *NAMEABLE[advice.task]])
    name = find_name(typed, choices, "algorithm") if typed else advice.decision
    if name is None:
        raise all_set_aside_error()
    run = _find_run(consultation, name)
    members = _resolve_members(consultation, name, run)
    for member, _ in members:
        if obstacle := member.obstacle(advice.metric, advice.goal):
            raise MetalError(f"{member.id} {obstacle}.", "Name another algorithm")
    request = replace(consultation.record.stored_request(), goal=consultation.record.goal)
    table = consultation.read_rows(whole=True).rows
    problem = trial_problem(table, consultation.record.goal)
    rule = _find_race_rule(consultation, run, problem) if run else None
    problem = problem.part(run.measurement.folds if run else problem.usual_folds)
    return write_training_script(name, members, request, table, problem, advice.metric, rule)


def _find_run(consultation: Consultation, name: str) -> Run | None:
    """The trial of the delivered model if that has this name, or else the one that the ranking shows."""
    delivery = find_current_delivery(consultation.record, consultation.advice.metric)
    history = consultation.knowledge_base.history(consultation.record.name)
    delivered = run_of(delivery, history) if delivery and delivery.algorithm == name else None
    run = delivered or consultation.evidence.best_tested(name)
    return run if run and run.trial else None


def _resolve_members(consultation: Consultation, name: str, run: Run | None) -> Members:
    advice = consultation.advice
    if name == BLEND:
        return resolve_blend_members(run.recipe if run else find_newest_blend(consultation), advice.metric)
    if name in NAMEABLE[advice.task]:
        return [(NAMEABLE[advice.task][name].adapt_to_metric(advice.metric), 1.0)]
    known = consultation.knowledge_base.algorithms().get(name)
    if not (known and known.import_path):
        raise MetalError(f"{name!r} is known from imported results alone, so METAL has no code for it.")
    runs = [each for each in consultation.knowledge_base.history(advice.dataset) if each.algorithm == name]
    loss = DEVIANCES.get(runs[-1].recipe.loss) if runs else None  # its code is not imported to ask again
    return [(replace(own_algorithm(name, known.import_path), loss=loss).adapt_to_metric(advice.metric), 1.0)]


def _find_race_rule(consultation: Consultation, run: Run, problem: Problem) -> DecisionRule | None:
    """The decision rule that a script's own folds would not give again: that of a blend, or of a trial on a sample."""
    taken = run.measurement
    if run.algorithm != BLEND and taken.rows == problem.size:
        return None
    tested = problem.part(taken.folds, taken.rows)
    held_out = read_held_out(consultation, tested.trial_digest(run.algorithm, run.recipe))[: taken.folds]
    return tested.scored_rows(held_out, consultation.advice.metric).rule if held_out else None
