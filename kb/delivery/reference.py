"""What a model keeps of its training and its test, for reasons, ranges and a later review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kb.delivery.bins import round_to_spread
from kb.delivery.clusters import cluster_size, number_time_clusters
from kb.delivery.histograms import Histogram, build_histogram
from kb.delivery.leads import BacktestedLead
from kb.delivery.ranges import ErrorModel, fit_error_model
from kb.delivery.sure_rows import measure_sure_levels
from kb.delivery.training_rows import Checksum, RowFilter, RowSketch, build_row_filters
from kb.trials.baselines import best_constant, predict_baseline
from kb.trials.cross_validation import CrossValidation
from kb.trials.measurements import range_widening
from kb.trials.rows import Rows
from kb.types.fairness import Grouping
from kb.types.predictions import SureLevel
from kb.types.reading import CellFormat, ColumnReading, Reading

_STRETCHES = 10
_MOST_CELLS = 2_000_000  # of a large table only the first rows are summed up, which are a random sample
_LEAST_SAMPLE = 2_000


@dataclass(frozen=True)
class Reference:
    """A summary of a model's training rows and of its test, which holds no row.

    The `histograms` are of `rows` training rows, in clusters of `cluster_size`, each of which spans `stretch` in time.
    `fingerprint` finds the consultation again, whatever it is called by then. The constant `baseline_prediction` got
    `baseline_score` on the `tested_rows` that the card's expected score comes from. That score's range is wider than
    its own error by the factor `range_widening`. `is_never_negative`, `is_whole` and `target` describe a target of
    numbers.
    `checksum`, and `row_filters` or else `row_sketch`, keep the training rows out of a review.
    A model in time order has `backtests`.
    """

    histograms: Mapping[str, Histogram]
    rows: int
    cluster_size: float = 1.0
    stretch: float | None = None
    is_never_negative: bool = False
    is_whole: bool = False
    target: Histogram | None = None
    fingerprint: str | None = None
    baseline_prediction: tuple[float, ...] = ()
    baseline_score: float | None = None
    tested_rows: int = 0
    range_widening: float = 1.0
    errors: ErrorModel | None = None
    checksum: Checksum | None = None
    row_filters: tuple[RowFilter, ...] = ()
    row_sketch: RowSketch | None = None
    backtests: BacktestedLead | None = None
    sure_levels: tuple[SureLevel, ...] = ()  # of a classifier that gives probabilities
    groupings: tuple[Grouping, ...] = ()  # of the protected columns

    def bins(self, reading: Reading, rows: pd.DataFrame, names: Sequence[str]) -> dict[str, np.ndarray]:
        """For each of the named columns, its rows' bin numbers, with shape (rows,)."""
        columns = {column.name: column for column in reading.attributes}
        return {name: self.histograms[name].bins(columns[name], rows[name]) for name in names}


def summarise_rows(rows: Rows, reading: Reading) -> Reference:
    """The reference of training rows. `reading` is the model's, which has no rare levels."""
    is_amount = not rows.n_classes
    sample = rows.take(np.arange(min(len(rows), max(_MOST_CELLS // len(reading.attributes), _LEAST_SAMPLE))))
    time_column = [rows.order.column] if rows.order else []  # a row that is given a later time is still no new one
    row_filters = () if rows.cells else build_row_filters(rows.attributes.drop(columns=time_column))
    clusters = None
    stretch = None
    if (times := sample.relation.times) is not None:
        clusters = number_time_clusters(times, _STRETCHES)
        stretch = float(np.ptp(times)) / max(int(clusters.max()), 1)
    elif sample.relation.groups is not None:
        clusters = pd.factorize(sample.relation.groups)[0]
    histograms = {
        column.name: build_histogram(column, sample.attributes[column.name], clusters, times, sample.relation.people)
        for column in reading.attributes
        if column.levels or sample.attributes[column.name].dtype != "category"  # else all its levels are rare
    }
    return Reference(
        histograms=histograms,
        rows=len(sample),
        cluster_size=1.0 if clusters is None else cluster_size(clusters),
        stretch=stretch,
        is_never_negative=is_amount and bool(rows.labels.min() >= 0),
        is_whole=is_amount and bool((rows.labels == np.floor(rows.labels)).all()),
        target=build_target_histogram(sample.labels) if is_amount else None,
        checksum=Checksum.of(rows.attributes),
        row_filters=row_filters,
        row_sketch=None if row_filters or rows.order else RowSketch.of(rows.attributes),
        groupings=rows.groupings,
    )


def build_target_histogram(labels: np.ndarray) -> Histogram:
    """The histogram of a target of numbers, by which a refresh notices a change of its unit."""
    return build_histogram(ColumnReading("", 0, CellFormat("number")), pd.Series(labels), None, None)


def add_held_out_errors(reference: Reference, reading: Reading, validation: CrossValidation) -> Reference:
    """The reference with the baseline and the errors of a model's test. Without its predictions there are no ranges."""
    metric = validation.goal
    problem = replace(validation.problem, naive=[])  # a naive forecast needs training rows, which a model does not keep
    baseline_score = predict_baseline(problem, metric).score(metric)
    constant = best_constant(metric, problem.rows, np.arange(len(problem.rows)))
    if metric.loss.quantile is not None:  # a quantile is some row's own value
        constant = np.array(round_to_spread(float(constant), float(problem.rows.labels.std())))
    places, first = np.unique(problem.test_places, return_index=True)  # a small table's rows are tested twice
    reference = replace(
        reference,
        baseline_prediction=tuple(constant.ravel().tolist()),
        baseline_score=baseline_score if np.isfinite(baseline_score) else None,
        tested_rows=len(places),
        range_widening=range_widening(problem),
    )
    if problem.rows.cells or not validation.held_out:  # a panel has ranges of its own
        return reference
    tested = problem.scored_rows(validation.held_out, metric)
    if problem.rows.n_classes:
        return replace(reference, sure_levels=measure_sure_levels(tested.take(first)))
    tested = tested.take(first[: reference.rows])
    names = [name for name in reference.histograms if name != problem.split.column]
    bins = reference.bins(reading, problem.rows.attributes.iloc[places[: reference.rows]], names)
    binnings = {name: (bins[name], reference.histograms[name].n_bins) for name in names}
    return replace(reference, errors=fit_error_model(tested.truth, tested.predictions, tested.blocks, binnings))
