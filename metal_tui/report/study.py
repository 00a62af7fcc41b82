"""An efficiency study as one page for a board: the cautions and the finding first, and the method last."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import fmean

from kb.types.units import RankedUnits
from metal_tui.output import studies
from metal_tui.output.sheet import Field, Sheet
from metal_tui.output.studies import Handicap, growth
from metal_tui.output.study_finding import (
    cautions_of,
    comparison_sentences,
    finding_sentence,
    shortfalls_of,
    units_behind,
)
from metal_tui.output.units import (
    amount,
    latest_period,
    savings_legend,
    score_field,
    score_legend,
    settings_sheet,
    standing_sentences,
    target_rows,
    targets_sheet,
    units_of,
)
from metal_tui.report.pictures import Picture
from metal_tui.report.rendering import template
from metal_tui.report.study_pictures import change_picture, distance_picture, frontier_picture
from solver.dea.cautions import MOST_NAMED
from solver.dea.meanings import percentage
from solver.dea.results import UnitResult, is_on_frontier
from solver.names import counted, joined

MOST_ROWS = 500
MOST_PROFILES = 100
MOST_PERIOD_COLUMNS = 10

Block = str | list[str] | Sheet | Picture


@dataclass(frozen=True)
class UnitProfile:
    """One unit against its peers and its targets."""

    name: str
    meaning: str
    sentences: list[str]
    targets: Sheet


def study_report(ranked: RankedUnits) -> str:
    """One HTML file, with no script and no outside resource. It is about the latest period, and the way there."""
    period = latest_period(ranked)
    units = units_of(ranked, period)
    sections = {
        "What was found": [_findings(ranked, units), *_totals(ranked, units)],
        "The frontier": _frontier(ranked, units),
        f"The ranking in {period}" if period else "The ranking": _ranking(ranked, units),
        "Change over time": _change(ranked),
        "Size or management?": _scale(ranked, units),
        "How sure is this?": _intervals(ranked, units),
        "What was assumed": [_assumptions(ranked)],
    }
    appendix = {"Every period": _every_period(ranked), "Settings and notes": _shortened(settings_sheet(ranked))}
    span = f", {ranked.result.periods[0]} to {period}" if len(ranked.result.periods) > 1 else ""
    return template("study.html", picture=Picture).render(
        title=f"Efficiency of {counted(len(units), 'unit')}{span}",
        byline=f"From {ranked.file_name}. Prepared with METAL on {date.today().isoformat()}.",
        finding_label=f"The finding for {period}" if period else "The finding",
        cautions=cautions_of(ranked, period),
        finding=finding_sentence(ranked, units),
        figures=_figures(ranked, units),
        sections={heading: blocks for heading, blocks in sections.items() if blocks},
        profiles_intro=_profiles_intro(ranked, units),
        profiles=_profiles(ranked, units),
        appendix={heading: blocks for heading, blocks in appendix.items() if blocks},
    )


def _figures(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[tuple[str, str]]:
    figures = [("units on the frontier", f"{sum(is_on_frontier(ranked.ranker, unit) for unit in units):,}")]
    if shortfalls := shortfalls_of(units):
        what = "gain" if ranked.ranker.orientation == "out" else "saving"
        figures.append((f"the largest {what}", percentage(max(shortfalls.values()))))
    if mean := studies.mean_change(ranked.result.changes):
        figures.append(("productivity per period", growth(mean["change"])))
        figures.append(("from the frontier's move", growth(mean["frontier_shift"])))
        figures.append(("from catching up", growth(mean["catch_up"])))
    return figures


def _findings(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[str]:
    ranker = ranked.ranker
    findings = [" ".join(comparison_sentences(ranker))]
    role_models = Counter(_role_model(ranked, unit) for unit in units_behind(ranked, units) if unit.peers)
    weak_points = {unit.unit: f", but weak on {joined(list(unit.ignored))}" for unit in units if unit.ignored}
    if peer_counts := role_models.most_common(MOST_NAMED):
        models = joined([f"{peer} (a model for {count:,}{weak_points.get(peer, '')})" for peer, count in peer_counts])
        findings.append(f"The units to learn from: {models}.")
    if largest := list(shortfalls_of(units).items())[:MOST_NAMED]:
        verb = "gain" if ranker.orientation == "out" else "save"
        findings.append(f"The most to {verb}: {joined([f'{name} ({percentage(share)})' for name, share in largest])}.")
    if mean := studies.mean_change(ranked.result.changes):
        findings.append(
            f"From one period to the next, productivity changed by {growth(mean['change'])} on average. The frontier "
            f"moved by {growth(mean['frontier_shift'])}, and the units' standing against it by "
            f"{growth(mean['catch_up'])}."
        )
    if ranked.scale:
        handicaps = Counter(studies.main_handicap(ranked, unit) for unit in units)
        findings.append(
            f"The main handicap is management for {counted(handicaps[Handicap.MANAGEMENT], 'unit')}, being too small "
            f"for {handicaps[Handicap.TOO_SMALL]:,}, and being too large for {handicaps[Handicap.TOO_LARGE]:,}."
        )
    corrections = [abs(unit.corrected - unit.radial_score) for unit in units if unit.corrected and unit.radial_score]
    if corrections:
        findings.append(
            "The best units here are not the best possible. Allowing for that, the room for improvement is larger by "
            f"{100 * fmean(corrections):,.1f} percentage points on average."
        )
    return findings


def _role_model(ranked: RankedUnits, unit: UnitResult) -> str:
    """The peer that supplies most of the mix's first output. A tiny peer can have the largest share and add nothing."""
    output = next((name for name in ranked.ranker.criteria_of("benefit") if name not in ranked.ranker.ordinals), None)
    if output is None:
        return next(iter(unit.peers))
    return max(unit.peers, key=lambda peer: unit.peers[peer] * abs(float(ranked.actual[peer, unit.period][output])))


def _totals(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[Block]:
    """What all units together could save or gain."""
    totals: dict[str, dict[str, float]] = {}
    for row in (row for unit in units for row in target_rows(ranked, unit)):
        if "slack_change" in row and row["criterion"] not in ranked.ranker.ordinals:
            total = totals.setdefault(
                row["criterion"], {"actual": 0.0, "proportional_change": 0.0, "slack_change": 0.0}
            )
            for key in total:
                total[key] += row[key]
    if not totals:
        return []
    rows = [
        total
        | {
            "criterion": name,
            "kind": ranked.ranker.kind_of(name),
            "change": (total["proportional_change"] + total["slack_change"]) / total["actual"],
        }
        for name, total in totals.items()
        if total["actual"]
    ]
    field_of = {field.key: field for field in targets_sheet(ranked, units[0]).fields}
    fields = [
        field_of["criterion"],
        field_of["kind"],
        Field("actual", "All units", amount),
        field_of["proportional_change"],
        field_of["slack_change"],
        replace(field_of["change"], heading="Together"),
    ]
    return [
        Sheet("Totals", fields, rows),
        "The sums, if every unit reached the frontier. They suit amounts, not rates.",
    ]


def _frontier(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[Block]:
    periods = ranked.result.periods
    earlier = units_of(ranked, periods[0]) if len(periods) > 1 else []
    pictures = [frontier_picture(ranked, units, earlier)]
    if len(ranked.ranker.criteria) > 2:
        pictures.append(distance_picture(ranked, units))
    if not any(pictures):
        return []
    return ["The frontier is the best that the units, or mixes of them, are seen to do.", *filter(None, pictures)]


def _ranking(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[Block]:
    fields = [
        Field("rank", "#"),
        Field("unit", "Unit"),
        score_field(ranked, 3),
        Field("meaning", "Meaning"),
        Field("peers", "Main peers", lambda peers: ", ".join(list(peers)[:MOST_NAMED])),
    ]
    return [*_shortened(Sheet("Ranking", fields, [vars(unit) for unit in units])), score_legend(ranked)]


def _change(ranked: RankedUnits) -> list[Block]:
    changes = ranked.result.changes
    failures = sum(change.status != "ok" for change in changes)
    caution = f"{failures:,} of {counted(len(changes), 'change')} could not be measured, and count in no mean."
    cautions = [f"{caution} The notes at the end say why."] if failures else []
    if failures == len(changes):
        return [*cautions]
    picture = change_picture(ranked)
    periods = ranked.result.periods
    latest = sorted((each for each in changes if each.period == periods[-1]), key=lambda each: -(each.change or 0))
    blocks: list[Block] = [
        studies.CHANGE_LEGEND,
        *cautions,
        *([picture] if picture else []),
        *_shortened(studies.mean_changes_sheet(ranked, "period")),
    ]
    if latest:
        blocks.append(f"Above, each period against the one before. Below, each unit's change since {periods[-2]}.")
        blocks += _shortened(_without(studies.changes_sheet(latest), "period"))
    if len(periods) > 2:
        by_unit = studies.mean_changes_sheet(ranked, "unit")
        blocks.append(
            "Below, each unit's mean change over all the periods. A leader's own move counts as the frontier's."
        )
        blocks += _shortened(replace(by_unit, rows=sorted(by_unit.rows, key=lambda row: -row["change"])))
    return blocks


def _scale(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[Block]:
    if not ranked.scale:
        return []
    return [studies.SCALE_LEGEND, *_shortened(_without(studies.scale_sheet(ranked, units), "period"))]


def _intervals(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[Block]:
    if not any(unit.corrected for unit in units):
        return []
    return [
        studies.INTERVAL_LEGEND,
        *_shortened(_without(studies.intervals_sheet(ranked, units), "period")),
        f"By a studentised bootstrap, with {ranked.bootstrap:,} draws.",
    ]


def _assumptions(ranked: RankedUnits) -> list[str]:
    ranker = ranked.ranker
    if ranker.prefer or ranker.trade:
        rules = "; ".join([*ranker.prefer, *ranker.trade])
        assumptions = [f"Each unit is judged by the weights that suit it best, within these restrictions: {rules}."]
    else:
        assumptions = ["Each unit is judged by the weights that suit it best. No restriction was put on them."]
    if ranker.trade:
        assumptions.append("The savings in proportion take no account of these restrictions.")
    if ranker.rts == "vrs":
        assumptions.append("A unit is compared with mixes of about its own size (variable returns to scale).")
    else:
        assumptions.append("Twice the inputs could make twice the outputs (constant returns to scale).")
    if ranker.undesirable:
        assumptions.append("A by-product grows with a unit's size, and counts against it.")
    if ranker.ordinals:
        assumptions.append(f"These are ordered levels, and not amounts: {joined(list(ranker.ordinals))}.")
    if ranked.period:
        assumptions.append("Each period has its own frontier. Rising prices count as growth, unless they were removed.")
    assumptions.append("The figures are taken as exact, and whatever is not among them counts as a unit's own doing.")
    return assumptions


def _profiles_intro(ranked: RankedUnits, units: Sequence[UnitResult]) -> str:
    which = (
        f"The {MOST_PROFILES} lowest in the ranking come here; the workbook has all." if units[MOST_PROFILES:] else ""
    )
    legend = savings_legend(ranked) if any(unit.slack for unit in units) else ""
    return " ".join(filter(None, ["The furthest behind come first.", which, legend]))


def _profiles(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[UnitProfile]:
    changes = {change.unit: change for change in ranked.result.changes if change.period == units[0].period}
    lowest_first = sorted(units, key=lambda unit: -(unit.rank or 0))
    profiles = []
    for unit in lowest_first[:MOST_PROFILES]:
        sentences = [*standing_sentences(ranked, unit), *studies.unit_findings(ranked, unit, changes.get(unit.unit))]
        profiles.append(UnitProfile(unit.unit, unit.meaning, sentences, _beside_peers(ranked, unit)))
    return profiles


def _beside_peers(ranked: RankedUnits, unit: UnitResult) -> Sheet:
    """The unit's targets, and the values of its main peers."""
    sheet = _without(targets_sheet(ranked, unit), "weight")
    if not unit.slack:
        sheet = _without(sheet, "proportional_change", "slack_change")
    peers = [peer for peer in unit.peers if peer != unit.unit][:MOST_NAMED]
    peer_fields = [Field(f"peer {peer}", peer, amount) for peer in peers]
    rows = [
        {**row, **{f"peer {peer}": ranked.actual[peer, unit.period][row["criterion"]] for peer in peers}}
        for row in sheet.rows
    ]
    return replace(sheet, fields=[*sheet.fields, *peer_fields], rows=rows)


def _every_period(ranked: RankedUnits) -> list[Block]:
    periods = ranked.result.periods[-MOST_PERIOD_COLUMNS:]
    if len(periods) < 2:
        return []
    rows: dict[str, dict[str, object]] = {}
    for unit in sorted(ranked.result.ranking, key=lambda unit: unit.unit):
        row = rows.setdefault(unit.unit, {"unit": unit.unit})
        row[f"in {unit.period}"] = None if unit.radial_score is None else abs(unit.radial_score - 1)
        row[f"rank in {unit.period}"] = unit.rank
    if any(unit.radial_score is not None for unit in ranked.result.ranking):
        verb = "gain" if ranked.ranker.orientation == "out" else "save"
        intro = f"What each unit could {verb} in proportion, against the frontier of each period."
        fields = [Field(f"in {period}", period, lambda share: f"{share:,.0%}") for period in periods]
    else:
        intro = "Each unit's rank in each period."
        fields = [Field(f"rank in {period}", period) for period in periods]
    return [intro, *_shortened(Sheet("Every period", [Field("unit", "Unit"), *fields], list(rows.values())))]


def _without(sheet: Sheet, *keys: str) -> Sheet:
    return replace(sheet, fields=[field for field in sheet.fields if field.key not in keys])


def _shortened(sheet: Sheet) -> list[Block]:
    if len(sheet.rows) <= MOST_ROWS:
        return [sheet]
    remark = f"The first {MOST_ROWS} of {len(sheet.rows):,} rows. The workbook has all."
    return [replace(sheet, rows=sheet.rows[:MOST_ROWS]), remark]
