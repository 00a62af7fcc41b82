"""The report's appendix: the whole ranking, and how it came about."""

from dataclasses import replace

from kb.types.advice import Advice
from kb.types.appraisal import Appraisal
from kb.types.criteria import COSTS
from metal_tui.output.advice import range_texts
from metal_tui.output.chart import chart_of
from metal_tui.output.likeness import describe_choice_of_neighbours, likeness_sheet
from metal_tui.output.ranks import ranks_sheet
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import capitalised
from metal_tui.output.trials import trials_sheet
from metal_tui.output.wording import (
    MODEL_NAMES,
    RETURNS_NAMES,
    SCORE_MEANING,
    point_sentence,
    reliability_sentence,
    with_titles,
)
from metal_tui.report.blocks import Block, Sections
from metal_tui.report.the_model import long_scorecards


def appendix(appraisal: Appraisal) -> Sections:
    advice = appraisal.advice
    return {
        **long_scorecards(appraisal),
        "Ranking": _ranking(advice),
        "How it is scored": [with_titles(advice, appraisal.workings)] if appraisal.workings else [],
        "What quality costs": _frontier(advice),
        f"Range of the {'estimates' if advice.goal.is_panel else 'forecasts'}": _ranges(advice),
        "Tried on this data": _trials(appraisal),
        "Similar datasets": _neighbours(appraisal),
        "Method and preferences": _preferences(appraisal),
    }


def _ranking(advice: Advice) -> list[Block]:
    legend = (
        f"{SCORE_MEANING} Behind is the points by which it should trail whichever proves the most accurate. The times "
        "are to train and to predict. = marks a tie, * figures that were measured on this data, and a rank of - an "
        "algorithm that breaks a limit or cannot keep to the goal."
    )
    if advice.states_chances:
        legend += " Best is the chance of truly being the best under these preferences."
    notes = [capitalised(note.cause) for note in advice.notes if note.level != "warning"]
    return [ranks_sheet(advice), legend, reliability_sentence(advice), *notes] if advice.entries else []


def _frontier(advice: Advice) -> list[Block]:
    chart = next((chart for cost in COSTS if (chart := chart_of(advice, cost)).marks), None)
    if chart is None:
        return []
    names = "; ".join(mark.point.title for mark in chart.frontier)  # a title may have a comma
    return [chart, f"No other algorithm beats these on both {chart.quality} and {chart.cost}, cheapest first: {names}."]


def _ranges(advice: Advice) -> list[Block]:
    ranges = {
        advice.title(entry.algorithm): range_texts(advice, entry) for entry in advice.ranking if entry.forecast.ranges
    }
    rows = [{"algorithm": name, **texts} for name, texts in ranges.items()]
    fields = [Field(name, capitalised(name)) for name in dict.fromkeys(name for row in rows for name in row)]
    return ["Four in five outcomes are expected within these ranges.", Sheet("", fields, rows)] if rows else []


def _trials(appraisal: Appraisal) -> list[Block]:
    advice = appraisal.advice
    if not appraisal.trials:
        return []
    intro = (
        "These were really trained, and scored on rows that they had not seen. Some folds are easier than others, "
        "so the figure of one that had fewer folds is what it would be on those of the most tested."
    )
    return [intro, trials_sheet(advice, appraisal.trials)]


def _neighbours(appraisal: Appraisal) -> list[Block]:
    advice = appraisal.advice
    if not advice.neighbours:
        return []
    intro = f"Before any trial, the ranking leans on these datasets. {describe_choice_of_neighbours(advice)}"
    return [intro, replace(likeness_sheet(advice, appraisal.likenesses, advice.title), title="")]


def _preferences(appraisal: Appraisal) -> list[Block]:
    advice = appraisal.advice
    profile = advice.preferences
    terms = with_titles(advice, appraisal.preferences)
    terms += [f"Restriction on the weights: {text}" for text in profile.prefer]
    model = f"{MODEL_NAMES[profile.model]}, with {RETURNS_NAMES[profile.rts]} returns to scale"
    intro = f"Profile {profile.label}, scored by data envelopment analysis ({model}). {point_sentence(advice)}"
    return [intro, terms] if terms else [intro]
