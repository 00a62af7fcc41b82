"""Compute MD1 for a dataset."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from kb.characteristics import statistics
from kb.characteristics.landmarks import landmark_measures
from kb.characteristics.names import MEANINGS
from kb.characteristics.sample import draw_sample
from kb.data.model import ONE_HOT_LEVELS, Dataset


def characterise(dataset: Dataset) -> dict[str, float]:
    """An undefined measure is left out."""
    sample = draw_sample(dataset)
    with threadpool_limits(1):  # on matrices this small, threads only contend
        measures = (
            statistics.shape_measures(sample)
            | statistics.correlation_measures(sample)
            | statistics.information_measures(sample)
            | landmark_measures(sample)
        )
    # Rounded, so that the last bits of a file format or a BLAS build do not show.
    found = {name: round(float(value), 6) + 0.0 for name, value in measures.items() if math.isfinite(value)}
    found |= _counts(dataset)
    return {name: found[name] for name in MEANINGS if name in found}


def _counts(dataset: Dataset) -> dict[str, float]:
    layout, n_classes = dataset.layout, len(dataset.class_counts)
    one_hot = sum(column.n_levels for column in dataset.attributes if column.n_levels <= ONE_HOT_LEVELS)
    counts = {
        "n_examples": dataset.n_examples,
        "n_numeric": layout.numeric,
        "n_symbolic": layout.few + layout.many,
        "n_encoded": layout.numeric + one_hot + layout.many * (n_classes if n_classes > 2 else 1),
        "missing_share": round(dataset.missing_share, 6),
    }
    if dataset.task == "classification":
        sizes = np.array(list(dataset.class_counts.values()))
        counts |= {
            "n_classes": n_classes,
            "n_smallest_class": int(sizes.min()),
            "majority_share": round(float(sizes.max() / sizes.sum()), 6),
            "class_entropy": round(statistics.entropy(sizes), 6),
            "class_balance": round(statistics.entropy(sizes) / math.log2(n_classes), 6),
        }
    return counts
