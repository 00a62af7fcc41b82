"""What a score means, in the unit's own terms."""

from solver.dea.ranker import Ranker
from solver.dea.results import TIE, UnitResult, lead_of
from solver.names import joined

MOST_CRITERIA_NAMED = 3
ON_THE_FRONTIER = "On the frontier"


def meaning_of(ranker: Ranker, result: UnitResult, actual: list[float], moves: list[float], is_restricted: bool) -> str:
    """A short sentence without its full stop.

    `moves` lead from the `actual` values to the target. `is_restricted` says whether the radial score rests on
    restrictions.
    """
    radial_score = result.radial_score
    if radial_score is not None and abs(radial_score - 1) > TIE:
        amount = percentage(abs(radial_score - 1))
        if ranker.orientation == "out":
            sentence = f"Could make {amount} more with the same"
        else:
            sentence = f"Could make the same with {amount} less"
        return f"{sentence}, as restricted" if is_restricted else sentence
    leading = f"{ON_THE_FRONTIER}, but ignoring {_name_some(result.ignored)}" if result.ignored else ON_THE_FRONTIER
    if result.score is None:
        return "No score" if radial_score is None else leading
    lead = lead_of(ranker, result)
    if lead > TIE and ranker.model == "super" and not result.ignored:
        margin = "less output" if ranker.orientation == "out" else "more input"
        return f"{ON_THE_FRONTIER}, even with {percentage(lead)} {margin}"
    if any(result.slack.values()) and not is_restricted:
        moves = [-slack if name in ranker.inputs else slack for name, slack in result.slack.items()]
    if phrases := _phrases(ranker, moves, actual):
        return f"Its peers have {joined(phrases)}"
    return leading


def _name_some(criteria: tuple[str, ...]) -> str:
    return joined(list(criteria)) if len(criteria) <= 2 else f"{criteria[0]} and {len(criteria) - 1} more"


def _phrases(ranker: Ranker, moves: list[float], actual: list[float]) -> list[str]:
    """Such as "12% less staff", for the criteria that move."""
    phrases = []
    for name, move, value in zip(ranker.criteria, moves, actual, strict=True):
        if move == 0:
            continue
        if name in ranker.ordinals:
            phrases.append(f"{'higher' if move > 0 else 'lower'} {name}")
        else:
            amount = percentage(abs(move) / value) if value > 0 else f"{abs(move):,.4g}"
            phrases.append(f"{amount} {'more' if move > 0 else 'less'} {name}")
    if len(phrases) > MOST_CRITERIA_NAMED:
        phrases[MOST_CRITERIA_NAMED:] = ["other differences"]
    return phrases


def percentage(share: float) -> str:
    """A whole percentage, which is never rounded to nothing or up to everything."""
    if share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:,.0%}"
