"""Compare a model's protected groups on later outcomes, and hold it to the disparity that it promised."""

from dataclasses import replace

import numpy as np

from kb.delivery.later_rows import LaterRows
from kb.delivery.predictor import Predictor
from kb.trials.disparity import compare_groups
from kb.trials.scoring import ScoredRows
from kb.types.evaluation import Evaluation
from kb.types.fairness import describe_difference, describe_small_groups
from solver.errors import Note
from solver.names import listed


def review_groups(
    result: Evaluation, model: Predictor, table: LaterRows, scored: ScoredRows, chosen: np.ndarray
) -> tuple[Evaluation, list[Note]]:
    """The result with the comparison on the `scored` rows, which the mask `chosen` takes from the table; and notes."""
    card = model.card
    assert model.reference is not None
    notes = []
    if lacking := [name for name in card.protected if table.name_of(name) is None]:
        cause = f"the table lacks the protected {listed(lacking)}, so nothing checks how those groups are treated."
        notes.append(Note(cause, "Add it", level="warning"))
    groupings = [each for each in model.reference.groupings if each.column.name not in lacking]
    if not groupings:
        return result, notes
    key = card.split.column if card.split and card.split.kind == "group" else model.reading.person_key
    people = table.groups(name)[chosen] if key and (name := table.name_of(key)) else None
    fairness = compare_groups(scored, groupings, table.protected_groups(groupings)[chosen], people)
    limit = model.preferences.most_disparity if model.preferences else None
    bounds = [bound for bound in (limit, card.disparity_range and card.disparity_range[1]) if bound is not None]
    is_less_fair = bool(bounds and fairness.disparity_range and fairness.disparity_range[0] > min(bounds))
    sentences = [describe_difference(fairness, each, card.positive) for each in fairness.differences if each.is_clear]
    notes += [Note(sentence, level="fact") for sentence in (*sentences, *describe_small_groups(fairness))]
    return replace(result, fairness=fairness, promised_disparity=card.disparity, is_less_fair=is_less_fair), notes
