"""The Pyomo statement of every programme, in envelopment form. Both back ends solve what is written here.

Inputs are negated, so more is better in every column c. The weights are the duals of the `envelopment` rows, and
a restriction on them, Σ restriction[r, c]·weight[c] >= least[r], is the dual of the variable `exchange[r]` (π).
"""

from itertools import product
from typing import Any

# Pyomo's kernel layer builds a small model several times faster than ConcreteModel, and loads no solver plug-ins.
from pyomo.core.kernel.block import block
from pyomo.core.kernel.constraint import constraint, constraint_list
from pyomo.core.kernel.objective import maximize, objective
from pyomo.core.kernel.parameter import parameter, parameter_dict
from pyomo.core.kernel.variable import variable, variable_list

from solver.dea.problems import Programme


def build_model(programme: Programme, convex: bool, columns: int, peers: int, restrictions: int) -> block:
    """A model of the given size, whose data are parameters."""
    model = block()
    model.columns, model.peers, model.restrictions = range(columns), range(peers), range(restrictions)
    model.point = _parameters(model.columns)
    model.direction = _parameters(model.columns)
    model.peer = _parameters(product(model.peers, model.columns))
    model.restriction = _parameters(product(model.restrictions, model.columns))
    model.least = _parameters(model.restrictions)
    model.share = variable_list(variable(lb=0) for _ in model.peers)
    model.exchange = variable_list(variable(lb=0) for _ in model.restrictions)

    add_move = {Programme.STEP: _add_step, Programme.SLACK: _add_slacks, Programme.SHORTFALL: _add_shortfalls}
    moves, gain = add_move[programme](model)
    _add_envelopment(model, moves)
    if convex:
        _add_convexity(model)
    _add_objective(model, gain)
    return model


def _add_step(model: block) -> tuple[list, Any]:
    """move[c] = ζ·direction[c] and gain = ζ. Leaving ζ free is the paper's change of sign outside the hull."""
    model.step = variable()
    return [model.direction[c] * model.step for c in model.columns], model.step


def _add_slacks(model: block) -> tuple[list, Any]:
    """move[c] = s[c] >= 0 and gain = Σ direction[c]·s[c]"""
    model.slack = variable_list(variable(lb=0) for _ in model.columns)
    return list(model.slack), sum(model.direction[c] * model.slack[c] for c in model.columns)


def _add_shortfalls(model: block) -> tuple[list, Any]:
    """move[c] = -t[c]·direction[c] with t >= 0, and gain = -Σ t[c]"""
    model.shortfall = variable_list(variable(lb=0) for _ in model.columns)
    return [-model.direction[c] * model.shortfall[c] for c in model.columns], -sum(model.shortfall)


def _add_envelopment(model: block, moves: list) -> None:
    """Σ λ[j]·peer[j, c] - Σ π[r]·restriction[r, c] - move[c] >= point[c]"""
    model.envelopment = constraint_list()
    for c in model.columns:
        mix = sum(model.peer[j, c] * model.share[j] for j in model.peers)
        exchanged = sum(model.restriction[r, c] * model.exchange[r] for r in model.restrictions)
        model.envelopment.append(constraint(body=mix - exchanged - moves[c], lb=model.point[c]))


def _add_convexity(model: block) -> None:
    """Σ λ[j] = 1, for variable returns to scale"""
    model.convexity = constraint(body=sum(model.share), rhs=1)


def _add_objective(model: block, gain: Any) -> None:
    """max gain + Σ π[r]·least[r]"""
    from_bounds = sum(model.least[r] * model.exchange[r] for r in model.restrictions)
    model.inefficiency = objective(gain + from_bounds, sense=maximize)


def _parameters(indices: Any) -> parameter_dict:
    return parameter_dict((index, parameter(0.0)) for index in indices)
