"""A model's review on later rows, as tables and sentences."""

from dataclasses import asdict
from typing import Any

from kb.types.criteria import DISPARITY, in_human_units
from kb.types.estimates import COVERAGE
from kb.types.evaluation import Comparison, Evaluation
from kb.types.fairness import describe_disparity
from kb.types.metrics import METRICS
from metal_tui.output.groups import groups_sheet
from metal_tui.output.sheet import Field, Sheet, fixed, percent
from metal_tui.output.text import capitalised, uncapitalised
from metal_tui.output.wording import estimate_text
from solver.names import counted, listed

_VERDICTS = {
    "holds": "The promise holds, within what noise explains.",
    "worse": "Worse than promised, by more than noise explains.",
    "better": "Better than promised, by more than noise explains.",
    "too_few": "Too few outcomes to tell whether the promise holds.",
}
_COMPARISONS = {
    "better": "The model is better",
    "worse": "The model is worse",
    "tied": "Neither is clearly better",
    "too_few": "Too few rows to tell",
}
_DRIFT_FIELDS = [
    Field("column", "Column"),
    Field("drifted", "Drifted"),
    Field("importance", "Importance", percent),
    Field("shift", "Shift", fixed(2)),
    Field("part", "Rows with"),
    Field("before", "Then", percent),
    Field("after", "Now", percent),
]
_SHOWN_COLUMNS = 10  # for people, beside all that drifted


def evaluation_document(evaluation: Evaluation) -> dict[str, Any]:
    return asdict(evaluation) | {"notes": evaluation.notes}


def evaluation_facts(evaluation: Evaluation) -> dict[str, str]:
    """What people are told, by heading, with the verdict first."""
    metric = METRICS[evaluation.metric]
    facts = {}
    if evaluation.verdict:
        facts["verdict"] = _VERDICTS[evaluation.verdict]
    elif evaluation.score is not None and not evaluation.is_on_new_rows:
        facts["verdict"] = "None, since the model may have learned from these rows."
    if evaluation.is_less_fair:
        less_fair = "It is less fair than promised, by more than noise explains."
        facts["verdict"] = f"{less_fair} On its score: {uncapitalised(facts.get('verdict', 'no verdict.'))}"
    if evaluation.score is not None:
        facts["score"] = estimate_text(metric, evaluation.score, evaluation.range)
    if evaluation.promised is not None:
        facts["promised"] = estimate_text(metric, evaluation.promised, evaluation.promised_range)
    if evaluation.baseline is not None:
        baseline = "the naive forecast" if evaluation.is_baseline_naive else metric.baseline_phrase
        facts["baseline"] = f"{in_human_units(metric.name, evaluation.baseline)} for {baseline}"
        if metric.sign * (evaluation.baseline - (evaluation.score or 0)) >= 0:
            facts["baseline"] += ", which the model does not beat"
    if evaluation.ranges_held is not None:
        facts["ranges"] = (
            f"{evaluation.ranges_held:.0%} of the outcomes lay in their range, for an aim of {COVERAGE:.0%}"
        )
    if evaluation.fairness:
        facts["disparity"] = describe_disparity(evaluation.fairness)
        if evaluation.promised_disparity is not None:
            facts["disparity"] += f". Its test had {in_human_units(DISPARITY, evaluation.promised_disparity)}."
    if evaluation.against:
        facts["against"] = _comparison_text(evaluation.against)
    if evaluation.drift:
        drifted = [drift.column for drift in evaluation.drift if drift.drifted]
        facts["drifted"] = listed(drifted) if drifted else f"none of {counted(len(evaluation.drift), 'column')}"
    if evaluation.proposed_rating is not None:
        facts["rating"] = f"{evaluation.proposed_rating:g} is proposed for the advice, from 0 (useless) to 1 (good)"
    return {capitalised(fact): text for fact, text in facts.items()}


def evaluation_sheets(evaluation: Evaluation, format: str) -> list[Sheet]:
    """The result and the drift. CSV holds one table, which is the result if there is a score."""
    title = f"Review on {counted(evaluation.rows, 'row')}"
    is_for_people = format in ("table", "markdown")
    if is_for_people:
        lines = [{"fact": fact, "value": text} for fact, text in evaluation_facts(evaluation).items()]
        result = Sheet(title, [Field("fact", "Fact"), Field("value", "Value")], lines)
    else:
        figures = _figures(evaluation)
        result = Sheet(title, [Field(key) for key in figures], [figures])
    if format == "csv" and evaluation.score is not None:
        return [result]
    groups = [groups_sheet(evaluation.fairness)] if evaluation.fairness else []
    if not evaluation.drift:
        return [result, *groups]
    return [result, *groups, drift_sheet(evaluation, shorten=is_for_people)]


def drift_sheet(evaluation: Evaluation, *, shorten: bool = False) -> Sheet:
    rows = [
        vars(drift) for at, drift in enumerate(evaluation.drift) if drift.drifted or not shorten or at < _SHOWN_COLUMNS
    ]
    some = f", in {len(rows):,} of {len(evaluation.drift):,} columns" if len(rows) < len(evaluation.drift) else ""
    return Sheet(f"Change since training{some}", _DRIFT_FIELDS, rows)


def _figures(evaluation: Evaluation) -> dict[str, Any]:
    low, high = evaluation.range or (None, None)
    figures = {
        "metric": evaluation.metric,
        "rows": evaluation.rows,
        "score": evaluation.score,
        "low": low,
        "high": high,
    }
    figures |= {key: getattr(evaluation, key) for key in ("promised", "baseline", "verdict", "proposed_rating")}
    if evaluation.ranges_held is not None:
        figures["ranges_held"] = evaluation.ranges_held
    if evaluation.fairness:
        figures |= {DISPARITY: evaluation.fairness.disparity, "is_less_fair": evaluation.is_less_fair}
    if against := evaluation.against:
        low, high = against.range or (None, None)
        of_rival = {key: getattr(against, key) for key in ("name", "metric", "score", "difference", "verdict")}
        figures |= {f"against_{key}": value for key, value in (of_rival | {"low": low, "high": high}).items()}
    return figures | {"columns_drifted": sum(drift.drifted for drift in evaluation.drift)}


def _comparison_text(against: Comparison) -> str:
    def signed(value: float) -> str:
        return ("-" if value < 0 else "+") + in_human_units(against.metric, abs(value))

    if against.score is None or against.difference is None:
        return f"{against.name} is not compared: too few rows are surely new to both."
    theirs = f"{against.name} has {estimate_text(METRICS[against.metric], against.score, None)}"
    theirs += f", and the model {in_human_units(against.metric, against.score + against.difference)}"
    likely = f" (likely {' to '.join(map(signed, against.range))})" if against.range else ""
    return f"{theirs}. {_COMPARISONS[against.verdict]}: {signed(against.difference)}{likely}."
