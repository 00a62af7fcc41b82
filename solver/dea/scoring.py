"""Score and rank arrays of units × (inputs + outputs)."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from solver.dea.checks import check_unit_names, check_values
from solver.dea.clashes import explain_unscored, refuse_clashes
from solver.dea.models import ScoredTable, evaluate
from solver.dea.ranker import Ranker
from solver.dea.results import Ranking, UnitResult, competition_ranks
from solver.dea.targets import find_targets
from solver.errors import Note
from solver.names import listed


def score_tables(ranker: Ranker, tables: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The scores of each table's rows, with NaN for a unit that has none. Safe in several threads at once."""
    return [_score_table(ranker, np.asarray(table, dtype=float)) for table in tables]


def rank_array(ranker: Ranker, units: Sequence[str], values: np.ndarray) -> Ranking:
    """One table's ranking, with peers, weights and targets."""
    table = np.asarray(values, dtype=float)
    check_values(ranker, table, units)
    check_unit_names(units)
    order = solving_order(units, table)
    table = table[order]
    evaluation = evaluate(ranker, table)
    refuse_clashes(evaluation)
    results = unit_results(evaluation, [units[row] for row in order], table)
    notes = ranking_notes(evaluation, results)
    return Ranking(ranker.model, ranker.rts, ranker.orientation, best_first(results, order), notes)


def solving_order(units: Sequence[str], table: np.ndarray) -> np.ndarray:
    """The rows in the order of their values, and twins in that of their names."""
    by_name = np.array(sorted(range(len(units)), key=units.__getitem__))
    return by_name[_canonical_order(table[by_name])]


def best_first(results: list[UnitResult], order: np.ndarray) -> tuple[UnitResult, ...]:
    """Results that are in the solving `order`, by rank. Units that tie stay in the order of the table."""
    as_in_table = (results[at] for at in np.argsort(order))
    return tuple(sorted(as_in_table, key=lambda result: result.rank or len(results) + 1))


def _score_table(ranker: Ranker, table: np.ndarray) -> np.ndarray:
    scores = np.empty(len(table))
    if len(table):
        check_values(ranker, table)
        order = _canonical_order(table)
        evaluation = evaluate(ranker, table[order])
        refuse_clashes(evaluation)
        scores[order] = evaluation.scores
    return scores


def _canonical_order(table: np.ndarray) -> np.ndarray:
    """Solving in an order fixed by the values keeps even the rounding independent of the order of the rows."""
    return np.lexsort(table.T)


def unit_results(evaluation: ScoredTable, units: list[str], table: np.ndarray) -> list[UnitResult]:
    """A result for each row of the evaluated table."""
    ranker = evaluation.ranker
    scores = evaluation.scores.tolist()
    ranks = competition_ranks(scores, ranker.lower_is_better)
    unscored = explain_unscored(evaluation)
    shares, targets = find_targets(evaluation, table)
    results = []
    for row, (weights, target) in enumerate(zip(_weights(evaluation).tolist(), targets.tolist(), strict=True)):
        if row in unscored:
            status, note = unscored[row]
            results.append(UnitResult(None, units[row], None, status, note=note))
            continue
        peers = {units[peer]: share for peer, share in sorted(shares[row].items(), key=itemgetter(1))[::-1]}
        weight_of = dict(zip(ranker.criteria, weights, strict=True))
        target_of = dict(zip(ranker.criteria, target, strict=True))
        results.append(UnitResult(ranks[row], units[row], scores[row], "ok", peers, weight_of, target_of))
    return results


def _weights(evaluation: ScoredTable) -> np.ndarray:
    """Units × criteria, on the model's normalised columns. A dropped criterion has 0."""
    columns = evaluation.columns
    criteria = evaluation.ranker.criteria
    if evaluation.solutions is None:
        return np.zeros((len(evaluation.scores), len(criteria)))
    weights = np.maximum(evaluation.solutions.weights[: len(evaluation.scores)], 0)
    owned = np.array([[owner == criterion for criterion in criteria] for owner in columns.owners], dtype=float)
    return (weights * columns.to_model_weight) @ owned


def ranking_notes(evaluation: ScoredTable, results: list[UnitResult]) -> tuple[Note, ...]:
    """What was left out, and how many units have no score."""
    ranker = evaluation.ranker
    columns = evaluation.columns
    if evaluation.solutions is None:
        return (Note("Every criterion is the same for all units, so all tie at 1."),)
    notes = [Note(f"'{criterion}' is the same for all units, so it was left out.") for criterion in columns.dropped]
    if evaluation.restrictions.dropped:
        notes.append(Note(f"Left out, for want of a criterion that varies: {listed(evaluation.restrictions.dropped)}."))
    way_out = " The models universal-radial and universal-additive with vrs score every unit."
    for status, advice in (("infeasible", way_out), ("uncertain", "")):
        if count := sum(result.status == status for result in results):
            verb = "is" if count == 1 else "are"
            notes.append(Note(f"{count} of {len(results)} units {verb} {status}, with no score or rank.{advice}"))
    if ranker.lower_is_better:
        notes.append(Note("The score is phi, the factor by which the outputs could grow, so lower is better."))
    return tuple(notes)
