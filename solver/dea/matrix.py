"""Lay out a problem's numbers as the matrix of its Pyomo programme, without building a model for each table.

All peers enter a programme alike, and so do all restrictions. So a model with one of each, compiled once, shows
where every number goes, whatever the size of the table.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from pyomo.core import Constraint, Param, value
from pyomo.core.expr import identify_mutable_parameters
from pyomo.repn import generate_standard_repn

from solver.dea.problems import DeaProblem, Programme
from solver.dea.programmes import PYOMO_LOCK, build_model


class Matrix:
    """`peers`, `exchanges` and `moves[point]` hold a variable in each row: its cost, then its constraint entries."""

    def __init__(self, problem: DeaProblem) -> None:
        compiled = compile_programme(problem.programme, problem.convex, problem.peers.shape[1])
        self.problem = problem
        self.peers = compiled.peer(problem.peers)
        self.exchanges = compiled.restriction(np.column_stack([problem.restrictions, problem.least]))
        self.moves = np.stack([move(problem.directions) for move in compiled.moves], axis=1)
        self.move_lower = compiled.move_lower
        self.first_share = len(self.move_lower) + len(self.exchanges)
        # The (move, entry) pairs that differ from point to point.
        self.changing: list[list[int]] = np.argwhere((self.moves != self.moves[0]).any(axis=0)).tolist()
        self.is_equality = compiled.is_equality
        self.row_lower = compiled.row_lower(problem.points)
        self.row_upper = np.where(self.is_equality, self.row_lower, np.inf)

    def column(self, point: int, variable: int) -> np.ndarray:
        """The variables count through the moves, the exchanges and the peers. The surplus of row r is -1 - r."""
        if variable >= self.first_share:
            return self.peers[variable - self.first_share]
        if variable >= len(self.move_lower):
            return self.exchanges[variable - len(self.move_lower)]
        if variable >= 0:
            return self.moves[point, variable]
        # An equality has no surplus, so its column is all 0.
        surplus = np.zeros(self.peers.shape[1])
        surplus[-variable] = 0.0 if self.is_equality[-1 - variable] else -1.0
        return surplus


@dataclass(frozen=True)
class AffineMap:
    """Turns rows of a table's data into rows of coefficients."""

    slope: np.ndarray
    constant: np.ndarray

    def __call__(self, data: np.ndarray) -> np.ndarray:
        return data @ self.slope + self.constant


@dataclass(frozen=True)
class CompiledProgramme:
    """The envelopment rows come first. The variables of the move are ζ, or the slacks, or the shortfalls."""

    peer: AffineMap
    restriction: AffineMap
    moves: tuple[AffineMap, ...]
    move_lower: np.ndarray
    row_lower: AffineMap
    is_equality: np.ndarray


@cache
def compile_programme(programme: Programme, convex: bool, columns: int) -> CompiledProgramme:
    with PYOMO_LOCK:
        model = build_model(programme, convex, columns, peers=1, restrictions=1)
        rows = list(model.component_data_objects(Constraint))
        expressions = [model.inefficiency.expr, *(row.body for row in rows)]
        linear_forms = [generate_standard_repn(each, compute_values=False, quadratic=False) for each in expressions]
        coefficients = [dict(zip(map(id, form.linear_vars), form.linear_coefs, strict=True)) for form in linear_forms]

        def column_of(variable: object, *data: Param) -> AffineMap:
            return _affine_map([row.get(id(variable), 0) for row in coefficients], *data)

        return CompiledProgramme(
            peer=column_of(model.share[0], model.peer),
            restriction=column_of(model.exchange[0], model.restriction, model.least),
            moves=tuple(column_of(move, model.direction) for move in model.move.values()),
            move_lower=np.array([-np.inf if move.lb is None else move.lb for move in model.move.values()], dtype=float),
            row_lower=_affine_map([row.lower for row in rows], model.point),
            is_equality=np.array([row.equality for row in rows]),
        )


def _affine_map(coefficients: list, *data: Param) -> AffineMap:
    """Read each coefficient with all parameters at 0, and then with each of its own at 1."""
    parameters = [parameter for indexed in data for parameter in indexed.values()]
    position = {id(parameter): index for index, parameter in enumerate(parameters)}
    constant = np.array([value(coefficient) for coefficient in coefficients], dtype=float)
    slope = np.zeros((len(parameters), len(coefficients)))
    for index, coefficient in enumerate(coefficients):
        for parameter in () if isinstance(coefficient, int | float) else identify_mutable_parameters(coefficient):
            parameter.value = 1.0
            slope[position[id(parameter)], index] = value(coefficient) - constant[index]
            parameter.value = 0.0
    return AffineMap(slope, constant)
