"""Columns that look like a row's exposure or weight, and targets that look like counts or claims."""

import re

import numpy as np

from kb.types.table import Table

_EXPOSURE_NAME = re.compile(
    r"(?i)(^|[\W_])(expo|exposure|exposition|offset|at.?risk|(policy|person|car).?years?)($|[\W_])"
)
_WEIGHT_NAME = re.compile(r"(?i)^(.*(sampl\w*|survey|case|row|obs\w*|final|freq\w*).?(weight|wt)s?|\w*wgt|weights)$")
_MAYBE_WEIGHT_NAME = re.compile(r"(?i)^(weight|wt|w)$")  # it may as well be that of a car
_MEAN_WEIGHT_TOLERANCE = 0.1
_MIN_FULL_TERM_SHARE = 0.2  # of rows whose exposure is exactly 1, such as a whole year
_MIN_DISTINCT_FRACTIONS = 10
_MIN_SKEWNESS = 0.9
_NEAR_ZERO = 0.01  # of the mean


def likely_exposure(table: Table) -> str | None:
    """The column that looks like an exposure, if any: by its name, or as fractions of a year beside claims."""
    if table.class_counts and not table.could_be_either_task:
        return None
    columns = _amount_columns(table)
    named = [name for name in columns if _EXPOSURE_NAME.search(name)]
    fractions = [
        name
        for name, values in columns.items()
        if values.max() == 1 and values.min() > 0 and (values == 1).mean() >= _MIN_FULL_TERM_SHARE
        if len(np.unique(values)) >= _MIN_DISTINCT_FRACTIONS and are_counts_or_claims(table.labels)
    ]
    return next(iter(named or fractions), None)


def likely_weight(table: Table) -> str | None:
    """The column that looks like the rows' weights, if any: by its name and, if that is vague, a mean near 1."""
    for name, values in _amount_columns(table).items():
        if _WEIGHT_NAME.match(name) or (
            _MAYBE_WEIGHT_NAME.match(name) and abs(values.mean() - 1) < _MEAN_WEIGHT_TOLERANCE
        ):
            return name
    return None


def are_counts_or_claims(numbers: np.ndarray) -> bool:
    """Whether the numbers, shape (rows,), have a long right tail and start near 0. Whole ones may start at 1."""
    if numbers.min() < 0 or not np.ptp(numbers):
        return False
    deviations = numbers / numbers.max() - (numbers / numbers.max()).mean()
    is_skewed = np.mean(deviations**3) >= _MIN_SKEWNESS * deviations.std() ** 3
    are_whole = (numbers == np.floor(numbers)).all()
    return bool(is_skewed and numbers.min() <= max(_NEAR_ZERO * numbers.mean(), 1 if are_whole else 0))


def _amount_columns(table: Table) -> dict[str, np.ndarray]:
    """The values of each numeric column that has no missing or negative value, by its name."""
    columns = {str(name): column.to_numpy() for name, column in table.attributes.select_dtypes("number").items()}
    return {name: values for name, values in columns.items() if (values >= 0).all()}
