"""The bounded sample on which all but the counts are computed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from kb.steps.features import Calendar
from kb.steps.text import Words
from kb.steps.trends import as_days
from kb.types.characteristics import SAMPLE_CELLS, SAMPLE_ROWS
from kb.types.reading import ONE_HOT_LEVELS, ColumnReading
from kb.types.table import Table

_LEAST_ROWS = 1_000
_ENCODED_COLUMNS = 250
_CLASSES = 30
_MEANS_OF_CLASSES = 8
_CALENDAR_PARTS = 4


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
    columns = _chosen_columns(table)
    width = sum(_sampled_width(column) for column in columns)
    rows = int(np.clip(SAMPLE_CELLS // width, _LEAST_ROWS, SAMPLE_ROWS))
    classifies = table.task == "classification"
    labels = _coded(table.labels, classifies)
    numeric = [np.empty((min(rows, len(labels)), 0))]
    symbolic = []
    for column in columns:
        cells = table.attributes[column.name]
        if 0 < len(column.levels) <= ONE_HOT_LEVELS:
            symbolic.append(_frequent_codes(as_numbers(cells.iloc[:rows]), ONE_HOT_LEVELS))
        else:
            numeric += _features(column, cells, labels, classifies, rows)
    return Sample(
        numeric=_standardised(np.hstack(numeric)),
        symbolic=np.array(symbolic, dtype=int).reshape(-1, len(numeric[0])).T,
        labels=_coded(table.labels[:rows], classifies),
        classifies=classifies,
    )


def encoded_width(column: ColumnReading, n_classes: int) -> int:
    """About how many features an algorithm gets from the column."""
    of_target = n_classes if n_classes > 2 else 1
    words = column.has_words * (Words(True).n_directions + min(of_target, 10))
    if column.levels:
        return words + (len(column.levels) if len(column.levels) <= ONE_HOT_LEVELS else of_target)
    return words or (_CALENDAR_PARTS if column.format.kind == "date" else 1)


def _sampled_width(column: ColumnReading) -> int:
    return encoded_width(column, n_classes=2)


def _features(
    column: ColumnReading, cells: pd.Series, labels: np.ndarray, classifies: bool, rows: int
) -> Iterator[np.ndarray]:
    """As the algorithms get them. The means of many levels come from more rows than the sample has."""
    if column.has_words:
        yield Words(classifies, least_rows=1).fit_transform(cells.iloc[:rows].to_frame(), labels[:rows])
    if column.levels:
        coarse = np.minimum(labels, _MEANS_OF_CLASSES - 1) if classifies else labels
        encoder = TargetEncoder(
            target_type="auto" if classifies else "continuous", cv=KFold(5, shuffle=True, random_state=0)
        )
        yield encoder.fit_transform(cells.cat.codes.to_numpy()[:, None], coarse)[:rows]
    elif column.format.kind == "date":
        yield Calendar().fit_transform(cells.iloc[:rows].to_frame())
    elif not column.is_text:
        yield cells.to_numpy()[:rows, None]


def _chosen_columns(table: Table) -> list[ColumnReading]:
    """As many as the sample has room for: those that clearly go with the target, and then any."""
    # The shipped characteristics were taken with numbers first and many levels last.
    columns = sorted(table.reading.attributes, key=lambda c: (bool(c.levels), len(c.levels) > ONE_HOT_LEVELS))
    widths = np.array(list(map(_sampled_width, columns)))
    if widths.sum() <= _ENCODED_COLUMNS:
        return columns
    order = np.random.RandomState(0).permutation(len(columns))
    chances = _chances_of_no_link(table, columns)
    # Among thousands of columns some look good by chance, and choosing those would flatter the landmarks.
    clear = np.argsort(chances, kind="stable")[: min((chances < 0.01 / len(columns)).sum(), _ENCODED_COLUMNS // 2)]
    order = np.concatenate([clear, order[~np.isin(order, clear)]])
    return [columns[at] for at in np.sort(order[np.cumsum(widths[order]) <= _ENCODED_COLUMNS])]


def _chances_of_no_link(table: Table, columns: list[ColumnReading]) -> np.ndarray:
    """Each column's p value against the target, on ranks so that an outlier proves nothing. Text has none."""
    from scipy.stats import rankdata
    from sklearn.feature_selection import f_classif, f_regression

    rows = table.attributes.iloc[:SAMPLE_ROWS]
    labels = table.labels[:SAMPLE_ROWS]
    values = [np.zeros(len(rows)) if column.is_text else as_numbers(rows[column.name]) for column in columns]
    ranks = rankdata(np.nan_to_num(np.array(values), nan=-np.inf), axis=1).T
    chances = np.ones(len(columns))
    if (varies := np.ptp(ranks, axis=0) > 0).any():
        with np.errstate(divide="ignore", invalid="ignore"):
            test, target = (f_classif, labels) if table.class_counts else (f_regression, rankdata(labels))
            chances[varies] = test(ranks[:, varies], target)[1]
    return np.nan_to_num(chances, nan=1.0)


def _coded(labels: np.ndarray, classifies: bool) -> np.ndarray:
    return _frequent_codes(labels, _CLASSES) if classifies else _standardised(labels[:, None])[:, 0]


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
    return as_days(column) if column.dtype.kind == "M" else column.to_numpy()
