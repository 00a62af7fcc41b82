"""The GLPK back end: Pyomo hands the whole model to `glpsol`, once for each point."""

import shutil
from typing import Any

import numpy as np
import pyomo.environ as pyomo

from solver.dea.problems import INFEASIBLE, NEGLIGIBLE_SHARE, UNBOUNDED, Problem, Solution, Tick
from solver.dea.programmes import PYOMO_LOCK, build_model
from solver.errors import MetalError


def solve(problem: Problem, detailed: bool, tick: Tick) -> list[Solution]:
    """Shares and weights cost nothing beside starting a process, so they always come."""
    if shutil.which("glpsol") is None:
        raise MetalError(
            "GLPK's program glpsol was not found. Install it (apt install glpk-utils, brew install glpk or "
            "conda install glpk), or use the solver highs, which needs nothing."
        )
    peers, columns = problem.peers.shape
    with PYOMO_LOCK:
        model = build_model(problem.programme, problem.convex, columns, peers, len(problem.least))
        model.dual = pyomo.Suffix(direction=pyomo.Suffix.IMPORT)
        glpk = pyomo.SolverFactory("glpk")
    # glpsol's tolerances cannot be set, but it can finish from its last basis in exact arithmetic.
    glpk.options["xcheck"] = ""
    _store(model.peer, problem.peers)
    _store(model.restriction, problem.restrictions)
    _store(model.least, problem.least)
    solutions = []
    for point, direction, left_out in zip(problem.points, problem.directions, problem.left_out, strict=True):
        _store(model.point, point)
        _store(model.direction, direction)
        for peer, share in model.share.items():
            share.ub = 0 if peer == left_out else None
        with PYOMO_LOCK:
            solutions.append(_solve_model(glpk, model))
        tick()
    return solutions


def _solve_model(glpk: Any, model: pyomo.ConcreteModel) -> Solution:
    results = glpk.solve(model, load_solutions=False)
    if not _is_optimal(results):
        return Solution(UNBOUNDED if _is_feasible(glpk, model) else INFEASIBLE)
    # A variable whose coefficients are all 0 never reaches the solver.
    for variable in model.component_data_objects(pyomo.Var):
        variable.value = 0.0
    model.solutions.load_from(results)
    shares = {peer: share.value for peer, share in model.share.items() if share.value > NEGLIGIBLE_SHARE}
    weights = -np.array([model.dual.get(row, 0.0) for row in model.envelopment.values()])
    return Solution(pyomo.value(model.inefficiency), shares, weights)


def _is_feasible(glpk: Any, model: pyomo.ConcreteModel) -> bool:
    """Pyomo reports no reliable difference between infeasible and unbounded, so ask again with no objective."""
    objective = model.inefficiency.expr
    model.inefficiency.expr = 0 * model.share[0]
    results = glpk.solve(model, load_solutions=False)
    model.inefficiency.expr = objective
    return _is_optimal(results)


def _is_optimal(results: Any) -> bool:
    return results.solver.termination_condition == pyomo.TerminationCondition.optimal


def _store(parameters: pyomo.Param, numbers: np.ndarray) -> None:
    for index, parameter in parameters.items():
        parameter.value = float(numbers[index])
