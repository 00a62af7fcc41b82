"""Trials and validation figures as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from kb.model.criteria import COSTS, baseline_name, in_human_units, plain_name, value_key
from kb.model.runs import Trial
from metal_tui.output.advice import cost_field
from metal_tui.output.sheet import Field, Sheet, fixed, plain
from metal_tui.output.text import capitalised

_HEADINGS = {
    "spearman": "ρ",
    "loss_at_1": "Loss@1",
    "loss_at_3": "Loss@3",
    "stated_reliability": "Stated",
    "reliability_correlation": "Corr",
    "datasets": "Sets",
}


def trial_sheet(trial: Trial) -> Sheet:
    """For each algorithm a row as measured and one as forecast, then the baseline."""
    rows: list[dict[str, Any]] = []
    key = value_key(trial.metric)
    for attempt in trial.attempts:
        taken, forecast = attempt.measurement, attempt.forecast
        scores = {"quality": taken.values.get(key), "spread": taken.spread.get(key)}
        source = "measured" if taken.status == "ok" else taken.status.replace("_", " ")
        rows.append({"algorithm": taken.algorithm, "source": source, **taken.values, **scores, "detail": taken.detail})
        rows.append({"algorithm": taken.algorithm, "source": "forecast", **vars(forecast)})
    baseline = baseline_name(trial.metric, trial.task)
    rows.append({"algorithm": baseline, "source": "baseline", "quality": trial.baseline})
    fields = [
        Field("algorithm", "Algorithm"),
        Field("source", ""),
        Field("quality", capitalised(plain_name(trial.metric, trial.task)), lambda v: in_human_units(trial.metric, v)),
        Field("spread", "Spread", lambda spread: f"±{in_human_units(trial.metric, spread)}"),
        *map(cost_field, COSTS),
        Field("detail"),
    ]
    return Sheet(f"{trial.dataset}: {trial.folds}", fields, rows)


def trial_notes(trial: Trial) -> list[str]:
    unfinished = (attempt.measurement for attempt in trial.attempts if attempt.measurement.status != "ok")
    return [*(f"{taken.algorithm} did not finish: {taken.detail}." for taken in unfinished), *trial.notes]


def figures_sheet(title: str, rows: Sequence[Mapping[str, Any]]) -> Sheet:
    """Any table of a validation."""

    def field(key: str) -> Field:
        is_figure = any(isinstance(row.get(key), float) for row in rows)
        heading = _HEADINGS.get(key, key.replace("_", " ").capitalize())
        return Field(key, heading, fixed(2 if key.startswith("loss") else 3) if is_figure else plain)

    return Sheet(title, [field(key) for key in dict.fromkeys(key for row in rows for key in row)], rows)
