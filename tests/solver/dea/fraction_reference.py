"""Each model in exact fractions, on the table's raw values, for tables that `linprog` cannot be trusted with.

This is a textbook tableau with Bland's rule. It has no scaling and no tolerance, and shares no code with the ranker.
"""

from fractions import Fraction

import numpy as np


def maximise(gains, rows, limits):
    """The largest gains·x with rows·x <= limits and x >= 0, or None. Variable -1 relaxes every row, to get started."""
    width, height = len(gains), len(rows)
    lines = [[*row, -1, limit] for row, limit in zip(rows, limits, strict=True)]
    lines += [[-gain for gain in gains] + [0, 0], [0] * width + [1, 0]]
    tableau = np.array([[Fraction(cell) for cell in line] for line in lines])
    outside, basic = [*range(width), -1], list(range(width, width + height))

    def pivot(row, column):
        factors = tableau[:, column].copy()
        tableau[:, column], tableau[row, column] = Fraction(0), Fraction(1)
        tableau[row] /= factors[row]
        for other in np.flatnonzero(factors):
            if other != row:
                tableau[other] -= factors[other] * tableau[row]
        basic[row], outside[column] = outside[column], basic[row]

    def is_bounded(objective, lowest_variable):
        while entering := [at for at, each in enumerate(outside) if each >= lowest_variable and objective[at] < 0]:
            column = min(entering, key=outside.__getitem__)
            blocking = [row for row in range(height) if tableau[row, column] > 0]
            if not blocking:
                return False
            pivot(min(blocking, key=lambda row: (tableau[row, -1] / tableau[row, column], basic[row])), column)
        return True

    if min(limits) < 0:
        pivot(int(np.argmin(limits)), width)
        is_bounded(tableau[-1], -1)
        if tableau[-1, -1] < 0:
            return None
        if -1 in basic:
            pivot(basic.index(-1), np.flatnonzero(tableau[basic.index(-1), :-1])[0])
    return tableau[-2, -1] if is_bounded(tableau[-2], 0) else None


def scores(ranker, table, units):
    is_input = np.arange(table.shape[1]) < len(ranker.inputs)
    net = np.where(is_input, -table, table)
    if ranker.is_universal:
        net = np.vstack([net, net.min(axis=0)])
    sigma = net.std(axis=0)

    def best_move(unit, moves, gains):
        peers = net if ranker.model == "radial" else np.delete(net, unit, axis=0)
        rows, limits = np.vstack([-peers, moves]).T.tolist(), (-net[unit]).tolist()
        if ranker.rts == "vrs":
            rows += [[sign] * len(peers) + [0] * len(gains) for sign in (1, -1)]
            limits += [1, -1]
        return maximise([0] * len(peers) + gains, rows, limits)

    def inefficiency(unit):
        if ranker.model == "universal-radial":
            return best_move(unit, [sigma, -sigma], [1, -1])
        inside = best_move(unit, np.diag(sigma), [1] * len(sigma))
        return best_move(unit, -np.diag(sigma), [-1] * len(sigma)) if inside is None else inside

    def ratio(unit):
        direction = table[unit] * (is_input == (ranker.orientation == "in"))
        step = best_move(unit, [direction, -direction], [1, -1])
        return np.nan if step is None else 1 - step if ranker.orientation == "in" else 1 + step

    if not ranker.is_universal:
        return np.array([ratio(unit) for unit in units], dtype=float)
    of_base_point = inefficiency(len(table))
    return np.array([1 - inefficiency(unit) / of_base_point for unit in units], dtype=float)
