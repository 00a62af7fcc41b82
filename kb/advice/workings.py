"""How the DEA came to an algorithm's score: the datasets behind it, and its peers and weights."""

import numpy as np

from kb.advice.engine import Engine
from kb.advice.evidence import Evidence
from kb.advice.explanation import PRIVATE
from kb.advice.ideal import analyse_table
from kb.types.advice import Advice, Entry
from kb.types.criteria import describe_peers
from solver.agreement import shared_ranks
from solver.dea.results import Ranking
from solver.focusing import combine
from solver.names import joined

_NAMED_NEIGHBOURS = 3


def explain_score(
    engine: Engine, advice: Advice, entry: Entry, evidence: Evidence | None, *, is_private: bool = False
) -> list[str]:
    """Sentences on the score. `evidence` is that of any trials. With `is_private`, only shipped datasets are named."""
    if entry.score is None:
        return [f"{entry.algorithm} has no score: it {entry.note}."]
    sentences = [
        f"Under {advice.preferences.label}, {entry.algorithm} has a score of {entry.score:.3f}, where 1 is level with "
        "the best mix of the others in quality and costs."
    ]
    knowledge = engine.knowledge
    ideal = engine.ideal(advice.preferences)
    if evidence:
        return [*sentences, *_describe_unit(_analyse_evidence(evidence), entry, advice)]
    if advice.canonical:
        return [*sentences, *_describe_unit(ideal.analysis(knowledge.index[advice.dataset]), entry, advice)]
    basis = knowledge.weights(advice.basis)
    if not basis.any() or entry.algorithm not in knowledge.algorithms:
        return sentences
    names = [PRIVATE.lower() if is_private and each.origin != "shipped" else each.name for each in knowledge.records]
    sentences += _describe_pulls(engine, advice, entry, names)
    heaviest = int(basis.argmax())
    if peers := _describe_unit(ideal.analysis(heaviest), entry, advice):
        sentences += [
            f"Each dataset has a DEA of its own. This is that of {names[heaviest]}, which weighs most.",
            *peers,
        ]
    return sentences


def _analyse_evidence(evidence: Evidence) -> Ranking:
    """The DEA of the table that gave the scores after trials."""
    is_sound = ~np.isnan(evidence.scores)
    table = np.column_stack([evidence.column(criterion) for criterion in evidence.ranker.criteria])
    names = np.array(evidence.names)[is_sound].tolist()
    return analyse_table(evidence.ranker, evidence.knowledge.task == "regression", names, table[is_sound])


def _describe_unit(analysis: Ranking, entry: Entry, advice: Advice) -> list[str]:
    unit = next((unit for unit in analysis.ranking if unit.unit == entry.algorithm), None)
    return describe_peers(unit, advice.task) if unit else []


def _describe_pulls(engine: Engine, advice: Advice, entry: Entry, names: list[str]) -> list[str]:
    """A sentence on the measured datasets that did most to lift it above, or pull it below, the average algorithm."""
    basis = engine.knowledge.weights(advice.basis)
    weights, scores = engine.ideal(advice.preferences).evidence(basis, advice.characteristics)
    column = engine.knowledge.algorithms.index(entry.algorithm)
    ranks = shared_ranks(scores)
    pull = weights * (scores[:, column] - combine(np.ones(scores.shape[1]), scores.T)[0])
    known = np.flatnonzero(~np.isnan(pull))
    if not len(known):
        return []
    lifts = pull[known].sum() >= 0
    strongest = known[np.argsort(-pull[known] if lifts else pull[known], kind="stable")][:_NAMED_NEIGHBOURS]
    positions = np.flatnonzero(basis)
    named = [f"{names[positions[row]]} (rank {ranks[row, column]}, weight {weights[row]:.0%})" for row in strongest]
    pulls = f"It is {'lifted' if lifts else 'held back'} most by {joined(named)}."
    support = f"{entry.support:.0%}"
    return [pulls if support == "100%" else f"{pulls} Only {support} of the neighbours' weight has a result for it."]
