"""Detect drift: the columns whose distribution in later rows differs from that in training.

Each part of a column, such as the rows under a cut, gets Fisher's exact test. Related rows count for less, by their
design effect, and Bonferroni's correction covers all parts of all columns.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from kb.delivery.clusters import (
    cluster_size,
    correlation_between_steps,
    design_effect,
    intraclass_correlation,
    number_time_clusters,
)
from kb.delivery.histograms import Histogram
from kb.delivery.quantities import plain_values, restore_type
from kb.delivery.reference import Reference
from kb.reading.spelling import number_label
from kb.steps.splitting import Relation
from kb.types.evaluation import Drift
from kb.types.reading import ColumnReading
from solver.names import quoted

_FALSE_ALARMS = 0.05  # the most, for all columns together
_LEAST_SHIFT = 0.05  # a large table can prove a smaller one, which is no cause for alarm
_TIME_CLUSTERS = 8
_UNKNOWN_LEVELS = -2  # the index of their bin


def detect_drift(
    reference: Reference,
    columns: list[ColumnReading],
    rows: pd.DataFrame,
    relation: Relation,
    importances: Mapping[str, float],
) -> tuple[Drift, ...]:
    """A `Drift` for each column: first those that drifted and then the others, each by falling importance."""
    n_tests = sum(len(reference.histograms[column.name].parts()) for column in columns)
    found = []
    for column in columns:
        histogram = reference.histograms[column.name]
        bins = histogram.bins(column, rows[column.name])
        parts = histogram.parts()
        before = np.clip(parts @ histogram.shares, 0, 1)
        after = parts @ np.bincount(bins, minlength=histogram.n_bins) / len(bins)
        if histogram.levels:
            before = _expected_level_shares(before, after, histogram.novelty)
        n_before = reference.rows / design_effect(histogram.correlation, reference.cluster_size)
        n_after = len(bins) / _later_design_effect(reference, histogram, bins, relation)
        shifts = np.abs(after - before)
        is_clear = (_p_values(before, n_before, after, n_after) < _FALSE_ALARMS / n_tests) & (shifts >= _LEAST_SHIFT)
        at = int(np.argmax(shifts + is_clear))
        drift = Drift(
            column=column.name,
            shift=float(shifts[at]),
            drifted=bool(is_clear[at]),
            importance=importances[column.name],
            part=_describe_part(column, histogram, at),
            before=float(before[at]),
            after=float(after[at]),
        )
        found.append(drift)
    return tuple(sorted(found, key=lambda drift: (not drift.drifted, -drift.importance)))


def _expected_level_shares(before: np.ndarray, after: np.ndarray, novelty: float) -> np.ndarray:
    """The share of each bin to expect without drift, of shape (bins,), from those `before` and `after`.

    New rows always bring some unknown levels, up to the share `novelty`, at the cost of the rarer known ones.
    """
    expected = before.copy()
    expected[_UNKNOWN_LEVELS] = np.clip(after[_UNKNOWN_LEVELS], before[_UNKNOWN_LEVELS], novelty)
    other_levels = _UNKNOWN_LEVELS - 1
    expected[other_levels] = after[other_levels]  # selection bias inflates the shares of training's commonest
    return expected


def _later_design_effect(reference: Reference, histogram: Histogram, bins: np.ndarray, relation: Relation) -> float:
    """The design effect of the later rows: the greater of those by training's correlation and by their own."""
    if relation.times is not None:
        as_in_training = pd.factorize((relation.times - relation.times.min()) // (reference.stretch or 1))[0]
        expected = design_effect(histogram.correlation, cluster_size(as_in_training))
        expected += design_effect(histogram.same_time_correlation, cluster_size(pd.factorize(relation.times)[0])) - 1
        clusters = number_time_clusters(relation.times, _TIME_CLUSTERS)
        measure = correlation_between_steps
    elif relation.groups is not None:
        expected = design_effect(histogram.correlation, cluster_size(relation.groups))
        clusters = relation.groups
        measure = intraclass_correlation
    else:
        return design_effect(histogram.correlation, min(reference.cluster_size, len(bins)))
    own = max(measure(each, clusters) for each in histogram.memberships(bins))
    return min(max(expected, design_effect(own, cluster_size(clusters))), len(bins))


def _p_values(before: np.ndarray, n_before: float, after: np.ndarray, n_after: float) -> np.ndarray:
    """Each part's two-sided p-value, by Fisher's exact test on its shares of `n_before` and `n_after` rows."""
    earlier_rows = round(n_before)
    later_rows = round(n_after)
    later = np.round(after * later_rows)
    shape = (earlier_rows + later_rows, np.round(before * earlier_rows) + later, later_rows)
    is_fewer = after < before
    # The upper tail of a part is the lower tail of the rest.
    counts = np.where(is_fewer, later, later_rows - later)
    return 2 * hypergeom.cdf(counts, shape[0], np.where(is_fewer, shape[1], shape[0] - shape[1]), shape[2])


def _describe_part(column: ColumnReading, histogram: Histogram, at: int) -> str:
    if histogram.levels:
        return [*map(quoted, histogram.levels), "rarer levels", "unknown levels", "missing values"][at]
    if at == len(histogram.cuts):
        return "missing values"
    cut = histogram.cuts[at]
    if column.is_text:
        return f"under {int(np.ceil(cut))} characters"
    if column.format.kind == "number":
        return f"under {number_label(cut)}"
    text = plain_values(restore_type(np.array([cut]), column.format), column.format)[0]
    return f"{'before' if column.format.kind == 'date' else 'under'} {text.removesuffix(' 00:00:00')}"
