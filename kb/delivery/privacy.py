"""What a model's file may say of the rows that it learned from: no rare level, and no cell."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kb.characteristics.sample import as_numbers
from kb.steps.features import common_levels
from kb.types.card import Card
from kb.types.reading import ColumnReading, Reading

_MADE_UP_ROWS = 8
_DIGITS_OF_A_RANGE = 2
_MICROSECONDS_IN_A_DAY = 86_400e6


def drop_rare_levels(
    reading: Reading, rows: pd.DataFrame, people: np.ndarray | None = None, series: Sequence[str] = ()
) -> Reading:
    """The reading with only the levels that a model may learn. `people` is as in `Relation`.

    The columns that tell a panel's `series` apart keep all.
    """

    def trim_levels(column: ColumnReading) -> ColumnReading:
        if not column.levels or column.name in series:
            return column
        common = set(common_levels(rows[column.name], people))
        levels = tuple(level for level in column.levels if level in common)
        return replace(column, levels=levels, typical=column.typical if column.typical in common else None)

    return replace(reading, attributes=tuple(map(trim_levels, reading.attributes)))


def find_column_ranges(rows: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """For each column of numbers or dates, round numbers just below its least and just above its greatest value."""
    ranges = {}
    for name, column in rows.items():
        if column.dtype.kind in "fM" and len(values := as_numbers(column.dropna())):
            least = float(values.min())
            most = float(values.max())
            half_width = most / 2 - least / 2 or abs(most) or 1  # halves, so that it stays finite
            decimals = _DIGITS_OF_A_RANGE - 1 - math.floor(math.log10(half_width))
            step = 10.0**-decimals
            ends = (math.floor(least / step) * step, math.ceil(most / step) * step)
            ranges[str(name)] = (round(ends[0], decimals), round(ends[1], decimals))
    return ranges


def make_up_rows(reading: Reading, card: Card) -> dict[str, list]:
    """Rows drawn from the levels and the ranges, by column, so that they hold nobody's data."""
    random = np.random.RandomState(0)
    rows: dict[str, list] = {}
    for column in reading.attributes:
        if column.levels:
            rows[column.name] = [column.levels[at] for at in random.randint(len(column.levels), size=_MADE_UP_ROWS)]
        else:
            shares = random.uniform(size=_MADE_UP_ROWS)
            rows[column.name] = np.quantile(card.ranges.get(column.name, [0]), shares).tolist()
    return rows


def type_made_up_rows(made_up: Mapping[str, list], reading: Reading) -> pd.DataFrame:
    """The made-up rows as a pipeline takes them."""

    def type_values(column: ColumnReading) -> object:
        if column.levels:
            return pd.Categorical(made_up[column.name], column.levels)
        if column.is_text:
            return np.array(list(map(str, made_up[column.name])), dtype=object)
        values = np.array(made_up[column.name])
        return (values * _MICROSECONDS_IN_A_DAY).astype("datetime64[us]") if column.format.kind == "date" else values

    return pd.DataFrame({column.name: type_values(column) for column in reading.attributes})
