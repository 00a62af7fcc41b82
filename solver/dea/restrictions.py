"""Preferences as linear inequalities on the weights of one table's columns."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from solver.dea.columns import Columns
from solver.dea.preferences import Restriction, TradeOff
from solver.dea.ranker import Ranker

# Trade-offs are priced in points of quality.
POINT = 0.01


@dataclass(frozen=True)
class WeightRestrictions:
    """matrix @ weights >= least. `sources` has the text of the preference behind each row."""

    matrix: np.ndarray
    least: np.ndarray
    sources: tuple[str, ...]
    dropped: tuple[str, ...] = ()

    @property
    def preferences(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.sources))

    def only(self, preferences: Collection[str]) -> "WeightRestrictions":
        rows = [row for row, source in enumerate(self.sources) if source in preferences]
        return WeightRestrictions(self.matrix[rows], self.least[rows], tuple(self.sources[row] for row in rows))


def build_restrictions(ranker: Ranker, columns: Columns) -> WeightRestrictions:
    """A preference that names a dropped criterion is dropped with it."""
    rows: list[tuple[str, np.ndarray, float]] = []
    dropped = []
    for restriction in ranker.restrictions:
        if any(criterion in columns.dropped for criterion in restriction.criteria):
            dropped.append(restriction.text)
        else:
            rows += [(restriction.text, row, least) for row, least in _restriction_rows(restriction, columns)]
    quality = ranker.quality_criterion
    for text, trade_off in zip(ranker.trade, ranker.trade_offs, strict=True):
        if quality is None or quality in columns.dropped or trade_off.criterion in columns.dropped:
            dropped.append(text)
        else:
            rows += [(text, row, 0.0) for row in _trade_off_rows(trade_off, quality, columns)]
    matrix = np.array([row for _, row, _ in rows]).reshape(len(rows), len(columns.owners))
    least = np.array([least for _, _, least in rows])
    # Each row is divided by its largest entry, so that one tolerance suits all rows.
    largest = np.abs(matrix).max(axis=1, initial=np.finfo(float).tiny)
    sources = tuple(source for source, _, _ in rows)
    return WeightRestrictions(matrix / largest[:, None], least / largest, sources, tuple(dropped))


def _restriction_rows(restriction: Restriction, columns: Columns) -> Iterator[tuple[np.ndarray, float]]:
    """Σ coefficient·weight >= least, where the weight of a Cook-coded criterion is the sum over its columns."""
    for inequality in restriction.inequalities:
        coefficients = dict(inequality.terms)
        row = np.array([coefficients.get(owner, 0.0) for owner in columns.owners])
        yield row * columns.to_model_weight, inequality.least


def _trade_off_rows(trade_off: TradeOff, quality: str, columns: Columns) -> Iterator[np.ndarray]:
    """low·POINT <= (weight/scale) / (quality's weight/scale) <= high·POINT, for each step of a Cook-coded criterion."""
    quality_column = columns.owners.index(quality)
    own = columns.of(trade_off.criterion)
    steps = np.diff(columns.levels[trade_off.criterion]) if trade_off.criterion in columns.levels else [1.0]
    for column, step in zip(own, steps, strict=True):
        one_point = POINT * step * columns.scale[column] / columns.scale[quality_column]
        for side, points in ((1.0, trade_off.low), (-1.0, trade_off.high)):
            row = np.zeros(len(columns.owners))
            row[column] = side
            row[quality_column] = -side * points * one_point
            yield row
