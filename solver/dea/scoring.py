"""Score and rank arrays of units × (inputs + outputs)."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from solver.dea.checks import check_unit_names, check_values
from solver.dea.clashes import explain_infeasible, refuse_clashes
from solver.dea.models import Evaluation, evaluate
from solver.dea.problems import Tick, no_tick
from solver.dea.ranker import Ranker
from solver.dea.results import Ranking, UnitResult, competition_ranks
from solver.dea.targets import find_targets
from solver.names import listed

Progress = Callable[[int, int], None]
PROGRESS_REPORTS = 200


def score_tables(ranker: Ranker, tables: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The scores of each table's rows, with NaN for an infeasible unit. Safe in several threads at once."""
    return [_score_table(ranker, np.asarray(table, dtype=float)) for table in tables]


def rank_array(ranker: Ranker, units: Sequence[str], values: np.ndarray, progress: Progress | None = None) -> Ranking:
    """Rank one table in full. `progress(done, total)` counts units, and may raise to stop the work."""
    table = np.asarray(values, dtype=float)
    check_values(ranker, table, units)
    check_unit_names(units)
    by_name = np.array(sorted(range(len(units)), key=units.__getitem__))
    order = by_name[_canonical_order(table[by_name])]
    table = table[order]
    evaluation = evaluate(ranker, table, detailed=True, tick=_ticker(ranker, len(table), progress))
    refuse_clashes(evaluation)
    results = _unit_results(evaluation, [units[row] for row in order], table)
    # Units that tie stay in the order of the table.
    best_first = sorted((results[at] for at in np.argsort(order)), key=lambda result: result.rank or len(table) + 1)
    if progress:
        progress(len(table), len(table))
    return Ranking(ranker.model, ranker.rts, ranker.orientation, tuple(best_first), _notes(evaluation))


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


def _ticker(ranker: Ranker, units: int, progress: Progress | None) -> Tick:
    if progress is None:
        return no_tick
    progress(0, units)
    solves_per_unit = 2 if ranker.model == "universal-additive" else 1
    interval = solves_per_unit * max(1, units // PROGRESS_REPORTS)
    solves = count(1)

    def tick() -> None:
        solved = next(solves)
        if solved % interval == 0 and solved // solves_per_unit < units:
            progress(solved // solves_per_unit, units)

    return tick


def _unit_results(evaluation: Evaluation, units: list[str], table: np.ndarray) -> list[UnitResult]:
    ranker = evaluation.ranker
    scores = evaluation.scores.tolist()
    ranks = competition_ranks(scores, ranker.lower_is_better)
    reasons = explain_infeasible(evaluation)
    shares, targets = find_targets(evaluation, table)
    results = []
    for row, (weights, target) in enumerate(zip(_weights(evaluation).tolist(), targets.tolist(), strict=True)):
        if row in reasons:
            results.append(UnitResult(None, units[row], None, "infeasible", note=reasons[row]))
            continue
        peers = {units[peer]: shares[row][peer] for peer in sorted(shares[row], key=shares[row].__getitem__)[::-1]}
        weight_of, target_of = (dict(zip(ranker.criteria, numbers, strict=True)) for numbers in (weights, target))
        results.append(UnitResult(ranks[row], units[row], scores[row], "ok", peers, weight_of, target_of))
    return results


def _weights(evaluation: Evaluation) -> np.ndarray:
    """Units × criteria, on the model's normalised columns. A dropped criterion has 0."""
    columns, criteria = evaluation.columns, evaluation.ranker.criteria
    weights = np.zeros((len(evaluation.scores), len(columns.owners)))
    for row, solution in enumerate(evaluation.solutions[: len(weights)]):
        if solution.weights is not None:
            weights[row] = solution.weights
    owned = np.array([[owner == criterion for criterion in criteria] for owner in columns.owners], dtype=float)
    return (np.maximum(weights, 0) * columns.normaliser / columns.scale) @ owned.reshape(-1, len(criteria))


def _notes(evaluation: Evaluation) -> tuple[str, ...]:
    ranker, columns = evaluation.ranker, evaluation.columns
    if not evaluation.solutions:
        return ("Every criterion is the same for all units, so all tie at 1.",)
    notes = [f"'{criterion}' is the same for all units, so it was left out." for criterion in columns.dropped]
    if evaluation.restrictions.dropped:
        notes.append(f"Left out, for want of a criterion that varies: {listed(evaluation.restrictions.dropped)}.")
    if infeasible := int(np.isnan(evaluation.scores).sum()):
        notes.append(
            f"{infeasible} of {len(evaluation.scores)} units {'is' if infeasible == 1 else 'are'} infeasible, with no "
            "score or rank. The models universal-radial and universal-additive with vrs score every unit."
        )
    if ranker.lower_is_better:
        notes.append("The score is phi, the factor by which the outputs could grow, so lower is better.")
    return tuple(notes)
