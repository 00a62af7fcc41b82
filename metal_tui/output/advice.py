"""A consultation as tables, sentences and JSON."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from kb.types.advice import Advice, Entry
from kb.types.criteria import COSTS, DISPARITY, in_human_units, plain_name
from kb.types.datasets import rating_text
from metal_tui.output.sheet import Field, Sheet, fixed, percent
from metal_tui.output.text import capitalised
from solver.errors import Note, Remedy
from solver.names import joined

COST_HEADINGS = {"train_time": "Train", "test_time": "1,000 rows", "model_size": "Size", "latency": "One row"}


def headline(advice: Advice) -> str:
    if advice.canonical:
        trust = "measured in full"
    elif advice.reliability is None:
        trust = "reliability unknown"
    else:
        trust = f"reliability {advice.reliability:.2f}"
    rated = f", rated {advice.quality:g}" if advice.quality < 1 else ""
    return f"{advice.dataset}: {advice.task}, profile {advice.preferences.label}, {trust}{rated}"


def legend(advice: Advice) -> str:
    metric = plain_name(advice.preferences.metric, advice.task)
    source = "as measured" if advice.canonical else "forecasts"
    if not advice.canonical and any(entry.forecast.measured for entry in advice.entries):
        source += ", but measured where marked *"
    odds = "" if advice.tried else "Risk: of failing, or passing the time limit for a fit. "
    if advice.states_chances:
        odds = "Best: its chance of being the best under your preferences. "
    if advice.tried:
        odds += "Equal ranks: the trials cannot tell them apart. "
    if any(entry.forecast.disparity is not None for entry in advice.entries):
        odds += "Disparity: the largest difference in errors between protected groups. "
    best = "the best" if advice.tried or advice.canonical else "whichever proves best"
    return (
        f"Gap: points of {metric} behind {best}. 1,000 rows: the time to predict them. {odds}"
        f"Clarity: understandability. Figures are {source}."
    )


def advice_notes(advice: Advice, name: Callable[[str], str] = str) -> list[Note]:
    notes = [*choice_notes(advice), *advice.notes, *_note_on_set_aside(advice, name)]
    if advice.set_aside and not advice.ranking:
        notes.append(explain_empty_ranking(advice))
    return notes


def explain_empty_ranking(advice: Advice) -> Note:
    """That the limits leave nothing, and what to do. One whose disparity is not yet known may still keep them."""
    untried = [each for each in advice.set_aside if each.forecast.disparity is None]
    if advice.preferences.most_disparity is not None and not all(_describe_breach(advice, each) for each in untried):
        remedy = Remedy("Race on, since an untried one may", "budget", "2m")
        return Note("Nothing that was tried keeps your limits.", remedy, Remedy("Or loosen one", "limits"))
    return Note("Your limits set every algorithm aside.", Remedy("Loosen one", "limits"))


def choice_notes(advice: Advice) -> list[Note]:
    """A note on what the script and the report are about, if that is a choice or not the first pick."""
    if advice.chosen is None:
        if advice.decision in (None, *(entry.algorithm for entry in advice.ranking[:1])):
            return []
        if advice.delivered:
            return [Note(f"The script and the report are about {advice.delivered}, which was delivered.")]
        return [Note(f"The model, the script and the report take {advice.winner}, the best of those raced.")]
    entry = next((entry for entry in advice.entries if entry.algorithm == advice.chosen), None)
    standing = "is not ranked" if entry is None else f"ranks {entry.rank}" if entry.rank else "is set aside"
    fault = f": it {entry.note}" if entry and entry.rank and entry.score is None else ""
    effect = "The model, the script and the report follow that."
    if advice.delivered not in (None, advice.chosen):
        effect = f"The script and the report are about {advice.delivered}, which was delivered since."
    return [Note(f"You chose {advice.chosen}, which {standing}{fault}. {effect}")]


def _note_on_set_aside(advice: Advice, name: Callable[[str], str]) -> list[Note]:
    """One note that names all that are set aside, by their cause; none if there are none."""
    if len(advice.set_aside) < 2:
        return [Note(f"Set aside {name(entry.algorithm)}: {entry.note}.") for entry in advice.set_aside]
    by_cause = defaultdict(list)
    for entry in advice.set_aside:
        disparity = "" if entry.forecast.disparity is None else f" at {entry.forecast.disparity:.3f}"
        figure = "" if advice.preferences.most_disparity is None else disparity
        by_cause[_describe_breach(advice, entry) or entry.note].append(name(entry.algorithm) + figure)
    parts = [f"{joined(names)} ({cause})" for cause, names in by_cause.items()]
    return [Note(f"Set aside {len(advice.set_aside)}: {'; '.join(parts)}.")]


def _describe_breach(advice: Advice, entry: Entry) -> str:
    """The first limit that an entry is known to break, without its own figure; empty if there is none."""
    figures = _entry_row(advice, entry) | {advice.preferences.metric: entry.forecast.quality}
    for limit in advice.preferences.parsed_limits():
        value = figures[limit.criterion]
        if value is not None and not limit.admits(value):
            side = "over" if limit.operator == "<=" else "under"
            return f"{plain_name(limit.criterion, advice.task)} {side} {in_human_units(limit.criterion, limit.value)}"
    return ""


def quality_field(advice: Advice) -> Field:
    metric = advice.preferences.metric
    sizes = [abs(entry.forecast.quality) for entry in advice.entries if entry.forecast.quality]
    show: Callable[[float], str] = partial(in_human_units, metric)
    if advice.metric.is_in_target_units and 1e-3 < min(sizes, default=0) < 1e3:
        show = fixed(3 - math.floor(math.log10(min(sizes))))  # so that the column has one number of decimals
    return Field("quality", capitalised(plain_name(metric, advice.task)), show)


def range_texts(advice: Advice, entry: Entry) -> dict[str, str]:
    """By the plain name of the metric or the cost."""
    named = {
        advice.preferences.metric if key == "quality" else key: ends for key, ends in entry.forecast.ranges.items()
    }
    return {
        plain_name(name, advice.task): " to ".join(in_human_units(name, end) for end in ends)
        for name, ends in sorted(named.items(), key=lambda item: item[0] != advice.preferences.metric)
    }


def warnings_of(advice: Advice) -> list[Note]:
    """The notes that could change the decision, the gravest first."""
    notes = (note for note in advice.notes if note.level != "fact")
    return sorted(notes, key=lambda note: note.level != "warning")


def cost_field(cost: str) -> Field:
    return Field(cost, COST_HEADINGS[cost], partial(in_human_units, cost))


def disparity_field() -> Field:
    return Field(DISPARITY, "Disparity", fixed(3))


def ranking_sheet(advice: Advice) -> Sheet:
    rows = [_entry_row(advice, entry) for entry in advice.ranking]
    starred = {row["algorithm"] for row in rows if row["measured"] and not advice.canonical}
    fields = [
        Field("rank", "#"),
        Field("algorithm", "Algorithm", lambda name: f"{name} *" if name in starred else name),
        Field("score", "Score", fixed(3)),
        Field("gap", "Gap", fixed(1)),
        *([disparity_field()] if advice.goal.protected else []),
        *map(cost_field, COSTS),
        Field("risk", None if advice.tried else "Risk", percent),
        Field("understandability", "Clarity", partial(in_human_units, "understandability")),
        Field(
            "support", "Support" if not advice.tried and any(row["support"] < 0.9 for row in rows) else None, percent
        ),
        *map(Field, ("quality", *(f"{cost}_{end}" for cost in COSTS for end in ("low", "high")), "measured", "note")),
        *map(Field, ("dataset", "profile", "reliability", "latency", "train_memory")),
        Field("chance_best", "Best" if advice.states_chances else None, percent),
        *map(Field, ("quality_low", "quality_high", "title", "expected")),
    ]
    known = [field if any(row.get(field.key) is not None for row in rows) else Field(field.key) for field in fields]
    return Sheet(headline(advice), known, rows)


def neighbours_sheet(advice: Advice, *, passed_over: bool = False) -> Sheet:
    """With `passed_over`, the nearer datasets that were not used follow, each with the reason."""
    fields = [
        Field("dataset", "Dataset"),
        Field("canonical", "Measured"),
        Field("distance", "Distance"),
        Field("reliability", "Rel", fixed(2)),
        Field("quality", "Rating", rating_text),
        Field("focused_distance", "Focused"),
        Field("weight", "Weight", lambda weight: f"{weight:.1%}"),
        *([Field("passed_over", "Passed over")] if passed_over else []),
    ]
    listed = advice.neighbours + (advice.passed_over if passed_over else ())
    return Sheet(f"Neighbours of {advice.dataset}, by the {advice.method} method", fields, [*map(asdict, listed)])


def advice_json(advice: Advice) -> dict[str, Any]:
    head = (
        "dataset",
        "task",
        "profile",
        "method",
        "canonical",
        "reliability",
        "quality",
        "chosen",
        "tried",
        "delivered",
    )
    return {
        **{key: getattr(advice, key) for key in head},
        "ranking": [asdict(entry) for entry in advice.ranking],
        "set_aside": [asdict(entry) for entry in advice.set_aside],
        "neighbours": neighbours_sheet(advice).records(),
        "passed_over": [asdict(neighbour) for neighbour in advice.passed_over],
        "learned": [asdict(each) for each in advice.learned],
        "proposed_rating": advice.proposed_rating,
        "preferences": asdict(advice.preferences),
        "notes": advice_notes(advice),
    }


def _entry_row(advice: Advice, entry: Entry) -> dict[str, Any]:
    ranges = entry.forecast.ranges
    return {
        **vars(entry),
        **vars(entry.forecast),
        "title": advice.title(entry.algorithm),
        **{f"{cost}_{end}": ranges[cost][at] for cost in ranges for at, end in enumerate(("low", "high"))},
        **{key: getattr(advice, key) for key in ("dataset", "profile", "reliability")},
    }
