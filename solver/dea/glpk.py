"""The GLPK back end: Pyomo hands the whole model to `glpsol`, once for each point."""

import shutil
from dataclasses import replace

import numpy as np
from pyomo.environ import ConcreteModel, SolverFactory, Suffix, TerminationCondition, Var, value

from solver.dea.errors import BackEndError
from solver.dea.problems import INFEASIBLE, NEGLIGIBLE_SHARE, NOBODY, UNBOUNDED, Problem, Solution, Tick
from solver.dea.programmes import build_model
from solver.dea.stencils import PYOMO_LOCK


def solve(problem: Problem, detailed: bool, tick: Tick) -> list[Solution]:
    if shutil.which("glpsol") is None:
        raise BackEndError(
            "GLPK's program glpsol was not found. Install it (apt install glpk-utils, brew install glpk or "
            "conda install glpk), or use the solver highs, which needs nothing."
        )
    with PYOMO_LOCK:
        peers, columns = problem.peers.shape
        model = build_model(problem.programme, problem.convex, columns, peers, len(problem.least))
        model.dual = Suffix(direction=Suffix.IMPORT)
        model.peer.store_values(_by_index(problem.peers))
        model.restriction.store_values(_by_index(problem.restrictions))
        model.least.store_values(_by_index(problem.least))
    solutions = []
    for point, direction, left_out in zip(problem.points, problem.directions, problem.left_out, strict=True):
        with PYOMO_LOCK:
            model.point.store_values(_by_index(point))
            model.direction.store_values(_by_index(direction))
            for peer, share in model.share.items():
                share.setub(0 if left_out != NOBODY and peer == left_out else None)
            solution = _solve_model(model)
        solutions.append(solution if detailed else replace(solution, shares={}, weights=None))
        tick()
    return solutions


def _solve_model(model: ConcreteModel) -> Solution:
    condition, results = _run(model)
    if condition != TerminationCondition.optimal:
        return Solution(UNBOUNDED if _is_feasible(model) else INFEASIBLE)
    model.solutions.load_from(results)
    shares = {peer: share.value for peer, share in model.share.items() if (share.value or 0) > NEGLIGIBLE_SHARE}
    weights = -np.array([model.dual.get(row, 0.0) for row in model.envelopment.values()])
    for variable in model.component_data_objects(Var):
        variable.value = variable.value or 0.0
    return Solution(value(model.inefficiency), shares, weights)


def _is_feasible(model: ConcreteModel) -> bool:
    """Pyomo reports no reliable difference between infeasible and unbounded, so ask again with no objective."""
    objective = model.inefficiency.expr
    model.inefficiency.expr = 0 * model.share[0]
    condition, _ = _run(model)
    model.inefficiency.expr = objective
    return condition == TerminationCondition.optimal


def _run(model: ConcreteModel) -> tuple[TerminationCondition, object]:
    # xcheck confirms the last basis in exact arithmetic, as glpsol's tolerances cannot be set.
    results = SolverFactory("glpk").solve(model, load_solutions=False, options={"xcheck": ""})
    return results.solver.termination_condition, results


def _by_index(array: np.ndarray) -> dict:
    return {index if array.ndim > 1 else index[0]: float(number) for index, number in np.ndenumerate(array)}
