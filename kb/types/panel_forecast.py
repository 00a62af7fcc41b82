"""What is asked of a forecast of series, and the forecast: each series' coming periods, and their totals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kb.types.card import Card
from kb.types.estimates import COVERAGE
from kb.types.predictions import PredictOptions
from solver.errors import Note

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

AMOUNTS = ("prediction", "low", "high")


@dataclass(frozen=True, eq=False)
class ForecastOptions:
    """`future` is a file or a frame with the known-ahead columns. Ranges hold the share `coverage` of outcomes.

    There are totals for each value of each column in `total_by`.
    """

    future: object = None
    coverage: float = COVERAGE
    total_by: Sequence[str] = ()

    def __post_init__(self) -> None:
        PredictOptions(coverage=self.coverage)  # which refuses what is no share


@dataclass(frozen=True)
class Total:
    """The sum of `n_values` coming values, with its range. `by` says which; it is empty for the grand total.

    `before` is the same series' sum over as many of the latest periods.
    """

    by: Mapping[str, str]
    prediction: float
    low: float
    high: float
    n_values: int
    before: float | None = None


@dataclass(frozen=True, eq=False)
class Course:
    """One series, or the sum of all, over time, and its `total` over the horizon.

    `history` has the shape (periods,), with NaN for missing values. The other arrays have the shape (steps,).
    """

    total: Total
    history: np.ndarray
    predictions: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class PanelForecast:
    """The coming periods of each series that goes on. `forecasts` and `totals` give it as pandas frames.

    `overall` is the sum of all `series`. `group_totals` are those that were asked for, beside the grand total.
    `past_times` and `times` name the periods of the history and the coming ones, in ISO 8601. A `period` is such as
    "week". With `is_share` the target is a share, whose mean says more than its sum. `card` is the model's.
    """

    time_column: str
    series_columns: tuple[str, ...]
    period: str
    past_times: Sequence[str]
    times: Sequence[str]
    series: Sequence[Course]
    overall: Course
    group_totals: Sequence[Total]
    coverage: float
    is_share: bool
    card: Card
    notes: tuple[Note, ...] = ()

    def __repr__(self) -> str:
        span = f"{self.times[0]} to {self.times[-1]}"
        return f"<METAL forecast of {self.card.target!r}: {len(self.series):,} series, {span}>"

    @property
    def forecasts(self) -> pd.DataFrame:
        """A row for each series and period: the series' columns as text, the time, `prediction`, `low` and `high`."""
        import pandas as pd

        header, rows = self.tabulate_periods()
        frame = pd.DataFrame(rows, columns=header)
        time = header[len(self.series_columns)]
        is_dated = self.card.split and self.card.split.is_dated
        frame[time] = pd.to_datetime(frame[time]) if is_dated else pd.to_numeric(frame[time])
        return frame

    @property
    def totals(self) -> pd.DataFrame:
        """A row for each total, the grand total first. A column that a total is not split by has a missing value."""
        import pandas as pd

        header, rows = self.tabulate_totals()
        return pd.DataFrame(rows, columns=header)

    def tabulate_periods(self) -> tuple[list[str], list[tuple]]:
        """The header and the rows of `forecasts`, as plain values."""
        rows = [
            (*course.total.by.values(), *cells)
            for course in self.series
            for cells in zip(
                self.times, course.predictions.tolist(), course.lows.tolist(), course.highs.tolist(), strict=True
            )
        ]
        return _head_amounts([*self.series_columns, self.time_column]), rows

    def tabulate_totals(self) -> tuple[list[str], list[tuple]]:
        """The header and the rows of `totals`, as plain values."""
        columns = list(dict.fromkeys(name for total in self.group_totals for name in total.by))
        rows = [
            (*map(total.by.get, columns), total.prediction, total.low, total.high)
            for total in (self.overall.total, *self.group_totals)
        ]
        return _head_amounts(columns), rows


def _head_amounts(columns: Sequence[str]) -> list[str]:
    """A header of these columns and then the amounts. A column that has an amount's name is marked."""
    return [*(f"{name} (column)" if name in AMOUNTS else name for name in columns), *AMOUNTS]
