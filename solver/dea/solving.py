"""Solve a problem so that every optimum can be trusted: quickly first, and exactly where that is not proved."""

from importlib import import_module

import numpy as np

from solver.dea.certificates import certified
from solver.dea.exact import ExactSolver
from solver.dea.matrix import Matrix
from solver.dea.problems import DeaProblem, Solutions, Tick, no_tick

EXACT_SOLVES_PER_TICK = 50


def solve(problem: DeaProblem, back_end: str, tick: Tick = no_tick) -> Solutions:
    """The solution for each point. A back end's word that there is no optimum is never taken."""
    solutions = Solutions(problem)
    if len(problem.points) == 0:
        return solutions
    if problem.unscaled:
        for points, part in problem.split_by_unscaled_values():
            solutions.insert(points, solve(part, back_end, tick))
        return solutions
    # An overflow leaves a number that no certificate accepts, so it needs no warning.
    with np.errstate(all="ignore"):
        matrix = Matrix(problem)
        import_module(f"solver.dea.{back_end}").solve(matrix, solutions, tick)
        if unproved := np.flatnonzero(~certified(matrix, solutions)).tolist():
            exact = ExactSolver(matrix)
            for count, point in enumerate(unproved, 1):
                exact.solve(point, solutions)
                if count % EXACT_SOLVES_PER_TICK == 0:
                    tick(0)  # lets the caller stop the work
    return solutions
