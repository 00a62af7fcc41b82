"""The Pyomo statement of every programme, in envelopment form. Both back ends solve what is written here.

Inputs are negated, so more is better in every column c. The weights are the duals of the `envelopment` rows, and
a restriction on them, Σ restriction[r, c]·weight[c] >= least[r], is the dual of the variable `exchange[r]`.
"""

from typing import Any

# pyomo.core alone loads in a fraction of the time of pyomo.environ.
from pyomo.core import ConcreteModel, Constraint, NonNegativeReals, Objective, Param, Reals, Set, Var, maximize

from solver.dea.problems import Programme


def build_model(programme: Programme, convex: bool, columns: int, peers: int, restrictions: int) -> ConcreteModel:
    """A model of the given size, whose data are mutable parameters."""
    model = ConcreteModel()
    model.columns, model.peers, model.restrictions = (Set(initialize=range(n)) for n in (columns, peers, restrictions))
    model.point = Param(model.columns, mutable=True, initialize=0.0)
    model.direction = Param(model.columns, mutable=True, initialize=0.0)
    model.peer = Param(model.peers, model.columns, mutable=True, initialize=0.0)
    model.restriction = Param(model.restrictions, model.columns, mutable=True, initialize=0.0)
    model.least = Param(model.restrictions, mutable=True, initialize=0.0)
    model.share = Var(model.peers, domain=NonNegativeReals)
    model.exchange = Var(model.restrictions, domain=NonNegativeReals)

    add_move = {Programme.STEP: _add_step, Programme.SLACK: _add_slacks, Programme.SHORTFALL: _add_shortfalls}
    moves, gain = add_move[programme](model)
    _add_envelopment(model, moves)
    if convex:
        _add_convexity(model)
    _add_objective(model, gain)
    return model


def _add_step(model: ConcreteModel) -> tuple[list, Any]:
    """move[c] = ζ·direction[c] and gain = ζ. Leaving ζ free is the paper's change of sign outside the hull."""
    model.step = Var(domain=Reals)
    return [model.direction[c] * model.step for c in model.columns], model.step


def _add_slacks(model: ConcreteModel) -> tuple[list, Any]:
    """move[c] = s[c] >= 0 and gain = Σ direction[c]·s[c]"""
    model.slack = Var(model.columns, domain=NonNegativeReals)
    return [model.slack[c] for c in model.columns], sum(model.direction[c] * model.slack[c] for c in model.columns)


def _add_shortfalls(model: ConcreteModel) -> tuple[list, Any]:
    """move[c] = -t[c]·direction[c] with t >= 0, and gain = -Σ t[c]"""
    model.shortfall = Var(model.columns, domain=NonNegativeReals)
    moves = [-model.direction[c] * model.shortfall[c] for c in model.columns]
    return moves, -sum(model.shortfall[c] for c in model.columns)


def _add_envelopment(model: ConcreteModel, moves: list) -> None:
    """Σ λ[j]·peer[j, c] - Σ π[r]·restriction[r, c] - move[c] >= point[c]"""

    def envelops(model: ConcreteModel, c: int) -> object:
        mix = sum(model.peer[j, c] * model.share[j] for j in model.peers)
        exchanged = sum(model.restriction[r, c] * model.exchange[r] for r in model.restrictions)
        return mix - exchanged - moves[c] >= model.point[c]

    model.envelopment = Constraint(model.columns, rule=envelops)


def _add_convexity(model: ConcreteModel) -> None:
    """Σ λ[j] = 1, for variable returns to scale"""
    model.convexity = Constraint(expr=sum(model.share[j] for j in model.peers) == 1)


def _add_objective(model: ConcreteModel, gain: Any) -> None:
    """max gain + Σ π[r]·least[r]"""
    from_bounds = sum(model.least[r] * model.exchange[r] for r in model.restrictions)
    model.inefficiency = Objective(expr=gain + from_bounds, sense=maximize)
