"""The Pyomo statement of every programme, in envelopment form. Both back ends solve what is written here.

Inputs are negated, so more is better in every column c. The weights are the duals of the `envelopment` rows, and
a restriction on them, Σ restriction[r, c]·weight[c] >= least[r], is the dual of the variable `exchange[r]` (π).
"""

import threading
from typing import Any

# pyomo.environ has the same classes, but also loads every solver plug-in, which only GLPK needs.
from pyomo.core import ConcreteModel, Constraint, Objective, Param, RangeSet, Reals, Var, maximize

from solver.dea.problems import Programme

# Pyomo keeps global state, and is not safe in two threads at once.
PYOMO_LOCK = threading.Lock()


def build_model(programme: Programme, convex: bool, columns: int, peers: int, restrictions: int) -> ConcreteModel:
    """A model of the given size, whose data are mutable parameters that start at 0."""
    model = ConcreteModel()
    model.columns = RangeSet(0, columns - 1)
    model.peers = RangeSet(0, peers - 1)
    model.restrictions = RangeSet(0, restrictions - 1)
    model.point = _parameter(model.columns)
    model.direction = _parameter(model.columns)
    model.peer = _parameter(model.peers, model.columns)
    model.restriction = _parameter(model.restrictions, model.columns)
    model.least = _parameter(model.restrictions)
    model.share = Var(model.peers, bounds=(0, None))
    model.exchange = Var(model.restrictions, bounds=(0, None))

    add_move = {Programme.STEP: _add_step, Programme.SLACK: _add_slacks, Programme.SHORTFALL: _add_shortfalls}
    moves, gain = add_move[programme](model)
    _add_envelopment(model, moves)
    if convex:
        _add_convexity(model)
    _add_objective(model, gain)
    return model


def _add_step(model: ConcreteModel) -> tuple[list, Any]:
    """move[c] = ζ·direction[c] and gain = ζ. Leaving ζ free is the paper's change of sign outside the hull."""
    step = Var()
    model.move = step
    return [model.direction[c] * step for c in model.columns], step


def _add_slacks(model: ConcreteModel) -> tuple[list, Any]:
    """move[c] = s[c] >= 0 and gain = Σ direction[c]·s[c]"""
    slack = Var(model.columns, bounds=(0, None))
    model.move = slack
    return list(slack.values()), sum(model.direction[c] * slack[c] for c in model.columns)


def _add_shortfalls(model: ConcreteModel) -> tuple[list, Any]:
    """move[c] = -t[c]·direction[c] with t >= 0, and gain = -Σ t[c]"""
    shortfall = Var(model.columns, bounds=(0, None))
    model.move = shortfall
    return [-model.direction[c] * shortfall[c] for c in model.columns], -sum(shortfall.values())


def _add_envelopment(model: ConcreteModel, moves: list) -> None:
    """Σ λ[j]·peer[j, c] - Σ π[r]·restriction[r, c] - move[c] >= point[c]"""

    def envelopment(model: ConcreteModel, c: int) -> tuple:
        mix = sum(model.peer[j, c] * model.share[j] for j in model.peers)
        exchanged = sum(model.restriction[r, c] * model.exchange[r] for r in model.restrictions)
        return model.point[c], mix - exchanged - moves[c], None

    model.envelopment = Constraint(model.columns, rule=envelopment)


def _add_convexity(model: ConcreteModel) -> None:
    """Σ λ[j] = 1, for variable returns to scale"""
    model.convexity = Constraint(expr=sum(model.share.values()) == 1)


def _add_objective(model: ConcreteModel, gain: Any) -> None:
    """max gain + Σ π[r]·least[r]"""
    from_bounds = sum(model.least[r] * model.exchange[r] for r in model.restrictions)
    model.inefficiency = Objective(expr=gain + from_bounds, sense=maximize)


def _parameter(*indices: RangeSet) -> Param:
    return Param(*indices, within=Reals, initialize=0.0, mutable=True)
