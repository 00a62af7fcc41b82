"""A ranking as the app shows it, and how it has moved."""

from collections import Counter
from dataclasses import replace
from typing import Any

from kb.model.advice import Advice
from metal_tui.output.advice import ranking_sheet
from metal_tui.output.sheet import Field, Sheet

GIVE_WAY = ("support", "risk", "understandability", "test_time", "model_size", "train_time", "gap")


class _Ranks(Sheet):
    def records(self) -> list[dict[str, Any]]:
        """Without what the limits set aside, as the commands write it."""
        return Sheet(self.title, self.fields, [row for row in self.rows if "set_aside" not in row]).records()


def ranks_sheet(advice: Advice, before: Advice | None = None) -> Sheet:
    """The ranking with ties marked, then what the limits set aside; with `before`, also each move in rank."""
    sheet = ranking_sheet(advice)
    holders = Counter(entry.rank for entry in advice.ranking)
    mark_ties = Field("rank", "#", lambda rank: f"={rank}" if holders[rank] > 1 else str(rank))
    fields = [mark_ties, *(field for field in sheet.fields if field.key != "rank")]
    set_aside = ranking_sheet(replace(advice, ranking=advice.set_aside)).rows
    rows = [*sheet.rows, *({**row, "set_aside": True} for row in set_aside)]
    if not advice.ranking:
        fields[1] = Field("algorithm", "Algorithm")
    if all(round(row["risk"] or 0, 2) == 0 for row in rows):
        fields = [Field("risk") if field.key == "risk" else field for field in fields]
    if before:
        fields.insert(1, Field("move", "Move", move_text))
        moves = moves_between(before, advice)
        rows = [{**row, "move": moves.get(row["algorithm"])} for row in rows]
    return _Ranks(sheet.title, fields, rows)


def moves_between(before: Advice, after: Advice) -> dict[str, int]:
    """Places gained, for the algorithms that both rank."""
    old = {entry.algorithm: entry.rank for entry in before.ranking}
    return {e.algorithm: was - e.rank for e in after.ranking if e.rank and (was := old.get(e.algorithm))}


def change_sentence(before: Advice, after: Advice) -> str:
    if not (before.ranking and after.ranking):
        return "The limits set every algorithm aside." if before.ranking or not after.ranking else ""
    old, new = before.ranking[0].algorithm, after.ranking[0].algorithm
    moved = sum(map(bool, moves_between(before, after).values()))
    lead = f"{new} stays first" if old == new else f"{new} takes first place from {old}"
    return f"{lead}; {moved or 'no'} {'rank changes' if moved == 1 else 'ranks change'}."


def move_text(places: int) -> str:
    return f"▲{places}" if places > 0 else f"▼{-places}" if places else "·"
