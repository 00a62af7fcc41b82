"""An efficiency study for machines and spreadsheets: every figure, unrounded."""

from collections.abc import Sequence
from typing import Any

from kb.types.units import RankedUnits
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.studies import CHANGE_PARTS, period_fields, study_sheets
from metal_tui.output.units import details_sheet, settings_sheet, target_rows, unit_notes
from metal_tui.output.workbook import MOST_ROWS


def study_document(ranked: RankedUnits) -> dict[str, Any]:
    """What JSON holds."""
    result = ranked.result
    return {
        "model": result.model,
        "rts": result.rts,
        "orientation": result.orientation,
        "ranking": [vars(unit) for unit in result.ranking],
        "notes": unit_notes(ranked),
        "periods": result.periods,
        "changes": [vars(change) for change in result.changes],
        "cautions": [vars(caution) for caution in result.cautions],
    }


def records_sheet(ranked: RankedUnits) -> Sheet:
    """What CSV holds: all about a unit in one row."""
    units = ranked.result.ranking
    criteria = ranked.ranker.criteria if any(unit.target for unit in units) else ()
    keys = [f"{part}_{name}" for part in ("weight", "target") for name in criteria]
    rows = [
        {f"weight_{name}": weight for name, weight in unit.weights.items()}
        | {f"target_{name}": target for name, target in unit.target.items()}
        for unit in units
    ]
    return _with_findings(ranked, keys, rows)


def exported_sheets(ranked: RankedUnits) -> list[Sheet]:
    """What a workbook holds. The first has all about each unit, with each target beside the actual value."""
    criteria = ranked.ranker.criteria
    keys = [f"{part}_{name}" for name in criteria for part in ("actual", "target")]
    keys += [f"weight_{name}" for name in criteria]
    parts = ("actual", "target", "weight")
    rows = [
        {f"{part}_{row['criterion']}": row[part] for row in target_rows(ranked, unit) for part in parts}
        for unit in ranked.result.ranking
    ]
    ranking = _with_findings(ranked, keys, rows)
    # The targets are in the first sheet too, so a table too long for a sheet of them is no reason to refuse.
    details = [details_sheet(ranked)] if len(rows) * len(criteria) <= MOST_ROWS else []
    cautions = [_cautions_sheet(ranked)] if ranked.result.cautions else []
    return [ranking, _peers_sheet(ranked), settings_sheet(ranked), *details, *study_sheets(ranked), *cautions]


def _with_findings(ranked: RankedUnits, keys: Sequence[str], values: Sequence[dict[str, Any]]) -> Sheet:
    """A row for each unit: its standing, its `values` under `keys`, and what else the study found."""
    keys = ["rank", "unit", "score", "status", "peers", *keys, "meaning", "radial_score"]
    keys += [f"slack_{name}" for name in ranked.ranker.criteria]
    if ranked.scale:
        keys += ["scale_efficiency", "returns"]
    if ranked.bootstrap:
        keys += ["corrected", "low", "high"]
    if ranked.result.changes:
        keys += [*CHANGE_PARTS, "change_status", "others_shift", "mainly"]
    changes = {
        (change.unit, change.period): {part: getattr(change, part) for part in CHANGE_PARTS}
        | {"change_status": change.status, "others_shift": change.others_shift, "mainly": change.mainly}
        for change in ranked.result.changes
    }
    rows = []
    for unit, own_values in zip(ranked.result.ranking, values, strict=True):
        slack = {f"slack_{name}": amount for name, amount in unit.slack.items()}
        rows.append(vars(unit) | own_values | slack | changes.get((unit.unit, unit.period or ""), {}))
    return Sheet("Ranking", [*period_fields(ranked), *map(Field, keys)], rows)


def _cautions_sheet(ranked: RankedUnits) -> Sheet:
    rows = [vars(caution) | {"detail": caution.detail.cause} for caution in ranked.result.cautions]
    return Sheet("Cautions", [*period_fields(ranked), Field("headline"), Field("detail")], rows)


def _peers_sheet(ranked: RankedUnits) -> Sheet:
    rows = [
        {"period": unit.period, "unit": unit.unit, "peer": peer, "share": share}
        for unit in ranked.result.ranking
        for peer, share in unit.peers.items()
    ]
    return Sheet("Peers", [*period_fields(ranked), Field("unit"), Field("peer"), Field("share")], rows)
