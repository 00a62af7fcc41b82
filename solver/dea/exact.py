"""The simplex method in whole numbers, for the points whose floating-point answer could not be proved.

Every float is a whole number times a power of two, so no step here rounds, whatever the sizes in the table. Floats
only shortlist the variables that might enter the basis.
"""

import numpy as np

from solver.dea.matrix import Matrix
from solver.dea.problems import INFEASIBLE, NOBODY, UNBOUNDED, UNCERTAIN, Solutions

EPSILON = np.finfo(float).eps
# Scaling has rounded the data. Points and restrictions get this much benefit of the doubt, so that a point that was
# on a facet stays on it, and restrictions that just agreed still do.
LENIENCE = 8 * EPSILON
# Next to none. Some is needed to keep the artificial variables from staying in the basis at 0.
STRICT = 2.0**-300
# An optimum is uncertain if the last binary digit of the data can move it by more than this share of its size.
MOST_DOUBT = 1e-6
NO_DOUBT = 1e-13
MOST_PIVOTS_PER_ROW = 200
ARTIFICIAL = -1


class ExactSolver:
    """The columns are the moves, the exchanges, the peers, a surplus for each inequality, and -ζ as ζ is free."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        rows = len(matrix.is_equality)
        self.is_free = matrix.move_lower < 0
        self.first_surplus = matrix.first_share + len(matrix.peers)
        exchanges = matrix.exchanges - LENIENCE * np.abs(matrix.exchanges)
        surpluses = -np.eye(rows + 1)[1:][~matrix.is_equality]
        self.columns = np.vstack([matrix.moves[0], exchanges, matrix.peers, surpluses, -matrix.moves[0, self.is_free]])
        self.sizes = np.abs(self.columns)
        self.everyone = np.arange(len(self.columns))
        # Few peers are ever of use, so those that entered a basis before are priced first.
        self.shortlist = np.r_[: matrix.first_share, self.first_surplus : len(self.columns)]

    def solve(self, point: int, solutions: Solutions) -> None:
        matrix = self.matrix
        moves = np.r_[: len(self.is_free), len(self.columns) - self.is_free.sum() : len(self.columns)]
        self.columns[moves] = np.vstack([matrix.moves[point], -matrix.moves[point, self.is_free]])
        self.sizes[moves] = np.abs(self.columns[moves])
        left_out = matrix.problem.left_out[point]
        barred = NOBODY if left_out == NOBODY else matrix.first_share + left_out
        solutions.shares[point] = 0.0
        try:
            for lenience in (LENIENCE, STRICT):
                basis = _Basis(matrix.row_lower[point], matrix.is_equality, self.first_surplus, lenience)
                failure = self._optimise(basis, barred)
                if failure is not None or matrix.problem.only_mix or self._is_feasible_but_for_rounding(basis, point):
                    break
            if failure is None:
                self._record(basis, point, solutions)
            else:
                solutions.optima[point] = failure
        except (OverflowError, ValueError):  # a number is beyond the range of floats
            solutions.optima[point] = UNCERTAIN

    def _optimise(self, basis: "_Basis", barred: int) -> float | None:
        """Pivot until the basis is optimal, or return the reason why it will not be."""
        for _ in range(MOST_PIVOTS_PER_ROW * len(basis.variables)):
            entering = self._entering(basis, barred)
            if entering is None:
                return INFEASIBLE if ARTIFICIAL in basis.variables else None
            if not basis.pivot(entering, self.columns[entering]):
                return UNBOUNDED
        return UNCERTAIN

    def _entering(self, basis: "_Basis", barred: int) -> int | None:
        """A variable that raises the objective, if there is one."""
        whole_prices = basis.prices()
        prices = (whole_prices / basis.determinant).astype(float)
        for chosen in (self.shortlist, slice(None)):
            variables = self.everyone[chosen]
            gains = self.columns[chosen] @ prices
            sizes = self.sizes[chosen] @ np.abs(prices)
            # Only a loss that is larger than its own rounding error rules a variable out.
            hopeful = np.flatnonzero(~(gains < -len(prices) * EPSILON * sizes))
            for variable in variables[hopeful[np.argsort(-gains[hopeful])]].tolist():
                is_outside = variable != barred and variable not in basis.variables
                if is_outside and _whole(self.columns[variable])[0] @ whole_prices > 0:
                    if chosen is not self.shortlist:
                        self.shortlist = np.append(self.shortlist, variable)
                    return variable
        return None

    def _rounding(self, basis: "_Basis", point: int) -> np.ndarray:
        """The size of the terms in each row that rounding can have moved against the point."""
        entries = self.columns[basis.variables, 1:]
        # An entry that equals the point's own value was rounded in the same way, so it does not count.
        return np.abs(basis.amounts()) @ np.where(entries == self.matrix.row_lower[point], 0, np.abs(entries))

    def _is_feasible_but_for_rounding(self, basis: "_Basis", point: int) -> bool:
        """Two near-ties can multiply into a violation that is as small as rounding, and yet is real."""
        amounts = basis.amounts()
        return amounts.min() >= 0 or all(amounts >= -LENIENCE * np.abs(basis.inverse()) @ self._rounding(basis, point))

    def _record(self, basis: "_Basis", point: int, solutions: Solutions) -> None:
        matrix = self.matrix
        problem = self.matrix.problem
        optimum = basis.optimum()
        amounts = np.where(basis.is_positive(), basis.amounts(), 0.0)
        duals = -(basis.prices()[1:] / basis.determinant).astype(float)
        doubt = EPSILON * self._rounding(basis, point) @ np.abs(duals)
        is_certain = problem.only_mix or doubt <= MOST_DOUBT * (abs(optimum) + problem.yardstick) + NO_DOUBT
        solutions.optima[point] = optimum if is_certain else UNCERTAIN
        solutions.duals[point] = duals
        for place, variable in enumerate(basis.variables):
            if matrix.first_share <= variable < self.first_surplus:
                solutions.peers[point, place] = variable - matrix.first_share
                solutions.shares[point, place] = amounts[place]


class _Basis:
    """A basis in whole numbers. All of `table` is to be divided by `determinant`.

    The table's first column has the basic amounts for the lenient point, and its last those for the true point. The
    inverse of the basis lies between them. The lenient point chooses the pivots, and the true one gives the answer.
    """

    def __init__(self, bounds: np.ndarray, is_equality: np.ndarray, first_surplus: int, lenience: float) -> None:
        """Start from the surplus of each row that 0 satisfies, and from an artificial variable in each other row."""
        has_surplus = (bounds <= 0) & ~is_equality
        self.variables = [first_surplus + row if own else ARTIFICIAL for row, own in enumerate(has_surplus)]
        # Negating the rows that have a surplus makes this first basis the identity.
        self.signs = np.where(has_surplus, -1, 1).astype(object)
        both, self.bound_scale = _whole(np.append(bounds, lenience * np.abs(bounds) * ~is_equality))
        bounds, allowance = both.reshape(2, -1) * self.signs
        lenient = bounds - allowance
        self.table = np.column_stack([lenient, np.eye(len(bounds), dtype=int).astype(object), bounds])
        self.determinant = 1
        self.costs = np.zeros(len(bounds), dtype=object)
        self.scales = np.ones(len(bounds), dtype=object)

    def prices(self) -> np.ndarray:
        """A column's dot product with these is its gain. While artificial variables remain, only removing them pays."""
        artificial = [row for row, variable in enumerate(self.variables) if variable == ARTIFICIAL]
        inverse = self.table[:, 1:-1]
        prices = np.full(1 + len(inverse), 0 if artificial else self.determinant, dtype=object)
        prices[1:] = (inverse[artificial].sum(axis=0) if artificial else -self.costs @ inverse) * self.signs
        return prices

    def pivot(self, variable: int, column: np.ndarray) -> bool:
        """Bring a variable in, unless it can grow without end."""
        whole, scale = _whole(column)
        rates = self.table[:, 1:-1] @ (whole[1:] * self.signs)
        leaving = None
        for row in np.flatnonzero(rates > 0).tolist():
            if leaving is None or self._runs_out_sooner(row, leaving, rates):
                leaving = row
        if leaving is None:
            return False
        # This division leaves no remainder, and keeps the numbers from doubling in length at each pivot.
        kept = self.table[leaving]
        self.table = (self.table * rates[leaving] - np.outer(rates, kept)) // self.determinant
        self.table[leaving] = kept
        self.determinant = rates[leaving]
        self.variables[leaving] = variable
        self.costs[leaving] = whole[0]
        self.scales[leaving] = scale
        return True

    def optimum(self) -> float:
        return self.costs @ self.table[:, -1] / (self.determinant * self.bound_scale)

    def amounts(self) -> np.ndarray:
        return (self.table[:, -1] * self.scales / (self.determinant * self.bound_scale)).astype(float)

    def is_positive(self) -> np.ndarray:
        """Whether each amount is larger than the effect that lenience has on it."""
        lenient = self.table[:, 0]
        true = self.table[:, -1]
        return true > np.abs(true - lenient)

    def inverse(self) -> np.ndarray:
        return (self.table[:, 1:-1] * self.signs * self.scales[:, None] / self.determinant).astype(float)

    def _runs_out_sooner(self, row: int, other: int, rates: np.ndarray) -> bool:
        """The ratio test. Breaking its ties by the rest of the row keeps the method from cycling."""
        pairs = zip(self.table[row], self.table[other], strict=True)
        differences = (own * rates[other] - others * rates[row] for own, others in pairs)
        return next(filter(None, differences)) < 0


def _whole(numbers: np.ndarray) -> tuple[np.ndarray, int]:
    """The numbers times a power of two that makes them all whole, and that power."""
    ratios = [number.as_integer_ratio() for number in numbers.tolist()]
    scale = max(denominator for _, denominator in ratios)
    return np.array([numerator * (scale // denominator) for numerator, denominator in ratios], dtype=object), scale
