"""A report's section on how the model treats the protected groups, for a board."""

from dataclasses import replace

from kb.types.appraisal import Appraisal
from kb.types.fairness import (
    CONFIDENCE,
    Fairness,
    describe_difference,
    describe_disparity,
    describe_small_groups,
    describe_stand_ins,
    warn_of_near_copies,
)
from metal_tui.output.groups import groups_sheet
from metal_tui.output.text import capitalised
from metal_tui.output.wording import with_titles
from metal_tui.report.blocks import Block
from solver.names import listed, quoted


def fairness_steps(appraisal: Appraisal) -> list[str]:
    """What must be weighed before the model is used: each clear difference between groups."""
    fairness = appraisal.fairness or Fairness()
    return [
        f"{describe_difference(fairness, each, appraisal.positive)} Decide whether you can accept that before you act."
        for each in fairness.differences
        if each.is_clear
    ]


def fairness_section(appraisal: Appraisal) -> list[Block]:
    """The section's blocks; none without a protected column."""
    advice = appraisal.advice
    if not (protected := advice.goal.protected):
        return []
    names = listed(protected, len(protected), conjunction="or")
    intro = f"The model is never told {names}, and one rule decides for all groups."
    if (fairness := appraisal.fairness) is None:
        return [f"{intro} That alone does not make it fair, and its groups have not been compared yet."]
    intro += (
        " That alone does not make it fair, since other columns can tell it the same. So its errors are compared "
        "between the groups, on rows that it had not learned from."
    )
    findings = [
        *(describe_difference(fairness, each, appraisal.positive) for each in fairness.differences),
        *describe_small_groups(fairness),
        *describe_stand_ins(fairness),
        *(capitalised(note.cause) for note in warn_of_near_copies(fairness)),
        *with_titles(advice, filter(None, [appraisal.price_of_fairness])),
    ]
    if not fairness.stand_ins:
        findings.append("No single column of numbers, dates or categories stands in for a protected one.")
    figure = f"The disparity is {describe_disparity(fairness)}. {_define_disparity(appraisal)}"
    limits = (
        f"The ranges hold with {CONFIDENCE:.0%} confidence, and a wide one can hide a real difference. The outcomes "
        "are taken as recorded: if those were themselves unfair, these figures cannot show it."
    )
    return [intro, findings, figure, replace(groups_sheet(fairness), title=""), limits]


def _define_disparity(appraisal: Appraisal) -> str:
    lead = "It is the largest difference between two groups in"
    if not appraisal.class_counts:
        return f"{lead} the mean error (the prediction less the outcome), as a share of the usual size of an error."
    if appraisal.positive is None:
        return f"{lead} misses, the share of rows that get a wrong class. 0.05 means 5 percentage points."
    positive = quoted(appraisal.positive)
    return (
        f"{lead} false alarms (the share of other rows that are given {positive}) or in misses (the share of real "
        f"{positive} rows that are not). 0.05 means 5 percentage points."
    )
