"""Which columns moved a row's prediction most. The model is a black box, so this serves any algorithm and any blend.

A column's effect is the row's prediction less its mean prediction over the column's training values. Two stand-in
values give that mean, weighted so that it is exact wherever the column's effect adds to those of the others. The model
is first probed on made-up rows, which finds the stand-ins and the few columns that are worth trying in a row.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kb.delivery.histograms import Histogram
from kb.delivery.quantities import restore_type
from kb.reading.roles import TEXT_DTYPE
from kb.types.reading import ColumnReading, Reading

_CANDIDATES = 7  # columns that are tried in a row, at two predictions each
_PROBED_ROWS = 8_000
_LEAST_BACKGROUND = 2
_MOST_BACKGROUND = 32
_SLICE_ROWS = 4_000
_ROUNDING = 1e-9  # of a prediction's size; a smaller effect is none

Predict = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True, eq=False)
class _ProbeValues:
    """The `cells` that a column is probed with: a typical value for each of the `bins`, whose `shares` sum to 1."""

    cells: Any
    bins: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class _ProbedColumn:
    """What probing has found of a column: its two stand-ins, and the first one's `weight`.

    `effect_size`, of shape (bins,), is how far a value of each bin usually moves a prediction.
    """

    stand_ins: tuple[Any, Any]
    weight: float
    effect_size: np.ndarray
    mean_effect_size: float


class Explainer:
    """Finds the reasons for a model's predictions. A row's reasons never depend on the other rows."""

    def __init__(self, predict: Predict, reading: Reading, histograms: Mapping[str, Histogram]) -> None:
        self._predict = predict
        self._columns = reading.attributes
        self._histograms = histograms
        values = [_choose_probe_values(column, histograms.get(column.name)) for column in self._columns]
        self._probed = list(map(self._summarise_probe, self._columns, values, self._probe(values)))

    def effects(
        self, rows: pd.DataFrame, predictions: np.ndarray, classes: np.ndarray | None, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The indices of each row's strongest columns, and their effects, both of shape (rows, up to `count`).

        The strongest comes first. `classes`, of shape (rows,), says which class's prediction is explained in each row.
        """

        def explained(given: np.ndarray) -> np.ndarray:
            return given if classes is None else given[np.arange(len(rows)), classes]

        own = explained(predictions)
        candidates = np.argsort(-self._expected_effect_sizes(rows), axis=1, kind="stable")[:, : max(count, _CANDIDATES)]
        weights = np.array([probed.weight for probed in self._probed])
        effects = np.zeros(candidates.shape)
        for slot, places in enumerate(candidates.T):
            first, second = (explained(self._predict(self._insert_stand_ins(rows, places, side))) for side in (0, 1))
            effects[:, slot] = weights[places] * (own - first) + (1 - weights[places]) * (own - second)
        effects[np.abs(effects) <= _ROUNDING * np.abs(own)[:, None]] = 0
        order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
        return np.take_along_axis(candidates, order, axis=1), np.take_along_axis(effects, order, axis=1)

    def importances(self, rows: pd.DataFrame) -> dict[str, float]:
        """By column, its share of all effects on the predictions. Text cannot be made up, so that of `rows` is used."""
        predictions = self._predict(rows)
        effect_sizes = {}
        for place, (column, probed) in enumerate(zip(self._columns, self._probed, strict=True)):
            effect_sizes[column.name] = probed.mean_effect_size
            if column.is_text:
                without = self._predict(self._insert_stand_ins(rows, np.full(len(rows), place), 0))
                effect_sizes[column.name] = float(np.abs(predictions - without).mean())
        total = sum(effect_sizes.values()) or 1
        return {name: effect_size / total for name, effect_size in effect_sizes.items()}

    def _expected_effect_sizes(self, rows: pd.DataFrame) -> np.ndarray:
        """How far each cell is expected to move its row's prediction, of shape (rows, columns)."""
        effect_sizes = np.zeros((len(rows), len(self._columns)))
        for place, (column, probed) in enumerate(zip(self._columns, self._probed, strict=True)):
            if column.is_text:
                effect_sizes[:, place] = np.where(rows[column.name].isna(), 0, np.inf)
            elif histogram := self._histograms.get(column.name):
                effect_sizes[:, place] = probed.effect_size[histogram.bins(column, rows[column.name])]
        return effect_sizes

    def _insert_stand_ins(self, rows: pd.DataFrame, places: np.ndarray, side: int) -> pd.DataFrame:
        """The rows, each with stand-in number `side` in the column whose index `places` has for it."""
        cells = {name: column.array for name, column in rows.items()}
        for place in np.unique(places):
            name = self._columns[place].name
            cells[name] = cells[name].copy()
            cells[name][places == place] = self._probed[place].stand_ins[side]
        return pd.DataFrame(cells, index=rows.index)

    def _probe(self, values: list[_ProbeValues]) -> list[np.ndarray]:
        """For each column, the predictions for the same made-up rows with each of its values put in.

        Each array has the shape (values, made-up rows · outputs).
        """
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

    def _summarise_probe(self, column: ColumnReading, values: _ProbeValues, predictions: np.ndarray) -> _ProbedColumn:
        from_first = predictions - predictions[0]  # so that a column that changes nothing gives exact zeros
        effects = from_first - values.shares @ from_first
        probed_sizes = np.abs(effects).mean(axis=1)
        histogram = self._histograms.get(column.name)
        # A bin without a value may do anything.
        effect_size = np.full(histogram.n_bins if histogram else 1, probed_sizes.max())
        effect_size[values.bins] = probed_sizes
        low, high, weight = _choose_stand_ins(effects, values.shares)
        return _ProbedColumn(
            (values.cells[low], values.cells[high]), weight, effect_size, float(values.shares @ probed_sizes)
        )


def _choose_stand_ins(effects: np.ndarray, shares: np.ndarray) -> tuple[int, int, float]:
    """The indices of a typical value on either side of the mean effect, and the first one's weight.

    At that weight their effects cancel. `effects` has a row for each value, and `shares` the shape (values,).
    """
    main_direction = np.linalg.svd(effects * np.sqrt(shares)[:, None], full_matrices=False)[2][0]
    along = effects @ main_direction
    sides = [np.flatnonzero(along < 0), np.flatnonzero(along > 0)]
    if not all(map(len, sides)):
        commonest = int(shares.argmax())
        return commonest, commonest, 1.0
    low, high = (side[_find_typical(along[side], shares[side])] for side in sides)
    return int(low), int(high), float(along[high] / (along[high] - along[low]))


def _find_typical(effects: np.ndarray, shares: np.ndarray) -> int:
    """The index of the effect nearest to their mean. Of equals it is the first, however this processor rounds."""
    distances = np.abs(effects - np.average(effects, weights=shares))
    return int(np.argmax(distances <= distances.min() + _ROUNDING * np.abs(effects).max()))


def _choose_probe_values(column: ColumnReading, histogram: Histogram | None) -> _ProbeValues:
    """The values to probe a column with, typed as a pipeline takes them. A text has only the missing value."""
    if column.is_text:
        return _ProbeValues(pd.array([None], TEXT_DTYPE), np.zeros(1, dtype=int), np.ones(1))
    histogram = histogram or Histogram(shares=(1.0,))
    known = histogram.levels or histogram.values
    bins = np.array([*range(len(known)), len(histogram.shares) - 1])
    shares = np.take(histogram.shares, bins) if known else np.ones(1)
    if histogram.levels:
        cells = pd.Categorical([*histogram.levels, None], column.levels)
    else:
        cells = np.array([*histogram.values, np.nan])
        cells = restore_type(cells, column.format).astype("datetime64[us]") if column.format.kind == "date" else cells
    return _ProbeValues(cells[shares > 0], bins[shares > 0], shares[shares > 0] / shares.sum())
