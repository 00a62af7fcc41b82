"""Tell a target that grows with its exposure, such as claims, from one that was already divided by it."""

import numpy as np
import pandas as pd

_MIN_NONZERO_ROWS = 10
_MAX_ROWS = 5_000
_MAX_COVARIATES = 100  # columns of the table
# Up to so many values, a column gets an effect for each.
_MAX_CATEGORIES = 60
_MAX_DISTINCT_NUMBERS = 12
_DEGREE = 3  # of the polynomial for any other column of numbers
_MIN_DEGREES_OF_FREEDOM = 5
_STANDARD_ERRORS = 2.5
# A total has an elasticity of 1 in its exposure, and a rate one of 0. Real claims fall short of 1.
_MAX_RATE_ELASTICITY = 0.4
_MOSTLY = 0.5


def is_already_a_rate(target: np.ndarray, exposures: np.ndarray, covariates: pd.DataFrame) -> bool:
    """Whether the target clearly does not grow with the exposure. Both have shape (rows,), and are in random order.

    The test is on the slope of log target against log exposure, in the rows whose target is not 0. Whether a row has a
    claim at all cannot tell: that grows with the exposure for a rate too, and falls where a claim ends the cover.
    """
    is_exposed = exposures > 0
    rows = np.flatnonzero(is_exposed & (target != 0))[:_MAX_ROWS]
    if len(rows) < _MIN_NONZERO_ROWS:
        return False
    zero_share = float(np.mean(target[is_exposed] == 0))
    sizes = np.abs(target[rows])
    are_single_events = (sizes == np.floor(sizes)).all() and np.median(sizes) == 1
    limit = _MAX_RATE_ELASTICITY - (1 if are_single_events else _occurrence_elasticity(zero_share))
    logs = np.log(np.column_stack([exposures[rows], sizes]))
    if _slope_upper_bound(logs, np.ones((len(rows), 1))) >= limit:
        return False
    # Totals can fall as the exposure rises, as deaths and person-years do over age groups. Rare claims' sizes do not.
    return zero_share > _MOSTLY or _slope_upper_bound(logs, _design_matrix(covariates.iloc[rows])) < limit


def _occurrence_elasticity(zero_share: float) -> float:
    """The part of a Poisson count's growth that comes from fewer zeros: 1 for rare events, and 0 without zeros."""
    return float(-np.log(zero_share) * zero_share / (1 - zero_share)) if zero_share else 0.0


def _slope_upper_bound(pairs: np.ndarray, design: np.ndarray) -> float:
    """An upper bound on the slope of y against x, with the design's columns held equal. Infinite if none can be told.

    `pairs` has x and y, shape (rows, 2), and `design` has shape (rows, terms).
    """
    coefficients, _, rank, _ = np.linalg.lstsq(design, pairs)
    x, y = (pairs - design @ coefficients).T
    degrees_of_freedom = len(x) - rank - 1
    if degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM or np.allclose(x, 0):
        return np.inf
    slope = x @ y / (x @ x)
    standard_error = np.linalg.norm(y - slope * x) / np.sqrt(degrees_of_freedom * (x @ x))
    return float(slope + _STANDARD_ERRORS * standard_error)


def _design_matrix(covariates: pd.DataFrame) -> np.ndarray:
    """An intercept, indicators for columns of few values, and a curve in the rank of other numbers: (rows, terms)."""
    terms = [np.ones((len(covariates), 1))]
    for _, column in covariates.iloc[:, :_MAX_COVARIATES].items():
        if column.nunique() <= (_MAX_CATEGORIES if column.dtype == "category" else _MAX_DISTINCT_NUMBERS):
            terms.append(pd.get_dummies(pd.factorize(column)[0]).to_numpy(float))
        elif column.dtype.kind in "fM":
            terms.append(np.vander(column.rank(pct=True).fillna(0.5).to_numpy(), _DEGREE + 1))
    return np.hstack(terms)
