"""Plain words for what the papers and the core name otherwise, shared by the app and the report."""

import re
from collections.abc import Iterable
from dataclasses import replace

from kb.types.advice import Advice, Entry
from kb.types.criteria import in_human_units
from kb.types.metrics import Metric, describe_baseline
from metal_tui.output.sheet import Sheet
from solver.errors import Note

MODEL_NAMES = {
    "universal-radial": "Universal Radial",
    "universal-additive": "Universal Additive",
    "radial": "Radial",
    "super": "Super-efficiency",
}
RETURNS_NAMES = {"vrs": "variable", "crs": "constant"}

SCORE_MEANING = "Score weighs quality against costs, by your preferences. Above 1, no mix of the others matches it."

EXPORT_HINT = "A name that ends in .xlsx gives an Excel workbook; any other gives CSV."
_HEADINGS = {"Rel": "Reliability", "ρ": "Agreement"}


def in_plain_headings(sheet: Sheet) -> Sheet:
    fields = [replace(field, heading=_HEADINGS.get(field.heading or "", field.heading)) for field in sheet.fields]
    return replace(sheet, fields=fields)


def reliability_sentence(advice: Advice) -> str:
    if advice.canonical:
        return (
            f"The {len(advice.entries)} algorithms listed were run on this very dataset, so nothing here is a forecast."
        )
    if advice.tried:
        count = sum(entry.forecast.measured for entry in advice.entries)
        verb, those = ("was", "that") if count == 1 else ("were", "those")
        return f"{count} of the {len(advice.entries)} {verb} measured on this data; the other forecasts follow {those}."
    if advice.reliability is None:
        return "The reliability of this ranking is not known."
    return (
        f"Reliability is {advice.reliability:.2f}: how well this order is expected to agree with the true one, "
        "from 0 (no better than chance) to 1 (exactly)."
    )


def estimate_text(metric: Metric, expected: float, ends: tuple[float, float] | None) -> str:
    """Such as: accuracy 0.842 (likely 0.815 to 0.869)."""
    text = f"{metric.title} {in_human_units(metric.name, expected)}"
    return f"{text} (likely {' to '.join(in_human_units(metric.name, end) for end in ends)})" if ends else text


def outlook_sentence(advice: Advice, entry: Entry) -> str:
    """What to expect of it on new rows, beside the baseline. Empty where no level is known."""
    metric = advice.metric
    if (expected := entry.forecast.on_new_rows) is None:
        return ""
    text = f"Expect {estimate_text(metric, expected, entry.forecast.ranges.get('quality'))}"
    if (baseline := advice.baseline_for(entry)) is not None:
        text += f"; {describe_baseline(metric, advice.goal.split)} gives {in_human_units(metric.name, baseline)}"
    return f"{text}."


def with_titles(advice: Advice, sentences: Iterable[str]) -> list[str]:
    """Sentences of the core, with each algorithm's title for its id. What is quoted is a user's name, and stays."""
    names = sorted(advice.titles, key=len, reverse=True)  # a variant's id begins with its algorithm's
    ids = re.compile("|".join(rf"(?<![\w'-]){re.escape(name)}(?![\w-])" for name in names) or "$^")
    return [ids.sub(lambda found: advice.title(found[0]), sentence) for sentence in sentences]


def note_with_titles(advice: Advice, note: Note) -> Note:
    """The note with titles in its cause. Its remedies keep their ids, which may be for typing."""
    return Note(with_titles(advice, [note.cause])[0], *note.remedies, level=note.level)


def point_sentence(advice: Advice) -> str:
    metric = advice.metric
    if metric.is_profit:
        return "A point is a hundredth of the profit that knowing every outcome would make."
    if not metric.is_loss:
        return f"A point is 0.01 of {metric.title}."
    size = f", or {baseline / 100:.2g}" if (baseline := advice.baselines.get(metric.key)) else ""
    return f"A point is a hundredth of the baseline's {metric.title}{size}."
