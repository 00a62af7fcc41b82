"""The four models, each as a choice of programme and direction, and a way from its optimum to a score."""

from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from solver.dea.columns import Columns, build_columns
from solver.dea.problems import INFEASIBLE, NOBODY, BackEnd, Problem, Programme, Solution, Tick, no_tick
from solver.dea.ranker import Ranker
from solver.dea.restrictions import WeightRestrictions, build_restrictions

# A unit that is no further than this outside the hull, in standard deviations, is on it.
ON_THE_HULL = 1e-9
NOISE = 1e-13


@dataclass(frozen=True)
class Evaluation:
    """A scored table. A unit with no score has NaN; `solutions` are empty if no programme had to be solved."""

    ranker: Ranker
    columns: Columns
    restrictions: WeightRestrictions
    scores: np.ndarray
    solutions: list[Solution]


def back_end(ranker: Ranker) -> BackEnd:
    return import_module(f"solver.dea.{ranker.solver}").solve


def evaluate(ranker: Ranker, table: np.ndarray, detailed: bool = False, tick: Tick = no_tick) -> Evaluation:
    """Score a checked table, whose rows are sorted so that twins are adjacent."""
    columns = build_columns(ranker, table)
    restrictions = build_restrictions(ranker, columns)
    if ranker.is_universal and not columns.varies.any():
        return Evaluation(ranker, columns, restrictions, np.ones(len(table)), [])
    problem = pose(ranker, columns, restrictions)
    if ranker.model == "universal-additive":
        solutions = _solve_additive(problem, back_end(ranker), detailed, tick)
    else:
        solutions = back_end(ranker)(problem, detailed, tick)
    optima = np.array([solution.value if solution.exists else np.nan for solution in solutions])
    if ranker.is_universal:
        scores = 1 - optima[:-1] / optima[-1]  # eq. 11
    else:
        scores = 1 + optima if ranker.orientation == "out" else 1 - optima
    return Evaluation(ranker, columns, restrictions, _without_noise(scores, table), solutions)


def pose(ranker: Ranker, columns: Columns, restrictions: WeightRestrictions) -> Problem:
    """One point for each unit, and in the universal models a last one for the reference base point."""
    points = columns.values
    left_out = np.full(len(points), NOBODY) if ranker.model == "radial" else np.arange(len(points))
    if ranker.is_universal:
        # Every unit dominates the base point, so it is of no use as a peer.
        points = np.vstack([points, points.min(axis=0)])
        left_out = np.append(left_out, NOBODY)
        directions = np.broadcast_to(columns.varies.astype(float), points.shape)
    else:
        directions = np.abs(points) * (columns.sign > 0 if ranker.orientation == "out" else columns.sign < 0)
    return Problem(
        programme=Programme.SLACK if ranker.model == "universal-additive" else Programme.STEP,
        convex=ranker.rts == "vrs",
        peers=columns.values,
        points=points,
        directions=directions,
        left_out=left_out,
        restrictions=restrictions.matrix,
        least=restrictions.least,
    )


def for_points(problem: Problem, chosen: list[int]) -> Problem:
    return replace(
        problem, points=problem.points[chosen], directions=problem.directions[chosen], left_out=problem.left_out[chosen]
    )


def _without_noise(scores: np.ndarray, table: np.ndarray) -> np.ndarray:
    """A unit on the frontier scores exactly 1, and twins exactly alike."""
    for exact in (0.0, 1.0):
        scores[np.abs(scores - exact) < NOISE] = exact
    for twin in np.flatnonzero((table[1:] == table[:-1]).all(axis=1)):
        scores[twin + 1] = scores[twin]
    return scores


def _solve_additive(problem: Problem, solve: BackEnd, detailed: bool, tick: Tick) -> list[Solution]:
    """The shortfall comes first: it always exists, and tells which points lie inside the hull and so have slacks."""
    solutions = solve(replace(problem, programme=Programme.SHORTFALL), detailed, tick)
    inside = [point for point, solution in enumerate(solutions) if solution.value >= -ON_THE_HULL]
    for point, solution in zip(inside, solve(for_points(problem, inside), detailed, tick), strict=True):
        if solution.value != INFEASIBLE:
            solutions[point] = solution
    return solutions
