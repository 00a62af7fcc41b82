"""The tables that a client acts on: the gains of a call list, and the lift of a tariff."""

from kb.types.appraisal import Appraisal, Diagnostics
from kb.types.criteria import PROFIT_UNITS, money, profit_base
from metal_tui.output.sheet import Field, Sheet, plain
from metal_tui.report.answer import share_text
from metal_tui.report.blocks import Block, Sections, SquarePlot, SquarePlots, scaled
from solver.names import quoted


def acting_sections(appraisal: Appraisal) -> Sections:
    """The report's sections Gains and Lift. One that does not suit the target is empty."""
    found = appraisal.diagnostics
    return {"Gains": _gains(appraisal, found), "Lift": _lift(appraisal, found)} if found else {}


def _times(factor: float) -> str:
    return f"{factor:.2f}×"


def _gains(appraisal: Appraisal, found: Diagnostics) -> list[Block]:
    if len(found.gains) < 2 or not appraisal.has_positive_class:
        return []
    weight = appraisal.advice.goal.weight
    fields = [
        Field("flagged", "Act on the top", share_text),
        *([Field("flagged_weight", "Their share of the weight", share_text)] if weight else []),
        Field("threshold", "From a probability of", share_text),
        Field("precision", "Real cases among them", share_text),
        Field("recall", "Share of all cases found", share_text),
        Field("lift", "Lift", _times),
        Field("profit", f"Profit for {profit_base(weight)} scored", lambda profit: money(PROFIT_UNITS * profit)),
    ]
    intro = (
        f"What acting on the rows likeliest to be {quoted(found.positive or '')} found in the test, on rows that the "
        "model had not seen. Lift is how many times as many cases that finds as picking at random."
    )
    if weight:
        intro += f" The first column is a share of the rows. All other shares are of the weight {quoted(weight)}."
    return [intro, Sheet("", [field for field in fields if found.gains[0][field.key] is not None], found.gains)]


def _lift(appraisal: Appraisal, found: Diagnostics) -> list[Block]:
    if not found.lift:
        return []
    exposure = appraisal.advice.goal.exposure
    unit = f"for a unit of {quoted(exposure)}" if exposure else "for a row"
    if appraisal.advice.goal.weight:
        whole = "weighted exposure" if exposure else "weight"
    else:
        whole = "exposure" if exposure else "rows"
    fields = [
        Field("band", "Band"),
        Field("share", f"Share of the {whole}", share_text),
        Field("predicted", "Predicted", plain),
        Field("seen", "Seen", plain),
        Field("lift", "Lift", _times),
    ]
    intro = (
        f"Rows that the model had not seen, in bands from its lowest prediction to its highest, with the mean "
        f"{quoted(appraisal.target or '')} {unit}. Lift is what was seen in a band against what was seen in all."
    )
    points, ticks = scaled([(float(row["predicted"] or 0), float(row["seen"] or 0)) for row in found.lift])
    graph = SquarePlot("Each band (dashed: perfect)", "Predicted", "Seen", ticks, points, points)
    return [intro, Sheet("", fields, found.lift), SquarePlots([graph])]
