"""A trial or a race as tables, sentences and JSON."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

from kb.types.advice import Advice, Entry
from kb.types.criteria import COSTS, DISPARITY, in_human_units
from kb.types.metrics import metric_named
from kb.types.races import Race, describe_grounds, frontier, is_tried
from kb.types.recipes import BLEND
from kb.types.runs import Measurement, Trial
from metal_tui.output.advice import advice_json, cost_field, disparity_field, explain_empty_ranking, quality_field
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.text import capitalised, uncapitalised
from metal_tui.output.wording import outlook_sentence
from solver.errors import Note
from solver.names import joined

_NOTABLE_RATIO = 1.5


def trial_sheet(trial: Trial, advice: Advice) -> Sheet:
    """For each algorithm a row as measured and one as forecast, then the baseline. Qualities are the ranking's."""
    figures = {entry.algorithm: entry.forecast.quality for entry in advice.entries if entry.forecast.measured}
    rows: list[dict[str, Any]] = []
    metric = metric_named(trial.metric, trial.task)
    key = metric.key
    for attempt in trial.attempts:
        taken = attempt.measurement
        forecast = attempt.forecast
        scores = {"quality": figures.get(taken.algorithm, taken.values.get(key)), "spread": taken.spread.get(key)}
        scores[DISPARITY] = taken.scores[key].disparity if key in taken.scores else None
        source = "measured" if taken.status == "ok" else taken.status.replace("_", " ")
        rows.append({"algorithm": taken.algorithm, "source": source, **taken.values, **scores, "detail": taken.detail})
        rows.append({"algorithm": taken.algorithm, "source": "forecast", **vars(forecast)})
    baseline = "naive forecast" if trial.split.kind == "time" else metric.baseline
    rows.append({"algorithm": baseline, "source": "baseline", "quality": trial.baseline})
    fields = [
        Field("algorithm", "Algorithm"),
        Field("source", ""),
        Field("quality", capitalised(metric.title), lambda v: in_human_units(trial.metric, v)),
        Field("spread", "Spread", lambda spread: f"±{in_human_units(trial.metric, spread)}"),
        *([disparity_field()] if advice.goal.protected else []),
        *map(cost_field, COSTS),
        Field("detail"),
    ]
    return Sheet(f"{trial.dataset}: {trial.folds}", fields, rows)


def trials_sheet(advice: Advice, measurements: Iterable[Measurement]) -> Sheet:
    """How each algorithm was tried, in the ranking's order and with its figure. A sample's has none."""
    by_name = {taken.algorithm: taken for taken in measurements}
    rows = [
        {**vars(taken), **taken.values, "quality": entry.forecast.quality if entry.forecast.measured else None}
        for entry in advice.entries
        if (taken := by_name.get(entry.algorithm))
    ]
    fields = [
        Field("algorithm", "Algorithm", advice.title),
        quality_field(advice),
        Field("rows", "Rows", "{:,}".format),
        Field("folds", "Folds"),
        *map(cost_field, COSTS),
        Field("status", "Status", lambda status: status.replace("_", " ")),
    ]
    return Sheet("", fields, rows)


def trial_notes(trial: Trial) -> list[Note]:
    unfinished = (attempt.measurement for attempt in trial.attempts if attempt.measurement.status != "ok")
    failures = [Note(f"{taken.algorithm} did not finish: {taken.detail}.") for taken in unfinished]
    return [*trial.notes, *failures] if isinstance(trial, Race) and trial.haste else [*failures, *trial.notes]


def verdict(trial: Trial, advice: Advice) -> list[str]:
    """How a trial or a race came out. The first sentence always names what leads the ranking of `advice`."""
    ending = [trial.why_it_ended] if isinstance(trial, Race) else []
    if not advice.ranking:
        return [explain_empty_ranking(advice).cause, *ending]
    first = advice.ranking[0]
    leader = f"{first.algorithm} ranks first, {describe_grounds(first)}."
    if not isinstance(trial, Race):
        return [f"The first pick is now {first.algorithm}, {describe_grounds(first)}."]
    if trial.winner is None:
        return [f"The race has no winner. {leader}", *ending]
    winner = trial.winner + (f" of {members_text(trial.members)}" if trial.members else "")
    lead = f"Winner: {winner}." if trial.winner == first.algorithm else f"{leader} The best of those raced is {winner}."
    outlook = outlook_sentence(advice, advice.entry(trial.winner))
    if outlook and trial.winner != first.algorithm:
        outlook = f"From {trial.winner}, {uncapitalised(outlook)}"
    luck = [f"{outlook} That allows for the luck in picking a winner."] if outlook else []
    return [lead, *_defend_blend(advice), *luck, *ending]


def _defend_blend(advice: Advice) -> list[str]:
    """A sentence on why the blend ranks first though another shows a better figure, or else an empty list."""
    first = advice.ranking[0]
    best = frontier(advice).get("most_accurate")
    if first.algorithm != BLEND or best is None:
        return []
    lead = round((first.forecast.gap or 0) - (best.forecast.gap or 0), 1)
    if lead <= 0 or not (best.rank == first.rank or advice.goal.is_panel):
        return []
    unseen = "later periods" if advice.goal.is_panel else "new rows"
    return [f"{best.algorithm} tested {lead:.1f} points better, but blends usually hold up better on {unseen}."]


def members_text(members: Mapping[str, float]) -> str:
    if len(members) == 1:
        return f"{next(iter(members))} alone"
    return joined([f"{name} ({weight:.0%})" for name, weight in members.items()])


def frontier_sheet(advice: Advice, name: Callable[[str], str] = str) -> Sheet:
    corners = frontier(advice)
    rows = [
        {"role": role, "algorithm": entry.algorithm, "quality": entry.forecast.quality}
        | {"gives_up": _sacrifices(entry, corners)}
        for role, entry in corners.items()
    ]
    fields = [
        Field("role", "", lambda role: capitalised(role.replace("_", " "))),
        Field("algorithm", "Algorithm", name),
        quality_field(advice),
        Field("gives_up", "Gives up"),
    ]
    return Sheet("The best of their kinds, among those tried", fields, rows)


def explain_empty_frontier(advice: Advice) -> str:
    """Why `frontier_sheet` has no rows, if it has none."""
    if any(entry.score is not None for entry in advice.set_aside if is_tried(entry)):
        return "All that have finished are set aside."
    return "Nothing has finished yet."


def trial_json(trial: Trial) -> dict[str, Any]:
    attempts: list[dict[str, Any]] = [
        {"algorithm": attempt.measurement.algorithm, **asdict(attempt)} for attempt in trial.attempts
    ]
    for attempt in attempts:
        del attempt["measurement"]["scores"]  # the estimate is in the ranking
    document = {**vars(trial), "split": asdict(trial.split), "attempts": attempts, "notes": trial_notes(trial)}
    if isinstance(trial, Race):
        advice = advice_json(document.pop("advice"))
        document |= {key: advice[key] for key in ("ranking", "set_aside", "chosen")}
        document["frontier"] = frontier_sheet(trial.advice).records()
    return document


def _sacrifices(entry: Entry, corners: Mapping[str, Entry]) -> str:
    own = entry.forecast
    best = corners["most_accurate"].forecast
    fastest = corners["fastest"].forecast
    parts = [f"{points:.1f} points"] if (points := (own.gap or 0) - (best.gap or 0)) >= 0.05 else []
    if own.train_time and fastest.train_time and (ratio := own.train_time / fastest.train_time) >= _NOTABLE_RATIO:
        parts.append(f"speed ({ratio:,.0f}×)")
    if (entry.understandability or 0) < (corners["most_readable"].understandability or 0):
        parts.append("clarity")
    return ", ".join(parts) or "nothing"
