"""What an efficiency study found in one period, and what it compared, as sentences."""

from collections.abc import Sequence
from statistics import median

from kb.types.units import RankedUnits
from solver.dea.meanings import percentage
from solver.dea.ranker import Kind, Ranker
from solver.dea.results import TIE, Caution, UnitResult, lead_of
from solver.errors import Note
from solver.names import joined

_KINDS_COMPARED: dict[Kind, str] = {
    "cost": "what it uses",
    "benefit": "what it makes",
    "by-product": "its by-products, of which less is better",
}


def cautions_of(ranked: RankedUnits, period: str | None) -> list[Caution]:
    return [caution for caution in ranked.result.cautions if caution.period == period]


def caution_notes(ranked: RankedUnits, period: str | None) -> list[Note]:
    """Each of the period's cautions as one paragraph."""
    return [caution.detail.after(f"{caution.headline} ") for caution in cautions_of(ranked, period)]


def units_behind(ranked: RankedUnits, units: Sequence[UnitResult]) -> list[UnitResult]:
    return [unit for unit in units if lead_of(ranked.ranker, unit) < -TIE]


def shortfalls_of(units: Sequence[UnitResult]) -> dict[str, float]:
    """The share that each unit could save or gain in proportion, for those that could, largest first."""
    shares = {unit.unit: abs(unit.radial_score - 1) for unit in units if unit.radial_score is not None}
    return {name: share for name, share in sorted(shares.items(), key=lambda pair: -pair[1]) if share > TIE}


def finding_sentence(ranked: RankedUnits, units: Sequence[UnitResult]) -> str:
    """How many of one period's units are behind the frontier, and how far."""
    if shortfalls := shortfalls_of(units):
        share = percentage(median(shortfalls.values()))
        typically = f"typically {share}" if len(shortfalls) > 1 else share
        if ranked.ranker.orientation == "out":
            return f"{len(shortfalls):,} of {len(units):,} units could make more with the same: {typically} more."
        return f"{len(shortfalls):,} of {len(units):,} units could make the same with less: {typically} less."
    if behind := units_behind(ranked, units):
        return f"A mix of the others outdoes {len(behind):,} of {len(units):,} units."
    if all(unit.score is None for unit in units):
        return "No unit could be scored."
    return "No unit is outdone by a mix of the others."


def comparison_sentences(ranker: Ranker) -> list[str]:
    """What the units are compared on, with each criterion called what it is."""
    compared = [
        f"{words} ({joined(names)})" for kind, words in _KINDS_COMPARED.items() if (names := ranker.criteria_of(kind))
    ]
    sentences = [f"Each unit is compared with mixes of the others on {joined(compared)}."]
    if ranker.undesirable and ranker.orientation == "out":
        sentences.append("A gain comes with no more by-products.")
    elif ranker.undesirable:
        sentences.append("A saving cuts the by-products by the same share.")
    for name in ranker.fixed:
        effect = effect_of_fixed(ranker, name)
        sentences.append(f"A unit cannot change {name}, and more of it makes the work {effect}.")
    if ranker.fixed:
        sentences.append("So no unit is compared with a mix that has an easier lot.")
    return sentences


def effect_of_fixed(ranker: Ranker, criterion: str) -> str:
    """What more of a fixed criterion makes a unit's work: "easier" or "harder"."""
    return "easier" if criterion in ranker.inputs else "harder"
