"""Which columns moved a row's answer most. The model is a black box, so this serves any algorithm and any blend.

A column's effect is the row's answer less its mean answer with the column's training values in its place. Two stand-ins
give that mean, weighted so that it is exact wherever the column's effect adds to those of the others. The model is
first probed on made-up rows, which finds the stand-ins and tells which few columns are worth asking about in a row.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kb.delivery.histograms import Histogram
from kb.delivery.quantities import typed_amounts
from kb.reading.roles import TEXT_DTYPE
from kb.types.reading import ColumnReading, Reading

_CANDIDATES = 7  # columns that are asked about in a row, for two answers each
_PROBED_ROWS = 8_000
_LEAST_BACKGROUND = 2
_MOST_BACKGROUND = 32
_SLICE_ROWS = 4_000
_ROUNDING = 1e-9  # of an answer's size; a smaller effect is none

Predict = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True, eq=False)
class _Values:
    """Those that a column is probed with: a typical one for each of these `bins`, with its share of them."""

    cells: Any
    bins: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class _Probed:
    """A column's two stand-ins, the first one's weight, and how far a value of each bin usually moves an answer."""

    stand_ins: tuple[Any, Any]
    weight: float
    reach: np.ndarray
    mean_reach: float


class Explainer:
    """A row's reasons depend on that row and the model alone, never on the other rows."""

    def __init__(self, predictions: Predict, reading: Reading, histograms: Mapping[str, Histogram]) -> None:
        self._predict = predictions
        self._columns = reading.attributes
        self._histograms = histograms
        values = [_values(column, histograms.get(column.name)) for column in self._columns]
        self._probed = list(map(self._summed_up, self._columns, values, self._probe(values)))

    def effects(
        self, rows: pd.DataFrame, predictions: np.ndarray, classes: np.ndarray | None, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the places of up to `count` columns, the strongest first, and their effects.

        `classes` says for each row which class's answer is explained.
        """

        def explained(given: np.ndarray) -> np.ndarray:
            return given if classes is None else given[np.arange(len(rows)), classes]

        own = explained(predictions)
        candidates = np.argsort(-self._reaches(rows), axis=1, kind="stable")[:, : max(count, _CANDIDATES)]
        weights = np.array([probed.weight for probed in self._probed])
        effects = np.zeros(candidates.shape)
        for slot, places in enumerate(candidates.T):
            first, second = (explained(self._predict(self._replaced(rows, places, side))) for side in (0, 1))
            effects[:, slot] = weights[places] * (own - first) + (1 - weights[places]) * (own - second)
        effects[np.abs(effects) <= _ROUNDING * np.abs(own)[:, None]] = 0
        order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
        return np.take_along_axis(candidates, order, axis=1), np.take_along_axis(effects, order, axis=1)

    def importances(self, rows: pd.DataFrame) -> dict[str, float]:
        """Each column's share of all that moves the answers. No text can be made up, so that of `rows` is used."""
        predictions = self._predict(rows)
        reaches = {}
        for place, (column, probed) in enumerate(zip(self._columns, self._probed, strict=True)):
            reaches[column.name] = probed.mean_reach
            if column.is_text:
                without = self._predict(self._replaced(rows, np.full(len(rows), place), 0))
                reaches[column.name] = float(np.abs(predictions - without).mean())
        total = sum(reaches.values()) or 1
        return {name: reach / total for name, reach in reaches.items()}

    def _reaches(self, rows: pd.DataFrame) -> np.ndarray:
        reaches = np.zeros((len(rows), len(self._columns)))
        for place, (column, probed) in enumerate(zip(self._columns, self._probed, strict=True)):
            if column.is_text:
                reaches[:, place] = np.where(rows[column.name].isna(), 0, np.inf)
            elif histogram := self._histograms.get(column.name):
                reaches[:, place] = probed.reach[histogram.bins(column, rows[column.name])]
        return reaches

    def _replaced(self, rows: pd.DataFrame, places: np.ndarray, side: int) -> pd.DataFrame:
        """The rows, each with a stand-in in the column at its place."""
        cells = {name: column.array for name, column in rows.items()}
        for place in np.unique(places):
            name = self._columns[place].name
            cells[name] = cells[name].copy()
            cells[name][places == place] = self._probed[place].stand_ins[side]
        return pd.DataFrame(cells, index=rows.index)

    def _probe(self, values: list[_Values]) -> list[np.ndarray]:
        """For each column, a line for each of its values: the answers to the same made-up rows with that value."""
        counts = [len(each.shares) for each in values]
        n_background = int(np.clip(_PROBED_ROWS // sum(counts), _LEAST_BACKGROUND, _MOST_BACKGROUND))
        random = np.random.RandomState(0)
        backgrounds = [random.choice(len(each.shares), n_background, p=each.shares) for each in values]
        varied = np.repeat(np.repeat(np.arange(len(values)), counts), n_background)
        taken = np.repeat(np.concatenate([np.arange(count) for count in counts]), n_background)
        predictions = []
        for start in range(0, len(varied), _SLICE_ROWS):
            rows = np.arange(start, min(start + _SLICE_ROWS, len(varied)))
            cells = {}
            for place, column in enumerate(self._columns):
                picks = np.where(varied[rows] == place, taken[rows], backgrounds[place][rows % n_background])
                cells[column.name] = values[place].cells.take(picks)
            predictions.append(self._predict(pd.DataFrame(cells)))
        return np.split(np.concatenate(predictions).reshape(sum(counts), -1), np.cumsum(counts)[:-1])

    def _summed_up(self, column: ColumnReading, values: _Values, predictions: np.ndarray) -> _Probed:
        from_first = predictions - predictions[0]  # so that a column that changes nothing gives exact zeros
        effects = from_first - values.shares @ from_first
        own_reach = np.abs(effects).mean(axis=1)
        histogram = self._histograms.get(column.name)
        reach = np.full(histogram.n_bins if histogram else 1, own_reach.max())  # a bin without a value may do anything
        reach[values.bins] = own_reach
        low, high, weight = _two_points(effects, values.shares)
        return _Probed((values.cells[low], values.cells[high]), weight, reach, float(values.shares @ own_reach))


def _two_points(effects: np.ndarray, shares: np.ndarray) -> tuple[int, int, float]:
    """A typical value from either side of the mean effect, and the first one's weight, at which the two cancel."""
    main_direction = np.linalg.svd(effects * np.sqrt(shares)[:, None], full_matrices=False)[2][0]
    along = effects @ main_direction
    sides = [np.flatnonzero(along < 0), np.flatnonzero(along > 0)]
    if not all(map(len, sides)):
        commonest = int(shares.argmax())
        return commonest, commonest, 1.0
    low, high = (side[np.abs(along[side] - np.average(along[side], weights=shares[side])).argmin()] for side in sides)
    return int(low), int(high), float(along[high] / (along[high] - along[low]))


def _values(column: ColumnReading, histogram: Histogram | None) -> _Values:
    """The values, typed as a pipeline takes them. Where training left none, as of a text, there is only the gap."""
    if column.is_text:
        return _Values(pd.array([None], TEXT_DTYPE), np.zeros(1, dtype=int), np.ones(1))
    histogram = histogram or Histogram(shares=(1.0,))
    known = histogram.levels or histogram.values
    bins = np.array([*range(len(known)), len(histogram.shares) - 1])
    shares = np.take(histogram.shares, bins) if known else np.ones(1)
    if histogram.levels:
        cells = pd.Categorical([*histogram.levels, None], column.levels)
    else:
        cells = np.array([*histogram.values, np.nan])
        cells = typed_amounts(cells, column.format).astype("datetime64[us]") if column.format.kind == "date" else cells
    return _Values(cells[shares > 0], bins[shares > 0], shares[shares > 0] / shares.sum())
