"""A model's card as a table."""

from kb.types.card import Card
from kb.types.criteria import in_human_units
from kb.types.fairness import describe_difference, describe_disparity, describe_small_groups, describe_stand_ins
from kb.types.metrics import describe_baseline, metric_named, metrics_of
from kb.types.request import goal_sentences
from metal_tui.output.groups import groups_sheet
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import capitalised
from metal_tui.output.trials import members_text
from metal_tui.output.wording import estimate_text
from solver.names import listed

_HASTY = "The race was cut short, so this model may be far from the best. Fit it again with a larger budget."


def algorithm_text(card: Card) -> str:
    """The algorithm's id, with the members of a blend."""
    return card.algorithm + (f" of {members_text(card.members)}" if card.members else "")


def card_sheets(card: Card, format: str) -> list[Sheet]:
    """The card, and any protected groups. CSV holds one table, which is the card."""
    return [card_sheet(card), *([groups_sheet(card.fairness)] if card.fairness and format != "csv" else [])]


def card_sheet(card: Card) -> Sheet:
    goal = metric_named(card.metric, card.task)
    rows = f"{card.rows:,} of {card.rows + card.rows_unused:,}" if card.rows_unused else f"all {card.rows:,}"
    facts = {"too little time": _HASTY} if card.is_hasty else {}
    facts["algorithm"] = algorithm_text(card)
    if card.expected is not None:
        facts["expect"] = f"{estimate_text(goal, card.expected, card.expected_range)} on new rows"
    if known := card.known_groups:
        facts["expect"] += f" with a new {known.column}"
        promise = estimate_text(goal, known.expected, known.expected_range)
        facts["known groups"] = f"{promise} with one of the {known.count:,} whose effect the file holds"
    if card.beats_baseline is False:
        facts["warning"] = f"It does not clearly beat {describe_baseline(goal, card.split)}, which needs no model."
    facts["predicts"] = card.target
    if card.predicts in ("date", "duration"):
        facts["predicts"] += f", a {card.predicts}; its errors are in days"
    if card.positive:
        facts["positive class"] = card.positive
    if card.threshold is not None:
        facts["threshold"] = f"{card.positive} where its probability is above {card.threshold:.3g}"
    if sentences := goal_sentences(card.goal):
        facts["goal"] = " ".join(sentences)
    if fairness := card.fairness:
        facts["disparity"] = describe_disparity(fairness)
        if sentences := [describe_difference(fairness, each, card.positive) for each in fairness.differences]:
            facts["groups"] = " ".join(sentences)
        for fact, describe in (("small groups", describe_small_groups), ("stand-ins", describe_stand_ins)):
            if sentences := describe(fairness):
                facts[fact] = " ".join(sentences)
    facts["from"] = listed(card.columns)
    facts["trained on"] = f"{rows} rows, on {card.trained_at[:10]}" + (
        ", which its file holds" if card.holds_rows else ""
    )
    if card.holds_series:
        facts["its file holds"] = "the series' names, forecasts and past errors. Share it as you would the data."
    facts["tested on"] = card.folds or "nothing"
    for metric in sorted(metrics_of(card.task), key=lambda metric: metric is not goal):
        if metric.key in card.scores:
            score = in_human_units(metric.name, card.scores[metric.key])
            baseline = in_human_units(metric.name, card.baseline.get(metric.key))
            facts[metric.title] = f"{score}, against {baseline} for {describe_baseline(metric, card.split)}"
    facts["made with"] = ", ".join(f"{name} {number}" for name, number in card.versions.items())
    lines = [{"fact": capitalised(fact), "value": value} for fact, value in facts.items()]
    return Sheet(f"Model of {card.dataset}", [Field("fact", "Fact"), Field("value", "Value")], lines)
