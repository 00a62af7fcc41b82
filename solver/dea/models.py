"""The four models, each as a choice of programme and direction, and a way from its optimum to a score."""

from dataclasses import dataclass, replace

import numpy as np

from solver.dea.columns import Columns, build_columns
from solver.dea.problems import INFEASIBLE, NOBODY, DeaProblem, Programme, Solutions, Tick, no_tick
from solver.dea.ranker import Ranker
from solver.dea.restrictions import WeightRestrictions, build_restrictions
from solver.dea.solving import solve
from solver.errors import MetalError, Remedy

# A unit that seems no further than this outside the hull, in standard deviations, may be inside it.
NEAR_THE_HULL = 1e-7
NOISE = 1e-13


@dataclass(frozen=True)
class ScoredTable:
    """A scored table. A unit with no score has NaN. `solutions` is None if no criterion varies."""

    ranker: Ranker
    columns: Columns
    restrictions: WeightRestrictions
    scores: np.ndarray
    solutions: Solutions | None


def evaluate(ranker: Ranker, table: np.ndarray, tick: Tick = no_tick) -> ScoredTable:
    """Score a checked table, whose rows are sorted so that twins are adjacent."""
    columns = build_columns(ranker, table)
    return evaluate_columns(ranker, table, columns, build_restrictions(ranker, columns), tick)


def evaluate_columns(
    ranker: Ranker, table: np.ndarray, columns: Columns, restrictions: WeightRestrictions, tick: Tick = no_tick
) -> ScoredTable:
    """The scores of a table whose columns and restrictions are built already."""
    if ranker.is_universal and not columns.varies.any():
        return ScoredTable(ranker, columns, restrictions, np.ones(len(table)), None)
    solve_model = _solve_additive if ranker.model == "universal-additive" else solve
    problem = pose(ranker, columns, restrictions)
    if ranker.is_universal and not problem.directions[0].any():
        raise MetalError(
            "The units differ only in what is fixed.", Remedy("Leave a criterion free that varies", "fixed")
        )
    solutions = solve_model(problem, ranker.solver, tick)
    if problem.unscaled:
        solutions.optima[_lack_peers(problem, solutions)] = INFEASIBLE
    if ranker.is_universal and ranker.fixed and INFEASIBLE in solutions.optima:
        # No mix of the others works under such a unit's conditions, so it is its own peer, and level with it.
        alone = np.flatnonzero(solutions.optima == INFEASIBLE)
        with_itself = replace(problem.for_points(alone), left_out=np.full(len(alone), NOBODY))
        solutions.insert(alone, solve_model(with_itself, ranker.solver, lambda solved: tick(0)))
    optima = np.where(np.isfinite(solutions.optima), solutions.optima, np.nan)
    if ranker.is_universal:
        scores = 1 - optima[:-1] / optima[-1]  # eq. 11
        scores[np.abs(scores) < NOISE] = 0.0
    else:
        scores = 0.0 + (optima if ranker.orientation == "out" else -optima)  # adding 0.0 turns -0.0 into 0.0
    # Rounding must not move a unit off the frontier, or tell twins apart.
    scores[np.abs(scores - 1) < NOISE] = 1.0
    for twin in np.flatnonzero((table[1:] == table[:-1]).all(axis=1)):
        scores[twin + 1] = scores[twin]
    return ScoredTable(ranker, columns, restrictions, scores, solutions)


def pose(ranker: Ranker, columns: Columns, restrictions: WeightRestrictions) -> DeaProblem:
    """One point for each unit, and in the universal models a last one for the reference base point."""
    points = columns.values
    left_out = np.full(len(points), NOBODY) if ranker.model == "radial" else np.arange(len(points))
    if ranker.is_universal:
        is_free = ~columns.belong_to(ranker.fixed)
        # Every unit dominates the base point, so it is of no use as a peer.
        points = np.vstack([points, points.min(axis=0)])
        left_out = np.append(left_out, NOBODY)
        directions = np.broadcast_to((columns.varies & is_free).astype(float), points.shape)
    else:
        # The step starts from 0 on the side that moves, so it is φ or -θ itself. As 1 - step, a tiny θ would be lost.
        moving = columns.belong_to(ranker.oriented_criteria)
        directions = np.abs(points) * moving
        points = points * ~moving
    return DeaProblem(
        programme=Programme.SLACK if ranker.model == "universal-additive" else Programme.STEP,
        convex=ranker.rts == "vrs",
        peers=columns.values,
        points=points,
        directions=directions,
        left_out=left_out,
        restrictions=restrictions.matrix,
        least=restrictions.least,
        # A universal optimum is a distance in standard deviations. θ and φ are ratios, which count however small.
        yardstick=1.0 if ranker.is_universal else 0.0,
        # Shares that sum to 1 scale nothing.
        unscaled=columns.unscaled if ranker.rts == "crs" else (),
    )


def pose_visitors(evaluation: ScoredTable, values: np.ndarray, left_out: np.ndarray) -> DeaProblem:
    """The step of each row of `values`, in the evaluation's columns, to the frontier of its units but `left_out`."""
    visitors = replace(evaluation.columns, values=values)
    problem = pose(evaluation.ranker, visitors, evaluation.restrictions).for_points(np.arange(len(values)))
    return replace(problem, programme=Programme.STEP, peers=evaluation.columns.values, left_out=left_out)


def _lack_peers(problem: DeaProblem, solutions: Solutions) -> np.ndarray:
    """Whether no mix of the other units meets each point's fixed criteria, of shape (points,).

    Under constant returns the programme is feasible even then, with the empty mix. A point with any output prefers
    every other mix to that.
    """
    outputs = np.delete(problem.peers[problem.left_out], problem.unscaled, axis=1)
    has_outputs = (outputs > 0).any(axis=1)
    has_empty_mix = np.isfinite(solutions.optima) & ~solutions.shares.any(axis=1)
    return (problem.left_out != NOBODY) & has_outputs & has_empty_mix


def _solve_additive(problem: DeaProblem, back_end: str, tick: Tick) -> Solutions:
    """The shortfall comes first: it always exists, and tells which points may be inside the hull, with slacks."""
    solutions = solve(replace(problem, programme=Programme.SHORTFALL), back_end, tick)
    inside = np.flatnonzero(solutions.optima >= -NEAR_THE_HULL)
    slacks = solve(problem.for_points(inside), back_end, tick)
    found = slacks.optima != INFEASIBLE
    solutions.adopt(inside, slacks, found)
    solutions.optima[inside[found]] = slacks.optima[found]
    solutions.duals[inside[found]] = slacks.duals[found]
    return solutions
