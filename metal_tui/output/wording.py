"""Plain words for what the papers and the core name otherwise, shared by the app and the report."""

import re
from collections.abc import Iterable
from dataclasses import replace

from kb.types.advice import Advice, Entry
from kb.types.criteria import LOSSES, baseline_name, in_human_units, plain_name, value_key
from metal_tui.output.sheet import Sheet

MODEL_NAMES = {
    "universal-radial": "Universal Radial",
    "universal-additive": "Universal Additive",
    "radial": "Radial",
    "super": "Super-efficiency",
}
RETURNS_NAMES = {"vrs": "variable", "crs": "constant"}

METRIC_AIMS = {
    "accuracy": "The right label",
    "balanced_accuracy": "The right label, all classes counting alike",
    "average_precision": "Finding the rare cases",
    "roc_auc": "Putting cases in order of likelihood",
    "log_loss": "Probabilities that can be trusted",
    "brier": "Probabilities, with gross misses counting less",
    "rmse": "Small errors, where large ones hurt most",
    "mae": "A small error on average",
    "r2": "Explaining most of the variation",
}
METRIC_MEANINGS = {
    "accuracy": "Accuracy is the share of rows that get the right label.",
    "balanced_accuracy": "Balanced accuracy is the share of right labels within each class, averaged over the classes.",
    "average_precision": "Average precision is how often a flagged case is a real one, averaged over all thresholds.",
    "roc_auc": "ROC AUC is how often a real case is scored above another row: 0.5 is guessing, and 1 is perfect.",
    "log_loss": "Log loss judges probabilities, and punishes being sure and wrong. Lower is better.",
    "brier": "The Brier score is the mean squared error of the probabilities. Lower is better.",
    "rmse": "RMSE is the error in the target's units, with large misses counting extra. Lower is better.",
    "mae": "MAE is the average error in the target's units. Lower is better.",
    "r2": "R² is the share of the target's variation that is explained: 0 is as good as its mean, and 1 is perfect.",
}
SCORE_MEANING = "Score weighs quality against costs, by your preferences. Above 1, no mix of the others matches it."

EXPORT_HINT = "A name that ends in .xlsx gives an Excel workbook; any other gives CSV."
_BY_ORDER = ("roc_auc", "average_precision")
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
        return f"{count} of the {len(advice.entries)} were measured on this data; the other forecasts follow those."
    if advice.reliability is None:
        return "The reliability of this ranking is not known."
    return (
        f"Reliability is {advice.reliability:.2f}: how well this order is expected to agree with the true one, "
        "from 0 (no better than chance) to 1 (exactly)."
    )


def metric_of(advice: Advice) -> str:
    """With R² under its own name."""
    return "r2" if (advice.task, advice.preferences.metric) == ("regression", "accuracy") else advice.preferences.metric


def baseline_phrase(metric: str, task: str) -> str:
    return "guessing" if metric in _BY_ORDER else f"always answering the {baseline_name(metric, task)}"


def outlook_sentence(advice: Advice, entry: Entry) -> str:
    """What to expect of it on new rows, beside the baseline. Empty where no level is known."""
    forecast, metric = entry.forecast, advice.preferences.metric
    if (quality := forecast.on_new_rows) is None:
        return ""
    text = f"Expect {plain_name(metric, advice.task)} {in_human_units(metric, quality)}"
    if ends := forecast.ranges.get("quality"):
        text += f" (likely {' to '.join(in_human_units(metric, end) for end in ends)})"
    if (baseline := advice.baselines.get(value_key(metric))) is not None:
        text += f"; {baseline_phrase(metric, advice.task)} gives {in_human_units(metric, baseline)}"
    return f"{text}."


def with_titles(advice: Advice, sentences: Iterable[str]) -> list[str]:
    """Sentences of the core, with each algorithm's title for its id."""
    ids = re.compile("|".join(rf"(?<![\w-]){re.escape(name)}(?![\w-])" for name in advice.titles) or "$^")
    return [ids.sub(lambda found: advice.title(found[0]), sentence) for sentence in sentences]


def point_sentence(advice: Advice) -> str:
    metric = advice.preferences.metric
    if metric not in LOSSES:
        return f"A point is 0.01 of {plain_name(metric, advice.task)}."
    size = f", or {baseline / 100:.2g}" if (baseline := advice.baselines.get(metric)) else ""
    return f"A point is a hundredth of the baseline's {plain_name(metric)}{size}."
