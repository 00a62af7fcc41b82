"""Columns that look like a row's exposure or weight, and targets that look like counts or claims."""

import re

import numpy as np

from kb.types.table import Table

_EXPOSURE_NAME = re.compile(
    r"(?i)(^|[\W_])(expo|exposure|exposition|offset|at.?risk|(policy|person|car).?years?)($|[\W_])"
)
_WEIGHT_NAME = re.compile(r"(?i)^(.*(sampl\w*|survey|case|row|obs\w*|final|freq\w*).?(weight|wt)s?|\w*wgt|weights)$")
_MAYBE_WEIGHT_NAME = re.compile(r"(?i)^(weight|wt|w)$")  # it may as well be that of a car
_NEAR_ONE = 0.1
_FULL_TERMS = 0.2  # the least share of rows that are exposed for a whole term, of 1
_LEAST_FRACTIONS = 10
_LEAST_SKEWNESS = 0.9
_NEAR_ZERO = 0.01  # of the mean


def likely_exposure(table: Table) -> str | None:
    """The column that is named like one or, beside counts or claims, holds fractions of a term."""
    if table.class_counts and not table.could_be_either_task:
        return None
    columns = _amount_columns(table)
    named = [name for name in columns if _EXPOSURE_NAME.search(name)]
    fractions = [
        name
        for name, values in columns.items()
        if values.max() == 1 and values.min() > 0 and (values == 1).mean() >= _FULL_TERMS
        if len(np.unique(values)) >= _LEAST_FRACTIONS and are_counts_or_claims(table.labels)
    ]
    return next(iter(named or fractions), None)


def likely_weight(table: Table) -> str | None:
    for name, values in _amount_columns(table).items():
        if _WEIGHT_NAME.match(name) or (_MAYBE_WEIGHT_NAME.match(name) and abs(values.mean() - 1) < _NEAR_ONE):
            return name
    return None


def are_counts_or_claims(numbers: np.ndarray) -> bool:
    """Whether they start at about 0, or whole ones at 1, and have a long tail."""
    if numbers.min() < 0 or not np.ptp(numbers):
        return False
    deviations = numbers / numbers.max() - (numbers / numbers.max()).mean()
    is_skewed = np.mean(deviations**3) >= _LEAST_SKEWNESS * deviations.std() ** 3
    are_whole = (numbers == np.floor(numbers)).all()
    return bool(is_skewed and numbers.min() <= max(_NEAR_ZERO * numbers.mean(), 1 if are_whole else 0))


def _amount_columns(table: Table) -> dict[str, np.ndarray]:
    """Those of numbers that are never empty or negative."""
    columns = {str(name): column.to_numpy() for name, column in table.attributes.select_dtypes("number").items()}
    return {name: values for name, values in columns.items() if (values >= 0).all()}
