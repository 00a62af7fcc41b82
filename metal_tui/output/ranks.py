"""A ranking as the app shows it, and how it has moved."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from kb.types.advice import Advice
from metal_tui.output.advice import cost_field, disparity_field, explain_empty_ranking, quality_field, ranking_sheet
from metal_tui.output.sheet import Field, Sheet, fixed, percent
from metal_tui.output.workbook import Tab

GIVE_WAY = (
    *("support", "gap", "model_size", "test_time", "risk", "latency", "understandability", "chance_best"),
    *("train_time", "quality"),
)

_LONGEST_TITLE = 28


@dataclass(frozen=True)
class _Ranks(Sheet):
    """Exported, it is the commands' own table, which leaves out what the limits set aside."""

    exported: Sheet

    def records(self) -> list[dict[str, Any]]:
        return replace(self.exported, rows=[row for row in self.rows if "set_aside" not in row]).records()

    def as_csv(self) -> str:
        return replace(self.exported, rows=self.records()).as_csv()

    def as_tab(self) -> Tab:
        return replace(self.exported, rows=self.records()).as_tab()


def ranks_sheet(advice: Advice, before: Advice | None = None) -> Sheet:
    """The ranking with ties marked, then what the limits set aside; with `before`, also each move in rank."""
    sheet = ranking_sheet(advice)
    moves = moves_between(before, advice) if before else {}
    set_aside = ranking_sheet(replace(advice, ranking=advice.set_aside)).rows
    rows = [{**row, "move": moves.get(row["algorithm"])} for row in sheet.rows]
    rows += [{**row, "set_aside": True} for row in set_aside]
    holders = Counter(entry.rank for entry in advice.ranking)
    limited = {each.criterion for each in advice.preferences.parsed_limits()}
    starred = {row["algorithm"] for row in rows if row["measured"] and not advice.canonical}
    given = {field.key: field for field in sheet.shown_fields}
    fields = [
        Field("rank", "#", lambda rank: f"={rank}" if holders[rank] > 1 else str(rank)),
        *([Field("move", "Move", move_text)] if before else []),
        Field("algorithm", "Algorithm", lambda name: short_title(advice, name) + (" *" if name in starred else "")),
        quality_field(advice),
        Field("gap", "Behind", fixed(1)),
        disparity_field(),
        Field("score", "Score", fixed(3)),
        *([Field("chance_best", "Best", percent)] if advice.states_chances else []),
        *map(cost_field, ("train_time", "latency" if "latency" in limited else "test_time", "model_size")),
        *([Field("risk", "Risk", percent)] if any((row["risk"] or 0) >= 0.005 for row in rows) else []),
        *(given[key] for key in ("understandability", "support") if key in given),
    ]
    known = [
        field
        for field in fields
        if field.key in ("rank", "move") or any(row.get(field.key) is not None for row in rows)
    ]
    return _Ranks(sheet.title, known, rows, sheet)


def short_title(advice: Advice, algorithm: str) -> str:
    title = advice.title(algorithm)
    return title.partition(",")[0] if len(title) > _LONGEST_TITLE else title


def moves_between(before: Advice, after: Advice) -> dict[str, int]:
    """Places gained, for the algorithms that both rank."""
    old = {entry.algorithm: entry.rank for entry in before.ranking}
    return {e.algorithm: was - e.rank for e in after.ranking if e.rank and (was := old.get(e.algorithm))}


def change_sentence(before: Advice, after: Advice) -> str:
    if not (before.ranking and after.ranking):
        return "" if after.ranking else explain_empty_ranking(after).cause
    old, new = (each.title(each.ranking[0].algorithm) for each in (before, after))
    moved = sum(map(bool, moves_between(before, after).values()))
    lead = f"{new} stays first" if old == new else f"{new} takes first place from {old}"
    return f"{lead}; {moved or 'no'} {'rank changes' if moved == 1 else 'ranks change'}."


def move_text(places: int) -> str:
    return f"▲{places}" if places > 0 else f"▼{-places}" if places else "·"
