"""What a model keeps of its training and its test, for reasons, ranges and a later review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kb.delivery.bins import rounded_to_spread
from kb.delivery.clusters import cluster_size, stretches
from kb.delivery.histograms import Histogram, histogram_of
from kb.delivery.ranges import ErrorModel, error_model
from kb.delivery.training_rows import Checksum
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.trials.rows import Rows
from kb.trials.scoring import Tested, baseline_goal, baseline_of, for_later_luck, single_answer
from kb.types.metrics import Metric
from kb.types.reading import Reading

_STRETCHES = 10
_MOST_CELLS = 2_000_000  # of a large table only the first rows are summed up, which are a random sample
_LEAST_SAMPLE = 2_000


@dataclass(frozen=True)
class Reference:
    """The `histograms` are of `rows` training rows, in clusters of `cluster_size`, which in time last for `stretch`.

    `fingerprint` finds the consultation again, whatever it is called by then. `single_answer` is the baseline's. It
    got `single_score` on the `tested_rows` that the promise was taken on. The promise's range is wider than its own
    error by the `range_widening`.
    `is_never_negative` and `is_whole` tell of a target of amounts.
    """

    histograms: Mapping[str, Histogram]
    rows: int
    cluster_size: float = 1.0
    stretch: float | None = None
    is_never_negative: bool = False
    is_whole: bool = False
    fingerprint: str | None = None
    single_answer: tuple[float, ...] = ()
    single_score: float | None = None
    tested_rows: int = 0
    range_widening: float = 1.0
    errors: ErrorModel | None = None
    checksum: Checksum | None = None

    def bins(self, reading: Reading, rows: pd.DataFrame, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Each row's bin in each of the named columns."""
        columns = {column.name: column for column in reading.attributes}
        return {name: self.histograms[name].bins(columns[name], rows[name]) for name in names}


def reference_of(rows: Rows, reading: Reading) -> Reference:
    """The reference of training rows. `reading` is the model's, which has no rare levels."""
    is_amount = not rows.n_classes
    sample = rows.take(np.arange(min(len(rows), max(_MOST_CELLS // len(reading.attributes), _LEAST_SAMPLE))))
    clusters = None
    stretch = None
    if (times := sample.relation.times) is not None:
        clusters = stretches(times, _STRETCHES)
        stretch = float(np.ptp(times)) / max(int(clusters.max()), 1)
    elif sample.relation.groups is not None:
        clusters = pd.factorize(sample.relation.groups)[0]
    histograms = {
        column.name: histogram_of(column, sample.attributes[column.name], clusters)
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
        checksum=Checksum.of(rows.attributes),
    )


def with_test(
    reference: Reference, reading: Reading, problem: Problem, held_out: Sequence[HeldOut], metric: Metric
) -> Reference:
    """The reference with what the model's trial tells. Without its held-out answers there are no ranges."""
    problem = replace(problem, naive=[])  # a naive forecast needs training rows, which a model does not keep
    single_score = baseline_of(problem, metric).score(metric, baseline_goal(metric))
    answer = single_answer(metric, problem.rows, np.arange(len(problem.rows)))
    tested_rows = len(np.unique(np.concatenate([fold.test for fold in problem.folds])))
    if metric.loss.quantile is not None:  # a median is some row's own value
        answer = np.array(rounded_to_spread(float(answer), float(problem.rows.labels.std())))
    reference = replace(reference, single_answer=tuple(answer.ravel().tolist()), tested_rows=tested_rows)
    reference = replace(reference, range_widening=for_later_luck(problem, tested_rows))
    reference = replace(reference, single_score=single_score if np.isfinite(single_score) else None)
    if problem.rows.n_classes or not held_out:
        return reference
    tested = Tested.of(problem, held_out)
    places = tested.places
    first = np.unique(places, return_index=True)[1][: reference.rows]  # a small table's rows are tested twice
    names = [name for name in reference.histograms if name != problem.split.column]
    bins = reference.bins(reading, problem.rows.attributes.iloc[places[first]], names)
    binnings = {name: (bins[name], reference.histograms[name].n_bins) for name in names}
    errors = error_model(tested.truth[first], tested.answers[first], tested.blocks[first], binnings)
    return replace(reference, errors=errors)
