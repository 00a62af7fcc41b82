"""Why a neighbour is a neighbour, as a table and in sentences."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from kb.types.advice import Advice
from kb.types.characteristics import Likeness
from metal_tui.output.advice import neighbours_sheet
from metal_tui.output.sheet import Field, Sheet
from solver.names import joined

_PLAIN_KEYS = ("dataset", "weight", "passed_over")


def likeness_sheet(
    advice: Advice,
    likenesses: Mapping[str, Likeness],
    name: Callable[[str], str] = str,
    *,
    passed_over: bool = False,
    details: bool = False,
) -> Sheet:
    """The neighbours, with what each shares and what did best on it. With `details`, people see their distances."""
    sheet = neighbours_sheet(advice, passed_over=passed_over)
    rows = []
    for row in sheet.rows:
        likeness = likenesses.get(row["dataset"], Likeness())
        rows.append({**row, "winner": likeness.winner, "shares": ", ".join(likeness.shared) or None})
    fields = [field if details or field.key in _PLAIN_KEYS else Field(field.key) for field in sheet.fields]
    fields.append(Field("winner", None if details else "Best there", name))
    fields.append(Field("shares", None if details else "Like this table, it has"))
    return replace(sheet, fields=fields, rows=rows)


def describe_choice_of_neighbours(advice: Advice) -> str:
    """What makes a dataset a neighbour under the advice's method."""
    if advice.method == "paper":
        measures = "the characteristics that you named" if advice.focusing.terms else "rows, columns and classes"
        return f"They are the nearest in {measures}, whatever their subject."
    return "Their subject plays no part: algorithms compare on them as they are expected to on this table."


def describe_likeness(advice: Advice, neighbour: str, likeness: Likeness) -> str:
    """Such as: Like this table, possum has few rows. Lasso did best there. It differs in having many classes."""
    if likeness.shared:
        sentences = [f"Like this table, {neighbour} has {joined(list(likeness.shared))}."]
    else:
        sentences = [f"{neighbour} shares no plain trait with this table."]
    if likeness.winner:
        sentences.append(f"{advice.title(likeness.winner)} did best there.")
    if likeness.other:
        sentences.append(f"It differs in having {joined(list(likeness.other))}.")
    return " ".join(sentences)
