"""Each model stated a second time, for `scipy.optimize.linprog`, sharing no code with the ranker.

The ranker solves the envelopment form on signed columns. These are the multiplier forms, as the papers write them.
A restriction is (coefficients, least), over the weights of the inputs and then the outputs.
"""

import numpy as np
from scipy.optimize import linprog

OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def minimise(cost, peers, restrictions, weight_bounds, rts, normalisation=None):
    """Over the weights and an intercept, with no peer above the hyperplane. NaN if there is no optimum."""
    rows = [np.append(peer, -1) for peer in peers] + [np.append(-np.array(row), 0) for row, _ in restrictions]
    result = linprog(
        np.append(cost, 1),
        A_ub=rows or None,
        b_ub=[0] * len(peers) + [-least for _, least in restrictions] or None,
        A_eq=None if normalisation is None else [np.append(normalisation, 0)],
        b_eq=None if normalisation is None else [1],
        bounds=[*weight_bounds, (None, None) if rts == "vrs" else (0, 0)],
        options=OPTIONS,
    )
    return result.fun if result.status == 0 else np.nan


def with_base_point(x, y):
    return np.vstack([np.hstack([x, y]), np.append(x.max(axis=0), y.min(axis=0))])


def universal(x, y, model, rts, restrictions=(), units=None):
    table = with_base_point(x, y)
    sigma = table.std(axis=0, ddof=1)
    varies = np.ptp(table, axis=0) > 0
    net = table / np.where(varies, sigma, 1) * np.repeat([-1, 1], [x.shape[1], y.shape[1]])

    def inefficiency(unit):
        programme = (-net[unit], np.delete(net, unit, axis=0), restrictions)
        if model == "universal-radial":
            return minimise(*programme, [(0, None)] * len(sigma), rts, varies)
        inside = minimise(*programme, [(int(each), None) for each in varies], rts)
        if np.isnan(inside):
            return minimise(*programme, [(0, 1 if each else None) for each in varies], rts)
        return inside

    return 1 - np.array([inefficiency(unit) for unit in units or range(len(x))]) / inefficiency(len(x))


def ratio(x, y, model, rts, orientation, restrictions=(), normalise="max", units=None):
    if normalise == "max":
        x, y = (side / np.where(side.any(axis=0), side.max(axis=0), 1) for side in (x, y))
    net = np.hstack([-x, y])
    scores = []
    for unit in units or range(len(x)):
        used, made = np.append(x[unit], 0 * y[unit]), np.append(0 * x[unit], y[unit])
        programme = (np.delete(net, unit, axis=0) if model == "super" else net, restrictions, [(0, None)] * len(used))
        if orientation == "in":
            scores.append(-minimise(-made, *programme, rts, used))
        else:
            scores.append(minimise(used, *programme, rts, made))
    return np.array(scores)


def scores(ranker, table, restrictions=(), units=None):
    x, y = np.hsplit(table, [len(ranker.inputs)])
    if ranker.model.startswith("universal"):
        return universal(x, y, ranker.model, ranker.rts, restrictions, units)
    return ratio(x, y, ranker.model, ranker.rts, ranker.orientation, restrictions, ranker.normalise, units)
