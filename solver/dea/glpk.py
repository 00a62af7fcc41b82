"""The GLPK back end: Pyomo hands the whole model to `glpsol`, once for each point."""

import io
import shutil
from typing import Any

import numpy as np
import pyomo.environ as pyomo
from pyomo.common.log import LoggingIntercept

from solver.dea.matrix import Matrix
from solver.dea.problems import Programme, Solutions, Tick
from solver.dea.programmes import PYOMO_LOCK, build_model
from solver.errors import MetalError, Remedy

# On a badly scaled programme glpsol can go round in circles.
MOST_SECONDS = 5
REMEDIES = (
    "Install it with apt install glpk-utils, brew install glpk or conda install glpk",
    Remedy("Or use HiGHS, which needs nothing", "solver", "highs"),
)


def solve(matrix: Matrix, solutions: Solutions, tick: Tick) -> None:
    if (program := shutil.which("glpsol")) is None:
        raise MetalError("GLPK's program glpsol was not found.", *REMEDIES)
    problem = matrix.problem
    peers, columns = problem.peers.shape
    with PYOMO_LOCK:
        model = build_model(problem.programme, problem.convex, columns, peers, len(problem.least))
        model.dual = pyomo.Suffix(direction=pyomo.Suffix.IMPORT)
    _store(model.peer, problem.peers)
    _store(model.restriction, problem.restrictions)
    _store(model.least, problem.least)
    for point, left_out in enumerate(problem.left_out):
        _store(model.point, problem.points[point])
        _store(model.direction, problem.directions[point])
        for peer, share in model.share.items():
            share.ub = 0 if peer == left_out else None
        with PYOMO_LOCK:
            if _find_optimum(program, model):
                solutions.record([point], [_answer(model)], range(peers))
            # A trivial programme tells a broken glpsol from one that gave up on this point.
            elif not _find_optimum(program, build_model(Programme.SLACK, True, 1, 1, 0)):
                raise MetalError("GLPK's program glpsol is there, but does not run.", *REMEDIES)
        tick(1)


def _find_optimum(program: str, model: pyomo.ConcreteModel) -> bool:
    # When glpsol fails, Pyomo logs to the terminal and raises one of many kinds of error.
    with LoggingIntercept(io.StringIO(), "pyomo"):
        try:
            glpk = pyomo.SolverFactory("glpk", executable=program)
            results = glpk.solve(model, load_solutions=False, options={"tmlim": MOST_SECONDS})
        except Exception:
            return False
    if not pyomo.check_optimal_termination(results):
        return False
    # A variable whose coefficients are all 0 never reaches the solver.
    for variable in model.component_data_objects(pyomo.Var):
        variable.value = 0.0
    model.solutions.load_from(results)
    return True


def _answer(model: pyomo.ConcreteModel) -> list[float]:
    duals = [model.dual.get(row, 0.0) for row in model.component_data_objects(pyomo.Constraint)]
    amounts = [each.value for variable in (model.move, model.exchange, model.share) for each in variable.values()]
    return [pyomo.value(model.inefficiency), *duals, *amounts]


def _store(parameters: Any, numbers: np.ndarray) -> None:
    for index, parameter in parameters.items():
        parameter.value = float(numbers[index])
