"""Compute MD1 for a table."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from kb.characteristics import statistics
from kb.characteristics.landmarks import landmark_measures
from kb.characteristics.sample import draw_sample, encoded_width
from kb.steps.copies import without_copies
from kb.types.characteristics import MEANINGS, SAMPLE_ROWS
from kb.types.table import Table


def characterise(table: Table) -> dict[str, float]:
    """An undefined measure is left out."""
    sample = draw_sample(table)
    originals = without_copies(table)
    with threadpool_limits(1):  # on matrices this small, threads only contend
        measures = (
            statistics.shape_measures(sample)
            | statistics.correlation_measures(sample)
            | statistics.information_measures(sample)
            | landmark_measures(draw_sample(originals) if originals else sample)
        )
    # Rounded, so that the last bits of a file format or a BLAS build do not show.
    found = {name: round(float(value), 6) + 0.0 for name, value in measures.items() if math.isfinite(value)}
    found |= _counts(table)
    return {name: found[name] for name in MEANINGS if name in found}


def _counts(table: Table) -> dict[str, float]:
    columns = table.reading.attributes
    n_classes = len(table.class_counts)
    n_symbolic = sum(bool(column.levels) for column in columns)
    n_text = sum(column.is_text for column in columns)
    counts = {
        "n_examples": table.n_examples,
        "n_numeric": len(columns) - n_symbolic - n_text,
        "n_symbolic": n_symbolic,
        "n_text": n_text,
        "text_length": _text_length(table),
        "n_encoded": sum(encoded_width(column, n_classes) for column in columns),
        "missing_share": round(table.missing_share, 6),
    }
    if table.task == "classification":
        sizes = np.array(list(table.class_counts.values()))
        counts |= {
            "n_classes": n_classes,
            "n_smallest_class": int(sizes.min()),
            "majority_share": round(float(sizes.max() / sizes.sum()), 6),
            "class_entropy": round(statistics.entropy(sizes), 6),
            "class_balance": round(statistics.entropy(sizes) / math.log2(n_classes), 6),
        }
    return counts


def _text_length(table: Table) -> float:
    """What text features cost follows this, since they read each distinct text once."""
    rows = table.attributes.iloc[:SAMPLE_ROWS]
    texts = (rows[column.name].dropna().unique() for column in table.reading.attributes if column.has_words)
    return round(sum(len(text) for cells in texts for text in cells) / len(rows), 6)
