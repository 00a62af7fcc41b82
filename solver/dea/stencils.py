"""Compile a Pyomo programme once, into stencils that turn any table into its matrix.

All peers enter a programme alike, and so do all restrictions. So a model with one of each shows where every number
goes, whatever the size of the table.
"""

import threading
from dataclasses import dataclass
from functools import cache

import numpy as np
from pyomo.core import value
from pyomo.core.expr.visitor import identify_mutable_parameters
from pyomo.core.kernel.constraint import IConstraint
from pyomo.repn.standard_repn import generate_standard_repn

from solver.dea.problems import Programme
from solver.dea.programmes import build_model

# Pyomo keeps global state, and is not safe in two threads at once.
PYOMO_LOCK = threading.Lock()


@dataclass(frozen=True)
class Stencil:
    """Coefficients as an affine function of data. The last axis of the result has the objective, then each row."""

    slope: np.ndarray
    constant: np.ndarray

    def fill(self, data: np.ndarray) -> np.ndarray:
        return data @ self.slope + self.constant


@dataclass(frozen=True)
class CompiledProgramme:
    """The envelopment rows come first. The variables of the move are ζ, or the slacks, or the shortfalls."""

    peer: Stencil
    restriction: Stencil
    moves: tuple[Stencil, ...]
    move_lower_bounds: np.ndarray
    row_bounds: Stencil
    is_equality: np.ndarray


@cache
def compile_programme(programme: Programme, convex: bool, columns: int) -> CompiledProgramme:
    with PYOMO_LOCK:
        model = build_model(programme, convex, columns, peers=1, restrictions=1)
        rows = list(model.components(ctype=IConstraint))
        expressions = [model.inefficiency.expr, *(row.body for row in rows)]
        linear_forms = [generate_standard_repn(each, compute_values=False, quadratic=False) for each in expressions]
        coefficients = [dict(zip(map(id, form.linear_vars), form.linear_coefs, strict=True)) for form in linear_forms]

        def stencil_of(variable: object, parameters: list) -> Stencil:
            return _stencil([row.get(id(variable), 0) for row in coefficients], parameters)

        variables = {id(variable): variable for form in linear_forms for variable in form.linear_vars}
        moves = [each for each in variables.values() if each is not model.share[0] and each is not model.exchange[0]]
        return CompiledProgramme(
            peer=stencil_of(model.share[0], list(model.peer.values())),
            restriction=stencil_of(model.exchange[0], [*model.restriction.values(), model.least[0]]),
            moves=tuple(stencil_of(move, list(model.direction.values())) for move in moves),
            move_lower_bounds=np.array([-np.inf if move.lb is None else move.lb for move in moves], dtype=float),
            row_bounds=_stencil([row.lower for row in rows], list(model.point.values())),
            is_equality=np.array([row.equality for row in rows]),
        )


def _stencil(coefficients: list, parameters: list) -> Stencil:
    """Read off each coefficient with all parameters at 0, and then with each of its own at 1."""
    position = {id(parameter): index for index, parameter in enumerate(parameters)}
    constant = np.array([value(coefficient) for coefficient in coefficients], dtype=float)
    slope = np.zeros((len(parameters), len(coefficients)))
    for index, coefficient in enumerate(coefficients):
        for parameter in () if isinstance(coefficient, int | float) else identify_mutable_parameters(coefficient):
            parameter.value = 1.0
            slope[position[id(parameter)], index] = value(coefficient) - constant[index]
            parameter.value = 0.0
    return Stencil(slope, constant)
