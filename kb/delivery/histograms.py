"""How a column's values were distributed in training, in bins of several rows, so that it holds nobody's row."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kb.characteristics.sample import as_numbers
from kb.delivery.bins import bin_numbers, choose_bin_edges, typical_value
from kb.delivery.clusters import correlation_at_a_time, correlation_between_steps, intraclass_correlation
from kb.steps.features import LEAST_ROWS, count_people, level_codes
from kb.types.reading import ColumnReading

_MOST_LEVELS = 30
_STORED_DECIMALS = 6
_LEAST_TELLING_SHARE = 0.05  # a rarer part's correlation within clusters is mostly noise


@dataclass(frozen=True)
class Histogram:
    """One column's distribution. `shares` has the share of the rows in each bin; the last bin is the missing values.

    Numbers, dates as days and a text's length are binned by `cuts`, and `values` has a typical one for each bin. Of a
    symbolic column, each of the commonest `levels` is a bin. Then come the other known levels, and the unknown.
    `novelty` is the share of unknown levels to expect in new rows, and `correlation` is that within a cluster.
    Rows of one time have the `same_time_correlation` on top of that.
    """

    shares: tuple[float, ...] = ()
    cuts: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    novelty: float = 0.0
    correlation: float = 0.0
    same_time_correlation: float = 0.0

    @property
    def n_bins(self) -> int:
        return len(self.levels) + 3 if self.levels else len(self.cuts) + 2

    def bins(self, column: ColumnReading, cells: pd.Series) -> np.ndarray:
        """Each cell's bin number, with shape (rows,)."""
        if not self.levels:
            return bin_numbers(_amounts(column, cells), self.cuts)
        other = len(self.levels)
        known = list(dict.fromkeys([*self.levels, *column.levels]))
        codes = level_codes(cells, known, missing=-1, unseen=-2).astype(int)
        return np.select([codes == -1, codes == -2], [other + 2, other + 1], np.minimum(codes, other))

    def parts(self) -> np.ndarray:
        """A mask of shape (parts, bins) of the sets of bins whose shares are watched for drift.

        For levels, each bin is a part. For numbers, all bins below a cut are one, and the missing values are another.
        """
        single = np.eye(self.n_bins, dtype=bool)
        if self.levels:
            return single
        return np.vstack([np.tri(len(self.cuts), self.n_bins, dtype=bool), single[-1]])

    def memberships(self, bins: np.ndarray) -> list[np.ndarray]:
        """For each part that is neither rare nor nearly all, or else for every part: 1 for its rows, else 0."""
        members = [part[bins].astype(float) for part in self.parts()]
        return [each for each in members if _LEAST_TELLING_SHARE <= each.mean() <= 1 - _LEAST_TELLING_SHARE] or members


def build_histogram(
    column: ColumnReading,
    cells: pd.Series,
    clusters: np.ndarray | None,
    times: np.ndarray | None,
    people: np.ndarray | None = None,
) -> Histogram:
    """The histogram of a column whose reading has no rare levels. Independent rows have no `clusters`.

    With `times`, the clusters are consecutive stretches of those. `people` is as in `Relation`.
    """
    if column.levels:
        counts = cells.value_counts()
        commonest = sorted(column.levels, key=lambda level: -counts[level])[:_MOST_LEVELS]
        histogram = Histogram(
            levels=tuple(commonest), novelty=round(_novelty(cells, clusters, people), _STORED_DECIMALS)
        )
    else:
        amounts = _amounts(column, cells)
        known = amounts[~np.isnan(amounts)]
        cuts = choose_bin_edges(known)
        places = bin_numbers(known, cuts)
        values = [typical_value(known[places == at]) for at in range(len(cuts) + 1) if len(known) >= LEAST_ROWS]
        histogram = Histogram(cuts=cuts, values=tuple(values))
    bins = histogram.bins(column, cells)
    shares = np.bincount(bins, minlength=histogram.n_bins) / len(bins)
    correlation = 0.0
    same_time = 0.0
    if clusters is not None:
        members = histogram.memberships(bins)
        measure = intraclass_correlation if times is None else correlation_between_steps
        correlation = max(measure(each, clusters) for each in members)
        same_time = 0.0 if times is None else max(correlation_at_a_time(each, clusters, times) for each in members)
    return replace(
        histogram,
        shares=tuple(shares.round(_STORED_DECIMALS).tolist()),
        correlation=round(correlation, _STORED_DECIMALS),
        same_time_correlation=round(same_time, _STORED_DECIMALS),
    )


def _amounts(column: ColumnReading, cells: pd.Series) -> np.ndarray:
    """The numbers to bin, with shape (rows,): a number itself, a date in days, or a text's length."""
    if column.is_text:
        return np.array([len(cell) if isinstance(cell, str) else np.nan for cell in cells.tolist()], dtype=float)
    return as_numbers(cells)


def _novelty(cells: pd.Series, clusters: np.ndarray | None, people: np.ndarray | None) -> float:
    """The share of the rows whose level would be unknown had their own cluster been left out, after Good and Turing."""

    def count_alike(codes: np.ndarray) -> np.ndarray:
        return count_people(codes, codes.max() + 1, people)[codes]

    codes = cells.cat.codes.to_numpy().astype(int) + 1  # missing values get 0
    in_own = 1 if clusters is None else count_alike(pd.factorize(clusters * (codes.max() + 1) + codes)[0])
    return float(np.mean((codes > 0) & (count_alike(codes) - in_own < LEAST_ROWS)))
