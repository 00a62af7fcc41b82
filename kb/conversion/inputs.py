"""The graph's inputs, one for each column, and what the reader makes of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from kb.conversion.graph import Graph, Tensor, as_columns, where
from kb.conversion.spellings import MISSING_CODE, spelled_codes
from kb.types.reading import CellFormat, Reading

SECONDS_IN_A_DAY = 86_400
MICROSECONDS_IN_A_SECOND = 1e6
MICROSECONDS_IN_A_DAY = SECONDS_IN_A_DAY * MICROSECONDS_IN_A_SECOND
_MIDNIGHT = float(np.datetime64("1900-01-01", "s").astype(int))  # of the day on which the reader puts a time of day
_CLOCK_FIELDS = ("%H", "%I")


class Inputs:
    """`levels` has those of each symbolic column. Its codes are their indices, then missing, then unknown.

    `thresholds` collects the values of each other column at which a prediction jumps, with times in days.
    """

    def __init__(self, reading: Reading, learned_levels: Mapping[str, Sequence[str]]) -> None:
        self.columns = {column.name: column for column in (*reading.attributes, *filter(None, [reading.group]))}
        self.graph = Graph(self.columns)
        self.levels = {
            name: list(dict.fromkeys([*column.levels, *learned_levels.get(name, ())]))
            for name, column in self.columns.items()
            if column.levels or column.is_text or name in learned_levels
        }
        self.spellings = {name: spelled_codes(self.columns[name], levels) for name, levels in self.levels.items()}
        self.thresholds: dict[str, list[np.ndarray]] = defaultdict(list)
        self._given = {
            name: self.graph.add_input(name, object if name in self.levels else float) for name in self.columns
        }
        self._codes: dict[str, Tensor] = {}

    def codes(self, name: str) -> Tensor:
        """A symbolic column's code for each row. If training had no missing value, one gets the typical level."""
        if name not in self._codes:
            spellings = self.spellings[name]
            n_levels = len(self.levels[name])
            typical = self.columns[name].typical
            for_missing = self.levels[name].index(typical) if isinstance(typical, str) else n_levels
            self._codes[name] = self.graph.add(
                "LabelEncoder",
                [self._given[name]],
                np.int64,
                keys_strings=list(spellings),
                values_int64s=[for_missing if code == MISSING_CODE else code for code in spellings.values()],
                default_int64=n_levels + 1,
            )
        return self._codes[name]

    def places(self, name: str, levels: Sequence[str], missing: float, unseen: float) -> np.ndarray:
        """For each of a column's codes, its place among these levels."""
        place = {level: at for at, level in enumerate(levels)}
        return np.array([*(place.get(level, unseen) for level in self.levels[name]), missing, unseen])

    def numbers(self, names: Sequence[str]) -> Tensor:
        """A matrix of these columns, with dates and durations in days."""
        vectors = [
            self._given[name] if self.columns[name].format.kind == "number" else self._days(name) for name in names
        ]
        return _with_stand_ins(as_columns(vectors), self._typical(names))

    def microseconds(self, names: Sequence[str]) -> Tensor:
        """A matrix of these dates, counted from 1970."""
        stamps = _in_microseconds(as_columns([self._seconds(name) for name in names]))
        return _with_stand_ins(stamps, np.round(self._typical(names) * MICROSECONDS_IN_A_DAY))

    def _days(self, name: str) -> Tensor:
        return _in_microseconds(self._seconds(name)) / MICROSECONDS_IN_A_DAY

    def _seconds(self, name: str) -> Tensor:
        return self._given[name] + origin_of(self.columns[name].format)

    def _typical(self, names: Sequence[str]) -> np.ndarray:
        return np.array([self.columns[name].typical for name in names], dtype=float)


def origin_of(form: CellFormat) -> float:
    """The moment that such an input counts from, in seconds since 1970. It is 0 but for a time of day."""
    is_on_a_clock = [each.startswith(_CLOCK_FIELDS) and "%d" not in each for each in form.date_formats]
    return _MIDNIGHT if form.kind == "date" and is_on_a_clock and all(is_on_a_clock) else 0.0


def _in_microseconds(seconds: Tensor) -> Tensor:
    return (seconds * MICROSECONDS_IN_A_SECOND).apply("Round")


def _with_stand_ins(values: Tensor, typical: np.ndarray) -> Tensor:
    """The values, with each column's typical one or NaN for a missing value. An infinity counts as missing."""
    return where(values.apply("Abs") < np.inf, values, typical)
