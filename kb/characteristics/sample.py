"""The bounded sample on which all but the counts are computed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kb.model.table import ONE_HOT_LEVELS, Table

SAMPLE_ROWS = 5_000
SAMPLE_CELLS = 250_000

_LEAST_ROWS = 1_000
_ENCODED_COLUMNS = 250
_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Sample:
    numeric: np.ndarray  # standardised, gaps filled with the median
    symbolic: np.ndarray  # level codes by falling frequency, rare levels merged, a gap being a level
    labels: np.ndarray  # class codes, rare classes merged, or the standardised target
    classifies: bool

    @property
    def encoded(self) -> np.ndarray:
        return np.column_stack([self.numeric, *(_one_hot(codes) for codes in self.symbolic.T)])

    @property
    def responses(self) -> np.ndarray:
        """The target as columns for least squares."""
        return _one_hot(self.labels) if self.classifies else self.labels[:, None]


def draw_sample(table: Table) -> Sample:
    # The shipped characteristics were taken with numbers first and many levels last.
    columns = sorted(table.reading.attributes, key=lambda c: (bool(c.levels), len(c.levels) > ONE_HOT_LEVELS))
    widths = np.clip([len(column.levels) for column in columns], 1, ONE_HOT_LEVELS)
    shuffled = np.random.RandomState(0).permutation(len(widths))
    chosen = np.sort(shuffled[np.cumsum(widths[shuffled]) <= _ENCODED_COLUMNS])
    rows = int(np.clip(SAMPLE_CELLS // widths[chosen].sum(), _LEAST_ROWS, SAMPLE_ROWS))
    attributes, labels = table.attributes.iloc[:rows], table.labels[:rows]
    values = np.column_stack([as_numbers(attributes[columns[at].name]) for at in chosen])
    is_numeric = np.array([not columns[at].levels for at in chosen])
    symbolic = [_frequent_codes(column, ONE_HOT_LEVELS) for column in values[:, ~is_numeric].T]
    classifies = table.task == "classification"
    return Sample(
        numeric=_standardised(values[:, is_numeric]),
        symbolic=np.array(symbolic, dtype=int).reshape(-1, len(labels)).T,
        labels=_frequent_codes(labels, _CLASSES) if classifies else _standardised(labels[:, None])[:, 0],
        classifies=classifies,
    )


def _one_hot(codes: np.ndarray) -> np.ndarray:
    return np.eye(codes.max() + 1)[codes]


def _frequent_codes(values: np.ndarray, most: int) -> np.ndarray:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable"))[codes], most - 1)


def _standardised(values: np.ndarray) -> np.ndarray:
    values = values.astype(float)
    for column in values.T:
        gaps = np.isnan(column)
        column[gaps] = 0.0 if gaps.all() else np.median(column[~gaps])
        column /= np.abs(column).max() or 1.0  # so that squares of huge values stay finite
        column -= column.mean()
        column /= column.std() if np.ptp(column) else np.inf
    return values


def as_numbers(column: pd.Series) -> np.ndarray:
    """A level as its code, a date as days since 1970, and a gap as NaN."""
    if column.dtype == "category":
        return np.where(column.isna(), np.nan, column.cat.codes)
    values = column.to_numpy()
    return (values - np.datetime64(0, "us")) / np.timedelta64(1, "D") if values.dtype.kind == "M" else values
