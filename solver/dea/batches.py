"""The fast path of the bootstrap: one radial programme, for the same points against many samples of peers.

A call of HiGHS costs more than all the arithmetic of so small a programme. So here the simplex method pivots
thousands of them at once, as arrays, on the matrix that was compiled from the Pyomo model. An optimum counts only
with its certificate. Any other point is solved in the usual way.
"""

from dataclasses import replace

import numpy as np

from solver.dea.certificates import certified
from solver.dea.matrix import Matrix
from solver.dea.problems import NEGLIGIBLE_SHARE, DeaProblem, Solutions, Tick
from solver.dea.solving import solve

# A batch should fit the processor's cache, which holds about this many gains or entries of inverses.
CELLS_AT_ONCE = 200_000
# With more peers, the gains of a single sample take too much memory, so HiGHS solves each draw.
MOST_PEERS = 2500
MOST_PIVOTS_PER_ROW = 20
LEAST_GAIN = 1e-13
LEAST_PIVOT = 1e-9
# The start is degenerate, so the ratio test sees each row eased by about this share of its size.
EASING = 1e-9
STEP = 0  # the variable ζ


def samples_at_once(problem: DeaProblem, back_end: str) -> int:
    """How many samples `solve_samples` should be given in one call."""
    if not _is_batched(problem, back_end):
        return 1
    peers, columns = problem.peers.shape
    rows = columns + problem.convex
    return 1 + CELLS_AT_ONCE // (len(problem.points) * max(peers, rows * rows))


def solve_samples(
    problem: DeaProblem, samples: np.ndarray, own_peers: np.ndarray, back_end: str, tick: Tick
) -> np.ndarray:
    """Samples × points: the optimum of a radial problem, with each of `samples` in turn as its peers.

    In every sample, the peer `own_peers[i]` differs from point i only by a factor along the point's direction.
    The problem must have no unscaled columns.
    """
    points = len(problem.points)
    optima = np.full((len(samples), points), np.nan)
    if _is_batched(problem, back_end):
        stacked = problem.for_points(np.tile(np.arange(points), len(samples)))
        # An overflow or a pivot of 0 leaves a number that no certificate accepts, so it needs no warning.
        with np.errstate(all="ignore"):
            matrix = Matrix(replace(stacked, peers=np.vstack(list(samples))))
            solutions = _Batch(matrix, len(samples), own_peers).solve()
            is_proved = certified(matrix, solutions, len(samples))
        optima = np.where(is_proved, solutions.optima, np.nan).reshape(optima.shape)
        tick(int(is_proved.sum()))
    for sample in np.flatnonzero(np.isnan(optima).any(axis=1)):
        unproved = np.flatnonzero(np.isnan(optima[sample]))
        rest = replace(problem.for_points(unproved), peers=samples[sample])
        optima[sample, unproved] = solve(rest, back_end, tick).optima
    return optima


def _is_batched(problem: DeaProblem, back_end: str) -> bool:
    return back_end == "highs" and len(problem.peers) <= MOST_PEERS


class _Batch:
    """The revised simplex method, with the programmes along the last axis of each array.

    The variables count through ζ, the exchanges, the peers of the programme's sample, and each row's surplus.
    `tables` has a row for the objective and one for each basic variable. Its columns are the inverse of the basis,
    the amounts, and the amounts with the rows eased. In the objective's row these are the duals and the optimum.
    """

    def __init__(self, matrix: Matrix, samples: int, own_peers: np.ndarray) -> None:
        self.matrix = matrix
        count, self.rows = matrix.row_lower.shape
        self.peers = len(matrix.peers) // samples
        self.first_surplus = matrix.first_share + self.peers
        self.columns = self._lay_out_columns(samples)
        self.sample_of = np.arange(samples).repeat(count // samples)
        self.own_peers = matrix.first_share + np.tile(own_peers, samples)

    def solve(self) -> Solutions:
        """The last basis of each programme, which is optimal unless it ran out of pivots."""
        tables, bases = self._start()
        last_tables = np.empty((self.rows + 1, self.rows + 2, len(self.sample_of)))
        last_bases = np.empty_like(bases)
        step_rows = (bases == STEP).argmax(axis=0)
        active = np.arange(len(self.sample_of))
        for pivots_left in reversed(range(MOST_PIVOTS_PER_ROW * self.rows)):
            entering, gains = self._price(tables, active)
            goes_on = (gains > LEAST_GAIN * (1 + np.abs(tables[0, self.rows]))) & (pivots_left > 0)
            if not goes_on.all():
                done = np.flatnonzero(~goes_on)
                last_tables[:, :, active[done]] = tables.take(done, axis=2)
                last_bases[:, active[done]] = bases[:, done]
                tables = tables.compress(goes_on, axis=2)
                bases = bases.compress(goes_on, axis=1)
                active = active[goes_on]
                entering = entering[goes_on]
            if len(active) == 0:
                break
            rates = _rates(tables, self.columns[self.sample_of[active], entering])
            _pivot(tables, bases, rates, entering, _leaving(tables, rates, step_rows[active]))
        return self._solutions(last_tables, last_bases)

    def _lay_out_columns(self, samples: int) -> np.ndarray:
        """Samples × variables × (cost and entries). ζ never leaves a basis, so its column stays 0 and never gains."""
        matrix = self.matrix
        columns = np.zeros((samples, self.first_surplus + self.rows, self.rows + 1))
        columns[:, STEP + 1 : matrix.first_share] = matrix.exchanges
        columns[:, matrix.first_share : self.first_surplus] = matrix.peers.reshape(samples, self.peers, -1)
        columns[:, self.first_surplus :] = [matrix.column(0, -1 - row) for row in range(self.rows)]
        return columns

    def _start(self) -> tuple[np.ndarray, np.ndarray]:
        """Feasible tables and bases: each point has the whole of its own peer, and the step that reaches it."""
        matrix = self.matrix
        count = len(self.sample_of)
        everyone = np.arange(count)
        steps = matrix.moves[:, STEP]
        own_columns = self.columns[self.sample_of, self.own_peers]
        step_rows = np.abs(steps[:, 1:]).argmax(axis=1)
        if matrix.problem.convex:
            own_rows = np.full(count, matrix.is_equality.argmax())
        else:
            own_rows = np.abs(matrix.row_lower).argmax(axis=1)
        easing = EASING * np.abs(own_columns[:, 1:]) * np.sqrt(np.arange(1, self.rows + 1))
        easing[everyone, step_rows] = 0.0
        easing[everyone, own_rows] = 0.0

        # With every surplus in the basis, its inverse is minus the identity.
        tables = np.zeros((self.rows + 1, self.rows + 2, count))
        tables[1:, : self.rows] = -np.eye(self.rows)[:, :, None]
        tables[1:, self.rows] = -matrix.row_lower.T
        tables[1:, self.rows + 1] = (easing - matrix.row_lower).T
        bases = np.arange(self.first_surplus, self.first_surplus + self.rows)[:, None].repeat(count, axis=1)
        _pivot(tables, bases, _rates(tables, own_columns), self.own_peers, own_rows)
        _pivot(tables, bases, _rates(tables, steps), np.full(count, STEP), step_rows)
        return tables, bases

    def _price(self, tables: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variable that gains most in each active programme, and its gain."""
        samples = self.sample_of[active]
        places = np.arange(len(active)) - samples.searchsorted(samples)  # counts from 0 within each sample
        prices = np.ones((len(self.columns), places.max() + 1, self.rows + 1))
        prices[samples, places, 1:] = -tables[0, : self.rows].T
        gains = prices @ self.columns.mT
        entering = gains.argmax(axis=2)[samples, places]
        return entering, gains[samples, places, entering]

    def _solutions(self, tables: np.ndarray, bases: np.ndarray) -> Solutions:
        first_share = self.matrix.first_share
        variables = bases.T
        amounts = tables[1:, self.rows].T
        solutions = Solutions(self.matrix.problem)
        solutions.optima[:] = tables[0, self.rows]
        solutions.duals[:] = tables[0, : self.rows].T
        # A row with a surplus has no price, whatever rounding has left there.
        points, places = np.nonzero(variables >= self.first_surplus)
        solutions.duals[points, variables[points, places] - self.first_surplus] = 0.0
        points, places = np.nonzero(variables < first_share)
        solutions.moves[points, variables[points, places]] = amounts[points, places]
        is_peer = (variables >= first_share) & (variables < self.first_surplus) & (amounts > NEGLIGIBLE_SHARE)
        solutions.peers[:] = np.where(is_peer, variables - first_share + self.peers * self.sample_of[:, None], 0)
        solutions.shares[:] = np.where(is_peer, amounts, 0.0)
        return solutions


def _rates(tables: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """How fast the objective and each basic variable fall as the variable with this column rises."""
    entries = np.ascontiguousarray(columns.T)
    rates = np.einsum("ijp,jp->ip", tables[:, : len(entries) - 1], entries[1:])
    rates[0] -= entries[0]
    return rates


def _leaving(tables: np.ndarray, rates: np.ndarray, step_rows: np.ndarray) -> np.ndarray:
    """The row whose variable runs out first. ζ is free, and never does."""
    ratios = np.where(rates[1:] > LEAST_PIVOT, tables[1:, -1] / rates[1:], np.inf)
    ratios[step_rows, np.arange(len(step_rows))] = np.inf
    return ratios.argmin(axis=0)


def _pivot(tables: np.ndarray, bases: np.ndarray, rates: np.ndarray, entering: np.ndarray, rows: np.ndarray) -> None:
    everyone = np.arange(len(rows))
    pivot_rows = np.ascontiguousarray(tables[rows + 1, :, everyone].T) / rates[rows + 1, everyone]
    for table_row, rate in zip(tables, rates, strict=True):
        table_row -= rate * pivot_rows
    tables[rows + 1, :, everyone] = pivot_rows.T
    bases[rows, everyone] = entering
