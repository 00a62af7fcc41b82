"""A ranking of a table's rows, as tables and sentences."""

import math
from dataclasses import replace
from typing import Any

from kb.types.units import RankedUnits
from metal_tui.output.sheet import Field, Sheet, fixed, plain
from metal_tui.output.wording import MODEL_NAMES, RETURNS_NAMES
from solver.dea.results import TIE, UnitResult
from solver.names import joined


def _amount(value: float | str) -> str:
    return f"{value:,.0f}" if isinstance(value, float) and 1e3 <= abs(value) < 1e15 else plain(value)


_TARGET_FIELDS = (
    Field("criterion", "Criterion"),
    Field("kind"),
    Field("actual", "Actual", _amount),
    Field("target", "Target", _amount),
    Field("change", "Change", lambda share: f"{share:+.0%}" if round(share, 2) else "0%"),
    Field("weight", "Weight", lambda weight: f"{weight:.2g}" if 1e-12 < weight < 0.005 else f"{weight:.2f}"),
)


def scores_sheet(ranked: RankedUnits) -> Sheet:
    """A row for each unit. Its weights and targets are there for CSV."""
    units = ranked.result.ranking
    fields = [
        Field("rank", "#"),
        Field("unit", "Unit"),
        Field("score", "Score", fixed(4)),
        Field("status", "Status"),
        Field("peers", "Peers", lambda peers: ", ".join(f"{peer} {share:.2f}" for peer, share in peers.items())),
    ]
    criteria = ranked.ranker.criteria if any(unit.target for unit in units) else ()
    fields += [Field(f"{part}_{name}") for part in ("weight", "target") for name in criteria]
    rows = [
        vars(unit)
        | {f"weight_{name}": weight for name, weight in unit.weights.items()}
        | {f"target_{name}": target for name, target in unit.target.items()}
        for unit in units
    ]
    return Sheet(f"{ranked.result.model}, {ranked.result.rts}", fields, rows)


def targets_sheet(ranked: RankedUnits, unit: UnitResult) -> Sheet:
    """A row for each criterion of one unit."""
    return Sheet(f"Targets of {unit.unit}", _TARGET_FIELDS, _target_rows(ranked, unit))


def details_sheet(ranked: RankedUnits) -> Sheet:
    """A row for each criterion of each unit, so that more criteria make it longer and never wider."""
    rows = [row for unit in ranked.result.ranking for row in _target_rows(ranked, unit)]
    return Sheet("Targets", [Field("unit", "Unit"), *_TARGET_FIELDS], rows)


def exported_sheets(ranked: RankedUnits) -> list[Sheet]:
    """The first holds everything about each unit, with each target beside the actual value."""
    scores, criteria, parts = scores_sheet(ranked), ranked.ranker.criteria, ("actual", "target", "weight")
    pairs = [*((part, name) for name in criteria for part in parts[:2]), *(("weight", name) for name in criteria)]
    rows = [
        vars(unit) | {f"{part}_{row['criterion']}": row[part] for row in _target_rows(ranked, unit) for part in parts}
        for unit in ranked.result.ranking
    ]
    fields = [*scores.shown_fields, *(Field(f"{part}_{name}") for part, name in pairs)]
    return [replace(scores, title="Ranking", fields=fields, rows=rows), _peers_sheet(ranked), _settings_sheet(ranked)]


def unit_notes(ranked: RankedUnits) -> list[str]:
    return [*ranked.result.notes, *(f"{unit.unit}: {unit.note}" for unit in ranked.result.ranking if unit.note)]


def lead_of(ranked: RankedUnits, unit: UnitResult) -> float:
    """Above 0 beyond the others' frontier, and below 0 behind it. A unit with no score has none."""
    if unit.score is None:
        return math.nan
    return 1 - unit.score if ranked.ranker.lower_is_better else unit.score - 1


def standing_sentences(ranked: RankedUnits, unit: UnitResult) -> list[str]:
    if unit.score is None:
        return [f"It has no score. {unit.note}"]
    is_mix, lead = ranked.result.rts == "vrs", lead_of(ranked, unit)
    peers = joined([f"{share:.0%} {peer}" if is_mix else f"{share:.2f} × {peer}" for peer, share in unit.peers.items()])
    if lead > TIE:
        return [
            "No mix of the others matches it, so it is its own target.",
            *([f"Its nearest rival: {peers}."] * bool(peers)),
        ]
    rows = _target_rows(ranked, unit)
    if lead >= -TIE and all(row["target"] == row["actual"] for row in rows if isinstance(row["actual"], float)):
        return ["No mix of the others does better, so it is its own target."]
    sentences = [f"Its peers do better: {peers}. The targets are what that mix achieves."]
    if any((row["change"] or 0) * (1 if row["kind"] == "cost" else -1) > 1e-6 for row in rows):
        sentences.append("Under your restrictions, a target may give up one criterion for another.")
    return sentences


def _target_rows(ranked: RankedUnits, unit: UnitResult) -> list[dict[str, Any]]:
    rows = []
    for name, actual in ranked.actual[unit.unit].items():
        row: dict[str, Any] = {"unit": unit.unit, "criterion": name, "actual": actual, "change": None}
        row |= {"kind": "cost" if name in ranked.ranker.inputs else "benefit", "weight": unit.weights.get(name)}
        row["target"] = target = unit.target.get(name)
        if target is not None and isinstance(actual, str):
            row["target"] = _in_words(target, ranked.ranker.ordinals[name].levels)
        elif target is not None and isinstance(actual, float) and actual:
            row["change"] = (target - actual) / abs(actual)
        rows.append(row)
    return rows


def _in_words(level: float, words: tuple[str, ...]) -> str:
    """A mix of peers may fall between two levels."""
    level = min(max(round(level, 6), 0), len(words) - 1)
    return "/".join(dict.fromkeys([words[math.floor(level)], words[math.ceil(level)]]))


def _peers_sheet(ranked: RankedUnits) -> Sheet:
    units = ranked.result.ranking
    rows = [{"unit": each.unit, "peer": peer, "share": share} for each in units for peer, share in each.peers.items()]
    return Sheet("Peers", [Field("unit"), Field("peer"), Field("share")], rows)


def _settings_sheet(ranked: RankedUnits) -> Sheet:
    ranker = ranked.ranker
    settings = {
        "Cost": ranker.inputs,
        "Benefit": ranker.outputs,
        "Order": ranker.ordinal,
        "Restriction": ranker.prefer,
        "Trade-off": ranker.trade,
        "Model": [MODEL_NAMES[ranker.model]],
        "Returns to scale": [RETURNS_NAMES[ranker.rts]],
        "Orientation": [] if ranker.is_universal else [f"{ranker.orientation}put"],
        "Normalised": [] if ranker.is_universal else [plain(ranker.normalise == "max")],
        "Note": unit_notes(ranked),
    }
    rows = [{"setting": setting, "value": value} for setting, values in settings.items() for value in values]
    return Sheet("Settings", [Field("setting"), Field("value")], rows)
