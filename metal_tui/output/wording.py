"""Plain words for what the papers and the core name otherwise, shared by the app and the report."""

from dataclasses import replace

from kb.model.advice import Advice
from metal_tui.output.sheet import Sheet

MODEL_NAMES = {
    "universal-radial": "Universal Radial",
    "universal-additive": "Universal Additive",
    "radial": "Radial",
    "super": "Super-efficiency",
}
RETURNS_NAMES = {"vrs": "variable", "crs": "constant"}

_HEADINGS = {"Rel": "Reliability", "Qual": "Rating", "ρ": "Agreement"}


def in_plain_headings(sheet: Sheet) -> Sheet:
    fields = [replace(field, heading=_HEADINGS.get(field.heading or "", field.heading)) for field in sheet.fields]
    return replace(sheet, fields=fields)


def reliability_sentence(advice: Advice) -> str:
    if advice.canonical:
        return "Every algorithm was measured on this very dataset, so nothing here is a forecast."
    if advice.reliability is None:
        return "The reliability of this ranking is not known."
    return (
        f"Reliability is {advice.reliability:.2f}: how well this order is expected to agree with the true one, "
        "from 0 (no better than chance) to 1 (exactly)."
    )
