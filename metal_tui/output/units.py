"""A ranking of a table's rows, as tables and sentences."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kb.types.units import RankedUnits
from metal_tui.output.sheet import Field, Sheet, fixed, plain
from metal_tui.output.studies import period_fields
from metal_tui.output.study_finding import effect_of_fixed
from metal_tui.output.wording import MODEL_NAMES, RETURNS_NAMES
from solver.dea.results import TIE, UnitResult, lead_of
from solver.errors import Note
from solver.names import joined

# A target that is worse by less than this share has only been rounded.
_LEAST_SACRIFICE = 1e-6


def amount(value: float | str) -> str:
    """A criterion's value as people read it."""
    return f"{value:,.0f}" if isinstance(value, float) and 1e3 <= abs(value) < 1e15 else plain(value)


def _step(value: float) -> str:
    return f"+{amount(value)}" if value > 0 else amount(value + 0.0)


_TARGET_FIELDS = (
    Field("criterion", "Criterion"),
    Field("kind", "Kind"),
    Field("actual", "Actual", amount),
    Field("target", "Target", amount),
    Field("change", "Change", lambda share: f"{share:+.0%}" if round(share, 2) else "0%"),
    Field("weight", "Weight", lambda weight: f"{weight:.2g}" if 1e-12 < weight < 0.005 else f"{weight:.2f}"),
    Field("proportional_change", "In proportion", _step),
    Field("slack_change", "Slack", _step),
)


def score_field(ranked: RankedUnits, decimals: int) -> Field:
    """A universal score is headed as an index, since it is no share of anything."""
    return Field("score", "Index" if ranked.ranker.is_universal else "Score", fixed(decimals))


def score_legend(ranked: RankedUnits) -> str:
    """How to read the model's score."""
    ranker = ranked.ranker
    if ranker.is_universal:
        return (
            "The index is not a percentage: 1 is level with the best mix of the others, and less is behind it. "
            "It measures a shortfall against the spread of the whole table, so a small unit stays near 1."
        )
    if ranker.lower_is_better:
        return "The score is the factor by which a unit's outputs could grow, so lower is better."
    return f"The score is the share of its {_oriented_side(ranked)} with which a unit could make the same."


def savings_legend(ranked: RankedUnits) -> str:
    """How the change in proportion and the slack relate to the target."""
    side = _oriented_side(ranked)
    legend = f"In proportion is the change that all {side} can make together, and slack what one can make beyond it."
    if ranked.ranker.is_universal:
        return f"{legend} They are another way to the frontier than the target, which moves all criteria at once."
    return f"{legend} They add up to the target."


def _oriented_side(ranked: RankedUnits) -> str:
    """What a radial score changes in proportion."""
    if ranked.ranker.orientation == "out":
        return "outputs"
    return "inputs and by-products" if ranked.ranker.undesirable else "inputs"


def scores_sheet(ranked: RankedUnits, units: Sequence[UnitResult]) -> Sheet:
    """A row for each of the units, with its score's meaning beside it."""
    fields = [
        *period_fields(ranked),
        Field("rank", "#"),
        Field("unit", "Unit"),
        score_field(ranked, 4),
        Field("meaning", "Meaning"),
        *([Field("status", "Status")] if any(unit.status != "ok" for unit in units) else []),
        Field("peers", "Peers", lambda peers: ", ".join(f"{peer} {share:.2f}" for peer, share in peers.items())),
    ]
    return Sheet(f"{ranked.result.model}, {ranked.result.rts}", fields, [vars(unit) for unit in units])


def targets_sheet(ranked: RankedUnits, unit: UnitResult) -> Sheet:
    """A row for each criterion of one unit."""
    return Sheet(f"Targets of {unit.unit}", _TARGET_FIELDS, target_rows(ranked, unit))


def details_sheet(ranked: RankedUnits) -> Sheet:
    """A row for each criterion of each unit, so that more criteria make it longer and never wider."""
    rows = [row for unit in ranked.result.ranking for row in target_rows(ranked, unit)]
    # With a column for the kinds, it would not fit a terminal.
    fields = [replace(field, heading=None) if field.key == "kind" else field for field in _TARGET_FIELDS]
    return Sheet("Targets", [*period_fields(ranked), Field("unit", "Unit"), *fields], rows)


def settings_sheet(ranked: RankedUnits) -> Sheet:
    """A row for each setting that gave the result, and for each note."""
    ranker = ranked.ranker
    settings = {
        "Cost": ranker.criteria_of("cost"),
        "Benefit": ranker.criteria_of("benefit"),
        "By-product": ranker.undesirable,
        "Fixed": [f"{name}: more makes the work {effect_of_fixed(ranker, name)}" for name in ranker.fixed],
        "Period": [ranked.period] if ranked.period else [],
        "Order": ranker.ordinal,
        "Restriction": ranker.prefer,
        "Trade-off": ranker.trade,
        "Model": [MODEL_NAMES[ranker.model]],
        "Returns to scale": [RETURNS_NAMES[ranker.rts]],
        "Orientation": [f"{ranker.orientation}put"],
        "Normalised": [] if ranker.is_universal else [plain(ranker.normalise == "max")],
        "Bootstrap": [f"{ranked.bootstrap:,} draws, seed {ranked.seed}"] if ranked.bootstrap else [],
        "Note": unit_notes(ranked),
    }
    rows = [{"setting": setting, "value": value} for setting, values in settings.items() for value in values]
    return Sheet("Settings", [Field("setting", "Setting"), Field("value", "Value", _without_remedies)], rows)


def unit_notes(ranked: RankedUnits) -> list[Note]:
    """The notes on the table, then those on single units and on their changes."""
    notes = list(ranked.result.notes)
    for unit in ranked.result.ranking:
        if unit.note:
            place = f"{unit.unit}, {unit.period}" if unit.period else unit.unit
            notes.append(Note(f"{place}: {unit.note}"))
    for change in ranked.result.changes:
        if change.note:
            notes.append(Note(f"{change.unit}, change to {change.period}: {change.note}"))
    return notes


def units_of(ranked: RankedUnits, period: str | None) -> list[UnitResult]:
    """The ranking of one period. That of a table without periods is None."""
    return [unit for unit in ranked.result.ranking if unit.period == period]


def latest_period(ranked: RankedUnits) -> str | None:
    return ranked.result.periods[-1] if ranked.result.periods else None


def standing_sentences(ranked: RankedUnits, unit: UnitResult) -> list[str]:
    """Who the unit is compared with, and what its targets are."""
    if unit.ignored:
        weak = joined(list(unit.ignored))
        ignoring = f"It is weak on {weak}, and would stay on the frontier however much worse that became."
        return [ignoring, *standing_sentences(ranked, replace(unit, ignored=()))]
    if unit.score is None:
        return [f"It has no score. {unit.note}"]
    is_mix = ranked.result.rts == "vrs"
    lead = lead_of(ranked.ranker, unit)
    peers = joined([f"{share:.0%} {peer}" if is_mix else f"{share:.2f} × {peer}" for peer, share in unit.peers.items()])
    if lead > TIE:
        rival = [f"Its nearest rival: {peers}."] if peers else []
        return ["No mix of the others matches it, so it is its own target.", *rival]
    rows = target_rows(ranked, unit)
    if lead >= -TIE and all(row["target"] == row["actual"] for row in rows if isinstance(row["actual"], float)):
        return ["No mix of the others does better, so it is its own target."]
    sentences = [f"Its peers do better: {peers}. The targets are what that mix achieves."]
    worsenings = ((row["change"] or 0) * (1 if row["criterion"] in ranked.ranker.inputs else -1) for row in rows)
    if max(worsenings) > _LEAST_SACRIFICE:
        sentences.append("Under your restrictions, a target may give up one criterion for another.")
    return sentences


def target_rows(ranked: RankedUnits, unit: UnitResult) -> list[dict[str, Any]]:
    """For each criterion, the unit's value, its target, and the changes that would take it to the frontier."""
    rows = []
    for name, actual in ranked.actual[unit.unit, unit.period].items():
        target = unit.target.get(name)
        row: dict[str, Any] = {
            "period": unit.period,
            "unit": unit.unit,
            "criterion": name,
            "kind": ranked.ranker.kind_of(name),
            "actual": actual,
            "target": target,
            "change": None,
            "weight": unit.weights.get(name),
        }
        if target is not None and isinstance(actual, str):
            row["target"] = _in_words(target, ranked.ranker.ordinals[name].levels)
        elif target is not None and isinstance(actual, float) and actual:
            row["change"] = (target - actual) / abs(actual)
        if name in unit.slack and name not in ranked.ranker.fixed:
            sign = -1 if name in ranked.ranker.inputs else 1
            row["proportional_change"] = sign * unit.proportional[name] + 0.0  # adding 0.0 turns -0.0 into 0.0
            row["slack_change"] = sign * unit.slack[name] + 0.0
        rows.append(row)
    return rows


def _without_remedies(text: str) -> str:
    return text.cause if isinstance(text, Note) else text


def _in_words(level: float, words: tuple[str, ...]) -> str:
    """A mix of peers may fall between two levels."""
    level = min(max(round(level, 6), 0), len(words) - 1)
    return "/".join(dict.fromkeys([words[math.floor(level)], words[math.ceil(level)]]))
